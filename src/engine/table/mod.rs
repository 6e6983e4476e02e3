//! The table of parameters: which numbers are estimated, which are equal, and their priors.
//!
//! It alone counts the parameters, and knows which changes of the traits' axes leave a fit as it
//! is.

mod build;
mod free;
mod groups;
mod reordering;
mod request;
mod slot;
mod traits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) use build::{Outline, pattern_and_outline};
pub use free::Free;
pub use groups::{Groups, Invariance};
pub use request::{Parameter, Request};
pub use slot::{Slot, scatter};
pub use traits::Traits;

use crate::Parameters;
use crate::models::{Entry, Pattern, Prior, Tiers};
use crate::optimizers::Restraints;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// Which loadings are estimated.
    pub pattern: Pattern,
    /// Which of the traits' means and covariances are, but for the constraints.
    pub traits: Traits,
    /// The items that are held at a calibration.
    pub calibrated: Vec<bool>,
    /// The precision of the prior on every estimated loading.
    pub ridge: f64,
    /// What is estimated of the groups after the first.
    pub groups: Groups,
    /// The terms of the regression, whose effects on every trait are estimated.
    n_terms: usize,
    constraints: Arc<Constraints>,
}

/// What holds for single slots.
#[derive(Clone, Debug, Default, PartialEq)]
struct Constraints {
    /// The pattern has the fixed loadings.
    fixed: BTreeMap<Slot, f64>,
    /// Means and covariances that are estimated, though [`Traits`] would fix them.
    freed: BTreeSet<Slot>,
    ties: Vec<Vec<Slot>>,
    priors: BTreeMap<Slot, Prior>,
    /// The fixed constants and the priors again, item by item.
    restraints: Vec<Restraints>,
    /// Whether they leave the traits' axes alone, and at least their origin and units.
    allow_any_axes: bool,
    allow_rescaling: bool,
}

impl Table {
    /// With these priors on the slots that have none.
    pub fn with_default_priors(&self, priors: Vec<(Slot, Prior)>, of: &Parameters) -> Self {
        let mut table = self.clone();
        if priors.is_empty() {
            return table;
        }
        let mut constraints = Constraints::clone(&self.constraints);
        for (slot, prior) in priors {
            constraints.priors.entry(slot).or_insert(prior);
        }
        table.constraints = constraints.summed_up(of);
        table
    }

    pub fn with_pattern(&self, pattern: Pattern) -> Self {
        Self {
            pattern,
            calibrated: self.calibrated.clone(),
            constraints: self.constraints.clone(),
            ..*self
        }
    }

    /// The table of the same items with free loadings on independent traits, and no other change to
    /// the traits.
    pub fn dense(&self, of: &Parameters) -> Self {
        let pattern = Pattern::build(of.n_items(), of.n_traits(), |_, _| Entry::Free);
        let own = self.constraints.of_own_parameters(of);
        Self {
            pattern,
            traits: Traits::Independent,
            calibrated: vec![false; of.n_items()],
            ridge: self.ridge,
            groups: Groups::default(),
            n_terms: 0,
            constraints: own.summed_up(of),
        }
    }

    /// This dense table in its other form: with these items held at their loadings and first
    /// intercepts in `of`.
    pub fn anchored(&self, of: &Parameters, anchors: &[usize]) -> Self {
        let entry = |item, k| {
            if anchors.contains(&item) {
                Entry::Fixed(of.loadings[(item, k)])
            } else {
                Entry::Free
            }
        };
        let mut constraints = Constraints::clone(&self.constraints);
        constraints.fixed.extend(
            anchors
                .iter()
                .map(|&item| (Slot::Constant { item, m: 0 }, of.intercepts[item][0])),
        );
        Self {
            pattern: Pattern::build(of.n_items(), of.n_traits(), entry).named_after(of),
            traits: Traits::Free,
            constraints: constraints.summed_up(of),
            ..self.clone()
        }
    }

    pub fn is_estimated(&self, slot: Slot) -> bool {
        let Constraints { fixed, freed, .. } = &*self.constraints;
        let by_default = match (slot, self.traits) {
            (Slot::Loading { item, k }, _) => !self.pattern.row(item)[k].is_fixed(),
            (Slot::Constant { item, .. }, _) => !self.calibrated[item],
            (Slot::Effect { .. }, _) => true,
            _ if slot.group() > Some(0) => return self.groups.estimates(slot, self),
            (_, Traits::Free) => true,
            (Slot::Covariance { k, l, .. }, Traits::Correlated) => k != l,
            _ => false,
        };
        (by_default || freed.contains(&slot)) && !fixed.contains_key(&slot)
    }

    /// The slots that move, item by item and then the traits'.
    pub fn slots(&self, of: &Parameters) -> Vec<Slot> {
        let mut slots = Vec::new();
        for item in 0..of.n_items() {
            slots.extend(
                self.pattern
                    .estimated(item)
                    .into_iter()
                    .map(|k| Slot::Loading { item, k }),
            );
            slots.extend(
                (0..of.n_constants(item))
                    .map(|m| Slot::Constant { item, m })
                    .filter(|&slot| self.is_estimated(slot)),
            );
        }
        slots.extend(self.population_slots());
        slots
    }

