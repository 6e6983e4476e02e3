//! The same table with its traits in another order, and some of them reversed.

use super::{Constraints, Slot, Table};
use crate::Parameters;
use crate::models::{Entry, Pattern, Prior};

/// Where a slot goes when trait k becomes the old trait `axes[k].0`, and the factor on its value.
fn moved(slot: Slot, axes: &[(usize, bool)]) -> (Slot, f64) {
    let new = |old: usize| axes.iter().take_while(|axis| axis.0 != old).count();
    let turns = axes
        .iter()
        .filter(|&&(old, is_reversed)| is_reversed && slot.turns_with(old));
    let factor = if turns.count() % 2 == 1 { -1.0 } else { 1.0 };
    let slot = match slot {
        Slot::Loading { item, k } => Slot::Loading { item, k: new(k) },
        Slot::Constant { .. } => slot,
        Slot::Mean { group, k } => Slot::Mean { group, k: new(k) },
        Slot::Covariance { group, k, l } => Slot::covariance(new(k), new(l)).in_group(group),
        Slot::Effect { term, k } => Slot::Effect { term, k: new(k) },
    };
    (slot, factor)
}

impl Table {
    /// Whether the slots that are equal would stay so if a trait were reversed.
    pub fn ties_allow_reversing(&self, k: usize) -> bool {
        let turns_as_one = |tie: &Vec<Slot>| {
            tie.iter()
                .all(|slot| slot.turns_with(k) == tie[0].turns_with(k))
        };
        self.ties().iter().all(turns_as_one)
    }

    /// The table of parameters that were [reordered](Parameters::reorder) by these axes into `of`.
    pub fn reordered(&self, axes: &[(usize, bool)], of: &Parameters) -> Self {
        let old = &*self.constraints;
        let place = |&slot: &Slot| moved(slot, axes).0;
        let fixed = |(&slot, &value): (&Slot, &f64)| {
            let (slot, factor) = moved(slot, axes);
            (slot, factor * value)
        };
        let prior = |(&slot, &prior): (&Slot, &Prior)| {
            let (slot, factor) = moved(slot, axes);
            (
                slot,
                Prior {
                    mean: factor * prior.mean,
                    ..prior
                },
            )
        };
        let constraints = Constraints {
            fixed: old.fixed.iter().map(fixed).collect(),
            freed: old.freed.iter().map(place).collect(),
            ties: old
                .ties
                .iter()
                .map(|tie| tie.iter().map(place).collect())
                .collect(),
            priors: old.priors.iter().map(prior).collect(),
            ..Constraints::default()
        };
        let entry = |item: usize, k: usize| match self.pattern.row(item)[axes[k].0] {
            Entry::Fixed(_) => Entry::Fixed(of.loadings[(item, k)]),
            entry => entry,
        };
        Self {
            pattern: Pattern::build(of.n_items(), of.n_traits(), entry).named_after(of),
            constraints: constraints.summed_up(of),
            ..self.clone()
        }
    }
}
