//! Newton's method for the persons' centres: the posterior's mode, with each item's curve smoothed
//! over the posterior.

use fearless_simd::{dispatch, prelude::*};

use super::factors::{Factors, square};
use super::items::{Answers, Item, Items, Shape, chosen};
use super::{Each, Vector, add_product, all, inner, logits, softmax};
use crate::kernel::math::ln;
use crate::kernel::real::Lanes;
use crate::kernel::slices::smoothed_logits;
use crate::kernel::{CLOSE_CENTRE, MOST_NEWTON_STEPS, SAFE_STEP, level};

/// The traits' normal distribution, which everyone shares. Matrices are square and row-major.
#[derive(Debug)]
pub struct Prior {
    pub mean: Vec<f32>,
    pub covariance: Vec<f32>,
    pub precision: Vec<f32>,
    /// The inverse of the covariance's Cholesky factor.
    pub whitener: Vec<f32>,
}

/// A normal approximation to each person's posterior.
#[derive(Debug)]
pub struct Centring {
    pub mean: Vec<Each>,
    /// The upper triangular root of the covariance.
    pub root: Vec<Each>,
    covariance: Vec<Each>,
    gradient: Vec<Each>,
    precision: Vec<Each>,
    factors: Factors,
}

impl Centring {
    pub fn new(traits: usize) -> Self {
        let vector = vec![Each::default(); traits];
        let matrix = vec![Each::default(); traits * traits];
        Self {
            mean: vector.clone(),
            root: matrix.clone(),
            covariance: matrix.clone(),
            gradient: vector,
            precision: matrix,
            factors: Factors::new(traits),
        }
    }

    /// Moves from the prior to about the posterior's mean, and finds the root of its spread.
    pub fn find(&mut self, items: &Items, answers: &[Answers], prior: &Prior) {
        share(&prior.mean, &mut self.mean);
        share(&prior.covariance, &mut self.covariance);
        // The first step smooths over the whole prior, so it can look short without being close.
        self.step(items, answers, prior);
        self.renew(items, answers, prior);
    }

    /// The same, from a mean and a root that are close already.
    pub fn renew(&mut self, items: &Items, answers: &[Answers], prior: &Prior) {
        let size = self.mean.len();
        for _ in 0..MOST_NEWTON_STEPS {
            dispatch!(level(), simd => square(simd, &self.root, size, &mut self.covariance));
            if f64::from(self.step(items, answers, prior)) < CLOSE_CENTRE * size as f64 {
                break;
            }
        }
    }

    /// Returns the longest of the persons' steps, in squared standard errors.
    fn step(&mut self, items: &Items, answers: &[Answers], prior: &Prior) -> f32 {
        // Guessing can curve the wrong way. That counts only as long as the whole does not.
        if !self.differentiate(items, answers, prior, f32::NEG_INFINITY) {
            self.differentiate(items, answers, prior, 0.0);
        }
        dispatch!(level(), simd => {
            let step = &mut self.gradient[..];
            self.factors.forward(simd, step);
            let length = inner(simd, step, step).reduce_max();
            self.factors.backward(simd, step);
            let share = safe_share(simd, items, answers, step);
            for (mean, step) in self.mean.iter_mut().zip(&*step) {
                add_product(simd, mean, share, step.load(simd));
            }
            self.factors.invert_root(simd, &mut self.root);
            length
        })
    }

    /// With no answer's curvature below `least`. Says if the whole is positive definite.
    fn differentiate(
        &mut self,
        items: &Items,
        answers: &[Answers],
        prior: &Prior,
        least: f32,
    ) -> bool {
        let size = self.mean.len();
        share(&prior.precision, &mut self.precision);
        dispatch!(level(), simd => {
            for (gradient, row) in self.gradient.iter_mut().zip(prior.precision.chunks_exact(size)) {
                gradient.store(-away_from(simd, &self.mean, &prior.mean, row));
            }
            for (item, answers) in items.list.iter().zip(answers) {
                let [slope, curvature] = self.smoothed(simd, items, item, answers.load(simd));
                let slopes = items.slopes(item);
                for (at, &(k, a)) in slopes.iter().enumerate() {
                    add_product(simd, &mut self.gradient[k], slope, all(simd, a));
                    for &(l, b) in &slopes[..=at] {
                        add_product(simd, &mut self.precision[k * size + l], curvature.max(least), all(simd, a * b));
                    }
                }
            }
            self.factors.set(simd, &self.precision)
        })
    }

    /// The derivative and the curvature of ln P in eta, averaged over the present approximation.
    #[inline(always)]
    fn smoothed<S: Simd>(
        &self,
        simd: S,
        items: &Items,
        item: &Item,
        answers: Vector<S>,
    ) -> [Vector<S>; 2] {
        let (slopes, size) = (items.slopes(item), self.mean.len());
        let mut variance = all(simd, 0.0);
        for (at, &(k, a)) in slopes.iter().enumerate() {
            let row = &self.covariance[k * size..];
            variance = row[k].load(simd).mul_add(a * a, variance);
            for &(l, b) in &slopes[..at] {
                variance = row[l].load(simd).mul_add(2.0 * a * b, variance);
            }
        }
        let (eta, categories) = (items.eta(simd, item, &self.mean), items.categories(item));
        if let Shape::Softmax { .. } = item.shape {
            return softmax::smoothed(simd, answers, categories, eta, variance.abs());
        }
        let [upper, lower] = chosen(simd, answers, categories, logits::GAP);
        smoothed_logits::<f32, S>(simd, eta + upper, eta + lower, variance.abs())
    }
}

/// Gives everyone the same values.
fn share(values: &[f32], each: &mut [Each]) {
    dispatch!(level(), _simd => {
        for (each, &value) in each.iter_mut().zip(values) {
            *each = Lanes([value; super::PERSONS]);
        }
    })
}

/// The inner product of `row` with each person's `traits` less `mean`.
#[inline(always)]
pub(super) fn away_from<S: Simd>(simd: S, traits: &[Each], mean: &[f32], row: &[f32]) -> Vector<S> {
    let mut sum = all(simd, 0.0);
    for ((value, &mean), &entry) in traits.iter().zip(mean).zip(row) {
        sum = (value.load(simd) - mean).mul_add(entry, sum);
    }
    sum
}

/// The share of each person's step that is sure to lead uphill. See [`SAFE_STEP`].
#[inline(always)]
fn safe_share<S: Simd>(simd: S, items: &Items, answers: &[Answers], step: &[Each]) -> Vector<S> {
    let safe = SAFE_STEP as f32;
    if inner(simd, step, step).reduce_max() * items.steepest <= safe * safe {
        return all(simd, 1.0);
    }
    let mut reach = all(simd, safe);
    for (item, answers) in items.list.iter().zip(answers) {
        let further = reach.max(items.eta(simd, item, step).abs());
        reach = answers.load(simd).simd_lt(0.0).select(reach, further);
    }
    ln::<f32, S>(simd, reach + 1.0).max(safe) / reach
}
