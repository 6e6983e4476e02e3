//! A test in the making: what it still needs, and what it may still take.

use super::constraints::Family;
use super::{Bounds, Constraints, ItemSet};

#[derive(Clone, Debug)]
pub struct Draft<'a> {
    pub constraints: &'a Constraints,
    /// The items that it may still take.
    pub open: ItemSet,
    /// How many more answers each area is to have.
    pub areas: Vec<Bounds>,
    /// The passages that it has begun, and how many more items each is to give.
    pub passages: Vec<(usize, Bounds)>,
}

impl<'a> Draft<'a> {
    /// With no item yet, and these to choose from.
    pub fn new(constraints: &'a Constraints, open: ItemSet) -> Self {
        Self {
            constraints,
            open,
            areas: constraints.areas.iter().map(|area| area.bounds).collect(),
            passages: Vec::new(),
        }
    }

    /// Adds an item that is answered.
    pub fn take(&mut self, item: usize) {
        for &area in &self.constraints.roles[item].areas {
            self.areas[area].count_one();
        }
        self.show(item);
    }

    /// Adds an item that is skipped. It still rules out its enemies, and counts for its passage.
    pub fn show(&mut self, item: usize) {
        let roles = &self.constraints.roles[item];
        self.open.remove(&[item]);
        for &set in &roles.enemy_sets {
            self.open.remove(&self.constraints.enemy_sets[set]);
        }
        if let Some(passage) = roles.passage {
            let begun = self.passages.iter().position(|each| each.0 == passage);
            let at = begun.unwrap_or_else(|| {
                let rule = &self.constraints.passages[passage];
                let bounds = Bounds::of(&rule.size(), rule.items.len());
                self.passages.push((passage, bounds));
                self.passages.len() - 1
            });
            self.passages[at].1.count_one();
        }
    }

    /// Ends the passages that were begun, unless `next` is in one. A test never comes back to them.
    pub fn move_to(&mut self, next: usize) {
        let staying = self.constraints.roles[next].passage;
        self.passages.retain(|&(passage, _)| {
            if Some(passage) != staying {
                self.open.remove(&self.constraints.passages[passage].items);
            }
            Some(passage) == staying
        });
    }

    /// Whether the test may end here.
    pub fn is_complete(&self) -> bool {
        let passages = self.passages.iter().map(|(_, bounds)| bounds);
        self.areas.iter().chain(passages).all(|to| to.least == 0)
    }

    /// The open items of a passage.
    pub fn open_in(&self, passage: usize) -> impl Iterator<Item = usize> {
        let items = self.constraints.passages[passage].items.iter().copied();
        items.filter(|&item| self.open.contains(item))
    }

    /// Narrows the bounds and the open items by what counting shows, and loses no completion.
    ///
    /// It is false if there can be none.
    pub fn tighten(&mut self) -> bool {
        loop {
            let mut has_changed = self.tighten_passages();
            has_changed |= self.tighten_areas();
            for family in &self.constraints.families {
                if self.is_contradictory() {
                    return false;
                }
                has_changed |= self.tighten_family(family);
            }
            if self.is_contradictory() {
                return false;
            }
            if !has_changed {
                return true;
            }
        }
    }

    fn is_contradictory(&self) -> bool {
        let passages = self.passages.iter().map(|(_, bounds)| bounds);
        self.areas
            .iter()
            .chain(passages)
            .any(|to| to.least > to.most)
    }

    /// Each of these three says whether it found something that calls for another round.
    fn tighten_passages(&mut self) -> bool {
        let rules = &self.constraints.passages;
        for at in 0..self.passages.len() {
            let supply = self.open_in(self.passages[at].0).count();
            let (passage, bounds) = &mut self.passages[at];
            bounds.narrow(0, supply);
            if bounds.most == 0 {
                self.open.remove(&rules[*passage].items);
            }
        }
        let owed: usize = self.passages.iter().map(|(_, bounds)| bounds.least).sum();
        let length = &mut self.areas[Constraints::WHOLE_TEST];
        let room = length.most.saturating_sub(owed);
        if room < self.constraints.longest_passage {
            for (passage, rule) in rules.iter().enumerate() {
                let is_begun = || self.passages.iter().any(|each| each.0 == passage);
                if *rule.size().start() > room && !is_begun() {
                    self.open.remove(&rule.items);
                }
            }
        }
        length.narrow(owed, usize::MAX)
    }

    fn tighten_areas(&mut self) -> bool {
        let mut has_closed = false;
        for (bounds, area) in self.areas.iter_mut().zip(&self.constraints.areas) {
            if bounds.most == 0 {
                has_closed |= self.open.subtract(&area.items);
            } else {
                bounds.narrow(0, self.open.count_shared(&area.items));
            }
        }
        has_closed
    }

    fn tighten_family(&mut self, family: &Family) -> bool {
        let members = || family.members.iter().map(|&member| self.areas[member]);
        let least: usize = members().map(|bounds| bounds.least).sum();
        let most = members().map(|bounds| bounds.most).sum::<usize>()
            + self.open.count_shared(&family.rest);
        let mut has_changed = self.areas[family.parent].narrow(least, most);
        let parent = self.areas[family.parent];
        if parent.least > parent.most {
            return true;
        }
        let (spare, surplus) = (parent.most - least, most - parent.least);
        for &member in &family.members {
            let own = &mut self.areas[member];
            has_changed |= own.narrow(own.most.saturating_sub(surplus), own.least + spare);
        }
        if spare == 0 {
            has_changed |= self.open.subtract(&family.rest);
        }
        has_changed
    }
}
