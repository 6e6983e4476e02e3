//! Finds the items that work differently between groups. With no file it runs on simulated data.

mod common;

use std::path::PathBuf;

use clap::Parser;
use serde_json::{Value, json};
use sparse_mirt::groups::{Bias, Departure, Difference};
use sparse_mirt::models::Mgrm;
use sparse_mirt::report::Report;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Parameters, Responses, Result};

#[derive(Parser)]
#[command(
    name = "dif",
    about = "Finds the items that work differently between groups, with no anchors"
)]
struct Options {
    /// A table of answers with a header row. Without it, simulated data are used.
    #[arg(requires = "group")]
    responses: Option<PathBuf>,
    /// A table with a 0/1 row for each item and a column for each trait. Without it there is one
    /// trait.
    #[arg(long, requires = "responses")]
    pattern: Option<PathBuf>,
    /// The items' model.
    #[arg(long, value_enum, default_value_t = common::Model::Graded)]
    model: common::Model,
    /// Items that you trust to be fair.
    #[arg(long, value_delimiter = ',', value_name = "A,B,..")]
    anchors: Vec<String>,
    /// The most persons that a group counts as in deciding what to flag. By default 1500.
    #[arg(long, value_name = "PERSONS")]
    sample_cap: Option<f64>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the flagged items, every item's differences and the groups' means as JSON.
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    /// Write a report with the flagged items' curves.
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Save the model in which the flagged groups have their own versions of the items.
    #[arg(long, value_name = "OUT")]
    save: Option<PathBuf>,
    #[command(flatten)]
    population: common::Population,
    #[command(flatten)]
    input: common::Input,
}

/// Two groups of 1,000. The second is half an SD lower, and finds the first four items harder.
fn simulated() -> Result<Responses> {
    let fair = Design::block(1, 1)
        .items_per_trait(20, 0)
        .simulate(1)?
        .parameters;
    let mut intercepts = fair.intercepts().to_vec();
    for item in &mut intercepts[..4] {
        item[0] -= 0.8;
    }
    let biased = Parameters::new(Mgrm, fair.loadings().clone(), intercepts)?.with_mean(&[-0.5])?;
    simulate::groups(
        "group",
        &[("first", &fair, 1000), ("second", &biased, 1000)],
        1,
    )
}

fn bias_json(bias: &Bias) -> Value {
    let difference = |difference: Difference| {
        json!({
            "estimate": difference.estimate,
            "se": difference.standard_error,
            "selected": difference.is_selected,
        })
    };
    let departure = |item: &str, departure: &Departure| {
        json!({
            "item": item,
            "group": bias.groups[departure.group].name,
            "flagged": departure.is_flagged(),
            "shift": difference(departure.shift),
            "slopes": departure.slopes.iter().map(|slope| slope.map(difference)).collect::<Value>(),
            "effect": departure.effect,
            "unsigned_effect": departure.unsigned_effect,
        })
    };
    let differences = bias
        .items
        .iter()
        .flat_map(|item| item.departures.iter().map(|own| departure(&item.name, own)));
    let groups = bias
        .groups
        .iter()
        .zip(bias.parameters.groups())
        .map(|(group, fitted)| {
            json!({
                "name": group.name,
                "n_persons": group.persons,
                "mean": group.mean.as_slice(),
                "mean_se": group.mean_errors.as_slice(),
                "mean_with_bias": group.mean_with_bias.as_slice(),
                "covariance": common::rows(fitted.covariance),
                "total_score_effects": group.total_score_effects.as_slice(),
            })
        });
    json!({
        "flagged": bias.flagged(),
        "items": bias.items.iter().map(|item| &item.name[..]).collect::<Value>(),
        "traits": bias.parameters.trait_names(),
        "differences": differences.collect::<Value>(),
        "groups": groups.collect::<Value>(),
        "status": bias.status.to_string(),
        "notes": bias.notes.iter().map(ToString::to_string).collect::<Value>(),
    })
}

fn run(options: Options) -> Result<()> {
    let mut estimator = match &options.pattern {
        Some(pattern) => Estimator::confirming(
            Mgrm,
            options.input.reader().read_numbers(pattern)?.try_into()?,
        ),
        None => Estimator::new(Mgrm, 1),
    };
    let responses = match &options.responses {
        Some(path) => options.population.read(&options.input, path)?,
        None => {
            estimator = estimator.groups("group");
            simulated()?
        }
    };
    estimator = options
        .population
        .apply(options.model.apply(estimator, &responses));
    estimator = options
        .sample_cap
        .into_iter()
        .fold(estimator, Estimator::sample_cap);
    let bias = estimator
        .anchors(&options.anchors)
        .seed(options.seed)
        .progress(common::show)
        .biased_items(&responses)?;
    common::print(&bias);

    common::write(options.json.as_deref(), || {
        Ok(format!("{:#}\n", bias_json(&bias)))
    })?;
    common::write(options.save.as_deref(), || Ok(bias.parameters.to_json()))?;
    common::write(options.html.as_deref(), || {
        Report::of_bias(&bias)
            .responses(&responses)
            .progress(common::show)
            .to_html()
    })
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
