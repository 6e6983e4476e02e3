//! The quasi-random points that everyone's are shifts of.

use fearless_simd::prelude::*;

use super::{ByPair, Each, PERSONS, TILE, Vector};
use crate::kernel::math::{centred_fraction, quantile_from_tail, tail_of};

#[derive(Debug)]
pub struct Sequence {
    /// For each tile and trait, the uniform 32-bit fraction of each pair's first point.
    fractions: Vec<[u32; TILE]>,
    traits: usize,
    /// How much wider than a person's normal approximation they spread.
    pub(super) widening: f32,
}

impl Sequence {
    /// `points` is a multiple of 16, and `fraction` takes a pair and a trait.
    pub fn new(
        points: usize,
        traits: usize,
        widening: f64,
        fraction: impl Fn(usize, usize) -> u32,
    ) -> Self {
        let of_tile = |at: usize| {
            std::array::from_fn(|pair| fraction(at / traits * TILE + pair, at % traits))
        };
        Self {
            fractions: (0..points / (2 * TILE) * traits).map(of_tile).collect(),
            traits,
            widening: widening as f32,
        }
    }

    pub fn n_tiles(&self) -> usize {
        self.fractions.len() / self.traits
    }

    /// Sets `points` to a tile's standard normal ones, with a digital shift for each trait and
    /// person.
    #[inline(always)]
    pub(super) fn standard_points<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        shifts: &[[u32; PERSONS]],
        points: &mut [ByPair],
    ) {
        let fractions = &self.fractions[tile * self.traits..];
        for ((points, fractions), shifts) in points.iter_mut().zip(fractions).zip(shifts) {
            for (point, &fraction) in points.iter_mut().zip(fractions) {
                point.store(tail_of::<f32, S>(simd, shifted(simd, fraction, shifts)));
            }
        }
        for ((points, fractions), shifts) in points.iter_mut().zip(fractions).zip(shifts) {
            for (point, &fraction) in points.iter_mut().zip(fractions) {
                let uniform = shifted(simd, fraction, shifts);
                point.store(quantile_from_tail::<f32, S>(
                    simd,
                    uniform,
                    point.load(simd),
                ));
            }
        }
    }
}

/// Each person's shift of a fraction, between -1 and 1.
#[inline(always)]
fn shifted<S: Simd>(simd: S, fraction: u32, shifts: &[u32; PERSONS]) -> Vector<S> {
    let mut uniform = Each::default();
    for (lane, shift) in uniform.0.iter_mut().zip(shifts) {
        *lane = centred_fraction(fraction ^ shift);
    }
    uniform.load(simd)
}
