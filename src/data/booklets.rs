//! Finds the forms of a test that was given in booklets, from the items that each person answered.

use std::cmp::Reverse;

use super::{Fact, Responses};
use crate::Result;
use crate::error::check_limit;
use crate::kernel::small::arg_max;

/// Fewer persons than this are taken to have broken off, and join the nearest form.
const FEWEST_PERSONS: usize = 30;
/// With more different sets of items than this, there were no booklets.
const MOST_SETS: usize = 500;
/// A person had a form if the items that both have are this share of those that either has. That
/// leaves room for omitted answers.
const SAME_FORM: f64 = 0.75;

/// A set of items, with a bit for each.
struct ItemSet(Vec<u64>);

impl ItemSet {
    fn likeness(&self, other: &Self) -> f64 {
        let pairs = || self.0.iter().zip(&other.0);
        let both: u32 = pairs().map(|(a, b)| (a & b).count_ones()).sum();
        let either: u32 = pairs().map(|(a, b)| (a | b).count_ones()).sum();
        f64::from(both) / f64::from(either)
    }
}

impl Responses {
    /// The form that each person had, as a [fact](Self::with_fact) with this name.
    ///
    /// Persons who answered nearly the same items had the same form. The forms are numbered from 1,
    /// from the most common. If they went to persons of different ability, make them the
    /// [groups](crate::Estimator::groups) of the fit.
    ///
    /// # Errors
    ///
    /// If hundreds of different sets of items were answered, as in an adaptive test.
    pub fn booklets(&self, name: impl Into<String>) -> Result<Fact> {
        let numbers = self
            .booklet_places()?
            .into_iter()
            .map(|place| Some(place? + 1));
        Ok(Fact::with_gaps(name, numbers))
    }

    /// The place of each person's form, unless they have no answers.
    pub(crate) fn booklet_places(&self) -> Result<Vec<Option<usize>>> {
        let mut forms = self.forms_by_use()?;
        let common = forms.partition_point(|(_, persons)| *persons >= FEWEST_PERSONS);
        forms.truncate(common.max(1));
        let nearest = |person: usize| {
            let answered = self.item_set(person);
            let form = arg_max(forms.iter().map(|(form, _)| form.likeness(&answered)));
            (!self.row(person).is_empty()).then_some(form)
        };
        Ok((0..self.n_persons()).map(nearest).collect())
    }

    /// The different sets of items, each with its number of persons, from the most common.
    fn forms_by_use(&self) -> Result<Vec<(ItemSet, usize)>> {
        // The fullest rows come first, since they show the forms best.
        let mut persons: Vec<usize> = (0..self.n_persons()).collect();
        persons.retain(|&person| !self.row(person).is_empty());
        persons.sort_by_key(|&person| Reverse(self.row(person).len()));
        let mut forms: Vec<(ItemSet, usize)> = Vec::new();
        for person in persons {
            let answered = self.item_set(person);
            let likeness = forms.iter().map(|(form, _)| form.likeness(&answered));
            match likeness.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((form, likeness)) if likeness >= SAME_FORM => forms[form].1 += 1,
                _ => forms.push((answered, 1)),
            }
            check_limit("different sets of answered items", forms.len(), MOST_SETS)?;
        }
        forms.sort_by_key(|(_, persons)| Reverse(*persons));
        Ok(forms)
    }

    fn item_set(&self, person: usize) -> ItemSet {
        let mut words = vec![0; self.n_items().div_ceil(64)];
        for &cell in self.row(person) {
            let item = self.catalogue.item_of(cell);
            words[item / 64] |= 1 << (item % 64);
        }
        ItemSet(words)
    }
}
