//! Penalties that make loadings exactly zero.
//!
//! A fit minimises the mean negative log-likelihood plus `strength` times the sum of the items'
//! penalties. The strength, and which loadings are penalised at all, live outside the penalty.
//!
//! ```
//! use sparse_mirt::penalties::{L1, Penalty, Prenet};
//!
//! let mut row = [0.0; 3];
//! L1.prox(&[1.5, 0.3, -0.9], 0.5, &mut row);
//! assert_eq!(row, [1.0, 0.0, -0.4]); // everything shrinks
//! Prenet::new(1.0)?.prox(&[1.5, 0.3, -0.6], 0.5, &mut row);
//! assert_eq!(row, [1.5, 0.0, 0.0]); // the main loading does not
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod adaptive_l1;
mod elastic_net;
mod l1;
mod mcp;
mod prenet;

use std::fmt::Debug;

pub use adaptive_l1::AdaptiveL1;
pub use elastic_net::ElasticNet;
pub use l1::L1;
pub use mcp::Mcp;
pub use prenet::Prenet;

/// A penalty on one item's row of loadings. Loadings that are not penalised appear in it as 0.
///
/// [`value`](Self::value) and [`coordinate`](Self::coordinate) are all that a new penalty needs
/// to work with both optimizers, and on every path.
pub trait Penalty: Debug + Send + Sync {
    /// The penalty of a row.
    fn value(&self, row: &[f64]) -> f64;

    /// The x that minimises (x - `target`)^2 / 2 + `step` * `value`(`row` with x in place `k`).
    fn coordinate(&self, row: &[f64], k: usize, target: f64, step: f64) -> f64;

    /// Sets `row` to the minimiser of |`row` - `target`|^2 / 2 + `step` * `value`(`row`).
    ///
    /// The default is coordinate descent from `target`, which is exact for a sum over loadings.
    fn prox(&self, target: &[f64], step: f64, row: &mut [f64]) {
        row.copy_from_slice(target);
        descend(self, target, step, 0..target.len(), row);
    }

    /// The penalty for an item with these unpenalised loadings, if it depends on them.
    fn adapted(&self, _pilot: &[f64]) -> Option<Box<dyn Penalty>> {
        None
    }
}

/// Coordinate descent on the proximal problem, from `row` and in the order given.
fn descend<P: Penalty + ?Sized>(
    penalty: &P,
    target: &[f64],
    step: f64,
    order: impl Iterator<Item = usize> + Clone,
    row: &mut [f64],
) {
    for _ in 0..1000 {
        let mut moved = 0f64;
        for k in order.clone() {
            let value = penalty.coordinate(row, k, target[k], step);
            moved = moved.max((value - row[k]).abs());
            row[k] = value;
        }
        if moved < 1e-11 {
            break;
        }
    }
}

/// sign(`value`) max(|`value`| - `threshold`, 0): the building block of most penalties.
pub fn soft_threshold(value: f64, threshold: f64) -> f64 {
    if value.abs() > threshold {
        value - threshold.copysign(value)
    } else {
        0.0
    }
}
