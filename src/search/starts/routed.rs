//! A first fit to the log of an adaptive test, in which the items' correlations mislead.

use nalgebra::DMatrix;

use crate::correlations::{Dense, positions};
use crate::engine::{Goal, Problem, Run};
use crate::{Parameters, Result};

/// Every item starts with a row of slopes of this length. Only its direction is known.
const SLOPE: f64 = 1.2;
/// A start with items the wrong way round ends hundreds of units lower, so rough fits tell them apart.
const TOLERANCE: f64 = 0.5;
const MOST_PASSES: usize = 40;

/// The better of two dense fits: from where the persons were routed, and from the correlations.
pub(super) fn pilot(problem: &Problem, from_correlations: &Dense) -> Result<Parameters> {
    let problem = problem.dense(problem.n_traits())?;
    let goal = Goal::unpenalised(&problem, problem.layout.pattern.clone());
    let fitted = |start: Parameters| {
        let mut run = Run::new(&problem, start);
        let outcome = run.converge_within(&goal, problem.scaled(TOLERANCE), MOST_PASSES)?;
        if std::env::var("DBG").is_ok() { eprintln!("pilot {} it {}", outcome.objective, run.iterations); }
        Ok::<_, crate::Error>((outcome.objective, run.parameters))
    };
    let mut correlated = problem.base.clone();
    correlated.load_with(&from_correlations.loadings);
    let (routed, correlated) = (fitted(from_routes(&problem))?, fitted(correlated)?);
    Ok(if routed.0 > correlated.0 { routed.1 } else { correlated.1 })
}

/// Each item points from the persons who answered it low to those who answered it high.
fn from_routes(problem: &Problem) -> Parameters {
    let places: DMatrix<f64> = positions(&problem.responses, &problem.counts, problem.n_traits());
    let mut start = problem.base.clone();
    for item in 0..start.n_items() {
        let cells = start.catalogue.cells(item);
        let counts = DMatrix::from_row_slice(1, cells.len(), &problem.counts[cells.clone()]);
        let shares = &counts / counts.sum();
        let mean_category: f64 = shares.iter().zip(0..).map(|(share, at)| share * f64::from(at)).sum();
        let contrast = shares.map_with_location(|_, at, share| share * (at as f64 - mean_category));
        let own_places = places.rows_range(cells);
        let direction = contrast * own_places;
        let slopes = &direction * (SLOPE / direction.norm().max(f64::MIN_POSITIVE));
        // The observed shares are those of the item's own respondents, not of everyone.
        start.model.shift(&mut start.intercepts[item], -slopes.dot(&(shares * own_places)));
        start.loadings.row_mut(item).copy_from(&slopes);
    }
    start
}
