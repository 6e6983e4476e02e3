//! The bank, arranged so that all its items are rated at once.

use crate::Parameters;
use crate::kernel::Columns;
use crate::models::{Prepared, sparse_eta};
use crate::scoring::eta_information;

#[derive(Debug)]
pub(super) struct Bank {
    pub model: Prepared,
    pub loadings: Columns,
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
        Self {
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
