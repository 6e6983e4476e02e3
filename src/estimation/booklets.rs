//! Whether the forms of a test went to persons of different ability.

use nalgebra::DMatrix;

use crate::engine::Problem;
use crate::kernel::mix;
use crate::kernel::small::{add_scaled, packed};
use crate::samplers::{Centres, Integrator, PersonPrior};
use crate::{Note, Parameters, Result};

/// Where more of the cells than this are answered, any forms share most of their items.
const NEARLY_COMPLETE: f64 = 0.9;
/// Forms differ plainly if one's mean is this many standard errors from the model's, and if two are
/// this many standard deviations apart.
const CLEAR_ERRORS: f64 = 4.0;
const CLEAR_GAP: f64 = 0.1;

/// A note if the persons' traits depend on their form in a way that the model does not know.
pub(super) fn note(problem: &Problem, parameters: &Parameters) -> Result<Option<Note>> {
    let cells = problem.sample_size * parameters.n_items() as f64;
    if problem.counts.iter().sum::<f64>() > NEARLY_COMPLETE * cells {
        return Ok(None);
    }
    let Ok(places) = problem.responses.booklet_places() else {
        return Ok(None);
    };
    let forms = places.iter().flatten().max().map_or(0, |last| last + 1);
    if forms < 2 {
        return Ok(None);
    }
    problem
        .settings
        .monitor
        .report("comparing the forms", 0, None)?;
    let sums = residual_sums(problem, parameters, &places, forms)?;
    let gap_of =
        |k: usize| gap(sums.rows(SUMS * k, SUMS).into()) / parameters.covariance[(k, k)].sqrt();
    let gap = (0..parameters.n_traits()).map(gap_of).fold(0.0, f64::max);
    Ok((gap > CLEAR_GAP).then_some(Note::UnequalBooklets { forms, gap }))
}

/// Of the weights, of the posterior means less the prior ones, and of the squares of those.
const SUMS: usize = 3;

/// A column for each form, with the sums of one trait after another.
fn residual_sums(
    problem: &Problem,
    parameters: &Parameters,
    places: &[Option<usize>],
    forms: usize,
) -> Result<DMatrix<f64>> {
    let (responses, traits) = (&*problem.responses, parameters.n_traits());
    let integrator = Integrator::new(parameters, &problem.coarsest);
    let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
        let mut posterior = integrator.integral();
        let mut prior = PersonPrior::default();
        let mut moments = vec![0.0; packed(traits + 1, 0)];
        let mut sums = DMatrix::zeros(SUMS * traits, forms);
        for (person, memory) in persons {
            posterior.integrate(responses, person, mix(0, person as u64), memory);
            posterior.moments(&mut moments);
            prior.assume(&integrator.model, responses.background(person));
            let weight = responses.effective_weights()[person];
            let mut column = sums.column_mut(places[person].unwrap_or(0));
            let (by_trait, _) = column.as_mut_slice().as_chunks_mut::<SUMS>();
            for (k, own) in by_trait.iter_mut().enumerate() {
                let residual = moments[packed(k + 1, 0)] - prior.mean(&integrator.model)[k];
                let square = responses.variance_weight(person) * residual * residual;
                add_scaled(own, 1.0, &[weight, weight * residual, square]);
            }
        }
        sums
    };
    let mut centres = Centres::new(responses.n_persons(), traits);
    centres.fold(
        responses,
        &problem.settings.monitor,
        block,
        |first, second| first + second,
    )
}

/// The range of the forms' means on one trait. A mean that chance explains counts as 0.
fn gap(sums: DMatrix<f64>) -> f64 {
    let is_clear = |form: usize| sums[(1, form)].abs() > CLEAR_ERRORS * sums[(2, form)].sqrt();
    let clear = (0..sums.ncols()).filter(|&form| is_clear(form));
    let means = clear.map(|form| sums[(1, form)] / sums[(0, form)]);
    means.clone().fold(0.0, f64::max) - means.fold(0.0, f64::min)
}
