//! Adaptive importance sampling.

use super::{Points, Sampler};
use crate::Result;

/// Quasi-random points around each person's posterior, with self-normalised weights.
///
/// Each person gets their own shift of the points, so the errors average out over persons and a
/// few dozen points are enough even for many traits. The default starts with 16 and quadruples
/// them, up to 1,024, while that still moves the estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Importance {
    fixed: Option<usize>,
}

impl Importance {
    /// Always this many points, rounded up to a power of two of at least 16.
    pub fn new(points: usize) -> Self {
        Self {
            fixed: Some(points),
        }
    }
}

impl<M: ?Sized> Sampler<M> for Importance {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        let counts = self.fixed.as_slice();
        let counts = if counts.is_empty() {
            &[16, 64, 256, 1024]
        } else {
            counts
        };
        counts
            .get(level)
            .map(|&count| Points::quasi_random(traits, count))
            .transpose()
    }
}
