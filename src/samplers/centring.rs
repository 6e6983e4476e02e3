//! Newton's method on one person's traits: the centre for their nodes, and their MAP and ML scores.

use super::PersonPrior;
use super::centres::{is_remembered, remembered_root};
use crate::kernel::small::{Factor, add_scaled, inner, largest, square};
use crate::kernel::{CLOSE_CENTRE, Lanes, MOST_NEWTON_STEPS, Real, SAFE_STEP, smoothed_terms};
use crate::models::{Prepared, add_response, sparse_eta};

/// The point that is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// The posterior's mode.
    Mode,
    /// The mode with each item's curve smoothed over the posterior. It lies near the posterior's
    /// mean, so nodes around it also cover the long side of a skewed posterior.
    Centre,
    /// The likelihood's maximum.
    Maximum,
}

/// A normal approximation to one person's posterior, with the buffers that refine it.
#[derive(Clone, Debug)]
pub(crate) struct Centring<F: Real> {
    pub prior: PersonPrior,
    pub mean: Vec<f64>,
    /// The inverse of the curvature, as of the last `invert`.
    pub covariance: Vec<f64>,
    /// Its upper triangular root.
    pub root: Vec<f64>,
    /// The curvature's factor, as of the last step.
    pub factor: Factor,
    /// Whether that curvature was singular.
    pub singular: bool,
    /// The gradient at `mean`, as of the last `differentiate`.
    pub gradient: Vec<f64>,
    precision: Vec<f64>,
    rows: Vec<[Lanes<F>; 3]>,
}

impl<F: Real> Centring<F> {
    pub fn new(size: usize) -> Self {
        let (vector, matrix) = (vec![0.0; size], vec![0.0; size * size]);
        Self {
            prior: PersonPrior::default(),
            mean: vector.clone(),
            covariance: matrix.clone(),
            root: matrix.clone(),
            factor: Factor::new(size),
            singular: false,
            gradient: vector,
            precision: matrix,
            rows: Vec::new(),
        }
    }

    pub fn start_at_prior(&mut self, model: &Prepared) {
        self.mean.copy_from_slice(self.prior.mean(model));
        self.covariance.copy_from_slice(
            model
                .parameters
                .covariance_of(self.prior.group())
                .as_slice(),
        );
    }

    /// Steps until one is shorter than `tolerance`, in squared standard errors. Says if that
    /// happened.
    ///
    /// Nodes need only the root, so for `Target::Centre` the covariance is left a step behind.
    pub fn converge(
        &mut self,
        model: &Prepared,
        cells: &[u32],
        target: Target,
        tolerance: f64,
    ) -> bool {
        let converged = (0..MOST_NEWTON_STEPS).any(|_| {
            self.differentiate(model, cells, target);
            let length = self.advance(model, cells);
            if target == Target::Centre && length >= tolerance {
                self.invert();
            }
            length < tolerance
        });
        if target == Target::Centre {
            self.factor.invert_root(&mut self.root);
        } else {
            self.invert();
        }
        converged
    }

    /// Takes the centre from `memory`, which is zero at first, or empty. Unless that is `stale`, it
    /// will do.
    pub fn recall(&mut self, model: &Prepared, cells: &[u32], memory: &mut [f32], stale: bool) {
        let size = self.mean.len();
        if is_remembered(memory) {
            for (mean, &kept) in self.mean.iter_mut().zip(&*memory) {
                *mean = f64::from(kept);
            }
            for (at, &kept) in remembered_root(size).zip(&memory[size..]) {
                self.root[at] = f64::from(kept);
            }
            if !stale && !cells.is_empty() {
                return;
            }
            self.recentre(model, cells);
        } else {
            self.start_at_prior(model);
            self.find_centre(model, cells);
        }
        let values = self
            .mean
            .iter()
            .copied()
            .chain(remembered_root(size).map(|at| self.root[at]));
        for (kept, value) in memory.iter_mut().zip(values) {
            *kept = value as f32;
        }
    }

    /// Moves from the prior to about the posterior's mean, and finds the root of its spread.
    pub fn find_centre(&mut self, model: &Prepared, cells: &[u32]) {
        // The first step smooths over the whole prior, so it can look short without being close.
        self.converge(model, cells, Target::Centre, f64::INFINITY);
        self.recentre(model, cells);
    }

    /// The same, from a mean and a root that are close already.
    fn recentre(&mut self, model: &Prepared, cells: &[u32]) {
        let size = self.mean.len();
        square(&self.root, size, &mut self.covariance);
        self.converge(model, cells, Target::Centre, CLOSE_CENTRE * size as f64);
    }

