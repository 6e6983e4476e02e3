use super::{Penalty, soft_threshold};
use crate::Result;
use crate::error::check_positive;

/// The minimax concave penalty: the sum of |a| - a^2 / (2 knot), constant once |a| passes the knot.
///
/// The knot is on the scale of the loadings and stays put along a path, so larger loadings are
/// never shrunk. At strength rho this is the usual MCP with gamma = knot / rho.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mcp {
    knot: f64,
}

impl Mcp {
    /// `knot` is the smallest loading that is left alone. The default is 1.
    ///
    /// # Errors
    ///
    /// Unless the knot is positive and finite.
    pub fn new(knot: f64) -> Result<Self> {
        check_positive("MCP's knot", knot)?;
        Ok(Self { knot })
    }
}

impl Default for Mcp {
    fn default() -> Self {
        Self { knot: 1.0 }
    }
}

impl Penalty for Mcp {
    fn value(&self, row: &[f64]) -> f64 {
        row.iter()
            .map(|a| a.abs().min(self.knot))
            .map(|a| a - a * a / (2.0 * self.knot))
            .sum()
    }

    fn coordinate(&self, _row: &[f64], _k: usize, target: f64, step: f64) -> f64 {
        if step >= self.knot {
            // The problem is concave inside the knot, so the answer is zero or the target.
            if target * target > step * self.knot {
                target
            } else {
                0.0
            }
        } else if target.abs() < self.knot {
            soft_threshold(target, step) / (1.0 - step / self.knot)
        } else {
            target
        }
    }
}
