//! The fused kernel: one person's posterior on a set of nodes, with one node in each lane.
//!
//! A response costs one exponential and one division. Probabilities are multiplied, not logged, so
//! there is one logarithm for each node, however many responses there are.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::level;
use super::math::{exp, exp2, ln, normal_quantile};
use super::real::{Lanes, Real, splat};

/// Probabilities that can be multiplied before the product's exponent has to be set aside.
const RUN: usize = 3;

/// One category of one graded item, arranged for the kernel.
///
/// With x = 2^(offset + slopes . theta), its probability is 1 / (1 + x) at either end of the scale,
/// and x (1 - gap) / ((1 + x) (x + gap)) in the middle.
#[derive(Clone, Debug)]
pub struct Logit<F> {
    slopes: Range<u32>,
    offset: F,
    gap: F,
    /// +1 for the top category, -1 for the bottom, and 0 between them.
    side: i8,
    log_constant: f64,
}

impl<F: Real> Logit<F> {
    /// The category between two intercepts, infinite at the ends. Its slopes are added to `slopes`.
    pub fn new(upper: f64, lower: f64, loadings: &[(usize, f64)], slopes: &mut Vec<(u32, F)>) -> Self {
        let (scale, intercept) = if upper.is_finite() { (-LOG2_E, upper) } else { (LOG2_E, lower) };
        let first = slopes.len() as u32;
        slopes.extend(loadings.iter().map(|&(k, loading)| (k as u32, F::of(scale * loading))));
        Self {
            slopes: first..slopes.len() as u32,
            offset: F::of(scale * intercept),
            gap: F::of((lower - upper).exp()),
            side: i8::from(lower.is_infinite()) - i8::from(upper.is_infinite()),
            log_constant: (-(lower - upper).exp_m1()).ln(),
        }
    }
}

/// One person's nodes, weights and residuals. Arrays are chunks of nodes, each with all its rows.
#[derive(Debug)]
pub struct Nodes<F: Real> {
    traits: usize,
    responses: usize,
    /// The nodes before they are moved to the person, one row a trait.
    standard: Vec<Lanes<F>>,
    theta: Vec<Lanes<F>>,
    /// Log weights, until `normalise` makes them weights.
    weight: Vec<Lanes<F>>,
    /// d ln P / d eta, one row a response.
    residual: Vec<Lanes<F>>,
    /// For a middle category, the probability of a higher one.
    above: Vec<Lanes<F>>,
    /// Weight times theta.
    weighted: Vec<Lanes<F>>,
}

impl<F: Real> Nodes<F> {
    /// Room for at least `count` nodes.
    pub fn new(traits: usize, count: usize) -> Self {
        let chunks = count.div_ceil(F::LANES);
        let rows = |rows: usize| vec![Lanes::default(); chunks * rows];
        Self {
            traits,
            responses: 0,
            standard: rows(traits),
            theta: rows(traits),
            weight: rows(1),
            residual: Vec::new(),
            above: Vec::new(),
            weighted: rows(traits),
        }
    }

    /// Takes the standard nodes, and their log weights, from a fixed rule.
    pub fn copy_rule(&mut self, nodes: &[Lanes<F>], log_weights: &[Lanes<F>]) {
        self.standard.copy_from_slice(nodes);
        self.weight.copy_from_slice(log_weights);
    }

    /// Makes the standard nodes from uniform 32-bit fractions, with a digital shift for each trait.
    pub fn shift_sequence(&mut self, fractions: &[u32], shifts: &[u32]) {
        dispatch!(level(), simd => {
            let chunks = self.standard.chunks_exact_mut(self.traits).zip(fractions.chunks_exact(self.traits * F::LANES));
            for (standard, fractions) in chunks {
                for ((z, fractions), shift) in standard.iter_mut().zip(fractions.chunks_exact(F::LANES)).zip(shifts) {
                    // An odd 25-bit integer is exact in `f32`, and its complement is its negative.
                    for (lane, fraction) in z.0.as_mut().iter_mut().zip(fractions) {
                        *lane = F::of(f64::from((((fraction ^ shift) as i32 >> 7) | 1) as f32));
                    }
                    z.store(normal_quantile::<F, _>(simd, z.load(simd) * F::of(0.5f64.powi(24))));
                }
            }
        });
        self.weight.fill(Lanes::default());
    }

