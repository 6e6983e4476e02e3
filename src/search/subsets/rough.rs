//! The first part of the subset search, on few points: from the starts to one pattern.

use super::rivals::{self, Rival};
use super::rounds::Rounds;
use super::visit::{Crossing, Visit};
use crate::engine::{Axes, Run};
use crate::search::judge::Judge;
use crate::search::starts::{Stakes, Start, Starter};
use crate::{Parameters, Result};

/// Starts pay this share of the criterion's price, because a false loading is shed more easily
/// than a true one is found. A start that settles the structure pays nearly all of it.
const START_PRICE: f64 = 0.65;
const SETTLING_PRICE: f64 = 0.9;
/// A start's cost only roughly foretells its criterion, so more than a near tie is let through.
const START_MARGIN: f64 = 1.5 * rivals::NEAR_TIE;

/// A run at a rough fit of the best pattern so far, and the structures that it was preferred to.
pub(super) struct Rough<'a> {
    pub run: Run<'a>,
    pub best: Visit,
    pub rivals: Vec<Rival>,
}

/// Searches from each start that is worth it, and keeps the best result.
pub(super) fn search<'a>(
    starter: &Starter,
    judge: &mut Judge<'a>,
    crossing: Crossing,
) -> Result<Rough<'a>> {
    let problem = judge.problem;
    let (starts, unfitted) = starts(starter, judge, crossing)?;
    let mut run = Run::new(problem, starts[0].clone());
    let mut visits = Vec::new();
    for start in starts {
        // On its final axes a pattern meets the same points whenever it is fitted, as in a restart.
        let start = Axes::of(problem, &start, &problem.pattern_of(&start)).apply(&start);
        let pattern = problem.pattern_of(&start);
        run.restart(start);
        let first = Visit::fitted(&mut run, pattern, Rounds { judge, crossing }.unit())?;
        judge.measure_information(&first.models);
        visits.push(Rounds { judge, crossing }.improve(&mut run, first)?);
    }
    let (best, mut rivals) = rivals::best_of(visits, judge, &mut run)?;
    rivals.extend(unfitted);
    Ok(Rough { run, best, rivals })
}

/// The starts to search from, and those that only stand as rivals.
fn starts(
    starter: &Starter,
    judge: &Judge,
    crossing: Crossing,
) -> Result<(Vec<Parameters>, Vec<Rival>)> {
    if let Some(given) = starter.given()? {
        return Ok((vec![given], Vec::new()));
    }
    let allowance = judge.allowance();
    // Under model error, a complete table's correlations rank structures about as well as its
    // answers do.
    let is_settled =
        crossing == Crossing::Allowed && allowance > 1.0 && judge.problem.correlations.is_complete;
    let price = match crossing {
        Crossing::Allowed => {
            judge.typical_price()?
                * if is_settled {
                    SETTLING_PRICE
                } else {
                    START_PRICE
                }
        }
        Crossing::Forbidden => f64::MAX,
    };
    let mut starts = starter.sparse(Stakes {
        price,
        margin: START_MARGIN * allowance,
    })?;
    let unfitted = starts.split_off(if is_settled { 1 } else { starts.len() });
    let rival = |start: Start| Rival {
        parameters: start.parameters,
        gap: start.excess / allowance,
    };
    Ok((
        starts.into_iter().map(|start| start.parameters).collect(),
        unfitted.into_iter().map(rival).collect(),
    ))
}
