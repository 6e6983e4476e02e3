//! Parameters that a model has besides slopes and intercepts, and priors.

use crate::Result;
use crate::error::check_option;
use crate::limits::MAGNITUDE;

/// A normal prior on one parameter. A fit maximises the likelihood times its priors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prior {
    pub(crate) mean: f64,
    pub(crate) precision: f64,
}

impl Prior {
    /// No prior at all, in place of a model's default.
    pub const FLAT: Self = Self {
        mean: 0.0,
        precision: 0.0,
    };

    /// With this mean and standard deviation.
    ///
    /// # Errors
    ///
    /// If either is huge or not finite, or the standard deviation is below 1e-6.
    pub fn normal(mean: f64, sd: f64) -> Result<Self> {
        check_option(
            mean.abs() <= MAGNITUDE,
            "a prior's mean",
            "finite and within 1e6",
            mean,
        )?;
        check_option(
            (MAGNITUDE.recip()..=MAGNITUDE).contains(&sd),
            "a prior's SD",
            "from 1e-6 to 1e6",
            sd,
        )?;
        Ok(Self {
            mean,
            precision: sd.powi(-2),
        })
    }

    /// What it takes from the log-likelihood at this value.
    pub(crate) fn cost(self, value: f64) -> f64 {
        self.precision * (value - self.mean).powi(2) / 2.0
    }

    /// The derivative of its log density.
    pub(crate) fn pull(self, value: f64) -> f64 {
        self.precision * (self.mean - value)
    }
}

/// A parameter that a model has besides slopes and intercepts, such as a chance of guessing.
///
/// It may take any real value, so state a probability as its logit.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnParameter {
    pub(crate) name: String,
    pub(crate) start: f64,
    pub(crate) prior: Prior,
}

impl OwnParameter {
    /// With the value from which a fit starts, and no prior.
    pub fn new(name: impl Into<String>, start: f64) -> Self {
        Self {
            name: name.into(),
            start,
            prior: Prior::FLAT,
        }
    }

    /// With the prior that it has unless the user gives another.
    #[must_use]
    pub fn prior(self, prior: Prior) -> Self {
        Self { prior, ..self }
    }

    /// The name by which tables show it, and constraints know it.
    pub fn name(&self) -> &str {
        &self.name
    }
}
