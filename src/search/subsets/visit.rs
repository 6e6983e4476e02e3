//! One fitted pattern of the subset search.

use crate::engine::{Goal, Run};
use crate::models::Pattern;
use crate::optimizers::Local;
use crate::search::judge::Judge;
use crate::{Parameters, Result};

/// A rough fit is enough to choose from, since the models say what is left to gain.
const ROUGH_TOLERANCE: f64 = 0.3;
const ROUGH_PASSES: usize = 40;

/// Whether an item may get a second loading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crossing {
    Allowed,
    Forbidden,
}

/// A fitted pattern, with the models from which the next is chosen.
#[derive(Clone, Debug)]
pub(super) struct Visit {
    pub parameters: Parameters,
    pub pattern: Pattern,
    pub models: Vec<Local>,
    pub log_likelihood: f64,
}

impl Visit {
    /// Where the run stands.
    pub fn new(run: &mut Run, pattern: Pattern) -> Result<Self> {
        let (log_likelihood, models) = run.marginal_models()?;
        Ok(Self {
            parameters: run.parameters.clone(),
            pattern,
            models,
            log_likelihood,
        })
    }

    /// After a rough fit, which can be rougher where only a deviance of `unit` matters.
    pub fn fitted(run: &mut Run, pattern: Pattern, unit: f64) -> Result<Self> {
        let goal = Goal::unpenalised(run.problem, pattern);
        let tolerance =
            run.problem.scaled(ROUGH_TOLERANCE).max(unit - 1.0) + run.many_traits_tolerance();
        run.converge_within(&goal, tolerance, run.max_iterations().min(ROUGH_PASSES))?;
        Self::new(run, goal.table.pattern)
    }

    pub fn score(&self, judge: &Judge) -> Result<f64> {
        judge.score(self.log_likelihood, &self.pattern)
    }
}
