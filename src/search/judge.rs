//! The criterion, with what it needs to know about one data set.

use std::sync::Arc;

use crate::Result;
use crate::engine::Problem;
use crate::error::check_option;
use crate::kernel::small::arg_max;
use crate::models::Pattern;
use crate::optimizers::Local;
use crate::selection::{Criterion, Evidence, QuasiBic};

/// Scores patterns. The score is the criterion's, with nothing added.
#[derive(Clone, Debug)]
pub struct Judge<'a> {
    pub problem: &'a Problem<'a>,
    pub criterion: Arc<dyn Criterion>,
    misfit: f64,
    information: Option<f64>,
}

impl<'a> Judge<'a> {
    pub fn new(problem: &'a Problem<'a>, misfit: f64) -> Self {
        let criterion = problem
            .settings
            .criterion
            .clone()
            .unwrap_or_else(|| Arc::new(QuasiBic));
        Self {
            problem,
            criterion,
            misfit,
            information: None,
        }
    }

    /// Measures the median information about a second loading, on the items' models at a fit.
    ///
    /// Only the first measurement counts, so that one criterion judges the whole search.
    pub fn measure_information(&mut self, models: &[Local]) {
        if self.information.is_some() {
            return;
        }
        let problem = self.problem;
        let mut values = Vec::new();
        for (item, local) in models.iter().enumerate() {
            let mut profile = local.profile(problem.table.pattern.row(item), problem.table.ridge);
            if problem.required(item) == 1 {
                let open = profile.outside();
                profile
                    .sweep
                    .toggle(open[arg_max(open.iter().map(|&v| local.at[profile.places[v]].abs()))]);
            }
            values.extend(
                profile
                    .outside()
                    .into_iter()
                    .map(|v| profile.sweep.entry(v, v) / problem.sample_size),
            );
        }
        values.sort_by(f64::total_cmp);
        self.information = values
            .get(values.len() / 2)
            .map(|median| median.max(f64::MIN_POSITIVE));
    }

    pub fn evidence(&self, log_likelihood: f64, pattern: &Pattern) -> Evidence {
        let mut evidence = self.problem.evidence(log_likelihood, pattern);
        evidence.misfit = self.misfit;
        evidence.information = self.information;
        evidence
    }

    pub fn score_of(&self, evidence: &Evidence) -> Result<f64> {
        let score = self.criterion.score(evidence)?;
        check_option(!score.is_nan(), "the criterion's score", "a number", score)?;
        Ok(score)
    }

    pub fn score(&self, log_likelihood: f64, pattern: &Pattern) -> Result<f64> {
        self.score_of(&self.evidence(log_likelihood, pattern))
    }

    /// The deviance that counts as one unit of the criterion.
    pub fn allowance(&self) -> f64 {
        let mut evidence = Evidence::new(self.problem.independence, 0, self.problem.sample_size);
        evidence.misfit = self.misfit;
        self.criterion.allowance(&evidence).max(1.0)
    }

    /// The deviance that one more cross-loading has to save, when every other item has one.
    pub fn typical_price(&self) -> Result<f64> {
        let problem = self.problem;
        let mut evidence = self.evidence(
            problem.independence,
            &problem.table.pattern.decided(|_, _| true),
        );
        evidence.n_selected = (problem.base.n_items() / 2).min(evidence.n_candidates / 4);
        let without = self.score_of(&evidence)?;
        evidence.n_selected += 1;
        evidence.n_parameters += 1;
        let price = self.allowance() * (self.score_of(&evidence)? - without);
        Ok(if price.is_nan() {
            f64::MAX
        } else {
            price.clamp(0.0, f64::MAX)
        })
    }
}
