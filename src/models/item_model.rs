//! What an item model has to say.

use std::fmt::Debug;

use super::terms::STEP;
use super::{Order, OwnParameter, Terms};
use crate::data::Item;
use crate::{Error, Result, limits};

/// The probability of each category of an item, given eta and the item's constants.
///
/// The constants are its intercepts, one fewer than its categories, and then any [own
/// parameters](Self::own_parameters). The first three methods are all that a new model needs for
/// fitting, searching, scoring, adaptive testing and diagnostics. Its log-probability should be
/// smooth.
pub trait ItemModel: Debug + Send + Sync {
    /// A short name. Saved models carry it, with a few probabilities that tell models of one name
    /// apart.
    fn name(&self) -> &'static str;

    /// ln P(Y = `category`), with the categories counted from 0.
    fn log_probability(&self, eta: f64, constants: &[f64], category: usize) -> f64;

    /// The intercepts at which the categories have about these probabilities when eta is 0, and
    /// any own parameters are at their starts.
    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64>;

    /// The further parameters of an item with this many categories. The default is none.
    fn own_parameters(&self, _categories: usize) -> Vec<OwnParameter> {
        Vec::new()
    }

    /// The value of every slope that is not zero, if they are not estimated.
    fn fixed_slope(&self) -> Option<f64> {
        None
    }

    /// Whether these finite constants describe an item. No step of a fit leaves this set.
    fn admits(&self, _constants: &[f64]) -> bool {
        true
    }

    /// The most categories that an item may have.
    fn max_categories(&self) -> usize {
        limits::CATEGORIES
    }

    /// Whether higher codes mean more of eta. Only then can a code at an end be tested for meaning
    /// "missing".
    fn is_ordered(&self) -> bool {
        true
    }

    /// Changes the constants so that they have the effect of adding `amount` to eta.
    ///
    /// The default adds it to each intercept. A fit checks that this holds, and refuses the model
    /// otherwise.
    fn shift(&self, constants: &mut [f64], amount: f64) {
        let fits = |intercepts: &usize| {
            intercepts + self.own_parameters(intercepts + 1).len() == constants.len()
        };
        let intercepts = (1..=constants.len())
            .rev()
            .find(fits)
            .unwrap_or(constants.len());
        for intercept in &mut constants[..intercepts] {
            *intercept += amount;
        }
    }

    /// Minus the eta at which each threshold lies, from which difficulties follow. The default is
    /// the intercepts.
    fn thresholds(&self, constants: &[f64], categories: usize) -> Vec<f64> {
        constants[..categories - 1].to_vec()
    }

    /// The expected Fisher information about eta. The default takes finite differences.
    fn information(&self, eta: f64, constants: &[f64], categories: usize) -> f64 {
        let term = |category| {
            let log_p = |step: f64| self.log_probability(eta + step, constants, category);
            log_p(0.0).exp() * ((log_p(STEP) - log_p(-STEP)) / (2.0 * STEP)).powi(2)
        };
        (0..categories)
            .map(term)
            .filter(|term| term.is_finite())
            .sum()
    }

    /// One category's log-probability at many values of eta, with derivatives up to `order`.
    ///
    /// The default takes finite differences. Fits need few of them, since they work from a table
    /// of each curve. Override it for quicker standard errors and diagnostics.
    fn terms(
        &self,
        eta: &[f64],
        constants: &[f64],
        category: usize,
        order: Order,
        terms: &mut Terms,
    ) {
        terms.by_differences(eta, constants, order, |eta, constants| {
            self.log_probability(eta, constants, category)
        });
    }

    /// Whether this is exactly [`Mgrm`](super::Mgrm)'s formula, so that its SIMD kernel may stand
    /// in for it.
    fn is_cumulative_logit(&self) -> bool {
        false
    }

    /// Which kernel computes it. Only the built-in models can name another.
    #[doc(hidden)]
    fn formula(&self) -> Formula {
        if self.is_cumulative_logit() {
            Formula::CumulativeLogit
        } else {
            Formula::Other
        }
    }
}

/// A model with P(Y >= m) = logistic(eta + b_m), so that a response is one or two logit terms.
///
/// This is what [`Gibbs`](crate::samplers::Gibbs) needs.
pub trait CumulativeLogit: ItemModel {}

/// The formulas that have a kernel of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    CumulativeLogit,
    Guessing,
    Softmax { has_free_scores: bool },
    Other,
}

pub fn check_categories(model: &dyn ItemModel, item: &Item) -> Result<()> {
    let limit = model.max_categories();
    if item.codes().len() > limit {
        let advice = "use a model for more, such as Mgrm or Gpcm";
        return Err(Error::TooManyCategories {
            item: item.name().to_owned(),
            limit,
            advice,
        });
    }
    Ok(())
}

/// The constants of an item with no loadings, whose categories have about these shares.
pub fn start_constants(model: &dyn ItemModel, shares: &[f64]) -> Vec<f64> {
    let mut constants = model.intercepts_for(shares);
    constants.extend(
        model
            .own_parameters(shares.len())
            .iter()
            .map(|own| own.start),
    );
    constants
}
