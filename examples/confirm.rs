//! Fits a known pattern by maximum likelihood. With no file it runs on simulated data.

mod common;

use std::path::PathBuf;

use clap::Parser;
use serde_json::{Value, json};
use sparse_mirt::data::Key;
use sparse_mirt::estimation::{StandardErrors, Traits};
use sparse_mirt::groups::Invariance;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::report::Report;
use sparse_mirt::{Estimator, Fit, Responses, Result, simulate::Design};

#[derive(Parser)]
#[command(
    name = "confirm",
    about = "Fits a known pattern of loadings by maximum likelihood",
    group = clap::ArgGroup::new("structure").args(["pattern", "key"]).multiple(true)
)]
struct Options {
    /// A table of answers with a header row. Without it, simulated data are used.
    #[arg(requires = "structure")]
    responses: Option<PathBuf>,
    /// A table with a 0/1 row for each item and a column for each trait. A first column may name
    /// the items. Without it, the key is the pattern.
    #[arg(long, requires = "responses")]
    pattern: Option<PathBuf>,
    /// The items' model.
    #[arg(long, value_enum, default_value_t = common::Model::Graded)]
    model: common::Model,
    /// Add a general trait to the key's scales.
    #[arg(long, requires = "key", conflicts_with = "pattern")]
    bifactor: bool,
    /// Hold the traits' correlations at zero.
    #[arg(long)]
    independent: bool,
    /// Also compute standard errors.
    #[arg(long)]
    standard_errors: bool,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the estimates as JSON.
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    /// What the groups share. By default it is all of the items' parameters.
    #[arg(long, value_enum, requires = "group")]
    invariance: Option<Shared>,
    /// Items that each group has to itself, for partial invariance.
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "A,B,..",
        requires = "group",
        conflicts_with = "invariance"
    )]
    free_items: Vec<String>,
    /// Also fit and test the ladder of configural, metric and scalar invariance.
    #[arg(long, requires = "group")]
    compare: bool,
    #[command(flatten)]
    study: common::Study,
    #[command(flatten)]
    population: common::Population,
    #[command(flatten)]
    input: common::Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shared {
    Configural,
    Metric,
    Scalar,
}

/// The responses and their pattern.
fn read(options: &Options, key: Option<&Key>) -> Result<(Responses, Pattern)> {
    let Some(path) = &options.responses else {
        let data = Design::block(1000, 3).items_per_trait(6, 1).simulate(1)?;
        return Ok((
            data.responses,
            Pattern::from_loadings(data.parameters.loadings())?,
        ));
    };
    let responses = options.population.read(&options.input, path)?;
    let key = match (&options.pattern, key) {
        (Some(path), _) => {
            return Ok((
                responses,
                options.input.reader().read_numbers(path)?.try_into()?,
            ));
        }
        (None, key) => key
            .expect("the flags ask for a pattern or a key")
            .of_items(responses.items())?,
    };
    let names = responses.items().iter().map(|item| item.name());
    let (keyed, others): (Vec<&str>, Vec<&str>) = names.partition(|name| key.contains(name));
    if !others.is_empty() {
        common::print(format!("Left out, since the key lacks them: {others:?}\n"));
    }
    let pattern = if options.bifactor {
        key.bifactor_pattern()
    } else {
        key.pattern()
    };
    Ok((responses.select_items(keyed)?, pattern?))
}

fn add_errors(json: &mut Value, errors: &StandardErrors) {
    json["loading_se"] = json!(common::rows(&errors.loadings));
    json["standardised_loading_se"] = json!(common::rows(&errors.standardised_loadings));
    json["intercept_se"] = json!(errors.intercepts);
    json["own_parameter_se"] = json!(errors.own);
    json["correlation_se"] = json!(common::rows(&errors.covariance));
    for (group, mean) in errors.group_means.iter().enumerate() {
        json["groups"][group]["mean_se"] = json!(mean.as_slice());
        json["groups"][group]["covariance_se"] =
            json!(common::rows(&errors.group_covariances[group]));
    }
    if !errors.coefficients.is_empty() {
        json["regression"]["se"] = json!(common::rows(&errors.coefficients));
    }
}

fn run(options: Options) -> Result<()> {
    let key = options.study.read_key(&options.input)?;
    let (responses, pattern) = read(&options, key.as_ref())?;
    let mut estimator = Estimator::confirming(Mgrm, pattern)
        .seed(options.seed)
        .progress(common::show);
    if options.independent {
        estimator = estimator.traits(Traits::Independent);
    }
    estimator = options
        .population
        .apply(options.model.apply(estimator, &responses));
    if !options.free_items.is_empty() {
        estimator = estimator.invariance(Invariance::partial(&options.free_items));
    }
    if options.compare {
        common::print(estimator.compare_groups(&responses)?);
    }
    if let Some(shared) = options.invariance {
        estimator = estimator.invariance(match shared {
            Shared::Configural => Invariance::Configural,
            Shared::Metric => Invariance::Metric,
            Shared::Scalar => Invariance::Scalar,
        });
    }
    let fit = key
        .iter()
        .try_fold(estimator.fit(&responses)?, Fit::with_key)?;
    options.study.print(&fit);

    let mut json = common::fit_json(&fit);
    if options.standard_errors {
        let errors = fit.standard_errors_with(&responses, common::show)?;
        common::print(fit.loadings_table(Some(&errors))?);
        common::print(&errors);
        add_errors(&mut json, &errors);
    }
    common::write(options.json.as_deref(), || Ok(format!("{json:#}\n")))?;
    options.study.write(
        &fit,
        &responses,
        Report::new(&fit),
        options.responses.as_deref(),
    )
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
