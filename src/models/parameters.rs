//! Everything that defines a calibrated set of items.

use std::borrow::Cow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::checks::{check_trait_values, checked_trait_names};
use super::{Formula, ItemModel, Population, is_same_formula, logistic};
use crate::data::{Catalogue, Item, default_names};
use crate::error::{check_count, check_shape};
use crate::kernel::linalg::{matrix_of_rows, standardise};
use crate::{Result, limits, text};

/// Each item's model.
pub(crate) type Models = Arc<[Arc<dyn ItemModel>]>;

/// Items with their names, codes, models and parameters, and the traits' normal distribution.
///
/// This is what a fit estimates, what scores people, and what an adaptive test draws from.
///
/// A model may have [groups](Self::groups) and a [regression](Self::regression). Its own mean and
/// covariance are then those of the reference group. Where a group has parameters of its own for
/// an item, that [version](Item::version_of) is a further item, named like `N5 [female]`.
///
/// ```
/// use sparse_mirt::{Parameters, models::Mgrm, nalgebra::DMatrix};
///
/// let loadings = DMatrix::from_row_slice(2, 2, &[1.2, 0.0, 0.5, 1.4]);
/// let bank = Parameters::new(Mgrm, loadings, vec![vec![0.3], vec![1.0, -1.0]])?
///     .with_names(["sum", "essay"])?
///     .with_covariance(DMatrix::from_row_slice(2, 2, &[1.0, 0.4, 0.4, 1.0]))?;
/// assert_eq!(bank.items()[1].codes(), [0, 1, 2]);
/// assert_eq!(bank.probabilities(1, &[0.0, 0.0])?.len(), 3);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Parameters {
    pub(crate) models: Models,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) loadings: DMatrix<f64>,
    pub(crate) intercepts: Vec<Vec<f64>>,
    /// The values of each item's own parameters.
    pub(crate) own: Vec<Vec<f64>>,
    pub(crate) trait_names: Option<Arc<[String]>>,
    pub(crate) mean: DVector<f64>,
    pub(crate) covariance: DMatrix<f64>,
    pub(crate) population: Population,
}

impl Parameters {
    /// From the slope-intercept form: an items-by-traits matrix, and each item's intercepts.
    ///
    /// The items are named `item1`, `item2` and so on, with codes from 0. The traits are
    /// independent and standard normal, and any own parameters are at their starts. For a test that
    /// mixes models, join several with [`with_items_of`](Self::with_items_of).
    ///
    /// # Errors
    ///
    /// If the shapes disagree, a value is huge or not finite, or the model does not admit an item.
    pub fn new(
        model: impl ItemModel + 'static,
        loadings: DMatrix<f64>,
        intercepts: Vec<Vec<f64>>,
    ) -> Result<Self> {
        let item =
            |(name, own): (String, &Vec<f64>)| Item::new(name, (0..=own.len() as i32).collect());
        let items = default_names(intercepts.len())
            .zip(&intercepts)
            .map(item)
            .collect();
        let model: Arc<dyn ItemModel> = Arc::new(model);
        let catalogue = Arc::new(Catalogue::new(items)?);
        let starts = |own: &Vec<f64>| {
            model
                .own_parameters(own.len() + 1)
                .into_iter()
                .map(|own| own.start)
        };
        let constants = intercepts
            .iter()
            .map(|own| own.iter().copied().chain(starts(own)).collect())
            .collect();
        Self::assemble(
            vec![model; intercepts.len()].into(),
            catalogue,
            loadings,
            constants,
        )
    }

    /// Like [`new`](Self::new), from a row of slopes for each item.
    ///
    /// # Errors
    ///
    /// As `new`, or if the rows differ in length.
    pub fn from_rows(
        model: impl ItemModel + 'static,
        loadings: &[impl AsRef<[f64]>],
        intercepts: Vec<Vec<f64>>,
    ) -> Result<Self> {
        Self::new(
            model,
            matrix_of_rows("slopes of an item", loadings)?,
            intercepts,
        )
    }

    /// Validated parameters with independent standard traits.
    pub(crate) fn assemble(
        models: Models,
        catalogue: Arc<Catalogue>,
        loadings: DMatrix<f64>,
        mut constants: Vec<Vec<f64>>,
    ) -> Result<Self> {
        let traits = loadings.ncols();
        check_count("traits", traits, limits::TRAITS)?;
        let split = |(constants, item): (&mut Vec<f64>, &Item)| {
            constants.split_off(item.codes.len().saturating_sub(1).min(constants.len()))
        };
        let own = constants
            .iter_mut()
            .zip(&catalogue.items)
            .map(split)
            .collect();
        let (mean, covariance) = (DVector::zeros(traits), DMatrix::identity(traits, traits));
        let parameters = Self {
            models,
            catalogue,
            loadings,
            intercepts: constants,
            own,
            trait_names: None,
            mean,
            covariance,
            population: Population::default(),
        };
        parameters.check_own()?;
        parameters.validated()
    }

