//! Person weights: counts, and sampling weights.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Responses;
use crate::error::{check_option, check_shape};
use crate::{Error, Note, Result};

const ALLOWED: RangeInclusive<f64> = 1e-9..=1e9;
/// Rows are surely a table of frequencies if none repeats, where persons would give this many
/// repeats.
const EXPECTED_REPEATS: f64 = 7.0;

impl Responses {
    /// Makes each row stand for this many persons, as in a table of frequencies.
    ///
    /// Every result is that of the table with its rows repeated.
    ///
    /// # Errors
    ///
    /// Unless each row has one weight, which is 0 or from 1e-9 to 1e9.
    pub fn with_counts(self, counts: impl Into<Vec<f64>>) -> Result<Self> {
        let counts = self.checked_weights(counts.into())?;
        Ok(self.counted_as(counts))
    }

    /// Weights the persons of a survey. The weights may have any scale.
    ///
    /// The sample then counts as its effective size, (sum of w)^2 / (sum of w^2), in every
    /// likelihood and criterion. Standard errors are sandwich estimates, and the tests of fit allow
    /// for the weights too. Strata and clusters play no part.
    ///
    /// ```
    /// use sparse_mirt::{explore, simulate::Design};
    ///
    /// let weights: Vec<f64> = (0..1000).map(|person| if person < 500 { 100.0 } else { 300.0 }).collect();
    /// let responses = Design::block(1000, 2).simulate(1)?.responses.with_sampling_weights(weights)?;
    /// assert_eq!(explore(&responses, 2)?.n_persons().round(), 800.0);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless each row has one weight, which is 0 or from 1e-9 to 1e9.
    pub fn with_sampling_weights(self, weights: impl Into<Vec<f64>>) -> Result<Self> {
        let weights = self.checked_weights(weights.into())?;
        Ok(self.sampled_with(weights))
    }

    /// Weights the persons, where the weights themselves show their kind.
    ///
    /// Fractions are [sampling weights](Self::with_sampling_weights). Whole numbers are
    /// [counts](Self::with_counts) if none is above 1, or if the rows are plainly a table of
    /// frequencies. Other whole numbers could be either, and are refused.
    ///
    /// # Errors
    ///
    /// Unless each row has one weight, which is 0 or from 1e-9 to 1e9, and their kind is plain.
    pub fn with_weights(self, weights: impl Into<Vec<f64>>) -> Result<Self> {
        let weights = self.checked_weights(weights.into())?;
        if weights.iter().any(|weight| weight.fract() != 0.0) {
            Ok(self.sampled_with(weights))
        } else if weights.iter().all(|&weight| weight <= 1.0) || self.is_frequency_table() {
            Ok(self.counted_as(weights))
        } else {
            Err(Error::AmbiguousWeights)
        }
    }

    /// The persons' weights, as they were given.
    pub fn weights(&self) -> &[f64] {
        self.sampling_weights.as_deref().unwrap_or(&self.weights)
    }

    /// Whether the weights are sampling weights, and not counts.
    pub fn has_sampling_weights(&self) -> bool {
        self.sampling_weights.is_some()
    }

    /// What each row counts for in a likelihood.
    pub(crate) fn effective_weights(&self) -> &[f64] {
        &self.weights
    }

    /// The variance of a row's part in a sum, over that of one person's.
    pub(crate) fn variance_weight(&self, person: usize) -> f64 {
        let weight = self.weights[person];
        if self.has_sampling_weights() {
            weight * weight
        } else {
            weight
        }
    }

    pub(crate) fn counted_as(self, counts: Vec<f64>) -> Self {
        Self {
            weights: counts,
            sampling_weights: None,
            ..self
        }
    }

    fn sampled_with(mut self, given: Vec<f64>) -> Self {
        self.sampling_weights = Some(given);
        self.weigh_each_group(1);
        self
    }

    /// Rescales any sampling weights so that in each group they, and their squares, sum to its
    /// effective size.
    pub(super) fn weigh_each_group(&mut self, n_groups: usize) {
        let Some(given) = &self.sampling_weights else {
            return;
        };
        let mut sums = vec![0.0; n_groups];
        let mut squares = vec![0.0; n_groups];
        for (person, weight) in given.iter().enumerate() {
            if !self.row(person).is_empty() {
                let group = self.background(person).group;
                sums[group] += weight;
                squares[group] += weight * weight;
            }
        }
        let rescaled = |(person, weight): (usize, &f64)| match self.background(person).group {
            group if squares[group] > 0.0 => weight * (sums[group] / squares[group]),
            _ => *weight,
        };
        self.weights = given.iter().enumerate().map(rescaled).collect();
    }

    /// With other weights of the kind that `source` has.
    pub(crate) fn weighted_like(self, source: &Self, weights: Vec<f64>) -> Self {
        if source.has_sampling_weights() {
            self.sampled_with(weights)
        } else {
            self.counted_as(weights)
        }
    }

    /// A note on what the weights make of the sample's size, if they change it.
    pub(super) fn weight_note(&self) -> Option<Note> {
        let rows = self
            .rows()
            .filter(|(cells, weight)| !cells.is_empty() && *weight > 0.0)
            .count();
        let persons = self.sample_size();
        if self.has_sampling_weights() {
            return Some(Note::SamplingWeights {
                rows,
                effective: persons,
            });
        }
        (persons != rows as f64).then_some(Note::Weighted { rows, persons })
    }

    fn checked_weights(&self, weights: Vec<f64>) -> Result<Vec<f64>> {
        check_shape("person weights", self.n_persons(), weights.len())?;
        for weight in &weights {
            check_option(
                *weight == 0.0 || ALLOWED.contains(weight),
                "a weight",
                "0, or from 1e-9 to 1e9",
                weight,
            )?;
        }
        Ok(weights)
    }

    fn is_frequency_table(&self) -> bool {
        let rows = self.n_persons() as f64;
        let possible: f64 = self
            .items()
            .iter()
            .map(|item| item.codes.len().max(1) as f64)
            .product();
        let mut seen = BTreeSet::new();
        rows * rows / (2.0 * possible) > EXPECTED_REPEATS
            && self.rows().all(|(cells, _)| seen.insert(cells))
    }
}
