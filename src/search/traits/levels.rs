//! The best number of traits, and the broader and narrower levels beside it.

use super::ladder::{Rung, main_traits, sizes};
use crate::engine::Problem;
use crate::kernel::small::arg_max;
use crate::rotation::Simplicity;

/// A scale has at least this many items.
const FEWEST_ITEMS: usize = 2;
/// A model whose chi-square over df is below this leaves too little for many more traits.
const NEARLY_FITS: f64 = 1.2;
/// Among many traits a rotation leaves a stray one by luck, which should not clear the way for a
/// broader level.
const TRAITS_PER_STRAY: usize = 10;
const MOST_LEVELS: usize = 3;
/// One trait is offered as the broadest level if it is this many times as prominent as any other.
const GENERAL_TRAIT: f64 = 10.0;
/// A level that a finer one outshines is still offered if it has this share of the best one's
/// clarity.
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
    /// at the broadest level. Levels need not nest exactly.
    pub parents: Vec<usize>,
}

/// A number of traits whose last stands out, and of which all or nearly all make scales.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub rung: &'a Rung,
    division: Division,
}

/// How a rung's traits divide the items.
#[derive(Clone, Copy, Debug)]
struct Division {
    /// The effective number of scales.
    scales: f64,
    /// The traits with too few items to be one.
    strays: usize,
}

impl Division {
    fn of(rung: &Rung) -> Self {
        let strays = |sizes: &[usize]| sizes.iter().filter(|&&size| size < FEWEST_ITEMS).count();
        // Equamax hands items even to a trait that is only a way of answering. Oblimin does not.
        let even = sizes(&rung.main_traits, rung.traits());
        let unforced = sizes(
            &main_traits(rung.dense.loadings.clone(), &Simplicity::Oblimin(0.0)),
            rung.traits(),
        );
        Self {
            scales: effective_scales(&unforced),
            strays: strays(&even).max(strays(&unforced)),
        }
    }
}

impl<'a> Candidate<'a> {
    /// One trait is no candidate, because it stands out most wherever traits correlate.
    pub fn new(rung: &'a Rung) -> Option<Self> {
        let division = (rung.traits() > 1 && rung.stands_out()).then(|| Division::of(rung))?;
        (division.strays <= rung.traits() / TRAITS_PER_STRAY).then_some(Self { rung, division })
    }

    /// How many times its last trait outshines that of every finer candidate, and the bar, times
    /// its scales. That factor favours the finer of two levels, because too few traits do more harm
    /// than too many.
    ///
    /// A candidate with a stray trait is no level, and has none.
    pub fn clarity(self, all: &[Self]) -> Option<f64> {
        let finer = all
            .iter()
            .filter(|other| other.rung.traits() > self.rung.traits());
        let rival = finer
            .map(|other| other.rung.prominence)
            .fold(self.rung.bar, f64::max);
        (self.division.strays == 0).then(|| self.division.scales * self.rung.prominence / rival)
    }

    /// Whether it is only a step on the way to the next number of traits.
    fn is_step(self, all: &[Self]) -> bool {
        let next = all
            .iter()
            .find(|other| other.rung.traits() == self.rung.traits() + 1);
        next.is_some_and(|next| next.rung.prominence > self.rung.prominence)
    }
}

/// The inverse of Simpson's index. A pair of items that splits off a long scale adds little to it.
fn effective_scales(sizes: &[usize]) -> f64 {
    let items = sizes.iter().sum::<usize>() as f64;
    sizes
        .iter()
        .map(|&size| (size as f64 / items).powi(2))
        .sum::<f64>()
        .recip()
}

/// Whether a candidate may lie at this rung or a little above it.
///
/// Among many traits that are alike, none stands out until the last. So it is promise enough that
/// the model does not fit yet, if the scales have items to spare or no lower rung has stood out.
pub(super) fn is_promising(rung: &Rung, has_lower: bool) -> bool {
    let smallest = sizes(&rung.main_traits, rung.traits())
        .into_iter()
        .min()
        .unwrap_or(0);
    let may_hide_more = rung.model_error() > NEARLY_FITS && (smallest > FEWEST_ITEMS || !has_lower);
    rung.traits() == 0 || (smallest >= FEWEST_ITEMS && (rung.stands_out() || may_hide_more))
}

/// The level to fall back on where no rung with several traits stands out, as in very thin data.
///
/// It is the first rung that fits, if its traits make scales. Failing that, it is one trait.
fn fallback<'a>(rungs: &[&'a Rung]) -> Option<&'a Rung> {
    let one = rungs.iter().copied().find(|rung| rung.traits() == 1);
    let first_fitting = rungs.iter().copied().find(|rung| rung.fits());
    match first_fitting {
        Some(rung) if rung.traits() == 0 => one.filter(|one| one.stands_out()),
        Some(rung)
            if rung.traits() > 1 && rung.misfit.is_some() && Division::of(rung).strays == 0 =>
        {
            Some(rung)
        }
        _ => one,
    }
}

/// The best of the `rungs`, followed by the other levels that are worth offering.
pub(super) fn offered<'a>(candidates: &[Candidate<'a>], rungs: &[&'a Rung]) -> Vec<&'a Rung> {
    let with_clarity =
        |&candidate: &Candidate<'a>| Some((candidate, candidate.clarity(candidates)?));
    let mut levels: Vec<_> = candidates.iter().filter_map(with_clarity).collect();
    levels.sort_by(|a, b| b.1.total_cmp(&a.1));
    let Some(((best, highest), others)) = levels.split_first() else {
        return Vec::from_iter(fallback(rungs));
    };
    let mut chosen = vec![best.rung];
    for (other, clarity) in others {
        let is_apart = |rung: &&Rung| {
            (other.rung.traits() as f64 / rung.traits() as f64)
                .ln()
                .abs()
                > LEAST_RATIO.ln()
        };
        let outshines_finer = *clarity > other.division.scales;
        let is_clear =
            outshines_finer || (*clarity > LEAST_CLARITY * highest && !other.is_step(candidates));
        if chosen.len() < MOST_LEVELS && is_clear && chosen.iter().all(is_apart) {
            chosen.push(other.rung);
        }
    }
    let brightest = candidates
        .iter()
        .map(|candidate| candidate.rung.prominence)
        .fold(0.0, f64::max);
    let general = rungs
        .iter()
        .find(|rung| rung.traits() == 1 && rung.prominence > GENERAL_TRAIT * brightest);
    chosen.extend(general.filter(|_| chosen.len() < MOST_LEVELS));
    chosen
}

/// These rungs as levels, from the broadest.
pub(super) fn nested(mut rungs: Vec<&Rung>, problem: &Problem) -> Vec<Level> {
    rungs.sort_by_key(|rung| rung.traits());
    let mut levels: Vec<Level> = Vec::new();
    for rung in rungs {
        let clusters = in_order_of_first_items(&rung.whole_main_traits(problem));
        let parents = levels
            .last()
            .map(|broader| parents(&clusters, rung.traits(), broader));
        levels.push(Level {
            traits: rung.traits(),
            clusters,
            parents: parents.unwrap_or_default(),
        });
    }
    levels
}

fn in_order_of_first_items(main_traits: &[usize]) -> Vec<usize> {
    let mut order = Vec::new();
    let renumber = |main: &usize| {
        order
            .iter()
            .position(|known| known == main)
            .unwrap_or_else(|| {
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
