//! Parallel analysis: the correlations' eigenvalues, beside those of independent items.

use std::f64::consts::PI;

use super::Correlations;
use crate::kernel::dot;
use crate::kernel::linalg::leading_eigen;

/// The largest eigenvalues of the correlation matrix, each with the one that noise alone would
/// give.
///
/// Unseen pairs count as zero.
pub fn eigenvalues_beside_noise(correlations: &Correlations, count: usize) -> Vec<(f64, f64)> {
    let items = correlations.items;
    let (mut row, mut padded) = (
        vec![0f32; correlations.stride],
        vec![0f32; correlations.stride],
    );
    let (values, _) = leading_eigen(items, count, |vector, product| {
        for (padded, &value) in padded.iter_mut().zip(vector) {
            *padded = value as f32;
        }
        for item in 0..items {
            correlations.plain_row(item, &mut row);
            product[item] = vector[item] + dot(&row, &padded);
        }
    });
    // No correlation varies by more than 1, however few persons it rests on.
    let seen = correlations.weights.iter().filter(|&&weight| weight > 0.0);
    let variance = seen
        .map(|&weight| f64::from(weight).recip().min(1.0))
        .sum::<f64>()
        / items as f64;
    let by_chance = |rank: usize| marchenko_pastur(variance, (rank as f64 + 0.5) / items as f64);
    values
        .iter()
        .enumerate()
        .map(|(rank, &value)| (value, by_chance(rank)))
        .collect()
}

/// The value that this share of the eigenvalues of independent items exceed, by the
/// Marchenko-Pastur law. The eigenvalues have mean 1 and this variance, which is items over
/// persons.
fn marchenko_pastur(variance: f64, share: f64) -> f64 {
    const STEPS: usize = 400;
    let step = PI / STEPS as f64;
    let mut above = 0.0;
    for at in 0..STEPS {
        // On this angle the density is smooth at both edges.
        let angle = (at as f64 + 0.5) * step;
        let value = 1.0 + variance + 2.0 * variance.sqrt() * angle.cos();
        above += 2.0 / PI * angle.sin().powi(2) / value * step;
        if above >= share {
            return value;
        }
    }
    0.0
}
