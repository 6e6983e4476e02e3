//! Many simulated tests, in parallel.

use std::ops::ControlFlow;

use nalgebra::DMatrix;
use rand::RngExt;
use rayon::prelude::*;

use super::{AdaptiveTest, Simulation, Step, StopReason};
use crate::data::Builder;
use crate::error::{check_count, check_shape};
use crate::kernel::{mix, stream};
use crate::models::check_trait_values;
use crate::progress::Monitor;
use crate::{Parameters, Progress, Result, limits};

/// Gives a test to simulated persons.
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
/// use sparse_mirt::{confirm, models::Pattern, simulate::Design};
///
/// // The test has estimates from 500 persons, who answer by the true parameters.
/// let data = Design::block(500, 2).items_per_trait(60, 20).simulate(1)?;
/// let fit = confirm(&data.responses, &Pattern::from_loadings(data.parameters.loadings())?)?;
/// let test = AdaptiveTest::builder(fit.parameters()).stopping(FixedLength(30)).build()?;
/// let simulation = Simulator::new(&test).truth(&data.parameters).run(&data.traits, 1)?;
/// println!("{simulation}");
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulator {
    test: AdaptiveTest,
    truth: Option<Parameters>,
    new_items: Option<Parameters>,
    pub(super) monitor: Monitor,
}

/// What is kept of one test.
struct Outcome {
    estimate: Vec<f64>,
    length: usize,
    reason: StopReason,
    meets_blueprint: bool,
    answers: Vec<(u32, i32)>,
}

impl Simulator {
    /// For this test. Persons answer by the bank's parameters, and skip any new items.
    pub fn new(test: &AdaptiveTest) -> Self {
        Self {
            test: test.clone(),
            truth: None,
            new_items: None,
            monitor: Monitor::default(),
        }
    }

    /// The true parameters of the bank's items, matched by name. Persons answer by these, while the
    /// test chooses and scores by its own. Both must have the same traits, in one order.
    pub fn truth(self, truth: &Parameters) -> Self {
        Self {
            truth: Some(truth.clone()),
            ..self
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
    /// If the trait values or the true parameters do not suit the bank, an item has no true
    /// parameters, the test refuses a code that they give, or the callback cancels.
    pub fn run(&self, traits: &DMatrix<f64>, seed: u64) -> Result<Simulation> {
        let (bank, persons) = (self.test.bank(), traits.nrows());
        check_count("persons", persons, limits::PERSONS)?;
        check_shape("columns of trait values", bank.n_traits(), traits.ncols())?;
        check_trait_values(traits.as_slice())?;
        let truth = self.true_items()?;
        let finished = self.monitor.counter("simulating tests", persons);
        let test_one = |person: usize| {
            let theta: Vec<f64> = traits.row(person).iter().copied().collect();
            let outcome = self.give(&truth, &theta, seed, person as u64)?;
            finished(1).map(|()| outcome)
        };
        let outcomes = (0..persons).into_par_iter().map(test_one);
        self.gather(&outcomes.collect::<Result<Vec<_>>>()?, &truth, traits)
    }

    /// The parameters that persons answer by, in the test's order.
    fn true_items(&self) -> Result<Parameters> {
        let bank = self.test.bank();
        let old = match &self.truth {
            Some(truth) => {
                truth.check_one_population("a simulation")?;
                bank.check_same_traits(truth)?;
                truth.select_items(bank.items().iter().map(|item| item.name()))?
            }
            None => bank.clone(),
        };
        match &self.new_items {
            Some(new) => {
                old.with_items_of(&new.select_items(&self.test.0.options.new_items.names)?)
            }
            None => Ok(old),
        }
    }

    fn give(&self, truth: &Parameters, theta: &[f64], seed: u64, person: u64) -> Result<Outcome> {
        let mut rng = stream(!seed, person);
        let mut session = self.test.start(mix(seed, person));
        let reason = loop {
            match session.step() {
                Step::Ask(item) if item >= truth.n_items() => session.skip(item)?,
                Step::Ask(item) => {
                    let code = truth.draw_code(item, truth.eta(item, theta), rng.random());
                    session.answer(item, code)?;
                }
                Step::Stop(reason) => break reason,
            }
        };
        let history = session.history().iter();
        Ok(Outcome {
            estimate: session.score().estimate.clone(),
            length: session.length(),
            reason,
            meets_blueprint: session.unmet_rules().is_empty(),
            answers: history
                .filter_map(|&(item, code)| Some((item as u32, code?)))
                .collect(),
        })
    }

    fn gather(
        &self,
        outcomes: &[Outcome],
        truth: &Parameters,
        traits: &DMatrix<f64>,
    ) -> Result<Simulation> {
        let mut builder = Builder::new(truth.n_items());
        let mut counts = vec![0u32; truth.n_items()];
        for outcome in outcomes {
            for &(item, code) in &outcome.answers {
                builder.push(item as usize, code);
                counts[item as usize] += 1;
            }
            builder.end_person()?;
        }
        let (persons, n_traits) = traits.shape();
        let estimates = DMatrix::from_fn(persons, n_traits, |row, k| outcomes[row].estimate[k]);
        let of_bank = counts[..self.test.bank().n_items()].iter();
        Ok(Simulation {
            traits: traits.clone(),
            errors: &estimates - traits,
            estimates,
            lengths: outcomes.iter().map(|outcome| outcome.length).collect(),
            stop_reasons: outcomes.iter().map(|outcome| outcome.reason).collect(),
            unmet_blueprints: outcomes.iter().filter(|one| !one.meets_blueprint).count(),
            exposure: of_bank.map(|&n| f64::from(n) / persons as f64).collect(),
            responses: builder.finish_as(truth.items())?.trust_codes(),
            trait_names: self.test.bank().trait_names(),
        })
    }
}
