//! Everything that defines a calibrated set of items.

use std::fmt;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::{ItemModel, Signature};
use crate::data::{Catalogue, Item, default_names};
use crate::error::{check_count, check_shape};
use crate::kernel::linalg::standardise;
use crate::kernel::small::Factor;
use crate::{Error, Result, limits, text};

/// A model with its items' names, codes, loadings and intercepts, and the traits' normal distribution.
///
/// This is what a fit estimates, what scores people, and what an adaptive test draws from.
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
    pub(crate) model: Arc<dyn ItemModel>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) loadings: DMatrix<f64>,
    pub(crate) intercepts: Vec<Vec<f64>>,
    pub(crate) mean: DVector<f64>,
    pub(crate) covariance: DMatrix<f64>,
}

impl Parameters {
    /// From the slope-intercept form: an items-by-traits matrix, and each item's intercepts.
    ///
    /// The items are named `item1`, `item2` and so on, with codes from 0. The traits are
    /// independent and standard normal.
    pub fn new(
        model: impl ItemModel + 'static,
        loadings: DMatrix<f64>,
        intercepts: Vec<Vec<f64>>,
    ) -> Result<Self> {
        let item = |(name, own): (String, &Vec<f64>)| Item::new(name, (0..=own.len() as i32).collect());
        let items = default_names(intercepts.len()).zip(&intercepts).map(item).collect();
        Self::assemble(Arc::new(model), Arc::new(Catalogue::new(items)?), loadings, intercepts)
    }

    /// Validated parameters with independent standard traits.
    pub(crate) fn assemble(
        model: Arc<dyn ItemModel>,
        catalogue: Arc<Catalogue>,
        loadings: DMatrix<f64>,
        intercepts: Vec<Vec<f64>>,
    ) -> Result<Self> {
        let traits = loadings.ncols();
        check_count("traits", traits, limits::TRAITS)?;
        let (mean, covariance) = (DVector::zeros(traits), DMatrix::identity(traits, traits));
        Self { model, catalogue, loadings, intercepts, mean, covariance }.validated()
    }

