//! The result of a fit.

use std::fmt;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::flags;
use super::keying::Keying;
use crate::data::{Census, Fingerprint};
use crate::engine::{Draft, Search, Table, Trace};
use crate::models::Pattern;
use crate::scoring::{Scorer, Scores};
use crate::search::{Doubts, PathStep};
use crate::selection::Evidence;
use crate::{Error, Note, Parameters, Responses, Result};

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Further steps would gain less than the tolerance, or the chain's average is precise enough.
    Converged,
    /// The iterations ran out first. The likelihood and criteria are those of the estimates
    /// reached.
    IterationLimit,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "stopped at the iteration limit",
        })
    }
}

/// A fitted model. It prints its standardised loadings, with a dot for each that is exactly zero.
/// Its [`parameters`](Self::parameters) print the slopes and intercepts on the logit scale.
///
/// Until it gets [a key](Self::with_key), one rule sets the traits' direction and order. Most of the
/// items whose main trait it is load positively on it, and in a tie the first of them does. Traits
/// that the pattern treats alike come in the order of their first such item.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub(crate) parameters: Parameters,
    pub(crate) table: Table,
    /// Of the responses that were fitted.
    pub(crate) fitted: Fingerprint,
    /// The weight of those who answered each item.
    pub(crate) respondents: Vec<f64>,
    /// Of each group that was fitted.
    pub(crate) census: Vec<Census>,
    pub(super) evidence: Evidence,
    pub(super) log_likelihood_error: f64,
    pub(super) status: Status,
    pub(super) iterations: usize,
    pub(super) notes: Vec<Note>,
    pub(super) trace: Option<Arc<Trace>>,
    pub(super) path: Vec<PathStep>,
    pub(super) penalty: Option<String>,
    pub(super) search: Option<Search>,
    pub(super) misfit: f64,
    pub(crate) keying: Option<Arc<Keying>>,
}

impl Fit {
    /// The fit that a draft becomes, with `evidence` for its pattern.
    pub(super) fn new(draft: Draft, evidence: Evidence, doubts: &Doubts) -> Result<Self> {
        Ok(Self {
            notes: flags::notes(&draft, &evidence, doubts)?,
            table: draft
                .problem
                .table
                .with_pattern(draft.pattern.named_after(&draft.parameters)),
            parameters: draft.parameters,
            fitted: draft.problem.fingerprint,
            respondents: draft.problem.respondents(),
            census: draft.problem.census.clone(),
            evidence,
            log_likelihood_error: draft.log_likelihood.error,
            status: if draft.outcome.converged {
                Status::Converged
            } else {
                Status::IterationLimit
            },
            iterations: draft.iterations,
            trace: draft.outcome.trace.map(Arc::new),
            path: Vec::new(),
            penalty: None,
            search: None,
            misfit: 1.0,
            keying: None,
        })
    }

