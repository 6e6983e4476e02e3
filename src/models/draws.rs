//! Random persons and answers.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Parameters;
use crate::kernel::Stream;
use crate::kernel::linalg::spectral;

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
    pub(crate) fn draw_code(&self, item: usize, eta: f64, mut uniform: f64) -> i32 {
        let (codes, intercepts) = (self.items()[item].codes(), &self.intercepts[item]);
        if self.models[item].is_cumulative_logit() {
            let noise = (uniform / (1.0 - uniform)).ln();
            return codes[intercepts
                .iter()
                .filter(|&&b| eta + b + noise > 0.0)
                .count()];
        }
        let passed = self.probabilities_at(item, eta).take_while(|probability| {
            uniform -= probability;
            uniform >= 0.0
        });
        codes[passed.count().min(intercepts.len())]
    }
}