    /// Those of each group's distribution, and then the regression's.
    pub fn population_slots(&self) -> Vec<Slot> {
        let of_groups = (0..self.groups.count()).flat_map(|group| self.group_slots(group));
        let of_term = |term| (0..self.pattern.n_traits()).map(move |k| Slot::Effect { term, k });
        of_groups
            .chain((0..self.n_terms).flat_map(of_term))
            .collect()
    }

    pub fn group_slots(&self, group: usize) -> Vec<Slot> {
        let of_trait = |k: usize| {
            [Slot::Mean { group, k }]
                .into_iter()
                .chain((0..=k).map(move |l| Slot::Covariance { group, k, l }))
        };
        (0..self.pattern.n_traits())
            .flat_map(of_trait)
            .filter(|&slot| self.is_estimated(slot))
            .collect()
    }

    /// The free parameters behind these slots.
    pub fn free(&self, slots: Vec<Slot>) -> Free {
        Free::new(slots, &self.constraints.ties)
    }

    /// The number of parameters that the data have to determine.
    pub fn count(&self, of: &Parameters) -> usize {
        let count = self.free(self.slots(of)).count();
        if !self.floats() {
            return count;
        }
        // A nearly dense pattern leaves the axes free, and parameters that only turn them do not
        // count.
        let size = self.pattern.n_traits();
        let turns = size * (size - 1)
            / if self.traits == Traits::Correlated {
                1
            } else {
                2
            };
        count.saturating_sub(turns.saturating_sub(self.pattern.count(Entry::is_fixed)))
    }

    pub fn ties(&self) -> &[Vec<Slot>] {
        &self.constraints.ties
    }

    pub fn restraints(&self, item: usize) -> &Restraints {
        &self.constraints.restraints[item]
    }

    /// A slot's own prior, besides the ridge.
    pub fn prior(&self, slot: Slot) -> Prior {
        self.constraints
            .priors
            .get(&slot)
            .copied()
            .unwrap_or(Prior::FLAT)
    }

    /// The curvature of all the priors on a slot.
    pub fn prior_precision(&self, slot: Slot) -> f64 {
        self.prior(slot).precision
            + if matches!(slot, Slot::Loading { .. }) {
                self.ridge
            } else {
                0.0
            }
    }

    /// What the priors on the traits' means and covariances take from the log-likelihood.
    pub fn population_cost(&self, parameters: &Parameters) -> f64 {
        self.constraints
            .priors
            .range(Slot::mean(0)..)
            .map(|(slot, prior)| prior.cost(slot.get(parameters)))
            .sum()
    }

    /// Sets what is fixed, and gives equal slots their mean.
    pub fn impose(&self, parameters: &mut Parameters) {
        self.pattern.impose(&mut parameters.loadings);
        for (slot, &value) in &self.constraints.fixed {
            slot.set(parameters, value);
        }
        for tie in self.ties() {
            let first = tie[0].get(parameters);
            let mean = first
                + tie
                    .iter()
                    .map(|slot| slot.get(parameters) - first)
                    .sum::<f64>()
                    / tie.len() as f64;
            for slot in tie {
                slot.set(parameters, mean);
            }
        }
    }

    /// Whether `traits` says all about their distribution.
    pub fn has_plain_population(&self) -> bool {
        !self.constraints.slots().any(|slot| slot >= Slot::mean(0))
    }

    pub fn estimates_variance(&self, k: usize) -> bool {
        self.is_estimated(Slot::covariance(k, k))
    }

    /// Whether only convention gives the traits their origin and unit.
    pub fn has_standard_scale(&self) -> bool {
        matches!(self.traits, Traits::Independent | Traits::Correlated)
            && !self.calibrated.contains(&true)
            && self.constraints.freed.is_empty()
            && self
                .pattern
                .count(|entry| entry.is_fixed() && entry != Entry::ZERO)
                == 0
    }

    /// Whether a new origin and unit for each trait can be folded into the items.
    pub fn can_rescale(&self) -> bool {
        self.constraints.allow_rescaling && self.has_standard_scale() && self.groups.are_linked()
    }

    /// Whether nothing but the pattern's zeros ties the traits to a scale or a direction.
    pub fn floats(&self) -> bool {
        self.constraints.allow_any_axes && self.has_standard_scale()
    }

    pub fn can_reverse(&self, k: usize) -> bool {
        let Constraints { fixed, priors, .. } = &*self.constraints;
        let is_pinned = self
            .pattern
            .column(k)
            .any(|entry| entry.is_fixed() && entry != Entry::ZERO)
            || fixed
                .iter()
                .any(|(slot, &value)| slot.turns_with(k) && value != 0.0)
            || priors
                .iter()
                .any(|(slot, prior)| slot.turns_with(k) && prior.mean != 0.0)
            || !self.ties_allow_reversing(k);
        !is_pinned && self.traits != Traits::Known
    }

    /// Whether any rotation of the traits is as good as any other, a penalty aside.
    pub fn is_dense(&self) -> bool {
        self.traits == Traits::Independent
            && self.floats()
            && self.groups.are_linked()
            && self.pattern.count(Entry::is_fixed) == 0
    }

