//! Weights on a grid with a column for each general node, and a row for each node of one specific
//! trait.

use fearless_simd::{dispatch, prelude::*};

use super::level;
use super::math::{exp, ln};
use super::real::{Lanes, splat};

/// A row this far below the largest in its column, in logs, is kept clear of subnormal numbers.
const FLOOR: f64 = -200.0;

/// Turns log weights into shares of their column, and adds the log of each column's sum to
/// `totals`.
pub fn sum_columns(weights: &mut [Lanes<f64>], totals: &mut [Lanes<f64>]) {
    let width = totals.len();
    dispatch!(level(), simd => {
        for (column, total) in totals.iter_mut().enumerate() {
            let weights = &mut weights[column..];
            let mut largest = weights[0].load(simd);
            for weight in weights.iter().step_by(width) {
                largest = largest.max(weight.load(simd));
            }
            let mut sum = splat::<f64, _>(simd, 0.0);
            for weight in weights.iter_mut().step_by(width) {
                let value = exp::<f64, _>(simd, (weight.load(simd) - largest).max(FLOOR));
                weight.store(value);
                sum += value;
            }
            let inverse = splat::<f64, _>(simd, 1.0) / sum;
            for weight in weights.iter_mut().step_by(width) {
                weight.store(weight.load(simd) * inverse);
            }
            total.store(total.load(simd) + largest + ln::<f64, _>(simd, sum));
        }
    })
}

impl super::Nodes<f64> {
    /// Sets `means` to the mean of the first trait in each column, while the weights are shares of
    /// it.
    pub fn column_means(&self, means: &mut [Lanes<f64>]) {
        let width = means.len();
        dispatch!(level(), simd => {
            for (column, mean) in means.iter_mut().enumerate() {
                let mut sum = splat::<f64, _>(simd, 0.0);
                for (weight, theta) in self.weight[column..].iter().zip(&self.theta[column..]).step_by(width) {
                    sum = weight.load(simd).mul_add(theta.load(simd), sum);
                }
                mean.store(sum);
            }
        })
    }
}

/// Multiplies each column of the weights by its `mass`.
pub fn reweigh_columns(weights: &mut [Lanes<f64>], masses: &[Lanes<f64>]) {
    dispatch!(level(), simd => {
        for row in weights.chunks_exact_mut(masses.len()) {
            for (weight, mass) in row.iter_mut().zip(masses) {
                weight.store(weight.load(simd) * mass.load(simd));
            }
        }
    })
}
