//! What a sampler hands to the estimation loop.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::lattice::Recipe;
use super::tiered::TieredRule;
use crate::error::{check_count, check_positive, check_shape};
use crate::kernel::{Lanes, Real};
use crate::models::Tiers;
use crate::{Result, limits};

/// A set of integration points for a standard normal variable, and how to move them to each person.
///
/// ```
/// use sparse_mirt::{Result, nalgebra::DMatrix, samplers::{Points, Sampler}};
///
/// /// Two points on each axis, which is exact for cubics.
/// #[derive(Debug)]
/// struct Axes;
///
/// impl<M> Sampler<M> for Axes {
///     fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
///         let radius = |row: usize| [1.0, -1.0][row % 2] * (traits as f64).sqrt();
///         let nodes = DMatrix::from_fn(2 * traits, traits, |row, k| if row / 2 == k { radius(row) } else { 0.0 });
///         (level == 0).then(|| Points::adaptive(&nodes, &vec![1.0; 2 * traits])).transpose()
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Points {
    pub(crate) traits: usize,
    pub(crate) count: usize,
    pub(crate) kind: Kind,
    /// The rule that stands in for these points wherever the traits can be integrated by tiers.
    pub(super) tiered: Option<Arc<TieredRule>>,
    /// The lattice that stands in for either in a fit, wherever it is fine enough.
    pub(super) lattice: Option<Recipe>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Rule {
        nodes: Arc<[Lanes<f64>]>,
        log_weights: Arc<[Lanes<f64>]>,
        adaptive: bool,
    },
    /// Uniform 32-bit fractions, laid out as the kernel's nodes are.
    Random(Arc<[u32]>),
}

impl Points {
    /// A rule that is laid over the traits' prior, the same for everyone.
    ///
    /// `nodes` has a row for each point. The weights are positive, and are scaled to sum to 1.
    ///
    /// # Errors
    ///
    /// If there is no node or too many, a node is not finite, or one lacks a positive weight.
    pub fn shared(nodes: &DMatrix<f64>, weights: &[f64]) -> Result<Self> {
        Self::rule(nodes, weights, false)
    }

    /// A rule like [`shared`](Self::shared), but centred and scaled on each person's posterior.
    ///
    /// # Errors
    ///
    /// As [`shared`](Self::shared).
    pub fn adaptive(nodes: &DMatrix<f64>, weights: &[f64]) -> Result<Self> {
        Self::rule(nodes, weights, true)
    }

    /// Antithetic Sobol points, shifted afresh for each person and centred on their posterior.
    ///
    /// `count` is rounded up to a power of two, and to at least 16.
    ///
    /// # Errors
    ///
    /// If a number is 0 or past its [limit](crate::limits).
    pub fn quasi_random(traits: usize, count: usize) -> Result<Self> {
        check_count("traits", traits, limits::TRAITS)?;
        check_count("integration points", count, limits::GRID_POINTS)?;
        let count = count.next_power_of_two().max(f32::LANES);
        // The kernel mirrors whole vectors. A single vector has to hold its own mirror images.
        let fraction = |at: usize| {
            let (point, k) = (
                at / (traits * f32::LANES) * f32::LANES + at % f32::LANES,
                at / f32::LANES % traits,
            );
            let fraction = (f64::from(sobol_burley::sample(
                (point % (count / 2)) as u32,
                k as u32,
                0,
            )) * 2f64.powi(32)) as u32;
            if point < count / 2 {
                fraction
            } else {
                !fraction
            }
        };
        let fractions = (0..traits * f32::LANES.max(count / 2))
            .map(fraction)
            .collect();
        Ok(Self {
            traits,
            count,
            kind: Kind::Random(fractions),
            tiered: None,
            lattice: None,
        })
    }

    fn rule(points: &DMatrix<f64>, weights: &[f64], adaptive: bool) -> Result<Self> {
        let (count, traits) = points.shape();
        check_count("traits", traits, limits::TRAITS)?;
        check_count("integration points", count, limits::GRID_POINTS)?;
        check_shape("integration weights", count, weights.len())?;
        crate::models::check_trait_values(points.as_slice())?;
        let total: f64 = weights.iter().sum();
        weights
            .iter()
            .chain([&total])
            .try_for_each(|&weight| check_positive("an integration weight", weight))?;
        let (nodes, log_weights) = in_lanes(points, weights, total);
        Ok(Self {
            traits,
            count,
            kind: Kind::Rule {
                nodes: nodes.into(),
                log_weights: log_weights.into(),
                adaptive,
            },
            tiered: None,
            lattice: None,
        })
    }

    pub(super) fn with_tiers(
        self,
        tiers: &Tiers,
        general_order: usize,
        specific_order: usize,
    ) -> Self {
        Self {
            tiered: Some(Arc::new(TieredRule::new(
                tiers.clone(),
                general_order,
                specific_order,
            ))),
            ..self
        }
    }

    /// The number of points for each person.
    pub fn count(&self) -> usize {
        self.count
    }

    /// For random points, the uniform fraction that one of the first half has on a trait. The
    /// others are their mirror images.
    pub(super) fn fractions(&self) -> Option<impl Fn(usize, usize) -> u32> {
        let (Kind::Random(fractions), None) = (&self.kind, &self.tiered) else {
            return None;
        };
        Some(move |point: usize, k: usize| {
            fractions[(point / f32::LANES * self.traits + k) * f32::LANES + point % f32::LANES]
        })
    }

    /// Whether the points are the same whatever the seed.
    pub(crate) fn is_rule(&self) -> bool {
        matches!(self.kind, Kind::Rule { .. }) || self.tiered.is_some()
    }
}

/// A rule's nodes as the kernels take them, and the logs of its weights over `total`.
pub(super) fn in_lanes(
    points: &DMatrix<f64>,
    weights: &[f64],
    total: f64,
) -> (Vec<Lanes<f64>>, Vec<Lanes<f64>>) {
    /// The log weight of the lanes past the last node.
    const NOTHING: f64 = -1e9;
    let (chunks, traits) = (weights.len().div_ceil(f64::LANES), points.ncols());
    let mut nodes = vec![Lanes::<f64>::default(); chunks * traits];
    let mut log_weights = vec![Lanes::<f64>([NOTHING; 8]); chunks];
    for (node, weight) in weights.iter().enumerate() {
        let (chunk, lane) = (node / f64::LANES, node % f64::LANES);
        log_weights[chunk].0[lane] = weight.ln() - total.ln();
        for k in 0..traits {
            nodes[chunk * traits + k].0[lane] = points[(node, k)];
        }
    }
    (nodes, log_weights)
}

/// A posterior's tails are heavier than its curvature suggests, so random points spread this much
/// wider. The same widening of each of many traits would waste most of them.
pub(super) fn widening(traits: usize) -> f64 {
    const OF_ONE_TRAIT: f64 = 0.25;
    1.0 + OF_ONE_TRAIT / (traits as f64).sqrt()
}
