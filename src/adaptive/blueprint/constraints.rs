//! A blueprint, arranged for searching.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{Blueprint, ItemSet, Passage};

/// A long chain of nested quotas would have a family for every two of them. Families only spare the
/// search some dead ends, so the first few will do.
const MOST_FAMILIES_OF_A_QUOTA: usize = 4;

/// The least and the most items that are to come from a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub least: usize,
    pub most: usize,
}

impl Bounds {
    /// For a set of this size. A huge bound becomes a small one that means the same.
    pub fn of(range: &RangeInclusive<usize>, size: usize) -> Self {
        Self {
            least: (*range.start()).min(size + 1),
            most: (*range.end()).min(size),
        }
    }

    /// After one more item.
    pub(super) fn count_one(&mut self) {
        self.least = self.least.saturating_sub(1);
        self.most = self.most.saturating_sub(1);
    }

    /// Narrows them to these, and says whether that changed them.
    pub fn narrow(&mut self, least: usize, most: usize) -> bool {
        let before = *self;
        self.least = self.least.max(least);
        self.most = self.most.min(most);
        *self != before
    }
}

/// The items of a quota, or of the whole test.
#[derive(Debug)]
pub struct Area {
    pub items: ItemSet,
    pub bounds: Bounds,
}

/// Areas within another that share no item, as do the content areas. Their counts add up.
#[derive(Debug)]
pub(super) struct Family {
    pub parent: usize,
    pub members: Vec<usize>,
    /// The parent's items that are in no member.
    pub rest: ItemSet,
}

/// The rules that one item is in.
#[derive(Clone, Debug, Default)]
pub struct Roles {
    pub areas: Vec<usize>,
    pub(super) enemy_sets: Vec<usize>,
    pub passage: Option<usize>,
    /// Items outside passages are of one kind if they are in the same areas.
    pub(super) kind: Option<usize>,
}

#[derive(Debug)]
pub struct Constraints {
    /// The whole test, and then each quota.
    pub areas: Vec<Area>,
    pub(super) families: Vec<Family>,
    pub(super) enemy_sets: Vec<Vec<usize>>,
    pub passages: Vec<Passage>,
    /// The greatest of the passages' least sizes.
    pub(super) longest_passage: usize,
    pub roles: Vec<Roles>,
    /// The items of each kind.
    pub(super) kinds: Vec<Vec<usize>>,
}

impl Constraints {
    /// The area of all items, whose bounds are the test's length.
    pub const WHOLE_TEST: usize = 0;

    pub fn new(blueprint: &Blueprint, n_items: usize, length: &RangeInclusive<usize>) -> Self {
        let mut areas = vec![Area {
            items: ItemSet::all(n_items),
            bounds: Bounds::of(length, n_items),
        }];
        areas.extend(blueprint.quotas.iter().map(|quota| Area {
            items: ItemSet::of(n_items, quota.items.iter().copied()),
            bounds: Bounds::of(&quota.answers, quota.items.len()),
        }));
        let mut roles = roles(blueprint, &areas, n_items);
        let least_sizes = blueprint.passages.iter().map(|each| *each.size().start());
        Self {
            families: families(&areas),
            kinds: sort_into_kinds(&mut roles),
            enemy_sets: blueprint.enemies.clone(),
            passages: blueprint.passages.clone(),
            longest_passage: least_sizes.max().unwrap_or(0),
            areas,
            roles,
        }
    }

    pub fn n_items(&self) -> usize {
        self.roles.len()
    }

    /// How many of these items each area has.
    pub fn counts(&self, items: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.areas.len()];
        for &item in items {
            for &area in &self.roles[item].areas {
                counts[area] += 1;
            }
        }
        counts
    }

    pub fn passage_of(&self, item: usize) -> Option<&Passage> {
        Some(&self.passages[self.roles[item].passage?])
    }

    /// The item's passage, if that is given whole.
    pub fn whole_passage_of(&self, item: usize) -> Option<&Passage> {
        self.passage_of(item).filter(|passage| passage.is_whole())
    }

    /// The kind of an item that is in no passage and has no enemy. It can stand in for any other of
    /// its kind.
    pub(super) fn plain_kind(&self, item: usize) -> Option<usize> {
        let roles = &self.roles[item];
        roles.kind.filter(|_| roles.enemy_sets.is_empty())
    }

    /// Given that `item` is in no completion of a draft, takes it and the like out of `items`.
    pub fn rule_out(&self, item: usize, items: &mut ItemSet) {
        match (self.plain_kind(item), self.whole_passage_of(item)) {
            (Some(kind), _) => items.remove(&self.kinds[kind]),
            (_, Some(passage)) => items.remove(&passage.items),
            _ => items.remove(&[item]),
        }
    }
}

fn roles(blueprint: &Blueprint, areas: &[Area], n_items: usize) -> Vec<Roles> {
    let mut roles = vec![Roles::default(); n_items];
    for (at, area) in areas.iter().enumerate() {
        for item in area.items.iter() {
            roles[item].areas.push(at);
        }
    }
    for (at, enemies) in blueprint.enemies.iter().enumerate() {
        for &item in enemies {
            roles[item].enemy_sets.push(at);
        }
    }
    for (at, passage) in blueprint.passages.iter().enumerate() {
        for &item in &passage.items {
            roles[item].passage = Some(at);
        }
    }
    roles
}

/// Gives each item outside the passages its kind, and returns the items of each.
fn sort_into_kinds(roles: &mut [Roles]) -> Vec<Vec<usize>> {
    let mut by_areas: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (item, roles) in roles.iter().enumerate() {
        if roles.passage.is_none() {
            by_areas.entry(roles.areas.clone()).or_default().push(item);
        }
    }
    for (kind, items) in by_areas.values().enumerate() {
        for &item in items {
            roles[item].kind = Some(kind);
        }
    }
    by_areas.into_values().collect()
}

/// Deals the areas within each area into families, each to the first that has room for its items.
fn families(areas: &[Area]) -> Vec<Family> {
    // Large areas go first, so that a family tends to hold one way of dividing its parent.
    let mut by_size: Vec<usize> = (0..areas.len()).collect();
    by_size.sort_by_cached_key(|&area| std::cmp::Reverse(areas[area].items.len()));
    let mut families: Vec<Family> = Vec::new();
    for (rank, &parent) in by_size.iter().enumerate().rev() {
        let first = families.len();
        for &member in &by_size[rank + 1..] {
            let items = &areas[member].items;
            if !items.is_subset(&areas[parent].items) {
                continue;
            }
            let has_room = |&family: &usize| items.is_subset(&families[family].rest);
            let family = (first..families.len()).find(has_room).unwrap_or_else(|| {
                families.push(Family {
                    parent,
                    members: Vec::new(),
                    rest: areas[parent].items.clone(),
                });
                families.len() - 1
            });
            families[family].members.push(member);
            families[family].rest.subtract(items);
        }
        if parent != Constraints::WHOLE_TEST {
            families.truncate(first + MOST_FAMILIES_OF_A_QUOTA);
        }
    }
    families
}
