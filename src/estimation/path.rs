//! Penalised fits over a grid of strengths.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::em::{Goal, ItemPenalties, Run};
use super::estimator::Settings;
use super::fitting::{Axes, Draft, assess, best_start};
use super::flags::Doubts;
use super::problem::{Problem, Purpose};
use super::start::Starter;
use super::{Direction, Fit};
use crate::kernel::small::{arg_max, largest};
use crate::models::{Entry, Pattern};
use crate::optimizers::{Local, geometric, spares_main_loading};
use crate::penalties::{Penalty, Prenet};
use crate::samplers::Assessor;
use crate::selection::Criterion;
use crate::{Note, Parameters, Responses, Result};

/// Fits along a grid of strengths, from the largest down, all on the axes of the fit with the best BIC.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    points: Vec<PathPoint>,
    penalty: String,
}

/// The fits at one strength.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathPoint {
    /// The strength, on the scale of the mean log-likelihood.
    pub strength: f64,
    /// The penalised estimates.
    pub penalised: Fit,
    /// Their pattern fitted without the penalty, unless [refits](super::Estimator::refit) are off.
    pub refit: Option<Fit>,
}

impl PathPoint {
    /// The fit that a criterion judges: the refit, if there is one.
    pub fn fit(&self) -> &Fit {
        self.refit.as_ref().unwrap_or(&self.penalised)
    }
}

/// One solution on the path around a chosen fit, in that fit's order of traits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathStep {
    /// The strength, on the scale of the mean log-likelihood.
    pub strength: f64,
    /// The penalised loadings.
    pub loadings: DMatrix<f64>,
    /// The criterion for their pattern. From the default search it is a prediction, not a refit's value.
    pub criterion: f64,
}

impl PathStep {
    /// The pattern of this solution, which [`confirm`](crate::confirm) fits.
    pub fn pattern(&self) -> Pattern {
        Pattern::build(self.loadings.nrows(), self.loadings.ncols(), |item, k| {
            Entry::free_if(self.loadings[(item, k)] != 0.0)
        })
    }

    /// The number of loadings that are not zero.
    pub fn n_loadings(&self) -> usize {
        self.loadings.iter().filter(|&&a| a != 0.0).count()
    }
}

impl Path {
    /// The points, from the largest strength down.
    pub fn points(&self) -> &[PathPoint] {
        &self.points
    }

    /// The fit with the lowest criterion; of equals, the sparsest.
    ///
    /// It gets [`Note::GridEdge`] if it is at an end of the grid, beyond which other patterns lie.
    pub fn select(&self, criterion: &dyn Criterion) -> Result<Fit> {
        let step = |point: &PathPoint| {
            let (strength, loadings) = (point.strength, point.penalised.loadings().clone());
            Ok(PathStep { strength, loadings, criterion: criterion.score(point.fit().evidence())? })
        };
        let steps = self.points.iter().map(step).collect::<Result<Vec<_>>>()?;
        let best = arg_max(steps.iter().map(|step| -step.criterion));
        let mut fit = self.points[best].fit().clone();
        let at = |end: Option<&PathPoint>| end.is_some_and(|end| end.fit() == &fit);
        let (candidates, selected) = (fit.evidence.n_candidates, fit.evidence.n_selected);
        if (at(self.points.first()) && selected > 0) || (at(self.points.last()) && selected < candidates) {
            fit.notes.push(Note::GridEdge);
        }
        (fit.path, fit.penalty) = (steps, Some(self.penalty.clone()));
        Ok(fit)
    }
}

/// The default grid, from `headroom` times the least strength that gives every model its sparsest row.
pub(super) fn default_grid(
    problem: &Problem,
    models: &[Local],
    penalties: &ItemPenalties,
    headroom: f64,
) -> Vec<f64> {
    let end = |(item, local): (usize, &Local)| {
        local
            .profile(problem.layout.pattern.row(item), problem.ridge)
            .quadratic()
            .sparse_end(penalties.of(item))
            .1
    };
    let top = largest(models.iter().enumerate().map(end)) / problem.sample_size;
    geometric(top.max(1e-6) * headroom, 0.015 / headroom, 21)
}

pub(super) fn fit_path(settings: &Settings, responses: &Responses) -> Result<Path> {
    let problem = Problem::new(settings, responses, Purpose::Penalised)?;
    trace(
        &problem,
        penalty(settings),
        settings.grid.clone(),
        settings.refit.unwrap_or(problem.coarsest.chain.is_none()),
    )
}

