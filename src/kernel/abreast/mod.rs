//! Sixteen persons abreast, with one person in each lane.
//!
//! They all meet the same item at once, so nothing branches on an answer, and the small linear
//! algebra of each person is vector work too. Points come in pairs that mirror each other around
//! the person's centre, and the two share one exponential.
//!
//! A formula runs as several short loops over a tile's pairs. In one long loop each operation would
//! wait for the last, and the processor cannot look far enough ahead to overlap the pairs.

mod anchors;
mod centring;
mod conditional;
mod factors;
mod guessing;
mod items;
mod logits;
mod moments;
mod product;
mod scores;
mod sequence;
mod softmax;
mod sums;
mod tile;

use fearless_simd::{f32x16, prelude::*};

pub use self::anchors::Anchors;
pub use self::centring::{Centring, Prior};
pub use self::conditional::{Conditional, Parabola};
pub use self::items::{Answers, Category, Items, Shape};
pub use self::moments::PersonMoments;
pub use self::scores::Scores;
pub use self::sequence::Sequence;
pub use self::sums::{CellSums, OuterProducts};
pub use self::tile::{Tile, Total};
use super::real::{Lanes, Real};

/// The persons who go abreast.
pub const PERSONS: usize = f32::LANES;
/// Pairs of points that are worked on together, so that their operations overlap.
const TILE: usize = 4;

/// A value for each person.
pub type Each = Lanes<f32>;
/// The same in a register.
type Vector<S> = f32x16<S>;
/// A value for each pair of a tile.
type ByPair = [Each; TILE];
/// A value for both points of each pair of a tile.
type ByPoint = [[Each; 2]; TILE];

#[inline(always)]
fn all<S: Simd>(simd: S, value: f32) -> Vector<S> {
    f32x16::splat(simd, value)
}

/// Each person's inner product, over the shorter of two rows.
#[inline(always)]
fn inner<S: Simd>(simd: S, first: &[Each], second: &[Each]) -> Vector<S> {
    let mut sum = all(simd, 0.0);
    for (first, second) in first.iter().zip(second) {
        sum = first.load(simd).mul_add(second.load(simd), sum);
    }
    sum
}

/// Adds the product of two vectors to `sum`.
#[inline(always)]
fn add_product<S: Simd>(simd: S, sum: &mut Each, first: Vector<S>, second: Vector<S>) {
    sum.store(first.mul_add(second, sum.load(simd)));
}

/// Adds the inner product of a tile's `factors` and `values` to `sum`, after `fading` that.
#[inline(always)]
fn add_over_pairs<S: Simd>(
    simd: S,
    (sum, fading): (&mut Each, Vector<S>),
    factors: &[Vector<S>; TILE],
    values: &ByPair,
) {
    let mut total = sum.load(simd) * fading;
    for (factor, value) in factors.iter().zip(values) {
        total = factor.mul_add(value.load(simd), total);
    }
    sum.store(total);
}

/// Adds `factor` times `values` to a tile's `sums`.
#[inline(always)]
fn add_to_pairs<S: Simd>(
    simd: S,
    sums: &mut [Vector<S>; TILE],
    factor: Vector<S>,
    values: &ByPair,
) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = value.load(simd).mul_add(factor, *sum);
    }
}
