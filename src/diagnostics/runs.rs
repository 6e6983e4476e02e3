//! Careless answering: long runs of one code.

use std::collections::BTreeMap;

use super::Diagnostics;
use crate::{Responses, Result};

/// A careless run covers nearly all of a short test, or half of a long one: at least one of these
/// shares of the person's answers, with that many answers. Honest persons have shorter runs far more
/// often than a model expects.
const LONG_RUNS: [(f64, usize); 2] = [(0.85, 6), (0.5, 25)];
/// Under the model, at most this share of persons have so long a run of that code.
const MOST_CHANCE: f64 = 0.01;
/// They give that share to about 0.0015.
const REPLICA_PERSONS: usize = 4000;

/// A person's longest run of one code, in the order of the items and across any gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The code.
    pub code: i32,
    /// The number of answers in the run.
    pub length: usize,
    /// Whether it covers 85% of the person's answers and at least 6, or half and at least 25, and
    /// under 1% of persons would have it under the model. The floor of a symptom scale is thus not careless.
    pub is_careless: bool,
}

/// A longest run, with the share of its person's answers that it covers.
fn longest(codes: &[i32]) -> Option<(Run, f64)> {
    let run = codes.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
    let (code, length) = (run[0], run.len());
    let is_careless = false;
    Some((
        Run {
            code,
            length,
            is_careless,
        },
        length as f64 / codes.len() as f64,
    ))
}

/// Each person's longest run, with each item standing at its place in `places`.
fn longest_runs(responses: &Responses, places: &[usize]) -> Vec<Option<(Run, f64)>> {
    let mut answers = Vec::new();
    let mut codes = Vec::new();
    let of_person = |person: usize| {
        answers.clear();
        answers.extend(responses.answers(person));
        answers.sort_by_key(|&(item, _)| places[item]);
        codes.clear();
        codes.extend(answers.iter().map(|&(_, code)| code));
        longest(&codes)
    };
    (0..responses.n_persons()).map(of_person).collect()
}

fn is_long(&(run, share): &(Run, f64)) -> bool {
    LONG_RUNS
        .iter()
        .any(|&(least_share, shortest)| share >= least_share && run.length >= shortest)
}

/// For each code, the share of the answers that a run has to exceed to be unlikely under the model.
fn bounds(diagnostics: &Diagnostics) -> Result<BTreeMap<i32, f64>> {
    let mut shares: BTreeMap<i32, Vec<f64>> = BTreeMap::new();
    for stratum in diagnostics.strata() {
        diagnostics.monitor.report("long runs", 0, None)?;
        let replica = stratum.replica(REPLICA_PERSONS, diagnostics.responses.sample_size());
        let places: Vec<usize> = (0..replica.n_items()).collect();
        for (run, share) in longest_runs(&replica, &places)
            .into_iter()
            .flatten()
            .filter(is_long)
        {
            shares.entry(run.code).or_default().push(share);
        }
    }
    let bound = |(code, mut shares): (i32, Vec<f64>)| {
        shares.sort_by(|a, b| b.total_cmp(a));
        Some((
            code,
            *shares.get((MOST_CHANCE * REPLICA_PERSONS as f64) as usize)?,
        ))
    };
    Ok(shares.into_iter().filter_map(bound).collect())
}

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Vec<Option<Run>>> {
    let parameters = diagnostics.fit.parameters();
    let place = |(index, item): (usize, &crate::data::Item)| {
        item.version_of()
            .map_or(Ok(index), |(original, _)| parameters.item_index(original))
    };
    let places = parameters
        .items()
        .iter()
        .enumerate()
        .map(place)
        .collect::<Result<Vec<_>>>()?;
    let runs = longest_runs(&diagnostics.responses, &places);
    let bounds = if runs.iter().flatten().any(is_long) {
        bounds(diagnostics)?
    } else {
        BTreeMap::new()
    };
    let judged = |(run, share): (Run, f64)| Run {
        is_careless: is_long(&(run, share))
            && bounds.get(&run.code).is_none_or(|&bound| share > bound),
        ..run
    };
    Ok(runs.into_iter().map(|run| run.map(judged)).collect())
}
