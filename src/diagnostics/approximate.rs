//! A statistic close to M2 and C2 that needs no matrix larger than the items' correlations.
//!
//! It weighs the residual correlations as if the items' scores were normal, for which the weights
//! are a Kronecker product: T = tr(P E P E) / 2, with P the inverse of the implied correlations.

use nalgebra::DMatrix;

use super::curves::Curves;
use super::pairs::Observed;
use super::strata::Stratum;
use crate::error::check_limit;
use crate::kernel::linalg::definite_inverse;
use crate::{Result, limits};

/// The search over the unseen entries stops when a step gains less than this share.
const TOLERANCE: f64 = 1e-4;
const MOST_STEPS: usize = 100;

pub(super) fn statistic(stratum: &Stratum, curves: &Curves, observed: &Observed) -> Result<f64> {
    let size = curves.items.len();
    check_limit(
        "items for the approximate fit test",
        size,
        limits::CORRELATED_ITEMS,
    )?;
    let counts = stratum.responses.counts();
    let answers = |item: usize| {
        counts[stratum.parameters.catalogue.cells(item)]
            .iter()
            .sum::<f64>()
    };
    let answers: Vec<f64> = (0..size).map(answers).collect();

    // Residuals of pairs that share fewer persons are less alike, so gaps shrink the correlations.
    let mut implied = DMatrix::identity(size, size);
    let mut residuals = DMatrix::zeros(size, size);
    let mut is_unseen = DMatrix::from_element(size, size, 1.0);
    for ((high, low), residual) in super::pair_sums::pairs().zip(observed.residuals(curves)) {
        let Some((residual, persons)) = residual else {
            continue;
        };
        let overlap = persons / (answers[high] * answers[low]).sqrt();
        implied[(high, low)] = overlap * curves.correlation(high, low);
        residuals[(high, low)] = residual * (persons / curves.noise_ratio(high, low)).sqrt();
        is_unseen[(high, low)] = 0.0;
    }
    for matrix in [&mut implied, &mut residuals, &mut is_unseen] {
        matrix.fill_upper_triangle_with_lower_triangle();
    }
    least_square(
        stratum,
        &definite_inverse(&implied).0,
        &residuals,
        &is_unseen,
    )
}

/// The least T over all values of the unseen entries and the diagonal, by conjugate gradients.
fn least_square(
    stratum: &Stratum,
    precision: &DMatrix<f64>,
    residuals: &DMatrix<f64>,
    is_unseen: &DMatrix<f64>,
) -> Result<f64> {
    let weighted = |matrix: &DMatrix<f64>| precision * matrix * precision;
    let scales = is_unseen
        .map_with_location(|j, k, unseen| unseen / (precision[(j, j)] * precision[(k, k)]));
    let mut gradient = weighted(residuals);
    let mut square = gradient.dot(residuals);
    let mut direction = gradient.component_mul(&scales);
    let mut slope = gradient.dot(&direction);
    for step in 0..MOST_STEPS {
        stratum.monitor.report("the fit test", step, None)?;
        let change = weighted(&direction);
        let length = slope / change.dot(&direction).max(f64::MIN_POSITIVE);
        square -= length * slope;
        if length * slope <= TOLERANCE * square {
            break;
        }
        gradient -= change * length;
        let scaled = gradient.component_mul(&scales);
        let next_slope = gradient.dot(&scaled);
        direction = scaled + direction * (next_slope / slope);
        slope = next_slope;
    }
    Ok(square.max(0.0) / 2.0)
}
