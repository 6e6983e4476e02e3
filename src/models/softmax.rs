//! The formula of the partial credit and nominal models: P(Y = m) is proportional to exp(s_m eta +
//! d_m).

use super::{Order, Terms};
use crate::kernel::exponentiate;

/// One item's constants, read as an intercept d and a score s for each category.
///
/// The first category has zero for both, and the last has the score M. The others' scores are
/// their numbers, unless they are free and follow the intercepts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Softmax<'a> {
    intercepts: &'a [f64],
    scores: &'a [f64],
}

impl<'a> Softmax<'a> {
    pub fn new(constants: &'a [f64], has_free_scores: bool) -> Self {
        let intercepts = if has_free_scores {
            constants.len().div_ceil(2)
        } else {
            constants.len()
        };
        let (intercepts, scores) = constants.split_at(intercepts);
        Self { intercepts, scores }
    }

    pub fn categories(self) -> usize {
        self.intercepts.len() + 1
    }

    pub fn intercept(self, category: usize) -> f64 {
        category.checked_sub(1).map_or(0.0, |m| self.intercepts[m])
    }

    pub fn score(self, category: usize) -> f64 {
        category
            .checked_sub(1)
            .and_then(|m| self.scores.get(m))
            .copied()
            .unwrap_or(category as f64)
    }

    fn logit(self, eta: f64, category: usize) -> f64 {
        self.score(category) * eta + self.intercept(category)
    }

    fn largest_logit(self, eta: f64) -> f64 {
        (1..self.categories())
            .map(|category| self.logit(eta, category))
            .fold(0.0, f64::max)
    }

    pub fn log_probability(self, eta: f64, category: usize) -> f64 {
        if category >= self.categories() {
            return f64::NEG_INFINITY;
        }
        let largest = self.largest_logit(eta);
        let total: f64 = (0..self.categories())
            .map(|other| (self.logit(eta, other) - largest).exp())
            .sum();
        self.logit(eta, category) - largest - total.ln()
    }

    /// The variance of the score.
    pub fn information(self, eta: f64) -> f64 {
        let largest = self.largest_logit(eta);
        let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for category in 0..self.categories() {
            let (weight, score) = (
                (self.logit(eta, category) - largest).exp(),
                self.score(category),
            );
            total += weight;
            sum += weight * score;
            squares += weight * score * score;
        }
        (squares / total - (sum / total).powi(2)).max(0.0)
    }

    /// For each pair of neighbours, minus the eta at which they are equally likely.
    pub fn thresholds(self) -> Vec<f64> {
        let step = |m: usize| {
            (self.intercept(m) - self.intercept(m - 1)) / (self.score(m) - self.score(m - 1))
        };
        (1..self.categories()).map(step).collect()
    }

    /// The intercepts that have the effect of adding `amount` to eta.
    pub fn shifted(self, amount: f64) -> Vec<f64> {
        (1..self.categories())
            .map(|category| self.logit(amount, category))
            .collect()
    }

    /// Each category's probability at each eta, category by category. Sets `log_p` to that of
    /// `chosen`.
    fn chances(self, eta: &[f64], chosen: usize, log_p: &mut [f64]) -> Vec<f64> {
        let largest: Vec<f64> = eta.iter().map(|&eta| self.largest_logit(eta)).collect();
        let mut chances = Vec::with_capacity(self.categories() * eta.len());
        for category in 0..self.categories() {
            let (score, intercept) = (self.score(category), self.intercept(category));
            chances.extend(
                eta.iter()
                    .zip(&largest)
                    .map(|(eta, largest)| score * eta + intercept - largest),
            );
        }
        log_p.copy_from_slice(&chances[chosen * eta.len()..][..eta.len()]);
        exponentiate(&mut chances);
        for (at, log_p) in log_p.iter_mut().enumerate() {
            let total: f64 = chances[at..].iter().step_by(eta.len()).sum();
            *log_p -= total.ln();
            let scale = total.recip();
            for chance in chances[at..].iter_mut().step_by(eta.len()) {
                *chance *= scale;
            }
        }
        chances
    }

    pub fn terms(self, eta: &[f64], chosen: usize, order: Order, terms: &mut Terms) {
        let constants = self.intercepts.len() + self.scores.len();
        terms.reset(eta.len(), 0..constants);
        let chances = self.chances(eta, chosen, terms.log_probability_mut());
        if order == Order::Value {
            return;
        }
        let chance = |category: usize, at: usize| chances[category * eta.len() + at];
        let mean = |at: usize| {
            (1..self.categories())
                .map(|m| chance(m, at) * self.score(m))
                .sum::<f64>()
        };
        let means: Vec<f64> = (0..eta.len()).map(mean).collect();
        // A constant moves one category's logit: an intercept by 1, and a score by eta.
        let category_of = |v: usize| {
            if v <= self.intercepts.len() {
                v
            } else {
                v - self.intercepts.len()
            }
        };
        let factor = |v: usize, at: usize| {
            if v <= self.intercepts.len() {
                1.0
            } else {
                eta[at]
            }
        };
        let excess = |m: usize, at: usize| f64::from(m == chosen) - chance(m, at);

        fill(terms.slope_mut(0), |at| self.score(chosen) - means[at]);
        for v in 1..=constants {
            fill(terms.slope_mut(v), |at| {
                factor(v, at) * excess(category_of(v), at)
            });
        }
        if order == Order::First {
            return;
        }
        let spread = |m: usize, at: usize| chance(m, at) * (self.score(m) - means[at]);
        fill(terms.curvature_mut(0, 0), |at| {
            (1..self.categories())
                .map(|m| spread(m, at) * self.score(m))
                .sum()
        });
        for v in 1..=constants {
            let (m, is_score) = (category_of(v), v > self.intercepts.len());
            fill(terms.curvature_mut(v, 0), |at| {
                factor(v, at) * spread(m, at) - f64::from(is_score) * excess(m, at)
            });
            for w in 1..=v {
                let n = category_of(w);
                let covariance = |at: usize| chance(m, at) * (f64::from(m == n) - chance(n, at));
                fill(terms.curvature_mut(v, w), |at| {
                    factor(v, at) * factor(w, at) * covariance(at)
                });
            }
        }
    }
}

fn fill(row: &mut [f64], value: impl Fn(usize) -> f64) {
    for (at, entry) in row.iter_mut().enumerate() {
        *entry = value(at);
    }
}
