//! The options of a fit.

use std::marker::PhantomData;
use std::ops::{ControlFlow, RangeBounds};
use std::sync::Arc;

use super::{Fit, Path, Stability, TraitCounts, fitting, path, search, stability, trait_count};
use crate::kernel::in_pool;
use crate::models::{ItemModel, Pattern};
use crate::optimizers::{CoordinateDescent, Optimizer};
use crate::penalties::Penalty;
use crate::progress::Monitor;
use crate::samplers::{Auto, Points, Sampler};
use crate::selection::Criterion;
use crate::{Parameters, Progress, Responses, Result};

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
pub(super) struct Settings {
    pub model: Arc<dyn ItemModel>,
    pub n_traits: usize,
    pub pattern: Option<Pattern>,
    pub traits: Option<Traits>,
    pub fixed_items: Option<Parameters>,
    pub penalty: Option<Arc<dyn Penalty>>,
    pub strength: Option<f64>,
    pub grid: Option<Vec<f64>>,
    pub direction: Option<Direction>,
    pub refit: Option<bool>,
    sampler: Arc<dyn AnySampler>,
    pub optimizer: Arc<dyn Optimizer>,
    pub criterion: Option<Arc<dyn Criterion>>,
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
    pub fn points(&self, level: usize) -> Result<Option<Points>> {
        let points = self.sampler.points(self.n_traits, level)?;
        points.iter().try_for_each(|points| {
            crate::error::check_shape("traits of the sampler's points", self.n_traits, points.traits)
        })?;
        Ok(points)
    }
}

/// Configures a fit, and runs it. Options are checked when it runs.
///
/// | Call | Result |
/// |---|---|
/// | [`explore`](Self::explore) | The sparse structure that the criterion prefers |
/// | [`cluster`](Self::cluster) | The best structure with one trait for each item |
/// | [`fit`](Self::fit) | One fit: confirmatory, dense, or penalised at one strength |
/// | [`fit_path`](Self::fit_path) | Penalised fits over a grid of strengths |
/// | [`compare_traits`](Self::compare_traits) | A table for choosing the number of traits |
/// | [`stability`](Self::stability) | How often `explore` selects each loading in resamples |
///
/// ```
/// use sparse_mirt::models::M2pl;
/// use sparse_mirt::optimizers::ProximalGradient;
/// use sparse_mirt::{Estimator, penalties::Prenet, samplers::Gibbs, selection::Bic, simulate::Design};
///
/// let responses = Design::prenet(500).simulate(1)?.responses;
/// let path = Estimator::new(M2pl, 3)
///     .penalty(Prenet::new(0.1)?)
///     .sampler(Gibbs::default())
///     .optimizer(ProximalGradient::default())
///     .seed(7)
///     .fit_path(&responses)?;
/// let best = path.select(&Bic)?;
/// assert!(best.n_loadings() <= 17);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Estimator<M> {
    settings: Settings,
    model: PhantomData<fn(M)>,
}

impl<M> Clone for Estimator<M> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), model: PhantomData }
    }
}

