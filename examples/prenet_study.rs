//! Reruns the simulation of "Estimation of a Simple Structure in a Multidimensional IRT Model Using
//! Structure Regularization": stochastic EM with prenet and with the lasso, on the paper's grids.

mod common;

use clap::Parser;
use sparse_mirt::estimation::{Direction, Traits};
use sparse_mirt::models::M2pl;
use sparse_mirt::optimizers::ProximalGradient;
use sparse_mirt::penalties::{L1, Prenet};
use sparse_mirt::{Estimator, Result, metrics, samplers::Gibbs, selection::Bic, simulate::Design};

#[derive(Parser)]
#[command(
    name = "prenet_study",
    about = "Reruns the simulation of the prenet paper"
)]
struct Options {
    /// Data sets for each sample size.
    #[arg(long, default_value_t = 50)]
    replications: u64,
    #[arg(long, value_delimiter = ',', default_values_t = [100, 500, 1000])]
    persons: Vec<usize>,
    /// Only the methods whose names contain this.
    #[arg(long, default_value = "")]
    only: String,
    /// The seed of the first data set.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn run(options: Options) -> Result<()> {
    let grid = |first: f64| (0..21).map(move |step| first * 0.8f64.powi(step));
    let defaults = Estimator::new(M2pl, 3).sampler(Gibbs::default());
    // The paper has independent traits, and takes the BIC of the shrunken estimates. The crate's
    // default prior on the slopes stays, since without it chains at N = 100 run away.
    let paper = defaults
        .clone()
        .traits(Traits::Independent)
        .optimizer(ProximalGradient::default())
        .refit(false);
    let lasso = paper.clone().penalty(L1).grid(grid(0.1));
    let mut methods = vec![
        (
            "prenet, as published",
            paper.penalty(Prenet::new(0.1)?).grid(grid(3.0)),
        ),
        (
            "prenet, default settings",
            defaults.penalty(Prenet::new(0.1)?),
        ),
        (
            "lasso, as published",
            lasso.clone().direction(Direction::FromSparse),
        ),
        ("lasso, from the dense end", lasso),
    ];

    methods.retain(|(name, _)| name.contains(&options.only));

    common::print(
        "| N | Method | Mean CER | Perfect | All zero | Mean MSE | Median MSE |\n|---|---|---|---|---|---|---|",
    );
    let runs = options.replications.max(1);
    let bar = common::counter(runs * (methods.len() * options.persons.len()) as u64);
    for &persons in &options.persons {
        for (name, estimator) in &methods {
            let (mut sums, mut errors) = ([0.0; 4], Vec::new());
            for seed in (0..runs).map(|run| options.seed.wrapping_add(run)) {
                let data = Design::prenet(persons).simulate(seed)?;
                let fit = estimator
                    .clone()
                    .seed(seed)
                    .fit_path(&data.responses)?
                    .select(&Bic)?;
                let found = metrics::recovery(fit.loadings(), data.parameters.loadings())?;
                let row = [
                    found.cer,
                    100.0 * f64::from(found.cer == 1.0),
                    100.0 * f64::from(fit.n_loadings() == 0),
                    found.mse,
                ];
                sums.iter_mut()
                    .zip(row)
                    .for_each(|(sum, value)| *sum += value / runs as f64);
                errors.push(found.mse);
                bar.inc(1);
            }
            errors.sort_by(f64::total_cmp);
            let ([cer, perfect, empty, mse], median) = (sums, errors[errors.len() / 2]);
            common::print(format!(
                "| {persons} | {name} | {cer:.3} | {perfect:.0}% | {empty:.0}% | {mse:.3} | {median:.3} |"
            ));
        }
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
