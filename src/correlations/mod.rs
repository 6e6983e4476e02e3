//! Factor models of the items' correlations.
//!
//! They need no pass over the persons, so a search can afford many: for its starts, for the number
//! of traits, and to measure how far the data are from any factor model.

mod clusters;
mod dense;
mod floors;
mod latent;
mod least_squares;
mod misfit;
mod normal;
mod panel;
mod parallel;
mod products;
mod routing;
mod sketch;

pub use clusters::clusters;
pub use dense::{Dense, PrincipalAxes};
pub use floors::possible_floors;
pub use latent::Correlations;
pub use misfit::{Misfit, Noise};
pub use normal::dense_gain;
pub use panel::Panel;
pub use parallel::eigenvalues_beside_noise;
pub use routing::{is_routed, positions};
pub use sketch::{Sketch, Terms};
