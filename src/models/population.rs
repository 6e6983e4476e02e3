//! The traits' distribution where it differs between persons: by group, and by covariates.
//!
//! A person's traits are normal, around their group's mean plus the effects of their covariates,
//! and with their group's covariance. The first group's mean and covariance are the model's own.

use std::borrow::Cow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Parameters;
use super::checks::is_sane;
use crate::data::{Background, Catalogue, Census, Fact, Item, Predictors, Versions};
use crate::error::check_shape;
use crate::kernel::small::{Factor, inner};
use crate::{Error, Responses, Result};

/// All that a model has beyond one normal distribution. By default that is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Population {
    pub predictors: Arc<Predictors>,
    /// Of each group after the first.
    pub means: Vec<DVector<f64>>,
    pub covariances: Vec<DMatrix<f64>>,
    /// A row for each term of the regression, and a column for each trait.
    pub effects: DMatrix<f64>,
}

impl Population {
    /// Moves to new traits, where new = `matrix` (old - `origin`).
    pub fn transform(&mut self, origin: &DVector<f64>, matrix: &DMatrix<f64>) {
        for mean in &mut self.means {
            *mean = matrix * (&*mean - origin);
        }
        for covariance in &mut self.covariances {
            *covariance = (matrix * &*covariance * matrix.transpose()).symmetric_part();
        }
        if !self.effects.is_empty() {
            self.effects = &self.effects * matrix.transpose();
        }
    }
}

/// One of a model's groups, with its traits' distribution where any covariates are at their origin.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Group<'a> {
    /// The value that its persons have.
    pub name: &'a str,
    /// The traits' mean.
    pub mean: &'a DVector<f64>,
    /// The traits' covariance.
    pub covariance: &'a DMatrix<f64>,
}

/// The regression of the traits on the persons' covariates.
///
/// A number counts from zero, unless that is outside its range. It then counts from about its mean,
/// or from the lower of two values, and the term's name says so: `age - 29`. Levels are compared with the first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Regression {
    /// The terms' names, such as `age` and `region = north`.
    pub terms: Vec<String>,
    /// A row for each term, and a column for each trait.
    pub coefficients: DMatrix<f64>,
}

