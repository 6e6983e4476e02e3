//! One person's scores, at the nodes of their posterior.

use nalgebra::DMatrix;

use crate::kernel::{centred_products, subtract_products};
use crate::samplers::Posterior;

#[derive(Debug, Default)]
pub(super) struct Scores {
    pub weights: Vec<f64>,
    roots: Vec<f64>,
    /// The nodes trait by trait, and then a row of ones.
    pub nodes: Vec<f64>,
    /// The person's slots in rising order, and their marginal score in each.
    pub places: Vec<usize>,
    pub means: Vec<f64>,
    /// For each slot, its centred score at the nodes times their root weights.
    centred: Vec<f32>,
    scratch: Vec<f32>,
}

impl Scores {
    pub fn begin(&mut self, posterior: &dyn Posterior) {
        posterior.weights(&mut self.weights);
        posterior.nodes(&mut self.nodes);
        self.nodes
            .resize(self.nodes.len() + self.weights.len(), 1.0);
        self.roots.clear();
        self.roots
            .extend(self.weights.iter().map(|weight| weight.sqrt()));
        self.places.clear();
        self.means.clear();
        self.centred.clear();
    }

    /// A trait at the nodes. The row after the last trait has ones.
    pub fn row(&self, k: usize) -> &[f64] {
        &self.nodes[k * self.weights.len()..][..self.weights.len()]
    }

    /// Adds a slot whose score is `values` times a row of the nodes.
    pub fn push(&mut self, place: usize, values: &[f64], row: usize) {
        let (count, first) = (self.weights.len(), self.centred.len());
        self.centred.resize(first + count, 0.0);
        let factors = [values, &self.nodes[row * count..][..count]];
        let mean = centred_products(factors, &self.roots, &mut self.centred[first..]);
        self.places.push(place);
        self.means.push(mean);
    }

    /// Takes `weight` times the scores' posterior covariance from a lower triangle.
    pub fn subtract_variance(&mut self, weight: f64, sum: &mut DMatrix<f64>) {
        let stride = sum.nrows();
        let target = (sum.as_mut_slice(), stride);
        subtract_products(
            &self.centred,
            &self.places,
            weight,
            target,
            &mut self.scratch,
        );
    }
}
