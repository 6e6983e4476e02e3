//! The partial credit, generalised partial credit and nominal models.

use super::softmax::Softmax;
use super::{Formula, ItemModel, Order, OwnParameter, Terms};

/// The generalised partial credit model: P(Y = m) is proportional to exp(m a'theta + b_m), with b_0
/// = 0.
///
/// The intercepts need not be ordered.
/// [`Parameters::difficulties`](super::Parameters::difficulties) gives the steps.
///
/// ```
/// use sparse_mirt::{Estimator, metrics, models::Gpcm, simulate::Design};
///
/// let data = Design::block(1000, 2).categories(4).model(Gpcm).simulate(1)?;
/// let fit = Estimator::new(Gpcm, 2).explore(&data.responses)?;
/// assert!(metrics::recovery(fit.loadings(), data.parameters.loadings())?.cer > 0.95);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gpcm;

/// The partial credit model: [`Gpcm`] with every slope fixed at 1, and the traits' variances
/// estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pcm;

/// The nominal model: P(Y = m) is proportional to exp(s_m a'theta + b_m), with b_0 = 0.
///
/// The scores s_0 = 0 and s_M = M are fixed, and those between are its own parameters `score1`,
/// `score2` and so on. Give the lowest and highest codes to categories that lie well apart, such
/// as a weak distractor and the right answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nominal;

macro_rules! softmax {
    ($model:ty, $name:literal, free_scores: $free:literal, slope: $slope:expr) => {
        impl ItemModel for $model {
            fn name(&self) -> &'static str {
                $name
            }

            fn own_parameters(&self, categories: usize) -> Vec<OwnParameter> {
                let score = |m: usize| OwnParameter::new(format!("score{m}"), m as f64);
                if $free {
                    (1..categories.saturating_sub(1)).map(score).collect()
                } else {
                    Vec::new()
                }
            }

            fn fixed_slope(&self) -> Option<f64> {
                $slope
            }

            fn is_ordered(&self) -> bool {
                !$free
            }

            fn log_probability(&self, eta: f64, constants: &[f64], category: usize) -> f64 {
                Softmax::new(constants, $free).log_probability(eta, category)
            }

            fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
                shares[1..]
                    .iter()
                    .map(|share| (share / shares[0]).ln())
                    .collect()
            }

            fn shift(&self, constants: &mut [f64], amount: f64) {
                let shifted = Softmax::new(constants, $free).shifted(amount);
                constants[..shifted.len()].copy_from_slice(&shifted);
            }

            fn thresholds(&self, constants: &[f64], _categories: usize) -> Vec<f64> {
                Softmax::new(constants, $free).thresholds()
            }

            fn information(&self, eta: f64, constants: &[f64], _categories: usize) -> f64 {
                Softmax::new(constants, $free).information(eta)
            }

            fn terms(
                &self,
                eta: &[f64],
                constants: &[f64],
                category: usize,
                order: Order,
                terms: &mut Terms,
            ) {
                Softmax::new(constants, $free).terms(eta, category, order, terms);
            }

            fn formula(&self) -> Formula {
                Formula::Softmax {
                    has_free_scores: $free,
                }
            }
        }
    };
}

softmax!(Gpcm, "GPCM", free_scores: false, slope: None);
softmax!(Pcm, "PCM", free_scores: false, slope: Some(1.0));
softmax!(Nominal, "nominal", free_scores: true, slope: None);
