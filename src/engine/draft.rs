//! The steps that finish every fit: an accurate likelihood, and the traits in their order.

use super::em::{Outcome, Run};
use super::problem::Problem;
use crate::models::{Entry, Pattern};
use crate::samplers::{Assessor, Kind, LogLikelihood, tolerance};
use crate::{Error, Parameters, Result};

/// The log-likelihood of a run's estimates. It also shows up a fixed grid that was too coarse.
fn assess(run: &mut Run, assessor: &mut Assessor, outcome: &Outcome) -> Result<LogLikelihood> {
    let fixed_grid = matches!(
        run.points.kind,
        Kind::Rule {
            adaptive: false,
            ..
        }
    );
    if fixed_grid {
        run.centres.forget();
    }
    let accurate = assessor.assess(
        &run.parameters,
        &run.problem.responses,
        &mut run.centres,
        &run.problem.settings.monitor,
    )?;
    if fixed_grid {
        let on_grid = if outcome.converged {
            outcome.log_likelihood
        } else {
            run.marginal_models()?.0
        };
        if (on_grid - accurate.value).abs() > tolerance(accurate.value) + accurate.error {
            return Err(Error::GridTooCoarse {
                error: (on_grid - accurate.value).abs(),
            });
        }
    }
    Ok(accurate)
}

/// The axes on which estimates are reported.
#[derive(Clone, Debug)]
pub enum Axes {
    /// Turned so that these items have a zero on each trait, and then perhaps reversed.
    Triangular(Vec<Vec<usize>>),
    /// Each trait's old place, and whether it is reversed.
    Permuted(Vec<(usize, bool)>),
}

impl Axes {
    pub fn of(problem: &Problem, parameters: &Parameters, pattern: &Pattern) -> Self {
        let table = &problem.table;
        let searched = table.pattern.count(|entry| entry == Entry::Penalised) > 0;
        let is_one_keyed_trait = parameters.n_traits() == 1 && !table.pattern.reversed.is_empty();
        if let Some(zeros) = table
            .triangular_zeros()
            .filter(|_| !searched && !is_one_keyed_trait && pattern.count(Entry::is_fixed) == 0)
        {
            return Self::Triangular(zeros);
        }
        let mut axes =
            parameters.standard_axes(|k, l| table.floats() && table.interchangeable(k, l));
        for (k, axis) in axes.iter_mut().enumerate() {
            let by_key = table.pattern.is_against_key(axis.0, &parameters.loadings);
            axis.1 = by_key.unwrap_or(axis.1) && table.can_reverse(k);
        }
        Self::Permuted(axes)
    }

    pub fn apply(&self, parameters: &Parameters) -> Parameters {
        let (mut turned, axes) = match self {
            Self::Triangular(zeros) => {
                let turned = parameters.rotated_to_zeros(zeros);
                let axes = turned.standard_axes(|_, _| false);
                (turned, axes)
            }
            Self::Permuted(axes) => (parameters.clone(), axes.clone()),
        };
        turned.reorder(&axes);
        turned
    }
}

/// Estimates that are final but for their axes.
#[derive(Clone, Debug)]
pub struct Draft<'a> {
    pub problem: &'a Problem<'a>,
    pub parameters: Parameters,
    pub pattern: Pattern,
    pub outcome: Outcome,
    pub log_likelihood: LogLikelihood,
    pub iterations: usize,
}

impl<'a> Draft<'a> {
    /// The estimates that `run` has reached.
    pub fn new(
        run: &mut Run<'a>,
        pattern: Pattern,
        outcome: Outcome,
        assessor: &mut Assessor,
    ) -> Result<Self> {
        Ok(Self {
            log_likelihood: assess(run, assessor, &outcome)?,
            problem: run.problem,
            parameters: run.parameters.clone(),
            pattern,
            outcome,
            iterations: run.iterations,
        })
    }

    /// Like `new` for a fit with no penalty, whose slopes nothing is meant to shrink.
    pub fn unshrunk(
        run: &mut Run<'a>,
        pattern: Pattern,
        mut outcome: Outcome,
        assessor: &mut Assessor,
    ) -> Result<Self> {
        run.restore_scale(&mut outcome)?;
        Self::new(run, pattern, outcome, assessor)
    }

    /// Puts the estimates on their own standard axes, and returns those.
    pub fn orient_alone(&mut self) -> Axes {
        let axes = Axes::of(self.problem, &self.parameters, &self.pattern);
        self.orient(&axes);
        axes
    }

    pub fn orient(&mut self, axes: &Axes) {
        self.parameters = axes.apply(&self.parameters);
        self.pattern = Pattern::build(
            self.pattern.n_items(),
            self.pattern.n_traits(),
            |item, k| match axes {
                Axes::Triangular(zeros) => Entry::free_if(!zeros[k].contains(&item)),
                Axes::Permuted(axes) => self.pattern.row(item)[axes[k].0],
            },
        );
        let turn = |iterate: &Parameters| {
            let mut turned = axes.apply(iterate);
            if let Axes::Triangular(_) = axes {
                let reversed = |k| {
                    turned
                        .loadings
                        .column(k)
                        .dot(&self.parameters.loadings.column(k))
                        < 0.0
                };
                turned.reorder(
                    &(0..turned.n_traits())
                        .map(|k| (k, reversed(k)))
                        .collect::<Vec<_>>(),
                );
            }
            turned
        };
        self.outcome.trace = self
            .outcome
            .trace
            .take()
            .map(|trace| trace.turned(self.problem.table.slots(&self.parameters), turn));
    }
}
