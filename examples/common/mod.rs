//! What the examples share.

#![allow(dead_code, reason = "each example uses some of these")]

mod population;
#[cfg(feature = "report")]
mod study;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;
use std::process::ExitCode;
use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde_json::{Value, json};
use sparse_mirt::data::{Columns, CsvReader};
use sparse_mirt::models::{Gpcm, M2pl, M3pl, Mgrm, Nominal, Pcm, Rasch};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::scales::Scales;
use sparse_mirt::{Error, Estimator, Fit, Progress, Responses, Result};

#[allow(unused_imports, reason = "only some examples take groups")]
pub use self::population::Population;
#[cfg(feature = "report")]
#[allow(unused_imports, reason = "only some examples take a key")]
pub use self::study::Study;

/// It is drawn only on a terminal.
static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{spinner} {msg:28} {bar:30} {elapsed}");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
});

/// A progress callback that moves the bar.
pub fn show(progress: Progress) -> ControlFlow<()> {
    BAR.update(|state| {
        state.set_len(progress.total.unwrap_or(progress.done + 10) as u64);
        state.set_pos(progress.done as u64);
    });
    BAR.set_message(progress.stage);
    ControlFlow::Continue(())
}

/// The bar, for an example that counts its own steps.
pub fn counter(steps: u64) -> &'static ProgressBar {
    BAR.set_length(steps);
    BAR.set_message("simulating");
    &BAR
}

/// Prints clear of the bar. A closed pipe, as after `| head`, is no error.
pub fn print(text: impl std::fmt::Display) {
    BAR.suspend(|| {
        std::io::stdout()
            .write_all(format!("{text}\n").as_bytes())
            .ok()
    });
}

