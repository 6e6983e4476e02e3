//! What was found about new items.

use std::fmt;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::RegressionFit;
use crate::data::{Catalogue, Item};
use crate::models::ItemModel;
use crate::text::TraitColumns;
use crate::{Note, Parameters, Result, text};

/// Whether a new item is ready for the bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ItemStatus {
    /// It has a pattern and finite estimates.
    Calibrated,
    /// It is best explained by no trait at all.
    NoTrait,
    /// Fewer than five answers lie outside its commonest category.
    TooFewAnswers,
    /// The traits predict its answers perfectly, so its slopes have no finite estimate.
    Separated,
    /// Everyone answered it alike, or nobody answered it.
    Constant,
    /// It has more categories than the model allows.
    TooManyCategories,
    /// It has this code, which looks like one for "missing".
    StrayCode(i32),
    /// It runs against the other items of its trait, as one with a wrong key does. See
    /// [`allow_reversed`](super::Replenisher::allow_reversed).
    Reversed,
}

impl fmt::Display for ItemStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calibrated => f.write_str("calibrated"),
            Self::NoTrait => f.write_str("measures no trait"),
            Self::TooFewAnswers => f.write_str("too few answers outside one category"),
            Self::Separated => f.write_str("perfectly separated"),
            Self::Constant => f.write_str("constant or unanswered"),
            Self::TooManyCategories => f.write_str("too many categories for the model"),
            Self::Reversed => f.write_str("runs against the other items; check its key"),
            Self::StrayCode(code) => write!(f, "has the stray code {code}; declare it missing"),
        }
    }
}

/// One pattern of a new item, fitted without a penalty.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// The item, with the codes that its intercepts separate.
    pub item: Item,
    /// The estimates, whose [`pattern`](RegressionFit::pattern) this is.
    pub fit: RegressionFit,
    /// The criterion's score.
    pub criterion: f64,
    /// The loadings' standard errors, given the pattern. `None` if they are not finite.
    pub loading_errors: Option<Vec<f64>>,
    /// The intercepts' standard errors.
    pub intercept_errors: Option<Vec<f64>>,
    /// Those of the model's own parameters.
    pub own_errors: Option<Vec<f64>>,
}

/// The result for one new item.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NewItem {
    /// Its name.
    pub name: String,
    /// The total weight of those who answered it.
    pub respondents: f64,
    /// Whether it is ready for the bank.
    pub status: ItemStatus,
    /// Its best pattern, unless it could not be fitted at all.
    pub best: Option<Candidate>,
    /// The second best. A criterion within about 2 of the best's leaves the choice open.
    pub runner_up: Option<Candidate>,
}

/// The persons who answered the new items, on the bank's scale.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cohort {
    /// The mean of each trait.
    pub mean: Vec<f64>,
    /// The traits' covariance.
    pub covariance: DMatrix<f64>,
}

/// The results for a batch of new items. It prints as a table.
#[derive(Clone, Debug)]
pub struct Replenishment {
    /// One for each new item, in the responses' order.
    pub items: Vec<NewItem>,
    /// What was dropped or recoded in reading the responses.
    pub notes: Vec<Note>,
    /// The distribution of the persons' traits, if a marginal calibration estimated it.
    pub cohort: Option<Cohort>,
    pub(super) model: Arc<dyn ItemModel>,
    pub(super) trait_names: Vec<String>,
}

impl Replenishment {
    /// The bank with every [calibrated](ItemStatus::Calibrated) item added at its end.
    ///
    /// # Errors
    ///
    /// If the bank has other traits, or already has an item of the same name.
    pub fn add_to(&self, bank: &Parameters) -> Result<Parameters> {
        let ready: Vec<&Candidate> = self
            .items
            .iter()
            .filter(|item| item.status == ItemStatus::Calibrated)
            .filter_map(|item| item.best.as_ref())
            .collect();
        let Some(first) = ready.first() else {
            return Ok(bank.clone());
        };
        let catalogue = Arc::new(Catalogue::new(
            ready.iter().map(|best| best.item.clone()).collect(),
        )?);
        let loadings = DMatrix::from_row_iterator(
            ready.len(),
            first.fit.loadings.len(),
            ready
                .iter()
                .flat_map(|best| best.fit.loadings.iter().copied()),
        );
        bank.with_items_of(&Parameters::assemble(
            vec![self.model.clone(); ready.len()].into(),
            catalogue,
            loadings,
            ready.iter().map(|best| best.fit.constants()).collect(),
        )?)
    }
}

impl NewItem {
    /// The traits of the second best pattern, and how far it is behind.
    fn runner_up_text(&self, trait_names: &[String]) -> String {
        let Some((best, second)) = self.best.as_ref().zip(self.runner_up.as_ref()) else {
            return String::new();
        };
        let used = trait_names
            .iter()
            .zip(second.fit.pattern())
            .filter(|(_, used)| *used);
        let names: Vec<String> = used.map(|(name, _)| text::one_line(name)).collect();
        let pattern = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(" ")
        };
        format!("{pattern} ({:.1})", second.criterion - best.criterion)
    }
}

impl fmt::Display for Replenishment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = text::name_width(self.items.iter().map(|item| item.name.as_str()));
        let columns = TraitColumns::new(&self.trait_names);
        let headings = columns.headings();
        let span = headings.chars().count();
        writeln!(
            f,
            "{:width$}{:>8}{headings}  {:<22}status",
            "item", "n", "runner-up (behind by)"
        )?;
        for item in &self.items {
            let name = text::one_line(&item.name);
            let loadings = columns.row(
                item.best
                    .iter()
                    .flat_map(|best| &best.fit.loadings)
                    .copied(),
            );
            let runner_up = item.runner_up_text(&self.trait_names);
            writeln!(
                f,
                "{name:width$}{:8.0}{loadings:span$}  {runner_up:<21} {}",
                item.respondents, item.status
            )?;
        }
        if let Some(Cohort { mean, covariance }) = &self.cohort {
            let sd = covariance.map_diagonal(f64::sqrt);
            writeln!(
                f,
                "The cohort has the mean {mean:.2?} and the SD {:.2?}.",
                sd.as_slice()
            )?;
        }
        text::write_notes(f, &self.notes, &[])
    }
}
