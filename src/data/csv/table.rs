//! The table in a text: its names, and its records of data.

use std::borrow::Cow;
use std::ops::Range;

use csv::StringRecord;

use super::cell::{Cell, clean, plain};
use super::layout::{self, Header, filled, reader};
use crate::error::check_limit;
use crate::progress::Monitor;
use crate::{Error, Result, limits};

const ROWS_PER_REPORT: usize = 16_384;
/// The most characters of a cell that a message shows.
pub const SHOWN: usize = 60;

#[derive(Debug)]
pub struct Table<'a> {
    text: Cow<'a, str>,
    pub separator: u8,
    monitor: &'a Monitor,
    pub names: Vec<String>,
    /// The bytes of the data.
    body: Range<usize>,
    /// The first records of the data.
    pub sample: Vec<StringRecord>,
    pub skipped_lines: Vec<usize>,
}

fn start(record: &StringRecord) -> usize {
    record
        .position()
        .map_or(0, |position| position.byte() as usize)
}

/// The line of the first character, at or after a byte, that is not a line break.
pub fn line_at(text: &str, byte: usize) -> usize {
    let bytes = text.as_bytes();
    let before = &bytes[..byte
        + bytes[byte..]
            .iter()
            .take_while(|byte| matches!(byte, b'\r' | b'\n'))
            .count()];
    let count = |wanted| before.iter().filter(|&&byte| byte == wanted).count();
    1 + count(b'\n').max(count(b'\r'))
}

/// The one column with this name.
pub fn position(names: &[String], name: &str) -> Result<usize> {
    let mut found = (0..names.len()).filter(|&at| names[at] == name.trim());
    match (found.next(), found.next()) {
        (Some(at), None) => Ok(at),
        (None, _) => Err(Error::UnknownItem {
            name: name.to_owned(),
        }),
        _ => Err(Error::RepeatedName {
            name: name.to_owned(),
        }),
    }
}

