//! EM on fixed points: one proximal Newton step for each item in each pass, accelerated.

use rayon::prelude::*;

use super::anderson::Anderson;
use super::item_models::complete_data_model;
use super::{Goal, Outcome, Run, population};
use crate::engine::layout::Parameter;
use crate::kernel::linalg::nearest_orthogonal;
use crate::kernel::small::{difference, inner, largest};
use crate::optimizers::{Local, STEEPEST};
use crate::samplers::{Pass, Sums};
use crate::{Parameters, Result};

/// The furthest that one step moves any parameter. Quadratic models hold no further.
const REACH: f64 = 1.5;

/// The last point whose objective was accepted.
struct Accepted {
    objective: f64,
    point: Vec<f64>,
    /// The plain EM step from it.
    image: Parameters,
    /// Steps from it that have been taken back.
    retreats: usize,
}

impl Run<'_> {
    /// Iterates until a step is worth less than `tolerance`, or for `iterations` passes.
    pub fn converge_within(&mut self, goal: &Goal, tolerance: f64, iterations: usize) -> Result<Outcome> {
        let (problem, settings) = (self.problem, &*self.problem.settings);
        let list = goal.layout.parameters(&self.parameters);
        let flatten = |parameters: &Parameters| {
            list.iter().map(|parameter| parameter.get(parameters)).collect::<Vec<f64>>()
        };
        let estimated: Vec<Vec<usize>> =
            (0..self.parameters.n_items()).map(|item| goal.layout.pattern.estimated(item)).collect();
        goal.layout.pattern.impose(&mut self.parameters.loadings);

        let mut outcome =
            Outcome { converged: false, first_gain: 0.0, log_likelihood: 0.0, objective: 0.0, trace: None };
        let (mut anderson, mut accepted) = (None, None::<Accepted>);
        for _ in 0..iterations {
            settings.monitor.report("fitting", self.iterations, None)?;
            self.iterations += 1;
            let with_cell_moments = self.needs_cell_moments();
            let pass =
                Pass { integrator: &self.integrator(), responses: &problem.responses, seed: settings.seed };
            let mut sums = pass.gradients(&mut self.centres, &estimated, &problem.counts, with_cell_moments);
            if with_cell_moments {
                self.cell_moments = Some((self.parameters.clone(), std::mem::take(&mut sums.cell_moments)));
            }
            let (point, objective) =
                (flatten(&self.parameters), sums.log_likelihood - goal.cost(&self.parameters));

            // The points move with the estimates, so a small fall may be only the integral's error.
            if let Some(last) = accepted
                .as_mut()
                .filter(|last| last.retreats < 3 && objective < last.objective - problem.scaled(0.5))
            {
                anderson.as_mut().map(Anderson::forget);
                let image = flatten(&last.image);
                last.retreats += if point == image && last.retreats == 0 { 2 } else { 1 };
                let share = 0.3f64.powi(last.retreats as i32 - 1);
                self.parameters = last.image.clone();
                self.try_point(
                    &list,
                    last.point.iter().zip(image).map(|(from, to)| from + share * (to - from)),
                );
                continue;
            }

            let (models, mut image) = self.step(goal, &estimated, &sums);
            let item_gain: f64 = models.iter().map(|(local, to)| local.distance(to)).sum();
            population::update(&mut image, goal, &sums.moments, settings.accelerate);
            if goal.is_rotatable()
                && let Some(turn) = nearest_orthogonal(&image.loadings.tr_mul(&self.parameters.loadings))
            {
                // Nothing else holds the axes still, and their drift would hide convergence.
                image.loadings *= turn;
            }
            hold_back(&mut image, goal);

            let anderson = anderson.get_or_insert_with(|| {
                Anderson::new(list.iter().map(|&parameter| self.scale(parameter, &models)).collect())
            });
            let target = flatten(&image);
            // A diagonal scale misses a step that parts two close thresholds, which the items' own models see.
            let mut gain = anderson
                .distance(&point, &target)
                .max(if item_gain > 100.0 * tolerance.max(1.0) { item_gain } else { 0.0 });
            if accepted.is_none() {
                outcome.first_gain = gain;
            }
            self.parameters = image.clone();
            let leap = anderson.extrapolate(&point, &target).filter(|_| settings.accelerate);
            let leap =
                leap.filter(|leap| inner(&difference(leap, &point), &difference(&target, &point)) > 0.0);
            if let Some(leap) = &leap {
                let beyond = difference(leap, &target);
                let share = (REACH / 2.0 / largest(beyond.iter().copied())).min(1.0);
                self.try_point(&list, target.iter().zip(beyond).map(|(to, beyond)| to + share * beyond));
                hold_back(&mut self.parameters, goal);
                gain = gain.max(anderson.distance(&point, &flatten(&self.parameters)));
            } else {
                // One plain step covers only part of the way.
                gain *= 4.0;
            }
            (outcome.log_likelihood, outcome.objective) = (sums.log_likelihood, objective);
            accepted = Some(Accepted { objective, point, image, retreats: 0 });
            if gain < tolerance {
                outcome.converged = true;
                break;
            }
        }
        // A plain step ends the fit, because only it has exact zeros.
        if let Some(last) = accepted {
            self.parameters = last.image;
        }
        Ok(outcome)
    }

    /// Each item's model and its optimum, and the parameters with those optima.
    fn step(
        &self,
        goal: &Goal,
        estimated: &[Vec<usize>],
        sums: &Sums,
    ) -> (Vec<(Local, Vec<f64>)>, Parameters) {
        let (parameters, size) = (&self.parameters, self.parameters.n_traits());
        let cell_moments = self.cell_moments.as_ref().map_or(&[][..], |(_, moments)| moments);
        let step = |item: usize| {
            if goal.layout.fixed_intercepts[item] > 0 {
                return (Local::zeros(parameters.item_vector(item)), parameters.item_vector(item));
            }
            let local =
                complete_data_model(parameters, item, &estimated[item], &sums.gradients[item], cell_moments);
            let mut to = local.optimum(goal.rules(item));
            local.restrain(&mut to, REACH, parameters.model(), size);
            (local, to)
        };
        let models: Vec<_> = (0..parameters.n_items()).into_par_iter().with_min_len(8).map(step).collect();
        let mut image = parameters.clone();
        models.iter().enumerate().for_each(|(item, (_, to))| image.set_item_vector(item, to));
        (models, image)
    }

    /// The square root of a parameter's curvature.
    fn scale(&self, parameter: Parameter, models: &[(Local, Vec<f64>)]) -> f64 {
        let diagonal = |item: usize, at: usize| models[item].0.curvature[at * (models[item].0.at.len() + 1)];
        let (persons, variance) = (self.problem.sample_size, |k| self.parameters.covariance[(k, k)]);
        let curvature = match parameter {
            Parameter::Loading { item, k } => diagonal(item, k),
            Parameter::Intercept { item, m } => diagonal(item, self.parameters.n_traits() + m).min(persons),
            Parameter::Mean { k } => persons / variance(k),
            Parameter::Covariance { k, l } => persons / (variance(k) * variance(l)),
        };
        curvature.max(1e-4 * persons).sqrt()
    }

    /// Moves to these values, unless they describe no model.
    fn try_point(&mut self, list: &[Parameter], values: impl Iterator<Item = f64>) {
        let mut tried = self.parameters.clone();
        list.iter().zip(values).for_each(|(parameter, value)| parameter.set(&mut tried, value));
        if let Ok(tried) = tried.validated() {
            self.parameters = tried;
        }
    }
}

/// Scales back any item that has become a step function, so that estimates stay finite.
fn hold_back(parameters: &mut Parameters, goal: &Goal) {
    for (item, variance) in parameters.eta_variances().iter().enumerate() {
        if *variance > STEEPEST * STEEPEST && goal.layout.fixed_intercepts[item] == 0 {
            let shrink = STEEPEST / variance.sqrt();
            goal.layout
                .pattern
                .estimated(item)
                .into_iter()
                .for_each(|k| parameters.loadings[(item, k)] *= shrink);
            parameters.intercepts[item].iter_mut().for_each(|intercept| *intercept *= shrink);
        }
    }
}
