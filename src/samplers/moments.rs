//! The persons' posterior moments, summed by group.

use nalgebra::{DMatrix, DVector};

use crate::Parameters;
use crate::data::Background;
use crate::kernel::small::{add_scaled, packed};

/// Keeps a variance above zero when all persons are alike.
const JITTER: f64 = 1e-12;

#[derive(Clone, Debug)]
pub(crate) struct Moments {
    pub(super) traits: usize,
    pub(super) terms: usize,
    /// For each group, the lower triangle of x x' for x = (1, theta), and then each trait times
    /// each covariate.
    pub(super) sums: Vec<f64>,
}

impl Moments {
    pub fn zeros(of: &Parameters) -> Self {
        let mut moments = Self {
            traits: of.n_traits(),
            terms: of.n_terms(),
            sums: Vec::new(),
        };
        moments.sums.resize(of.n_groups() * moments.width(), 0.0);
        moments
    }

    /// Of one population, from its lower triangle.
    pub fn of_one(triangle: Vec<f64>, traits: usize) -> Self {
        Self {
            traits,
            terms: 0,
            sums: triangle,
        }
    }

    fn width(&self) -> usize {
        packed(self.traits + 1, 0) + self.traits * self.terms
    }

    /// Adds one person's lower triangle.
    #[inline]
    pub(super) fn add(&mut self, background: Background, weight: f64, own: &[f64]) {
        let first = background.group * self.width();
        let (triangle, products) = self.sums[first..].split_at_mut(own.len());
        add_scaled(triangle, weight, own);
        if self.terms > 0 {
            for (k, products) in products
                .chunks_exact_mut(self.terms)
                .take(self.traits)
                .enumerate()
            {
                add_scaled(
                    products,
                    weight * own[packed(k + 1, 0)],
                    background.covariates,
                );
            }
        }
    }

    /// The mean and covariance of a group's traits.
    pub fn mean_and_covariance(&self, group: usize) -> (DVector<f64>, DMatrix<f64>) {
        let (size, sums) = (self.traits, &self.sums[group * self.width()..]);
        let mean = DVector::from_fn(size, |k, _| sums[packed(k + 1, 0)] / sums[0]);
        let second = DMatrix::from_fn(size, size, |k, l| {
            sums[packed(k.max(l) + 1, k.min(l) + 1)] / sums[0]
        });
        let covariance =
            &second - &mean * mean.transpose() + DMatrix::identity(size, size) * JITTER;
        (mean, covariance)
    }

    /// A group's mean products, with a row for each covariate and a column for each trait.
    pub fn products(&self, group: usize) -> DMatrix<f64> {
        let sums = &self.sums[group * self.width()..][..self.width()];
        let products = &sums[packed(self.traits + 1, 0)..];
        DMatrix::from_column_slice(self.terms, self.traits, products) / sums[0]
    }
}
