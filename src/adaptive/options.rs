//! The options of an adaptive test, as they are given.

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::blueprint::Blueprint;
use super::seeding::NewItems;
use super::{DOptimal, Precision, Selection, Stopping};
use crate::error::{check_option, check_share};
use crate::{Parameters, Result};

/// The default test is that of the published study of new items.
const DEFAULT_STOPPING: (f64, usize) = (0.3, 100);
/// Enough for a person who cannot or will not answer a few items, and too few to browse the bank.
const DEFAULT_UNSCORED_SKIPS: usize = 5;

/// What a skipped bank item counts for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipScoring {
    /// Nothing: another item takes its place.
    #[default]
    Unscored,
    /// An answer with the item's lowest code, which on a test of ability is a wrong one. It counts
    /// towards the length and the quotas. Do not use it with items that are keyed in reverse.
    Lowest,
}

/// A rule, and the same value in a form that tells its type when the test is saved.
#[derive(Debug)]
pub(super) struct Typed<Rule: ?Sized> {
    pub rule: Arc<Rule>,
    #[cfg_attr(
        not(feature = "serde"),
        allow(dead_code, reason = "only saving reads it")
    )]
    pub value: Arc<dyn Any + Send + Sync>,
}

impl<Rule: ?Sized> Clone for Typed<Rule> {
    fn clone(&self) -> Self {
        Self {
            rule: self.rule.clone(),
            value: self.value.clone(),
        }
    }
}

impl Typed<dyn Selection> {
    pub fn selection(rule: impl Selection + 'static) -> Self {
        let value = Arc::new(rule);
        Self {
            rule: value.clone(),
            value,
        }
    }
}

impl Typed<dyn Stopping> {
    pub fn stopping(rule: impl Stopping + 'static) -> Self {
        let value = Arc::new(rule);
        Self {
            rule: value.clone(),
            value,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub selection: Typed<dyn Selection>,
    pub stopping: Typed<dyn Stopping>,
    pub first_item: Option<usize>,
    pub random_among: usize,
    pub max_exposure: Option<f64>,
    pub max_skips: Option<usize>,
    pub skip_scoring: SkipScoring,
    pub blueprint: Blueprint,
    pub new_items: NewItems,
}

impl Default for Options {
    fn default() -> Self {
        let (standard_error, max_length) = DEFAULT_STOPPING;
        Self {
            selection: Typed::selection(DOptimal),
            stopping: Typed::stopping(Precision::new(standard_error, max_length)),
            first_item: None,
            random_among: 1,
            max_exposure: None,
            max_skips: None,
            skip_scoring: SkipScoring::default(),
            blueprint: Blueprint::default(),
            new_items: NewItems::default(),
        }
    }
}

impl Options {
    /// Refuses an option that is invalid in itself, or for this bank.
    pub fn check(&self, bank: &Parameters) -> Result<()> {
        let stopping = &self.stopping.rule;
        stopping.validate()?;
        stopping.check_bank(bank)?;
        check_option(
            stopping.min_length() <= stopping.max_length(),
            "the test's least length",
            "at most its greatest",
            stopping.min_length(),
        )?;
        self.selection.rule.check_bank(bank)?;
        if let Some(item) = self.first_item {
            bank.catalogue.get(item)?;
        }
        check_option(
            self.random_among > 0,
            "the number of items to pick among",
            "at least 1",
            self.random_among,
        )?;
        if let Some(rate) = self.max_exposure {
            check_share("the maximum exposure", rate)?;
            check_option(
                self.first_item.is_none() || rate == 1.0,
                "the first item",
                "unset under a maximum exposure",
                self.first_item,
            )?;
        }
        self.blueprint.check(bank)?;
        self.new_items.check(bank)
    }

    /// The lengths that a test may have. A length past the bank's means the whole bank.
    pub fn length(&self, n_items: usize) -> RangeInclusive<usize> {
        let stopping = &self.stopping.rule;
        stopping.min_length().min(n_items)..=stopping.max_length().min(n_items)
    }

    /// The maximum exposure, if it limits anything.
    pub fn exposure_limit(&self) -> Option<f64> {
        self.max_exposure.filter(|&rate| rate < 1.0)
    }

    pub fn allowed_skips(&self) -> usize {
        self.max_skips.unwrap_or(match self.skip_scoring {
            SkipScoring::Unscored => DEFAULT_UNSCORED_SKIPS,
            SkipScoring::Lowest => usize::MAX,
        })
    }

    /// Whether this code or skip of a bank item counts as an answer.
    pub fn is_scored(&self, code: Option<i32>) -> bool {
        code.is_some() || self.skip_scoring == SkipScoring::Lowest
    }

    /// The same options for another bank, with items matched by name.
    pub fn moved(&self, from: &Parameters, to: &Parameters) -> Self {
        let place = |item: usize| to.item_index(from.items()[item].name()).ok();
        Self {
            first_item: self.first_item.and_then(place),
            blueprint: self.blueprint.moved(place),
            new_items: self.new_items.outside(to),
            ..self.clone()
        }
    }
}
