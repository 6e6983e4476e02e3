//! The options of a fit, as plain data.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use super::table::{Invariance, Request, Traits};
use crate::data::Covariate;
use crate::error::{
    check_count, check_limit, check_option, check_positive, check_shape, check_strength,
};
use crate::models::{ItemModel, Pattern, Tiers};
use crate::optimizers::{CoordinateDescent, Optimizer};
use crate::penalties::Penalty;
use crate::progress::Monitor;
use crate::samplers::{Auto, Chain, Points, Sampler, choice};
use crate::selection::Criterion;
use crate::{Error, Parameters, Result, limits};

/// The end of its grid from which a path is fitted. Each fit starts from the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the largest strength, as the prenet paper does. The default for prenet.
    FromSparse,
    /// From the smallest. The default for penalties that can remove every loading, such as L1.
    FromDense,
}

/// How [`explore`](crate::Estimator::explore) looks for a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// Adds, drops and swaps loadings until the criterion is lowest. It uses no penalty, and is
    /// the default without one.
    Subsets,
    /// Fits the penalty's path with the optimizer, and takes the pattern on it that the criterion
    /// prefers. It is the default with a penalty.
    Path,
}

/// A sampler that has been checked against the model, with the model's type erased.
trait AnySampler: std::fmt::Debug + Send + Sync {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>>;
}

#[derive(Debug)]
struct Checked<S, M>(S, PhantomData<fn(M)>);

impl<M: ItemModel, S: Sampler<M>> AnySampler for Checked<S, M> {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        self.0.points(traits, level)
    }
}

/// The options without the model's type, so that all the work is compiled once, in this crate.
#[derive(Clone, Debug)]
pub struct Settings {
    pub model: Arc<dyn ItemModel>,
    /// The items that have another model.
    pub item_models: Vec<(Vec<String>, Arc<dyn ItemModel>)>,
    pub requests: Vec<Request>,
    pub n_traits: usize,
    pub pattern: Option<Pattern>,
    pub traits: Option<Traits>,
    pub fixed_items: Option<Parameters>,
    /// The fact whose values are the groups, and the value of the first.
    pub groups: Option<String>,
    pub reference_group: Option<String>,
    pub invariance: Option<Invariance>,
    pub covariates: Vec<Covariate>,
    /// The items that are trusted to have no bias.
    pub anchors: Vec<String>,
    /// The most persons that a group counts as in the search for bias.
    pub sample_cap: Option<f64>,
    pub search: Option<Search>,
    pub penalty: Option<Arc<dyn Penalty>>,
    pub strength: Option<f64>,
    pub grid: Option<Vec<f64>>,
    pub direction: Option<Direction>,
    pub refit: Option<bool>,
    sampler: Option<Arc<dyn AnySampler>>,
    pub chain: Option<Arc<dyn Chain>>,
    pub optimizer: Option<Arc<dyn Optimizer>>,
    pub criterion: Option<Arc<dyn Criterion>>,
    /// The misfit to allow for, in place of the measured one.
    pub misfit: Option<f64>,
    pub min_loading: Option<f64>,
    pub slope_prior: Option<f64>,
    pub start: Option<Parameters>,
    pub starts: usize,
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub accelerate: bool,
    pub seed: u64,
    pub monitor: Monitor,
}

