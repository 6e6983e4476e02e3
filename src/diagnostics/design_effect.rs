//! What sampling weights do to the overall test.
//!
//! The effective sample size allows for weights that have nothing to do with the answers. For any
//! others the statistic's mean and variance are measured, by giving each person's part in the
//! residuals a random sign.

use nalgebra::DMatrix;
use rand::RngExt;

use super::curves::Curves;
use super::strata::Stratum;
use super::test::Moment;
use crate::Result;
use crate::kernel::stream;

/// They give the statistic's standard deviation to about 4%.
const DRAWS: usize = 300;
/// Persons in one matrix product.
const BATCH: usize = 256;

/// Residuals as the weighted sample would have them if the model were true, a column for each draw.
pub(super) fn null_residuals(
    stratum: &Stratum,
    moments: &[Moment],
    curves: &Curves,
) -> Result<DMatrix<f64>> {
    let responses = &*stratum.responses;
    let mut rng = stream(0, stratum.group as u64);
    // With a last column in which every sign is positive.
    let mut values = DMatrix::zeros(moments.len(), DRAWS + 1);
    let mut weights = values.clone();
    let mut categories = vec![None; responses.n_items()];
    for first in (0..responses.n_persons()).step_by(BATCH) {
        stratum.monitor.report(
            "allowing for the weights",
            first,
            Some(responses.n_persons()),
        )?;
        let count = BATCH.min(responses.n_persons() - first);
        let mut own_values = DMatrix::zeros(moments.len(), count);
        let mut own_weights = own_values.clone();
        for at in 0..count {
            categories.fill(None);
            for (item, category) in responses
                .row(first + at)
                .iter()
                .map(|&cell| responses.catalogue.locate(cell))
            {
                categories[item] = Some(category);
            }
            let weight = responses.effective_weights()[first + at];
            for (row, moment) in moments.iter().enumerate() {
                if let Some(value) = moment.observed(&categories, curves) {
                    own_values[(row, at)] = weight * value;
                    own_weights[(row, at)] = weight;
                }
            }
        }
        let signs = DMatrix::from_fn(count, DRAWS + 1, |_, draw| {
            if draw == DRAWS || rng.random() {
                1.0
            } else {
                -1.0
            }
        });
        values.gemm(1.0, &own_values, &signs, 1.0);
        weights.gemm(1.0, &own_weights, &signs, 1.0);
    }
    Ok(DMatrix::from_fn(moments.len(), DRAWS, |row, draw| {
        let total = weights[(row, DRAWS)];
        (values[(row, draw)] - weights[(row, draw)] * values[(row, DRAWS)] / total) / total
    }))
}

/// The statistic, moved and scaled so that the draws would have the mean and variance of a
/// chi-squared.
pub(super) fn adjusted(statistic: f64, draws: &[f64], df: usize) -> f64 {
    let (count, df) = (draws.len() as f64, df as f64);
    let mean = draws.iter().sum::<f64>() / count;
    let variance = draws.iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (df + (statistic - mean) * (2.0 * df / variance.max(f64::EPSILON)).sqrt()).max(0.0)
}
