//! Which points serve each purpose, for any number of traits.

use std::sync::OnceLock;

use nalgebra::DMatrix;
use statrs::distribution::{ContinuousCDF, Normal};

use super::quadrature::{adaptive_grid, hermite_product};
use super::{GaussHermite, Importance, Points, Sampler};
use crate::models::Tiers;
use crate::{Parameters, Result, limits};

/// Gauss-Hermite orders at each level of a fit, for one trait and for two.
const FITTING: [[usize; 4]; 2] = [[8, 16, 32, 64], [4, 8, 14, 24]];
/// Beside those on the general traits, the orders on each specific one.
const SPECIFIC: [usize; 4] = [4, 7, 11, 20];
/// Ever finer rules for a likelihood. Past `FINEST_HERMITE` they are even grids, which can follow a
/// step.
const LIKELIHOOD: [[usize; 5]; 2] = [[16, 32, 121, 361, 1441], [7, 11, 17, 81, 201]];
const FINEST_HERMITE: usize = 32;
/// The random points for a likelihood start at this many, and double.
const LIKELIHOOD_POINTS: usize = 64;
/// With this many answers the likelihood's tolerance has outgrown the error of a quarter of them.
const HUGE_SAMPLE: usize = 2_000_000;
/// With this many, the errors of half of the points for variances average out.
const LARGE_SAMPLE: usize = 100_000;
/// For standard errors and item fit: orders, and else random points. Specific traits are often so
/// weakly determined that their information is a small difference of large sums.
const VARIANCES: [usize; 2] = [32, 11];
const VARIANCE_POINTS: usize = 128;
const TIERED_VARIANCE_POINTS: usize = 2048;
/// Orders for EAP scores. With more traits a rule would be too large.
const SCORES: [usize; 4] = [40, 15, 7, 7];
const TIERED_SCORES_LEVEL: usize = 2;
const DRAW_POINTS: usize = 512;
/// For moments of the whole population, on more than two traits.
const POPULATION_POINTS: usize = 2048;

/// Adaptive Gauss-Hermite quadrature for one or two traits, and [`Importance`] sampling for more.
///
/// A bifactor or two-tier pattern with one or two general traits gets quadrature too, on those
/// and on one specific trait at a time. With one trait, or one general trait, an even lattice stands
/// in for the quadrature wherever it is as exact and faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Auto;

impl<M: ?Sized> Sampler<M> for Auto {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        match FITTING.get(traits.wrapping_sub(1)) {
            Some(orders) => orders
                .get(level)
                .map(|&order| {
                    Ok(GaussHermite::new(order)
                        .rule(traits)?
                        .or_lattice(level, None))
                })
                .transpose(),
            None => Sampler::<M>::points(&Importance::default(), traits, level),
        }
    }
}

pub(crate) fn for_tiers(tiers: &Tiers, level: usize) -> Result<Option<Points>> {
    let Some((&general, &specific)) = FITTING[tiers.general.len() - 1]
        .get(level)
        .zip(SPECIFIC.get(level))
    else {
        return Ok(None);
    };
    let points = Points::quasi_random(tiers.general.len() + tiers.specific.len(), VARIANCE_POINTS)?;
    Ok(Some(
        points
            .with_tiers(tiers, general, specific)
            .or_lattice(level, Some(tiers)),
    ))
}

/// A rule for the likelihood at this fineness, if there is one.
pub(super) fn rule_for_likelihood(
    parameters: &Parameters,
    fineness: usize,
) -> Result<Option<Points>> {
    let traits = parameters.n_traits();
    match LIKELIHOOD
        .get(traits - 1)
        .map(|orders| orders.get(fineness))
    {
        Some(Some(&order)) if order <= FINEST_HERMITE => Ok(Some(
            GaussHermite::new(order)
                .rule(traits)?
                .or_lattice(fineness + 1, None),
        )),
        Some(order) => order.map(|&order| adaptive_grid(order, traits)).transpose(),
        None => Tiers::of(parameters).map_or(Ok(None), |tiers| for_tiers(&tiers, fineness + 1)),
    }
}

pub(super) fn random_for_likelihood(
    traits: usize,
    answers: usize,
    fineness: usize,
) -> Result<Points> {
    let first = if answers < HUGE_SAMPLE {
        LIKELIHOOD_POINTS
    } else {
        LIKELIHOOD_POINTS / 4
    };
    Points::quasi_random(traits, first << fineness)
}

