//! Stochastic EM: one sweep of a chain, and then each item's penalised regression on the draws.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::trace::Series;
use super::{Goal, Outcome, Run, population, ties};
use crate::engine::table::Traits;
use crate::error::check_limit;
use crate::kernel::linalg::nearest_orthogonal;
use crate::kernel::small::{add_scaled, packed};
use crate::models::{Entry, Prepared};
use crate::optimizers::{Design, Local};
use crate::rotation::best_axes;
use crate::samplers::{Chain, Draws, Moments};
use crate::{Parameters, Result, limits};

/// Sweeps that bring a new chain to the posterior before the items are first updated.
const WARM_UP: usize = 10;
/// Under a weak penalty the axes wander freely, and no length of chain would settle them.
const MOST_ITERATIONS: usize = 3000;
const MOST_PENALISED_ITERATIONS: usize = 400;
/// A regression's last step leaves an error of about its own size squared, far below the chain's
/// noise.
const TOLERANCE: f64 = 1.0;
/// The axes that iterates are held to follow them by this share, so that one odd iterate cannot
/// turn them.
const FOLLOWING: f64 = 0.05;
/// A task of fewer answers than this is not worth another thread.
const ANSWERS_PER_TASK: usize = 1000;

impl Run<'_> {
    /// Iterates until the average of the iterates is precise enough, and moves to that average.
    pub(super) fn wander(&mut self, goal: &Goal, chain: &dyn Chain) -> Result<Outcome> {
        let (settings, responses) = (&*self.problem.settings, &*self.problem.responses);
        goal.table.impose(&mut self.parameters);
        let mut draws = self.warm_draws(chain)?;
        let mut designs = self.designs(goal);
        let slots = goal.table.slots(&self.parameters);
        let limit = self.longest_chain(goal, chain, slots.len())?;
        let mut series = Series::new(slots, chain.schedule());
        let mut reference = self.parameters.loadings.clone();
        let mut converged = false;
        while !converged && series.len() < limit {
            settings
                .monitor
                .report("stochastic EM", self.iterations, None)?;
            self.iterations += 1;
            draws.sweep(
                chain,
                &Prepared::new(&self.parameters),
                responses,
                &settings.monitor,
            )?;
            self.regress(goal, &mut designs, &draws)?;
            if goal.table.traits != Traits::Independent || !goal.table.has_plain_population() {
                population::update(
                    &mut self.parameters,
                    goal,
                    &Moments::of_one(
                        moments(&draws.traits, responses.effective_weights()),
                        self.problem.n_traits(),
                    ),
                    false,
                );
            }
            let iterate = aligned(&self.parameters, &reference, goal);
            reference = reference * (1.0 - FOLLOWING) + &iterate.loadings * FOLLOWING;
            converged = series.push(iterate);
        }
        let (estimate, trace) = series.finish();
        // The draws belong to the last iterate's axes, so they carry over only if the estimate
        // shares them.
        self.draws =
            (aligned(&self.parameters, &reference, goal) == self.parameters).then_some(draws);
        self.parameters = estimate;
        Ok(Outcome {
            converged,
            trace: Some(trace),
            ..Outcome::default()
        })
    }

    /// The most iterates. All of them are kept, so a long test gets fewer, or is refused.
    fn longest_chain(&self, goal: &Goal, chain: &dyn Chain, slots: usize) -> Result<usize> {
        /// About what an item takes in an iterate besides its parameters, in numbers.
        const ITEM_OVERHEAD: usize = 12;
        let (items, traits) = self.parameters.loadings.shape();
        let size = 2 * slots + items * (traits + ITEM_OVERHEAD);
        let usual = if goal.penalty.is_some() {
            MOST_PENALISED_ITERATIONS
        } else {
            MOST_ITERATIONS
                .min(limits::VALUES / size)
                .max(MOST_PENALISED_ITERATIONS)
        };
        let limit = self
            .problem
            .settings
            .max_iterations
            .unwrap_or(usual.max(2 * chain.schedule().asked()));
        check_limit(
            "numbers in the iterates of a chain",
            limit.saturating_mul(size),
            limits::VALUES,
        )?;
        Ok(limit)
    }

    fn warm_draws(&mut self, chain: &dyn Chain) -> Result<Draws> {
        if let Some(draws) = self.draws.take() {
            return Ok(draws);
        }
        let (problem, model) = (self.problem, Prepared::new(&self.parameters));
        let mut draws = Draws::new(
            problem.responses.n_persons(),
            problem.n_traits(),
            problem.settings.seed,
        );
        for _ in 0..WARM_UP {
            draws.sweep(chain, &model, &problem.responses, &problem.settings.monitor)?;
        }
        Ok(draws)
    }

    /// Each item's regression, unless it is calibrated.
    fn designs(&self, goal: &Goal) -> Vec<Option<Design>> {
        let (responses, size) = (&*self.problem.responses, self.problem.n_traits());
        let persons = responses.persons_by_cell();
        let design = |item: usize| {
            let columns = (0..size)
                .filter(|&k| goal.table.pattern.row(item)[k] != Entry::ZERO)
                .collect();
            Design::new(
                size,
                columns,
                &persons[responses.catalogue.cells(item)],
                responses.effective_weights(),
            )
        };
        (0..responses.n_items())
            .map(|item| (!goal.table.calibrated[item]).then(|| design(item)))
            .collect()
    }

    /// Moves each item to its optimum on the draws. Items that share parameters take one step
    /// towards it.
    fn regress(
        &mut self,
        goal: &Goal,
        designs: &mut [Option<Design>],
        draws: &Draws,
    ) -> Result<()> {
        let (parameters, monitor) = (&self.parameters, &self.problem.settings.monitor);
        let solve = |(item, design): (usize, &mut Option<Design>)| {
            let Some(design) = design else {
                return (Local::default(), parameters.item_vector(item));
            };
            let model = &*parameters.models[item];
            design.gather(&draws.traits);
            let mut state = design.evaluate(model, parameters.item_vector(item));
            let local = if goal.table.ties().is_empty() {
                Local::default()
            } else {
                state.local.clone()
            };
            (
                local,
                design
                    .solve(model, goal.rules(item), &mut state, TOLERANCE)
                    .0,
            )
        };
        let smallest = 1 + ANSWERS_PER_TASK / self.problem.responses.n_persons();
        let mut steps: Vec<_> = designs
            .par_iter_mut()
            .enumerate()
            .with_min_len(smallest)
            .map(|item| monitor.pulse().map(|()| solve(item)))
            .collect::<Result<_>>()?;
        ties::step_together(goal, parameters, &mut steps);
        for (item, (_, values)) in steps.iter().enumerate() {
            self.parameters.set_item_vector(item, values);
        }
        Ok(())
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
            add_scaled(
                &mut moments[packed(k + 1, 1)..],
                weight * theta[k],
                &theta[..=k],
            );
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
    } else if goal.table.floats() {
        let mut axes = best_axes(&parameters.loadings, reference);
        if !axes
            .iter()
            .enumerate()
            .all(|(k, &(from, _))| k == from || goal.table.interchangeable(k, from))
        {
            axes = (0..axes.len())
                .map(|k| {
                    (
                        k,
                        parameters.loadings.column(k).dot(&reference.column(k)) < 0.0,
                    )
                })
                .collect();
        }
        aligned.reorder(&axes);
    }
    aligned
}
