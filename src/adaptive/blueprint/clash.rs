//! Finds a test that meets a blueprint, or else the rules that clash.

use std::ops::RangeInclusive;

use super::rules::{enemies_label, in_words};
use super::{Blueprint, Completion, Constraints, Draft, ItemSet};
use crate::{Error, Parameters, Result};

#[cfg(feature = "solver")]
const TOO_HARD: &str = "no test was found that meets the blueprint, though there may be one; \
                        widen its quotas, or add items";
#[cfg(not(feature = "solver"))]
const TOO_HARD: &str = "no test was found that meets the blueprint, though there may be one; \
                        turn on the crate's feature `solver`";

#[derive(Clone, Copy, Debug)]
enum Rule {
    Length,
    Quota(usize),
    Enemies(usize),
    Passage(usize),
    FirstItem(usize),
    LeftOut,
}

/// All that is asked of a test.
#[derive(Debug)]
pub struct Demands<'a> {
    pub bank: &'a Parameters,
    pub blueprint: &'a Blueprint,
    pub length: RangeInclusive<usize>,
    pub first_item: Option<usize>,
    pub left_out: &'a [usize],
}

impl Demands<'_> {
    /// The items of some test that meets them, which `constraints` are compiled from.
    ///
    /// If there is none, the error names rules that clash, of which none can be spared.
    pub fn some_test(&self, constraints: &Constraints, preferred: &[usize]) -> Result<Vec<usize>> {
        match self.complete(constraints, preferred) {
            Completion::Found(items) => Ok(items),
            Completion::Impossible => Err(Error::ClashingRules {
                rules: self.clash().iter().map(|&r| self.describe(r)).collect(),
            }),
            Completion::Unknown => Err(Error::InvalidRules {
                reason: TOO_HARD.to_owned(),
            }),
        }
    }

    fn complete(&self, constraints: &Constraints, preferred: &[usize]) -> Completion {
        let mut draft = Draft::new(constraints, ItemSet::all(self.bank.n_items()));
        draft.open.remove(self.left_out);
        if let Some(first) = self.first_item {
            if !draft.tighten() || !draft.open.contains(first) {
                return Completion::Impossible;
            }
            draft.take(first);
        }
        let mut completion = draft.complete(preferred);
        if let Completion::Found(items) = &mut completion {
            items.extend(self.first_item);
        }
        completion
    }

    /// Drops every rule without which there is still no test: first many at a time, then singly.
    fn clash(&self) -> Vec<Rule> {
        let blueprint = self.blueprint;
        let mut rules = vec![Rule::Length];
        rules.extend((0..blueprint.quotas.len()).map(Rule::Quota));
        rules.extend((0..blueprint.enemies.len()).map(Rule::Enemies));
        rules.extend((0..blueprint.passages.len()).map(Rule::Passage));
        rules.extend(self.first_item.map(Rule::FirstItem));
        rules.extend((!self.left_out.is_empty()).then_some(Rule::LeftOut));
        let mut batch = rules.len();
        while batch > 1 {
            batch = batch.div_ceil(2);
            let mut end = rules.len();
            while end > 0 {
                let start = end.saturating_sub(batch);
                let others = [&rules[..start], &rules[end..]].concat();
                if self.complete_under(&others) == Completion::Impossible {
                    rules = others;
                }
                end = start;
            }
        }
        rules
    }

    fn complete_under(&self, rules: &[Rule]) -> Completion {
        let (all, n_items) = (self.blueprint, self.bank.n_items());
        let mut some = Blueprint::default();
        let mut fewer = Demands {
            length: 0..=n_items,
            first_item: None,
            left_out: &[],
            ..*self
        };
        for &rule in rules {
            match rule {
                Rule::Length => fewer.length = self.length.clone(),
                Rule::Quota(at) => some.quotas.push(all.quotas[at].clone()),
                Rule::Enemies(at) => some.enemies.push(all.enemies[at].clone()),
                Rule::Passage(at) => some.passages.push(all.passages[at].clone()),
                Rule::FirstItem(item) => fewer.first_item = Some(item),
                Rule::LeftOut => fewer.left_out = self.left_out,
            }
        }
        fewer.complete(&Constraints::new(&some, n_items, &fewer.length), &[])
    }

    fn describe(&self, rule: Rule) -> String {
        let (bank, blueprint) = (self.bank, self.blueprint);
        match rule {
            Rule::Length => format!("a length of {}", in_words(&self.length)),
            Rule::Quota(at) => {
                let (label, quota) = (blueprint.quota_label(at), &blueprint.quotas[at]);
                let answers = in_words(&quota.answers);
                format!("{label}, with {answers} of its {} items", quota.items.len())
            }
            Rule::Enemies(at) => enemies_label(bank, &blueprint.enemies[at]),
            Rule::Passage(at) => blueprint.passages[at].label(bank),
            Rule::FirstItem(item) => format!("the first item, {}", bank.items()[item].name()),
            Rule::LeftOut => "the items that are left out for this person".to_owned(),
        }
    }
}
