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

/// The model as R mirt lays it out, with a row for each item. `docs/from-mirt.md` loads it in R.
///
/// | Columns | When |
/// |---|---|
/// | `item`, `a1`, `a2`, .. | Always |
/// | `d1`, `d2`, .. | For items with more than two categories |
/// | `d` | For binary items |
/// | `codes` | Unless every item's codes count from 0 |
/// | `MEAN_1`, .. and `COV_1_1`, `COV_2_1`, .., the same in every row | Unless the traits are independent and standard |
///
/// ```
/// use sparse_mirt::{Parameters, models::Mgrm, nalgebra::DMatrix, report};
///
/// let item = Parameters::new(Mgrm, DMatrix::from_element(1, 1, 1.5), vec![vec![1.0, -0.5]])?;
/// assert_eq!(report::mirt_csv(&item), "\"item\",\"a1\",\"d1\",\"d2\"\n\"item1\",1.5,1,-0.5\n");
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
pub fn mirt_csv(parameters: &Parameters) -> String {
    let items = parameters.items();
    let thresholds = Some(most_thresholds(parameters)).filter(|&most| most > 1).unwrap_or(0);
    let has_binary = items.iter().any(|item| item.codes().len() == 2);
    let has_codes = items.iter().any(|item| !item.codes().iter().copied().eq(0..item.codes().len() as i32));
    let distribution = distribution(parameters);

    let mut header = vec!["item".to_owned()];
    header.extend(numbered("a", parameters.n_traits()).chain(numbered("d", thresholds)));
    header.extend(has_binary.then(|| "d".to_owned()));
    header.extend(has_codes.then(|| "codes".to_owned()));
    header.extend(distribution.iter().map(|(name, _)| name.clone()));
    let row = |item: usize| {
        let mut cells = item_row(parameters, item, thresholds + usize::from(has_binary), "NA");
        if parameters.intercepts()[item].len() == 1 {
            cells[1 + parameters.n_traits()..].rotate_left(1);
        }
        let codes: Vec<String> = items[item].codes().iter().map(i32::to_string).collect();
        cells.extend(has_codes.then(|| text(&codes.join(" "))));
        cells.extend(distribution.iter().map(|(_, value)| value.to_string()));
        cells
    };
    write(header, (0..items.len()).map(row))
}

/// The traits' means and the lower triangle of their covariance by columns, unless they are mirt's defaults.
fn distribution(parameters: &Parameters) -> Vec<(String, f64)> {
    let (mean, covariance) = (parameters.mean(), parameters.covariance());
    if mean.amax() == 0.0 && covariance.is_identity(0.0) {
        return Vec::new();
    }
    let mut entries: Vec<(String, f64)> = numbered("MEAN_", mean.len()).zip(mean.iter().copied()).collect();
    for l in 0..mean.len() {
        entries.extend((l..mean.len()).map(|k| (format!("COV_{}_{}", k + 1, l + 1), covariance[(k, l)])));
    }
    entries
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
    let row = |(person, status): (usize, &ScoreStatus)| {
        let mut cells = vec![scores.ids().map_or_else(|| (person + 1).to_string(), |ids| text(&ids[person]))];
        let errors = (0..scores.n_traits()).map(|k| scores.variance(person, k).sqrt());
        let number = |value: f64| if status.has_estimate() { value.to_string() } else { String::new() };
        cells.extend(scores.estimate(person).iter().copied().chain(errors).map(number));
        cells.push(status.to_string());
        cells
    };
    write(header, scores.statuses().iter().enumerate().map(row))
}
