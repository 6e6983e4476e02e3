//! One M-step: each item's optimum on its quadratic model, and then the traits'.

use rayon::prelude::*;

use super::item_models::{REACH, complete_data_model};
use super::{Goal, Run, population, ties};
use crate::Parameters;
use crate::engine::table::Slot;
use crate::kernel::linalg::nearest_orthogonal;
use crate::optimizers::{Local, STEEPEST};
use crate::samplers::Sums;

const ITEMS_PER_TASK: usize = 8;

pub(super) struct Step {
    /// Each item's model, and where its step ends.
    models: Vec<(Local, Vec<f64>)>,
    /// The parameters after the step.
    pub image: Parameters,
}

impl Step {
    /// What the items' models say that their steps are worth.
    pub fn item_gain(&self) -> f64 {
        self.models
            .iter()
            .map(|(local, to)| local.distance(to))
            .sum()
    }

    pub fn curvature(&self, item: usize, place: usize) -> f64 {
        let local = &self.models[item].0;
        local.curvature[place * (local.at.len() + 1)]
    }
}

impl Run<'_> {
    pub(super) fn step(&self, goal: &Goal, estimated: &[Vec<usize>], sums: &Sums) -> Step {
        let parameters = &self.parameters;
        let cell_moments = self
            .cell_moments
            .as_ref()
            .map_or(&[][..], |moments| &moments.sums);
        let item_step = |item: usize| {
            if goal.table.calibrated[item] {
                return (
                    Local::zeros(parameters.item_vector(item)),
                    parameters.item_vector(item),
                );
            }
            let local = complete_data_model(
                parameters,
                item,
                &estimated[item],
                &sums.gradients[item],
                cell_moments,
            );
            let mut to = local.optimum(goal.rules(item));
            local.restrain(
                &mut to,
                REACH,
                &*parameters.models[item],
                parameters.n_traits(),
            );
            (local, to)
        };
        let mut models: Vec<_> = (0..parameters.n_items())
            .into_par_iter()
            .with_min_len(ITEMS_PER_TASK)
            .map(item_step)
            .collect();
        ties::step_together(goal, parameters, &mut models);

        let mut image = parameters.clone();
        for (item, (_, to)) in models.iter().enumerate() {
            image.set_item_vector(item, to);
        }
        population::update(
            &mut image,
            goal,
            &sums.moments,
            self.problem.settings.accelerate,
        );
        if goal.is_rotatable()
            && let Some(turn) = nearest_orthogonal(&image.loadings.tr_mul(&parameters.loadings))
        {
            // Nothing else holds the axes still, and their drift would hide convergence.
            image.rotate(&turn);
        }
        hold_back(&mut image, goal);
        Step { models, image }
    }
}

/// Scales back any item that has become a step function, so that estimates stay finite.
pub(super) fn hold_back(parameters: &mut Parameters, goal: &Goal) {
    for (item, variance) in parameters.eta_variances().iter().enumerate() {
        if *variance <= STEEPEST * STEEPEST {
            continue;
        }
        let loadings = goal
            .table
            .pattern
            .estimated(item)
            .into_iter()
            .map(|k| Slot::Loading { item, k });
        let intercepts = (0..parameters.intercepts[item].len()).map(|m| Slot::Constant { item, m });
        if loadings.len() > 0 {
            for slot in loadings.chain(intercepts) {
                slot.set(
                    parameters,
                    slot.get(parameters) * (STEEPEST / variance.sqrt()),
                );
            }
            goal.table.impose(parameters);
        }
    }
}
