//! What groups share, and what each has to itself.

use std::collections::BTreeMap;

use super::{Constraints, Slot, Table, Traits};
use crate::Parameters;
use crate::models::Pattern;

/// Which of the items' parameters are equal in all [groups](crate::Estimator::groups).
///
/// Fixed items are always equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invariance {
    /// None. The groups share only the pattern, and each has a standard scale of its own.
    Configural,
    /// The slopes. The groups' covariances can then be compared, but not their means.
    Metric,
    /// All, so that the means can be compared too.
    #[default]
    Scalar,
    /// All but those of these items.
    Partial(Vec<String>),
}

impl Invariance {
    /// All parameters are equal but those of these items.
    pub fn partial(items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Partial(items.into_iter().map(Into::into).collect())
    }
}

/// What is estimated of each group after the first, beyond what is estimated of the first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Groups {
    others: usize,
    means: bool,
    variances: bool,
    /// Covariances that are zero in the first group only to hold its axes still.
    all_covariances: bool,
}

impl Groups {
    pub(super) fn with_equal_items(table: &Table, of: &Parameters) -> Self {
        Self {
            others: of.n_groups() - 1,
            means: true,
            variances: true,
            all_covariances: table.traits == Traits::Known || table.triangular_zeros().is_some(),
        }
    }

    pub fn count(self) -> usize {
        1 + self.others
    }

    /// Whether the items put all groups on one scale.
    pub fn are_linked(self) -> bool {
        self.others == 0 || (self.means && self.variances)
    }

    pub(super) fn estimates(self, slot: Slot, table: &Table) -> bool {
        let in_first = slot.in_group(0);
        let is_freed = match slot {
            Slot::Covariance { k, l, .. } if k != l => {
                let fixed = table.constraints.fixed.get(&in_first);
                self.all_covariances || (self.variances && fixed.is_some_and(|&value| value != 0.0))
            }
            Slot::Covariance { .. } => self.variances,
            _ => self.means,
        };
        is_freed || table.is_estimated(in_first)
    }
}

impl Table {
    /// The table of a model in which groups have versions of their own.
    ///
    /// `versions` has, for each group, the item of `of` that stands for each item of this table.
    /// Each version keeps its original's constraints.
    pub fn split(&self, of: &Parameters, versions: &[Vec<usize>], invariance: &Invariance) -> Self {
        let mut originals: Vec<usize> = (0..of.n_items()).collect();
        for items in versions {
            for (original, &version) in items.iter().enumerate() {
                originals[version] = original;
            }
        }
        let mut constraints = Constraints::clone(&self.constraints);
        for items in versions {
            let moved = |slot: &Slot| slot.item().map_or(*slot, |item| slot.of_item(items[item]));
            let Constraints {
                fixed,
                priors,
                ties,
                ..
            } = &*self.constraints;
            constraints
                .fixed
                .extend(fixed.iter().map(|(slot, &value)| (moved(slot), value)));
            constraints
                .priors
                .extend(priors.iter().map(|(slot, &prior)| (moved(slot), prior)));
            for tie in ties {
                constraints.tie(tie.iter().map(moved).collect());
            }
        }
        if *invariance == Invariance::Metric {
            for tie in self.equal_slopes(&originals) {
                constraints.tie(tie);
            }
        }
        let entry = |item: usize, k: usize| self.pattern.row(originals[item])[k];
        let is_configural = *invariance == Invariance::Configural;
        let has_anchors = self.calibrated.contains(&true);
        Self {
            pattern: Pattern::build(of.n_items(), of.n_traits(), entry),
            calibrated: originals
                .iter()
                .map(|&item| self.calibrated[item])
                .collect(),
            groups: Groups {
                means: has_anchors || matches!(invariance, Invariance::Partial(_)),
                variances: has_anchors || !is_configural,
                all_covariances: self.groups.all_covariances && (has_anchors || !is_configural),
                ..self.groups
            },
            constraints: constraints.summed_up(of),
            ..*self
        }
    }

    /// A tie for each estimated slope, among all the versions of its item.
    fn equal_slopes(&self, originals: &[usize]) -> Vec<Vec<Slot>> {
        let mut ties: BTreeMap<(usize, usize), Vec<Slot>> = BTreeMap::new();
        for (item, &original) in originals.iter().enumerate() {
            for k in self.pattern.estimated(original) {
                ties.entry((original, k))
                    .or_default()
                    .push(Slot::Loading { item, k });
            }
        }
        ties.into_values().filter(|tie| tie.len() > 1).collect()
    }

    /// Whether something is said of one of an item's constants in particular.
    pub fn constrains_constants(&self, item: usize) -> bool {
        let is_constant =
            |slot: Slot| matches!(slot, Slot::Constant { item: own, .. } if own == item);
        self.constraints.slots().any(is_constant)
    }
}
