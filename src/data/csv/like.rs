//! What a file that is read like a model lacks, and what it has besides.

use std::collections::BTreeSet;

use super::cell::{Cell, clean, plain};
use super::plan::all_positions;
use super::table::Table;
use super::{CsvReader, names};
use crate::data::Item;
use crate::{Error, Note, Result, limits};

/// The model's items that a file lacks, and the file's names that could be theirs.
pub struct Mismatch<'a> {
    absent: Vec<&'a Item>,
    strangers: Vec<usize>,
    names: &'a [String],
}

impl<'a> Mismatch<'a> {
    /// `left` are the places of the names that are left out.
    pub fn new(options: &'a CsvReader, names: &'a [String], left: &[usize]) -> Result<Self> {
        let present = BTreeSet::from_iter(names);
        let absent: Vec<&Item> = options
            .model_items
            .values()
            .filter(|item| !present.contains(&item.name))
            .collect();
        let excluded = all_positions(&options.excluded, names)?;
        let strangers = left
            .iter()
            .copied()
            .filter(|at| !absent.is_empty() && !excluded.contains(at))
            .collect();
        Ok(Self {
            absent,
            strangers,
            names,
        })
    }

    /// Refuses a column of a wide file that has an absent item's answers, or nearly its name.
    pub fn check_columns(&self, table: &Table) -> Result<()> {
        if self.strangers.is_empty() {
            return Ok(());
        }
        let mut values = vec![BTreeSet::new(); self.names.len()];
        table.for_each(|record| {
            for &column in &self.strangers {
                if values[column].len() <= limits::CATEGORIES && plain(&record[column]) != Cell::Gap
                {
                    values[column].insert(clean(&record[column]).to_owned());
                }
            }
            Ok(())
        })?;
        // The rest may be codes for "missing".
        self.check(|column| {
            let answers = values[column]
                .iter()
                .filter(|value| self.absent.iter().any(|item| is_answer(item, value)));
            2 * answers.count() >= values[column].len().max(1)
        })
    }

    /// Refuses a name that is nearly an absent item's, or that has answers and is not known for
    /// something else.
    pub fn check(&self, has_answers: impl Fn(usize) -> bool) -> Result<()> {
        let absent: BTreeSet<String> = self
            .absent
            .iter()
            .map(|item| names::simplified(&item.name))
            .collect();
        let is_item = |&&at: &&usize| {
            let name = &self.names[at];
            let kinds = [
                names::is_fact,
                names::is_perhaps_fact,
                names::is_total,
                names::is_timer,
                names::is_bookkeeping,
            ];
            absent.contains(&names::simplified(name))
                || (!kinds.iter().any(|is_kind| is_kind(name)) && has_answers(at))
        };
        let reason = "the model has no such item, but it could be one of the model's that the file lacks; \
                      give it the model's name, or exclude it";
        match self.strangers.iter().find(is_item) {
            Some(&at) => Err(Error::AmbiguousColumn {
                column: self.names[at].clone(),
                reason,
            }),
            None => Ok(()),
        }
    }

    /// Names the absent items, if something that was left out might yet be one of them.
    pub fn note(&self) -> Option<Note> {
        let columns = self.absent.iter().map(|item| item.name.clone()).collect();
        let reason = "in the model, but not in the file";
        (!self.strangers.is_empty()).then_some(Note::SkippedColumns { columns, reason })
    }
}

fn is_answer(item: &Item, value: &str) -> bool {
    match (item.levels(), plain(value)) {
        (Some(_), _) => item.scale.code_of(value).is_some(),
        (None, Cell::Code(code)) => item
            .scale
            .codes()
            .or(item.span())
            .is_some_and(|codes| codes.contains(&code)),
        (None, _) => false,
    }
}
