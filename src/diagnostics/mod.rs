//! How well a model fits: overall, for pairs of items, for items and for persons.
//!
//! Everything works with graded items and with gaps. Where earlier answers chose the later items,
//! as in adaptive tests, item fit still holds. The overall test and the residual correlations
//! would not, and are [withheld](Diagnostics::selective_gaps).
//!
//! With groups, the overall test adds up those of the groups, and the residual correlations are
//! averaged over them. Those two take the traits to be normal in each group, which strong
//! covariates make only roughly true. Item and person fit use each person's own prior.
//!
//! ```
//! use sparse_mirt::{diagnostics::Diagnostics, explore, simulate::Design};
//!
//! let responses = Design::block(1000, 2).simulate(1)?.responses;
//! let test = |traits| Diagnostics::new(&explore(&responses, traits)?, &responses)?.test();
//! assert!(test(1)?.unwrap().p_value < 0.001);
//! assert!(test(2)?.unwrap().rmsea < 0.02);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod approximate;
mod bank;
mod curves;
mod design_effect;
mod item_fit;
mod moment_covariance;
mod noncentral;
mod pair_sums;
mod pairs;
mod person_fit;
mod q3;
mod runs;
mod s_x2;
mod selection;
mod strata;
mod sum_table;
mod test;
mod whitened;

use std::borrow::Cow;
use std::ops::ControlFlow;

pub use item_fit::ItemFit;
pub(crate) use pair_sums::PairSums;
pub use pairs::ResidualCorrelations;
pub use q3::{PairQ3, Q3};
pub use runs::Run;
pub use s_x2::SumScoreFit;
use statrs::distribution::{ChiSquared, ContinuousCDF};
pub use test::FitTest;

use self::curves::Curves;
use self::pairs::Observed;
use self::strata::Stratum;
use crate::kernel::in_pool;
use crate::progress::Monitor;
use crate::{Fit, Note, Progress, Responses, Result};

/// A fit and responses to judge it by. Each statistic is computed when it is asked for.
#[derive(Clone, Debug)]
#[must_use]
pub struct Diagnostics<'a> {
    fit: Cow<'a, Fit>,
    /// As cells of the fit's items.
    responses: Cow<'a, Responses>,
    pub(crate) monitor: Monitor,
}

impl<'a> Diagnostics<'a> {
    /// The responses are matched to the fit by item name and code.
    ///
    /// # Errors
    ///
    /// If an item, label or code is unknown to the model.
    pub fn new(fit: &'a Fit, responses: &'a Responses) -> Result<Self> {
        Ok(Self {
            fit: Cow::Borrowed(fit),
            responses: fit.parameters().read(responses)?,
            monitor: Monitor::default(),
        })
    }

    /// Reports progress, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// The limited-information test, M2 for binary items and C2 for graded ones, with its fit
    /// indices.
    ///
    /// It allows for sampling weights. It is `None` if the model leaves no degrees of freedom, or
    /// if there are [selective gaps](Self::selective_gaps). It needs a row of a dense matrix for
    /// each pair of items, so [`limits::MATRIX_ROWS`](crate::limits::MATRIX_ROWS) allows about 150
    /// items, which take about 2 GB and half a minute. [`approximate_test`](Self::approximate_test)
    /// suits longer tests.
    ///
    /// # Errors
    ///
    /// If there are too many items, the moments are degenerate, or the callback cancels.
    pub fn test(&self) -> Result<Option<FitTest>> {
        in_pool(|| test::run(self))
    }

    /// A statistic close to that of [`test`](Self::test), in a fraction of a second for hundreds of
    /// items.
    ///
    /// It weighs the residual correlations as if the answers were normal. Its RMSEA, CFI and TLI are
    /// close to the exact ones, but its p-value is only a rough guide.
    ///
    /// # Errors
    ///
    /// If there are too many items, or the callback cancels.
    pub fn approximate_test(&self) -> Result<Option<FitTest>> {
        in_pool(|| test::run_approximately(self))
    }

