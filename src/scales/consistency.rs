//! Alpha and the item-total correlations, from the answers alone.

use super::scale::Scale;
use crate::diagnostics::PairSums;
use crate::progress::Monitor;
use crate::{Responses, Result};

/// How well a scale's items hang together.
///
/// Each covariance is from the persons who answered both items. All is `None` if two of the items
/// share fewer than two persons, as in booklets, or if the scale has more than
/// [`limits::PAIRED_ITEMS`](crate::limits::PAIRED_ITEMS). [`Scale::omega`] has no such needs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Consistency {
    /// Cronbach's alpha.
    pub alpha: Option<f64>,
    /// For each of the scale's [items](Scale::items), its correlation with the sum of the others.
    pub item_total: Vec<Option<f64>>,
    /// For each, the alpha of the others.
    pub alpha_if_dropped: Vec<Option<f64>>,
}

/// For each of a scale's items, its variance, and its covariance with the sum of the others.
struct Moments {
    variances: Vec<f64>,
    with_rest: Vec<f64>,
}

/// From the number of items, the sum of their variances, and that of all their covariances.
fn alpha(items: usize, variances: f64, covariances: f64) -> Option<f64> {
    let (items, total) = (items as f64, variances + covariances);
    (items > 1.0 && total > 0.0).then(|| items / (items - 1.0) * covariances / total)
}

impl Consistency {
    /// `scores` has the place in the scale, and the score, of each cell of the responses.
    pub(super) fn new(
        scale: &Scale,
        responses: &Responses,
        scores: &[Option<(usize, i64)>],
        monitor: &Monitor,
    ) -> Result<Self> {
        let items = scale.items().len();
        let Some(Moments {
            variances,
            with_rest,
        }) = Moments::new(items, responses, scores, monitor)?
        else {
            return Ok(Self {
                alpha: None,
                item_total: vec![None; items],
                alpha_if_dropped: vec![None; items],
            });
        };
        let all_variances: f64 = variances.iter().sum();
        let all_covariances: f64 = with_rest.iter().sum();
        let rest = |item: usize| {
            (
                all_variances - variances[item],
                all_covariances - 2.0 * with_rest[item],
            )
        };
        let item_total = |item: usize| {
            let product = variances[item] * (rest(item).0 + rest(item).1);
            (items > 1 && product > 0.0).then(|| with_rest[item] / product.sqrt())
        };
        Ok(Self {
            alpha: alpha(items, all_variances, all_covariances),
            item_total: (0..items).map(item_total).collect(),
            alpha_if_dropped: (0..items)
                .map(|item| alpha(items - 1, rest(item).0, rest(item).1))
                .collect(),
        })
    }
}

impl Moments {
    fn new(
        items: usize,
        responses: &Responses,
        scores: &[Option<(usize, i64)>],
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        if PairSums::check(items).is_err() {
            return Ok(None);
        }
        let mut tallies = vec![Vec::new(); items];
        for (score, count) in scores.iter().zip(responses.counts()) {
            if let Some((place, score)) = *score {
                tallies[place].push((score as f64, count));
            }
        }
        let (means, variances): (Vec<f64>, Vec<f64>) =
            tallies.iter().map(|tally| mean_and_variance(tally)).unzip();
        let values = |person: usize, values: &mut Vec<(usize, f64)>| {
            let start = values.len();
            let own = responses
                .row(person)
                .iter()
                .filter_map(|&cell| scores[cell as usize]);
            values.extend(own.map(|(place, score)| (place, score as f64 - means[place])));
            values[start..].sort_by_key(|&(place, _)| place);
        };
        let mut with_rest = vec![0.0; items];
        for ((high, low), sums) in
            PairSums::new(items, responses.effective_weights(), values, monitor)?.iter()
        {
            let Some(covariance) = sums.covariance() else {
                return Ok(None);
            };
            with_rest[high] += covariance;
            with_rest[low] += covariance;
        }
        Ok(Some(Self {
            variances,
            with_rest,
        }))
    }
}

/// From (score, count) pairs.
fn mean_and_variance(tally: &[(f64, f64)]) -> (f64, f64) {
    let total: f64 = tally.iter().map(|(_, count)| count).sum();
    let mean = tally
        .iter()
        .map(|(score, count)| score * count)
        .sum::<f64>()
        / total;
    let squares: f64 = tally
        .iter()
        .map(|(score, count)| (score - mean).powi(2) * count)
        .sum();
    (mean, squares / (total - 1.0))
}
