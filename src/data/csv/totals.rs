//! Columns and rows that sum up the others.

use csv::StringRecord;
use nalgebra::{DMatrix, DVector};

use super::cell::{Cell, clean, plain};
use super::names::is_summary_label;
use super::table::Table;
use crate::data::Builder;
use crate::data::scale::number;

/// Totals are sought among this many columns, on this many persons more than there are columns.
const MOST_COLUMNS: usize = 400;
const SPARE_PERSONS: usize = 100;
/// With fewer spare persons than this, a column could follow from the others by chance.
const FEWEST_SPARE: usize = 25;
/// What is left of an exact total, as a share of its spread, is only rounding.
const ROUNDING: f64 = 1e-6;

/// Those of the columns that follow exactly from columns with fewer codes: sums, perhaps with some items reversed.
pub fn total_columns(builder: &Builder, columns: &[usize]) -> Vec<usize> {
    let size = |column: &usize| builder.codes(*column).len();
    let mut columns: Vec<usize> = columns.iter().copied().filter(|column| size(column) > 1).collect();
    columns.sort_by_key(size);
    // A sum of two items has about twice their codes. A column with no more than theirs is a copy.
    let Some(usual) = columns.get(columns.len() / 2).map(size) else { return Vec::new() };
    if columns.last().is_none_or(|last| size(last) == usual) || columns.len() > MOST_COLUMNS {
        return Vec::new();
    }
    let Some(values) = values(builder, &columns) else { return Vec::new() };
    let mut basis = vec![DVector::from_element(values.nrows(), 1.0).normalize()];
    let mut totals = Vec::new();
    for (column, values) in columns.iter().zip(values.column_iter()) {
        let mut left = values.into_owned();
        for direction in &basis {
            left.axpy(-direction.dot(&left), direction, 1.0);
        }
        if left.norm() > ROUNDING * values.norm() {
            basis.push(left.normalize());
        } else if size(column) > usual && values.max() > values.min() {
            totals.push(*column);
        }
    }
    totals
}

/// The codes of persons who answered everything. If they are too few, gaps are 0, as a spreadsheet sums them.
fn values(builder: &Builder, columns: &[usize]) -> Option<DMatrix<f64>> {
    let row = |person: usize| -> Vec<Option<f64>> {
        let answers: std::collections::BTreeMap<usize, i32> = builder.answers(person).collect();
        columns.iter().map(|column| answers.get(column).map(|&code| f64::from(code))).collect()
    };
    let wanted = columns.len() + SPARE_PERSONS;
    let step = (builder.n_persons() / (2 * wanted)).max(1);
    let mut rows: Vec<_> = (0..builder.n_persons()).step_by(step).map(row).collect();
    let is_complete = |row: &Vec<Option<f64>>| !row.contains(&None);
    if rows.iter().filter(|row| is_complete(row)).count() >= columns.len() + FEWEST_SPARE {
        rows.retain(is_complete);
    } else {
        // In booklets most of a column is gaps, and the few answers to a block could explain any of its items.
        rows.retain(|row| 2 * row.iter().flatten().count() > row.len());
    }
    rows.truncate(wanted);
    let entry = |person: usize, column: usize| rows[person][column].unwrap_or(0.0);
    (rows.len() >= columns.len() + FEWEST_SPARE).then(|| DMatrix::from_fn(rows.len(), columns.len(), entry))
}

/// Whether a last row holds averages or totals: by its label, or because its numbers are no answers.
pub fn is_summary_row(table: &Table, record: &StringRecord) -> bool {
    /// Fewer persons than this show too little of what answers look like.
    const FEWEST_PERSONS: usize = 10;
    let mut words = record.iter().filter(|cell| plain(cell) == Cell::Text);
    if let (Some(label), None) = (words.next(), words.next())
        && is_summary_label(label)
    {
        return true;
    }
    let above: Vec<&StringRecord> = table.sample.iter().take(FEWEST_PERSONS).collect();
    let mut values = Vec::new();
    let mut strange = 0;
    for (column, cell) in record.iter().enumerate() {
        let codes = above.iter().filter_map(|person| match plain(person.get(column)?) {
            Cell::Gap => None,
            Cell::Code(code) => Some(Some(f64::from(code))),
            _ => Some(None),
        });
        let Some((value, codes)) = number(clean(cell)).zip(codes.collect::<Option<Vec<f64>>>()) else {
            continue;
        };
        // A total over all persons is above that over the first few, and no code is.
        let is_sum = value > codes.iter().map(|code| code.abs()).sum::<f64>().max(FEWEST_PERSONS as f64);
        strange += usize::from(value.fract() != 0.0 || is_sum);
        values.push(value);
    }
    // One person's "missing" throughout is a single value.
    let varies = values.iter().filter(|&&value| value != values[values.len() / 2]).count() > values.len() / 2;
    table.sample.len() > FEWEST_PERSONS && 2 * strange > values.len().max(2) && varies
}
