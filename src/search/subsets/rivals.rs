//! Searches that began at different starts, and how they ended.

use super::visit::Visit;
use crate::engine::Run;
use crate::rotation::{adjusted_rand, best_axes};
use crate::samplers::Assessor;
use crate::search::judge::Judge;
use crate::search::starts::SAME_STRUCTURE;
use crate::{Parameters, Result};

/// A rival within this much of the criterion is a near tie. Beyond it the evidence is called strong.
pub(super) const NEAR_TIE: f64 = 6.0;
/// On the first few points, a deviance is off by at most about this much times the root of N.
const ROUGH_ERROR: f64 = 0.5;

/// Where one search ended.
pub(super) struct Rival {
    pub visit: Visit,
    score: f64,
}

/// The visits with their scores, from the best.
///
/// They lie on different axes, so their errors on few points do not cancel. Those that may be the
/// best are integrated accurately.
pub(super) fn ranked(visits: Vec<Visit>, judge: &Judge, run: &mut Run) -> Result<Vec<Rival>> {
    let problem = judge.problem;
    let mut rivals = Vec::new();
    for visit in visits {
        rivals.push(Rival { score: visit.score(judge)?, visit });
    }
    rivals.sort_by(|a, b| a.score.total_cmp(&b.score));
    let error = ROUGH_ERROR * problem.sample_size.sqrt() / judge.allowance();
    let close = rivals.iter().filter(|rival| rival.score <= rivals[0].score + error).count();
    if close > 1 {
        let mut assessor = Assessor::new(problem.settings.seed);
        for Rival { visit, score } in &mut rivals[..close] {
            run.restart(visit.parameters.clone());
            let monitor = &problem.settings.monitor;
            let accurate = assessor.assess(&run.parameters, &problem.responses, &mut run.centres, monitor)?;
            *score = judge.score(accurate.value, &visit.pattern)?;
        }
        rivals[..close].sort_by(|a, b| a.score.total_cmp(&b.score));
    }
    Ok(rivals)
}

/// The items that the closest different structure moves, and its distance, if that is a near tie.
pub(super) fn near_tie(rivals: &[Rival], winner: &Parameters) -> Option<(Vec<usize>, f64)> {
    let own = winner.clusters();
    rivals[1..].iter().find_map(|rival| {
        let gap = (rival.score - rivals[0].score).abs();
        let mut other = rival.visit.parameters.clone();
        other.reorder(&best_axes(&other.loadings, &winner.loadings));
        let theirs = other.clusters();
        let moved = (0..own.len()).filter(|&item| own[item] != theirs[item]);
        (gap < NEAR_TIE && adjusted_rand(&own, &theirs) < SAME_STRUCTURE).then(|| (moved.collect(), gap))
    })
}
