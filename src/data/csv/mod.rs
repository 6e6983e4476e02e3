//! Reading responses from delimited text, as people really save it.

mod cell;
mod long;
mod numbers;
mod table;
mod wide;

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

pub use self::numbers::NumberTable;
use self::table::Table;
use super::Responses;
use crate::progress::Monitor;
use crate::{Error, Note, Progress, Result};

/// Reads responses from CSV, in wide or long form.
///
/// The separator (comma, semicolon, tab or bar), the header row and an id column are found from
/// the file. Whatever is skipped or recoded shows in [`Responses::notes`].
///
/// ```
/// use sparse_mirt::data::CsvReader;
///
/// let file = "id;Q1;Q2;comment\nann;Agree;99;fine\nbob;Disagree;Agree;too long\n";
/// let responses = CsvReader::new()
///     .prefix("Q")
///     .levels([["Disagree"], ["Agree"]])
///     .missing([99])
///     .read_bytes(file.as_bytes())?;
/// assert_eq!(responses.answers(1).collect::<Vec<_>>(), [(0, 1), (1, 2)]);
/// assert_eq!(responses.ids().unwrap(), ["ann", "bob"]);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CsvReader {
    items: Vec<String>,
    prefixes: Vec<String>,
    missing: Vec<String>,
    levels: Vec<Vec<String>>,
    encoding: Option<String>,
    id_column: Option<String>,
    weight_column: Option<String>,
    long: Option<[String; 3]>,
    monitor: Monitor,
}

impl CsvReader {
    /// A reader that takes every column of codes for an item.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes only these items, in this order.
    pub fn items(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.items.extend(names.into_iter().map(Into::into));
        self
    }

    /// Takes only the items whose names start so. Further calls add to the choice.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefixes.push(prefix.into());
        self
    }

    /// Further codes or words that mean "missing", such as `99` or `"Don't know"`.
    pub fn missing(mut self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.missing.extend(values.into_iter().map(|value| value.to_string()));
        self
    }

    /// The scale's levels from lowest to highest, each with all the labels or codes that stand for it.
    ///
    /// The levels get the codes 1, 2 and so on. Letter case is ignored. Any other value in an item
    /// is refused.
    pub fn levels(
        mut self,
        levels: impl IntoIterator<Item = impl IntoIterator<Item = impl ToString>>,
    ) -> Self {
        self.levels = levels
            .into_iter()
            .map(|level| level.into_iter().map(|label| label.to_string()).collect())
            .collect();
        self
    }

    /// The encoding of a file with no byte order mark, such as `"windows-1252"`. The default is UTF-8.
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.encoding = Some(label.into());
        self
    }

    /// The column that names the persons, where it is not found by itself.
    pub fn id_column(mut self, name: impl Into<String>) -> Self {
        self.id_column = Some(name.into());
        self
    }

    /// The column of person weights, in a wide file.
    pub fn weight_column(mut self, name: impl Into<String>) -> Self {
        self.weight_column = Some(name.into());
        self
    }

    /// Reads long form from these three columns. Names like `id`, `item` and `resp` need no option.
    pub fn long(
        mut self,
        person: impl Into<String>,
        item: impl Into<String>,
        response: impl Into<String>,
    ) -> Self {
        self.long = Some([person.into(), item.into(), response.into()]);
        self
    }

    /// Reports the bytes read, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.monitor = Monitor::new(callback);
        self
    }

    /// Reads a file of responses.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Responses> {
        self.read_bytes(&read_file(path.as_ref())?)
    }

    /// Reads responses from a file's contents.
    pub fn read_bytes(&self, bytes: &[u8]) -> Result<Responses> {
        let text = self.decode(bytes)?;
        let mut coder = cell::Coder::new(&self.missing, &self.levels)?;
        let mut table = Table::new(&text, &self.monitor)?;
        let mut responses = match long::columns(self, &table)? {
            Some(columns) => long::read(self, &table, columns, &mut coder)?,
            None => wide::read(self, &mut table, &mut coder)?,
        };
        if !table.skipped_lines.is_empty() {
            responses.notes.insert(0, Note::SkippedLines { lines: table.skipped_lines });
        }
        responses.notes.extend(coder.notes(&self.levels));
        responses.trusted = !self.levels.is_empty();
        Ok(responses)
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
        let named = |label: &String| {
            let expected = "a known label, such as utf-8, utf-16le or windows-1252";
            Encoding::for_label(label.as_bytes()).ok_or(Error::InvalidOption {
                option: "the encoding",
                expected,
                found: label.clone(),
            })
        };
        let (text, encoding, malformed) = self.encoding.as_ref().map_or(Ok(UTF_8), named)?.decode(bytes);
        match text.find(if malformed { '\u{fffd}' } else { '\0' }) {
            Some(at) => Err(Error::Encoding { encoding: encoding.name(), line: table::line_at(&text, at) }),
            None => Ok(text),
        }
    }

    /// The positions in `names` of the chosen items, or `None` if no choice was made.
    fn chosen(&self, names: &[String]) -> Result<Option<Vec<usize>>> {
        let mut chosen =
            self.items.iter().map(|name| table::position(names, name)).collect::<Result<Vec<_>>>()?;
        let by_name = chosen.clone();
        for prefix in &self.prefixes {
            if !names.iter().any(|name| name.starts_with(prefix)) {
                return Err(Error::UnknownItem { name: format!("{prefix}*") });
            }
        }
        let matches = |at: &usize| self.prefixes.iter().any(|prefix| names[*at].starts_with(prefix));
        chosen.extend((0..names.len()).filter(|at| matches(at) && !by_name.contains(at)));
        Ok((!chosen.is_empty()).then_some(chosen))
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(Error::io(path))
}

impl Responses {
    /// Reads a CSV file with a header row. [`CsvReader`] has the options.
    pub fn from_csv(path: impl AsRef<Path>) -> Result<Self> {
        CsvReader::new().read(path)
    }
}
