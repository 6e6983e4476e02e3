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

use self::rivals::Rival;
use self::rounds::Rounds;
pub use self::visit::Crossing;
use self::visit::Visit;
use super::doubts::Doubts;
use super::judge::Judge;
use super::starts::{Stakes, Start, Starter};
use super::step::PathStep;
use crate::engine::{Draft, Goal, Outcome, Problem, Run};
use crate::samplers::Assessor;
use crate::{Parameters, Result};

/// Starts pay this share of the criterion's price, because a false loading is shed more easily
/// than a true one is found.
const START_PRICE: f64 = 0.9;

/// A start's cost only roughly foretells its criterion, so more than a near tie is let through.
const START_MARGIN: f64 = 1.5 * rivals::NEAR_TIE;
/// Under model error a fit has converged when a step is worth this share of the log-likelihood,
/// which is a tenth of the integral's own tolerance.
const SETTLED_SHARE: f64 = 3e-6;

/// What the search found.
#[derive(Debug)]
pub struct Found<'a> {
    pub draft: Draft<'a>,
    pub judge: Judge<'a>,
    pub doubts: Doubts,
    pub neighbours: Vec<PathStep>,
}

pub fn search_subsets<'a>(problem: &'a Problem<'a>, crossing: Crossing) -> Result<Found<'a>> {
    let starter = Starter::new(problem, &problem.layout.pattern)?;
    let mut judge = Judge::new(problem, starter.misfit());
    let (starts, unfitted) = starts(&starter, &judge, crossing)?;

    let mut run = Run::new(problem, starts[0].clone());
    let mut visits = Vec::new();
    for start in starts {
        let pattern = problem.pattern_of(&start);
        run.restart(start);
        let first = Visit::fitted(&mut run, pattern, Rounds { judge: &judge, crossing }.unit())?;
        judge.measure_information(&first.models);
        visits.push(Rounds { judge: &judge, crossing }.improve(&mut run, first)?);
    }
    let (rough, mut rivals) = rivals::best_of(visits, &judge, &mut run)?;
    rivals.extend(unfitted);

    let (best, outcome) = finish(&mut run, Rounds { judge: &judge, crossing }, rough)?;
    let mut assessor = Assessor::new(problem.settings.seed);
    let mut draft = Draft::unshrunk(&mut run, best.pattern.clone(), outcome, &mut assessor)?;
    let axes = draft.orient_alone();
    let mut doubts = Doubts::new(problem, &best.parameters, &best.models);
    doubts.near_tie = rivals::near_tie(rivals, &draft.parameters);
    if judge.allowance() > 1.0 {
        doubts.divided = rivals::divided_items(&draft.parameters);
    }
    let neighbours = match crossing {
        Crossing::Allowed => neighbours::neighbours(&judge, &best, &draft, &axes)?,
        Crossing::Forbidden => Vec::new(),
    };
    Ok(Found { draft, judge, doubts, neighbours })
}

/// The starts to search from, and those that only stand as rivals.
fn starts(starter: &Starter, judge: &Judge, crossing: Crossing) -> Result<(Vec<Parameters>, Vec<Rival>)> {
    if let Some(given) = starter.given()? {
        return Ok((vec![given], Vec::new()));
    }
    let price = match crossing {
        Crossing::Allowed => START_PRICE * judge.typical_price()?,
        Crossing::Forbidden => f64::MAX,
    };
    let allowance = judge.allowance();
    let mut starts = starter.sparse(Stakes { price, margin: START_MARGIN * allowance })?;
    // Under model error, a complete table's correlations rank structures about as well as its answers do.
    let is_settled =
        crossing == Crossing::Allowed && allowance > 1.0 && judge.problem.correlations.is_complete;
    let unfitted = starts.split_off(if is_settled { 1 } else { starts.len() });
    let rival = |start: Start| Rival { parameters: start.parameters, gap: start.excess / allowance };
    Ok((
        starts.into_iter().map(|start| start.parameters).collect(),
        unfitted.into_iter().map(rival).collect(),
    ))
}

/// Fits the `rough` visit on fine points, searches again there, and leaves the run at the final estimates.
fn finish(run: &mut Run, rounds: Rounds, rough: Visit) -> Result<(Visit, Outcome)> {
    let problem = run.problem;
    let goal = Goal::unpenalised(problem, rough.pattern.clone());
    if rounds.unit() > 1.0 {
        run.slack = SETTLED_SHARE * problem.independence.abs();
    }
    let mut outcome = run.climb(&goal, run.iterations + run.max_iterations())?;
    let mut best = rough;
    // Beside model error, the error of the first few points is too small to matter to the pattern.
    if rounds.unit() == 1.0 {
        let fine = Visit::new(run, best.pattern)?;
        best = rounds.improve(run, fine)?;
    }
    let final_goal = Goal::unpenalised(problem, best.pattern.clone());
    if run.points.chain.is_some() {
        outcome = run.estimate(&final_goal)?;
    } else if best.pattern != goal.layout.pattern {
        outcome = run.converge(&final_goal, run.tolerance())?;
    }
    Ok((best, outcome))
}
