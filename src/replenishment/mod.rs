//! Which traits new items measure, from answers by persons whose traits are known or scored.
//!
//! By default every pattern is tried, and BIC chooses. After tests from a bank, the estimates allow
//! for the error in each person's traits. [`Search::Path`] is the published LPRM and LPRM-GR: an L1
//! path on MAP scores, a refit of each pattern on it, and a choice by BIC or weighted BIC.
//!
//! ```
//! use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
//! use sparse_mirt::{models::Mgrm, replenishment::Replenisher, simulate::Design};
//!
//! let data = Design::block(1000, 2).items_per_trait(40, 10).categories(4).simulate(1)?;
//! let names = |range: std::ops::RangeInclusive<usize>| range.map(|number| format!("item{number}"));
//! let bank = data.parameters.select_items(names(1..=76))?;
//!
//! // Seed four new items into adaptive tests.
//! let test = AdaptiveTest::builder(&bank).stopping(FixedLength(20)).new_items(names(77..=80), 3).build()?;
//! let log = Simulator::new(&test).new_items(&data.parameters).run(&data.traits, 1)?.responses;
//!
//! let found = Replenisher::new(Mgrm).run_on_bank(&bank, &log)?;
//! println!("{found}");
//! assert_eq!(found.add_to(&bank)?.n_items(), 80);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod batch;
mod candidates;
mod keying;
mod marginal;
mod regression;
mod results;

use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::DMatrix;
pub use regression::{Regression, RegressionFit};
pub use results::{Candidate, Cohort, ItemStatus, NewItem, Replenishment};

use self::batch::Examined;
use self::keying::Keying;
use self::marginal::Persons;
use crate::engine::cohort;
use crate::error::{check_count, check_option};
use crate::kernel::in_pool;
use crate::models::ItemModel;
use crate::optimizers::{CoordinateDescent, Optimizer};
use crate::penalties::{L1, Penalty};
use crate::progress::Monitor;
use crate::samplers::{Integrator, fine_points};
use crate::scoring::{Method, Scorer};
use crate::selection::{Bic, Criterion};
use crate::{Error, Parameters, Progress, Responses, Result, text};

/// Which patterns of an item are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// All of them with up to six traits. With more, the path's and then single changes to the
    /// best.
    #[default]
    Auto,
    /// All of them, for up to 16 traits.
    Exhaustive,
    /// Only those on the penalty's path, which can miss the true one when traits correlate.
    Path,
}

/// How [`run_on_bank`](Replenisher::run_on_bank) treats the persons' traits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Calibration {
    /// It integrates them out, under the cohort's estimated mean and covariance. The bank's
    /// parameters are taken as exact.
    Marginal,
    /// It takes MAP scores under the bank's prior for the truth, as the published methods do.
    /// After short tests, or with a cohort unlike the prior, the estimates are biased.
    MapScores,
}

/// Finds the pattern and the parameters of each new item. One bad item does not affect the others.
#[derive(Clone, Debug)]
#[must_use]
pub struct Replenisher {
    model: Arc<dyn ItemModel>,
    search: Search,
    criterion: Arc<dyn Criterion>,
    penalty: Arc<dyn Penalty>,
    optimizer: Arc<dyn Optimizer>,
    non_negative: bool,
    allow_reversed: bool,
    calibration: Option<Calibration>,
    monitor: Monitor,
}

impl Replenisher {
    /// For new items of this model.
    pub fn new(model: impl ItemModel + 'static) -> Self {
        Self {
            model: Arc::new(model),
            search: Search::default(),
            criterion: Arc::new(Bic),
            penalty: Arc::new(L1),
            optimizer: Arc::new(CoordinateDescent::default()),
            non_negative: false,
            allow_reversed: false,
            calibration: None,
            monitor: Monitor::default(),
        }
    }

    /// Which patterns are compared. The default is [`Search::Auto`].
    pub fn search(self, search: Search) -> Self {
        Self { search, ..self }
    }

    /// What chooses among them. The default is [`Bic`], with N the item's own respondents.
    pub fn criterion(self, criterion: impl Criterion + 'static) -> Self {
        Self {
            criterion: Arc::new(criterion),
            ..self
        }
    }

    /// The path's penalty. The default is [`L1`]. The path has 50 evenly spaced strengths.
    pub fn penalty(self, penalty: impl Penalty + 'static) -> Self {
        Self {
            penalty: Arc::new(penalty),
            ..self
        }
    }

    /// The path's optimizer. The default is [`CoordinateDescent`].
    pub fn optimizer(self, optimizer: impl Optimizer + 'static) -> Self {
        Self {
            optimizer: Arc::new(optimizer),
            ..self
        }
    }

    /// Whether only positive loadings are allowed. The default is `false`.
    pub fn non_negative(self, non_negative: bool) -> Self {
        Self {
            non_negative,
            ..self
        }
    }

    /// Whether an item that runs against the others counts as calibrated.
    ///
    /// By default it is [`Reversed`](ItemStatus::Reversed), unless the test is keyed both ways: a
    /// fifth of the bank's items are reversed, and at least three. With no bank, the new items show
    /// that.
    pub fn allow_reversed(self, allow_reversed: bool) -> Self {
        Self {
            allow_reversed,
            ..self
        }
    }

    /// The default is [`Calibration::Marginal`], but with [`Search::Path`]
    /// [`Calibration::MapScores`].
    pub fn calibration(self, calibration: Calibration) -> Self {
        Self {
            calibration: Some(calibration),
            ..self
        }
    }

