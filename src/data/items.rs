//! Item names and category codes.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use super::{Scale, Version};
use crate::error::{check_count, check_index};
use crate::{Error, Result, limits};

/// An item's name, the codes of its categories, and any labels or scale that were stated for it.
///
/// Two items are equal if their names and codes are.
#[derive(Clone, Debug, Eq)]
pub struct Item {
    pub(crate) name: String,
    pub(crate) codes: Vec<i32>,
    pub(crate) scale: Scale,
    pub(crate) version: Option<Version>,
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.codes == other.codes
    }
}

impl Item {
    pub(crate) fn new(name: String, codes: Vec<i32>) -> Self {
        Self {
            name,
            codes,
            scale: Scale::Unstated,
            version: None,
        }
    }

    /// The name, which no other item of the same set has.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The codes in rising order. Category `m` of a model is `codes()[m]`.
    pub fn codes(&self) -> &[i32] {
        &self.codes
    }

    /// A label for each threshold, made of the two codes that it separates, such as `"2|4"`.
    pub fn threshold_labels(&self) -> Vec<String> {
        self.codes
            .array_windows()
            .map(|[below, above]| format!("{below}|{above}"))
            .collect()
    }

    /// The labels of each level, if the answers were read as levels. The first level has the
    /// code 1.
    pub fn levels(&self) -> Option<&[Vec<String>]> {
        self.scale.levels()
    }

    /// From the lowest code to the highest.
    pub(super) fn span(&self) -> Option<RangeInclusive<i32>> {
        Some(*self.codes.first()?..=*self.codes.last()?)
    }
}

/// An item's categories as evenly spaced scores, with mean 0 and variance 1.
pub(crate) fn standard_scores(counts: &[f64]) -> Vec<f64> {
    let total = counts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let moment = |power| {
        counts
            .iter()
            .zip(0..)
            .map(|(count, score)| count * f64::from(score).powi(power))
            .sum::<f64>()
            / total
    };
    let mean = moment(1);
    let sd = (moment(2) - mean * mean).max(1e-9).sqrt();
    (0..counts.len())
        .map(|score| (score as f64 - mean) / sd)
        .collect()
}

pub(crate) fn default_names(count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(|number| format!("item{number}"))
}

/// A set of items, with one number for each category of each item: its cell.
///
/// A response is stored as its cell, which indexes every per-category table.
#[derive(Debug)]
pub(crate) struct Catalogue {
    pub items: Vec<Item>,
    by_name: BTreeMap<String, usize>,
    first_cell: Vec<usize>,
    item_of_cell: Vec<u32>,
}

impl PartialEq for Catalogue {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
            && self
                .items
                .iter()
                .zip(&other.items)
                .all(|(a, b)| a.scale == b.scale && a.version == b.version)
    }
}

impl Catalogue {
    pub fn new(items: Vec<Item>) -> Result<Self> {
        check_count("items", items.len(), limits::ITEMS)?;
        let (mut by_name, mut first_cell, mut item_of_cell) =
            (BTreeMap::new(), vec![0], Vec::new());
        for (index, item) in items.iter().enumerate() {
            if by_name.insert(item.name.clone(), index).is_some() {
                return Err(Error::RepeatedName {
                    name: item.name.clone(),
                });
            }
            item_of_cell.extend(item.codes.iter().map(|_| index as u32));
            first_cell.push(item_of_cell.len());
        }
        Ok(Self {
            items,
            by_name,
            first_cell,
            item_of_cell,
        })
    }

    /// The same items under other names.
    pub fn renamed(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        crate::error::check_shape("item names", self.items.len(), names.len())?;
        Self::new(
            names
                .into_iter()
                .zip(&self.items)
                .map(|(name, item)| Item {
                    name,
                    ..item.clone()
                })
                .collect(),
        )
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        self.by_name
            .get(name)
            .copied()
            .ok_or_else(|| Error::UnknownItem {
                name: name.to_owned(),
            })
    }

    /// The item with this index, or an error for an index that came from the user.
    pub fn get(&self, item: usize) -> Result<&Item> {
        check_index("item", item, self.items.len())?;
        Ok(&self.items[item])
    }

    pub fn names(&self, items: impl IntoIterator<Item = usize>) -> Vec<String> {
        items
            .into_iter()
            .map(|item| self.items[item].name.clone())
            .collect()
    }

    pub fn n_cells(&self) -> usize {
        self.item_of_cell.len()
    }

    pub fn cells(&self, item: usize) -> Range<usize> {
        self.first_cell[item]..self.first_cell[item + 1]
    }

    #[inline]
    pub fn item_of(&self, cell: u32) -> usize {
        self.item_of_cell[cell as usize] as usize
    }

    /// The item and the category of a cell.
    #[inline]
    pub fn locate(&self, cell: u32) -> (usize, usize) {
        let item = self.item_of(cell);
        (item, cell as usize - self.first_cell[item])
    }

    /// The item and the code of a cell.
    pub fn answer(&self, cell: u32) -> (usize, i32) {
        let (item, category) = self.locate(cell);
        (item, self.items[item].codes[category])
    }
}
