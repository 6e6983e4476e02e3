//! The gradient of the marginal log-likelihood, and its observed information by Louis' identity:
//! the expected curvature were the traits known, less the posterior variance of the scores.

mod answers;
mod prior;
mod scores;
mod spread;

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use self::answers::Answers;
use self::prior::Priors;
use self::scores::Scores;
use self::spread::Spread;
use super::table::Slot;
use crate::kernel::{fold_blocks, mix};
use crate::progress::Monitor;
use crate::samplers::Integrator;
use crate::{Responses, Result};

const PERSONS_PER_REPORT: usize = 256;
/// Each block of persons has its own matrix, so all of them together may have about this many
/// entries.
const MOST_ENTRIES: usize = 30_000_000;
const SMALLEST_BLOCK: usize = 100;

/// The derivatives in some slots.
#[derive(Clone, Debug)]
pub struct Derivatives {
    pub log_likelihood: f64,
    pub gradient: DVector<f64>,
    /// Its lower triangle.
    pub information: DMatrix<f64>,
    /// The summed outer products of the persons' scores, if they were asked for.
    pub spread: Option<DMatrix<f64>>,
}

impl Derivatives {
    fn merged(self, other: Self) -> Self {
        Self {
            log_likelihood: self.log_likelihood + other.log_likelihood,
            gradient: self.gradient + other.gradient,
            information: self.information + other.information,
            spread: self.spread.zip(other.spread).map(|(a, b)| a + b),
        }
    }
}

/// How each person counts in the spread of the scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    /// By their weight, which makes it another estimate of the information.
    Plain,
    /// By its square, which makes it the filling of the sandwich.
    Squared,
}

/// One pass over the persons. The `slots` are in the order of the table's.
#[derive(Clone, Copy, Debug)]
pub struct Differentiator<'a> {
    pub integrator: &'a Integrator,
    pub slots: &'a [Slot],
    pub responses: &'a Responses,
    pub spread: Option<Weighting>,
}

impl Differentiator<'_> {
    pub fn run(self, stage: &'static str, monitor: &Monitor) -> Result<Derivatives> {
        let persons = self.responses.n_persons();
        let finished = monitor.counter(stage, persons);
        let block = |persons: Range<usize>, _: &mut [()]| self.block(persons, monitor, &finished);
        let merge = |first: Result<Derivatives>, second| Ok(first?.merged(second?));
        let smallest = (persons * self.slots.len().pow(2) / MOST_ENTRIES).max(SMALLEST_BLOCK);
        fold_blocks(persons, smallest, &mut [], &block, &merge)
    }

    fn block(
        self,
        persons: Range<usize>,
        monitor: &Monitor,
        finished: &impl Fn(usize) -> Result<()>,
    ) -> Result<Derivatives> {
        let (model, size) = (&self.integrator.model, self.slots.len());
        let mut posterior = self.integrator.workspace();
        let mut answers = Answers::new(model, self.slots);
        let mut priors = Priors::new(model, self.slots);
        let mut scores = Scores::default();
        let mut spread = self.spread.map(|_| Spread::new(size));
        let mut sums = Derivatives {
            log_likelihood: 0.0,
            gradient: DVector::zeros(size),
            information: DMatrix::zeros(size, size),
            spread: None,
        };
        for person in persons {
            let weight = self.responses.effective_weights()[person];
            let key = mix(0, person as u64);
            sums.log_likelihood +=
                weight * posterior.integrate(self.responses, person, key, &mut []);
            scores.begin(&*posterior);
            let cells = self.responses.row(person);
            answers.add(
                &mut *posterior,
                cells,
                weight,
                &mut scores,
                &mut sums.information,
            );
            priors.add(self.responses.background(person), weight, &mut scores);
            scores.subtract_variance(weight, &mut sums.information);
            for (&place, mean) in scores.places.iter().zip(&scores.means) {
                sums.gradient[place] += weight * mean;
            }
            if let Some(spread) = &mut spread {
                let is_plain = self.spread == Some(Weighting::Plain);
                spread.add(
                    &scores.places,
                    &scores.means,
                    if is_plain { weight.sqrt() } else { weight },
                );
            }
            monitor.pulse()?;
            if (person + 1) % PERSONS_PER_REPORT == 0 {
                finished(PERSONS_PER_REPORT)?;
            }
        }
        priors.add_curvature(&mut sums.information);
        sums.spread = spread.map(Spread::finish);
        Ok(sums)
    }
}
