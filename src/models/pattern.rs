//! Which loadings are fixed, free or penalised.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nalgebra::DMatrix;

use super::checks::checked_trait_names;
use super::{Parameters, Tiers};
use crate::error::{check_count, check_option, check_shape};
use crate::{Error, Responses, Result, limits};

/// What a fit does with one loading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    /// Holds it at this value.
    Fixed(f64),
    /// Estimates it.
    Free,
    /// Leaves it to the penalty or the search whether it is zero.
    Penalised,
}

impl Entry {
    /// The item does not measure the trait.
    pub const ZERO: Self = Self::Fixed(0.0);

    pub(crate) fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed(_))
    }

    pub(crate) fn free_if(free: bool) -> Self {
        if free { Self::Free } else { Self::ZERO }
    }
}

/// How many of a row's penalised loadings an item has to keep, so as to measure something: 1 or 0.
pub(crate) fn required_loadings(row: &[Entry]) -> usize {
    let has_no_other = row
        .iter()
        .all(|entry| matches!(*entry, Entry::Penalised | Entry::ZERO));
    usize::from(has_no_other && row.contains(&Entry::Penalised))
}

/// An [`Entry`] for each item and trait.
///
/// Rows stand for the items in order, or by name once they have [names](Self::with_names), as
/// those of a fit's pattern do. Two patterns are equal if their entries are.
///
/// ```
/// use sparse_mirt::models::{Entry, Pattern};
///
/// let confirmatory = Pattern::from_rows([[1, 0], [1, 0], [1, 1], [0, 1], [0, 1]])?;
/// assert_eq!(confirmatory.row(3), [Entry::ZERO, Entry::Free]);
///
/// // A general trait that every item measures, and two group traits to search for.
/// let bifactor = Pattern::from_fn(12, 3, |_, k| if k == 0 { Entry::Free } else { Entry::Penalised })?;
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pattern {
    traits: usize,
    entries: Vec<Entry>,
    names: Option<Vec<String>>,
    pub(crate) trait_names: Option<Arc<[String]>>,
    /// The (item, trait) places that a key reverses, for models that fix their slopes.
    pub(crate) reversed: BTreeSet<(usize, usize)>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.traits == other.traits && self.entries == other.entries
    }
}

impl Pattern {
    /// With `entry(item, trait)` in each place.
    ///
    /// # Errors
    ///
    /// If a size is 0 or past its [limit](crate::limits), or a fixed value is not finite.
    pub fn from_fn(
        items: usize,
        traits: usize,
        mut entry: impl FnMut(usize, usize) -> Entry,
    ) -> Result<Self> {
        check_count("items", items, limits::ITEMS)?;
        check_count("traits", traits, limits::TRAITS)?;
        let pattern = Self::build(items, traits, &mut entry);
        for entry in &pattern.entries {
            let sane = !matches!(entry, Entry::Fixed(value) if value.is_nan() || value.abs() > limits::MAGNITUDE);
            check_option(sane, "a fixed loading", "finite and within 1e6", entry)?;
        }
        Ok(pattern)
    }

    pub(crate) fn build(
        items: usize,
        traits: usize,
        mut entry: impl FnMut(usize, usize) -> Entry,
    ) -> Self {
        Self {
            traits,
            entries: (0..items * traits)
                .map(|at| entry(at / traits, at % traits))
                .collect(),
            names: None,
            trait_names: None,
            reversed: BTreeSet::new(),
        }
    }

