//! What a difference in an item's parameters is worth in score points.

use std::sync::LazyLock;

use nalgebra::{DMatrix, DVector};

use crate::Parameters;
use crate::samplers::hermite_rule;

/// Rules along the common item's eta, and across it. Only a change of slope has a part across.
static ALONG: LazyLock<Vec<(f64, f64)>> = LazyLock::new(even_rule);
static ACROSS: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| hermite_rule(5));
/// A spread of eta below this is rounding.
const LEAST_SD: f64 = 1e-6;

/// Even points follow the kink where two curves cross better than Gauss-Hermite ones do.
fn even_rule() -> Vec<(f64, f64)> {
    const STEP: f64 = 0.125;
    const EACH_SIDE: i32 = 36;
    let weight = |z: f64| STEP * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let points = (-EACH_SIDE..=EACH_SIDE).map(|at| f64::from(at) * STEP);
    points.map(|z| (z, weight(z))).collect()
}

/// The mean of an item's codes at this eta.
pub(crate) fn expected_score(parameters: &Parameters, item: usize, eta: f64) -> f64 {
    let codes = parameters.items()[item].codes().iter();
    codes
        .zip(parameters.probabilities_at(item, eta))
        .map(|(&code, p)| f64::from(code) * p)
        .sum()
}

/// An item's expected score under `own` less that under `common`, averaged over normal traits: with
/// its sign, and without.
pub(super) fn effects(
    own: &Parameters,
    common: &Parameters,
    item: usize,
    (mean, covariance): &(DVector<f64>, DMatrix<f64>),
) -> (f64, f64) {
    let slopes = [common, own].map(|parameters| parameters.loadings.row(item).transpose());
    let product = |first: usize, second: usize| (covariance * &slopes[first]).dot(&slopes[second]);
    let sd = product(0, 0).max(0.0).sqrt();
    let along = product(0, 1) / sd.max(LEAST_SD);
    let across = (product(1, 1) - along * along).max(0.0).sqrt();
    let rule_across = if across > LEAST_SD {
        &ACROSS[..]
    } else {
        &[(0.0, 1.0)]
    };
    let centres = [slopes[0].dot(mean), slopes[1].dot(mean)];
    let mut signed = 0.0;
    let mut unsigned = 0.0;
    for &(z, weight) in &*ALONG {
        let fair = expected_score(common, item, centres[0] + sd * z);
        for &(w, share) in rule_across {
            let gap = expected_score(own, item, centres[1] + along * z + across * w) - fair;
            signed += weight * share * gap;
            unsigned += weight * share * gap.abs();
        }
    }
    (signed, unsigned)
}
