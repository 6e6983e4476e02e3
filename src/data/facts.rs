//! What is known about the persons, besides their answers.

use std::collections::BTreeMap;
use std::fmt;

use super::Responses;
use super::builder::Names;
use super::scale::number;
use crate::error::check_shape;
use crate::{Error, Note, Result};

/// One value for each person, such as their sex, age or country.
///
/// It plays a part in a fit only as its [groups](crate::Estimator::groups) or as one of its
/// [covariates](crate::Estimator::covariates).
///
/// ```
/// use sparse_mirt::{Responses, data::Fact};
///
/// let responses = Responses::from_rows([[0, 1], [1, 1], [1, 0]])?
///     .with_fact(Fact::new("country", ["Chile", "Peru", "Chile"]))?
///     .with_fact(Fact::with_gaps("age", [Some(31), None, Some(58)]))?;
/// let known = responses.drop_persons_without(["age"])?;
/// assert_eq!(known.fact("age")?.value(1), Some("58"));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Fact {
    name: String,
    /// Its different values, and the number that each is, if it clearly is one.
    pub(super) values: Vec<String>,
    pub(super) numbers: Vec<Option<f64>>,
    /// Each person's place among them.
    pub(super) places: Vec<Option<u32>>,
}

/// No number is NaN.
impl Eq for Fact {}

impl Fact {
    /// From each person's value, as it prints. An empty text and NaN are gaps.
    pub fn new(name: impl Into<String>, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::with_gaps(name, values.into_iter().map(Some))
    }

    /// The same, with `None` for a gap.
    pub fn with_gaps(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<impl ToString>>,
    ) -> Self {
        let mut different = Names::default();
        let mut places = Vec::new();
        for value in values {
            let text = value.map(|value| value.to_string()).unwrap_or_default();
            let is_gap = matches!(text.trim(), "" | "NaN");
            places.push((!is_gap).then(|| different.number(text.trim())));
        }
        Self::from_places(name.into(), different.names, places)
    }

    pub(super) fn from_places(name: String, values: Vec<String>, places: Vec<Option<u32>>) -> Self {
        Self {
            name,
            numbers: values.iter().map(|value| number(value)).collect(),
            values,
            places,
        }
    }

    /// Its name, which in a file is the column's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A person's value as it was written, or `None` for a gap.
    pub fn value(&self, person: usize) -> Option<&str> {
        let place = (*self.places.get(person)?)?;
        Some(&self.values[place as usize])
    }

    pub(super) fn select(&self, persons: impl IntoIterator<Item = Option<usize>>) -> Self {
        let place = |person: Option<usize>| self.places[person?];
        Self {
            name: self.name.clone(),
            values: self.values.clone(),
            numbers: self.numbers.clone(),
            places: persons.into_iter().map(place).collect(),
        }
    }

    /// Whether a number lies well clear of all the values but the `codes`, as one for "missing"
    /// does.
    pub(super) fn is_apart(&self, value: f64, codes: &[f64]) -> bool {
        let others = self.numbers.iter().flatten().filter(|x| !codes.contains(x));
        let lowest = others.clone().copied().fold(f64::INFINITY, f64::min);
        let highest = others.copied().fold(f64::NEG_INFINITY, f64::max);
        let margin = ((highest - lowest) / 2.0).max(1.0);
        let is_lone_negative = value < 0.0 && lowest >= 0.0;
        is_lone_negative || value < lowest - margin || value > highest + margin
    }

    pub(super) fn invalid(&self, reason: String) -> Error {
        Error::InvalidFact {
            fact: self.name.clone(),
            reason,
        }
    }
}

/// Leaves the values out, since they may be private.
impl fmt::Debug for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fact")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl Responses {
    /// What is known about the persons, such as a file's columns of sex, age and totals.
    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    /// The fact with this name.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn fact(&self, name: &str) -> Result<&Fact> {
        let found = self.facts.iter().find(|fact| fact.name == name);
        found.ok_or_else(|| Error::UnknownFact {
            name: name.to_owned(),
            known: self.facts.iter().map(|fact| fact.name.clone()).collect(),
        })
    }

    /// Adds a fact, in place of any that has its name. It follows the persons through every subset.
    ///
    /// # Errors
    ///
    /// Unless it has one value for each row, and no item has its name.
    pub fn with_fact(mut self, fact: Fact) -> Result<Self> {
        check_shape("values of a fact", self.n_persons(), fact.places.len())?;
        if self.catalogue.find(&fact.name).is_ok() {
            return Err(Error::RepeatedName { name: fact.name });
        }
        self.facts.retain(|other| other.name != fact.name);
        self.facts.push(fact);
        Ok(self)
    }

    /// Adds facts whose values belong to the persons with these ids. Anyone else gets gaps.
    #[cfg_attr(not(feature = "csv"), allow(dead_code, reason = "files have ids"))]
    pub(super) fn with_facts_by_id(mut self, facts: &[Fact], ids: &Fact) -> Result<Self> {
        let mut row_of = BTreeMap::new();
        for row in 0..ids.places.len() {
            if let Some(id) = ids.value(row)
                && row_of.insert(id, row).is_some()
            {
                return Err(ids.invalid(format!("has {id:?} on several rows")));
            }
        }
        let own_ids = self.ids().unwrap_or_default().iter();
        let rows: Vec<_> = own_ids.map(|id| row_of.get(&id[..]).copied()).collect();
        for fact in facts {
            self = self.with_fact(fact.select(rows.iter().copied()))?;
        }
        Ok(self)
    }

    /// Drops the persons who have a gap in any of these facts, and notes how many they were.
    ///
    /// # Errors
    ///
    /// If a name is no fact's, or nobody is left.
    pub fn drop_persons_without(
        &self,
        facts: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let facts = facts
            .into_iter()
            .map(|name| self.fact(name.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let is_known = |person: &usize| facts.iter().all(|fact| fact.places[*person].is_some());
        let mut kept = self.select_persons((0..self.n_persons()).filter(is_known))?;
        let count = self.n_persons() - kept.n_persons();
        if count > 0 {
            let with_gaps = facts.iter().filter(|fact| fact.places.contains(&None));
            kept.notes.push(Note::DroppedPersons {
                count,
                facts: with_gaps.map(|fact| fact.name.clone()).collect(),
            });
        }
        Ok(kept)
    }
}
