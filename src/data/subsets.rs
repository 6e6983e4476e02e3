//! New tables made from an old one.

use std::borrow::Cow;
use std::sync::Arc;

use rand::seq::SliceRandom;

use super::{Builder, Catalogue, Fact, Responses};
use crate::error::{check_index, check_option};
use crate::{Note, Result, kernel};

impl Responses {
    /// Only the named items, in the order given.
    ///
    /// # Errors
    ///
    /// If a name is unknown or repeated, or there is none.
    pub fn select_items(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let items = names
            .into_iter()
            .map(|name| self.catalogue.find(name.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        self.rebuild(&self.everyone(), &items, &[])
    }

    /// Only these rows, in the order given. A row may be repeated.
    ///
    /// # Errors
    ///
    /// If an index is past the last row, or there is none.
    pub fn select_persons(&self, persons: impl IntoIterator<Item = usize>) -> Result<Self> {
        let persons: Vec<usize> = persons.into_iter().collect();
        for &person in &persons {
            check_index("person", person, self.n_persons())?;
        }
        self.rebuild(&persons, &self.every_item(), &[])
    }

    /// Turns these codes into gaps.
    ///
    /// # Errors
    ///
    /// If no answer is left to work on.
    pub fn with_missing(&self, codes: &[i32]) -> Result<Self> {
        let mut kept = self.rebuild(&self.everyone(), &self.every_item(), codes)?;
        let cells = self.n_answers() - kept.n_answers();
        kept.notes
            .extend((cells > 0).then_some(Note::DeclaredMissing { cells }));
        Ok(kept)
    }

    /// Drops the items that everyone answered alike or nobody answered, and notes them.
    ///
    /// A [`Pattern`](crate::models::Pattern) made for all the items still applies: it skips the
    /// rows of those that were dropped.
    ///
    /// # Errors
    ///
    /// If every item is constant.
    pub fn drop_constant_items(&self) -> Result<Self> {
        let constant = self.constant_items();
        let varying: Vec<usize> = (0..self.n_items())
            .filter(|item| constant.binary_search(item).is_err())
            .collect();
        let mut kept = self.rebuild(&self.everyone(), &varying, &[])?;
        if !constant.is_empty() {
            kept.notes.push(Note::DroppedItems {
                items: self.catalogue.names(constant.iter().copied()),
            });
            kept.layout = Some(
                varying
                    .iter()
                    .map(|&item| self.original_position(item))
                    .collect(),
            );
            kept.original_items = self.original_items;
        }
        Ok(kept)
    }

    /// Splits the persons at random into a part to fit and a held-out part with this share of them.
    ///
    /// # Errors
    ///
    /// If the share is not between 0 and 1, or a part would be empty.
    pub fn split(&self, held_out: f64, seed: u64) -> Result<(Self, Self)> {
        check_option(
            held_out > 0.0 && held_out < 1.0,
            "the held-out share",
            "between 0 and 1",
            held_out,
        )?;
        let mut persons = self.everyone();
        persons.shuffle(&mut kernel::stream(seed, 0));
        let (test, train) =
            persons.split_at_mut((held_out * self.n_persons() as f64).round() as usize);
        test.sort_unstable();
        train.sort_unstable();
        Ok((
            self.select_persons(train.iter().copied())?,
            self.select_persons(test.iter().copied())?,
        ))
    }

    /// Where an item stood before constant items were dropped.
    pub(crate) fn original_position(&self, item: usize) -> usize {
        self.layout.as_ref().map_or(item, |layout| layout[item])
    }

    /// Only the persons who count: those with an answer and a weight.
    pub(crate) fn counted(&self) -> Result<Cow<'_, Self>> {
        let counts = |&person: &usize| !self.row(person).is_empty() && self.weights[person] > 0.0;
        let persons: Vec<usize> = (0..self.n_persons()).filter(counts).collect();
        if persons.len() == self.n_persons() {
            return Ok(Cow::Borrowed(self));
        }
        Ok(Cow::Owned(self.rebuild(
            &persons,
            &self.every_item(),
            &[],
        )?))
    }

    /// One row for each different background and set of answers, which counts all who had them.
    ///
    /// Rows with sampling weights stay apart, since their variances do not add up as counts' do.
    pub(crate) fn merged(&self) -> Self {
        if self.has_sampling_weights() {
            return self.answers_only();
        }
        let compare = |&a: &usize, &b: &usize| {
            let by_background = self.background(a).order(self.background(b));
            by_background.then_with(|| self.row(a).cmp(self.row(b)))
        };
        let mut order = self.everyone();
        order.sort_by(compare);
        let mut firsts = Vec::new();
        let mut weights = Vec::new();
        for alike in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            firsts.push(alike[0]);
            weights.push(alike.iter().map(|&person| self.weights[person]).sum());
        }
        Self {
            weights,
            ..self.rows_only(&firsts)
        }
    }

