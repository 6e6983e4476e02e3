//! The Pólya-Gamma Gibbs sampler.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::polya_gamma::draw;
use super::{Auto, Chain, Person, Points, Sampler, Schedule};
use crate::kernel::Stream;
use crate::kernel::small::Factor;
use crate::models::{CumulativeLogit, add_response, sparse_eta};
use crate::{Error, Parameters, Result};

/// One exact Pólya-Gamma Gibbs sweep for each iteration, which makes a fit a stochastic EM.
///
/// The estimate is the median of a window of iterates for the loadings, and the mean for the rest.
/// By default the chain picks its own burn-in, and runs until the estimate is precise enough.
/// It needs items that are [logit terms](CumulativeLogit).
///
/// ```
/// use sparse_mirt::{Estimator, models::M2pl, samplers::Gibbs, simulate::Design};
///
/// let data = Design::block(300, 1).simulate(2)?;
/// let fit = Estimator::new(M2pl, 1).sampler(Gibbs::default()).fit(&data.responses)?;
/// let trace = fit.trace().unwrap();
/// assert_eq!(trace.iterates().len(), trace.burn_in() + trace.window());
/// assert!(trace.loading_errors().max() < 0.1);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// ```compile_fail
/// use sparse_mirt::{Estimator, models::M3pl, samplers::Gibbs};
///
/// let estimator = Estimator::new(M3pl, 1).sampler(Gibbs::default());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Gibbs(Schedule);

impl Gibbs {
    /// See [`Schedule::burn_in`].
    pub fn burn_in(self, iterations: usize) -> Self {
        Self(self.0.burn_in(iterations))
    }

    /// See [`Schedule::window`].
    pub fn window(self, iterations: usize) -> Self {
        Self(self.0.window(iterations))
    }

    /// See [`Schedule::precision`].
    pub fn precision(self, share: f64) -> Self {
        Self(self.0.precision(share))
    }
}

impl<M: CumulativeLogit + ?Sized> Sampler<M> for Gibbs {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        Sampler::<M>::points(&Auto, traits, level)
    }

    fn chain(&self) -> Option<Arc<dyn Chain>> {
        Some(Arc::new(*self))
    }
}

impl Chain for Gibbs {
    /// Draws the Pólya-Gamma variables given the traits, and then the traits given those.
    fn advance(&self, persons: &mut dyn Iterator<Item = (Person<'_>, &mut [f64])>, seed: u64) {
        let mut rng = Stream::seed_from_u64(seed);
        let mut conditional = None;
        for (person, traits) in persons {
            let conditional = conditional.get_or_insert_with(|| Conditional::new(traits.len()));
            conditional.augment(person, traits, &mut rng);
            conditional.draw(traits, &mut rng);
        }
    }

    fn schedule(&self) -> Schedule {
        self.0
    }

    fn check(&self, items: &Parameters) -> Result<()> {
        let Some(item) = items
            .models
            .iter()
            .position(|model| !model.is_cumulative_logit())
        else {
            return Ok(());
        };
        let (name, model) = (items.items()[item].name(), items.models[item].name());
        Err(Error::parameters(format!(
            "Pólya-Gamma Gibbs cannot sample {name:?}, whose model is {model}; use the default sampler"
        )))
    }
}

/// The normal distribution of one person's traits, given their Pólya-Gamma variables.
struct Conditional {
    origin: Vec<f64>,
    /// The precision times the mean, and the precision.
    linear: Vec<f64>,
    precision: Vec<f64>,
    factor: Factor,
}

impl Conditional {
    fn new(size: usize) -> Self {
        Self {
            origin: vec![0.0; size],
            linear: vec![0.0; size],
            precision: vec![0.0; size * size],
            factor: Factor::new(size),
        }
    }

    fn augment(&mut self, Person { model, cells }: Person, traits: &[f64], rng: &mut Stream) {
        let mean = model.parameters.mean.as_slice();
        model.spreads[0].differentiate(mean, &self.origin, &mut self.linear, &mut self.precision);
        for &cell in cells {
            let (cell, loadings) = model.cell(cell);
            let eta = sparse_eta(loadings, traits);
            // Every response has one term. Choosing it without a branch matters, as answers are
            // random.
            let (first, mut slope) =
                [(cell.lower, -0.5), (cell.upper, 0.5)][usize::from(cell.upper.is_finite())];
            let mut curvature = draw(eta + first, rng);
            slope -= curvature * first;
            if (cell.upper - cell.lower).is_finite() {
                let second = draw(eta + cell.lower, rng);
                slope = slope - 0.5 - second * cell.lower;
                curvature += second;
            }
            add_response(
                loadings,
                slope,
                curvature,
                &mut self.linear,
                &mut self.precision,
            );
        }
    }

    fn draw(&mut self, traits: &mut [f64], rng: &mut Stream) {
        self.factor.set_damped(&self.precision);
        self.factor.forward(&mut self.linear);
        for (value, mean) in traits.iter_mut().zip(&self.linear) {
            *value = mean + rng.sample::<f64, _>(StandardNormal);
        }
        self.factor.backward(traits);
    }
}
