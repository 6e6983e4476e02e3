//! The kernel for partial credit and nominal items, whose probabilities are ratios of exponentials.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::fused::{Nodes, add, contract, with_common_sizes};
use super::level;
use super::logit::Line;
use super::math::{exp2, ln};
use super::real::{Lanes, Real, splat};

/// Another category than the chosen one. Its odds against that are 2^(slope eta + offset).
#[derive(Clone, Copy, Debug)]
struct Rival<F> {
    slope: F,
    offset: F,
}

#[derive(Clone, Debug)]
struct Choice<F> {
    eta: Line<F>,
    rivals: Range<usize>,
    has_free_scores: bool,
}

/// The categories of all such items. Each has its rivals, and each rival has two sums.
#[derive(Clone, Debug)]
pub struct SoftmaxCells<F> {
    /// By cell.
    choices: Vec<Option<Choice<F>>>,
    rivals: Vec<Rival<F>>,
    slopes: Vec<(u32, F)>,
}

impl<F: Real> SoftmaxCells<F> {
    pub fn new(cells: usize) -> Self {
        Self {
            choices: vec![None; cells],
            rivals: Vec::new(),
            slopes: Vec::new(),
        }
    }

    /// Adds a cell, given by how much each other category's score and intercept exceed its own.
    pub fn add(
        &mut self,
        cell: usize,
        loadings: &[(usize, f64)],
        excesses: impl Iterator<Item = (f64, f64)>,
        has_free_scores: bool,
    ) {
        let first = self.rivals.len();
        let rival = |(score, intercept): (f64, f64)| Rival {
            slope: F::of(LOG2_E * score),
            offset: F::of(LOG2_E * intercept),
        };
        self.rivals.extend(excesses.map(rival));
        let eta = Line::new(1.0, 0.0, loadings, &mut self.slopes);
        self.choices[cell] = Some(Choice {
            eta,
            rivals: first..self.rivals.len(),
            has_free_scores,
        });
    }

    pub fn n_sums(&self) -> usize {
        2 * self.rivals.len()
    }

    /// Where a cell's sums lie: for each rival that of its probability, and that times eta.
    pub fn sums(&self, cell: usize) -> Range<usize> {
        self.choices[cell].as_ref().map_or(0..0, |choice| {
            2 * choice.rivals.start..2 * choice.rivals.end
        })
    }

    fn choices_of<'a>(&'a self, responses: &'a [u32]) -> impl Iterator<Item = &'a Choice<F>> {
        responses
            .iter()
            .filter_map(|&cell| self.choices[cell as usize].as_ref())
    }
}

impl<F: Real> Nodes<F> {
    /// What [`weigh`](Self::weigh) does, for responses to such items.
    pub fn weigh_softmax(&mut self, first: usize, responses: &[u32], cells: &SoftmaxCells<F>) {
        let needed = cells
            .choices_of(responses)
            .map(|choice| choice.rivals.len())
            .sum::<usize>()
            * self.weight.len();
        if self.chances.len() < needed {
            self.chances.resize(needed, Lanes::default());
        }
        let rows = self.rows(first, responses.len());
        let (residuals, etas, chances) = (
            &mut self.residual[rows.clone()],
            &mut self.above[rows],
            &mut self.chances[..needed],
        );
        dispatch!(level(), simd => with_common_sizes!(self.weight.len(), |chunks| {
            // The odds of up to 32 rivals have to fit in one sum.
            let bound = F::of(F::MAX_EXPONENT - 8.0);
            let mut odds = chances.chunks_exact_mut(chunks);
            for (choice, eta) in cells.choices_of(responses).zip(etas.chunks_exact_mut(chunks)) {
                choice.eta.evaluate(simd, &cells.slopes, &self.theta, eta);
                for (rival, odds) in cells.rivals[choice.rivals.clone()].iter().zip(&mut odds) {
                    for (odds, eta) in odds.iter_mut().zip(&*eta) {
                        odds.store(exp2::<F, _>(simd, eta.load(simd).mul_add(rival.slope, rival.offset).max(-bound).min(bound)));
                    }
                }
            }
            for (chunk, weight) in self.weight[..chunks].iter_mut().enumerate() {
                let log_total = divide(simd, cells, responses, &mut residuals[chunk..], &mut chances[chunk..], chunks);
                weight.store(weight.load(simd) - log_total);
            }
        }))
    }

    /// Adds `weight` times each rival's expected probability to its sum, and for a nominal item
    /// that times eta.
    pub fn add_softmax_sums(
        &self,
        first: usize,
        responses: &[u32],
        cells: &SoftmaxCells<F>,
        weight: f64,
        sums: &mut [Lanes<F>],
    ) {
        let etas = &self.above[self.rows(first, responses.len())];
        dispatch!(level(), simd => with_common_sizes!(self.weight.len(), |chunks| {
            let (weights, weight) = (&self.weight[..chunks], F::of(weight));
            let mut chances = self.chances.chunks_exact(chunks);
            for (choice, eta) in cells.choices_of(responses).zip(etas.chunks_exact(chunks)) {
                for (rival, chance) in choice.rivals.clone().zip(&mut chances) {
                    add(simd, &mut sums[2 * rival], contract(simd, chance, weights), weight);
                    if choice.has_free_scores {
                        let mut sum = splat::<F, _>(simd, 0.0);
                        for ((chance, eta), own) in chance.iter().zip(eta).zip(weights) {
                            sum = (chance.load(simd) * eta.load(simd)).mul_add(own.load(simd), sum);
                        }
                        add(simd, &mut sums[2 * rival + 1], sum, weight);
                    }
                }
            }
        }))
    }
}

/// For the first vector of each row: turns the odds into probabilities, and sets the residuals.
/// Returns minus the log of the probability of all the responses.
#[inline(always)]
fn divide<F: Real, S: Simd>(
    simd: S,
    cells: &SoftmaxCells<F>,
    responses: &[u32],
    residuals: &mut [Lanes<F>],
    chances: &mut [Lanes<F>],
    stride: usize,
) -> F::Vector<S> {
    let (zero, one) = (splat::<F, _>(simd, 0.0), splat::<F, _>(simd, 1.0));
    let (mut product, mut exponent, mut row) = (one, zero, 0);
    for (response, choice) in cells.choices_of(responses).enumerate() {
        let rivals = &cells.rivals[choice.rivals.clone()];
        let (mut total, mut pull) = (one, zero);
        for (at, rival) in rivals.iter().enumerate() {
            let odds = chances[(row + at) * stride].load(simd);
            total += odds;
            pull = odds.mul_add(rival.slope, pull);
        }
        let inverse = one / total;
        residuals[response * stride].store(pull * inverse * F::of(-LOG2_E.recip()));
        for at in row..row + rivals.len() {
            let chance = &mut chances[at * stride];
            chance.store(chance.load(simd) * inverse);
        }
        row += rivals.len();
        let (mantissa, power) = F::split(product * total);
        product = mantissa;
        exponent += power;
    }
    exponent.mul_add(F::of(LOG2_E.recip()), ln::<F, _>(simd, product))
}