/// Runs an example on its parsed options. A refusal is one message and exit status 1.
pub fn run<O: clap::Parser>(example: impl FnOnce(O) -> Result<()>) -> ExitCode {
    let outcome = match O::try_parse() {
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => Err(error.to_string()),
        Ok(options) => {
            example(options).map_err(|error| format!("error: {error}{}\n", flag_for(&error)))
        }
    };
    BAR.finish_and_clear();
    outcome.map_or_else(
        |message| {
            eprint!("{message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The flags that do what a message advises.
fn flag_for(error: &Error) -> &'static str {
    match error {
        Error::Encoding { .. } => " (--encoding)",
        Error::StrayCode { .. } => " (--missing, --trust-codes)",
        Error::GapCodes { .. } => " (--missing, --scale)",
        Error::ConstantItems { .. } => " (--drop-constant)",
        Error::UnorderedLabels { .. } => " (--levels, --levels-for, --exclude)",
        Error::AmbiguousColumn { .. } => " (--exclude, --items, --id, --long)",
        Error::AmbiguousWeights => " (--counts, --sampling-weights)",
        Error::InvalidCell { .. } => " (--missing, --levels-for, --scale-for, --exclude)",
        Error::DuplicateItems { .. } | Error::TooManyCategories { .. } => " (--exclude)",
        Error::MissingFact { .. } => " (--drop-unknown)",
        Error::InvalidFact { .. } => " (--missing, --categorical)",
        _ => "",
    }
}

/// The items' model.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Model {
    /// Binary items only.
    #[value(name = "2pl")]
    TwoPl,
    /// Guessing in binary items, and generalised partial credit in the others.
    #[value(name = "3pl")]
    ThreePl,
    /// Slopes of 1, and partial credit in items that are not binary.
    Rasch,
    /// Ordered categories. For binary items it is the 2PL.
    Graded,
    /// Generalised partial credit.
    Gpcm,
    /// Partial credit, with slopes of 1.
    Pcm,
    /// Unordered categories.
    Nominal,
}

impl Model {
    /// Gives each item this model.
    pub fn apply(self, estimator: Estimator<Mgrm>, responses: &Responses) -> Estimator<Mgrm> {
        let items = || responses.items().iter();
        let all = items().map(|item| item.name());
        let binary = items()
            .filter(|item| item.codes().len() == 2)
            .map(|item| item.name());
        let longer = items()
            .filter(|item| item.codes().len() != 2)
            .map(|item| item.name());
        match self {
            Self::TwoPl => estimator.item_model(all, M2pl),
            Self::ThreePl => estimator.item_model(binary, M3pl).item_model(longer, Gpcm),
            Self::Rasch => estimator.item_model(binary, Rasch).item_model(longer, Pcm),
            Self::Graded => estimator,
            Self::Gpcm => estimator.item_model(all, Gpcm),
            Self::Pcm => estimator.item_model(all, Pcm),
            Self::Nominal => estimator.item_model(all, Nominal),
        }
    }
}

/// How to read the responses.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the responses")]
pub struct Input {
    /// Only these columns are items.
    #[arg(long, value_delimiter = ',', value_name = "A,B,..")]
    items: Vec<String>,
    /// Only the columns whose names start so are items.
    #[arg(long, value_delimiter = ',')]
    prefix: Vec<String>,
    /// Only the columns whose names end so are items.
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    suffix: Vec<String>,
    /// Only the columns from one to another are items.
    #[arg(long, value_delimiter = ',', value_name = "FIRST..LAST", value_parser = columns)]
    range: Vec<Columns>,
    /// Leave these columns out. Each is a name, or like Q*, *_time or Q1..Q5.
    #[arg(long, value_delimiter = ',', value_name = "A,B,..", value_parser = columns)]
    exclude: Vec<Columns>,
    /// Codes or words that mean "missing".
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        value_name = "99,-9"
    )]
    missing: Vec<String>,
    /// Labels from lowest to highest. Join those of one level with '='.
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        value_name = "No,Maybe=Unsure,Yes"
    )]
    levels: Vec<String>,
    /// The levels of some items, which are named as for --exclude. It may be repeated.
    #[arg(long, value_name = "Q6..Q9:Never,Often", value_parser = levels_for)]
    levels_for: Vec<(Vec<Columns>, Vec<String>)>,
    /// The lowest and the highest code that the items can have.
    #[arg(long, allow_hyphen_values = true, value_name = "1..5", value_parser = scale, conflicts_with = "levels")]
    scale: Option<RangeInclusive<i32>>,
    /// The scale of some items. It may be repeated.
    #[arg(long, value_name = "R*:0..1", value_parser = scale_for)]
    scale_for: Vec<(Vec<Columns>, RangeInclusive<i32>)>,
    /// The files' encoding, such as windows-1252.
    #[arg(long, default_value = "utf-8")]
    encoding: String,
    /// The column of person ids, if it is not found by itself.
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// The person, item and response columns of a file in long form, if they are not found by
    /// themselves.
    #[arg(long, num_args = 3, value_names = ["PERSON", "ITEM", "RESPONSE"])]
    long: Vec<String>,
    /// The column of person weights, where fractions show that they are sampling weights.
    #[arg(long, value_name = "COLUMN", group = "weighting")]
    weights: Option<String>,
    /// The column of sampling weights, on any scale.
    #[arg(long, value_name = "COLUMN", group = "weighting")]
    sampling_weights: Option<String>,
    /// The column that says how many persons each row stands for.
    #[arg(long, value_name = "COLUMN", group = "weighting")]
    counts: Option<String>,
    /// Drop constant and unanswered items instead of refusing them.
    #[arg(long)]
    drop_constant: bool,
    /// Take even a code like 99 for a real category.
    #[arg(long)]
    trust_codes: bool,
}

type Parsed<T> = std::result::Result<T, &'static str>;

fn columns(text: &str) -> Parsed<Columns> {
    // R writes a space in a name as a dot, so two dots make a range only between two words.
    let range = text.split_once("..").filter(|(first, last)| {
        [first, last]
            .iter()
            .all(|name| name.starts_with(char::is_alphabetic))
    });
    Ok(
        match (text.strip_suffix('*'), text.strip_prefix('*'), range) {
            (Some(prefix), _, _) => Columns::prefix(prefix),
            (_, Some(suffix), _) => Columns::suffix(suffix),
            (_, _, Some((first, last))) => Columns::range(first, last),
            _ => text.into(),
        },
    )
}

fn scale(text: &str) -> Parsed<RangeInclusive<i32>> {
    let codes = text
        .split_once("..")
        .and_then(|(low, high)| Some(low.parse().ok()?..=high.parse().ok()?));
    codes.ok_or("expected two codes, such as 1..5")
}

/// Some columns, and what follows the colon.
fn for_columns(text: &str) -> Parsed<(Vec<Columns>, &str)> {
    let (names, rest) = text
        .split_once(':')
        .ok_or("expected a colon after the items")?;
    Ok((names.split(',').map(columns).collect::<Parsed<_>>()?, rest))
}

