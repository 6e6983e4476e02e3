//! Collects answers one at a time, for every source of responses.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Catalogue, Item, Responses, Scale};
use crate::error::{check_count, check_limit};
use crate::{Error, Result, limits};

/// Answers by person. Until `finish`, an answer is its column and the place of its code there.
#[derive(Debug)]
pub(crate) struct Builder {
    /// Each column's codes in order of appearance, stopping one past the limit.
    codes: Vec<Vec<i32>>,
    /// The place, plus one, of each small code in each column: a search would mispredict its
    /// branch.
    places: Vec<[u8; 16]>,
    starts: Vec<usize>,
    answers: Vec<u32>,
}

impl Builder {
    pub fn new(columns: usize) -> Self {
        Self {
            codes: vec![Vec::new(); columns],
            places: vec![[0; 16]; columns],
            starts: vec![0],
            answers: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, column: usize, code: i32) {
        let place = match self.places[column].get(code as usize) {
            Some(&place) if place > 0 => usize::from(place - 1),
            _ => self.find_or_add(column, code),
        };
        self.answers.push((column << 8 | place) as u32);
    }

    fn find_or_add(&mut self, column: usize, code: i32) -> usize {
        let codes = &mut self.codes[column];
        let place = codes
            .iter()
            .position(|&known| known == code)
            .unwrap_or_else(|| {
                if codes.len() <= limits::CATEGORIES {
                    codes.push(code);
                }
                codes.len() - 1
            });
        if let Some(slot) = self.places[column].get_mut(code as usize) {
            *slot = place as u8 + 1;
        }
        place
    }

    pub fn end_person(&mut self) -> Result<()> {
        self.starts.push(self.answers.len());
        check_limit("answers", self.answers.len(), limits::ANSWERS)?;
        check_limit("persons", self.n_persons(), limits::PERSONS)
    }

    pub fn n_persons(&self) -> usize {
        self.starts.len() - 1
    }

    /// The different codes in a column, up to one past the limit.
    pub fn codes(&self, column: usize) -> &[i32] {
        &self.codes[column]
    }

    /// A person's answers so far, as (column, code).
    #[cfg(feature = "csv")]
    pub fn answers(&self, person: usize) -> impl Iterator<Item = (usize, i32)> {
        let answers = self.answers[self.starts[person]..self.starts[person + 1]].iter();
        answers
            .map(|&answer| answer as usize)
            .map(|answer| (answer >> 8, self.codes[answer >> 8][answer & 255]))
    }

    /// Makes responses in which each column has the name and the scale of one of these items.
    pub fn finish_as(self, items: &[Item]) -> Result<Responses> {
        self.finish(items.iter().cloned().enumerate())
    }

    /// Makes responses in which each column has one of these names.
    pub fn finish_named(self, names: impl IntoIterator<Item = String>) -> Result<Responses> {
        self.finish(
            names
                .into_iter()
                .map(|name| Item::new(name, Vec::new()))
                .enumerate(),
        )
    }

    /// Makes responses of these columns, in their order, and drops the others. Each item gets its
    /// column's codes.
    pub fn finish(mut self, columns: impl IntoIterator<Item = (usize, Item)>) -> Result<Responses> {
        const DROPPED: u32 = u32::MAX;
        check_count("persons", self.n_persons(), limits::PERSONS)?;
        let mut cell_of = vec![[DROPPED; limits::CATEGORIES + 1]; self.codes.len()];
        let (mut items, mut first_cell) = (Vec::new(), 0);
        for (column, item) in columns {
            if self.codes(column).len() > limits::CATEGORIES {
                let advice =
                    "if it is not an item, exclude it and any like it, as by a prefix or a range";
                return Err(Error::TooManyCategories {
                    item: item.name,
                    limit: limits::CATEGORIES,
                    advice,
                });
            }
            let mut codes = self.codes[column].clone();
            codes.sort_unstable();
            for (cell, code) in cell_of[column].iter_mut().zip(&self.codes[column]) {
                *cell = (first_cell + codes.partition_point(|other| other < code)) as u32;
            }
            first_cell += codes.len();
            items.push(Item { codes, ..item });
        }
        let catalogue = Arc::new(Catalogue::new(items)?);

        // In place, since a million persons' answers are most of the memory that a fit needs.
        let (mut read, mut kept) = (0, 0);
        for end in &mut self.starts[1..] {
            let start = kept;
            for at in read..*end {
                let answer = self.answers[at] as usize;
                let cell = cell_of[answer >> 8][answer & 255];
                self.answers[kept] = cell;
                kept += usize::from(cell != DROPPED);
            }
            self.answers[start..kept].sort_unstable();
            (read, *end) = (*end, kept);
        }
        self.answers.truncate(kept);
        self.answers.shrink_to_fit();
        Ok(Responses {
            weights: vec![1.0; self.n_persons()],
            sampling_weights: None,
            original_items: catalogue.items.len(),
            catalogue,
            starts: Arc::new(self.starts),
            cells: Arc::new(self.answers),
            ids: None,
            facts: Vec::new(),
            backgrounds: Arc::default(),
            notes: Vec::new(),
            trusted: false,
            is_from_file: false,
            layout: None,
        })
    }
}

/// Numbers names in order of first appearance.
#[derive(Debug, Default)]
pub(super) struct Names {
    numbers: HashMap<String, u32>,
    pub names: Vec<String>,
    last: u32,
}

impl Names {
    pub fn number(&mut self, name: &str) -> u32 {
        // A log often has one person's answers, or one item's, in a row.
        if self
            .names
            .get(self.last as usize)
            .is_none_or(|last| last != name)
        {
            self.last = self
                .numbers
                .get(name)
                .copied()
                .unwrap_or_else(|| self.add(name));
        }
        self.last
    }

