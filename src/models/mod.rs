//! Item models, their parameters, and patterns of loadings.
//!
//! An item sees the traits only through eta = a'theta. With categories 0..=M it has M intercepts,
//! and perhaps parameters of its model's own. One test may mix any models.
//!
//! | Model | Categories | Slopes | Own parameters |
//! |---|---|---|---|
//! | [`M2pl`] | Two | Free | |
//! | [`M3pl`] | Two | Free | Guessing |
//! | [`Rasch`] | Two | 1 | |
//! | [`Mgrm`] | Ordered | Free | |
//! | [`Gpcm`] | Ordered | Free | |
//! | [`Pcm`] | Ordered | 1 | |
//! | [`Nominal`] | Unordered | Free | The categories' scores |
//!
//! ```
//! use sparse_mirt::models::{ItemModel, M2pl, Mgrm};
//!
//! assert!((M2pl.log_probability(0.0, &[0.0], 1).exp() - 0.5).abs() < 1e-12);
//! let total: f64 = (0..3).map(|m| Mgrm.log_probability(0.7, &[1.0, -1.0], m).exp()).sum();
//! assert!((total - 1.0).abs() < 1e-12);
//! ```

mod chances;
mod checks;
mod draws;
mod forms;
mod graded;
mod guessing;
mod item_model;
mod joining;
mod key_patterns;
mod orientation;
mod own;
mod parameters;
mod partial_credit;
mod pattern;
mod population;
mod prepared;
mod printing;
mod score_curve;
mod signature;
mod softmax;
mod tabulated;
mod terms;
mod tiers;

pub(crate) use chances::Chances;
pub(crate) use checks::check_trait_values;
pub(crate) use forms::LOGIT_SCALE;
pub use graded::{M2pl, Mgrm, Rasch};
pub use guessing::M3pl;
pub(crate) use guessing::logistic;
pub use item_model::{CumulativeLogit, ItemModel};
pub(crate) use item_model::{Formula, check_categories, start_constants};
pub(crate) use key_patterns::GENERAL;
pub use own::{OwnParameter, Prior};
pub(crate) use parameters::Models;
pub use parameters::Parameters;
pub use partial_credit::{Gpcm, Nominal, Pcm};
pub(crate) use pattern::required_loadings;
pub use pattern::{Entry, Pattern};
pub(crate) use population::Population;
pub use population::{Group, Regression};
pub(crate) use prepared::{Prepared, Spread, add_response, sparse_eta};
pub(crate) use score_curve::ScoreCurve;
#[cfg(feature = "serde")]
pub(crate) use signature::Signature;
pub(crate) use signature::is_same_formula;
pub(crate) use softmax::Softmax;
pub(crate) use tabulated::{Spacing, Tabulated};
pub use terms::{Order, Terms};
pub(crate) use tiers::Tiers;
