//! The accuracy table: how well the defaults recover known structures, and their number of traits.
//!
//! `cargo bench --bench accuracy -- [NAME..] [--first-seed S] [--runs R]`. It fails on a miss.

mod common;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use clap::Parser;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Result, compare_traits, confirm, explore, metrics};

/// Without a prior on its slopes a dense fit runs away in small samples, which would not show it at
/// its best.
const DENSE_PRIOR: f64 = 2.0;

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
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Means over the data sets of one design.
#[derive(Default)]
struct Measured {
    cer: f64,
    perfect: f64,
    mse: f64,
    oracle_mse: f64,
    right_traits: f64,
    milliseconds: f64,
    /// The CER and MSE of the dense fit, for each rotation and cut.
    cuts: BTreeMap<String, (f64, f64)>,
}

#[derive(Clone, Copy)]
enum Target {
    Cer(f64),
    Perfect(f64),
    Mse(f64),
    TimesOracle(f64),
    RightTraits(f64),
}

fn targets(design: &str) -> &'static [Target] {
    use Target::{Cer, Mse, Perfect, RightTraits, TimesOracle};
    match design {
        "prenet100" => &[Cer(0.88), Mse(0.13)],
        "prenet500" => &[Cer(0.985), Perfect(0.75), Mse(0.025), RightTraits(0.9)],
        "prenet1000" => &[Cer(0.995), Mse(0.012), RightTraits(0.95)],
        "correlated" | "floor" | "twenty" => &[Cer(0.99), TimesOracle(1.25)],
        "booklets" => &[Cer(0.98), TimesOracle(1.5), RightTraits(0.8)],
        "thin" => &[Cer(0.97), TimesOracle(2.0), RightTraits(0.8)],
        _ if design.starts_with("ring") => &[Cer(0.95)],
        _ if design.starts_with("rough") => &[Cer(0.99), RightTraits(0.9)],
        _ => &[Cer(0.995), TimesOracle(1.25), RightTraits(0.95)],
    }
}

impl Target {
    /// The target in words, and whether it is met.
    fn judge(self, measured: &Measured) -> (String, bool) {
        // A share that is exactly on target can fall just below it in the sum.
        let reaches = |value: f64, least: f64| value >= least - 1e-9;
        match self {
            Self::Cer(least) => (format!("CER {least}"), reaches(measured.cer, least)),
            Self::Perfect(least) => (
                format!("{:.0}% perfect", 100.0 * least),
                reaches(measured.perfect, least),
            ),
            Self::Mse(most) => (format!("MSE {most}"), measured.mse <= most),
            Self::TimesOracle(most) => (
                format!("{most} x"),
                measured.mse <= most * measured.oracle_mse,
            ),
            Self::RightTraits(least) => (
                format!("K {:.0}%", 100.0 * least),
                reaches(measured.right_traits, least),
            ),
        }
    }
}

fn measure(design: &Design, seeds: std::ops::Range<u64>) -> Result<Measured> {
    let share = ((seeds.end - seeds.start) as f64).recip();
    let mut mean = Measured::default();
    for seed in seeds {
        let data = design.simulate(seed)?;
        let truth = data.parameters.loadings();
        let started = Instant::now();
        let fit = explore(&data.responses, truth.ncols())?;
        mean.milliseconds += share * 1e3 * started.elapsed().as_secs_f64();
        let found = metrics::recovery(fit.loadings(), truth)?;
        mean.cer += share * found.cer;
        mean.perfect += share * f64::from(found.cer == 1.0);
        mean.mse += share * found.mse;
        let oracle = confirm(&data.responses, &Pattern::from_loadings(truth)?)?;
        mean.oracle_mse += share * metrics::recovery(oracle.loadings(), truth)?.mse;
        let dense = Estimator::new(Mgrm, truth.ncols())
            .slope_prior(DENSE_PRIOR)
            .fit(&data.responses)?;
        for (name, recovery) in common::cuts::rotated_and_cut(dense.parameters(), truth)? {
            let (cer, mse) = mean.cuts.entry(name).or_default();
            *cer += share * recovery.cer;
            *mse += share * recovery.mse;
        }
        mean.right_traits +=
            share * f64::from(compare_traits(&data.responses)?.best() == truth.ncols());
    }
    Ok(mean)
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |time| time.as_secs());
    let first = options.first_seed.unwrap_or(now);
    println!("First seed: {first}\n");
    println!(
        "| Design | Runs | CER | Perfect | MSE | MSE / oracle | Right K | Target | | Best rotation and cut | Its CER | Its MSE | ms |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|---|---|");
    let mut all_met = true;
    for (name, design) in common::designs() {
        if !options.names.is_empty() && !options.names.iter().any(|chosen| chosen == name) {
            continue;
        }
        let traits = design.simulate(0)?.parameters.n_traits();
        let runs = options
            .runs
            .unwrap_or(if traits >= 10 { 20 } else { 100 })
            .max(1);
        let mean = measure(&design, first..first + runs)?;
        let (words, met): (Vec<String>, Vec<bool>) = targets(name)
            .iter()
            .map(|target| target.judge(&mean))
            .unzip();
        let met = !met.contains(&false);
        all_met &= met;
        let (cut, (cut_cer, cut_mse)) = mean
            .cuts
            .iter()
            .max_by(|a, b| a.1.0.total_cmp(&b.1.0))
            .expect("there are cuts");
        println!(
            "| `{name}` | {runs} | {:.4} | {:.0}% | {:.4} | {:.2} | {:.0}% | {} | {} | {cut} | {cut_cer:.4} | {cut_mse:.4} | {:.0} |",
            mean.cer,
            100.0 * mean.perfect,
            mean.mse,
            mean.mse / mean.oracle_mse,
            100.0 * mean.right_traits,
            words.join(", "),
            if met { "met" } else { "**missed**" },
            mean.milliseconds,
        );
    }
    Ok(if all_met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
