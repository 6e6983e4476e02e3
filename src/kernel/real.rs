//! What lets one kernel serve both `f32` and `f64`.

use std::fmt::Debug;

use fearless_simd::{f32x16, f64x8, prelude::*};

/// A float type with a 512-bit vector, which narrower machines split into several registers.
pub trait Real: SimdFloatElement + Copy + Debug + Send + Sync + 'static {
    /// The vector's lanes in memory.
    type Array: Copy + Debug + Default + Send + Sync + AsRef<[Self]> + AsMut<[Self]>;
    /// The vector in registers.
    type Vector<S: Simd>: SimdFloat<S, Element = Self, Array = Self::Array>;

    const LANES: usize;
    /// The largest base-2 exponent that is safe in `exp2`.
    const MAX_EXPONENT: f64;
    /// Series terms that bring `exp2` and `ln` to full precision.
    const EXP_TERMS: usize;
    const LN_TERMS: usize;
    /// Adding this rounds a float to an integer, which lands in the low bits.
    const ROUNDER: f64;

    fn of(value: f64) -> Self;
    fn get(self) -> f64;
    /// The integer below 65,536 to which `ROUNDER` has been added.
    fn whole(self) -> usize;
    /// `x` times two to the integer in the low bits of `rounded`.
    fn scale<S: Simd>(x: Self::Vector<S>, rounded: Self::Vector<S>) -> Self::Vector<S>;
    /// Splits a positive `x` into a mantissa in [1, 2) and a base-2 exponent.
    fn split<S: Simd>(x: Self::Vector<S>) -> (Self::Vector<S>, Self::Vector<S>);
}

macro_rules! real {
    ($float:ty, $vector:ident, $lanes:expr, $exp_terms:expr, $ln_terms:expr) => {
        impl Real for $float {
            type Array = [$float; $lanes];
            type Vector<S: Simd> = $vector<S>;

            const LANES: usize = $lanes;
            const MAX_EXPONENT: f64 = (<$float>::MAX_EXP - 4) as f64;
            const EXP_TERMS: usize = $exp_terms;
            const LN_TERMS: usize = $ln_terms;
            const ROUNDER: f64 = (3u64 << (<$float>::MANTISSA_DIGITS - 2)) as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn get(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn whole(self) -> usize {
                usize::from(self.to_bits() as u16)
            }

            #[inline(always)]
            fn scale<S: Simd>(x: $vector<S>, rounded: $vector<S>) -> $vector<S> {
                $vector::from_bits(
                    x.to_bits() + (rounded.to_bits() << (<$float>::MANTISSA_DIGITS - 1)),
                )
            }

            #[inline(always)]
            fn split<S: Simd>(x: $vector<S>) -> ($vector<S>, $vector<S>) {
                const BITS: u32 = <$float>::MANTISSA_DIGITS - 1;
                const INTEGERS: $float = (1u64 << BITS) as $float;
                let mantissa = (x.to_bits() & ((1 << BITS) - 1)) | (1.0 as $float).to_bits();
                // Planting the exponent in a mantissa converts it without an integer-to-float step.
                let exponent = $vector::from_bits((x.to_bits() >> BITS) | INTEGERS.to_bits());
                (
                    $vector::from_bits(mantissa),
                    exponent - (INTEGERS + (<$float>::MAX_EXP - 1) as $float),
                )
            }
        }
    };
}

real!(f32, f32x16, 16, 7, 5);
real!(f64, f64x8, 8, 13, 11);

/// One vector in memory, aligned to a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Lanes<F: Real>(pub F::Array);

impl<F: Real> Default for Lanes<F> {
    fn default() -> Self {
        Self(F::Array::default())
    }
}

impl<F: Real> Lanes<F> {
    pub fn sum(&self) -> f64 {
        self.0.as_ref().iter().map(|value| value.get()).sum()
    }

    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> F::Vector<S> {
        F::Vector::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub(super) fn store<S: Simd>(&mut self, vector: F::Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

#[inline(always)]
pub(super) fn splat<F: Real, S: Simd>(simd: S, value: f64) -> F::Vector<S> {
    F::Vector::splat(simd, F::of(value))
}