    /// Whether the pattern treats two traits alike.
    pub fn interchangeable(&self, k: usize, l: usize) -> bool {
        self.pattern.column(k).eq(self.pattern.column(l))
    }

    /// Each trait's zeros, if they do no more than fix the rotation of a dense fit.
    pub fn triangular_zeros(&self) -> Option<Vec<Vec<usize>>> {
        let zeros_of = |k| {
            let fixed = self
                .pattern
                .column(k)
                .enumerate()
                .filter(|(_, entry)| entry.is_fixed());
            fixed
                .map(|(item, _)| item)
                .chain(0..if self.is_dense() { k } else { 0 })
                .collect()
        };
        let zeros: Vec<Vec<usize>> = (0..self.pattern.n_traits()).map(zeros_of).collect();
        let triangular =
            (0..zeros.len()).all(|count| zeros.iter().any(|zeros| zeros.len() == count));
        (triangular && self.traits == Traits::Independent && self.floats()).then_some(zeros)
    }

    /// The tiers that the pattern has, among the traits that stay independent of all others from
    /// `base` on.
    pub fn tiers(&self, base: &Parameters) -> Tiers {
        let size = base.n_traits();
        let stays_zero = |k: usize, l: usize| {
            let in_group = |group| Slot::covariance(k, l).in_group(group);
            base.covariance[(k, l)] == 0.0
                && !(0..self.groups.count()).any(|group| self.is_estimated(in_group(group)))
        };
        self.pattern
            .tiers(|k| (0..size).all(|l| l == k || stays_zero(k, l)))
    }

    /// With these traits independent of all the others.
    pub fn with_independent(&self, traits: &[usize], of: &Parameters) -> Self {
        let mut constraints = Constraints::clone(&self.constraints);
        for &k in traits {
            constraints
                .fixed
                .extend(covariances_of(k, of.n_traits()).map(|slot| (slot, 0.0)));
        }
        Self {
            constraints: constraints.summed_up(of),
            ..self.clone()
        }
    }
}

/// A trait's covariances with the others.
fn covariances_of(k: usize, traits: usize) -> impl Iterator<Item = Slot> {
    (0..traits)
        .filter(move |&l| l != k)
        .map(move |l| Slot::covariance(k, l))
}

impl Constraints {
    /// Adds a tie, joined with any that share a slot with it. Returns how many slots it then has.
    fn tie(&mut self, mut tie: Vec<Slot>) -> usize {
        let joined: Vec<Vec<Slot>> = self
            .ties
            .extract_if(.., |other| other.iter().any(|slot| tie.contains(slot)))
            .collect();
        tie.extend(joined.concat());
        tie.sort_unstable();
        tie.dedup();
        let size = tie.len();
        self.ties.push(tie);
        size
    }

    fn slots(&self) -> impl Iterator<Item = Slot> {
        self.fixed
            .keys()
            .chain(&self.freed)
            .chain(self.ties.iter().flatten())
            .chain(self.priors.keys())
            .copied()
    }

    fn of_own_parameters(&self, of: &Parameters) -> Self {
        let mut own = self.clone();
        own.fixed.retain(|slot, _| slot.is_own(of));
        own.freed.clear();
        own.ties
            .retain(|tie| tie.iter().all(|slot| slot.is_own(of)));
        own.priors.retain(|slot, _| slot.is_own(of));
        own
    }

    /// With the fields that follow from the others.
    fn summed_up(mut self, of: &Parameters) -> Arc<Self> {
        self.restraints = vec![Restraints::default(); of.n_items()];
        let place = |slot: &Slot| slot.in_item(of.n_traits());
        for ((item, place), value) in self
            .fixed
            .iter()
            .filter_map(|(slot, &value)| Some((place(slot)?, value)))
        {
            self.restraints[item].held.push((place, value));
        }
        for ((item, place), prior) in self
            .priors
            .iter()
            .filter_map(|(slot, &prior)| Some((place(slot)?, prior)))
        {
            self.restraints[item].priors.push((place, prior));
        }
        let allow_any_axes = self.slots().all(|slot| slot.is_own(of));
        let trait_of = |slot: &Slot| {
            if let Slot::Loading { k, .. } = slot {
                Some(*k)
            } else {
                None
            }
        };
        let is_zero_covariance =
            |slot: &Slot, value: f64| matches!(slot, Slot::Covariance { .. }) && value == 0.0;
        let is_within_trait = |tie: &Vec<Slot>| {
            tie.iter()
                .all(|slot| trait_of(slot).is_some() && trait_of(slot) == trait_of(&tie[0]))
        };
        self.allow_any_axes = allow_any_axes;
        self.allow_rescaling = self.priors.keys().all(|slot| slot.is_own(of))
            && self
                .fixed
                .iter()
                .all(|(slot, &value)| slot.is_own(of) || is_zero_covariance(slot, value))
            && self
                .ties
                .iter()
                .all(|tie| is_within_trait(tie) || tie.iter().all(|slot| slot.is_own(of)));
        Arc::new(self)
    }
}
