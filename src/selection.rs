//! Criteria that choose among fitted models. Lower is better.
//!
//! ```
//! use sparse_mirt::selection::{Aic, Bic, Criterion, Evidence};
//!
//! let evidence = Evidence::new(-2658.805, 10, 1000.0);
//! assert!((Bic.score(&evidence)? - 5386.688).abs() < 1e-3);
//! assert!(Aic.score(&evidence)? < Bic.score(&evidence)?);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

use std::fmt::Debug;

use statrs::function::factorial::ln_binomial;

use crate::error::check_option;
use crate::{Error, Result};

/// The plain numbers that a criterion scores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evidence {
    /// The log-likelihood, summed over persons.
    pub log_likelihood: f64,
    /// The number of estimated parameters.
    pub n_parameters: usize,
    /// The total weight of the persons who answered something.
    pub n_persons: f64,
    /// The number of loadings that a search could have kept or dropped.
    pub n_candidates: usize,
    /// How many of those it kept.
    pub n_selected: usize,
    /// Each category's share of the answers and its part of the log-likelihood.
    ///
    /// The likelihood splits this way only when the traits are known; otherwise this is empty.
    pub categories: Vec<(f64, f64)>,
    /// How far the data are from any model with this many traits, as chi-square over its degrees
    /// of freedom. Searches and paths measure it. It is 1 elsewhere, and where chance explains it.
    pub misfit: f64,
    /// The Fisher information that one person gives about a typical cross-loading, where a search
    /// or a path has measured it.
    pub information: Option<f64>,
}

impl Evidence {
    /// The evidence for a model that came from no search.
    pub fn new(log_likelihood: f64, n_parameters: usize, n_persons: f64) -> Self {
        Self {
            log_likelihood,
            n_parameters,
            n_persons,
            n_candidates: 0,
            n_selected: 0,
            categories: Vec::new(),
            misfit: 1.0,
            information: None,
        }
    }

    pub(crate) fn bic(&self) -> f64 {
        -2.0 * self.log_likelihood + self.n_parameters as f64 * self.n_persons.ln()
    }
}

/// Scores a fitted model, on the scale of minus twice the log-likelihood. Lower is better.
pub trait Criterion: Debug + Send + Sync {
    /// The score, or an error if the evidence lacks something that this criterion needs.
    ///
    /// # Errors
    ///
    /// If the evidence lacks something that the criterion needs.
    fn score(&self, evidence: &Evidence) -> Result<f64>;

    /// What [`score`](Self::score) divides the log-likelihood by, to allow for model error. The
    /// default is 1. A fit reports it as its [`misfit`](crate::Fit::misfit).
    fn allowance(&self, _evidence: &Evidence) -> f64 {
        1.0
    }
}

/// The Bayesian information criterion: -2 ln L + p ln N.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bic;

impl Criterion for Bic {
    fn score(&self, evidence: &Evidence) -> Result<f64> {
        Ok(evidence.bic())
    }
}

/// Akaike's criterion: -2 ln L + 2p. It aims at prediction, and keeps many false loadings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aic;

impl Criterion for Aic {
    fn score(&self, evidence: &Evidence) -> Result<f64> {
        Ok(-2.0 * evidence.log_likelihood + 2.0 * evidence.n_parameters as f64)
    }
}

/// BIC plus 2 gamma ln(the number of patterns with as many loadings).
///
/// It charges for the search. In effect the share of true cross-loadings is learnt from the data:
/// the first is dear, and each further one is cheaper.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExtendedBic {
    gamma: f64,
}

impl ExtendedBic {
    /// `gamma` is from 0, which is BIC, to 1. The default is 0.5.
    ///
    /// # Errors
    ///
    /// Unless gamma is from 0 to 1.
    pub fn new(gamma: f64) -> Result<Self> {
        check_option(
            (0.0..=1.0).contains(&gamma),
            "extended BIC's gamma",
            "from 0 to 1",
            gamma,
        )?;
        Ok(Self { gamma })
    }
}

