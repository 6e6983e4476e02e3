//! The standard errors of a fit.

use std::fmt;
use std::ops::ControlFlow;

use nalgebra::{DMatrix, DVector};

use super::Fit;
use super::covariance::EstimateCovariance;
use crate::kernel::in_pool;
use crate::kernel::linalg::rows_of;
use crate::progress::Monitor;
use crate::text::{self, TraitColumns};
use crate::{Progress, Responses, Result};

/// The standard error of each estimate, and 0 for each fixed parameter.
///
/// They take the pattern as given. For a pattern that was selected on the same data they ignore
/// the selection, so they are too small for loadings that were only just kept.
/// [`Stability::intervals`](super::Stability::intervals) allow for it.
#[derive(Clone, Debug, PartialEq)]
pub struct StandardErrors {
    /// Of the loadings.
    pub loadings: DMatrix<f64>,
    /// Of the [standardised loadings](crate::Parameters::standardised_loadings), by the delta method.
    pub standardised_loadings: DMatrix<f64>,
    /// Of the intercepts.
    pub intercepts: Vec<Vec<f64>>,
    /// Of each item's own parameters.
    pub own: Vec<Vec<f64>>,
    /// Of the traits' means.
    pub mean: DVector<f64>,
    /// Of the traits' correlations, or of their covariances where variances are estimated too.
    pub covariance: DMatrix<f64>,
    /// Of each [group's](crate::Parameters::groups) means, with the reference first.
    pub group_means: Vec<DVector<f64>>,
    /// Of each group's covariances.
    pub group_covariances: Vec<DMatrix<f64>>,
    /// Of the [regression's](crate::Parameters::regression) coefficients. Without one it is empty.
    pub coefficients: DMatrix<f64>,
    names: Vec<String>,
    trait_names: Vec<String>,
    group_names: Vec<String>,
    terms: Vec<String>,
}

impl Fit {
    /// Standard errors from the observed information of the responses that were fitted.
    ///
    /// Their rows and columns may be in another order. Any other responses are refused. Under
    /// sampling weights these are sandwich estimates.
    ///
    /// # Errors
    ///
    /// If these responses were not fitted, there are too many parameters, or the information is
    /// singular.
    pub fn standard_errors(&self, responses: &Responses) -> Result<StandardErrors> {
        in_pool(|| StandardErrors::new(self, responses, &Monitor::default()))
    }

    /// The same, with a callback that sees the [`Progress`] and can cancel.
    ///
    /// # Errors
    ///
    /// As [`standard_errors`](Self::standard_errors), or if the callback cancels.
    pub fn standard_errors_with(
        &self,
        responses: &Responses,
        progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Result<StandardErrors> {
        let monitor = Monitor::new(progress);
        in_pool(|| StandardErrors::new(self, responses, &monitor))
    }
}

impl StandardErrors {
    pub(crate) fn new(fit: &Fit, responses: &Responses, monitor: &Monitor) -> Result<Self> {
        let parameters = fit.parameters();
        let covariance = EstimateCovariance::new(fit, responses, monitor)?;
        let errors = covariance.standard_errors();
        let groups = errors.groups();
        Ok(Self {
            names: parameters.catalogue.names(0..parameters.n_items()),
            trait_names: parameters.trait_names(),
            group_names: parameters.population.predictors.groups().to_vec(),
            terms: parameters.population.predictors.terms(),
            group_means: groups.iter().map(|group| group.mean.clone()).collect(),
            group_covariances: groups
                .iter()
                .map(|group| group.covariance.clone())
                .collect(),
            standardised_loadings: covariance.of_standardised_loadings(),
            coefficients: errors.population.effects,
            loadings: errors.loadings,
            intercepts: errors.intercepts,
            own: errors.own,
            mean: errors.mean,
            covariance: errors.covariance,
        })
    }

    pub(super) fn are_of(&self, fit: &Fit) -> bool {
        let parameters = fit.parameters();
        self.trait_names == parameters.trait_names()
            && self.names == parameters.catalogue.names(0..parameters.n_items())
    }
}

/// A table of the items in their own order, and then the correlations.
impl fmt::Display for StandardErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = text::name_width(
            self.names
                .iter()
                .chain(&self.trait_names)
                .map(String::as_str),
        );
        let columns = TraitColumns::new(&self.trait_names);
        let cells = |values: &mut dyn Iterator<Item = &f64>| columns.row_with(values.copied(), 3);
        let rest = if self.own.iter().all(Vec::is_empty) {
            "intercepts"
        } else {
            "intercepts, and own parameters"
        };
        writeln!(
            f,
            "Standard errors on the logit scale\n{:width$}{}  {rest}",
            "item",
            columns.headings()
        )?;
        for (item, name) in self.names.iter().enumerate() {
            let errors = cells(
                &mut self
                    .loadings
                    .row(item)
                    .iter()
                    .chain(&self.intercepts[item])
                    .chain(&self.own[item]),
            );
            writeln!(f, "{:width$}{errors}", text::one_line(name))?;
        }
        if self.mean.amax() > 0.0 {
            writeln!(f, "\n{:width$}{}", "mean", cells(&mut self.mean.iter()))?;
        }
        if self.covariance.amax() > 0.0 {
            writeln!(
                f,
                "\nOf the trait {}",
                if self.covariance.diagonal().amax() > 0.0 {
                    "covariances"
                } else {
                    "correlations"
                }
            )?;
        }
        for (k, name) in self
            .trait_names
            .iter()
            .enumerate()
            .filter(|(k, _)| self.covariance.view((*k, 0), (1, k + 1)).amax() > 0.0)
        {
            writeln!(
                f,
                "{:width$}{}",
                text::one_line(name),
                cells(&mut self.covariance.row(k).iter().take(k + 1))
            )?;
        }
        let means = self.group_means.iter().map(|mean| mean.as_slice().to_vec());
        let variances = self
            .group_covariances
            .iter()
            .map(|covariance| covariance.diagonal().as_slice().to_vec());
        columns.write_table(f, "Of the groups' means", &self.group_names, means, 3)?;
        columns.write_table(
            f,
            "Of the groups' variances",
            &self.group_names,
            variances,
            3,
        )?;
        if !self.terms.is_empty() {
            let rows = rows_of(&self.coefficients);
            write!(
                f,
                "\n{}",
                text::regression_table("Of the regression", &self.trait_names, &self.terms, rows)
            )?;
        }
        Ok(())
    }
}
