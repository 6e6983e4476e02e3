//! The bank, arranged so that all its items are rated at once.

use crate::Parameters;
use crate::kernel::graded_information;
use crate::models::{Prepared, sparse_eta};
use crate::scoring::eta_information;

#[derive(Debug)]
pub(super) struct Bank {
    pub model: Prepared,
    /// The kernel's table of exp(-intercept). It is empty for models that the kernel does not know.
    odds: Vec<f64>,
}

impl Bank {
    pub fn new(parameters: &Parameters) -> Self {
        let intercepts = parameters.intercepts();
        let thresholds = if parameters.model().is_cumulative_logit() { intercepts.iter().map(Vec::len).max() } else { None };
        let column = |m| intercepts.iter().map(move |own| own.iter().rev().nth(m).map_or(0.0, |b| (-b).min(700.0).exp()));
        Self { odds: (0..thresholds.unwrap_or(0)).flat_map(column).collect(), model: Prepared::new(parameters) }
    }

    /// Each item's expected information about its own eta.
    pub fn information(&self, theta: &[f64]) -> Vec<f64> {
        let parameters = &self.model.parameters;
        if self.odds.is_empty() {
            return (0..parameters.n_items()).map(|item| eta_information(parameters, item, sparse_eta(self.model.loadings(item), theta))).collect();
        }
        let mut information = vec![0.0; parameters.n_items()];
        graded_information(parameters.loadings.as_slice(), &self.odds, theta, &mut information);
        information
    }
}
