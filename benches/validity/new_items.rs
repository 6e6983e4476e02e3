//! New items that are seeded into short adaptive tests.

use std::ops::Range;

use rayon::prelude::*;
use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator, Step};
use sparse_mirt::models::Mgrm;
use sparse_mirt::replenishment::{Calibration, Replenisher, Replenishment};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Parameters, Responses, Result};

use crate::{Tally, covers};

const LENGTH: usize = 15;
const BANK: usize = 120;
const NEW: usize = 12;
/// How much abler than the bank's prior a cohort is.
const ABLER: f64 = 0.5;

fn items(traits: usize, count: usize, seed: u64) -> Result<Parameters> {
    let each = count / traits;
    Ok(Design::block(1, traits)
        .items_per_trait(each, each / 5)
        .intercepts(-2.0..2.0)
        .simulate(seed)?
        .parameters)
}

fn names(parameters: &Parameters, range: Range<usize>) -> Vec<&str> {
    parameters.items()[range]
        .iter()
        .map(|item| item.name())
        .collect()
}

/// Whether each true loading is covered, and each intercept. A loading that was dropped is not.
fn covered(found: &Replenishment, truth: &Parameters) -> Result<[Vec<bool>; 2]> {
    let [mut loadings, mut intercepts] = [Vec::new(), Vec::new()];
    for item in &found.items {
        let index = truth.item_index(&item.name)?;
        let best = item.best.as_ref().expect("every item varies");
        let (loading_errors, intercept_errors) = best
            .loading_errors
            .as_ref()
            .zip(best.intercept_errors.as_ref())
            .expect("none is separated");
        for (k, &loading) in truth
            .loadings()
            .row(index)
            .iter()
            .enumerate()
            .filter(|(_, loading)| **loading != 0.0)
        {
            loadings.push(covers(best.fit.loadings[k], loading_errors[k], loading));
        }
        intercepts.push(covers(
            best.fit.intercepts[0],
            intercept_errors[0],
            truth.intercepts()[index][0],
        ));
    }
    Ok([loadings, intercepts])
}

pub fn coverage(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Traits | Answers | Cohort's mean | Loadings covered | Intercepts covered | On MAP scores |\n|---|---|---|---|---|---|"
    );
    for (traits, answers, mean) in [1, 3].into_iter().flat_map(|traits| {
        [
            (traits, 2000, 0.0),
            (traits, 20_000, 0.0),
            (traits, 20_000, ABLER),
        ]
    }) {
        let mut all: [Vec<bool>; 4] = Default::default();
        for seed in seeds.clone() {
            let truth = items(traits, BANK + NEW, seed)?;
            let bank = truth.select_items(names(&truth, 0..BANK))?;
            let test = AdaptiveTest::builder(&bank)
                .stopping(FixedLength(LENGTH))
                .new_items(names(&truth, BANK..BANK + NEW), NEW / 2)
                .build()?;
            let cohort = simulate::traits(&truth, 2 * answers, seed)?.add_scalar(mean);
            let log = Simulator::new(&test)
                .new_items(&truth)
                .run(&cohort, seed)?
                .responses;
            let marginal = covered(&Replenisher::new(Mgrm).run_on_bank(&bank, &log)?, &truth)?;
            let on_scores = covered(
                &Replenisher::new(Mgrm)
                    .calibration(Calibration::MapScores)
                    .run_on_bank(&bank, &log)?,
                &truth,
            )?;
            for (all, more) in all.iter_mut().zip(marginal.into_iter().chain(on_scores)) {
                all.extend(more);
            }
        }
        let [loadings, intercepts, map_loadings, map_intercepts] =
            all.map(|cases| Tally::from_iter(cases).percent());
        println!(
            "| {traits} | {answers} | {mean} | {loadings:.1}% | {intercepts:.1}% | {map_loadings:.0}%, {map_intercepts:.0}% |"
        );
    }
    Ok(())
}

/// Tests from an estimated `bank` with new items seeded in, all answered by the `truth`.
fn log(
    bank: &Parameters,
    new: &[&str],
    truth: &Parameters,
    answers: usize,
    seed: u64,
) -> Result<Responses> {
    let (persons, seeded) = (2 * answers, new.len() / 2);
    let test = AdaptiveTest::builder(bank)
        .stopping(FixedLength(LENGTH))
        .new_items(new.to_vec(), seeded)
        .build()?;
    let truth = truth.select_items(names(bank, 0..bank.n_items()).iter().chain(new))?;
    let answers = simulate::responses(
        &truth,
        &simulate::traits(&truth, persons, seed)?.add_scalar(ABLER),
        seed,
    )?;
    let mut triples = Vec::new();
    for person in 0..persons {
        let mut session = test.start(seed + person as u64);
        while let Step::Ask(item) = session.step() {
            let code = answers.code(person, item).unwrap_or_default();
            session.answer(item, code)?;
            triples.push((person, truth.items()[item].name(), code));
        }
    }
    Responses::from_triples(triples)
}

/// Replaces the whole bank five times. Returns where the last one puts a trait value of 0, and its
/// unit.
fn scale_after_generations(
    calibration: Calibration,
    answers: usize,
    seed: u64,
) -> Result<(f64, f64)> {
    const GENERATIONS: usize = 5;
    const SIZE: usize = 60;
    let truth = items(1, SIZE * (GENERATIONS + 1), seed)?;
    let mut bank = truth.select_items(names(&truth, 0..SIZE))?;
    for generation in 1..=GENERATIONS {
        let new = names(&truth, SIZE * generation..SIZE * (generation + 1));
        let log = log(
            &bank,
            &new,
            &truth,
            answers,
            (seed << 32) + ((generation as u64) << 20),
        )?;
        bank = Replenisher::new(Mgrm)
            .calibration(calibration)
            .run_on_bank(&bank, &log)?
            .add_to(&bank)?
            .select_items(new)?;
    }
    let last = truth.select_items(names(&bank, 0..SIZE))?;
    let sum = |parameters: &Parameters| parameters.intercepts().concat().iter().sum::<f64>();
    Ok((
        (sum(&last) - sum(&bank)) / bank.loadings().sum(),
        last.loadings().sum() / bank.loadings().sum(),
    ))
}

pub fn generations(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Calibration | Answers | Mean shift of the origin | Its SD over runs | Mean unit | Its SD |\n|---|---|---|---|---|---|"
    );
    for (calibration, answers) in [
        (Calibration::Marginal, 20_000),
        (Calibration::Marginal, 2000),
        (Calibration::MapScores, 20_000),
    ] {
        let runs = seeds
            .clone()
            .into_par_iter()
            .map(|seed| scale_after_generations(calibration, answers, seed))
            .collect::<Result<Vec<_>>>()?;
        let (shifts, units): (Vec<f64>, Vec<f64>) = runs.into_iter().unzip();
        let [shifts, units] = [shifts, units].map(sparse_mirt::nalgebra::DVector::from_vec);
        println!(
            "| {calibration:?} | {answers} | {:.3} | {:.3} | {:.3} | {:.3} |",
            shifts.mean(),
            shifts.variance().sqrt(),
            units.mean(),
            units.variance().sqrt()
        );
    }
    Ok(())
}
