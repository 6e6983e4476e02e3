//! Rules for choosing the next item.

use std::fmt::Debug;

use nalgebra::DMatrix;

use crate::Parameters;
use crate::kernel::Columns;

/// What a [`Selection`] rule knows when it rates the items.
#[derive(Debug)]
pub struct Situation<'a> {
    /// The items.
    pub bank: &'a Parameters,
    /// The present MAP estimate.
    pub estimate: &'a [f64],
    /// V: the inverse of the answered items' expected information there plus the prior's precision.
    pub covariance: &'a DMatrix<f64>,
    /// Each item's w, such that its information at the estimate is w a a'.
    pub information: &'a [f64],
    pub(super) loadings: &'a Columns,
}

impl Situation<'_> {
    /// Sets `out` to w a'Ma for every item, given a symmetric traits-by-traits matrix M.
    ///
    /// Like `information`, it is good to about six digits.
    pub fn weighted_forms(&self, matrix: &DMatrix<f64>, out: &mut [f64]) {
        self.loadings
            .quadratic_forms(matrix.as_slice(), self.information, out);
    }
}

/// Rates the bank's items. The test takes the highest that it may use; of equals, the first.
pub trait Selection: Debug + Send + Sync {
    /// Writes a merit for every item of the bank.
    fn rate(&self, situation: &Situation, merits: &mut [f64]);
}

/// Bayesian D-optimality: the item that most shrinks the volume of the posterior. It is the
/// default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DOptimal;

impl Selection for DOptimal {
    fn rate(&self, situation: &Situation, merits: &mut [f64]) {
        situation.weighted_forms(situation.covariance, merits);
    }
}

/// Bayesian A-optimality: the item that most shrinks the sum of the traits' variances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AOptimal;

impl Selection for AOptimal {
    fn rate(&self, situation: &Situation, merits: &mut [f64]) {
        let mut gains = vec![0.0; merits.len()];
        situation.weighted_forms(situation.covariance, &mut gains);
        situation.weighted_forms(&(situation.covariance * situation.covariance), merits);
        merits
            .iter_mut()
            .zip(gains)
            .for_each(|(merit, gain)| *merit /= 1.0 + gain);
    }
}
