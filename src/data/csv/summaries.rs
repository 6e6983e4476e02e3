//! Last rows that sum up the persons above them.

use csv::StringRecord;

use super::cell::{Cell, clean, plain};
use super::names::{is_summary_label, may_label_a_person, simplified};
use super::table::Table;
use crate::Result;
use crate::data::scale::number;

/// Fewer persons than this show too little of what answers look like.
const FEWEST_PERSONS: usize = 10;

/// Whether a last row holds averages or totals: by its label, or because its numbers are no
/// answers.
pub fn is_summary_row(table: &Table, record: &StringRecord) -> Result<bool> {
    if has_no_answers(table, record) {
        return Ok(true);
    }
    let Some(column) = label_column(record) else {
        return Ok(false);
    };
    let (label, above) = (
        simplified(&record[column]),
        Above::new(table, column, &record[column])?,
    );
    let numbers = || {
        record
            .iter()
            .zip(&above.spans)
            .filter_map(|(cell, span)| number(clean(cell)).zip(*span))
    };
    let has_new_fraction = record
        .iter()
        .zip(&above.are_whole)
        .any(|(cell, &whole)| whole && is_fraction(cell));
    Ok(match label.as_str() {
        _ if above.has_label => false,
        _ if has_new_fraction || !may_label_a_person(&label) => true,
        _ if above.persons < FEWEST_PERSONS => false,
        "max" => numbers().all(|(value, (_, highest))| value >= highest),
        "min" => numbers().all(|(value, (lowest, _))| value <= lowest),
        label => label == "average",
    })
}

fn is_fraction(cell: &str) -> bool {
    number(clean(cell)).is_some_and(|value| value.fract() != 0.0)
}

/// The column of a summary's label, which is the first thing in its row and the only word.
fn label_column(record: &StringRecord) -> Option<usize> {
    let column = record.iter().position(|cell| plain(cell) != Cell::Gap)?;
    let is_only_word = record
        .iter()
        .skip(column + 1)
        .all(|cell| plain(cell) != Cell::Text);
    (is_only_word && is_summary_label(&record[column])).then_some(column)
}

/// What the rows above a labelled last row hold, but for other summaries.
struct Above {
    persons: usize,
    /// Whether another row has the same label, which then names a group or an answer.
    has_label: bool,
    /// Each column's lowest and highest number, and whether it has no fractions.
    spans: Vec<Option<(f64, f64)>>,
    are_whole: Vec<bool>,
}

impl Above {
    fn new(table: &Table, column: usize, label: &str) -> Result<Self> {
        let (mut persons, mut labelled) = (0, 0);
        let mut spans = vec![None; table.names.len()];
        let mut are_whole = vec![true; table.names.len()];
        table.for_each(|record| {
            labelled += usize::from(clean(&record[column]) == clean(label));
            if is_summary_label(&record[column]) {
                return Ok(());
            }
            persons += 1;
            for ((cell, span), is_whole) in record.iter().zip(&mut spans).zip(&mut are_whole) {
                let Some(value) = number(clean(cell)) else {
                    continue;
                };
                let (lowest, highest) = span.unwrap_or((value, value));
                *span = Some((value.min(lowest), value.max(highest)));
                *is_whole &= value.fract() == 0.0;
            }
            Ok(())
        })?;
        Ok(Self {
            persons,
            has_label: labelled > 1,
            spans,
            are_whole,
        })
    }
}

/// Whether most of a row's numbers are fractions or sums, under columns of codes.
fn has_no_answers(table: &Table, record: &StringRecord) -> bool {
    let above: Vec<&StringRecord> = table.sample.iter().take(FEWEST_PERSONS).collect();
    let mut values = Vec::new();
    let mut strange = 0;
    for (column, cell) in record.iter().enumerate() {
        let codes = above
            .iter()
            .filter_map(|person| match plain(person.get(column)?) {
                Cell::Gap => None,
                Cell::Code(code) => Some(Some(f64::from(code))),
                _ => Some(None),
            });
        let Some((value, codes)) = number(clean(cell)).zip(codes.collect::<Option<Vec<f64>>>())
        else {
            continue;
        };
        // A total over all persons is above that over the first few, and no code is.
        let is_sum = value
            > codes
                .iter()
                .map(|code| code.abs())
                .sum::<f64>()
                .max(FEWEST_PERSONS as f64);
        strange += usize::from(value.fract() != 0.0 || is_sum);
        values.push(value);
    }
    // One person's "missing" throughout is a single value.
    let varies = values
        .iter()
        .filter(|&&value| value != values[values.len() / 2])
        .count()
        > values.len() / 2;
    table.sample.len() > FEWEST_PERSONS && 2 * strange > values.len().max(2) && varies
}
