//! All of an item's probabilities at many values of eta.

use super::graded::bounds;
use super::{Formula, Order, Parameters, Terms};
use crate::kernel::exponentiate;

/// Logits count up to this size, and the steps between them up to twice it. The product of their
/// exponentials is then finite, and an infinite step outweighs any logit.
const FURTHEST: f64 = 200.0;

#[derive(Debug, Default)]
pub(crate) struct Chances {
    len: usize,
    /// Category by category, the probabilities and their derivatives in eta.
    values: Vec<f64>,
    slopes: Vec<f64>,
    /// For a graded item: the odds against its first logit, and the chances of reaching a category and of falling short.
    against: Vec<f64>,
    reached: Vec<f64>,
    short: Vec<f64>,
    terms: Terms,
}

impl Chances {
    pub fn set(&mut self, parameters: &Parameters, item: usize, eta: &[f64]) {
        self.len = eta.len();
        let size = parameters.n_categories(item) * eta.len();
        self.values.resize(size, 0.0);
        self.slopes.resize(size, 0.0);
        match parameters.models[item].formula() {
            Formula::CumulativeLogit => self.set_graded(&parameters.intercepts[item], eta),
            _ => self.set_from_terms(parameters, item, eta),
        }
    }

    pub fn of(&self, category: usize) -> &[f64] {
        &self.values[category * self.len..][..self.len]
    }

    pub fn slopes_of(&self, category: usize) -> &[f64] {
        &self.slopes[category * self.len..][..self.len]
    }

    /// All the logits share one exponential for each eta.
    fn set_graded(&mut self, intercepts: &[f64], eta: &[f64]) {
        let (len, first) = (eta.len(), intercepts.first().copied().unwrap_or(0.0));
        self.against.clear();
        self.against.extend(
            eta.iter()
                .map(|eta| -(eta + first).clamp(-FURTHEST, FURTHEST)),
        );
        exponentiate(&mut self.against);
        self.reached.clear();
        self.reached.resize(len, 1.0);
        self.short.clear();
        self.short.resize(len, 0.0);
        let (against, reached, short) = (
            &self.against[..len],
            &mut self.reached[..len],
            &mut self.short[..len],
        );
        let rows = self
            .values
            .chunks_exact_mut(len)
            .zip(self.slopes.chunks_exact_mut(len));
        for (category, (values, slopes)) in rows.enumerate() {
            let (upper, lower) = bounds(intercepts, category);
            let width = -(lower - upper).exp_m1();
            let factor = (first - lower).min(2.0 * FURTHEST).exp();
            for at in 0..len {
                let odds = against[at] * factor;
                let passed = 1.0 / (1.0 + odds);
                let not_passed = odds * passed;
                values[at] = reached[at] * not_passed * width;
                slopes[at] = values[at] * (short[at] - passed);
                (reached[at], short[at]) = (passed, not_passed);
            }
        }
    }

    fn set_from_terms(&mut self, parameters: &Parameters, item: usize, eta: &[f64]) {
        let (model, constants) = (&parameters.models[item], parameters.constants(item));
        let rows = self
            .values
            .chunks_exact_mut(eta.len())
            .zip(self.slopes.chunks_exact_mut(eta.len()));
        for (category, (values, slopes)) in rows.enumerate() {
            model.terms(eta, &constants, category, Order::First, &mut self.terms);
            values.copy_from_slice(self.terms.log_probability());
            exponentiate(values);
            for ((slope, value), in_log) in slopes.iter_mut().zip(&*values).zip(self.terms.slope(0))
            {
                *slope = value * in_log;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::models::Gpcm;
    use crate::simulate::Design;

    #[test]
    fn chances_and_their_slopes_are_those_of_the_model_far_into_the_tails() {
        const STEP: f64 = 1e-5;
        let (eta, mut chances) = ([-60.0, -2.0, 0.3, 4.0, 60.0], Chances::default());
        let graded = Design::block(10, 1).categories(4);
        for design in [Design::block(10, 1), graded.clone(), graded.model(Gpcm)] {
            let parameters = design.simulate(1).unwrap().parameters;
            chances.set(&parameters, 2, &eta);
            for (at, &eta) in eta.iter().enumerate() {
                for (category, chance) in parameters.probabilities_at(2, eta).enumerate() {
                    let log = |step: f64| parameters.log_probability(2, eta + step, category);
                    let slope = chances.slopes_of(category)[at] / chance;
                    assert_relative_eq!(chances.of(category)[at] / chance, 1.0, epsilon = 1e-10);
                    assert_relative_eq!(
                        slope,
                        (log(STEP) - log(-STEP)) / (2.0 * STEP),
                        epsilon = 1e-6
                    );
                }
            }
        }
    }
}
