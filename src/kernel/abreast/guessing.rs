//! Binary items that can be guessed.
//!
//! Where a point multiplies the odds of knowing by x, an answer's probability is multiplied by
//! (u + k x) / (q + p x). Here p and q are the chances of knowing and of not knowing at the centre,
//! and k and u are the same given the answer.

use fearless_simd::prelude::*;

use super::items::{Category, Needs};
use super::logits::{FURTHEST, chances, reciprocals, tile_ratios};
use super::product::Divisors;
use super::{ByPoint, Each, TILE, Vector, all};

/// The second score is that of a right answer in the logit of guessing.
pub const NEEDS: Needs = Needs {
    anchors: 4,
    scores: 2,
    bits: FURTHEST,
};

/// Sets the anchors, and returns the answers' probability at the centre.
#[inline(always)]
pub fn anchor<S: Simd>(
    simd: S,
    answers: Vector<S>,
    (categories, chance): (&[Category], f32),
    eta: Vector<S>,
    anchors: &mut [Each],
) -> Vector<S> {
    let (known, unknown) = chances(simd, eta + categories[1][0]);
    let (is_right, is_wrong) = (answers.simd_eq(1.0), answers.simd_eq(0.0));
    let if_known = is_wrong.select(all(simd, 0.0), known);
    let luck = is_wrong.select(all(simd, 1.0 - chance), all(simd, 1.0));
    let if_unknown = unknown * is_right.select(all(simd, chance), luck);
    let probability = if_known + if_unknown;
    anchors[0].store(known);
    anchors[1].store(unknown);
    anchors[2].store(if_known / probability);
    anchors[3].store(if_unknown / probability);
    probability
}

/// As [`weigh_binary`](super::logits::weigh_binary).
#[inline(always)]
pub fn weigh<S: Simd, const SCORES: bool>(
    simd: S,
    (anchors, chance): (&[Each], f32),
    bits: &[Vector<S>; TILE],
    divisors: &mut Divisors<S>,
    scores: &mut [ByPoint],
) {
    let (known, unknown) = (anchors[0].load(simd), anchors[1].load(simd));
    let (knew, guessed) = (anchors[2].load(simd), anchors[3].load(simd));
    for (pair, ratios) in tile_ratios(simd, bits).iter().enumerate() {
        for (point, &ratio) in ratios.iter().enumerate() {
            let before = known.mul_add(ratio, unknown);
            let after = knew.mul_add(ratio, guessed);
            let [over_before, over_after] = reciprocals(simd, [before, after]);
            divisors[pair][point].value *= before * over_after;
            if SCORES {
                let guess = guessed * over_after;
                scores[0][pair][point].store(unknown.mul_sub(over_before, guess));
                scores[1][pair][point].store(guess * (1.0 - chance));
            }
        }
    }
}
