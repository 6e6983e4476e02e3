//! Vectorised functions of plain slices.

use fearless_simd::{dispatch, f32x16, f64x8, prelude::*};

use super::level;
use super::math::{exp, ln_and_reciprocal_of_one_plus};
use super::real::{Lanes, Real, splat};

/// The vector that starts at `at`, padded with zeros past the end of the slice.
#[inline(always)]
fn load<F: Real, S: Simd>(simd: S, values: &[F], at: usize) -> F::Vector<S> {
    if let Some(whole) = values.get(at..at + F::LANES) {
        return F::Vector::from_slice(simd, whole);
    }
    let mut padded = F::Array::default();
    padded
        .as_mut()
        .iter_mut()
        .zip(&values[at..])
        .for_each(|(lane, &value)| *lane = value);
    F::Vector::load_array(simd, padded)
}

/// Stores as much of the vector as fits.
#[inline(always)]
fn store<S: Simd>(vector: f64x8<S>, values: &mut [f64], at: usize) {
    match values.get_mut(at..at + f64::LANES) {
        Some(whole) => vector.store_slice(whole),
        None => values[at..]
            .iter_mut()
            .zip(vector.to_array())
            .for_each(|(value, lane)| *value = lane),
    }
}

/// The sum over positions of the product of all `factors`.
#[inline(always)]
fn sum_of_products<F: Real, S: Simd, const N: usize>(simd: S, factors: [&[F]; N]) -> f64 {
    let len = factors[0].len();
    let factors = factors.map(|factor| &factor[..len]);
    let whole = len - len % F::LANES;
    let mut sum = splat::<F, S>(simd, 0.0);
    for at in (0..whole).step_by(F::LANES) {
        let mut product = F::Vector::from_slice(simd, &factors[1][at..at + F::LANES]);
        for factor in &factors[2..] {
            product *= F::Vector::from_slice(simd, &factor[at..at + F::LANES]);
        }
        sum = product.mul_add(
            F::Vector::from_slice(simd, &factors[0][at..at + F::LANES]),
            sum,
        );
    }
    let mut total = sum.reduce_sum().get();
    for at in whole..len {
        total += factors
            .iter()
            .map(|factor| factor[at].get())
            .product::<f64>();
    }
    total
}

/// The inner product of two slices of equal length.
pub fn dot<F: Real>(a: &[F], b: &[F]) -> f64 {
    dispatch!(level(), simd => sum_of_products(simd, [a, b]))
}

/// The sum over positions of the product of two or more slices of equal length.
pub fn product_sum<const N: usize>(factors: [&[f64]; N]) -> f64 {
    dispatch!(level(), simd => sum_of_products(simd, factors))
}

/// Adds X'v to `out`, where `columns` holds the columns of X one after another.
pub fn project<F: Real>(columns: &[F], values: &[F], out: &mut [f64]) {
    dispatch!(level(), simd => {
        for (sum, column) in out.iter_mut().zip(columns.chunks_exact(values.len())) {
            *sum += sum_of_products(simd, [column, values]);
        }
    })
}

/// Adds X' diag(weights) X to the top left of `out`, whose rows are `stride` apart.
pub fn gram<F: Real>(columns: &[F], weights: &[F], out: &mut [f64], stride: usize) {
    dispatch!(level(), simd => {
        for (k, first) in columns.chunks_exact(weights.len()).enumerate() {
            for (l, second) in columns.chunks_exact(weights.len()).enumerate().take(k + 1) {
                let sum = sum_of_products(simd, [weights, first, second]);
                out[k * stride + l] += sum;
                if l < k {
                    out[l * stride + k] += sum;
                }
            }
        }
    })
}

/// One round of coordinate descent on a weighted ridge regression. Returns the fall in its squared
/// error.
///
/// `weighted` comes in as the weights times the outcome, and leaves as the weights times the
/// residuals. Its length, which is that of each of the `columns`, is a whole number of vectors.
pub fn regress_by_coordinates(
    columns: &[f32],
    weights: &[f32],
    ridge: f64,
    weighted: &mut [f32],
    coefficients: &mut [f64],
) -> f64 {
    #[inline(always)]
    fn subtract<S: Simd>(
        simd: S,
        weighted: &mut [f32],
        factor: f64,
        weights: &[f32],
        column: &[f32],
    ) {
        let (weighted, _) = weighted.as_chunks_mut::<{ f32::LANES }>();
        let (weights, _) = weights.as_chunks::<{ f32::LANES }>();
        let (column, _) = column.as_chunks::<{ f32::LANES }>();
        for ((out, weights), column) in weighted.iter_mut().zip(weights).zip(column) {
            let product = f32x16::from_slice(simd, weights) * f32x16::from_slice(simd, column);
            product
                .mul_add(-factor as f32, f32x16::from_slice(simd, out))
                .store_slice(out);
        }
    }
    dispatch!(level(), simd => {
        for (column, &coefficient) in columns.chunks_exact(weights.len()).zip(&*coefficients) {
            subtract(simd, weighted, coefficient, weights, column);
        }
        let mut fall = 0.0;
        for (column, coefficient) in columns.chunks_exact(weights.len()).zip(coefficients) {
            let curvature = sum_of_products(simd, [weights, column, column]) + ridge;
            let step = (sum_of_products(simd, [column, weighted]) - ridge * *coefficient) / curvature;
            subtract(simd, weighted, step, weights, column);
            *coefficient += step;
            fall += curvature * step * step;
        }
        fall
    })
}

