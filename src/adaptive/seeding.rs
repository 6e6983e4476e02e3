//! Uncalibrated items, seeded among the others.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::Rules;
use crate::error::{check_limit, check_option};
use crate::kernel::mix;
use crate::{Error, Parameters, Result, limits};

#[derive(Clone, Debug, Default)]
pub(super) struct NewItems {
    pub names: Vec<String>,
    pub per_test: usize,
    /// The codes of the items whose codes were declared.
    pub codes: BTreeMap<String, RangeInclusive<i32>>,
}

impl NewItems {
    pub fn check(&self, bank: &Parameters) -> Result<()> {
        check_limit("new items", self.names.len(), limits::ITEMS)?;
        check_option(
            self.per_test <= self.names.len(),
            "new items for each test",
            "at most their number",
            self.per_test,
        )?;
        let mut names = BTreeSet::new();
        for name in &self.names {
            if bank.item_index(name).is_ok() || !names.insert(name) {
                return Err(Error::RepeatedName { name: name.clone() });
            }
        }
        for (name, codes) in &self.codes {
            let option = "an item whose codes are declared";
            check_option(names.contains(name), option, "a new item", name)?;
            let count = codes.clone().take(limits::CATEGORIES + 1).count();
            check_option(
                (2..=limits::CATEGORIES).contains(&count),
                "the codes of a new item",
                "2 to 32 in number",
                codes,
            )?;
        }
        Ok(())
    }

    /// Refuses a code that a new item does not have. Unless they were declared, its codes are those
    /// of the bank's items.
    pub fn check_code(&self, new: usize, code: i32, bank_codes: &[i32]) -> Result<()> {
        let name = &self.names[new];
        let known = match self.codes.get(name) {
            Some(codes) if !codes.contains(&code) => codes.clone().collect(),
            None if !bank_codes.contains(&code) => bank_codes.to_vec(),
            _ => return Ok(()),
        };
        Err(Error::UnknownCode {
            item: name.clone(),
            code,
            known,
        })
    }

    /// Those that this bank does not have.
    pub fn outside(&self, bank: &Parameters) -> Self {
        let mut left = self.clone();
        left.names.retain(|name| bank.item_index(name).is_err());
        left.codes.retain(|name, _| bank.item_index(name).is_err());
        left.per_test = left.per_test.min(left.names.len());
        left
    }
}

/// The new items that one test has still to give.
#[derive(Clone, Debug, Default)]
pub(super) struct Seeded {
    /// Each with the number of answers that it waits for, the next last.
    waiting: Vec<(usize, usize)>,
}

impl Seeded {
    /// Cuts the test into as many stretches as it has new items, and puts one somewhere in each.
    ///
    /// An item's luck comes from the seed and its name alone, so a seed picks the same items in any
    /// later release.
    pub fn new(rules: &Rules, seed: u64, left_out: &[usize]) -> Self {
        let new_items = &rules.options.new_items;
        if new_items.per_test == 0 {
            return Self::default();
        }
        let luck = |name: &String| {
            name.bytes()
                .fold(mix(seed, 0), |luck, byte| mix(luck, u64::from(byte)))
        };
        let first = rules.bank.model.parameters.n_items();
        let mut drawn: Vec<(u64, usize)> = new_items.names.iter().map(luck).zip(first..).collect();
        drawn.retain(|(_, item)| left_out.binary_search(item).is_err());
        if new_items.per_test < drawn.len() {
            drawn.select_nth_unstable(new_items.per_test);
            drawn.truncate(new_items.per_test);
        }
        drawn.sort_unstable();

        let (length, stretches) = (rules.usual_length, drawn.len());
        let earliest = usize::from(rules.options.first_item.is_some());
        let place = |(stretch, (luck, item)): (usize, (u64, usize))| {
            let within = (mix(luck, 0) % length as u64) as usize;
            (
                ((stretch * length + within) / stretches).max(earliest),
                item,
            )
        };
        Self {
            waiting: drawn.into_iter().enumerate().rev().map(place).collect(),
        }
    }

    /// The next one, if it is due after this many answers.
    pub fn due(&self, answers: usize) -> Option<usize> {
        let &(after, item) = self.waiting.last()?;
        (after <= answers).then_some(item)
    }

    /// One that a stored test gave under another plan takes the place of the next.
    pub fn give(&mut self, item: usize) {
        match self.waiting.iter().position(|&(_, new)| new == item) {
            Some(planned) => drop(self.waiting.remove(planned)),
            None => drop(self.waiting.pop()),
        }
    }
}
