//! From the expected counts on a lattice, the sums that an EM step needs.

use super::layout::{Layout, Sheet};
use crate::Parameters;
use crate::kernel::small::packed;
use crate::kernel::{Lanes, dot, product_sum};
use crate::models::{Order, Terms};
use crate::samplers::{Moments, Sums};

pub(super) fn of(
    layout: &Layout,
    parameters: &Parameters,
    counts: &[Lanes<f64>],
    wanted: &[Vec<usize>],
    log_likelihood: f64,
) -> Sums {
    let triangle = packed(parameters.n_traits() + 1, 0);
    let row = |sheet: &Sheet, start: usize| -> Vec<f64> {
        counts[start..][..sheet.vectors]
            .iter()
            .flat_map(|lanes| lanes.0)
            .collect()
    };
    let mut moments = Moments::zeros(parameters);
    for (group, own) in moments.sums.chunks_exact_mut(triangle).enumerate() {
        for sheet in &layout.sheets {
            set_moments(sheet, &row(sheet, sheet.prior_start(group)), own);
        }
        uncorrelate(&layout.sheets[1..], own);
    }
    let mut cell_moments = vec![0.0; layout.cells.len() * triangle];
    let mut gradients = Vec::new();
    let mut terms = Terms::default();
    for (item, wanted) in wanted.iter().enumerate() {
        let sheet = layout.sheet_of(parameters, item);
        let (eta, constants) = (sheet.eta(parameters, item), parameters.constants(item));
        let mut gradient = vec![0.0; parameters.n_traits() + constants.len()];
        for (category, cell) in parameters.catalogue.cells(item).enumerate() {
            let counts = row(sheet, layout.cells[cell].1);
            set_moments(sheet, &counts, &mut cell_moments[cell * triangle..]);
            parameters.models[item].terms(&eta, &constants, category, Order::First, &mut terms);
            for (k, values) in sheet.axes.iter().filter(|(k, _)| wanted.contains(k)) {
                gradient[*k] += product_sum([&counts, terms.slope(0), values]);
            }
            for (m, variable) in terms.span().zip(1..) {
                gradient[parameters.n_traits() + m] += dot(&counts, terms.slope(variable));
            }
        }
        gradients.push(gradient);
    }
    Sums {
        log_likelihood,
        moments,
        gradients,
        cell_moments,
    }
}

/// Sets the entries of a triangle of moments that one sheet's traits have.
fn set_moments(sheet: &Sheet, counts: &[f64], moments: &mut [f64]) {
    moments[0] = counts.iter().sum();
    for (at, (k, values)) in sheet.axes.iter().enumerate() {
        moments[packed(k + 1, 0)] = dot(counts, values);
        for (l, others) in &sheet.axes[..=at] {
            moments[packed(k.max(l) + 1, k.min(l) + 1)] = product_sum([counts, values, others]);
        }
    }
}

/// No sheet has two specific traits, and no fit estimates their covariance, so it is left at zero.
fn uncorrelate(specific: &[Sheet], moments: &mut [f64]) {
    let place = |sheet: &Sheet| sheet.axes[1].0 + 1;
    for (at, k) in specific.iter().map(place).enumerate() {
        for l in specific[..at].iter().map(place) {
            moments[packed(k.max(l), k.min(l))] =
                moments[packed(k, 0)] * moments[packed(l, 0)] / moments[0];
        }
    }
}
