//! The update of the traits' mean and covariance.

use nalgebra::{DMatrix, DVector};

use super::Goal;
use super::structured::{self, Sample};
use crate::Parameters;
use crate::engine::settings::Traits;
use crate::engine::table::Slot;
use crate::kernel::linalg::{keep_definite, spectral, standardise};
use crate::kernel::small::packed;
use crate::optimizers::MOST_HALVINGS;

/// No eigenvalue of the correlations falls below this, even when two traits are really one.
pub(super) const LEAST_EIGENVALUE: f64 = 1e-3;
/// Keeps a variance above zero when all persons are alike.
const JITTER: f64 = 1e-12;

/// The mean and covariance of the persons' traits, from their summed moments.
pub fn mean_and_covariance(moments: &[f64], size: usize) -> (DVector<f64>, DMatrix<f64>) {
    let mean = DVector::from_fn(size, |k, _| moments[packed(k + 1, 0)] / moments[0]);
    let second = DMatrix::from_fn(size, size, |k, l| {
        moments[packed(k.max(l) + 1, k.min(l) + 1)] / moments[0]
    });
    let covariance = &second - &mean * mean.transpose() + DMatrix::identity(size, size) * JITTER;
    (mean, covariance)
}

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
pub(super) fn update(parameters: &mut Parameters, goal: &Goal, moments: &[f64], expand: bool) {
    let (mean, covariance) = mean_and_covariance(moments, parameters.n_traits());
    let sample = Sample {
        size: goal.problem.sample_size,
        mean,
        covariance,
    };
    let expand = expand && goal.table.can_rescale();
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

fn update_structured(parameters: &mut Parameters, goal: &Goal, sample: &Sample, expand: bool) {
    let mut slots = goal.table.population_slots();
    // This expansion does not allow for a prior or a penalty that resists it.
    let expand = expand && goal.table.ridge == 0.0 && goal.penalty.is_none();
    if expand {
        slots.extend(
            (0..parameters.n_traits())
                .flat_map(|k| [Slot::Mean { k }, Slot::Covariance { k, l: k }]),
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

/// For each person, how fast the items' cost rises as the traits are stretched.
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
    resistance / goal.problem.sample_size
}
