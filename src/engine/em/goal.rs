//! What one fit maximises.

use std::sync::Arc;

use crate::Parameters;
use crate::engine::problem::Problem;
use crate::engine::table::{Slot, Table};
use crate::models::{Entry, Formula, Pattern, Prior};
use crate::optimizers::{Rules, Shrinkage};
use crate::penalties::Penalty;

/// A penalty, adapted to each item if it depends on a pilot fit.
#[derive(Debug)]
pub struct ItemPenalties {
    pub shared: Arc<dyn Penalty>,
    adapted: Vec<Option<Box<dyn Penalty>>>,
}

impl ItemPenalties {
    pub fn new(shared: Arc<dyn Penalty>, pilots: impl IntoIterator<Item = Vec<f64>>) -> Self {
        Self {
            adapted: pilots
                .into_iter()
                .map(|pilot| shared.adapted(&pilot))
                .collect(),
            shared,
        }
    }

    pub fn of(&self, item: usize) -> &dyn Penalty {
        self.adapted
            .get(item)
            .and_then(Option::as_deref)
            .unwrap_or(&*self.shared)
    }
}

/// The log-likelihood over the estimated parameters, less the priors and perhaps a penalty.
#[derive(Clone, Debug)]
pub struct Goal<'a> {
    pub problem: &'a Problem<'a>,
    pub table: Table,
    /// With its strength, on the scale of the mean log-likelihood.
    pub penalty: Option<(&'a ItemPenalties, f64)>,
}

impl<'a> Goal<'a> {
    pub fn unpenalised(problem: &'a Problem, pattern: Pattern) -> Self {
        Self {
            problem,
            table: problem.table.with_pattern(pattern),
            penalty: None,
        }
    }

    pub fn penalised(problem: &'a Problem, penalties: &'a ItemPenalties, strength: f64) -> Self {
        Self {
            problem,
            table: problem
                .table
                .with_default_priors(score_priors(problem, strength), &problem.base),
            penalty: Some((penalties, strength)),
        }
    }

    pub fn rules(&self, item: usize) -> Rules<'_> {
        let (entries, optimizer) = (
            self.table.pattern.row(item),
            self.problem.settings.optimizer(),
        );
        let in_force = self.penalty.filter(|_| entries.contains(&Entry::Penalised));
        let shrinkage = in_force.map(|(penalties, strength)| {
            Shrinkage::new(
                penalties.of(item),
                optimizer,
                strength,
                self.problem.sample_size,
            )
        });
        Rules {
            entries,
            ridge: self.table.ridge,
            shrinkage,
            restraints: self.table.restraints(item),
        }
    }

    /// Whether every rotation of the traits is as good.
    pub fn is_rotatable(&self) -> bool {
        self.table.is_dense() && self.penalty.is_none_or(|(_, strength)| strength == 0.0)
    }

    /// What the priors and the penalty take from the log-likelihood.
    pub fn cost(&self, parameters: &Parameters) -> f64 {
        let items: f64 = (0..parameters.n_items())
            .map(|item| self.rules(item).cost(&parameters.item_vector(item)))
            .sum();
        let prior = self.problem.correlation_prior();
        let log_determinant = if prior > 0.0 {
            parameters
                .covariance
                .determinant()
                .max(f64::MIN_POSITIVE)
                .ln()
        } else {
            0.0
        };
        items + self.table.population_cost(parameters) - prior / 2.0 * log_determinant
    }
}

/// A nominal item could escape a penalty by shrinking its slopes and stretching its scores without
/// end. So each score has a prior around its start, as wide as the two fixed scores are apart.
fn score_priors(problem: &Problem, strength: f64) -> Vec<(Slot, Prior)> {
    let mut priors = Vec::new();
    for (item, model) in problem.base.models.iter().enumerate() {
        let is_penalised =
            strength > 0.0 && problem.table.pattern.row(item).contains(&Entry::Penalised);
        if !is_penalised
            || !matches!(
                model.formula(),
                Formula::Softmax {
                    has_free_scores: true
                }
            )
        {
            continue;
        }
        let last = problem.base.intercepts[item].len();
        for (place, score) in model.own_parameters(last + 1).iter().enumerate() {
            let prior = Prior {
                mean: score.start,
                precision: (last as f64).powi(-2),
            };
            priors.push((
                Slot::Constant {
                    item,
                    m: last + place,
                },
                prior,
            ));
        }
    }
    priors
}
