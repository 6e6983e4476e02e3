//! Configures an adaptive test.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use super::options::{Options, Typed};
use super::{AdaptiveTest, Passage, Quota, Rules, Selection, SkipScoring, Stopping};
use crate::error::check_option;
use crate::progress::Monitor;
use crate::{Parameters, Progress, Result};

/// Configures an [`AdaptiveTest`]. Options are checked by [`build`](Self::build).
///
/// | Option | Default |
/// |---|---|
/// | [`selection`](Self::selection) | [`DOptimal`](super::DOptimal) |
/// | [`stopping`](Self::stopping) | [`Precision`](super::Precision) 0.3, with at most 100 answers |
/// | [`random_among`](Self::random_among) | 1 |
/// | [`skip_scoring`](Self::skip_scoring) | [`SkipScoring::Unscored`] |
/// | [`max_skips`](Self::max_skips) | 5, or no limit if skips are scored |
/// | All others | None |
///
/// ```
/// use sparse_mirt::adaptive::{AOptimal, AdaptiveTest, FixedLength, Passage, Quota};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 2).items_per_trait(50, 15).simulate(1)?.parameters;
/// let test = AdaptiveTest::builder(&bank)
///     .selection(AOptimal)
///     .stopping(FixedLength(12))
///     .quota(Quota::new(0..30, 3..=5).named("Algebra"))
///     .quota(Quota::new((0..100).step_by(3), 4..=4).named("Reasoning"))
///     .enemies([4, 71])
///     .passage(Passage::new(90..93))
///     .max_exposure(0.3)
///     .new_items(["trial1", "trial2", "trial3"], 1)
///     .build()?;
/// assert_eq!(test.item_name(100), Some("trial1"));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TestBuilder {
    bank: Parameters,
    options: Options,
    /// Items for the quotas of these names.
    additions: Vec<(String, Vec<usize>)>,
    monitor: Monitor,
}

impl TestBuilder {
    pub(super) fn new(bank: &Parameters, options: Options) -> Self {
        Self {
            bank: bank.clone(),
            options,
            additions: Vec::new(),
            monitor: Monitor::default(),
        }
    }

    /// How the next item is chosen.
    pub fn selection(mut self, selection: impl Selection + 'static) -> Self {
        self.options.selection = Typed::selection(selection);
        self
    }

    /// When a test ends.
    pub fn stopping(mut self, stopping: impl Stopping + 'static) -> Self {
        self.options.stopping = Typed::stopping(stopping);
        self
    }

    /// The item that every test begins with, unless it is [left out](super::Person::leave_out).
    pub fn first_item(mut self, item: usize) -> Self {
        self.options.first_item = Some(item);
        self
    }

    /// Picks at random among this many of the best items.
    pub fn random_among(mut self, best: usize) -> Self {
        self.options.random_among = best;
        self
    }

    /// The greatest chance that any item or passage has of being in a person's test.
    ///
    /// Each seed opens only a part of the bank, which can always meet the blueprint. So the rate
    /// holds at every level of ability, and sessions share no state. A rate that the bank cannot
    /// reach is refused. Further items are opened only if skips, or items that are left out, leave
    /// too few for the blueprint or the least length.
    pub fn max_exposure(mut self, rate: f64) -> Self {
        self.options.max_exposure = Some(rate);
        self
    }

    /// How many bank items a person may skip. One more ends the test, with
    /// [`SkipLimit`](super::StopReason::SkipLimit). `usize::MAX` lifts the limit.
    pub fn max_skips(mut self, skips: usize) -> Self {
        self.options.max_skips = Some(skips);
        self
    }

    /// What a skipped bank item counts for.
    pub fn skip_scoring(mut self, scoring: SkipScoring) -> Self {
        self.options.skip_scoring = scoring;
        self
    }

    /// Adds a quota. Its answers are spread through the test, which goes on until it is met.
    pub fn quota(mut self, quota: Quota) -> Self {
        self.options.blueprint.quotas.push(quota);
        self
    }

    /// Adds items to the quota of this [name](Quota::named), as after
    /// [`with_bank`](AdaptiveTest::with_bank).
    pub fn add_to_quota(
        mut self,
        name: impl Into<String>,
        items: impl IntoIterator<Item = usize>,
    ) -> Self {
        let items = items.into_iter().collect();
        self.additions.push((name.into(), items));
        self
    }

    /// Adds a set of items of which a test shows at most one, as when one gives another away.
    pub fn enemies(mut self, items: impl IntoIterator<Item = usize>) -> Self {
        self.options.blueprint.add_enemies(items);
        self
    }

    /// Adds a passage. No item may be in two.
    pub fn passage(mut self, passage: Passage) -> Self {
        self.options.blueprint.passages.push(passage);
        self
    }

    /// Seeds `per_test` of these uncalibrated items into each test, spread evenly through it and
    /// never inside a passage.
    ///
    /// Their answers are recorded, and change neither the score nor the other items. A code that no
    /// bank item has is refused, unless it is [declared](Self::new_item_codes).
    pub fn new_items(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
        per_test: usize,
    ) -> Self {
        self.options.new_items.names = names.into_iter().map(Into::into).collect();
        self.options.new_items.per_test = per_test;
        self
    }

    /// Declares the codes that these new items take. Any other is refused.
    pub fn new_item_codes(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
        codes: RangeInclusive<i32>,
    ) -> Self {
        let declared = names.into_iter().map(|name| (name.into(), codes.clone()));
        self.options.new_items.codes.extend(declared);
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
    /// If an option is invalid, the maximum exposure is out of reach, or a new item's name is
    /// taken. If no test can meet the blueprint, [`ClashingRules`](crate::Error::ClashingRules)
    /// names rules that clash, and no others.
    pub fn build(mut self) -> Result<AdaptiveTest> {
        self.bank.check_one_population("an adaptive test")?;
        for (name, items) in self.additions {
            let quotas = self.options.blueprint.quotas.iter_mut();
            let mut named: Vec<_> = quotas
                .filter(|quota| quota.name.as_ref() == Some(&name))
                .collect();
            let expected = "the name of one quota";
            check_option(named.len() == 1, "the quota to add to", expected, &name)?;
            named[0].extend(items);
        }
        let rules = Rules::new(&self.bank, self.options, &self.monitor)?;
        Ok(AdaptiveTest(Arc::new(rules)))
    }
}
