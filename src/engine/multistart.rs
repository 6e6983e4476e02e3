//! The user's number of starts for one fit.

use rand::RngExt;

use super::em::{Goal, Run};
use super::problem::Problem;
use crate::kernel::stream;
use crate::{Parameters, Result};

/// Starts are compared on fits that are within this much log-likelihood of converging.
const ROUGH: f64 = 0.02;
/// Each further start moves every estimated loading by up to this much.
const SHAKE: f64 = 1.0;

/// A run from the best of `first` and of shaken copies of it.
pub fn best_start<'a>(first: Parameters, problem: &'a Problem<'a>, goal: &Goal) -> Result<Run<'a>> {
    let mut best = Run::new(problem, first.clone());
    if problem.settings.starts == 1 {
        return Ok(best);
    }
    let mut highest = f64::NEG_INFINITY;
    for index in 0..problem.settings.starts {
        let mut run = Run::new(
            problem,
            if index == 0 {
                first.clone()
            } else {
                shaken(&first, goal, index)
            },
        );
        let objective = run.converge(goal, problem.scaled(ROUGH))?.objective;
        if objective > highest {
            highest = objective;
            best = run;
        }
    }
    Ok(best)
}

fn shaken(start: &Parameters, goal: &Goal, index: usize) -> Parameters {
    let mut shaken = start.clone();
    let mut rng = stream(goal.problem.settings.seed, !(index as u64));
    for item in 0..start.n_items() {
        for k in goal.table.pattern.estimated(item) {
            shaken.loadings[(item, k)] += rng.random_range(-SHAKE..SHAKE);
        }
    }
    shaken
}
