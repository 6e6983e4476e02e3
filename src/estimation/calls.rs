//! What each of the estimator's calls does: it sets a problem, runs a search or the engine, and
//! makes a fit.

use std::sync::Arc;

use super::options::{self, Options};
use super::{Fit, Path, booklets};
use crate::engine::{Draft, Goal, Invariance, Problem, Purpose, Run, Search, Settings, best_start};
use crate::error::check_option;
use crate::kernel::small::arg_max;
use crate::models::{Entry, Pattern};
use crate::penalties::{Penalty, Prenet};
use crate::samplers::Assessor;
use crate::search::{Crossing, Doubts, Starter, search_subsets, trace, without_small_loadings};
use crate::{Note, Responses, Result};

/// A small gamma suits items with one trait each, and a large one true cross-loadings.
const PRENET_GAMMAS: [f64; 3] = [0.1, 0.4, 1.0];

pub(super) fn explore(settings: &Settings, responses: &Responses) -> Result<Fit> {
    let of_a_path = [Options::Penalty, Options::Path, Options::Starts];
    let is_about_a_path = of_a_path
        .iter()
        .any(|options| options.given(settings).is_some());
    let search = settings.search.unwrap_or(if is_about_a_path {
        Search::Path
    } else {
        Search::Subsets
    });
    let of_both = [
        Options::Exploring,
        Options::Criterion,
        Options::Structure,
        Options::Population,
    ];
    let reads = if search == Search::Path {
        [&of_both[..], &of_a_path].concat()
    } else {
        of_both.to_vec()
    };
    options::check(settings, "explore", &reads)?;
    let problem = Problem::new(settings, responses, Purpose::Search)?;
    let mut fit = match search {
        Search::Subsets => by_subsets(&problem, Crossing::Allowed)?,
        Search::Path => by_path(&problem)?,
    };
    if let Some(least) = settings.min_loading {
        fit = pruned(&problem, fit, least)?;
    }
    finish_search(&problem, responses, fit)
}

pub(super) fn cluster(settings: &Settings, responses: &Responses) -> Result<Fit> {
    options::check(
        settings,
        "cluster",
        &[Options::Criterion, Options::Structure, Options::Population],
    )?;
    let problem = Problem::new(settings, responses, Purpose::Search)?;
    finish_search(
        &problem,
        responses,
        by_subsets(&problem, Crossing::Forbidden)?,
    )
}

fn finish_search(problem: &Problem, responses: &Responses, mut fit: Fit) -> Result<Fit> {
    if let Some(pattern) = with_fixed_slopes(problem, &fit) {
        let mut settings = problem.settings.clone().into_owned();
        settings.pattern = Some(pattern);
        settings.traits = Some(problem.table.traits);
        settings.start = None;
        let refit = unpenalised(&Problem::new(&settings, responses, Purpose::Unpenalised)?)?;
        fit = Fit {
            search: fit.search,
            penalty: fit.penalty,
            misfit: fit.misfit,
            iterations: fit.iterations + refit.iterations,
            ..refit
        };
    }
    fit.notes
        .extend(problem.is_adaptive_log().then_some(Note::RoutedAnswers));
    fit.notes.extend(booklets::note(problem, &fit.parameters)?);
    Ok(fit)
}

/// The pattern that was found, with each item whose model fixes its slopes on its main trait, if
/// there is such an item.
fn with_fixed_slopes(problem: &Problem, found: &Fit) -> Option<Pattern> {
    let (mut pattern, mut any) = (found.pattern().clone(), false);
    for (item, main) in found.clusters().into_iter().enumerate() {
        let Some(slope) = found.parameters.models[item].fixed_slope() else {
            continue;
        };
        for (k, entry) in pattern
            .row_mut(item)
            .iter_mut()
            .enumerate()
            .filter(|(_, entry)| !entry.is_fixed())
        {
            let stays = main == Some(k) || problem.table.pattern.row(item)[k] == Entry::Free;
            *entry = if stays {
                Entry::Fixed(slope * found.loadings()[(item, k)].signum())
            } else {
                Entry::ZERO
            };
            any = true;
        }
    }
    any.then_some(pattern)
}

fn by_subsets(problem: &Problem, crossing: Crossing) -> Result<Fit> {
    let found = search_subsets(problem, crossing)?;
    let evidence = found
        .judge
        .evidence(found.draft.log_likelihood.value, &found.draft.pattern);
    Ok(Fit {
        path: found.neighbours,
        search: Some(Search::Subsets),
        misfit: found.judge.allowance(),
        ..Fit::new(found.draft, evidence, &found.doubts)?
    })
}

