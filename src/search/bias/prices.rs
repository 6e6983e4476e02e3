//! What a set of differences costs.
//!
//! The criterion prices the items that differ at all. Shifts up, shifts down and slopes each pay for
//! their own search, so that bias which runs one way is found more easily the more of it there is,
//! and makes nothing else cheaper. Within an item, the choice of its groups has a price too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use statrs::function::factorial::ln_binomial;

use super::layout::{Candidate, Layout};
use crate::Result;
use crate::error::check_option;
use crate::selection::{Criterion, Evidence, QuasiBic};

/// A criterion's N is what a difference is measured by, which is about this share of a group.
const SHARE_OF_A_GROUP: f64 = 0.4;
/// With a smaller N than this, close to one fair item in a hundred would be flagged.
const FEWEST_PERSONS: f64 = 400.0;
/// Slopes differ more rarely than intercepts, so their N is this many times as large.
const RARITY_OF_SLOPES: f64 = 10.0;
/// An item that differs in one group often does in others, so each further one costs only what
/// AIC asks, beside the search for it.
const FURTHER_GROUP: f64 = 2.0;
/// A group far past the cap pays this much more, or its small differences would all follow.
const FURTHER_LARGE_GROUP: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The item favours a later group over the reference, or the other way round.
    Up,
    Down,
    Slope,
}

/// The number of selected candidates of each kind.
pub(super) type Counts = [usize; 3];

/// A difference that is not zero: its place among its group's candidates, and its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Member {
    pub place: usize,
    pub is_positive: bool,
}

#[derive(Debug)]
pub(super) struct Prices<'a> {
    layout: &'a Layout<'a>,
    criterion: Arc<dyn Criterion>,
    persons: f64,
    /// The number of groups in which each candidate is open.
    open_in: BTreeMap<Candidate, usize>,
    n_slopes: usize,
    /// The items that load negatively on their main trait.
    reversed: BTreeSet<usize>,
}

/// The differences that some groups have.
#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    groups: BTreeMap<Candidate, usize>,
    bill: Bill,
}

#[derive(Clone, Copy, Debug, Default)]
struct Bill {
    /// The candidates of each kind that are selected in any group.
    selected: Counts,
    /// For the choice of their groups.
    within: f64,
}

impl<'a> Prices<'a> {
    pub fn new(layout: &'a Layout<'a>, reversed: BTreeSet<usize>) -> Self {
        let mut open_in = BTreeMap::new();
        for &candidate in layout.groups.iter().flat_map(|group| &group.candidates) {
            *open_in.entry(candidate).or_default() += 1;
        }
        let sizes: Vec<f64> = layout
            .groups
            .iter()
            .map(|group| group.weight * group.respondents)
            .collect();
        let typical_size = sizes.len() as f64 / sizes.iter().map(|size| size.recip()).sum::<f64>();
        let criterion = layout.problem.settings.criterion.clone();
        Self {
            layout,
            criterion: criterion.unwrap_or_else(|| Arc::new(QuasiBic)),
            persons: (SHARE_OF_A_GROUP * typical_size).max(FEWEST_PERSONS),
            n_slopes: open_in
                .keys()
                .filter(|candidate| candidate.slope.is_some())
                .count(),
            open_in,
            reversed,
        }
    }

    pub fn ledger<'b>(&self, groups: impl Iterator<Item = (usize, &'b Vec<Member>)>) -> Ledger {
        let mut ledger = Ledger::default();
        for (group, members) in groups {
            ledger.bill = self.bill(&ledger, group, members);
            for member in members {
                *ledger
                    .groups
                    .entry(self.layout.groups[group].candidates[member.place])
                    .or_default() += 1;
            }
        }
        ledger
    }

    /// The criterion, if a further group has these members.
    pub fn score(
        &self,
        deviance: f64,
        ledger: &Ledger,
        group: usize,
        members: &[Member],
    ) -> Result<f64> {
        let bill = self.bill(ledger, group, members);
        Ok(bill.within + self.of_counts(deviance, bill.selected)?)
    }

    /// The criterion, if this many candidates are selected in one group each.
    pub fn of_counts(&self, deviance: f64, counts: Counts) -> Result<f64> {
        let mut score = 0.0;
        for (kind, deviance) in [(Kind::Up, deviance), (Kind::Down, 0.0), (Kind::Slope, 0.0)] {
            let (persons, candidates) = match kind {
                Kind::Slope => (RARITY_OF_SLOPES * self.persons, self.n_slopes),
                Kind::Up | Kind::Down => (self.persons, self.open_in.len() - self.n_slopes),
            };
            let selected = counts[kind as usize];
            let mut evidence = Evidence::new(-deviance / 2.0, selected, persons);
            evidence.n_candidates = candidates;
            evidence.n_selected = selected;
            score += self.criterion.score(&evidence)?;
        }
        check_option(!score.is_nan(), "the criterion's score", "a number", score)?;
        Ok(score)
    }

    fn bill(&self, ledger: &Ledger, group: usize, members: &[Member]) -> Bill {
        let mut bill = ledger.bill;
        for member in members {
            let candidate = self.layout.groups[group].candidates[member.place];
            let before = ledger.groups.get(&candidate).copied().unwrap_or(0);
            let open = self.open_in[&candidate];
            // Past half of the groups the count of choices falls again, which would reward density.
            let search =
                |groups: usize| 2.0 * ln_binomial(open as u64, groups.min(open / 2) as u64);
            bill.within += search(before + 1) - search(before);
            if before == 0 {
                bill.selected[self.kind(candidate, group, member.is_positive) as usize] += 1;
            } else {
                bill.within +=
                    FURTHER_GROUP + FURTHER_LARGE_GROUP * (1.0 - self.layout.groups[group].weight);
            }
        }
        bill
    }

    pub fn kind(&self, candidate: Candidate, group: usize, is_positive: bool) -> Kind {
        let is_turned = (group == 0) != self.reversed.contains(&candidate.item);
        match candidate.slope {
            Some(_) => Kind::Slope,
            None if is_positive != is_turned => Kind::Up,
            None => Kind::Down,
        }
    }
}
