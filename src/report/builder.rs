//! What goes into a report.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use super::findings::Findings;
use super::{Tables, page};
use crate::estimation::{Stability, TraitCounts};
use crate::groups::Bias;
use crate::kernel::in_pool;
use crate::progress::Monitor;
use crate::{Fit, Progress, Responses, Result};

/// A report on a fit: one HTML page with no scripts and nothing to fetch, or its tables alone.
///
/// It opens with what was found and what needs a look. A fit with [a key](Fit::with_key) is held
/// against it, and shows the key's wording.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report<'a> {
    pub(super) fit: &'a Fit,
    pub(super) title: String,
    pub(super) responses: Option<&'a Responses>,
    pub(super) trait_counts: Option<&'a TraitCounts>,
    pub(super) stability: Option<&'a Stability>,
    pub(super) bias: Option<&'a Bias>,
    pub(super) monitor: Monitor,
    /// Kept, since the page and the tables both need them.
    findings: OnceLock<Arc<Findings>>,
}

impl<'a> Report<'a> {
    /// A report with the structure, omega, the sum scores, the parameters and the curves.
    pub fn new(fit: &'a Fit) -> Self {
        Self {
            fit,
            title: "Item structure".to_owned(),
            responses: None,
            trait_counts: None,
            stability: None,
            bias: None,
            monitor: Monitor::default(),
            findings: OnceLock::new(),
        }
    }

    /// A report on the fit of a [`Stability`], with the intervals from its resamples.
    pub fn of_stability(stability: &'a Stability) -> Self {
        Self {
            stability: Some(stability),
            ..Self::new(&stability.fit)
        }
    }

    /// A report that opens with the biased items and their curves, and goes on to the fit that takes
    /// all items for equal.
    pub fn of_bias(bias: &'a Bias) -> Self {
        Self {
            bias: Some(bias),
            ..Self::new(&bias.equal_items).title("Biased items")
        }
    }

    /// The page's title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..self
        }
    }

    /// Adds standard errors, alpha, the fit of the model, its items and its persons, and local
    /// dependence, from the fitted responses.
    pub fn responses(self, responses: &'a Responses) -> Self {
        Self {
            responses: Some(responses),
            findings: OnceLock::new(),
            ..self
        }
    }

    /// Adds the comparison of numbers of traits, with the broad and narrow levels.
    pub fn trait_counts(self, trait_counts: &'a TraitCounts) -> Self {
        Self {
            trait_counts: Some(trait_counts),
            ..self
        }
    }

    /// Reports the progress of the diagnostics, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// The page.
    ///
    /// # Errors
    ///
    /// If the responses do not suit the fit, or the callback cancels.
    pub fn to_html(&self) -> Result<String> {
        in_pool(|| page::write(self, self.findings()?))
    }

    /// The page's main tables, to export for a paper.
    ///
    /// # Errors
    ///
    /// As [`to_html`](Self::to_html).
    pub fn tables(&self) -> Result<Tables> {
        in_pool(|| Ok(Tables::new(self, self.findings()?)))
    }

    fn findings(&self) -> Result<&Findings> {
        if let Some(findings) = self.findings.get() {
            return Ok(findings);
        }
        let findings = Findings::new(self)?;
        Ok(self.findings.get_or_init(|| Arc::new(findings)))
    }
}
