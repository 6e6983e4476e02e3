//! The marginal log-likelihood, to a stated accuracy.

use std::fmt;
use std::ops::ControlFlow;

use super::choice::{random_for_likelihood, rule_for_likelihood};
use super::{Centres, Lattice, Pass, Points};
use crate::progress::Monitor;
use crate::{Parameters, Progress, Responses, Result};

/// A marginal log-likelihood, with the error of its integral.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LogLikelihood {
    /// The log-likelihood, summed over persons.
    pub value: f64,
    /// Its standard error under random points, or under a rule its change from a coarser one.
    pub error: f64,
}

impl fmt::Display for LogLikelihood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} (± {:.2})", self.value, self.error)
    }
}

/// How far a reported log-likelihood may be from the exact one.
pub(crate) fn tolerance(log_likelihood: f64) -> f64 {
    1.0 + 3e-5 * log_likelihood.abs()
}

/// Integrates with ever more points, until the error is well inside the tolerance.
///
/// It keeps the fineness that it reached, so that models which are compared share their points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Assessor {
    seed: u64,
    fineness: usize,
}

impl Assessor {
    pub fn new(seed: u64) -> Self {
        Self {
            seed: !seed,
            fineness: 0,
        }
    }

    pub fn assess(
        &mut self,
        parameters: &Parameters,
        responses: &Responses,
        centres: &mut Centres,
        monitor: &Monitor,
    ) -> Result<LogLikelihood> {
        let seed = self.seed;
        let mut evaluate = |points: &Points| {
            monitor.report("integrating the likelihood", 0, None)?;
            let lattice = Lattice::new(points, parameters, responses);
            if let Some(value) = lattice.and_then(|lattice| lattice.log_likelihood()) {
                return Ok(LogLikelihood { value, error: 0.0 });
            }
            let pass = Pass {
                parameters,
                points,
                recentre: true,
                responses,
                seed,
                monitor,
            };
            let sums = pass.log_likelihood(centres)?;
            Ok(LogLikelihood {
                value: sums.value,
                error: sums.variance.sqrt(),
            })
        };
        match rule_for_likelihood(parameters, self.fineness)?
            .zip(rule_for_likelihood(parameters, self.fineness + 1)?)
        {
            Some((coarser, finer)) => {
                self.by_rules(parameters, evaluate(&coarser)?.value, finer, evaluate)
            }
            None => self.by_random_points(parameters.n_traits(), responses.n_answers(), evaluate),
        }
    }

    /// Takes finer rules until two agree.
    fn by_rules(
        &mut self,
        parameters: &Parameters,
        mut coarser: f64,
        mut rule: Points,
        mut evaluate: impl FnMut(&Points) -> Result<LogLikelihood>,
    ) -> Result<LogLikelihood> {
        /// The share of the tolerance within which they have to: the first rules are cheap, and the
        /// rest are not.
        const CHEAP_RULES: usize = 2;
        const WHILE_CHEAP: f64 = 3e-3;
        const LATER: f64 = 0.1;
        loop {
            let value = evaluate(&rule)?.value;
            let error = (value - coarser).abs();
            let share = if self.fineness < CHEAP_RULES {
                WHILE_CHEAP
            } else {
                LATER
            };
            let finer = if error < share * tolerance(value) {
                None
            } else {
                rule_for_likelihood(parameters, self.fineness + 2)?
            };
            let Some(finer) = finer else {
                return Ok(LogLikelihood { value, error });
            };
            rule = finer;
            coarser = value;
            self.fineness += 1;
        }
    }

    fn by_random_points(
        &mut self,
        traits: usize,
        answers: usize,
        mut evaluate: impl FnMut(&Points) -> Result<LogLikelihood>,
    ) -> Result<LogLikelihood> {
        const FINEST: usize = 6;
        /// The tolerance has to be this many standard errors.
        const ERRORS: f64 = 4.0;
        /// Doublings that halve the error. Quasi-random points gain a little faster than the square
        /// root of their number.
        const DOUBLINGS: f64 = 1.5;
        loop {
            let estimate = evaluate(&random_for_likelihood(traits, answers, self.fineness)?)?;
            let excess = estimate.error / (tolerance(estimate.value) / ERRORS);
            if excess <= 1.0 || self.fineness == FINEST {
                return Ok(estimate);
            }
            self.fineness = FINEST
                .min(self.fineness + 1 + (DOUBLINGS * excess.log2()).min(FINEST as f64) as usize);
        }
    }
}

impl Parameters {
    /// The marginal log-likelihood of these responses, matched by item name and code.
    ///
    /// On persons who were kept out of the fit this is the held-out log-likelihood.
    ///
    /// ```
    /// use sparse_mirt::{explore, simulate::Design};
    ///
    /// let (train, test) = Design::block(1000, 2).simulate(5)?.responses.split(0.25, 1)?;
    /// let held_out = |traits| explore(&train, traits)?.parameters().log_likelihood(&test);
    /// assert!(held_out(2)?.value > held_out(1)?.value);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an item, label or code is unknown to the model.
    pub fn log_likelihood(&self, responses: &Responses) -> Result<LogLikelihood> {
        self.log_likelihood_with(responses, |_| ControlFlow::Continue(()))
    }

    /// The same, with a callback that sees the [`Progress`] and can cancel.
    ///
    /// # Errors
    ///
    /// As [`log_likelihood`](Self::log_likelihood), or if the callback cancels.
    pub fn log_likelihood_with(
        &self,
        responses: &Responses,
        progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Result<LogLikelihood> {
        let responses = responses.counted()?;
        let responses = self.read(&responses)?;
        let mut centres = Centres::new(responses.n_persons(), self.n_traits());
        Assessor::new(0).assess(self, &responses, &mut centres, &Monitor::new(progress))
    }
}