/// Whether the records have one cell more than the header, because R's `write.table` gave the row
/// names none.
fn has_row_names(records: &[StringRecord], names: usize, width: usize) -> bool {
    let all_differ = || {
        (1..records.len()).all(|at| {
            records[..at]
                .iter()
                .all(|earlier| earlier[0] != records[at][0])
        })
    };
    let last_is_used = records
        .iter()
        .any(|record| record.get(width - 1) != Some(""));
    names + 1 == width && records.len() > 2 && last_is_used && all_differ()
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str, monitor: &'a Monitor) -> Result<Self> {
        let (text, separator) = match layout::separator(text) {
            Some(separator) => (Cow::Borrowed(text), separator),
            None => layout::single_spaced(text)
                .map_or((Cow::Borrowed(text), b','), |text| (Cow::Owned(text), b' ')),
        };
        let mut records = layout::sample(&text, separator);
        let width = layout::usual_width(&records).1;
        check_limit("columns", width, 2 * limits::ITEMS)?;
        let line = |record: &StringRecord| line_at(&text, start(record));
        let (mut names, first, last) = match layout::header(&records, width).filter(|_| width > 0) {
            Some(Header::Found { names, first, last }) => (names, first, last),
            Some(Header::Lacking(at)) => {
                return Err(Error::NoHeader {
                    line: line(&records[at]),
                });
            }
            None => {
                return Err(Error::Empty {
                    what: "rows in the file",
                });
            }
        };
        let sample = records.split_off(last + 1);
        if has_row_names(&sample, names.len(), width) {
            names.insert(0, String::new());
        }
        let skipped_lines = records[..first]
            .iter()
            .filter(|record| filled(record) > 0)
            .map(line)
            .collect();
        let body = sample.first().map_or(text.len(), start)..text.len();
        let table = Self {
            text,
            separator,
            monitor,
            names,
            body,
            sample,
            skipped_lines,
        };
        match records.iter().find(|record| table.swallows_rows(record)) {
            Some(record) => Err(Error::StrayQuote {
                line: line_at(&table.text, start(record)),
            }),
            None => Ok(table),
        }
    }

    /// Skips up to two more header records, such as Qualtrics' question texts and import ids.
    pub fn skip_extra_headers(&mut self, is_header: impl Fn(&StringRecord) -> bool) {
        const MOST: usize = 2;
        let is_extra = |record: &&StringRecord| {
            filled(record) == 0 || (record.len() == self.names.len() && is_header(record))
        };
        let leading: Vec<&StringRecord> = self.sample.iter().take_while(is_extra).collect();
        let headers: Vec<usize> = (0..leading.len())
            .filter(|&at| filled(leading[at]) > 0)
            .collect();
        if let Some(&last) = headers
            .last()
            .filter(|_| headers.len() <= MOST && leading.len() < self.sample.len())
        {
            self.skipped_lines.extend(
                headers
                    .iter()
                    .map(|&at| line_at(&self.text, start(&self.sample[at]))),
            );
            self.sample.drain(..=last);
            self.body.start = start(&self.sample[0]);
        }
    }

    /// Takes off the last lines of the data, for as long as they are summaries. Returns their
    /// numbers.
    ///
    /// More of them than a spreadsheet has statistics are persons, and stay.
    pub fn cut_summaries(
        &mut self,
        is_summary: impl Fn(&Self, &StringRecord) -> Result<bool>,
    ) -> Result<Vec<usize>> {
        const MOST: usize = 10;
        let whole = self.body.end;
        let mut lines = Vec::new();
        let mut end = self.body.end;
        while let Some(offset) = self.text[self.body.start..end].rfind(['\n', '\r']) {
            let first = self.body.start + offset + 1;
            let record = reader(&self.text[first..end], self.separator)
                .into_records()
                .flatten()
                .next();
            end = first - 1;
            let Some(record) = record.filter(|record| filled(record) > 0) else {
                continue;
            };
            if record.len() < self.names.len() || !is_summary(self, &record)? {
                break;
            }
            if lines.len() == MOST {
                self.body.end = whole;
                return Ok(Vec::new());
            }
            lines.insert(0, line_at(&self.text, first));
            self.body.end = first;
        }
        Ok(lines)
    }

    pub fn line(&self, record: &StringRecord) -> usize {
        line_at(&self.text, self.body.start + start(record))
    }

    /// The error for a cell that is not what it should be.
    pub fn invalid(
        &self,
        record: &StringRecord,
        column: usize,
        name: &str,
        expected: &'static str,
    ) -> Error {
        Error::InvalidCell {
            column: name.to_owned(),
            place: format!("line {}", self.line(record)),
            value: clean(&record[column]).chars().take(SHOWN).collect(),
            expected,
        }
    }

    /// Whether a cell of several lines holds a row's worth of cells, and not prose.
    fn swallows_rows(&self, record: &StringRecord) -> bool {
        let separator = char::from(self.separator);
        let between = self.names.len().saturating_sub(1).max(1);
        let is_value = |piece: &&str| {
            plain(piece) != Cell::Text
                || self
                    .sample
                    .iter()
                    .flatten()
                    .any(|known| clean(known) == clean(piece))
        };
        let holds_a_row = |cell: &str| {
            let lines = cell
                .split(['\n', '\r'])
                .filter(|line| line.contains(separator));
            let values: Vec<&str> = lines
                .flat_map(|line| line.split(separator))
                .filter(is_value)
                .take(between + 1)
                .collect();
            // Prose may end a line with a comma.
            let is_prose = values.len() < 3 && values.iter().all(|value| value.is_empty());
            cell.matches(separator).count() >= between && 2 * values.len() >= between && !is_prose
        };
        record
            .iter()
            .any(|cell| cell.contains(['\n', '\r']) && holds_a_row(cell))
    }

    /// Visits each record of the data. Each has a cell for every name.
    pub fn for_each(&self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        let body = &self.text[self.body.clone()];
        let has_quotes = body.contains('"');
        let mut reader = reader(body, self.separator);
        let mut record = StringRecord::new();
        let mut rows = 0;
        // The text is valid UTF-8 in memory and rows may differ in length, so the parser cannot
        // fail.
        while reader.read_record(&mut record).unwrap_or(false) {
            if rows % ROWS_PER_REPORT == 0 {
                self.monitor
                    .report("reading", start(&record), Some(body.len()))?;
            }
            if has_quotes && record.as_slice().contains(['\n', '\r']) {
                let is_last = reader.position().byte() as usize == body.len();
                if is_last && body[start(&record)..].matches('"').count() % 2 == 1 {
                    return Err(Error::OpenQuote {
                        line: self.line(&record),
                    });
                }
                if self.swallows_rows(&record) {
                    return Err(Error::StrayQuote {
                        line: self.line(&record),
                    });
                }
            }
            let (expected, found) = (self.names.len(), record.len());
            if found < expected
                || record
                    .iter()
                    .rev()
                    .take(found - expected)
                    .any(|cell| !clean(cell).is_empty())
            {
                if filled(&record) == 0 {
                    continue;
                }
                return Err(Error::RaggedRow {
                    line: self.line(&record),
                    expected,
                    found,
                });
            }
            visit(&record)?;
            rows += 1;
        }
        if rows == 0 {
            Err(Error::Empty {
                what: "rows of data under the header",
            })
        } else {
            Ok(())
        }
    }

    /// The cleaned cells of one column.
    pub fn column(&self, column: usize) -> Result<Vec<String>> {
        let mut cells = Vec::new();
        self.for_each(|record| {
            cells.push(clean(&record[column]).to_owned());
            Ok(())
        })?;
        Ok(cells)
    }
}
