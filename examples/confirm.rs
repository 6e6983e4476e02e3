//! Fits a known pattern by maximum likelihood. With no file it runs on simulated data.

mod common;

use std::path::PathBuf;

use clap::Parser;
use serde_json::json;
use sparse_mirt::estimation::Traits;
use sparse_mirt::groups::Invariance;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::report::Report;
use sparse_mirt::{Estimator, Result, simulate::Design};

#[derive(Parser)]
#[command(
    name = "confirm",
    about = "Fits a known pattern of loadings by maximum likelihood"
)]
struct Options {
    /// A table of answers with a header row. Without it, simulated data are used.
    #[arg(requires = "pattern")]
    responses: Option<PathBuf>,
    /// A table with a 0/1 row for each item and a column for each trait. A first column may name
    /// the items.
    #[arg(long, requires = "responses")]
    pattern: Option<PathBuf>,
    /// The items' model.
    #[arg(long, value_enum, default_value_t = common::Model::Graded)]
    model: common::Model,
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
    /// Write a report with pictures and fit indices.
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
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

fn run(options: Options) -> Result<()> {
    let (responses, pattern) = match options.responses.as_ref().zip(options.pattern.as_ref()) {
        Some((responses, pattern)) => (
            options.population.read(&options.input, responses)?,
            options.input.reader().read_numbers(pattern)?.try_into()?,
        ),
        None => {
            let data = Design::block(1000, 3).items_per_trait(6, 1).simulate(1)?;
            (
                data.responses,
                Pattern::from_loadings(data.parameters.loadings())?,
            )
        }
    };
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
    let fit = estimator.fit(&responses)?;
    common::print(&fit);

    let mut json = common::fit_json(&fit);
    if options.standard_errors {
        let errors = fit.standard_errors_with(&responses, common::show)?;
        common::print(&errors);
        json["loading_se"] = json!(common::rows(&errors.loadings));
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
    common::write(options.json.as_deref(), || Ok(format!("{json:#}\n")))?;
    common::write(options.html.as_deref(), || {
        Report::new(&fit)
            .responses(&responses)
            .progress(common::show)
            .to_html()
    })
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
