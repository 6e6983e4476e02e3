//! A latent regression of the size that a survey of schools has.

use rand_distr::{Distribution, StandardNormal};
use sparse_mirt::data::Fact;
use sparse_mirt::models::{M2pl, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::rand::rngs::Xoshiro256PlusPlus;
use sparse_mirt::rand::{RngExt, SeedableRng};
use sparse_mirt::simulate::{self, Design, ItemOrder};
use sparse_mirt::{Estimator, Responses, Result};

use crate::{Options, median, timed};

const PERSONS: usize = 5000;
const TRAITS: usize = 3;
const COVARIATES: usize = 20;
const SEEDS: u64 = 20;

/// An estimator, answers with half of the cells missing, and the true effects.
fn sample(seed: u64) -> Result<(Estimator<M2pl>, Responses, DMatrix<f64>)> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let design = Design::block(PERSONS, TRAITS)
        .items_per_trait(20, 0)
        .order(ItemOrder::ByTrait);
    let data = design.correlation(0.6).simulate(seed)?;
    let covariates =
        DMatrix::<f64>::from_fn(PERSONS, COVARIATES, |_, _| StandardNormal.sample(&mut rng));
    let effects = DMatrix::from_fn(COVARIATES, TRAITS, |_, _| rng.random_range(-0.2..0.2));
    let complete = simulate::responses(
        &data.parameters,
        &(data.traits + &covariates * &effects),
        seed,
    )?;
    let with_gaps = |person| {
        let answers = complete
            .answers(person)
            .map(|(_, code)| rng.random::<bool>().then_some(code));
        answers.collect::<Vec<_>>()
    };
    let mut responses = Responses::from_rows((0..PERSONS).map(with_gaps))?;
    let names: Vec<String> = (1..=COVARIATES)
        .map(|number| format!("x{number}"))
        .collect();
    for (name, values) in names.iter().zip(covariates.column_iter()) {
        responses = responses.with_fact(Fact::new(name, values.iter()))?;
    }
    let pattern = Pattern::from_loadings(data.parameters.loadings())?;
    Ok((
        Estimator::confirming(M2pl, pattern).covariates(names),
        responses,
        effects,
    ))
}

pub fn table(options: &Options) -> Result<()> {
    let mut squares = 0.0;
    let mut covered = 0.0;
    let mut fit_times = Vec::new();
    let mut error_times = Vec::new();
    for seed in options.first_seed..options.first_seed + SEEDS {
        let (estimator, responses, truth) = sample(seed)?;
        let (fit, time) = timed(|| estimator.fit(&responses))?;
        fit_times.push(time);
        let (errors, time) = timed(|| fit.standard_errors(&responses))?;
        error_times.push(time);
        let misses = fit
            .parameters()
            .regression()
            .expect("there are covariates")
            .coefficients
            - truth;
        squares += misses.norm_squared() / misses.len() as f64;
        covered += misses
            .zip_map(&errors.coefficients, |miss, error| {
                f64::from(miss.abs() < 1.96 * error)
            })
            .mean();
    }
    println!("\n| Regression | RMSE | Coverage | Fit | Standard errors |\n|---|---|---|---|---|");
    println!(
        "| 5,000 x 60, 3 traits, 20 covariates | {:.4} | {:.3} | {:.0} ms | {:.0} ms |",
        (squares / SEEDS as f64).sqrt(),
        covered / SEEDS as f64,
        median(fit_times),
        median(error_times),
    );
    options.export("regression", &sample(options.first_seed)?.1);
    Ok(())
}
