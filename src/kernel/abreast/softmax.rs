//! Partial credit and nominal items.
//!
//! A point multiplies each category's odds against the chosen one by a power of the same factor.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::items::{Category, Needs, chosen};
use super::logits::{SUREST, odds_ratios, reciprocals};
use super::product::Divisors;
use super::{ByPoint, Each, TILE, Vector, all};
use crate::kernel::math::exp2;

/// The bits by which a point may move a category's odds, which differ by several steps of eta.
const FURTHEST: f32 = 40.0;
/// A category's anchors: its chance, its score less the chosen one's, and 1 if it is that one.
const EACH_CATEGORY: usize = 3;

/// The last anchor is eta. The scores after the first are those in the item's constants.
pub fn needs(categories: usize, has_free_scores: bool) -> Needs {
    Needs {
        anchors: EACH_CATEGORY * categories + 1,
        scores: categories + if has_free_scores { categories - 2 } else { 0 },
        bits: FURTHEST,
    }
}

/// The chosen category's numbers, against which the others are measured.
#[derive(Clone, Copy)]
struct Choice<S: Simd> {
    score: Vector<S>,
    intercept: Vector<S>,
    /// It is 0 for a gap, and else 1.
    answered: Vector<S>,
}

impl<S: Simd> Choice<S> {
    #[inline(always)]
    fn new(simd: S, answers: Vector<S>, categories: &[Category]) -> Self {
        let [score, intercept] = chosen(simd, answers, categories, categories[0]);
        Self {
            score,
            intercept,
            answered: (answers + 1.0).min(1.0),
        }
    }

    /// How far a category's score exceeds the chosen one's, and its odds against that.
    #[inline(always)]
    fn rival(self, simd: S, [score, intercept]: Category, eta: Vector<S>) -> [Vector<S>; 2] {
        let excess = (all(simd, score) - self.score) * self.answered;
        let bits = excess.mul_add(eta, all(simd, intercept) - self.intercept) * LOG2_E;
        [excess, exp2::<f32, S>(simd, bits.max(-SUREST).min(SUREST))]
    }

    /// The derivative of the log-probability in eta.
    #[inline(always)]
    fn slope(self, simd: S, categories: &[Category], eta: Vector<S>) -> Vector<S> {
        let (mut total, mut pull) = (all(simd, 0.0), all(simd, 0.0));
        for &category in categories {
            let [excess, odds] = self.rival(simd, category, eta);
            total += odds;
            pull = odds.mul_add(excess, pull);
        }
        -pull / total
    }
}

/// The derivative and the curvature of ln P, roughly averaged over an eta with this variance.
#[inline(always)]
pub fn smoothed<S: Simd>(
    simd: S,
    answers: Vector<S>,
    categories: &[Category],
    eta: Vector<S>,
    variance: Vector<S>,
) -> [Vector<S>; 2] {
    /// Closer points would give the curvature no digits.
    const NEAREST: f32 = 0.01;
    let choice = Choice::new(simd, answers, categories);
    let sd = variance.sqrt().max(NEAREST);
    let below = choice.slope(simd, categories, eta - sd);
    let above = choice.slope(simd, categories, eta + sd);
    [(below + above) * 0.5, (below - above) / (sd + sd)]
}

/// Sets the anchors, and returns the answers' probability at the centre.
#[inline(always)]
pub fn anchor<S: Simd>(
    simd: S,
    answers: Vector<S>,
    categories: &[Category],
    eta: Vector<S>,
    anchors: &mut [Each],
) -> Vector<S> {
    let choice = Choice::new(simd, answers, categories);
    let (by_category, last) = anchors.as_chunks_mut::<EACH_CATEGORY>();
    let (zero, one) = (all(simd, 0.0), all(simd, 1.0));
    let mut total = zero;
    for (category, [chance, excess, is_chosen]) in by_category.iter_mut().enumerate() {
        let [own_excess, odds] = choice.rival(simd, categories[category], eta);
        total += odds;
        chance.store(odds);
        excess.store(own_excess);
        is_chosen.store(answers.simd_eq(category as f32).select(one, zero));
    }
    let probability = one / total;
    for [chance, ..] in by_category {
        chance.store((chance.load(simd) * probability).max((-SUREST).exp2()));
    }
    last[0].store(eta);
    answers.simd_lt(0.0).select(one, probability)
}

/// As [`weigh_binary`](super::logits::weigh_binary).
#[inline(always)]
pub fn weigh<S: Simd, const SCORES: bool>(
    simd: S,
    anchors: &[Each],
    bits: &[Vector<S>; TILE],
    divisors: &mut Divisors<S>,
    scores: &mut [ByPoint],
) {
    for (pair, [first, second]) in divisors.iter_mut().enumerate() {
        let own = pair_divisors::<S, SCORES>(simd, anchors, bits[pair], (scores, pair));
        first.value *= own[0];
        second.value *= own[1];
    }
}

/// What a pair's points divide the answers' probability by. With `SCORES` it sets those too.
#[inline(always)]
fn pair_divisors<S: Simd, const SCORES: bool>(
    simd: S,
    anchors: &[Each],
    bits: Vector<S>,
    (scores, pair): (&mut [ByPoint], usize),
) -> [Vector<S>; 2] {
    let (by_category, eta) = anchors.as_chunks::<EACH_CATEGORY>();
    let (mut totals, mut pulls) = ([all(simd, 0.0); 2], [all(simd, 0.0); 2]);
    for (category, [chance, excess, _]) in by_category.iter().enumerate() {
        let ratios = odds_ratios(excess.load(simd) * bits, FURTHEST);
        for (point, ratio) in ratios.into_iter().enumerate() {
            let odds = chance.load(simd) * ratio;
            totals[point] += odds;
            if SCORES {
                pulls[point] = odds.mul_add(excess.load(simd), pulls[point]);
                scores[category][pair][point].store(odds);
            }
        }
    }
    if !SCORES {
        return totals;
    }
    let inverses = reciprocals(simd, totals);
    let (in_intercepts, in_scores) = scores.split_at_mut(by_category.len());
    for (point, direction) in [LN_2, -LN_2].into_iter().enumerate() {
        in_intercepts[0][pair][point].store(-pulls[point] * inverses[point]);
        for (score, [.., is_chosen]) in in_intercepts.iter_mut().zip(by_category).skip(1) {
            let odds = score[pair][point].load(simd);
            score[pair][point].store(odds.mul_add(-inverses[point], is_chosen.load(simd)));
        }
        let eta = bits.mul_add(direction, eta[0].load(simd));
        for (score, in_intercept) in in_scores.iter_mut().zip(&in_intercepts[1..]) {
            score[pair][point].store(in_intercept[pair][point].load(simd) * eta);
        }
    }
    totals
}