/// [`smoothed_logits`] of each row, whose first two vectors become the result.
pub fn smoothed_terms<F: Real>(rows: &mut [[Lanes<F>; 3]]) {
    dispatch!(level(), simd => {
        for [upper, lower, variance] in rows {
            let [slope, curvature] = smoothed_logits::<F, _>(simd, upper.load(simd), lower.load(simd), variance.load(simd));
            upper.store(slope);
            lower.store(curvature);
        }
    })
}

/// The derivative and the curvature of ln P for graded responses, for finding a posterior's centre.
///
/// It takes eta plus the upper intercept, eta plus the lower, and the variance of eta, over which
/// the curves are smoothed. Where the lower is the higher, P is the first logit over the second, as
/// for a lucky guess.
#[inline(always)]
pub(super) fn smoothed_logits<F: Real, S: Simd>(
    simd: S,
    upper: F::Vector<S>,
    lower: F::Vector<S>,
    variance: F::Vector<S>,
) -> [F::Vector<S>; 2] {
    let one = splat::<F, S>(simd, 1.0);
    let scale = one
        / variance
            .mul_add(F::of(std::f64::consts::FRAC_PI_8), one)
            .sqrt();
    let bound = F::of(0.25 * F::MAX_EXPONENT);
    let u = one / (one + exp::<F, S>(simd, (-scale * upper).min(bound)));
    let v = one / (one + exp::<F, S>(simd, (-scale * lower).min(bound)));
    let is_guess = upper.simd_lt(lower);
    let bend = v * (one - v);
    [
        is_guess.select(v, one - v) - u,
        scale * u.mul_add(one - u, is_guess.select(-bend, bend)),
    ]
}

/// One binary term, p = logistic(sign (eta + intercept)), at each eta.
///
/// Adds ln p to `log_p`, and sets `slope` and `curvature` to its first derivative and minus its
/// second.
pub fn logit_terms(
    eta: &[f64],
    sign: f64,
    intercept: f64,
    log_p: &mut [f64],
    slope: &mut [f64],
    curvature: &mut [f64],
) {
    dispatch!(level(), simd => {
        // Two short loops overlap their operations, where one long one would wait for each.
        for at in (0..eta.len()).step_by(f64::LANES) {
            let t = load(simd, eta, at) + intercept;
            store(exp::<f64, _>(simd, -t.abs()), curvature, at);
        }
        for at in (0..eta.len()).step_by(f64::LANES) {
            let t = (load(simd, eta, at) + intercept) * sign;
            let odds = load(simd, curvature, at);
            let (log, likelier) = ln_and_reciprocal_of_one_plus(simd, odds);
            let rarer = odds * likelier;
            store(load(simd, log_p, at) + t.min(0.0) - log, log_p, at);
            store(t.simd_lt(0.0).select(likelier, rarer) * sign, slope, at);
            store(likelier * rarer, curvature, at);
        }
    })
}

/// Adds `factor` times `values` to each of these rows of a table with rows of that length.
pub fn add_to_rows(table: &mut [f64], rows: &[u32], factor: f64, values: &[f64]) {
    dispatch!(level(), _simd => {
        for &row in rows {
            super::small::add_scaled(&mut table[row as usize * values.len()..][..values.len()], factor, values);
        }
    })
}

/// The index of the first of the largest values. NaN and minus infinity are never it.
pub fn first_largest(values: &[f64]) -> Option<usize> {
    dispatch!(level(), simd => {
        let (chunks, rest) = values.as_chunks::<{ f64::LANES }>();
        let mut most = f64x8::splat(simd, f64::NEG_INFINITY);
        for chunk in chunks {
            most = most.max_precise(f64x8::load_array_ref(simd, chunk));
        }
        let most = rest.iter().fold(most.reduce_max(), |most, &value| most.max(value));
        let found = chunks.iter().position(|chunk| f64x8::load_array_ref(simd, chunk).simd_eq(most).any_true());
        (found.unwrap_or(chunks.len()) * f64::LANES..values.len()).find(|&at| values[at] == most && most > f64::NEG_INFINITY)
    })
}

/// Replaces each x by e^x.
pub fn exponentiate(values: &mut [f64]) {
    dispatch!(level(), simd => {
        for at in (0..values.len()).step_by(f64::LANES) {
            store(exp::<f64, _>(simd, load(simd, values, at)), values, at);
        }
    })
}
