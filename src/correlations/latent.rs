//! Latent correlations between items, from whichever persons answered both.

use nalgebra::DMatrix;
use rayon::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::products::Scored;
use crate::Responses;
use crate::data::standard_scores;
use crate::kernel::{Real, dot};
use crate::models::LOGIT_SCALE;

/// Terms of the series that links a correlation of scores to the latent one.
const TERMS: usize = 6;
/// The series says little about latent correlations past this.
const LARGEST: f64 = 0.95;
/// Two items may be copies if their scores correlate past this, over at least that many persons.
const CLOSE: f64 = 0.85;
const CLOSE_PERSONS: f64 = 15.0;
/// With this share of the persons behind the average pair, the table can be treated as complete.
const COMPLETE_SHARE: f64 = 0.7;

/// Approximate polychoric correlations, and how precisely each is known.
///
/// Rows are padded to a whole number of vectors. The diagonal and unseen pairs have weight zero.
#[derive(Clone, Debug)]
pub struct Correlations {
    pub items: usize,
    pub stride: usize,
    /// The inverse of each correlation's variance, were it zero.
    pub(super) weights: Vec<f32>,
    /// Each correlation times its weight.
    pub(super) weighted: Vec<f32>,
    /// How each item's score correlates with its own latent response.
    pub(super) fidelity: Vec<f64>,
    pub(super) floors: Vec<f64>,
    /// The number of pairs that somebody answered.
    pub(super) seen_pairs: usize,
    /// The weight of the persons behind the average pair.
    pub persons_per_pair: f64,
    /// Whether nearly everyone answered nearly everything.
    pub is_complete: bool,
    /// The items from the most strongly correlated down. Working in this order keeps the order of
    /// the columns from deciding between close optima.
    pub(super) order: Vec<usize>,
    /// Pairs whose scores correlate very highly, with the weight behind each.
    close: Vec<(usize, usize, f64)>,
}

/// The Hermite coefficients of an item's score, as a step function of a normal latent response.
fn hermite_coefficients(counts: &[f64], scores: &[f64], floor: f64) -> [f64; TERMS] {
    /// Guesses are at most this share of the right answers.
    const MOST_GUESSED: f64 = 0.7;
    let total = counts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let unguessed = 1.0 - floor.min(MOST_GUESSED * (1.0 - counts[0] / total)).max(0.0);
    let normal = Normal::standard();
    let mut coefficients = [0.0; TERMS];
    let mut below = 0.0;
    for (count, [score, next]) in counts.iter().zip(scores.array_windows()) {
        below += count / total / unguessed;
        let cut = normal.inverse_cdf(below.clamp(1e-9, 1.0 - 1e-9));
        let jump = unguessed * (next - score) * normal.pdf(cut);
        let (mut previous, mut hermite) = (0.0, 1.0);
        for (coefficient, n) in coefficients.iter_mut().zip((1..).map(f64::from)) {
            *coefficient += jump * hermite / n.sqrt();
            let next = (cut * hermite - (n - 1.0).sqrt() * previous) / n.sqrt();
            previous = std::mem::replace(&mut hermite, next);
        }
    }
    coefficients
}

/// How well an item's score correlates with its own latent response.
pub(super) fn fidelity(counts: &[f64], floor: f64) -> f64 {
    hermite_coefficients(counts, &standard_scores(counts), floor)[0]
}

/// The latent correlation that gives this correlation of scores, by Newton's method on Mehler's
/// series.
fn latent(observed: f64, first: &[f64; TERMS], second: &[f64; TERMS]) -> f64 {
    /// From further out, or with a flatter slope than this share of the first term's, a step
    /// overshoots.
    const FURTHEST_START: f64 = 0.6;
    const FLATTEST: f64 = 0.3;
    const STEPS: usize = 3;
    let series: [f64; TERMS] = std::array::from_fn(|n| first[n] * second[n]);
    let mut rho = (observed / series[0]).clamp(-FURTHEST_START, FURTHEST_START);
    for _ in 0..STEPS {
        let (mut value, mut slope) = (0.0, 0.0);
        for term in series.iter().rev() {
            slope = slope * rho + value;
            value = value * rho + term;
        }
        let step = (observed - value * rho) / (value + slope * rho).max(FLATTEST * series[0]);
        rho = (rho + step).clamp(-LARGEST, LARGEST);
    }
    rho
}

impl Correlations {
    #[cfg(test)]
    pub fn new(responses: &Responses, person_weights: &[f64]) -> Self {
        Self::with_floors(responses, person_weights, vec![0.0; responses.n_items()])
    }

