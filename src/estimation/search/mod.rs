//! The search for structure.
//!
//! 1. Sparse starts come from the items' correlations.
//! 2. From each, rounds alternate a fit of the present pattern with the choice of a better one, on
//!    each item's quadratic model of the marginal likelihood, until none is better.
//! 3. The best is searched again on finer points, with the penalty's path as further candidates.

mod choice;
mod model_path;

use std::sync::Arc;

use self::choice::Choice;
use super::em::{Goal, Run};
use super::estimator::Settings;
use super::fitting::{Axes, Draft, assess};
use super::problem::{Problem, Purpose};
use super::start::{Start, Starter};
use super::{Fit, path};
use crate::models::Pattern;
use crate::optimizers::Local;
use crate::penalties::{Penalty, Prenet};
use crate::samplers::Assessor;
use crate::{Parameters, Responses, Result};

/// The most rounds of one search. It nearly always ends within a few.
const ROUNDS: usize = 25;

pub(super) fn explore(settings: &Settings, responses: &Responses) -> Result<Fit> {
    let problem = Problem::new(settings, responses, Purpose::Search)?;
    let prenet = |gamma| Arc::new(Prenet { gamma }) as Arc<dyn Penalty>;
    let penalties = settings
        .penalty
        .clone()
        .map_or_else(|| [0.1, 0.4, 1.0].map(prenet).to_vec(), |penalty| vec![penalty]);
    if problem.coarsest.chain.is_none() {
        return search(&problem, &penalties, None);
    }
    let criterion = problem.criterion();
    let mut fits = Vec::new();
    for penalty in &penalties {
        let fit =
            path::trace(&problem, penalty.clone(), settings.grid.clone(), settings.refit.unwrap_or(true))?
                .select(&*criterion)?;
        fits.push((criterion.score(fit.evidence())?, fit));
    }
    let best = crate::kernel::small::arg_max(fits.iter().map(|(score, _)| -score));
    let fit = fits.swap_remove(best).1;
    if settings.refit == Some(false) {
        return Ok(fit);
    }
    // A path keeps a few tiny false loadings, which make up for the true ones that it shrinks.
    search(&problem, &penalties[best..=best], Some(fit.parameters))
}

pub(super) fn cluster(settings: &Settings, responses: &Responses) -> Result<Fit> {
    search(&Problem::new(settings, responses, Purpose::Search)?, &[], None)
}

/// A fitted pattern, with the models from which the next is chosen.
#[derive(Clone)]
struct Visit {
    parameters: Parameters,
    pattern: Pattern,
    models: Vec<Local>,
    /// The log-likelihood less the priors.
    objective: f64,
    score: f64,
}

impl Visit {
    fn new(run: &mut Run, pattern: Pattern) -> Result<Self> {
        let (problem, (log_likelihood, models)) = (run.problem, run.marginal_models()?);
        let objective = log_likelihood - Goal::unpenalised(problem, pattern.clone()).cost(&run.parameters);
        problem.rebate.get_or_init(|| choice::rebate(problem, &pattern, &models));
        let score = choice::score(problem, &problem.evidence(objective, &pattern))?;
        Ok(Self { parameters: run.parameters.clone(), pattern, models, objective, score })
    }

    /// A rough fit is enough to choose from, since the models say what is left to gain.
    fn fitted(run: &mut Run, pattern: Pattern) -> Result<Self> {
        let goal = Goal::unpenalised(run.problem, pattern);
        run.converge_within(&goal, run.problem.scaled(0.3), run.max_iterations().min(40))?;
        Self::new(run, goal.layout.pattern)
    }
}