    /// Moves the nodes to `centre + spread z`, and weights them by the prior over their own density.
    ///
    /// `spread` is upper triangular. The prior's log density is -|whitener (theta - mean)|^2 / 2,
    /// with `whitener` lower triangular. Constants are left to the caller.
    pub fn place(&mut self, centre: &[f64], spread: &[f64], mean: &[f64], whitener: &[f64]) {
        let size = self.traits;
        dispatch!(level(), simd => {
            let chunks = self.standard.chunks_exact(size).zip(self.theta.chunks_exact_mut(size));
            for ((standard, theta), weight) in chunks.zip(&mut self.weight) {
                let mut twice = splat::<F, _>(simd, 0.0);
                for k in 0..size {
                    let mut value = splat::<F, _>(simd, centre[k]);
                    for (z, &factor) in standard[k..].iter().zip(&spread[k * size + k..]) {
                        value = z.load(simd).mul_add(F::of(factor), value);
                    }
                    theta[k].store(value);
                    let (mut white, mut offset) = (splat::<F, _>(simd, 0.0), 0.0);
                    for ((value, &factor), mean) in theta[..=k].iter().zip(&whitener[k * size..]).zip(mean) {
                        white = value.load(simd).mul_add(F::of(factor), white);
                        offset += factor * mean;
                    }
                    let (z, white) = (standard[k].load(simd), white - F::of(offset));
                    twice = (z - white).mul_add(z + white, twice);
                }
                weight.store(twice.mul_add(F::of(0.5), weight.load(simd)));
            }
        })
    }

    /// Makes room for the residuals of this many responses.
    pub fn expect_responses(&mut self, responses: usize) {
        self.responses = responses;
        let needed = responses * self.weight.len();
        if self.residual.len() < needed {
            self.residual.resize(needed, Lanes::default());
            self.above.resize(needed, Lanes::default());
        }
    }

    /// Multiplies each weight by the probability of all responses, and keeps their residuals.
    ///
    /// Returns the part of the log-probability that is the same at every node, which is left out.
    pub fn weigh(&mut self, responses: &[u32], logits: &[Logit<F>], slopes: &[(u32, F)]) -> f64 {
        self.expect_responses(responses.len());
        let bound = F::of(F::MAX_EXPONENT / RUN as f64 - 3.0);
        dispatch!(level(), simd => {
            let one = splat::<F, _>(simd, 1.0);
            for (chunk, (theta, weight)) in self.theta.chunks_exact(self.traits).zip(&mut self.weight).enumerate() {
                let rows = chunk * responses.len()..(chunk + 1) * responses.len();
                let outputs = self.residual[rows.clone()].iter_mut().zip(&mut self.above[rows]);
                let (mut product, mut exponent, mut run) = (one, splat::<F, _>(simd, 0.0), 0);
                for (&cell, (residual, above)) in responses.iter().zip(outputs) {
                    let logit = &logits[cell as usize];
                    let mut power = F::Vector::splat(simd, logit.offset);
                    for &(k, slope) in &slopes[logit.slopes.start as usize..logit.slopes.end as usize] {
                        power = theta[k as usize].load(simd).mul_add(slope, power);
                    }
                    let x = exp2::<F, _>(simd, power.max(-bound).min(bound));
                    if logit.side != 0 {
                        let p = one / (one + x);
                        product *= p;
                        residual.store((one - p) * F::from(logit.side));
                    } else {
                        let inverse = one / ((one + x) * (x + logit.gap));
                        let (p, higher) = (x * inverse, (one + x) * inverse * logit.gap);
                        product *= p;
                        residual.store(p.mul_sub(x + logit.gap, higher));
                        above.store(higher);
                    }
                    run += 1;
                    if run == RUN {
                        let (mantissa, power) = F::split(product);
                        (product, exponent, run) = (mantissa, exponent + power, 0);
                    }
                }
                weight.store(exponent.mul_add(F::of(LN_2), weight.load(simd) + ln::<F, _>(simd, product)));
            }
        });
        responses.iter().map(|&cell| logits[cell as usize].log_constant).sum()
    }

    /// What `weigh` does for one response, given its log-probability and residual at each node.
    pub fn weigh_given(&mut self, response: usize, log_p: &[f64], residual: &[f64]) {
        for (node, (&log_p, &residual)) in log_p.iter().zip(residual).enumerate() {
            let (chunk, lane) = (node / F::LANES, node % F::LANES);
            let weight = &mut self.weight[chunk].0.as_mut()[lane];
            *weight = F::of(weight.get() + log_p);
            self.residual[chunk * self.responses + response].0.as_mut()[lane] = F::of(residual);
        }
    }

