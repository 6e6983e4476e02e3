//! The items and the answers, as the kernels for persons abreast take them.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::product::ROOM;
use super::{Each, PERSONS, Vector, all, guessing, logits, softmax};
use crate::kernel::real::Lanes;

/// The formula of an item's probabilities.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Binary,
    Graded,
    Guessing { chance: f32 },
    Softmax { has_free_scores: bool },
}

/// Two numbers that describe a category: the intercepts of its two logits, or for a softmax item
/// its score and its intercept.
pub type Category = [f32; 2];

/// What an item needs at each point, and in the product of the probabilities.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    /// The values for each person that it works out once, at their centre.
    pub anchors: usize,
    /// Its scores: that in eta, and then those from which its constants' follow.
    pub scores: usize,
    /// How far its factor can be from 1.
    pub bits: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub shape: Shape,
    slopes: Range<usize>,
    categories: Range<usize>,
    pub anchors: Range<usize>,
    pub scores: Range<usize>,
    /// Whether a product has to be rescaled before it takes this item's factor.
    pub needs_room: bool,
}

#[derive(Debug, Default)]
pub struct Items {
    pub(super) list: Vec<Item>,
    /// Each item's (trait, loading) pairs that are not zero, by rising trait.
    slopes: Vec<(usize, f32)>,
    categories: Vec<Category>,
    /// The greatest squared length of an item's loadings.
    pub(super) steepest: f32,
    bits_taken: f32,
}

impl Items {
    pub fn push(
        &mut self,
        shape: Shape,
        loadings: &[(usize, f64)],
        categories: impl ExactSizeIterator<Item = Category>,
    ) {
        let needs = match shape {
            Shape::Binary => logits::BINARY,
            Shape::Graded => logits::GRADED,
            Shape::Guessing { .. } => guessing::NEEDS,
            Shape::Softmax { has_free_scores } => softmax::needs(categories.len(), has_free_scores),
        };
        let needs_room = self.bits_taken + needs.bits > ROOM;
        self.bits_taken = needs.bits + if needs_room { 0.0 } else { self.bits_taken };
        let after = |first: usize, count: usize| first..first + count;
        self.list.push(Item {
            shape,
            slopes: after(self.slopes.len(), loadings.len()),
            categories: after(self.categories.len(), categories.len()),
            anchors: after(self.n_anchors(), needs.anchors),
            scores: after(self.n_scores(), needs.scores),
            needs_room,
        });
        let length: f64 = loadings.iter().map(|(_, loading)| loading * loading).sum();
        self.steepest = self.steepest.max(length as f32);
        self.slopes
            .extend(loadings.iter().map(|&(k, loading)| (k, loading as f32)));
        self.categories.extend(categories);
    }

    pub(super) fn n_anchors(&self) -> usize {
        self.list.last().map_or(0, |item| item.anchors.end)
    }

    /// The scores that all the items have at each point.
    pub fn n_scores(&self) -> usize {
        self.list.last().map_or(0, |item| item.scores.end)
    }

    #[inline(always)]
    pub(super) fn slopes(&self, item: &Item) -> &[(usize, f32)] {
        &self.slopes[item.slopes.clone()]
    }

    #[inline(always)]
    pub(super) fn categories(&self, item: &Item) -> &[Category] {
        &self.categories[item.categories.clone()]
    }

    /// Each person's eta for an item.
    #[inline(always)]
    pub(super) fn eta<S: Simd>(&self, simd: S, item: &Item, traits: &[Each]) -> Vector<S> {
        let mut eta = all(simd, 0.0);
        for &(k, slope) in self.slopes(item) {
            eta = traits[k].load(simd).mul_add(slope, eta);
        }
        eta
    }
}

/// The persons' categories on one item.
#[derive(Clone, Copy, Debug)]
pub struct Answers(pub [i8; PERSONS]);

impl Answers {
    /// Gaps for everyone.
    pub const NONE: Self = Self([-1; PERSONS]);

    /// As numbers, of which a gap's is negative.
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        let mut numbers: Each = Lanes::default();
        for (number, &category) in numbers.0.iter_mut().zip(&self.0) {
            *number = f32::from(category);
        }
        numbers.load(simd)
    }
}

/// Each person's category's two numbers, or `gap` for those who have none.
#[inline(always)]
pub(super) fn chosen<S: Simd>(
    simd: S,
    answers: Vector<S>,
    categories: &[Category],
    gap: Category,
) -> [Vector<S>; 2] {
    let mut chosen = [all(simd, gap[0]), all(simd, gap[1])];
    for (category, numbers) in categories.iter().enumerate() {
        let is_chosen = answers.simd_eq(category as f32);
        for (value, &number) in chosen.iter_mut().zip(numbers) {
            *value = is_chosen.select(all(simd, number), *value);
        }
    }
    chosen
}
