//! Parameters rearranged for the loops that run once for each response.

use std::ops::Range;

use nalgebra::DMatrix;

use super::graded::bounds;
use super::terms::{LOG_FLOOR, STEP};
use super::{Formula, Parameters, Spacing, Tabulated};
use crate::kernel::small::Factor;

/// Keeps the two logits of a guess apart, even in single precision.
const MOST_GUESSING: f64 = 0.999;

/// One category of one item.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    loadings: Range<u32>,
    /// The intercepts on either side, infinite at the ends. They mean something only for logit
    /// models.
    pub upper: f64,
    pub lower: f64,
    /// The intercept of the second logit in its log-probability. That is `lower`, but for a right
    /// answer that may be a guess, which is one logit over another that lies above it.
    pub second: f64,
}

/// A covariance of the traits, in the forms that a prior needs.
#[derive(Clone, Debug)]
pub(crate) struct Spread {
    /// Its inverse.
    pub precision: Vec<f64>,
    /// The inverse of its Cholesky factor: lower triangular, row by row.
    pub whitener: Vec<f64>,
    /// Half its log-determinant.
    pub log_scale: f64,
}

impl Spread {
    pub fn new(covariance: &DMatrix<f64>) -> Self {
        let size = covariance.nrows();
        let mut factor = Factor::new(size);
        let mut root = vec![0.0; size * size];
        let mut precision = vec![0.0; size * size];
        factor.set_damped(covariance.as_slice());
        factor.invert(&mut root, &mut precision);
        let transposed = |at: usize| root[at % size * size + at / size];
        Self {
            precision,
            whitener: (0..size * size).map(transposed).collect(),
            log_scale: factor.log_determinant(),
        }
    }

    /// Sets `gradient` and `precision` to those at `theta` of the log prior around `mean`.
    pub fn differentiate(
        &self,
        mean: &[f64],
        theta: &[f64],
        gradient: &mut [f64],
        precision: &mut [f64],
    ) {
        precision.copy_from_slice(&self.precision);
        for (gradient, row) in gradient
            .iter_mut()
            .zip(self.precision.chunks_exact(theta.len()))
        {
            *gradient = row
                .iter()
                .zip(mean)
                .zip(theta)
                .map(|((p, mean), theta)| p * (mean - theta))
                .sum();
        }
    }
}

/// Parameters with sparse rows of loadings, a table of cells, and the prior's precision.
#[derive(Clone, Debug)]
pub(crate) struct Prepared {
    pub parameters: Parameters,
    pub cells: Vec<Cell>,
    /// Every item's (trait, loading) pairs that are not zero.
    nonzero: Vec<(usize, f64)>,
    /// Of each group.
    pub spreads: Vec<Spread>,
    /// The greatest length of a row of loadings.
    pub steepest: f64,
    /// Whether every item is a cumulative logit.
    pub is_logit: bool,
    /// Whether every item is that or has guessing.
    pub has_two_logits: bool,
    /// Unless all are cumulative logits, the items' curves, once they are [`tabulated`](Self::tabulated).
    pub curves: Option<Tabulated>,
}

impl Prepared {
    pub fn new(parameters: &Parameters) -> Self {
        let (mut cells, mut nonzero, mut steepest) = (Vec::new(), Vec::new(), 0f64);
        for (item, row) in parameters.loadings.row_iter().enumerate() {
            let intercepts = &parameters.intercepts[item];
            let first = nonzero.len() as u32;
            nonzero.extend(row.iter().copied().enumerate().filter(|&(_, a)| a != 0.0));
            steepest = steepest.max(row.norm());
            for category in 0..=intercepts.len() {
                let (upper, lower) = bounds(intercepts, category);
                let guessing = parameters.guessing(item).filter(|_| category == 1);
                cells.push(Cell {
                    second: guessing.map_or(lower, |chance| {
                        upper - chance.clamp(f64::MIN_POSITIVE, MOST_GUESSING).ln()
                    }),
                    loadings: first..nonzero.len() as u32,
                    upper,
                    lower,
                });
            }
        }
        let spread = |group| Spread::new(parameters.covariance_of(group));
        let is_logit = parameters.is_cumulative_logit();
        Self {
            parameters: parameters.clone(),
            cells,
            nonzero,
            spreads: (0..parameters.n_groups()).map(spread).collect(),
            steepest,
            is_logit,
            has_two_logits: parameters.models.iter().all(|model| {
                matches!(
                    model.formula(),
                    Formula::CumulativeLogit | Formula::Guessing
                )
            }),
            curves: None,
        }
    }

