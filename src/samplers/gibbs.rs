//! The Pólya-Gamma Gibbs sampler.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::polya_gamma::draw;
use super::{Points, Sampler};
use crate::error::{check_limit, check_option, check_share};
use crate::kernel::small::Factor;
use crate::kernel::{fold_blocks, stream};
use crate::models::{CumulativeLogit, Prepared, add_response, sparse_eta};
use crate::{Responses, Result, limits};

/// One exact Pólya-Gamma Gibbs sweep for each iteration, which makes a fit a stochastic EM.
///
/// The estimate is the median of a window of iterates for the loadings, and the mean for the rest.
/// By default the chain picks its own burn-in, and runs until the estimate is precise enough.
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
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Gibbs {
    pub(crate) burn_in: Option<usize>,
    pub(crate) window: Option<usize>,
    pub(crate) precision: f64,
}

impl Default for Gibbs {
    fn default() -> Self {
        Self { burn_in: None, window: None, precision: 0.2 }
    }
}

impl Gibbs {
    /// Discards exactly this many iterates.
    pub fn burn_in(self, iterations: usize) -> Self {
        Self { burn_in: Some(iterations), ..self }
    }

    /// Keeps exactly this many iterates, at least 5. An even number is raised by one, so that a median can be zero.
    pub fn window(self, iterations: usize) -> Self {
        Self { window: Some(iterations | 1), ..self }
    }

    /// The Monte Carlo error at which to stop, as a share of the iterates' own standard deviation,
    /// and on average over the parameters. The default is 0.2.
    pub fn precision(self, share: f64) -> Self {
        Self { precision: share, ..self }
    }
}

impl<M: CumulativeLogit + ?Sized> Sampler<M> for Gibbs {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        check_share("the Gibbs sampler's precision", self.precision)?;
        check_option(self.window.is_none_or(|window| window >= 5), "the window", "at least 5", self.window)?;
        check_limit(
            "iterations",
            self.burn_in.unwrap_or(0).saturating_add(self.window.unwrap_or(0)),
            limits::REPEATS,
        )?;
        // Comparing fits needs their likelihoods, which a chain does not give.
        let points = Sampler::<M>::points(&super::Auto, traits, level)?;
        Ok(points.map(|points| Points { chain: Some(*self), ..points }))
    }
}

/// Each person's present draw of their traits.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    /// A row for each person.
    pub traits: Vec<f64>,
    seed: u64,
    sweeps: u64,
}

impl Chain {
    pub fn new(persons: usize, traits: usize, seed: u64) -> Self {
        Self { traits: vec![0.0; persons * traits], seed, sweeps: 0 }
    }

    /// Draws the Pólya-Gamma variables given the traits, and then the traits given those.
    pub fn sweep(&mut self, model: &Prepared, responses: &Responses) {
        self.sweeps += 1;
        let (size, seed) = (model.parameters.n_traits(), crate::kernel::mix(self.seed, self.sweeps));
        let block = |persons: std::ops::Range<usize>, traits: &mut [f64]| {
            let (mut rng, mut factor, origin) =
                (stream(seed, persons.start as u64), Factor::new(size), vec![0.0; size]);
            let (mut linear, mut precision) = (vec![0.0; size], vec![0.0; size * size]);
            for (person, theta) in persons.zip(traits.chunks_exact_mut(size)) {
                model.prior_at(&origin, &mut linear, &mut precision);
                for &cell in responses.row(person) {
                    let (cell, loadings) = model.cell(cell);
                    let eta = sparse_eta(loadings, theta);
                    // Every response has one term. Choosing it without a branch matters, as answers are random.
                    let (first, mut slope) =
                        [(cell.lower, -0.5), (cell.upper, 0.5)][usize::from(cell.upper.is_finite())];
                    let mut curvature = draw(eta + first, &mut rng);
                    slope -= curvature * first;
                    if (cell.upper - cell.lower).is_finite() {
                        let second = draw(eta + cell.lower, &mut rng);
                        (slope, curvature) = (slope - 0.5 - second * cell.lower, curvature + second);
                    }
                    add_response(loadings, slope, curvature, &mut linear, &mut precision);
                }
                factor.set_damped(&precision);
                factor.forward(&mut linear);
                theta
                    .iter_mut()
                    .zip(&linear)
                    .for_each(|(theta, mean)| *theta = mean + rng.sample::<f64, _>(StandardNormal));
                factor.backward(theta);
            }
        };
        fold_blocks(responses.n_persons(), 100, &mut self.traits, &block, &|(), ()| ());
    }
}
