//! One person's posterior as weighted nodes.

use std::sync::Arc;

use super::centring::Centring;
use super::points::widening;
use super::tiered::{TieredPlan, TieredWorkspace};
use super::weigher::{Kernels, Weigher};
use super::{Kind, Points};
use crate::Responses;
use crate::data::Background;
use crate::kernel::{Lanes, Nodes, OuterSums, Real, Tally, mix};
use crate::models::{Order, Parameters, Prepared, Spacing, Terms};

/// Parameters and points, ready to integrate any number of persons on any number of threads.
#[derive(Debug)]
pub(crate) struct Integrator {
    pub model: Prepared,
    /// Whether remembered centres are brought up to date. They need not be after a small step.
    pub recentre: bool,
    count: usize,
    plan: Plan,
    tiered: Option<TieredPlan>,
}

/// A rule is exact enough to deserve `f64`. Random points are not, and `f32` is twice as fast.
#[derive(Debug)]
enum Plan {
    Rule(Source<f64>, Kernels<f64>),
    Random(Source<f32>, Kernels<f32>),
}

#[derive(Debug)]
enum Source<F: Real> {
    Rule {
        nodes: Arc<[Lanes<F>]>,
        log_weights: Arc<[Lanes<F>]>,
        adaptive: bool,
    },
    Random(Arc<[u32]>),
}

impl Integrator {
    pub fn new(parameters: &Parameters, points: &Points) -> Self {
        let model = Prepared::new(parameters).tabulated(if points.is_rule() {
            Spacing::EXACT
        } else {
            Spacing::FINE
        });
        let axes: Vec<usize> = (0..points.traits).collect();
        let plan = match points.kind.clone() {
            Kind::Rule {
                nodes,
                log_weights,
                adaptive,
            } => Plan::Rule(
                Source::Rule {
                    nodes,
                    log_weights,
                    adaptive,
                },
                Kernels::new(&model, &axes),
            ),
            Kind::Random(fractions) => {
                Plan::Random(Source::Random(fractions), Kernels::new(&model, &axes))
            }
        };
        let tiered = points
            .tiered
            .clone()
            .map(|rule| TieredPlan::new(&model, rule));
        Self {
            model,
            recentre: true,
            count: points.count,
            plan,
            tiered,
        }
    }

    /// Buffers for one thread, with nodes that span all the traits.
    pub fn workspace(&self) -> Box<dyn Posterior + '_> {
        match &self.plan {
            Plan::Rule(source, kernels) => Box::new(Workspace::new(self, source, kernels)),
            Plan::Random(source, kernels) => Box::new(Workspace::new(self, source, kernels)),
        }
    }

    /// Buffers for one thread, which integrate by tiers where the points have them.
    pub fn integral(&self) -> Box<dyn Integral + '_> {
        match &self.tiered {
            Some(plan) => Box::new(TieredWorkspace::new(self, plan)),
            None => self.workspace(),
        }
    }

    /// Each trait's place among the coordinates of [`integral`](Self::integral)'s nodes.
    pub fn axes(&self) -> Vec<usize> {
        self.tiered.as_ref().map_or_else(
            || (0..self.model.parameters.n_traits()).collect(),
            TieredPlan::axes,
        )
    }

    /// Sets `gradient` to that in an item's constants. See [`Kernels::gradient`].
    pub fn gradient(
        &self,
        item: usize,
        sums: (&[f64], usize),
        counts: &[f64],
        gradient: &mut [f64],
    ) {
        match &self.plan {
            Plan::Rule(_, kernels) => kernels.gradient(&self.model, item, sums, counts, gradient),
            Plan::Random(_, kernels) => kernels.gradient(&self.model, item, sums, counts, gradient),
        }
    }
}

/// Integrates one person after another, and sums what a fit needs of them.
pub(crate) trait Integral {
    /// Centres on a person. `memory` carries the centre between passes: it is zero at first, or
    /// empty.
    fn centre(&mut self, cells: &[u32], background: Background, memory: &mut [f32]);
    /// Weights the nodes that `key` picks around the centre, and returns the log-likelihood.
    fn weigh(&mut self, cells: &[u32], key: u64) -> f64;
    /// The lower triangle of E[x x'] for x = (1, theta). Any scores need this first.
    fn moments(&mut self, out: &mut [f64]);
    /// Adds the person's scores to this workspace's sums.
    fn add_scores(&mut self, cells: &[u32], tallies: &[Tally], weight: f64);
    /// Those sums. See [`Weigher::score_sums`].
    fn score_sums(&self) -> Vec<f64>;

    /// Centres and weighs one of the persons of `responses`.
    fn integrate(
        &mut self,
        responses: &Responses,
        person: usize,
        key: u64,
        memory: &mut [f32],
    ) -> f64 {
        let cells = responses.row(person);
        self.centre(cells, responses.background(person), memory);
        self.weigh(cells, key)
    }
}