fn levels_for(text: &str) -> Parsed<(Vec<Columns>, Vec<String>)> {
    for_columns(text).map(|(items, levels)| (items, levels.split(',').map(str::to_owned).collect()))
}

fn scale_for(text: &str) -> Parsed<(Vec<Columns>, RangeInclusive<i32>)> {
    let (items, codes) = for_columns(text)?;
    Ok((items, scale(codes)?))
}

impl Input {
    pub fn reader(&self) -> CsvReader {
        CsvReader::new().encoding(&self.encoding).progress(show)
    }

    pub fn read(&self, path: &Path) -> Result<Responses> {
        self.read_with_facts(path, &[])
    }

    fn read_with_facts(&self, path: &Path, facts: &[&String]) -> Result<Responses> {
        let mut reader = self
            .reader()
            .facts(facts.iter().copied())
            .items(&self.items)
            .select(self.range.iter().cloned())
            .exclude(self.exclude.iter().cloned())
            .missing(&self.missing)
            .levels(self.levels.iter().map(|level| level.split('=')));
        reader = self.prefix.iter().fold(reader, CsvReader::prefix);
        reader = self.suffix.iter().fold(reader, CsvReader::suffix);
        reader = self.scale.iter().cloned().fold(reader, CsvReader::scale);
        for (items, levels) in &self.levels_for {
            reader = reader.levels_for(
                items.iter().cloned(),
                levels.iter().map(|level| level.split('=')),
            );
        }
        for (items, codes) in &self.scale_for {
            reader = reader.scale_for(items.iter().cloned(), codes.clone());
        }
        reader = self.counts.iter().fold(reader, CsvReader::count_column);
        reader = self
            .sampling_weights
            .iter()
            .fold(reader, CsvReader::sampling_weight_column);
        reader = self.id.iter().fold(reader, CsvReader::id_column);
        reader = self.weights.iter().fold(reader, CsvReader::weight_column);
        if let [person, item, response] = &self.long[..] {
            reader = reader.long(person, item, response);
        }
        let responses = reader.read(path)?;
        let responses = if self.trust_codes {
            responses.trust_codes()
        } else {
            responses
        };
        if self.drop_constant {
            responses.drop_constant_items()
        } else {
            Ok(responses)
        }
    }
}

/// Writes a file, if one was asked for.
pub fn write(path: Option<&Path>, contents: impl FnOnce() -> Result<String>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    std::fs::write(path, contents()?).map_err(|source| Error::Io {
        path: path.to_owned(),
        source,
    })
}

pub fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

pub fn fit_json(fit: &Fit) -> Value {
    let parameters = fit.parameters();
    let (items, persons) = (parameters.items(), fit.n_persons());
    let indices = || 0..items.len();
    let own = |item| {
        parameters
            .own_parameters(item)
            .into_iter()
            .collect::<BTreeMap<_, _>>()
    };
    let scales = Scales::of(fit);
    let omega = |k: usize| scales.of_trait(k)?.omega();
    let mut json = json!({
        "items": items.iter().map(|item| item.name()).collect::<Vec<_>>(),
        "codes": items.iter().map(|item| item.codes()).collect::<Vec<_>>(),
        "loadings": rows(fit.loadings()),
        "intercepts": fit.intercepts(),
        "models": indices().filter_map(|item| Some(parameters.item_model(item)?.name())).collect::<Vec<_>>(),
        "guessing": indices().map(|item| parameters.guessing(item)).collect::<Vec<_>>(),
        "own_parameters": indices().map(own).collect::<Vec<_>>(),
        "traits": parameters.trait_names(),
        "omega": (0..parameters.n_traits()).into_par_iter().map(omega).collect::<Vec<_>>(),
        "standardised_loadings": rows(&parameters.standardised_loadings()),
        "correlation": rows(&fit.correlation()),
        "covariance": rows(parameters.covariance()),
        "log_likelihood": fit.log_likelihood(),
        "log_likelihood_error": fit.log_likelihood_error(),
        "n_persons": if persons.fract() == 0.0 { json!(persons as u64) } else { json!(persons) },
        "n_parameters": fit.n_parameters(),
        "bic": fit.bic(),
        "misfit": fit.misfit(),
        "status": fit.status().to_string(),
        "notes": fit.notes().iter().map(ToString::to_string).collect::<Vec<_>>(),
    });
    population::add_json(&mut json, fit);
    json
}
