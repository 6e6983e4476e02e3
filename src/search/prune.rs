//! Drops the cross-loadings that are smaller than the user cares about.

use super::doubts::Doubts;
use crate::engine::{Draft, Goal, Problem, Run};
use crate::models::Entry;
use crate::samplers::Assessor;
use crate::{Parameters, Result};

/// The fit with no searched cross-loading below `least`, or `None` if `found` has none already.
///
/// It stays on the axes of `found`.
pub fn without_small_loadings<'a>(
    problem: &'a Problem<'a>,
    found: &Parameters,
    least: f64,
) -> Result<Option<(Draft<'a>, Doubts)>> {
    let mut run = Run::new(problem, found.clone());
    let mut assessor = Assessor::new(problem.settings.seed);
    let mut pruned = None;
    while drop_smallest(problem, &mut run.parameters, least) {
        let pattern = problem.pattern_of(&run.parameters);
        let outcome = run.maximise(&Goal::unpenalised(problem, pattern.clone()))?;
        pruned = Some(Draft::unshrunk(&mut run, pattern, outcome, &mut assessor)?);
    }
    let Some(draft) = pruned else { return Ok(None) };
    let models = run.marginal_models()?.1;
    Ok(Some((
        draft,
        Doubts::new(problem, &run.parameters, &models),
    )))
}

/// Sets each item's smallest cross-loading to zero if it is below `least`, and says whether any
/// was.
///
/// One at a time, because the item's others may then grow.
fn drop_smallest(problem: &Problem, parameters: &mut Parameters, least: f64) -> bool {
    let sizes = parameters.standardised_loadings().abs();
    let mut dropped = false;
    for (item, main) in parameters.clusters().into_iter().enumerate() {
        let entries = problem.table.pattern.row(item);
        let is_small = |&k: &usize| {
            Some(k) != main
                && entries[k] == Entry::Penalised
                && sizes[(item, k)] > 0.0
                && sizes[(item, k)] < least
        };
        let small = (0..entries.len()).filter(is_small);
        if let Some(k) = small.min_by(|&k, &l| sizes[(item, k)].total_cmp(&sizes[(item, l)])) {
            parameters.loadings[(item, k)] = 0.0;
            dropped = true;
        }
    }
    dropped
}
