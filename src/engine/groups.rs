//! Whether the persons can determine each group's distribution, and each covariate's effect.

use nalgebra::DMatrix;

use super::table::Table;
use crate::data::Census;
use crate::kernel::small::Factor;
use crate::models::Entry;
use crate::{Error, Parameters, Responses, Result};

/// A group needs this many persons, and two more for each further trait. With fewer, its variances
/// all too often come out as zero.
const FEWEST_PERSONS: usize = 10;
/// A covariate is collinear if the others leave less than this share of its variance.
const LEAST_OWN_SHARE: f64 = 1e-8;

pub fn check(
    table: &Table,
    base: &Parameters,
    responses: &Responses,
    census: &[Census],
) -> Result<()> {
    if base.n_groups() > 1 {
        check_sizes(base, census)?;
        check_links(
            table,
            base,
            &respondents(responses, base.n_groups()),
            |_| true,
        )?;
    }
    check_covariates(base, census)
}

fn check_sizes(base: &Parameters, census: &[Census]) -> Result<()> {
    let least = FEWEST_PERSONS + 2 * (base.n_traits() - 1);
    let names = base.population.predictors.groups();
    match census
        .iter()
        .position(|group| group.size.round() < least as f64)
    {
        Some(group) => Err(Error::SmallGroup {
            group: names[group].clone(),
            persons: census[group].size,
            least,
        }),
        None => Ok(()),
    }
}

/// For each group, the weight of those who answered each item.
pub fn respondents(responses: &Responses, n_groups: usize) -> Vec<Vec<f64>> {
    let by_item = |counts: &Vec<f64>| {
        let of_item = |item| counts[responses.catalogue.cells(item)].iter().sum();
        (0..responses.n_items()).map(of_item).collect()
    };
    responses
        .counts_by_group(n_groups)
        .iter()
        .map(by_item)
        .collect()
}

/// On each trait, a chain of shared items has to lead from the first group to every
/// other. All fixed items are on one scale already.
pub fn check_links(
    table: &Table,
    base: &Parameters,
    respondents: &[Vec<f64>],
    is_shared: impl Fn(usize) -> bool,
) -> Result<()> {
    let names = base.population.predictors.groups();
    for k in 0..base.n_traits() {
        let measures =
            |item: &usize| is_shared(*item) && table.pattern.row(*item)[k] != Entry::ZERO;
        let items: Vec<usize> = (0..base.n_items()).filter(measures).collect();
        let answers = |group: usize, item: usize| respondents[group][item] > 0.0;
        let is_anchored = |group| {
            items
                .iter()
                .any(|&item| table.calibrated[item] && answers(group, item))
        };
        let are_linked = |first: usize, second: usize| {
            items
                .iter()
                .any(|&item| answers(first, item) && answers(second, item))
                || (is_anchored(first) && is_anchored(second))
        };
        let mut unreached: Vec<usize> = (1..names.len()).collect();
        let mut frontier = vec![0];
        while let Some(group) = frontier.pop() {
            frontier.extend(unreached.extract_if(.., |other| are_linked(group, *other)));
        }
        if let Some(&group) = unreached.first() {
            return Err(Error::UnlinkedGroups {
                group: names[group].clone(),
                reference: names[0].clone(),
                index: k,
            });
        }
    }
    Ok(())
}

/// Each covariate has to vary within the groups in a way that those before it do not.
fn check_covariates(base: &Parameters, census: &[Census]) -> Result<()> {
    let terms = base.n_terms();
    let total: f64 = census.iter().map(|group| group.size).sum();
    let mut within = DMatrix::zeros(terms, terms);
    for group in census {
        within += &group.covariance * (group.size / total);
    }
    for term in 0..terms {
        let between =
            |group: &Census| group.size * (group.mean[term] - census[0].mean[term]).powi(2);
        let variance = within[(term, term)] + census.iter().map(between).sum::<f64>() / total;
        within[(term, term)] -= LEAST_OWN_SHARE * variance;
    }
    Factor::new(terms)
        .set(within.as_slice())
        .map_err(|term| Error::CollinearCovariates {
            term: base.population.predictors.terms().swap_remove(term),
        })
}
