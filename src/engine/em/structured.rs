//! The update of traits whose means and covariances are constrained one by one.

use nalgebra::{DMatrix, DVector};

use crate::Parameters;
use crate::engine::table::{Slot, Table};
use crate::kernel::linalg::{definite_inverse, eigen, standardise};
use crate::kernel::small::Factor;
use crate::optimizers::MOST_HALVINGS;

/// A variance that heads for zero, as a testlet's may, stops here.
const LEAST_VARIANCE: f64 = 1e-6;

/// A group's traits as the persons' posteriors have them, less the effects of any covariates.
pub(super) struct Sample {
    pub size: f64,
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

/// The curvature of one person's log density in two slots, under this precision.
fn information(first: Slot, second: Slot, precision: &DMatrix<f64>) -> f64 {
    let p = |k: usize, l: usize| precision[(k, l)];
    match (first, second) {
        (Slot::Mean { k, .. }, Slot::Mean { k: l, .. }) => p(k, l),
        (Slot::Covariance { k, l, .. }, Slot::Covariance { k: m, l: n, .. }) => {
            half(k, l) * half(m, n) * (p(k, m) * p(l, n) + p(k, n) * p(l, m))
        }
        _ => 0.0,
    }
}

/// A covariance stands in the matrix twice, and a variance once.
fn half(k: usize, l: usize) -> f64 {
    if k == l { 0.5 } else { 1.0 }
}

/// One step of Fisher scoring in these slots of one group, halved until the correlations' least eigenvalue is
/// `floor` or more.
pub(super) fn update(
    parameters: &mut Parameters,
    table: &Table,
    slots: Vec<Slot>,
    sample: &Sample,
    floor: f64,
) {
    let Some(group) = slots.first().and_then(|slot| slot.group()) else {
        return;
    };
    let precision = definite_inverse(parameters.covariance_of(group)).0;
    let away = &sample.mean - parameters.mean_of(group);
    let pull = &precision * &away;
    let stretch =
        &precision * (&sample.covariance + &away * away.transpose()) * &precision - &precision;
    let slope = |slot: Slot| match slot {
        Slot::Covariance { k, l, .. } => half(k, l) * stretch[(k, l)],
        Slot::Mean { k, .. } => pull[k],
        _ => 0.0,
    };
    let free = table.free(slots);
    let (slots, count) = (&free.slots, free.slots.len());
    let gradient = |_, at: usize| {
        sample.size * slope(slots[at]) + table.prior(slots[at]).pull(slots[at].get(parameters))
    };
    let curvature = |row: usize, column: usize| {
        let prior = if row == column {
            table.prior_precision(slots[row])
        } else {
            0.0
        };
        sample.size * information(slots[row], slots[column], &precision) + prior
    };
    let mut step = free.pull_back(DMatrix::from_fn(1, count, gradient));
    let mut factor = Factor::new(free.count());
    factor.set_damped(
        free.pull_back_curvature(DMatrix::from_fn(count, count, curvature))
            .as_slice(),
    );
    factor.solve(step.as_mut_slice());

    let before: Vec<f64> = slots.iter().map(|slot| slot.get(parameters)).collect();
    for _ in 0..MOST_HALVINGS {
        for ((slot, before), step) in slots.iter().zip(&before).zip(free.expand(step.as_slice())) {
            let least = if matches!(slot, Slot::Covariance { k, l, .. } if k == l) {
                LEAST_VARIANCE.max(before / 2.0)
            } else {
                f64::MIN
            };
            slot.set(parameters, (before + step).max(least));
        }
        if eigen(&standardise(parameters.covariance_of(group)).1)
            .0
            .min()
            >= floor
        {
            return;
        }
        step /= 2.0;
    }
    for (slot, &before) in slots.iter().zip(&before) {
        slot.set(parameters, before);
    }
}