    /// Names the traits, once you have seen what they are.
    ///
    /// # Errors
    ///
    /// Unless there is one name for each trait, and they all differ.
    pub fn with_trait_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        self.parameters = self.parameters.with_trait_names(names)?;
        self.table.pattern = self.table.pattern.named_after(&self.parameters);
        Ok(self)
    }

    /// The estimates, with the items' names and codes.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The slopes, with a row for each item in the responses' order, and then for any groups' own
    /// versions. Dropped ones are exactly zero.
    pub fn loadings(&self) -> &DMatrix<f64> {
        self.parameters.loadings()
    }

    /// Each item's intercepts.
    pub fn intercepts(&self) -> &[Vec<f64>] {
        self.parameters.intercepts()
    }

    /// The traits' correlations.
    pub fn correlation(&self) -> DMatrix<f64> {
        self.parameters.correlation()
    }

    /// The number of persons in each [group](Parameters::groups), counted as by
    /// [`n_persons`](Self::n_persons).
    pub fn group_sizes(&self) -> Vec<f64> {
        let groups = self.census.iter().take(self.parameters.groups().len());
        groups.map(|group| group.size).collect()
    }

    /// The traits' covariance over all the fitted persons, which includes what their groups and
    /// covariates explain.
    pub fn total_covariance(&self) -> DMatrix<f64> {
        self.total_moments().1
    }

    /// All the fitted persons as one normal population, with the reference group's items.
    pub(crate) fn pooled_model(&self) -> Parameters {
        if self.parameters.is_one_population() {
            return self.parameters.clone();
        }
        let (mean, covariance) = self.total_moments();
        Parameters {
            mean,
            covariance: covariance.symmetric_part(),
            ..self.parameters.marginal_model(0, &self.census[0])
        }
    }

    /// The traits' mean and covariance over all the fitted persons.
    fn total_moments(&self) -> (DVector<f64>, DMatrix<f64>) {
        let size = self.parameters.n_traits();
        let mut centre = DVector::zeros(size);
        let mut products = DMatrix::zeros(size, size);
        for (group, census) in self.census.iter().enumerate() {
            let (mean, covariance) = self.parameters.marginal(group, census);
            let share = census.size / self.n_persons();
            products += (covariance + &mean * mean.transpose()) * share;
            centre += mean * share;
        }
        let covariance = products - &centre * centre.transpose();
        (centre, covariance)
    }

    /// Each item's main trait, or `None` if it has no loading.
    pub fn clusters(&self) -> Vec<Option<usize>> {
        self.parameters.clusters()
    }

    /// Which loadings were estimated. Pass it to [`confirm`](crate::confirm) to test it on new
    /// data, whose columns are matched by name.
    pub fn pattern(&self) -> &Pattern {
        &self.table.pattern
    }

    /// The number of loadings that are not zero.
    pub fn n_loadings(&self) -> usize {
        self.loadings().iter().filter(|&&a| a != 0.0).count()
    }

    /// The marginal log-likelihood at the estimates, with no prior or penalty in it.
    pub fn log_likelihood(&self) -> f64 {
        self.evidence.log_likelihood
    }

    /// The error of that integral. See [`LogLikelihood`](crate::samplers::LogLikelihood).
    pub fn log_likelihood_error(&self) -> f64 {
        self.log_likelihood_error
    }

    /// The number of estimated parameters.
    pub fn n_parameters(&self) -> usize {
        self.evidence.n_parameters
    }

    /// The number of persons who answered something: their total count, or under sampling weights
    /// their effective number.
    pub fn n_persons(&self) -> f64 {
        self.evidence.n_persons
    }

    /// The Bayesian information criterion.
    pub fn bic(&self) -> f64 {
        self.evidence.bic()
    }

    /// What any other [`Criterion`](crate::selection::Criterion) needs to score this fit.
    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// The model error that the criterion allowed for in choosing this pattern, as chi-square
    /// over its degrees of freedom. See [`QuasiBic`](crate::selection::QuasiBic).
    ///
    /// It is 1 if the model holds, if the criterion makes no allowance, and if no pattern was
    /// chosen.
    pub fn misfit(&self) -> f64 {
        self.misfit
    }

    /// The search that chose the pattern, if one did.
    pub fn search(&self) -> Option<Search> {
        self.search
    }

    /// Why the fit stopped.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The number of passes over the data that led to it.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// What was dropped or recoded, and any reason to doubt the fit.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The chain behind a stochastic EM estimate.
    pub fn trace(&self) -> Option<&Trace> {
        self.trace.as_deref()
    }

    /// The sparser and denser solutions around this one, from the sparsest. It is empty unless the
    /// fit came from [`explore`](crate::explore) or [`Path::select`](super::Path::select).
    pub fn path(&self) -> &[PathStep] {
        &self.path
    }

    /// The penalty behind that path or this fit, with its gamma if it has one. The subset search
    /// has none.
    pub fn penalty(&self) -> Option<&str> {
        self.penalty.as_deref()
    }

    /// Posterior means (EAP) of these persons' traits. [`Scorer`] has the other methods.
    ///
    /// # Errors
    ///
    /// As [`Scorer::score`].
    pub fn score(&self, responses: &Responses) -> Result<Scores> {
        Scorer::new(&self.parameters).score(responses)
    }

    /// A dense fit under the other identification: see [`Parameters::to_anchored`].
    ///
    /// Its standard errors are then those of that form.
    ///
    /// # Errors
    ///
    /// As `to_anchored`, or if the fit is not dense.
    pub fn anchored(&self, anchors: &[usize]) -> Result<Self> {
        if self.table.triangular_zeros().is_none() {
            return Err(Error::parameters(
                "only a dense fit with independent traits can be moved to anchors",
            ));
        }
        let parameters = self.parameters.to_anchored(anchors)?;
        let table = self.table.anchored(&parameters, anchors);
        Ok(Self {
            parameters,
            table,
            trace: None,
            keying: None,
            ..self.clone()
        })
    }
}
