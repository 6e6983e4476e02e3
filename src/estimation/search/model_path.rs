//! A penalty path on the items' quadratic models, which costs no pass over the data.

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Visit;
use super::choice::Choice;
use crate::estimation::PathStep;
use crate::estimation::em::{Goal, ItemPenalties};
use crate::estimation::fitting::Axes;
use crate::estimation::path::default_grid;
use crate::estimation::problem::Problem;
use crate::kernel::small::arg_max;
use crate::models::Pattern;
use crate::optimizers::Rules;
use crate::penalties::Penalty;
use crate::{Parameters, Result};

pub(super) struct ModelPath {
    pub penalty: String,
    steps: Vec<PathStep>,
}

/// Of these penalties' paths, the one that reaches the lowest criterion.
pub(super) fn best(
    problem: &Problem,
    visit: &Visit,
    penalties: &[Arc<dyn Penalty>],
) -> Result<Option<ModelPath>> {
    let choice = Choice::new(problem, visit, &vec![false; visit.models.len()]);
    let paths = penalties
        .par_iter()
        .map(|penalty| ModelPath::new(problem, visit, &choice, penalty.clone()))
        .collect::<Result<Vec<_>>>()?;
    Ok(paths.into_iter().min_by(|a, b| a.best().criterion.total_cmp(&b.best().criterion)))
}

/// The pattern of penalised loadings, in which an item with none left keeps its largest present one.
fn pattern_of(problem: &Problem, loadings: &DMatrix<f64>, around: &Pattern) -> Pattern {
    let emptied = |item: usize| problem.required(item) == 1 && loadings.row(item).iter().all(|&a| a == 0.0);
    problem
        .layout
        .pattern
        .decided(|item, k| loadings[(item, k)] != 0.0 || (!around.row(item)[k].is_fixed() && emptied(item)))
}

impl ModelPath {
    fn new(problem: &Problem, visit: &Visit, choice: &Choice, penalty: Arc<dyn Penalty>) -> Result<Self> {
        let (items, size) = visit.parameters.loadings.shape();
        let free = |item: usize| Rules {
            entries: problem.layout.pattern.row(item),
            ridge: problem.ridge,
            shrinkage: None,
        };
        let penalties = ItemPenalties::new(
            penalty,
            (0..items).map(|item| visit.models[item].optimum(free(item))[..size].to_vec()),
        );
        let mut grid = problem
            .settings
            .grid
            .clone()
            .unwrap_or_else(|| default_grid(problem, &visit.models, &penalties, 1.25));
        grid.sort_by(|a, b| b.total_cmp(a));
        let goals: Vec<Goal> =
            grid.iter().map(|&strength| Goal::penalised(problem, &penalties, strength)).collect();

        let mut solutions = vec![DMatrix::zeros(items, size); grid.len()];
        for (item, local) in visit.models.iter().enumerate() {
            let profile = local.profile(problem.layout.pattern.row(item), problem.ridge);
            let quadratic = profile.quadratic();
            let mut row = quadratic.sparse_end(penalties.of(item)).0;
            for (goal, loadings) in goals.iter().zip(&mut solutions) {
                goal.rules(item).shrinkage.inspect(|shrinkage| shrinkage.minimise(&quadratic, &mut row));
                loadings.row_mut(item).copy_from_slice(&profile.complete(&row)[..size]);
            }
        }
        let step = |(strength, loadings): (f64, DMatrix<f64>)| {
            Ok(PathStep {
                strength,
                criterion: choice.predicted_score(&pattern_of(problem, &loadings, &visit.pattern))?,
                loadings,
            })
        };
        let steps = grid.into_iter().zip(solutions).map(step).collect::<Result<_>>()?;
        Ok(Self { penalty: format!("{:?}", penalties.shared), steps })
    }

    fn best(&self) -> &PathStep {
        &self.steps[arg_max(self.steps.iter().map(|step| -step.criterion))]
    }

    /// The path's best pattern, if it promises to beat the visited one and crosses no anchor.
    pub fn better_pattern(&self, problem: &Problem, visit: &Visit, may_cross: &[bool]) -> Option<Pattern> {
        let pattern = pattern_of(problem, &self.best().loadings, &visit.pattern);
        let allowed =
            (0..may_cross.len()).all(|item| may_cross[item] || pattern.row(item) == visit.pattern.row(item));
        (allowed && self.best().criterion < visit.score - 1e-6).then_some(pattern)
    }

    /// The steps on the reported axes, with `offset` added to their criteria.
    pub fn steps(&self, parameters: &Parameters, axes: &Axes, offset: f64) -> Vec<PathStep> {
        let turned = |step: &PathStep| {
            let loadings =
                axes.apply(&Parameters { loadings: step.loadings.clone(), ..parameters.clone() }).loadings;
            PathStep { strength: step.strength, loadings, criterion: step.criterion + offset }
        };
        self.steps.iter().map(turned).collect()
    }
}
