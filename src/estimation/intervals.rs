//! Intervals for the loadings from resamples, in each of which the pattern was chosen anew.

use nalgebra::DMatrix;
use statrs::distribution::{ContinuousCDF, Normal};

/// An interval for each loading, with a row for each item and a column for each trait.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Intervals {
    /// The lower ends.
    pub lower: DMatrix<f64>,
    /// The upper ends.
    pub upper: DMatrix<f64>,
}

impl Intervals {
    /// Around `estimates`, from the same values in each resample.
    pub(super) fn new(estimates: &DMatrix<f64>, resamples: &[DMatrix<f64>], level: f64) -> Self {
        let ends = estimates.map_with_location(|item, k, estimate| {
            let values = resamples.iter().map(|resample| resample[(item, k)]);
            interval(estimate, values.collect(), level)
        });
        Self {
            lower: ends.map(|ends| ends.0),
            upper: ends.map(|ends| ends.1),
        }
    }
}

/// The value that this share of the sorted values lie below.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    below + place.fract() * (above - below)
}

/// The percentile interval, which follows a loading that is often dropped. A few dozen resamples
/// show the tails poorly, so it reaches at least as far as the normal interval of those that keep it.
fn interval(estimate: f64, mut values: Vec<f64>, level: f64) -> (f64, f64) {
    values.sort_by(f64::total_cmp);
    let tail = (1.0 - level) / 2.0;
    let (lower, upper) = (quantile(&values, tail), quantile(&values, 1.0 - tail));

    values.retain(|value| value * estimate > 0.0);
    let mut margin = 0.0;
    if !values.is_empty() {
        // The quartiles ignore the odd resample that finds another structure altogether.
        let z = |share: f64| Normal::standard().inverse_cdf(share);
        let sd = (quantile(&values, 0.75) - quantile(&values, 0.25)) / (2.0 * z(0.75));
        margin = z(1.0 - tail) * sd;
    }
    (lower.min(estimate - margin), upper.max(estimate + margin))
}
