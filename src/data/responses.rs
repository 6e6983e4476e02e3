//! The table of answers.

use std::fmt::{self, Write};
use std::sync::Arc;

use nalgebra::DMatrix;

use super::background::Backgrounds;
use super::builder::Triples;
use super::{Builder, Catalogue, Fact, Item, Scale, default_names};
use crate::error::{check_limit, check_shape};
use crate::{Error, Note, Result, limits};

/// Persons' answers to named items, with gaps and person weights.
///
/// Codes are any whole numbers, and their order is the scale's. Only observed answers are stored,
/// at four bytes each. Whether the items can be fitted is checked when they are fitted, so a batch
/// for scoring may hold one person, or lack some categories.
///
/// ```
/// use sparse_mirt::Responses;
///
/// let log = [("ann", "q1", 1), ("ann", "q2", 0), ("bob", "q2", 1)];
/// let responses = Responses::from_triples(log)?;
/// assert_eq!((responses.n_persons(), responses.n_items(), responses.n_answers()), (2, 2, 3));
/// assert_eq!(responses.ids().unwrap(), ["ann", "bob"]);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Responses {
    pub(crate) catalogue: Arc<Catalogue>,
    /// Where each person's cells begin, and where the last one's end.
    pub(super) starts: Arc<Vec<usize>>,
    /// Each person's cells, in rising order. Clones share them.
    pub(super) cells: Arc<Vec<u32>>,
    /// What each row counts for: its count, or its sampling weight on the scale of the effective
    /// size.
    pub(super) weights: Vec<f64>,
    /// The sampling weights as they were given, if there are any.
    pub(super) sampling_weights: Option<Vec<f64>>,
    pub(super) ids: Option<Vec<String>>,
    pub(super) facts: Vec<Fact>,
    /// The facts as one model reads them, once these are [described](Self::described) for it.
    pub(super) backgrounds: Arc<Backgrounds>,
    pub(super) notes: Vec<Note>,
    pub(super) trusted: bool,
    /// Whether the codes of items with no levels are numbers as a file had them, and so may be
    /// labels.
    pub(super) is_from_file: bool,
    /// Once constant items are dropped, where each remaining item stood among `original_items`.
    pub(super) layout: Option<Vec<usize>>,
    pub(crate) original_items: usize,
}

impl Responses {
    /// From one row of codes for each person. Cells are `i32`, or `Option<i32>` with `None` for a
    /// gap.
    ///
    /// The items are named `item1`, `item2` and so on.
    ///
    /// # Errors
    ///
    /// If there is no row, the rows differ in length, or a [limit](crate::limits) is passed.
    pub fn from_rows<Row>(rows: impl IntoIterator<Item = Row>) -> Result<Self>
    where
        Row: IntoIterator<Item: Into<Option<i32>>>,
    {
        let mut rows = rows
            .into_iter()
            .map(|row| row.into_iter().map(Into::into).collect::<Vec<_>>())
            .peekable();
        let width = rows.peek().map_or(0, Vec::len);
        check_limit("items", width, limits::ITEMS)?;
        let mut builder = Builder::new(width);
        for (index, row) in rows.enumerate() {
            if row.len() != width {
                return Err(Error::RaggedRow {
                    line: index + 1,
                    expected: width,
                    found: row.len(),
                });
            }
            for (item, code) in row.into_iter().enumerate() {
                code.into_iter().for_each(|code| builder.push(item, code));
            }
            builder.end_person()?;
        }
        builder.finish_named(default_names(width))
    }

    /// From a persons-by-items matrix of whole numbers, with NaN for a gap.
    ///
    /// # Errors
    ///
    /// As [`from_rows`](Self::from_rows), or if an entry is neither a whole number nor NaN.
    pub fn from_matrix(matrix: &DMatrix<f64>) -> Result<Self> {
        check_limit("persons", matrix.nrows(), limits::PERSONS)?;
        if let Some(at) = matrix
            .iter()
            .position(|&value| !value.is_nan() && f64::from(value as i32) != value)
        {
            return Err(Error::InvalidCell {
                column: format!("item{}", at / matrix.nrows() + 1),
                place: format!("row {}", at % matrix.nrows() + 1),
                value: matrix[at].to_string(),
                expected: "a whole number",
            });
        }
        let code = |value: f64| (!value.is_nan()).then_some(value as i32);
        Self::from_rows(
            (0..matrix.nrows())
                .map(|row| (0..matrix.ncols()).map(move |item| code(matrix[(row, item)]))),
        )
    }

