//! Vector exp, ln and the normal quantile, which the SIMD crate lacks.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::{f32x16, f64x8, prelude::*};

use super::real::{Real, splat};

/// The Taylor series of 2^x.
const EXP2_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut n = 1;
    while n < series.len() {
        series[n] = series[n - 1] * LN_2 / n as f64;
        n += 1;
    }
    series
};

/// The series of ln((1 + s) / (1 - s)) / s, in powers of s^2.
const LN_SERIES: [f64; 11] = {
    let mut series = [0.0; 11];
    let mut n = 0;
    while n < series.len() {
        series[n] = 2.0 / (2 * n + 1) as f64;
        n += 1;
    }
    series
};

/// A least-squares fit of quantile((1 + x) / 2) / x, in powers of sqrt(6 - ln(1 - x^2)) - sqrt(6).
const QUANTILE_SERIES: [f64; 9] = [
    1.25330294,
    1.60887379,
    0.693239275,
    -0.0500826767,
    -0.875040842,
    0.911512883,
    -0.427130711,
    0.0996267952,
    -0.00939078877,
];

/// A polynomial with an odd number of terms.
#[inline(always)]
fn polynomial<F: Real, S: Simd>(simd: S, x: F::Vector<S>, series: &[f64]) -> F::Vector<S> {
    // Taking the terms in pairs halves the chain of operations that wait for each other.
    let square = x * x;
    let mut sum = splat::<F, S>(simd, series[series.len() - 1]);
    let pairs = series[..series.len() - 1].as_chunks::<2>().0;
    for &[even, odd] in pairs.iter().rev() {
        sum = sum.mul_add(square, x.mul_add(F::of(odd), F::of(even)));
    }
    sum
}

/// 2^x, for |x| of at most `F::MAX_EXPONENT`.
#[inline(always)]
pub fn exp2<F: Real, S: Simd>(simd: S, x: F::Vector<S>) -> F::Vector<S> {
    let rounded = x + F::of(F::ROUNDER);
    let fraction = x - (rounded - F::of(F::ROUNDER));
    F::scale(
        polynomial::<F, S>(simd, fraction, &EXP2_SERIES[..F::EXP_TERMS]),
        rounded,
    )
}

/// 2^x and 2^-x, which share the even and the odd terms of one series. Their error is under 4e-6.
#[inline(always)]
pub fn exp2_both_ways<S: Simd>(x: f32x16<S>) -> [f32x16<S>; 2] {
    let term = |n: usize| EXP2_SERIES[n] as f32;
    let rounded = x + f32::ROUNDER as f32;
    let fraction = x - (rounded - f32::ROUNDER as f32);
    let square = fraction * fraction;
    let even = square.mul_add(term(4), term(2)).mul_add(square, 1.0);
    let odd = square.mul_add(term(5), term(3)).mul_add(square, term(1));
    let power = rounded.to_bits() << (f32::MANTISSA_DIGITS - 1);
    [
        f32x16::from_bits(fraction.mul_add(odd, even).to_bits() + power),
        f32x16::from_bits((-fraction).mul_add(odd, even).to_bits() - power),
    ]
}

/// e^x, which saturates instead of overflowing or reaching zero.
#[inline(always)]
pub fn exp<F: Real, S: Simd>(simd: S, x: F::Vector<S>) -> F::Vector<S> {
    let power = x * F::of(LOG2_E);
    exp2::<F, S>(
        simd,
        power
            .max(F::of(-F::MAX_EXPONENT))
            .min(F::of(F::MAX_EXPONENT)),
    )
}

/// The natural logarithm of a positive, normal x.
#[inline(always)]
pub fn ln<F: Real, S: Simd>(simd: S, x: F::Vector<S>) -> F::Vector<S> {
    let (mantissa, exponent) = F::split(x);
    // Centring the mantissa on 1 keeps the series short.
    let high = mantissa.simd_gt(F::of(SQRT_2));
    let mantissa = high.select(mantissa * F::of(0.5), mantissa);
    let exponent = high.select(exponent + F::of(1.0), exponent);
    let s = (mantissa - F::of(1.0)) / (mantissa + F::of(1.0));
    polynomial::<F, S>(simd, s * s, &LN_SERIES[..F::LN_TERMS]).mul_add(s, exponent * F::of(LN_2))
}

/// ln(1 + x) and 1 / (1 + x) for x from 0 to 1, with one division.
#[inline(always)]
pub fn ln_and_reciprocal_of_one_plus<S: Simd>(simd: S, x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    // As in `ln`, the series is around 1 or around 2, whichever is nearer.
    let high = x
        .simd_gt(SQRT_2 - 1.0)
        .select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
    let (whole, sum) = (x + 1.0, x + 2.0 + high);
    let both = f64x8::splat(simd, 1.0) / (whole * sum);
    let s = (x - high) * whole * both;
    let log = polynomial::<f64, S>(simd, s * s, &LN_SERIES).mul_add(s, high * LN_2);
    (log, sum * both)
}

/// The standard normal quantile of (1 + x) / 2, within 1e-4 for |x| up to 1 - 2^-24.
#[inline(always)]
pub fn normal_quantile<F: Real, S: Simd>(simd: S, x: F::Vector<S>) -> F::Vector<S> {
    quantile_from_tail::<F, S>(simd, x, tail_of::<F, S>(simd, x))
}

/// The first half of [`normal_quantile`]: how far out x is, on a log scale.
#[inline(always)]
pub fn tail_of<F: Real, S: Simd>(simd: S, x: F::Vector<S>) -> F::Vector<S> {
    let one = splat::<F, S>(simd, 1.0);
    splat::<F, S>(simd, 6.0) - ln::<F, S>(simd, (one - x) * (one + x))
}

/// Its second half.
#[inline(always)]
pub fn quantile_from_tail<F: Real, S: Simd>(
    simd: S,
    x: F::Vector<S>,
    tail: F::Vector<S>,
) -> F::Vector<S> {
    x * polynomial::<F, S>(simd, tail.sqrt() - F::of(6f64.sqrt()), &QUANTILE_SERIES)
}

/// A uniform 32-bit fraction as a number between -1 and 1. An odd 25-bit integer is exact in `f32`,
/// and its complement is its negative.
#[inline(always)]
pub fn centred_fraction(bits: u32) -> f32 {
    ((bits as i32 >> 7) | 1) as f32 * 0.5f32.powi(24)
}

/// A point's weight from its log, less that of the heaviest. The floor keeps later products clear
/// of subnormal numbers, which are slow.
#[inline(always)]
pub fn relative_weight<F: Real, S: Simd>(simd: S, log: F::Vector<S>) -> F::Vector<S> {
    exp::<F, S>(simd, log.max(F::of(-0.3 * F::MAX_EXPONENT)))
}
