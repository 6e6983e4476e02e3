//! Solvers for one item's penalised regression: the M-step of every fit.
//!
//! Newton's method turns an item's likelihood into a small [`Quadratic`] in its penalised loadings,
//! with everything else profiled out. An [`Optimizer`] minimises that plus the penalty. So each
//! optimizer works with every model, sampler and penalty.
//!
//! ```
//! use sparse_mirt::nalgebra::DMatrix;
//! use sparse_mirt::optimizers::{CoordinateDescent, Optimizer, ProximalGradient, Quadratic};
//! use sparse_mirt::penalties::L1;
//!
//! let problem = Quadratic::new(&DMatrix::from_row_slice(2, 2, &[2.0, 1.0, 1.0, 2.0]), &[3.0, 1.2])?;
//! let (mut first, mut second) = ([0.0; 2], [0.0; 2]);
//! CoordinateDescent::default().minimise(&problem, &L1, 1.0, &mut first);
//! ProximalGradient::default().minimise(&problem, &L1, 1.0, &mut second);
//! assert_eq!(first, [1.0, 0.0]);
//! assert!((second[0] - 1.0).abs() < 1e-6 && second[1] == 0.0);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod coordinate_descent;
mod local;
mod proximal_gradient;
mod quadratic;
mod regression;
mod shrinkage;
mod subsets;
mod sweep;

use std::fmt::Debug;

pub use coordinate_descent::CoordinateDescent;
pub(crate) use local::{Local, MOST_HALVINGS, Profile, Restraints, Rules, STEEPEST};
pub use proximal_gradient::ProximalGradient;
pub use quadratic::Quadratic;
pub(crate) use regression::{Design, Evaluation};
pub(crate) use shrinkage::{Shrinkage, geometric, spares_main_loading};
pub(crate) use subsets::{Subset, best_subsets};
pub(crate) use sweep::Sweep;

use crate::penalties::Penalty;

/// Minimises a quadratic plus a penalty.
pub trait Optimizer: Debug + Send + Sync {
    /// Moves `row` to a minimum of `quadratic` + `strength` * `penalty`, and says whether it got
    /// there.
    ///
    /// The result is never worse than the start. `row` has the quadratic's size.
    fn minimise(
        &self,
        quadratic: &Quadratic,
        penalty: &dyn Penalty,
        strength: f64,
        row: &mut [f64],
    ) -> bool;
}

/// An optimizer stops when a full round moves no loading by more than this: the optimality
/// residual.
const TOLERANCE: f64 = 1e-9;
