//! Parameters and scores as CSV.

use std::ops::ControlFlow;

use crate::diagnostics::Diagnostics;
use crate::progress::Monitor;
use crate::scales::Scales;
use crate::scoring::{Scorer, Scores};
use crate::text::numbered_traits;
use crate::{Fit, Parameters, Progress, Responses, Result};

/// A name or id that a spreadsheet will not take for a formula. Plain numbers are left alone.
pub(super) fn text(text: &str) -> String {
    let formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && !text.parse::<f64>().is_ok_and(f64::is_finite) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

pub(super) fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |number| format!("{prefix}{number}"))
}

pub(super) fn write(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    // A spreadsheet that splits at semicolons would otherwise find a formula in the middle of a
    // name.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    std::iter::once(header)
        .chain(rows)
        .try_for_each(|row| writer.write_record(row))
        .expect("rows of one length go into memory");
    String::from_utf8(writer.into_inner().expect("memory takes every write"))
        .expect("the cells are text")
}

/// An item's name, slopes and intercepts, with blanks for the intercepts that it does not have.
fn item_row(parameters: &Parameters, item: usize, thresholds: usize) -> Vec<String> {
    let mut cells = vec![text(parameters.items()[item].name())];
    cells.extend(
        parameters
            .item_loadings(item)
            .iter()
            .chain(&parameters.intercepts()[item])
            .map(f64::to_string),
    );
    cells.resize(1 + parameters.n_traits() + thresholds, String::new());
    cells
}

/// A heading for each trait: the prefix with the trait's name if it has one, and else its number.
fn trait_headings(prefix: &str, names: &[String]) -> Vec<String> {
    if names == numbered_traits(names.len()) {
        return numbered(prefix, names.len()).collect();
    }
    names
        .iter()
        .map(|name| format!("{prefix}_{name}"))
        .collect()
}

/// Named values of each item, as columns in the order in which their names first appear.
pub(super) struct Columns {
    pub names: Vec<String>,
    rows: Vec<Vec<(String, f64)>>,
}

impl Columns {
    pub fn new(rows: Vec<Vec<(String, f64)>>) -> Self {
        let mut names = Vec::new();
        for (name, _) in rows.iter().flatten() {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        Self { names, rows }
    }

    /// An item's cells, with `gap` for the values that it does not have.
    pub fn cells(&self, item: usize, gap: &str) -> Vec<String> {
        let value = |wanted: &String| {
            self.rows[item]
                .iter()
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value)
        };
        self.names
            .iter()
            .map(|name| value(name).map_or(gap.to_owned(), f64::to_string))
            .collect()
    }
}

fn most_thresholds(parameters: &Parameters) -> usize {
    parameters
        .intercepts()
        .iter()
        .map(Vec::len)
        .max()
        .unwrap_or(0)
}

/// A row for each item: its slopes and intercepts, the codes that each intercept separates, its
/// main trait, its standardised loadings and its communality.
///
/// Unless all items are graded or M2PL ones, their models and own parameters follow.
pub fn parameters_csv(parameters: &Parameters) -> String {
    let (names, thresholds) = (parameters.trait_names(), most_thresholds(parameters));
    let (standardised, communalities, clusters) = (
        parameters.standardised_loadings(),
        parameters.communalities(),
        parameters.narrow_clusters(),
    );
    let own = Columns::new(
        (0..parameters.n_items())
            .map(|item| parameters.readable_own(item))
            .collect(),
    );
    let has_models = !parameters.is_cumulative_logit();
    let main_trait = |k: usize| {
        if parameters.trait_names.is_some() {
            text(&names[k])
        } else {
            (k + 1).to_string()
        }
    };

    let mut header = vec!["item".to_owned()];
    header.extend(trait_headings("slope", &names));
    header.extend(numbered("intercept", thresholds));
    header.extend(["thresholds", "main_trait"].map(str::to_owned));
    header.extend(trait_headings("standardised", &names));
    header.push("communality".to_owned());
    header.extend(has_models.then(|| "model".to_owned()));
    header.extend(own.names.iter().map(|name| text(name)));
    let row = |item: usize| {
        let mut cells = item_row(parameters, item, thresholds);
        cells.push(text(&parameters.items()[item].threshold_labels().join(" ")));
        cells.push(clusters[item].map_or_default(main_trait));
        cells.extend(
            standardised
                .row(item)
                .iter()
                .chain([&communalities[item]])
                .map(f64::to_string),
        );
        cells.extend(has_models.then(|| text(parameters.models[item].name())));
        cells.extend(own.cells(item, ""));
        cells
    };
    write(header, (0..parameters.n_items()).map(row))
}

