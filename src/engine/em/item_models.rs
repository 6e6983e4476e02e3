//! Quadratic models of each item's likelihood, from the sums of one pass.

use std::sync::LazyLock;

use super::Run;
use crate::kernel::small::{add_scaled, inner, packed};
use crate::models::{Order, Terms};
use crate::optimizers::Local;
use crate::samplers::hermite_rule;
use crate::{Parameters, Result};

/// The furthest that one step moves any parameter. Quadratic models hold no further.
pub(super) const REACH: f64 = 1.5;
const NODES: usize = 8;
static RULE: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| hermite_rule(NODES));
/// Keeps the spread of eta above zero for an item with no loadings.
const LEAST_VARIANCE: f64 = 1e-12;

/// EM's model of an item: its exact gradient, and its curvature were the traits known.
///
/// The curvature only sets the step's length, so it is taken as if the traits of the persons in
/// each category were normal. That keeps second derivatives out of the pass. An item that is no
/// logit gets its expected information over all its respondents, which is never indefinite.
pub(super) fn complete_data_model(
    parameters: &Parameters,
    item: usize,
    estimated: &[usize],
    gradient: &[f64],
    cell_moments: &[f64],
) -> Local {
    let (model, constants) = (&parameters.models[item], parameters.constants(item));
    let (size, cells) = (parameters.n_traits(), parameters.catalogue.cells(item));
    let triangle = packed(size + 1, 0);
    let by_category =
        cell_moments[cells.start * triangle..cells.end * triangle].chunks_exact(triangle);
    let mut local = Local::zeros(parameters.item_vector(item));
    local.gradient.copy_from_slice(gradient);
    let loadings = local.at[..size].to_vec();
    let mut terms = Terms::default();
    if model.is_cumulative_logit() {
        for (category, moments) in by_category.enumerate() {
            let group = Group::new(moments, &loadings, estimated);
            model.terms(&group.eta, &constants, category, Order::Second, &mut terms);
            group.add_curvature(&terms, &mut local, size);
        }
        return local;
    }
    let mut moments = vec![0.0; triangle];
    for own in by_category {
        add_scaled(&mut moments, 1.0, own);
    }
    let group = Group::new(&moments, &loadings, estimated);
    for category in 0..cells.len() {
        model.terms(&group.eta, &constants, category, Order::First, &mut terms);
        let chances: [f64; NODES] = std::array::from_fn(|at| terms.log_probability()[at].exp());
        terms.use_outer_products();
        terms.weigh(&chances);
        group.add_curvature(&terms, &mut local, size);
    }
    local
}

/// Some of an item's respondents, with their traits taken to be normal.
struct Group<'a> {
    moments: &'a [f64],
    estimated: &'a [usize],
    /// The rule's nodes in eta, and how far each estimated trait moves with one standard deviation
    /// of it.
    eta: [f64; NODES],
    along: Vec<f64>,
}

impl<'a> Group<'a> {
    fn new(moments: &'a [f64], loadings: &[f64], estimated: &'a [usize]) -> Self {
        let mut group = Self {
            moments,
            estimated,
            eta: [0.0; NODES],
            along: Vec::new(),
        };
        let used = || (0..loadings.len()).filter(|&k| loadings[k] != 0.0);
        let with_eta = |k: usize| {
            used()
                .map(|l| group.covariance(k, l) * loadings[l])
                .sum::<f64>()
        };
        let centre: f64 = used().map(|k| loadings[k] * group.mean(k)).sum();
        let sd = used()
            .map(|k| loadings[k] * with_eta(k))
            .sum::<f64>()
            .max(LEAST_VARIANCE)
            .sqrt();
        group.along = estimated.iter().map(|&k| with_eta(k) / sd).collect();
        group.eta = std::array::from_fn(|at| centre + sd * RULE[at].0);
        group
    }

    fn mean(&self, k: usize) -> f64 {
        self.moments[packed(k + 1, 0)] / self.moments[0]
    }

    fn covariance(&self, k: usize, l: usize) -> f64 {
        self.moments[packed(k.max(l) + 1, k.min(l) + 1)] / self.moments[0]
            - self.mean(k) * self.mean(l)
    }

    /// The group's sums of a curvature, times 1, the standardised eta and its square.
    fn sums(&self, curvature: &[f64]) -> [f64; 3] {
        let mut sums = [0.0; 3];
        for (&(z, weight), curvature) in RULE.iter().zip(curvature) {
            add_scaled(
                &mut sums,
                self.moments[0] * weight * curvature,
                &[1.0, z, z * z],
            );
        }
        sums
    }

    fn add_curvature(&self, terms: &Terms, local: &mut Local, traits: usize) {
        let (in_eta, along) = (self.sums(terms.curvature(0, 0)), &self.along);
        for (row, &k) in self.estimated.iter().enumerate() {
            for (column, &l) in self.estimated[..=row].iter().enumerate() {
                let both = along[row] * along[column];
                let factors = [
                    self.mean(k) * self.mean(l) + self.covariance(k, l) - both,
                    self.mean(k) * along[column] + along[row] * self.mean(l),
                    both,
                ];
                local.add_curvature(k, l, inner(&in_eta, &factors));
            }
        }
        for (m, v) in terms.span().zip(1..) {
            let mixed = self.sums(terms.curvature(v, 0));
            for (&k, along) in self.estimated.iter().zip(along) {
                local.add_curvature(traits + m, k, mixed[0] * self.mean(k) + mixed[1] * along);
            }
            for (other, w) in terms.span().zip(1..=v) {
                local.add_curvature(
                    traits + m,
                    traits + other,
                    self.sums(terms.curvature(v, w))[0],
                );
            }
        }
    }
}

impl Run<'_> {
    /// The log-likelihood, and each item's model of it in all its loadings and a shift of its
    /// intercepts.
    ///
    /// Unlike EM's models these allow for the traits being unknown, so they can judge a change of
    /// pattern. The curvature is the outer product of the item's scores.
    pub fn marginal_models(&mut self) -> Result<(f64, Vec<Local>)> {
        let (problem, (items, size)) = (self.problem, self.parameters.loadings.shape());
        problem
            .settings
            .monitor
            .report("searching", self.iterations, None)?;
        let (pass, centres) = self.next_pass();
        let (log_likelihood, sums) = pass.outer_scores(centres)?;
        self.iterations += 1;
        // The sums have the shift first, and a model has it last.
        let place = |v: usize| (v + size) % (size + 1);
        let model = |item: usize| {
            let mut local = Local::zeros(
                self.parameters
                    .loadings
                    .row(item)
                    .iter()
                    .copied()
                    .chain([0.0])
                    .collect(),
            );
            let (gradient, outer) = sums[item * (sums.len() / items)..].split_at(size + 1);
            for v in 0..=size {
                local.gradient[place(v)] = gradient[v];
                (0..=v).for_each(|w| local.add_curvature(place(v), place(w), outer[packed(v, w)]));
            }
            local
        };
        Ok((log_likelihood, (0..items).map(model).collect()))
    }
}
