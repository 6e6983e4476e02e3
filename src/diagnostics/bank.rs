//! Diagnostics of a bank that was calibrated earlier.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::Diagnostics;
use crate::models::Mgrm;
use crate::progress::Monitor;
use crate::{Estimator, Parameters, Progress, Responses, Result};

impl Diagnostics<'static> {
    /// A bank, such as a saved one, and later responses to judge it by.
    ///
    /// Every item is held at its parameters. The cohort's mean and covariance are estimated, so an
    /// abler cohort is not taken for drift. Results are in the bank's order. Items that the bank
    /// lacks, such as seeded ones, are left aside.
    ///
    /// ```
    /// use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
    /// use sparse_mirt::{diagnostics::Diagnostics, simulate::Design};
    ///
    /// let data = Design::block(2000, 1).items_per_trait(40, 0).simulate(1)?;
    /// let test = AdaptiveTest::builder(&data.parameters).stopping(FixedLength(15)).build()?;
    /// let log = Simulator::new(&test).run(&data.traits.add_scalar(0.5), 1)?.responses;
    ///
    /// let items = Diagnostics::of_bank(test.bank(), &log)?.item_fit()?;
    /// assert!(items.iter().flatten().all(|item| item.p_value > 0.001));
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the bank has groups or covariates, or the responses have none of its items, or a label or
    /// code that is unknown to it.
    pub fn of_bank(bank: &Parameters, responses: &Responses) -> Result<Self> {
        Self::of_cohort(bank, responses, Monitor::default())
    }

    /// The same, with a callback that sees the [`Progress`] and can cancel, here and in later calls.
    ///
    /// # Errors
    ///
    /// As [`of_bank`](Self::of_bank), or if the callback cancels.
    pub fn of_bank_with(
        bank: &Parameters,
        responses: &Responses,
        progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::of_cohort(bank, responses, Monitor::new(progress))
    }

    fn of_cohort(bank: &Parameters, responses: &Responses, monitor: Monitor) -> Result<Self> {
        bank.check_one_population("`of_bank`")?;
        let names = responses.items().iter().map(|item| item.name());
        let known = responses.select_items(names.filter(|name| bank.item_index(name).is_ok()))?;
        let responses = known.translated(&bank.catalogue)?.into_owned();
        // Fixed items keep their own models, so this one is never used.
        let mut cohort = Estimator::new(Mgrm, bank.n_traits()).fixed_items(bank.clone());
        cohort.settings.monitor = monitor.clone();
        let fit = cohort.fit(&responses)?;
        let responses = responses.translated(&fit.parameters().catalogue)?;
        Ok(Self {
            responses: Cow::Owned(responses.into_owned()),
            fit: Cow::Owned(fit),
            monitor,
        })
    }
}