    /// Reports the items finished, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// From a log with answers to bank items and to new ones. Every item that the bank lacks is
    /// new.
    ///
    /// See [`Calibration`]. Persons who answered no bank item are left out.
    ///
    /// # Errors
    ///
    /// If the log has no new item, no answered bank item measures some trait, a code is unknown to
    /// the bank, or the callback cancels.
    pub fn run_on_bank(&self, bank: &Parameters, responses: &Responses) -> Result<Replenishment> {
        bank.check_one_population("calibrating new items")?;
        in_pool(|| {
            let (known, new) = divide(bank, responses)?;
            check_measured(bank, &known)?;
            let usual = if self.search == Search::Path {
                Calibration::MapScores
            } else {
                Calibration::Marginal
            };
            let (items, cohort) = match self.calibration.unwrap_or(usual) {
                Calibration::Marginal => self.calibrate_marginally(bank, &known, &new)?,
                Calibration::MapScores => (
                    self.calibrate(&self.scores(bank, Method::Map, &known)?, &new)?,
                    None,
                ),
            };
            Ok(Replenishment {
                notes: known.notes().to_vec(),
                cohort,
                ..self.results(items, &Keying::of_bank(bank), &new, bank.trait_names())
            })
        })
    }

    /// From each person's trait values, in a row for each row of `responses`, all of whose items
    /// are new.
    ///
    /// The values are taken as exact. With scores from a bank, use
    /// [`run_on_bank`](Self::run_on_bank).
    ///
    /// # Errors
    ///
    /// If the trait values do not suit the persons, a calibration was chosen, or the callback
    /// cancels.
    pub fn run(&self, traits: &DMatrix<f64>, responses: &Responses) -> Result<Replenishment> {
        check_option(
            self.calibration.is_none(),
            "the calibration",
            "left out when the traits are given",
            self.calibration,
        )?;
        let items = self.calibrate(traits, responses)?;
        let keying = Keying::of_batch(
            items.iter().filter_map(Examined::best_loadings),
            traits.ncols(),
        );
        Ok(self.results(
            items,
            &keying,
            responses,
            text::numbered_traits(traits.ncols()),
        ))
    }

    fn calibrate(&self, traits: &DMatrix<f64>, new: &Responses) -> Result<Vec<Examined>> {
        let mut items = self.regress(traits, new)?;
        if new.has_sampling_weights() {
            // The estimates stay, and get sandwich standard errors.
            self.refit(&mut items, new, Persons::Known(&traits.transpose()))?;
        }
        Ok(items)
    }

    fn calibrate_marginally(
        &self,
        bank: &Parameters,
        known: &Responses,
        new: &Responses,
    ) -> Result<(Vec<Examined>, Option<Cohort>)> {
        let points = fine_points(bank.n_traits())?;
        let cohort = cohort(
            bank,
            &*known.counted()?.translated(&bank.catalogue)?,
            &points,
            &self.monitor,
        )?;
        let mut items = self.regress(&self.scores(&cohort, Method::Eap, known)?, new)?;
        let mut integrator = Integrator::new(&cohort, &points);
        integrator.recentre = false;
        self.refit(&mut items, new, Persons::Uncertain(&integrator, known))?;
        Ok((
            items,
            Some(Cohort {
                mean: cohort.mean.as_slice().to_vec(),
                covariance: cohort.covariance,
            }),
        ))
    }

    fn scores(&self, bank: &Parameters, method: Method, known: &Responses) -> Result<DMatrix<f64>> {
        let mut scorer = Scorer::new(bank).method(method);
        scorer.monitor = self.monitor.clone();
        Ok(scorer.score(known)?.estimates())
    }

    fn results(
        &self,
        items: Vec<Examined>,
        keying: &Keying,
        responses: &Responses,
        trait_names: Vec<String>,
    ) -> Replenishment {
        Replenishment {
            items: items
                .into_iter()
                .map(|item| self.conclude(item, keying))
                .collect(),
            notes: responses.notes().to_vec(),
            cohort: None,
            model: self.model.clone(),
            trait_names,
        }
    }
}

/// The answers to the bank as its cells, and those to the new items. Persons with none of the first
/// weigh nothing.
fn divide(bank: &Parameters, responses: &Responses) -> Result<(Responses, Responses)> {
    let names = responses.items().iter().map(|item| item.name());
    let (known, new): (Vec<&str>, Vec<&str>) =
        names.partition(|name| bank.item_index(name).is_ok());
    check_count("new items in the responses", new.len(), usize::MAX)?;
    check_count("bank items in the responses", known.len(), usize::MAX)?;
    let known = responses
        .select_items(known)?
        .translated(&bank.catalogue)?
        .into_owned();
    let weight = |(person, weight): (usize, &f64)| {
        if known.row(person).is_empty() {
            0.0
        } else {
            *weight
        }
    };
    let weights: Vec<f64> = responses.weights().iter().enumerate().map(weight).collect();
    check_count(
        "answers to bank items",
        weights.iter().filter(|&&weight| weight > 0.0).count(),
        usize::MAX,
    )?;
    Ok((
        known,
        responses
            .select_items(new)?
            .weighted_like(responses, weights),
    ))
}

/// Refuses a trait on which no answered bank item loads: new items' loadings on it would have no
/// scale.
fn check_measured(bank: &Parameters, known: &Responses) -> Result<()> {
    let mut is_answered = vec![false; bank.n_items()];
    for (item, _) in (0..known.n_persons()).flat_map(|person| known.answers(person)) {
        is_answered[item] = true;
    }
    let is_measured = |k: usize| {
        (0..bank.n_items()).any(|item| is_answered[item] && bank.loadings[(item, k)] != 0.0)
    };
    match (0..bank.n_traits()).find(|&k| !is_measured(k)) {
        Some(k) => Err(Error::unidentified(format!(
            "nobody answered a bank item that measures {}, so new items have no scale on it",
            bank.trait_names()[k]
        ))),
        None => Ok(()),
    }
}
