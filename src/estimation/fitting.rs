//! A single fit, and the steps that finish every fit.

use std::sync::Arc;

use super::em::{Goal, Outcome, Run};
use super::estimator::Settings;
use super::flags::{self, Doubts};
use super::problem::{Problem, Purpose};
use super::start::Starter;
use super::{Fit, Status, path};
use crate::error::check_option;
use crate::models::{Entry, Pattern};
use crate::samplers::{Assessor, Kind, LogLikelihood, tolerance};
use crate::{Error, Note, Parameters, Responses, Result};

pub(super) fn fit(settings: &Settings, responses: &Responses) -> Result<Fit> {
    let paired = settings.penalty.is_some() == settings.strength.is_some();
    check_option(
        paired,
        "the strength",
        "given exactly when a penalty is, or else use `fit_path`",
        settings.strength,
    )?;
    if let Some(strength) = settings.strength.filter(|&strength| strength > 0.0) {
        return path::fit_at(settings, responses, strength);
    }
    let problem = Problem::new(settings, responses, Purpose::Unpenalised)?;
    // Zeros that only fix the rotation slow EM down, so they are put in afterwards.
    let mut pattern = problem.layout.pattern.clone();
    if problem.layout.triangular_zeros().is_some() {
        pattern = Pattern::build(pattern.n_items(), pattern.n_traits(), |_, _| Entry::Free);
    }
    let starter = Starter::new(&problem, &pattern);
    let start = starter.given()?.unwrap_or_else(|| starter.full());
    let goal = Goal::unpenalised(&problem, pattern);
    let mut run = best_start(&starter, start, &goal)?;
    let outcome = run.estimate(&goal)?;
    let log_likelihood = assess(&mut run, &mut Assessor::new(settings.seed), &outcome)?;
    let mut draft = Draft::new(&run, goal.layout.pattern, outcome, log_likelihood);
    draft.orient(&Axes::of(&problem, &draft.parameters, &draft.pattern));
    Ok(draft.finish(&Doubts::default()))
}

/// A run from the best of the user's number of starts, judged by rough fits.
pub(super) fn best_start<'a>(starter: &Starter, first: Parameters, goal: &Goal<'a>) -> Result<Run<'a>> {
    let problem = goal.problem;
    let mut best = (f64::NEG_INFINITY, Run::new(problem, first.clone()));
    for index in 0..if problem.settings.starts > 1 { problem.settings.starts } else { 0 } {
        let mut run =
            Run::new(problem, if index == 0 { first.clone() } else { starter.shaken(&first, index) });
        let objective = run.converge(goal, problem.scaled(0.02))?.objective;
        if objective > best.0 {
            best = (objective, run);
        }
    }
    Ok(best.1)
}

/// The log-likelihood of a run's estimates. It also shows up a fixed grid that was too coarse.
pub(super) fn assess(run: &mut Run, assessor: &mut Assessor, outcome: &Outcome) -> Result<LogLikelihood> {
    let fixed_grid = matches!(run.points.kind, Kind::Rule { adaptive: false, .. });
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
        let on_grid = if outcome.converged { outcome.log_likelihood } else { run.marginal_models()?.0 };
        if (on_grid - accurate.value).abs() > tolerance(accurate.value) + accurate.error {
            return Err(Error::GridTooCoarse { error: (on_grid - accurate.value).abs() });
        }
    }
    Ok(accurate)
}

/// The axes on which estimates are reported.
#[derive(Clone, Debug)]
pub(super) enum Axes {
    /// Turned so that these items have a zero on each trait, and then perhaps reversed.
    Triangular(Vec<Vec<usize>>),
    /// Each trait's old place, and whether it is reversed.
    Permuted(Vec<(usize, bool)>),
}

impl Axes {
    pub fn of(problem: &Problem, parameters: &Parameters, pattern: &Pattern) -> Self {
        let layout = &problem.layout;
        let searched = layout.pattern.count(|entry| entry == Entry::Penalised) > 0;
        if let Some(zeros) =
            layout.triangular_zeros().filter(|_| !searched && pattern.count(Entry::is_fixed) == 0)
        {
            return Self::Triangular(zeros);
        }
        let mut axes = parameters.standard_axes(|k, l| layout.floats() && layout.interchangeable(k, l));
        for (k, axis) in axes.iter_mut().enumerate() {
            let pinned = layout.pattern.column(k).any(|entry| entry.is_fixed() && entry != Entry::ZERO);
            axis.1 &= !pinned && layout.traits != super::Traits::Known;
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
pub(super) struct Draft<'a> {
    problem: &'a Problem<'a>,
    pub parameters: Parameters,
    pub pattern: Pattern,
    outcome: Outcome,
    pub log_likelihood: LogLikelihood,
    iterations: usize,
}

impl<'a> Draft<'a> {
    pub fn new(run: &Run<'a>, pattern: Pattern, outcome: Outcome, log_likelihood: LogLikelihood) -> Self {
        Self {
            problem: run.problem,
            parameters: run.parameters.clone(),
            pattern,
            outcome,
            log_likelihood,
            iterations: run.iterations,
        }
    }

    pub fn orient(&mut self, axes: &Axes) {
        self.parameters = axes.apply(&self.parameters);
        self.pattern =
            Pattern::build(self.pattern.n_items(), self.pattern.n_traits(), |item, k| match axes {
                Axes::Triangular(zeros) => Entry::free_if(!zeros[k].contains(&item)),
                Axes::Permuted(axes) => self.pattern.row(item)[axes[k].0],
            });
        let turn = |iterate: &Parameters| {
            let mut turned = axes.apply(iterate);
            if let Axes::Triangular(_) = axes {
                let reversed = |k| turned.loadings.column(k).dot(&self.parameters.loadings.column(k)) < 0.0;
                turned.reorder(&(0..turned.n_traits()).map(|k| (k, reversed(k))).collect::<Vec<_>>());
            }
            turned
        };
        self.outcome.trace = self
            .outcome
            .trace
            .take()
            .map(|trace| trace.turned(self.problem.layout.parameters(&self.parameters), turn));
    }

    pub fn finish(self, doubts: &Doubts) -> Fit {
        let problem = self.problem;
        let evidence = problem.evidence(self.log_likelihood.value, &self.pattern);
        let (mut notes, LogLikelihood { value, error }) =
            (flags::notes(problem, &self.parameters, &evidence, doubts), self.log_likelihood);
        notes.extend((error > tolerance(value)).then_some(Note::InexactLikelihood { error }));
        Fit {
            notes,
            parameters: self.parameters,
            layout: problem.layout.with_pattern(self.pattern),
            ridge: problem.ridge,
            evidence,
            log_likelihood_error: error,
            status: if self.outcome.converged { Status::Converged } else { Status::IterationLimit },
            iterations: self.iterations,
            trace: self.outcome.trace.map(Arc::new),
            path: Vec::new(),
            penalty: None,
        }
    }
}
