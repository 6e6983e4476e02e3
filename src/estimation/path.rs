//! Penalised fits over a grid of strengths.

use super::Fit;
use crate::engine::{Draft, Search};
use crate::kernel::small::arg_max;
use crate::search::{Doubts, PathStep, Traced};
use crate::selection::Criterion;
use crate::{Note, Result};

/// Fits along a grid of strengths, from the largest down, all on the axes of the fit with the best
/// BIC.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    points: Vec<PathPoint>,
    penalty: String,
}

/// The fits at one strength.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathPoint {
    /// The strength, on the scale of the mean log-likelihood.
    pub strength: f64,
    /// The penalised estimates.
    pub penalised: Fit,
    /// Their pattern fitted without the penalty, unless [refits](super::Estimator::refit) are off.
    pub refit: Option<Fit>,
}

impl PathPoint {
    /// The fit that a criterion judges: the refit, if there is one.
    pub fn fit(&self) -> &Fit {
        self.refit.as_ref().unwrap_or(&self.penalised)
    }
}

impl Path {
    pub(super) fn new(traced: Traced) -> Result<Self> {
        let finish = |draft: Draft| {
            let evidence = traced
                .judge
                .evidence(draft.log_likelihood.value, &draft.pattern);
            Fit::new(draft, evidence, &Doubts::default())
        };
        let mut points = Vec::new();
        for point in traced.points {
            let refit = point.refit.map(finish).transpose()?;
            points.push(PathPoint {
                strength: point.strength,
                penalised: finish(point.penalised)?,
                refit,
            });
        }
        Ok(Self {
            points,
            penalty: traced.penalty,
        })
    }

    /// The penalised fit at the first strength.
    pub(super) fn into_first(mut self) -> Fit {
        Fit {
            penalty: Some(self.penalty),
            ..self.points.swap_remove(0).penalised
        }
    }

    /// The points, from the largest strength down.
    pub fn points(&self) -> &[PathPoint] {
        &self.points
    }

    /// The fit with the lowest criterion; of equals, the sparsest.
    ///
    /// It gets [`Note::GridEdge`] if it is at an end of the grid, beyond which other patterns lie.
    ///
    /// # Errors
    ///
    /// If the criterion cannot score these fits.
    pub fn select(&self, criterion: &dyn Criterion) -> Result<Fit> {
        let step = |point: &PathPoint| {
            let (strength, loadings) = (point.strength, point.penalised.loadings().clone());
            Ok(PathStep {
                strength,
                loadings,
                criterion: criterion.score(point.fit().evidence())?,
            })
        };
        let steps = self.points.iter().map(step).collect::<Result<Vec<_>>>()?;
        let best = arg_max(steps.iter().map(|step| -step.criterion));
        let mut fit = self.points[best].fit().clone();
        let at = |end: Option<&PathPoint>| end.is_some_and(|end| end.fit() == &fit);
        let (candidates, selected) = (fit.evidence.n_candidates, fit.evidence.n_selected);
        if (at(self.points.first()) && selected > 0)
            || (at(self.points.last()) && selected < candidates)
        {
            fit.notes.push(Note::GridEdge);
        }
        Ok(Fit {
            path: steps,
            penalty: Some(self.penalty.clone()),
            search: Some(Search::Path),
            misfit: criterion.allowance(fit.evidence()),
            ..fit
        })
    }
}
