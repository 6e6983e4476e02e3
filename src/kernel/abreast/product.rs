//! A long product of probabilities, which takes one logarithm at its end.

use std::f32::consts::LN_2;

use fearless_simd::prelude::*;

use super::{TILE, Vector, all};
use crate::kernel::math::ln;
use crate::kernel::real::Real;

/// How far from 1, in bits, the factors may take a product before it has to be rescaled.
pub const ROOM: f32 = 120.0;

/// What the answers so far have divided each point's weight by.
pub type Divisors<S> = [[Product<S>; 2]; TILE];

#[derive(Clone, Copy)]
pub struct Product<S: Simd> {
    pub value: Vector<S>,
    /// The power of two that has been set aside.
    pub exponent: Vector<S>,
}

impl<S: Simd> Product<S> {
    #[inline(always)]
    pub fn one(simd: S) -> Self {
        Self {
            value: all(simd, 1.0),
            exponent: all(simd, 0.0),
        }
    }

    #[inline(always)]
    pub fn rescale(&mut self) {
        let (mantissa, power) = f32::split::<S>(self.value);
        self.value = mantissa;
        self.exponent += power;
    }

    #[inline(always)]
    pub fn ln(self, simd: S) -> Vector<S> {
        self.exponent.mul_add(LN_2, ln::<f32, S>(simd, self.value))
    }
}
