//! The cumulative logit models, which share one likelihood.

use super::{CumulativeLogit, ItemModel, Order, Terms};
use crate::kernel::logit_terms;

/// The multidimensional two-parameter logistic model: P(Y = 1) = logistic(a'theta + b).
///
/// It is [`Mgrm`] for items with two categories, and refuses any with more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct M2pl;

/// The multidimensional graded response model: P(Y >= m) = logistic(a'theta + b_m), with b_1 >
/// b_2 > ...
///
/// Items may differ in their number of categories, and may be binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mgrm;

/// The Rasch model: [`M2pl`] with every slope fixed at 1, and the traits' variances estimated.
///
/// ```
/// use sparse_mirt::{Estimator, models::Rasch, simulate::Design};
///
/// let data = Design::block(2000, 1).main_loadings(1.5..1.5).simulate(1)?;
/// let fit = Estimator::new(Rasch, 1).fit(&data.responses)?;
/// assert!((fit.parameters().covariance()[0].sqrt() - 1.5).abs() < 0.1);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rasch;

macro_rules! cumulative_logit {
    ($model:ty, $name:literal, $categories:expr, $slope:expr) => {
        impl ItemModel for $model {
            fn name(&self) -> &'static str {
                $name
            }

            fn log_probability(&self, eta: f64, intercepts: &[f64], category: usize) -> f64 {
                log_probability(eta, intercepts, category)
            }

            fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
                let sum = |shares: &[f64]| shares.iter().sum::<f64>();
                (1..shares.len())
                    .map(|m| (sum(&shares[m..]) / sum(&shares[..m])).ln())
                    .collect()
            }

            fn admits(&self, intercepts: &[f64]) -> bool {
                intercepts.is_sorted_by(|upper, lower| upper > lower)
            }

            fn max_categories(&self) -> usize {
                $categories
            }

            fn fixed_slope(&self) -> Option<f64> {
                $slope
            }

            fn shift(&self, intercepts: &mut [f64], amount: f64) {
                for intercept in intercepts {
                    *intercept += amount;
                }
            }

            fn information(&self, eta: f64, intercepts: &[f64], _categories: usize) -> f64 {
                information(eta, intercepts)
            }

            fn terms(
                &self,
                eta: &[f64],
                intercepts: &[f64],
                category: usize,
                order: Order,
                out: &mut Terms,
            ) {
                terms(eta, intercepts, category, order, out);
            }

            fn is_cumulative_logit(&self) -> bool {
                true
            }
        }

        impl CumulativeLogit for $model {}
    };
}

cumulative_logit!(M2pl, "M2PL", 2, None);
cumulative_logit!(Rasch, "Rasch", 2, Some(1.0));
cumulative_logit!(Mgrm, "MGRM", crate::limits::CATEGORIES, None);

/// The intercepts on either side of a category, infinite at the ends of the scale.
pub(super) fn bounds(intercepts: &[f64], category: usize) -> (f64, f64) {
    let upper = category
        .checked_sub(1)
        .map_or(Some(&f64::INFINITY), |m| intercepts.get(m));
    (
        *upper.unwrap_or(&f64::NEG_INFINITY),
        *intercepts.get(category).unwrap_or(&f64::NEG_INFINITY),
    )
}

pub(super) fn log_logistic(t: f64) -> f64 {
    if t == f64::INFINITY {
        0.0
    } else {
        t.min(0.0) - (-t.abs()).exp().ln_1p()
    }
}

fn information(eta: f64, intercepts: &[f64]) -> f64 {
    let (mut sum, mut upper) = (0.0, 1.0);
    for lower in intercepts
        .iter()
        .map(|b| 1.0 / (1.0 + (-eta - b).exp()))
        .chain([0.0])
    {
        sum += (upper - lower) * (1.0 - upper - lower).powi(2);
        upper = lower;
    }
    sum
}

/// P = u (1 - v) (1 - e^(lower - upper)), which has no cancellation.
fn log_probability(eta: f64, intercepts: &[f64], category: usize) -> f64 {
    let (upper, lower) = bounds(intercepts, category);
    if category > intercepts.len() {
        return f64::NEG_INFINITY;
    }
    log_logistic(eta + upper) + log_logistic(-eta - lower) + (-(lower - upper).exp_m1()).ln()
}

fn terms(eta: &[f64], intercepts: &[f64], category: usize, order: Order, terms: &mut Terms) {
    let (upper, lower) = bounds(intercepts, category);
    terms.reset(
        eta.len(),
        category.saturating_sub(1)..intercepts.len().min(category + 1),
    );
    terms
        .log_probability_mut()
        .fill(if (upper - lower).is_finite() {
            (-(lower - upper).exp_m1()).ln()
        } else {
            0.0
        });
    if upper.is_infinite() || lower.is_infinite() {
        let [log_p, d_eta, d_b, h_eta, h_eta_b, h_b] = terms.rows_mut();
        let (sign, intercept) = if upper.is_finite() {
            (1.0, upper)
        } else {
            (-1.0, lower)
        };
        logit_terms(eta, sign, intercept, log_p, d_eta, h_eta);
        d_b.copy_from_slice(d_eta);
        h_eta_b.copy_from_slice(h_eta);
        h_b.copy_from_slice(h_eta);
        return;
    }
    let [
        log_p,
        d_eta,
        d_upper,
        d_lower,
        h_eta,
        h_eta_upper,
        h_upper,
        h_eta_lower,
        h_both,
        h_lower,
    ] = terms.rows_mut();
    logit_terms(eta, 1.0, upper, log_p, d_upper, h_eta_upper);
    logit_terms(eta, -1.0, lower, log_p, d_lower, h_eta_lower);
    if order == Order::Value {
        return;
    }
    let q = (upper - lower).exp_m1().recip();
    let squeeze = q * (1.0 + q);
    for ((sum, upper), lower) in d_eta.iter_mut().zip(d_upper).zip(d_lower) {
        (*sum, *upper, *lower) = (*upper + *lower, *upper + q, *lower - q);
    }
    for (((sum, upper), lower), (u, v)) in h_eta
        .iter_mut()
        .zip(h_upper)
        .zip(h_lower)
        .zip(h_eta_upper.iter().zip(&*h_eta_lower))
    {
        (*sum, *upper, *lower) = (u + v, u + squeeze, v + squeeze);
    }
    h_both.fill(-squeeze);
}