impl Settings {
    pub fn new<M: ItemModel + 'static>(model: M, traits: usize) -> Self {
        Self {
            model: Arc::new(model),
            item_models: Vec::new(),
            requests: Vec::new(),
            n_traits: traits,
            pattern: None,
            traits: None,
            fixed_items: None,
            groups: None,
            reference_group: None,
            invariance: None,
            covariates: Vec::new(),
            anchors: Vec::new(),
            sample_cap: None,
            search: None,
            penalty: None,
            strength: None,
            grid: None,
            direction: None,
            refit: None,
            sampler: None,
            chain: None,
            optimizer: None,
            criterion: None,
            misfit: None,
            min_loading: None,
            slope_prior: None,
            start: None,
            starts: 1,
            tolerance: None,
            max_iterations: None,
            accelerate: true,
            seed: 0,
            monitor: Monitor::default(),
        }
    }

    pub fn set_sampler<M: ItemModel + 'static>(&mut self, sampler: impl Sampler<M> + 'static) {
        self.chain = sampler.chain();
        self.sampler = Some(Arc::new(Checked::<_, M>(sampler, PhantomData)));
    }

    pub fn optimizer(&self) -> &dyn Optimizer {
        static DEFAULT: LazyLock<CoordinateDescent> = LazyLock::new(CoordinateDescent::default);
        self.optimizer.as_deref().unwrap_or(&*DEFAULT)
    }

    /// The sampler's points at a level. The default sampler makes use of any `tiers`.
    pub fn points(&self, level: usize, tiers: Option<&Tiers>) -> Result<Option<Points>> {
        let points = match (&self.sampler, tiers) {
            (Some(sampler), _) => sampler.points(self.n_traits, level)?,
            (None, Some(tiers)) => choice::for_tiers(tiers, level)?,
            (None, None) => Sampler::<()>::points(&Auto, self.n_traits, level)?,
        };
        if let Some(points) = &points {
            check_shape(
                "traits of the sampler's points",
                self.n_traits,
                points.traits,
            )?;
        }
        Ok(points)
    }

    /// Refuses values that are out of range.
    pub fn check(&self) -> Result<()> {
        /// A narrower prior leaves no loading worth the name.
        const NARROWEST_PRIOR: f64 = 0.01;
        /// With fewer persons a criterion puts hardly any price on a difference.
        const LEAST_CAP: f64 = 50.0;
        check_option(
            self.n_traits > 0,
            "the number of traits",
            "at least 1",
            self.n_traits,
        )?;
        check_limit("traits", self.n_traits, limits::TRAITS)?;
        check_count("starts", self.starts, limits::REPEATS)?;
        check_count(
            "iterations",
            self.max_iterations.unwrap_or(1),
            limits::REPEATS,
        )?;
        check_count(
            "strengths in the grid",
            self.grid.as_ref().map_or(1, Vec::len),
            limits::REPEATS,
        )?;
        if let Some(tolerance) = self.tolerance {
            check_positive("the tolerance", tolerance)?;
        }
        if let Some(cap) = self.sample_cap {
            check_option(
                cap >= LEAST_CAP,
                "the cap on a group's size",
                "at least 50",
                cap,
            )?;
        }
        if let Some(least) = self.min_loading {
            check_option(
                (0.0..=1.0).contains(&least),
                "the smallest loading",
                "from 0 to 1",
                least,
            )?;
        }
        if let Some(sd) = self.slope_prior {
            check_option(
                sd >= NARROWEST_PRIOR,
                "the slope prior's SD",
                "at least 0.01",
                sd,
            )?;
        }
        check_option(
            self.groups.is_some() || (self.reference_group.is_none() && self.invariance.is_none()),
            "the fact that holds the groups",
            "given if a reference group or an invariance is",
            &self.groups,
        )?;
        if let Some(chain) = &self.chain {
            chain.schedule().check()?;
            if self.groups.is_some() || !self.covariates.is_empty() {
                return Err(Error::parameters(
                    "a sampler that is a chain cannot fit groups or covariates; use the default one",
                ));
            }
        }
        for &strength in self.grid.iter().flatten().chain(&self.strength) {
            check_strength(strength)?;
        }
        let others = [&self.fixed_items, &self.start]
            .into_iter()
            .flatten()
            .map(Parameters::n_traits);
        for traits in others.chain(self.pattern.as_ref().map(Pattern::n_traits)) {
            check_shape(
                "traits of the pattern, start or fixed items",
                self.n_traits,
                traits,
            )?;
        }
        Ok(())
    }
}
