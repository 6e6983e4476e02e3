//! A maximum exposure rate, by making popular items ineligible for some tests.

use std::sync::Arc;

use super::{AdaptiveTest, Rules, Simulator};
use crate::Result;
use crate::kernel::{mix, stream};
use crate::progress::Monitor;

/// The sizes of successive simulations. Holding back the best items makes the next best popular,
/// so there are many small rounds, and then large ones for precision.
const ROUNDS: [usize; 16] = [
    100, 100, 100, 100, 100, 100, 100, 100, 200, 200, 200, 200, 500, 500, 1000, 3000,
];

/// Each item's chance of being eligible, such that persons from the prior see it at most at `rate`.
pub(super) fn eligibility(rules: &Rules, rate: f64, monitor: &Monitor) -> Result<Vec<f64>> {
    let bank = &rules.bank.model.parameters;
    let mut rules = Rules {
        eligibility: vec![1.0; bank.n_items()],
        new_per_test: 0,
        ..rules.clone()
    };
    for (round, persons) in ROUNDS.into_iter().enumerate() {
        monitor.report("calibrating exposure", round, Some(ROUNDS.len()))?;
        let traits = bank.draw_traits(persons, &mut stream(0, round as u64));
        let exposure = Simulator::new(&AdaptiveTest(Arc::new(rules.clone())))
            .run(&traits, round as u64)?
            .exposure;
        if round + 1 == ROUNDS.len() {
            let reached = crate::kernel::small::largest(exposure.iter().copied());
            let expected = "within reach of this bank, length and quotas";
            crate::error::check_option(
                reached < 1.1 * rate + 0.01,
                "the maximum exposure",
                expected,
                rate,
            )?;
        }
        // Aiming low leaves room for the simulation's own noise.
        let aim = rate
            - 2.5
                * (rate * (1.0 - rate) / ROUNDS[ROUNDS.len() - 1] as f64)
                    .sqrt()
                    .min(rate / 10.0);
        rules
            .eligibility
            .iter_mut()
            .zip(exposure)
            .for_each(|(chance, seen)| *chance = (*chance * (aim / seen).min(2.0)).min(1.0));
    }
    Ok(rules.eligibility)
}

/// The items that one test should do without.
pub(super) fn ineligible(eligibility: &[f64], seed: u64) -> Vec<usize> {
    let unlucky = |&item: &usize| {
        eligibility[item] < 1.0
            && mix(seed, item as u64) as f64 >= eligibility[item] * u64::MAX as f64
    };
    (0..eligibility.len()).filter(unlucky).collect()
}
