//! The spread of the persons' weighted scores.

use nalgebra::DMatrix;

use crate::kernel::linalg::add_outer;

/// The summed outer products of the persons' weighted scores: the filling of the sandwich.
pub(super) struct Spread {
    /// Its lower triangle.
    sum: DMatrix<f64>,
    /// Scores that wait for one matrix product, a column for each person.
    waiting: Vec<f64>,
}

impl Spread {
    const BATCH: usize = 128;

    pub fn new(parameters: usize) -> Self {
        Self {
            sum: DMatrix::zeros(parameters, parameters),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, places: &[usize], scores: &[f64], weight: f64) {
        let first = self.waiting.len();
        self.waiting.resize(first + self.sum.nrows(), 0.0);
        for (place, score) in places.iter().zip(scores) {
            self.waiting[first + place] = weight * score;
        }
        if self.waiting.len() == Self::BATCH * self.sum.nrows() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let (size, scores) = (self.sum.nrows(), std::mem::take(&mut self.waiting));
        if !scores.is_empty() {
            add_outer(
                &mut self.sum,
                0,
                1.0,
                &DMatrix::from_vec(size, scores.len() / size, scores),
            );
        }
    }

    pub fn finish(mut self) -> DMatrix<f64> {
        self.flush();
        self.sum.fill_upper_triangle_with_lower_triangle();
        self.sum
    }
}
