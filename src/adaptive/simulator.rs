//! Many simulated tests, in parallel.

use std::fmt;
use std::ops::ControlFlow;

use nalgebra::DMatrix;
use rand::RngExt;
use rayon::prelude::*;

use super::{AdaptiveTest, Step, StopReason};
use crate::data::Builder;
use crate::error::{check_count, check_shape};
use crate::kernel::{mix, stream};
use crate::models::check_trait_values;
use crate::progress::Monitor;
use crate::{Parameters, Progress, Responses, Result, limits};

/// Gives a test to simulated persons.
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
/// use sparse_mirt::simulate::Design;
///
/// let data = Design::block(200, 2).items_per_trait(60, 20).simulate(1)?;
/// let test = AdaptiveTest::builder(&data.parameters).stopping(FixedLength(30)).build()?;
/// let simulation = Simulator::new(&test).run(&data.traits, 1)?;
/// println!("{simulation}");
/// assert!(simulation.rmse() < 0.45);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulator {
    test: AdaptiveTest,
    new_items: Option<Parameters>,
    monitor: Monitor,
}

/// The results of simulated tests, with a row for each person. It prints as a summary.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// The final MAP estimates.
    pub estimates: DMatrix<f64>,
    /// The estimates less the true traits.
    pub errors: DMatrix<f64>,
    /// The number of bank items in each test.
    pub lengths: Vec<usize>,
    /// Why each test ended.
    pub stop_reasons: Vec<StopReason>,
    /// The share of tests in which each bank item appeared.
    pub exposure: Vec<f64>,
    /// All answers, to bank items and to new ones, as a service would log them.
    pub responses: Responses,
}

impl Simulator {
    /// For this test. Its new items are skipped, unless their [true parameters](Self::new_items)
    /// are given.
    pub fn new(test: &AdaptiveTest) -> Self {
        Self {
            test: test.clone(),
            new_items: None,
            monitor: Monitor::default(),
        }
    }

    /// The true parameters of the test's new items, matched by name.
    pub fn new_items(self, truth: &Parameters) -> Self {
        Self {
            new_items: Some(truth.clone()),
            ..self
        }
    }

    /// Reports the tests finished, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// Tests one person for each row of true trait values.
    ///
    /// # Errors
    ///
    /// If the trait values do not suit the bank, a new item has no parameters, or the callback
    /// cancels.
    pub fn run(&self, traits: &DMatrix<f64>, seed: u64) -> Result<Simulation> {
        let (bank, persons) = (self.test.bank(), traits.nrows());
        check_count("persons", persons, limits::PERSONS)?;
        check_shape("columns of trait values", bank.n_traits(), traits.ncols())?;
        check_trait_values(traits.as_slice())?;
        let truth = match &self.new_items {
            Some(new) => bank.with_items_of(&new.select_items(&self.test.0.new_items)?)?,
            None => bank.clone(),
        };
        let finished = self.monitor.counter("simulating tests", persons);
        let test_one = |person: usize| {
            let (theta, mut rng): (Vec<f64>, _) = (
                traits.row(person).iter().copied().collect(),
                stream(!seed, person as u64),
            );
            let mut session = self.test.start(mix(seed, person as u64));
            loop {
                match session.step() {
                    Step::Ask(item) if item >= truth.n_items() => session.skip(item)?,
                    Step::Ask(item) => session.answer(
                        item,
                        truth.draw_code(item, truth.eta(item, &theta), rng.random()),
                    )?,
                    Step::Stop(reason) => {
                        let answers: Vec<(u32, i32)> = session
                            .history()
                            .iter()
                            .filter_map(|&(item, code)| Some((item as u32, code?)))
                            .collect();
                        return finished(1).map(|()| {
                            (
                                session.score().estimate.clone(),
                                session.length(),
                                reason,
                                answers,
                            )
                        });
                    }
                }
            }
        };
        let tests = (0..persons)
            .into_par_iter()
            .map(test_one)
            .collect::<Result<Vec<_>>>()?;

        let (mut builder, mut counts) =
            (Builder::new(truth.n_items()), vec![0u32; truth.n_items()]);
        for (_, _, _, answers) in &tests {
            for &(item, code) in answers {
                builder.push(item as usize, code);
                counts[item as usize] += 1;
            }
            builder.end_person()?;
        }
        let estimates = DMatrix::from_fn(persons, bank.n_traits(), |person, k| tests[person].0[k]);
        Ok(Simulation {
            errors: &estimates - traits,
            estimates,
            lengths: tests.iter().map(|test| test.1).collect(),
            stop_reasons: tests.iter().map(|test| test.2).collect(),
            exposure: counts[..bank.n_items()]
                .iter()
                .map(|&count| f64::from(count) / persons as f64)
                .collect(),
            responses: builder.finish_as(truth.items())?.trust_codes(),
        })
    }
}

impl Simulation {
    /// The mean number of bank items in a test.
    pub fn mean_length(&self) -> f64 {
        self.lengths.iter().sum::<usize>() as f64 / self.lengths.len() as f64
    }

    /// The root mean squared error, over persons and traits.
    pub fn rmse(&self) -> f64 {
        (self.errors.norm_squared() / self.errors.len() as f64).sqrt()
    }

    /// The mean absolute error, over persons and traits.
    pub fn ame(&self) -> f64 {
        self.errors.abs().mean()
    }

    /// The exposure of the most used item.
    pub fn max_exposure(&self) -> f64 {
        crate::kernel::small::largest(self.exposure.iter().copied())
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = self.exposure.iter().filter(|&&rate| rate > 0.0).count();
        writeln!(
            f,
            "{} tests of {:.1} items on average",
            self.lengths.len(),
            self.mean_length()
        )?;
        writeln!(
            f,
            "RMSE {:.3}, mean absolute error {:.3}, bias {:.3}",
            self.rmse(),
            self.ame(),
            self.errors.mean()
        )?;
        writeln!(
            f,
            "{used} of {} items used, none in over {:.1}% of tests",
            self.exposure.len(),
            100.0 * self.max_exposure()
        )
    }
}
