//! How well and how fast groups are compared: biased items, and the latent regression.
//!
//! `cargo bench --bench groups` prints the tables. `SPARSE_MIRT_DATA` adds those for the real data.

mod bias;
mod real;
mod regression;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use sparse_mirt::{Responses, Result};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    first_seed: u64,
    #[arg(long, default_value_t = 500)]
    seeds: u64,
    /// Only the rows whose names contain this.
    #[arg(long, default_value = "")]
    only: String,
    /// Write the timed data sets to this folder, for the peers.
    #[arg(long)]
    export: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn wants(&self, row: &str) -> bool {
        row.contains(&self.only)
    }

    /// Writes the facts and the answers as one table.
    fn export(&self, name: &str, responses: &Responses) {
        let Some(folder) = &self.export else { return };
        let facts = responses.facts();
        let names = facts.iter().map(|fact| fact.name());
        let header: Vec<&str> = names
            .chain(responses.items().iter().map(|item| item.name()))
            .collect();
        let mut text = header.join(",") + "\n";
        for person in 0..responses.n_persons() {
            let values = facts
                .iter()
                .map(|fact| fact.value(person).unwrap_or_default().to_owned());
            let code = |item| {
                responses
                    .code(person, item)
                    .map_or(String::new(), |code| code.to_string())
            };
            let cells: Vec<String> = values.chain((0..responses.n_items()).map(code)).collect();
            text += &(cells.join(",") + "\n");
        }
        std::fs::write(folder.join(format!("{name}.csv")), text)
            .expect("the folder can be written to");
    }
}

/// A call's result, and its milliseconds.
fn timed<T>(call: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let result = call()?;
    Ok((result, 1000.0 * start.elapsed().as_secs_f64()))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let options = Options::parse();
    bias::table(&options)?;
    if options.wants("regression") {
        regression::table(&options)?;
    }
    let Ok(folder) = std::env::var("SPARSE_MIRT_DATA") else {
        return Ok(());
    };
    if options.wants("real times") {
        real::times(&folder)?;
    }
    if options.wants("real halves") {
        real::random_halves(&folder)?;
    }
    Ok(())
}
