//! The options of a fit.

use std::marker::PhantomData;
use std::ops::{ControlFlow, RangeBounds};
use std::sync::Arc;

use super::{Fit, Path, Stability, TraitCounts, calls, stability, trait_count};
use crate::engine::{Direction, Parameter, Request, Search, Settings, Traits};
use crate::kernel::in_pool;
use crate::models::{ItemModel, Pattern, Prior};
use crate::optimizers::Optimizer;
use crate::penalties::Penalty;
use crate::progress::Monitor;
use crate::samplers::Sampler;
use crate::selection::Criterion;
use crate::{Parameters, Progress, Responses, Result};

/// Configures a fit, and runs it. Options are checked when it runs, and one that the call has no
/// use for is refused.
///
/// | Call | Result |
/// |---|---|
/// | [`explore`](Self::explore) | The sparse structure that the criterion prefers |
/// | [`cluster`](Self::cluster) | The best structure with one trait for each item |
/// | [`fit`](Self::fit) | One fit: confirmatory, dense, or penalised at one strength |
/// | [`fit_path`](Self::fit_path) | Penalised fits over a grid of strengths |
/// | [`compare_traits`](Self::compare_traits) | A table for choosing the number of traits |
/// | [`compare_groups`](Self::compare_groups) | Configural, metric and scalar invariance, compared |
/// | [`biased_items`](Self::biased_items) | The items that work differently between groups |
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
    pub(crate) settings: Settings,
    model: PhantomData<fn(M)>,
}

impl<M> Clone for Estimator<M> {
    fn clone(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            model: PhantomData,
        }
    }
}

