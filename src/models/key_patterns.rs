//! The patterns that a scoring key stands for.

use nalgebra::DMatrix;

use super::{Entry, Pattern};
use crate::Result;
use crate::data::{Item, Key, Sign};

/// The name of a trait that all the scales share.
pub(crate) const GENERAL: &str = "General";

impl Key {
    /// The pattern to [`confirm`](crate::confirm): each item loads on its own scales alone.
    ///
    /// It has a row for each keyed item, so select those from responses that have others. The key's
    /// signs set the traits' directions, and the signs of any slopes that a model fixes.
    ///
    /// # Errors
    ///
    /// If a [limit](crate::limits) is passed.
    pub fn pattern(&self) -> Result<Pattern> {
        self.pattern_of(self.items().collect(), &[], Entry::ZERO)
    }

    /// The same with a first trait, `General`, on which every item loads.
    ///
    /// # Errors
    ///
    /// If a scale has that name, or a [limit](crate::limits) is passed.
    pub fn bifactor_pattern(&self) -> Result<Pattern> {
        self.pattern_of(self.items().collect(), &[GENERAL], Entry::ZERO)
    }

    /// A pattern that steers an [exploration](crate::Estimator::explore) of these items: the keyed
    /// loadings stay, and all the others are searched.
    ///
    /// # Errors
    ///
    /// If there is no item, or a [limit](crate::limits) is passed.
    pub fn guiding_pattern(&self, items: &[Item]) -> Result<Pattern> {
        self.pattern_of(
            items.iter().map(Item::name).collect(),
            &[],
            Entry::Penalised,
        )
    }

    fn pattern_of(&self, items: Vec<&str>, general: &[&str], unkeyed: Entry) -> Result<Pattern> {
        let traits = general.len() + self.scales().len();
        let mut pattern = Pattern::from_fn(items.len(), traits, |_, _| unkeyed)?;
        for (row, item) in items.iter().enumerate() {
            for &(scale, sign) in self.memberships(item) {
                for k in (0..general.len()).chain([general.len() + scale]) {
                    pattern.row_mut(row)[k] = Entry::Free;
                    if sign == Some(Sign::Reversed) {
                        pattern.reversed.insert((row, k));
                    }
                }
            }
        }
        let scales = self.scales().iter().map(String::as_str);
        pattern
            .with_names(items)?
            .with_trait_names(general.iter().copied().chain(scales))
    }
}

impl Pattern {
    /// Whether trait k of these loadings points against the key, if that has reversed items on it.
    pub(crate) fn is_against_key(&self, k: usize, loadings: &DMatrix<f64>) -> Option<bool> {
        self.reversed.iter().find(|place| place.1 == k)?;
        let keyed = (0..self.n_items()).filter(|&item| self.row(item)[k] == Entry::Free);
        let turned = |item: usize| {
            let sign = if self.reversed.contains(&(item, k)) {
                -1.0
            } else {
                1.0
            };
            sign * loadings[(item, k)]
        };
        Some(keyed.map(turned).sum::<f64>() < 0.0)
    }
}
