//! Moments of one or two items under the model, exactly and for any number of traits.
//!
//! Two items see the traits only through their two etas. With each curve expanded in Hermite
//! polynomials, the expectation of a product is a power series in the etas' correlation.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::Parameters;
use crate::kernel::dot;
use crate::models::{Order, Terms};

const TERMS: usize = 48;
const POINTS: usize = 241;

/// The Hermite coefficients of a function of an item's standardised eta.
pub(super) type Series = [f64; TERMS];

/// Something about an item, and its derivatives in what the item's distribution depends on.
#[derive(Clone, Debug)]
pub(super) struct WithSlopes<T> {
    pub value: T,
    pub in_mean: T,
    pub in_variance: T,
    pub in_constants: Vec<T>,
}

#[derive(Clone, Debug)]
pub(super) struct ItemCurves {
    /// The probability of each category.
    pub shares: Vec<WithSlopes<f64>>,
    /// The mean and the variance of the item's score, which is the number of its category.
    pub mean: f64,
    pub variance: f64,
    /// The expected score given eta, less that mean.
    pub score: WithSlopes<Series>,
    /// The score's variance given eta.
    noise: Series,
}

#[derive(Clone, Debug)]
pub(super) struct Curves {
    pub items: Vec<ItemCurves>,
    /// The loadings times the covariance, and the loadings, both over the standard deviation of
    /// eta.
    scaled: (DMatrix<f64>, DMatrix<f64>),
}

impl<T> WithSlopes<T> {
    pub fn map<U>(&self, function: impl Fn(&T) -> U) -> WithSlopes<U> {
        let in_constants = self.in_constants.iter().map(&function).collect();
        WithSlopes {
            value: function(&self.value),
            in_mean: function(&self.in_mean),
            in_variance: function(&self.in_variance),
            in_constants,
        }
    }
}

impl Curves {
    pub fn new(parameters: &Parameters) -> Self {
        // An even grid, since Gauss-Hermite points are too far apart for steep items.
        let grid: Vec<f64> = (0..POINTS)
            .map(|at| 18.0 * (at as f64 / (POINTS - 1) as f64 - 0.5))
            .collect();
        let density: Vec<f64> = grid.iter().map(|z| (-z * z / 2.0).exp()).collect();
        let total: f64 = density.iter().sum();
        let mut basis = vec![
            vec![0.0; POINTS],
            density.iter().map(|density| density / total).collect(),
        ];
        for n in 1..TERMS {
            let next = |at: usize| {
                (grid[at] * basis[n][at] - (n as f64 - 1.0).sqrt() * basis[n - 1][at])
                    / (n as f64).sqrt()
            };
            basis.push((0..POINTS).map(next).collect());
        }
        let (means, sd) = (
            &parameters.loadings * &parameters.mean,
            parameters.eta_variances().map(f64::sqrt),
        );
        let of_item = |item: usize| {
            ItemCurves::new(
                parameters,
                item,
                &grid
                    .iter()
                    .map(|z| means[item] + sd[item] * z)
                    .collect::<Vec<_>>(),
                &basis[1..],
            )
        };
        let scaled = parameters
            .loadings
            .map_with_location(|item, _, a| a / sd[item].max(1e-12));
        Self {
            items: (0..parameters.n_items())
                .into_par_iter()
                .map(of_item)
                .collect(),
            scaled: (&scaled * &parameters.covariance, scaled),
        }
    }

    /// The function that gives E[f g] for a series of each of two items.
    pub fn expectation(&self, first: usize, second: usize) -> impl Fn(&Series, &Series) -> f64 {
        let correlation = self
            .scaled
            .0
            .row(first)
            .dot(&self.scaled.1.row(second))
            .clamp(-1.0, 1.0);
        move |f, g| {
            f.iter()
                .zip(g)
                .rev()
                .fold(0.0, |sum, (f, g)| sum * correlation + f * g)
        }
    }

