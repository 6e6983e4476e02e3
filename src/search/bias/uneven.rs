//! Items whose categories a group uses in its own way, which no shift or slope describes.

use super::form::Form;
use super::layout::Layout;
use super::models::{Models, Step};
use crate::Parameters;
use crate::engine::Slot;

/// The deviance that an item's own intercepts would have to gain in a group: in all, and for each
/// of them. A shift that was let pass can account for a third of the first.
const CLEAR_GAIN: f64 = 30.0;
const CLEAR_GAIN_EACH: f64 = 2.0;

/// By a score test in each group, at the end of `step`.
pub(super) fn items(
    layout: &Layout,
    models: &Models,
    step: &Step,
    common: &Parameters,
) -> Vec<usize> {
    let mut variables = vec![Vec::new(); common.n_items()];
    for (place, slot) in layout.shared.slots.iter().enumerate() {
        if let Slot::Constant { item, .. } = *slot
            && !slot.is_own(common)
        {
            variables[item].push(layout.shared.parameter_of(place));
        }
    }
    let persons: f64 = layout.groups.iter().map(|group| group.respondents).sum();
    let mut is_uneven = vec![false; common.n_items()];
    for (group, (own, model)) in layout.groups.iter().zip(&models.groups).enumerate() {
        let rest = Form {
            hessian: model.hessian.clone(),
            linear: &model.linear - &model.hessian * step.of_group(group),
        };
        // The common item has already moved towards this group, by the group's share of the way.
        let factor = own.weight / (1.0 - own.weight * own.respondents / persons);
        for (is_uneven, variables) in is_uneven
            .iter_mut()
            .zip(&variables)
            .filter(|(_, own)| own.len() > 1)
        {
            let gain = -rest
                .select(variables)
                .solve_first(variables.len())
                .1
                .deviance();
            *is_uneven |= factor * gain > CLEAR_GAIN + CLEAR_GAIN_EACH * variables.len() as f64;
        }
    }
    (0..common.n_items())
        .filter(|&item| is_uneven[item])
        .collect()
}
