//! The Pólya-Gamma Gibbs sampler.

use std::sync::Arc;

use super::augmentation::Augmentation;
use super::{Auto, Chain, Person, Points, Sampler, Schedule};
use crate::kernel::abreast::PERSONS;
use crate::models::CumulativeLogit;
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
        let mut persons = persons.peekable();
        let Some((first, _)) = persons.peek() else {
            return;
        };
        let mut augmentation = Augmentation::new(first.model, seed);
        let mut bundle = Vec::with_capacity(PERSONS);
        while persons.peek().is_some() {
            bundle.clear();
            bundle.extend(persons.by_ref().take(PERSONS));
            augmentation.advance(&mut bundle);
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
