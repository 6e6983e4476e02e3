//! The fused kernel: one person's posterior on a set of nodes, with one node in each lane.
//!
//! A response costs one exponential and one division. Probabilities are multiplied, not logged, so
//! there is one logarithm for each node, however many responses there are.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::level;
use super::logit::{Logit, RUN, multiply, powers};
use super::math::{centred_fraction, exp2, normal_quantile, relative_weight};
use super::real::{Lanes, Real, splat};

/// Responses are weighed in tiles of this many vectors, which stay in the first cache between the
/// loops over them. With many nodes a tile is still long enough to make its logarithm cheap.
const TILE_VECTORS: usize = 128;
const SHORTEST_TILE: usize = 32;

/// Compiles a loop once more for each of two usual sizes, where it can be unrolled.
macro_rules! with_common_sizes {
    ($size:expr, |$name:ident| $body:block) => {
        with_common_sizes!($size, 1, 4, |$name| $body)
    };
    ($size:expr, $first:literal, $second:literal, |$name:ident| $body:block) => {
        match $size {
            $first => {
                let $name = $first;
                $body
            }
            $second => {
                let $name = $second;
                $body
            }
            $name => $body,
        }
    };
}

pub(super) use with_common_sizes;

/// One person's nodes, weights and residuals. Each row of an array is a run of vectors over all the
/// nodes.
#[derive(Debug)]
pub struct Nodes<F: Real> {
    traits: usize,
    /// The nodes before they are moved to the person. Here alone, each vector's traits lie
    /// together.
    standard: Vec<Lanes<F>>,
    pub(super) theta: Vec<Lanes<F>>,
    /// Log weights, until `normalise` makes them weights.
    pub(super) weight: Vec<Lanes<F>>,
    /// d ln P / d eta, one row a response.
    pub(super) residual: Vec<Lanes<F>>,
    /// For a middle category, the probability of a higher one. Other kernels keep here what their
    /// sums need.
    pub(super) above: Vec<Lanes<F>>,
    /// Weight times theta.
    weighted: Vec<Lanes<F>>,
    /// For each softmax response, the probability of each other category.
    pub(super) chances: Vec<Lanes<F>>,
}

impl<F: Real> Nodes<F> {
    /// Room for at least `count` nodes.
    pub fn new(traits: usize, count: usize) -> Self {
        let chunks = count.div_ceil(F::LANES);
        let rows = |rows: usize| vec![Lanes::default(); chunks * rows];
        Self {
            traits,
            standard: rows(traits),
            theta: rows(traits),
            weight: rows(1),
            residual: Vec::new(),
            above: Vec::new(),
            weighted: rows(traits),
            chances: Vec::new(),
        }
    }

    /// Takes the standard nodes, and their log weights, from a fixed rule.
    pub fn copy_rule(&mut self, nodes: &[Lanes<F>], log_weights: &[Lanes<F>]) {
        self.standard.copy_from_slice(nodes);
        self.weight.copy_from_slice(log_weights);
    }

    /// Makes the standard nodes from uniform 32-bit fractions, with a digital shift for each trait.
    ///
    /// Nodes past the last fraction are the mirror images of the first ones.
    pub fn shift_sequence(&mut self, fractions: &[u32], shifts: &[u32]) {
        let (drawn, mirrored) = self.standard.split_at_mut(fractions.len() / F::LANES);
        dispatch!(level(), simd => {
            for ((z, fractions), shift) in drawn.iter_mut().zip(fractions.chunks_exact(F::LANES)).zip(shifts.iter().cycle()) {
                for (lane, fraction) in z.0.as_mut().iter_mut().zip(fractions) {
                    *lane = F::of(f64::from(centred_fraction(fraction ^ shift)));
                }
            }
            for z in drawn.iter_mut() {
                z.store(normal_quantile::<F, _>(simd, z.load(simd)));
            }
            mirrored.iter_mut().zip(&*drawn).for_each(|(mirrored, z)| mirrored.store(-z.load(simd)));
        });
        self.weight.fill(Lanes::default());
    }

