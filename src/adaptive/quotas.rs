//! Content balancing.

use std::ops::RangeInclusive;

use crate::error::check_option;
use crate::{Parameters, Result};

/// How many of a test's answers are to come from one content area.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    items: Vec<usize>,
    answers: RangeInclusive<usize>,
}

impl Quota {
    /// The area's items by index, and the least and the most answers from it.
    pub fn new(items: impl IntoIterator<Item = usize>, answers: RangeInclusive<usize>) -> Self {
        let mut items: Vec<usize> = items.into_iter().collect();
        items.sort_unstable();
        Self { items, answers }
    }

    fn count(&self, answered: &[usize]) -> usize {
        answered
            .iter()
            .filter(|item| self.items.binary_search(item).is_ok())
            .count()
    }

    /// The answers that this area is still owed.
    pub(super) fn owed(&self, answered: &[usize]) -> usize {
        self.answers.start().saturating_sub(self.count(answered))
    }
}

pub(super) fn check(
    quotas: &[Quota],
    bank: &Parameters,
    first: &[usize],
    max_length: usize,
) -> Result<()> {
    let mut taken = vec![false; bank.n_items()];
    for quota in quotas {
        for &item in &quota.items {
            let name = bank.catalogue.get(item)?.name();
            check_option(
                !std::mem::replace(&mut taken[item], true),
                "an item",
                "in one quota only",
                name,
            )?;
        }
        let possible = !quota.answers.is_empty()
            && *quota.answers.start() <= quota.items.len()
            && quota.count(first) <= *quota.answers.end();
        check_option(
            possible,
            "a quota",
            "a range that its items can fill",
            &quota.answers,
        )?;
    }
    let least = first.len() + quotas.iter().map(|quota| quota.owed(first)).sum::<usize>();
    check_option(
        least <= max_length,
        "the sum of the quotas' minimums",
        "at most the test's length",
        least,
    )
}

/// Rules out the items of full areas. If `urgent`, and an area that is owed answers has an item
/// left, it rules out those of all other areas too. Says whether it did that.
pub(super) fn restrict(
    quotas: &[Quota],
    answered: &[usize],
    urgent: bool,
    merits: &mut [f64],
) -> bool {
    for quota in quotas
        .iter()
        .filter(|quota| quota.count(answered) >= *quota.answers.end())
    {
        quota
            .items
            .iter()
            .for_each(|&item| merits[item] = f64::NEG_INFINITY);
    }
    let owing = quotas
        .iter()
        .filter(|quota| urgent && quota.owed(answered) > 0)
        .flat_map(|quota| &quota.items);
    let kept: Vec<(usize, f64)> = owing
        .map(|&item| (item, merits[item]))
        .filter(|(_, merit)| *merit > f64::NEG_INFINITY)
        .collect();
    if !kept.is_empty() {
        merits.fill(f64::NEG_INFINITY);
        kept.iter().for_each(|&(item, merit)| merits[item] = merit);
    }
    !kept.is_empty()
}
