//! A penalty at one strength, with the optimizer that applies it.

use super::{Optimizer, Quadratic};
use crate::penalties::Penalty;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shrinkage<'a> {
    pub penalty: &'a dyn Penalty,
    pub optimizer: &'a dyn Optimizer,
    /// On the scale of the summed log-likelihood.
    pub strength: f64,
}

impl<'a> Shrinkage<'a> {
    /// From a strength on the scale of the mean log-likelihood of this many persons.
    pub fn new(
        penalty: &'a dyn Penalty,
        optimizer: &'a dyn Optimizer,
        strength: f64,
        persons: f64,
    ) -> Self {
        // Any strength past this gives the same fit, and a larger one could overflow.
        Self {
            penalty,
            optimizer,
            strength: strength.min(1e30) * persons,
        }
    }

    /// Descends from `row`. A penalty that is not convex can hold an item on the wrong trait, so
    /// this also descends from the best row with one loading, if that is better.
    pub fn minimise(&self, quadratic: &Quadratic, row: &mut [f64]) {
        self.optimizer
            .minimise(quadratic, self.penalty, self.strength, row);
        let objective =
            |row: &[f64]| quadratic.value(row) + self.strength * self.penalty.value(row);
        let (mut lowest, mut single, mut improved) = (objective(row), vec![0.0; row.len()], false);
        for k in 0..row.len() {
            let (curvature, linear) = (quadratic.hessian_row(k)[k], quadratic.linear[k]);
            // No penalty is negative, so most traits are ruled out at once.
            if -linear * linear / (2.0 * curvature) < lowest {
                single[k] = self.penalty.coordinate(
                    &single,
                    k,
                    linear / curvature,
                    self.strength / curvature,
                );
                let value = objective(&single);
                if value < lowest - 1e-9 * lowest.abs() {
                    (lowest, improved) = (value, true);
                    row.copy_from_slice(&single);
                }
                single[k] = 0.0;
            }
        }
        if improved {
            self.optimizer
                .minimise(quadratic, self.penalty, self.strength, row);
        }
    }
}

/// Whether a row with one loading costs nothing, so that a strong penalty leaves each item a trait.
pub(crate) fn spares_main_loading(penalty: &dyn Penalty, traits: usize) -> bool {
    let mut row = vec![0.0; traits];
    row[0] = 1.0;
    penalty.value(&row) == 0.0
}

impl Quadratic {
    /// The sparsest row that `penalty` leads to, and the least strength that keeps it so.
    pub(crate) fn sparse_end(&self, penalty: &dyn Penalty) -> (Vec<f64>, f64) {
        const NUDGE: f64 = 1e-7;
        let mut row = vec![0.0; self.size()];
        if spares_main_loading(penalty, self.size()) {
            let main = crate::kernel::small::arg_max(
                (0..self.size()).map(|k| self.linear[k].powi(2) / self.hessian_row(k)[k]),
            );
            row[main] = self.linear[main] / self.hessian_row(main)[main];
        }
        let (base, mut strength) = (penalty.value(&row), 0f64);
        for k in 0..self.size() {
            if row[k] == 0.0 {
                let pull = -self.slope(&row, k);
                row[k] = NUDGE.copysign(pull);
                let resistance = (penalty.value(&row) - base) / NUDGE;
                row[k] = 0.0;
                if resistance > 1e-6 {
                    strength = strength.max(pull.abs() / resistance);
                }
            }
        }
        (row, strength * (1.0 + 1e-6))
    }
}

/// `count` values that fall by a constant ratio from `first` to `first` times `span`.
pub(crate) fn geometric(first: f64, span: f64, count: usize) -> Vec<f64> {
    (0..count)
        .map(|at| first * span.powf(at as f64 / (count - 1).max(1) as f64))
        .collect()
}
