//! From the slots that move to the free parameters, of which slots that are equal share one.

use std::collections::BTreeMap;

use nalgebra::DMatrix;

use super::Slot;

#[derive(Clone, Debug)]
pub struct Free {
    pub slots: Vec<Slot>,
    /// The free parameter behind each slot, and the first slot of each parameter.
    parameter_of: Vec<usize>,
    first_slots: Vec<usize>,
}

impl Free {
    pub(super) fn new(slots: Vec<Slot>, ties: &[Vec<Slot>]) -> Self {
        let tie_of: BTreeMap<Slot, usize> = ties
            .iter()
            .enumerate()
            .flat_map(|(tie, slots)| slots.iter().map(move |&slot| (slot, tie)))
            .collect();
        let mut shared = vec![None; ties.len()];
        let (mut parameter_of, mut first_slots) = (Vec::new(), Vec::new());
        for (at, slot) in slots.iter().enumerate() {
            let next = first_slots.len();
            let parameter = tie_of
                .get(slot)
                .map_or(next, |&tie| *shared[tie].get_or_insert(next));
            if parameter == next {
                first_slots.push(at);
            }
            parameter_of.push(parameter);
        }
        Self {
            slots,
            parameter_of,
            first_slots,
        }
    }

    pub fn count(&self) -> usize {
        self.first_slots.len()
    }

    /// The free parameter behind the slot in this place.
    pub fn parameter_of(&self, place: usize) -> usize {
        self.parameter_of[place]
    }

    /// A slot that stands for a free parameter.
    pub fn slot_of(&self, parameter: usize) -> Slot {
        self.slots[self.first_slots[parameter]]
    }

    /// Each slot's value, from those of the free parameters.
    pub fn expand<'a>(&'a self, values: &'a [f64]) -> impl Iterator<Item = f64> {
        self.parameter_of.iter().map(|&parameter| values[parameter])
    }

    /// Derivatives in the free parameters, from a column of them for each slot.
    pub fn pull_back(&self, by_slot: DMatrix<f64>) -> DMatrix<f64> {
        if self.count() == self.slots.len() {
            return by_slot;
        }
        let mut pulled = DMatrix::zeros(by_slot.nrows(), self.count());
        for (column, &parameter) in by_slot.column_iter().zip(&self.parameter_of) {
            pulled.column_mut(parameter).axpy(1.0, &column, 1.0);
        }
        pulled
    }

    /// The same for a curvature, of which only the lower triangle need be filled.
    pub fn pull_back_curvature(&self, mut by_slot: DMatrix<f64>) -> DMatrix<f64> {
        by_slot.fill_upper_triangle_with_lower_triangle();
        if self.count() == self.slots.len() {
            by_slot
        } else {
            self.pull_back(self.pull_back(by_slot).transpose())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tied_slots_share_a_parameter_and_add_up_their_derivatives() {
        let slots: Vec<Slot> = (0..3).map(Slot::mean).collect();
        let free = Free::new(slots.clone(), &[vec![slots[2], slots[0]]]);
        assert_eq!(
            free.expand(&[5.0, 7.0]).collect::<Vec<_>>(),
            [5.0, 7.0, 5.0]
        );
        let curvature =
            DMatrix::from_row_slice(3, 3, &[1.0, 0.0, 0.0, 2.0, 3.0, 0.0, 4.0, 5.0, 6.0]);
        assert_eq!(
            free.pull_back_curvature(curvature),
            DMatrix::from_row_slice(2, 2, &[15.0, 7.0, 7.0, 3.0])
        );
    }
}
