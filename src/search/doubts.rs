//! What a search has found reason to name.

use crate::Parameters;
use crate::engine::Problem;
use crate::kernel::small::inner;
use crate::optimizers::Local;

/// An item is steep once the variance of its eta passes this.
const STEEP: f64 = 9.0;

#[derive(Clone, Debug, Default)]
pub struct Doubts {
    /// Items whose loadings would not pay for one at BIC's price.
    pub weak: Vec<usize>,
    /// Steep items that the prior has moved by over a standard error.
    pub held: Vec<usize>,
    /// Items that load about equally on two traits.
    pub divided: Vec<usize>,
    /// The items that a rival structure puts on another trait, and how far that is on the
    /// criterion.
    pub near_tie: Option<(Vec<usize>, f64)>,
}

impl Doubts {
    /// From the items' models of the likelihood at these parameters.
    pub fn new(problem: &Problem, parameters: &Parameters, models: &[Local]) -> Self {
        let mut doubts = Self::default();
        let variances = parameters.eta_variances();
        for (item, local) in models.iter().enumerate() {
            let doubled: Vec<f64> = local.at.iter().map(|a| 2.0 * a).collect();
            let pull = problem.table.ridge * inner(&local.at, &local.at)
                / (2.0 * local.distance(&doubled)).sqrt();
            if variances[item] > STEEP && pull > 1.0 {
                doubts.held.push(item);
            } else if problem.required(item) == 1 {
                let profile = local.profile(problem.table.pattern.row(item), problem.table.ridge);
                let gain = profile.sweep.minimum() - profile.deviance_with(|k| local.at[k] != 0.0);
                if gain < problem.sample_size.ln() {
                    doubts.weak.push(item);
                }
            }
        }
        doubts
    }
}
