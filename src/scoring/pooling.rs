//! Rubin's rules, which join the estimates from several plausible values.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::Result;
use crate::error::check_option;

/// Past this many degrees of freedom Student's t is normal, and its quantile only loses digits.
const MOST_DF: f64 = 1e5;

/// One estimate from all the draws, with an error that includes that of measurement.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pooled {
    /// The mean of the draws' estimates.
    pub estimate: f64,
    /// The root of their mean sampling variance plus (1 + 1 / draws) times the variance between them.
    pub standard_error: f64,
    /// The share of that variance that is due to the traits being unknown.
    pub measurement_share: f64,
    /// The degrees of freedom of its t distribution: (draws - 1) over the square of that share.
    pub df: f64,
    /// The ends of its 95% interval.
    pub interval: (f64, f64),
}

/// Pools one (estimate, standard error) pair from each set of
/// [plausible values](super::Scorer::plausible_values).
///
/// ```
/// use sparse_mirt::scoring::{Scorer, pool};
/// use sparse_mirt::simulate::Design;
///
/// let data = Design::block(2000, 1).simulate(1)?;
/// let draws = Scorer::new(&data.parameters).plausible_values(&data.responses, 10, 1)?;
/// let mean = pool(draws.iter().map(|draw| (draw.mean(), (draw.variance() / 2000.0).sqrt())))?;
/// assert!(mean.interval.0 < data.traits.mean() && data.traits.mean() < mean.interval.1);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// If there are fewer than two draws, a number is huge or not finite, or an error is negative.
///
/// # Panics
///
/// Never: the degrees of freedom are at least 1.
pub fn pool(draws: impl IntoIterator<Item = (f64, f64)>) -> Result<Pooled> {
    /// Squares of anything larger could overflow.
    const LARGEST: f64 = 1e100;
    let draws: Vec<(f64, f64)> = draws.into_iter().collect();
    check_option(
        draws.len() > 1,
        "the number of draws",
        "at least 2",
        draws.len(),
    )?;
    for &(estimate, error) in &draws {
        let is_valid = estimate.abs() <= LARGEST && (0.0..=LARGEST).contains(&error);
        let expected = "a finite estimate with a standard error of 0 or more";
        check_option(is_valid, "a draw", expected, (estimate, error))?;
    }
    let count = draws.len() as f64;
    let estimate = draws.iter().map(|draw| draw.0).sum::<f64>() / count;
    let within = draws.iter().map(|draw| draw.1 * draw.1).sum::<f64>() / count;
    let squares: f64 = draws.iter().map(|draw| (draw.0 - estimate).powi(2)).sum();
    let between = (1.0 + 1.0 / count) * squares / (count - 1.0);
    let measurement_share = between / (within + between).max(f64::MIN_POSITIVE);
    let df = ((count - 1.0) / measurement_share.powi(2)).min(MOST_DF);
    let standard_error = (within + between).sqrt();
    let t = StudentsT::new(0.0, 1.0, df).expect("the degrees of freedom are positive");
    let half_width = t.inverse_cdf(0.975) * standard_error;
    Ok(Pooled {
        estimate,
        standard_error,
        measurement_share,
        df,
        interval: (estimate - half_width, estimate + half_width),
    })
}