    pub fn correlation(&self, first: usize, second: usize) -> f64 {
        let variances = self.items[first].variance.sqrt() * self.items[second].variance.sqrt();
        (self.covariance(first, second) / variances).clamp(-1.0, 1.0)
    }

    /// How much more the product of two items' errors varies because they are large for the same
    /// persons.
    pub fn noise_ratio(&self, first: usize, second: usize) -> f64 {
        /// Keeps items that are never both in doubt from dividing by zero.
        const LEAST: f64 = 0.05;
        let (own, other) = (&self.items[first].noise, &self.items[second].noise);
        (self.expectation(first, second)(own, other) / (own[0] * other[0])).max(LEAST)
    }

    /// The covariance of two items' scores.
    pub fn covariance(&self, first: usize, second: usize) -> f64 {
        self.expectation(first, second)(
            &self.items[first].score.value,
            &self.items[second].score.value,
        )
    }
}

impl ItemCurves {
    fn new(parameters: &Parameters, item: usize, eta: &[f64], basis: &[Vec<f64>]) -> Self {
        let (constants, mut terms) = (parameters.constants(item), Terms::default());
        let curve = |category: usize| {
            parameters.models[item].terms(eta, &constants, category, Order::Second, &mut terms);
            let value: Vec<f64> = terms
                .log_probability()
                .iter()
                .map(|log_p| log_p.exp())
                .collect();
            let slope = |v: usize| {
                value
                    .iter()
                    .zip(terms.slope(v))
                    .map(|(p, slope)| p * slope)
                    .collect::<Vec<f64>>()
            };
            let in_constant = |m| {
                if terms.span().contains(&m) {
                    slope(1 + m - terms.span().start)
                } else {
                    vec![0.0; POINTS]
                }
            };
            // By Price's theorem, the derivative in the variance is half the second in the mean.
            let in_variance = (0..POINTS)
                .map(|at| {
                    value[at] * (terms.slope(0)[at].powi(2) - terms.curvature(0, 0)[at]) / 2.0
                })
                .collect();
            WithSlopes {
                in_mean: slope(0),
                in_variance,
                in_constants: (0..constants.len()).map(in_constant).collect(),
                value,
            }
        };
        let curves: Vec<WithSlopes<Vec<f64>>> =
            (0..parameters.n_categories(item)).map(curve).collect();
        let shares: Vec<_> = curves
            .iter()
            .map(|curve| curve.map(|values| dot(values, &basis[0])))
            .collect();
        let moment = |power| {
            shares
                .iter()
                .zip(0..)
                .map(|(share, score)| share.value * f64::from(score).powi(power))
                .sum::<f64>()
        };

        let series = |part: &dyn Fn(&WithSlopes<Vec<f64>>) -> &Vec<f64>| -> Series {
            let mut score = vec![0.0; POINTS];
            curves.iter().zip(0..).for_each(|(curve, m)| {
                crate::kernel::small::add_scaled(&mut score, f64::from(m), part(curve))
            });
            std::array::from_fn(|n| dot(&score, &basis[n]))
        };
        let mut score = WithSlopes {
            value: series(&|curve| &curve.value),
            in_mean: series(&|curve| &curve.in_mean),
            in_variance: series(&|curve| &curve.in_variance),
            in_constants: (0..constants.len())
                .map(|m| series(&|curve| &curve.in_constants[m]))
                .collect(),
        };
        score.value[0] = 0.0;
        let noise_at = |at: usize| {
            let chances = || curves.iter().map(|curve| curve.value[at]).zip(0..);
            let moment = |power| {
                chances()
                    .map(|(p, m)| p * f64::from(m).powi(power))
                    .sum::<f64>()
            };
            moment(2) - moment(1).powi(2)
        };
        let noise: Vec<f64> = (0..POINTS).map(noise_at).collect();
        Self {
            mean: moment(1),
            variance: (moment(2) - moment(1).powi(2)).max(1e-300),
            shares,
            score,
            noise: std::array::from_fn(|n| dot(&noise, &basis[n])),
        }
    }
}