/// A row for each person: their id or row number, each trait's estimate and standard error, and
/// the status. The numbers are blank where there is no estimate.
pub fn scores_csv(scores: &Scores) -> String {
    let rows = (0..scores.n_persons()).map(|person| score_row(scores, person));
    write(score_header(scores), rows)
}

/// The columns of [`scores_csv`] with EAP scores, and then each person's keyed sum on each
/// [scale](crate::scales), `lz_star`, `longest_run` of one code, and `careless` as 1 or 0.
///
/// ```
/// use sparse_mirt::{explore, report, simulate::Design};
///
/// let responses = Design::block(500, 1).simulate(1)?.responses;
/// let table = report::persons_csv(&explore(&responses, 1)?, &responses)?.replace('"', "");
/// assert!(table.starts_with("id,T1,SE1,status,sum_T1,lz_star,longest_run,careless\n"));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// As [`Fit::score`].
pub fn persons_csv(fit: &Fit, responses: &Responses) -> Result<String> {
    persons_table(fit, responses, &Monitor::default())
}

/// The same as [`persons_csv`], with a callback that sees the [`Progress`] and can cancel.
///
/// # Errors
///
/// As [`Fit::score`], or if the callback cancels.
pub fn persons_csv_with(
    fit: &Fit,
    responses: &Responses,
    progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
) -> Result<String> {
    persons_table(fit, responses, &Monitor::new(progress))
}

fn persons_table(fit: &Fit, responses: &Responses, monitor: &Monitor) -> Result<String> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or_default(|value| value.to_string())
    }
    let mut scorer = Scorer::new(fit.parameters());
    let mut scales = Scales::of(fit);
    let mut diagnostics = Diagnostics::new(fit, responses)?;
    scorer.monitor = monitor.clone();
    scales.monitor = monitor.clone();
    diagnostics.monitor = monitor.clone();
    let scores = scorer.score(responses)?;
    let sums = scales.sum_scores(responses)?;
    let (person_fit, runs) = (diagnostics.person_fit()?, diagnostics.longest_runs()?);

    let mut header = score_header(&scores);
    header.extend(scales.iter().map(|scale| format!("sum_{}", scale.name())));
    header.extend(["lz_star", "longest_run", "careless"].map(str::to_owned));
    let row = |person: usize| {
        let mut cells = score_row(&scores, person);
        cells.extend(sums.iter().map(|sums| cell(sums[person])));
        cells.push(cell(person_fit[person]));
        cells.push(cell(runs[person].map(|run| run.length)));
        cells.push(cell(runs[person].map(|run| u8::from(run.is_careless))));
        cells
    };
    let mut outcome = Ok(());
    let persons = (0..scores.n_persons()).take_while(|_| {
        outcome = monitor.pulse();
        outcome.is_ok()
    });
    let table = write(header, persons.map(row));
    outcome.map(|()| table)
}

fn score_header(scores: &Scores) -> Vec<String> {
    let mut header = vec!["id".to_owned()];
    header.extend(scores.trait_names().iter().map(|name| text(name)));
    header.extend(trait_headings("SE", scores.trait_names()));
    header.push("status".to_owned());
    header
}

fn score_row(scores: &Scores, person: usize) -> Vec<String> {
    let status = scores.statuses()[person];
    let id = scores
        .ids()
        .map_or_else(|| (person + 1).to_string(), |ids| text(&ids[person]));
    let errors = (0..scores.n_traits()).map(|k| scores.variance(person, k).sqrt());
    let number = |value: f64| {
        if status.has_estimate() {
            value.to_string()
        } else {
            String::new()
        }
    };
    let mut cells = vec![id];
    cells.extend(
        scores
            .estimate(person)
            .iter()
            .copied()
            .chain(errors)
            .map(number),
    );
    cells.push(status.to_string());
    cells
}
