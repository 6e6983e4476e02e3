//! Between two groups, the choice that allows for doubt about their means.
//!
//! Small shifts in many items can be traded against the second group's mean, so the best set is
//! only one of many that are nearly as good. A Gibbs sampler visits them, each as often as the
//! criterion says, and an item is kept if it is in most of them.

use std::collections::BTreeMap;

use rand::RngExt;

use super::form::Form;
use super::layout::Candidate;
use super::offers::Offer;
use super::prices::{Counts, Ledger, Prices};
use crate::Result;
use crate::kernel::stream;
use crate::models::logistic;
use crate::optimizers::Sweep;

/// While the sets are visited each difference costs this much less, so that doubtful items have
/// little say in the mean. An item needs odds that are higher to match, so one that stands alone
/// is judged just as the criterion would.
const LENIENCY: f64 = 3.2;
/// Differences that gain more deviance than this are a class apart. Glaring bias in some items is no
/// reason to expect slight bias in others.
const GLARING: f64 = 20.0;
/// Where two sets compete, neither has sure items, and yet one of them is needed. So the best set
/// stands if the sure items alone are this much worse by the criterion.
const MOST_LOSS: f64 = 10.0;
/// An item that is in this share of the sets is worth naming.
const FAIR_CHANCE: f64 = 0.25;
/// They give a chance to about 0.02.
const SWEEPS: usize = 200;
/// With more candidates the sweeps would take longer than the fit, and the means are in less doubt.
pub(super) const MOST_CANDIDATES: usize = 250;

struct Sampler<'a> {
    prices: &'a Prices<'a>,
    group: usize,
    candidates: &'a [Candidate],
    sweep: Sweep,
    /// For each candidate in the present set, whether it is glaring, and its kind.
    classes: Vec<Option<(usize, usize)>>,
    /// How many there are of each.
    counts: [Counts; 2],
    known_prices: BTreeMap<Counts, f64>,
}

impl Sampler<'_> {
    fn price(&mut self, counts: Counts) -> Result<f64> {
        if let Some(&price) = self.known_prices.get(&counts) {
            return Ok(price);
        }
        let price =
            self.prices.of_counts(0.0, counts)? - LENIENCY * counts.iter().sum::<usize>() as f64;
        self.known_prices.insert(counts, price);
        Ok(price)
    }

    /// Draws one candidate's part in the set anew, and returns its chance of being in.
    fn visit(&mut self, place: usize, uniform: f64) -> Result<f64> {
        let was_in = self.sweep.is_inside(place);
        if let Some((size, kind)) = self.classes[place].take() {
            self.counts[size][kind] -= 1;
        }
        let gain = self.sweep.change(place).abs();
        let size = usize::from(gain > GLARING);
        let kind = self.prices.kind(
            self.candidates[place],
            self.group,
            self.sweep.linear(place) > 0.0,
        ) as usize;
        let mut with = self.counts[size];
        with[kind] += 1;
        let cost = self.price(with)? - self.price(self.counts[size])?;
        let chance = logistic((gain - cost) / 2.0);
        let is_in = uniform < chance;
        if is_in {
            self.classes[place] = Some((size, kind));
            self.counts[size] = with;
        }
        if is_in != was_in {
            self.sweep.toggle(place);
        }
        Ok(chance)
    }
}

/// The set to keep, and the items on which sets that are about as good disagree.
#[derive(Debug)]
pub(super) struct Averaged {
    pub kept: Vec<usize>,
    pub doubtful: Vec<usize>,
}

/// From the `best` set of one group's candidates.
pub(super) fn averaged(
    form: &Form,
    best: &[usize],
    prices: &Prices,
    group: usize,
    candidates: &[Candidate],
) -> Result<Averaged> {
    let mut sampler = Sampler {
        prices,
        group,
        candidates,
        sweep: form.swept(best),
        classes: vec![None; candidates.len()],
        counts: Default::default(),
        known_prices: BTreeMap::new(),
    };
    // The user's seed must not decide what is flagged.
    let mut rng = stream(0, 0);
    let mut chances = vec![0.0; candidates.len()];
    for _ in 0..SWEEPS {
        for (place, chance) in chances.iter_mut().enumerate() {
            *chance += sampler.visit(place, rng.random())? / SWEEPS as f64;
        }
    }
    let score = |places: &[usize]| {
        let offer = Offer::of(form, places);
        prices.score(offer.deviance, &Ledger::default(), group, &offer.members)
    };
    let likely = likely(&chances, best, candidates);
    let is_rejected = score(&likely)? > score(best)? + MOST_LOSS;
    let is_doubtful = |place: &usize| !likely.contains(place) && chances[*place] > FAIR_CHANCE;
    let mut doubtful: Vec<usize> = (0..chances.len())
        .filter(is_doubtful)
        .map(|place| candidates[place].item)
        .collect();
    doubtful.dedup();
    // One item near the line is no news.
    if !is_rejected && best.iter().filter(|place| !likely.contains(place)).count() < 2 {
        doubtful.clear();
    }
    Ok(Averaged {
        kept: if is_rejected { best.to_vec() } else { likely },
        doubtful,
    })
}

/// A shift and a slope can stand in for each other, so their item may be sure where neither is. It
/// then keeps what it has in the `best` set.
fn likely(chances: &[f64], best: &[usize], candidates: &[Candidate]) -> Vec<usize> {
    let least = logistic(LENIENCY / 2.0);
    let places: Vec<usize> = (0..chances.len()).collect();
    let mut kept = Vec::new();
    for own in places.chunk_by(|&a, &b| candidates[a].item == candidates[b].item) {
        let before = kept.len();
        kept.extend(own.iter().filter(|&&place| chances[place] >= least));
        if kept.len() == before && own.iter().map(|&place| chances[place]).sum::<f64>() >= 1.0 {
            kept.extend(own.iter().filter(|place| best.contains(place)));
        }
    }
    kept
}
