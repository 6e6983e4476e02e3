//! The best number of traits, and the broader and narrower levels beside it.

use super::ladder::{Rung, main_traits, sizes};
use crate::kernel::small::arg_max;
use crate::rotation::Simplicity;

/// A scale has at least this many items.
const FEWEST_ITEMS: usize = 2;
/// A model whose chi-square over df is below this leaves too little for many more traits.
const NEARLY_FITS: f64 = 1.2;
/// Oblimin has a few local optima, which differ in just the traits that are in doubt.
const OBLIMIN_STARTS: usize = 3;
const MOST_LEVELS: usize = 3;
/// Another level is offered only if it has this share of the best one's clarity.
const LEAST_CLARITY: f64 = 0.25;
/// Two levels differ by at least this factor in their number of traits. Closer ones say the same.
const LEAST_RATIO: f64 = 1.15;

/// One way to divide a test into scales.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Level {
    /// The number of traits.
    pub traits: usize,
    /// Each item's main trait in a rotated factor analysis, with the traits in the order of their
    /// first items. [`explore`](crate::explore) may place a doubtful item otherwise.
    pub clusters: Vec<usize>,
    /// For each trait, the trait of the next broader level that has most of its items. It is empty
    /// at the broadest level.
    pub parents: Vec<usize>,
}

/// A number of traits that divides the test into scales.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub rung: &'a Rung,
    /// The effective number of its scales.
    scales: f64,
}

impl<'a> Candidate<'a> {
    /// It is `None` unless the last trait stands out, and every trait makes a scale.
    ///
    /// One trait is no candidate, because it stands out most wherever traits correlate.
    pub fn new(rung: &'a Rung) -> Option<Self> {
        let traits = rung.traits();
        if traits < 2 || !rung.stands_out() || smallest_scale(&rung.main_traits, traits) < FEWEST_ITEMS {
            return None;
        }
        // Equamax hands items even to a trait that is only a way of answering. Oblimin does not.
        let unforced = main_traits(&rung.dense, &Simplicity::Oblimin(0.0), OBLIMIN_STARTS);
        let has_only_scales = smallest_scale(&unforced, traits) >= FEWEST_ITEMS;
        has_only_scales.then(|| Self { rung, scales: effective_scales(&sizes(&unforced, traits)) })
    }

    /// How many times its last trait outshines that of every finer candidate, and the bar, times its scales.
    ///
    /// That factor favours the finer of two levels, because too few traits do more harm than too many.
    pub fn clarity(self, all: &[Self]) -> f64 {
        let finer = all.iter().filter(|other| other.rung.traits() > self.rung.traits());
        self.scales * self.rung.prominence
            / finer.map(|other| other.rung.prominence).fold(self.rung.bar, f64::max)
    }

    /// Whether it is only a step on the way to the next number of traits.
    fn is_step(self, all: &[Self]) -> bool {
        let next = all.iter().find(|other| other.rung.traits() == self.rung.traits() + 1);
        next.is_some_and(|next| next.rung.prominence > self.rung.prominence)
    }
}

fn smallest_scale(main_traits: &[usize], traits: usize) -> usize {
    sizes(main_traits, traits).into_iter().min().unwrap_or(usize::MAX)
}

/// The inverse of Simpson's index. A pair of items that splits off a long scale adds little to it.
fn effective_scales(sizes: &[usize]) -> f64 {
    let items = sizes.iter().sum::<usize>() as f64;
    sizes.iter().map(|&size| (size as f64 / items).powi(2)).sum::<f64>().recip()
}

/// Whether a candidate may lie at this rung or a little above it.
///
/// Among many traits that are alike, none stands out until the last. So it is promise enough that
/// the scales have items to spare, and that the model does not fit yet.
pub(super) fn is_promising(rung: &Rung) -> bool {
    let may_miss = rung.model_error() > NEARLY_FITS;
    rung.traits() == 0
        || rung.stands_out()
        || (may_miss && smallest_scale(&rung.main_traits, rung.traits()) > FEWEST_ITEMS)
}

/// The clearest candidate, followed by the other levels that are worth offering.
pub(super) fn offered<'a>(candidates: &[Candidate<'a>]) -> Vec<&'a Rung> {
    let mut by_clarity = candidates.to_vec();
    by_clarity.sort_by(|a, b| b.clarity(candidates).total_cmp(&a.clarity(candidates)));
    let Some((best, others)) = by_clarity.split_first() else { return Vec::new() };
    let least = LEAST_CLARITY * best.clarity(candidates);
    let mut chosen = vec![best.rung];
    for other in others.iter().filter(|other| other.clarity(candidates) > least && !other.is_step(candidates))
    {
        let is_apart =
            |rung: &&Rung| (other.rung.traits() as f64 / rung.traits() as f64).ln().abs() > LEAST_RATIO.ln();
        if chosen.len() < MOST_LEVELS && chosen.iter().all(is_apart) {
            chosen.push(other.rung);
        }
    }
    chosen
}

/// These rungs as levels, from the broadest.
pub(super) fn nested(mut rungs: Vec<&Rung>) -> Vec<Level> {
    rungs.sort_by_key(|rung| rung.traits());
    let mut levels: Vec<Level> = Vec::new();
    for rung in rungs {
        let clusters = in_order_of_first_items(&rung.main_traits);
        let parents = levels.last().map(|broader| parents(&clusters, rung.traits(), broader));
        levels.push(Level { traits: rung.traits(), clusters, parents: parents.unwrap_or_default() });
    }
    levels
}

fn in_order_of_first_items(main_traits: &[usize]) -> Vec<usize> {
    let mut order = Vec::new();
    let renumber = |main: &usize| {
        order.iter().position(|known| known == main).unwrap_or_else(|| {
            order.push(*main);
            order.len() - 1
        })
    };
    main_traits.iter().map(renumber).collect()
}

fn parents(clusters: &[usize], traits: usize, broader: &Level) -> Vec<usize> {
    let mut shared = vec![vec![0.0; broader.traits]; traits];
    for (&own, &parent) in clusters.iter().zip(&broader.clusters) {
        shared[own][parent] += 1.0;
    }
    shared.into_iter().map(arg_max).collect()
}
