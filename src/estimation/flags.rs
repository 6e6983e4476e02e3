//! Reasons to doubt a finished fit.

use crate::engine::{Draft, Problem, unbounded_items};
use crate::kernel::linalg::{eigen, spectral};
use crate::kernel::small::arg_max;
use crate::models::Entry;
use crate::samplers::tolerance;
use crate::search::Doubts;
use crate::selection::Evidence;
use crate::{Note, Parameters, Result};

/// An item whose eta has a larger variance than this may be running away.
const VERY_STEEP: f64 = 36.0;
/// An item clearly measures a trait if its standardised loading is past this.
const CLEAR_LOADING: f64 = 0.15;
/// Two traits that correlate past this are nearly the same.
const SAME_TRAIT: f64 = 0.88;
/// A direction in trait space is faint if it explains less than this share of one item's variance
/// in all.
const FAINT: f64 = 0.25;
/// A faint trait is nearly the same as another already if they correlate past this.
const SAME_IF_FAINT: f64 = 0.8;
/// More pairs of unlinked traits than this are not listed.
const MOST_UNLINKED: usize = 5;

pub(super) fn notes(draft: &Draft, evidence: &Evidence, doubts: &Doubts) -> Result<Vec<Note>> {
    let (problem, parameters) = (draft.problem, &draft.parameters);
    let mut notes = problem.notes.clone();
    notes.extend(item_notes(problem, parameters, doubts)?);
    if problem.table.has_standard_scale() {
        let intercepts = parameters.intercepts.iter().map(Vec::len).sum();
        if Evidence::new(problem.independence, intercepts, problem.sample_size).bic()
            <= evidence.bic()
        {
            notes.push(Note::NoStructure);
        }
        if parameters.n_traits() > 1 {
            notes.extend(trait_notes(problem, parameters, doubts));
            if !parameters.is_one_population() && faint_trait(parameters).is_some() {
                notes.push(Note::InseparableMeans);
            }
        }
        notes.extend(unlinked_traits(problem, parameters));
    }
    if let Some((items, gap)) = &doubts.near_tie {
        notes.push(Note::NearTie {
            items: parameters.catalogue.names(items.iter().copied()),
            gap: *gap,
        });
    }
    let divided = parameters.catalogue.names(doubts.divided.iter().copied());
    notes.extend((!divided.is_empty()).then_some(Note::DividedItems { items: divided }));
    let error = draft.log_likelihood.error;
    notes.extend(
        (error > tolerance(draft.log_likelihood.value))
            .then_some(Note::InexactLikelihood { error }),
    );
    Ok(notes)
}

fn item_notes(problem: &Problem, parameters: &Parameters, doubts: &Doubts) -> Result<Vec<Note>> {
    let items = 0..parameters.n_items();
    let variances = parameters.eta_variances();
    let is_suspect = |item: &usize| {
        !problem.table.pattern.estimated(*item).is_empty()
            && (variances[*item] > VERY_STEEP || doubts.held.binary_search(item).is_ok())
    };
    let suspects: Vec<usize> = items.clone().filter(is_suspect).collect();
    let runaway = parameters
        .catalogue
        .names(unbounded_items(problem, parameters, &suspects)?);
    let weak = parameters.catalogue.names(
        items.filter(|item| doubts.weak.binary_search(item).is_ok() || variances[*item] == 0.0),
    );
    let mut notes = Vec::new();
    notes.extend((!runaway.is_empty()).then_some(Note::RunawayItems { items: runaway }));
    notes.extend((!weak.is_empty()).then_some(Note::WeakItems { items: weak }));
    Ok(notes)
}

/// Signs that there are more traits than the data hold.
fn trait_notes(problem: &Problem, parameters: &Parameters, doubts: &Doubts) -> Vec<Note> {
    let loadings = parameters.standardised_loadings();
    let clusters = parameters.clusters();
    // Beside a trait that every item is given, as in a bifactor model, another need be no item's
    // main one.
    let has_general = !problem.table.pattern.general_traits().is_empty();
    let mut notes = Vec::new();
    for (k, column) in loadings.column_iter().enumerate() {
        let is_clear = |(item, loading): &(usize, &f64)| {
            loading.abs() > CLEAR_LOADING && doubts.weak.binary_search(item).is_err()
        };
        if column.iter().enumerate().filter(is_clear).count() < 2 {
            notes.push(Note::EmptyTrait { index: k });
        } else if !clusters.contains(&Some(k)) && !has_general {
            notes.push(Note::NoMainItem { index: k });
        }
        let merged = (0..k).filter(|&l| parameters.covariance[(k, l)].abs() > SAME_TRAIT);
        notes.extend(merged.map(|first| Note::MergedTraits { first, second: k }));
    }
    if notes.is_empty() {
        notes.extend(faint_trait(parameters));
    }
    notes
}

/// A superfluous trait can also hide as a mixture of the others: a direction that hardly any item
/// follows.
fn faint_trait(parameters: &Parameters) -> Option<Note> {
    let (loadings, last) = (
        parameters.standardised_loadings(),
        parameters.n_traits() - 1,
    );
    let root = spectral(&parameters.covariance, f64::sqrt);
    let (explained, directions) = eigen(&(&root * loadings.tr_mul(&loadings) * &root));
    if explained[last] >= FAINT {
        return None;
    }
    let index = arg_max(directions.column(last).iter().map(|weight| weight.abs()));
    let twin =
        (0..=last).find(|&k| k != index && parameters.covariance[(k, index)].abs() > SAME_IF_FAINT);
    Some(match twin {
        Some(twin) => Note::MergedTraits {
            first: twin.min(index),
            second: twin.max(index),
        },
        None => Note::FaintTrait { index },
    })
}

/// Pairs of traits whose main items no chain of persons links. Disconnected forms have their own
/// note.
fn unlinked_traits(problem: &Problem, parameters: &Parameters) -> Vec<Note> {
    let is_searched = problem
        .table
        .pattern
        .count(|entry| entry == Entry::Penalised)
        > 0;
    let is_disconnected = problem
        .notes
        .iter()
        .any(|note| matches!(note, Note::DisconnectedForms { .. }));
    if problem.correlations.seen_share() == 1.0
        || problem.panel.is_some()
        || !is_searched
        || is_disconnected
    {
        return Vec::new();
    }
    let clusters = parameters.clusters();
    let is_unlinked = |&(first, second): &(usize, usize)| {
        let is_member =
            |item: &usize| clusters[*item] == Some(first) || clusters[*item] == Some(second);
        let mut unreached: Vec<usize> = (0..clusters.len()).filter(is_member).collect();
        let mut frontier = Vec::from_iter(unreached.pop());
        while let Some(item) = frontier.pop() {
            frontier.extend(
                unreached.extract_if(.., |other| problem.correlations.is_seen(item, *other)),
            );
        }
        !unreached.is_empty()
    };
    let pairs =
        (0..parameters.n_traits()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let unlinked = pairs.filter(is_unlinked).take(MOST_UNLINKED);
    unlinked
        .map(|(first, second)| Note::UnlinkedTraits { first, second })
        .collect()
}
