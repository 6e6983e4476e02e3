//! Bifactor and two-tier models, integrated at the cost of their general traits plus one.
//!
//! Given the general traits, the clusters of items are independent. So each cluster gets a grid
//! with a column for each general node and a row for each node of its own trait. Its columns are
//! summed, and the product of those sums over the clusters weights the general nodes.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::centring::Centring;
use super::points::in_lanes;
use super::posterior::{Integral, Integrator};
use super::quadrature::{hermite_product, hermite_rule};
use super::weigher::{Kernels, Weigher};
use crate::data::Background;
use crate::kernel::small::{Factor, add_scaled, inner, packed, square};
use crate::kernel::{Lanes, Nodes, Real, Tally, reweigh_columns, sum_columns};
use crate::models::{Prepared, Spread, Tiers};

/// Nodes and their log weights, as the kernels take them.
type Rule = (Vec<Lanes<f64>>, Vec<Lanes<f64>>);

/// The points of one level.
#[derive(Debug)]
pub(crate) struct TieredRule {
    tiers: Tiers,
    general: Rule,
    /// A cluster's grid, with its own trait first. Only that trait's weights are in it.
    grid: Rule,
}

impl TieredRule {
    /// With this many Gauss-Hermite points on each general trait, and on each specific one.
    pub fn new(tiers: Tiers, general_order: usize, specific_order: usize) -> Self {
        let (nodes, weights) = hermite_product(general_order, tiers.general.len());
        let own = hermite_rule(specific_order);
        let columns = weights.len().next_multiple_of(f64::LANES);
        let coordinate = |node: usize, k: usize| match k.checked_sub(1) {
            None => own[node / columns].0,
            Some(k) => nodes.get((node % columns, k)).copied().unwrap_or(0.0),
        };
        let grid = DMatrix::from_fn(columns * own.len(), 1 + nodes.ncols(), coordinate);
        let grid_weights: Vec<f64> = (0..grid.nrows())
            .map(|node| own[node / columns].1)
            .collect();
        Self {
            general: in_lanes(&nodes, &weights, weights.iter().sum()),
            grid: in_lanes(&grid, &grid_weights, 1.0),
            tiers,
        }
    }

    /// Each trait's place among a grid's coordinates.
    fn axes(&self) -> Vec<usize> {
        let Tiers {
            general, specific, ..
        } = &self.tiers;
        (0..general.len() + specific.len())
            .map(|k| general.iter().position(|&l| l == k).map_or(0, |at| at + 1))
            .collect()
    }
}

/// A rule with one set of parameters.
#[derive(Debug)]
pub(super) struct TieredPlan {
    rule: Arc<TieredRule>,
    kernels: Kernels<f64>,
    /// The prior of the general traits, and that of each cluster's grid.
    general: Marginal,
    clusters: Vec<Marginal>,
}

/// The prior of some traits that are independent of the others.
#[derive(Debug)]
struct Marginal {
    traits: Vec<usize>,
    /// Of each group.
    whiteners: Vec<Vec<f64>>,
}

impl Marginal {
    fn new(model: &Prepared, traits: Vec<usize>) -> Self {
        let size = model.parameters.n_traits();
        let whitener = |spread: &Spread| {
            let row = |k| traits.iter().map(move |l| spread.whitener[k * size + l]);
            traits.iter().flat_map(row).collect()
        };
        Self {
            whiteners: model.spreads.iter().map(whitener).collect(),
            traits,
        }
    }
}

impl TieredPlan {
    pub fn new(model: &Prepared, rule: Arc<TieredRule>) -> Self {
        let Tiers {
            general, specific, ..
        } = &rule.tiers;
        Self {
            kernels: Kernels::new(model, &rule.axes()),
            general: Marginal::new(model, general.clone()),
            clusters: specific
                .iter()
                .map(|&k| Marginal::new(model, [&[k], &general[..]].concat()))
                .collect(),
            rule,
        }
    }

    pub fn axes(&self) -> Vec<usize> {
        self.rule.axes()
    }
}

/// Where one person's nodes lie: a centre, and an upper triangular root of their covariance.
struct Placing {
    centre: Vec<f64>,
    root: Vec<f64>,
    prior_mean: Vec<f64>,
}

