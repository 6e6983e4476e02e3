//! Refines a sketch by the likelihood of a normal factor model of the items' scores.
//!
//! The likelihood of all the scores is that of the others, which an item's parameters do not
//! touch, times that of its own given them. So an item's best loadings are its regression on the
//! trait estimates from the other items. That judges a move to another trait exactly.

use nalgebra::{DMatrix, DVector};

use super::sketch::{MOST_COMMUNALITY, MOST_SWEEPS, RIDGE, SETTLED, best_row};
use super::{Correlations, Dense, Sketch, Terms};
use crate::kernel::linalg::{definite_inverse, keep_definite, standardise};
use crate::kernel::project;
use crate::kernel::small::{add_scaled, inner};
use crate::optimizers::Local;

/// No eigenvalue of the traits' correlations falls below this, so that they can be inverted.
const LEAST_EIGENVALUE: f64 = 0.01;

/// The model of the standardised scores. A loading here is the latent one times the item's
/// fidelity.
struct Model<'a> {
    correlations: &'a Correlations,
    /// A column for each item.
    loadings: DMatrix<f64>,
    /// The variance of each score that the traits leave.
    uniquenesses: Vec<f64>,
    correlation: DMatrix<f64>,
}

/// The persons' trait estimates from some of the items, summed up.
struct Estimates {
    /// Each item's loadings over its uniqueness, times its fidelity, in padded columns.
    item_weights: DMatrix<f32>,
    /// Their covariance over persons.
    spread: DMatrix<f64>,
    /// The covariance of their errors.
    uncertainty: DMatrix<f64>,
    buffer: Vec<f32>,
}

pub(super) fn refine(sketch: Sketch, correlations: &Correlations, terms: Terms) -> Sketch {
    let mut model = Model::new(&sketch, correlations);
    let mut estimates = model.estimates().0;
    let mut paid = 0.0;
    for _ in 0..MOST_SWEEPS {
        let before = model.loadings.clone();
        paid = correlations
            .order
            .iter()
            .map(|&item| model.update_item(item, &mut estimates, terms))
            .sum();
        let turned = if terms.correlated {
            model.update_traits(&estimates)
        } else {
            0.0
        };
        estimates = model.estimates().0;
        if (&model.loadings - before).amax().max(turned) < SETTLED {
            break;
        }
    }
    let loadings = model
        .loadings
        .transpose()
        .map_with_location(|item, _, a| a / correlations.fidelity[item]);
    let cost = model.deviance(&estimates) + paid + RIDGE * model.loadings.norm_squared();
    Sketch {
        loadings,
        correlation: model.correlation,
        cost,
    }
}

/// About how far a dense model's log-likelihood lies above that of independent items.
pub fn dense_gain(dense: &Dense, correlations: &Correlations) -> f64 {
    /// From the least-squares loadings, these steps of EM come within a percent of the gain.
    const STEPS: usize = 4;
    let mut model = Model::new(&Sketch::independent(dense.loadings.clone()), correlations);
    for _ in 0..STEPS {
        let (estimates, with_items) = model.estimates();
        model.loadings =
            definite_inverse(&(estimates.spread + estimates.uncertainty)).0 * &with_items;
        for item in 0..correlations.items {
            let explained = model.loadings.column(item).dot(&with_items.column(item));
            model.set_uniqueness(item, 1.0 - explained);
        }
    }
    let independent = correlations.persons_per_pair * correlations.items as f64;
    (independent - model.deviance(&model.estimates().0)) / 2.0
}

impl<'a> Model<'a> {
    fn new(sketch: &Sketch, correlations: &'a Correlations) -> Self {
        let loadings = sketch
            .loadings
            .transpose()
            .map_with_location(|_, item, a| a * correlations.fidelity[item]);
        let explained = (&sketch.correlation * &loadings)
            .component_mul(&loadings)
            .row_sum();
        let correlation = keep_definite(sketch.correlation.clone(), LEAST_EIGENVALUE);
        let mut model = Self {
            correlations,
            loadings,
            uniquenesses: vec![1.0; correlations.items],
            correlation,
        };
        for (item, explained) in explained.iter().enumerate() {
            model.set_uniqueness(item, 1.0 - explained);
        }
        model
    }

    fn set_uniqueness(&mut self, item: usize, value: f64) {
        let least = 1.0 - MOST_COMMUNALITY * self.correlations.fidelity[item].powi(2).min(1.0);
        self.uniquenesses[item] = value.max(least);
    }