pub(super) fn fit_at(settings: &Settings, responses: &Responses, strength: f64) -> Result<Fit> {
    let problem = Problem::new(settings, responses, Purpose::Penalised)?;
    let mut path = trace(&problem, penalty(settings), Some(vec![strength]), false)?;
    Ok(Fit { penalty: Some(path.penalty), ..path.points.remove(0).penalised })
}

fn penalty(settings: &Settings) -> Arc<dyn Penalty> {
    settings.penalty.clone().unwrap_or_else(|| Arc::new(Prenet { gamma: 0.1 }))
}

/// A rough unpenalised fit of the loadings that are not zero in `start`.
fn pilot<'a>(problem: &'a Problem, start: Parameters) -> Result<Run<'a>> {
    let goal = Goal::unpenalised(
        problem,
        problem.layout.pattern.decided(|item, k| start.loadings[(item, k)] != 0.0),
    );
    let mut run = Run::new(problem, start);
    // A few passes suffice, and more would let the weak traits of a small sample run away.
    run.converge_within(&goal, problem.scaled(0.5), 6)?;
    Ok(run)
}

pub(super) fn trace(
    problem: &Problem,
    penalty: Arc<dyn Penalty>,
    grid: Option<Vec<f64>>,
    refit: bool,
) -> Result<Path> {
    let settings = &*problem.settings;
    let spares_main = spares_main_loading(&*penalty, problem.n_traits());
    let direction =
        settings.direction.unwrap_or(if spares_main { Direction::FromSparse } else { Direction::FromDense });
    let starter = Starter::new(problem, &problem.layout.pattern);
    let start = match starter.given()? {
        Some(given) => given,
        None if spares_main && direction == Direction::FromSparse => {
            starter.sparse(f64::MAX)?.swap_remove(0).parameters
        }
        None => starter.full(),
    };
    let mut pilot = pilot(problem, start)?;
    let penalties = ItemPenalties::new(
        penalty,
        pilot.parameters.loadings.row_iter().map(|row| row.iter().copied().collect()),
    );
    let mut grid = match grid {
        Some(grid) => grid,
        // The models are approximate, and under prenet a weak item holds on to a second loading far longer.
        None => default_grid(
            problem,
            &pilot.marginal_models()?.1,
            &penalties,
            if spares_main { 5.0 } else { 1.25 },
        ),
    };
    grid.sort_by(|a, b| if direction == Direction::FromSparse { b.total_cmp(a) } else { a.total_cmp(b) });

    let mut run = best_start(&starter, pilot.parameters, &Goal::penalised(problem, &penalties, grid[0]))?;
    let mut assessor = Assessor::new(settings.seed);
    let mut drafts: Vec<(Draft, Option<Draft>)> = Vec::new();
    for (done, &strength) in grid.iter().enumerate() {
        settings.monitor.report("fitting the path", done, Some(grid.len()))?;
        let outcome = run.estimate(&Goal::penalised(problem, &penalties, strength))?;
        let pattern = problem.layout.pattern.decided(|item, k| run.parameters.loadings[(item, k)] != 0.0);
        let known = drafts
            .iter()
            .filter_map(|(_, refit)| refit.as_ref())
            .find(|refit| refit.pattern == pattern)
            .cloned();
        let refitted = match known {
            None if refit => {
                let mut run = run.clone();
                let outcome = run.maximise(&Goal::unpenalised(problem, pattern.clone()))?;
                let log_likelihood = assess(&mut run, &mut assessor, &outcome)?;
                Some(Draft::new(&run, pattern.clone(), outcome, log_likelihood))
            }
            known => known,
        };
        let log_likelihood = assess(&mut run, &mut assessor, &outcome)?;
        drafts.push((Draft::new(&run, pattern, outcome, log_likelihood), refitted));
    }

    let bic = |draft: &Draft| problem.evidence(draft.log_likelihood.value, &draft.pattern).bic();
    let judged: Vec<&Draft> =
        drafts.iter().map(|(penalised, refit)| refit.as_ref().unwrap_or(penalised)).collect();
    let best = judged[arg_max(judged.iter().map(|draft| -bic(draft)))];
    let axes = Axes::of(problem, &best.parameters, &best.pattern);
    let finish = |mut draft: Draft| {
        draft.orient(&axes);
        draft.finish(&Doubts::default())
    };
    let point = |((penalised, refit), strength): ((Draft, Option<Draft>), f64)| PathPoint {
        strength,
        penalised: finish(penalised),
        refit: refit.map(finish),
    };
    let mut points: Vec<PathPoint> = drafts.into_iter().zip(grid).map(point).collect();
    points.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    Ok(Path { points, penalty: format!("{:?}", penalties.shared) })
}
