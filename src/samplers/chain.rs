//! Samplers that are Markov chains, which make a fit a stochastic EM.

use std::fmt::Debug;
use std::ops::Range;

use crate::error::{check_limit, check_option, check_share};
use crate::kernel::small::inner;
use crate::kernel::{fold_blocks, mix};
use crate::models::{Prepared, sparse_eta};
use crate::progress::Monitor;
use crate::{Parameters, Responses, Result, limits};

const SMALLEST_BLOCK: usize = 100;

/// A step that moves each person's traits, and leaves their posterior as it is.
///
/// A [`Sampler`](super::Sampler) returns one from [`chain`](super::Sampler::chain).
/// `tests/seams.rs` has an example.
pub trait Chain: Debug + Send + Sync {
    /// Moves the traits of some persons. All its randomness has to come from `seed`.
    fn advance(&self, persons: &mut dyn Iterator<Item = (Person<'_>, &mut [f64])>, seed: u64);

    /// When the iterates are averaged, and when there are enough of them.
    fn schedule(&self) -> Schedule {
        Schedule::default()
    }

    /// Refuses items that this chain cannot sample.
    ///
    /// # Errors
    ///
    /// By default none.
    fn check(&self, _items: &Parameters) -> Result<()> {
        Ok(())
    }
}

/// One person's answers, under a fit's present parameters.
#[derive(Clone, Copy, Debug)]
pub struct Person<'a> {
    pub(super) model: &'a Prepared,
    pub(super) cells: &'a [u32],
}

impl<'a> Person<'a> {
    /// The items, and the traits' distribution.
    pub fn parameters(self) -> &'a Parameters {
        &self.model.parameters
    }

    /// The answers, as (item index, category).
    pub fn answers(self) -> impl Iterator<Item = (usize, usize)> {
        self.cells
            .iter()
            .map(move |&cell| self.parameters().catalogue.locate(cell))
    }

    /// The log of the posterior's density at these trait values, up to a constant.
    ///
    /// # Panics
    ///
    /// If there are fewer values than traits.
    pub fn log_posterior(self, traits: &[f64]) -> f64 {
        let parameters = self.parameters();
        let white =
            |row: &[f64]| inner(row, &traits[..row.len()]) - inner(row, parameters.mean.as_slice());
        let squares: f64 = self.model.spreads[0]
            .whitener
            .chunks_exact(parameters.n_traits())
            .map(|row| white(row).powi(2))
            .sum();
        let log_p = |(item, category)| {
            parameters.log_probability(
                item,
                sparse_eta(self.model.loadings(item), traits),
                category,
            )
        };
        self.answers().map(log_p).sum::<f64>() - squares / 2.0
    }
}

/// How long a chain runs. By default it picks its own burn-in, and runs until the estimate is
/// precise enough.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Schedule {
    pub(crate) burn_in: Option<usize>,
    pub(crate) window: Option<usize>,
    pub(crate) precision: f64,
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            burn_in: None,
            window: None,
            precision: 0.2,
        }
    }
}

impl Schedule {
    const SHORTEST_WINDOW: usize = 5;

    /// Discards exactly this many iterates.
    pub fn burn_in(self, iterations: usize) -> Self {
        Self {
            burn_in: Some(iterations),
            ..self
        }
    }

    /// Keeps exactly this many iterates, at least 5. An even number is raised by one, so that a
    /// median can be zero.
    pub fn window(self, iterations: usize) -> Self {
        Self {
            window: Some(iterations | 1),
            ..self
        }
    }

    /// The Monte Carlo error at which to stop, as a share of the iterates' own standard deviation,
    /// and on average over the parameters. The default is 0.2.
    pub fn precision(self, share: f64) -> Self {
        Self {
            precision: share,
            ..self
        }
    }

    /// The iterations that were asked for.
    pub(crate) fn asked(self) -> usize {
        self.burn_in
            .unwrap_or(0)
            .saturating_add(self.window.unwrap_or(0))
    }

    pub(crate) fn check(self) -> Result<()> {
        check_share("the chain's precision", self.precision)?;
        let is_long_enough = self
            .window
            .is_none_or(|window| window >= Self::SHORTEST_WINDOW);
        check_option(is_long_enough, "the window", "at least 5", self.window)?;
        check_limit("iterations", self.asked(), limits::REPEATS)
    }
}

/// Each person's present draw of their traits.
#[derive(Clone, Debug)]
pub(crate) struct Draws {
    /// A row for each person.
    pub traits: Vec<f64>,
    seed: u64,
    sweeps: u64,
}

impl Draws {
    pub fn new(persons: usize, traits: usize, seed: u64) -> Self {
        Self {
            traits: vec![0.0; persons * traits],
            seed,
            sweeps: 0,
        }
    }

    /// Moves every person once. A chain that leaves a draw huge or not finite is refused.
    pub fn sweep(
        &mut self,
        chain: &dyn Chain,
        model: &Prepared,
        responses: &Responses,
        monitor: &Monitor,
    ) -> Result<()> {
        self.sweeps += 1;
        let seed = mix(self.seed, self.sweeps);
        let block = |persons: Range<usize>, traits: &mut [f64]| {
            let people = persons.clone().map(|person| Person {
                model,
                cells: responses.row(person),
            });
            chain.advance(
                &mut people.zip(traits.chunks_exact_mut(model.parameters.n_traits())),
                mix(seed, persons.start as u64),
            );
            monitor.pulse()
        };
        fold_blocks(
            responses.n_persons(),
            SMALLEST_BLOCK,
            &mut self.traits,
            &block,
            &Result::and,
        )?;
        crate::models::check_trait_values(&self.traits)
    }
}
