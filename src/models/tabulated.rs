//! Each category's log-probability as a cubic spline in eta.
//!
//! An item is a smooth function of one number, so a table of it lets a pass over the data run at
//! nearly the speed of a built-in kernel. No derivative is asked of the model for that.

use std::ops::Range;

use rayon::prelude::*;

use super::{Formula, Order, Parameters, Terms};
use crate::kernel::Piece;
use crate::kernel::small::inner;

/// A table reaches this many standard deviations of eta to each side, and no less than this far.
const REACH: f64 = 6.0;
const LEAST_REACH: f64 = 2.0;
const MOST_PIECES: usize = 512;
/// Knots beyond each end that the outermost pieces depend on.
const MARGIN: usize = 2;
/// Where a model's probability underflows, its log falls only this fast, so that the spline does
/// not swing.
const STEEPEST_FALL: f64 = 50.0;

/// The distance between knots. The error goes with its fourth power.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spacing(f64);

impl Spacing {
    /// Enough to find a posterior's centre.
    pub const ROUGH: Self = Self(0.75);
    /// Well below the error of random points.
    pub const FINE: Self = Self(0.3);
    /// Well below that of a quadrature rule.
    pub const EXACT: Self = Self(0.1);
}

/// Where one cell's pieces lie, in the table and in eta.
#[derive(Clone, Debug, Default)]
pub(crate) struct Span {
    pub pieces: Range<usize>,
    pub lowest: f64,
    pub step: f64,
}

impl Span {
    fn knots(&self) -> Vec<f64> {
        let knots = 0..=self.pieces.len() + 2 * MARGIN;
        knots
            .map(|at| self.lowest + self.step * (at as f64 - MARGIN as f64))
            .collect()
    }
}

/// The splines of every item.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tabulated {
    /// One for each cell.
    pub spans: Vec<Span>,
    pub pieces: Vec<Piece>,
}

/// The cubic B-spline that reproduces cubics through values at even knots, without its margins.
fn spline(values: &[f64]) -> impl Iterator<Item = Piece> {
    values.windows(2 * MARGIN + 2).map(|f| {
        let [a, b, c, d]: [f64; 4] =
            std::array::from_fn(|at| (8.0 * f[at + 1] - f[at] - f[at + 2]) / 6.0);
        Piece([
            (a + 4.0 * b + c) / 6.0,
            (c - a) / 2.0,
            (a + c) / 2.0 - b,
            (d - a) / 6.0 + (b - c) / 2.0,
        ])
    })
}

/// Raises each value to within `fall` of its neighbours. One that is not a number is taken to be
/// very low.
fn level_cliffs(values: &mut [f64], fall: f64) {
    for at in 1..values.len() {
        values[at] = values[at].max(values[at - 1] - fall);
    }
    for at in (1..values.len()).rev() {
        values[at - 1] = values[at - 1].max(values[at] - fall);
    }
}

/// The lowest and the highest eta that a table needs for each item, in any group.
fn eta_ranges(parameters: &Parameters) -> Vec<(f64, f64)> {
    /// Covariates seldom spread the persons by more than this many times their residuals.
    const WITH_COVARIATES: f64 = 2.0;
    let widening = if parameters.n_terms() > 0 {
        WITH_COVARIATES
    } else {
        1.0
    };
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); parameters.n_items()];
    for group in 0..parameters.n_groups() {
        let means = &parameters.loadings * parameters.mean_of(group);
        let variances = parameters.eta_variances_in(group);
        for (item, (lowest, highest)) in ranges.iter_mut().enumerate() {
            let reach = (widening * REACH * variances[item].sqrt()).max(LEAST_REACH);
            *lowest = lowest.min(means[item] - reach);
            *highest = highest.max(means[item] + reach);
        }
    }
    ranges
}

impl Tabulated {
    /// Items with a kernel of their own need their splines only for centring, and get rough ones.
    pub fn new(parameters: &Parameters, spacing: Spacing) -> Self {
        let mut spans = Vec::with_capacity(parameters.catalogue.n_cells());
        let mut first = 0;
        for (item, (lowest, highest)) in eta_ranges(parameters).into_iter().enumerate() {
            let count = |spacing: Spacing| {
                (((highest - lowest) / spacing.0).ceil() as usize).min(MOST_PIECES)
            };
            let count = match parameters.models[item].formula() {
                Formula::Other => count(spacing),
                _ => count(Spacing::ROUGH),
            };
            for _ in parameters.catalogue.cells(item) {
                spans.push(Span {
                    pieces: first..first + count,
                    lowest,
                    step: (highest - lowest) / count as f64,
                });
                first += count;
            }
        }
        let of_item = |item: usize| {
            let cells = parameters.catalogue.cells(item);
            let span = &spans[cells.start];
            let (mut pieces, mut terms) = (Vec::new(), Terms::default());
            let (knots, constants) = (span.knots(), parameters.constants(item));
            for category in 0..cells.len() {
                parameters.models[item].terms(
                    &knots,
                    &constants,
                    category,
                    Order::Value,
                    &mut terms,
                );
                level_cliffs(terms.log_probability_mut(), STEEPEST_FALL * span.step);
                pieces.extend(spline(terms.log_probability()));
            }
            pieces
        };
        let pieces: Vec<Vec<Piece>> = (0..parameters.n_items())
            .into_par_iter()
            .with_min_len(8)
            .map(of_item)
            .collect();
        Self {
            pieces: pieces.concat(),
            spans,
        }
    }

    /// The derivative of a cell's log-probability in eta.
    #[inline]
    pub fn slope(&self, cell: u32, eta: f64) -> f64 {
        let span = &self.spans[cell as usize];
        let (at, share, _) = Piece::locate((eta - span.lowest) / span.step, span.pieces.len());
        self.pieces[span.pieces.start + at].slope(share) / span.step
    }

    /// Adds a cell's part of the gradient in its item's constants, from the posterior `moments` in
    /// every piece.
    pub fn add_gradient(
        &self,
        parameters: &Parameters,
        cell: usize,
        moments: &[[f64; 4]],
        gradient: &mut [f64],
    ) {
        let (span, (item, category)) =
            (&self.spans[cell], parameters.catalogue.locate(cell as u32));
        let moments = &moments[span.pieces.clone()];
        let is_used = |moments: &[f64; 4]| moments[0] > f64::EPSILON;
        let Some((first, last)) = moments
            .iter()
            .position(is_used)
            .zip(moments.iter().rposition(is_used))
        else {
            return;
        };
        let knots = &span.knots()[first..=last + 2 * MARGIN + 1];
        let mut terms = Terms::default();
        parameters.models[item].terms(
            knots,
            &parameters.constants(item),
            category,
            Order::First,
            &mut terms,
        );
        for (m, v) in terms.span().zip(1..) {
            gradient[m] += spline(terms.slope(v))
                .zip(&moments[first..])
                .map(|(piece, own)| inner(&piece.0, own))
                .sum::<f64>();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spline_reproduces_a_cubic() {
        let cubic = |x: f64| 2.0 - x + 0.5 * x * x - 0.3 * x * x * x;
        let values: Vec<f64> = (0..9).map(|at| cubic(f64::from(at))).collect();
        for (piece, first) in spline(&values).zip(MARGIN..) {
            assert!(
                (inner(&piece.0, &[1.0, 0.3, 0.09, 0.027]) - cubic(first as f64 + 0.3)).abs()
                    < 1e-12
            );
        }
    }
}