    /// Moves the nodes to `centre + spread z`, and weights them by the prior over their own
    /// density.
    ///
    /// `spread` is upper triangular. The prior's log density is -|whitener (theta - mean)|^2 / 2,
    /// with `whitener` lower triangular. Constants are left to the caller.
    pub fn place(&mut self, centre: &[f64], spread: &[f64], mean: &[f64], whitener: &[f64]) {
        let size = self.traits;
        dispatch!(level(), simd => {
            let (chunks, size, centre, spread, mean, whitener) = (self.weight.len(), size, centre, spread, mean, whitener);
            let (scratch, thetas) = (&mut self.weighted[..], &mut self.theta[..]);
            for (chunk, (standard, weight)) in self.standard.chunks_exact(size).zip(&mut self.weight).enumerate() {
                // Until the weights are normalised, `weighted` is free to hold this chunk's traits.
                let theta = &mut scratch[..size];
                let mut twice = splat::<F, _>(simd, 0.0);
                for k in 0..size {
                    let mut value = splat::<F, _>(simd, centre[k]);
                    for (z, &factor) in standard[k..].iter().zip(&spread[k * size + k..]) {
                        value = z.load(simd).mul_add(F::of(factor), value);
                    }
                    theta[k].store(value);
                    thetas[k * chunks + chunk].store(value);
                    let (mut white, mut offset) = (splat::<F, _>(simd, 0.0), 0.0);
                    for ((value, &factor), mean) in theta[..=k].iter().zip(&whitener[k * size..]).zip(mean) {
                        white = value.load(simd).mul_add(F::of(factor), white);
                        offset += factor * mean;
                    }
                    let (z, white) = (standard[k].load(simd), white - F::of(offset));
                    twice = (z - white).mul_add(z + white, twice);
                }
                weight.store(twice.mul_add(F::of(0.5), weight.load(simd)));
            }
        })
    }

    /// Makes room for the residuals of this many responses.
    pub fn expect_responses(&mut self, responses: usize) {
        let needed = responses * self.weight.len();
        if self.residual.len() < needed {
            self.residual.resize(needed, Lanes::default());
            self.above.resize(needed, Lanes::default());
        }
    }

    /// Multiplies each weight by the probability of these responses, and keeps their residuals from
    /// row `first` on.
    ///
    /// Returns the part of the log-probability that is the same at every node, which is left out.
    /// With `GUESSED`, they are all right answers that may be guesses.
    pub fn weigh<const GUESSED: bool>(
        &mut self,
        first: usize,
        responses: &[u32],
        logits: &[Logit<F>],
        slopes: &[(u32, F)],
    ) -> f64 {
        let length = (TILE_VECTORS / self.weight.len()).max(SHORTEST_TILE);
        let tiles = (first..).step_by(length).zip(responses.chunks(length));
        tiles
            .map(|(first, tile)| self.weigh_tile::<GUESSED>(first, tile, logits, slopes))
            .sum()
    }

    fn weigh_tile<const GUESSED: bool>(
        &mut self,
        first: usize,
        responses: &[u32],
        logits: &[Logit<F>],
        slopes: &[(u32, F)],
    ) -> f64 {
        let rows = self.rows(first, responses.len());
        let (residuals, aboves) = (&mut self.residual[rows.clone()], &mut self.above[rows]);
        // Three short loops overlap better in the processor than one long chain of operations.
        dispatch!(level(), simd => with_common_sizes!(self.weight.len(), |chunks| {
            let constant = powers(simd, chunks, responses, logits, slopes, &self.theta, residuals);
            let bound = F::of(F::MAX_EXPONENT / RUN as f64 - 3.0);
            for power in residuals.iter_mut() {
                power.store(exp2::<F, _>(simd, power.load(simd).max(-bound).min(bound)));
            }
            multiply::<F, _, GUESSED>(simd, responses, logits, residuals, aboves, &mut self.weight[..chunks]);
            constant
        }))
    }

    /// Where this many rows lie, from row `first` on.
    pub(super) fn rows(&self, first: usize, count: usize) -> Range<usize> {
        first * self.weight.len()..(first + count) * self.weight.len()
    }

    /// The log weights, until `normalise` makes them weights.
    pub fn weights_mut(&mut self) -> &mut [Lanes<F>] {
        &mut self.weight
    }

