//! A maximum exposure rate, by opening only a part of the bank to each test.
//!
//! That part is one of many forms, each of which meets the blueprint, and further items by lot. The
//! lots bring each item's chance of being open up to the rate. No answer affects that chance, so it
//! bounds the item's exposure at every level of ability.

use super::Rules;
use super::blueprint::{Completion, Constraints, Draft, ItemSet};
use crate::kernel::mix;
use crate::progress::Monitor;
use crate::{Error, Result};

/// There are so many forms that an item at the limit is in this many, within the bounds below. One
/// form more or less is then 1% of the rate.
const FORMS_AT_THE_LIMIT: f64 = 100.0;
/// Fewer forms would give a test with no room to spare few variants, and more take long to build.
const FEWEST_FORMS: usize = 500;
const MOST_FORMS: usize = 10_000;
/// Items cannot be dealt quite evenly, so one may be in this many forms more than the rate allows.
const LEEWAY: usize = 2;
/// A quota is blamed for a rate if its items are used this many times as often as the bank's.
const SCARCE: f64 = 1.1;

/// The parts of the bank that tests may use.
#[derive(Debug)]
pub(super) struct Pools {
    forms: Vec<Vec<usize>>,
    /// The item that draws the lot for each: itself, or the first of its passage.
    leaders: Vec<usize>,
    /// Each item is open if its luck is below this, or if it is in the form.
    thresholds: Vec<u64>,
}

/// One test's part of the bank.
#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub open: ItemSet,
    /// Open items that meet the blueprint.
    pub form: Vec<usize>,
}

impl Pools {
    pub fn new(
        rules: &Rules,
        constraints: &Constraints,
        rate: f64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let count = ((FORMS_AT_THE_LIMIT / rate) as usize).clamp(FEWEST_FORMS, MOST_FORMS);
        let mut dealer = Dealer::new(rules, constraints);
        let mut forms = Vec::with_capacity(count);
        for done in 0..count {
            monitor.report("dealing items into forms", done, Some(count))?;
            let allowed = (rate * (done + 1) as f64).ceil() as usize;
            forms.push(dealer.deal(allowed, done as u64));
            if dealer.most_uses() > (rate * count as f64).round() as usize + LEEWAY {
                return Err(dealer.refusal(rate, forms.len()));
            }
        }
        let threshold = |&leader: &usize| {
            let in_form = dealer.uses[leader] as f64 / count as f64;
            let by_lot = (rate - in_form).max(0.0) / (1.0 - in_form.min(rate));
            (by_lot * u64::MAX as f64) as u64
        };
        Ok(Self {
            thresholds: dealer.leaders.iter().map(threshold).collect(),
            leaders: dealer.leaders,
            forms,
        })
    }

    fn luck(&self, seed: u64, item: usize) -> u64 {
        mix(seed, self.leaders[item] as u64)
    }

    pub fn draw(&self, constraints: &Constraints, seed: u64) -> Pool {
        let n_items = self.leaders.len();
        let form = &self.forms[(mix(seed, n_items as u64) % self.forms.len() as u64) as usize];
        let lucky = (0..n_items).filter(|&item| self.luck(seed, item) < self.thresholds[item]);
        let passages = form.iter().filter_map(|&item| constraints.passage_of(item));
        let with_form = form.iter().chain(passages.flat_map(|each| &each.items));
        Pool {
            open: ItemSet::of(n_items, lucky.chain(with_form.copied())),
            form: form.clone(),
        }
    }

    /// The items that are not open, in the order in which a test that needs more gets them.
    pub fn reserves(&self, pool: &Pool, seed: u64) -> Vec<usize> {
        let mut closed: Vec<usize> = (0..self.leaders.len()).collect();
        closed.retain(|&item| !pool.open.contains(item));
        closed.sort_by_cached_key(|&item| self.luck(seed, item));
        closed
    }
}

/// Makes one form after another, each from the items that the earlier ones used least.
struct Dealer<'a> {
    rules: &'a Rules,
    blank: Draft<'a>,
    leaders: Vec<usize>,
    /// The number of forms that each leader is in, itself or by its passage.
    uses: Vec<usize>,
}

impl<'a> Dealer<'a> {
    fn new(rules: &'a Rules, constraints: &'a Constraints) -> Self {
        let n_items = constraints.n_items();
        let leader = |item| constraints.passage_of(item).map_or(item, |p| p.items[0]);
        let mut blank = Draft::new(constraints, ItemSet::all(n_items));
        blank.areas[Constraints::WHOLE_TEST].narrow(rules.usual_length, usize::MAX);
        Self {
            rules,
            blank,
            leaders: (0..n_items).map(leader).collect(),
            uses: vec![0; n_items],
        }
    }

    fn uses_of(&self, item: usize) -> usize {
        self.uses[self.leaders[item]]
    }

    fn most_uses(&self) -> usize {
        self.uses.iter().copied().max().unwrap_or(0)
    }

    /// A form after which, if that can be, no item is in more than `allowed`.
    fn deal(&mut self, allowed: usize, seed: u64) -> Vec<usize> {
        let mut by_use: Vec<usize> = (0..self.leaders.len()).collect();
        by_use
            .sort_by_cached_key(|&item| (self.uses_of(item), mix(seed, self.leaders[item] as u64)));
        let form = self.form_of_rested(&by_use, allowed);
        let form = form.or_else(|| self.blank.complete(&by_use).found());
        let form = form.unwrap_or_else(|| self.rules.some_test.clone());
        let leaders = form.iter().map(|&item| self.leaders[item]);
        for leader in ItemSet::of(self.leaders.len(), leaders).iter() {
            self.uses[leader] += 1;
        }
        form
    }

    /// A form without the most used items, if one is easy to find. It passes `allowed` by little.
    fn form_of_rested(&self, by_use: &[usize], allowed: usize) -> Option<Vec<usize>> {
        let mut excess = 0;
        loop {
            let rested = by_use.partition_point(|&item| self.uses_of(item) < allowed + excess);
            let mut draft = self.blank.clone();
            draft.open.remove(&by_use[rested..]);
            match draft.complete_quickly(by_use) {
                Completion::Impossible if rested < by_use.len() => excess = 2 * excess + 1,
                completion => return completion.found(),
            }
        }
    }

    /// Says what rate is within reach, and which quota or length is short of items.
    fn refusal(&self, rate: f64, forms: usize) -> Error {
        let blueprint = &self.rules.options.blueprint;
        let mean_uses = |items: &[usize]| {
            let uses = items.iter().map(|&item| self.uses_of(item));
            uses.sum::<usize>() as f64 / items.len().max(1) as f64
        };
        let mut scarcest = format!("a length of {}", self.rules.usual_length);
        let mut most = SCARCE * mean_uses(&self.leaders);
        for (at, quota) in blueprint.quotas.iter().enumerate() {
            if mean_uses(&quota.items) > most {
                most = mean_uses(&quota.items);
                scarcest = blueprint.quota_label(at);
            }
        }
        let reachable = self.most_uses() as f64 / forms as f64;
        Error::InvalidOption {
            option: "the maximum exposure",
            expected: "within reach of this bank, length and blueprint",
            found: format!("{rate}, where {scarcest} needs about {reachable:.3}"),
        }
    }
}
