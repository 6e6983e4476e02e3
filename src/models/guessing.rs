//! The three-parameter logistic model.

use super::graded::log_logistic;
use super::{Formula, ItemModel, Order, OwnParameter, Prior, Terms};
use crate::kernel::exponentiate;

/// The multidimensional three-parameter logistic model: P(Y = 1) = g + (1 - g) logistic(a'theta +
/// b).
///
/// Its own parameter is `logit_guessing`, the logit of g. Easy items hardly show it, so by default
/// it has a normal prior with mean -1.5 and SD 0.5, which puts g between 0.08 and 0.37.
///
/// ```
/// use sparse_mirt::{Estimator, models::M3pl, simulate::Design};
///
/// let data = Design::block(3000, 1).items_per_trait(20, 0).model(M3pl).simulate(1)?;
/// let fit = Estimator::new(M3pl, 1).fit(&data.responses)?;
/// let guessing = fit.parameters().guessing(0).unwrap();
/// assert!((0.1..0.3).contains(&guessing));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct M3pl;

/// About one option in five or six.
const PRIOR: Prior = Prior {
    mean: -1.5,
    precision: 4.0,
};
/// An item that fewer persons pass than would guess it still starts with this share knowing the
/// answer.
const LEAST_KNOWING: f64 = 0.05;

pub(crate) fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

impl ItemModel for M3pl {
    fn name(&self) -> &'static str {
        "M3PL"
    }

    fn own_parameters(&self, _categories: usize) -> Vec<OwnParameter> {
        vec![OwnParameter::new("logit_guessing", PRIOR.mean).prior(PRIOR)]
    }

    fn max_categories(&self) -> usize {
        2
    }

    fn log_probability(&self, eta: f64, constants: &[f64], category: usize) -> f64 {
        let (logit, guessing) = (eta + constants[0], constants[1]);
        let log_wrong = log_logistic(-guessing) + log_logistic(-logit);
        if category == 0 {
            log_wrong
        } else {
            (-log_wrong.exp_m1()).ln()
        }
    }

    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
        let guessing = logistic(PRIOR.mean);
        let knowing = ((shares[1] - guessing) / (1.0 - guessing)).max(LEAST_KNOWING);
        vec![(knowing / (shares[0] / (1.0 - guessing)).min(1.0 - LEAST_KNOWING)).ln()]
    }

    fn information(&self, eta: f64, constants: &[f64], _categories: usize) -> f64 {
        let (knows, guessing) = (logistic(eta + constants[0]), logistic(constants[1]));
        let right = (guessing + (1.0 - guessing) * knows).max(f64::MIN_POSITIVE);
        (1.0 - guessing) * (1.0 - knows) * knows * knows / right
    }

    fn terms(&self, eta: &[f64], constants: &[f64], category: usize, _: Order, terms: &mut Terms) {
        /// Past this the curve is flat to rounding, and the products below stay finite.
        const FLAT: f64 = 200.0;
        let g = logistic(constants[1].clamp(-FLAT, FLAT));
        terms.reset(eta.len(), 0..2);
        let [
            log_p,
            d_eta,
            d_b,
            d_g,
            h_eta,
            h_eta_b,
            h_b,
            h_eta_g,
            h_b_g,
            h_g,
        ] = terms.rows_mut();
        for (odds, eta) in log_p.iter_mut().zip(eta) {
            *odds = -(eta + constants[0]).clamp(-FLAT, FLAT);
        }
        exponentiate(log_p);
        for at in 0..eta.len() {
            // The odds against knowing, the chance of not knowing, and that of a right answer being
            // a guess.
            let odds = log_p[at];
            let unknown = odds / (1.0 + odds);
            let lucky = g * odds / (1.0 + g * odds);
            if category == 0 {
                log_p[at] = ((1.0 - g) * unknown).ln();
                d_eta[at] = -1.0 / (1.0 + odds);
                d_g[at] = -g;
                h_eta[at] = unknown / (1.0 + odds);
                h_eta_g[at] = 0.0;
                h_g[at] = g * (1.0 - g);
            } else {
                log_p[at] = ((1.0 + g * odds) / (1.0 + odds)).ln();
                d_eta[at] = unknown - lucky;
                d_g[at] = (1.0 - g) * lucky;
                h_eta[at] = unknown / (1.0 + odds) - lucky * (1.0 - lucky);
                h_eta_g[at] = (1.0 - g) * lucky * (1.0 - lucky);
                h_g[at] = (1.0 - g) * lucky * (g - (1.0 - g) * (1.0 - lucky));
            }
        }
        d_b.copy_from_slice(d_eta);
        h_eta_b.copy_from_slice(h_eta);
        h_b.copy_from_slice(h_eta);
        h_b_g.copy_from_slice(h_eta_g);
    }

    fn formula(&self) -> Formula {
        Formula::Guessing
    }
}
