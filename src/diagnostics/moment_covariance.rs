//! The sampling covariance of the moments that the fit test compares.

use std::collections::BTreeMap;

use nalgebra::DMatrix;

use super::curves::Curves;
use super::strata::Stratum;
use super::test::Moment;
use crate::kernel::linalg::add_outer;
use crate::samplers::choice;
use crate::{Parameters, Result};

/// Columns that one matrix product takes.
const BATCH: usize = 256;

/// Points over the traits' distribution, and their weights.
fn points(parameters: &Parameters) -> (DMatrix<f64>, Vec<f64>) {
    let (standard, weights) = choice::for_population(parameters.n_traits());
    let total: f64 = weights.iter().sum();
    (
        parameters.place_traits(standard),
        weights.iter().map(|weight| weight / total).collect(),
    )
}

/// The lower triangle of the covariance of the moments' estimates, each from those who answered its
/// items.
pub(super) fn of(stratum: &Stratum, moments: &[Moment], curves: &Curves) -> Result<DMatrix<f64>> {
    let parameters = &*stratum.parameters;
    let (traits, weights) = points(parameters);
    let (eta, count, items) = (
        traits * parameters.loadings.transpose(),
        weights.len(),
        parameters.n_items(),
    );
    // At each point: every category's probability, and every score's centred mean and its variance.
    let [mut chance, mut mean, mut variance] = [parameters.catalogue.n_cells(), items, items]
        .map(|columns| DMatrix::<f64>::zeros(count, columns));
    for item in 0..items {
        for point in 0..count {
            for ((cell, p), score) in parameters
                .catalogue
                .cells(item)
                .zip(parameters.probabilities_at(item, eta[(point, item)]))
                .zip(0..)
            {
                let centred = f64::from(score) - curves.items[item].mean;
                (chance[(point, cell)], mean[(point, item)]) =
                    (p, mean[(point, item)] + p * centred);
                variance[(point, item)] += p * centred * centred;
            }
            variance[(point, item)] -= mean[(point, item)].powi(2);
        }
    }
    let share = |point: usize, item: usize, category: usize| {
        chance[(point, parameters.catalogue.cells(item).start + category)]
    };
    let expected = |moment: Moment, point: usize| match moment {
        Moment::Share { item, category } => share(point, item, category),
        Moment::Product(high, low) => mean[(point, high)] * mean[(point, low)],
    };
    let average = |value: &dyn Fn(usize) -> f64| {
        (0..count)
            .map(|point| weights[point] * value(point))
            .sum::<f64>()
    };

    // The covariance of the moments' expectations given the traits ...
    let centres: Vec<f64> = moments
        .iter()
        .map(|&moment| average(&|point| expected(moment, point)))
        .collect();
    let mut covariance = DMatrix::zeros(moments.len(), moments.len());
    for first in (0..count).step_by(BATCH) {
        stratum.monitor.report("the fit test", first, Some(count))?;
        let entry = |row: usize, at: usize| {
            weights[first + at].sqrt() * (expected(moments[row], first + at) - centres[row])
        };
        add_outer(
            &mut covariance,
            0,
            1.0,
            &DMatrix::from_fn(moments.len(), BATCH.min(count - first), entry),
        );
    }

    // ... plus their expected covariance given the traits, which only moments that share an item
    // have.
    for item in 0..items {
        let (mut shares, mut products) = (Vec::new(), Vec::new());
        for (row, &moment) in moments.iter().enumerate() {
            match moment {
                Moment::Share {
                    item: own,
                    category,
                } if own == item => shares.push((row, category)),
                Moment::Product(high, low) if high == item || low == item => {
                    products.push((row, high + low - item))
                }
                _ => {}
            }
        }
        let partners = DMatrix::from_fn(count, products.len(), |point, at| {
            (weights[point] * variance[(point, item)]).max(0.0).sqrt()
                * mean[(point, products[at].1)]
        });
        let shared = partners.transpose() * &partners;
        for (at, &(row, partner)) in products.iter().enumerate() {
            products[..=at]
                .iter()
                .enumerate()
                .for_each(|(other, &(column, _))| covariance[(row, column)] += shared[(at, other)]);
            covariance[(row, row)] +=
                average(&|point| variance[(point, item)] * variance[(point, partner)]) / 2.0;
            for &(column, category) in &shares {
                let centred = category as f64 - curves.items[item].mean;
                covariance[(row, column)] += average(&|point| {
                    share(point, item, category)
                        * (centred - mean[(point, item)])
                        * mean[(point, partner)]
                });
            }
        }
        for (at, &(row, category)) in shares.iter().enumerate() {
            for &(column, other) in &shares[..=at] {
                covariance[(row, column)] += average(&|point| {
                    share(point, item, category)
                        * (f64::from(row == column) - share(point, item, other))
                });
            }
        }
    }

    allow_for_gaps(&mut covariance, stratum, moments)?;
    Ok(covariance)
}

/// Multiplies each entry by the weight of the persons who count in both moments, over those in
/// each.
fn allow_for_gaps(
    covariance: &mut DMatrix<f64>,
    stratum: &Stratum,
    moments: &[Moment],
) -> Result<()> {
    let responses = &*stratum.responses;
    let mut forms: BTreeMap<Vec<usize>, f64> = BTreeMap::new();
    for (cells, weight) in responses.rows() {
        *forms
            .entry(
                cells
                    .iter()
                    .map(|&cell| responses.catalogue.item_of(cell))
                    .collect(),
            )
            .or_default() += weight;
    }
    forms.retain(|items, weight| !items.is_empty() && *weight > 0.0);
    if forms.len() == 1 {
        *covariance /= forms.values().sum::<f64>();
        return Ok(());
    }
    let (forms, mut overlap) = (
        Vec::from_iter(forms),
        DMatrix::zeros(moments.len(), moments.len()),
    );
    for (done, batch) in forms.chunks(BATCH).enumerate() {
        stratum
            .monitor
            .report("allowing for gaps", done * BATCH, Some(forms.len()))?;
        let mut seen = DMatrix::zeros(responses.n_items(), batch.len());
        batch.iter().enumerate().for_each(|(at, (items, weight))| {
            items
                .iter()
                .for_each(|&item| seen[(item, at)] = weight.sqrt())
        });
        let entry = |row: usize, at: usize| match moments[row] {
            Moment::Share { item, .. } => seen[(item, at)],
            Moment::Product(high, low) => f64::min(seen[(high, at)], seen[(low, at)]),
        };
        add_outer(
            &mut overlap,
            0,
            1.0,
            &DMatrix::from_fn(moments.len(), batch.len(), entry),
        );
    }
    let counts = overlap.diagonal();
    for (column, count) in counts.iter().enumerate() {
        (column..moments.len()).for_each(|row| {
            covariance[(row, column)] *= overlap[(row, column)] / (counts[row] * count)
        });
    }
    Ok(())
}
