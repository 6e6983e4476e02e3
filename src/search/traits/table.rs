//! Climbs through the numbers of traits, and gathers what each says.

use rayon::prelude::*;

use super::ladder::{Ladder, Rung};
use super::levels::{self, Candidate, Level};
use crate::Result;
use crate::correlations::{dense_gain, eigenvalues_beside_noise};
use crate::engine::{Goal, Problem, Run};
use crate::kernel::small::arg_max;
use crate::search::starts::Starter;
use crate::selection::{Bic, Criterion, Evidence};

/// An open range ends after this many rungs without promise, and one more for each `PATIENCE_STEP`
/// traits.
const PATIENCE: usize = 2;
const PATIENCE_STEP: usize = 8;
/// With more pairs unseen, the eigenvalues would show the booklets and not the traits.
const NEARLY_ALL_SEEN: f64 = 0.95;
/// A trait costs J ln N, so a fit that is within this share of that settles a comparison.
const SHORT_TOLERANCE: f64 = 0.01;
const SHORT_PASSES: usize = 12;

/// How well one number of traits does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TraitCount {
    /// The number of traits. Zero means independent items.
    pub traits: usize,
    /// How clear a level this is. The clearest is the best. It is `None` for one trait, if the last
    /// trait does not stand out, and if some trait is the main one of fewer than two items.
    pub clarity: Option<f64>,
    /// The eigenvalue of this rank of the items' latent correlations. It is `None` for adaptive
    /// tests, and where many pairs of items were never seen together.
    pub eigenvalue: Option<f64>,
    /// The eigenvalue of this rank that independent items would give. Parallel analysis keeps the
    /// traits whose eigenvalues are above it.
    pub chance_eigenvalue: Option<f64>,
    /// The RMSEA of the dense model of the correlations, where it leaves something to test.
    pub rmsea: Option<f64>,
    /// The dense model's log-likelihood, from a short fit that can be some units below the maximum.
    ///
    /// On a complete table, when no criterion decides, the gain over independent items is that of
    /// a normal model of the scores instead. That is within about a tenth of the gain: near
    /// enough to compare the rows with each other, but not with a fit.
    pub log_likelihood: f64,
    /// The dense model's number of parameters.
    pub n_parameters: usize,
    /// The criterion, by default BIC.
    pub criterion: f64,
}

/// The rows of a comparison, and what follows from them.
#[derive(Debug)]
pub struct Comparison {
    pub rows: Vec<TraitCount>,
    pub levels: Vec<Level>,
    pub best: usize,
    /// What the rows' criterion is called.
    pub heading: &'static str,
}

/// Compares `first..=last` traits. If the range `is_open` it ends once more traits stop helping.
pub fn compare_traits(
    problem: &Problem,
    first: usize,
    last: usize,
    is_open: bool,
) -> Result<Comparison> {
    let mut comparison = match deciding_criterion(problem) {
        Some(criterion) => by_criterion(problem, criterion, first, last, is_open)?,
        None => by_clarity(problem, first, last, is_open)?,
    };
    if !problem.is_adaptive_log() && problem.correlations.seen_share() > NEARLY_ALL_SEEN {
        let eigenvalues =
            eigenvalues_beside_noise(&problem.correlations, first + comparison.rows.len() - 1);
        for row in comparison.rows.iter_mut().filter(|row| row.traits > 0) {
            let (observed, by_chance) = eigenvalues[row.traits - 1];
            row.eigenvalue = Some(observed);
            row.chance_eigenvalue = Some(by_chance);
        }
    }
    Ok(comparison)
}

fn by_criterion(
    problem: &Problem,
    criterion: &dyn Criterion,
    first: usize,
    last: usize,
    is_open: bool,
) -> Result<Comparison> {
    let mut ladder = Ladder::new(problem, first, last);
    let mut rows = Vec::new();
    let mut best = first;
    for traits in first..=last {
        ladder.climb_to(traits)?;
        rows.push(row(
            problem,
            ladder.rung(traits),
            short_fit(problem, traits)?,
            criterion,
        )?);
        best = first + arg_max(rows.iter().map(|row| -row.criterion));
        if is_open && traits >= best + PATIENCE {
            break;
        }
    }
    let heading = if problem.settings.criterion.is_some() {
        "criterion"
    } else {
        "BIC"
    };
    Ok(Comparison {
        rows,
        levels: Vec::new(),
        best,
        heading,
    })
}

