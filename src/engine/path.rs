//! Penalised fits over a grid of strengths, each started from the last.

use std::sync::Arc;

use super::draft::{Axes, Draft};
use super::em::{Goal, ItemPenalties, Run};
use super::multistart::best_start;
use super::problem::Problem;
use super::settings::Direction;
use crate::kernel::small::{arg_max, largest};
use crate::models::Pattern;
use crate::optimizers::{Local, geometric, spares_main_loading};
use crate::penalties::Penalty;
use crate::samplers::Assessor;
use crate::{Parameters, Result};

/// The default grid has this many strengths, down to this share of the least that gives the
/// sparsest fit.
const GRID_POINTS: usize = 21;
const GRID_END: f64 = 0.015;
/// It starts at this multiple of that strength, which comes from approximate models. Under a
/// penalty like prenet, a weak item holds on to a second loading far longer than they say.
const HEADROOM: f64 = 1.25;
const HEADROOM_SPARING_MAIN: f64 = 5.0;
/// A few rough passes suffice for the pilot, and more would let the weak traits of a small sample
/// run away.
const PILOT_TOLERANCE: f64 = 0.5;
const PILOT_PASSES: usize = 6;

/// The fits at one strength.
#[derive(Debug)]
pub struct PointDraft<'a> {
    pub strength: f64,
    pub penalised: Draft<'a>,
    pub refit: Option<Draft<'a>>,
}

/// A path that is ready to be fitted.
#[derive(Debug)]
pub struct Course<'a> {
    problem: &'a Problem<'a>,
    penalties: ItemPenalties,
    /// A rough unpenalised fit of the loadings that are not zero at the start.
    pilot: Parameters,
    /// Each item's model of the likelihood there.
    pub models: Vec<Local>,
}

impl<'a> Course<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        penalty: Arc<dyn Penalty>,
        start: Parameters,
    ) -> Result<Self> {
        let goal = Goal::unpenalised(problem, problem.pattern_of(&start));
        let mut run = Run::new(problem, start);
        run.converge_within(&goal, problem.scaled(PILOT_TOLERANCE), PILOT_PASSES)?;
        let models = run.marginal_models()?.1;
        let rows = run
            .parameters
            .loadings
            .row_iter()
            .map(|row| row.iter().copied().collect());
        Ok(Self {
            problem,
            penalties: ItemPenalties::new(penalty, rows),
            pilot: run.parameters,
            models,
        })
    }

    pub fn default_grid(&self) -> Vec<f64> {
        let problem = self.problem;
        let sparse_end = |(item, local): (usize, &Local)| {
            let profile = local.profile(problem.table.pattern.row(item), problem.table.ridge);
            profile.quadratic().sparse_end(self.penalties.of(item)).1
        };
        let top = largest(self.models.iter().enumerate().map(sparse_end)) / problem.sample_size;
        let spares_main = spares_main_loading(&*self.penalties.shared, problem.n_traits());
        let headroom = if spares_main {
            HEADROOM_SPARING_MAIN
        } else {
            HEADROOM
        };
        geometric(top.max(1e-6) * headroom, GRID_END / headroom, GRID_POINTS)
    }

    /// The fits from the largest strength down, all on the axes of the one with the best BIC.
    pub fn follow(
        &self,
        mut grid: Vec<f64>,
        direction: Direction,
        refit: bool,
    ) -> Result<Vec<PointDraft<'a>>> {
        let problem = self.problem;
        grid.sort_by(|a, b| {
            if direction == Direction::FromSparse {
                b.total_cmp(a)
            } else {
                a.total_cmp(b)
            }
        });
        let goal = |strength| Goal::penalised(problem, &self.penalties, strength);
        let mut run = best_start(self.pilot.clone(), problem, &goal(grid[0]))?;
        let mut assessor = Assessor::new(problem.settings.seed);
        let mut points: Vec<PointDraft> = Vec::new();
        for (done, &strength) in grid.iter().enumerate() {
            problem
                .settings
                .monitor
                .report("fitting the path", done, Some(grid.len()))?;
            let outcome = run.estimate(&goal(strength))?;
            let pattern = problem.pattern_of(&run.parameters);
            let refit = refit
                .then(|| refitted(&run, &pattern, &points, &mut assessor))
                .transpose()?;
            let penalised = Draft::new(&mut run, pattern, outcome, &mut assessor)?;
            points.push(PointDraft {
                strength,
                penalised,
                refit,
            });
        }
        orient_alike(&mut points);
        points.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        Ok(points)
    }
}

/// The pattern fitted without the penalty, unless an earlier point has done that.
fn refitted<'a>(
    run: &Run<'a>,
    pattern: &Pattern,
    earlier: &[PointDraft<'a>],
    assessor: &mut Assessor,
) -> Result<Draft<'a>> {
    let mut refits = earlier.iter().filter_map(|point| point.refit.as_ref());
    if let Some(known) = refits.find(|refit| refit.pattern == *pattern) {
        return Ok(known.clone());
    }
    let mut run = run.clone();
    let outcome = run.maximise(&Goal::unpenalised(run.problem, pattern.clone()))?;
    Draft::unshrunk(&mut run, pattern.clone(), outcome, assessor)
}

fn orient_alike(points: &mut [PointDraft]) {
    let judged: Vec<&Draft> = points
        .iter()
        .map(|point| point.refit.as_ref().unwrap_or(&point.penalised))
        .collect();
    let bic = |draft: &Draft| {
        draft
            .problem
            .evidence(draft.log_likelihood.value, &draft.pattern)
            .bic()
    };
    let best = judged[arg_max(judged.iter().map(|draft| -bic(draft)))];
    let axes = Axes::of(best.problem, &best.parameters, &best.pattern);
    for point in points {
        point.penalised.orient(&axes);
        if let Some(refit) = &mut point.refit {
            refit.orient(&axes);
        }
    }
}
