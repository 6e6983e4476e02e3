//! What is worked out once at the persons' centres, from which their points are measured.

use fearless_simd::{dispatch, prelude::*};

use super::centring::{Centring, Prior, away_from};
use super::items::{Answers, Items, Shape};
use super::product::Product;
use super::{Each, PERSONS, all, guessing, logits, softmax};
use crate::kernel::level;
use crate::kernel::math::ln;

#[derive(Debug)]
pub struct Anchors {
    pub(super) of_items: Vec<Each>,
    /// The centre less the prior's mean, in the prior's standard deviations.
    pub(super) whitened: Vec<Each>,
    /// The part of the log-likelihood that all of a person's points share.
    pub log_shared: [f64; PERSONS],
}

impl Anchors {
    pub fn new(items: &Items, traits: usize) -> Self {
        Self {
            of_items: vec![Each::default(); items.n_anchors()],
            whitened: vec![Each::default(); traits],
            log_shared: [0.0; PERSONS],
        }
    }

    /// Evaluates the items and the prior at the persons' centres.
    pub fn set(&mut self, items: &Items, answers: &[Answers], prior: &Prior, centre: &Centring) {
        let traits = self.whitened.len();
        let (rest, exponent) = dispatch!(level(), simd => {
            let mut product = Product::one(simd);
            for (item, answers) in items.list.iter().zip(answers) {
                let (answers, categories) = (answers.load(simd), items.categories(item));
                let eta = items.eta(simd, item, &centre.mean);
                let anchors = &mut self.of_items[item.anchors.clone()];
                product.value *= match item.shape {
                    Shape::Binary => logits::anchor_binary(simd, answers, categories, eta, anchors),
                    Shape::Graded => logits::anchor_graded(simd, answers, categories, eta, anchors),
                    Shape::Guessing { chance } => guessing::anchor(simd, answers, (categories, chance), eta, anchors),
                    Shape::Softmax { .. } => softmax::anchor(simd, answers, categories, eta, anchors),
                };
                product.rescale();
            }
            let mut log_prior = all(simd, 0.0);
            for (k, row) in prior.whitener.chunks_exact(traits).enumerate() {
                let white = away_from(simd, &centre.mean, &prior.mean, &row[..=k]);
                self.whitened[k].store(white);
                log_prior = white.mul_add(white * -0.5, log_prior);
                // The root's diagonal is the volume that the points fill.
                product.value *= centre.root[k * traits + k].load(simd);
                product.rescale();
            }
            ((log_prior + ln::<f32, _>(simd, product.value)).to_array(), product.exponent.to_array())
        });
        // A long test's log-likelihood has more digits than `f32`.
        self.log_shared = std::array::from_fn(|person| {
            f64::from(rest[person]) + f64::from(exponent[person]) * std::f64::consts::LN_2
        });
    }
}
