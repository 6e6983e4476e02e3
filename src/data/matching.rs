//! Finds a model's category for each answer: items by name, labels by their text, and then codes.

use std::cell::LazyCell;

use super::scale::label_key;
use super::{Catalogue, Item, Responses};
use crate::{Error, Result};

/// The cell that stands for an answer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Match {
    pub cell: u32,
    /// The answer, as the model codes it.
    pub code: i32,
    /// Whether the item has no category for the answer, so that its nearest one stands in.
    pub is_nearest: bool,
}

impl Catalogue {
    /// The cell for a code of the item's scale. A code off the scale is refused.
    pub fn cell(&self, item: usize, code: i32) -> Result<Match> {
        let Item { name, codes, .. } = self.get(item)?;
        match self.nearest(item, code) {
            found if !found.is_nearest || self.is_on_scale(item, code) => Ok(found),
            _ => Err(Error::UnknownCode {
                item: name.clone(),
                code,
                known: codes.clone(),
            }),
        }
    }

    /// The cell of a calibrated item's closest code. Of two, it is the lower.
    pub(super) fn nearest(&self, item: usize, code: i32) -> Match {
        let codes = &self.items[item].codes;
        let category = (0..codes.len())
            .min_by_key(|&category| codes[category].abs_diff(code))
            .unwrap_or(0);
        Match {
            cell: (self.cells(item).start + category) as u32,
            code,
            is_nearest: codes.get(category) != Some(&code),
        }
    }

    /// Whether a code that an item lacks could be an answer to it.
    ///
    /// Unless the scale was stated, the items that span this one's codes show it.
    fn is_on_scale(&self, item: usize, code: i32) -> bool {
        let own = &self.items[item];
        if let Some(codes) = own.scale.codes() {
            return codes.contains(&code);
        }
        let Some(span) = own.span() else { return false };
        let covers = |other: &&Item| {
            other
                .span()
                .is_some_and(|wide| wide.start() <= span.start() && span.end() <= wide.end())
        };
        let peers = self.items.iter().filter(covers);
        let with_code = peers
            .clone()
            .filter(|peer| peer.codes.contains(&code))
            .count();
        if own.codes.len() > 2 || span.contains(&code) {
            return with_code > 0;
        }
        // Two codes are usually all that there is, even beside partial-credit items.
        let is_next = own.codes.iter().any(|known| known.abs_diff(code) == 1);
        is_next && 2 * with_code > peers.count()
    }

    /// The code, in an item that has no levels, of the level in this place from 1.
    ///
    /// It is that place if the item's scale runs from 1 to the number of levels, or else the number
    /// among the level's labels. Where both readings fit and they differ, it is refused.
    fn code_of_level(&self, item: usize, levels: &[Vec<String>], place: i32) -> Result<i32> {
        let level = &levels[place as usize - 1];
        let numbers_fit = levels
            .iter()
            .all(|level| number_of(level).is_some_and(|code| self.cell(item, code).is_ok()));
        let found = match (
            self.runs_from_one_to(item, levels.len() as i32),
            number_of(level),
        ) {
            (true, Some(code)) if numbers_fit && code != place => None,
            (true, _) => Some(place),
            (false, code) => code,
        };
        let Item { name, codes, .. } = &self.items[item];
        found.ok_or_else(|| Error::UnknownLabel {
            item: name.clone(),
            label: level.join(" = "),
            known: codes.iter().map(i32::to_string).collect(),
        })
    }

    fn runs_from_one_to(&self, item: usize, last: i32) -> bool {
        let own = &self.items[item];
        let is_within = own
            .scale
            .codes()
            .or(own.span())
            .is_some_and(|span| 1 <= *span.start() && *span.end() <= last);
        is_within
            && [1, last]
                .into_iter()
                .all(|end| self.cell(item, end).is_ok())
    }
}

/// The one whole number among a level's labels.
fn number_of(level: &[String]) -> Option<i32> {
    let mut numbers = level
        .iter()
        .filter_map(|label| label_key(label).parse().ok());
    numbers
        .next()
        .filter(|&first| numbers.all(|other| other == first))
}

impl Responses {
    /// For each cell here, its match among a model's items.
    pub(crate) fn matches(&self, model: &Catalogue) -> Result<Vec<Match>> {
        if let Some(fact) = self
            .facts
            .iter()
            .find(|fact| model.find(fact.name()).is_ok())
        {
            let reason = "the model has such an item, but it was not read as one; \
                          read the file with `like` and the model's items";
            return Err(Error::AmbiguousColumn {
                column: fact.name().to_owned(),
                reason,
            });
        }
        // A fit leaves out the codes that only rows of no weight have, and those rows still get
        // scores.
        let counts = LazyCell::new(|| self.counts());
        let mut matches = Vec::with_capacity(self.catalogue.n_cells());
        for item in self.items().iter().filter(|item| !item.codes.is_empty()) {
            let index = model.find(&item.name)?;
            for &code in &item.codes {
                let code = self.code_in(model, index, item, code)?;
                matches.push(match model.cell(index, code) {
                    Err(_) if counts[matches.len()] == 0.0 => model.nearest(index, code),
                    found => found?,
                });
            }
        }
        Ok(matches)
    }

    /// The code that a model's item has for what was read here as `code`.
    fn code_in(&self, model: &Catalogue, index: usize, own: &Item, code: i32) -> Result<i32> {
        let known = &model.items[index];
        let labels = match (known.scale.levels(), own.scale.levels()) {
            (Some(_), Some(levels)) => levels[code as usize - 1].clone(),
            // Nothing says that a file numbers the levels as the model does.
            (Some(_), None) if self.is_from_file => vec![code.to_string()],
            (None, Some(levels)) => return model.code_of_level(index, levels, code),
            _ => return Ok(code),
        };
        let mut codes: Vec<i32> = labels
            .iter()
            .filter_map(|label| known.scale.code_of(label))
            .collect();
        codes.dedup();
        match codes[..] {
            [code] => Ok(code),
            _ => Err(Error::UnknownLabel {
                item: own.name.clone(),
                label: labels.join(" = "),
                known: known
                    .levels()
                    .unwrap_or_default()
                    .iter()
                    .map(|level| level.join(" = "))
                    .collect(),
            }),
        }
    }
}