    fn row(&self, item: usize) -> &[f64] {
        let traits = self.loadings.nrows();
        &self.loadings.as_slice()[item * traits..][..traits]
    }

    /// The estimates from all the items, and their covariances with each item's score.
    fn estimates(&self) -> (Estimates, DMatrix<f64>) {
        let (traits, items) = self.loadings.shape();
        let weights = self
            .loadings
            .map_with_location(|_, item, a| a / self.uniquenesses[item])
            .transpose();
        let precision = definite_inverse(&self.correlation).0 + &self.loadings * &weights;
        let with_fidelity =
            weights.map_with_location(|item, _, a| a * self.correlations.fidelity[item]);
        let mut estimates = Estimates {
            item_weights: self.correlations.padded(&with_fidelity),
            spread: DMatrix::zeros(traits, traits),
            uncertainty: definite_inverse(&precision).0,
            buffer: vec![0.0; self.correlations.stride],
        };
        let mut with_sums = DMatrix::zeros(traits, items);
        for (item, column) in with_sums
            .as_mut_slice()
            .chunks_exact_mut(traits)
            .enumerate()
        {
            self.covary_with_sums(item, &mut estimates, column);
        }
        let with_items = &estimates.uncertainty * with_sums;
        estimates.spread = (&with_items * weights * &estimates.uncertainty).symmetric_part();
        (estimates, with_items)
    }

    /// Sets `out` to the covariances of an item's score with the weighted sums of all the scores.
    fn covary_with_sums(&self, item: usize, estimates: &mut Estimates, out: &mut [f64]) {
        self.correlations.plain_row(item, &mut estimates.buffer);
        out.fill(0.0);
        project(estimates.item_weights.as_slice(), &estimates.buffer, out);
        for (out, loading) in out.iter_mut().zip(self.row(item)) {
            *out = *out * self.correlations.fidelity[item] + loading / self.uniquenesses[item];
        }
    }

    /// Gives an item its best loadings, and returns the price that it pays for them.
    fn update_item(&mut self, item: usize, estimates: &mut Estimates, terms: Terms) -> f64 {
        let traits = self.loadings.nrows();
        let mut with_sums = vec![0.0; traits];
        self.covary_with_sums(item, estimates, &mut with_sums);
        let mut with_item = multiply(&estimates.uncertainty, &with_sums);
        estimates.absorb(self.row(item), -self.uniquenesses[item], &mut with_item);

        // The deviance is the log of the variance left, which this bounds from above.
        let left = estimates
            .variance_left(self.row(item), &with_item)
            .max(self.uniquenesses[item]);
        let precision = self.correlations.persons_per_pair / left;
        let local = Local {
            at: vec![0.0; traits],
            gradient: with_item.iter().map(|value| precision * value).collect(),
            curvature: estimates
                .spread
                .iter()
                .map(|value| precision * value)
                .collect(),
        };
        let (row, paid) = best_row(&local, terms.pattern.row(item), terms.price);
        let unsure = inner(&row, &multiply(&estimates.uncertainty, &row));
        self.set_uniqueness(item, estimates.variance_left(&row, &with_item) - unsure);

        estimates.absorb(&row, self.uniquenesses[item], &mut with_item);
        let weight = self.correlations.fidelity[item] / self.uniquenesses[item];
        for (k, &loading) in row.iter().enumerate() {
            self.loadings[(k, item)] = loading;
            estimates.item_weights[(item, k)] = (weight * loading) as f32;
        }
        paid
    }

    /// One step of EM on the traits' covariance, with their scale folded into the items. Returns
    /// its size.
    fn update_traits(&mut self, estimates: &Estimates) -> f64 {
        let mut covariance = &estimates.spread + &estimates.uncertainty;
        // Correlations from different persons can make a variance come out negative.
        covariance.set_diagonal(
            &covariance
                .diagonal()
                .map(|variance| variance.max(LEAST_EIGENVALUE)),
        );
        let (sd, correlation): (DVector<f64>, _) = standardise(&covariance);
        for mut column in self.loadings.column_iter_mut() {
            column.component_mul_assign(&sd);
        }
        let next = keep_definite(correlation, LEAST_EIGENVALUE);
        let size = (&next - &self.correlation).amax();
        self.correlation = next;
        size
    }

