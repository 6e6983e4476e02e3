//! Which trait is which of a key's scales.

use nalgebra::DMatrix;

use crate::Parameters;
use crate::data::{Key, Sign};
use crate::kernel::small::arg_max;
use crate::models::{GENERAL, Tiers};
use crate::rotation::assign;

/// A trait takes a scale's name only if it is the main trait of this share of the scale's items.
const LEAST_SHARE: f64 = 1.0 / 3.0;
/// That share must also be this many times the trait's share of the other scales' items. Traits that
/// cut across the scales are named after none.
const LEAST_CONTRAST: f64 = 1.5;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Keying {
    pub key: Key,
    /// The scales that each trait stands for, with the one that sets its sign first.
    pub scales: Vec<Vec<usize>>,
    /// The trait that stands for each scale. Of several, it is the closest.
    pub homes: Vec<Option<usize>>,
}

/// How each scale's items are spread over the traits, with a row for each scale.
struct Overlap {
    /// The items whose main trait it is.
    counts: DMatrix<f64>,
    /// The mean squared loading.
    strengths: DMatrix<f64>,
}

impl Overlap {
    fn new(key: &Key, parameters: &Parameters, general: &[usize]) -> Self {
        let (loadings, clusters) = (
            parameters.standardised_loadings(),
            parameters.narrow_clusters(),
        );
        let mut counts = DMatrix::zeros(key.scales().len(), parameters.n_traits());
        let mut strengths = counts.clone();
        for scale in 0..key.scales().len() {
            let members = key.members(scale, parameters.items());
            for &(item, _) in &members {
                for k in (0..parameters.n_traits()).filter(|k| !general.contains(k)) {
                    counts[(scale, k)] += f64::from(clusters[item] == Some(k));
                    strengths[(scale, k)] += loadings[(item, k)].powi(2) / members.len() as f64;
                }
            }
        }
        Self { counts, strengths }
    }

    /// The share of a scale's items that have this main trait.
    fn share_of_scale(&self, scale: usize, k: usize) -> f64 {
        self.counts[(scale, k)] / self.counts.row(scale).sum().max(1.0)
    }

    /// Whether a trait has clearly more of this scale than of the others.
    fn stands_out(&self, scale: usize, k: usize) -> bool {
        let on_trait = self.counts.column(k).sum() - self.counts[(scale, k)];
        let in_all = self.counts.sum() - self.counts.row(scale).sum();
        self.share_of_scale(scale, k) >= LEAST_CONTRAST * on_trait / in_all.max(1.0)
    }
}

impl Keying {
    /// For a key whose scales all have items among these.
    pub fn new(key: Key, parameters: &Parameters) -> Self {
        let overlap = Overlap::new(&key, parameters, &Tiers::general_traits(parameters));
        let mut keying = Self {
            scales: vec![Vec::new(); parameters.n_traits()],
            homes: vec![None; key.scales().len()],
            key,
        };
        for (k, name) in parameters.given_trait_names().iter().enumerate() {
            if let Some(scale) = keying.key.scales().iter().position(|scale| scale == name) {
                keying.join(scale, k);
            }
        }
        keying.pair_off(&overlap);
        keying.add_merged_scales(&overlap);
        keying.add_split_scales(&overlap);
        keying
    }

    fn join(&mut self, scale: usize, k: usize) {
        self.scales[k].push(scale);
        self.homes[scale].get_or_insert(k);
    }

    /// Gives as many scales as it can a trait of their own.
    fn pair_off(&mut self, overlap: &Overlap) {
        let (n_scales, n_traits) = overlap.counts.shape();
        let can_pair = |scale: usize, k: usize| {
            scale < n_scales
                && k < n_traits
                && self.homes[scale].is_none()
                && self.scales[k].is_empty()
                && overlap.share_of_scale(scale, k) >= LEAST_SHARE
                && overlap.stands_out(scale, k)
        };
        let size = n_scales.max(n_traits);
        let cost = DMatrix::from_fn(size, size, |scale, k| {
            if can_pair(scale, k) {
                -overlap.strengths[(scale, k)]
            } else {
                0.0
            }
        });
        for (scale, k) in assign(&cost).into_iter().enumerate() {
            if cost[(scale, k)] < 0.0 {
                self.join(scale, k);
            }
        }
    }

    /// A scale that is left shares the trait that has most of its items.
    fn add_merged_scales(&mut self, overlap: &Overlap) {
        for scale in 0..self.homes.len() {
            let k = arg_max(overlap.counts.row(scale).iter().copied());
            if self.homes[scale].is_none() && overlap.share_of_scale(scale, k) > 0.5 {
                self.join(scale, k);
            }
        }
    }

    /// A trait that is left is a further part of the scale that most of its items are in.
    fn add_split_scales(&mut self, overlap: &Overlap) {
        for (k, counts) in overlap.counts.column_iter().enumerate() {
            let scale = arg_max(counts.iter().copied());
            if self.scales[k].is_empty()
                && counts[scale] > counts.sum() / 2.0
                && overlap.stands_out(scale, k)
            {
                self.join(scale, k);
            }
        }
    }

    /// The traits in the key's order: general ones first, and those of no scale last.
    pub fn order(&self, general: &[usize]) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.scales.len()).collect();
        order.sort_by_key(|&k| {
            let scale = self.scales[k].first().copied();
            let is_home = scale.is_some_and(|scale| self.homes[scale] == Some(k));
            (!general.contains(&k), scale.unwrap_or(usize::MAX), !is_home)
        });
        order
    }

    /// How far a trait's loadings agree with the key's signs, if it has any for that trait.
    pub fn agreement(&self, k: usize, parameters: &Parameters, is_general: bool) -> Option<f64> {
        let scales = if is_general {
            (0..self.homes.len()).collect()
        } else {
            vec![*self.scales[k].first()?]
        };
        let loadings = parameters.standardised_loadings();
        let vote = |(item, sign): (usize, Option<Sign>)| Some(sign?.factor() * loadings[(item, k)]);
        let members = scales
            .into_iter()
            .flat_map(|scale| self.key.members(scale, parameters.items()));
        members.filter_map(vote).reduce(|sum, vote| sum + vote)
    }

    /// The same, once trait k is the old trait `order[k]`.
    pub fn reordered(self, order: &[usize]) -> Self {
        let new = |old: &Option<usize>| order.iter().position(|k| Some(*k) == *old);
        Self {
            scales: order.iter().map(|&old| self.scales[old].clone()).collect(),
            homes: self.homes.iter().map(new).collect(),
            key: self.key,
        }
    }

    /// A different name for each trait. One that stands for no scale keeps any `given` name.
    pub fn names(&self, given: &[String], general: &[usize]) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for (k, scales) in self.scales.iter().enumerate() {
            let own: Vec<&str> = scales
                .iter()
                .map(|&scale| &self.key.scales()[scale][..])
                .collect();
            let name = match given.get(k) {
                _ if !own.is_empty() => own.join(" + "),
                Some(name) => name.clone(),
                None if general.contains(&k) => GENERAL.to_owned(),
                None => format!("T{}", k + 1),
            };
            let mut unique = name.clone();
            let mut part = 1;
            while names.contains(&unique) {
                part += 1;
                unique = format!("{name} ({part})");
            }
            names.push(unique);
        }
        names
    }
}
