//! The subset search.
//!
//! 1. A few sparse starts come from the items' correlations.
//! 2. From each, rounds alternate a fit of the present pattern with the choice of a better one, on
//!    each item's quadratic model of the marginal likelihood, until none is better.
//! 3. The best is searched again on finer points, and fitted.

mod choice;
mod neighbours;
mod rivals;
mod rough;
mod rounds;
mod visit;

use self::rough::Rough;
use self::rounds::Rounds;
pub use self::visit::Crossing;
use self::visit::Visit;
use super::doubts::Doubts;
use super::judge::Judge;
use super::starts::Starter;
use super::step::PathStep;
use crate::Result;
use crate::engine::{Draft, Goal, Outcome, Problem, Run};
use crate::samplers::Assessor;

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
    let starter = Starter::new(problem, &problem.table.pattern)?;
    let mut judge = Judge::new(problem, starter.misfit());
    let Rough {
        mut run,
        best,
        rivals,
    } = rough::search(&starter, &mut judge, crossing)?;
    let (best, outcome) = finish(
        &mut run,
        Rounds {
            judge: &judge,
            crossing,
        },
        best,
    )?;

    let mut assessor = Assessor::new(problem.settings.seed);
    let mut draft = Draft::unshrunk(&mut run, best.pattern.clone(), outcome, &mut assessor)?;
    let axes = draft.orient_alone();
    let mut doubts = Doubts::new(problem, &best.parameters, &best.models);
    doubts.near_tie = rivals::near_tie(rivals, &draft.parameters);
    if judge.allowance() > 1.0 && doubts.near_tie.is_none() {
        doubts.divided = rivals::divided_items(&draft.parameters);
    }
    let neighbours = match crossing {
        Crossing::Allowed => neighbours::neighbours(&judge, &best, &draft, &axes)?,
        Crossing::Forbidden => Vec::new(),
    };
    Ok(Found {
        draft,
        judge,
        doubts,
        neighbours,
    })
}

/// Fits the `rough` visit on fine points, searches again there, and leaves the run at the final
/// estimates.
fn finish(run: &mut Run, rounds: Rounds, rough: Visit) -> Result<(Visit, Outcome)> {
    let problem = run.problem;
    if rounds.has_model_error() {
        run.slack = SETTLED_SHARE * problem.independence.abs();
    }
    let rough_goal = Goal::unpenalised(problem, rough.pattern.clone());
    let mut outcome = run.climb(&rough_goal, run.iterations + run.max_iterations())?;
    let mut best = rough;
    // Beside model error, the error of the first few points is too small to matter to the pattern.
    if !rounds.has_model_error() {
        let fine = Visit::new(run, best.pattern)?;
        best = rounds.improve(run, fine)?;
    }
    let goal = Goal::unpenalised(problem, best.pattern.clone());
    if problem.settings.chain.is_some() {
        outcome = run.estimate(&goal)?;
    } else if best.pattern != rough_goal.table.pattern {
        outcome = run.converge(&goal, run.tolerance())?;
    }
    Ok((best, outcome))
}
