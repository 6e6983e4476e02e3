//! Item fit, against what each person's other answers predict.

use std::ops::Range;

use rayon::prelude::*;

use super::{Diagnostics, upper_tail};
use crate::Result;
use crate::kernel::{fold_blocks, mix};
use crate::models::Order;
use crate::samplers::{Integrator, fine_points};

/// One item's observed mean scores against its predicted ones, in up to ten groups of persons.
///
/// Persons are grouped by what their other answers predict, so the item's own answer plays no part
/// in the grouping, and gaps do no harm.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ItemFit {
    /// The sum over groups of (observed - expected)^2 / variance. It is roughly chi-squared.
    pub statistic: f64,
    /// The number of groups, less two.
    pub df: usize,
    /// The chance of a statistic this large under the model.
    pub p_value: f64,
    /// The root mean squared gap between the groups' means and predictions, as a share of the item's range.
    pub rmsd: f64,
}

/// One answer's prediction, its variance, the answer's score and its weight.
type Prediction = [f32; 4];

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Vec<Option<ItemFit>>> {
    let (parameters, responses) = (diagnostics.fit.parameters(), &*diagnostics.responses);
    let points = fine_points(parameters.n_traits())?;
    let (integrator, finished) = (
        Integrator::new(parameters, &points),
        diagnostics.monitor.counter("item fit", responses.n_persons()),
    );
    let block = |persons: Range<usize>, _: &mut [()]| {
        let (mut posterior, mut predictions) =
            (integrator.workspace(), vec![Vec::<Prediction>::new(); parameters.n_items()]);
        let (mut weights, mut chances) = (Vec::new(), Vec::new());
        for person in persons.filter(|&person| responses.weights()[person] > 0.0) {
            posterior.integrate(responses.row(person), mix(0, person as u64), &mut []);
            posterior.weights(&mut weights);
            for &cell in responses.row(person) {
                let ((item, score), count) = (parameters.catalogue.locate(cell), weights.len());
                chances.clear();
                parameters.catalogue.cells(item).for_each(|cell| {
                    chances.extend_from_slice(posterior.terms(cell as u32, Order::Value).log_probability())
                });
                crate::kernel::exponentiate(&mut chances);
                // Dividing the answer's own probability out leaves the posterior given the others.
                let without: Vec<f64> = weights
                    .iter()
                    .zip(&chances[score * count..])
                    .map(|(weight, own)| weight / own.max(1e-9))
                    .collect();
                let mut sums = [0.0; 3];
                for (chances, m) in chances.chunks_exact(count).zip(0..) {
                    crate::kernel::small::add_scaled(
                        &mut sums,
                        crate::kernel::dot(chances, &without),
                        &[1.0, f64::from(m), f64::from(m * m)],
                    );
                }
                let mean = sums[1] / sums[0];
                predictions[item].push(
                    [mean, sums[2] / sums[0] - mean * mean, score as f64, responses.weights()[person]]
                        .map(|value| value as f32),
                );
            }
            if person % 256 == 255 {
                finished(256)?;
            }
        }
        Ok(predictions)
    };
    let join = |first: Result<Vec<Vec<Prediction>>>, second: Result<Vec<_>>| {
        Ok(first?.into_iter().zip(second?).map(|(a, b)| [a, b].concat()).collect())
    };
    let predictions = fold_blocks(responses.n_persons(), 100, &mut [], &block, &join)?;
    Ok(predictions
        .into_par_iter()
        .zip(parameters.intercepts())
        .map(|(predictions, intercepts)| compare(predictions, intercepts.len()))
        .collect())
}

fn compare(mut predictions: Vec<Prediction>, range: usize) -> Option<ItemFit> {
    let total: f64 = predictions.iter().map(|prediction| f64::from(prediction[3])).sum();
    let most = ((total / 20.0) as usize).min(10);
    predictions.sort_by(|a, b| a[0].total_cmp(&b[0]));
    // Each group's residual, variance and weight. Equal predictions stay in one group.
    let (mut groups, mut before) = (vec![[0.0; 3]; most.max(1)], 0.0);
    for alike in predictions.chunk_by(|a, b| a[0] == b[0]) {
        let group = ((before / total * most as f64) as usize).min(groups.len() - 1);
        for [mean, variance, score, weight] in alike.iter().map(|prediction| prediction.map(f64::from)) {
            crate::kernel::small::add_scaled(&mut groups[group], weight, &[score - mean, variance, 1.0]);
            before += weight;
        }
    }
    groups.retain(|group| group[1] > 0.0);
    let df = groups.len().checked_sub(2).filter(|&df| df > 0)?;
    let statistic = groups.iter().map(|[residual, variance, _]| residual * residual / variance).sum();
    let rmsd = (groups.iter().map(|[residual, _, weight]| residual * residual / weight).sum::<f64>() / total)
        .sqrt()
        / range as f64;
    Some(ItemFit { statistic, df, p_value: upper_tail(statistic, df), rmsd })
}
