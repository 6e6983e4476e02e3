//! One of the solutions that a search passed over.

use nalgebra::DMatrix;

use crate::models::{Entry, Pattern};

/// One solution on the path around a chosen fit, in that fit's order of traits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathStep {
    /// The strength, on the scale of the mean log-likelihood. In the subset search it is the price
    /// of each cross-loading.
    pub strength: f64,
    /// The loadings. In the subset search they are a prediction.
    pub loadings: DMatrix<f64>,
    /// The criterion for their pattern. In the subset search it is a prediction too.
    pub criterion: f64,
}

impl PathStep {
    /// The pattern of this solution, which [`confirm`](crate::confirm) fits.
    pub fn pattern(&self) -> Pattern {
        Pattern::build(self.loadings.nrows(), self.loadings.ncols(), |item, k| {
            Entry::free_if(self.loadings[(item, k)] != 0.0)
        })
    }

    /// The number of loadings that are not zero.
    pub fn n_loadings(&self) -> usize {
        self.loadings.iter().filter(|&&a| a != 0.0).count()
    }
}
