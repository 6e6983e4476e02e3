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
use self::visit::Visit;
use super::doubts::Doubts;
use super::judge::Judge;
use super::starts::{Starter, Stakes};
use super::step::PathStep;
use crate::engine::{Draft, Goal, Outcome, Problem, Run};
use crate::samplers::Assessor;
use crate::{Parameters, Result};

/// Starts pay this share of the criterion's price, because a false loading is shed more easily
/// than a true one is found.
const START_PRICE: f64 = 0.9;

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

    let mut run = Run::new(problem, starts[0].clone());
    let mut visits = Vec::new();
    for start in starts {
        let pattern = problem.pattern_of(&start);
        run.restart(start);
        let first = Visit::fitted(&mut run, pattern, Rounds { judge: &judge, crossing }.unit())?;
        if visits.is_empty() {
            judge.measure_information(&first.models);
        }
        dbg("first",run.iterations);
        visits.push(Rounds { judge: &judge, crossing }.improve(&mut run, first)?);
    }
    let rivals = rivals::ranked(visits, &judge, &mut run)?;
    if rivals.len() > 1 {
        run.restart(rivals[0].visit.parameters.clone());
    }
    dbg("ranked",run.iterations);

    let (best, outcome) = finish(&mut run, Rounds { judge: &judge, crossing }, &rivals[0].visit)?;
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

fn starts(starter: &Starter, judge: &Judge, crossing: Crossing) -> Result<Vec<Parameters>> {
    if let Some(given) = starter.given()? {
        return Ok(vec![given]);
    }
    let price = match crossing {
        Crossing::Allowed => START_PRICE * judge.typical_price()?,
        Crossing::Forbidden => f64::MAX,
    };
    // A start's cost only roughly foretells its criterion, so twice a near tie is let through.
    starter.sparse(Stakes { price, margin: 2.0 * rivals::NEAR_TIE * judge.allowance() })
}

/// Searches once more on fine points, and leaves the run at the final estimates.
fn finish(run: &mut Run, rounds: Rounds, rough: &Visit) -> Result<(Visit, Outcome)> {
    let problem = run.problem;
    let goal = Goal::unpenalised(problem, rough.pattern.clone());
    let mut outcome = run.climb(&goal, run.iterations + run.max_iterations())?;
    let fine = Visit::new(run, goal.layout.pattern)?;
    let best = rounds.improve(run, fine)?;
    let goal = Goal::unpenalised(problem, best.pattern.clone());
    if run.points.chain.is_some() {
        outcome = run.estimate(&goal)?;
    } else if best.pattern != rough.pattern {
        outcome = run.converge(&goal, problem.tolerance(&run.points))?;
    }
    Ok((best, outcome))
}
