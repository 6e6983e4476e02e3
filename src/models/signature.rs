//! Tells two item models of one name apart, by what they compute.

use super::{Formula, ItemModel, start_constants};

/// Far enough out to show a floor or a ceiling, and uneven so that no symmetry hides a difference.
const ETAS: [f64; 5] = [-5.0, -1.3, 0.2, 1.7, 6.0];
/// The same formula differs by less than this between machines and compilers.
const ROUNDING: f64 = 1e-7;

/// A model's probabilities for an item with equally common categories, at a few values of eta.
#[derive(Clone, Debug)]
pub(crate) struct Signature(pub Vec<f64>);

impl Signature {
    pub fn of(model: &dyn ItemModel, categories: usize) -> Self {
        let categories = categories.min(model.max_categories());
        let constants = start_constants(model, &vec![1.0 / categories as f64; categories]);
        let mut probabilities = Vec::new();
        for eta in ETAS {
            for category in 0..categories {
                let probability = model.log_probability(eta, &constants, category).exp();
                probabilities.push(if probability.is_finite() {
                    probability
                } else {
                    0.0
                });
            }
        }
        Self(probabilities)
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self
                .0
                .iter()
                .zip(&other.0)
                .all(|(a, b)| (a - b).abs() <= ROUNDING)
    }
}

/// Whether two models read the constants of an item with this many categories alike.
pub(crate) fn is_same_formula(
    first: &dyn ItemModel,
    second: &dyn ItemModel,
    categories: usize,
) -> bool {
    if first.formula() != Formula::Other || second.formula() != Formula::Other {
        return first.formula() == second.formula();
    }
    first.name() == second.name()
        && Signature::of(first, categories).matches(&Signature::of(second, categories))
}
