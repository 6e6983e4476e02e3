//! Orlando and Thissen's S-X2: an item's answers among the persons with each sum score.

use nalgebra::DMatrix;

use super::strata::Stratum;
use super::sum_table::SumTable;
use super::{Diagnostics, upper_tail};
use crate::engine::Slot;
use crate::scoring::{Span, SumChances, Summand};
use crate::{Fit, Result};

/// With fewer items no sum leaves the answers open enough to test them.
const FEWEST_ITEMS: usize = 3;
/// The time grows with the square of the highest sum, and so many sums have few persons each.
const HIGHEST_SUM: usize = 500;
/// Fewer persons with no gap in a scale fill no table.
const FEWEST_PERSONS: f64 = 50.0;

/// S-X2 of one item.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SumScoreFit {
    /// The statistic, with cells joined until each expects one person or more.
    pub statistic: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// The chance of a statistic this large under the model.
    pub p_value: f64,
    /// sqrt(max(statistic - df, 0) / (df (n - 1))), which does not grow with the n persons.
    pub rmsea: f64,
    /// The statistic with no cells joined, which does not depend on a program's rule for that.
    pub unpooled: f64,
}

/// One item's sums over the strata.
#[derive(Clone, Copy, Default)]
struct Totals {
    statistic: f64,
    unpooled: f64,
    free_cells: usize,
    persons: f64,
}

impl Totals {
    fn add(&mut self, table: SumTable) {
        self.persons += table.persons();
        let table = table.without_ends();
        self.unpooled += table.chi_square();
        let table = table.pooled();
        self.statistic += table.chi_square();
        self.free_cells += table.free_cells();
    }

    fn test(self, parameters: usize) -> Option<SumScoreFit> {
        let df = self
            .free_cells
            .checked_sub(parameters)
            .filter(|&df| df > 0)?;
        let excess = (self.statistic - df as f64).max(0.0);
        Some(SumScoreFit {
            statistic: self.statistic,
            df,
            p_value: upper_tail(self.statistic, df),
            rmsea: (excess / (df as f64 * (self.persons - 1.0))).sqrt(),
            unpooled: self.unpooled,
        })
    }
}

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Vec<Option<SumScoreFit>>> {
    let fit = &*diagnostics.fit;
    let mut totals = vec![Totals::default(); fit.parameters().n_items()];
    for stratum in diagnostics.strata() {
        let clusters = stratum.parameters.narrow_clusters();
        let traits = stratum.parameters.n_traits();
        for k in 0..traits {
            stratum.monitor.report("S-X2", k, Some(traits))?;
            let items: Vec<usize> = (0..clusters.len())
                .filter(|&item| clusters[item] == Some(k))
                .collect();
            for (&item, table) in items.iter().zip(tables(&stratum, &items, k)) {
                totals[stratum.items[item]].add(table);
            }
        }
    }
    let clusters = fit.parameters().narrow_clusters();
    let test =
        |(item, totals): (usize, Totals)| totals.test(n_parameters(fit, item, clusters[item]?));
    Ok(totals.into_iter().enumerate().map(test).collect())
}

/// The item's estimated parameters, and its trait's variance where that stands in for the slopes.
fn n_parameters(fit: &Fit, item: usize, k: usize) -> usize {
    let constants = (0..fit.parameters().n_constants(item)).map(|m| Slot::Constant { item, m });
    let slots = constants.chain([Slot::covariance(k, k)]);
    fit.table.pattern.estimated(item).len()
        + slots.filter(|&slot| fit.table.is_estimated(slot)).count()
}

/// A table for each of these items of trait k, unless they are too few or too many to test.
fn tables(stratum: &Stratum, items: &[usize], k: usize) -> Vec<SumTable> {
    let parameters = &*stratum.parameters;
    let scores = |&item: &usize| {
        let mut scores: Vec<usize> = (0..parameters.n_categories(item)).collect();
        if parameters.loadings[(item, k)] < 0.0 {
            scores.reverse();
        }
        scores
    };
    let scores: Vec<Vec<usize>> = items.iter().map(scores).collect();
    let highest: usize = scores.iter().map(|scores| scores.len() - 1).sum();
    if items.len() < FEWEST_ITEMS || highest > HIGHEST_SUM {
        return Vec::new();
    }
    let observed = count_answers(stratum, items, &scores, highest);
    if observed[0].sum() < FEWEST_PERSONS {
        return Vec::new();
    }

    let span = Span::new(
        &parameters.loadings.select_rows(items),
        &parameters.covariance,
    );
    let summand = |(&item, scores)| Summand {
        chances: span.chances(parameters, item),
        scores,
    };
    let summands: Vec<Summand> = items.iter().zip(scores).map(summand).collect();
    let joints = SumChances::new(&span.weights).beside_each(&summands);
    let table = |((observed, joint), summand): ((DMatrix<f64>, DMatrix<f64>), &Summand)| {
        let mut chances = DMatrix::zeros(highest + 1, summand.scores.len());
        for (category, &score) in summand.scores.iter().enumerate() {
            chances
                .view_mut((score, score), (joint.nrows(), 1))
                .copy_from(&joint.column(category));
        }
        SumTable::new(&observed, &chances)
    };
    observed
        .into_iter()
        .zip(joints)
        .zip(&summands)
        .map(table)
        .collect()
}

/// For each item, the persons with each sum (a row) and each score on it (a column). Those with a
/// gap in these items are left out.
fn count_answers(
    stratum: &Stratum,
    items: &[usize],
    scores: &[Vec<usize>],
    highest: usize,
) -> Vec<DMatrix<f64>> {
    let catalogue = &stratum.parameters.catalogue;
    let mut score_of_cell = vec![None; catalogue.n_cells()];
    for (&item, scores) in items.iter().zip(scores) {
        for (cell, &score) in catalogue.cells(item).zip(scores) {
            score_of_cell[cell] = Some(score);
        }
    }
    let mut tables: Vec<_> = scores
        .iter()
        .map(|scores| DMatrix::zeros(highest + 1, scores.len()))
        .collect();
    let mut own = Vec::new();
    for (cells, weight) in stratum.responses.rows() {
        own.clear();
        own.extend(
            cells
                .iter()
                .filter_map(|&cell| score_of_cell[cell as usize]),
        );
        if own.len() == items.len() {
            let sum: usize = own.iter().sum();
            for (table, &score) in tables.iter_mut().zip(&own) {
                table[(sum, score)] += weight;
            }
        }
    }
    tables
}
