//! Quadratic models of each item's likelihood, from the sums of one pass.

use std::sync::LazyLock;

use super::Run;
use crate::kernel::small::{add_scaled, inner, packed};
use crate::models::{Order, Terms};
use crate::optimizers::Local;
use crate::samplers::{Pass, hermite_rule};
use crate::{Parameters, Result};

static RULE: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| hermite_rule(8));

/// EM's model of an item: its exact gradient, and its curvature were the traits known.
///
/// The curvature only sets the step's length, so it is taken as if the traits of the persons in
/// each category were normal. That keeps second derivatives out of the pass.
pub(super) fn complete_data_model(
    parameters: &Parameters,
    item: usize,
    estimated: &[usize],
    gradient: &[f64],
    cell_moments: &[f64],
) -> Local {
    let (size, cells) = (parameters.n_traits(), parameters.catalogue.cells(item));
    let mut local = Local::zeros(parameters.item_vector(item));
    local.gradient.copy_from_slice(gradient);
    let loadings = local.at[..size].to_vec();
    let (mut terms, mut along, triangle) =
        (Terms::default(), vec![0.0; estimated.len()], packed(size + 1, 0));
    for (category, moments) in
        cell_moments[cells.start * triangle..cells.end * triangle].chunks_exact(triangle).enumerate()
    {
        let count = moments[0];
        let mean = |k: usize| moments[packed(k + 1, 0)] / count;
        let covariance =
            |k: usize, l: usize| moments[packed(k.max(l) + 1, k.min(l) + 1)] / count - mean(k) * mean(l);
        let used = || (0..size).filter(|&k| loadings[k] != 0.0);
        let with_eta = |k: usize| used().map(|l| covariance(k, l) * loadings[l]).sum::<f64>();
        let (centre, variance) = used()
            .fold((0.0, 0.0), |sums, k| (sums.0 + loadings[k] * mean(k), sums.1 + loadings[k] * with_eta(k)));
        let sd = variance.max(1e-12).sqrt();
        // How far each trait moves with one standard deviation of eta.
        along.iter_mut().zip(estimated).for_each(|(along, &k)| *along = with_eta(k) / sd);
        let eta: [f64; 8] = std::array::from_fn(|at| centre + sd * RULE[at].0);
        parameters.model.terms(&eta, &parameters.intercepts[item], category, Order::Second, &mut terms);
        let expected = |v, w| {
            let mut sums = [0.0; 3];
            RULE.iter()
                .zip(terms.curvature(v, w))
                .for_each(|(&(z, weight), h)| add_scaled(&mut sums, count * weight * h, &[1.0, z, z * z]));
            sums
        };
        let in_eta = expected(0, 0);
        for (row, &k) in estimated.iter().enumerate() {
            for (column, &l) in estimated[..=row].iter().enumerate() {
                let both = along[row] * along[column];
                let factors = [
                    mean(k) * mean(l) + covariance(k, l) - both,
                    mean(k) * along[column] + along[row] * mean(l),
                    both,
                ];
                local.add_curvature(k, l, inner(&in_eta, &factors));
            }
        }
        for (m, v) in terms.span().zip(1..) {
            let mixed = expected(v, 0);
            estimated.iter().zip(&along).for_each(|(&k, along)| {
                local.add_curvature(size + m, k, mixed[0] * mean(k) + mixed[1] * along)
            });
            terms
                .span()
                .zip(1..=v)
                .for_each(|(other, w)| local.add_curvature(size + m, size + other, expected(v, w)[0]));
        }
    }
    local
}

impl Run<'_> {
    /// The log-likelihood, and each item's model of it in all its loadings and a shift of its intercepts.
    ///
    /// Unlike EM's models these allow for the traits being unknown, so they can judge a change of
    /// pattern. The curvature is the outer product of the item's scores.
    pub fn marginal_models(&mut self) -> Result<(f64, Vec<Local>)> {
        let (problem, (items, size)) = (self.problem, self.parameters.loadings.shape());
        problem.settings.monitor.report("searching", self.iterations, None)?;
        let pass = Pass {
            integrator: &self.integrator(),
            responses: &problem.responses,
            seed: problem.settings.seed,
        };
        let (log_likelihood, sums) = pass.outer_scores(&mut self.centres);
        self.iterations += 1;
        // The sums have the shift first, and a model has it last.
        let place = |v: usize| (v + size) % (size + 1);
        let model = |item: usize| {
            let mut local =
                Local::zeros(self.parameters.loadings.row(item).iter().copied().chain([0.0]).collect());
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
