//! The results of scoring.

use std::fmt;

use nalgebra::DMatrix;

use super::{Batch, Method, Scorer, Workspace};
use crate::Responses;

/// Whether a score is the estimate that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScoreStatus {
    /// It is.
    Estimated,
    /// The person answered nothing. The score is the prior.
    NoAnswers,
    /// The likelihood rises for ever in some direction, as with a perfect score. The MAP stands in.
    NoFiniteEstimate,
    /// The answered items leave some direction unmeasured, which ML and WLE cannot allow. The MAP
    /// stands in.
    NotIdentified,
    /// It is, but an answer was in a category that the item's calibration lacked. The nearest one
    /// stood in.
    NearestCategory,
}

impl ScoreStatus {
    /// Whether the score comes from the method that was asked for, and nothing stands in for it.
    pub fn has_estimate(self) -> bool {
        matches!(self, Self::Estimated | Self::NearestCategory)
    }
}

impl fmt::Display for ScoreStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Estimated => "estimated",
            Self::NoAnswers => "no answers",
            Self::NoFiniteEstimate => "no finite estimate",
            Self::NotIdentified => "not identified",
            Self::NearestCategory => "estimated with a nearest category",
        })
    }
}

/// One person's estimate.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The value of each trait.
    pub estimate: Vec<f64>,
    /// The covariance of its error.
    pub covariance: DMatrix<f64>,
    /// Whether it is the estimate that was asked for.
    pub status: ScoreStatus,
}

impl Score {
    pub(crate) fn new(estimate: &[f64], covariance: &[f64], status: ScoreStatus) -> Self {
        Self {
            estimate: estimate.to_vec(),
            covariance: DMatrix::from_column_slice(estimate.len(), estimate.len(), covariance),
            status,
        }
    }

    /// The standard error of each trait.
    pub fn standard_errors(&self) -> Vec<f64> {
        self.covariance
            .diagonal()
            .iter()
            .map(|variance| variance.max(0.0).sqrt())
            .collect()
    }
}

/// Where each person's whole covariance comes from.
#[derive(Clone, Debug)]
pub(super) enum Covariances {
    Kept,
    /// Only the variances are kept, since many persons' covariances on many traits would take
    /// gigabytes.
    Recomputed(Box<(Scorer, Batch)>),
}

/// The values that are kept say whether two sets of scores are equal.
impl PartialEq for Covariances {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// One score for each row of the responses, in their order.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    traits: usize,
    trait_names: Vec<String>,
    method: Method,
    /// Each person's estimate and then its covariance, or only its variances.
    values: Vec<f64>,
    covariances: Covariances,
    statuses: Vec<ScoreStatus>,
    weights: Vec<f64>,
    ids: Option<Vec<String>>,
}

impl Scores {
    pub(super) fn new(
        trait_names: Vec<String>,
        method: Method,
        values: Vec<f64>,
        covariances: Covariances,
        statuses: Vec<ScoreStatus>,
        responses: &Responses,
    ) -> Self {
        Self {
            traits: trait_names.len(),
            trait_names,
            method,
            values,
            covariances,
            statuses,
            weights: responses.effective_weights().to_vec(),
            ids: responses.ids().map(<[_]>::to_vec),
        }
    }

    /// The number of persons.
    pub fn n_persons(&self) -> usize {
        self.statuses.len()
    }

    /// The number of traits.
    pub fn n_traits(&self) -> usize {
        self.traits
    }

    /// The traits' names.
    pub fn trait_names(&self) -> &[String] {
        &self.trait_names
    }

    /// The method that made them.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The persons' ids, if the responses had any.
    pub fn ids(&self) -> Option<&[String]> {
        self.ids.as_deref()
    }

    /// Each person's status.
    pub fn statuses(&self) -> &[ScoreStatus] {
        &self.statuses
    }

    fn parts(&self, person: usize) -> Option<(&[f64], &[f64])> {
        self.values
            .chunks_exact(self.values.len() / self.n_persons())
            .nth(person)
            .map(|values| values.split_at(self.traits))
    }

    /// One person's trait values. There are none past the last person.
    pub fn estimate(&self, person: usize) -> &[f64] {
        self.parts(person).unwrap_or_default().0
    }

    /// One person's whole score. In a very large batch this scores the person again, for the
    /// covariance.
    pub fn get(&self, person: usize) -> Option<Score> {
        let (estimate, covariance) = self.parts(person)?;
        let Covariances::Recomputed(source) = &self.covariances else {
            return Some(Score::new(estimate, covariance, self.statuses[person]));
        };
        let (scorer, batch) = &**source;
        let mut workspace = Workspace::new(scorer);
        workspace.set_person(batch.answers(person), batch.responses.background(person));
        Some(workspace.whole_score())
    }

    /// Each person's whole score.
    pub fn iter(&self) -> impl Iterator<Item = Score> {
        (0..self.n_persons()).filter_map(|person| self.get(person))
    }

    /// The trait values, with a row for each person.
    pub fn estimates(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.n_persons(), self.traits, |person, k| {
            self.estimate(person)[k]
        })
    }

    /// Their standard errors.
    pub fn standard_errors(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.n_persons(), self.traits, |person, k| {
            self.variance(person, k).sqrt()
        })
    }

    pub(crate) fn variance(&self, person: usize, k: usize) -> f64 {
        let stride = if matches!(self.covariances, Covariances::Kept) {
            self.traits + 1
        } else {
            1
        };
        self.parts(person)
            .map_or(0.0, |(_, covariance)| covariance[k * stride].max(0.0))
    }

    /// Each trait's empirical reliability, over the persons with an estimate, if there are two or
    /// more.
    ///
    /// With v the variance of the scores and e their mean squared standard error, it is v / (v + e)
    /// for EAP and MAP, which are shrunk, and (v - e) / v for ML and WLE, which are not.
    pub fn reliability(&self) -> Vec<Option<f64>> {
        let estimated =
            || (0..self.n_persons()).filter(|&person| self.statuses[person].has_estimate());
        let sum = |value: &dyn Fn(usize) -> f64| {
            estimated()
                .map(|person| self.weights[person] * value(person))
                .sum::<f64>()
        };
        let total = sum(&|_| 1.0);
        let of_trait = |k: usize| {
            let mean = sum(&|person| self.estimate(person)[k]) / total;
            let spread = sum(&|person| (self.estimate(person)[k] - mean).powi(2)) / (total - 1.0);
            let error = sum(&|person| self.variance(person, k)) / total;
            let shrunk = matches!(self.method, Method::Eap | Method::Map);
            (total >= 2.0).then(|| {
                if shrunk {
                    spread / (spread + error)
                } else {
                    (1.0 - error / spread).max(0.0)
                }
            })
        };
        (0..self.traits).map(of_trait).collect()
    }
}
