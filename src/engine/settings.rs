//! The options of a fit, as plain data.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::models::{ItemModel, Pattern};
use crate::optimizers::{CoordinateDescent, Optimizer};
use crate::penalties::Penalty;
use crate::progress::Monitor;
use crate::samplers::{Auto, Points, Sampler};
use crate::selection::Criterion;
use crate::{Parameters, Result};

/// What is assumed about the traits' normal distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traits {
    /// Mean 0 and identity covariance.
    Independent,
    /// Mean 0 and variance 1, with the correlations estimated.
    Correlated,
    /// Mean and covariance estimated. Fixed items must set the scale.
    Free,
    /// The mean and covariance of the fixed items' parameters.
    Known,
}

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
    pub n_traits: usize,
    pub pattern: Option<Pattern>,
    pub traits: Option<Traits>,
    pub fixed_items: Option<Parameters>,
    pub search: Option<Search>,
    pub penalty: Option<Arc<dyn Penalty>>,
    pub strength: Option<f64>,
    pub grid: Option<Vec<f64>>,
    pub direction: Option<Direction>,
    pub refit: Option<bool>,
    sampler: Arc<dyn AnySampler>,
    pub optimizer: Arc<dyn Optimizer>,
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
            n_traits: traits,
            pattern: None,
            traits: None,
            fixed_items: None,
            search: None,
            penalty: None,
            strength: None,
            grid: None,
            direction: None,
            refit: None,
            sampler: Arc::new(Checked::<_, M>(Auto, PhantomData)),
            optimizer: Arc::new(CoordinateDescent::default()),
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
        self.sampler = Arc::new(Checked::<_, M>(sampler, PhantomData));
    }

    pub fn points(&self, level: usize) -> Result<Option<Points>> {
        let points = self.sampler.points(self.n_traits, level)?;
        points.iter().try_for_each(|points| {
            crate::error::check_shape("traits of the sampler's points", self.n_traits, points.traits)
        })?;
        Ok(points)
    }
}
