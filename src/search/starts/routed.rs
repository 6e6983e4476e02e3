//! A first fit to the log of an adaptive test, in which the items' correlations mislead.

use nalgebra::DMatrix;

use crate::correlations::{Dense, positions};
use crate::engine::{Goal, Problem, Run};
use crate::kernel::linalg::eigen;
use crate::{Parameters, Result, limits};

/// Every item starts with a row of slopes of this length. Only its direction is known.
const SLOPE: f64 = 1.2;
/// With too few traits a block of items can stay the wrong way round. Through these spare ones it
/// can turn.
const SPARE_TRAITS: usize = 2;
/// A start with items the wrong way round ends hundreds of units lower, so rough fits tell them
/// apart.
const TOLERANCE: f64 = 0.5;
const MOST_PASSES: usize = 40;

/// The better of two dense fits: from where the persons were routed, and from the correlations.
pub(super) fn pilot(problem: &Problem, from_correlations: &Dense) -> Result<Parameters> {
    let traits = problem.n_traits();
    let roomy = problem.dense((traits + SPARE_TRAITS).min(limits::TRAITS))?;
    let unfolded = fitted(&roomy, from_routes(&roomy))?.1;

    let dense = problem.dense(traits)?;
    let mut narrowed = dense.base.clone();
    narrowed.loadings =
        &unfolded.loadings * leading_directions(&roomy, &unfolded).columns(0, traits);
    narrowed.intercepts = unfolded.intercepts;
    narrowed.own = unfolded.own;
    let mut correlated = dense.base.clone();
    correlated.load_with(&problem.whole_loadings(from_correlations.loadings.clone()));
    let (routed, correlated) = (fitted(&dense, narrowed)?, fitted(&dense, correlated)?);
    Ok(if routed.0 > correlated.0 {
        routed.1
    } else {
        correlated.1
    })
}

/// A rough dense fit, with its objective.
fn fitted(dense: &Problem, start: Parameters) -> Result<(f64, Parameters)> {
    let goal = Goal::unpenalised(dense, dense.table.pattern.clone());
    let mut run = Run::new(dense, start);
    let outcome = run.converge_within(&goal, dense.scaled(TOLERANCE), MOST_PASSES)?;
    Ok((outcome.objective, run.parameters))
}

/// Directions in trait space, from the one that most answers depend on.
fn leading_directions(dense: &Problem, fit: &Parameters) -> DMatrix<f64> {
    let root_count = |item: usize| {
        dense.counts[fit.catalogue.cells(item)]
            .iter()
            .sum::<f64>()
            .sqrt()
    };
    let weighted = fit
        .standardised_loadings()
        .map_with_location(|item, _, loading| root_count(item) * loading);
    eigen(&weighted.tr_mul(&weighted)).1
}

/// Each item points from the persons who answered it low to those who answered it high.
fn from_routes(problem: &Problem) -> Parameters {
    let places: DMatrix<f64> = positions(&problem.responses, &problem.counts, problem.n_traits());
    let mut start = problem.base.clone();
    for item in 0..start.n_items() {
        let cells = start.catalogue.cells(item);
        let counts = DMatrix::from_row_slice(1, cells.len(), &problem.counts[cells.clone()]);
        let shares = &counts / counts.sum();
        let mean_category: f64 = shares
            .iter()
            .zip(0..)
            .map(|(share, at)| share * f64::from(at))
            .sum();
        let contrast = shares.map_with_location(|_, at, share| share * (at as f64 - mean_category));
        let own_places = places.rows_range(cells);
        let direction = contrast * own_places;
        let slopes = &direction * (SLOPE / direction.norm().max(f64::MIN_POSITIVE));
        // The observed shares are those of the item's own respondents, not of everyone.
        start.shift(item, -slopes.dot(&(shares * own_places)));
        start.loadings.row_mut(item).copy_from(&slopes);
    }
    start
}
