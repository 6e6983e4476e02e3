//! A sparse factor model of the correlations, from which a fit starts.

use nalgebra::DMatrix;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::{Correlations, least_squares, normal};
use crate::kernel::Stream;
use crate::kernel::small::arg_max;
use crate::models::{Entry, Pattern, required_loadings};
use crate::optimizers::{Local, best_subsets};

/// The precision of a prior on standardised loadings, which keeps thin data from running away.
pub(super) const RIDGE: f64 = 4.0;
/// The largest share of an item's latent variance that the traits may explain.
pub(super) const MOST_COMMUNALITY: f64 = 0.95;
/// A sketch is done when a sweep moves nothing further than this. The fit that follows does the
/// rest.
pub(super) const SETTLED: f64 = 0.005;
pub(super) const MOST_SWEEPS: usize = 30;

/// Standardised loadings and trait correlations.
#[derive(Clone, Debug)]
pub struct Sketch {
    pub loadings: DMatrix<f64>,
    pub correlation: DMatrix<f64>,
    /// The deviance, up to a constant, plus the prices paid for loadings.
    pub cost: f64,
}

/// What a sketch has to obey.
#[derive(Clone, Copy, Debug)]
pub struct Terms<'a> {
    /// Its fixed values are standardised loadings.
    pub pattern: &'a Pattern,
    pub correlated: bool,
    /// The price of each penalised loading beyond an item's first loading.
    pub price: f64,
}

impl Sketch {
    pub fn new(loadings: DMatrix<f64>, correlation: DMatrix<f64>) -> Self {
        Self {
            loadings,
            correlation,
            cost: f64::INFINITY,
        }
    }

    pub fn independent(loadings: DMatrix<f64>) -> Self {
        let traits = loadings.ncols();
        Self::new(loadings, DMatrix::identity(traits, traits))
    }

    /// The nearest optimum, with each item's penalised loadings chosen.
    ///
    /// The normal likelihood ranks patterns much as the item response model does, but it needs a
    /// complete table and a free scale. Least squares serves the rest.
    pub fn refined(self, correlations: &Correlations, terms: Terms) -> Self {
        let has_free_scale = terms
            .pattern
            .count(|entry| entry.is_fixed() && entry != Entry::ZERO)
            == 0;
        if correlations.is_complete && has_free_scale {
            normal::refine(self, correlations, terms)
        } else {
            least_squares::refine(self, correlations, terms)
        }
    }

    /// The trait on which each item has its largest loading.
    pub fn main_traits(&self) -> Vec<usize> {
        self.loadings
            .row_iter()
            .map(|row| arg_max(row.iter().map(|a| a.abs())))
            .collect()
    }

    /// This sketch with two traits swapped among the items that were seen with a random few.
    ///
    /// Booklets that barely overlap can each be right, and yet disagree about which trait is which.
    /// No change of one item mends that. It is `None` where every pair of items was seen.
    pub fn relabelled(&self, correlations: &Correlations, rng: &mut Stream) -> Option<Self> {
        /// The region takes up to this many steps, of which this share narrow it and the rest widen
        /// it.
        const MOST_STEPS: usize = 5;
        const NARROWING: f64 = 0.3;
        let (items, traits) = self.loadings.shape();
        let first = rng.random_range(0..items);
        let mut inside: Vec<bool> = (0..items)
            .map(|other| correlations.is_seen(first, other))
            .collect();
        if traits < 2 || !inside.contains(&false) {
            return None;
        }
        for _ in 0..rng.random_range(0..=MOST_STEPS) {
            let narrows = rng.random_bool(NARROWING);
            let centre = (0..items).filter(|&item| inside[item]).choose(rng)?;
            for (other, inside) in inside.iter_mut().enumerate() {
                let seen = correlations.is_seen(centre, other);
                *inside = if narrows {
                    *inside && seen
                } else {
                    *inside || seen
                };
            }
        }
        let mut swapped = self.clone();
        let pair = rand::seq::index::sample(rng, traits, 2);
        for item in (0..items).filter(|&item| inside[item]) {
            swapped
                .loadings
                .swap((item, pair.index(0)), (item, pair.index(1)));
        }
        Some(swapped)
    }
}

/// What loadings that would explain this share of an item's variance are multiplied by, to stay in
/// bounds.
pub(super) fn shrinkage(communality: f64) -> f64 {
    (MOST_COMMUNALITY / communality.max(MOST_COMMUNALITY)).sqrt()
}

/// An item's best loadings on a quadratic model of its deviance, and the price that it pays for
/// them.
pub(super) fn best_row(local: &Local, entries: &[Entry], price: f64) -> (Vec<f64>, f64) {
    let mut profile = local.profile(entries, RIDGE);
    let mut paid = 0.0;
    if entries.contains(&Entry::Penalised) {
        let required = required_loadings(entries);
        let bill = |size: usize| {
            if size > required {
                price * (size - required) as f64
            } else {
                0.0
            }
        };
        let subsets = best_subsets(profile.sweep.clone(), price / 2.0)
            .into_iter()
            .skip(required);
        if let Some(best) = subsets.min_by(|a, b| {
            (a.deviance + bill(a.members.len())).total_cmp(&(b.deviance + bill(b.members.len())))
        }) {
            for &member in &best.members {
                profile.sweep.toggle(member);
            }
            paid = bill(best.members.len());
        }
    }
    (profile.complete(&local.at), paid)
}