    /// With these weights for the persons in place of their own, and each item's chance of being
    /// guessed.
    pub fn with_floors(responses: &Responses, person_weights: &[f64], floors: Vec<f64>) -> Self {
        let items = responses.n_items();
        let counts = responses.counts_with(person_weights);
        let (mut scores, mut coefficients) = (Vec::new(), Vec::new());
        for item in 0..items {
            let counts = &counts[responses.catalogue.cells(item)];
            let own = standard_scores(counts);
            coefficients.push(hermite_coefficients(counts, &own, floors[item]));
            scores.extend(own.iter().map(|&score| score as f32));
        }
        let products = Scored {
            responses,
            scores: &scores,
            weights: person_weights,
        }
        .products();

        let stride = items.next_multiple_of(f32::LANES);
        let mut weights = vec![0.0; items * stride];
        let mut weighted = vec![0.0; items * stride];
        let fill_row = |(item, (weights, weighted)): (usize, (&mut [f32], &mut [f32]))| {
            let mut close = Vec::new();
            for other in (item + 1..items).filter(|&other| products.counts[(other, item)] > 0.0) {
                let count = f64::from(products.counts[(other, item)]);
                let observed = f64::from(products.sums[(other, item)]) / count;
                let weight = count * (coefficients[item][0] * coefficients[other][0]).powi(2);
                if weight as f32 > 0.0 {
                    weights[other] = weight as f32;
                    weighted[other] = (weight
                        * latent(observed, &coefficients[item], &coefficients[other]))
                        as f32;
                }
                if observed.abs() > CLOSE && count >= CLOSE_PERSONS {
                    close.push((item, other, count));
                }
            }
            close
        };
        let rows = weights
            .par_chunks_mut(stride)
            .zip(weighted.par_chunks_mut(stride))
            .enumerate();
        let mut close: Vec<_> = rows.with_min_len(64).flat_map_iter(fill_row).collect();
        close.sort_by(|a, b| b.2.total_cmp(&a.2));

        let (mut seen_pairs, mut total) = (0, 0.0);
        for item in 0..items {
            for other in item + 1..items {
                weights[other * stride + item] = weights[item * stride + other];
                weighted[other * stride + item] = weighted[item * stride + other];
                seen_pairs += usize::from(weights[item * stride + other] > 0.0);
                total += f64::from(products.counts[(other, item)]);
            }
        }
        let persons_per_pair = total / (items * (items - 1) / 2).max(1) as f64;
        let pull: Vec<f64> = weighted
            .chunks_exact(stride)
            .map(|row| dot(row, row))
            .collect();
        let mut order: Vec<usize> = (0..items).collect();
        order.sort_by(|&a, &b| pull[b].total_cmp(&pull[a]));
        Self {
            order,
            items,
            stride,
            weights,
            weighted,
            fidelity: coefficients.iter().map(|own| own[0]).collect(),
            floors,
            seen_pairs,
            persons_per_pair,
            is_complete: seen_pairs == items * (items - 1) / 2
                && persons_per_pair > COMPLETE_SHARE * person_weights.iter().sum::<f64>(),
            close,
        }
    }

    /// The correlations that these standardised loadings on independent traits imply, weighted as
    /// these are.
    pub fn implied_by(&self, loadings: &DMatrix<f64>) -> Self {
        Self {
            weighted: self.weighted_fit(loadings),
            ..self.clone()
        }
    }

    /// Each weight times the correlation that loadings on independent traits imply, row by row.
    pub(super) fn weighted_fit(&self, loadings: &DMatrix<f64>) -> Vec<f32> {
        let mut fitted: Vec<f32> = (self.padded(loadings) * loadings.transpose().cast::<f32>())
            .data
            .into();
        for (value, weight) in fitted.iter_mut().zip(&self.weights) {
            *value *= weight;
        }
        fitted
    }

    /// A matrix with a row for each item, in columns as long as the rows here.
    pub(super) fn padded(&self, matrix: &DMatrix<f64>) -> DMatrix<f32> {
        let entry = |item, k| {
            if item < self.items {
                matrix[(item, k)] as f32
            } else {
                0.0
            }
        };
        DMatrix::from_fn(self.stride, matrix.ncols(), entry)
    }

    /// An item's weights with every other, and its weighted correlations.
    pub fn row(&self, item: usize) -> (&[f32], &[f32]) {
        let row = item * self.stride..(item + 1) * self.stride;
        (&self.weights[row.clone()], &self.weighted[row])
    }

    /// Sets `out` to an item's correlations, with zero for itself and for unseen pairs.
    pub(super) fn plain_row(&self, item: usize, out: &mut [f32]) {
        let (weights, weighted) = self.row(item);
        for ((out, weighted), weight) in out.iter_mut().zip(weighted).zip(weights) {
            *out = weighted / weight.max(f32::MIN_POSITIVE);
        }
    }

    /// Whether anybody answered both items.
    pub fn is_seen(&self, item: usize, other: usize) -> bool {
        item == other || self.row(item).0[other] > 0.0
    }

    /// The share of the pairs of items that somebody answered.
    pub fn seen_share(&self) -> f64 {
        self.seen_pairs as f64 / self.n_pairs().max(1) as f64
    }

    pub(super) fn n_pairs(&self) -> usize {
        self.items * (self.items - 1) / 2
    }

    /// About how strongly an item measures its trait: the root of its largest credible correlation.
    pub fn strength(&self, item: usize) -> f64 {
        /// A prior worth this much weight keeps a correlation of a few persons from counting.
        const DOUBT: f32 = 10.0;
        const WEAKEST: f32 = 0.02;
        let (weights, weighted) = self.row(item);
        let credible = weights
            .iter()
            .zip(weighted)
            .map(|(w, wr)| (wr.abs() - w.sqrt()) / (w + DOUBT));
        f64::from(credible.fold(WEAKEST, f32::max).sqrt())
    }

    /// The root mean square of the slopes that those strengths imply.
    pub fn typical_slope(&self) -> f64 {
        let odds = (0..self.items)
            .map(|item| self.strength(item).powi(2))
            .map(|share| share / (1.0 - share));
        LOGIT_SCALE * (odds.sum::<f64>() / self.items as f64).sqrt()
    }

    /// The pairs that may be copies, from the most often seen down.
    pub fn close_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.close.iter().map(|pair| (pair.0, pair.1))
    }
}
