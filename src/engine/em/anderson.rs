//! Anderson acceleration of a fixed-point iteration.

use std::collections::VecDeque;

use crate::kernel::dot;
use crate::kernel::small::{Factor, add_scaled, difference};

/// Past steps that are combined.
const MEMORY: usize = 8;

#[derive(Debug)]
pub(super) struct Anderson {
    /// The weight of each coordinate's residual.
    scales: Vec<f64>,
    /// The last image and its scaled residual.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// Differences between successive ones.
    history: VecDeque<(Vec<f64>, Vec<f64>)>,
}

impl Anderson {
    pub fn new(scales: Vec<f64>) -> Self {
        Self {
            scales,
            last: None,
            history: VecDeque::new(),
        }
    }

    pub fn forget(&mut self) {
        self.last = None;
        self.history.clear();
    }

    /// Half the squared, scaled distance between two points.
    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        a.iter()
            .zip(b)
            .zip(&self.scales)
            .map(|((a, b), scale)| ((a - b) * scale).powi(2) / 2.0)
            .sum()
    }

    /// The combination of this and past images whose residual is least, once there is a past.
    pub fn extrapolate(&mut self, point: &[f64], image: &[f64]) -> Option<Vec<f64>> {
        let residual: Vec<f64> = difference(image, point)
            .iter()
            .zip(&self.scales)
            .map(|(step, scale)| step * scale)
            .collect();
        let (last_image, last_residual) = self.last.replace((image.to_vec(), residual.clone()))?;
        self.history.truncate(MEMORY - 1);
        self.history.push_front((
            difference(image, &last_image),
            difference(&residual, &last_residual),
        ));

        let size = self.history.len();
        let mut normal: Vec<f64> = (0..size * size)
            .map(|at| dot(&self.history[at / size].1, &self.history[at % size].1))
            .collect();
        normal
            .iter_mut()
            .step_by(size + 1)
            .for_each(|diagonal| *diagonal *= 1.0 + 1e-6);
        let mut weights: Vec<f64> = self
            .history
            .iter()
            .map(|(_, change)| dot(change, &residual))
            .collect();
        let mut factor = Factor::new(size);
        factor.set(&normal).ok()?;
        factor.solve(&mut weights);
        let mut next = image.to_vec();
        self.history
            .iter()
            .zip(weights)
            .for_each(|((change, _), weight)| add_scaled(&mut next, -weight, change));
        Some(next)
    }
}
