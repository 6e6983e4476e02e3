//! Refines a sketch by weighted least squares, in which an unseen pair counts for nothing.

use nalgebra::DMatrix;

use super::sketch::{MOST_SWEEPS, RIDGE, SETTLED, best_row, shrinkage};
use super::{Correlations, Sketch, Terms};
use crate::kernel::linalg::keep_definite;
use crate::kernel::small::inner;
use crate::kernel::{dot, gram, project};
use crate::optimizers::Local;

/// No eigenvalue of the traits' correlations falls below this, so that each trait keeps a
/// direction.
const LEAST_EIGENVALUE: f64 = 0.05;

/// Solves for one item at a time, and then takes a step on the traits' correlations.
pub(super) fn refine(mut sketch: Sketch, correlations: &Correlations, terms: Terms) -> Sketch {
    for _ in 0..MOST_SWEEPS {
        let (mut moved, paid) = update_items(&mut sketch, correlations, terms);
        let (error, gradient) = error_and_gradient(&sketch, correlations);
        sketch.cost = error + paid;
        if terms.correlated {
            moved = moved.max(update_traits(&mut sketch, correlations, &gradient));
        }
        if moved < SETTLED {
            break;
        }
    }
    sketch
}

/// Returns the furthest that a loading moved, and what the loadings pay in prices and prior.
fn update_items(sketch: &mut Sketch, correlations: &Correlations, terms: Terms) -> (f64, f64) {
    let traits = sketch.loadings.ncols();
    // An item's correlation with each trait, which is what another item's loadings multiply.
    let mut structure = correlations.padded(&(&sketch.loadings * &sketch.correlation));
    let (mut moved, mut paid) = (0f64, 0.0);
    for &item in &correlations.order {
        let (weights, weighted) = correlations.row(item);
        let mut local = Local::zeros(vec![0.0; traits]);
        project(structure.as_slice(), weighted, &mut local.gradient);
        gram(structure.as_slice(), weights, &mut local.curvature, traits);
        let (row, price) = best_row(&local, terms.pattern.row(item), terms.price);
        let columns = sketch.correlation.as_slice().chunks_exact(traits);
        let with_traits: Vec<f64> = columns.map(|column| inner(column, &row)).collect();
        let shrink = shrinkage(inner(&row, &with_traits));
        for k in 0..traits {
            moved = moved.max((shrink * row[k] - sketch.loadings[(item, k)]).abs());
            sketch.loadings[(item, k)] = shrink * row[k];
            structure[(item, k)] = (shrink * with_traits[k]) as f32;
        }
        paid += price + RIDGE * shrink * shrink * inner(&row, &row);
    }
    (moved, paid)
}

/// The squared error, up to a constant, and the direction in the traits' correlations that lowers
/// it.
fn error_and_gradient(sketch: &Sketch, correlations: &Correlations) -> (f64, DMatrix<f64>) {
    let (items, traits) = sketch.loadings.shape();
    let loadings = correlations.padded(&sketch.loadings);
    let structure = correlations.padded(&(&sketch.loadings * &sketch.correlation));
    let mut pulls = DMatrix::zeros(traits, items);
    let (mut fitted, mut residuals) = (
        vec![0f32; correlations.stride],
        vec![0f32; correlations.stride],
    );
    let mut error = 0.0;
    for (item, pull) in pulls.as_mut_slice().chunks_exact_mut(traits).enumerate() {
        fitted.fill(0.0);
        for (&loading, column) in loadings
            .row(item)
            .iter()
            .zip(structure.as_slice().chunks_exact(fitted.len()))
        {
            if loading != 0.0 {
                for (fitted, with_trait) in fitted.iter_mut().zip(column) {
                    *fitted += loading * with_trait;
                }
            }
        }
        let (weights, weighted) = correlations.row(item);
        for ((residual, weighted), (weight, fitted)) in residuals
            .iter_mut()
            .zip(weighted)
            .zip(weights.iter().zip(&fitted))
        {
            *residual = weighted - weight * fitted;
        }
        error -= (dot(&fitted, &residuals) + dot(&fitted, weighted)) / 2.0;
        project(loadings.as_slice(), &residuals, pull);
    }
    (error, pulls * &sketch.loadings)
}

/// One safe step on the traits' correlations. Returns its size.
fn update_traits(sketch: &mut Sketch, correlations: &Correlations, gradient: &DMatrix<f64>) -> f64 {
    let (items, traits) = sketch.loadings.shape();
    // The bound is above the curvature, also where cross-loadings tie correlations together.
    let totals = sketch.loadings.abs().column_sum();
    let reach = sketch
        .loadings
        .map_with_location(|item, _, a| a.abs() * totals[item]);
    let padded = correlations.padded(&reach);
    let mut bound = DMatrix::zeros(traits, items);
    for (item, sums) in bound.as_mut_slice().chunks_exact_mut(traits).enumerate() {
        project(padded.as_slice(), correlations.row(item).0, sums);
    }
    let mut step = (gradient - &sketch.correlation * RIDGE)
        .component_div(&(bound * reach).add_scalar(RIDGE))
        .symmetric_part();
    step.fill_diagonal(0.0);
    let next = keep_definite(&sketch.correlation + step, LEAST_EIGENVALUE);
    let size = (&next - &sketch.correlation).amax();
    sketch.correlation = next;
    size
}
