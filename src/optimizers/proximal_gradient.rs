use super::{Optimizer, Quadratic, TOLERANCE};
use crate::kernel::small::largest;
use crate::penalties::Penalty;

/// Takes a gradient step and then the penalty's [`prox`](Penalty::prox), as the prenet paper does.
///
/// Momentum, dropped whenever it raises the objective, keeps it quick on steep items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProximalGradient {
    max_steps: usize,
}

impl ProximalGradient {
    /// Gives up after this many steps. The default is 300: a fit's next Newton step goes on from
    /// there.
    pub fn new(max_steps: usize) -> Self {
        Self {
            max_steps: max_steps.max(1),
        }
    }
}

impl Default for ProximalGradient {
    fn default() -> Self {
        Self::new(300)
    }
}

impl Optimizer for ProximalGradient {
    fn minimise(
        &self,
        quadratic: &Quadratic,
        penalty: &dyn Penalty,
        strength: f64,
        row: &mut [f64],
    ) -> bool {
        // No eigenvalue exceeds the largest absolute row sum, so this step always descends.
        let step =
            largest((0..row.len()).map(|k| quadratic.hessian_row(k).iter().map(|h| h.abs()).sum()))
                .recip();
        let (mut ahead, mut target, mut next, mut run) =
            (row.to_vec(), row.to_vec(), row.to_vec(), 0.0);
        let objective = |row: &[f64]| quadratic.value(row) + strength * penalty.value(row);
        let mut lowest = objective(row);
        (0..self.max_steps).any(|_| {
            (0..row.len()).for_each(|k| target[k] = ahead[k] - step * quadratic.slope(&ahead, k));
            penalty.prox(&target, step * strength, &mut next);
            let value = objective(&next);
            if run > 0.0 && value > lowest {
                // Momentum has overshot, so start again with a plain step.
                ahead.copy_from_slice(row);
                run = 0.0;
                return false;
            }
            let moved = largest(next.iter().zip(&ahead).map(|(new, old)| new - old));
            (lowest, run) = (value, run + 1.0);
            (0..row.len())
                .for_each(|k| ahead[k] = next[k] + (run - 1.0) / (run + 2.0) * (next[k] - row[k]));
            row.copy_from_slice(&next);
            moved < TOLERANCE
        })
    }
}