    pub fn invert(&mut self) {
        self.factor.invert(&mut self.root, &mut self.covariance);
    }

    /// Finds the gradient and factors the curvature.
    pub fn differentiate(&mut self, model: &Prepared, cells: &[u32], target: Target) {
        // A model with guessing can curve the wrong way. That counts only as long as the whole does
        // not.
        self.singular = !self.differentiate_with(model, cells, target, f64::NEG_INFINITY)
            && (model.is_logit || !self.differentiate_with(model, cells, target, 0.0));
        if self.singular {
            self.factor.set_damped(&self.precision);
        }
    }

    /// With no answer's curvature below `least`. Says if the whole is positive definite.
    fn differentiate_with(
        &mut self,
        model: &Prepared,
        cells: &[u32],
        target: Target,
        least: f64,
    ) -> bool {
        if target == Target::Maximum {
            self.gradient.fill(0.0);
            self.precision.fill(0.0);
        } else {
            self.prior
                .differentiate(model, &self.mean, &mut self.gradient, &mut self.precision);
        }
        if model.has_two_logits {
            self.add_logit_responses(model, cells, target == Target::Centre, least);
        } else {
            for &cell in cells {
                self.add_other_response(model, cell, target, least);
            }
        }
        self.factor.set(&self.precision).is_ok()
    }

    fn add_other_response(&mut self, model: &Prepared, cell: u32, target: Target, least: f64) {
        let (loadings, size) = (model.cell(cell).1, self.mean.len());
        let eta = sparse_eta(loadings, &self.mean);
        let (slope, curvature) = if target == Target::Centre {
            let variance: f64 = loadings
                .iter()
                .map(|&(k, a)| a * sparse_eta(loadings, &self.covariance[k * size..]))
                .sum();
            model.smoothed_derivatives(cell, eta, variance.abs().sqrt())
        } else {
            let (_, slope, curvature) = model.eta_derivatives(cell, eta);
            (slope, curvature)
        };
        add_response(
            loadings,
            slope,
            curvature.max(least),
            &mut self.gradient,
            &mut self.precision,
        );
    }

    fn add_logit_responses(&mut self, model: &Prepared, cells: &[u32], smooth: bool, least: f64) {
        let size = self.mean.len();
        self.rows
            .resize(cells.len().div_ceil(F::LANES), Default::default());
        for (cells, [upper, lower, spread]) in cells.chunks(F::LANES).zip(&mut self.rows) {
            let lanes = upper
                .0
                .as_mut()
                .iter_mut()
                .zip(lower.0.as_mut())
                .zip(spread.0.as_mut());
            for (&cell, ((upper, lower), spread)) in cells.iter().zip(lanes) {
                let (cell, loadings) = model.cell(cell);
                let (mut eta, mut variance) = (0.0, 0.0);
                for (at, &(k, a)) in loadings.iter().enumerate() {
                    eta += a * self.mean[k];
                    if smooth {
                        let row = &self.covariance[k * size..];
                        variance += a * (a * row[k] + 2.0 * sparse_eta(&loadings[..at], row));
                    }
                }
                (*upper, *lower, *spread) = (
                    F::of(eta + cell.upper),
                    F::of(eta + cell.second),
                    F::of(variance.abs()),
                );
            }
        }
        smoothed_terms(&mut self.rows);
        for (cells, [slopes, curvatures, _]) in cells.chunks(F::LANES).zip(&self.rows) {
            for ((&cell, slope), curvature) in cells
                .iter()
                .zip(slopes.0.as_ref())
                .zip(curvatures.0.as_ref())
            {
                add_response(
                    model.cell(cell).1,
                    slope.get(),
                    curvature.get().max(least),
                    &mut self.gradient,
                    &mut self.precision,
                );
            }
        }
    }

    /// Takes the Newton step, and returns its squared length in standard errors.
    pub fn advance(&mut self, model: &Prepared, cells: &[u32]) -> f64 {
        let step = &mut self.gradient;
        self.factor.forward(step);
        let length = inner(step, step);
        self.factor.backward(step);
        let mut share = 1.0;
        if inner(step, step) * model.steepest.powi(2) > SAFE_STEP * SAFE_STEP {
            let reach = largest(
                cells
                    .iter()
                    .map(|&cell| sparse_eta(model.cell(cell).1, step)),
            );
            if reach > SAFE_STEP {
                share = SAFE_STEP.max(reach.ln_1p()) / reach;
            }
        }
        add_scaled(&mut self.mean, share, step);
        length
    }
}