    fn add(&mut self, name: &str) -> u32 {
        let number = self.names.len() as u32;
        self.names.push(name.to_owned());
        self.numbers.insert(name.to_owned(), number);
        number
    }
}

/// (person, item, code) triples in any order.
#[derive(Debug, Default)]
pub(crate) struct Triples {
    persons: Names,
    items: Names,
    answers: Vec<(u32, u32, i32)>,
}

impl Triples {
    /// For these items, whose numbers are then known.
    #[cfg(feature = "csv")]
    pub(super) fn of_items(items: Names) -> Self {
        Self {
            items,
            ..Self::default()
        }
    }

    pub fn item_number(&mut self, name: &str) -> u32 {
        self.items.number(name)
    }

    pub fn push(&mut self, person: &str, item: u32, code: Option<i32>) -> Result<()> {
        let person = self.persons.number(person);
        self.answers.extend(code.map(|code| (person, item, code)));
        check_limit("items", self.items.names.len(), limits::ITEMS)?;
        // A triple takes three times the room of an answer, and is held beside it.
        check_limit(
            "answers in long form",
            self.answers.len(),
            limits::ANSWERS / 3,
        )?;
        check_limit("persons", self.persons.names.len(), limits::PERSONS)
    }

    /// `scale_of` gives the scale of the item with a name.
    pub fn finish(mut self, scale_of: impl Fn(&str) -> Scale) -> Result<Responses> {
        self.answers.par_sort_unstable_by_key(|&(person, item, _)| {
            u64::from(person) << 32 | u64::from(item)
        });
        let mut repeats = self
            .answers
            .chunk_by(|a, b| (a.0, a.1) == (b.0, b.1))
            .filter(|pair| pair.len() > 1);
        if let Some(&[(person, item, _), ..]) = repeats.next() {
            let (person, item) = (
                self.persons.names[person as usize].clone(),
                self.items.names[item as usize].clone(),
            );
            return Err(Error::RepeatedPairs {
                count: 1 + repeats.count(),
                person,
                item,
            });
        }
        let mut builder = Builder::new(self.items.names.len());
        let mut answers = self.answers.iter().peekable();
        for person in 0..self.persons.names.len() as u32 {
            while let Some(&(_, item, code)) = answers.next_if(|answer| answer.0 == person) {
                builder.push(item as usize, code);
            }
            builder.end_person()?;
        }
        let item = |name: String| Item {
            scale: scale_of(&name),
            ..Item::new(name, Vec::new())
        };
        builder
            .finish(self.items.names.into_iter().map(item).enumerate())?
            .with_ids(self.persons.names)
    }
}
