//! One person's posterior as weighted nodes.

use super::centring::Centring;
use super::{Kind, Points};
use crate::kernel::{Lanes, Logit, Nodes, OuterSums, Real, Tally, dot, mix};
use crate::models::{Order, Parameters, Prepared, Terms};

/// Parameters and points, ready to integrate any number of persons on any number of threads.
#[derive(Debug)]
pub(crate) struct Integrator {
    pub model: Prepared,
    /// Whether remembered centres are brought up to date. They need not be after a small step.
    pub recentre: bool,
    traits: usize,
    count: usize,
    plan: Plan,
}

/// A rule is exact enough to deserve `f64`. Random points are not, and `f32` is twice as fast.
#[derive(Debug)]
enum Plan {
    Rule(Tables<f64>),
    Random(Tables<f32>),
}

#[derive(Debug)]
struct Tables<F: Real> {
    source: Source<F>,
    /// The kernel's view of each cell. It is empty for models that the kernel does not know.
    logits: Vec<Logit<F>>,
    slopes: Vec<(u32, F)>,
}

#[derive(Debug)]
enum Source<F: Real> {
    Rule { nodes: std::sync::Arc<[Lanes<F>]>, log_weights: std::sync::Arc<[Lanes<F>]>, adaptive: bool },
    Random(std::sync::Arc<[u32]>),
}

impl<F: Real> Tables<F> {
    fn new(model: &Prepared, source: Source<F>) -> Self {
        let mut tables = Self { source, logits: Vec::new(), slopes: Vec::new() };
        if model.parameters.model.is_cumulative_logit() {
            for (cell, loadings) in (0..model.cells.len() as u32).map(|cell| model.cell(cell)) {
                tables.logits.push(Logit::new(cell.upper, cell.lower, loadings, &mut tables.slopes));
            }
        }
        tables
    }
}

impl Integrator {
    pub fn new(parameters: &Parameters, points: &Points) -> Self {
        let model = Prepared::new(parameters);
        let plan = match points.kind.clone() {
            Kind::Rule { nodes, log_weights, adaptive } => {
                Plan::Rule(Tables::new(&model, Source::Rule { nodes, log_weights, adaptive }))
            }
            Kind::Random(fractions) => Plan::Random(Tables::new(&model, Source::Random(fractions))),
        };
        Self { model, recentre: true, traits: points.traits, count: points.count, plan }
    }

    /// Buffers for one thread.
    pub fn workspace(&self) -> Box<dyn Posterior + '_> {
        match &self.plan {
            Plan::Rule(tables) => Box::new(Workspace::new(self, tables)),
            Plan::Random(tables) => Box::new(Workspace::new(self, tables)),
        }
    }
}

/// The posterior of the person who was integrated last.
pub(crate) trait Posterior {
    /// Centres on a person. `memory` carries the centre between passes: it is zero at first, or empty.
    fn centre(&mut self, cells: &[u32], memory: &mut [f32]);
    /// Weights the nodes that `key` picks around the centre, and returns the log-likelihood.
    fn weigh(&mut self, cells: &[u32], key: u64) -> f64;
    /// The lower triangle of E[x x'] for x = (1, theta). The two kinds of scores need this first.
    fn moments(&mut self, out: &mut [f64]);
    /// Adds the person's scores to this workspace's sums.
    fn add_scores(&mut self, cells: &[u32], tallies: &[Tally], weight: f64);
    /// Those sums: first two for each cell, and then the loadings' gradients where the tallies put them.
    ///
    /// A cell's first sum is of its residuals. Under a logit model the second is of the chance of a
    /// higher category, and under any other it is the gradient in the intercept above the cell.
    fn score_sums(&self) -> Vec<f64>;
    /// Adds the scores in eta and in every loading, and their outer products, to this workspace's sums.
    fn add_outer_scores(&mut self, cells: &[u32], weight: f64);
    /// Those sums: for each item the scores, and then the lower triangle of the products.
    fn outer_sums(&self) -> Vec<f64>;
    fn weights(&self, out: &mut Vec<f64>);
    /// The nodes, trait by trait.
    fn nodes(&self, out: &mut Vec<f64>);
    /// A cell's eta at the nodes, and its terms there.
    fn terms_with_eta(&mut self, cell: u32, order: Order) -> (&[f64], &Terms);

    fn terms(&mut self, cell: u32, order: Order) -> &Terms {
        self.terms_with_eta(cell, order).1
    }

    fn integrate(&mut self, cells: &[u32], key: u64, memory: &mut [f32]) -> f64 {
        self.centre(cells, memory);
        self.weigh(cells, key)
    }
}

struct Workspace<'a, F: Real> {
    model: &'a Prepared,
    tables: &'a Tables<F>,
    recentre: bool,
    sums: Vec<Lanes<F>>,
    outer_sums: Option<OuterSums<F>>,
    centring: Centring<F>,
    nodes: Nodes<F>,
    /// The log of the nodes' volume over the prior's.
    log_volume: f64,
    shifts: Vec<u32>,
    eta: Vec<f64>,
    terms: Terms,
}

impl<'a, F: Real> Workspace<'a, F> {
    fn new(integrator: &'a Integrator, tables: &'a Tables<F>) -> Self {
        Self {
            model: &integrator.model,
            tables,
            recentre: integrator.recentre,
            sums: Vec::new(),
            outer_sums: None,
            centring: Centring::new(integrator.traits),
            nodes: Nodes::new(integrator.traits, integrator.count),
            log_volume: 0.0,
            shifts: vec![0; integrator.traits],
            eta: Vec::new(),
            terms: Terms::default(),
        }
    }
}

