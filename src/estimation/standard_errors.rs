//! Standard errors from the observed information, by Louis' identity, or as a sandwich under
//! sampling weights.

use std::fmt;
use std::ops::ControlFlow;

use nalgebra::{DMatrix, DVector};

use super::Fit;
use crate::data::Fingerprint;
use crate::engine::{Derivatives, Differentiator, Slot, Weighting, scatter};
use crate::error::check_limit;
use crate::kernel::in_pool;
use crate::kernel::linalg::{LargeFactor, rows_of};
use crate::progress::Monitor;
use crate::samplers::{Integrator, choice};
use crate::text::{self, TraitColumns};
use crate::{Error, Parameters, Progress, Responses, Result, limits};

/// The standard error of each estimate, and 0 for each fixed parameter.
///
/// They take the pattern as given. For a pattern that was selected on the same data they ignore
/// the selection, so they are too small for loadings that were only just kept.
#[derive(Clone, Debug, PartialEq)]
pub struct StandardErrors {
    /// Of the loadings.
    pub loadings: DMatrix<f64>,
    /// Of the intercepts.
    pub intercepts: Vec<Vec<f64>>,
    /// Of each item's own parameters.
    pub own: Vec<Vec<f64>>,
    /// Of the traits' means.
    pub mean: DVector<f64>,
    /// Of the traits' correlations, or of their covariances where variances are estimated too.
    pub covariance: DMatrix<f64>,
    /// Of each [group's](Parameters::groups) means, with the reference first.
    pub group_means: Vec<DVector<f64>>,
    /// Of each group's covariances.
    pub group_covariances: Vec<DMatrix<f64>>,
    /// Of the [regression's](Parameters::regression) coefficients. Without one it is empty.
    pub coefficients: DMatrix<f64>,
    names: Vec<String>,
    trait_names: Vec<String>,
    group_names: Vec<String>,
    terms: Vec<String>,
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
            "Standard errors\n{:width$}{}  {rest}",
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
        in_pool(|| standard_errors(self, responses, &Monitor::default()))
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
        in_pool(|| standard_errors(self, responses, &monitor))
    }
}

fn standard_errors(fit: &Fit, responses: &Responses, monitor: &Monitor) -> Result<StandardErrors> {
    let parameters = &fit.parameters;
    let free = fit.table.free(fit.table.slots(parameters));
    check_limit(
        "parameters for standard errors",
        free.slots.len(),
        limits::MATRIX_ROWS,
    )?;
    let responses = responses.counted()?;
    let responses = parameters.read(&responses)?;
    if !fit.fitted.matches(Fingerprint::of(&responses)) {
        return Err(Error::OtherResponses);
    }
    let Derivatives {
        mut information,
        spread,
        ..
    } = derivatives(parameters, &free.slots, &responses, monitor)?;
    for (at, &slot) in free.slots.iter().enumerate() {
        information[(at, at)] += fit.table.prior_precision(slot);
    }
    let flat = |at: usize| {
        let name = free.slot_of(at).describe(parameters);
        Error::unidentified(format!(
            "these data do not determine {name}, so there are no standard errors"
        ))
    };
    let mut root = DMatrix::identity(free.count(), free.count());
    if free.count() > 0 {
        LargeFactor::new(free.pull_back_curvature(information))
            .map_err(flat)?
            .forward(&mut root);
    }
    let variances = match spread {
        Some(mut spread) => {
            // A prior counts as data of its own.
            for (at, &slot) in free.slots.iter().enumerate() {
                spread[(at, at)] += fit.table.prior_precision(slot);
            }
            let inverse = root.transpose() * &root;
            (free.pull_back_curvature(spread) * &inverse)
                .component_mul(&inverse)
                .row_sum()
        }
        None => root.component_mul(&root).row_sum(),
    };
    let errors = scatter(
        parameters,
        &free.slots,
        free.expand(variances.as_slice())
            .map(|variance| variance.max(0.0).sqrt()),
    );
    Ok(StandardErrors {
        names: parameters.catalogue.names(0..parameters.n_items()),
        trait_names: parameters.trait_names(),
        group_names: parameters.population.predictors.groups().to_vec(),
        terms: parameters.population.predictors.terms(),
        group_means: errors
            .groups()
            .iter()
            .map(|group| group.mean.clone())
            .collect(),
        group_covariances: errors
            .groups()
            .iter()
            .map(|group| group.covariance.clone())
            .collect(),
        coefficients: errors.population.effects,
        loadings: errors.loadings,
        intercepts: errors.intercepts,
        own: errors.own,
        mean: errors.mean,
        covariance: errors.covariance,
    })
}

fn derivatives(
    parameters: &Parameters,
    slots: &[Slot],
    responses: &Responses,
    monitor: &Monitor,
) -> Result<Derivatives> {
    let points = choice::for_standard_errors(parameters)?;
    let merged = points.is_rule().then(|| responses.merged());
    let differentiator = Differentiator {
        integrator: &Integrator::new(parameters, &points),
        slots,
        responses: merged.as_ref().unwrap_or(responses),
        spread: responses
            .has_sampling_weights()
            .then_some(Weighting::Squared),
    };
    differentiator.run("standard errors", monitor)
}
