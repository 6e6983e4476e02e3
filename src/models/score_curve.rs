//! An item's expected score as a table over its eta.

use super::Parameters;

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

/// The knots in SDs, each with the normal mass around it.
fn normal_knots() -> impl Iterator<Item = (f64, f64)> {
    let knots = (-KNOTS..=KNOTS).map(|knot| f64::from(knot) * STEP);
    knots.map(|z| {
        (
            z,
            STEP * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt(),
        )
    })
}

impl ScoreCurve {
    /// For an item whose categories have these scores, in the model's own population.
    pub fn new(parameters: &Parameters, item: usize, scores: &[f64]) -> Self {
        let slopes = parameters.loadings.row(item);
        let centre = (slopes * &parameters.mean)[0];
        let sd = (slopes * &parameters.covariance)
            .dot(&slopes)
            .max(f64::EPSILON)
            .sqrt();
        let mut values = Vec::new();
        let mut error_variance = 0.0;
        for (z, mass) in normal_knots() {
            let mut mean = 0.0;
            let mut square = 0.0;
            for (chance, score) in parameters
                .probabilities_at(item, centre + sd * z)
                .zip(scores)
            {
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
        let noise: Vec<(f64, f64)> = normal_knots().collect();
        let value = |knot: i32| {
            let eta = self.centre + f64::from(knot) * self.step;
            noise
                .iter()
                .map(|(z, mass)| mass * self.at(eta + sd * z))
                .sum()
        };
        Self {
            values: (-KNOTS..=KNOTS).map(value).collect(),
            ..*self
        }
    }
}
