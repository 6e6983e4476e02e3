//! Each person's scores, averaged over their posterior.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::centring::Centring;
use super::items::Items;
use super::tile::{Tile, Total};
use super::{Each, TILE, add_over_pairs, all, inner};
use crate::kernel::level;

#[derive(Debug)]
pub struct Scores<'a> {
    items: &'a Items,
    /// The traits in whose loadings each item's scores are wanted.
    wanted: &'a [Vec<usize>],
    /// For each item, the score in eta, those in the wanted loadings, and then the item's others.
    values: Vec<Each>,
    places: Vec<Range<usize>>,
}

impl<'a> Scores<'a> {
    pub fn new(items: &'a Items, wanted: &'a [Vec<usize>]) -> Self {
        let mut places: Vec<Range<usize>> = Vec::with_capacity(wanted.len());
        let mut first = 0;
        for (item, traits) in items.list.iter().zip(wanted) {
            let end = first + item.scores.len() + traits.len();
            places.push(first..end);
            first = end;
        }
        Self {
            items,
            wanted,
            values: vec![Each::default(); first],
            places,
        }
    }

    #[inline(always)]
    pub(super) fn of(&self, item: usize) -> &[Each] {
        &self.values[self.places[item].clone()]
    }

    pub fn clear(&mut self) {
        self.values.fill(Each::default());
    }

    /// Adds a tile that `total` has just taken.
    pub fn add(&mut self, tile: &Tile, total: &Total) {
        let (offsets, weights, values) = (&tile.offsets[..], &tile.weights, &mut self.values[..]);
        dispatch!(level(), simd => {
            let fading = total.fading.load(simd);
            for ((item, traits), place) in self.items.list.iter().zip(self.wanted).zip(&self.places) {
                let scores = &tile.scores[item.scores.clone()];
                let (in_eta, rest) = values[place.clone()].split_at_mut(1);
                let (in_loadings, others) = rest.split_at_mut(traits.len());
                let (mut sum, mut lead) = (in_eta[0].load(simd) * fading, [all(simd, 0.0); TILE]);
                for (pair, (scores, weights)) in scores[0].iter().zip(weights).enumerate() {
                    let first = scores[0].load(simd) * weights[0].load(simd);
                    let second = scores[1].load(simd) * weights[1].load(simd);
                    sum += first + second;
                    lead[pair] = first - second;
                }
                in_eta[0].store(sum);
                for (score, &k) in in_loadings.iter_mut().zip(traits) {
                    add_over_pairs(simd, (score, fading), &lead, &offsets[k]);
                }
                for (other, scores) in others.iter_mut().zip(&scores[1..]) {
                    let sum = inner(simd, scores.as_flattened(), weights.as_flattened());
                    other.store(other.load(simd).mul_add(fading, sum));
                }
            }
        })
    }

    /// Turns the sums into means, with the traits measured from zero and not from the centre.
    pub fn finish(&mut self, total: &Total, centre: &Centring) {
        let values = &mut self.values[..];
        dispatch!(level(), simd => {
            let share = all(simd, 1.0) / total.sum.load(simd);
            for (traits, place) in self.wanted.iter().zip(&self.places) {
                let (in_eta, rest) = values[place.clone()].split_at_mut(1);
                let (in_loadings, others) = rest.split_at_mut(traits.len());
                let mean = in_eta[0].load(simd) * share;
                in_eta[0].store(mean);
                for (score, &k) in in_loadings.iter_mut().zip(traits) {
                    score.store(mean.mul_add(centre.mean[k].load(simd), score.load(simd) * share));
                }
                for other in others {
                    other.store(other.load(simd) * share);
                }
            }
        })
    }
}