/// The posterior of the person who was integrated last.
pub(crate) trait Posterior: Integral {
    /// Adds the scores in eta and in every loading, and their outer products, to this workspace's
    /// sums.
    fn add_outer_scores(&mut self, cells: &[u32], weight: f64);
    /// Those sums: for each item the scores, and then the lower triangle of the products.
    fn outer_sums(&self) -> Vec<f64>;
    fn weights(&self, out: &mut Vec<f64>);
    /// The nodes, trait by trait.
    fn nodes(&self, out: &mut Vec<f64>);
    /// A cell's eta at the nodes.
    fn eta(&self, cell: u32, out: &mut Vec<f64>);
    /// A cell's terms at the nodes.
    fn terms(&mut self, cell: u32, order: Order) -> &Terms;
}

struct Workspace<'a, F: Real> {
    integrator: &'a Integrator,
    source: &'a Source<F>,
    weigher: Weigher<'a, F>,
    outer_sums: Option<OuterSums<F>>,
    centring: Centring<F>,
    /// The log of the nodes' volume over the prior's.
    log_volume: f64,
    shifts: Vec<u32>,
    eta: Vec<f64>,
    terms: Terms,
}

impl<'a, F: Real> Workspace<'a, F> {
    fn new(integrator: &'a Integrator, source: &'a Source<F>, kernels: &'a Kernels<F>) -> Self {
        let traits = integrator.model.parameters.n_traits();
        Self {
            integrator,
            source,
            weigher: Weigher::new(
                &integrator.model,
                kernels,
                Nodes::new(traits, integrator.count),
            ),
            outer_sums: None,
            centring: Centring::new(traits),
            log_volume: 0.0,
            shifts: vec![0; traits],
            eta: Vec::new(),
            terms: Terms::default(),
        }
    }
}

impl<F: Real> Integral for Workspace<'_, F> {
    fn centre(&mut self, cells: &[u32], background: Background, memory: &mut [f32]) {
        let (model, size) = (&self.integrator.model, self.shifts.len());
        self.centring.prior.assume(model, background);
        // With no answers to go by, the centring is the prior, which is where a fixed grid lies.
        let cells = if matches!(
            self.source,
            Source::Rule {
                adaptive: false,
                ..
            }
        ) {
            &[]
        } else {
            cells
        };
        self.centring
            .recall(model, cells, memory, self.integrator.recentre);
        let mut volume = self.centring.root.iter().step_by(size + 1).product::<f64>();
        if let Source::Random(_) = self.source {
            let widening = widening(size);
            for value in &mut self.centring.root {
                *value *= widening;
            }
            volume *= widening.powi(size as i32) / self.weigher.nodes.len() as f64;
        }
        self.log_volume =
            volume.max(f64::MIN_POSITIVE).ln() - self.centring.prior.spread(model).log_scale;
    }

    fn weigh(&mut self, cells: &[u32], key: u64) -> f64 {
        let (model, nodes) = (&self.integrator.model, &mut self.weigher.nodes);
        match self.source {
            Source::Rule {
                nodes: standard,
                log_weights,
                ..
            } => nodes.copy_rule(standard, log_weights),
            Source::Random(fractions) => {
                for (shift, k) in self.shifts.iter_mut().zip(0..) {
                    *shift = mix(key, k) as u32;
                }
                nodes.shift_sequence(fractions, &self.shifts);
            }
        }
        nodes.place(
            &self.centring.mean,
            &self.centring.root,
            self.centring.prior.mean(model),
            &self.centring.prior.spread(model).whitener,
        );
        self.log_volume + self.weigher.weigh(cells) + self.weigher.nodes.normalise()
    }

    fn moments(&mut self, out: &mut [f64]) {
        self.weigher.nodes.moments(out);
    }

    fn add_scores(&mut self, cells: &[u32], tallies: &[Tally], weight: f64) {
        self.weigher.add_scores(cells, tallies, weight);
    }

    fn score_sums(&self) -> Vec<f64> {
        self.weigher.score_sums()
    }
}

impl<F: Real> Posterior for Workspace<'_, F> {
    fn add_outer_scores(&mut self, cells: &[u32], weight: f64) {
        let parameters = &self.integrator.model.parameters;
        let sums = self
            .outer_sums
            .get_or_insert_with(|| OuterSums::new(parameters.n_items(), parameters.n_traits()));
        let items = self
            .weigher
            .in_order(cells)
            .iter()
            .map(|&cell| parameters.catalogue.item_of(cell));
        self.weigher.nodes.add_outer_scores(items, weight, sums);
    }

    fn outer_sums(&self) -> Vec<f64> {
        self.outer_sums
            .as_ref()
            .map(OuterSums::packed)
            .unwrap_or_default()
    }

    fn weights(&self, out: &mut Vec<f64>) {
        self.weigher.nodes.weights(out);
    }

    fn nodes(&self, out: &mut Vec<f64>) {
        self.weigher.nodes.thetas(out);
    }

    fn eta(&self, cell: u32, out: &mut Vec<f64>) {
        self.weigher
            .nodes
            .eta(self.integrator.model.cell(cell).1, out);
    }

    fn terms(&mut self, cell: u32, order: Order) -> &Terms {
        let model = &self.integrator.model;
        self.weigher.nodes.eta(model.cell(cell).1, &mut self.eta);
        model.terms(cell, &self.eta, order, &mut self.terms);
        &self.terms
    }
}