fn by_clarity(problem: &Problem, first: usize, last: usize, is_open: bool) -> Result<Comparison> {
    let mut ladder = Ladder::new(problem, first, last);
    let last = if is_open {
        end_of_promise(&mut ladder, first, last)?
    } else {
        last
    };
    ladder.climb_to(last)?;
    let is_rough = problem.correlations.is_complete && problem.panel.is_none();
    let log_likelihood = |traits: usize| {
        if traits > 0 && is_rough {
            return Ok(problem.independence
                + dense_gain(&ladder.rung(traits).dense, &problem.correlations));
        }
        short_fit(problem, traits)
    };
    let counts = (first..last + 1).into_par_iter().with_max_len(1);
    let with_fit = |traits| row(problem, ladder.rung(traits), log_likelihood(traits)?, &Bic);
    let mut rows = counts.clone().map(with_fit).collect::<Result<Vec<_>>>()?;
    if problem.is_sampled {
        for [fewer, more] in rows.array_windows() {
            let added = (more.n_parameters - fewer.n_parameters) as f64;
            ladder.cap_prominence(
                more.traits,
                2.0 * (more.log_likelihood - fewer.log_likelihood) / added,
            );
        }
    }
    let candidates: Vec<Candidate> = counts
        .filter_map(|traits| Candidate::new(ladder.rung(traits)))
        .collect();
    for candidate in &candidates {
        rows[candidate.rung.traits() - first].clarity = candidate.clarity(&candidates);
    }

    let rungs: Vec<&Rung> = (first..=last).map(|traits| ladder.rung(traits)).collect();
    let offered = levels::offered(&candidates, &rungs);
    let best = offered.first().map_or(first, |rung| rung.traits());
    let heading = if is_rough { "rough BIC" } else { "BIC" };
    Ok(Comparison {
        rows,
        levels: levels::nested(offered, problem),
        best,
        heading,
    })
}

/// The number of traits at which an open range ends.
fn end_of_promise(ladder: &mut Ladder, first: usize, most: usize) -> Result<usize> {
    let mut last_promising = first;
    let mut has_lower = false;
    for traits in first..most {
        ladder.climb_to(traits)?;
        let rung = ladder.rung(traits);
        has_lower |= traits > 1 && rung.stands_out();
        if levels::is_promising(rung, has_lower) {
            last_promising = traits;
        } else if traits >= last_promising + PATIENCE + traits / PATIENCE_STEP {
            return Ok(traits);
        }
    }
    Ok(most)
}

/// The criterion that decides in place of the rule, if one does.
///
/// One that allows for model error cannot, because each number of traits has its own misfit.
fn deciding_criterion<'a>(problem: &'a Problem) -> Option<&'a dyn Criterion> {
    let mut with_misfit = Evidence::new(problem.independence, 0, problem.sample_size);
    with_misfit.misfit = problem.sample_size;
    let given = problem
        .settings
        .criterion
        .as_deref()
        .filter(|given| given.allowance(&with_misfit) <= 1.0);
    given.or(problem.is_adaptive_log().then_some(&Bic))
}

/// All of a row but its clarity and its eigenvalues.
fn row(
    problem: &Problem,
    rung: &Rung,
    log_likelihood: f64,
    criterion: &dyn Criterion,
) -> Result<TraitCount> {
    let outside_panel = problem.base.n_items() - problem.correlations.items;
    let n_parameters =
        problem.n_constants() + rung.dense.n_loadings() + outside_panel * rung.traits();
    let evidence = Evidence::new(log_likelihood, n_parameters, problem.sample_size);
    let rmsea = rung.misfit.map(|misfit| {
        ((misfit.ratio - 1.0).max(0.0) / problem.correlations.persons_per_pair).sqrt()
    });
    Ok(TraitCount {
        traits: rung.traits(),
        clarity: None,
        eigenvalue: None,
        chance_eigenvalue: None,
        rmsea: rmsea.filter(|_| !problem.is_adaptive_log()),
        log_likelihood,
        n_parameters,
        criterion: criterion.score(&evidence)?,
    })
}

/// The log-likelihood of a short dense fit.
fn short_fit(problem: &Problem, traits: usize) -> Result<f64> {
    if traits == 0 {
        return Ok(problem.independence);
    }
    let dense = &problem.dense(traits)?;
    let pattern = dense.table.pattern.clone();
    let mut run = Run::new(dense, Starter::new(dense, &pattern)?.full());
    let tolerance = SHORT_TOLERANCE * dense.base.n_items() as f64 * dense.sample_size.ln();
    let outcome = run.converge_within(
        &Goal::unpenalised(dense, pattern),
        dense.scaled(tolerance),
        SHORT_PASSES,
    )?;
    Ok(outcome.log_likelihood)
}
