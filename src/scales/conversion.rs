//! From sum scores to trait scores.

use nalgebra::DVector;

use super::scale::Scale;
use crate::Result;
use crate::error::check_limit;
use crate::limits;
use crate::scoring::{Span, SumChances, Summand};

/// What one sum score says about a scale's [main trait](Scale::main_trait).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SumScore {
    /// The sum of the codes, with reversed items turned.
    pub sum: i64,
    /// The trait's mean among the persons with this sum.
    pub estimate: f64,
    /// Its standard deviation among them.
    pub standard_error: f64,
    /// Their share of the population, under the model.
    pub share: f64,
    /// The percentage of the population below this sum, with half of those who have it.
    pub percentile: f64,
}

impl Scale {
    /// The table that converts its sum scores to trait scores, from the lowest sum up.
    ///
    /// # Errors
    ///
    /// If the sums span more than [`limits::SUMS`].
    pub fn conversion(&self) -> Result<Vec<SumScore>> {
        let (model, k) = (&*self.model, self.main_trait);
        let (steps, lowest): (Vec<Vec<i64>>, Vec<i64>) =
            self.items.iter().map(|item| self.steps(item)).unzip();
        let range: i64 = steps.iter().filter_map(|steps| steps.iter().max()).sum();
        check_limit("sum scores", range as usize, limits::SUMS)?;

        let indices = self.indices();
        let span = Span::new(&model.loadings.select_rows(&indices), &model.covariance);
        let summand = |(item, steps): (usize, Vec<i64>)| Summand {
            chances: span.chances(model, item),
            scores: steps.into_iter().map(|step| step as usize).collect(),
        };
        let summands: Vec<Summand> = indices.into_iter().zip(steps).map(summand).collect();
        let joint = SumChances::new(&span.weights).plus(&summands).0;
        let values = span.values(&DVector::from_fn(model.n_traits(), |l, _| {
            f64::from(l == k)
        }));
        let unseen = (model.covariance[(k, k)] - span.variance_of_trait(k)).max(0.0);

        let mut rows = Vec::new();
        let mut below = 0.0;
        for (sum, chances) in (lowest.iter().sum()..).zip(joint.column_iter()) {
            let share = chances.sum();
            if share < f64::MIN_POSITIVE {
                continue;
            }
            let mean = chances.dot(&values) / share;
            let variance = chances.dot(&values.map(|value| (value - mean).powi(2))) / share;
            rows.push(SumScore {
                sum,
                estimate: model.mean[k] + mean,
                standard_error: (variance + unseen).sqrt(),
                share,
                percentile: 100.0 * (below + share / 2.0),
            });
            below += share;
        }
        Ok(rows)
    }
}