impl<M: ItemModel + 'static> Estimator<M> {
    /// For this model and number of traits, with every other option at its default.
    pub fn new(model: M, traits: usize) -> Self {
        let settings = Settings {
            model: Arc::new(model),
            n_traits: traits,
            pattern: None,
            traits: None,
            fixed_items: None,
            penalty: None,
            strength: None,
            grid: None,
            direction: None,
            refit: None,
            sampler: Arc::new(Checked::<_, M>(Auto, PhantomData)),
            optimizer: Arc::new(CoordinateDescent::default()),
            criterion: None,
            slope_prior: None,
            start: None,
            starts: 1,
            tolerance: None,
            max_iterations: None,
            accelerate: true,
            seed: 0,
            monitor: Monitor::default(),
        };
        Self { settings, model: PhantomData }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// What is known about the loadings. By default all are [penalised](crate::models::Entry::Penalised).
    pub fn pattern(self, pattern: Pattern) -> Self {
        self.with(|settings| settings.pattern = Some(pattern))
    }

    /// The traits' distribution. The default is [`Traits::Correlated`], but [`Traits::Free`] with
    /// fixed items, and [`Traits::Independent`] where some trait is free on every item, as in a
    /// dense or bifactor fit.
    pub fn traits(self, traits: Traits) -> Self {
        self.with(|settings| settings.traits = Some(traits))
    }

    /// Holds these items at their parameters, which places the others on their scale.
    ///
    /// They are matched by name, and those that the responses lack are ignored.
    pub fn fixed_items(self, items: Parameters) -> Self {
        self.with(|settings| settings.fixed_items = Some(items))
    }

    /// The penalty. By default a path uses prenet with gamma 0.1, and `explore` lets the criterion
    /// choose gamma from 0.1, 0.4 and 1.
    pub fn penalty(self, penalty: impl Penalty + 'static) -> Self {
        self.with(|settings| settings.penalty = Some(Arc::new(penalty)))
    }

    /// The penalty's strength for [`fit`](Self::fit), on the scale of the mean log-likelihood.
    pub fn strength(self, strength: f64) -> Self {
        self.with(|settings| settings.strength = Some(strength))
    }

    /// The strengths of a path. By default 21 fall by a constant ratio, from above the least that
    /// gives the sparsest fit down to 1.5% of that.
    pub fn grid(self, strengths: impl IntoIterator<Item = f64>) -> Self {
        let strengths = strengths.into_iter().take(crate::limits::REPEATS + 1).collect();
        self.with(|settings| settings.grid = Some(strengths))
    }

    /// The end from which a path is fitted.
    pub fn direction(self, direction: Direction) -> Self {
        self.with(|settings| settings.direction = Some(direction))
    }

    /// Whether each pattern of a path is fitted again without the penalty.
    ///
    /// It is by default, except by `fit_path` with [`Gibbs`](crate::samplers::Gibbs), which judges
    /// the median estimates as the prenet paper does.
    pub fn refit(self, refit: bool) -> Self {
        self.with(|settings| settings.refit = Some(refit))
    }

    /// How the traits are integrated out. The default is [`Auto`].
    pub fn sampler(self, sampler: impl Sampler<M> + 'static) -> Self {
        self.with(|settings| settings.sampler = Arc::new(Checked::<_, M>(sampler, PhantomData)))
    }

    /// What solves each item's penalised problem. The default is [`CoordinateDescent`].
    pub fn optimizer(self, optimizer: impl Optimizer + 'static) -> Self {
        self.with(|settings| settings.optimizer = Arc::new(optimizer))
    }

    /// What a search minimises. The default is [`ExtendedBic`](crate::selection::ExtendedBic), with
    /// cheaper cross-loadings where each person says unusually little about them.
    pub fn criterion(self, criterion: impl Criterion + 'static) -> Self {
        self.with(|settings| settings.criterion = Some(Arc::new(criterion)))
    }

    /// The standard deviation of a normal prior on each estimated loading, or infinity for none.
    ///
    /// `fit` and `fit_path` have none by default, except under a penalty with stochastic EM. That and
    /// the searches need one in small samples, and take
    /// the typical slope that the items' correlations imply, kept between 1.25 and 3. With it comes
    /// a prior worth four persons that keeps the traits' correlations away from 1.
    pub fn slope_prior(self, sd: f64) -> Self {
        self.with(|settings| settings.slope_prior = Some(sd))
    }

    /// Starts from these parameters instead of from the items' correlations.
    pub fn start(self, parameters: Parameters) -> Self {
        self.with(|settings| settings.start = Some(parameters))
    }

    /// The number of starts for `fit` and for the first point of a path, of which the best is kept.
    /// The default is 1. The searches choose their own.
    pub fn starts(self, starts: usize) -> Self {
        self.with(|settings| settings.starts = starts)
    }

    /// A fit has converged when a step is worth less than this much log-likelihood.
    ///
    /// The default is 1e-7 under quadrature, and under importance sampling
    /// (0.02 + 0.001 J) (1 + N / 20,000), which is below the points' own error.
    pub fn tolerance(self, tolerance: f64) -> Self {
        self.with(|settings| settings.tolerance = Some(tolerance))
    }

    /// The most iterations of one fit. The default is 500. For stochastic EM it is 3,000, or 400
    /// under a penalty, and at least twice a given burn-in and window.
    pub fn max_iterations(self, iterations: usize) -> Self {
        self.with(|settings| settings.max_iterations = Some(iterations))
    }

    /// Whether EM uses parameter expansion and Anderson acceleration. The default is `true`.
    pub fn accelerate(self, accelerate: bool) -> Self {
        self.with(|settings| settings.accelerate = accelerate)
    }

    /// The seed of all randomness. The default is 0. A seed gives the same bits on any number of threads.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|settings| settings.seed = seed)
    }

    /// Reports progress, and lets the callback cancel. See [`Progress`].
    pub fn progress(self, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.monitor = Monitor::new(callback))
    }

    /// Searches the penalised loadings for the pattern that the criterion prefers, and fits it.
    ///
    /// Every item keeps at least one loading. With [`Gibbs`](crate::samplers::Gibbs) the
    /// search starts from the best pattern on a stochastic EM path, where the lasso can leave an
    /// item none. With [refits](Self::refit) off, that path's median estimate is the result.
    pub fn explore(&self, responses: &Responses) -> Result<Fit> {
        in_pool(|| search::explore(&self.settings, responses))
    }

    /// Like [`explore`](Self::explore), but no item gets a second loading. It runs no chain:
    /// with [`Gibbs`](crate::samplers::Gibbs) it uses the default sampler.
    pub fn cluster(&self, responses: &Responses) -> Result<Fit> {
        in_pool(|| search::cluster(&self.settings, responses))
    }

    /// One fit. With no penalty, penalised entries are free, so with no pattern either it is the
    /// dense model, in [triangular form](Parameters::to_triangular).
    pub fn fit(&self, responses: &Responses) -> Result<Fit> {
        in_pool(|| fitting::fit(&self.settings, responses))
    }

    /// Penalised fits over a grid of strengths, each started from the last.
    pub fn fit_path(&self, responses: &Responses) -> Result<Path> {
        in_pool(|| path::fit_path(&self.settings, responses))
    }

    /// Compares short dense fits with each number of traits in the range. Zero is independence.
    ///
    /// An open range ends when two more traits have not helped, or the items can determine no
    /// more. The estimator's own number of traits, pattern and fixed items play no part.
    pub fn compare_traits(
        &self,
        responses: &Responses,
        range: impl RangeBounds<usize>,
    ) -> Result<TraitCounts> {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        in_pool(|| trait_count::compare(&self.settings, responses, range))
    }

    /// Repeats [`explore`](Self::explore) on bootstrap resamples of the persons, and counts each loading.
    pub fn stability(&self, responses: &Responses, resamples: usize) -> Result<Stability> {
        in_pool(|| stability::assess(&self.settings, responses, resamples))
    }
}
