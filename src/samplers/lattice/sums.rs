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
            set_moments(&sheet.axes, &row(sheet, sheet.prior_start(group)), own);
        }
        uncorrelate(&layout.sheets[1..], own);
    }
    let mut cell_moments = vec![0.0; layout.cells.len() * triangle];
    let mut gradients = Vec::new();
    for (item, wanted) in wanted.iter().enumerate() {
        let sheet = layout.sheet_of(parameters, item);
        let cells = parameters.catalogue.cells(item);
        let counts: Vec<Vec<f64>> = cells
            .clone()
            .map(|cell| row(sheet, layout.cells[cell].1))
            .collect();
        for (cell, counts) in cells.zip(&counts) {
            set_moments(&sheet.axes, counts, &mut cell_moments[cell * triangle..]);
        }
        let eta = sheet.eta(parameters, item);
        gradients.push(gradient(
            parameters,
            item,
            wanted,
            &sheet.axes,
            &eta,
            &counts,
        ));
    }
    Sums {
        log_likelihood,
        moments,
        gradients,
        cell_moments,
        covers_all_traits: false,
    }
}

/// Some traits, each with its value at every node.
pub(super) type Axes = [(usize, Vec<f64>)];

/// An item's gradient, from its eta and each category's expected counts at the nodes.
pub(super) fn gradient(
    parameters: &Parameters,
    item: usize,
    wanted: &[usize],
    axes: &Axes,
    eta: &[f64],
    counts: &[Vec<f64>],
) -> Vec<f64> {
    let constants = parameters.constants(item);
    let mut gradient = vec![0.0; parameters.n_traits() + constants.len()];
    let mut terms = Terms::default();
    for (category, counts) in counts.iter().enumerate() {
        parameters.models[item].terms(eta, &constants, category, Order::First, &mut terms);
        for (k, values) in axes.iter().filter(|(k, _)| wanted.contains(k)) {
            gradient[*k] += product_sum([counts, terms.slope(0), values]);
        }
        for (m, variable) in terms.span().zip(1..) {
            gradient[parameters.n_traits() + m] += dot(counts, terms.slope(variable));
        }
    }
    gradient
}

/// Sets the entries of a triangle of moments that these traits have.
pub(super) fn set_moments(axes: &Axes, counts: &[f64], moments: &mut [f64]) {
    moments[0] = counts.iter().sum();
    for (at, (k, values)) in axes.iter().enumerate() {
        moments[packed(k + 1, 0)] = dot(counts, values);
        for (l, others) in &axes[..=at] {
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
