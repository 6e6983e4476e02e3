//! Partial credit and nominal items.
//!
//! A point multiplies each category's odds against the chosen one by a power of the same factor.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::items::{Category, Needs, chosen};
use super::logits::{SUREST, odds_ratios, reciprocals};
use super::product::Divisors;
use super::{ByPoint, Each, TILE, Vector, add_product, all};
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
    let (by_category, eta) = anchors.as_chunks::<EACH_CATEGORY>();
    let (mut totals, mut pulls) = (ByPoint::default(), ByPoint::default());
    for (category, [chance, excess, _]) in by_category.iter().enumerate() {
        let (chance, excess) = (chance.load(simd), excess.load(simd));
        for (pair, &bits) in bits.iter().enumerate() {
            for (point, &ratio) in odds_ratios(excess * bits, FURTHEST).iter().enumerate() {
                add_product(simd, &mut totals[pair][point], chance, ratio);
                if SCORES {
                    add_product(simd, &mut pulls[pair][point], chance * excess, ratio);
                    scores[category][pair][point].store(ratio);
                }
            }
        }
    }
    for (divisor, total) in divisors
        .as_flattened_mut()
        .iter_mut()
        .zip(totals.as_flattened())
    {
        divisor.value *= total.load(simd);
    }
    if SCORES {
        let (in_intercepts, in_scores) = scores.split_at_mut(by_category.len());
        score_intercepts(simd, by_category, (&totals, &pulls), in_intercepts);
        score_free_scores(
            simd,
            (eta[0].load(simd), bits),
            &in_intercepts[1..],
            in_scores,
        );
    }
}

/// Turns the categories' ratios into the scores in their intercepts. The first category has none,
/// so its place takes the score in eta.
#[inline(always)]
fn score_intercepts<S: Simd>(
    simd: S,
    by_category: &[[Each; EACH_CATEGORY]],
    (totals, pulls): (&ByPoint, &ByPoint),
    scores: &mut [ByPoint],
) {
    let mut shares = ByPoint::default();
    for (pair, [first, second]) in totals.iter().enumerate() {
        let inverses = reciprocals(simd, [first.load(simd), second.load(simd)]);
        for (point, &inverse) in inverses.iter().enumerate() {
            shares[pair][point].store(-inverse);
            scores[0][pair][point].store(-inverse * pulls[pair][point].load(simd));
        }
    }
    for (scores, [chance, _, is_chosen]) in scores[1..].iter_mut().zip(&by_category[1..]) {
        for (score, share) in scores
            .as_flattened_mut()
            .iter_mut()
            .zip(shares.as_flattened())
        {
            let odds = score.load(simd) * chance.load(simd);
            score.store(odds.mul_add(share.load(simd), is_chosen.load(simd)));
        }
    }
}

/// A category's score multiplies eta, as its intercept multiplies 1.
#[inline(always)]
fn score_free_scores<S: Simd>(
    simd: S,
    (centre, bits): (Vector<S>, &[Vector<S>; TILE]),
    in_intercepts: &[ByPoint],
    scores: &mut [ByPoint],
) {
    for (scores, in_intercept) in scores.iter_mut().zip(in_intercepts) {
        for (pair, bits) in bits.iter().enumerate() {
            for (point, direction) in [LN_2, -LN_2].into_iter().enumerate() {
                let eta = bits.mul_add(direction, centre);
                scores[pair][point].store(in_intercept[pair][point].load(simd) * eta);
            }
        }
    }
}