/// With no penalties, no item gets a cross-loading.
fn search(problem: &Problem, penalties: &[Arc<dyn Penalty>], start: Option<Parameters>) -> Result<Fit> {
    let starter = Starter::new(problem, &problem.layout.pattern);
    // A little below BIC's price for an item's own respondents: a false loading is shed more easily
    // than a true one is found.
    let respondents = problem.counts.iter().sum::<f64>() / problem.base.n_items() as f64;
    let price = if penalties.is_empty() { f64::MAX } else { 0.9 * respondents.max(2.0).ln() };
    let starts = match start.or(starter.given()?) {
        Some(parameters) => vec![Start { parameters, anchors: Vec::new() }],
        None => starter.sparse(price)?,
    };

    let (mut run, mut searched) = (Run::new(problem, starts[0].parameters.clone()), Vec::new());
    for Start { parameters, anchors } in starts {
        let pattern = problem.layout.pattern.decided(|item, k| parameters.loadings[(item, k)] != 0.0);
        let may_cross: Vec<bool> =
            (0..pattern.n_items()).map(|item| !penalties.is_empty() && !anchors.contains(&item)).collect();
        run.restart(parameters);
        let first = Visit::fitted(&mut run, pattern)?;
        searched.push((improve(&mut run, first, &may_cross)?, may_cross));
    }
    if searched.len() > 1 {
        // Starts lie on different axes, so their errors on few points do not cancel.
        let mut assessor = Assessor::new(problem.settings.seed);
        for (visit, _) in &mut searched {
            run.restart(visit.parameters.clone());
            let log_likelihood = assessor
                .assess(&run.parameters, &problem.responses, &mut run.centres, &problem.settings.monitor)?
                .value;
            let cost = Goal::unpenalised(problem, visit.pattern.clone()).cost(&run.parameters);
            visit.score = choice::score(problem, &problem.evidence(log_likelihood - cost, &visit.pattern))?;
        }
        searched.sort_by(|a, b| a.0.score.total_cmp(&b.0.score));
        run.restart(searched[0].0.parameters.clone());
    }
    let (rough, may_cross) = searched.swap_remove(0);

    let mut outcome =
        run.climb(&Goal::unpenalised(problem, rough.pattern.clone()), run.iterations + run.max_iterations())?;
    let first = Visit::new(&mut run, rough.pattern.clone())?;
    let mut best = improve(&mut run, first, &may_cross)?;
    let mut path = model_path::best(problem, &best, penalties)?;
    if let Some(pattern) = path.as_ref().and_then(|path| path.better_pattern(problem, &best, &may_cross)) {
        Choice::new(problem, &best, &may_cross).step_to(&pattern, &mut run.parameters);
        let offered = Visit::fitted(&mut run, pattern)?;
        if offered.score < best.score {
            best = improve(&mut run, offered, &may_cross)?;
            path = model_path::best(problem, &best, penalties)?;
        }
        run.parameters = best.parameters.clone();
    }
    if best.pattern != rough.pattern {
        outcome =
            run.converge(&Goal::unpenalised(problem, best.pattern.clone()), problem.tolerance(&run.points))?;
    }

    let log_likelihood = assess(&mut run, &mut Assessor::new(problem.settings.seed), &outcome)?;
    let mut draft = Draft::new(&run, best.pattern.clone(), outcome, log_likelihood);
    let axes = Axes::of(problem, &draft.parameters, &draft.pattern);
    draft.orient(&axes);
    let mut fit = draft.finish(&Choice::new(problem, &best, &may_cross).doubts());
    if let Some(path) = path {
        // The search's scores include the priors and its own points' error; the fit's do not.
        let offset = problem.criterion().score(fit.evidence())? - best.score;
        (fit.path, fit.penalty) = (path.steps(&best.parameters, &axes, offset), Some(path.penalty));
    }
    Ok(fit)
}

/// Changes the pattern for as long as that lowers the score, and leaves the run at the best fit.
///
/// The models see each item alone, so changes that each look good can clash. Then fewer are made.
fn improve(run: &mut Run, mut best: Visit, may_cross: &[bool]) -> Result<Visit> {
    for _ in 0..ROUNDS {
        let choice = Choice::new(run.problem, &best, may_cross);
        let mut proposal = Some(choice.best_pattern()?).filter(|pattern| *pattern != best.pattern);
        let better = loop {
            let Some(pattern) = proposal else { return Ok(best) };
            choice.step_to(&pattern, &mut run.parameters);
            let tried = Visit::fitted(run, pattern)?;
            if tried.score < best.score {
                break tried;
            }
            (proposal, run.parameters) = (choice.half_of(&tried.pattern), best.parameters.clone());
        };
        best = better;
    }
    Ok(best)
}
