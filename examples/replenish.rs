//! Finds which traits new items measure. With no files it runs on simulated data.

mod common;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use serde_json::json;
use sparse_mirt::replenishment::{Candidate, Replenisher, Replenishment, Search};
use sparse_mirt::simulate::{Design, Gaps};
use sparse_mirt::{Parameters, Result, models::Mgrm, selection::WeightedBic};

#[derive(Parser)]
#[command(name = "replenish", about = "Finds which traits new items measure")]
struct Options {
    /// A table with a row of trait values for each person. Rows are matched by id if both files
    /// have ids, and else by order. The values are taken as exact, so with scores use --bank.
    #[arg(requires = "responses", conflicts_with = "bank")]
    traits: Option<PathBuf>,
    /// Those persons' answers to the new items.
    responses: Option<PathBuf>,
    /// A saved model, and answers to its items and to the new ones. This allows for the error in
    /// each person's traits.
    #[arg(long, num_args = 2, value_names = ["MODEL", "RESPONSES"])]
    bank: Vec<PathBuf>,
    /// Take an item that runs against the others for calibrated.
    #[arg(long)]
    allow_reversed: bool,
    #[arg(long, value_enum, default_value_t = Criterion::Bic)]
    criterion: Criterion,
    /// Compare only the patterns on the lasso path, as the published method does.
    #[arg(long)]
    path: bool,
    /// Write the estimates as JSON.
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    #[command(flatten)]
    input: common::Input,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Criterion {
    Bic,
    WeightedBic,
}

/// The results, and the number of traits.
fn calibrate(replenisher: &Replenisher, options: &Options) -> Result<(Replenishment, usize)> {
    if let [model, responses] = &options.bank[..] {
        let bank = Parameters::load(model)?;
        return Ok((
            replenisher.run_on_bank(&bank, &options.input.read(responses)?)?,
            bank.n_traits(),
        ));
    }
    let (traits, responses) = match options.traits.as_ref().zip(options.responses.as_ref()) {
        Some((traits, responses)) => {
            let responses = options.input.read(responses)?;
            (
                options
                    .input
                    .reader()
                    .read_numbers(traits)?
                    .rows_for(&responses)?,
                responses,
            )
        }
        None => {
            let design = Design::block(3000, 3).items_per_trait(4, 2).categories(4);
            let data = design.gaps(Gaps::Answers(3)).simulate(1)?;
            (data.traits, data.responses)
        }
    };
    Ok((replenisher.run(&traits, &responses)?, traits.ncols()))
}

fn run(options: Options) -> Result<()> {
    let mut replenisher = Replenisher::new(Mgrm)
        .search(if options.path {
            Search::Path
        } else {
            Search::Auto
        })
        .allow_reversed(options.allow_reversed)
        .progress(common::show);
    if options.criterion == Criterion::WeightedBic {
        replenisher = replenisher.criterion(WeightedBic);
    }
    let (found, traits) = calibrate(&replenisher, &options)?;
    common::print(&found);

    // An item that could not be fitted has no loadings and no intercepts.
    let each = |part: fn(&Candidate) -> Option<&Vec<f64>>, width: usize| -> Vec<Vec<f64>> {
        found
            .items
            .iter()
            .map(|item| {
                item.best
                    .as_ref()
                    .and_then(part)
                    .cloned()
                    .unwrap_or_else(|| vec![0.0; width])
            })
            .collect()
    };
    let json = json!({
        "items": found.items.iter().map(|item| &item.name).collect::<Vec<_>>(),
        "status": found.items.iter().map(|item| item.status.to_string()).collect::<Vec<_>>(),
        "loadings": each(|best| Some(&best.fit.loadings), traits),
        "intercepts": each(|best| Some(&best.fit.intercepts), 0),
        "loading_se": each(|best| best.loading_errors.as_ref(), 0),
        "intercept_se": each(|best| best.intercept_errors.as_ref(), 0),
    });
    common::write(options.json.as_deref(), || Ok(format!("{json:#}\n")))
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
