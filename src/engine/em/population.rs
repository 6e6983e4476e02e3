//! The update of the traits' mean and covariance.

use nalgebra::{DMatrix, DVector};

use super::Goal;
use crate::Parameters;
use crate::engine::settings::Traits;
use crate::kernel::linalg::{keep_definite, spectral, standardise};
use crate::kernel::small::packed;

/// No eigenvalue of the correlations falls below this, even when two traits are really one.
pub(super) const LEAST_EIGENVALUE: f64 = 1e-3;

/// The mean and covariance of the persons' traits, from their summed moments.
pub fn mean_and_covariance(moments: &[f64], size: usize) -> (DVector<f64>, DMatrix<f64>) {
    let mean = DVector::from_fn(size, |k, _| moments[packed(k + 1, 0)] / moments[0]);
    let second =
        DMatrix::from_fn(size, size, |k, l| moments[packed(k.max(l) + 1, k.min(l) + 1)] / moments[0]);
    let covariance = &second - &mean * mean.transpose() + DMatrix::identity(size, size) * 1e-12;
    (mean, covariance)
}

/// An estimated covariance, kept positive definite and within bounds.
pub fn free_covariance(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    const LEAST_SD: f64 = 1e-3;
    const MOST_SD: f64 = 500.0;
    let (sd, correlation) = standardise(covariance);
    let sd = sd.map(|sd| sd.clamp(LEAST_SD, MOST_SD));
    keep_definite(correlation, LEAST_EIGENVALUE).component_mul(&(&sd * sd.transpose()))
}

/// Updates the traits from the persons' summed moments, after the items have had their step.
///
/// With `expand`, a standard mean and variance are estimated too and then folded into the items.
/// That moves all items together, which is the direction in which plain EM crawls.
pub(super) fn update(parameters: &mut Parameters, goal: &Goal, moments: &[f64], expand: bool) {
    let size = parameters.n_traits();
    let (mean, covariance) = mean_and_covariance(moments, size);
    let prior = goal.problem.correlation_prior() / goal.problem.sample_size;
    match goal.layout.traits {
        Traits::Free => {
            parameters.covariance = free_covariance(&covariance);
            parameters.mean = mean;
        }
        _ if expand && goal.layout.floats() => {
            let whole = goal.layout.traits == Traits::Correlated || goal.is_rotatable();
            let covariance = if whole { covariance } else { DMatrix::from_diagonal(&covariance.diagonal()) };
            // Stretching a trait stretches its loadings, which the priors and the penalty resist.
            // With that resistance R, the best covariance solves (1 - prior) S + S R S = C.
            let resistance = resistance(parameters, goal) + DMatrix::identity(size, size) * prior;
            let root = spectral(&covariance, |value| value.max(1e-12).sqrt());
            let solved = spectral(&(&root * resistance * &root), |value| {
                2.0 / (1.0 - prior + ((1.0 - prior).powi(2) + 4.0 * value.max(0.0)).sqrt())
            });
            (parameters.mean, parameters.covariance) = (mean, (&root * solved * &root).symmetric_part());
            if goal.is_rotatable() {
                *parameters = parameters.whitened();
            }
            parameters.standardise();
            parameters.covariance = if goal.layout.traits == Traits::Correlated {
                keep_definite(parameters.covariance.clone(), LEAST_EIGENVALUE)
            } else {
                DMatrix::identity(size, size)
            };
        }
        Traits::Correlated => {
            // Fisher scoring, with multipliers that keep the diagonal at 1.
            let present = &parameters.covariance;
            let free = covariance + &mean * mean.transpose() - present * (1.0 - prior);
            let multipliers = present
                .component_mul(present)
                .cholesky()
                .map_or(DVector::zeros(size), |factor| factor.solve(&free.diagonal()));
            let step = (free - present * DMatrix::from_diagonal(&multipliers) * present).symmetric_part();
            let definite = (0..20)
                .map(|halvings| present + &step * 0.5f64.powi(halvings))
                .find(|next| next.clone().cholesky().is_some());
            parameters.covariance =
                keep_definite(standardise(definite.as_ref().unwrap_or(present)).1, LEAST_EIGENVALUE);
        }
        Traits::Independent | Traits::Known => {}
    }
}

/// For each person, how fast the items' cost rises as the traits are stretched.
fn resistance(parameters: &Parameters, goal: &Goal) -> DMatrix<f64> {
    const NUDGE: f64 = 1e-6;
    let size = parameters.n_traits();
    let mut resistance = parameters.loadings.tr_mul(&parameters.loadings) * goal.problem.ridge;
    if !goal.is_rotatable() {
        resistance = DMatrix::from_diagonal(&resistance.diagonal());
    }
    for item in 0..parameters.n_items() {
        let rules = goal.rules(item);
        let Some(shrinkage) = rules.shrinkage else { continue };
        let mut row = rules.penalised_part(&parameters.item_vector(item));
        let before = shrinkage.penalty.value(&row);
        for k in 0..size {
            let a = row[k];
            if a != 0.0 {
                row[k] = a * (1.0 + NUDGE);
                resistance[(k, k)] += shrinkage.strength * (shrinkage.penalty.value(&row) - before) / NUDGE;
                row[k] = a;
            }
        }
    }
    resistance / goal.problem.sample_size
}