    /// Turns the log weights into weights that sum to 1, and returns the log of what they summed to.
    pub fn normalise(&mut self) -> f64 {
        dispatch!(level(), simd => {
            let mut largest = self.weight[0].load(simd);
            for weight in &self.weight {
                largest = largest.max(weight.load(simd));
            }
            let largest = largest.reduce_max();
            let mut sum = splat::<F, _>(simd, 0.0);
            for weight in &mut self.weight {
                // The floor keeps later products clear of subnormal numbers, which are slow.
                let value = exp::<F, _>(simd, (weight.load(simd) - largest).max(F::of(-0.3 * F::MAX_EXPONENT)));
                weight.store(value);
                sum += value;
            }
            let sum = sum.reduce_sum().get();
            let chunks = self.theta.chunks_exact(self.traits).zip(self.weighted.chunks_exact_mut(self.traits));
            for (weight, (theta, weighted)) in self.weight.iter_mut().zip(chunks) {
                let value = weight.load(simd) * F::of(1.0 / sum);
                weight.store(value);
                for (theta, weighted) in theta.iter().zip(weighted) {
                    weighted.store(value * theta.load(simd));
                }
            }
            largest.get() + sum.ln()
        })
    }

    /// Sets `out` to the lower triangle, row by row, of E[x x'] for x = (1, theta).
    pub fn moments(&self, out: &mut [f64]) {
        let size = self.traits;
        dispatch!(level(), simd => {
            out[0] = 1.0;
            let mut at = 1;
            for k in 0..size {
                out[at] = contract(simd, &self.weight, 1, 0, &self.theta, size, k);
                for l in 0..=k {
                    out[at + 1 + l] = contract(simd, &self.weighted, size, k, &self.theta, size, l);
                }
                at += k + 2;
            }
        })
    }

    /// Appends to `out`, for each response, E[residual] and then E[residual theta_k] for its `wanted` k.
    pub fn scores<'a>(&self, wanted: impl Iterator<Item = &'a [usize]>, out: &mut Vec<f64>) {
        dispatch!(level(), simd => {
            for (response, wanted) in wanted.enumerate() {
                out.push(contract(simd, &self.residual, self.responses, response, &self.weight, 1, 0));
                for &k in wanted {
                    out.push(contract(simd, &self.residual, self.responses, response, &self.weighted, self.traits, k));
                }
            }
        })
    }

    /// Calls `visit` with each middle-category response and its expected probability of a higher category.
    pub fn expected_above(&self, responses: &[u32], logits: &[Logit<F>], mut visit: impl FnMut(u32, f64)) {
        dispatch!(level(), simd => {
            for (response, &cell) in responses.iter().enumerate() {
                if logits[cell as usize].side == 0 {
                    visit(cell, contract(simd, &self.above, self.responses, response, &self.weight, 1, 0));
                }
            }
        })
    }

    /// The number of nodes, padding included.
    pub fn len(&self) -> usize {
        self.weight.len() * F::LANES
    }

    pub fn weights(&self) -> impl Iterator<Item = f64> {
        row(&self.weight, 1, 0)
    }

    /// Trait `k` at each node.
    pub fn theta(&self, k: usize) -> impl Iterator<Item = f64> {
        row(&self.theta, self.traits, k)
    }

    /// Sets `eta` to the sum of loading times trait at each node.
    pub fn eta(&self, loadings: &[(usize, f64)], eta: &mut Vec<f64>) {
        eta.clear();
        dispatch!(level(), simd => {
            for theta in self.theta.chunks_exact(self.traits) {
                let mut sum = splat::<F, _>(simd, 0.0);
                for &(k, loading) in loadings {
                    sum = theta[k].load(simd).mul_add(F::of(loading), sum);
                }
                eta.extend(sum.as_slice().iter().map(|value| value.get()));
            }
        })
    }
}

fn row<F: Real>(lanes: &[Lanes<F>], rows: usize, row: usize) -> impl Iterator<Item = f64> {
    lanes[row..].iter().step_by(rows).flat_map(|lanes| lanes.0.as_ref()).map(|value| value.get())
}

/// The inner product over nodes of one row of `a` and one row of `b`. `b` has no spare chunks.
#[inline(always)]
fn contract<F: Real, S: Simd>(
    simd: S,
    a: &[Lanes<F>],
    a_rows: usize,
    mut a_at: usize,
    b: &[Lanes<F>],
    b_rows: usize,
    mut b_at: usize,
) -> f64 {
    let mut sum = a[a_at].load(simd) * b[b_at].load(simd);
    while let Some(b) = b.get(b_at + b_rows) {
        (a_at, b_at) = (a_at + a_rows, b_at + b_rows);
        sum = a[a_at].load(simd).mul_add(b.load(simd), sum);
    }
    sum.reduce_sum().get()
}
