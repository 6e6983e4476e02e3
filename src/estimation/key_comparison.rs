//! What was found, against what the key says.

use std::fmt;

use super::Fit;
use super::keying::Keying;
use crate::Table;
use crate::models::Tiers;
use crate::table::{Cell, rounded};

/// The usual bound for a standardised loading that matters: about a tenth of the item's variance.
const SALIENT: f64 = 0.3;

/// Where an item stands against its key. The first of these that applies is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Placement {
    /// All the traits together explain less of it than one standardised loading of 0.3 would.
    MeasuresNothing,
    /// The key does not have it.
    Unkeyed,
    /// Its main trait stands for none of its scales.
    Elsewhere,
    /// It runs against its sign in the key.
    OppositeSign,
    /// It also loads 0.3 or more on a trait that stands for none of its scales.
    CrossLoading,
    /// It measures what the key says.
    AsKeyed,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MeasuresNothing => "measures next to nothing",
            Self::Unkeyed => "is not in the key",
            Self::Elsewhere => "sits elsewhere",
            Self::OppositeSign => "runs against its sign",
            Self::CrossLoading => "cross-loads",
            Self::AsKeyed => "is as keyed",
        })
    }
}

/// One item, as keyed and as found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KeyedItem {
    /// Its name.
    pub name: String,
    /// Its scales in the key.
    pub scales: Vec<String>,
    /// Its main trait in the fit. In a bifactor model that is its specific one.
    pub main_trait: Option<usize>,
    /// How the two compare.
    pub placement: Placement,
}

/// A fit against its key. It prints the items that are not as keyed.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyComparison {
    items: Vec<KeyedItem>,
    table: Table,
}

impl KeyComparison {
    /// Every item, in the fit's order.
    pub fn items(&self) -> &[KeyedItem] {
        &self.items
    }

    /// The names of the items with this placement.
    pub fn named(&self, placement: Placement) -> Vec<String> {
        let items = self.items.iter().filter(|item| item.placement == placement);
        items.map(|item| item.name.clone()).collect()
    }

    /// A row for each item that is not as keyed.
    pub fn table(&self) -> &Table {
        &self.table
    }
}

impl fmt::Display for KeyComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.table.rows.is_empty() {
            write!(f, "{}", self.table)?;
        }
        let as_keyed = self.named(Placement::AsKeyed).len();
        writeln!(f, "{as_keyed} of {} items are as keyed.", self.items.len())
    }
}

impl Keying {
    /// From an item's name, main trait, standardised loadings and communality.
    fn placement(
        &self,
        name: &str,
        main: Option<usize>,
        loadings: &[f64],
        communality: f64,
        general: &[usize],
    ) -> Placement {
        let memberships = self.key.memberships(name);
        let is_keyed = |k: usize| {
            general.contains(&k)
                || memberships
                    .iter()
                    .any(|(scale, _)| self.scales[k].contains(scale))
        };
        let Some(main) = main.filter(|_| communality >= SALIENT * SALIENT) else {
            return Placement::MeasuresNothing;
        };
        // Only the scale that set a trait's direction says which way its items should run, and a
        // weak loading on a specific trait may go either way.
        let is_opposed = memberships.iter().any(|&(scale, sign)| {
            self.scales[main].first() == Some(&scale)
                && sign.is_some_and(|sign| sign.factor() * loadings[main] < 0.0)
                && (general.is_empty() || loadings[main].abs() >= SALIENT)
        });
        if memberships.is_empty() {
            Placement::Unkeyed
        } else if !is_keyed(main) {
            Placement::Elsewhere
        } else if is_opposed {
            Placement::OppositeSign
        } else if (0..loadings.len()).any(|k| !is_keyed(k) && loadings[k].abs() >= SALIENT) {
            Placement::CrossLoading
        } else {
            Placement::AsKeyed
        }
    }
}

impl Fit {
    /// Which items sit elsewhere than [the key](Self::with_key) says, cross-load or measure
    /// nothing. It is `None` without a key.
    pub fn key_comparison(&self) -> Option<KeyComparison> {
        let (keying, parameters) = (self.keying.as_ref()?, self.parameters());
        let loadings = parameters.standardised_loadings().transpose();
        let (clusters, communalities) = (parameters.narrow_clusters(), parameters.communalities());
        let general = Tiers::general_traits(parameters);
        let compared = |item: usize| {
            let (name, main_trait) = (parameters.items()[item].name(), clusters[item]);
            let scales = keying.key.memberships(name).iter();
            let own = loadings.column(item);
            KeyedItem {
                name: name.to_owned(),
                scales: scales
                    .map(|&(scale, _)| keying.key.scales()[scale].clone())
                    .collect(),
                main_trait,
                placement: keying.placement(
                    name,
                    main_trait,
                    own.as_slice(),
                    communalities[item],
                    &general,
                ),
            }
        };
        let items: Vec<KeyedItem> = (0..self.n_original_items()).map(compared).collect();
        let table = self.departures(&items);
        Some(KeyComparison { items, table })
    }

    fn departures(&self, items: &[KeyedItem]) -> Table {
        let loadings = self.parameters.standardised_loadings();
        let names = self.parameters.trait_names();
        let found = |&item: &usize| {
            let mut traits: Vec<usize> = (0..names.len())
                .filter(|&k| loadings[(item, k)] != 0.0)
                .collect();
            traits.sort_by(|&k, &l| {
                loadings[(item, l)]
                    .abs()
                    .total_cmp(&loadings[(item, k)].abs())
            });
            let shown = |&k: &usize| format!("{} {}", names[k], rounded(loadings[(item, k)], 2));
            Cell::Text(traits.iter().map(shown).collect::<Vec<_>>().join(", "))
        };
        let mut rows: Vec<usize> = (0..items.len()).collect();
        rows.retain(|&item| items[item].placement != Placement::AsKeyed);
        rows.sort_by_key(|&item| items[item].placement);

        let mut table = self.item_table("Found against keyed", &rows);
        table.note = format!(
            "Only the items that are not as keyed. An item cross-loads from {SALIENT} up, \
             and measures next to nothing if its communality is below {:.2}.",
            SALIENT * SALIENT
        );
        table.add_column(
            "Keyed",
            rows.iter()
                .map(|&item| Cell::Text(items[item].scales.join(", "))),
        );
        table.add_column(
            "The item",
            rows.iter()
                .map(|&item| Cell::Text(items[item].placement.to_string())),
        );
        table.add_column("Found", rows.iter().map(found));
        table
    }
}
