//! Choosing the number of traits.

use std::fmt;
use std::ops::Bound;

use super::em::{Goal, Run};
use super::estimator::Settings;
use super::identification::most_traits;
use super::problem::{Problem, Purpose};
use super::start::Starter;
use crate::error::{check_limit, check_option};
use crate::kernel::small::arg_max;
use crate::selection::Evidence;
use crate::{Error, Note, Responses, Result, limits};

/// A comparison of numbers of traits. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TraitCounts {
    /// A row for each number that was tried, in rising order.
    pub rows: Vec<TraitCount>,
    /// What was dropped or recoded; whether there is no structure; whether the range was too short.
    pub notes: Vec<Note>,
}

/// How well one number of traits does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TraitCount {
    /// The number of traits. Zero means independent items.
    pub traits: usize,
    /// The log-likelihood of a short dense fit on few points. It can be some units below the maximum.
    pub log_likelihood: f64,
    /// The dense model's number of parameters.
    pub n_parameters: usize,
    /// The criterion, by default BIC.
    pub criterion: f64,
}

impl TraitCounts {
    /// The number of traits with the lowest criterion. Zero means that the data show no structure.
    pub fn best(&self) -> usize {
        self.rows[arg_max(self.rows.iter().map(|row| -row.criterion))].traits
    }
}

impl fmt::Display for TraitCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "traits  log-likelihood  parameters    criterion")?;
        for TraitCount { traits, log_likelihood, n_parameters, criterion } in &self.rows {
            let mark = if *traits == self.best() { "  <- best" } else { "" };
            writeln!(f, "{traits:6}{log_likelihood:16.1}{n_parameters:12}{criterion:13.1}{mark}")?;
        }
        crate::text::write_notes(f, &self.notes)
    }
}

pub(super) fn compare(
    settings: &Settings,
    responses: &Responses,
    range: (Bound<usize>, Bound<usize>),
) -> Result<TraitCounts> {
    let (items, most) = (responses.n_items(), most_traits(responses.n_items()));
    let first = match range.0 {
        Bound::Included(first) => first,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.1 {
        Bound::Included(last) => Some(last.saturating_add(1)),
        Bound::Excluded(end) => Some(end),
        Bound::Unbounded => None,
    };
    check_option(end.is_none_or(|end| first < end), "the range of traits", "not empty", range)?;
    let asked = end.map_or(first, |end| end - 1);
    check_limit("traits", asked, limits::TRAITS)?;
    if asked > most {
        return Err(Error::TooManyTraits { traits: asked, items, most });
    }
    let mut settings = settings.clone();
    (settings.n_traits, settings.pattern, settings.traits, settings.fixed_items, settings.start) =
        (1, None, None, None, None);
    let mut problem = Problem::new(&settings, responses, Purpose::Counting)?;
    let intercepts: usize = problem.base.intercepts.iter().map(Vec::len).sum();

    let mut table = TraitCounts { rows: Vec::new(), notes: problem.notes.clone() };
    for traits in first..end.unwrap_or(most.min(limits::TRAITS) + 1) {
        let log_likelihood =
            if traits == 0 { problem.independence } else { short_fit(&mut problem, traits)? };
        let n_parameters = intercepts + items * traits - traits * traits.saturating_sub(1) / 2;
        let criterion =
            problem.criterion().score(&Evidence::new(log_likelihood, n_parameters, problem.sample_size))?;
        table.rows.push(TraitCount { traits, log_likelihood, n_parameters, criterion });
        if end.is_none() && traits >= table.best() + 2 {
            break;
        }
    }
    let best = table.best();
    table.notes.extend((best == 0).then_some(Note::NoStructure));
    let at_edge = (best == first && first > 0) || (Some(best + 1) == end && best < most);
    table.notes.extend(at_edge.then_some(Note::GridEdge));
    Ok(table)
}

/// A trait costs some hundred units of log-likelihood, so a few rough passes settle the comparison.
fn short_fit(problem: &mut Problem, traits: usize) -> Result<f64> {
    problem.make_dense(traits)?;
    let pattern = problem.layout.pattern.clone();
    let mut run = Run::new(problem, Starter::new(problem, &pattern).full());
    let tolerance = 0.01 * problem.base.n_items() as f64 * problem.sample_size.ln();
    Ok(run
        .converge_within(&Goal::unpenalised(problem, pattern), problem.scaled(tolerance), 12)?
        .log_likelihood)
}
