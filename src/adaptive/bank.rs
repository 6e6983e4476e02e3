//! The bank, arranged so that all its items are rated at once.

use std::collections::BTreeSet;

use crate::Parameters;
use crate::kernel::{Columns, exponentiate};
use crate::models::{Prepared, sparse_eta};
use crate::scoring::eta_information;

/// A declared scale may be far wider than any item. This is enough for one from 0 to 100.
const MOST_DECLARED_CODES: usize = 101;
/// Past this logit a curve is flat to rounding, and its odds still fit in an `f32`.
const FLAT: f64 = 60.0;

#[derive(Debug)]
pub(super) struct Bank {
    pub model: Prepared,
    pub loadings: Columns,
    /// Every code that some item has, or has on its declared scale.
    pub codes: Vec<i32>,
    /// The kernel's table of exp(-intercept), if any item is a cumulative logit.
    odds: Option<Columns>,
    /// The items with guessing, and their chances of it.
    guessing: Vec<(usize, f64)>,
    /// The items that are of neither sort.
    others: Vec<usize>,
}

impl Bank {
    pub fn new(parameters: &Parameters) -> Self {
        let (items, intercepts) = (0..parameters.n_items(), parameters.intercepts());
        let is_logit = |&item: &usize| parameters.models[item].is_cumulative_logit();
        let thresholds = items.clone().filter(is_logit).map(|i| intercepts[i].len());
        let odds = |item: usize, m| {
            let intercept = intercepts[item].iter().rev().nth(m);
            intercept.map_or(0.0, |b| (-b).clamp(-FLAT, FLAT).exp())
        };
        let with_chance = |item| Some((item, parameters.guessing(item)?));
        let is_other = |item: &usize| !is_logit(item) && with_chance(*item).is_none();
        let loading = |item, k| parameters.loadings[(item, k)];
        Self {
            model: Prepared::new(parameters),
            loadings: Columns::new(items.len(), parameters.n_traits(), loading),
            codes: all_codes(parameters),
            odds: (thresholds.max()).map(|width| Columns::new(items.len(), width, odds)),
            guessing: items.clone().filter_map(with_chance).collect(),
            others: items.filter(is_other).collect(),
        }
    }

    /// Each item's expected information about its own eta.
    pub fn information(&self, theta: &[f64]) -> Vec<f64> {
        let parameters = &self.model.parameters;
        let mut information = match &self.odds {
            Some(odds) => self.loadings.graded_information(odds, theta),
            None => vec![0.0; parameters.n_items()],
        };
        if !self.guessing.is_empty() {
            self.set_guessing_information(theta, &mut information);
        }
        for &item in &self.others {
            information[item] = eta_information(parameters, item, self.eta(item, theta));
        }
        information
    }

    fn eta(&self, item: usize, theta: &[f64]) -> f64 {
        sparse_eta(self.model.loadings(item), theta)
    }

    /// The 3PL's information in terms of the odds against knowing, which are all found at once.
    fn set_guessing_information(&self, theta: &[f64], information: &mut [f64]) {
        let intercepts = self.model.parameters.intercepts();
        let log_odds = |&(item, _): &(usize, f64)| {
            -(self.eta(item, theta) + intercepts[item][0]).clamp(-FLAT, FLAT)
        };
        let mut odds: Vec<f64> = self.guessing.iter().map(log_odds).collect();
        exponentiate(&mut odds);
        for (&(item, chance), odds) in self.guessing.iter().zip(odds) {
            information[item] =
                (1.0 - chance) * odds / ((1.0 + odds).powi(2) * (1.0 + chance * odds));
        }
    }
}

fn all_codes(parameters: &Parameters) -> Vec<i32> {
    let mut codes = BTreeSet::new();
    for item in parameters.items() {
        codes.extend(item.codes());
        let declared = item.scale.codes().into_iter().flatten();
        codes.extend(declared.take(MOST_DECLARED_CODES));
    }
    codes.into_iter().collect()
}
