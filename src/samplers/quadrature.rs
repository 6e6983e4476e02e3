//! Product rules: a fixed grid, and adaptive Gauss-Hermite.

use std::sync::OnceLock;

use nalgebra::DMatrix;

use super::{Points, Sampler};
use crate::error::{check_limit, check_option};
use crate::kernel::linalg::eigen;
use crate::{Result, limits};

/// Bock and Aitkin's fixed grid: equally spaced points over the traits' prior, the same for
/// everyone.
///
/// A fit is refused if the grid has more than [`limits::GRID_POINTS`] points in all, or if it
/// turns out too coarse for the items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    points: usize,
    range: f64,
}

impl Grid {
    /// This many points on each trait, from -6 to 6 standard deviations.
    pub fn new(points: usize) -> Self {
        Self { points, range: 6.0 }
    }

    /// Spreads the points from `-range` to `range` instead.
    #[must_use]
    pub fn range(self, range: f64) -> Self {
        Self { range, ..self }
    }
}

impl<M: ?Sized> Sampler<M> for Grid {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        check_option(
            (2.0..=12.0).contains(&self.range),
            "the grid's range",
            "from 2 to 12",
            self.range,
        )?;
        check_size(self.points, traits)?;
        let step = 2.0 * self.range / (self.points as f64 - 1.0);
        if step > 1.5 {
            let found = format!("{} over a range of {}", self.points, 2.0 * self.range);
            return Err(crate::Error::InvalidOption {
                option: "the grid's points",
                expected: "at most 1.5 apart, or it is too coarse",
                found,
            });
        }
        let (nodes, weights) = even_rule(self.points, self.range, traits);
        (level == 0)
            .then(|| Points::shared(&nodes, &weights))
            .transpose()
    }
}

/// Gauss-Hermite points, centred and scaled on each person's posterior.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GaussHermite {
    points: usize,
}

impl GaussHermite {
    /// This many points on each trait, from 3 to 200.
    pub fn new(points: usize) -> Self {
        Self { points }
    }

    pub(crate) fn rule(self, traits: usize) -> Result<Points> {
        check_option(
            (3..=200).contains(&self.points),
            "the number of Gauss-Hermite points",
            "from 3 to 200",
            self.points,
        )?;
        check_size(self.points, traits)?;
        let (nodes, weights) = hermite_product(self.points, traits);
        Points::adaptive(&nodes, &weights)
    }
}

impl<M: ?Sized> Sampler<M> for GaussHermite {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        (level == 0).then(|| self.rule(traits)).transpose()
    }
}

/// The (node, weight) pairs of Gauss-Hermite quadrature for a standard normal variable, in rising
/// order.
pub(crate) fn hermite_rule(points: usize) -> Vec<(f64, f64)> {
    /// A small fit would spend a tenth of its time on making the same few rules.
    static KNOWN: [OnceLock<Vec<(f64, f64)>>; 65] = [const { OnceLock::new() }; 65];
    match KNOWN.get(points) {
        Some(known) => known.get_or_init(|| new_hermite_rule(points)).clone(),
        None => new_hermite_rule(points),
    }
}

fn new_hermite_rule(points: usize) -> Vec<(f64, f64)> {
    // The nodes are the eigenvalues of the polynomials' recurrence.
    let recurrence = |row: usize, column: usize| {
        if row.abs_diff(column) == 1 {
            (row.max(column) as f64).sqrt()
        } else {
            0.0
        }
    };
    let nodes = eigen(&DMatrix::from_fn(points, points, recurrence)).0;
    nodes
        .iter()
        .rev()
        .map(|&x| (x, hermite_weight(x, points)))
        .collect()
}

/// One over the sum of the squared orthonormal polynomials. The eigenvectors would give the outer
/// weights only to an absolute precision, and an adaptive rule multiplies those by exp(x^2 / 2).
fn hermite_weight(x: f64, points: usize) -> f64 {
    let (mut before, mut last, mut squares) = (0.0, 1.0, 0.0);
    for n in (0..points).map(|n| n as f64) {
        squares += last * last;
        let next = (x * last - n.sqrt() * before) / (n + 1.0).sqrt();
        before = std::mem::replace(&mut last, next);
    }
    squares.recip()
}

/// That rule on each trait, without the corners that lie far outside the reach of the axes.
pub(super) fn hermite_product(points: usize, traits: usize) -> (DMatrix<f64>, Vec<f64>) {
    /// A node goes if it weighs under this share of an axis' last, within these bounds.
    const SHARE: f64 = 1e-3;
    const BOUNDS: (f64, f64) = (1e-40, 1e-6);
    let axis = hermite_rule(points);
    product_rule(&axis, traits, (SHARE * axis[0].1).clamp(BOUNDS.0, BOUNDS.1))
}

/// Evenly spaced points from `-range` to `range`, weighted by the normal density.
fn even_rule(points: usize, range: f64, traits: usize) -> (DMatrix<f64>, Vec<f64>) {
    let axis = (0..points).map(|at| range * (2.0 * at as f64 / (points - 1) as f64 - 1.0));
    product_rule(
        &axis.map(|x| (x, (-x * x / 2.0).exp())).collect::<Vec<_>>(),
        traits,
        1e-32,
    )
}

/// An even grid around each person's posterior. Unlike Gauss-Hermite points it can follow an item
/// that is nearly a step.
pub(super) fn adaptive_grid(points: usize, traits: usize) -> Result<Points> {
    let (nodes, weights) = even_rule(points, 12.0, traits);
    Points::adaptive(&nodes, &weights)
}

fn check_size(points: usize, traits: usize) -> Result<()> {
    check_limit(
        "grid points",
        points.saturating_pow(traits as u32),
        limits::GRID_POINTS,
    )
}

/// All combinations of one axis' points, without those below `floor` times the largest weight.
fn product_rule(axis: &[(f64, f64)], traits: usize, floor: f64) -> (DMatrix<f64>, Vec<f64>) {
    let largest = crate::kernel::small::largest(axis.iter().map(|point| point.1));
    let (mut nodes, mut weights) = (Vec::new(), Vec::new());
    for index in 0..axis.len().pow(traits as u32) {
        let point = (0..traits).map(|k| axis[index / axis.len().pow(k as u32) % axis.len()]);
        let weight: f64 = point.clone().map(|(_, weight)| weight / largest).product();
        if weight > floor {
            nodes.extend(point.map(|(x, _)| x));
            weights.push(weight);
        }
    }
    (
        DMatrix::from_row_slice(weights.len(), traits, &nodes),
        weights,
    )
}
