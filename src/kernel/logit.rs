//! Graded items as the fused kernel takes them, and its inner loops over their responses.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::prelude::*;

use super::fused::add;
use super::math::ln;
use super::real::{Lanes, Real, splat};

/// Probabilities that can be multiplied before the product's exponent has to be set aside.
pub(super) const RUN: usize = 3;

/// A linear function of the traits, which most items make of one trait only.
#[derive(Clone, Debug)]
pub struct Line<F> {
    /// One (trait, slope) pair, and where any others are.
    first: (u32, F),
    others: Range<u32>,
    offset: F,
}

impl<F: Real> Line<F> {
    /// `scale` times eta, plus `offset`. Its further slopes are added to `slopes`.
    pub fn new(
        scale: f64,
        offset: f64,
        loadings: &[(usize, f64)],
        slopes: &mut Vec<(u32, F)>,
    ) -> Self {
        let start = slopes.len() as u32;
        let mut scaled = loadings
            .iter()
            .map(|&(k, loading)| (k as u32, F::of(scale * loading)));
        let first = scaled.next().unwrap_or((0, F::of(0.0)));
        slopes.extend(scaled);
        Self {
            first,
            others: start..slopes.len() as u32,
            offset: F::of(offset),
        }
    }

    /// Sets `out` to its value at each node.
    #[inline(always)]
    pub(super) fn evaluate<S: Simd>(
        &self,
        simd: S,
        slopes: &[(u32, F)],
        theta: &[Lanes<F>],
        out: &mut [Lanes<F>],
    ) {
        let ((k, slope), chunks) = (self.first, out.len());
        for (value, theta) in out.iter_mut().zip(&theta[k as usize * chunks..][..chunks]) {
            value.store(theta.load(simd).mul_add(slope, self.offset));
        }
        for at in self.others.clone() {
            let (k, slope) = slopes[at as usize];
            for (value, theta) in out.iter_mut().zip(&theta[k as usize * chunks..][..chunks]) {
                add(simd, value, theta.load(simd), slope);
            }
        }
    }
}

/// One category of one graded item, arranged for the kernel.
///
/// With x = 2^line, its probability is 1 / (1 + x) at either end of the scale,
/// and x (1 - gap) / ((1 + x) (x + gap)) in the middle. That of a right answer that may be a guess
/// is (1 + gap x) / (1 + x).
#[derive(Clone, Debug)]
pub struct Logit<F> {
    line: Line<F>,
    gap: F,
    middle: bool,
    /// +1 for the top category, and -1 for the bottom.
    sign: F,
    log_constant: f64,
}

impl<F: Real> Logit<F> {
    /// The category between two intercepts, infinite at the ends. Its slopes are added to `slopes`.
    pub fn new(
        upper: f64,
        lower: f64,
        loadings: &[(usize, f64)],
        slopes: &mut Vec<(u32, F)>,
    ) -> Self {
        let (scale, intercept) = if upper.is_finite() {
            (-LOG2_E, upper)
        } else {
            (LOG2_E, lower)
        };
        Self {
            line: Line::new(scale, scale * intercept, loadings, slopes),
            gap: F::of((lower - upper).exp()),
            middle: (upper - lower).is_finite(),
            sign: F::of(-scale.signum()),
            log_constant: (-(lower - upper).exp_m1()).ln(),
        }
    }

    /// The same answer to a binary item that is guessed with this chance.
    pub fn guessed(self, chance: f64) -> Self {
        let is_right = self.sign.get() > 0.0;
        Self {
            gap: F::of(chance),
            log_constant: if is_right { 0.0 } else { (-chance).ln_1p() },
            ..self
        }
    }
}

/// Sets each response's row of `out` to its line, and returns the sum of their constants.
#[inline(always)]
pub(super) fn powers<F: Real, S: Simd>(
    simd: S,
    chunks: usize,
    responses: &[u32],
    logits: &[Logit<F>],
    slopes: &[(u32, F)],
    theta: &[Lanes<F>],
    out: &mut [Lanes<F>],
) -> f64 {
    let mut constant = 0.0;
    for (&cell, powers) in responses.iter().zip(out.chunks_exact_mut(chunks)) {
        let logit = &logits[cell as usize];
        constant += logit.log_constant;
        logit.line.evaluate(simd, slopes, theta, powers);
    }
    constant
}

/// Turns each x into its residual, and adds the log of the product of the probabilities to
/// `weights`.
#[inline(always)]
pub(super) fn multiply<F: Real, S: Simd, const GUESSED: bool>(
    simd: S,
    responses: &[u32],
    logits: &[Logit<F>],
    residuals: &mut [Lanes<F>],
    aboves: &mut [Lanes<F>],
    weights: &mut [Lanes<F>],
) {
    let (one, chunks) = (splat::<F, _>(simd, 1.0), weights.len());
    for (chunk, weight) in weights.iter_mut().enumerate() {
        let (mut product, mut exponent, mut run) = (one, splat::<F, _>(simd, 0.0), 0);
        for ((&cell, residuals), aboves) in responses
            .iter()
            .zip(residuals.chunks_exact_mut(chunks))
            .zip(aboves.chunks_exact_mut(chunks))
        {
            let (
                &Logit {
                    middle, gap, sign, ..
                },
                x,
            ) = (&logits[cell as usize], residuals[chunk].load(simd));
            if GUESSED {
                let (odds, lucky) = (one + x, x.mul_add(gap, one));
                let inverse = one / (odds * lucky);
                let residual = (x - x * gap) * inverse;
                product *= lucky * lucky * inverse;
                residuals[chunk].store(residual);
                // The derivative in the logit of guessing.
                aboves[chunk].store(residual * odds * gap);
            } else if middle {
                let inverse = one / ((one + x) * (x + gap));
                let (p, higher) = (x * inverse, (one + x) * inverse * gap);
                product *= p;
                residuals[chunk].store(p.mul_sub(x + gap, higher));
                aboves[chunk].store(higher);
            } else {
                let p = one / (one + x);
                product *= p;
                residuals[chunk].store(p.mul_add(-sign, sign));
            }
            run += 1;
            if run == RUN {
                let (mantissa, power) = F::split(product);
                (product, exponent, run) = (mantissa, exponent + power, 0);
            }
        }
        weight.store(exponent.mul_add(F::of(LN_2), weight.load(simd) + ln::<F, _>(simd, product)));
    }
}
