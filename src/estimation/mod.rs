//! Fitting: confirmatory and penalised fits, penalty paths, and the search for structure.
//!
//! [`explore`] and [`confirm`] cover the usual jobs. [`Estimator`] lets you choose every part.

mod booklets;
pub(crate) mod calls;
mod covariance;
mod estimator;
mod fit;
mod flags;
mod intervals;
mod key_comparison;
mod keyed;
mod keying;
pub(crate) mod options;
mod path;
mod printing;
mod stability;
mod standard_errors;
mod trait_count;

pub use estimator::Estimator;
pub use fit::{Fit, Status};
pub use intervals::Intervals;
pub use key_comparison::{KeyComparison, KeyedItem, Placement};
pub(crate) use keying::Keying;
pub use path::{Path, PathPoint};
pub use stability::Stability;
pub use standard_errors::StandardErrors;
pub use trait_count::TraitCounts;

pub use crate::engine::{Direction, Parameter, Search, Trace, Traits};
use crate::models::{Mgrm, Pattern};
pub use crate::search::{Level, PathStep, TraitCount};
use crate::{Responses, Result};

/// Finds which item measures which of `traits` correlated traits, with no anchors or tuning.
///
/// It is [`Estimator::explore`] with the graded model, which covers binary items too.
///
/// ```
/// use sparse_mirt::{explore, metrics, simulate::Design};
///
/// let data = Design::block(2000, 3).simulate(1)?;
/// let fit = explore(&data.responses, 3)?;
/// println!("{fit}");
/// assert!(metrics::recovery(fit.loadings(), data.parameters.loadings())?.cer > 0.98);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// As [`Estimator::explore`].
pub fn explore(responses: &Responses, traits: usize) -> Result<Fit> {
    Estimator::new(Mgrm, traits).explore(responses)
}

/// Fits a known pattern by maximum likelihood, and estimates the traits' correlations.
///
/// It is [`Estimator::confirming`] with the graded model, and so recognises bifactor and two-tier
/// patterns.
///
/// ```
/// use sparse_mirt::{confirm, models::Pattern, simulate::Design};
///
/// let data = Design::block(1000, 2).simulate(1)?;
/// let fit = confirm(&data.responses, &Pattern::from_loadings(data.parameters.loadings())?)?;
/// let errors = fit.standard_errors(&data.responses)?;
/// assert!((fit.correlation()[(0, 1)] - 0.3).abs() < 3.0 * errors.covariance[(0, 1)]);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// If the pattern does not suit the items or identify the model, or as [`Estimator::fit`].
pub fn confirm(responses: &Responses, pattern: &Pattern) -> Result<Fit> {
    Estimator::confirming(Mgrm, pattern.clone()).fit(responses)
}

/// Gives each item exactly one of `traits` correlated traits: the sparse end of the prenet path.
///
/// ```
/// use sparse_mirt::{cluster, simulate::Design};
///
/// let fit = cluster(&Design::prenet(1000).simulate(1)?.responses, 3)?;
/// assert_eq!(fit.clusters().iter().filter(|&&k| k == Some(0)).count(), 5);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// As [`Estimator::cluster`].
pub fn cluster(responses: &Responses, traits: usize) -> Result<Fit> {
    Estimator::new(Mgrm, traits).cluster(responses)
}

/// Chooses the number of traits, and offers broader and narrower levels. See [`TraitCounts`].
///
/// ```
/// use sparse_mirt::{compare_traits, simulate::Design};
///
/// let table = compare_traits(&Design::block(1000, 3).simulate(1)?.responses)?;
/// println!("{table}");
/// assert_eq!(table.best(), 3);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// As [`Estimator::compare_traits`].
pub fn compare_traits(responses: &Responses) -> Result<TraitCounts> {
    Estimator::new(Mgrm, 1).compare_traits(responses, ..)
}
