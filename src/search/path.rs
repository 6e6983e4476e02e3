//! A penalty's path: where it starts, and what its criteria will need.

use std::sync::Arc;

use super::judge::Judge;
use super::starts::{Stakes, Starter};
use crate::Result;
use crate::engine::{Course, Direction, PointDraft, Problem};
use crate::optimizers::spares_main_loading;
use crate::penalties::Penalty;

#[derive(Debug)]
pub struct Traced<'a> {
    pub points: Vec<PointDraft<'a>>,
    pub judge: Judge<'a>,
    pub penalty: String,
}

/// Fits the penalty at each strength of the grid, or of the default one.
pub fn trace<'a>(
    problem: &'a Problem<'a>,
    penalty: Arc<dyn Penalty>,
    grid: Option<Vec<f64>>,
    refit: bool,
) -> Result<Traced<'a>> {
    let settings = &*problem.settings;
    let spares_main = spares_main_loading(&*penalty, problem.n_traits());
    let direction = settings.direction.unwrap_or(if spares_main {
        Direction::FromSparse
    } else {
        Direction::FromDense
    });
    let starter = Starter::new(problem, &problem.table.pattern)?;
    let mut judge = Judge::new(problem, starter.misfit());
    let start = match starter.given()? {
        Some(given) => given,
        None if spares_main && direction == Direction::FromSparse => {
            starter
                .sparse(Stakes {
                    price: f64::MAX,
                    margin: 0.0,
                })?
                .swap_remove(0)
                .parameters
        }
        None => starter.full(),
    };
    let name = format!("{penalty:?}");
    let course = Course::new(problem, penalty, start)?;
    judge.measure_information(&course.models);
    let points = course.follow(
        grid.unwrap_or_else(|| course.default_grid()),
        direction,
        refit,
    )?;
    Ok(Traced {
        points,
        judge,
        penalty: name,
    })
}
