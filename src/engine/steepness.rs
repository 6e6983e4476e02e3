//! Whether the data bound a steep item's slopes.

use super::problem::Problem;
use crate::kernel::mix;
use crate::kernel::small::add_scaled;
use crate::models::{Order, Prepared, Terms};
use crate::samplers::{Centres, Integrator, fine_points};
use crate::{Parameters, Result};

/// An item is tried with its slopes and intercepts this many times as large.
const STEEPER: f64 = 2.0;
/// The data bound its slopes if that costs this much log-likelihood: the edge of a 95% interval.
const CLEAR_LOSS: f64 = 1.92;

/// Those of the `suspects` that could be far steeper, and fit about as well.
pub fn unbounded_items(
    problem: &Problem,
    parameters: &Parameters,
    suspects: &[usize],
) -> Result<Vec<usize>> {
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    problem
        .settings
        .monitor
        .report("checking steep items", 0, None)?;
    let mut steeper = parameters.clone();
    let mut is_suspect = vec![false; parameters.n_items()];
    for &item in suspects {
        steeper.loadings.row_mut(item).scale_mut(STEEPER);
        for intercept in &mut steeper.intercepts[item] {
            *intercept *= STEEPER;
        }
        is_suspect[item] = true;
    }
    let gains = gains(problem, parameters, &Prepared::new(&steeper), &is_suspect)?;
    Ok(suspects
        .iter()
        .copied()
        .filter(|&item| gains[item] > -CLEAR_LOSS)
        .collect())
}

/// For each wanted item, the change in the log-likelihood if it alone took its `other` parameters.
fn gains(
    problem: &Problem,
    parameters: &Parameters,
    other: &Prepared,
    wanted: &[bool],
) -> Result<Vec<f64>> {
    let (responses, traits) = (&*problem.responses, parameters.n_traits());
    let integrator = Integrator::new(parameters, &fine_points(traits)?);
    let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
        let mut posterior = integrator.workspace();
        let mut gains = vec![0.0; wanted.len()];
        let (mut weights, mut nodes, mut eta) = (Vec::new(), Vec::new(), Vec::new());
        let mut terms = Terms::default();
        for (person, memory) in persons {
            let cells = responses.row(person);
            posterior.integrate(
                responses,
                person,
                mix(problem.settings.seed, person as u64),
                memory,
            );
            posterior.weights(&mut weights);
            posterior.nodes(&mut nodes);
            for &cell in cells
                .iter()
                .filter(|&&cell| wanted[responses.catalogue.item_of(cell)])
            {
                eta.clear();
                eta.resize(weights.len(), 0.0);
                for &(k, loading) in other.cell(cell).1 {
                    add_scaled(&mut eta, loading, &nodes[k * weights.len()..]);
                }
                other.terms(cell, &eta, Order::First, &mut terms);
                let present = posterior.terms(cell, Order::First).log_probability();
                let ratios = terms
                    .log_probability()
                    .iter()
                    .zip(present)
                    .map(|(new, old)| (new - old).exp());
                let mean: f64 = ratios
                    .zip(&weights)
                    .map(|(ratio, weight)| ratio * weight)
                    .sum();
                gains[responses.catalogue.item_of(cell)] +=
                    responses.effective_weights()[person] * mean.ln();
            }
        }
        gains
    };
    let merge = |mut gains: Vec<f64>, more: Vec<f64>| {
        add_scaled(&mut gains, 1.0, &more);
        gains
    };
    Centres::new(responses.n_persons(), traits).fold(
        responses,
        &problem.settings.monitor,
        block,
        merge,
    )
}