    /// Names the items. Responses are matched to them by name.
    pub fn with_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        self.catalogue = Arc::new(self.catalogue.renamed(names)?);
        Ok(self)
    }

    /// Gives each item the codes of its categories, in rising order. Any labels are forgotten.
    pub fn with_codes(mut self, codes: impl IntoIterator<Item = impl Into<Vec<i32>>>) -> Result<Self> {
        let codes: Vec<Vec<i32>> = codes.into_iter().map(Into::into).collect();
        check_shape("lists of codes", self.n_items(), codes.len())?;
        let items =
            self.items().iter().zip(codes).map(|(item, codes)| Item::new(item.name.clone(), codes)).collect();
        self.catalogue = Arc::new(Catalogue::new(items)?);
        self.validated()
    }

    /// Sets the traits' covariance or correlation matrix, which must be positive definite.
    pub fn with_covariance(mut self, covariance: DMatrix<f64>) -> Result<Self> {
        self.covariance = covariance;
        self.validated()
    }

    /// Sets the traits' mean.
    pub fn with_mean(mut self, mean: &[f64]) -> Result<Self> {
        self.mean = DVector::from_column_slice(mean);
        self.validated()
    }

    /// Only the named items, in the order given.
    pub fn select_items(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let items =
            names.into_iter().map(|name| self.catalogue.find(name.as_ref())).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            catalogue: Arc::new(Catalogue::new(
                items.iter().map(|&item| self.items()[item].clone()).collect(),
            )?),
            loadings: self.loadings.select_rows(&items),
            intercepts: items.iter().map(|&item| self.intercepts[item].clone()).collect(),
            ..self.clone()
        })
    }

    /// These items followed by `other`'s, which must be on the same traits. The traits'
    /// distribution stays that of `self`, and an M2PL bank that gains graded items becomes an MGRM.
    pub fn with_items_of(&self, other: &Self) -> Result<Self> {
        check_shape("traits of the added items", self.n_traits(), other.n_traits())?;
        other.check_same_formula(self.model())?;
        let mut joined = self.clone();
        joined.catalogue = Arc::new(Catalogue::new([self.items(), other.items()].concat())?);
        joined.loadings.resize_vertically_mut(self.n_items() + other.n_items(), 0.0);
        joined.loadings.rows_range_mut(self.n_items()..).copy_from(&other.loadings);
        joined.intercepts.extend_from_slice(&other.intercepts);
        if other.model.max_categories() > self.model.max_categories() {
            joined.model = other.model.clone();
        }
        joined.validated()
    }

    /// Refuses to mix these items with those of a model that reads parameters differently.
    pub(crate) fn check_same_formula(&self, model: &dyn ItemModel) -> Result<()> {
        let (own, other) = (self.model.name(), model.name());
        if self.has_formula_of(model) {
            Ok(())
        } else if own == other {
            Err(Error::parameters(format!(
                "two {own} models give different probabilities, so their items cannot join"
            )))
        } else {
            Err(Error::parameters(format!("{own} items cannot join {other} items")))
        }
    }

    fn has_formula_of(&self, model: &dyn ItemModel) -> bool {
        if self.model.is_cumulative_logit() && model.is_cumulative_logit() {
            return true;
        }
        let categories = self.most_categories().min(model.max_categories());
        self.model.name() == model.name()
            && Signature::of(self.model(), categories).matches(&Signature::of(model, categories))
    }

    pub(crate) fn most_categories(&self) -> usize {
        self.items().iter().map(|item| item.codes.len()).max().unwrap_or(0)
    }

    pub(crate) fn validated(self) -> Result<Self> {
        let traits = self.n_traits();
        check_shape("rows of loadings", self.n_items(), self.loadings.nrows())?;
        check_shape("lists of intercepts", self.n_items(), self.intercepts.len())?;
        check_shape("trait means", traits, self.mean.len())?;
        check_shape("rows of the covariance", traits, self.covariance.nrows())?;
        check_shape("columns of the covariance", traits, self.covariance.ncols())?;
        let sane = |value: &f64| value.abs() <= limits::MAGNITUDE;
        for ((item, intercepts), loadings) in
            self.items().iter().zip(&self.intercepts).zip(self.loadings.row_iter())
        {
            let fault = if intercepts.is_empty() || item.codes.len() != intercepts.len() + 1 {
                "needs two or more codes, and one intercept fewer than codes"
            } else if item.codes.len() > self.model.max_categories() {
                "has more categories than the model allows"
            } else if !item.codes.is_sorted_by(|low, high| low < high) {
                "has codes that do not rise"
            } else if item
                .scale
                .codes()
                .is_some_and(|scale| !item.codes.iter().all(|code| scale.contains(code)))
            {
                "has a code that is not on its scale"
            } else if !intercepts.iter().chain(&loadings).all(sane) {
                "has a parameter that is huge or not finite"
            } else if !self.model.admits(intercepts) {
                "has intercepts that the model does not admit; graded ones must fall"
            } else {
                continue;
            };
            return Err(Error::parameters(format!("{:?} {fault}", item.name)));
        }
        if !self.mean.iter().chain(&self.covariance).all(sane) {
            return Err(Error::parameters("the traits' mean or covariance is huge or not finite"));
        }
        let symmetric =
            (&self.covariance - self.covariance.transpose()).amax() <= 1e-9 * self.covariance.amax();
        if !symmetric
            || self.covariance.diagonal().min() < 1e-12
            || Factor::new(traits).set(self.covariance.as_slice()).is_err()
        {
            return Err(Error::parameters("the traits' covariance is not symmetric and positive definite"));
        }
        Ok(self)
    }

    /// The item model.
    pub fn model(&self) -> &dyn ItemModel {
        &*self.model
    }

    /// The items' names and codes.
    pub fn items(&self) -> &[Item] {
        &self.catalogue.items
    }

    /// The index of the item with this name.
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
    pub fn probabilities(&self, item: usize, traits: &[f64]) -> Result<Vec<f64>> {
        self.catalogue.get(item)?;
        self.check_traits(traits)?;
        Ok(self.probabilities_at(item, self.eta(item, traits)).collect())
    }

    pub(crate) fn check_traits(&self, traits: &[f64]) -> Result<()> {
        check_shape("trait values", self.n_traits(), traits.len())?;
        check_trait_values(traits)
    }

    pub(crate) fn eta(&self, item: usize, traits: &[f64]) -> f64 {
        self.loadings.row(item).iter().zip(traits).map(|(a, theta)| a * theta).sum()
    }

    pub(crate) fn probabilities_at(&self, item: usize, eta: f64) -> impl Iterator<Item = f64> {
        let intercepts = &self.intercepts[item];
        (0..=intercepts.len())
            .map(move |category| self.model.log_probability(eta, intercepts, category).exp())
    }

    /// An item's loadings and then its intercepts.
    pub(crate) fn item_vector(&self, item: usize) -> Vec<f64> {
        self.loadings.row(item).iter().chain(&self.intercepts[item]).copied().collect()
    }

    pub(crate) fn set_item_vector(&mut self, item: usize, values: &[f64]) {
        let (loadings, intercepts) = values.split_at(self.n_traits());
        self.loadings.row_mut(item).copy_from_slice(loadings);
        self.intercepts[item].copy_from_slice(intercepts);
    }

    /// The variance of each item's eta.
    pub(crate) fn eta_variances(&self) -> DVector<f64> {
        (&self.loadings * &self.covariance)
            .component_mul(&self.loadings)
            .column_sum()
            .map(|variance| variance.max(0.0))
    }
}

