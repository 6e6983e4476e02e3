//! Items that have other parameters in some groups.
//!
//! A group's own version of an item is a further item of the model, which only that group answers.
//! So the likelihood, and all that reads it, needs no other notion of a difference between groups.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Catalogue, Item, Match, Predictors, Responses};
use crate::{Note, Result};

/// Whose version of which item an item is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub of: String,
    pub group: String,
}

impl Item {
    /// The item's name and the group's, if this is one group's own version of an item.
    pub fn version_of(&self) -> Option<(&str, &str)> {
        let Version { of, group } = self.version.as_ref()?;
        Some((of, group))
    }

    pub(crate) fn version_for(&self, group: &str) -> Self {
        Self {
            name: format!("{} [{group}]", self.name),
            version: Some(Version {
                of: self.name.clone(),
                group: group.to_owned(),
            }),
            ..self.clone()
        }
    }
}

/// Finds the version that each group answers.
#[derive(Clone, Debug)]
pub(crate) struct Versions {
    catalogue: Arc<Catalogue>,
    /// For each group, the item that stands for each item. It is empty if they all stand for
    /// themselves.
    items: Vec<Vec<usize>>,
}

impl Versions {
    pub fn new(catalogue: &Arc<Catalogue>, predictors: &Predictors) -> Self {
        let groups = predictors.groups();
        let mut items = vec![Vec::new(); predictors.n_groups()];
        for (index, item) in catalogue.items.iter().enumerate() {
            if let Some((of, group)) = item.version_of()
                && let Ok(original) = catalogue.find(of)
                && let Some(group) = groups.iter().position(|name| name == group)
            {
                if items[group].is_empty() {
                    items[group].extend(0..catalogue.items.len());
                }
                items[group][original] = index;
            }
        }
        Self {
            catalogue: catalogue.clone(),
            items,
        }
    }

    pub fn item(&self, group: usize, item: usize) -> usize {
        self.items[group].get(item).copied().unwrap_or(item)
    }

    /// The items that a group answers, in the order of the originals.
    pub fn of_group(&self, group: usize) -> Vec<usize> {
        let items = self.catalogue.items.iter().enumerate();
        let originals = items.filter(|(_, item)| item.version.is_none());
        originals.map(|(item, _)| self.item(group, item)).collect()
    }

    /// The cell of a group's version for an answer with this code.
    pub fn cell(&self, group: usize, found: Match) -> Match {
        if self.items[group].is_empty() {
            return found;
        }
        let item = self.catalogue.item_of(found.cell);
        match self.item(group, item) {
            version if version == item => found,
            version => self.catalogue.nearest(version, found.code),
        }
    }
}

impl Responses {
    /// The same answers as cells of a model's items, with a note on those that moved to a nearest
    /// category.
    pub(crate) fn translated(&self, model: &Arc<Catalogue>) -> Result<Cow<'_, Self>> {
        self.described(model, &Predictors::default())
    }

    /// The responses as a model with these items and predictors reads them: each person has a
    /// background, and each answer is a cell of the item's version for that person's group.
    pub(crate) fn described(
        &self,
        model: &Arc<Catalogue>,
        predictors: &Predictors,
    ) -> Result<Cow<'_, Self>> {
        let described = self.with_backgrounds(predictors)?;
        if self.catalogue == *model {
            return Ok(described);
        }
        let versions = Versions::new(model, predictors);
        Ok(Cow::Owned(described.into_owned().in_versions(&versions)?))
    }

    /// Answers to these `items` alone, as cells of a catalogue that has just them, in this order.
    pub(crate) fn renumbered(mut self, items: &[usize], catalogue: &Arc<Catalogue>) -> Self {
        let mut cell_of = vec![0; self.catalogue.n_cells()];
        for (place, &item) in items.iter().enumerate() {
            for (old, new) in self.catalogue.cells(item).zip(catalogue.cells(place)) {
                cell_of[old] = new as u32;
            }
        }
        let mut cells: Vec<u32> = self
            .cells
            .iter()
            .map(|&cell| cell_of[cell as usize])
            .collect();
        for &[start, end] in self.starts.array_windows() {
            cells[start..end].sort_unstable();
        }
        self.catalogue = catalogue.clone();
        self.cells = Arc::new(cells);
        self
    }

    /// [`described`](Self::described), for persons who have their backgrounds.
    pub(crate) fn in_versions(mut self, versions: &Versions) -> Result<Self> {
        let matches = self.matches(&versions.catalogue)?;
        let mut cells = Vec::with_capacity(self.n_answers());
        let mut has_moved = vec![false; versions.catalogue.items.len()];
        for person in 0..self.n_persons() {
            let group = self.background(person).group;
            let first = cells.len();
            for &cell in self.row(person) {
                let found = versions.cell(group, matches[cell as usize]);
                if found.is_nearest {
                    has_moved[versions.catalogue.item_of(found.cell)] = true;
                }
                cells.push(found.cell);
            }
            cells[first..].sort_unstable();
        }
        self.catalogue = versions.catalogue.clone();
        self.cells = Arc::new(cells);
        self.layout = None;
        self.original_items = self.n_items();
        let moved = (0..has_moved.len()).filter(|&item| has_moved[item]);
        let items = self.catalogue.names(moved);
        self.notes
            .extend((!items.is_empty()).then_some(Note::NearestCategories { items }));
        Ok(self)
    }
}
