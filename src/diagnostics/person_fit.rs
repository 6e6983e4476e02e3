//! Person fit: the standardised log-likelihood, corrected for the traits being estimated.

use rayon::prelude::*;

use super::Diagnostics;
use crate::Result;
use crate::kernel::small::{Factor, add_scaled, inner};
use crate::models::{Chances, Prepared, add_response, sparse_eta};
use crate::samplers::Centring;
use crate::scoring::posterior_mode;

const PERSONS_PER_REPORT: usize = 1024;

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Vec<Option<f64>>> {
    let (model, responses) = (
        Prepared::new(diagnostics.fit.parameters()),
        &*diagnostics.responses,
    );
    let finished = diagnostics
        .monitor
        .counter("person fit", responses.n_persons());
    let judge = |centring: &mut Centring<f64>, person: usize| {
        if person.is_multiple_of(PERSONS_PER_REPORT) {
            finished(PERSONS_PER_REPORT.min(responses.n_persons() - person))?;
        }
        diagnostics.monitor.pulse()?;
        centring.prior.assume(&model, responses.background(person));
        centring.start_at_prior(&model);
        posterior_mode(&model, responses.row(person), centring);
        Ok(standardised(&model, responses.row(person), &centring.mean))
    };
    (0..responses.n_persons())
        .into_par_iter()
        .map_init(|| Centring::new(model.parameters.n_traits()), judge)
        .collect()
}

/// The log-likelihood less its expectation, with the part that the score predicts taken out.
fn standardised(model: &Prepared, cells: &[u32], theta: &[f64]) -> Option<f64> {
    let (size, parameters) = (theta.len(), &model.parameters);
    let (mut excess, mut variance) = (0.0, 0.0);
    let (mut score, mut with_score, mut information) =
        (vec![0.0; size], vec![0.0; size], vec![0.0; size * size]);
    let mut chances = Chances::default();
    for &answer in cells {
        let (item, loadings) = (parameters.catalogue.item_of(answer), model.cell(answer).1);
        let eta = sparse_eta(loadings, theta);
        // The expectations of ln P, of its square, of ln P times the score, and of the squared
        // score.
        let (mut sums, mut own) = ([0.0; 4], (0.0, 0.0));
        chances.set(parameters, item, &[eta]);
        for (category, cell) in parameters.catalogue.cells(item).enumerate() {
            let chance = chances.of(category)[0].max(f64::MIN_POSITIVE);
            let (log_p, slope) = (chance.ln(), chances.slopes_of(category)[0] / chance);
            add_scaled(
                &mut sums,
                chance,
                &[log_p, log_p * log_p, log_p * slope, slope * slope],
            );
            if cell == answer as usize {
                own = (log_p, slope);
            }
        }
        (excess, variance) = (
            excess + own.0 - sums[0],
            variance + sums[1] - sums[0] * sums[0],
        );
        add_response(loadings, own.1, sums[3], &mut score, &mut information);
        loadings
            .iter()
            .for_each(|&(k, a)| with_score[k] += sums[2] * a);
    }
    let mut factor = Factor::new(size);
    factor.set_damped(&information);
    factor.forward(&mut score);
    factor.forward(&mut with_score);
    let left = variance - inner(&with_score, &with_score);
    (left > 1e-4 * variance && left > 1e-9)
        .then(|| (excess - inner(&with_score, &score)) / left.sqrt())
}
