//! Reruns the simulation of a tutorial on fitting the M2PL by quadrature: 3,000 persons, 20 items
//! and three independent traits, under each sampler.

mod common;

use std::time::Instant;

use clap::Parser;
use sparse_mirt::models::M2pl;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use sparse_mirt::samplers::{GaussHermite, Gibbs, Grid};
use sparse_mirt::{Estimator, Parameters, Result, metrics, simulate};

#[derive(Parser)]
#[command(
    name = "quadrature_study",
    about = "Reruns the simulation of the quadrature tutorial"
)]
struct Options {
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn truth(seed: u64) -> Result<Parameters> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut loadings = DMatrix::zeros(20, 3);
    for item in 0..10 {
        let (first, mut high, mut low) = (rng.random_range(1.0..2.0), [0.0; 2], [0.0; 2]);
        high.fill_with(|| rng.random_range(1.5..2.0));
        low.fill_with(|| rng.random_range(0.0..0.5));
        loadings
            .row_mut(item)
            .copy_from_slice(&[first, high[0], low[0]]);
        loadings
            .row_mut(item + 10)
            .copy_from_slice(&[1.5 * first, low[1], high[1]]);
    }
    Parameters::new(
        M2pl,
        loadings,
        (0..20).map(|_| vec![rng.random_range(0.0..1.0)]).collect(),
    )
}

fn run(Options { seed }: Options) -> Result<()> {
    let truth = truth(seed)?;
    let responses = simulate::responses(&truth, &simulate::traits(&truth, 3000, seed)?, seed)?;
    let dense = Estimator::new(M2pl, 3).seed(seed).progress(common::show);
    let methods = [
        (
            "Bock-Aitkin, 21 points from -4 to 4",
            dense.clone().sampler(Grid::new(21).range(4.0)),
        ),
        (
            "Adaptive Gauss-Hermite, 7 points",
            dense.clone().sampler(GaussHermite::new(7)),
        ),
        ("Importance sampling (the default)", dense.clone()),
        ("Stochastic EM", dense.sampler(Gibbs::default())),
    ];
    common::print(
        "| Method | Log-likelihood | Intercepts' MAE | Aligned loadings' MAE | Seconds |\n|---|---|---|---|---|",
    );
    common::print(format!(
        "| The true parameters | {} | | | |",
        truth.log_likelihood(&responses)?
    ));
    for (name, estimator) in methods {
        let started = Instant::now();
        let fit = estimator.fit(&responses)?;
        let seconds = started.elapsed().as_secs_f64();
        // The true loadings break the tutorial's own zeros, so only a rotation of them can be
        // recovered.
        let loadings = metrics::compare(
            &metrics::procrustes(fit.loadings(), truth.loadings())?,
            truth.loadings(),
        )?
        .ame;
        let intercepts = fit
            .intercepts()
            .iter()
            .zip(truth.intercepts())
            .map(|(found, real)| (found[0] - real[0]).abs())
            .sum::<f64>()
            / 20.0;
        let (value, error) = (fit.log_likelihood(), fit.log_likelihood_error());
        common::print(format!(
            "| {name} | {value:.2} (± {error:.2}) | {intercepts:.3} | {loadings:.3} | {seconds:.2} |"
        ));
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
