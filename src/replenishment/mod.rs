//! Which traits new items measure, from answers by persons whose traits are known or scored.
//!
//! By default every pattern is tried, and BIC chooses. [`Search::Path`] is the published LPRM and
//! LPRM-GR: an L1 path, a refit of each pattern on it, and a choice by BIC or weighted BIC.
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

mod candidates;
mod regression;
mod results;

use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;
pub use regression::{Regression, RegressionFit};
pub use results::{Candidate, ItemStatus, NewItem, Replenishment};

use crate::error::{check_limit, check_shape};
use crate::models::ItemModel;
use crate::optimizers::{CoordinateDescent, Optimizer};
use crate::penalties::{L1, Penalty};
use crate::progress::Monitor;
use crate::scoring::{Method, ScoreStatus, Scorer};
use crate::selection::{Bic, Criterion};
use crate::{Error, Parameters, Progress, Responses, Result};

/// Which patterns of an item are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// All of them with up to six traits. With more, the path's and then single changes to the best.
    #[default]
    Auto,
    /// All of them, for up to 16 traits.
    Exhaustive,
    /// Only those on the penalty's path, which can miss the true one when traits correlate.
    Path,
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
            monitor: Monitor::default(),
        }
    }

    /// Which patterns are compared. The default is [`Search::Auto`].
    pub fn search(self, search: Search) -> Self {
        Self { search, ..self }
    }

    /// What chooses among them. The default is [`Bic`], with N the item's own respondents.
    pub fn criterion(self, criterion: impl Criterion + 'static) -> Self {
        Self { criterion: Arc::new(criterion), ..self }
    }

    /// The path's penalty. The default is [`L1`]. The path has 50 evenly spaced strengths.
    pub fn penalty(self, penalty: impl Penalty + 'static) -> Self {
        Self { penalty: Arc::new(penalty), ..self }
    }

    /// The path's optimizer. The default is [`CoordinateDescent`].
    pub fn optimizer(self, optimizer: impl Optimizer + 'static) -> Self {
        Self { optimizer: Arc::new(optimizer), ..self }
    }

    /// Whether only positive loadings are allowed. The default is `false`.
    pub fn non_negative(self, non_negative: bool) -> Self {
        Self { non_negative, ..self }
    }

    /// Reports the items finished, and lets the callback cancel. See [`Progress`].
    pub fn progress(self, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { monitor: Monitor::new(callback), ..self }
    }

    /// From a log with answers to bank items and to new ones. Every item that the bank lacks is new.
    ///
    /// Persons are scored by MAP on the bank's items, under the bank's trait correlations. Those
    /// who answered no bank item are left out.
    pub fn run_on_bank(&self, bank: &Parameters, responses: &Responses) -> Result<Replenishment> {
        let (known, new): (Vec<&str>, Vec<&str>) =
            responses.items().iter().map(|item| item.name()).partition(|name| bank.item_index(name).is_ok());
        if known.is_empty() || new.is_empty() {
            return Err(Error::Empty {
                what: if new.is_empty() {
                    "new items in the responses"
                } else {
                    "bank items in the responses"
                },
            });
        }
        let mut scorer = Scorer::new(bank).method(Method::Map);
        scorer.monitor = self.monitor.clone();
        let scores = scorer.score(&responses.select_items(known)?)?;
        let weights = scores
            .statuses()
            .iter()
            .zip(responses.weights())
            .map(|(&status, weight)| weight * f64::from(status == ScoreStatus::Estimated));
        self.run(
            &scores.estimates(),
            &responses.select_items(new)?.with_weights(weights.collect::<Vec<_>>())?,
        )
    }

    /// From each person's trait values, in a row for each row of `responses`, all of whose items are new.
    pub fn run(&self, traits: &DMatrix<f64>, responses: &Responses) -> Result<Replenishment> {
        check_shape("rows of trait values, one for each person", responses.n_persons(), traits.nrows())?;
        let rows = regression::checked_rows(traits)?;
        if self.search == Search::Exhaustive {
            check_limit("traits for an exhaustive search", traits.ncols(), 16)?;
        }
        let (persons, stray) = (responses.persons_by_cell(), responses.stray_codes());
        let finished = self.monitor.counter("new items", responses.n_items());
        let examine = |item: usize| {
            let persons = &persons[responses.catalogue.cells(item)];
            let respondents =
                persons.iter().flatten().map(|&person| responses.weights()[person as usize]).sum();
            let mut found = NewItem {
                name: responses.items()[item].name().to_owned(),
                respondents,
                status: ItemStatus::Constant,
                best: None,
                runner_up: None,
            };
            match (stray[item], Regression::assemble(self.model.clone(), &rows, responses, item, persons)) {
                (Some(code), _) => found.status = ItemStatus::StrayCode(code),
                (_, Err(Error::TooManyCategories { .. })) => found.status = ItemStatus::TooManyCategories,
                (_, Err(Error::ConstantItems { .. })) => {}
                (_, regression) => {
                    (found.status, found.best, found.runner_up) = candidates::choose(self, &regression?)?
                }
            }
            finished(1).map(|()| found)
        };
        let items = (0..responses.n_items()).into_par_iter().map(examine).collect::<Result<_>>()?;
        Ok(Replenishment { items, notes: responses.notes().to_vec(), model: self.model.clone() })
    }
}
