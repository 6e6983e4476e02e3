//! Reading responses from delimited text, as people really save it.

mod cell;
mod columns;
mod contents;
mod decimals;
mod facts;
mod key;
mod layout;
mod like;
mod long;
mod names;
mod numbers;
mod plan;
mod roles;
mod summaries;
mod table;
mod totals;
mod wide;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

pub use self::columns::Columns;
pub use self::numbers::NumberTable;
use self::table::Table;
use super::{Item, Responses, Scale};
use crate::progress::Monitor;
use crate::{Error, Note, Progress, Result};

/// Reads responses from CSV, in wide or long form.
///
/// The separator (comma, semicolon, tab, bar or spaces), the header, an id column and the items are
/// found from the file. Sex, age, totals and the like become [facts](Responses::facts).
/// Whatever is skipped or recoded shows in [`Responses::notes`].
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
    selected: Vec<Columns>,
    excluded: Vec<Columns>,
    facts: Vec<String>,
    /// The items of a model that the file may have.
    model_items: BTreeMap<String, Item>,
    missing: Vec<String>,
    /// The scale of every item that has none of its own.
    scale: Scale,
    own_scales: Vec<(Vec<Columns>, Scale)>,
    encoding: Option<String>,
    id_column: Option<String>,
    weights: Option<(String, WeightKind)>,
    long: Option<[String; 3]>,
    monitor: Monitor,
}

/// What the user has said that a column of weights holds.
#[derive(Clone, Copy, Debug)]
enum WeightKind {
    Unstated,
    Counts,
    Sampling,
}

impl WeightKind {
    fn apply(self, responses: Responses, weights: Vec<f64>) -> Result<Responses> {
        match self {
            Self::Unstated => responses.with_weights(weights),
            Self::Counts => responses.with_counts(weights),
            Self::Sampling => responses.with_sampling_weights(weights),
        }
    }
}

fn scale_of_levels(
    levels: impl IntoIterator<Item = impl IntoIterator<Item = impl ToString>>,
) -> Scale {
    let levels = levels
        .into_iter()
        .map(|level| level.into_iter().map(|label| label.to_string()).collect());
    let levels: Vec<Vec<String>> = levels.collect();
    if levels.is_empty() {
        Scale::Unstated
    } else {
        Scale::Levels(levels.into())
    }
}

impl CsvReader {
    /// A reader that finds the items by itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes these columns for items, in this order, whatever they look like.
    ///
    /// Once any are chosen, here or by prefix, suffix or range, the rest are left out.
    pub fn items(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.items.extend(names.into_iter().map(Into::into));
        self
    }

