//! An item's expected score as a table over its eta.

use std::sync::LazyLock;

use super::{Chances, Parameters};

/// Knots on each side of the mean, and their distance in SDs of eta. Straight lines between them
/// are within 0.002 of an item with a slope of 3.
const KNOTS: i32 = 50;
const STEP: f64 = 0.1;

#[derive(Clone, Debug)]
pub(crate) struct ScoreCurve {
    /// The mean of eta, and the distance between knots.
    centre: f64,
    step: f64,
    values: Vec<f64>,
    /// The variance of the score given eta, averaged over the population.
    pub error_variance: f64,
}

/// In SDs.
fn knots() -> impl Iterator<Item = f64> {
    (-KNOTS..=KNOTS).map(|knot| f64::from(knot) * STEP)
}

/// The normal mass around each knot.
static MASSES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let mass = |z: f64| STEP * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    knots().map(mass).collect()
});

impl ScoreCurve {
    /// For an item whose categories have these scores, in the model's own population.
    pub fn new(parameters: &Parameters, item: usize, scores: &[f64]) -> Self {
        let slopes = parameters.loadings.row(item);
        let centre = (slopes * &parameters.mean)[0];
        let sd = (slopes * &parameters.covariance)
            .dot(&slopes)
            .max(f64::EPSILON)
            .sqrt();
        let etas: Vec<f64> = knots().map(|z| centre + sd * z).collect();
        let mut chances = Chances::default();
        chances.set(parameters, item, &etas);
        let mut values = Vec::new();
        let mut error_variance = 0.0;
        for (knot, &mass) in MASSES.iter().enumerate() {
            let mut mean = 0.0;
            let mut square = 0.0;
            for (category, score) in (0..parameters.n_categories(item)).zip(scores) {
                let chance = chances.of(category)[knot];
                mean += chance * score;
                square += chance * score * score;
            }
            values.push(mean);
            error_variance += mass * (square - mean * mean);
        }
        Self {
            centre,
            step: sd * STEP,
            values,
            error_variance,
        }
    }

    /// For each item, with the numbers of its categories as their scores.
    pub fn of_categories(parameters: &Parameters) -> Vec<Self> {
        let scores: Vec<f64> = (0..crate::limits::CATEGORIES)
            .map(|score| score as f64)
            .collect();
        let curve = |item: usize| Self::new(parameters, item, &scores);
        (0..parameters.n_items()).map(curve).collect()
    }

    pub fn centre(&self) -> f64 {
        self.centre
    }

    /// Past the last knots it is level.
    pub fn at(&self, eta: f64) -> f64 {
        let last = self.values.len() - 1;
        let place = ((eta - self.centre) / self.step + f64::from(KNOTS)).clamp(0.0, last as f64);
        let below = (place as usize).min(last - 1);
        self.values[below] + (place - below as f64) * (self.values[below + 1] - self.values[below])
    }

    /// The curve that is left when eta has a further normal part with this SD, which is not known.
    pub fn blurred(&self, sd: f64) -> Self {
        let value = |knot: i32| {
            let eta = self.centre + f64::from(knot) * self.step;
            knots()
                .zip(&*MASSES)
                .map(|(z, mass)| mass * self.at(eta + sd * z))
                .sum()
        };
        Self {
            values: (-KNOTS..=KNOTS).map(value).collect(),
            ..*self
        }
    }
}
