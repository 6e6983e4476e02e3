//! Columns of real numbers, in which a comma or a point may mark decimals or thousands.

use super::cell::clean;
use super::table::Table;
use crate::Result;
use crate::data::scale::number;

/// Marks that only ever group digits.
const GROUPING_ONLY: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
/// Beside a whole number this large, `1,182` is more than a thousand.
const LARGE: f64 = 100.0;

/// What one mark does in a column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Decimal,
    Thousands,
    Either,
}

/// Whether the mark could group this number's digits, as in `12,345.6`.
fn could_group(text: &str, mark: char) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let whole = text
        .trim_start_matches(['-', '\u{2212}'])
        .split(|c: char| !is_digit(c) && c != mark)
        .next();
    let groups: Vec<&str> = whole.unwrap_or_default().split(mark).collect();
    let starts_well = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    starts_well
        && groups.len() == 1 + text.matches(mark).count()
        && groups[1..].iter().all(|group| group.len() == 3)
}

/// The whole column decides, since one cell such as `1,182` cannot.
fn role(cells: &[String], mark: char, other: char, separator: u8) -> Mark {
    let has_decimals = |mark: char| {
        cells
            .iter()
            .any(|cell| cell.contains(mark) && !could_group(cell, mark))
    };
    if has_decimals(mark) || !cells.iter().any(|cell| cell.contains(mark)) {
        return Mark::Decimal;
    }
    let is_large_whole = |cell: &String| {
        !cell.contains([mark, other]) && number(cell).is_some_and(|x| x.abs() >= LARGE)
    };
    if has_decimals(other) || cells.iter().any(|cell| cell.matches(mark).count() > 1) {
        return Mark::Thousands;
    }
    // Where semicolons separate the cells, a comma is the usual decimal mark.
    let is_usual_decimal = mark == '.' || separator == b';';
    match (cells.iter().any(is_large_whole), is_usual_decimal) {
        (true, false) => Mark::Thousands,
        (false, true) => Mark::Decimal,
        _ => Mark::Either,
    }
}

/// Reads the numbers of one column.
pub struct Decimals {
    column: usize,
    marks: [(char, Mark); 2],
}

impl Decimals {
    /// From all the `cells` of that column.
    pub fn new(table: &Table, column: usize, cells: &[String]) -> Self {
        let marks = [(',', '.'), ('.', ',')]
            .map(|(mark, other)| (mark, role(cells, mark, other, table.separator)));
        Self { column, marks }
    }

    pub fn read(&self, table: &Table, record: &csv::StringRecord) -> Result<f64> {
        let invalid =
            |expected| table.invalid(record, self.column, &table.names[self.column], expected);
        self.parse(clean(&record[self.column])).map_err(invalid)
    }

    /// The number, or what the text should have been.
    pub fn parse(&self, text: &str) -> std::result::Result<f64, &'static str> {
        let mut text = text.to_owned();
        for (mark, role) in GROUPING_ONLY
            .map(|mark| (mark, Mark::Thousands))
            .into_iter()
            .chain(self.marks)
        {
            match role {
                _ if !text.contains(mark) => {}
                Mark::Thousands if could_group(&text, mark) => text.retain(|c| c != mark),
                Mark::Either => {
                    return Err(
                        "clear, since its mark could part decimals or thousands; save the column with no thousands marks, or with more decimals",
                    );
                }
                _ => {}
            }
        }
        number(&text).ok_or("a number")
    }
}
