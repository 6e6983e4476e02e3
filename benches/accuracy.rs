//! The accuracy table: how well the default `explore` recovers known structures.
//!
//! `cargo bench --bench accuracy -- [NAME..] [--first-seed S] [--runs R] [--traits]`

mod common;

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use clap::Parser;
use sparse_mirt::models::Pattern;
use sparse_mirt::{Result, compare_traits, confirm, explore, metrics};

#[derive(Parser)]
struct Options {
    /// The designs to run. The default is all.
    names: Vec<String>,
    /// The seed of the first data set. The default is fresh: it comes from the clock.
    #[arg(long)]
    first_seed: Option<u64>,
    /// Data sets for each design. The default is 100, or 20 with ten traits or more.
    #[arg(long)]
    runs: Option<u64>,
    /// Also choose the number of traits, and count how often that is right.
    #[arg(long)]
    traits: bool,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The least CER, the most MSE, and the most MSE as a multiple of the oracle's.
fn target(name: &str) -> (f64, f64, f64) {
    const ANY: f64 = f64::INFINITY;
    match name {
        "prenet100" => (0.88, 0.13, ANY),
        "prenet500" => (0.985, 0.025, ANY),
        "prenet1000" => (0.995, 0.012, ANY),
        "correlated" | "floor" | "twenty" => (0.99, ANY, 1.25),
        "booklets" => (0.98, ANY, 1.5),
        "ring" | "ring-interleaved" | "ring-by-trait" => (0.95, ANY, ANY),
        "thin" => (0.97, ANY, 2.0),
        _ => (0.995, ANY, 1.25),
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
    let first = options.first_seed.unwrap_or(now);
    println!("First seed: {first}\n");
    println!("| Design | Runs | CER | Perfect | MSE | MSE / oracle | Target | Passes | ms | Right K |");
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for (name, design) in common::designs() {
        if !options.names.is_empty() && !options.names.iter().any(|chosen| chosen == name) {
            continue;
        }
        let traits = design.simulate(0)?.parameters.n_traits();
        let runs = options.runs.unwrap_or(if traits >= 10 { 20 } else { 100 });
        let mut sums = [0.0; 7];
        for seed in first..first + runs {
            let data = design.simulate(seed)?;
            let truth = data.parameters.loadings();
            let started = Instant::now();
            let fit = explore(&data.responses, traits)?;
            let milliseconds = 1e3 * started.elapsed().as_secs_f64();
            let found = metrics::recovery(fit.loadings(), truth)?;
            let oracle = metrics::recovery(
                confirm(&data.responses, &Pattern::from_loadings(truth)?)?.loadings(),
                truth,
            )?;
            let right = options.traits && compare_traits(&data.responses)?.best() == traits;
            let row = [
                found.cer,
                f64::from(found.cer == 1.0),
                found.mse,
                oracle.mse,
                fit.iterations() as f64,
                milliseconds,
                f64::from(right),
            ];
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value / runs as f64);
        }
        let [cer, perfect, mse, oracle, passes, milliseconds, right] = sums;
        let (least_cer, most_mse, most_ratio) = target(name);
        let met = cer >= least_cer
            && mse <= most_mse
            && mse / oracle <= most_ratio
            && (name != "prenet500" || perfect >= 0.75);
        println!(
            "| {name} | {runs} | {cer:.4} | {:.0}% | {mse:.4} | {:.2} | {} | {passes:.0} | {milliseconds:.0} | {} |",
            100.0 * perfect,
            mse / oracle,
            if met { "met" } else { "MISSED" },
            if options.traits { format!("{:.0}%", 100.0 * right) } else { "-".into() },
        );
    }
    Ok(())
}
