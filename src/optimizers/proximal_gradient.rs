use super::{Optimizer, Quadratic, TOLERANCE};
use crate::kernel::small::largest;
use crate::penalties::Penalty;

/// Takes a gradient step and then the penalty's [`prox`](Penalty::prox), as the prenet paper does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProximalGradient {
    max_steps: usize,
}

impl ProximalGradient {
    /// Gives up after this many steps. The default is 10,000.
    pub fn new(max_steps: usize) -> Self {
        Self { max_steps: max_steps.max(1) }
    }
}

impl Default for ProximalGradient {
    fn default() -> Self {
        Self::new(10_000)
    }
}

impl Optimizer for ProximalGradient {
    fn minimise(&self, quadratic: &Quadratic, penalty: &dyn Penalty, strength: f64, row: &mut [f64]) -> bool {
        // No eigenvalue exceeds the largest absolute row sum, so this step always descends.
        let step =
            largest((0..row.len()).map(|k| quadratic.hessian_row(k).iter().map(|h| h.abs()).sum())).recip();
        let (mut target, mut next) = (row.to_vec(), row.to_vec());
        (0..self.max_steps).any(|_| {
            (0..row.len()).for_each(|k| target[k] = row[k] - step * quadratic.slope(row, k));
            penalty.prox(&target, step * strength, &mut next);
            let moved = largest(next.iter().zip(&*row).map(|(new, old)| new - old));
            row.copy_from_slice(&next);
            moved < TOLERANCE
        })
    }
}
