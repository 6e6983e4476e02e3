//! A batch of log-probabilities and their derivatives.

use std::ops::Range;

use crate::kernel::small::packed;

/// The step of finite differences.
pub(super) const STEP: f64 = 1e-4;
/// Turns a model's underflow into a flat, negligible probability.
pub(super) const LOG_FLOOR: f64 = -1e5;

/// The highest derivative that a caller of [`ItemModel::terms`](super::ItemModel::terms) will read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Only the log-probabilities.
    Value,
    /// Their first derivatives too.
    First,
    /// Their second derivatives too.
    Second,
}

/// One category's log-probability, and its derivatives, at each of many values of eta.
///
/// Variable 0 is eta. Variables 1, 2, .. are the constants in the [`span`](Self::span).
#[derive(Clone, Debug, Default)]
pub struct Terms {
    len: usize,
    span: Range<usize>,
    /// The log-probabilities, then each first derivative, then the lower triangle of the second.
    rows: Vec<f64>,
}

impl Terms {
    /// Makes room for `len` points of a category that depends on the constants in `span`.
    /// Every row that the order asks for must then be filled.
    pub fn reset(&mut self, len: usize, span: Range<usize>) {
        (self.len, self.span) = (len, span);
        self.rows.resize(
            len * (1 + self.n_variables() + packed(self.n_variables(), 0)),
            0.0,
        );
    }

    /// The constants that the category depends on.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// ln P at each point.
    pub fn log_probability(&self) -> &[f64] {
        &self.rows[..self.len]
    }

    /// The derivative of ln P in variable `v`.
    pub fn slope(&self, v: usize) -> &[f64] {
        &self.rows[self.slope_at(v)]
    }

    /// Minus the second derivative of ln P in variables `v` and `w`.
    pub fn curvature(&self, v: usize, w: usize) -> &[f64] {
        &self.rows[self.curvature_at(v, w)]
    }

    /// Where to write [`log_probability`](Self::log_probability).
    pub fn log_probability_mut(&mut self) -> &mut [f64] {
        &mut self.rows[..self.len]
    }

    /// Where to write [`slope`](Self::slope).
    pub fn slope_mut(&mut self, v: usize) -> &mut [f64] {
        let at = self.slope_at(v);
        &mut self.rows[at]
    }

    /// Where to write [`curvature`](Self::curvature), which is the same place for (v, w) and (w,
    /// v).
    pub fn curvature_mut(&mut self, v: usize, w: usize) -> &mut [f64] {
        let at = self.curvature_at(v, w);
        &mut self.rows[at]
    }

    pub(crate) fn n_variables(&self) -> usize {
        1 + self.span.len()
    }

    /// The first `N` rows, all at once.
    pub(super) fn rows_mut<const N: usize>(&mut self) -> [&mut [f64]; N] {
        let mut rows = self.rows.chunks_exact_mut(self.len.max(1));
        std::array::from_fn(|_| rows.next().unwrap_or_default())
    }

    /// Makes each curvature the product of its two slopes. That has the same expectation, and is
    /// never indefinite, as the curvature of a model with own parameters can be.
    pub(crate) fn use_outer_products(&mut self) {
        for v in 0..self.n_variables() {
            for w in 0..=v {
                let (first, second, out) = (
                    self.slope_at(v).start,
                    self.slope_at(w).start,
                    self.curvature_at(v, w).start,
                );
                for at in 0..self.len {
                    self.rows[out + at] = self.rows[first + at] * self.rows[second + at];
                }
            }
        }
    }

    /// Multiplies every row by the points' weights.
    pub(crate) fn weigh(&mut self, weights: &[f64]) {
        for row in self.rows.chunks_exact_mut(self.len.max(1)) {
            row.iter_mut()
                .zip(weights)
                .for_each(|(value, weight)| *value *= weight);
        }
    }

    fn slope_at(&self, v: usize) -> Range<usize> {
        (1 + v) * self.len..(2 + v) * self.len
    }

    fn curvature_at(&self, v: usize, w: usize) -> Range<usize> {
        self.slope_at(self.n_variables() + packed(v.max(w), v.min(w)))
    }

    /// Fills the rows by central differences.
    pub(super) fn by_differences(
        &mut self,
        eta: &[f64],
        intercepts: &[f64],
        order: Order,
        log_p: impl Fn(f64, &[f64]) -> f64,
    ) {
        self.reset(eta.len(), 0..intercepts.len());
        let mut moved: Vec<f64> = std::iter::once(0.0)
            .chain(intercepts.iter().copied())
            .collect();
        for (point, &eta) in eta.iter().enumerate() {
            let mut at = |variables: &[usize], step: f64| {
                moved[0] = eta;
                moved[1..].copy_from_slice(intercepts);
                variables.iter().for_each(|&v| moved[v] += step);
                log_p(moved[0], &moved[1..]).max(LOG_FLOOR)
            };
            let centre = at(&[], 0.0);
            self.rows[point] = centre;
            for v in 0..if order > Order::Value {
                self.n_variables()
            } else {
                0
            } {
                let (up, down) = (at(&[v], STEP), at(&[v], -STEP));
                self.slope_mut(v)[point] = (up - down) / (2.0 * STEP);
                let own = (2.0 * centre - up - down) / (STEP * STEP);
                self.curvature_mut(v, v)[point] = own;
                for w in 0..if order == Order::Second { v } else { 0 } {
                    let joint =
                        (2.0 * centre - at(&[v, w], STEP) - at(&[v, w], -STEP)) / (STEP * STEP);
                    self.curvature_mut(v, w)[point] =
                        (joint - own - self.curvature(w, w)[point]) / 2.0;
                }
            }
        }
    }
}