impl Placing {
    fn new(size: usize) -> Self {
        Self {
            centre: vec![0.0; size],
            root: vec![0.0; size * size],
            prior_mean: vec![0.0; size],
        }
    }

    /// `mean` is the person's prior mean of all the traits.
    fn place(&mut self, nodes: &mut Nodes<f64>, prior: &Marginal, group: usize, mean: &[f64]) {
        for (own, &k) in self.prior_mean.iter_mut().zip(&prior.traits) {
            *own = mean[k];
        }
        nodes.place(
            &self.centre,
            &self.root,
            &self.prior_mean,
            &prior.whiteners[group],
        );
    }
}

struct Cluster<'a> {
    weigher: Weigher<'a, f64>,
    cells: Vec<u32>,
    placing: Placing,
    /// The mean of its own trait at each general node.
    means: Vec<Lanes<f64>>,
}

pub(super) struct TieredWorkspace<'a> {
    integrator: &'a Integrator,
    plan: &'a TieredPlan,
    centring: Centring<f64>,
    general: Nodes<f64>,
    placing: Placing,
    clusters: Vec<Cluster<'a>>,
    /// The log of the nodes' volume over the prior's.
    log_volume: f64,
    factor: Factor,
    /// Room for a small matrix.
    scratch: Vec<f64>,
}

impl<'a> TieredWorkspace<'a> {
    pub fn new(integrator: &'a Integrator, plan: &'a TieredPlan) -> Self {
        let (rule, size) = (&plan.rule, plan.general.traits.len());
        let cluster = |_| Cluster {
            weigher: Weigher::new(
                &integrator.model,
                &plan.kernels,
                Nodes::new(1 + size, rule.grid.1.len() * f64::LANES),
            ),
            cells: Vec::new(),
            placing: Placing::new(1 + size),
            means: rule.general.1.clone(),
        };
        Self {
            integrator,
            plan,
            centring: Centring::new(integrator.model.parameters.n_traits()),
            general: Nodes::new(size, rule.general.1.len() * f64::LANES),
            placing: Placing::new(size),
            clusters: plan.clusters.iter().map(cluster).collect(),
            log_volume: 0.0,
            factor: Factor::new(size),
            scratch: Vec::new(),
        }
    }

    /// Places the general nodes by the centring's marginal, and leaves the factor of its precision.
    fn place_general(&mut self) {
        let (traits, size) = (&self.plan.general.traits, self.centring.mean.len());
        self.scratch.clear();
        for (centre, &k) in self.placing.centre.iter_mut().zip(traits) {
            *centre = self.centring.mean[k];
            self.scratch.extend(
                traits
                    .iter()
                    .map(|&l| self.centring.covariance[k * size + l]),
            );
        }
        self.factor.set_damped(&self.scratch);
        self.factor
            .invert(&mut self.placing.root, &mut self.scratch);
        self.factor.set_damped(&self.scratch);
        self.factor.invert_root(&mut self.placing.root);
    }

    /// Places a cluster's own trait by its regression on the general ones. Returns its SD given
    /// those.
    fn place_cluster(&mut self, at: usize) -> f64 {
        let (traits, size) = (&self.plan.clusters[at].traits, self.centring.mean.len());
        let (general, Placing { centre, root, .. }) =
            (&self.placing, &mut self.clusters[at].placing);
        let covariances = &self.centring.covariance[traits[0] * size..];
        let width = traits.len();
        centre[0] = self.centring.mean[traits[0]];
        centre[1..].copy_from_slice(&general.centre);
        for k in (1..width).rev() {
            let row = &general.root[(k - 1) * (width - 1)..][..width - 1];
            root[k * width + 1..][..width - 1].copy_from_slice(row);
            root[k] = (covariances[traits[k]] - inner(&row[k..], &root[k + 1..width])) / row[k - 1];
        }
        root[0] = (covariances[traits[0]] - inner(&root[1..width], &root[1..width]))
            .max(f64::EPSILON)
            .sqrt();
        root[0]
    }
}

