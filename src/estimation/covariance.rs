//! The covariance of the estimates: from the observed information by Louis' identity, or as a
//! sandwich under sampling weights.

use std::collections::BTreeMap;

use nalgebra::DMatrix;

use super::Fit;
use crate::data::Fingerprint;
use crate::engine::{Derivatives, Differentiator, Free, Slot, Weighting, scatter};
use crate::error::check_limit;
use crate::kernel::dot;
use crate::kernel::linalg::LargeFactor;
use crate::progress::Monitor;
use crate::samplers::{Integrator, choice};
use crate::{Error, Parameters, Responses, Result, limits};

/// It is kept as L'R, since few of its entries are needed.
pub(super) struct EstimateCovariance<'a> {
    parameters: &'a Parameters,
    free: Free,
    left: DMatrix<f64>,
    /// Only a sandwich has one that differs from the left.
    right: Option<DMatrix<f64>>,
}

impl<'a> EstimateCovariance<'a> {
    pub fn new(fit: &'a Fit, responses: &Responses, monitor: &Monitor) -> Result<Self> {
        let parameters = fit.parameters();
        let free = fit.table.free(fit.table.slots(parameters));
        check_limit(
            "parameters for standard errors",
            free.slots.len(),
            // A sandwich holds twice as many matrices.
            limits::MATRIX_ROWS / (1 + usize::from(responses.has_sampling_weights())),
        )?;
        let responses = responses.counted()?;
        let responses = parameters.read(&responses)?;
        if !fit.fitted.matches(Fingerprint::of(&responses)) {
            return Err(Error::OtherResponses);
        }
        let Derivatives {
            information,
            spread,
            ..
        } = derivatives(parameters, &free.slots, &responses, monitor)?;

        // A prior counts as data of its own.
        let with_priors = |mut matrix: DMatrix<f64>| {
            for (at, &slot) in free.slots.iter().enumerate() {
                matrix[(at, at)] += fit.table.prior_precision(slot);
            }
            free.pull_back_curvature(matrix)
        };
        let flat = |at: usize| {
            let name = free.slot_of(at).describe(parameters);
            Error::unidentified(format!(
                "these data do not determine {name}, so there are no standard errors"
            ))
        };
        let mut left = DMatrix::identity(free.count(), free.count());
        if free.count() > 0 {
            LargeFactor::watched(with_priors(information), monitor)?
                .map_err(flat)?
                .forward_watched(&mut left, monitor)?;
        }
        let right = spread.map(|spread| {
            left = left.transpose() * &left;
            with_priors(spread) * &left
        });
        Ok(Self {
            parameters,
            free,
            left,
            right,
        })
    }

    /// Of two free parameters.
    fn between(&self, first: usize, second: usize) -> f64 {
        let right = self.right.as_ref().unwrap_or(&self.left);
        dot(
            self.left.column(first).as_slice(),
            right.column(second).as_slice(),
        )
    }

    /// Parameters that hold each slot's standard error.
    pub fn standard_errors(&self) -> Parameters {
        let error = |at: usize| self.between(at, at).max(0.0).sqrt();
        let errors: Vec<f64> = (0..self.free.count()).map(error).collect();
        scatter(self.parameters, &self.free.slots, self.free.expand(&errors))
    }

    /// Their standard errors, by the delta method.
    pub fn of_standardised_loadings(&self) -> DMatrix<f64> {
        let places = self.free.slots.iter().enumerate();
        let parameter_of: BTreeMap<Slot, usize> = places
            .map(|(place, &slot)| (slot, self.free.parameter_of(place)))
            .collect();
        let scales = self.parameters.latent_scales();
        self.parameters
            .loadings
            .map_with_location(|item, k, slope| {
                if slope == 0.0 {
                    return 0.0;
                }
                let gradient: Vec<(usize, f64)> = gradient(self.parameters, item, k, scales[item])
                    .into_iter()
                    .filter_map(|(slot, value)| Some((*parameter_of.get(&slot)?, value)))
                    .collect();
                let mut variance = 0.0;
                for &(first, x) in &gradient {
                    for &(second, y) in &gradient {
                        variance += x * y * self.between(first, second);
                    }
                }
                variance.max(0.0).sqrt()
            })
    }
}

/// The derivatives of the standardised loading a_k sd_k / `scale`, where `scale` squared is a
/// constant plus a' Sigma a. Those in one slot are to be added up.
fn gradient(of: &Parameters, item: usize, k: usize, scale: f64) -> Vec<(Slot, f64)> {
    let slopes = of.loadings.row(item);
    let with_traits = slopes * &of.covariance;
    let sd = of.covariance[(k, k)].sqrt();
    let loading = slopes[k] * sd / scale;
    let in_variance = -loading / (2.0 * scale * scale);

    let mut gradient = vec![
        (Slot::Loading { item, k }, sd / scale),
        (Slot::covariance(k, k), loading / (2.0 * sd * sd)),
    ];
    let measured = || (0..of.n_traits()).filter(|&l| slopes[l] != 0.0);
    for l in measured() {
        gradient.push((
            Slot::Loading { item, k: l },
            2.0 * in_variance * with_traits[l],
        ));
        for m in measured() {
            gradient.push((Slot::covariance(l, m), in_variance * slopes[l] * slopes[m]));
        }
    }
    gradient
}

fn derivatives(
    parameters: &Parameters,
    slots: &[Slot],
    responses: &Responses,
    monitor: &Monitor,
) -> Result<Derivatives> {
    let points = choice::for_standard_errors(parameters, responses.n_answers())?;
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
