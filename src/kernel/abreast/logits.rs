//! Binary and graded items.
//!
//! Let a logit have the chances p and q at a person's centre, and let a point multiply its odds by
//! x. There the chance p is divided by p + q / x, and q by q + p x. The mirror point has 1 / x.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::items::{Category, Needs, chosen};
use super::product::Divisors;
use super::{ByPoint, Each, TILE, Vector, all};
use crate::kernel::math::{exp2, exp2_both_ways};

/// The bits by which a point may move an item's odds. Beyond that the item counts as flat.
pub const FURTHEST: f32 = 30.0;
/// The bits by which the odds at a centre may differ from even. Two such chances and a point's
/// factor still make a normal number.
pub const SUREST: f32 = 45.0;
/// The logits of a gap, which is a category that reaches from one end of the scale to the other.
pub const GAP: Category = [f32::INFINITY, f32::NEG_INFINITY];

pub const BINARY: Needs = Needs {
    anchors: 3,
    scores: 1,
    bits: FURTHEST,
};
/// The second score is the chance of a higher category.
pub const GRADED: Needs = Needs {
    anchors: 4,
    scores: 2,
    bits: FURTHEST,
};

/// The chances for and against, for this log of the odds.
#[inline(always)]
pub fn chances<S: Simd>(simd: S, logit: Vector<S>) -> (Vector<S>, Vector<S>) {
    let odds = exp2::<f32, S>(simd, (logit * LOG2_E).max(-SUREST).min(SUREST));
    let against = all(simd, 1.0) / (odds + 1.0);
    (odds * against, against)
}

/// The factors of the odds at both points of a pair, whose first is `bits` from the centre.
#[inline(always)]
pub fn odds_ratios<S: Simd>(bits: Vector<S>, furthest: f32) -> [Vector<S>; 2] {
    exp2_both_ways(bits.max(-furthest).min(furthest))
}

/// The same for each pair of a tile.
#[inline(always)]
pub fn tile_ratios<S: Simd>(simd: S, bits: &[Vector<S>; TILE]) -> [[Vector<S>; 2]; TILE] {
    let mut ratios = [[all(simd, 0.0); 2]; TILE];
    for (ratios, &bits) in ratios.iter_mut().zip(bits) {
        *ratios = odds_ratios(bits, FURTHEST);
    }
    ratios
}

/// Two reciprocals for one division.
#[inline(always)]
pub fn reciprocals<S: Simd>(simd: S, [first, second]: [Vector<S>; 2]) -> [Vector<S>; 2] {
    let both = all(simd, 1.0) / (first * second);
    [second * both, first * both]
}

/// Sets a binary item's anchors, and returns the answers' probability at the centre.
#[inline(always)]
pub fn anchor_binary<S: Simd>(
    simd: S,
    answers: Vector<S>,
    categories: &[Category],
    eta: Vector<S>,
    anchors: &mut [Each],
) -> Vector<S> {
    let is_gap = answers.simd_lt(0.0);
    let sign = is_gap.select(all(simd, 0.0), answers.mul_add(2.0, -1.0));
    let (given, other) = chances(simd, sign * (eta + categories[1][0]));
    anchors[0].store(sign);
    anchors[1].store(given);
    anchors[2].store(other);
    is_gap.select(all(simd, 1.0), given)
}

/// Takes the answers' probability at points that are `bits` from the centre into `divisors`. With
/// `SCORES` it sets those too.
#[inline(always)]
pub fn weigh_binary<S: Simd, const SCORES: bool>(
    simd: S,
    anchors: &[Each],
    bits: &[Vector<S>; TILE],
    divisors: &mut Divisors<S>,
    scores: &mut [ByPoint],
) {
    let (sign, given, other) = (
        anchors[0].load(simd),
        anchors[1].load(simd),
        anchors[2].load(simd),
    );
    let mut own = [[all(simd, 0.0); 2]; TILE];
    for (own, &bits) in own.iter_mut().zip(bits) {
        let [up, down] = odds_ratios(sign * bits, FURTHEST);
        *own = [other.mul_add(down, given), other.mul_add(up, given)];
    }
    for (divisor, &own) in divisors
        .as_flattened_mut()
        .iter_mut()
        .zip(own.as_flattened())
    {
        divisor.value *= own;
    }
    if SCORES {
        let pull = -sign * given;
        for (scores, &own) in scores[0].iter_mut().zip(&own) {
            for (score, inverse) in scores.iter_mut().zip(&reciprocals(simd, own)) {
                score.store(inverse.mul_add(pull, sign));
            }
        }
    }
}

/// As [`anchor_binary`]. A category is a success on its upper logit, and a failure on its lower.
#[inline(always)]
pub fn anchor_graded<S: Simd>(
    simd: S,
    answers: Vector<S>,
    categories: &[Category],
    eta: Vector<S>,
    anchors: &mut [Each],
) -> Vector<S> {
    let [upper, lower] = chosen(simd, answers, categories, GAP);
    let (reached, not_reached) = chances(simd, eta + upper);
    let (passed, not_passed) = chances(simd, eta + lower);
    let (inside, neither) = (reached * not_passed, not_reached * passed);
    anchors[0].store(not_reached * not_passed);
    anchors[1].store(reached * passed);
    anchors[2].store(neither);
    anchors[3].store(inside - neither);
    // The two logits' product is too large by a factor that depends on their distance alone.
    let (apart, together) = chances(simd, upper - lower);
    inside * ((apart - together) / apart).max(f32::EPSILON)
}

/// As [`weigh_binary`].
#[inline(always)]
pub fn weigh_graded<S: Simd, const SCORES: bool>(
    simd: S,
    anchors: &[Each],
    bits: &[Vector<S>; TILE],
    divisors: &mut Divisors<S>,
    scores: &mut [ByPoint],
) {
    let (below, above) = (anchors[0].load(simd), anchors[1].load(simd));
    let (neither, rest) = (anchors[2].load(simd), anchors[3].load(simd));
    let ratios = tile_ratios(simd, bits);
    for (pair, &[up, down]) in ratios.iter().enumerate() {
        let lower = [below.mul_add(down, neither), below.mul_add(up, neither)];
        let higher = [above.mul_add(up, neither), above.mul_add(down, neither)];
        let own = [lower[0] + higher[0] + rest, lower[1] + higher[1] + rest];
        divisors[pair][0].value *= own[0];
        divisors[pair][1].value *= own[1];
        if SCORES {
            for (point, &inverse) in reciprocals(simd, own).iter().enumerate() {
                scores[0][pair][point].store((lower[point] - higher[point]) * inverse);
                scores[1][pair][point].store(higher[point] * inverse);
            }
        }
    }
}
