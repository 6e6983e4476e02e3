//! The factor model in which every item may load on every trait, by weighted least squares.

use nalgebra::DMatrix;

use super::sketch::{MOST_COMMUNALITY, RIDGE, shrinkage};
use super::{Correlations, clusters};
use crate::kernel::linalg::leading_eigen;
use crate::kernel::small::inner;
use crate::kernel::{dot, regress_by_coordinates, stream};

/// A fit ends when a sweep gains less than this share of the error for one item. A trait that is
/// only noise gains about four times that error, so gains are then known to well under a percent.
const SETTLED: f64 = 0.004;
const MOST_SWEEPS: usize = 100;
/// A start of zero could never grow, so a trait with no positive eigenvalue starts from this one.
const LEAST_EIGENVALUE: f64 = 0.05;
/// With a smaller share of the pairs seen, the eigenvectors can lead to a poor optimum. Some starts
/// then come from clusters too.
const MOSTLY_SEEN: f64 = 0.6;
const CLUSTER_STARTS: u64 = 4;
/// An item that was seen with no other still needs a finite scale.
const LEAST_WEIGHT: f32 = 1e-6;
/// Rounding leaves a row that was shrunk to the bound just short of it.
const AT_BOUND: f64 = 0.999;

/// The leading eigenvectors of the correlations, from which dense fits start.
#[derive(Debug)]
pub struct PrincipalAxes<'a> {
    correlations: &'a Correlations,
    loadings: DMatrix<f64>,
}

/// Standardised loadings on independent traits.
#[derive(Clone, Debug)]
pub struct Dense {
    pub loadings: DMatrix<f64>,
    /// The weighted squared error over the pairs of items.
    pub error: f64,
}

impl<'a> PrincipalAxes<'a> {
    /// Enough for fits of up to `traits` traits.
    pub fn new(correlations: &'a Correlations, traits: usize) -> Self {
        let items = correlations.items;
        // Scaling by each item's largest weight leaves correlations, shrunk where few saw the pair.
        let scale = |item| {
            f64::from(
                correlations
                    .row(item)
                    .0
                    .iter()
                    .fold(LEAST_WEIGHT, |a, &b| a.max(b)),
            )
            .powf(-0.5)
        };
        let scales: Vec<f64> = (0..items).map(scale).collect();
        let communalities: Vec<f64> = (0..items)
            .map(|item| correlations.strength(item).powi(2))
            .collect();
        let mut scaled = vec![0f32; correlations.stride];
        let (values, vectors) = leading_eigen(items, traits.min(items), |vector, product| {
            for item in 0..items {
                scaled[item] = (vector[item] * scales[item]) as f32;
            }
            for item in 0..items {
                let others = dot(correlations.row(item).1, &scaled);
                product[item] = scales[item] * others + communalities[item] * vector[item];
            }
        });
        let loading = |item: usize, k: usize| {
            if k >= items {
                return 0.0;
            }
            let length = values[k].max(LEAST_EIGENVALUE).sqrt();
            vectors[(item, k)] * length.copysign(vectors[(correlations.order[0], k)])
        };
        Self {
            correlations,
            loadings: DMatrix::from_fn(items, traits, loading),
        }
    }

    pub fn fit(&self, traits: usize) -> Dense {
        let correlations = self.correlations;
        let fit = |start| Dense::fit(correlations, &correlations.weighted, start);
        let mut best = fit(self.loadings.columns(0, traits).into());
        let has_many_unseen = correlations.seen_share() < MOSTLY_SEEN;
        for index in 0..if has_many_unseen && traits > 0 {
            CLUSTER_STARTS
        } else {
            0
        } {
            let other = fit(clusters(correlations, traits, &mut stream(0, index)));
            if other.error < best.error {
                best = other;
            }
        }
        best
    }
}

impl Dense {
    /// Descends from `start` on the weighted correlations `target`, which have the weights of
    /// `correlations`.
    pub(super) fn fit(correlations: &Correlations, target: &[f32], start: DMatrix<f64>) -> Self {
        let (items, traits) = start.shape();
        let mut columns = correlations.padded(&start);
        let mut residuals = vec![0f32; correlations.stride];
        let mut row = vec![0.0; traits];
        let mut error = squared_error(correlations, target, &start);
        for _ in 0..MOST_SWEEPS {
            let mut gain = 0.0;
            for &item in &correlations.order {
                for (k, loading) in row.iter_mut().enumerate() {
                    *loading = f64::from(columns[(item, k)]);
                }
                let length = inner(&row, &row);
                residuals
                    .copy_from_slice(&target[item * correlations.stride..][..correlations.stride]);
                let weights = correlations.row(item).0;
                let own_gain = regress_by_coordinates(
                    columns.as_slice(),
                    weights,
                    RIDGE,
                    &mut residuals,
                    &mut row,
                );
                // An item that is held at the bound is offered the same gain at every sweep.
                let is_held =
                    length > AT_BOUND * MOST_COMMUNALITY && inner(&row, &row) > MOST_COMMUNALITY;
                gain += if is_held { 0.0 } else { own_gain };
                let shrink = shrinkage(inner(&row, &row));
                for (k, loading) in row.iter().enumerate() {
                    columns[(item, k)] = (shrink * loading) as f32;
                }
            }
            error -= gain;
            if gain < SETTLED * (error / items as f64).max(1.0) {
                break;
            }
        }
        let loadings = columns.rows(0, items).into_owned().cast::<f64>();
        Self {
            error: squared_error(correlations, target, &loadings),
            loadings,
        }
    }

    /// The pairs that were seen, less the parameters. It is negative if the model is not
    /// determined.
    pub fn degrees_of_freedom(&self, correlations: &Correlations) -> f64 {
        correlations.seen_pairs as f64 - self.n_loadings() as f64
    }

    /// The loadings, but for those that only turn the axes.
    pub fn n_loadings(&self) -> usize {
        let (items, traits) = self.loadings.shape();
        items * traits - traits * traits.saturating_sub(1) / 2
    }
}

fn squared_error(correlations: &Correlations, target: &[f32], loadings: &DMatrix<f64>) -> f64 {
    let fitted = correlations.weighted_fit(loadings);
    let square = |((target, fitted), weight): ((&f32, &f32), &f32)| {
        if *weight > 0.0 {
            f64::from(target - fitted).powi(2) / f64::from(*weight)
        } else {
            0.0
        }
    };
    target
        .iter()
        .zip(&fitted)
        .zip(&correlations.weights)
        .map(square)
        .sum::<f64>()
        / 2.0
}
