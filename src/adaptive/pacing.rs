//! Spreads each quota's answers through the test, so that a weak area is not left to the end.

use super::blueprint::{Constraints, ItemSet};
use crate::kernel::mix;

/// Early on, an area may be this many more items behind. A forced item is better chosen once the
/// estimate has settled. With none the error is a little above a shadow test's, and with more an
/// area of one or two items comes late.
const PATIENCE: f64 = 0.5;

/// How far a test has come.
pub(super) struct Pace<'a> {
    constraints: &'a Constraints,
    /// The answers from each area.
    counts: Vec<usize>,
    /// The share of the test that is over once the next item is answered.
    share: f64,
    usual_length: usize,
    is_overtime: bool,
    seed: u64,
}

impl<'a> Pace<'a> {
    /// A test is in overtime if only its blueprint keeps it going.
    pub fn new(
        constraints: &'a Constraints,
        answered: &[usize],
        usual_length: usize,
        is_overtime: bool,
        seed: u64,
    ) -> Self {
        let share = (answered.len() + 1) as f64 / usual_length as f64;
        Self {
            constraints,
            counts: constraints.counts(answered),
            share: if is_overtime { 1.0 } else { share.min(1.0) },
            usual_length,
            is_overtime,
            seed,
        }
    }

    /// Ever narrower sets of the candidates. The next item should come from the last that has one
    /// to give.
    pub fn preferences(&self, candidates: ItemSet) -> Vec<ItemSet> {
        let mut sets = vec![candidates];
        // In overtime, an item that several areas are owed ends the test sooner.
        let served = if self.is_overtime { usize::MAX } else { 1 };
        for area in self.areas_behind() {
            let items = &self.constraints.areas[area].items;
            let last = &sets[sets.len() - 1];
            if sets.len() <= served && last.count_shared(items) > 0 {
                sets.push(last.intersection(items));
            }
        }
        let mut not_ahead = sets[sets.len() - 1].clone();
        let mut is_narrower = false;
        for area in self.quotas().filter(|&area| self.is_ahead(area)) {
            is_narrower |= not_ahead.subtract(&self.constraints.areas[area].items);
        }
        sets.extend(is_narrower.then_some(not_ahead));
        sets
    }

    fn quotas(&self) -> impl Iterator<Item = usize> {
        Constraints::WHOLE_TEST + 1..self.counts.len()
    }

    /// The areas that are short of their minimum's share, the furthest behind first.
    fn areas_behind(&self) -> Vec<usize> {
        let patience = PATIENCE * (1.0 - self.share);
        let lag = |area: usize| {
            // Up to one item's grace, by lot, so that an area has no fixed places in the test.
            let grace = f64::from(mix(self.seed, area as u64) as u32) / 2f64.powi(32);
            let due = self.constraints.areas[area].bounds.least as f64 * self.share;
            (due - self.counts[area] as f64 - grace - patience, area)
        };
        let mut lags: Vec<_> = self.quotas().map(lag).filter(|lag| lag.0 > 0.0).collect();
        lags.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        lags.into_iter().map(|(_, area)| area).collect()
    }

    /// Whether an area is past its maximum's share. Using that up early would leave the end of the
    /// test to the other areas.
    fn is_ahead(&self, area: usize) -> bool {
        let rule = &self.constraints.areas[area];
        let most = rule.bounds.most as f64;
        // A small area may be an item ahead. One that may fill the test must leave room early.
        let lead = 1.0 - 2.0 * (most / self.usual_length as f64).min(1.0);
        self.counts[area] as f64 > most * self.share + lead && rule.bounds.most < rule.items.len()
    }
}
