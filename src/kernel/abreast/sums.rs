//! Sums over the persons, which stay in lanes for as long as they can.

use fearless_simd::{dispatch, prelude::*};

use super::items::{Answers, Items};
use super::moments::PersonMoments;
use super::scores::Scores;
use super::{Each, add_product, all, inner};
use crate::kernel::level;
use crate::kernel::small::packed;

/// The weighted sums of some moments over everyone, and then for each cell those of its persons'
/// scores and of some of their moments.
#[derive(Debug)]
pub struct CellSums(Vec<Each>);

impl CellSums {
    pub fn new(count: usize) -> Self {
        Self(vec![Each::default(); count])
    }

    /// How many sums each of an item's cells has for its scores.
    pub fn scores_of(items: &Items, item: usize, wanted: &[usize]) -> usize {
        items.list[item].scores.len() + wanted.len()
    }

    /// `picks` has the places of the `moments` that each item's cells sum.
    pub fn add(
        &mut self,
        (items, answers): (&Items, &[Answers]),
        weights: &Each,
        scores: &Scores,
        (moments, picks): (&PersonMoments, &[Vec<usize>]),
    ) {
        let moments = &moments.0[..];
        dispatch!(level(), simd => {
            let (weights, mut sums) = (weights.load(simd), self.0.iter_mut());
            for (moment, sum) in moments.iter().zip(&mut sums) {
                add_product(simd, sum, weights, moment.load(simd));
            }
            for (at, (item, picks)) in items.list.iter().zip(picks).enumerate() {
                let answers = answers[at].load(simd);
                for category in 0..items.categories(item).len() {
                    let weights = answers.simd_eq(category as f32).select(weights, all(simd, 0.0));
                    for (score, sum) in scores.of(at).iter().zip(&mut sums) {
                        add_product(simd, sum, weights, score.load(simd));
                    }
                    for (&pick, sum) in picks.iter().zip(&mut sums) {
                        add_product(simd, sum, weights, moments[pick].load(simd));
                    }
                }
            }
        })
    }

    pub fn finish(self) -> Vec<f64> {
        let mut totals = vec![0.0; self.0.len()];
        dispatch!(level(), simd => {
            for (total, sum) in totals.iter_mut().zip(&self.0) {
                *total = f64::from(sum.load(simd).reduce_sum());
            }
        });
        totals
    }
}

/// Each item's summed scores in (1, theta), and their summed outer products.
#[derive(Debug)]
pub struct OuterProducts {
    width: usize,
    /// The persons' scores times their root weights, which wait to share a reduction over the lanes.
    waiting: Vec<[Each; Self::WAITING]>,
    roots: [Each; Self::WAITING],
    count: usize,
    /// Item by item, the scores and then the lower triangle of the products.
    totals: Vec<f64>,
}

impl OuterProducts {
    /// The sets of persons that wait at most.
    pub const WAITING: usize = 8;

    pub fn new(items: usize, traits: usize) -> Self {
        let width = traits + 1;
        Self {
            width,
            waiting: vec![Default::default(); items * width],
            roots: Default::default(),
            count: 0,
            totals: vec![0.0; items * (width + packed(width, 0))],
        }
    }

    /// The `scores` are in every loading.
    pub fn add(&mut self, weights: &Each, scores: &Scores) {
        dispatch!(level(), simd => {
            let roots = weights.load(simd).sqrt();
            self.roots[self.count].store(roots);
            for (item, waiting) in self.waiting.chunks_exact_mut(self.width).enumerate() {
                for (waiting, score) in waiting.iter_mut().zip(scores.of(item)) {
                    waiting[self.count].store(roots * score.load(simd));
                }
            }
        });
        self.count += 1;
        if self.count == Self::WAITING {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let width = self.width;
        let totals = self.totals.chunks_exact_mut(width + packed(width, 0));
        dispatch!(level(), simd => {
            for (scores, totals) in self.waiting.chunks_exact(width).zip(totals) {
                let (gradient, outer) = totals.split_at_mut(width);
                for (k, own) in scores.iter().enumerate() {
                    gradient[k] += f64::from(inner(simd, own, &self.roots).reduce_sum());
                    for (total, other) in outer[packed(k, 0)..].iter_mut().zip(&scores[..=k]) {
                        *total += f64::from(inner(simd, own, other).reduce_sum());
                    }
                }
            }
        });
        self.count = 0;
    }

    pub fn finish(mut self) -> Vec<f64> {
        if self.count > 0 {
            for waiting in &mut self.waiting {
                waiting[self.count..].fill(Each::default());
            }
            self.flush();
        }
        self.totals
    }
}