    /// Minus twice the log-likelihood, without its constant.
    fn deviance(&self, estimates: &Estimates) -> f64 {
        let (precision, log_uncertainty) = definite_inverse(&estimates.uncertainty);
        let own: f64 = self
            .uniquenesses
            .iter()
            .map(|variance| variance.ln() + variance.recip())
            .sum();
        let shared = definite_inverse(&self.correlation).1
            - log_uncertainty
            - precision.dot(&estimates.spread);
        self.correlations.persons_per_pair * (own + shared)
    }
}

impl Estimates {
    /// The variance of a score less its prediction, given its covariances with the estimates.
    fn variance_left(&self, loadings: &[f64], with_item: &[f64]) -> f64 {
        1.0 - 2.0 * inner(loadings, with_item) + inner(loadings, &multiply(&self.spread, loadings))
    }

    /// Takes in an item, as a Kalman filter does, and updates its covariances with the estimates.
    ///
    /// With its uniqueness negated, that takes the item out again.
    fn absorb(&mut self, loadings: &[f64], uniqueness: f64, with_item: &mut [f64]) {
        let traits = loadings.len();
        let unsure = multiply(&self.uncertainty, loadings);
        let variance = uniqueness + inner(loadings, &unsure);
        let gain: Vec<f64> = unsure.iter().map(|value| value / variance).collect();
        // Each estimate moves by its gain times the surprise: the score less its prediction.
        let mut with_surprise = with_item.to_vec();
        add_scaled(&mut with_surprise, -1.0, &multiply(&self.spread, loadings));
        let surprise_with_item = 1.0 - inner(loadings, with_item);
        let surprise_variance = surprise_with_item - inner(loadings, &with_surprise);
        add_scaled(&mut with_surprise, surprise_variance / 2.0, &gain);
        for (k, column) in self
            .spread
            .as_mut_slice()
            .chunks_exact_mut(traits)
            .enumerate()
        {
            add_scaled(column, gain[k], &with_surprise);
            add_scaled(column, with_surprise[k], &gain);
        }
        for (k, column) in self
            .uncertainty
            .as_mut_slice()
            .chunks_exact_mut(traits)
            .enumerate()
        {
            add_scaled(column, -unsure[k], &gain);
        }
        add_scaled(with_item, surprise_with_item, &gain);
    }
}

fn multiply(symmetric: &DMatrix<f64>, vector: &[f64]) -> Vec<f64> {
    symmetric
        .as_slice()
        .chunks_exact(vector.len())
        .map(|column| inner(column, vector))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::{Entry, Pattern};
    use crate::simulate::Design;

    /// The textbook form, with the whole matrix of the items.
    fn slow_deviance(model: &Model) -> f64 {
        let (correlations, fidelity) = (model.correlations, &model.correlations.fidelity);
        let observed = DMatrix::from_fn(correlations.items, correlations.items, |item, other| {
            let (weights, weighted) = correlations.row(item);
            let latent = f64::from(weighted[other] / weights[other]);
            if item == other {
                1.0
            } else {
                latent * fidelity[item] * fidelity[other]
            }
        });
        let implied = model.loadings.transpose() * &model.correlation * &model.loadings
            + DMatrix::from_diagonal(&DVector::from_column_slice(&model.uniquenesses));
        let trace = (implied.clone().try_inverse().unwrap() * observed).trace();
        correlations.persons_per_pair * (implied.determinant().ln() + trace)
    }

    #[test]
    fn updating_one_item_at_a_time_keeps_the_deviance_exact_and_lowers_it() {
        let data = Design::block(500, 3)
            .items_per_trait(5, 1)
            .categories(4)
            .simulate(1)
            .unwrap();
        let correlations = Correlations::new(&data.responses, data.responses.effective_weights());
        let start = DMatrix::from_fn(15, 3, |item, k| 0.5 * f64::from(item % 3 == k));
        let pattern = Pattern::build(15, 3, |_, _| Entry::Penalised);
        let terms = Terms {
            pattern: &pattern,
            correlated: true,
            price: f64::MAX,
        };
        let mut model = Model::new(&Sketch::independent(start), &correlations);
        let mut estimates = model.estimates().0;
        let first = slow_deviance(&model);
        for item in 0..15 {
            model.update_item(item, &mut estimates, terms);
            assert!((model.deviance(&estimates) - slow_deviance(&model)).abs() < 0.01);
        }
        assert!(slow_deviance(&model) < first - 100.0);
    }
}
