//! Searches that began at different starts, and how they ended.

use super::visit::Visit;
use crate::engine::Run;
use crate::rotation::{adjusted_rand, best_axes};
use crate::samplers::Assessor;
use crate::search::judge::Judge;
use crate::search::starts::SAME_STRUCTURE;
use crate::{Parameters, Result};

/// A rival within this much of the criterion is a near tie. Beyond it the evidence is called very
/// strong.
pub(super) const NEAR_TIE: f64 = 10.0;
/// Model error leaves a standardised loading uncertain by about this much, however many persons
/// there are.
const EVEN_LOADINGS: f64 = 0.05;
/// On the first few points, a deviance is off by at most about this much times the root of N.
const ROUGH_ERROR: f64 = 0.5;

/// Another structure, and how far its score is above the winner's.
pub(super) struct Rival {
    pub parameters: Parameters,
    pub gap: f64,
}

/// The best of the visits, and the others as its rivals.
///
/// They lie on different axes, so their errors on few points do not cancel. Those that may be the
/// best are integrated accurately.
pub(super) fn best_of(
    visits: Vec<Visit>,
    judge: &Judge,
    run: &mut Run,
) -> Result<(Visit, Vec<Rival>)> {
    let problem = judge.problem;
    let mut scored = Vec::new();
    for visit in visits {
        scored.push((visit.score(judge)?, visit));
    }
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let error = ROUGH_ERROR * problem.sample_size.sqrt() / judge.allowance();
    let close = scored
        .iter()
        .filter(|(score, _)| *score <= scored[0].0 + error)
        .count();
    if close > 1 {
        let mut assessor = Assessor::new(problem.settings.seed);
        for (score, visit) in &mut scored[..close] {
            run.restart(visit.parameters.clone());
            let monitor = &problem.settings.monitor;
            let accurate = assessor.assess(
                &run.parameters,
                &problem.responses,
                &mut run.centres,
                monitor,
            )?;
            *score = judge.score(accurate.value, &visit.pattern)?;
        }
        scored[..close].sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    let (lowest, best) = scored.remove(0);
    if !scored.is_empty() {
        run.restart(best.parameters.clone());
    }
    let rival = |(score, visit): (f64, Visit)| Rival {
        parameters: visit.parameters,
        gap: (score - lowest).max(0.0),
    };
    Ok((best, scored.into_iter().map(rival).collect()))
}

/// The items that the closest different structure puts on other traits, and its gap, if that is a
/// near tie.
pub(super) fn near_tie(mut rivals: Vec<Rival>, winner: &Parameters) -> Option<(Vec<usize>, f64)> {
    rivals.retain(|rival| rival.gap < NEAR_TIE);
    let own = winner.clusters();
    rivals.into_iter().find_map(
        |Rival {
             mut parameters,
             gap,
         }| {
            parameters.reorder(&best_axes(&parameters.loadings, &winner.loadings));
            Some((moved_items(&own, &parameters.clusters())?, gap))
        },
    )
}

/// The items whose two largest loadings are about equal, if they are enough to make another
/// structure.
pub(super) fn divided_items(winner: &Parameters) -> Vec<usize> {
    let own = winner.clusters();
    let mut other = own.clone();
    for (item, row) in winner.standardised_loadings().abs().row_iter().enumerate() {
        let is_close =
            |&k: &usize| Some(k) != own[item] && row[k] > 0.0 && row[k] > row.max() - EVEN_LOADINGS;
        other[item] = (0..row.len()).find(is_close).or(own[item]);
    }
    moved_items(&own, &other).unwrap_or_default()
}

/// The items on which two groupings differ, if they are different structures.
fn moved_items(own: &[Option<usize>], other: &[Option<usize>]) -> Option<Vec<usize>> {
    let moved = (0..own.len()).filter(|&item| own[item] != other[item]);
    (adjusted_rand(own, other) < SAME_STRUCTURE).then(|| moved.collect())
}