impl<M: ItemModel + 'static> Estimator<M> {
    /// For this model and number of traits, with every other option at its default.
    pub fn new(model: M, traits: usize) -> Self {
        Self {
            settings: Settings::new(model, traits),
            model: PhantomData,
        }
    }

    /// For a known pattern, to be [`fit`](Self::fit) with correlated traits.
    ///
    /// In a bifactor or two-tier pattern the specific traits cannot be correlated, and are not. A
    /// trait that is free on every item makes all of them independent.
    pub fn confirming(model: M, pattern: Pattern) -> Self {
        let has_tiers = !pattern.tiers(|_| true).specific.is_empty();
        let estimator = Self::new(model, pattern.n_traits()).pattern(pattern);
        if has_tiers {
            estimator
        } else {
            estimator.traits(Traits::Correlated)
        }
    }

    /// Gives these items another model than the estimator's own.
    ///
    /// ```
    /// use sparse_mirt::models::{Gpcm, M3pl};
    /// use sparse_mirt::{Estimator, simulate::Design};
    ///
    /// let responses = Design::block(1000, 1).simulate(1)?.responses;
    /// let fit = Estimator::new(Gpcm, 1).item_model(["item1", "item2"], M3pl).fit(&responses)?;
    /// assert!(fit.parameters().guessing(0).is_some() && fit.parameters().guessing(2).is_none());
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn item_model(
        self,
        items: impl IntoIterator<Item = impl Into<String>>,
        model: impl ItemModel + 'static,
    ) -> Self {
        let items = items.into_iter().map(Into::into).collect();
        self.with(|settings| settings.item_models.push((items, Arc::new(model))))
    }

    /// Makes these parameters one. Loadings among them are no longer left to a search or a penalty.
    ///
    /// ```
    /// use sparse_mirt::{Estimator, estimation::Parameter, models::M2pl, simulate::Design};
    ///
    /// let responses = Design::block(500, 1).simulate(1)?.responses;
    /// let slopes = ["item1", "item2", "item3"].map(|item| Parameter::loading(item, 0));
    /// let fit = Estimator::new(M2pl, 1).equal(slopes).fit(&responses)?;
    /// assert_eq!((fit.loadings()[0], fit.n_parameters()), (fit.loadings()[2], 18));
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn equal(self, parameters: impl IntoIterator<Item = Parameter>) -> Self {
        self.request(Request::Equal(parameters.into_iter().collect()))
    }

    /// Puts a prior on a parameter, in place of any default. Likelihoods and criteria leave it out,
    /// and standard errors count it.
    pub fn prior(self, parameter: Parameter, prior: Prior) -> Self {
        self.request(Request::Prior(parameter, prior))
    }

    /// Holds a parameter at a value.
    pub fn fix(self, parameter: Parameter, value: f64) -> Self {
        self.request(Request::Fix(parameter, value))
    }

    /// Estimates a parameter that the pattern or the [`Traits`] would fix, such as a testlet's
    /// variance.
    pub fn free(self, parameter: Parameter) -> Self {
        self.request(Request::Free(parameter))
    }

    /// Fixes all the correlations of trait `k` at zero, as for a testlet or a wording trait.
    pub fn independent_trait(self, k: usize) -> Self {
        self.request(Request::Independent(k))
    }

    fn request(self, request: Request) -> Self {
        self.with(|settings| settings.requests.push(request))
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// What is known about the loadings. By default all are
    /// [penalised](crate::models::Entry::Penalised).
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
    /// They are matched by name, and keep their models. Those that the responses lack are ignored.
    pub fn fixed_items(self, items: Parameters) -> Self {
        self.with(|settings| settings.fixed_items = Some(items))
    }

    /// How [`explore`](Self::explore) looks for a pattern. The default is [`Search::Subsets`], or
    /// [`Search::Path`] once a penalty, a grid, a direction, refits, an optimizer or starts are
    /// given.
    pub fn search(self, search: Search) -> Self {
        self.with(|settings| settings.search = Some(search))
    }

    /// The penalty. By default `fit_path` uses prenet with gamma 0.1, and [`Search::Path`] lets the
    /// criterion choose its gamma from 0.1, 0.4 and 1.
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
        let strengths = strengths
            .into_iter()
            .take(crate::limits::REPEATS + 1)
            .collect();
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

    /// How the traits are integrated out. The default is [`Auto`](crate::samplers::Auto).
    pub fn sampler(self, sampler: impl Sampler<M> + 'static) -> Self {
        self.with(|settings| settings.set_sampler::<M>(sampler))
    }

    /// What solves each item's penalised problem. The default is
    /// [`CoordinateDescent`](crate::optimizers::CoordinateDescent).
    pub fn optimizer(self, optimizer: impl Optimizer + 'static) -> Self {
        self.with(|settings| settings.optimizer = Some(Arc::new(optimizer)))
    }

    /// What a search minimises. The default is [`QuasiBic`](crate::selection::QuasiBic), which
    /// allows for model error. Nothing is added to a criterion, so `Bic` gives plain BIC.
    pub fn criterion(self, criterion: impl Criterion + 'static) -> Self {
        self.with(|settings| settings.criterion = Some(Arc::new(criterion)))
    }

    /// The smallest standardised cross-loading that [`explore`](Self::explore) keeps, from 0 to 1.
    ///
    /// Smaller ones are dropped from the pattern that was found, and the rest is fitted again.
    /// An item's largest loading always stays. By default the criterion alone decides.
    pub fn min_loading(self, loading: f64) -> Self {
        self.with(|settings| settings.min_loading = Some(loading))
    }

    /// The standard deviation of a normal prior on each estimated loading, or infinity for none.
    ///
    /// `fit` and `fit_path` have none by default, except under a penalty with stochastic EM. That
    /// and the searches need one in small samples, and take the typical slope that the items'
    /// correlations imply, kept between 1.25 and 3. With it comes a prior worth four persons that
    /// keeps the traits' correlations away from 1.
    ///
    /// With many items for each person a prior would shrink the whole scale. Under the default
    /// prior the persons then set the scale again. Under one that is given, the result is the
    /// posterior's mode.
    pub fn slope_prior(self, sd: f64) -> Self {
        self.with(|settings| settings.slope_prior = Some(sd))
    }

    /// Starts from these parameters instead of from the items' correlations.
    pub fn start(self, parameters: Parameters) -> Self {
        self.with(|settings| settings.start = Some(parameters))
    }

    /// The number of starts for `fit` and for the first point of a path, of which the best is kept.
    /// The default is 1. The subset search chooses its own.
    pub fn starts(self, starts: usize) -> Self {
        self.with(|settings| settings.starts = starts)
    }

    /// A fit has converged when a step is worth less than this much log-likelihood.
    ///
    /// The default is 1e-7 under quadrature, 1e-5 with two tiers, and under importance sampling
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

    /// The seed of all randomness. The default is 0. A seed gives the same bits on any number of
    /// threads.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|settings| settings.seed = seed)
    }

    /// Reports progress, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.monitor = Monitor::new(callback))
    }

    /// Searches the penalised loadings for the pattern that the criterion prefers, and fits it.
    ///
    /// Under [`Search::Subsets`] every item keeps at least one loading, and
    /// [`Gibbs`](crate::samplers::Gibbs) only estimates the pattern that was found. Under
    /// [`Search::Path`] the sampler fits the whole path, and the lasso can leave an item no
    /// loading. With [refits](Self::refit) off, the penalised estimates are the result.
    ///
    /// Items with fixed slopes are searched with free ones. Each then keeps its main trait and its
    /// sign.
    ///
    /// # Errors
    ///
    /// If an option is invalid or of no use to this call, an item cannot be fitted, the model is
    /// not identified, a [limit](crate::limits) is passed, or the callback cancels.
    pub fn explore(&self, responses: &Responses) -> Result<Fit> {
        in_pool(|| calls::explore(&self.settings, responses))
    }

    /// The subset search of [`explore`](Self::explore), but no item gets a second loading. That is
    /// where prenet's path begins.
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore).
    pub fn cluster(&self, responses: &Responses) -> Result<Fit> {
        in_pool(|| calls::cluster(&self.settings, responses))
    }

    /// One fit. With no penalty, penalised entries are free, so with no pattern either it is the
    /// dense model, in [triangular form](Parameters::to_triangular).
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore), or if a penalty and a strength do not come together.
    pub fn fit(&self, responses: &Responses) -> Result<Fit> {
        in_pool(|| calls::fit(&self.settings, responses))
    }

    /// Penalised fits over a grid of strengths, each started from the last.
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore), or if an item's model fixes its slopes.
    pub fn fit_path(&self, responses: &Responses) -> Result<Path> {
        in_pool(|| calls::fit_path(&self.settings, responses))
    }

    /// Compares each number of traits in the range. Zero is independence. [`TraitCounts`] has the
    /// rule.
    ///
    /// An open range ends when a few more traits have not helped, or the items can determine no
    /// more. The estimator's own number of traits plays no part.
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore), or if the items can determine no number in the range.
    pub fn compare_traits(
        &self,
        responses: &Responses,
        range: impl RangeBounds<usize>,
    ) -> Result<TraitCounts> {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        in_pool(|| trait_count::compare(&self.settings, responses, range))
    }

    /// Repeats [`explore`](Self::explore) on bootstrap resamples of the persons, and counts each
    /// loading.
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore), or if no resample can be fitted.
    pub fn stability(&self, responses: &Responses, resamples: usize) -> Result<Stability> {
        in_pool(|| stability::assess(&self.settings, responses, resamples))
    }
}