impl Parameters {
    /// The groups, with the reference first. A model of one population has none.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let names = self.population.predictors.groups();
        let group = |group: usize| Group {
            name: &names[group],
            mean: self.mean_of(group),
            covariance: self.covariance_of(group),
        };
        (0..names.len()).map(group).collect()
    }

    /// The latent regression, if there is one. Every covariance is then that of its residuals.
    pub fn regression(&self) -> Option<Regression> {
        (!self.population.effects.is_empty()).then(|| Regression {
            terms: self.population.predictors.terms(),
            coefficients: self.population.effects.clone(),
        })
    }

    /// The names of the facts that persons need under this model: its groups, and its covariates.
    pub fn facts(&self) -> Vec<&str> {
        let Predictors {
            grouping,
            covariates,
        } = &*self.population.predictors;
        let predictors = grouping.iter().chain(covariates);
        predictors.map(|predictor| &predictor.fact[..]).collect()
    }

    /// The model of the one population whose persons have these (fact, value) pairs.
    ///
    /// It has their group's versions of the items, under the items' own names. A fact that is left
    /// out is at its first level, or at its origin.
    ///
    /// # Errors
    ///
    /// If the model has no such fact, or no such level.
    pub fn population(&self, facts: &[(&str, &str)]) -> Result<Self> {
        let known = self.facts();
        if let Some((name, _)) = facts.iter().find(|(name, _)| !known.contains(name)) {
            return Err(Error::parameters(format!(
                "the model has no fact named {name:?}, but only {known:?}"
            )));
        }
        let predictors = &*self.population.predictors;
        let mut person = Responses::from_rows([[0]])?.with_names([""])?;
        for predictor in predictors.grouping.iter().chain(&predictors.covariates) {
            let given = facts.iter().rfind(|(name, _)| *name == predictor.fact);
            let value = given.map_or_else(|| predictor.origin(), |(_, value)| value.to_string());
            person = person.with_fact(Fact::new(&predictor.fact, [value]))?;
        }
        let person = person.with_backgrounds(predictors)?;
        let mut own = self.of_group(person.background(0).group);
        self.prior_mean(person.background(0), own.mean.as_mut_slice());
        own.population = Population::default();
        own.validated()
    }

    /// Refuses groups and covariates, for a `call` that has no use for them.
    pub(crate) fn check_one_population(&self, call: &'static str) -> Result<()> {
        if self.is_one_population() {
            return Ok(());
        }
        Err(Error::SeveralPopulations { call })
    }

    #[inline]
    pub(crate) fn is_one_population(&self) -> bool {
        self.population.means.is_empty() && self.population.effects.is_empty()
    }

    pub(crate) fn n_groups(&self) -> usize {
        1 + self.population.means.len()
    }

    pub(crate) fn n_terms(&self) -> usize {
        self.population.effects.nrows()
    }

    pub(crate) fn mean_of(&self, group: usize) -> &DVector<f64> {
        group
            .checked_sub(1)
            .map_or(&self.mean, |other| &self.population.means[other])
    }

    pub(crate) fn mean_of_mut(&mut self, group: usize) -> &mut DVector<f64> {
        group
            .checked_sub(1)
            .map_or(&mut self.mean, |other| &mut self.population.means[other])
    }

    pub(crate) fn covariance_of(&self, group: usize) -> &DMatrix<f64> {
        group.checked_sub(1).map_or(&self.covariance, |other| {
            &self.population.covariances[other]
        })
    }

    pub(crate) fn covariance_of_mut(&mut self, group: usize) -> &mut DMatrix<f64> {
        group.checked_sub(1).map_or(&mut self.covariance, |other| {
            &mut self.population.covariances[other]
        })
    }

    /// Sets `mean` to that of a person with this background.
    pub(crate) fn prior_mean(&self, background: Background, mean: &mut [f64]) {
        mean.copy_from_slice(self.mean_of(background.group).as_slice());
        for (mean, effects) in mean.iter_mut().zip(self.population.effects.column_iter()) {
            *mean += inner(effects.as_slice(), background.covariates);
        }
    }

    /// Gives the model these predictors, with every group like the first and no effects.
    pub(crate) fn set_predictors(&mut self, predictors: Arc<Predictors>) {
        let others = predictors.n_groups() - 1;
        let terms = predictors.terms().len();
        self.population = Population {
            means: vec![self.mean.clone(); others],
            covariances: vec![self.covariance.clone(); others],
            effects: DMatrix::zeros(terms, if terms > 0 { self.n_traits() } else { 0 }),
            predictors,
        };
    }

    /// The responses as cells of these items, with the backgrounds that the persons' priors need.
    pub(crate) fn read<'a>(&self, responses: &'a Responses) -> Result<Cow<'a, Responses>> {
        responses.described(&self.catalogue, &self.population.predictors)
    }

    pub(crate) fn versions(&self) -> Versions {
        Versions::new(&self.catalogue, &self.population.predictors)
    }

    /// One group's items under their own names, its distribution, and the regression.
    pub(crate) fn of_group(&self, group: usize) -> Self {
        let items = self.versions().of_group(group);
        let original = |&item: &usize| {
            let item = self.items()[item].clone();
            let name = item.version.map_or(item.name, |version| version.of);
            Item {
                name,
                version: None,
                ..item
            }
        };
        let catalogue = Catalogue::new(items.iter().map(original).collect());
        let catalogue = catalogue.expect("a group has one version of each item");
        Self {
            mean: self.mean_of(group).clone(),
            covariance: self.covariance_of(group).clone(),
            population: Population {
                predictors: Arc::new(Predictors {
                    grouping: None,
                    covariates: self.population.predictors.covariates.clone(),
                }),
                effects: self.population.effects.clone(),
                ..Population::default()
            },
            ..self.with_rows(&items, catalogue)
        }
    }

    /// The mean and the covariance of a group's traits, over all its covariates.
    pub(crate) fn marginal(&self, group: usize, census: &Census) -> (DVector<f64>, DMatrix<f64>) {
        let mut mean = self.mean_of(group).clone();
        let mut covariance = self.covariance_of(group).clone();
        let effects = &self.population.effects;
        if !effects.is_empty() {
            mean += effects.tr_mul(&census.mean);
            covariance += effects
                .tr_mul(&(&census.covariance * effects))
                .symmetric_part();
        }
        (mean, covariance)
    }

    /// A group as one normal population.
    pub(crate) fn marginal_model(&self, group: usize, census: &Census) -> Self {
        let (mean, covariance) = self.marginal(group, census);
        Self {
            mean,
            covariance,
            population: Population::default(),
            ..self.of_group(group)
        }
    }

    pub(super) fn check_distribution(&self) -> Result<()> {
        for group in 0..self.n_groups() {
            check_normal(
                self.n_traits(),
                self.mean_of(group),
                self.covariance_of(group),
            )?;
        }
        if !self
            .population
            .effects
            .iter()
            .all(|effect| effect.is_finite())
        {
            return Err(Error::parameters("the effect of a covariate is not finite"));
        }
        Ok(())
    }
}

fn check_normal(traits: usize, mean: &DVector<f64>, covariance: &DMatrix<f64>) -> Result<()> {
    /// The asymmetry that rounding leaves, as a share, and the least variance that can be inverted.
    const ROUNDING: f64 = 1e-9;
    const LEAST_VARIANCE: f64 = 1e-12;
    check_shape("trait means", traits, mean.len())?;
    check_shape("rows of the covariance", traits, covariance.nrows())?;
    check_shape("columns of the covariance", traits, covariance.ncols())?;
    if !mean.iter().chain(covariance).all(is_sane) {
        return Err(Error::parameters(
            "the traits' mean or covariance is huge or not finite",
        ));
    }
    let is_symmetric = (covariance - covariance.transpose()).amax() <= ROUNDING * covariance.amax();
    let is_definite = covariance.diagonal().min() >= LEAST_VARIANCE
        && Factor::new(traits).set(covariance.as_slice()).is_ok();
    if !is_symmetric || !is_definite {
        return Err(Error::parameters(
            "the traits' covariance is not symmetric and positive definite",
        ));
    }
    Ok(())
}
