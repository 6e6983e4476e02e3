//! Finds the table in a text: its separator, its header row and its records.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::cell::{Cell, clean, plain};
use crate::error::check_limit;
use crate::progress::Monitor;
use crate::{Error, Result, limits};

/// Records that are read to find the layout.
const SAMPLE: usize = 50;

/// Names, in lower case and without punctuation, of columns that hold person ids.
const ID_NAMES: [&str; 12] = [
    "id",
    "personid",
    "subjectid",
    "respondentid",
    "participantid",
    "responseid",
    "person",
    "subject",
    "respondent",
    "participant",
    "examinee",
    "student",
];

#[derive(Debug)]
pub struct Table<'a> {
    text: &'a str,
    separator: u8,
    monitor: &'a Monitor,
    pub names: Vec<String>,
    /// The byte at which the data begin.
    body: usize,
    /// The first records of the data.
    sample: Vec<StringRecord>,
    pub skipped_lines: Vec<usize>,
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !clean(cell).is_empty()).count()
}

fn start(record: &StringRecord) -> usize {
    record.position().map_or(0, |position| position.byte() as usize)
}

/// The line of the first character, at or after a byte, that is not a line break.
pub fn line_at(text: &str, byte: usize) -> usize {
    let bytes = text.as_bytes();
    let before =
        &bytes[..byte + bytes[byte..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count()];
    let count = |wanted| before.iter().filter(|&&byte| byte == wanted).count();
    1 + count(b'\n').max(count(b'\r'))
}

/// The one column with this name.
pub fn position(names: &[String], name: &str) -> Result<usize> {
    let mut found = (0..names.len()).filter(|&at| names[at] == name.trim());
    match (found.next(), found.next()) {
        (Some(at), None) => Ok(at),
        (None, _) => Err(Error::UnknownItem { name: name.to_owned() }),
        _ => Err(Error::RepeatedName { name: name.to_owned() }),
    }
}

/// A name in lower case, with only its letters and digits.
pub fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_id_name(name: &str) -> bool {
    let suffixed = ["_id", " id", ".id", "-id"].iter().any(|suffix| name.to_lowercase().ends_with(suffix));
    suffixed || ID_NAMES.contains(&simplified(name).as_str())
}

/// Whether this is the name that R, readr or pandas give to a column of row numbers.
pub fn is_unnamed(name: &str) -> bool {
    matches!(name, "" | "...1") || name.starts_with("Unnamed: ")
}

/// How many records have the commonest width, and that width. A tie goes to the wider.
fn usual_width(records: &[StringRecord]) -> (usize, usize) {
    let widths: Vec<usize> =
        records.iter().filter(|record| filled(record) > 0).map(StringRecord::len).collect();
    widths
        .iter()
        .map(|&width| (widths.iter().filter(|&&other| other == width).count(), width))
        .max()
        .unwrap_or((0, 0))
}

/// Whether the first record is mostly numbers. Items named 1, 2, 3 and so on are no data, if they
/// count past the answers below them.
fn starts_with_data(records: &[StringRecord]) -> bool {
    let code = |text: &str| if let Cell::Code(code) = plain(clean(text)) { Some(code) } else { None };
    let (record, last) = (&records[0], records[0].len() - 1);
    let codes: Vec<i32> = record.iter().filter_map(code).collect();
    let counts_past =
        records[1..].iter().all(|below| below.iter().skip(1).all(|cell| code(cell) < code(&record[last])));
    let numbered = codes.len() >= last.max(3) && codes.is_sorted_by(|a, b| a < b) && counts_past;
    !numbered && 2 * record.iter().filter(|cell| plain(clean(cell)) == Cell::Text).count() < filled(record)
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str, monitor: &'a Monitor) -> Result<Self> {
        let sample_with = |separator| {
            reader(text, separator)
                .into_records()
                .map_while(|record| record.ok())
                .take(SAMPLE)
                .collect::<Vec<_>>()
        };
        let (mut separator, mut sample) = (b',', sample_with(b','));
        let regularity = |(count, width)| (width > 1, count, width);
        for other in [b';', b'\t', b'|'] {
            let records = sample_with(other);
            if regularity(usual_width(&records)) > regularity(usual_width(&sample)) {
                (separator, sample) = (other, records);
            }
        }
        let width = usual_width(&sample).1;
        check_limit("columns", width, 2 * limits::ITEMS)?;

        // A title fills a cell or two, and a header nearly all of them.
        let most = sample.iter().filter(|record| record.len() == width).map(filled).max().unwrap_or(0);
        let broad =
            |record: &StringRecord| filled(record) >= most.min(2) && 4 * (filled(record) + 1) >= 3 * most;
        let mut header = sample
            .iter()
            .position(|record| record.len() == width && broad(record))
            .ok_or(Error::Empty { what: "rows in the file" })?;
        if starts_with_data(&sample[header..]) {
            let above = (0..header).rfind(|&at| broad(&sample[at]) && !starts_with_data(&sample[at..]));
            header = above.ok_or(Error::NoHeader { line: line_at(text, start(&sample[header])) })?;
        }

        let mut names: Vec<String> =
            sample[header].iter().map(|name| clean(name).replace("\r\n", "\n")).collect();
        let titles = sample[..header].iter().filter(|record| filled(record) > 0);
        let skipped_lines = titles.map(|record| line_at(text, start(record))).collect();
        let sample = sample.split_off(header + 1);
        // R's `write.table` gives the row names no header cell at all.
        let row_names =
            || (1..sample.len()).all(|at| sample[..at].iter().all(|earlier| earlier[0] != sample[at][0]));
        if names.len() + 1 == width
            && sample.len() > 2
            && row_names()
            && sample.iter().any(|record| record.get(width - 1) != Some(""))
        {
            names.insert(0, String::new());
        }
        let body = sample.first().map_or(text.len(), start);
        Ok(Self { text, separator, monitor, names, body, sample, skipped_lines })
    }

    /// Skips up to two more header records, such as Qualtrics' question texts and import ids.
    pub fn skip_extra_headers(&mut self, is_header: impl Fn(&StringRecord) -> bool) {
        let extra = self
            .sample
            .iter()
            .take_while(|record| record.len() == self.names.len() && is_header(record))
            .count();
        if extra <= 2 && extra < self.sample.len() {
            self.skipped_lines
                .extend(self.sample.drain(..extra).map(|record| line_at(self.text, start(&record))));
            self.body = start(&self.sample[0]);
        }
    }

    pub fn line(&self, record: &StringRecord) -> usize {
        line_at(self.text, self.body + start(record))
    }

    /// The error for a cell that is not what it should be.
    pub fn invalid(&self, record: &StringRecord, column: usize, name: &str, expected: &'static str) -> Error {
        let (place, value) =
            (format!("line {}", self.line(record)), clean(&record[column]).chars().take(60).collect());
        Error::InvalidCell { column: name.to_owned(), place, value, expected }
    }

    /// Visits each record of the data. Each has a cell for every name.
    pub fn for_each(&self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        let body = &self.text[self.body..];
        let (mut reader, mut record, mut rows) = (reader(body, self.separator), StringRecord::new(), 0usize);
        // The text is valid UTF-8 in memory and rows may differ in length, so the parser cannot fail.
        while reader.read_record(&mut record).unwrap_or(false) {
            if rows % 16_384 == 0 {
                self.monitor.report("reading", start(&record), Some(body.len()))?;
            }
            let at_end = reader.position().byte() as usize == body.len();
            if at_end
                && record.as_slice().contains(['\n', '\r'])
                && body[start(&record)..].matches('"').count() % 2 == 1
            {
                return Err(Error::OpenQuote { line: self.line(&record) });
            }
            let (expected, found) = (self.names.len(), record.len());
            if found < expected
                || record.iter().rev().take(found - expected).any(|cell| !clean(cell).is_empty())
            {
                if filled(&record) == 0 {
                    continue;
                }
                return Err(Error::RaggedRow { line: self.line(&record), expected, found });
            }
            visit(&record)?;
            rows += 1;
        }
        if rows == 0 { Err(Error::Empty { what: "rows of data under the header" }) } else { Ok(()) }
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
