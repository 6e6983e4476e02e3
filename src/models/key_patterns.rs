//! The patterns that a scoring key stands for.

use super::{Entry, Pattern};
use crate::Result;
use crate::data::{Item, Key, Sign};

/// The name of a trait that all the scales share.
pub(crate) const GENERAL: &str = "General";

impl Key {
    /// The pattern to [`confirm`](crate::confirm): each item loads on its own scales alone.
    ///
    /// It has a row for each keyed item. Where a model fixes the slopes, the key gives their signs.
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