    /// From a row for each item, with 1 for a free loading and 0 for a zero.
    ///
    /// # Errors
    ///
    /// If the rows differ in length, or as [`from_matrix`](Self::from_matrix).
    pub fn from_rows(rows: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self> {
        let rows: Vec<_> = rows.into_iter().collect();
        let traits = rows.first().map_or(0, |row| row.as_ref().len());
        rows.iter().try_for_each(|row| {
            check_shape(
                "entries in a row of the pattern",
                traits,
                row.as_ref().len(),
            )
        })?;
        Self::from_matrix(&DMatrix::from_fn(rows.len(), traits, |item, k| {
            f64::from(rows[item].as_ref()[k])
        }))
    }

    /// From an items-by-traits matrix, with 1 for a free loading and 0 for a zero.
    ///
    /// # Errors
    ///
    /// If it is empty or too large, or an entry is neither 0 nor 1.
    pub fn from_matrix(matrix: &DMatrix<f64>) -> Result<Self> {
        if let Some(at) = matrix
            .iter()
            .position(|&value| value != 0.0 && value != 1.0)
        {
            let (column, place) = (
                format!("trait {}", at / matrix.nrows() + 1),
                format!("row {} of the pattern", at % matrix.nrows() + 1),
            );
            return Err(Error::InvalidCell {
                column,
                place,
                value: matrix[at].to_string(),
                expected: "0 or 1",
            });
        }
        Self::from_loadings(matrix)
    }

    /// Free wherever these loadings are not zero.
    ///
    /// # Errors
    ///
    /// If the matrix is empty or too large.
    pub fn from_loadings(loadings: &DMatrix<f64>) -> Result<Self> {
        Self::from_fn(loadings.nrows(), loadings.ncols(), |item, k| {
            Entry::free_if(loadings[(item, k)] != 0.0)
        })
    }

    /// Names the rows, so that they are matched to items by name. Rows for other items are then
    /// ignored.
    ///
    /// # Errors
    ///
    /// Unless each item gets one name, and they all differ.
    pub fn with_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        check_shape("names of the pattern's rows", self.n_items(), names.len())?;
        let mut seen = BTreeSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::RepeatedName { name: name.clone() });
        }
        self.names = Some(names);
        Ok(self)
    }

    /// Names the columns, and so the traits of a fit.
    ///
    /// # Errors
    ///
    /// Unless there is one name for each trait, and they all differ.
    pub fn with_trait_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        self.trait_names = Some(checked_trait_names(names, self.traits)?);
        Ok(self)
    }

    /// With a row for each of these items, and a column for each of their traits.
    pub(crate) fn named_after(self, parameters: &Parameters) -> Self {
        let names = parameters.catalogue.names(0..parameters.n_items());
        Self {
            names: Some(names),
            trait_names: parameters.trait_names.clone(),
            ..self
        }
    }

    /// The number of rows.
    pub fn n_items(&self) -> usize {
        self.entries.len() / self.traits
    }

    /// The number of columns.
    pub fn n_traits(&self) -> usize {
        self.traits
    }

    /// One item's entries. There are none past the last item.
    pub fn row(&self, item: usize) -> &[Entry] {
        self.entries
            .chunks_exact(self.traits)
            .nth(item)
            .unwrap_or_default()
    }

    pub(crate) fn row_mut(&mut self, item: usize) -> &mut [Entry] {
        &mut self.entries[item * self.traits..][..self.traits]
    }

    pub(crate) fn column(&self, k: usize) -> impl Iterator<Item = Entry> + Clone {
        self.entries[k..].iter().step_by(self.traits).copied()
    }

    pub(crate) fn count(&self, counts: impl Fn(Entry) -> bool) -> usize {
        self.entries.iter().filter(|&&entry| counts(entry)).count()
    }

    /// The traits that are free on every item, as a bifactor model's general trait is.
    pub(crate) fn general_traits(&self) -> Vec<usize> {
        (0..self.traits)
            .filter(|&k| self.column(k).all(|entry| entry == Entry::Free))
            .collect()
    }

    /// The tiers that its zeros make, with the specific traits taken from the `eligible` ones.
    pub(crate) fn tiers(&self, eligible: impl Fn(usize) -> bool) -> Tiers {
        Tiers::find(
            self.n_items(),
            self.traits,
            |item, k| self.row(item)[k] != Entry::ZERO,
            eligible,
        )
    }

    /// The traits on which an item's loading is estimated.
    pub(crate) fn estimated(&self, item: usize) -> Vec<usize> {
        (0..self.traits)
            .filter(|&k| !self.row(item)[k].is_fixed())
            .collect()
    }

    /// This pattern with each penalised entry made free or zero.
    pub(crate) fn decided(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        let entry = |item: usize, k: usize| match self.row(item)[k] {
            Entry::Penalised => Entry::free_if(keep(item, k)),
            entry => entry,
        };
        Self {
            reversed: self.reversed.clone(),
            ..Self::build(self.n_items(), self.traits, entry)
        }
    }

    /// Sets the loadings that this pattern fixes.
    pub(crate) fn impose(&self, loadings: &mut DMatrix<f64>) {
        for (at, entry) in self.entries.iter().enumerate() {
            if let Entry::Fixed(value) = entry {
                loadings[(at / self.traits, at % self.traits)] = *value;
            }
        }
    }

    /// One row for each item of `responses`, in their order.
    pub(crate) fn matched(&self, responses: &Responses) -> Result<Self> {
        let rows: Vec<usize> = match &self.names {
            Some(names) => {
                let row_of: BTreeMap<&str, usize> =
                    names.iter().map(String::as_str).zip(0..).collect();
                let missing =
                    |name: &str| Error::parameters(format!("the pattern has no row for {name:?}"));
                let find = |name: &str| row_of.get(name).copied().ok_or_else(|| missing(name));
                responses
                    .items()
                    .iter()
                    .map(|item| find(item.name()))
                    .collect::<Result<_>>()?
            }
            None if self.n_items() == responses.original_items => (0..responses.n_items())
                .map(|item| responses.original_position(item))
                .collect(),
            None => {
                check_shape(
                    "rows of the pattern, one for each item",
                    responses.n_items(),
                    self.n_items(),
                )?;
                (0..self.n_items()).collect()
            }
        };
        let mut matched = Self::build(rows.len(), self.traits, |item, k| self.row(rows[item])[k]);
        for (item, &row) in rows.iter().enumerate() {
            let reversed = self.reversed.range((row, 0)..(row + 1, 0));
            matched.reversed.extend(reversed.map(|&(_, k)| (item, k)));
        }
        Ok(matched)
    }
}

/// From a table of 0 and 1, whose rows are matched by name if they have names. Its headings name
/// the traits.
#[cfg(feature = "csv")]
impl TryFrom<crate::data::NumberTable> for Pattern {
    type Error = Error;

    fn try_from(table: crate::data::NumberTable) -> Result<Self> {
        let pattern = Self::from_matrix(&table.values)?;
        // Columns with blank or repeated headings stay numbered.
        let is_named = table.columns.iter().all(|name| !name.is_empty());
        let pattern = pattern
            .clone()
            .with_trait_names(table.columns)
            .ok()
            .filter(|_| is_named)
            .unwrap_or(pattern);
        table
            .row_names
            .into_iter()
            .try_fold(pattern, Self::with_names)
    }
}
