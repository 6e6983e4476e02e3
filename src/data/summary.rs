//! What was loaded, at a glance.

use std::fmt;

use super::{Item, Responses};
use crate::Note;

/// Persons, items, counts for each category, and all that was dropped or recoded. It prints as a
/// table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of rows.
    pub persons: usize,
    /// The items, with their codes.
    pub items: Vec<Item>,
    /// For each item, the weighted number of answers with each of its codes.
    pub counts: Vec<Vec<f64>>,
    /// The share of cells that are gaps.
    pub missing: f64,
    /// What was dropped or recoded, and what else to know before fitting.
    pub notes: Vec<Note>,
}

impl Responses {
    /// Counts what is in the table.
    pub fn summary(&self) -> Summary {
        let counts = self.counts_with(self.weights());
        Summary {
            persons: self.n_persons(),
            items: self.items().to_vec(),
            counts: (0..self.n_items())
                .map(|item| counts[self.catalogue.cells(item)].to_vec())
                .collect(),
            missing: 1.0
                - self.n_answers() as f64 / (self.n_persons() as f64 * self.n_items() as f64),
            notes: self.all_notes(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} persons, {} items, {:.1}% missing",
            self.persons,
            self.items.len(),
            100.0 * self.missing
        )?;
        let width = crate::text::name_width(self.items.iter().map(Item::name));
        writeln!(f, "{:width$}  code: count", "item")?;
        for (item, counts) in self.items.iter().zip(&self.counts) {
            write!(f, "{:width$}", crate::text::one_line(&item.name))?;
            item.codes
                .iter()
                .zip(counts)
                .try_for_each(|(code, count)| write!(f, "  {code}: {count:<5.0}"))?;
            writeln!(f)?;
        }
        crate::text::write_notes(f, &self.notes, &[])
    }
}
