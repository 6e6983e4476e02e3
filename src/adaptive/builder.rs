//! The options of an adaptive test.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{
    AdaptiveTest, Bank, DOptimal, Precision, Quota, Rules, Selection, Stopping, exposure, quotas,
};
use crate::error::{check_limit, check_option, check_share};
use crate::progress::Monitor;
use crate::{Error, Parameters, Progress, Result, limits};

/// Configures an [`AdaptiveTest`]. Options are checked by [`build`](Self::build).
///
/// ```
/// use sparse_mirt::adaptive::{AOptimal, AdaptiveTest, FixedLength, Quota};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 2).items_per_trait(50, 15).simulate(1)?.parameters;
/// let test = AdaptiveTest::builder(&bank)
///     .selection(AOptimal)
///     .stopping(FixedLength(12))
///     .random_among(3)
///     .quota(Quota::new(0..20, 4..=6))
///     .new_items(["trial1", "trial2", "trial3"], 1)
///     .build()?;
/// assert_eq!(test.item_name(100), Some("trial1"));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TestBuilder {
    rules: Rules,
    max_exposure: Option<f64>,
    monitor: Monitor,
}

impl TestBuilder {
    pub(super) fn new(bank: &Parameters) -> Self {
        let rules = Rules {
            bank: Arc::new(Bank::new(bank)),
            selection: Arc::new(DOptimal),
            stopping: Arc::new(Precision::new(0.3, 100)),
            first_item: None,
            random_among: 1,
            eligibility: Vec::new(),
            quotas: Vec::new(),
            new_items: Vec::new(),
            new_per_test: 0,
        };
        Self {
            rules,
            max_exposure: None,
            monitor: Monitor::default(),
        }
    }

    /// How the next item is chosen. The default is [`DOptimal`].
    pub fn selection(mut self, selection: impl Selection + 'static) -> Self {
        self.rules.selection = Arc::new(selection);
        self
    }

    /// When a test ends. The default is [`Precision`] 0.3, with at most 100 answers.
    pub fn stopping(mut self, stopping: impl Stopping + 'static) -> Self {
        self.rules.stopping = Arc::new(stopping);
        self
    }

    /// The item that every test begins with. By default it is chosen like any other.
    pub fn first_item(mut self, item: usize) -> Self {
        self.rules.first_item = Some(item);
        self
    }

    /// Picks at random among this many of the best items. The default is 1.
    pub fn random_among(mut self, best: usize) -> Self {
        self.rules.random_among = best;
        self
    }

    /// The largest share of tests in which any item appears.
    ///
    /// `build` simulates some thousand tests to find how often each item has to be held back. So
    /// the rate holds to within about 0.01 for persons who follow the prior, and sessions share no
    /// state. A rate that the bank cannot reach is refused. An item that
    /// is held back is still used when nothing else is left.
    pub fn max_exposure(mut self, rate: f64) -> Self {
        self.max_exposure = Some(rate);
        self
    }

    /// Adds a content quota. No item may be in two. A test goes on until its minimums are met.
    pub fn quota(mut self, quota: Quota) -> Self {
        self.rules.quotas.push(quota);
        self
    }

    /// Seeds `per_test` of these uncalibrated items into each test, at random places.
    ///
    /// Their answers are recorded, and change neither the score nor the other items.
    pub fn new_items(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
        per_test: usize,
    ) -> Self {
        (self.rules.new_items, self.rules.new_per_test) =
            (names.into_iter().map(Into::into).collect(), per_test);
        self
    }

    /// Reports the progress of `build`, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.monitor = Monitor::new(callback);
        self
    }

    /// Checks the options, and makes the test.
    ///
    /// # Errors
    ///
    /// If an option is invalid or cannot be met with this bank, or a new item's name is taken.
    pub fn build(self) -> Result<AdaptiveTest> {
        let mut rules = self.rules;
        let bank = &rules.bank.model.parameters;
        rules.stopping.validate()?;
        rules
            .first_item
            .map(|item| bank.catalogue.get(item))
            .transpose()?;
        check_option(
            rules.random_among > 0,
            "the number of items to pick among",
            "at least 1",
            rules.random_among,
        )?;
        quotas::check(
            &rules.quotas,
            bank,
            rules.first_item.as_slice(),
            rules.stopping.max_length(),
        )?;
        check_limit("new items", rules.new_items.len(), limits::ITEMS)?;
        check_option(
            rules.new_per_test <= rules.new_items.len(),
            "new items for each test",
            "at most their number",
            rules.new_per_test,
        )?;
        let repeated = |&(at, name): &(usize, &String)| {
            bank.item_index(name).is_ok() || rules.new_items[..at].contains(name)
        };
        if let Some((_, name)) = rules.new_items.iter().enumerate().find(repeated) {
            return Err(Error::RepeatedName { name: name.clone() });
        }
        if let Some(rate) = self.max_exposure {
            check_share("the maximum exposure", rate)?;
            check_option(
                rules.first_item.is_none() || rate == 1.0,
                "the first item",
                "unset under a maximum exposure",
                rules.first_item,
            )?;
            rules.eligibility = exposure::eligibility(&rules, rate, &self.monitor)?;
        }
        Ok(AdaptiveTest(Arc::new(rules)))
    }
}
