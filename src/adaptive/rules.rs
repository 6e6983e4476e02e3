//! A test's checked options, with all that is worked out from them once.

use std::sync::Arc;

use super::bank::Bank;
use super::blueprint::{Constraints, Demands};
use super::exposure::Pools;
use super::options::Options;
use super::{AdaptiveTest, Simulator};
use crate::kernel::stream;
use crate::progress::Monitor;
use crate::{Parameters, Result};

/// So many simulated tests show how long a test is to within an item or two.
const TRIAL_TESTS: usize = 200;
/// All but one test in this many reach the usual length.
const SHORTER_ONE_IN: usize = 10;

#[derive(Clone, Debug)]
pub(super) struct Rules {
    pub bank: Arc<Bank>,
    pub options: Options,
    /// There are none without a blueprint or a maximum exposure.
    pub constraints: Option<Arc<Constraints>>,
    /// The items of one test that meets them.
    pub some_test: Vec<usize>,
    pub pools: Option<Arc<Pools>>,
    /// The length over which quotas and new items are spread.
    pub usual_length: usize,
}

impl Rules {
    pub fn new(bank: &Parameters, options: Options, monitor: &Monitor) -> Result<Self> {
        options.check(bank)?;
        let length = options.length(bank.n_items());
        let mut rules = Self {
            bank: Arc::new(Bank::new(bank)),
            options,
            constraints: None,
            some_test: Vec::new(),
            pools: None,
            usual_length: (*length.end()).max(1),
        };
        let (blueprint, limit) = (&rules.options.blueprint, rules.options.exposure_limit());
        if !blueprint.is_empty() || limit.is_some() {
            let constraints = Constraints::new(blueprint, bank.n_items(), &length);
            rules.some_test = rules.demands().some_test(&constraints, &[])?;
            rules.constraints = Some(Arc::new(constraints));
        }
        let has_new_items = rules.options.new_items.per_test > 0;
        let needs_trials = length.start() < length.end();
        if needs_trials && (rules.constraints.is_some() || has_new_items) {
            rules.usual_length = rules.find_usual_length(monitor)?;
        }
        if let Some((rate, constraints)) = limit.zip(rules.constraints.as_ref()) {
            rules.pools = Some(Arc::new(Pools::new(&rules, constraints, rate, monitor)?));
            if needs_trials {
                // Tests take longer with the best items held back.
                rules.usual_length = rules.find_usual_length(monitor)?;
            }
        }
        Ok(rules)
    }

    fn demands(&self) -> Demands<'_> {
        let bank = &self.bank.model.parameters;
        Demands {
            bank,
            blueprint: &self.options.blueprint,
            length: self.options.length(bank.n_items()),
            first_item: self.options.first_item,
            left_out: &[],
        }
    }

    /// A test that meets the blueprint without these items, unless there is nothing to check.
    pub fn some_test_without(&self, left_out: &[usize]) -> Result<Option<Vec<usize>>> {
        let has_work = !self.options.blueprint.is_empty() && !left_out.is_empty();
        let demands = Demands {
            first_item: None,
            left_out,
            ..self.demands()
        };
        let constraints = self.constraints.as_ref().filter(|_| has_work);
        constraints
            .map(|constraints| demands.some_test(constraints, &self.some_test))
            .transpose()
    }

    fn find_usual_length(&self, monitor: &Monitor) -> Result<usize> {
        let mut rules = self.clone();
        rules.options.new_items = Default::default();
        let bank = &self.bank.model.parameters;
        let traits = bank.draw_traits(TRIAL_TESTS, &mut stream(0, 0));
        let mut simulator = Simulator::new(&AdaptiveTest(Arc::new(rules)));
        simulator.monitor = monitor.clone();
        let mut lengths = simulator.run(&traits, 0)?.lengths;
        lengths.sort_unstable();
        Ok(lengths[TRIAL_TESTS / SHORTER_ONE_IN].max(1))
    }
}
