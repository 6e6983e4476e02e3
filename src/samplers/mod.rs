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

mod centring;
mod envelope;
mod gibbs;
mod importance;
mod likelihood;
mod pass;
mod points;
mod polya_gamma;
mod posterior;
mod quadrature;
#[cfg(test)]
mod tests;

use std::fmt::Debug;

pub(crate) use centring::{Centring, Target};
pub(crate) use gibbs::Chain;
pub use gibbs::Gibbs;
pub use importance::Importance;
pub use likelihood::LogLikelihood;
pub(crate) use likelihood::{Assessor, tolerance};
pub(crate) use pass::{Centres, Pass, Sums};
pub(crate) use points::Kind;
pub use points::Points;
pub use polya_gamma::PolyaGamma;
pub(crate) use posterior::{Integrator, Posterior};
pub use quadrature::{GaussHermite, Grid};
pub(crate) use quadrature::{fine_points, hermite_rule, product_rule};

use crate::Result;

/// Supplies the points at which persons' posteriors are evaluated, for items of the model `M`.
///
/// A sampler may offer ever finer sets of points. A fit converges on level 0, and then climbs
/// until a finer level stops moving the estimates.
pub trait Sampler<M: ?Sized>: Debug + Send + Sync {
    /// The points at this level, or `None` past the finest. There must be a level 0.
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>>;
}

/// Adaptive Gauss-Hermite quadrature for one or two traits, and [`Importance`] sampling for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Auto;

impl<M: ?Sized> Sampler<M> for Auto {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        let orders: &[usize] = match traits {
            1 => &[8, 16, 32, 64],
            2 => &[4, 8, 14, 24],
            _ => return Sampler::<M>::points(&Importance::default(), traits, level),
        };
        orders.get(level).map(|&order| GaussHermite::new(order).rule(traits)).transpose()
    }
}
