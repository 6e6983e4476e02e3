//! The bank, arranged so that all its items are rated at once.

use std::collections::BTreeSet;

use crate::Parameters;
use crate::kernel::Columns;
use crate::models::{Prepared, sparse_eta};
use crate::scoring::eta_information;

/// A declared scale may be far wider than any item. This is enough for one from 0 to 100.
const MOST_DECLARED_CODES: usize = 101;

#[derive(Debug)]
pub(super) struct Bank {
    pub model: Prepared,
    pub loadings: Columns,
    /// Every code that some item has, or has on its declared scale.
    pub codes: Vec<i32>,
    /// The kernel's table of exp(-intercept), for the models that it knows.
    odds: Option<Columns>,
}

impl Bank {
    pub fn new(parameters: &Parameters) -> Self {
        let intercepts = parameters.intercepts();
        let thresholds = if parameters.is_cumulative_logit() {
            intercepts.iter().map(Vec::len).max()
        } else {
            None
        };
        let odds = |item: usize, m| {
            intercepts[item]
                .iter()
                .rev()
                .nth(m)
                .map_or(0.0, |b| (-b).clamp(-60.0, 60.0).exp())
        };
        let mut codes = BTreeSet::new();
        for item in parameters.items() {
            codes.extend(item.codes());
            let declared = item.scale.codes().into_iter().flatten();
            codes.extend(declared.take(MOST_DECLARED_CODES));
        }
        Self {
            codes: codes.into_iter().collect(),
            model: Prepared::new(parameters),
            loadings: Columns::new(parameters.n_items(), parameters.n_traits(), |item, k| {
                parameters.loadings[(item, k)]
            }),
            odds: thresholds.map(|thresholds| Columns::new(parameters.n_items(), thresholds, odds)),
        }
    }

    /// Each item's expected information about its own eta.
    pub fn information(&self, theta: &[f64]) -> Vec<f64> {
        let parameters = &self.model.parameters;
        let of_item = |item| {
            eta_information(
                parameters,
                item,
                sparse_eta(self.model.loadings(item), theta),
            )
        };
        match &self.odds {
            Some(odds) => self.loadings.graded_information(odds, theta),
            None => (0..parameters.n_items()).map(of_item).collect(),
        }
    }
}