/// The best fit on the path of the user's penalty, or else on those of prenet.
fn by_path(problem: &Problem) -> Result<Fit> {
    let settings = &*problem.settings;
    let penalties = match &settings.penalty {
        Some(penalty) => vec![penalty.clone()],
        None => PRENET_GAMMAS
            .iter()
            .map(|&gamma| Ok(Arc::new(Prenet::new(gamma)?) as _))
            .collect::<Result<_>>()?,
    };
    let mut scored = Vec::new();
    for penalty in penalties {
        let traced = trace(
            problem,
            penalty,
            settings.grid.clone(),
            settings.refit.unwrap_or(true),
        )?;
        let criterion = traced.judge.criterion.clone();
        let fit = Path::new(traced)?.select(&*criterion)?;
        scored.push((criterion.score(fit.evidence())?, fit));
    }
    let best = arg_max(scored.iter().map(|(score, _)| -score));
    Ok(scored.swap_remove(best).1)
}

/// `found` without its cross-loadings below `least`.
fn pruned(problem: &Problem, found: Fit, least: f64) -> Result<Fit> {
    let Some((draft, doubts)) = without_small_loadings(problem, &found.parameters, least)? else {
        return Ok(found);
    };
    let mut evidence = problem.evidence(draft.log_likelihood.value, &draft.pattern);
    evidence.misfit = found.evidence.misfit;
    evidence.information = found.evidence.information;
    let mut fit = Fit::new(draft, evidence, &doubts)?;
    fit.notes.extend(
        found
            .notes
            .contains(&Note::GridEdge)
            .then_some(Note::GridEdge),
    );
    fit.iterations += found.iterations;
    Ok(Fit {
        path: found.path,
        penalty: found.penalty,
        search: found.search,
        misfit: found.misfit,
        ..fit
    })
}

pub(super) fn fit_path(settings: &Settings, responses: &Responses) -> Result<Path> {
    options::check(
        settings,
        "fit_path",
        &[
            Options::Penalty,
            Options::Path,
            Options::Starts,
            Options::Structure,
            Options::Population,
        ],
    )?;
    let problem = Problem::new(settings, responses, Purpose::Penalised)?;
    let refit = settings.refit.unwrap_or(settings.chain.is_none());
    Path::new(trace(
        &problem,
        penalty(settings),
        settings.grid.clone(),
        refit,
    )?)
}

pub(super) fn fit(settings: &Settings, responses: &Responses) -> Result<Fit> {
    let reads = [
        Options::Strength,
        Options::Starts,
        Options::Structure,
        Options::Population,
        if settings.penalty.is_some() {
            Options::Penalty
        } else {
            Options::Invariance
        },
    ];
    options::check(settings, "fit", &reads)?;
    check_option(
        settings.penalty.is_some() == settings.strength.is_some(),
        "the strength",
        "given exactly when a penalty is, or else use `fit_path`",
        settings.strength,
    )?;
    match settings.strength.filter(|&strength| strength > 0.0) {
        Some(strength) => {
            let problem = Problem::new(settings, responses, Purpose::Penalised)?;
            Ok(Path::new(trace(
                &problem,
                penalty(settings),
                Some(vec![strength]),
                false,
            )?)?
            .into_first())
        }
        None => {
            let problem = Problem::new(settings, responses, Purpose::Unpenalised)?;
            let mut equal = unpenalised(&problem)?;
            equal
                .notes
                .extend(booklets::note(&problem, &equal.parameters)?);
            under_invariance(
                &problem,
                equal,
                &settings.invariance.clone().unwrap_or_default(),
            )
        }
    }
}

fn penalty(settings: &Settings) -> Arc<dyn Penalty> {
    settings
        .penalty
        .clone()
        .unwrap_or_else(|| Arc::new(Prenet::default()))
}

pub(crate) fn unpenalised(problem: &Problem) -> Result<Fit> {
    // Zeros that only fix the rotation slow EM down, so they are put in afterwards.
    let mut pattern = problem.table.pattern.clone();
    if problem.table.triangular_zeros().is_some() {
        pattern = Pattern::build(pattern.n_items(), pattern.n_traits(), |_, _| Entry::Free);
    }
    let starter = Starter::new(problem, &pattern)?;
    let start = starter.given()?.unwrap_or_else(|| starter.full());
    let goal = Goal::unpenalised(problem, pattern);
    finish(best_start(start, problem, &goal)?, goal)
}

/// From the fit of `problem`, whose items are `equal` in all groups, the fit under this invariance.
pub(crate) fn under_invariance(
    problem: &Problem,
    equal: Fit,
    invariance: &Invariance,
) -> Result<Fit> {
    if *invariance == Invariance::Scalar {
        return Ok(equal);
    }
    let (split, start) = problem.split(&equal.parameters, equal.pattern(), invariance)?;
    let goal = Goal::unpenalised(&split, split.table.pattern.clone());
    let mut fit = finish(Run::new(&split, start), goal)?;
    fit.iterations += equal.iterations;
    Ok(fit)
}

fn finish<'a>(mut run: Run<'a>, goal: Goal) -> Result<Fit> {
    let problem = run.problem;
    let outcome = run.estimate(&goal)?;
    let mut draft = Draft::new(
        &mut run,
        goal.table.pattern,
        outcome,
        &mut Assessor::new(problem.settings.seed),
    )?;
    draft.orient_alone();
    let evidence = problem.evidence(draft.log_likelihood.value, &draft.pattern);
    Fit::new(draft, evidence, &Doubts::default())
}
