//! Stochastic EM: one Gibbs sweep, and then each item's penalised regression on the draws.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::trace::Series;
use super::{Goal, Outcome, Run, population};
use crate::kernel::linalg::nearest_orthogonal;
use crate::kernel::small::{add_scaled, packed};
use crate::models::Prepared;
use crate::optimizers::Design;
use crate::rotation::best_axes;
use crate::samplers::{Chain, Gibbs};
use crate::{Parameters, Result};

/// Sweeps that bring a new chain to the posterior before the items are first updated.
const WARM_UP: usize = 10;

impl Run<'_> {
    /// Iterates until the average of the iterates is precise enough, and moves to that average.
    pub(super) fn wander(&mut self, goal: &Goal, gibbs: Gibbs) -> Result<Outcome> {
        let (problem, settings, responses) =
            (self.problem, &*self.problem.settings, &*self.problem.responses);
        goal.layout.pattern.impose(&mut self.parameters.loadings);
        let size = problem.n_traits();
        let mut chain = self.chain.take().unwrap_or_else(|| {
            let (mut chain, model) =
                (Chain::new(responses.n_persons(), size, settings.seed), Prepared::new(&self.parameters));
            (0..WARM_UP).for_each(|_| chain.sweep(&model, responses));
            chain
        });
        let persons = responses.persons_by_cell();
        let design = |item: usize| {
            let columns = (0..size)
                .filter(|&k| goal.layout.pattern.row(item)[k] != crate::models::Entry::ZERO)
                .collect();
            (
                item,
                Design::new(
                    size,
                    columns,
                    &persons[responses.catalogue.cells(item)],
                    responses.effective_weights(),
                ),
            )
        };
        let mut designs: Vec<_> = (0..responses.n_items())
            .filter(|&item| goal.layout.fixed_intercepts[item] == 0)
            .map(design)
            .collect();

        let asked = gibbs.burn_in.unwrap_or(0) + gibbs.window.unwrap_or(0);
        // Under a weak penalty the axes wander freely, and no length of chain would settle them.
        let usual = if goal.penalty.is_some() { 400 } else { 3000 };
        let limit = settings.max_iterations.unwrap_or(usual.max(2 * asked));
        let (mut series, mut reference) =
            (Series::new(goal.layout.parameters(&self.parameters), gibbs), self.parameters.loadings.clone());
        let mut converged = false;
        while !converged && series.len() < limit {
            settings.monitor.report("stochastic EM", self.iterations, None)?;
            self.iterations += 1;
            chain.sweep(&Prepared::new(&self.parameters), responses);
            let solve = |(item, design): &mut (usize, Design)| {
                design.gather(&chain.traits);
                let mut state = design.evaluate(self.parameters.model(), self.parameters.item_vector(*item));
                // The last step leaves an error of about its own size squared, far below the chain's noise.
                (*item, design.solve(self.parameters.model(), goal.rules(*item), &mut state, 1.0).0)
            };
            for (item, values) in designs
                .par_iter_mut()
                .with_min_len(1 + 1000 / responses.n_persons())
                .map(solve)
                .collect::<Vec<_>>()
            {
                self.parameters.set_item_vector(item, &values);
            }
            if goal.layout.traits != crate::engine::settings::Traits::Independent {
                population::update(
                    &mut self.parameters,
                    goal,
                    &moments(&chain.traits, responses.effective_weights()),
                    false,
                );
            }
            let iterate = aligned(&self.parameters, &reference, goal);
            reference = reference * 0.95 + &iterate.loadings * 0.05;
            converged = series.push(iterate);
        }
        let (estimate, trace) = series.finish();
        // The draws belong to the last iterate's axes, so they carry over only if the estimate shares them.
        self.chain = (aligned(&self.parameters, &reference, goal) == self.parameters).then_some(chain);
        self.parameters = estimate;
        Ok(Outcome { converged, first_gain: 0.0, log_likelihood: 0.0, objective: 0.0, trace: Some(trace) })
    }
}

/// The lower triangle of the weighted sum of x x', for x = (1, theta).
fn moments(traits: &[f64], weights: &[f64]) -> Vec<f64> {
    let size = traits.len() / weights.len();
    let mut moments = vec![0.0; packed(size + 1, 0)];
    for (theta, &weight) in traits.chunks_exact(size).zip(weights) {
        moments[0] += weight;
        for k in 0..size {
            moments[packed(k + 1, 0)] += weight * theta[k];
            add_scaled(&mut moments[packed(k + 1, 1)..], weight * theta[k], &theta[..=k]);
        }
    }
    moments
}

/// The iterate on the axes of `reference`: traits can swap, reverse or turn as the chain runs.
fn aligned(parameters: &Parameters, reference: &DMatrix<f64>, goal: &Goal) -> Parameters {
    let mut aligned = parameters.clone();
    if goal.is_rotatable() {
        aligned.loadings *= nearest_orthogonal(&parameters.loadings.tr_mul(reference))
            .unwrap_or_else(|| parameters.covariance.clone());
    } else if goal.layout.floats() {
        let mut axes = best_axes(&parameters.loadings, reference);
        if !axes.iter().enumerate().all(|(k, &(from, _))| k == from || goal.layout.interchangeable(k, from)) {
            axes = (0..axes.len())
                .map(|k| (k, parameters.loadings.column(k).dot(&reference.column(k)) < 0.0))
                .collect();
        }
        aligned.reorder(&axes);
    }
    aligned
}
