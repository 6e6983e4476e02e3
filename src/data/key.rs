//! A scoring key.

use std::collections::BTreeMap;

use super::Item;
use crate::error::{check_count, check_limit};
use crate::{Error, Result, limits};

/// The way in which an item counts towards a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// A higher code means more of the scale.
    Positive,
    /// A higher code means less of it.
    Reversed,
}

impl Sign {
    pub(crate) fn factor(self) -> f64 {
        match self {
            Self::Positive => 1.0,
            Self::Reversed => -1.0,
        }
    }
}

/// The scale that each item is meant to measure, perhaps with its sign and its wording.
///
/// A key labels results: see [`Fit::with_key`](crate::Fit::with_key). It has a say in a fit only
/// through its [`pattern`](Self::pattern). Items are matched by name, and one may be in several scales.
///
/// ```
/// use sparse_mirt::data::{Key, Sign};
///
/// // With a file that has the columns item, scale and sign: `Key::from_csv("key.csv")?`
/// let key = Key::new([("q1", "Calm"), ("q2", "Calm"), ("q3", "Bold")])?.reversed(["q2"])?;
/// assert_eq!(key.scales(), ["Calm", "Bold"]);
/// assert_eq!(key.sign("q1", "Calm"), Some(Sign::Positive));
/// assert_eq!(key.sign("q2", "Calm"), Some(Sign::Reversed));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    scales: Vec<String>,
    /// Each item's scales, with its sign in each where that is known.
    items: BTreeMap<String, Vec<(usize, Option<Sign>)>>,
    pub(crate) wording: BTreeMap<String, String>,
}

impl Key {
    /// From (item, scale) pairs, with no signs. The scales keep the order of their first items.
    ///
    /// # Errors
    ///
    /// If there is no pair, a name is blank, or a [limit](crate::limits) is passed.
    pub fn new(
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self> {
        Self::with_signs(pairs.into_iter().map(|(item, scale)| (item, scale, None)))
    }

    /// From (item, scale, sign) triples. Where a sign is `None`, a fit supplies it.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), or if an item has both signs in one scale.
    pub fn with_signs(
        triples: impl IntoIterator<
            Item = (
                impl Into<String>,
                impl Into<String>,
                impl Into<Option<Sign>>,
            ),
        >,
    ) -> Result<Self> {
        let mut key = Self {
            scales: Vec::new(),
            items: BTreeMap::new(),
            wording: BTreeMap::new(),
        };
        for (item, scale, sign) in triples {
            key.add(item.into(), scale.into(), sign.into())?;
        }
        check_count("keyed items", key.items.len(), limits::ITEMS)?;
        Ok(key)
    }

    fn add(&mut self, item: String, scale: String, sign: Option<Sign>) -> Result<()> {
        if item.trim().is_empty() || scale.trim().is_empty() {
            return Err(Error::key(format!("({item:?}, {scale:?}) lacks a name")));
        }
        if !self.scales.contains(&scale) {
            self.scales.push(scale.clone());
            check_limit("scales in the key", self.scales.len(), limits::TRAITS)?;
        }
        let index = self
            .scales
            .iter()
            .take_while(|name| **name != scale)
            .count();
        let memberships = self.items.entry(item.clone()).or_default();
        match memberships.iter().find(|(known, _)| *known == index) {
            None => memberships.push((index, sign)),
            Some((_, known)) if *known == sign => {}
            Some(_) => return Err(Error::key(format!("{item:?} has two signs in {scale:?}"))),
        }
        Ok(())
    }

    /// Makes these items reversed, and all the others positive.
    ///
    /// # Errors
    ///
    /// If the key lacks one of them.
    pub fn reversed(mut self, items: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        for (_, sign) in self.items.values_mut().flatten() {
            *sign = Some(Sign::Positive);
        }
        for item in items {
            let name = item.as_ref();
            let unknown = || Error::key(format!("it has no item named {name:?}"));
            for (_, sign) in self.items.get_mut(name).ok_or_else(unknown)? {
                *sign = Some(Sign::Reversed);
            }
        }
        Ok(self)
    }

    /// Adds (item, wording) pairs, which the report and its tables then show.
    #[must_use]
    pub fn with_wording(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        for (item, wording) in pairs {
            self.wording.insert(item.into(), wording.into());
        }
        self
    }

    /// The key of these items alone. Scales that have none of them are left out.
    ///
    /// # Errors
    ///
    /// If the key has none of them.
    pub fn of_items(&self, items: &[Item]) -> Result<Self> {
        let mut triples = Vec::new();
        for item in items.iter().map(Item::name) {
            triples.extend(
                self.memberships(item)
                    .iter()
                    .map(|&(scale, sign)| (item, scale, sign)),
            );
        }
        if triples.is_empty() {
            let own = self.items.keys().next().map_or("", String::as_str);
            let theirs = items.first().map_or("", Item::name);
            return Err(Error::key(format!(
                "none of its items, such as {own:?}, is among those of the responses, such as {theirs:?}"
            )));
        }
        triples.sort_by_key(|triple| triple.1);
        let named = |(item, scale, sign): (_, usize, _)| (item, &self.scales[scale], sign);
        Ok(Self::with_signs(triples.into_iter().map(named))?.with_wording(&self.wording))
    }

    /// The scales' names.
    pub fn scales(&self) -> &[String] {
        &self.scales
    }

    /// The names of the keyed items, by alphabet.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.items.keys().map(String::as_str)
    }

    /// Whether an item is in some scale.
    pub fn contains(&self, item: &str) -> bool {
        self.items.contains_key(item)
    }

    /// An item's sign in a scale, if it is in that scale and its sign was given.
    pub fn sign(&self, item: &str, scale: &str) -> Option<Sign> {
        let mut memberships = self.memberships(item).iter();
        memberships.find(|(own, _)| self.scales[*own] == scale)?.1
    }

    /// An item's scales, each with any sign.
    pub(crate) fn memberships(&self, item: &str) -> &[(usize, Option<Sign>)] {
        self.items.get(item).map_or(&[], Vec::as_slice)
    }

    /// The places among `items` of those in a scale, each with any sign.
    pub(crate) fn members(&self, scale: usize, items: &[Item]) -> Vec<(usize, Option<Sign>)> {
        let member = |(place, item): (usize, &Item)| {
            let mut memberships = self.memberships(item.name()).iter();
            Some((place, memberships.find(|(own, _)| *own == scale)?.1))
        };
        items.iter().enumerate().filter_map(member).collect()
    }
}