    /// Yen's Q3 for each pair of items, and the pairs that are locally dependent.
    ///
    /// ```
    /// use sparse_mirt::{diagnostics::Diagnostics, explore, simulate::Design};
    ///
    /// let responses = Design::block(1000, 2).simulate(1)?.responses;
    /// let q3 = Diagnostics::new(&explore(&responses, 2)?, &responses)?.q3()?;
    /// assert!(q3.get(0, 1).unwrap().q3.abs() < 0.2 && q3.dependent_pairs().is_empty());
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are too many pairs of items, or the callback cancels.
    pub fn q3(&self) -> Result<Q3> {
        in_pool(|| q3::run(self))
    }

    /// Observed less implied correlations of the items' scores. Large ones point to local
    /// dependence.
    ///
    /// There are none for items with [selective gaps](Self::selective_gaps).
    ///
    /// # Errors
    ///
    /// If there are too many pairs of items, or the callback cancels.
    pub fn residual_correlations(&self) -> Result<ResidualCorrelations> {
        Ok(ResidualCorrelations::pooled(&self.pairs()?))
    }

    /// A note if the answers to some items decided who was given others, as in an adaptive test or
    /// after a filter question. Those items' shares and correlations then say nothing about the
    /// model.
    ///
    /// # Errors
    ///
    /// If the callback cancels.
    pub fn selective_gaps(&self) -> Result<Option<Note>> {
        Ok(self
            .pairs()?
            .into_iter()
            .find_map(|(_, observed)| observed.selection.note))
    }

    /// Each stratum's pairs of items, as the model has them and as they were observed.
    fn pairs(&self) -> Result<Vec<(Curves, Observed)>> {
        self.strata().iter().map(Stratum::pairs).collect()
    }

    /// For each item, whether its answers follow its curve. It is `None` for an item with fewer
    /// than 60 answers, or with no loading.
    ///
    /// To find the items of a bank that have drifted, start from [`of_bank`](Self::of_bank).
    ///
    /// # Errors
    ///
    /// If the callback cancels.
    pub fn item_fit(&self) -> Result<Vec<Option<ItemFit>>> {
        item_fit::run(self)
    }

    /// S-X2 for each item: its answers among the persons with each sum score.
    ///
    /// The sum is over the items with the same main trait, with reversed ones turned, and persons
    /// with a gap in them are left out. It is `None` for scales of fewer than three items, of sums
    /// past 500, or with fewer than 50 such persons. [`item_fit`](Self::item_fit) has no such needs.
    ///
    /// # Errors
    ///
    /// If the callback cancels.
    pub fn s_x2(&self) -> Result<Vec<Option<SumScoreFit>>> {
        in_pool(|| s_x2::run(self))
    }

    /// Each row's longest run of one code, and whether that looks careless. It is `None` for a
    /// person with no answers.
    ///
    /// [`person_fit`](Self::person_fit) misses such persons, since the middle code throughout is
    /// just what the model expects of an average one.
    ///
    /// ```
    /// use sparse_mirt::{Responses, diagnostics::Diagnostics, explore, simulate::Design};
    ///
    /// let fit = explore(&Design::block(500, 2).categories(5).simulate(1)?.responses, 2)?;
    /// let bored = Responses::from_rows([[2; 20]])?;
    /// let run = Diagnostics::new(&fit, &bored)?.longest_runs()?[0].unwrap();
    /// assert!(run.is_careless && run.length == 20);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the callback cancels.
    pub fn longest_runs(&self) -> Result<Vec<Option<Run>>> {
        runs::run(self)
    }

    /// Snijders' lz* for each row of the responses, about standard normal under the model.
    ///
    /// Values below -2 or so mark answers that do not hang together. In short tests its mean is a
    /// little above 0, so it flags slightly too few. It is `None` for a person
    /// whose answers are too few to judge.
    ///
    /// # Errors
    ///
    /// If the callback cancels.
    pub fn person_fit(&self) -> Result<Vec<Option<f64>>> {
        person_fit::run(self)
    }
}

/// The chance that a chi-squared variable is at least this large.
pub(crate) fn upper_tail(statistic: f64, df: usize) -> f64 {
    ChiSquared::new(df as f64).map_or(1.0, |distribution| {
        distribution.sf(statistic.clamp(0.0, 1e300))
    })
}
