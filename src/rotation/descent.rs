//! Projected gradient descent over orthogonal or oblique axes.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::Simplicity;
use crate::kernel::linalg::{definite_inverse, nearest_orthogonal, standardise};
use crate::kernel::stream;

/// The tolerance of a rotation that only gives a start, or only sorts the items.
pub(crate) const ROUGH_ROTATION: f64 = 3e-4;

/// New axes, and how simple the loadings are on them.
#[derive(Clone, Debug)]
pub(crate) struct Axes {
    /// The axes as unit columns.
    directions: DMatrix<f64>,
    oblique: bool,
    /// What the loadings are multiplied by.
    pub transform: DMatrix<f64>,
    pub value: f64,
    /// The gradient, along the constraint.
    gradient: DMatrix<f64>,
    pub converged: bool,
}

impl Axes {
    /// The admissible axes nearest to `directions`, unless they are degenerate.
    fn near(
        mut directions: DMatrix<f64>,
        loadings: &DMatrix<f64>,
        simplicity: &Simplicity,
        oblique: bool,
    ) -> Option<Self> {
        let transform = if oblique {
            directions
                .column_iter_mut()
                .for_each(|mut column| column /= column.norm());
            let inverse_correlation = definite_inverse(&(directions.transpose() * &directions)).0;
            Some(&directions * inverse_correlation)
                .filter(|inverse| inverse.iter().all(|value| value.abs() < 1e3))?
        } else {
            directions = nearest_orthogonal(&directions)?;
            directions.clone()
        };
        let (value, slopes) = simplicity.evaluate(&(loadings * &transform));
        let mut gradient = loadings.transpose() * slopes;
        if oblique {
            gradient = -(&transform * gradient.transpose() * &transform);
            for (mut column, direction) in gradient.column_iter_mut().zip(directions.column_iter())
            {
                column.axpy(-column.dot(&direction), &direction, 1.0);
            }
        } else {
            gradient -= &directions * directions.tr_mul(&gradient).symmetric_part();
        }
        Some(Self {
            directions,
            oblique,
            transform,
            value,
            gradient,
            converged: false,
        })
    }

    pub fn correlation(&self) -> DMatrix<f64> {
        let size = self.directions.ncols();
        if self.oblique {
            standardise(&self.directions.tr_mul(&self.directions)).1
        } else {
            DMatrix::identity(size, size)
        }
    }

    pub fn directions(&self) -> &DMatrix<f64> {
        &self.directions
    }
}

/// Descends from `start` until the gradient is shorter than `tolerance`, relative to the criterion.
pub(crate) fn descend(
    loadings: &DMatrix<f64>,
    simplicity: &Simplicity,
    oblique: bool,
    start: DMatrix<f64>,
    tolerance: f64,
) -> Axes {
    let near = |directions| Axes::near(directions, loadings, simplicity, oblique);
    let identity = DMatrix::identity(start.nrows(), start.nrows());
    let mut axes = near(start)
        .or_else(|| near(identity))
        .expect("the identity is not degenerate");
    let mut step = 0.1 / axes.gradient.norm().max(1e-12);
    for _ in 0..2000 {
        let slope = axes.gradient.norm_squared();
        axes.converged = slope.sqrt() <= tolerance * axes.value.abs().max(1.0);
        if axes.converged {
            break;
        }
        let lower = (0..30).find_map(|halvings| {
            let step = step * 0.5f64.powi(halvings);
            near(&axes.directions - &axes.gradient * step).filter(|tried| {
                tried.value <= axes.value - 1e-4 * step * slope + 1e-15 * axes.value.abs()
            })
        });
        let Some(lower) = lower else { break };
        // Barzilai and Borwein's step: the curvature along the last move.
        let (moved, turned) = (
            &lower.directions - &axes.directions,
            &lower.gradient - &axes.gradient,
        );
        let bend = moved.dot(&turned);
        step = if bend > 0.0 {
            bend / turned.norm_squared()
        } else {
            2.0 * step
        }
        .min(0.5 / lower.gradient.norm());
        axes = lower;
    }
    axes
}

/// The present axes for start 0, and else random orthogonal ones.
pub(crate) fn numbered_start(size: usize, seed: u64, start: usize) -> DMatrix<f64> {
    let mut rng = stream(seed, start as u64);
    let random = || {
        nearest_orthogonal(&DMatrix::from_fn(size, size, |_, _| {
            rng.sample(StandardNormal)
        }))
    };
    (start > 0)
        .then(random)
        .flatten()
        .unwrap_or_else(|| DMatrix::identity(size, size))
}

/// The best descent from the present axes and from random orthogonal ones.
pub(crate) fn best_of_starts(
    loadings: &DMatrix<f64>,
    simplicity: &Simplicity,
    oblique: bool,
    starts: usize,
    seed: u64,
    tolerance: f64,
) -> Axes {
    let run = |start| {
        descend(
            loadings,
            simplicity,
            oblique,
            numbered_start(loadings.ncols(), seed, start),
            tolerance,
        )
    };
    (0..starts.max(1))
        .into_par_iter()
        .map(run)
        .min_by(|a, b| a.value.total_cmp(&b.value))
        .expect("there is a start")
}
