//! Random persons and answers.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Parameters;
use crate::Responses;
use crate::kernel::linalg::spectral;
use crate::kernel::small::inner;
use crate::kernel::{Stream, stream};

impl Parameters {
    /// A row of trait values for each person.
    pub(crate) fn draw_traits(&self, persons: usize, rng: &mut Stream) -> DMatrix<f64> {
        self.place_traits(DMatrix::from_fn(persons, self.n_traits(), |_, _| {
            rng.sample(StandardNormal)
        }))
    }

    /// Moves rows of standard normal values to the traits' distribution.
    pub(crate) fn place_traits(&self, mut traits: DMatrix<f64>) -> DMatrix<f64> {
        /// Rows in one product, so that a large matrix is never held twice.
        const BATCH: usize = 4096;
        let root = spectral(&self.covariance, f64::sqrt);
        for first in (0..traits.nrows()).step_by(BATCH) {
            let mut rows = traits.rows_mut(first, BATCH.min(traits.nrows() - first));
            let placed = rows.clone_owned() * &root;
            rows.copy_from(&placed);
        }
        for (mut column, &mean) in traits.column_iter_mut().zip(&self.mean) {
            column.add_scalar_mut(mean);
        }
        traits
    }

    /// The code that a uniform number picks for an item.
    pub(crate) fn draw_code(&self, item: usize, eta: f64, uniform: f64) -> i32 {
        self.items()[item].codes()[self.draw_category(item, eta, uniform)]
    }

    fn draw_category(&self, item: usize, eta: f64, mut uniform: f64) -> usize {
        let intercepts = &self.intercepts[item];
        if self.models[item].is_cumulative_logit() {
            let noise = (uniform / (1.0 - uniform)).ln();
            return intercepts
                .iter()
                .filter(|&&b| eta + b + noise > 0.0)
                .count();
        }
        let passed = self.probabilities_at(item, eta).take_while(|probability| {
            uniform -= probability;
            uniform >= 0.0
        });
        passed.count().min(intercepts.len())
    }

    /// New persons of this one population, who have the gaps of persons in `like`. That has these
    /// items' cells.
    pub(crate) fn replica(&self, like: &Responses, persons: usize) -> Responses {
        let mut rng = stream(0, 0);
        let traits = self.draw_traits(persons, &mut rng).transpose();
        let slopes = self.loadings.transpose();
        let rows: Vec<usize> = (0..persons)
            .map(|person| person * like.n_persons() / persons)
            .collect();
        like.rows_only(&rows).redrawn(|person, item| {
            let eta = inner(
                slopes.column(item).as_slice(),
                traits.column(person).as_slice(),
            );
            self.draw_category(item, eta, rng.random())
        })
    }
}
