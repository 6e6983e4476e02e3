//! Rules for ending a test.

use std::fmt::Debug;

use crate::error::{check_option, check_positive};
use crate::scoring::Score;
use crate::{Parameters, Result};

/// Why a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// It reached its greatest length.
    Length,
    /// The estimate is precise enough.
    Precision,
    /// The person is clearly above the cut of a [`Decision`](super::Decision).
    Passed,
    /// The person is clearly below that cut.
    Failed,
    /// The person skipped more items than [are allowed](super::TestBuilder::max_skips). The score
    /// rests on few answers, which the person picked, so do not report it as a result.
    SkipLimit,
    /// No item is left that it may use.
    PoolExhausted,
    /// A rule of your own ended it.
    Other(&'static str),
}

/// Decides when a test ends. New items and unscored skips do not count towards its length.
pub trait Stopping: Debug + Send + Sync {
    /// The most answers that a test takes. It ends there whatever else holds.
    fn max_length(&self) -> usize;

    /// The fewest answers that a test takes. A blueprint must allow so many. The default is 0.
    fn min_length(&self) -> usize {
        0
    }

    /// A reason to end sooner, given the number of answers and the present score.
    fn stop_early(&self, _answered: usize, _score: &Score) -> Option<StopReason> {
        None
    }

    /// Refuses a rule that makes no sense, when the test is built.
    ///
    /// # Errors
    ///
    /// By default, if the length is 0.
    fn validate(&self) -> Result<()> {
        check_option(
            self.max_length() > 0,
            "the test's length",
            "at least 1",
            self.max_length(),
        )
    }

    /// Refuses a bank that the rule does not suit, when the test is built.
    ///
    /// # Errors
    ///
    /// By default, never.
    fn check_bank(&self, _bank: &Parameters) -> Result<()> {
        Ok(())
    }
}

/// Ends after this many answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedLength(pub usize);

impl Stopping for FixedLength {
    fn max_length(&self) -> usize {
        self.0
    }

    fn min_length(&self) -> usize {
        self.0
    }
}

/// Ends when every trait's standard error is below a threshold, or at a greatest length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precision {
    pub(super) standard_error: f64,
    pub(super) max_length: usize,
}

impl Precision {
    /// With this threshold and this cap.
    pub fn new(standard_error: f64, max_length: usize) -> Self {
        Self {
            standard_error,
            max_length,
        }
    }
}

impl Stopping for Precision {
    fn max_length(&self) -> usize {
        self.max_length
    }

    fn stop_early(&self, _answered: usize, score: &Score) -> Option<StopReason> {
        let precise = |k| score.covariance[(k, k)] < self.standard_error.powi(2);
        (0..score.estimate.len())
            .all(precise)
            .then_some(StopReason::Precision)
    }

    fn validate(&self) -> Result<()> {
        check_positive("the standard error to stop at", self.standard_error)?;
        FixedLength(self.max_length).validate()
    }
}
