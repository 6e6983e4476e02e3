//! Rotations of a dense fit towards simple structure.
//!
//! A rotation changes the axes and nothing else: the likelihood stays the same, and no loading
//! becomes exactly zero.
//!
//! ```
//! use sparse_mirt::{Estimator, models::M2pl, rotation::Rotation, simulate::Design};
//!
//! let data = Design::block(1000, 2).simulate(4)?;
//! let dense = Estimator::new(M2pl, 2).fit(&data.responses)?;
//! let rotated = Rotation::oblimin().apply(dense.parameters())?;
//! assert!(rotated.converged);
//! assert!(rotated.parameters.correlation()[(0, 1)] > 0.1);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod align;
mod criteria;
mod descent;

pub(crate) use align::{adjusted_rand, assign, best_axes};
pub(crate) use criteria::{Simplicity, entry_cost};
pub(crate) use descent::{Axes, ROUGH_ROTATION, best_of_starts, descend, numbered_start};

use crate::error::{check_count, check_option, check_positive};
use crate::{Parameters, Result, limits};

/// The loadings on which a rotation's criterion is computed. No Kaiser normalisation is applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// [Standardised loadings](Parameters::standardised_loadings), as in R mirt and factor
    /// analysis.
    #[default]
    Standardised,
    /// The slopes themselves, which gives steep items more say.
    Logit,
}

/// A criterion of simple structure, and how to search for its minimum.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Rotation {
    simplicity: Simplicity,
    oblique: bool,
    scale: Scale,
    starts: usize,
    seed: u64,
}

/// The result of a [`Rotation`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rotated {
    /// The same model on the new axes, with slopes on the logit scale.
    pub parameters: Parameters,
    /// The scale on which the criterion was computed.
    pub scale: Scale,
    /// The lowest value of the criterion over all starts.
    pub criterion: f64,
    /// Whether that start reached a stationary point.
    pub converged: bool,
}

impl Rotation {
    fn new(simplicity: Simplicity, oblique: bool) -> Self {
        Self {
            simplicity,
            oblique,
            scale: Scale::default(),
            starts: 20,
            seed: 0,
        }
    }

    /// Orthogonal varimax: minus a quarter of the squared deviations of squared loadings within
    /// traits.
    pub fn varimax() -> Self {
        Self::new(Simplicity::Varimax, false)
    }

    /// Oblique oblimin with gamma 0, or quartimin: half the sum over pairs of traits of a_k^2
    /// a_l^2.
    pub fn oblimin() -> Self {
        Self::oblimin_with(0.0)
    }

    /// Oblique oblimin with a `gamma` from -10 to 0.8. Higher values let the traits correlate more.
    pub fn oblimin_with(gamma: f64) -> Self {
        Self::new(Simplicity::Oblimin(gamma), true)
    }

    /// Oblique geomin with delta 0.01: the sum over items of the geometric mean of a^2 + delta.
    pub fn geomin() -> Self {
        Self::geomin_with(0.01)
    }

    /// Oblique geomin with this `delta`.
    pub fn geomin_with(delta: f64) -> Self {
        Self::new(Simplicity::Geomin(delta), true)
    }

    /// Keeps the traits uncorrelated.
    pub fn orthogonal(self) -> Self {
        Self {
            oblique: false,
            ..self
        }
    }

    /// The scale of the criterion. The default is [`Scale::Standardised`].
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }

    /// The number of starts, all random but the first. The default is 20.
    pub fn starts(self, starts: usize) -> Self {
        Self { starts, ..self }
    }

    /// The seed of the random starts.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Rotates any parameters, and puts the traits in the crate's usual order and direction.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or a target has another shape than the loadings.
    pub fn apply(&self, parameters: &Parameters) -> Result<Rotated> {
        check_count("starts", self.starts, limits::REPEATS)?;
        match self.simplicity {
            Simplicity::Geomin(delta) => check_positive("geomin's delta", delta)?,
            Simplicity::Oblimin(gamma) => check_option(
                (-10.0..=0.8).contains(&gamma),
                "oblimin's gamma",
                "from -10 to 0.8",
                gamma,
            )?,
            _ => {}
        }
        let mut rotated = parameters.whitened();
        let loadings = if self.scale == Scale::Logit {
            rotated.loadings.clone()
        } else {
            rotated.standardised_loadings()
        };
        let best = best_of_starts(
            &loadings,
            &self.simplicity,
            self.oblique,
            self.starts,
            self.seed,
            1e-7,
        );
        rotated.trait_names = None;
        rotated.rotate(&best.transform);
        rotated.covariance = best.correlation();
        rotated.reorder(&rotated.standard_axes(|_, _| true));
        Ok(Rotated {
            parameters: rotated.validated()?,
            scale: self.scale,
            criterion: best.value,
            converged: best.converged,
        })
    }
}
