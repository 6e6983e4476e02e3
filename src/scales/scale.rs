//! One scale.

use std::sync::Arc;

use crate::Parameters;
use crate::data::Match;

/// An item of a [`Scale`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScaleItem {
    /// Its index in the fit.
    pub index: usize,
    /// Whether it is turned, so that its lowest code counts as its highest.
    pub is_reversed: bool,
    /// The sum of its lowest and its highest possible code.
    pub(super) ends: i64,
}

impl ScaleItem {
    pub(super) fn score(&self, code: i32) -> i64 {
        if self.is_reversed {
            self.ends - i64::from(code)
        } else {
            code.into()
        }
    }
}

/// Items whose codes are added up.
#[derive(Clone, Debug)]
pub struct Scale {
    pub(super) name: String,
    /// By rising index.
    pub(super) items: Vec<ScaleItem>,
    pub(super) main_trait: usize,
    pub(super) model: Arc<Parameters>,
    /// The general traits, if the model is a bifactor or two-tier one.
    pub(super) general: Vec<usize>,
}

impl Scale {
    /// Its name in the key, or else that of its trait.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its items, in the fit's order.
    pub fn items(&self) -> &[ScaleItem] {
        &self.items
    }

    /// The trait that it measures most.
    pub fn main_trait(&self) -> usize {
        self.main_trait
    }

    pub(super) fn indices(&self) -> Vec<usize> {
        self.items.iter().map(|item| item.index).collect()
    }

    /// What each of an item's categories adds above the least of them, and that least score.
    pub(super) fn steps(&self, item: &ScaleItem) -> (Vec<i64>, i64) {
        let codes = self.model.items()[item.index].codes().iter();
        let scores = codes.map(|&code| item.score(code));
        let least = scores.clone().min().unwrap_or(0);
        (scores.map(|score| score - least).collect(), least)
    }

    /// For each of these answers that is to one of its items, that item's place in it and the score.
    pub(super) fn scores_of(&self, answers: &[Match]) -> Vec<Option<(usize, i64)>> {
        let score = |answer: &Match| {
            let index = self.model.catalogue.item_of(answer.cell);
            let place = self
                .items
                .binary_search_by_key(&index, |item| item.index)
                .ok()?;
            Some((place, self.items[place].score(answer.code)))
        };
        answers.iter().map(score).collect()
    }
}
