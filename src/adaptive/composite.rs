//! Tests aimed at a weighted sum of the traits.

use nalgebra::DVector;

use super::{Precision, Selection, Situation, StopReason, Stopping};
use crate::error::{check_option, check_shape};
use crate::kernel::small::{inner, largest};
use crate::scoring::Score;
use crate::{Parameters, Result, limits};

/// A weighted sum of the traits. As a [`Selection`], the item that most shrinks its variance.
///
/// With weights c, that is the item with the greatest w (a'Vc)² / (1 + w a'Va).
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, Composite, CompositePrecision, Step};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 2).items_per_trait(60, 20).simulate(1)?.parameters;
/// let total = Composite::new([0.7, 0.3]);
/// let test = AdaptiveTest::builder(&bank)
///     .selection(total.clone())
///     .stopping(CompositePrecision::new(total.clone(), 0.3, 40))
///     .build()?;
/// let mut session = test.start(1);
/// while let Step::Ask(item) = session.step() {
///     session.answer(item, (item % 2) as i32)?;
/// }
/// assert!(total.standard_error(session.score()).unwrap() < 0.3);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Composite {
    pub(super) weights: Vec<f64>,
}

impl Composite {
    /// With a weight for each trait. They are used as they are, and need not add up to 1.
    pub fn new(weights: impl Into<Vec<f64>>) -> Self {
        Self {
            weights: weights.into(),
        }
    }

    /// Its value in a score. There is none if the score has another number of traits.
    pub fn estimate(&self, score: &Score) -> Option<f64> {
        (score.estimate.len() == self.weights.len()).then(|| inner(&self.weights, &score.estimate))
    }

    /// The standard error of that value.
    pub fn standard_error(&self, score: &Score) -> Option<f64> {
        let (weights, traits) = (&self.weights, self.weights.len());
        (score.covariance.shape() == (traits, traits)).then(|| {
            let term = |k: usize| inner(weights, score.covariance.column(k).as_slice());
            let variance: f64 = (0..traits).map(|k| weights[k] * term(k)).sum();
            variance.max(0.0).sqrt()
        })
    }

    pub(super) fn check(&self, traits: usize) -> Result<()> {
        check_shape("weights of a composite", traits, self.weights.len())?;
        let is_sane = |weight: &f64| weight.abs() <= limits::MAGNITUDE;
        let is_large_enough = self.greatest_weight() >= limits::MAGNITUDE.recip();
        check_option(
            self.weights.iter().all(is_sane) && is_large_enough,
            "the weights of a composite",
            "finite, within 1e6, and not all near 0",
            &self.weights,
        )
    }

    fn greatest_weight(&self) -> f64 {
        largest(self.weights.iter().map(|weight| weight.abs()))
    }
}

impl Selection for Composite {
    fn rate(&self, situation: &Situation, merits: &mut [f64]) {
        let direction = situation.covariance * DVector::from_column_slice(&self.weights);
        situation.shrinkage(&(&direction * direction.transpose()), merits);
    }

    fn check_bank(&self, bank: &Parameters) -> Result<()> {
        self.check(bank.n_traits())
    }
}

/// Ends when a [`Composite`]'s standard error is below a threshold, or at a greatest length.
#[derive(Clone, Debug, PartialEq)]
pub struct CompositePrecision {
    pub(super) composite: Composite,
    pub(super) precision: Precision,
}

impl CompositePrecision {
    /// With this threshold and this cap.
    pub fn new(composite: Composite, standard_error: f64, max_length: usize) -> Self {
        Self {
            composite,
            precision: Precision::new(standard_error, max_length),
        }
    }
}

impl Stopping for CompositePrecision {
    fn max_length(&self) -> usize {
        self.precision.max_length
    }

    fn stop_early(&self, _answered: usize, score: &Score) -> Option<StopReason> {
        let error = self.composite.standard_error(score)?;
        (error < self.precision.standard_error).then_some(StopReason::Precision)
    }

    fn validate(&self) -> Result<()> {
        self.precision.validate()
    }

    fn check_bank(&self, bank: &Parameters) -> Result<()> {
        self.composite.check(bank.n_traits())
    }
}
