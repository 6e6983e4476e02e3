//! What each column of a wide file holds.

use csv::StringRecord;

use super::cell::{Cell, clean};
use super::plan::Plan;
use super::table::Table;
use crate::Result;
use crate::data::Builder;

/// More different words than this are free text, not the labels of a scale.
const MOST_LABELS: usize = 12;

/// What a column holds besides gaps.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub codes: usize,
    pub numbers: usize,
    pub texts: usize,
    /// The first few different cells that are not codes.
    pub others: Vec<String>,
    /// The first record in which it is neither a code nor a gap.
    pub first_fault: Option<StringRecord>,
}

impl Contents {
    pub fn filled(&self) -> usize {
        self.codes + self.numbers + self.texts
    }

    /// Whether it is mostly words. Many codes beside a word or two are an item with a word for
    /// "missing".
    pub fn is_text(&self) -> bool {
        self.texts > self.codes + self.numbers
            && (self.others.len() > 2 || 10 * self.codes < self.texts)
    }

    /// Whether it is mostly numbers that are no codes, and too many different ones to be levels.
    pub fn is_measurement(&self) -> bool {
        self.numbers > self.codes + self.texts && self.others.len() > MOST_LABELS
    }

    /// Its words, if they are few and recur as the labels of a scale do.
    pub fn labels(&self) -> &[String] {
        let are_labels =
            self.is_text() && self.others.len() <= MOST_LABELS && self.texts > self.others.len();
        if are_labels { &self.others } else { &[] }
    }

    fn add_fault(&mut self, cell: Cell, record: &StringRecord, column: usize) {
        self.first_fault.get_or_insert_with(|| record.clone());
        if cell == Cell::Number {
            self.numbers += 1;
        } else {
            self.texts += 1;
        }
        let text = clean(&record[column]);
        if self.others.len() <= MOST_LABELS && !self.others.iter().any(|known| known == text) {
            self.others.push(text.to_owned());
        }
    }
}

/// The codes in the plan's candidates, and the contents of each column.
pub fn scan(table: &Table, plan: &mut Plan) -> Result<(Builder, Vec<Contents>)> {
    let mut builder = Builder::new(table.names.len());
    let mut contents = vec![Contents::default(); table.names.len()];
    let candidates = plan.candidates.clone();
    table.for_each(|record| {
        for &column in &candidates {
            match plan.read(column, &record[column]) {
                Cell::Gap => {}
                Cell::Code(code) => {
                    builder.push(column, code);
                    contents[column].codes += 1;
                }
                cell => contents[column].add_fault(cell, record, column),
            }
        }
        builder.end_person()
    })?;
    Ok((builder, contents))
}
