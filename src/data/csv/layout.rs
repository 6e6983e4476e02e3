//! Finds a table's separator and its header, from its first records.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::cell::{Cell, clean, plain};

/// Records that are read to find the layout.
const SAMPLE: usize = 50;
/// What SurveyMonkey writes under a question that has no parts.
pub const NO_PART: [&str; 2] = ["Response", "Open-Ended Response"];

pub fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

pub fn sample(text: &str, separator: u8) -> Vec<StringRecord> {
    reader(text, separator)
        .into_records()
        .map_while(|record| record.ok())
        .take(SAMPLE)
        .collect()
}

/// The number of cells that are not blank.
pub fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !clean(cell).is_empty()).count()
}

/// How many records have the commonest width, and that width. A tie goes to the wider.
pub fn usual_width(records: &[StringRecord]) -> (usize, usize) {
    let widths: Vec<usize> = records
        .iter()
        .filter(|record| filled(record) > 0)
        .map(StringRecord::len)
        .collect();
    let count = |width: usize| widths.iter().filter(|&&other| other == width).count();
    widths
        .iter()
        .map(|&width| (count(width), width))
        .max()
        .unwrap_or((0, 0))
}

/// The separator that gives the most regular table, unless none gives two columns.
pub fn separator(text: &str) -> Option<u8> {
    let tables = b"|\t;,".map(|separator| (usual_width(&sample(text, separator)), separator));
    let best = tables
        .into_iter()
        .filter(|((_, width), _)| *width > 1)
        .max_by_key(|(regularity, _)| *regularity);
    best.map(|(_, separator)| separator)
}

/// The text with one space between cells, if runs of spaces make a table of it.
pub fn single_spaced(text: &str) -> Option<String> {
    let mut spaced = String::with_capacity(text.len());
    for line in text.split_inclusive(['\n', '\r']) {
        let cells = line.trim_end_matches(['\n', '\r']);
        spaced += &cells.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        spaced += &line[cells.len()..];
    }
    // One column of labels has spaces too, but no numbers.
    let records = sample(&spaced, b' ');
    let has_numbers = records.iter().any(|record| {
        record
            .iter()
            .any(|cell| matches!(plain(cell), Cell::Code(_)))
    });
    (usual_width(&records).1 > 1 && has_numbers).then_some(spaced)
}

/// Whether the first record is mostly numbers. Items named 1, 2, 3 and so on are no data, if they
/// count past the answers below them.
fn starts_with_data(records: &[StringRecord]) -> bool {
    let code = |text: &str| {
        if let Cell::Code(code) = plain(text) {
            Some(code)
        } else {
            None
        }
    };
    let record = &records[0];
    let last = record.len() - 1;
    let codes: Vec<i32> = record.iter().filter_map(code).collect();
    let counts_past = records[1..].iter().all(|below| {
        below
            .iter()
            .skip(1)
            .all(|cell| code(cell) < code(&record[last]))
    });
    let numbered = codes.len() >= last.max(3) && codes.is_sorted_by(|a, b| a < b) && counts_past;
    !numbered
        && 2 * record
            .iter()
            .filter(|cell| plain(cell) == Cell::Text)
            .count()
            < filled(record)
}

/// The records that name the columns.
pub enum Header {
    /// The names, and the first and last of the records that they came from.
    Found {
        names: Vec<String>,
        first: usize,
        last: usize,
    },
    /// This record holds data, and none above it holds names.
    Lacking(usize),
}

/// The header of a table with this many columns, unless it has no records.
pub fn header(records: &[StringRecord], width: usize) -> Option<Header> {
    // A title fills a cell or two, and a header nearly all of them.
    let most = records
        .iter()
        .filter(|record| record.len() == width)
        .map(filled)
        .max()?;
    let is_broad = |record: &StringRecord| {
        filled(record) >= most.min(2) && 4 * (filled(record) + 1) >= 3 * most
    };
    let broad = records
        .iter()
        .position(|record| record.len() == width && is_broad(record))?;
    for first in broad.saturating_sub(2)..=broad {
        if let Some(names) = split_names(&records[first..], width) {
            return Some(Header::Found {
                names,
                first,
                last: first + 1,
            });
        }
    }
    let names_columns = |&at: &usize| is_broad(&records[at]) && !starts_with_data(&records[at..]);
    Some(match (0..=broad).rfind(names_columns) {
        Some(at) => Header::Found {
            names: records[at].iter().map(name).collect(),
            first: at,
            last: at,
        },
        None => Header::Lacking(broad),
    })
}

fn name(cell: &str) -> String {
    clean(cell).replace("\r\n", "\n")
}

/// The names, if the first record has questions and the second their parts, and neither is a header
/// alone.
fn split_names(records: &[StringRecord], width: usize) -> Option<Vec<String>> {
    let [upper, lower, body @ ..] = records else {
        return None;
    };
    let is_words = |record: &StringRecord| {
        record.len() == width
            && record
                .iter()
                .all(|cell| clean(cell).is_empty() || plain(cell) == Cell::Text)
    };
    let fills = |own: &StringRecord, other: &StringRecord, column: usize| {
        !clean(&own[column]).is_empty() && clean(&other[column]).is_empty()
    };
    let recurs = |column: usize| {
        !clean(&lower[column]).is_empty()
            && body
                .iter()
                .any(|record| record.get(column) == Some(&lower[column]))
    };
    if !is_words(upper) || !is_words(lower) || filled(upper) < 2 || (0..width).any(recurs) {
        return None;
    }
    if !(1..width).any(|column| fills(lower, upper, column))
        || !(0..width).any(|column| fills(upper, lower, column))
    {
        return None;
    }
    let mut question = String::new();
    let mut names = Vec::new();
    for (upper, part) in upper.iter().map(name).zip(lower.iter().map(name)) {
        if !upper.is_empty() {
            question = upper.clone();
        }
        names.push(if part.is_empty() || NO_PART.contains(&part.as_str()) {
            upper
        } else if lower.iter().filter(|other| name(other) == part).count() > 1 {
            format!("{question} - {part}")
        } else {
            part
        });
    }
    Some(names)
}
