//! The first part of the subset search, on few points: from the starts to one pattern.

use super::rivals::{self, Rival};
use super::rounds::Rounds;
use super::visit::{Crossing, Visit, fit_roughly};
use crate::engine::Run;
use crate::models::Pattern;
use crate::search::judge::Judge;
use crate::search::starts::{Stakes, Start, Starter};
use crate::{Parameters, Result};

/// Starts pay this share of the criterion's price, because a false loading is shed more easily
/// than a true one is found. A start that settles the structure pays nearly all of it.
const START_PRICE: f64 = 0.65;
const SETTLING_PRICE: f64 = 0.9;
/// A start's cost only roughly foretells its criterion, so more than a near tie is let through.
const START_MARGIN: f64 = 1.5 * rivals::NEAR_TIE;

/// A run at a rough fit of a pattern, and the structures that it was preferred to.
pub(super) struct Rough<'a> {
    pub run: Run<'a>,
    pub pattern: Pattern,
    pub rivals: Vec<Rival>,
}

impl<'a> Rough<'a> {
    /// The pattern of one start, as it is.
    pub fn fitted(start: Parameters, rounds: Rounds<'_, 'a>) -> Result<Self> {
        let problem = rounds.judge.problem;
        let pattern = problem.pattern_of(&start);
        let mut run = Run::new(problem, start);
        fit_roughly(&mut run, &pattern, rounds.unit())?;
        Ok(Self { run, pattern, rivals: Vec::new() })
    }

    /// The best pattern from the starts that the correlations give.
    pub fn searched(starter: &Starter, judge: &mut Judge<'a>, crossing: Crossing) -> Result<Self> {
        let allowance = judge.allowance();
        // Under model error, a complete table's correlations rank structures about as well as its answers do.
        let is_settled =
            crossing == Crossing::Allowed && allowance > 1.0 && judge.problem.correlations.is_complete;
        let price = match crossing {
            Crossing::Allowed => {
                judge.typical_price()? * if is_settled { SETTLING_PRICE } else { START_PRICE }
            }
            Crossing::Forbidden => f64::MAX,
        };
        let mut starts = starter.sparse(Stakes { price, margin: START_MARGIN * allowance })?;
        if !is_settled {
            return Self::best_of(starts, judge, crossing);
        }
        let best = Self::fitted(starts.remove(0).parameters, Rounds { judge, crossing })?;
        let rival = |start: Start| Rival { parameters: start.parameters, gap: start.excess / allowance };
        Ok(Self { rivals: starts.into_iter().map(rival).collect(), ..best })
    }

    /// Searches from each start, and keeps the best result.
    fn best_of(starts: Vec<Start>, judge: &mut Judge<'a>, crossing: Crossing) -> Result<Self> {
        let mut run = Run::new(judge.problem, starts[0].parameters.clone());
        let mut visits = Vec::new();
        for start in starts {
            let pattern = judge.problem.pattern_of(&start.parameters);
            run.restart(start.parameters);
            let first = Visit::fitted(&mut run, pattern, Rounds { judge, crossing }.unit())?;
            judge.measure_information(&first.models);
            visits.push(Rounds { judge, crossing }.improve(&mut run, first)?);
        }
        let (best, rivals) = rivals::best_of(visits, judge, &mut run)?;
        Ok(Self { run, pattern: best.pattern, rivals })
    }
}