pub(crate) fn check_trait_values(values: &[f64]) -> Result<()> {
    let check = |value: &f64| {
        crate::error::check_option(
            value.abs() <= limits::MAGNITUDE,
            "a trait value",
            "finite and within 1e6",
            value,
        )
    };
    values.iter().try_for_each(check)
}

impl PartialEq for Parameters {
    fn eq(&self, other: &Self) -> bool {
        (self.model.name(), &self.catalogue, &self.loadings, &self.intercepts, &self.mean, &self.covariance)
            == (
                other.model.name(),
                &other.catalogue,
                &other.loadings,
                &other.intercepts,
                &other.mean,
                &other.covariance,
            )
            && self.has_formula_of(other.model())
    }
}

/// A table of the items, grouped by their main trait, and then the traits' correlations.
impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (width, traits) = (text::name_width(self.items().iter().map(Item::name)), self.n_traits());
        writeln!(f, "{:width$}{}   intercepts", "item", text::trait_headings(traits))?;
        for item in self.grouped_items() {
            let loadings: String = self.loadings.row(item).iter().map(|&a| text::loading(a)).collect();
            let intercepts: String = self.intercepts[item].iter().map(|b| format!(" {b:5.2}")).collect();
            writeln!(f, "{:width$}{loadings}  {intercepts}", text::one_line(&self.items()[item].name))?;
        }
        let (sd, correlation) = standardise(&self.covariance);
        let mut row = |name: &str, values: &[f64]| {
            writeln!(f, "{name:width$}{}", values.iter().map(|&x| text::loading(x)).collect::<String>())
        };
        if self.mean.amax() > 0.0 || sd.add_scalar(-1.0).amax() > 1e-9 {
            row("\nmean", self.mean.as_slice())?;
            row("SD", sd.as_slice())?;
        }
        if traits > 1 {
            row("\nTrait correlations", &[])?;
            (0..traits)
                .try_for_each(|k| row(&format!("T{}", k + 1), &correlation.column(k).as_slice()[..=k]))?;
        }
        Ok(())
    }
}
