//! The search for structure.
//!
//! 1. Sparse starts come from the items' correlations.
//! 2. From each, rounds alternate a fit of the present pattern with the choice of a better one, on
//!    each item's quadratic model of the marginal likelihood, until a pattern recurs.
//! 3. The best is searched again on finer points, with the penalty's path as further candidates.

mod choice;
mod model_path;

use std::sync::Arc;

use self::choice::Choice;
use super::em::{Goal, Run};
use super::estimator::Settings;
use super::fitting::{Axes, Draft, assess};
use super::problem::{Problem, Purpose};
use super::start::Starter;
use super::{Fit, path};
use crate::models::Pattern;
use crate::optimizers::Local;
use crate::penalties::{Penalty, Prenet};
use crate::samplers::Assessor;
use crate::{Parameters, Responses, Result};

/// The most rounds of one search. A pattern nearly always recurs within a few.
const ROUNDS: usize = 25;

pub(super) fn explore(settings: &Settings, responses: &Responses) -> Result<Fit> {
    let problem = Problem::new(settings, responses, Purpose::Search)?;
    let prenet = |gamma| Arc::new(Prenet { gamma }) as Arc<dyn Penalty>;
    let penalties = settings.penalty.clone().map_or_else(|| [0.1, 0.4, 1.0].map(prenet).to_vec(), |penalty| vec![penalty]);
    if problem.coarsest.chain.is_none() {
        return search(&problem, &penalties);
    }
    let criterion = problem.criterion();
    let mut fits = Vec::new();
    for penalty in penalties {
        let fit = path::trace(&problem, penalty, settings.grid.clone(), settings.refit)?.select(&*criterion)?;
        fits.push((criterion.score(fit.evidence())?, fit));
    }
    Ok(fits.swap_remove(crate::kernel::small::arg_max(fits.iter().map(|(score, _)| -score))).1)
}

pub(super) fn cluster(settings: &Settings, responses: &Responses) -> Result<Fit> {
    search(&Problem::new(settings, responses, Purpose::Search)?, &[])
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

/// With no penalties, no item gets a cross-loading.
fn search(problem: &Problem, penalties: &[Arc<dyn Penalty>]) -> Result<Fit> {
    let starter = Starter::new(problem, &problem.layout.pattern);
    let crossing = !penalties.is_empty();
    // The sketch treats correlations as independent evidence, which overstates what a loading gains.
    let price = if crossing { tune("PRICE", 1.2) * problem.sample_size.ln() } else { f64::MAX };
    let starts = match starter.given()? {
        Some(given) => vec![given],
        None => starter.sparse(price)?,
    };

    let mut run = Run::new(problem, starts[0].clone());
    let mut best: Option<Visit> = None;
    for start in starts {
        let pattern = problem.layout.pattern.decided(|item, k| start.loadings[(item, k)] != 0.0);
        run.restart(start);
        let visit = rounds(&mut run, pattern, crossing, false, &mut |_| Ok(None))?;
        best = best.filter(|best| best.score <= visit.score).or(Some(visit));
    }
    let rough = best.expect("there is a start");
    if run.parameters.loadings != rough.parameters.loadings {
        run.restart(rough.parameters);
    }

    let mut outcome = run.climb(&Goal::unpenalised(problem, rough.pattern.clone()), run.iterations + run.max_iterations())?;
    let mut path = None;
    let mut from_path = |visit: &Visit| {
        path = model_path::best(problem, visit, penalties)?;
        Ok(path.as_ref().map(|path| path.best_pattern(problem)))
    };
    let best = rounds(&mut run, rough.pattern.clone(), crossing, true, &mut from_path)?;
    run.parameters = best.parameters.clone();
    if best.pattern != rough.pattern {
        outcome = run.converge(&Goal::unpenalised(problem, best.pattern.clone()), problem.tolerance(&run.points))?;
    }
    if path.as_ref().is_none_or(|path| path.around != best.pattern) {
        path = model_path::best(problem, &best, penalties)?;
    }

    let log_likelihood = assess(&mut run, &mut Assessor::new(problem.settings.seed), &outcome)?;
    let mut draft = Draft::new(&run, best.pattern.clone(), outcome, log_likelihood);
    let axes = Axes::of(problem, &draft.parameters, &draft.pattern);
    draft.orient(&axes);
    let mut fit = draft.finish(&Choice::new(problem, &best, crossing).doubts());
    if let Some(path) = path {
        // The search's scores include the priors and its own points' error; the fit's do not.
        let offset = problem.criterion().score(fit.evidence())? - best.score;
        (fit.path, fit.penalty) = (path.steps(&best.parameters, &axes, offset), Some(path.penalty));
    }
    Ok(fit)
}

pub(super) fn tune(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// Fits and changes the pattern by turns, and returns the best that was fitted.
///
/// `fitted` says that the run is already at the first pattern's optimum. `last_resort` may offer
/// one more pattern when the moves find none.
fn rounds(run: &mut Run, mut pattern: Pattern, crossing: bool, mut fitted: bool, last_resort: &mut dyn FnMut(&Visit) -> Result<Option<Pattern>>) -> Result<Visit> {
    let problem = run.problem;
    let (mut seen, mut best) = (Vec::new(), None::<Visit>);
    while seen.len() < ROUNDS {
        let goal = Goal::unpenalised(problem, pattern.clone());
        if !std::mem::take(&mut fitted) {
            run.converge_within(&goal, problem.scaled(tune("RTOL", 0.3)), run.max_iterations().min(40))?;
        }
        let (log_likelihood, models) = run.marginal_models()?;
        let objective = log_likelihood - goal.cost(&run.parameters);
        let mut visit = Visit { parameters: run.parameters.clone(), pattern: pattern.clone(), models, objective, score: 0.0 };
        visit.score = choice::score(problem, &problem.evidence(objective, &pattern))?;
        seen.push(pattern);

        let choice = Choice::new(problem, &visit, crossing);
        pattern = choice.best_pattern()?;
        if seen.contains(&pattern)
            && let Some(offered) = last_resort(&visit)?
            && choice.predicted_score(&offered)? < choice.predicted_score(&pattern)?
        {
            pattern = offered;
        }
        let done = seen.contains(&pattern);
        if !done {
            choice.step_to(&pattern, &mut run.parameters);
        }
        best = best.filter(|best| best.score <= visit.score).or(Some(visit));
        if done {
            break;
        }
    }
    Ok(best.expect("there is a round"))
}
