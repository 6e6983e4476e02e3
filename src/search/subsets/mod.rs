//! The subset search.
//!
//! 1. A few sparse starts come from the items' correlations.
//! 2. From each, rounds alternate a fit of the present pattern with the choice of a better one, on
//!    each item's quadratic model of the marginal likelihood, until none is better.
//! 3. The best is searched again on finer points, and fitted.

mod choice;
mod neighbours;
mod rivals;
mod rounds;
mod visit;

use self::rounds::Rounds;
pub use self::visit::Crossing;
use self::rivals::Rival;
use self::visit::{Visit, fit_roughly};
use super::doubts::Doubts;
use super::judge::Judge;
use super::starts::{Stakes, Start, Starter};
use super::step::PathStep;
use crate::engine::{Draft, Goal, Outcome, Problem, Run};
use crate::samplers::Assessor;
use crate::Result;
use crate::models::Pattern;

/// Starts pay this share of the criterion's price, because a false loading is shed more easily
/// than a true one is found.
const START_PRICE: f64 = 0.9;

const START_MARGIN: f64 = 1.5;
/// Under model error a fit has converged when a step is worth this share of the log-likelihood,
/// which is a thirtieth of the integral's own tolerance.
const SETTLED_SHARE: f64 = 1e-6;

/// What the search found.
#[derive(Debug)]
pub struct Found<'a> {
    pub draft: Draft<'a>,
    pub judge: Judge<'a>,
    pub doubts: Doubts,
    pub neighbours: Vec<PathStep>,
}

pub fn search_subsets<'a>(problem: &'a Problem<'a>, crossing: Crossing) -> Result<Found<'a>> {
    let t0=std::time::Instant::now(); let dbg=|s:&str,it:usize| if std::env::var("DBG").is_ok() { eprintln!("{s} {:.1?} it {it}", t0.elapsed()) };
    let starter = Starter::new(problem, &problem.layout.pattern)?;
    let mut judge = Judge::new(problem, starter.misfit());
    dbg("misfit",0);
    let starts = starts(&starter, &judge, crossing)?;
    dbg("starts",starts.len());

    let mut run = Run::new(problem, starts[0].parameters.clone());
    // Under model error the correlations rank structures about as well as anything can.
    let trusts_starts = crossing == Crossing::Allowed && judge.allowance() > 1.0 && problem.correlations.is_complete;
    let (pattern, rivals) = if trusts_starts {
        from_best_start(&mut run, starts, &judge)?
    } else {
        from_every_start(&mut run, starts, &mut judge, crossing)?
    };
    dbg("ranked",run.iterations);
    let (best, outcome) = finish(&mut run, pattern, &mut judge, crossing)?;
    dbg("finish",run.iterations);
    let mut assessor = Assessor::new(problem.settings.seed);
    let mut draft = Draft::unshrunk(&mut run, best.pattern.clone(), outcome, &mut assessor)?;
    dbg("assess",run.iterations);
    let axes = draft.orient_alone();
    let mut doubts = Doubts::new(problem, &best.parameters, &best.models);
    doubts.near_tie = rivals::near_tie(&rivals, &draft.parameters);
    let neighbours = match crossing {
        Crossing::Allowed => neighbours::neighbours(&judge, &best, &draft, &axes)?,
        Crossing::Forbidden => Vec::new(),
    };
    dbg("done",run.iterations);
    Ok(Found { draft, judge, doubts, neighbours })
}

fn starts(starter: &Starter, judge: &Judge, crossing: Crossing) -> Result<Vec<Start>> {
    if let Some(parameters) = starter.given()? {
        return Ok(vec![Start { parameters, excess: 0.0 }]);
    }
    let price = match crossing {
        Crossing::Allowed => START_PRICE * judge.typical_price()?,
        Crossing::Forbidden => f64::MAX,
    };
    // A start's cost only roughly foretells its criterion, so more than a near tie is let through.
    starter.sparse(Stakes { price, margin: START_MARGIN * rivals::NEAR_TIE * judge.allowance() })
}

/// Fits the first start roughly, and takes the others for its rivals as they are.
fn from_best_start(run: &mut Run, mut starts: Vec<Start>, judge: &Judge) -> Result<(Pattern, Vec<Rival>)> {
    let pattern = run.problem.pattern_of(&starts.remove(0).parameters);
    fit_roughly(run, &pattern, judge.allowance())?;
    let rival = |start: Start| Rival { parameters: start.parameters, gap: start.excess / judge.allowance() };
    Ok((pattern, starts.into_iter().map(rival).collect()))
}

/// Searches from each start on few points, and leaves the run at the best result.
fn from_every_start(run: &mut Run, starts: Vec<Start>, judge: &mut Judge, crossing: Crossing) -> Result<(Pattern, Vec<Rival>)> {
    let mut visits = Vec::new();
    for start in starts {
        let pattern = run.problem.pattern_of(&start.parameters);
        run.restart(start.parameters);
        let first = Visit::fitted(run, pattern, Rounds { judge, crossing }.unit())?;
        judge.measure_information(&first.models);
        visits.push(Rounds { judge, crossing }.improve(run, first)?);
    }
    let (best, rivals) = rivals::best_of(visits, judge, run)?;
    Ok((best.pattern, rivals))
}

/// Searches on fine points from the run's rough fit of `pattern`, and leaves it at the final estimates.
fn finish(run: &mut Run, pattern: Pattern, judge: &mut Judge, crossing: Crossing) -> Result<(Visit, Outcome)> {
    let problem = run.problem;
    let unit = Rounds { judge, crossing }.unit();
    if unit > 1.0 {
        run.slack = SETTLED_SHARE * problem.independence.abs();
    }
    let mut outcome = run.climb(&Goal::unpenalised(problem, pattern.clone()), run.iterations + run.max_iterations())?;
    let fine = Visit::new(run, pattern.clone())?;
    judge.measure_information(&fine.models);
    let best = Rounds { judge, crossing }.improve(run, fine)?;
    let goal = Goal::unpenalised(problem, best.pattern.clone());
    if run.points.chain.is_some() {
        outcome = run.estimate(&goal)?;
    } else if best.pattern != pattern {
        outcome = run.converge(&goal, run.tolerance())?;
    }
    Ok((best, outcome))
}
