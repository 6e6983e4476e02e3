//! The items' part in the information.

use nalgebra::DMatrix;

use super::scores::Scores;
use crate::engine::table::Slot;
use crate::kernel::product_sum;
use crate::models::{Order, Prepared};
use crate::samplers::Posterior;

/// A slot on which an answer's probability depends.
#[derive(Clone, Copy, Debug)]
struct Used {
    place: usize,
    /// Its variable in the answer's terms, and the row of the nodes by which it changes that.
    variable: usize,
    row: usize,
}

pub(super) struct Answers<'a> {
    model: &'a Prepared,
    slots: &'a [Slot],
    /// Where each item's slots begin, and where the last one's end.
    starts: Vec<usize>,
    used: Vec<Used>,
}

impl<'a> Answers<'a> {
    pub fn new(model: &'a Prepared, slots: &'a [Slot]) -> Self {
        let start = |item| slots.partition_point(|slot| slot.item().is_some_and(|own| own < item));
        Self {
            model,
            slots,
            starts: (0..=model.parameters.n_items()).map(start).collect(),
            used: Vec::new(),
        }
    }

    /// Pushes the scores of these answers, and adds their expected curvature to `sum`.
    pub fn add(
        &mut self,
        posterior: &mut dyn Posterior,
        cells: &[u32],
        weight: f64,
        scores: &mut Scores,
        sum: &mut DMatrix<f64>,
    ) {
        let parameters = &self.model.parameters;
        for &cell in cells {
            let item = parameters.catalogue.item_of(cell);
            let terms = posterior.terms(cell, Order::Second);
            let span = terms.span();
            let used = |place: usize| match self.slots[place] {
                Slot::Loading { k, .. } => Some(Used {
                    place,
                    variable: 0,
                    row: k,
                }),
                Slot::Constant { m, .. } if span.contains(&m) => Some(Used {
                    place,
                    variable: 1 + m - span.start,
                    row: parameters.n_traits(),
                }),
                _ => None,
            };
            self.used.clear();
            self.used
                .extend((self.starts[item]..self.starts[item + 1]).filter_map(used));
            for (at, own) in self.used.iter().enumerate() {
                scores.push(own.place, terms.slope(own.variable), own.row);
                for other in &self.used[..=at] {
                    let curvature = terms.curvature(own.variable, other.variable);
                    let factors = [
                        &scores.weights,
                        curvature,
                        scores.row(own.row),
                        scores.row(other.row),
                    ];
                    sum[(own.place, other.place)] += weight * product_sum(factors);
                }
            }
        }
    }
}