    /// Turns the log weights into weights that sum to 1, and returns the log of what they summed
    /// to.
    pub fn normalise(&mut self) -> f64 {
        dispatch!(level(), simd => {
            let mut largest = self.weight[0].load(simd);
            for weight in &self.weight {
                largest = largest.max(weight.load(simd));
            }
            let largest = largest.reduce_max();
            let mut sum = splat::<F, _>(simd, 0.0);
            for weight in &mut self.weight {
                let value = relative_weight::<F, _>(simd, weight.load(simd) - largest);
                weight.store(value);
                sum += value;
            }
            let sum = sum.reduce_sum().get();
            self.weight.iter_mut().for_each(|weight| weight.store(weight.load(simd) * F::of(1.0 / sum)));
            largest.get() + sum.ln()
        })
    }

    /// Sets `out` to the lower triangle, row by row, of E[x x'] for x = (1, theta). The scores need
    /// this first.
    pub fn moments(&mut self, out: &mut [f64]) {
        let chunks = self.weight.len();
        dispatch!(level(), simd => {
            out[0] = 1.0;
            let mut at = 1;
            for (k, (weighted, own)) in self.weighted.chunks_exact_mut(chunks).zip(self.theta.chunks_exact(chunks)).enumerate() {
                weighted.iter_mut().zip(own).zip(&self.weight).for_each(|((weighted, theta), weight)| weighted.store(weight.load(simd) * theta.load(simd)));
                out[at] = contract(simd, own, &self.weight).reduce_sum().get();
                for (out, other) in out[at + 1..][..=k].iter_mut().zip(self.theta.chunks_exact(chunks)) {
                    *out = contract(simd, weighted, other).reduce_sum().get();
                }
                at += k + 2;
            }
        })
    }

    /// Adds `weight` times the person's scores to sums that stay in lanes, which spares a reduction
    /// each.
    ///
    /// For each cell the sums are of the residual, of `above`, and of the residual times each
    /// wanted trait.
    pub fn add_scores(
        &self,
        responses: &[u32],
        tallies: &[Tally],
        weight: f64,
        sums: &mut [Lanes<F>],
    ) {
        dispatch!(level(), simd => with_common_sizes!(self.weight.len(), |chunks| {
            let (weights, weighted, weight, sums) = (&self.weight[..chunks], &self.weighted[..], F::of(weight), &mut *sums);
            let rows = self.residual.chunks_exact(chunks).zip(self.above.chunks_exact(chunks));
            for (&cell, (residual, above)) in responses.iter().zip(rows) {
                let tally = tallies[cell as usize];
                add(simd, &mut sums[2 * cell as usize], contract(simd, residual, weights), weight);
                if tally.above {
                    add(simd, &mut sums[2 * cell as usize + 1], contract(simd, above, weights), weight);
                }
                for (at, &k) in tally.traits.iter().enumerate() {
                    add(simd, &mut sums[tally.first + at], contract(simd, residual, &weighted[k * chunks..][..chunks]), weight);
                }
            }
        }))
    }

    /// For each response, adds `weight` times s and s s' to its item's sums, where s is
    /// E[residual (1, theta)]. Here a vector's lanes hold the entries of s.
    pub fn add_outer_scores(
        &self,
        items: impl ExactSizeIterator<Item = usize>,
        weight: f64,
        sums: &mut OuterSums<F>,
    ) {
        let (width, vectors) = (self.traits + 1, sums.vectors);
        sums.scores.resize(items.len() * vectors, Lanes::default());
        let (scores, totals) = (&mut sums.scores[..], &mut sums.totals[..]);
        dispatch!(level(), simd => with_common_sizes!(self.weight.len(), |chunks| {
            let (weights, weighted) = (&self.weight[..chunks], &self.weighted[..]);
            for (scores, residual) in scores.chunks_exact_mut(vectors).zip(self.residual.chunks_exact(chunks)) {
                scores[0].0.as_mut()[0] = contract(simd, residual, weights).reduce_sum();
                for (at, weighted) in (1..).zip(weighted.chunks_exact(chunks)) {
                    scores[at / F::LANES].0.as_mut()[at % F::LANES] = contract(simd, residual, weighted).reduce_sum();
                }
            }
        }));
        dispatch!(level(), simd => with_common_sizes!(vectors, 1, 2, |vectors| {
            let length = (width + 1) * vectors;
            for (item, scores) in items.zip(scores.chunks_exact(vectors)) {
                let (gradient, outer) = totals[item * length..][..length].split_at_mut(vectors);
                for (at, (gradient, own)) in gradient.iter_mut().zip(scores).enumerate() {
                    let weighted = own.load(simd) * F::of(weight);
                    gradient.store(gradient.load(simd) + weighted);
                    for k in at * F::LANES..width {
                        add(simd, &mut outer[k * vectors + at], weighted, scores[k / F::LANES].0.as_ref()[k % F::LANES]);
                    }
                }
            }
        }))
    }

