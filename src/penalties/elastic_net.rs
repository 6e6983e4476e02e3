use super::{Penalty, soft_threshold};
use crate::Result;
use crate::error::check_share;

/// The elastic net: the sum of alpha |a| + (1 - alpha) a^2 / 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ElasticNet {
    alpha: f64,
}

impl ElasticNet {
    /// `alpha` is the lasso's share, in (0, 1].
    ///
    /// # Errors
    ///
    /// Unless alpha is above 0 and at most 1.
    pub fn new(alpha: f64) -> Result<Self> {
        check_share("the elastic net's alpha", alpha)?;
        Ok(Self { alpha })
    }
}

impl Penalty for ElasticNet {
    fn value(&self, row: &[f64]) -> f64 {
        row.iter()
            .map(|a| self.alpha * a.abs() + (1.0 - self.alpha) * a * a / 2.0)
            .sum()
    }

    fn coordinate(&self, _row: &[f64], _k: usize, target: f64, step: f64) -> f64 {
        soft_threshold(target, step * self.alpha) / (1.0 + step * (1.0 - self.alpha))
    }
}