/// Points that are exact enough for item fit, and for calibrating one item.
pub(crate) fn fine_points(traits: usize) -> Result<Points> {
    match VARIANCES.get(traits - 1) {
        Some(&order) => GaussHermite::new(order).rule(traits),
        None => Points::quasi_random(traits, VARIANCE_POINTS),
    }
}

/// For sums of posterior variances over this many answers.
pub(crate) fn for_variances(traits: usize, answers: usize) -> Result<Points> {
    if traits > VARIANCES.len() && answers >= LARGE_SAMPLE {
        return Points::quasi_random(traits, VARIANCE_POINTS / 2);
    }
    fine_points(traits)
}

pub(crate) fn for_standard_errors(parameters: &Parameters, answers: usize) -> Result<Points> {
    match Tiers::of(parameters) {
        Some(_) => Points::quasi_random(parameters.n_traits(), TIERED_VARIANCE_POINTS),
        None => for_variances(parameters.n_traits(), answers),
    }
}

/// For the search for biased items, which needs the information only to a few percent.
pub(crate) fn for_differences(traits: usize, answers_each: f64) -> Result<Points> {
    /// With this many answers for each trait, posteriors are so nearly normal that few points do.
    const LONG_TEST: f64 = 10.0;
    let level = usize::from(answers_each < LONG_TEST * traits as f64);
    match FITTING.get(traits - 1) {
        Some(orders) => GaussHermite::new(orders[level]).rule(traits),
        None => fine_points(traits),
    }
}

/// The rule for EAP scores, unless there are too many traits for one.
pub(crate) fn for_scores(parameters: &Parameters) -> Result<Option<Points>> {
    let traits = parameters.n_traits();
    match Tiers::of(parameters) {
        Some(tiers) => for_tiers(&tiers, TIERED_SCORES_LEVEL),
        None => SCORES
            .get(traits - 1)
            .map(|&order| GaussHermite::new(order).rule(traits))
            .transpose(),
    }
}

pub(crate) fn for_draws(traits: usize) -> Result<Points> {
    Points::quasi_random(traits, DRAW_POINTS)
}

/// Standard normal points with their weights, for moments of the whole population.
pub(crate) fn for_population(traits: usize) -> (DMatrix<f64>, Vec<f64>) {
    const ORDERS: [usize; 2] = [60, 30];
    match ORDERS.get(traits - 1) {
        Some(&order) => hermite_product(order, traits),
        None => (
            DMatrix::from_fn(POPULATION_POINTS, traits, sobol_normal),
            vec![1.0; POPULATION_POINTS],
        ),
    }
}

/// The same for the sum of some items, which mostly follows the first axis. That axis gets an even
/// grid, since each sum is likely only in a narrow band of it. The weights add up to 1.
pub(crate) fn for_sums(axes: usize) -> (DMatrix<f64>, Vec<f64>) {
    /// The grid's points and its reach in SDs, alone and beside further axes.
    const ALONE: (usize, f64) = (241, 8.0);
    const BESIDE_OTHERS: (usize, f64) = (1024, 5.0);
    let (count, reach) = if axes > 1 { BESIDE_OTHERS } else { ALONE };
    let points = DMatrix::from_fn(count, axes.max(1), |point, axis| match axis {
        0 => reach * (2.0 * point as f64 / (count - 1) as f64 - 1.0),
        _ => sobol_normal(point, axis - 1),
    });
    let density = points.column(0).map(|z| (-z * z / 2.0).exp());
    let weights = &density / density.sum();
    (points, weights.data.into())
}

/// An axis's points are worked out once, as every scale asks for them.
fn sobol_normal(point: usize, axis: usize) -> f64 {
    /// Half of a Sobol point's last bit, which keeps it off zero.
    const NUDGE: f64 = 1.0 / (1 << 25) as f64;
    static AXES: [OnceLock<Vec<f64>>; limits::TRAITS] = [const { OnceLock::new() }; limits::TRAITS];
    let normal = |point: u32| {
        let uniform = f64::from(sobol_burley::sample(point, axis as u32, 0)) + NUDGE;
        Normal::standard().inverse_cdf(uniform)
    };
    AXES[axis].get_or_init(|| (0..POPULATION_POINTS as u32).map(normal).collect())[point]
}
