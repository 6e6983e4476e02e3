//! Item models, their parameters, and patterns of loadings.
//!
//! An item sees the traits only through eta = a'theta. With categories 0..=M it has M intercepts.
//!
//! ```
//! use sparse_mirt::models::{ItemModel, M2pl, Mgrm};
//!
//! assert!((M2pl.log_probability(0.0, &[0.0], 1).exp() - 0.5).abs() < 1e-12);
//! let total: f64 = (0..3).map(|m| Mgrm.log_probability(0.7, &[1.0, -1.0], m).exp()).sum();
//! assert!((total - 1.0).abs() < 1e-12);
//! ```

mod draws;
mod forms;
mod graded;
mod orientation;
mod parameters;
mod pattern;
mod prepared;
mod signature;
mod terms;

use std::fmt::Debug;

pub(crate) use forms::LOGIT_SCALE;
pub use graded::{M2pl, Mgrm};
pub use parameters::Parameters;
pub(crate) use parameters::check_trait_values;
pub(crate) use pattern::required_loadings;
pub use pattern::{Entry, Pattern};
pub(crate) use prepared::{Prepared, add_response, sparse_eta};
pub(crate) use signature::Signature;
pub use terms::{Order, Terms};

/// The probability of each category of an item, given eta and the item's intercepts.
///
/// The first three methods are all that a new model needs for fitting, searching, scoring, adaptive
/// testing and diagnostics. Its log-probability should be smooth, and concave in eta.
pub trait ItemModel: Debug + Send + Sync {
    /// A short name. Saved models carry it, with a few probabilities that tell models of one name apart.
    fn name(&self) -> &'static str;

    /// ln P(Y = `category`), for a category from 0 to `intercepts.len()`.
    fn log_probability(&self, eta: f64, intercepts: &[f64], category: usize) -> f64;

    /// The intercepts at which the categories have these probabilities when eta is 0.
    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64>;

    /// Whether these finite intercepts describe an item. No step of a fit leaves this set.
    fn admits(&self, _intercepts: &[f64]) -> bool {
        true
    }

    /// The most categories that an item may have.
    fn max_categories(&self) -> usize {
        crate::limits::CATEGORIES
    }

    /// Changes the intercepts so that they have the effect of adding `amount` to eta.
    ///
    /// The default adds it to each. A fit checks that this holds, and refuses the model otherwise.
    fn shift(&self, intercepts: &mut [f64], amount: f64) {
        intercepts.iter_mut().for_each(|intercept| *intercept += amount);
    }

    /// One category's log-probability at many values of eta, with derivatives up to `order`.
    ///
    /// The default takes finite differences. Override it for speed.
    fn terms(&self, eta: &[f64], intercepts: &[f64], category: usize, order: Order, terms: &mut Terms) {
        terms.by_differences(eta, intercepts, order, |eta, intercepts| {
            self.log_probability(eta, intercepts, category)
        });
    }

    /// Whether this is exactly [`Mgrm`]'s formula, so that the fused SIMD kernel may stand in for it.
    fn is_cumulative_logit(&self) -> bool {
        false
    }
}

/// A model with P(Y >= m) = logistic(eta + b_m), so that a response is one or two logit terms.
///
/// This is what [`Gibbs`](crate::samplers::Gibbs) needs.
pub trait CumulativeLogit: ItemModel {}

pub(crate) fn check_categories(model: &dyn ItemModel, item: &crate::data::Item) -> crate::Result<()> {
    let (limit, advice) = (model.max_categories(), "use a model for more, such as Mgrm");
    if item.codes().len() > limit {
        return Err(crate::Error::TooManyCategories { item: item.name().to_owned(), limit, advice });
    }
    Ok(())
}