    /// Takes the items whose names start so. Further calls add to the choice.
    ///
    /// Free text, totals and a survey tool's own columns among them are still skipped.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        self.select([Columns::prefix(prefix)])
    }

    /// Like [`prefix`](Self::prefix), for the items whose names end so.
    pub fn suffix(self, suffix: impl Into<String>) -> Self {
        self.select([Columns::suffix(suffix)])
    }

    /// Like [`prefix`](Self::prefix), for the items from one column to another.
    pub fn range(self, first: impl Into<String>, last: impl Into<String>) -> Self {
        self.select([Columns::range(first, last)])
    }

    /// Like [`prefix`](Self::prefix), for any [`Columns`].
    pub fn select(mut self, columns: impl IntoIterator<Item = impl Into<Columns>>) -> Self {
        self.selected.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Leaves these columns out, even if they were chosen.
    pub fn exclude(mut self, columns: impl IntoIterator<Item = impl Into<Columns>>) -> Self {
        self.excluded.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Keeps these columns as [facts](Responses::facts) about the persons, whatever they look like.
    ///
    /// They are never items. In long form each has to be the same on all of a person's rows.
    pub fn facts(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.facts.extend(names.into_iter().map(Into::into));
        self
    }

    /// Whether a column that was not chosen is kept as a fact all the same.
    fn is_unasked_fact(&self, name: &str) -> bool {
        names::is_fact(name) && !self.model_items.contains_key(name)
    }

    /// Reads a later batch as a model's own data were read: those of its items that the file has,
    /// each with its levels.
    ///
    /// Other columns are left out and noted. One that could be an absent item under another name is
    /// refused.
    ///
    /// ```
    /// use sparse_mirt::data::CsvReader;
    ///
    /// let first = CsvReader::new().levels([["No"], ["Yes"]]).read_bytes(b"a,b\nNo,Yes\nYes,No\n")?;
    /// // With a fitted or loaded model: `like(model.items())`
    /// let later = CsvReader::new().like(first.items()).read_bytes(b"room,b\n3,Yes\n")?;
    /// assert_eq!((later.n_items(), later.code(0, 0)), (1, Some(2)));
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn like(mut self, items: &[Item]) -> Self {
        let originals = items.iter().filter(|item| item.version.is_none());
        self.model_items
            .extend(originals.map(|item| (item.name.clone(), item.clone())));
        self
    }

    /// Further codes or words that mean "missing", such as `99` or `"Don't know"`.
    pub fn missing(mut self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.missing
            .extend(values.into_iter().map(|value| value.to_string()));
        self
    }

    /// The scale's levels from lowest to highest, each with all the labels or codes that stand for
    /// it.
    ///
    /// The levels get the codes 1, 2 and so on, and a fitted model keeps their labels. Letter case
    /// is ignored. Any other value in an item is refused.
    pub fn levels(
        self,
        levels: impl IntoIterator<Item = impl IntoIterator<Item = impl ToString>>,
    ) -> Self {
        Self {
            scale: scale_of_levels(levels),
            ..self
        }
    }

    /// The [`levels`](Self::levels) of some of the items.
    pub fn levels_for(
        mut self,
        items: impl IntoIterator<Item = impl Into<Columns>>,
        levels: impl IntoIterator<Item = impl IntoIterator<Item = impl ToString>>,
    ) -> Self {
        self.own_scales.push((
            items.into_iter().map(Into::into).collect(),
            scale_of_levels(levels),
        ));
        self
    }

    /// The codes that the items can have, in place of [`levels`](Self::levels).
    ///
    /// Any other code is refused, and none of these is suspected of meaning "missing". A fitted
    /// model keeps the scale, and later scores a code of it that nobody had chosen.
    pub fn scale(self, codes: RangeInclusive<i32>) -> Self {
        Self {
            scale: Scale::Codes(codes),
            ..self
        }
    }

    /// The [`scale`](Self::scale) of some of the items. A column that has one is not taken for a
    /// fact.
    pub fn scale_for(
        mut self,
        items: impl IntoIterator<Item = impl Into<Columns>>,
        codes: RangeInclusive<i32>,
    ) -> Self {
        self.own_scales.push((
            items.into_iter().map(Into::into).collect(),
            Scale::Codes(codes),
        ));
        self
    }

    /// The encoding of a file with no byte order mark, such as `"windows-1252"`. The default is
    /// UTF-8.
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.encoding = Some(label.into());
        self
    }

    /// The column that names the persons, where it is not found by itself.
    pub fn id_column(mut self, name: impl Into<String>) -> Self {
        self.id_column = Some(name.into());
        self
    }

    /// The column of person weights in a wide file, whose kind [they have to
    /// show](Responses::with_weights).
    pub fn weight_column(self, name: impl Into<String>) -> Self {
        Self {
            weights: Some((name.into(), WeightKind::Unstated)),
            ..self
        }
    }

    /// The column of [counts](Responses::with_counts), in a wide file.
    pub fn count_column(self, name: impl Into<String>) -> Self {
        Self {
            weights: Some((name.into(), WeightKind::Counts)),
            ..self
        }
    }

    /// The column of [sampling weights](Responses::with_sampling_weights), in a wide file.
    pub fn sampling_weight_column(self, name: impl Into<String>) -> Self {
        Self {
            weights: Some((name.into(), WeightKind::Sampling)),
            ..self
        }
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
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, or as [`read_bytes`](Self::read_bytes).
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Responses> {
        self.read_bytes(&read_file(path.as_ref())?)
    }

    /// Reads responses from a file's contents.
    ///
    /// # Errors
    ///
    /// If the table is malformed, ambiguous or past a [limit](crate::limits). The error names the
    /// place and the remedy.
    pub fn read_bytes(&self, bytes: &[u8]) -> Result<Responses> {
        let text = self.decode(bytes)?;
        let mut table = Table::new(&text, &self.monitor)?;
        let mut responses = match long::columns(self, &table)? {
            Some(columns) => long::read(self, &table, columns)?,
            None => wide::read(self, &mut table)?,
        };
        if !table.skipped_lines.is_empty() {
            responses.notes.insert(
                0,
                Note::SkippedLines {
                    lines: table.skipped_lines,
                },
            );
        }
        responses.is_from_file = true;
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
        let (text, encoding, malformed) = self
            .encoding
            .as_ref()
            .map_or(Ok(UTF_8), named)?
            .decode(bytes);
        match text.find(if malformed { '\u{fffd}' } else { '\0' }) {
            Some(at) => Err(Error::Encoding {
                encoding: encoding.name(),
                line: table::line_at(&text, at),
            }),
            None => Ok(text),
        }
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let size = std::fs::metadata(path).map_err(Error::io(path))?.len();
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    crate::error::check_limit("bytes in the file", size, crate::limits::FILE_BYTES)?;
    std::fs::read(path).map_err(Error::io(path))
}

impl Responses {
    /// Reads a CSV file with a header row. [`CsvReader`] has the options.
    ///
    /// # Errors
    ///
    /// As [`CsvReader::read`].
    pub fn from_csv(path: impl AsRef<Path>) -> Result<Self> {
        CsvReader::new().read(path)
    }
}
