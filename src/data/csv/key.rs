//! Reading a scoring key.

use std::path::Path;

use csv::StringRecord;

use super::cell::clean;
use super::layout::filled;
use super::names::simplified;
use super::table::Table;
use super::{CsvReader, read_file};
use crate::data::scale::label_key;
use crate::data::{Key, Sign};
use crate::{Error, Result};

/// The headings that each column may have, with the preferred one first.
const ITEM: &[&str] = &["item", "items", "itemname", "variable"];
const SCALE: &[&str] = &["scale", "scales", "subscale", "trait", "factor"];
const SIGN: &[&str] = &["sign", "direction", "keying", "keyed"];
const REVERSED: &[&str] = &[
    "reversed",
    "reverse",
    "rev",
    "reversescored",
    "reversecoded",
];
const WORDING: &[&str] = &["wording", "text", "itemtext", "label", "question"];
/// How R writes an empty cell.
const GAP: &str = "NA";

/// A column that gives signs, and the words in it for a positive and for a reversed item.
struct Signs {
    column: usize,
    positive: &'static [&'static str],
    reversed: &'static [&'static str],
    expected: &'static str,
}

impl Signs {
    fn find(table: &Table) -> Option<Self> {
        let as_signs = column(table, SIGN).map(|column| Self {
            column,
            positive: &["1", "+", "pos", "positive"],
            reversed: &[
                "-1", "-", "\u{2212}", "\u{2013}", "neg", "negative", "r", "reverse", "reversed",
            ],
            expected: "a sign: 1 or +, or else -1, - or R",
        });
        as_signs.or(column(table, REVERSED).map(|column| Self {
            column,
            positive: &["0", "false", "no", "n"],
            reversed: &["1", "true", "yes", "y", "r", "x"],
            expected: "1, true or yes, or else 0, false or no",
        }))
    }

    fn read(&self, table: &Table, record: &StringRecord) -> Result<Option<Sign>> {
        match label_key(clean(&record[self.column])).as_str() {
            "" | "na" => Ok(None),
            word if self.positive.contains(&word) => Ok(Some(Sign::Positive)),
            word if self.reversed.contains(&word) => Ok(Some(Sign::Reversed)),
            _ => Err(table.invalid(
                record,
                self.column,
                &table.names[self.column],
                self.expected,
            )),
        }
    }
}

fn column(table: &Table, headings: &[&str]) -> Option<usize> {
    let place = |heading: &&str| {
        table
            .names
            .iter()
            .position(|name| simplified(name) == *heading)
    };
    headings.iter().find_map(place)
}

fn needed_column(table: &Table, headings: &[&str]) -> Result<usize> {
    column(table, headings).ok_or_else(|| {
        let (wanted, found) = (headings[0], crate::notes::some(&table.names));
        Error::key(format!(
            "it needs a column named {wanted:?}, but has: {found}"
        ))
    })
}

/// Beside positive affect, NA is negative affect. Elsewhere it may be either.
fn check_no_gap_is_a_scale(triples: &[(String, String, Option<Sign>)]) -> Result<()> {
    let has = |scale: &str| triples.iter().any(|triple| triple.1 == scale);
    if has(GAP) && !has("PA") {
        return Err(Error::key(
            "NA may be a scale or a gap: give the scale a longer name, or leave those cells blank",
        ));
    }
    Ok(())
}

/// Where only the reversed items are marked, the others are positive.
fn fill_in_signs(triples: &mut [(String, String, Option<Sign>)]) {
    let has = |sign| triples.iter().any(|triple| triple.2 == Some(sign));
    if has(Sign::Reversed) && !has(Sign::Positive) {
        for (_, _, sign) in triples {
            sign.get_or_insert(Sign::Positive);
        }
    }
}

impl CsvReader {
    /// Reads a scoring key with the columns `item` and `scale`, and perhaps `sign` and `wording`.
    /// Of the options, only the encoding applies.
    ///
    /// A sign is `1` or `+`, or else `-1`, `-` or `R`. A column `reversed` of yes and no does as
    /// well. An item with a blank scale is in none.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, lacks one of the two columns, or has a sign that is none.
    pub fn read_key(&self, path: impl AsRef<Path>) -> Result<Key> {
        let bytes = read_file(path.as_ref())?;
        let text = self.decode(&bytes)?;
        let table = Table::new(&text, &self.monitor)?;
        let item_column = needed_column(&table, ITEM)?;
        let scale_column = needed_column(&table, SCALE)?;
        let wording_column = column(&table, WORDING);
        let signs = Signs::find(&table);

        let mut triples = Vec::new();
        let mut wording = Vec::new();
        table.for_each(|record| {
            let cell = |column: usize| clean(&record[column]).to_owned();
            if filled(record) == 0 {
                return Ok(());
            }
            let (item, scale) = (cell(item_column), cell(scale_column));
            if item.is_empty() {
                return Err(table.invalid(record, item_column, "item", "an item's name"));
            }
            if let Some(text) = wording_column
                .map(cell)
                .filter(|text| !text.is_empty() && text != GAP)
            {
                wording.push((item.clone(), text));
            }
            let is_gap = scale == GAP
                && signs
                    .as_ref()
                    .is_some_and(|signs| cell(signs.column) == GAP);
            if !scale.is_empty() && !is_gap {
                let sign = signs
                    .as_ref()
                    .map_or(Ok(None), |signs| signs.read(&table, record))?;
                triples.push((item, scale, sign));
            }
            Ok(())
        })?;
        check_no_gap_is_a_scale(&triples)?;
        fill_in_signs(&mut triples);
        Ok(Key::with_signs(triples)?.with_wording(wording))
    }
}

impl Key {
    /// Reads a CSV file, as [`CsvReader::read_key`] does.
    ///
    /// # Errors
    ///
    /// As `read_key`.
    pub fn from_csv(path: impl AsRef<Path>) -> Result<Self> {
        CsvReader::new().read_key(path)
    }
}