impl<F: Real> Posterior for Workspace<'_, F> {
    fn centre(&mut self, cells: &[u32], memory: &mut [f32]) {
        let (centring, size) = (&mut self.centring, self.shifts.len());
        // With no answers to go by, the centring is the prior, which is where a fixed grid lies.
        let cells =
            if matches!(self.tables.source, Source::Rule { adaptive: false, .. }) { &[] } else { cells };
        let triangle = || (0..size).flat_map(|k| k * size + k..(k + 1) * size);
        let remembered = memory.last().is_some_and(|&spread| spread > 0.0);
        if remembered {
            centring.mean.iter_mut().zip(&*memory).for_each(|(mean, &kept)| *mean = f64::from(kept));
            triangle().zip(&memory[size..]).for_each(|(at, &kept)| centring.root[at] = f64::from(kept));
        }
        if !remembered || self.recentre || cells.is_empty() {
            if remembered {
                centring.recentre(self.model, cells);
            } else {
                centring.start_at_prior(self.model);
                centring.find_centre(self.model, cells);
            }
            let values = centring.mean.iter().copied().chain(triangle().map(|at| centring.root[at]));
            memory.iter_mut().zip(values).for_each(|(kept, value)| *kept = value as f32);
        }
        let mut volume = centring.root.iter().step_by(size + 1).product::<f64>();
        if let Source::Random(_) = self.tables.source {
            // The posterior's tails are heavier than its curvature suggests. With many traits the
            // same widening of each would waste most nodes.
            let widening = 1.0 + 0.25 / (size as f64).sqrt();
            centring.root.iter_mut().for_each(|value| *value *= widening);
            volume *= widening.powi(size as i32) / self.nodes.len() as f64;
        }
        self.log_volume = volume.max(f64::MIN_POSITIVE).ln() - self.model.log_scale;
    }

    fn weigh(&mut self, cells: &[u32], key: u64) -> f64 {
        match &self.tables.source {
            Source::Rule { nodes, log_weights, .. } => self.nodes.copy_rule(nodes, log_weights),
            Source::Random(fractions) => {
                self.shifts.iter_mut().zip(0..).for_each(|(shift, k)| *shift = mix(key, k) as u32);
                self.nodes.shift_sequence(fractions, &self.shifts);
            }
        }
        self.nodes.place(
            &self.centring.mean,
            &self.centring.root,
            self.model.parameters.mean.as_slice(),
            &self.model.whitener,
        );
        let mut constant = self.log_volume;
        if self.tables.logits.is_empty() {
            self.nodes.expect_responses(cells.len());
            for (response, &cell) in cells.iter().enumerate() {
                self.terms(cell, Order::First);
                self.nodes.weigh_given(response, self.terms.log_probability(), self.terms.slope(0));
            }
        } else {
            constant += self.nodes.weigh(cells, &self.tables.logits, &self.tables.slopes);
        }
        constant + self.nodes.normalise()
    }

    fn moments(&mut self, out: &mut [f64]) {
        self.nodes.moments(out);
    }

    fn add_scores(&mut self, cells: &[u32], tallies: &[Tally], weight: f64) {
        if self.sums.is_empty() {
            self.sums
                .resize(tallies.last().map_or(0, |last| last.first + last.traits.len()), Lanes::default());
        }
        self.nodes.add_scores(cells, tallies, weight, &mut self.sums);
        if self.tables.logits.is_empty() {
            let mut weights = Vec::new();
            self.nodes.weights(&mut weights);
            for &cell in cells {
                let first = cell as usize - self.model.parameters.catalogue.locate(cell).1;
                self.terms(cell, Order::First);
                for (m, v) in self.terms.span().zip(1..) {
                    let sum = &mut self.sums[2 * (first + m) + 1].0.as_mut()[0];
                    *sum = F::of(sum.get() + weight * dot(self.terms.slope(v), &weights));
                }
            }
        }
    }

    fn score_sums(&self) -> Vec<f64> {
        self.sums.iter().map(Lanes::sum).collect()
    }

    fn add_outer_scores(&mut self, cells: &[u32], weight: f64) {
        let parameters = &self.model.parameters;
        let sums = self
            .outer_sums
            .get_or_insert_with(|| OuterSums::new(parameters.n_items(), parameters.n_traits()));
        self.nodes.add_outer_scores(
            cells.iter().map(|&cell| parameters.catalogue.item_of(cell)),
            weight,
            sums,
        );
    }

    fn outer_sums(&self) -> Vec<f64> {
        self.outer_sums.as_ref().map(OuterSums::packed).unwrap_or_default()
    }

    fn weights(&self, out: &mut Vec<f64>) {
        self.nodes.weights(out);
    }

    fn nodes(&self, out: &mut Vec<f64>) {
        self.nodes.thetas(out);
    }

    fn terms_with_eta(&mut self, cell: u32, order: Order) -> (&[f64], &Terms) {
        self.nodes.eta(self.model.cell(cell).1, &mut self.eta);
        self.model.terms(cell, &self.eta, order, &mut self.terms);
        (&self.eta, &self.terms)
    }
}
