//! A few pairs of points for each person, with their weights and the items' scores at them.
//!
//! A posterior is summed one tile after another, so that it stays in the cache at any number of
//! points.

use std::f32::consts::LOG2_E;

use fearless_simd::{dispatch, prelude::*};

use super::anchors::Anchors;
use super::centring::{Centring, Prior};
use super::items::{Items, Shape};
use super::product::Product;
use super::sequence::Sequence;
use super::{ByPair, ByPoint, Each, PERSONS, TILE, add_to_pairs, all, guessing, logits, softmax};
use crate::kernel::level;
use crate::kernel::math::{ln, relative_weight};
use crate::kernel::real::Lanes;

#[derive(Debug)]
pub struct Tile {
    /// For each trait, how far each pair's first point is from the centre.
    pub(super) offsets: Vec<ByPair>,
    /// They are logs, until [`Total::add`] has taken them.
    pub(super) weights: ByPoint,
    /// The scores of all the items.
    pub(super) scores: Vec<ByPoint>,
}

impl Tile {
    pub const POINTS: usize = 2 * TILE;

    pub fn new(traits: usize) -> Self {
        Self {
            offsets: vec![ByPair::default(); traits],
            weights: ByPoint::default(),
            scores: Vec::new(),
        }
    }

    /// Lays one tile of the sequence around the centres, and weights the points by the prior over
    /// their own density.
    pub fn place(
        &mut self,
        (sequence, tile): (&Sequence, usize),
        shifts: &[[u32; PERSONS]],
        prior: &Prior,
        (centre, anchors): (&Centring, &Anchors),
    ) {
        let (size, offsets) = (self.offsets.len(), &mut self.offsets[..]);
        dispatch!(level(), simd => {
            sequence.standard_points(simd, tile, shifts, offsets);
            let mut squares = [all(simd, 0.0); TILE];
            for standard in &*offsets {
                for (squares, standard) in squares.iter_mut().zip(standard) {
                    *squares = standard.load(simd).mul_add(standard.load(simd), *squares);
                }
            }
            for k in 0..size {
                let mut offset = [all(simd, 0.0); TILE];
                for (entry, standard) in centre.root[k * size + k..].iter().zip(&offsets[k..]) {
                    add_to_pairs(simd, &mut offset, entry.load(simd), standard);
                }
                for (stored, &offset) in offsets[k].iter_mut().zip(&offset) {
                    stored.store(offset * sequence.widening);
                }
            }
            let mut products = [all(simd, 0.0); TILE];
            for (k, centre) in anchors.whitened.iter().enumerate() {
                let mut white = [all(simd, 0.0); TILE];
                for (&entry, offset) in prior.whitener[k * size..].iter().zip(&offsets[..=k]) {
                    add_to_pairs(simd, &mut white, all(simd, entry), offset);
                }
                for (pair, &white) in white.iter().enumerate() {
                    squares[pair] = white.mul_add(-white, squares[pair]);
                    products[pair] = white.mul_add(centre.load(simd), products[pair]);
                }
            }
            for (pair, [first, second]) in self.weights.iter_mut().enumerate() {
                first.store(squares[pair].mul_sub(0.5, products[pair]));
                second.store(squares[pair].mul_add(0.5, products[pair]));
            }
        })
    }

    /// Multiplies each weight by the probability of the answers. With `SCORES` it keeps those too.
    pub fn weigh<const SCORES: bool>(&mut self, items: &Items, anchors: &Anchors) {
        if SCORES {
            self.scores.resize(items.n_scores(), ByPoint::default());
        }
        let (offsets, scores) = (&self.offsets[..], &mut self.scores[..]);
        dispatch!(level(), simd => {
            let mut products = [[Product::one(simd); 2]; TILE];
            for item in &items.list {
                if item.needs_room {
                    for product in products.as_flattened_mut() {
                        product.rescale();
                    }
                }
                let mut bits = [all(simd, 0.0); TILE];
                for &(k, slope) in items.slopes(item) {
                    add_to_pairs(simd, &mut bits, all(simd, slope * LOG2_E), &offsets[k]);
                }
                let anchors = &anchors.of_items[item.anchors.clone()];
                let scores = &mut scores[if SCORES { item.scores.clone() } else { 0..0 }];
                let products = &mut products;
                match item.shape {
                    Shape::Binary => logits::weigh_binary::<_, SCORES>(simd, anchors, &bits, products, scores),
                    Shape::Graded => logits::weigh_graded::<_, SCORES>(simd, anchors, &bits, products, scores),
                    Shape::Guessing { chance } => guessing::weigh::<_, SCORES>(simd, (anchors, chance), &bits, products, scores),
                    Shape::Softmax { .. } => softmax::weigh::<_, SCORES>(simd, anchors, &bits, products, scores),
                }
            }
            for (weight, product) in self.weights.as_flattened_mut().iter_mut().zip(products.as_flattened()) {
                weight.store(weight.load(simd) - product.ln(simd));
            }
        })
    }
}

/// The weight of the tiles so far, in units of the heaviest point so far.
#[derive(Debug)]
pub struct Total {
    log_unit: Each,
    pub(super) sum: Each,
    /// What sums over the earlier tiles have to be multiplied by, since the last has changed the unit.
    pub(super) fading: Each,
}

impl Total {
    pub const NONE: Self = Self {
        log_unit: Lanes([f32::MIN; PERSONS]),
        sum: Lanes([0.0; PERSONS]),
        fading: Lanes([0.0; PERSONS]),
    };

    /// Turns the tile's log weights into weights, and adds them.
    pub fn add(&mut self, tile: &mut Tile) {
        let weights = tile.weights.as_flattened_mut();
        dispatch!(level(), simd => {
            let mut log_unit = self.log_unit.load(simd);
            for weight in &*weights {
                log_unit = log_unit.max(weight.load(simd));
            }
            let fading = relative_weight::<f32, _>(simd, self.log_unit.load(simd) - log_unit);
            let mut sum = self.sum.load(simd) * fading;
            for weight in weights {
                weight.store(relative_weight::<f32, _>(simd, weight.load(simd) - log_unit));
                sum += weight.load(simd);
            }
            self.log_unit.store(log_unit);
            self.sum.store(sum);
            self.fading.store(fading);
        })
    }

    pub fn ln(&self) -> [f32; PERSONS] {
        dispatch!(level(), simd => {
            (self.log_unit.load(simd) + ln::<f32, _>(simd, self.sum.load(simd))).to_array()
        })
    }
}
