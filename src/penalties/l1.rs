use super::{Penalty, soft_threshold};

/// The lasso: the sum of |a|.
///
/// With unknown traits, all-zero loadings are a local optimum at every strength, so its paths run
/// from the dense end by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct L1;

impl Penalty for L1 {
    fn value(&self, row: &[f64]) -> f64 {
        row.iter().map(|a| a.abs()).sum()
    }

    fn coordinate(&self, _row: &[f64], _k: usize, target: f64, step: f64) -> f64 {
        soft_threshold(target, step)
    }
}
