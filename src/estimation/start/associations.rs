//! Latent correlations between items, from whichever persons answered both.

use nalgebra::DMatrix;
use rayon::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::Responses;
use crate::kernel::{Real, fold_blocks};
use crate::models::LOGIT_SCALE;

/// Terms of the series that links a correlation of scores to the latent one.
const TERMS: usize = 6;

/// Approximate polychoric correlations, and how precisely each is known.
///
/// Rows are padded to a whole number of vectors. The diagonal and unseen pairs have weight zero.
#[derive(Debug)]
pub(in crate::estimation) struct Associations {
    pub items: usize,
    pub stride: usize,
    weights: Vec<f32>,
    /// Each correlation times its weight.
    weighted: Vec<f32>,
    /// Pairs whose scores correlate very highly, with the weight behind each.
    close: Vec<(usize, usize, f64)>,
}

/// An item's standardised category scores, and their Hermite coefficients in a normal latent response.
fn describe(counts: &[f64]) -> (Vec<f64>, [f64; TERMS]) {
    let total = counts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let moment = |power| {
        counts.iter().zip(0..).map(|(count, score)| count * f64::from(score).powi(power)).sum::<f64>() / total
    };
    let (mean, sd) = (moment(1), (moment(2) - moment(1).powi(2)).max(1e-9).sqrt());
    let (normal, mut below, mut coefficients) = (Normal::standard(), 0.0, [0.0; TERMS]);
    for count in &counts[..counts.len() - 1] {
        below += count / total;
        let cut = normal.inverse_cdf(below.clamp(1e-9, 1.0 - 1e-9));
        let (mut previous, mut hermite) = (0.0, 1.0);
        for (coefficient, n) in
            coefficients.iter_mut().zip(1..).map(|(coefficient, n)| (coefficient, f64::from(n)))
        {
            *coefficient += normal.pdf(cut) * hermite / (n.sqrt() * sd);
            (previous, hermite) = (hermite, (cut * hermite - (n - 1.0).sqrt() * previous) / n.sqrt());
        }
    }
    ((0..counts.len()).map(|score| (score as f64 - mean) / sd).collect(), coefficients)
}

/// The latent correlation that gives this correlation of scores, by Newton's method on Mehler's series.
fn latent(observed: f64, first: &[f64; TERMS], second: &[f64; TERMS]) -> f64 {
    let series: [f64; TERMS] = std::array::from_fn(|n| first[n] * second[n]);
    (0..3).fold((observed / series[0]).clamp(-0.6, 0.6), |rho, _| {
        let (value, slope) = series
            .iter()
            .rev()
            .fold((0.0, 0.0), |(value, slope), term| (value * rho + term, slope * rho + value));
        (rho + (observed - value * rho) / (value + slope * rho).max(0.3 * series[0])).clamp(-0.95, 0.95)
    })
}

/// For each pair of items, in the lower triangle: the sum of products of their scores, and the weight behind it.
fn cross_products(responses: &Responses, scores: &[f64]) -> (DMatrix<f32>, DMatrix<f32>) {
    let (items, catalogue) = (responses.n_items(), &*responses.catalogue);
    let zeros = || DMatrix::<f32>::zeros(items, items);
    // A matrix product does about thirty times the work of a scattered sum in the same time.
    let dense = 6 * responses.n_answers() > responses.n_persons() * items;
    let block = |persons: std::ops::Range<usize>, _: &mut [()]| {
        let (mut products, mut counts) = (zeros(), zeros());
        let mut answers = Vec::new();
        for first in persons.clone().step_by(256) {
            let batch = first..persons.end.min(first + 256);
            let size = if dense { batch.len() } else { 0 };
            let (mut values, mut seen) =
                (DMatrix::<f32>::zeros(items, size), DMatrix::<f32>::zeros(items, size));
            for (column, person) in batch.enumerate() {
                let root = responses.weights()[person].sqrt() as f32;
                answers.clear();
                answers.extend(
                    responses
                        .row(person)
                        .iter()
                        .map(|&cell| (catalogue.item_of(cell), root * scores[cell as usize] as f32)),
                );
                for (at, &(item, value)) in answers.iter().enumerate() {
                    if dense {
                        (values[(item, column)], seen[(item, column)]) = (value, root);
                        continue;
                    }
                    for &(other, other_value) in &answers[at..] {
                        products[(other, item)] += value * other_value;
                        counts[(other, item)] += root * root;
                    }
                }
            }
            if dense {
                products.gemm(1.0, &values, &values.transpose(), 1.0);
                counts.gemm(1.0, &seen, &seen.transpose(), 1.0);
            }
        }
        (products, counts)
    };
    // Each block has its own sums, so wide tables get few blocks.
    let smallest = (items * items / 100).max(500);
    fold_blocks(responses.n_persons(), smallest, &mut [], &block, &|a, b| (a.0 + b.0, a.1 + b.1))
}

