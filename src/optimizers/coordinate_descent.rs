use super::{Optimizer, Quadratic, TOLERANCE};
use crate::penalties::Penalty;

/// Minimises exactly over one loading at a time. It is the default, and the faster on most
/// problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoordinateDescent {
    max_rounds: usize,
}

impl CoordinateDescent {
    /// Gives up after this many rounds over the loadings. The default is 1,000.
    pub fn new(max_rounds: usize) -> Self {
        Self {
            max_rounds: max_rounds.max(1),
        }
    }
}

impl Default for CoordinateDescent {
    fn default() -> Self {
        Self::new(1000)
    }
}

impl Optimizer for CoordinateDescent {
    fn minimise(
        &self,
        quadratic: &Quadratic,
        penalty: &dyn Penalty,
        strength: f64,
        row: &mut [f64],
    ) -> bool {
        (0..self.max_rounds).any(|_| {
            let mut moved = 0f64;
            for k in 0..row.len() {
                let step = quadratic.hessian_row(k)[k].recip();
                let value = penalty.coordinate(
                    row,
                    k,
                    row[k] - step * quadratic.slope(row, k),
                    step * strength,
                );
                moved = moved.max((value - row[k]).abs());
                row[k] = value;
            }
            moved < TOLERANCE
        })
    }
}
