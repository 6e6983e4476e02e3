//! What each variable of the search does to the slots of one group's model.
//!
//! A new mean or variance of a trait has the same likelihood as a change in all of its items, and
//! is written as that change. The quadratic model then knows exactly that the two are one. With the
//! observed information it would know that only at the optimum, and elsewhere find a false gain in
//! flagging every item.

use nalgebra::{DMatrix, DVector};

use super::layout::{Candidate, GroupLayout};
use crate::Parameters;
use crate::engine::{Free, Slot};
use crate::kernel::small::{add_scaled, difference};

/// The slots that a variable moves, each by its place and with how far.
pub(super) type Direction = Vec<(usize, f64)>;

pub(super) struct Directions<'a> {
    layout: &'a GroupLayout,
    common: &'a Parameters,
    /// The group's own model, and the shift of each of its items.
    own: &'a Parameters,
    shifts: Vec<f64>,
}

impl<'a> Directions<'a> {
    pub fn new(
        layout: &'a GroupLayout,
        common: &'a Parameters,
        own: &'a Parameters,
        differences: &DVector<f64>,
    ) -> Self {
        let mut shifts = vec![0.0; common.n_items()];
        for (candidate, &value) in layout.candidates.iter().zip(differences) {
            if candidate.slope.is_none() {
                shifts[candidate.item] = value;
            }
        }
        Self {
            layout,
            common,
            own,
            shifts,
        }
    }

    /// Of the shared variables, the group's own, and its candidates.
    pub fn all(&self, shared: &Free) -> Vec<Direction> {
        let mut directions = Vec::new();
        for free in [shared, &self.layout.own] {
            let first = directions.len();
            directions.resize(first + free.count(), Direction::new());
            for (place, &slot) in free.slots.iter().enumerate() {
                directions[first + free.parameter_of(place)].extend(self.of_slot(slot));
            }
        }
        let of_candidate = |&Candidate { item, slope }: &Candidate| match slope {
            Some(k) => self.of_slot(Slot::Loading { item, k }),
            None => self.of_constants(item, None, 1.0),
        };
        directions.extend(self.layout.candidates.iter().map(of_candidate));
        directions
    }

    fn of_slot(&self, slot: Slot) -> Direction {
        match slot {
            Slot::Constant { item, m } if self.shifts[item] != 0.0 => {
                self.of_constants(item, Some(m), 1.0)
            }
            Slot::Mean { k, .. } => self.of_mean(k, 1.0),
            Slot::Covariance { k, l, .. } if k == l => self.of_variance(k),
            _ => self
                .layout
                .place(slot)
                .map(|place| (place, 1.0))
                .into_iter()
                .collect(),
        }
    }

    fn of_mean(&self, k: usize, amount: f64) -> Direction {
        let slopes = self.own.loadings.column(k).into_iter().enumerate();
        let measuring = slopes.filter(|(_, slope)| **slope != 0.0);
        measuring
            .flat_map(|(item, slope)| self.of_constants(item, None, amount * slope))
            .collect()
    }

    /// Steeper items stretch the trait about zero. That also moves its mean, its covariances and the
    /// effects on it, which are moved back.
    fn of_variance(&self, k: usize) -> Direction {
        let own = self.own;
        let stretch = 0.5 / own.covariance[(k, k)];
        let slopes = (0..own.n_items()).map(|item| (Slot::Loading { item, k }, stretch));
        let others = (0..own.n_traits())
            .filter(|&l| l != k)
            .map(|l| Slot::covariance(k, l));
        let effects = (0..own.n_terms()).map(|term| Slot::Effect { term, k });
        let moved_back = others.chain(effects).map(|slot| (slot, -stretch));
        let placed =
            |(slot, share): (Slot, f64)| Some((self.layout.place(slot)?, share * slot.get(own)));
        let mut direction = self.of_mean(k, -stretch * own.mean[k]);
        direction.extend(slopes.chain(moved_back).filter_map(placed));
        direction
    }

    /// `amount` times the derivatives of an item's shifted constants: in the `nudged` common one, or
    /// else in the shift.
    fn of_constants(&self, item: usize, nudged: Option<usize>, amount: f64) -> Direction {
        /// Every built-in model is linear in either alone, so the size hardly matters.
        const NUDGE: f64 = 1e-5;
        let shifted = |nudge: f64| {
            let mut constants = self.common.constants(item).into_owned();
            let mut shift = self.shifts[item];
            *nudged.map_or(&mut shift, |m| &mut constants[m]) += nudge;
            self.common.models[item].shift(&mut constants, shift);
            constants
        };
        let changes = difference(&shifted(NUDGE), &shifted(0.0))
            .into_iter()
            .enumerate();
        let placed = |(m, change): (usize, f64)| {
            Some((
                self.layout.place(Slot::Constant { item, m })?,
                amount * change / NUDGE,
            ))
        };
        changes
            .filter(|(_, change)| *change != 0.0)
            .filter_map(placed)
            .collect()
    }
}

/// The columns of `matrix`, combined along each direction.
pub(super) fn along(matrix: &DMatrix<f64>, directions: &[Direction]) -> DMatrix<f64> {
    let mut combined = DMatrix::zeros(matrix.nrows(), directions.len());
    for (mut column, direction) in combined.column_iter_mut().zip(directions) {
        for &(place, amount) in direction {
            add_scaled(
                column.as_mut_slice(),
                amount,
                matrix.column(place).as_slice(),
            );
        }
    }
    combined
}
