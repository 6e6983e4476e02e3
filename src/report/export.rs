//! Parameters and scores as CSV.

use crate::Parameters;
use crate::scoring::{ScoreStatus, Scores};

/// A name or id that a spreadsheet will not take for a formula. Plain numbers are left alone.
fn text(text: &str) -> String {
    let formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && !text.parse::<f64>().is_ok_and(f64::is_finite) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |number| format!("{prefix}{number}"))
}

fn write(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    // A spreadsheet that splits at semicolons would otherwise find a formula in the middle of a name.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    std::iter::once(header)
        .chain(rows)
        .try_for_each(|row| writer.write_record(row))
        .expect("rows of one length go into memory");
    String::from_utf8(writer.into_inner().expect("memory takes every write")).expect("the cells are text")
}

/// An item's name, slopes and intercepts, with `gap` for the intercepts that it does not have.
fn item_row(parameters: &Parameters, item: usize, thresholds: usize, gap: &str) -> Vec<String> {
    let mut cells = vec![text(parameters.items()[item].name())];
    cells.extend(parameters.item_vector(item).iter().map(f64::to_string));
    cells.resize(1 + parameters.n_traits() + thresholds, gap.to_owned());
    cells
}

fn most_thresholds(parameters: &Parameters) -> usize {
    parameters.intercepts().iter().map(Vec::len).max().unwrap_or(0)
}

/// A row for each item: its slopes and intercepts, the codes that each intercept separates, its
/// main trait, its standardised loadings and its communality.
pub fn parameters_csv(parameters: &Parameters) -> String {
    let (traits, thresholds) = (parameters.n_traits(), most_thresholds(parameters));
    let (standardised, communalities, clusters) =
        (parameters.standardised_loadings(), parameters.communalities(), parameters.clusters());
    let mut header = vec!["item".to_owned()];
    header.extend(
        numbered("slope", traits)
            .chain(numbered("intercept", thresholds))
            .chain(["thresholds", "main_trait"].map(str::to_owned)),
    );
    header.extend(numbered("standardised", traits).chain(["communality".to_owned()]));
    let row = |item: usize| {
        let mut cells = item_row(parameters, item, thresholds, "");
        cells.extend([
            text(&parameters.items()[item].threshold_labels().join(" ")),
            clusters[item].map_or(String::new(), |k| (k + 1).to_string()),
        ]);
        cells.extend(standardised.row(item).iter().chain([&communalities[item]]).map(f64::to_string));
        cells
    };
    write(header, (0..parameters.n_items()).map(row))
}

/// The parameters as R mirt lays them out: `a1`, `a2`, .. and then `d1`, `d2`, .., or `d` if all
/// items are binary.
///
/// ```
/// use sparse_mirt::{Parameters, models::Mgrm, nalgebra::DMatrix, report};
///
/// let item = Parameters::new(Mgrm, DMatrix::from_element(1, 1, 1.5), vec![vec![1.0, -0.5]])?;
/// assert_eq!(report::mirt_csv(&item), "\"item\",\"a1\",\"d1\",\"d2\"\n\"item1\",1.5,1,-0.5\n");
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
pub fn mirt_csv(parameters: &Parameters) -> String {
    let thresholds = most_thresholds(parameters);
    let mut header = vec!["item".to_owned()];
    header.extend(numbered("a", parameters.n_traits()));
    header.extend(if thresholds == 1 { vec!["d".to_owned()] } else { numbered("d", thresholds).collect() });
    write(header, (0..parameters.n_items()).map(|item| item_row(parameters, item, thresholds, "NA")))
}

/// A row for each person: their id or row number, each trait's estimate and standard error, and
/// the status. The numbers are blank where there is no estimate.
pub fn scores_csv(scores: &Scores) -> String {
    let mut header = vec!["id".to_owned()];
    header.extend(
        numbered("T", scores.n_traits())
            .chain(numbered("SE", scores.n_traits()))
            .chain(["status".to_owned()]),
    );
    let row = |(person, score): (usize, crate::scoring::Score)| {
        let mut cells = vec![scores.ids().map_or_else(|| (person + 1).to_string(), |ids| text(&ids[person]))];
        let number = |value: &f64| {
            if score.status == ScoreStatus::Estimated { value.to_string() } else { String::new() }
        };
        cells.extend(
            score
                .estimate
                .iter()
                .chain(&score.standard_errors())
                .map(number)
                .chain([score.status.to_string()]),
        );
        cells
    };
    write(header, scores.iter().enumerate().map(row))
}
