use super::{Penalty, soft_threshold};
use crate::Result;
use crate::error::check_option;

/// The adaptive lasso: the sum of |a| / |pilot|^power, so that large loadings are barely shrunk.
///
/// The pilot is the unpenalised fit that every penalised fit starts from. Until it has been
/// [`adapted`](Penalty::adapted) to one, this is the plain lasso.
#[derive(Clone, Debug, PartialEq)]
pub struct AdaptiveL1 {
    power: f64,
    weights: Vec<f64>,
}

impl AdaptiveL1 {
    /// `power` is in (0, 4]. The default is 1.
    ///
    /// # Errors
    ///
    /// If the power is outside that range.
    pub fn new(power: f64) -> Result<Self> {
        check_option(
            power > 0.0 && power <= 4.0,
            "the adaptive lasso's power",
            "above 0 and at most 4",
            power,
        )?;
        Ok(Self {
            power,
            weights: Vec::new(),
        })
    }

    fn weight(&self, k: usize) -> f64 {
        self.weights.get(k).copied().unwrap_or(1.0)
    }
}

impl Default for AdaptiveL1 {
    fn default() -> Self {
        Self {
            power: 1.0,
            weights: Vec::new(),
        }
    }
}

impl Penalty for AdaptiveL1 {
    fn value(&self, row: &[f64]) -> f64 {
        row.iter()
            .enumerate()
            .map(|(k, a)| self.weight(k) * a.abs())
            .sum()
    }

    fn coordinate(&self, _row: &[f64], k: usize, target: f64, step: f64) -> f64 {
        soft_threshold(target, step * self.weight(k))
    }

    fn adapted(&self, pilot: &[f64]) -> Option<Box<dyn Penalty>> {
        // The floor keeps the weight of a zero pilot finite.
        let weights = pilot
            .iter()
            .map(|a| a.abs().max(1e-3).powf(-self.power))
            .collect();
        Some(Box::new(Self {
            power: self.power,
            weights,
        }))
    }
}
