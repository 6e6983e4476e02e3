//! How far the correlations are from a dense factor model, in units of their sampling noise.
//!
//! The noise of a latent correlation depends on the items' thresholds, on the other correlations
//! and on the gaps. So it is measured: a random half of the persons differs from the whole by as
//! much as the whole differs from the population.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::{Correlations, Dense};
use crate::Responses;
use crate::kernel::{mix, stream};

/// Halves are drawn until they hold this many pairs of items in all, which gives the misfit to
/// about a tenth.
const ENOUGH_PAIRS: usize = 1000;
const MOST_HALVES: usize = 8;
/// With fewer persons than this behind a pair, a half of them says nothing about its noise.
const LEAST_PERSONS: f64 = 10.0;
/// The normal deviate past which a misfit is taken to be real: a one-sided test at 1%.
const SIGNIFICANT: f64 = 2.33;
/// The noise is itself measured only to about this share, however many pairs there are.
const NOISE_BIAS: f64 = 0.05;

/// Draws of the sampling noise in a set of correlations.
#[derive(Debug)]
pub struct Noise<'a> {
    correlations: &'a Correlations,
    /// Each is weighted, and laid out as the correlations are.
    draws: Vec<Vec<f32>>,
}

/// A dense model's chi-square over its degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub struct Misfit {
    pub ratio: f64,
    /// The error for each degree of freedom that the model would leave if it were true.
    pub noise: f64,
    /// The standard deviation of the ratio's logarithm, if the model is true.
    spread: f64,
}

impl Misfit {
    /// The ratio, or 1 if chance explains it.
    pub fn beyond_chance(self) -> f64 {
        if self.ratio.ln() > SIGNIFICANT * self.spread + NOISE_BIAS {
            self.ratio
        } else {
            1.0
        }
    }
}

impl<'a> Noise<'a> {
    /// The halves depend neither on a fit's seed nor on the order of the rows, so nor does the
    /// criterion.
    pub fn new(correlations: &'a Correlations, responses: &Responses) -> Self {
        let persons = in_order_of_answers(responses, correlations);
        let draw = |index: usize| {
            let mut persons = persons.clone();
            persons.shuffle(&mut stream(0, index as u64));
            let mut signs = vec![1.0; persons.len()];
            for &person in persons.iter().step_by(2) {
                signs[person] = -1.0;
            }
            // Each row's weight moves by its own standard deviation: for a count, by its square
            // root.
            let reweigh = |(person, weight): (usize, &f64)| {
                weight + signs[person] * weight.min(responses.variance_weight(person).sqrt())
            };
            let weights: Vec<f64> = responses
                .effective_weights()
                .iter()
                .enumerate()
                .map(reweigh)
                .collect();
            difference(
                &Correlations::with_floors(responses, &weights, correlations.floors.clone()),
                correlations,
            )
        };
        let pairs = correlations.seen_pairs.max(1);
        let persons_per_seen_pair =
            correlations.persons_per_pair * correlations.n_pairs() as f64 / pairs as f64;
        let halves = if persons_per_seen_pair < LEAST_PERSONS {
            0
        } else {
            ENOUGH_PAIRS.div_ceil(pairs)
        };
        Self {
            correlations,
            draws: (0..halves.min(MOST_HALVES))
                .into_par_iter()
                .map(draw)
                .collect(),
        }
    }

    /// The model's error, over the error that it would leave if it were true.
    ///
    /// It is `None` where the model leaves nothing to test, or the noise cannot be measured.
    pub fn misfit(&self, dense: &Dense) -> Option<Misfit> {
        let df = dense.degrees_of_freedom(self.correlations);
        if df < 1.0 || self.draws.is_empty() {
            return None;
        }
        let error_if_true = |draw: &Vec<f32>| {
            let mut target = self.correlations.weighted_fit(&dense.loadings);
            for (value, noise) in target.iter_mut().zip(draw) {
                *value += noise;
            }
            Dense::fit(self.correlations, &target, dense.loadings.clone()).error
        };
        let draws = self.draws.len() as f64;
        let expected = self.draws.iter().map(error_if_true).sum::<f64>() / draws;
        let spread = (2.0 / df * (1.0 + 1.0 / draws)).sqrt();
        (expected > 0.0).then(|| Misfit {
            ratio: dense.error / expected,
            noise: expected / df,
            spread,
        })
    }
}

/// The persons, in an order that follows from their answers alone.
fn in_order_of_answers(responses: &Responses, correlations: &Correlations) -> Vec<usize> {
    let mut tags = vec![0; responses.catalogue.n_cells()];
    for (&item, rank) in correlations.order.iter().zip(0..) {
        for (cell, category) in responses.catalogue.cells(item).zip(0..) {
            tags[cell] = mix(rank, category);
        }
    }
    let tag = |(cells, weight): (&[u32], f64)| {
        cells.iter().fold(weight.to_bits(), |sum, &cell| {
            sum.wrapping_add(tags[cell as usize])
        })
    };
    let mut tagged: Vec<(u64, usize)> = responses.rows().map(tag).zip(0..).collect();
    tagged.sort_unstable();
    tagged.into_iter().map(|(_, person)| person).collect()
}

/// The half's correlations less the whole's, with the whole's weights.
fn difference(half: &Correlations, whole: &Correlations) -> Vec<f32> {
    let entry = |at: usize| {
        let correlation = half.weighted[at] / half.weights[at].max(f32::MIN_POSITIVE);
        whole.weights[at] * correlation - whole.weighted[at]
    };
    (0..whole.weights.len()).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::correlations::PrincipalAxes;
    use crate::simulate::{Design, Gaps};

    fn mean_ratio(design: &Design, traits: usize) -> f64 {
        let ratio = |seed| {
            let responses = design.simulate(seed).unwrap().responses;
            let correlations = Correlations::new(&responses, responses.effective_weights());
            let dense = PrincipalAxes::new(&correlations, traits).fit(traits);
            Noise::new(&correlations, &responses)
                .misfit(&dense)
                .unwrap()
                .ratio
        };
        (0..10).map(ratio).sum::<f64>() / 10.0
    }

    #[test]
    fn a_true_model_has_a_ratio_near_one_whatever_the_items_and_gaps() {
        let plain = Design::block(2000, 3);
        let floor = plain.clone().main_loadings(3.0..4.0).intercepts(-5.0..-4.0);
        let booklets = plain.clone().gaps(Gaps::AnyTwoBlocks(5));
        for design in [
            Design::block(100, 3).items_per_trait(30, 9),
            plain.clone().categories(5),
            plain.clone().correlation(0.65),
            floor,
            booklets,
        ] {
            let ratio = mean_ratio(&design, 3);
            assert!((0.8..1.15).contains(&ratio), "{design:?}: {ratio}");
        }
        assert!(mean_ratio(&plain, 2) > 3.0);
    }
}