    /// The number of nodes, padding included.
    pub fn len(&self) -> usize {
        self.weight.len() * F::LANES
    }

    pub fn weights(&self, out: &mut Vec<f64>) {
        widen(&self.weight, out);
    }

    /// The nodes, trait by trait.
    pub fn thetas(&self, out: &mut Vec<f64>) {
        widen(&self.theta, out);
    }

    /// Sets `eta` to the sum of loading times trait at each node.
    pub fn eta(&self, loadings: &[(usize, f64)], eta: &mut Vec<f64>) {
        let chunks = self.weight.len();
        eta.clear();
        dispatch!(level(), simd => {
            for chunk in 0..chunks {
                let mut sum = splat::<F, _>(simd, 0.0);
                for &(k, loading) in loadings {
                    sum = self.theta[k * chunks + chunk].load(simd).mul_add(F::of(loading), sum);
                }
                eta.extend(sum.as_slice().iter().map(|value| value.get()));
            }
        })
    }
}

#[inline(always)]
pub(super) fn add<F: Real, S: Simd>(simd: S, sum: &mut Lanes<F>, values: F::Vector<S>, factor: F) {
    sum.store(values.mul_add(factor, sum.load(simd)));
}

/// Each item's summed scores in (1, theta), and their summed outer products.
#[derive(Debug)]
pub struct OuterSums<F: Real> {
    width: usize,
    /// The vectors that hold one row of `width` values.
    vectors: usize,
    /// For each item, a row of scores and then `width` rows of products, filled up to the diagonal.
    totals: Vec<Lanes<F>>,
    /// The last person's scores, a row a response.
    scores: Vec<Lanes<F>>,
}

impl<F: Real> OuterSums<F> {
    pub fn new(items: usize, traits: usize) -> Self {
        let (width, vectors) = (traits + 1, (traits + 1).div_ceil(F::LANES));
        Self {
            width,
            vectors,
            totals: vec![Lanes::default(); items * (width + 1) * vectors],
            scores: Vec::new(),
        }
    }

    /// Item by item, the scores and then the lower triangle of the products.
    pub fn packed(&self) -> Vec<f64> {
        let mut packed = Vec::new();
        for (at, row) in self.totals.chunks_exact(self.vectors).enumerate() {
            let place = at % (self.width + 1);
            let values = row
                .iter()
                .flat_map(|lanes| lanes.0.as_ref())
                .map(|value| value.get());
            packed.extend(values.take(if place == 0 { self.width } else { place }));
        }
        packed
    }
}

/// Which of a cell's scores are summed, and where its item's sums for the traits begin.
#[derive(Clone, Copy, Debug)]
pub struct Tally<'a> {
    pub above: bool,
    pub traits: &'a [usize],
    pub first: usize,
}

fn widen<F: Real>(lanes: &[Lanes<F>], out: &mut Vec<f64>) {
    out.clear();
    lanes
        .iter()
        .for_each(|lanes| out.extend(lanes.0.as_ref().iter().map(|value| value.get())));
}

/// The products of two rows, summed within each lane.
#[inline(always)]
pub(super) fn contract<F: Real, S: Simd>(simd: S, a: &[Lanes<F>], b: &[Lanes<F>]) -> F::Vector<S> {
    let mut sum = a[0].load(simd) * b[0].load(simd);
    for (a, b) in a[1..].iter().zip(&b[1..]) {
        sum = a.load(simd).mul_add(b.load(simd), sum);
    }
    sum
}
