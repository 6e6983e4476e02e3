//! The update of the traits' mean and covariance.

use nalgebra::{DMatrix, DVector};

use super::structured::{self, Sample};
use super::{Goal, regression};
use crate::Parameters;
use crate::engine::problem::Problem;
use crate::engine::table::{Slot, Traits};
use crate::kernel::linalg::{keep_definite, spectral, standardise};
use crate::kernel::small::packed;
use crate::optimizers::MOST_HALVINGS;
use crate::samplers::Moments;

/// No eigenvalue of the correlations falls below this, even when two traits are really one.
pub(super) const LEAST_EIGENVALUE: f64 = 1e-3;
/// Keeps a root above zero.
const JITTER: f64 = 1e-12;

/// An estimated covariance, kept positive definite and within bounds.
pub fn free_covariance(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    const LEAST_SD: f64 = 1e-3;
    const MOST_SD: f64 = 500.0;
    let (sd, correlation) = standardise(covariance);
    let sd = sd.map(|sd| sd.clamp(LEAST_SD, MOST_SD));
    keep_definite(correlation, LEAST_EIGENVALUE).component_mul(&(&sd * sd.transpose()))
}

/// Updates the traits from the persons' summed moments, after the items have had their step.
///
/// With `expand`, a standard mean and variance are estimated too and then folded into the items.
/// That moves all items together, which is the direction in which plain EM crawls.
pub(super) fn update(parameters: &mut Parameters, goal: &Goal, moments: &Moments, expand: bool) {
    // The expansion of a constrained distribution does not allow for a prior or a penalty that
    // resists it.
    let is_resisted = goal.table.ridge > 0.0 || goal.penalty.is_some();
    let expand =
        expand && goal.table.can_rescale() && (goal.table.has_plain_population() || !is_resisted);
    let sample = update_others(parameters, goal.problem, moments, expand);
    match goal.table.traits {
        _ if !goal.table.has_plain_population() => {
            update_structured(parameters, goal, &sample, expand)
        }
        Traits::Free => {
            parameters.covariance = free_covariance(&sample.covariance);
            parameters.mean = sample.mean;
        }
        _ if expand => update_expanded(parameters, goal, sample),
        Traits::Correlated => update_correlations(parameters, goal, sample),
        Traits::Independent | Traits::Known => {}
    }
}

/// Updates the regression and the groups after the first, and returns the first group's sample.
///
/// With `expand`, that group's mean is free too.
pub(super) fn update_others(
    parameters: &mut Parameters,
    problem: &Problem,
    moments: &Moments,
    expand: bool,
) -> Sample {
    let table = &problem.table;
    let is_centred = |group: usize| {
        expand || (0..table.pattern.n_traits()).all(|k| table.is_estimated(Slot::Mean { group, k }))
    };
    let mut samples = regression::update(parameters, &problem.census, moments, is_centred);
    let size = parameters.n_traits();
    for (sample, group) in samples.drain(1..).zip(1..) {
        let slots = table.group_slots(group);
        if slots.len() == size + packed(size, 0) {
            *parameters.covariance_of_mut(group) = free_covariance(&sample.covariance);
            *parameters.mean_of_mut(group) = sample.mean;
        } else {
            structured::update(parameters, table, slots, &sample, LEAST_EIGENVALUE);
        }
    }
    samples.swap_remove(0)
}

fn update_structured(parameters: &mut Parameters, goal: &Goal, sample: &Sample, expand: bool) {
    let mut slots = goal.table.group_slots(0);
    if expand {
        slots.extend(
            (0..parameters.n_traits()).flat_map(|k| [Slot::mean(k), Slot::covariance(k, k)]),
        );
    }
    structured::update(parameters, &goal.table, slots, sample, LEAST_EIGENVALUE);
    if expand {
        parameters.standardise();
    }
}

fn update_expanded(
    parameters: &mut Parameters,
    goal: &Goal,
    Sample {
        size: persons,
        mean,
        covariance,
    }: Sample,
) {
    let (size, prior) = (
        parameters.n_traits(),
        goal.problem.correlation_prior() / persons,
    );
    let whole = goal.table.traits == Traits::Correlated || goal.is_rotatable();
    let covariance = if whole {
        covariance
    } else {
        DMatrix::from_diagonal(&covariance.diagonal())
    };
    // Stretching a trait stretches its loadings, which the priors and the penalty resist.
    // With that resistance R, the best covariance solves (1 - prior) S + S R S = C.
    let resistance = resistance(parameters, goal) + DMatrix::identity(size, size) * prior;
    let root = spectral(&covariance, |value| value.max(JITTER).sqrt());
    let solved = spectral(&(&root * resistance * &root), |value| {
        2.0 / (1.0 - prior + ((1.0 - prior).powi(2) + 4.0 * value.max(0.0)).sqrt())
    });
    parameters.mean = mean;
    parameters.covariance = (&root * solved * &root).symmetric_part();
    if goal.is_rotatable() {
        *parameters = parameters.whitened();
    }
    parameters.standardise();
    parameters.covariance = if goal.table.traits == Traits::Correlated {
        keep_definite(parameters.covariance.clone(), LEAST_EIGENVALUE)
    } else {
        DMatrix::identity(size, size)
    };
}

/// Fisher scoring, with multipliers that keep the diagonal at 1.
fn update_correlations(
    parameters: &mut Parameters,
    goal: &Goal,
    Sample {
        size: persons,
        mean,
        covariance,
    }: Sample,
) {
    let (present, prior) = (
        &parameters.covariance,
        goal.problem.correlation_prior() / persons,
    );
    let free = covariance + &mean * mean.transpose() - present * (1.0 - prior);
    let factor = present.component_mul(present).cholesky();
    let multipliers = factor.map_or(DVector::zeros(mean.len()), |factor| {
        factor.solve(&free.diagonal())
    });
    let step = (free - present * DMatrix::from_diagonal(&multipliers) * present).symmetric_part();
    let mut tries =
        (0..MOST_HALVINGS as i32).map(|halvings| present + &step * 0.5f64.powi(halvings));
    let definite = tries.find(|next| next.clone().cholesky().is_some());
    parameters.covariance = keep_definite(
        standardise(definite.as_ref().unwrap_or(present)).1,
        LEAST_EIGENVALUE,
    );
}

/// For each person of the reference group, how fast the items' cost rises as the traits are stretched.
fn resistance(parameters: &Parameters, goal: &Goal) -> DMatrix<f64> {
    const NUDGE: f64 = 1e-6;
    let size = parameters.n_traits();
    let mut resistance =
        parameters.loadings.tr_mul(&parameters.loadings) * goal.problem.table.ridge;
    if !goal.is_rotatable() {
        resistance = DMatrix::from_diagonal(&resistance.diagonal());
    }
    for item in 0..parameters.n_items() {
        let rules = goal.rules(item);
        let Some(shrinkage) = rules.shrinkage else {
            continue;
        };
        let mut row = rules.penalised_part(&parameters.item_vector(item));
        let before = shrinkage.penalty.value(&row);
        for k in 0..size {
            let a = row[k];
            if a != 0.0 {
                row[k] = a * (1.0 + NUDGE);
                resistance[(k, k)] +=
                    shrinkage.strength * (shrinkage.penalty.value(&row) - before) / NUDGE;
                row[k] = a;
            }
        }
    }
    resistance / goal.problem.reference_size()
}
