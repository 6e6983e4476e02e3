//! The usual assumptions about the traits' distribution.

/// What is assumed about the traits' normal distribution.
///
/// A trait with a slope that is fixed at another value than zero gets its variance estimated,
/// unless there are fixed items. [`Estimator::free`](crate::Estimator::free) and
/// [`fix`](crate::Estimator::fix) change single entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Traits {
    /// Mean 0 and identity covariance.
    Independent,
    /// Mean 0 and variance 1, with the correlations estimated.
    Correlated,
    /// Mean and covariance estimated. Fixed items must set the scale.
    Free,
    /// The mean and covariance of the fixed items' parameters.
    Known,
}
