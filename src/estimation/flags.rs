//! Reasons to doubt a finished fit.

use super::problem::Problem;
use crate::kernel::linalg::{eigen, spectral};
use crate::kernel::small::arg_max;
use crate::selection::Evidence;
use crate::{Note, Parameters};

/// Items that a search has found reason to name.
#[derive(Clone, Debug, Default)]
pub(super) struct Doubts {
    /// Items whose only loading would not pay for itself.
    pub weak: Vec<usize>,
    /// Steep items that the prior is holding back.
    pub held: Vec<usize>,
}

pub(super) fn notes(
    problem: &Problem,
    parameters: &Parameters,
    evidence: &Evidence,
    doubts: &Doubts,
) -> Vec<Note> {
    let (mut notes, (items, size)) = (problem.notes.clone(), parameters.loadings.shape());
    let variances = parameters.eta_variances();
    let runs_away = |item: &usize| {
        problem.layout.fixed_intercepts[*item] == 0 && (variances[*item] > 36.0 || doubts.held.contains(item))
    };
    let runaway = parameters.catalogue.names((0..items).filter(runs_away));
    notes.extend((!runaway.is_empty()).then_some(Note::RunawayItems { items: runaway }));
    let is_weak = |item: &usize| doubts.weak.contains(item) || variances[*item] == 0.0;
    let weak = parameters.catalogue.names((0..items).filter(is_weak));
    notes.extend((!weak.is_empty()).then_some(Note::WeakItems { items: weak }));
    if !problem.layout.floats() {
        return notes;
    }

    let intercepts = parameters.intercepts.iter().map(Vec::len).sum();
    if Evidence::new(problem.independence, intercepts, problem.sample_size).bic() <= evidence.bic() {
        notes.push(Note::NoStructure);
    }
    let (loadings, before) = (parameters.standardised_loadings(), notes.len());
    for k in 0..size {
        if (0..items).filter(|item| loadings[(*item, k)].abs() > 0.15 && !doubts.weak.contains(item)).count()
            < 2
        {
            notes.push(Note::EmptyTrait { index: k });
        }
        let merged = (0..k).filter(|&l| parameters.covariance[(k, l)].abs() > 0.88);
        notes.extend(merged.map(|first| Note::MergedTraits { first, second: k }));
    }
    // A superfluous trait can also hide as a mixture of the others: a direction that no item follows.
    let root = spectral(&parameters.covariance, f64::sqrt);
    let (explained, directions) = eigen(&(&root * loadings.tr_mul(&loadings) * &root));
    if notes.len() == before && explained[size - 1] < 0.25 {
        notes.push(Note::EmptyTrait {
            index: arg_max(directions.column(size - 1).iter().map(|weight| weight.abs())),
        });
    }
    notes
}