impl Default for ExtendedBic {
    fn default() -> Self {
        Self { gamma: 0.5 }
    }
}

impl Criterion for ExtendedBic {
    fn score(&self, evidence: &Evidence) -> Result<f64> {
        // Past half of the candidates the count of patterns falls again, which would reward
        // density.
        let selected = evidence.n_selected.min(evidence.n_candidates / 2);
        Ok(evidence.bic()
            + 2.0 * self.gamma * ln_binomial(evidence.n_candidates as u64, selected as u64))
    }
}

/// Extended BIC that allows for model error. It is the default of every search.
///
/// No real questionnaire follows a factor model exactly, and BIC reads the misfit as structure: the
/// more persons, the more small loadings it keeps. This criterion treats the
/// [misfit](Evidence::misfit) c as overdispersion. It is [`ExtendedBic`] with the log-likelihood
/// and N both divided by c, so it stops growing stricter or looser with N. If the model is true, c
/// is 1.
///
/// BIC's price of ln N stands for the log of the information about a loading. Highly correlated
/// traits, or many gaps, leave each person with less than the usual 0.09. Each selected loading
/// is then cheaper by the log of that [shortfall](Evidence::information), and by at most 2.5.
///
/// ```
/// use sparse_mirt::selection::{Criterion, Evidence, QuasiBic};
///
/// // One more loading gains 20 units of log-likelihood among 10,000 persons.
/// let mut without = Evidence::new(-50_020.0, 100, 10_000.0);
/// let mut with = Evidence::new(-50_000.0, 101, 10_000.0);
/// assert!(QuasiBic.score(&with)? < QuasiBic.score(&without)?);
///
/// // Where the model misses by thirty times its noise, that is no evidence.
/// without.misfit = 30.0;
/// with.misfit = 30.0;
/// assert!(QuasiBic.score(&with)? > QuasiBic.score(&without)?);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuasiBic;

impl QuasiBic {
    /// What one person usually tells about a binary item's cross-loading.
    const USUAL_INFORMATION: f64 = 0.09;
    /// A larger rebate would let noise in where there is next to no information.
    const MOST_REBATE: f64 = 2.5;
    /// With fewer persons than this, ln N would stop being a price.
    const FEWEST_PERSONS: f64 = 2.0;
}

impl Criterion for QuasiBic {
    fn score(&self, evidence: &Evidence) -> Result<f64> {
        let misfit = self.allowance(evidence);
        let mut scaled = evidence.clone();
        scaled.log_likelihood /= misfit;
        scaled.n_persons /= misfit;
        let shortfall = evidence
            .information
            .map_or(1.0, |information| Self::USUAL_INFORMATION / information);
        let rebate = shortfall.max(1.0).ln().min(Self::MOST_REBATE);
        Ok(ExtendedBic::default().score(&scaled)? - rebate * evidence.n_selected as f64)
    }

    fn allowance(&self, evidence: &Evidence) -> f64 {
        evidence
            .misfit
            .min(evidence.n_persons / Self::FEWEST_PERSONS)
            .max(1.0)
    }
}

/// BIC with each response's log-likelihood weighted by its category's share, as in LPRM-GR.
///
/// The weights are not normalised, which multiplies the price of a loading by about the number of
/// categories, so it drops most loadings of 0.3. It needs known traits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WeightedBic;

impl Criterion for WeightedBic {
    fn score(&self, evidence: &Evidence) -> Result<f64> {
        if evidence.categories.is_empty() {
            return Err(Error::CriterionUnavailable {
                criterion: "weighted BIC",
                needs: "known traits",
            });
        }
        let weighted = evidence
            .categories
            .iter()
            .map(|(share, log_likelihood)| share * log_likelihood)
            .sum();
        Ok(Evidence::new(weighted, evidence.n_parameters, evidence.n_persons).bic())
    }
}
