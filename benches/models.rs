//! How well and how fast each item model is fitted, beside the graded model on the same answers.
//!
//! `cargo bench --bench models` prints the tables. `SPARSE_MIRT_DATA` adds one for the real data.

use std::time::Instant;

use clap::Parser;
use sparse_mirt::estimation::Parameter;
use sparse_mirt::models::{Gpcm, ItemModel, M2pl, M3pl, Mgrm, Nominal, Pattern, Prior};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Fit, Parameters, Responses, Result, metrics};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    first_seed: u64,
    #[arg(long, default_value_t = 20)]
    seeds: u64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The manual's partial credit model, with only the required methods.
#[derive(Clone, Copy, Debug)]
struct Outside;

impl ItemModel for Outside {
    fn name(&self) -> &'static str {
        "outside"
    }

    fn log_probability(&self, eta: f64, intercepts: &[f64], category: usize) -> f64 {
        let logit = |m: usize| intercepts[..m].iter().map(|b| eta + b).sum::<f64>();
        -(0..=intercepts.len())
            .map(|m| (logit(m) - logit(category)).exp())
            .sum::<f64>()
            .ln()
    }

    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
        shares
            .array_windows()
            .map(|[share, next]| (next / share).ln())
            .collect()
    }
}

/// A fit, and its milliseconds.
fn timed(call: impl Fn() -> Result<Fit>) -> Result<(Fit, f64)> {
    let start = Instant::now();
    let fit = call()?;
    Ok((fit, 1000.0 * start.elapsed().as_secs_f64()))
}

/// The design's items, with a chance of 0.2 for any guessing, and answers to them.
fn sample(design: &Design, seed: u64) -> Result<(Parameters, Responses)> {
    let data = design.simulate(seed)?;
    if data.parameters.guessing(0).is_none() {
        return Ok((data.parameters, data.responses));
    }
    let logits = vec![[0.25_f64.ln()]; data.parameters.n_items()];
    let truth = data.parameters.with_own_parameters(logits)?;
    let responses = simulate::responses(&truth, &data.traits, seed)?;
    Ok((truth, responses))
}

fn simulated_row(
    model: impl ItemModel + Copy + 'static,
    design: Design,
    options: &Options,
) -> Result<()> {
    let design = design.model(model);
    let (mut cer, mut slope_error, mut times) = (0.0, 0.0, [0.0; 4]);
    let mut size = String::new();
    for seed in options.first_seed..options.first_seed + options.seeds {
        let (truth, responses) = sample(&design, seed)?;
        let (traits, pattern) = (truth.n_traits(), Pattern::from_loadings(truth.loadings())?);
        let runs = [
            timed(|| Estimator::new(model, traits).explore(&responses))?,
            timed(|| Estimator::new(Mgrm, traits).explore(&responses))?,
            timed(|| Estimator::confirming(model, pattern.clone()).fit(&responses))?,
            timed(|| Estimator::confirming(Mgrm, pattern.clone()).fit(&responses))?,
        ];
        for (total, (_, time)) in times.iter_mut().zip(&runs) {
            *total += time;
        }
        let found = metrics::align(runs[0].0.loadings(), truth.loadings())?;
        let slopes = found
            .iter()
            .zip(truth.loadings())
            .filter(|(_, truth)| **truth != 0.0);
        let errors: Vec<f64> = slopes
            .map(|(found, truth)| (found / truth - 1.0).abs())
            .collect();
        cer += metrics::compare(&found, truth.loadings())?.cer;
        slope_error += 100.0 * errors.iter().sum::<f64>() / errors.len() as f64;
        size = format!(
            "{} x {}, {traits}",
            responses.n_persons(),
            responses.n_items()
        );
    }
    let runs = options.seeds as f64;
    let time = |own: usize| {
        format!(
            "{:.0} ms, {:.1} x",
            times[own] / runs,
            times[own] / times[own + 1]
        )
    };
    println!(
        "| {} | {size} | {:.4} | {:.1}% | {} | {} |",
        model.name(),
        cer / runs,
        slope_error / runs,
        time(0),
        time(2)
    );
    Ok(())
}

/// Prints the median of several fits.
fn real_row(name: &str, call: impl Fn() -> Result<Fit>) -> Result<()> {
    const RUNS: usize = 9;
    let mut runs = (0..RUNS)
        .map(|_| timed(&call))
        .collect::<Result<Vec<_>>>()?;
    runs.sort_by(|first, second| first.1.total_cmp(&second.1));
    let (fit, time) = &runs[RUNS / 2];
    println!(
        "| {name} | {time:.1} ms | {} | {:.3} |",
        fit.iterations(),
        fit.log_likelihood()
    );
    Ok(())
}

fn real_rows(folder: &str) -> Result<()> {
    println!("\n| Case | Time | Iterations | Log-likelihood |\n|---|---|---|---|");
    let sat12 = Responses::from_csv(format!("{folder}/sat12.csv"))?;
    real_row("sat12, 3PL", || Estimator::new(M3pl, 1).fit(&sat12))?;

    let mixed = Responses::from_csv(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/mixed.csv"
    ))?;
    let estimator = Estimator::new(Mgrm, 1)
        .item_model(["three1", "three2", "three3"], M3pl)
        .item_model(["gpcm1", "gpcm2", "gpcm3"], Gpcm)
        .prior(Parameter::every("logit_guessing"), Prior::FLAT);
    real_row("mixed", || estimator.fit(&mixed))?;

    let ability = Responses::from_csv(format!("{folder}/ability.csv"))?;
    let rows = [[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0], [1, 0, 0, 1]];
    let bifactor = Estimator::confirming(
        M2pl,
        Pattern::from_rows((0..16).map(|item| rows[item / 4]))?,
    );
    real_row("ability, bifactor", || bifactor.fit(&ability))
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!(
        "| Model | Persons x items, traits | CER | Slopes' error | Explore | Confirm |\n|---|---|---|---|---|---|"
    );
    simulated_row(M3pl, Design::block(6000, 4), &options)?;
    simulated_row(M3pl, Design::block(2000, 3), &options)?;
    simulated_row(Gpcm, Design::block(1000, 3).categories(5), &options)?;
    simulated_row(Gpcm, Design::block(2000, 5).categories(4), &options)?;
    simulated_row(Nominal, Design::block(1000, 3).categories(5), &options)?;
    simulated_row(Outside, Design::block(1000, 3).categories(5), &options)?;
    simulated_row(Outside, Design::block(2000, 5), &options)?;
    std::env::var("SPARSE_MIRT_DATA").map_or(Ok(()), |folder| real_rows(&folder))
}