impl Integral for TieredWorkspace<'_> {
    fn centre(&mut self, cells: &[u32], background: Background, memory: &mut [f32]) {
        let model = &self.integrator.model;
        self.centring.prior.assume(model, background);
        self.centring
            .recall(model, cells, memory, self.integrator.recentre);
        square(
            &self.centring.root,
            self.centring.mean.len(),
            &mut self.centring.covariance,
        );
        self.place_general();
        let volume: f64 = (0..self.clusters.len())
            .map(|at| self.place_cluster(at))
            .product();
        self.log_volume = volume.max(f64::MIN_POSITIVE).ln()
            - self.factor.log_determinant()
            - self.centring.prior.spread(model).log_scale;
    }

    fn weigh(&mut self, cells: &[u32], _key: u64) -> f64 {
        let (rule, catalogue) = (
            &*self.plan.rule,
            &self.integrator.model.parameters.catalogue,
        );
        for cluster in &mut self.clusters {
            cluster.cells.clear();
        }
        for &cell in cells {
            // An item with no specific trait is the same in every row, so any cluster can have it.
            self.clusters[rule.tiers.cluster_of[catalogue.item_of(cell)].unwrap_or(0)]
                .cells
                .push(cell);
        }
        self.general.copy_rule(&rule.general.0, &rule.general.1);
        let group = self.centring.prior.group();
        let mean = self.centring.prior.mean(&self.integrator.model);
        self.placing
            .place(&mut self.general, &self.plan.general, group, mean);
        // Every grid will bring in the general traits' prior once more.
        let repeats = self.clusters.len() as f64;
        for (placed, standard) in self.general.weights_mut().iter_mut().zip(&rule.general.1) {
            placed.0 = std::array::from_fn(|lane| {
                placed.0[lane] - repeats * (placed.0[lane] - standard.0[lane])
            });
        }
        let mut constant = self.log_volume;
        for (cluster, prior) in self.clusters.iter_mut().zip(&self.plan.clusters) {
            cluster.weigher.nodes.copy_rule(&rule.grid.0, &rule.grid.1);
            cluster
                .placing
                .place(&mut cluster.weigher.nodes, prior, group, mean);
            constant += cluster.weigher.weigh(&cluster.cells);
            sum_columns(
                cluster.weigher.nodes.weights_mut(),
                self.general.weights_mut(),
            );
        }
        constant + self.general.normalise()
    }

    fn moments(&mut self, out: &mut [f64]) {
        let (masses, priors) = (&*self.general.weights_mut(), &self.plan.clusters);
        self.scratch
            .resize(packed(priors[0].traits.len() + 1, 0), 0.0);
        for (cluster, prior) in self.clusters.iter_mut().zip(priors) {
            cluster.weigher.nodes.column_means(&mut cluster.means);
            reweigh_columns(cluster.weigher.nodes.weights_mut(), masses);
            cluster.weigher.nodes.moments(&mut self.scratch);
            let place = |at: usize| at.checked_sub(1).map_or(0, |at| prior.traits[at] + 1);
            for row in 0..=prior.traits.len() {
                for column in 0..=row {
                    let (k, l) = (place(row), place(column));
                    out[packed(k.max(l), k.min(l))] = self.scratch[packed(row, column)];
                }
            }
        }
        for (at, (first, prior)) in self.clusters.iter().zip(priors).enumerate() {
            for (second, other) in self.clusters[..at].iter().zip(priors) {
                let mut sum = [0.0; f64::LANES];
                for ((mass, first), second) in masses.iter().zip(&first.means).zip(&second.means) {
                    sum = std::array::from_fn(|lane| {
                        sum[lane] + mass.0[lane] * first.0[lane] * second.0[lane]
                    });
                }
                let (k, l) = (prior.traits[0] + 1, other.traits[0] + 1);
                out[packed(k.max(l), k.min(l))] = sum.iter().sum();
            }
        }
    }

    /// The tallies' traits have to be [`Integrator::axes`].
    fn add_scores(&mut self, _cells: &[u32], tallies: &[Tally], weight: f64) {
        for cluster in &mut self.clusters {
            cluster.weigher.add_scores(&cluster.cells, tallies, weight);
        }
    }

    fn score_sums(&self) -> Vec<f64> {
        let mut sums = self.clusters[0].weigher.score_sums();
        for cluster in &self.clusters[1..] {
            add_scaled(&mut sums, 1.0, &cluster.weigher.score_sums());
        }
        sums
    }
}
