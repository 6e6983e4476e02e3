//! Ways to place weighted points in trait space for each person: the E-step of every fit.
//!
//! | Sampler | Points for each person | Use |
//! |---|---|---|
//! | [`Auto`] | Chosen from the problem | The default |
//! | [`Importance`] | 16 or more quasi-random points around the person's posterior | Any number of traits |
//! | [`GaussHermite`] | A product rule around the person's posterior | Exact results with up to three or four traits |
//! | [`Grid`] | One fixed grid for all | Bock-Aitkin EM |
//! | [`Gibbs`] | One draw | Stochastic EM |
//!
//! ```
//! use sparse_mirt::{Estimator, models::M2pl, samplers::{GaussHermite, Grid}, simulate::Design};
//!
//! let data = Design::block(500, 1).simulate(3)?;
//! let fixed = Estimator::new(M2pl, 1).sampler(Grid::new(61)).fit(&data.responses)?;
//! let adaptive = Estimator::new(M2pl, 1).sampler(GaussHermite::new(21)).fit(&data.responses)?;
//! assert!((fixed.loadings() - adaptive.loadings()).amax() < 1e-3);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod abreast;
mod augmentation;
mod centres;
mod centring;
mod chain;
pub(crate) mod choice;
mod envelope;
mod gibbs;
mod importance;
mod lattice;
mod likelihood;
mod moments;
mod pass;
mod points;
mod polya_gamma;
mod posterior;
mod prior;
mod quadrature;
mod singly;
#[cfg(test)]
mod tests;
mod tiered;
mod weigher;

use std::fmt::Debug;
use std::sync::Arc;

pub(crate) use centres::Centres;
pub(crate) use centring::{Centring, Target};
pub(crate) use chain::Draws;
pub use chain::{Chain, Person, Schedule};
pub use choice::Auto;
pub(crate) use choice::fine_points;
pub use gibbs::Gibbs;
pub use importance::Importance;
pub(crate) use lattice::{FixedGrid, Lattice};
pub use likelihood::LogLikelihood;
pub(crate) use likelihood::{Assessor, tolerance};
pub(crate) use moments::Moments;
pub(crate) use pass::{Pass, Sums, Wanted};
pub(crate) use points::Kind;
pub use points::Points;
pub use polya_gamma::PolyaGamma;
pub(crate) use posterior::{Integral, Integrator, Posterior};
pub(crate) use prior::PersonPrior;
pub(crate) use quadrature::hermite_rule;
pub use quadrature::{GaussHermite, Grid};

use crate::Result;

/// Supplies the points at which persons' posteriors are evaluated, for items of the model `M`.
///
/// A sampler may offer ever finer sets of points. A fit converges on level 0, and then climbs
/// until a finer level stops moving the estimates.
pub trait Sampler<M: ?Sized>: Debug + Send + Sync {
    /// The points at this level, or `None` past the finest. There must be a level 0.
    ///
    /// # Errors
    ///
    /// If the sampler's options are invalid, or it cannot serve this many traits.
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>>;

    /// The chain that draws the traits, if the fit is to be a stochastic EM. The points then serve
    /// only for likelihoods and refits, and [`Auto`]'s will do.
    fn chain(&self) -> Option<Arc<dyn Chain>> {
        None
    }
}
