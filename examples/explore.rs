//! Finds which item measures which trait. With no file it runs on simulated data.

mod common;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use sparse_mirt::estimation::Search;
use sparse_mirt::models::Mgrm;
use sparse_mirt::penalties::L1;
use sparse_mirt::report::{self, Report};
use sparse_mirt::selection::{Bic, ExtendedBic};
use sparse_mirt::{Estimator, Result, samplers::Gibbs, simulate::Design};

#[derive(Parser)]
#[command(name = "explore", about = "Finds which item measures which trait")]
struct Options {
    /// A table of answers with a header row. Without it, simulated data are used.
    responses: Option<PathBuf>,
    /// The number of traits. Without it, the clearest level is chosen.
    #[arg(long, value_name = "K")]
    factors: Option<usize>,
    /// The items' model.
    #[arg(long, value_enum, default_value_t = common::Model::Graded)]
    model: common::Model,
    #[arg(long, value_enum, default_value_t = Method::Default)]
    method: Method,
    /// Choose the pattern on this penalty's path, instead of by subset search.
    #[arg(long, value_enum)]
    penalty: Option<Penalty>,
    /// What chooses the pattern. The plain ones also choose the number of traits.
    #[arg(long, value_enum, default_value_t = Criterion::QuasiBic)]
    criterion: Criterion,
    /// Drop cross-loadings below this standardised size.
    #[arg(long, value_name = "0.2", conflicts_with = "cluster")]
    min_loading: Option<f64>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Give each item exactly one trait. No penalty plays a part in that.
    #[arg(long)]
    cluster: bool,
    /// Print the counts of each item's codes first.
    #[arg(long)]
    summary: bool,
    /// Write the estimates as JSON.
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    /// Write a report with pictures and fit indices.
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Write each person's EAP scores as CSV.
    #[arg(long, value_name = "OUT")]
    scores: Option<PathBuf>,
    /// Write the model in the form that `Parameters::load` reads.
    #[arg(long, value_name = "OUT")]
    save: Option<PathBuf>,
    #[command(flatten)]
    population: common::Population,
    #[command(flatten)]
    input: common::Input,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    Default,
    StochasticEm,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Penalty {
    /// With its gamma chosen by the criterion.
    Prenet,
    L1,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[allow(clippy::enum_variant_names, reason = "these are the criteria's names")]
enum Criterion {
    /// Allows for model error.
    QuasiBic,
    ExtendedBic,
    Bic,
}

fn run(options: Options) -> Result<()> {
    let responses = match &options.responses {
        Some(path) => options.population.read(&options.input, path)?,
        None => {
            Design::block(1000, 3)
                .items_per_trait(6, 1)
                .categories(4)
                .simulate(1)?
                .responses
        }
    };
    if options.summary {
        common::print(responses.summary());
    }
    let estimator = |traits| {
        let estimator = Estimator::new(Mgrm, traits)
            .seed(options.seed)
            .progress(common::show);
        let estimator = options.model.apply(estimator, &responses);
        match options.criterion {
            Criterion::QuasiBic => estimator,
            Criterion::ExtendedBic => estimator.criterion(ExtendedBic::default()),
            Criterion::Bic => estimator.criterion(Bic),
        }
    };
    let counts = options
        .factors
        .is_none()
        .then(|| estimator(1).compare_traits(&responses, ..))
        .transpose()?;
    counts.iter().for_each(common::print);

    // With no structure there is still a one-trait fit to show, and its notes say so.
    let mut estimator = estimator(
        options
            .factors
            .or(counts.as_ref().map(|counts| counts.best().max(1)))
            .unwrap_or(1),
    );
    estimator = options.population.apply(estimator);
    if options.method == Method::StochasticEm {
        estimator = estimator.sampler(Gibbs::default());
    }
    estimator = match options.penalty {
        _ if options.cluster => estimator,
        Some(Penalty::Prenet) => estimator.search(Search::Path),
        Some(Penalty::L1) => estimator.penalty(L1),
        None => estimator,
    };
    estimator = options
        .min_loading
        .into_iter()
        .fold(estimator, Estimator::min_loading);
    let fit = if options.cluster {
        estimator.cluster(&responses)
    } else {
        estimator.explore(&responses)
    }?;
    common::print(&fit);

    common::write(options.json.as_deref(), || {
        Ok(format!("{:#}\n", common::fit_json(&fit)))
    })?;
    common::write(options.save.as_deref(), || Ok(fit.parameters().to_json()))?;
    common::write(options.scores.as_deref(), || {
        Ok(report::scores_csv(&fit.score(&responses)?))
    })?;
    common::write(options.html.as_deref(), || {
        let name = options
            .responses
            .as_ref()
            .and_then(|path| path.file_name())
            .map_or("simulated data".into(), |name| name.to_string_lossy());
        let report = Report::new(&fit)
            .title(format!("Item structure of {name}"))
            .responses(&responses)
            .progress(common::show);
        counts.iter().fold(report, Report::trait_counts).to_html()
    })
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
