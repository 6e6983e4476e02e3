//! Tests that end in a pass or a fail.

use statrs::distribution::{ContinuousCDF, Normal};

use super::{Composite, FixedLength, StopReason, Stopping};
use crate::error::check_option;
use crate::scoring::Score;
use crate::{Parameters, Result};

const DEFAULT_CONFIDENCE: f64 = 0.95;
/// With a cut far from the mean, the prior would otherwise decide before the person has had a say.
const DEFAULT_MIN_LENGTH: usize = 5;

/// Ends when it is clear on which side of a cut a person is, or at a greatest length.
///
/// The reason is then [`Passed`](StopReason::Passed) or [`Failed`](StopReason::Failed). A test that
/// ends for another reason is a close call, which [`chance_of_passing`](Self::chance_of_passing)
/// can settle.
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, Composite, Decision, Step, StopReason};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 1).items_per_trait(60, 0).simulate(1)?.parameters;
/// let decision = Decision::new(Composite::new([1.0]), 0.5, 40).confidence(0.99);
/// let mut session = AdaptiveTest::builder(&bank).stopping(decision.clone()).build()?.start(1);
/// while let Step::Ask(item) = session.step() {
///     session.answer(item, 1)?;
/// }
/// assert_eq!(session.step(), Step::Stop(StopReason::Passed));
/// assert!(decision.chance_of_passing(session.score()).unwrap() > 0.99);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub(super) composite: Composite,
    pub(super) cut: f64,
    pub(super) confidence: f64,
    pub(super) min_length: usize,
    pub(super) max_length: usize,
}

impl Decision {
    /// A person passes if this composite of their traits is above the cut.
    pub fn new(composite: Composite, cut: f64, max_length: usize) -> Self {
        Self {
            composite,
            cut,
            confidence: DEFAULT_CONFIDENCE,
            min_length: DEFAULT_MIN_LENGTH.min(max_length),
            max_length,
        }
    }

    /// How likely one side must be. The default is 0.95.
    #[must_use]
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// The fewest answers on which to decide. The default is 5.
    #[must_use]
    pub fn at_least(self, answers: usize) -> Self {
        Self {
            min_length: answers,
            ..self
        }
    }

    /// The chance that the person is above the cut, if the score's error is normal. There is none
    /// if the score has another number of traits.
    pub fn chance_of_passing(&self, score: &Score) -> Option<f64> {
        let margin = self.composite.estimate(score)? - self.cut;
        let error = self.composite.standard_error(score)?;
        let z = margin / error.max(f64::MIN_POSITIVE);
        (!z.is_nan()).then(|| Normal::standard().cdf(z))
    }
}

impl Stopping for Decision {
    fn max_length(&self) -> usize {
        self.max_length
    }

    fn min_length(&self) -> usize {
        self.min_length
    }

    fn stop_early(&self, _answered: usize, score: &Score) -> Option<StopReason> {
        match self.chance_of_passing(score)? {
            chance if chance >= self.confidence => Some(StopReason::Passed),
            chance if 1.0 - chance >= self.confidence => Some(StopReason::Failed),
            _ => None,
        }
    }

    fn validate(&self) -> Result<()> {
        check_option(self.cut.is_finite(), "the cut", "finite", self.cut)?;
        check_option(
            self.confidence > 0.5 && self.confidence < 1.0,
            "the confidence of a decision",
            "above 0.5 and below 1",
            self.confidence,
        )?;
        FixedLength(self.max_length).validate()
    }

    fn check_bank(&self, bank: &Parameters) -> Result<()> {
        self.composite.check(bank.n_traits())
    }
}