    /// From (person, item, code) triples in any order.
    ///
    /// Persons and items are named by how they print, and kept in order of first appearance.
    /// A repeated pair is refused.
    ///
    /// # Errors
    ///
    /// If there is no answer, a person answers an item twice, or a [limit](crate::limits) is
    /// passed.
    pub fn from_triples<P, I, C>(triples: impl IntoIterator<Item = (P, I, C)>) -> Result<Self>
    where
        P: fmt::Display,
        I: fmt::Display,
        C: Into<Option<i32>>,
    {
        let (mut collected, mut text) = (Triples::default(), String::new());
        for (person, item, code) in triples {
            text.clear();
            let split = write!(text, "{person}").map_or(0, |()| text.len());
            write!(text, "{item}").ok();
            let item = collected.item_number(&text[split..]);
            collected.push(&text[..split], item, code.into())?;
        }
        collected.finish(|_| Scale::Unstated)
    }

    /// Names the items.
    ///
    /// # Errors
    ///
    /// Unless each item gets one name, and they all differ.
    pub fn with_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        self.catalogue = Arc::new(self.catalogue.renamed(names)?);
        Ok(self)
    }

    /// Names the persons. The ids follow through to their scores.
    ///
    /// # Errors
    ///
    /// Unless each row gets one id.
    pub fn with_ids(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let ids: Vec<String> = ids.into_iter().map(Into::into).collect();
        check_shape("person ids", self.n_persons(), ids.len())?;
        self.ids = Some(ids);
        Ok(self)
    }

    /// Takes every code for a real category, even one that looks like a code for "missing".
    pub fn trust_codes(mut self) -> Self {
        self.trusted = true;
        self
    }

    /// The number of rows, those without answers included.
    pub fn n_persons(&self) -> usize {
        self.weights.len()
    }

    /// The number of items.
    pub fn n_items(&self) -> usize {
        self.items().len()
    }

    /// The number of observed answers.
    pub fn n_answers(&self) -> usize {
        self.cells.len()
    }

    /// The items, with the codes that occur in these data.
    pub fn items(&self) -> &[Item] {
        &self.catalogue.items
    }

    /// The persons' ids, if they have any.
    pub fn ids(&self) -> Option<&[String]> {
        self.ids.as_deref()
    }

    /// All that was dropped or recoded on the way in.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// One person's answers as (item index, code). There are none past the last person.
    pub fn answers(&self, person: usize) -> impl Iterator<Item = (usize, i32)> {
        let cells = if person < self.n_persons() {
            self.row(person)
        } else {
            &[]
        };
        cells.iter().map(|&cell| self.catalogue.answer(cell))
    }

    /// The code that a person gave to an item, or `None` for a gap.
    pub fn code(&self, person: usize, item: usize) -> Option<i32> {
        self.answers(person)
            .find(|answer| answer.0 == item)
            .map(|answer| answer.1)
    }

    /// One person's cells.
    #[inline]
    pub(crate) fn row(&self, person: usize) -> &[u32] {
        &self.cells[self.starts[person]..self.starts[person + 1]]
    }

    /// Each person's cells and weight.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (&[u32], f64)> {
        (0..self.n_persons()).map(|person| (self.row(person), self.weights[person]))
    }

    /// The total weight of the persons who answered something: the N of every formula.
    pub(crate) fn sample_size(&self) -> f64 {
        self.rows()
            .filter(|(cells, _)| !cells.is_empty())
            .map(|(_, weight)| weight)
            .sum()
    }

    /// The weighted number of answers in each cell.
    pub(crate) fn counts(&self) -> Vec<f64> {
        self.counts_with(&self.weights)
    }

    /// The same, under other weights for the persons.
    pub(crate) fn counts_with(&self, weights: &[f64]) -> Vec<f64> {
        let mut counts = vec![0.0; self.catalogue.n_cells()];
        for (person, &weight) in weights
            .iter()
            .enumerate()
            .filter(|(_, weight)| **weight > 0.0)
        {
            for &cell in self.row(person) {
                counts[cell as usize] += weight;
            }
        }
        counts
    }

    /// The persons in each cell.
    pub(crate) fn persons_by_cell(&self) -> Vec<Vec<u32>> {
        let mut persons = vec![Vec::new(); self.catalogue.n_cells()];
        for (person, (cells, _)) in self.rows().enumerate().filter(|(_, row)| row.1 > 0.0) {
            cells
                .iter()
                .for_each(|&cell| persons[cell as usize].push(person as u32));
        }
        persons
    }
}

/// Leaves the answers out: there may be millions, and they may be private.
impl fmt::Debug for Responses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Responses");
        fields
            .field("persons", &self.n_persons())
            .field("items", &self.items())
            .field("notes", &self.notes);
        fields.finish_non_exhaustive()
    }
}
