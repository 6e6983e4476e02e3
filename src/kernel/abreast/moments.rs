//! The moments of each person's posterior.

use fearless_simd::{dispatch, prelude::*};

use super::centring::Centring;
use super::tile::{Tile, Total};
use super::{Each, TILE, add_over_pairs, all};
use crate::kernel::level;
use crate::kernel::small::packed;

/// The lower triangle, row by row, of E[x x'] for x = (1, theta).
#[derive(Debug)]
pub struct PersonMoments(pub(super) Vec<Each>);

impl PersonMoments {
    pub fn new(traits: usize) -> Self {
        Self(vec![Each::default(); packed(traits + 1, 0)])
    }

    pub fn clear(&mut self) {
        self.0.fill(Each::default());
    }

    /// Adds a tile that `total` has just taken.
    pub fn add(&mut self, tile: &Tile, total: &Total) {
        let moments = &mut self.0[..];
        dispatch!(level(), simd => {
            let fading = total.fading.load(simd);
            let (mut both, mut lead) = ([all(simd, 0.0); TILE], [all(simd, 0.0); TILE]);
            for (pair, [first, second]) in tile.weights.iter().enumerate() {
                both[pair] = first.load(simd) + second.load(simd);
                lead[pair] = first.load(simd) - second.load(simd);
            }
            for (k, own) in tile.offsets.iter().enumerate() {
                let row = &mut moments[packed(k + 1, 0)..][..k + 2];
                add_over_pairs(simd, (&mut row[0], fading), &lead, own);
                let mut weighted = both;
                for (weighted, own) in weighted.iter_mut().zip(own) {
                    *weighted *= own.load(simd);
                }
                for (sum, other) in row[1..].iter_mut().zip(&tile.offsets) {
                    add_over_pairs(simd, (sum, fading), &weighted, other);
                }
            }
        })
    }

    /// Turns sums around each person's centre into means around zero.
    pub fn finish(&mut self, total: &Total, centre: &Centring) {
        let moments = &mut self.0[..];
        dispatch!(level(), simd => {
            let share = all(simd, 1.0) / total.sum.load(simd);
            moments[0].store(all(simd, 1.0));
            for (k, own_centre) in centre.mean.iter().enumerate() {
                let own_offset = moments[packed(k + 1, 0)].load(simd) * share;
                moments[packed(k + 1, 0)].store(own_offset + own_centre.load(simd));
                for (l, other_centre) in centre.mean[..=k].iter().enumerate() {
                    let other_mean = moments[packed(l + 1, 0)].load(simd);
                    let moment = &mut moments[packed(k + 1, l + 1)];
                    let partly = own_offset.mul_add(other_centre.load(simd), moment.load(simd) * share);
                    moment.store(other_mean.mul_add(own_centre.load(simd), partly));
                }
            }
        })
    }
}
