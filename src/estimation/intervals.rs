//! Intervals for the loadings from resamples, in each of which the pattern was chosen anew.

use nalgebra::DMatrix;
use statrs::distribution::{ContinuousCDF, StudentsT};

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

/// The percentile interval, which follows a loading that is often dropped. A few dozen resamples
/// show the tails poorly, so it reaches at least as far as the t interval of those that keep it.
fn interval(estimate: f64, mut values: Vec<f64>, level: f64) -> (f64, f64) {
    values.sort_by(f64::total_cmp);
    let tail = (1.0 - level) / 2.0;
    let outside = (((values.len() + 1) as f64 * tail) as usize).saturating_sub(1);
    let lower = values[outside].min(estimate);
    let upper = values[values.len() - 1 - outside].max(estimate);

    values.retain(|value| value * estimate > 0.0);
    let count = values.len() as f64;
    let Ok(t) = StudentsT::new(0.0, 1.0, count - 1.0) else {
        return (lower, upper);
    };
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let margin = t.inverse_cdf(1.0 - tail) * (squares / (count - 1.0)).sqrt();
    (lower.min(estimate - margin), upper.max(estimate + margin))
}