impl Associations {
    pub fn new(responses: &Responses, counts: &[f64]) -> Self {
        let items = responses.n_items();
        let (scores, coefficients): (Vec<_>, Vec<_>) =
            (0..items).map(|item| describe(&counts[responses.catalogue.cells(item)])).unzip();
        let (products, seen) = cross_products(responses, &scores.concat());
        let stride = items.next_multiple_of(f32::LANES);
        let (mut weights, mut weighted) = (vec![0.0; items * stride], vec![0.0; items * stride]);
        let rows =
            weights.par_chunks_mut(stride).zip(weighted.par_chunks_mut(stride)).enumerate().with_min_len(64);
        let close = rows.flat_map_iter(|(item, (weights, weighted))| {
            let mut close = Vec::new();
            for other in (item + 1..items).filter(|&other| seen[(other, item)] > 0.0) {
                let count = f64::from(seen[(other, item)]);
                let observed = f64::from(products[(other, item)]) / count;
                let weight = count * (coefficients[item][0] * coefficients[other][0]).powi(2);
                (weights[other], weighted[other]) = (
                    weight as f32,
                    (weight * latent(observed, &coefficients[item], &coefficients[other])) as f32,
                );
                close.extend((observed.abs() > 0.85 && count >= 15.0).then_some((item, other, count)));
            }
            close
        });
        let mut close: Vec<_> = close.collect();
        close.sort_by(|a, b| b.2.total_cmp(&a.2));
        for item in 0..items {
            for other in 0..item {
                weights[item * stride + other] = weights[other * stride + item];
                weighted[item * stride + other] = weighted[other * stride + item];
            }
        }
        Self { items, stride, weights, weighted, close }
    }

    /// An item's weights with every other, and its weighted correlations.
    pub fn row(&self, item: usize) -> (&[f32], &[f32]) {
        let row = item * self.stride..(item + 1) * self.stride;
        (&self.weights[row.clone()], &self.weighted[row])
    }

    /// About how strongly an item measures its trait: the root of its largest credible correlation.
    pub fn strength(&self, item: usize) -> f64 {
        let (weights, weighted) = self.row(item);
        let credible = weights.iter().zip(weighted).map(|(w, wr)| (wr.abs() - w.sqrt()) / (w + 10.0));
        f64::from(credible.fold(0.02, f32::max).sqrt())
    }

    /// The root mean square of the slopes that those strengths imply.
    pub fn typical_slope(&self) -> f64 {
        let odds = (0..self.items).map(|item| self.strength(item).powi(2)).map(|share| share / (1.0 - share));
        LOGIT_SCALE * (odds.sum::<f64>() / self.items as f64).sqrt()
    }

    /// The pairs whose scores correlate above 0.85 either way, from the most often seen down.
    pub fn close_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.close.iter().map(|pair| (pair.0, pair.1))
    }
}
