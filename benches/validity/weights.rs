//! Surveys with sampling weights.

use std::ops::Range;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::Pattern;
use sparse_mirt::simulate::{Design, ItemOrder};
use sparse_mirt::{Parameters, Responses, Result, compare_traits, confirm, explore, metrics};

use crate::{Tally, covers};

const PERSONS: usize = 2000;
const DESIGN_EFFECTS: [f64; 3] = [1.3, 2.0, 4.0];

#[derive(Clone, Copy, Debug)]
enum Weights {
    /// Log-normal, and unrelated to the answers.
    Unrelated,
    /// Of two equally large strata, the one with the higher sum scores is sampled less often.
    ByScore,
}

/// A weighted sample, and the truth about its population.
fn survey(
    design: impl Fn(usize) -> Design,
    weights: Weights,
    effect: f64,
    seed: u64,
) -> Result<(Responses, Parameters)> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    if let Weights::Unrelated = weights {
        let data = design(PERSONS).simulate(seed)?;
        let weight = |_| (effect.ln().sqrt() * rng.sample::<f64, _>(StandardNormal)).exp();
        return Ok((
            data.responses
                .with_sampling_weights((0..PERSONS).map(weight).collect::<Vec<_>>())?,
            data.parameters,
        ));
    }
    // Weights of 1 and r in equal strata have a design effect of (1 + r)^2 / 4r.
    let ratio = 2.0 * effect - 1.0 + 2.0 * (effect * effect - effect).sqrt();
    let data = design(3 * PERSONS).simulate(seed)?;
    let items = data.parameters.items();
    let middle = items
        .iter()
        .map(|item| item.codes().len() - 1)
        .sum::<usize>() as f64
        / 2.0;
    let weight = |person: usize| {
        let score = data
            .responses
            .answers(person)
            .map(|(_, code)| f64::from(code))
            .sum::<f64>();
        let is_high = score + middle / 2.0 * rng.sample::<f64, _>(StandardNormal) > middle;
        let weight = if is_high { ratio } else { 1.0 };
        rng.random_bool(weight.recip()).then_some((person, weight))
    };
    let (persons, weights): (Vec<usize>, Vec<f64>) =
        (0..3 * PERSONS).filter_map(weight).take(PERSONS).unzip();
    Ok((
        data.responses
            .select_persons(persons)?
            .with_sampling_weights(weights)?,
        data.parameters,
    ))
}

fn conditions() -> impl Iterator<Item = (Weights, f64)> {
    [Weights::Unrelated, Weights::ByScore]
        .into_iter()
        .flat_map(|weights| DESIGN_EFFECTS.map(|effect| (weights, effect)))
}

struct Inference {
    loadings: Vec<bool>,
    intercepts: Vec<bool>,
    correlation: bool,
    test_rejects: bool,
    items_rejected: Vec<bool>,
}

fn infer(responses: &Responses, truth: &Parameters) -> Result<Inference> {
    let fit = confirm(responses, &Pattern::from_loadings(truth.loadings())?)?;
    let errors = fit.standard_errors(responses)?;
    let loadings = (0..truth.loadings().len()).filter(|&at| truth.loadings()[at] != 0.0);
    let [estimates, spreads, true_ones] =
        [fit.intercepts(), &errors.intercepts, truth.intercepts()].map(<[_]>::concat);
    let diagnostics = Diagnostics::new(&fit, responses)?;
    Ok(Inference {
        loadings: loadings
            .map(|at| {
                covers(
                    fit.loadings()[at],
                    errors.loadings[at],
                    truth.loadings()[at],
                )
            })
            .collect(),
        intercepts: (0..true_ones.len())
            .map(|at| covers(estimates[at], spreads[at], true_ones[at]))
            .collect(),
        correlation: covers(
            fit.correlation()[1],
            errors.covariance[1],
            truth.covariance()[1],
        ),
        test_rejects: diagnostics.test()?.is_none_or(|test| test.p_value < 0.05),
        items_rejected: diagnostics
            .item_fit()?
            .iter()
            .flatten()
            .map(|item| item.p_value < 0.05)
            .collect(),
    })
}

pub fn inference(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Weights | Design effect | Categories | Loadings covered | Intercepts | Correlation | Fit test rejects | Item fit rejects |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (weights, effect) in conditions() {
        for categories in [2, 4] {
            let design = |persons| {
                Design::block(persons, 2)
                    .items_per_trait(6, 1)
                    .categories(categories)
                    .order(ItemOrder::ByTrait)
            };
            let run = |seed| {
                survey(design, weights, effect, seed)
                    .and_then(|(responses, truth)| infer(&responses, &truth))
            };
            let runs = seeds
                .clone()
                .into_par_iter()
                .map(run)
                .collect::<Result<Vec<_>>>()?;
            let percent = |part: fn(&Inference) -> Vec<bool>| {
                runs.iter().flat_map(part).collect::<Tally>().percent()
            };
            println!(
                "| {weights:?} | {effect} | {categories} | {:.1}% | {:.1}% | {:.1}% | {:.1}% | {:.1}% |",
                percent(|run| run.loadings.clone()),
                percent(|run| run.intercepts.clone()),
                percent(|run| vec![run.correlation]),
                percent(|run| vec![run.test_rejects]),
                percent(|run| run.items_rejected.clone()),
            );
        }
    }
    Ok(())
}

pub fn search(seeds: Range<u64>) -> Result<()> {
    const TRAITS: usize = 3;
    let design = |persons| Design::block(persons, TRAITS);
    let judge = |responses: &Responses, truth: &Parameters| {
        let fit = explore(responses, TRAITS)?;
        let is_right = compare_traits(responses)?.best() == TRAITS;
        Ok::<_, sparse_mirt::Error>((
            is_right,
            metrics::recovery(fit.loadings(), truth.loadings())?.cer,
            fit.n_persons(),
        ))
    };
    println!(
        "| Weights | Design effect | Right K | Unweighted | CER | Unweighted |\n|---|---|---|---|---|---|"
    );
    for (weights, effect) in conditions() {
        let run = |seed| {
            let (responses, truth) = survey(design, weights, effect, seed)?;
            let weighted = judge(&responses, &truth)?;
            let plain = design(weighted.2.round() as usize).simulate(seed)?;
            Ok([weighted, judge(&plain.responses, &plain.parameters)?])
        };
        let runs = seeds
            .clone()
            .into_par_iter()
            .map(run)
            .collect::<Result<Vec<_>>>()?;
        let right = [0, 1].map(|at| {
            runs.iter()
                .map(|run| run[at].0)
                .collect::<Tally>()
                .percent()
        });
        let cer =
            [0, 1].map(|at| runs.iter().map(|run| run[at].1).sum::<f64>() / runs.len() as f64);
        println!(
            "| {weights:?} | {effect} | {:.1}% | {:.1}% | {:.4} | {:.4} |",
            right[0], right[1], cer[0], cer[1]
        );
    }
    Ok(())
}