    /// Sets the [own parameters](ItemModel::own_parameters) of each item, such as the logit of its
    /// guessing.
    ///
    /// # Errors
    ///
    /// If an item gets more or fewer than its model has, or one that is not finite.
    pub fn with_own_parameters(
        mut self,
        values: impl IntoIterator<Item = impl Into<Vec<f64>>>,
    ) -> Result<Self> {
        self.own = values.into_iter().map(Into::into).collect();
        check_shape("lists of own parameters", self.n_items(), self.own.len())?;
        self.check_own()?;
        self.validated()
    }

    /// Names the traits. The names follow through to every table, file and picture.
    ///
    /// # Errors
    ///
    /// Unless there is one name for each trait, and they all differ.
    pub fn with_trait_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        self.trait_names = Some(checked_trait_names(names, self.n_traits())?);
        Ok(self)
    }

    /// Names the items. Responses are matched to them by name.
    ///
    /// # Errors
    ///
    /// Unless each item gets one name, and they all differ.
    pub fn with_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        if self.items().iter().any(|item| item.version.is_some()) {
            self.check_one_population("`with_names`")?;
        }
        self.catalogue = Arc::new(self.catalogue.renamed(names)?);
        Ok(self)
    }

    /// Gives each item the codes of its categories, in rising order. Any labels are forgotten.
    ///
    /// # Errors
    ///
    /// Unless each item gets one rising code for each category.
    pub fn with_codes(
        mut self,
        codes: impl IntoIterator<Item = impl Into<Vec<i32>>>,
    ) -> Result<Self> {
        let codes: Vec<Vec<i32>> = codes.into_iter().map(Into::into).collect();
        check_shape("lists of codes", self.n_items(), codes.len())?;
        let items = self
            .items()
            .iter()
            .zip(codes)
            .map(|(item, codes)| Item {
                version: item.version.clone(),
                ..Item::new(item.name.clone(), codes)
            })
            .collect();
        self.catalogue = Arc::new(Catalogue::new(items)?);
        self.validated()
    }

    /// Sets the traits' covariance or correlation matrix, which must be positive definite.
    ///
    /// # Errors
    ///
    /// If it has another size, or is not symmetric and positive definite.
    pub fn with_covariance(mut self, covariance: DMatrix<f64>) -> Result<Self> {
        self.covariance = covariance;
        self.validated()
    }

    /// Like [`with_covariance`](Self::with_covariance), from its rows.
    ///
    /// # Errors
    ///
    /// As `with_covariance`, or if the rows differ in length.
    pub fn with_covariance_rows(self, rows: &[impl AsRef<[f64]>]) -> Result<Self> {
        self.with_covariance(matrix_of_rows("entries in a row of the covariance", rows)?)
    }

    /// Sets the traits' mean.
    ///
    /// # Errors
    ///
    /// Unless each trait gets one finite value.
    pub fn with_mean(mut self, mean: &[f64]) -> Result<Self> {
        self.mean = DVector::from_column_slice(mean);
        self.validated()
    }

    /// The items' model. Where they have several it is the first that allows the most categories.
    pub fn model(&self) -> &dyn ItemModel {
        &**self
            .models
            .iter()
            .rev()
            .max_by_key(|model| model.max_categories())
            .unwrap_or(&self.models[0])
    }

    /// One item's model. There is none past the last item.
    pub fn item_model(&self, item: usize) -> Option<&dyn ItemModel> {
        self.models.get(item).map(|model| &**model)
    }

    /// The traits' names. Unless they were given, they are `T1`, `T2` and so on.
    pub fn trait_names(&self) -> Vec<String> {
        self.trait_names
            .as_deref()
            .map_or_else(|| text::numbered_traits(self.n_traits()), <[_]>::to_vec)
    }

    pub(crate) fn given_trait_names(&self) -> &[String] {
        self.trait_names.as_deref().unwrap_or_default()
    }

    /// The items' names and codes.
    pub fn items(&self) -> &[Item] {
        &self.catalogue.items
    }

    /// The index of the item with this name.
    ///
    /// # Errors
    ///
    /// If there is no such item.
    pub fn item_index(&self, name: &str) -> Result<usize> {
        self.catalogue.find(name)
    }

    /// The number of items.
    pub fn n_items(&self) -> usize {
        self.items().len()
    }

    /// The number of traits.
    pub fn n_traits(&self) -> usize {
        self.loadings.ncols()
    }

    /// The slopes on the logit scale, with a row for each item and a column for each trait.
    pub fn loadings(&self) -> &DMatrix<f64> {
        &self.loadings
    }

    /// One item's slopes. There are none past the last item.
    pub fn item_loadings(&self, item: usize) -> Vec<f64> {
        if item < self.n_items() {
            self.loadings.row(item).iter().copied().collect()
        } else {
            Vec::new()
        }
    }

    /// The name and value of each of an item's own parameters. There are none past the last item.
    pub fn own_parameters(&self, item: usize) -> Vec<(String, f64)> {
        let Some(model) = self.models.get(item) else {
            return Vec::new();
        };
        let names = model
            .own_parameters(self.n_categories(item))
            .into_iter()
            .map(|own| own.name);
        names.zip(self.own[item].iter().copied()).collect()
    }

    /// The chance of guessing an item, if it follows [`M3pl`](super::M3pl).
    pub fn guessing(&self, item: usize) -> Option<f64> {
        (self.models.get(item)?.formula() == Formula::Guessing).then(|| logistic(self.own[item][0]))
    }

    /// Each item's intercepts: one fewer than its categories.
    pub fn intercepts(&self) -> &[Vec<f64>] {
        &self.intercepts
    }

    /// The traits' mean.
    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    /// The traits' covariance.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }

    /// The traits' correlations.
    pub fn correlation(&self) -> DMatrix<f64> {
        standardise(&self.covariance).1
    }

    /// The probability of each of an item's categories at these trait values.
    ///
    /// # Errors
    ///
    /// If the index is past the last item, or a trait lacks a finite value.
    pub fn probabilities(&self, item: usize, traits: &[f64]) -> Result<Vec<f64>> {
        self.catalogue.get(item)?;
        self.check_traits(traits)?;
        Ok(self
            .probabilities_at(item, self.eta(item, traits))
            .collect())
    }

    pub(crate) fn check_traits(&self, traits: &[f64]) -> Result<()> {
        check_shape("trait values", self.n_traits(), traits.len())?;
        check_trait_values(traits)
    }

    pub(crate) fn eta(&self, item: usize, traits: &[f64]) -> f64 {
        self.loadings
            .row(item)
            .iter()
            .zip(traits)
            .map(|(a, theta)| a * theta)
            .sum()
    }

    pub(crate) fn n_categories(&self, item: usize) -> usize {
        self.intercepts[item].len() + 1
    }

    /// What an item's model reads: its intercepts, and then its own parameters.
    pub(crate) fn constants(&self, item: usize) -> Cow<'_, [f64]> {
        match &self.own[item][..] {
            [] => Cow::Borrowed(&self.intercepts[item]),
            own => Cow::Owned([&self.intercepts[item], own].concat()),
        }
    }

    pub(crate) fn n_constants(&self, item: usize) -> usize {
        self.intercepts[item].len() + self.own[item].len()
    }

    pub(crate) fn set_constants(&mut self, item: usize, constants: &[f64]) {
        let (intercepts, own) = constants.split_at(self.intercepts[item].len());
        self.intercepts[item].copy_from_slice(intercepts);
        self.own[item].copy_from_slice(own);
    }

    /// Whether the graded model's kernels serve every item.
    pub(crate) fn is_cumulative_logit(&self) -> bool {
        self.models.iter().all(|model| model.is_cumulative_logit())
    }

    pub(crate) fn log_probability(&self, item: usize, eta: f64, category: usize) -> f64 {
        self.models[item].log_probability(eta, &self.constants(item), category)
    }

    pub(crate) fn probabilities_at(&self, item: usize, eta: f64) -> impl Iterator<Item = f64> {
        let constants = self.constants(item);
        (0..self.n_categories(item)).map(move |category| {
            self.models[item]
                .log_probability(eta, &constants, category)
                .exp()
        })
    }

    /// An item's loadings and then its constants.
    pub(crate) fn item_vector(&self, item: usize) -> Vec<f64> {
        self.loadings
            .row(item)
            .iter()
            .chain(&self.intercepts[item])
            .chain(&self.own[item])
            .copied()
            .collect()
    }

    pub(crate) fn set_item_vector(&mut self, item: usize, values: &[f64]) {
        let (loadings, constants) = values.split_at(self.n_traits());
        self.loadings.row_mut(item).copy_from_slice(loadings);
        self.set_constants(item, constants);
    }

    /// The variance of each item's eta.
    pub(crate) fn eta_variances(&self) -> DVector<f64> {
        self.eta_variances_in(0)
    }

    pub(crate) fn eta_variances_in(&self, group: usize) -> DVector<f64> {
        (&self.loadings * self.covariance_of(group))
            .component_mul(&self.loadings)
            .column_sum()
            .map(|variance| variance.max(0.0))
    }
}

impl PartialEq for Parameters {
    fn eq(&self, other: &Self) -> bool {
        let has_same_model = |item: usize| {
            let (own, theirs) = (&self.models[item], &other.models[item]);
            Arc::ptr_eq(own, theirs)
                || (own.name() == theirs.name()
                    && is_same_formula(&**own, &**theirs, self.n_categories(item)))
        };
        self.catalogue == other.catalogue
            && self.loadings == other.loadings
            && self.intercepts == other.intercepts
            && self.own == other.own
            && self.trait_names == other.trait_names
            && self.mean == other.mean
            && self.covariance == other.covariance
            && self.population == other.population
            && (0..self.n_items()).all(has_same_model)
    }
}
