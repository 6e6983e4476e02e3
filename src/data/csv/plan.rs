//! The reader's options, applied to the names that one file has.

use super::cell::{Cell, Coder};
use super::table::position;
use super::{Columns, CsvReader};
use crate::data::Scale;
use crate::{Note, Result};

/// What the user has said about whether a column is an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// It is one.
    Named,
    /// It is one unless it plainly holds something else, as a prefix also catches free text and
    /// totals.
    Matched,
    /// Nothing, so its name and contents decide.
    Open,
    /// It is none.
    Left,
}

/// The choice and the coding of each column.
#[derive(Debug)]
pub struct Plan {
    pub choices: Vec<Choice>,
    /// Whether a scale or levels were given for the column in particular.
    pub has_own_scale: Vec<bool>,
    /// The columns that may be items, in the order in which they will be.
    pub candidates: Vec<usize>,
    /// One for each different scale, and each column's place among them.
    coders: Vec<Coder>,
    coder_of: Vec<usize>,
}

impl Plan {
    pub fn new(options: &CsvReader, names: &[String]) -> Result<Self> {
        let mut candidates = options
            .items
            .iter()
            .map(|name| position(names, name))
            .collect::<Result<Vec<_>>>()?;
        let by_model =
            (0..names.len()).filter(|&column| options.model_items.contains_key(&names[column]));
        let is_open =
            candidates.is_empty() && options.selected.is_empty() && options.model_items.is_empty();
        let mut choices = vec![if is_open { Choice::Open } else { Choice::Left }; names.len()];
        for column in all_positions(&options.selected, names)? {
            choices[column] = Choice::Matched;
        }
        let scaled = || options.own_scales.iter().flat_map(|(groups, _)| groups);
        let mut has_own_scale = vec![false; names.len()];
        for column in all_positions(scaled(), names)? {
            has_own_scale[column] = true;
            if is_open {
                choices[column] = Choice::Matched;
            }
        }
        let mut by_name = all_positions(
            options
                .selected
                .iter()
                .chain(scaled())
                .filter(|one| one.is_name()),
            names,
        )?;
        by_name.retain(|&column| choices[column] == Choice::Matched);
        for column in candidates.iter().copied().chain(by_model).chain(by_name) {
            choices[column] = Choice::Named;
        }
        for column in all_positions(&options.excluded, names)? {
            choices[column] = Choice::Left;
        }
        let listed = candidates.clone();
        candidates.extend((0..names.len()).filter(|column| !listed.contains(column)));
        candidates.retain(|&column| choices[column] != Choice::Left);

        let mut plan = Self {
            choices,
            has_own_scale,
            candidates,
            coders: Vec::new(),
            coder_of: Vec::new(),
        };
        for scale in scales(options, names)? {
            let known = plan.coders.iter().position(|coder| coder.scale == *scale);
            plan.coder_of.push(known.unwrap_or(plan.coders.len()));
            if known.is_none() {
                plan.coders
                    .push(Coder::new(&options.missing, scale.clone())?);
            }
        }
        Ok(plan)
    }

    pub fn coder(&self, column: usize) -> &Coder {
        &self.coders[self.coder_of[column]]
    }

    /// Reads a cell, and counts it if it is declared missing.
    #[inline]
    pub fn read(&mut self, column: usize, text: &str) -> Cell {
        self.coders[self.coder_of[column]].read(text)
    }

    /// What was declared missing, and how labels were coded.
    pub fn notes(&self) -> Vec<Note> {
        let cells = self.coders.iter().map(|coder| coder.declared_gaps).sum();
        let mut notes = Vec::from_iter((cells > 0).then_some(Note::DeclaredMissing { cells }));
        for levels in self.coders.iter().filter_map(|coder| coder.scale.levels()) {
            notes.push(Note::Recoded {
                levels: levels.iter().map(|level| level.join(" = ")).collect(),
            });
        }
        notes
    }
}

pub fn all_positions<'a>(
    groups: impl IntoIterator<Item = &'a Columns>,
    names: &[String],
) -> Result<Vec<usize>> {
    Ok(groups
        .into_iter()
        .map(|columns| columns.positions(names))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// Each column's scale: the last that was given for it, or else the model's, or else the one for
/// all.
fn scales<'a>(options: &'a CsvReader, names: &[String]) -> Result<Vec<&'a Scale>> {
    let of_model = |name: &String| {
        options
            .model_items
            .get(name)
            .map(|item| &item.scale)
            .filter(|scale| **scale != Scale::Unstated)
    };
    let mut scales: Vec<&Scale> = names
        .iter()
        .map(|name| of_model(name).unwrap_or(&options.scale))
        .collect();
    for (groups, scale) in &options.own_scales {
        for column in all_positions(groups, names)? {
            scales[column] = scale;
        }
    }
    Ok(scales)
}
