//! Tells the responses that were fitted from any others, without keeping them.

use super::{Background, Responses};
use crate::kernel::mix;

/// Rounding moves a sum by far less than this share, and one changed answer among millions by more.
const ROUNDING: f64 = 1e-11;

/// It is the same however the rows are ordered, and whether equal rows are repeated or counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fingerprint {
    /// Weighted sums of two random numbers for each row.
    sums: [f64; 2],
    has_sampling_weights: bool,
}

impl Fingerprint {
    /// Responses compare only if they are cells of the same catalogue.
    pub fn of(responses: &Responses) -> Self {
        let tags: Vec<u64> = (0..responses.catalogue.n_cells() as u64)
            .map(|cell| mix(0, cell))
            .collect();
        let mut sums = [0.0; 2];
        for (person, (cells, weight)) in responses.rows().enumerate() {
            if cells.is_empty() {
                continue;
            }
            let Background { group, covariates } = responses.background(person);
            let of_background = covariates
                .iter()
                .fold(group as u64, |tag, x| mix(tag, x.to_bits()));
            let tag = cells.iter().fold(of_background, |sum, &cell| {
                sum.wrapping_add(tags[cell as usize])
            });
            for (sum, index) in sums.iter_mut().zip(0..) {
                *sum += weight * mix(tag, index) as f64;
            }
        }
        Self {
            sums,
            has_sampling_weights: responses.has_sampling_weights(),
        }
    }

    pub fn matches(self, other: Self) -> bool {
        let agree = self
            .sums
            .iter()
            .zip(other.sums)
            .all(|(own, other)| (own - other).abs() <= ROUNDING * own);
        agree && self.has_sampling_weights == other.has_sampling_weights
    }
}