    /// With splines unless all items are logits, which pays when many persons follow.
    pub fn tabulated(mut self, spacing: Spacing) -> Self {
        self.curves = (!self.is_logit).then(|| Tabulated::new(&self.parameters, spacing));
        self
    }

    /// A cell, and the loadings of its item.
    #[inline]
    pub fn cell(&self, cell: u32) -> (&Cell, &[(usize, f64)]) {
        let cell = &self.cells[cell as usize];
        (
            cell,
            &self.nonzero[cell.loadings.start as usize..cell.loadings.end as usize],
        )
    }

    /// An item's loadings.
    pub fn loadings(&self, item: usize) -> &[(usize, f64)] {
        self.cell(self.parameters.catalogue.cells(item).start as u32)
            .1
    }

    /// Fills `terms` for a cell at these values of eta.
    pub fn terms(&self, cell: u32, eta: &[f64], order: super::Order, terms: &mut super::Terms) {
        let (item, category) = self.parameters.catalogue.locate(cell);
        self.parameters.models[item].terms(
            eta,
            &self.parameters.constants(item),
            category,
            order,
            terms,
        );
    }

    /// A cell's ln P, its derivative in eta and minus the second, by central differences.
    pub fn eta_derivatives(&self, cell: u32, eta: f64) -> (f64, f64, f64) {
        let (item, category) = self.parameters.catalogue.locate(cell);
        let (model, constants) = (
            &self.parameters.models[item],
            self.parameters.constants(item),
        );
        let at = |step: f64| {
            model
                .log_probability(eta + step, &constants, category)
                .max(LOG_FLOOR)
        };
        let (centre, up, down) = (at(0.0), at(STEP), at(-STEP));
        (
            centre,
            (up - down) / (2.0 * STEP),
            (2.0 * centre - up - down) / (STEP * STEP),
        )
    }

    /// The last two of those, roughly averaged over an eta with this standard deviation.
    pub fn smoothed_derivatives(&self, cell: u32, eta: f64, sd: f64) -> (f64, f64) {
        /// Closer points would give the curvature no digits.
        const NEAREST: f64 = 0.01;
        let sd = sd.max(NEAREST);
        let [below, above] = [eta - sd, eta + sd].map(|eta| match &self.curves {
            Some(curves) => curves.slope(cell, eta),
            None => self.eta_derivatives(cell, eta).1,
        });
        ((below + above) / 2.0, (below - above) / (2.0 * sd))
    }
}

/// a'theta for a sparse row of loadings.
#[inline]
pub(crate) fn sparse_eta(loadings: &[(usize, f64)], theta: &[f64]) -> f64 {
    let mut eta = 0.0;
    for &(k, a) in loadings {
        eta += a * theta[k];
    }
    eta
}

/// Adds `slope` a to `gradient`, and `curvature` a a' to the lower triangle of `precision`.
#[inline]
pub(crate) fn add_response(
    loadings: &[(usize, f64)],
    slope: f64,
    curvature: f64,
    gradient: &mut [f64],
    precision: &mut [f64],
) {
    let size = gradient.len();
    for (at, &(k, a)) in loadings.iter().enumerate() {
        gradient[k] += slope * a;
        let scaled = curvature * a;
        precision[k * size + k] += scaled * a;
        for &(l, b) in &loadings[..at] {
            precision[k * size + l] += scaled * b;
        }
    }
}
