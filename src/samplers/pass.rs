//! One pass over the data, reduced to sums for each item. Nothing of size persons x nodes is
//! stored.

use super::abreast::Abreast;
use super::singly::Singly;
use super::{Centres, Moments, Points};
use crate::kernel::mix;
use crate::kernel::small::add_scaled;
use crate::progress::Monitor;
use crate::{Parameters, Responses, Result};

/// What an EM step asks of a pass.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted<'a> {
    /// The traits in whose loadings each item's gradient is wanted.
    pub loadings: &'a [Vec<usize>],
    /// The weight of the answers in each cell.
    pub counts: &'a [f64],
    pub cell_moments: bool,
}

/// The log-likelihood and its derivatives.
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub log_likelihood: f64,
    pub moments: Moments,
    /// For each item, the gradient in its loadings and then its constants. It is 0 where not
    /// wanted.
    pub gradients: Vec<Vec<f64>>,
    /// For each cell, if they were wanted, the lower triangle of its persons' summed x x', for
    /// x = (1, theta).
    pub cell_moments: Vec<f64>,
    /// Whether those cover every trait. If not, they cover those that the item has or may have.
    pub covers_all_traits: bool,
}

/// Adds up what two blocks have summed.
pub(super) fn merge<const N: usize>(
    mut first: [Vec<f64>; N],
    second: [Vec<f64>; N],
) -> [Vec<f64>; N] {
    first
        .iter_mut()
        .zip(second)
        .for_each(|(sums, more)| add_scaled(sums, 1.0, &more));
    first
}

/// A pass over the persons with one set of points. It takes them abreast if it can, and else singly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass<'a> {
    pub parameters: &'a Parameters,
    pub points: &'a Points,
    /// Whether remembered centres are brought up to date. They need not be after a small step.
    pub recentre: bool,
    pub responses: &'a Responses,
    pub seed: u64,
    pub monitor: &'a Monitor,
}

impl Pass<'_> {
    /// What an EM step needs.
    pub fn gradients(self, centres: &mut Centres, wanted: Wanted) -> Result<Sums> {
        Abreast::new(self)
            .and_then(|pass| pass.gradients(centres, wanted))
            .unwrap_or_else(|| Singly::new(self).gradients(centres, wanted))
    }

    /// The persons' posterior moments alone.
    pub fn moments(self, centres: &mut Centres, counts: &[f64]) -> Result<Moments> {
        let wanted = Wanted {
            loadings: &vec![Vec::new(); self.parameters.n_items()],
            counts,
            cell_moments: false,
        };
        Ok(self.gradients(centres, wanted)?.moments)
    }

    /// The log-likelihood, and a row for each item: its gradient in eta and in every loading, and
    /// then the lower triangle of the summed outer products of those scores.
    pub fn outer_scores(self, centres: &mut Centres) -> Result<(f64, Vec<f64>)> {
        match Abreast::new(self) {
            Some(pass) => pass.outer_scores(centres),
            None => Singly::new(self).outer_scores(centres),
        }
    }

    /// On random points each person gets two sets, whose difference gives the error.
    pub(super) fn log_likelihood(self, centres: &mut Centres) -> Result<TwoSets> {
        match Abreast::new(self) {
            Some(pass) => pass.log_likelihood(centres),
            None => Singly::new(self).log_likelihood(centres),
        }
    }

    /// What picks a person's points.
    pub(super) fn key(self, person: usize) -> u64 {
        mix(self.seed, person as u64)
    }

    /// The same for each of their two sets.
    pub(super) fn key_of_set(self, person: usize, set: usize) -> u64 {
        self.key(2 * person + set)
    }
}

/// The log-likelihood from two sets of points for each person.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TwoSets {
    pub value: f64,
    pub variance: f64,
}

impl TwoSets {
    pub fn add(&mut self, weight: f64, first: f64, second: f64) {
        /// Keeps the correction finite for a person whose integral has failed.
        const WIDEST_GAP: f64 = 20.0;
        let half_gap = (second - first) / 2.0;
        // This turns the mean of the logs into the log of the mean. That still falls short by half
        // its variance, which is the same amount again.
        let excess = half_gap.abs().min(WIDEST_GAP).cosh().ln();
        self.value += weight * (first + half_gap + 2.0 * excess);
        self.variance += (weight * half_gap).powi(2);
    }

    pub fn merged(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            variance: self.variance + other.variance,
        }
    }
}
