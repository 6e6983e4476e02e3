//! Whether intervals cover, tests hold their size and scores are exact, where that is hardest.
//!
//! `cargo bench --bench validity -- [PARTS..]` prints a table for each part.

mod careless;
#[path = "../../tests/suite/chain.rs"]
mod chain;
mod intervals;
mod item_fit;
mod local_fit;
mod new_items;
mod scores;
mod weights;

use std::ops::Range;

use clap::{Parser, ValueEnum};
use sparse_mirt::Result;

#[derive(Parser)]
struct Options {
    /// The default is all of them.
    #[arg(value_enum)]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 1000)]
    first_seed: u64,
    /// The share of the usual number of runs.
    #[arg(long, default_value_t = 1.0)]
    effort: f64,
    /// The folder of real data, which adds rows to some tables.
    #[arg(long, env = "SPARSE_MIRT_DATA")]
    data: Option<std::path::PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Weights,
    WeightedSearch,
    ItemFit,
    NewItems,
    Generations,
    Scores,
    Intervals,
    LocalFit,
    Careless,
}

/// How many of some cases had a property.
#[derive(Clone, Copy, Default)]
struct Tally {
    hits: f64,
    cases: f64,
}

impl Tally {
    fn percent(self) -> f64 {
        100.0 * self.hits / self.cases
    }
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(cases: I) -> Self {
        cases.into_iter().fold(Self::default(), |sum, hit| Self {
            hits: sum.hits + f64::from(hit),
            cases: sum.cases + 1.0,
        })
    }
}

fn covers(estimate: f64, error: f64, truth: f64) -> bool {
    (estimate - truth).abs() < 1.96 * error
}

fn main() -> Result<()> {
    let options = Options::parse();
    let seeds = |runs: f64| -> Range<u64> {
        options.first_seed..options.first_seed + (runs * options.effort).ceil() as u64
    };
    for &part in if options.parts.is_empty() {
        Part::value_variants()
    } else {
        &options.parts
    } {
        match part {
            Part::Weights => weights::inference(seeds(500.0))?,
            Part::WeightedSearch => weights::search(seeds(500.0))?,
            Part::ItemFit => item_fit::run(seeds(40.0))?,
            Part::NewItems => new_items::coverage(seeds(50.0))?,
            Part::Generations => new_items::generations(seeds(10.0))?,
            Part::Intervals => intervals::run(seeds(40.0))?,
            Part::LocalFit => local_fit::run(seeds(20.0))?,
            Part::Careless => careless::run(seeds(10.0), options.data.as_deref())?,
            Part::Scores => scores::run(seeds(60.0))?,
        }
        println!();
    }
    Ok(())
}
