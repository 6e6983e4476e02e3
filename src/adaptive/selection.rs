//! Rules for choosing the next item.

use std::fmt::Debug;

use nalgebra::DMatrix;

use crate::kernel::Columns;
use crate::{Parameters, Result};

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
    /// Every item that was offered, with its code or `None` if it was skipped. New items have
    /// indices past the bank's.
    pub history: &'a [(usize, Option<i32>)],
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

    /// Sets `out` to how much each item would shrink the trace of CV, given M = VCV.
    pub(super) fn shrinkage(&self, matrix: &DMatrix<f64>, out: &mut [f64]) {
        let mut gains = vec![0.0; out.len()];
        self.weighted_forms(self.covariance, &mut gains);
        self.weighted_forms(matrix, out);
        for (out, gain) in out.iter_mut().zip(gains) {
            *out /= 1.0 + gain;
        }
    }
}

/// Rates the bank's items. The test takes the highest that it may use; of equals, the first.
///
/// Under quotas, it also weighs what else an item's place could go to. For that, a merit should be
/// in proportion to what the item adds.
pub trait Selection: Debug + Send + Sync {
    /// Writes a merit for every item of the bank. One with a merit of minus infinity is not asked.
    fn rate(&self, situation: &Situation, merits: &mut [f64]);

    /// Refuses a bank that the rule does not suit, when the test is built.
    ///
    /// # Errors
    ///
    /// By default, never.
    fn check_bank(&self, _bank: &Parameters) -> Result<()> {
        Ok(())
    }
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
        situation.shrinkage(&(situation.covariance * situation.covariance), merits);
    }
}
