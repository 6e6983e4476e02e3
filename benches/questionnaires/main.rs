//! Real questionnaires against their scoring keys, beside exploratory graph analysis (EGA).
//!
//! `cargo bench --bench questionnaires -- FOLDER [--rscript PATH]`. It fails on a miss.
//! `benches/peers/compare.py questionnaires --data FOLDER` installs EGA and runs this.

mod ega;
mod keyed;
mod optimum;
mod unaided;

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::keyed::Keyed;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    /// The folder that holds `keyed/keys.json`. Without it nothing is run.
    #[arg(env = "SPARSE_MIRT_DATA")]
    folder: Option<PathBuf>,
    /// An `Rscript` that has qgraph, igraph and jsonlite. Without it EGA is left out.
    #[arg(long)]
    rscript: Option<PathBuf>,
    /// Leave out the slower table, of whether the search reaches its optimum.
    #[arg(long)]
    quick: bool,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The rows of the closing table.
#[derive(Default)]
struct Verdicts {
    rows: Vec<String>,
    misses: usize,
}

impl Verdicts {
    fn add(&mut self, what: &str, measured: impl Display, target: &str, met: bool) {
        self.rows.push(format!(
            "| {what} | {measured} | {target} | {} |",
            if met { "met" } else { "**missed**" }
        ));
        self.misses += usize::from(!met);
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let Some(folder) = options.folder else {
        println!("No folder of questionnaires was given: see docs/benchmarks.md.");
        return Ok(ExitCode::SUCCESS);
    };
    let tests = Keyed::all_in(&folder)?;
    let mut verdicts = Verdicts::default();
    unaided::report(&tests, options.rscript.as_deref(), &mut verdicts)?;
    if !options.quick {
        optimum::report(&tests, &mut verdicts)?;
    }
    println!(
        "\n| | Measured | Target | |\n|---|---|---|---|\n{}",
        verdicts.rows.join("\n")
    );
    Ok(if verdicts.misses == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
