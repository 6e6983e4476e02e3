//! Finds which item measures which trait. With no file it runs on simulated data.

mod common;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use sparse_mirt::estimation::{Search, Stability};
use sparse_mirt::models::Mgrm;
use sparse_mirt::penalties::L1;
use sparse_mirt::report::Report;
use sparse_mirt::selection::{Bic, ExtendedBic};
use sparse_mirt::{Estimator, Fit, Responses, Result, samplers::Gibbs, simulate::Design};

#[derive(Parser)]
#[command(name = "explore", about = "Finds which item measures which trait")]
struct Options {
    /// A table of answers with a header row. Without it, simulated data are used.
    responses: Option<PathBuf>,
    /// The number of traits. Without it, it is the key's, or else the clearest level.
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
    /// Let the key steer the search: its loadings stay, and only the others are searched.
    #[arg(long, requires = "key", conflicts_with_all = ["factors", "cluster"])]
    guided: bool,
    /// Repeat the search on this many resamples, for intervals that allow for it.
    #[arg(long, value_name = "100", conflicts_with = "cluster")]
    resamples: Option<usize>,
    #[command(flatten)]
    study: common::Study,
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

impl Options {
    fn read(&self) -> Result<Responses> {
        let design = Design::block(1000, 3).items_per_trait(6, 1).categories(4);
        match &self.responses {
            Some(path) => self.population.read(&self.input, path),
            None => Ok(design.simulate(1)?.responses),
        }
    }

    /// With the options that also bear on the number of traits.
    fn estimator(&self, responses: &Responses, traits: usize) -> Estimator<Mgrm> {
        let estimator = Estimator::new(Mgrm, traits)
            .seed(self.seed)
            .progress(common::show);
        let estimator = self.model.apply(estimator, responses);
        match self.criterion {
            Criterion::QuasiBic => estimator,
            Criterion::ExtendedBic => estimator.criterion(ExtendedBic::default()),
            Criterion::Bic => estimator.criterion(Bic),
        }
    }

    fn searcher(&self, responses: &Responses, traits: usize) -> Estimator<Mgrm> {
        let mut estimator = self.population.apply(self.estimator(responses, traits));
        if self.method == Method::StochasticEm {
            estimator = estimator.sampler(Gibbs::default());
        }
        estimator = match self.penalty {
            _ if self.cluster => estimator,
            Some(Penalty::Prenet) => estimator.search(Search::Path),
            Some(Penalty::L1) => estimator.penalty(L1),
            None => estimator,
        };
        self.min_loading
            .into_iter()
            .fold(estimator, Estimator::min_loading)
    }
}

fn run(options: Options) -> Result<()> {
    let responses = options.read()?;
    if options.summary {
        common::print(responses.summary());
    }
    let key = options.study.read_key(&options.input)?;
    let keyed = key
        .as_ref()
        .map(|key| key.of_items(responses.items()))
        .transpose()?;

    let given = options
        .factors
        .or(keyed.as_ref().map(|key| key.scales().len()));
    let mut counts = None;
    if given.is_none() || (options.factors.is_none() && options.study.wants_report()) {
        counts = Some(
            options
                .estimator(&responses, 1)
                .compare_traits(&responses, ..)?,
        );
    }
    if let (None, Some(counts)) = (given, &counts) {
        common::print(counts);
    }
    // With no structure there is still a one-trait fit to show, and its notes say so.
    let chosen = counts.as_ref().map_or(1, |counts| counts.best().max(1));
    let mut searcher = options.searcher(&responses, given.unwrap_or(chosen));
    if let Some(key) = keyed.filter(|_| options.guided) {
        searcher = searcher.pattern(key.guiding_pattern(responses.items())?);
    }

    let stability = options.resamples.map(|resamples| {
        key.iter().try_fold(
            searcher.stability(&responses, resamples)?,
            Stability::with_key,
        )
    });
    let stability = stability.transpose()?;
    let fit = match &stability {
        Some(stability) => stability.fit.clone(),
        None if options.cluster => key
            .iter()
            .try_fold(searcher.cluster(&responses)?, Fit::with_key)?,
        None => key
            .iter()
            .try_fold(searcher.explore(&responses)?, Fit::with_key)?,
    };
    options.study.print(&fit);
    stability.iter().for_each(common::print);

    common::write(options.json.as_deref(), || {
        Ok(format!("{:#}\n", common::fit_json(&fit)))
    })?;
    let report = stability
        .as_ref()
        .map_or(Report::new(&fit), Report::of_stability);
    let report = counts.iter().fold(report, Report::trait_counts);
    options
        .study
        .write(&fit, &responses, report, options.responses.as_deref())
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
