use super::{Penalty, descend, soft_threshold};
use crate::Result;
use crate::error::check_share;

/// The product-based elastic net: over pairs k < l, the sum of
/// gamma |a_k a_l| + (1 - gamma) (a_k a_l)^2 / 2.
///
/// A row with one loading costs nothing, so a strong penalty gives each item one trait instead of
/// none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prenet {
    gamma: f64,
}

impl Prenet {
    /// `gamma` is in (0, 1]. Smaller values come closer to a quartimin rotation; 0 would give no
    /// zeros.
    ///
    /// # Errors
    ///
    /// Unless gamma is above 0 and at most 1.
    pub fn new(gamma: f64) -> Result<Self> {
        check_share("prenet's gamma", gamma)?;
        Ok(Self { gamma })
    }

    fn objective(&self, row: &[f64], target: &[f64], step: f64) -> f64 {
        row.iter()
            .zip(target)
            .map(|(a, z)| (a - z).powi(2) / 2.0)
            .sum::<f64>()
            + step * self.value(row)
    }

    /// The t in [0, 1] at which t `target` has the lowest objective.
    fn best_multiple(&self, target: &[f64], step: f64) -> f64 {
        let (absolute, squared) = pair_sums(target);
        let length: f64 = target.iter().map(|z| z * z).sum();
        let (linear, cubic) = (
            length + 2.0 * step * self.gamma * absolute,
            2.0 * step * (1.0 - self.gamma) * squared,
        );
        // The derivative is a rising, convex cubic, so Newton's method falls to its root from
        // above.
        let start = (length / linear).min((length / cubic).cbrt());
        (0..12).fold(start, |t, _| {
            t - (cubic * t.powi(3) + linear * t - length) / (3.0 * cubic * t * t + linear)
        })
    }
}

/// Gamma is 0.1, as in the paper that proposed it for item response models.
impl Default for Prenet {
    fn default() -> Self {
        Self { gamma: 0.1 }
    }
}

/// The sums over pairs of |a_k a_l| and of (a_k a_l)^2.
fn pair_sums(row: &[f64]) -> (f64, f64) {
    let (mut before, mut before_squared, mut sums) = (0.0, 0.0, (0.0, 0.0));
    for a in row {
        sums = (sums.0 + before * a.abs(), sums.1 + before_squared * a * a);
        (before, before_squared) = (before + a.abs(), before_squared + a * a);
    }
    sums
}

impl Penalty for Prenet {
    fn value(&self, row: &[f64]) -> f64 {
        let (absolute, squared) = pair_sums(row);
        self.gamma * absolute + (1.0 - self.gamma) * squared / 2.0
    }

    fn coordinate(&self, row: &[f64], k: usize, target: f64, step: f64) -> f64 {
        let others = row[..k].iter().chain(&row[k + 1..]);
        let (absolute, squared) =
            others.fold((0.0, 0.0), |sums, a| (sums.0 + a.abs(), sums.1 + a * a));
        soft_threshold(target, step * (self.gamma * absolute))
            / (1.0 + step * ((1.0 - self.gamma) * squared))
    }

    /// The global minimiser, which coordinate descent from one start often misses.
    fn prox(&self, target: &[f64], step: f64, row: &mut [f64]) {
        let mut order: Vec<usize> = (0..target.len()).collect();
        order.sort_by(|&k, &l| target[l].abs().total_cmp(&target[k].abs()));
        row.fill(0.0);
        let Some(&main) = order.first() else { return };
        row[main] = target[main];
        let (c, d, first) = (
            step * self.gamma,
            step * (1.0 - self.gamma),
            target[main].abs(),
        );
        if order
            .get(1)
            .is_none_or(|&second| target[second].abs() <= c * first)
        {
            return;
        }
        order.rotate_left(1);
        descend(self, target, step, order.iter().copied(), row);
        let rest = order[..order.len() - 1]
            .iter()
            .map(|&k| target[k].powi(2))
            .sum::<f64>()
            .sqrt();
        if target.len() == 2 || c + d * first * first.min(rest) < 1.0 {
            return;
        }
        let multiple = self.best_multiple(target, step);
        let mut other: Vec<f64> = target.iter().map(|z| multiple * z).collect();
        descend(self, target, step, order.iter().copied(), &mut other);
        if self.objective(&other, target, step) < self.objective(row, target, step) {
            row.copy_from_slice(&other);
        }
    }
}
