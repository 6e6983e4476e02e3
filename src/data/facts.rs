//! What a file says about the persons, besides their answers.

use std::fmt;

/// A column such as sex, age or a total score. It plays no part in a fit.
#[derive(Clone, PartialEq, Eq)]
pub struct Fact {
    name: String,
    /// Its different values.
    values: Vec<String>,
    /// Each person's place among them.
    places: Vec<Option<u32>>,
}

impl Fact {
    #[cfg(feature = "csv")]
    pub(super) fn new(name: String, values: Vec<String>, places: Vec<Option<u32>>) -> Self {
        Self {
            name,
            values,
            places,
        }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A person's value as it was written, or `None` for a gap.
    pub fn value(&self, person: usize) -> Option<&str> {
        let place = (*self.places.get(person)?)?;
        Some(&self.values[place as usize])
    }

    pub(super) fn select(&self, persons: &[usize]) -> Self {
        let places = persons.iter().map(|&person| self.places[person]).collect();
        Self {
            name: self.name.clone(),
            values: self.values.clone(),
            places,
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
