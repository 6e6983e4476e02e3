//! A quick search for the items that complete a draft.

use super::{Draft, ItemSet};

/// How long the search and then the solver may go on. A limit on time would make the result depend
/// on the machine.
///
/// The search is the quicker on exact counts from passages, and the solver where many rules
/// together leave too few items. So each gets a short turn before either gets a long one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    dead_ends: usize,
    #[cfg(feature = "solver")]
    pub branches: u64,
}

impl Effort {
    /// About a millisecond each, in a bank of some hundred items.
    pub const SHORT: Self = Self {
        dead_ends: 500,
        #[cfg(feature = "solver")]
        branches: 10,
    };
    /// Up to about a second.
    pub const LONG: Self = Self {
        dead_ends: 200_000,
        #[cfg(feature = "solver")]
        branches: 2000,
    };
}

/// Whether a draft can be completed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Completion {
    /// Yes, by these items.
    Found(Vec<usize>),
    Impossible,
    /// It would take too long to tell.
    Unknown,
}

impl Completion {
    pub fn found(self) -> Option<Vec<usize>> {
        match self {
            Self::Found(items) => Some(items),
            Self::Impossible | Self::Unknown => None,
        }
    }
}

impl Draft<'_> {
    /// Looks for a completion, and tries the `preferred` items first, in their order.
    ///
    /// If those are a completion, it never meets a dead end.
    pub fn complete(&self, preferred: &[usize]) -> Completion {
        match self.complete_quickly(preferred) {
            Completion::Unknown => self.complete_with(preferred, Effort::LONG),
            settled => settled,
        }
    }

    /// The same, but it gives up soon.
    pub fn complete_quickly(&self, preferred: &[usize]) -> Completion {
        self.complete_with(preferred, Effort::SHORT)
    }

    fn complete_with(&self, preferred: &[usize], effort: Effort) -> Completion {
        match self.search(preferred, effort) {
            #[cfg(feature = "solver")]
            Completion::Unknown => self.solve(preferred, effort),
            settled => settled,
        }
    }

    /// In items that complete the draft, the place of one that this open `item` can replace.
    ///
    /// It looks only outside the passages, and is much quicker than a search.
    pub fn place_for(&self, item: usize, completion: &[usize]) -> Option<usize> {
        let roles = &self.constraints.roles;
        let sets = roles[item].enemy_sets.iter();
        let mut enemies = sets.flat_map(|&set| &self.constraints.enemy_sets[set]);
        if roles[item].passage.is_some() || enemies.any(|enemy| completion.contains(enemy)) {
            return None;
        }
        let counts = self.constraints.counts(completion);
        let own = &roles[item].areas;
        completion.iter().position(|&other| {
            let theirs = &roles[other].areas;
            let can_gain = |&area: &usize| counts[area] < self.areas[area].most;
            let can_lose = |&area: &usize| counts[area] > self.areas[area].least;
            roles[other].passage.is_none()
                && own
                    .iter()
                    .all(|area| can_gain(area) || theirs.contains(area))
                && theirs
                    .iter()
                    .all(|area| can_lose(area) || own.contains(area))
        })
    }

    /// Depth first: takes an item, and after a dead end does without it.
    pub(super) fn search(&self, preferred: &[usize], effort: Effort) -> Completion {
        let mut draft = self.clone();
        let mut path: Vec<(Self, usize)> = Vec::new();
        let mut dead_ends = 0;
        while dead_ends < effort.dead_ends {
            if !draft.tighten() {
                let Some((before, item)) = path.pop() else {
                    return Completion::Impossible;
                };
                draft = before;
                self.constraints.rule_out(item, &mut draft.open);
                dead_ends += 1;
            } else if let Some(item) = draft.next_to_try(preferred) {
                path.push((draft.clone(), item));
                draft.take(item);
            } else {
                return Completion::Found(path.into_iter().map(|(_, item)| item).collect());
            }
        }
        Completion::Unknown
    }

    /// An item for the most pressing need of a tightened draft, unless it is complete.
    fn next_to_try(&self, preferred: &[usize]) -> Option<usize> {
        let choices = match self.passages.iter().find(|(_, bounds)| bounds.least > 0) {
            Some(&(passage, _)) => ItemSet::of(self.constraints.n_items(), self.open_in(passage)),
            None => self.open.intersection(self.scarcest_area()?),
        };
        let favourite = preferred.iter().find(|&&item| choices.contains(item));
        favourite.copied().or_else(|| choices.iter().next())
    }

    /// Of the areas that are owed answers, the one with the fewest items to spare.
    fn scarcest_area(&self) -> Option<&ItemSet> {
        let areas = self.constraints.areas.iter().zip(&self.areas);
        areas
            .filter(|(_, bounds)| bounds.least > 0)
            .min_by_key(|(area, bounds)| self.open.count_shared(&area.items) - bounds.least)
            .map(|(area, _)| &area.items)
    }
}
