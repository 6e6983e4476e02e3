//! Item fit on the logs of adaptive tests.

use std::ops::Range;

use rayon::prelude::*;
use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Step};
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::Mgrm;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Parameters, Responses, Result};

use crate::Tally;

const PERSONS: usize = 6000;
const LENGTH: usize = 20;
/// Every so many items drift by this much, in turn up and down.
const DRIFTING: usize = 10;
const DRIFT: f64 = 0.5;
/// Power is measured on items with about 2,000 answers.
const ANSWERS: Range<f64> = 1500.0..2500.0;

/// Tests from `bank`, which persons answer by `truth`.
fn log(bank: &Parameters, truth: &Parameters, seed: u64) -> Result<Responses> {
    let test = AdaptiveTest::builder(bank)
        .stopping(FixedLength(LENGTH))
        .build()?;
    let answers = simulate::responses(truth, &simulate::traits(truth, PERSONS, seed)?, seed)?;
    let mut triples = Vec::new();
    for person in 0..PERSONS {
        let mut session = test.start(person as u64);
        while let Step::Ask(item) = session.step() {
            let code = answers.code(person, item).unwrap_or_default();
            session.answer(item, code)?;
            triples.push((person, bank.items()[item].name(), code));
        }
    }
    Responses::from_triples(triples)
}

/// For each tested item: its index in the bank, its answers, and whether it is rejected.
fn verdicts(bank: &Parameters, log: &Responses) -> Result<Vec<(usize, f64, bool)>> {
    let fit = Estimator::new(Mgrm, bank.n_traits())
        .fixed_items(bank.clone())
        .fit(log)?;
    let diagnostics = Diagnostics::new(&fit, log)?;
    assert!(
        diagnostics.test()?.is_none(),
        "the overall test has to be withheld"
    );
    let mut verdicts = Vec::new();
    for ((item, counts), found) in log
        .items()
        .iter()
        .zip(log.summary().counts)
        .zip(diagnostics.item_fit()?)
    {
        let index = bank.item_index(item.name())?;
        verdicts.extend(found.map(|found| (index, counts.iter().sum(), found.p_value < 0.05)));
    }
    Ok(verdicts)
}

fn drifted(bank: &Parameters) -> Result<Parameters> {
    let mut intercepts = bank.intercepts().to_vec();
    for (own, sign) in intercepts
        .iter_mut()
        .step_by(DRIFTING)
        .zip([1.0, -1.0].into_iter().cycle())
    {
        for intercept in own {
            *intercept += sign * DRIFT;
        }
    }
    Parameters::new(Mgrm, bank.loadings().clone(), intercepts)?
        .with_covariance(bank.covariance().clone())
}

pub fn run(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Traits | Categories | True items rejected | Those with under 300 answers | Drifted items found | Others rejected beside them |"
    );
    println!("|---|---|---|---|---|---|");
    for (traits, categories) in [(1, 2), (1, 4), (2, 2), (3, 2), (3, 4)] {
        let design = Design::block(1, traits)
            .items_per_trait(150 / traits, 30 / traits)
            .intercepts(-3.0..3.0)
            .categories(categories);
        let run = |seed| {
            let bank = design.simulate(seed)?.parameters;
            Ok([
                verdicts(&bank, &log(&bank, &bank, seed)?)?,
                verdicts(&bank, &log(&bank, &drifted(&bank)?, seed)?)?,
            ])
        };
        let runs = seeds
            .clone()
            .into_par_iter()
            .map(run)
            .collect::<Result<Vec<_>>>()?;
        let rejected = |at: usize, counts: &dyn Fn(usize, f64) -> bool| {
            let items = runs
                .iter()
                .flat_map(|run| &run[at])
                .filter(|(item, answers, _)| counts(*item, *answers));
            items.map(|verdict| verdict.2).collect::<Tally>().percent()
        };
        println!(
            "| {traits} | {categories} | {:.1}% | {:.1}% | {:.1}% | {:.1}% |",
            rejected(0, &|_, _| true),
            rejected(0, &|_, answers| answers < 300.0),
            rejected(1, &|item, answers| item % DRIFTING == 0
                && ANSWERS.contains(&answers)),
            rejected(1, &|item, _| item % DRIFTING != 0),
        );
    }
    Ok(())
}
