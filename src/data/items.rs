//! Item names and category codes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::check_count;
use crate::{Error, Result, limits};

/// An item's name, and the codes of its categories as they stood in the data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub(crate) name: String,
    pub(crate) codes: Vec<i32>,
}

impl Item {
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
        self.codes.windows(2).map(|pair| format!("{}|{}", pair[0], pair[1])).collect()
    }

    pub(crate) fn category(&self, code: i32) -> Result<usize> {
        let unknown = |_| Error::UnknownCode { item: self.name.clone(), code, known: self.codes.clone() };
        self.codes.binary_search(&code).map_err(unknown)
    }
}

pub(crate) fn default_names(count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(|number| format!("item{number}"))
}

/// A set of items, with one number for each category of each item: its cell.
///
/// A response is stored as its cell, which indexes every per-category table.
#[derive(Debug, PartialEq)]
pub(crate) struct Catalogue {
    pub items: Vec<Item>,
    by_name: BTreeMap<String, usize>,
    first_cell: Vec<usize>,
    item_of_cell: Vec<u32>,
}

impl Catalogue {
    pub fn new(items: Vec<Item>) -> Result<Self> {
        check_count("items", items.len(), limits::ITEMS)?;
        let (mut by_name, mut first_cell, mut item_of_cell) = (BTreeMap::new(), vec![0], Vec::new());
        for (index, item) in items.iter().enumerate() {
            if by_name.insert(item.name.clone(), index).is_some() {
                return Err(Error::RepeatedName { name: item.name.clone() });
            }
            item_of_cell.extend(item.codes.iter().map(|_| index as u32));
            first_cell.push(item_of_cell.len());
        }
        Ok(Self { items, by_name, first_cell, item_of_cell })
    }

    /// The same items under other names.
    pub fn renamed(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        crate::error::check_shape("item names", self.items.len(), names.len())?;
        Self::new(
            names
                .into_iter()
                .zip(&self.items)
                .map(|(name, item)| Item { name, codes: item.codes.clone() })
                .collect(),
        )
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        self.by_name.get(name).copied().ok_or_else(|| Error::UnknownItem { name: name.to_owned() })
    }

    /// The item with this index, or an error for an index that came from the user.
    pub fn get(&self, item: usize) -> Result<&Item> {
        self.items.get(item).ok_or_else(|| Error::UnknownItem { name: format!("index {item}") })
    }

    /// The cell of an item's code.
    pub fn cell(&self, item: usize, code: i32) -> Result<u32> {
        Ok((self.get(item)?.category(code)? + self.first_cell[item]) as u32)
    }

    pub fn names(&self, items: impl IntoIterator<Item = usize>) -> Vec<String> {
        items.into_iter().map(|item| self.items[item].name.clone()).collect()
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

    /// For each cell of `other`, the cell here with the same item name and code.
    pub fn translate(&self, other: &Self) -> Result<Vec<u32>> {
        let mut cells = Vec::with_capacity(other.n_cells());
        for item in other.items.iter().filter(|item| !item.codes.is_empty()) {
            let index = self.find(&item.name)?;
            for &code in &item.codes {
                cells.push(self.cell(index, code)?);
            }
        }
        Ok(cells)
    }
}
