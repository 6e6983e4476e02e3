//! The part of the traits' space that some items see, with points over it.

use nalgebra::{DMatrix, DVector};

use crate::Parameters;
use crate::kernel::linalg::{eigen, spectral};
use crate::samplers::choice;

/// An axis with less than this share of the first one's variance is only rounding.
const NEGLIGIBLE: f64 = 1e-10;

#[derive(Debug)]
pub(crate) struct Span {
    /// A row of independent standard normal values for each point, with the strongest axis first.
    points: DMatrix<f64>,
    pub weights: Vec<f64>,
    /// The covariance of each axis with each trait.
    axes: DMatrix<f64>,
}

impl Span {
    /// For items with these rows of slopes, on traits with this covariance.
    pub fn new(slopes: &DMatrix<f64>, covariance: &DMatrix<f64>) -> Self {
        let mut seen: Vec<usize> = (0..slopes.ncols()).collect();
        seen.retain(|&k| slopes.column(k).amax() > 0.0);
        if seen.is_empty() {
            seen.push(0);
        }
        let with_all = covariance.select_rows(&seen);
        let own = with_all.select_columns(&seen);
        let whitener = spectral(&own, |variance| variance.sqrt().recip());
        let white = slopes.select_columns(&seen) * own * &whitener;
        let (variances, directions) = eigen(&white.tr_mul(&white));
        let is_real = |variance: &&f64| **variance > NEGLIGIBLE * variances[0];
        let rank = variances.iter().filter(is_real).count().max(1);
        let (points, weights) = choice::for_sums(rank);
        Self {
            points,
            weights,
            axes: directions.columns(0, rank).transpose() * whitener * with_all,
        }
    }

    /// The expectation at each point of a weighted sum of the traits, less its mean.
    pub fn values(&self, slopes: &DVector<f64>) -> DVector<f64> {
        &self.points * (&self.axes * slopes)
    }

    /// The part of a trait's variance that the points account for.
    pub fn variance_of_trait(&self, k: usize) -> f64 {
        self.axes.column(k).norm_squared()
    }

    /// The chance of each of an item's categories, with a row for each point.
    pub fn chances(&self, parameters: &Parameters, item: usize) -> DMatrix<f64> {
        let slopes = parameters.loadings.row(item).transpose();
        let etas = self
            .values(&slopes)
            .add_scalar(slopes.dot(&parameters.mean));
        let rows = etas
            .iter()
            .flat_map(|&eta| parameters.probabilities_at(item, eta));
        DMatrix::from_row_iterator(etas.len(), parameters.n_categories(item), rows)
    }
}
