//! Scores that maximise something: MAP, ML and WLE.

use super::{Method, ScoreStatus, eta_information};
use crate::kernel::small::{Factor, add_scaled, inner, largest};
use crate::models::{Prepared, add_response, sparse_eta};
use crate::samplers::{Centring, Target};

/// A step this short, in squared standard errors, leaves an error of about 1e-8.
const TOLERANCE: f64 = 1e-8;

/// Moves the centring from where it is to the posterior's mode.
pub(crate) fn posterior_mode(model: &Prepared, cells: &[u32], centring: &mut Centring<f64>) {
    centring.converge(model, cells, Target::Mode, TOLERANCE);
}

/// Leaves the estimate in the centring, or the MAP where there is none.
pub(super) fn estimate(
    method: Method,
    model: &Prepared,
    cells: &[u32],
    centring: &mut Centring<f64>,
) -> ScoreStatus {
    posterior_mode(model, cells, centring);
    if method == Method::Map {
        return ScoreStatus::Estimated;
    }
    let mode = (centring.mean.clone(), centring.covariance.clone());
    centring.differentiate(model, cells, Target::Maximum);
    let status = match method {
        _ if centring.singular => ScoreStatus::NotIdentified,
        Method::Ml if maximise(model, cells, centring) => ScoreStatus::Estimated,
        Method::Wle if maximise_weighted(model, cells, centring) => ScoreStatus::Estimated,
        _ => ScoreStatus::NoFiniteEstimate,
    };
    if status != ScoreStatus::Estimated {
        (centring.mean, centring.covariance) = mode;
    }
    status
}

/// Where the answers can be separated, Newton's steps keep their length while their gain vanishes.
fn maximise(model: &Prepared, cells: &[u32], centring: &mut Centring<f64>) -> bool {
    let converged =
        centring.converge(model, cells, Target::Maximum, TOLERANCE) && !centring.singular;
    converged
        && largest(
            cells
                .iter()
                .map(|&cell| sparse_eta(model.cell(cell).1, &centring.gradient)),
        ) < 0.05
}

/// Fisher scoring on ln L + ln det I / 2, with steps halved until that rises.
fn maximise_weighted(model: &Prepared, cells: &[u32], centring: &mut Centring<f64>) -> bool {
    const NUDGE: f64 = 1e-4;
    let (parameters, size) = (&model.parameters, centring.mean.len());
    let information =
        |cell: u32, eta: f64| eta_information(parameters, parameters.catalogue.item_of(cell), eta);
    let objective = |theta: &[f64], factor: &mut Factor| {
        let (mut total, mut unused, mut log_likelihood) =
            (vec![0.0; size * size], vec![0.0; size], 0.0);
        for &cell in cells {
            let ((item, category), loadings) =
                (parameters.catalogue.locate(cell), model.cell(cell).1);
            let eta = sparse_eta(loadings, theta);
            add_response(
                loadings,
                0.0,
                information(cell, eta),
                &mut unused,
                &mut total,
            );
            log_likelihood += parameters.log_probability(item, eta, category);
        }
        factor.set(&total).map_or(f64::NEG_INFINITY, |()| {
            log_likelihood + factor.log_determinant()
        })
    };
    let mut factor = Factor::new(size);
    let mut value = objective(&centring.mean, &mut factor);
    for _ in 0..300 {
        if !value.is_finite() {
            return false;
        }
        centring.covariance = factor.inverse();
        centring.differentiate(model, cells, Target::Maximum);
        let mut gradient = centring.gradient.clone();
        for &cell in cells {
            let loadings = model.cell(cell).1;
            let eta = sparse_eta(loadings, &centring.mean);
            let variance: f64 = loadings
                .iter()
                .map(|&(k, a)| a * sparse_eta(loadings, &centring.covariance[k * size..]))
                .sum();
            let slope =
                (information(cell, eta + NUDGE) - information(cell, eta - NUDGE)) / (2.0 * NUDGE);
            loadings
                .iter()
                .for_each(|&(k, a)| gradient[k] += slope * variance * a / 2.0);
        }
        let mut step = gradient.clone();
        factor.solve(&mut step);
        let gain = inner(&step, &gradient);
        if gain < 1e-11 {
            return true;
        }
        // The weight adds curvature that the information leaves out, so a full step can overshoot.
        let rises = (0..30)
            .map(|halvings| 0.5f64.powi(halvings))
            .find_map(|share| {
                let mut theta = centring.mean.clone();
                add_scaled(&mut theta, share, &step);
                Some((objective(&theta, &mut factor), theta))
                    .filter(|(tried, _)| *tried >= value + 0.3 * share * gain)
            });
        let Some((higher, theta)) = rises else {
            return gain < 1e-6;
        };
        (value, centring.mean) = (higher, theta);
    }
    true
}