    /// These rows as they are, as cells of the same items, but without ids and facts.
    pub(crate) fn rows_only(&self, persons: &[usize]) -> Self {
        let mut starts = vec![0];
        let mut cells = Vec::new();
        for &person in persons {
            cells.extend(self.row(person));
            starts.push(cells.len());
        }
        let select = |values: &Vec<f64>| persons.iter().map(|&person| values[person]).collect();
        Self {
            catalogue: self.catalogue.clone(),
            starts: Arc::new(starts),
            cells: Arc::new(cells),
            weights: select(&self.weights),
            sampling_weights: self.sampling_weights.as_ref().map(select),
            ids: None,
            facts: Vec::new(),
            backgrounds: Arc::new(self.backgrounds.select(persons)),
            notes: self.notes.clone(),
            layout: self.layout.clone(),
            ..*self
        }
    }

    /// Every row's answers to these items, which are in rising order and keep all their codes.
    pub(crate) fn of_items(&self, items: &[usize]) -> Result<Self> {
        let catalogue = Catalogue::new(
            items
                .iter()
                .map(|&item| self.items()[item].clone())
                .collect(),
        )?;
        let mut cell_of = vec![None; self.catalogue.n_cells()];
        for (old, new) in items
            .iter()
            .flat_map(|&item| self.catalogue.cells(item))
            .zip(0..)
        {
            cell_of[old] = Some(new);
        }
        let mut starts = vec![0];
        let mut cells = Vec::new();
        for (row, _) in self.rows() {
            cells.extend(row.iter().filter_map(|&cell| cell_of[cell as usize]));
            starts.push(cells.len());
        }
        Ok(Self {
            catalogue: Arc::new(catalogue),
            starts: Arc::new(starts),
            cells: Arc::new(cells),
            layout: None,
            original_items: items.len(),
            ..self.answers_only()
        })
    }

    /// Unweighted rows with the same gaps, and with `category(person, item)` for each answer.
    pub(crate) fn redrawn(mut self, mut category: impl FnMut(usize, usize) -> usize) -> Self {
        let cells = Arc::make_mut(&mut self.cells);
        for (person, &[start, end]) in self.starts.array_windows().enumerate() {
            for cell in &mut cells[start..end] {
                let item = self.catalogue.item_of(*cell);
                *cell = (self.catalogue.cells(item).start + category(person, item)) as u32;
            }
        }
        let ones = vec![1.0; self.n_persons()];
        self.counted_as(ones)
    }

    /// The same table without the persons' ids and facts. It shares its answers with this one.
    pub(crate) fn answers_only(&self) -> Self {
        Self {
            catalogue: self.catalogue.clone(),
            starts: self.starts.clone(),
            cells: self.cells.clone(),
            weights: self.weights.clone(),
            sampling_weights: self.sampling_weights.clone(),
            ids: None,
            facts: Vec::new(),
            backgrounds: self.backgrounds.clone(),
            notes: self.notes.clone(),
            layout: self.layout.clone(),
            ..*self
        }
    }

    fn everyone(&self) -> Vec<usize> {
        (0..self.n_persons()).collect()
    }

    fn every_item(&self) -> Vec<usize> {
        (0..self.n_items()).collect()
    }

    fn rebuild(&self, persons: &[usize], items: &[usize], missing: &[i32]) -> Result<Self> {
        let mut builder = Builder::new(self.n_items());
        for &person in persons {
            self.answers(person)
                .filter(|(_, code)| !missing.contains(code))
                .for_each(|(item, code)| builder.push(item, code));
            builder.end_person()?;
        }
        let weights = persons
            .iter()
            .map(|&person| self.weights()[person])
            .collect();
        let mut rebuilt = builder
            .finish(items.iter().map(|&item| (item, self.items()[item].clone())))?
            .weighted_like(self, weights);
        rebuilt.ids = self
            .ids
            .as_ref()
            .map(|ids| persons.iter().map(|&person| ids[person].clone()).collect());
        let selected = |fact: &Fact| fact.select(persons.iter().copied().map(Some));
        rebuilt.facts = self.facts.iter().map(selected).collect();
        rebuilt.notes = self.notes.clone();
        rebuilt.trusted = self.trusted;
        rebuilt.is_from_file = self.is_from_file;
        if items == self.every_item() {
            (rebuilt.layout, rebuilt.original_items) = (self.layout.clone(), self.original_items);
        }
        Ok(rebuilt)
    }
}
