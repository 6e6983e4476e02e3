//! Item fit, by score tests of the marginal likelihood.
//!
//! That likelihood holds however earlier answers chose the items, so its scores have mean zero in
//! the log of an adaptive test too. Groups formed on the other answers do not.

use std::ops::Range;

use super::{Diagnostics, upper_tail};
use crate::data::Fingerprint;
use crate::engine::Slot;
use crate::kernel::small::{Factor, add_scaled};
use crate::kernel::{dot, fold_blocks, mix, project};
use crate::models::Chances;
use crate::samplers::{Integrator, Posterior, choice};
use crate::{Parameters, Result};

/// An item with fewer answers is not tested.
const FEWEST_ANSWERS: f64 = 60.0;
/// The ways in which a curve may depart from the model: first its place and slope, and then two
/// bends.
const DEPARTURES: usize = 4;
const PLACE_AND_SLOPE: usize = 2;
/// The posteriors are summed in this many bins of eta, out to this many standard deviations.
const BINS: usize = 50;
const REACH: f64 = 5.0;
/// The bins are joined into this many groups of persons.
const GROUPS: usize = 10;
const SMALLEST_BLOCK: usize = 100;
const PERSONS_PER_REPORT: usize = 256;

/// Whether one item's answers follow its curve. It holds with gaps, and in logs of adaptive tests.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ItemFit {
    /// The score test against two bends in the curve. Unless the item was estimated from these
    /// responses, it is against another place and slope too, and so finds drift.
    pub statistic: f64,
    /// Its degrees of freedom: 2, and one more for each of the place and the slope that is tested.
    pub df: usize,
    /// The chance of a statistic this large under the model.
    pub p_value: f64,
    /// The root mean squared gap between the observed and the expected score in ten groups along
    /// the item's eta, as a share of its range.
    pub rmsd: f64,
    /// About what these responses would add to the item's intercepts.
    pub drift: f64,
}

/// Each departure's size at a standardised eta. The bends level off, so that no few persons decide
/// the test.
fn departures(z: f64) -> [f64; DEPARTURES] {
    let bounded = z / (1.0 + z * z / 4.0).sqrt();
    [1.0, z, bounded * bounded, bounded * bounded * bounded]
}

/// One item's sums over its respondents.
#[derive(Clone, Debug)]
struct Sums {
    /// The scores for the departures, and their covariance.
    scores: [f64; DEPARTURES],
    covariance: [f64; DEPARTURES * DEPARTURES],
    /// About a shift of the intercepts.
    information: f64,
    /// In each bin: the posterior mass, and that times the answer's score.
    bins: [[f64; 2]; BINS],
}

impl Sums {
    const ZERO: Self = Self {
        scores: [0.0; DEPARTURES],
        covariance: [0.0; DEPARTURES * DEPARTURES],
        information: 0.0,
        bins: [[0.0; 2]; BINS],
    };

    fn merge(&mut self, other: &Self) {
        add_scaled(&mut self.scores, 1.0, &other.scores);
        add_scaled(&mut self.covariance, 1.0, &other.covariance);
        add_scaled(self.bins.as_flattened_mut(), 1.0, other.bins.as_flattened());
        self.information += other.information;
    }

    fn add_outer(&mut self, scores: [f64; DEPARTURES], weight: f64) {
        let (rows, _) = self.covariance.as_chunks_mut::<DEPARTURES>();
        for (row, score) in rows.iter_mut().zip(scores) {
            add_scaled(row, weight * score, &scores);
        }
    }

    fn respondents(&self) -> f64 {
        self.bins.iter().map(|bin| bin[0]).sum()
    }
}

/// One answer at the nodes of its person's posterior.
#[derive(Default)]
struct Answer {
    masses: Vec<f64>,
    /// The item's standardised eta.
    z: Vec<f64>,
    /// The masses given the other answers only, and those times each departure in turn.
    others: Vec<f64>,
    columns: Vec<f64>,
    chances: Chances,
}

impl Answer {
    fn set(
        &mut self,
        posterior: &dyn Posterior,
        parameters: &Parameters,
        cell: u32,
        (mean, sd): (f64, f64),
    ) {
        /// A node at which the answer is less likely than this has no mass to speak of.
        const LEAST_CHANCE: f64 = 2e-9;
        let (item, category) = parameters.catalogue.locate(cell);
        posterior.eta(cell, &mut self.z);
        self.chances.set(parameters, item, &self.z);
        let per_eta = if sd > 0.0 { sd.recip() } else { 0.0 };
        for z in &mut self.z {
            *z = (*z - mean) * per_eta;
        }
        let chances = self.chances.of(category).iter();
        self.others.clear();
        self.others
            .extend(chances.map(|chance| chance.max(LEAST_CHANCE).recip()));
        let scale = dot(&self.others, &self.masses).recip();
        for (other, mass) in self.others.iter_mut().zip(&self.masses) {
            *other *= mass * scale;
        }
        let count = self.z.len();
        self.columns.resize(DEPARTURES * count, 0.0);
        for (node, (&z, other)) in self.z.iter().zip(&self.others).enumerate() {
            for (at, departure) in departures(z).into_iter().enumerate() {
                self.columns[at * count + node] = departure * other;
            }
        }
    }

    fn add_to_bins(&self, sums: &mut Sums, category: usize, weight: f64) {
        for (z, mass) in self.z.iter().zip(&self.masses) {
            let bin = (((z + REACH) * (BINS as f64 / (2.0 * REACH))) as usize).min(BINS - 1);
            add_scaled(&mut sums.bins[bin], weight * mass, &[1.0, category as f64]);
        }
    }

    /// Adds the scores of the `chosen` category, with a weight for them and one for their variance.
    ///
    /// Their own squares are too small whenever the rare, large scores happen not to turn up. So
    /// the covariance is halfway to what the other answers lead one to expect.
    fn add_scores(&self, sums: &mut Sums, categories: usize, chosen: usize, weights: (f64, f64)) {
        let (weight, variance_weight) = weights;
        for category in 0..categories {
            let chance = dot(self.chances.of(category), &self.others).max(f64::MIN_POSITIVE);
            let mut scores = [0.0; DEPARTURES];
            project(&self.columns, self.chances.slopes_of(category), &mut scores);
            let scores = scores.map(|score| score / chance);
            sums.add_outer(
                scores,
                variance_weight * (chance + f64::from(category == chosen)) / 2.0,
            );
            sums.information += weight * chance * scores[0] * scores[0];
            if category == chosen {
                add_scaled(&mut sums.scores, weight, &scores);
            }
        }
    }
}

/// The mean and standard deviation of each item's eta.
fn eta_scales(parameters: &Parameters) -> Vec<(f64, f64)> {
    let means = &parameters.loadings * &parameters.mean;
    means
        .iter()
        .zip(&parameters.eta_variances())
        .map(|(&mean, variance)| (mean, variance.sqrt()))
        .collect()
}

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Vec<Option<ItemFit>>> {
    let (fit, parameters) = (&diagnostics.fit, diagnostics.fit.parameters());
    let scales = eta_scales(parameters);
    let is_fitted = fit.fitted.matches(Fingerprint::of(&diagnostics.responses));
    let judge = |(item, sums): (usize, &Sums)| {
        // Estimates from other persons have errors of their own, which widen those of the place and
        // slope.
        let inflation = if is_fitted {
            None
        } else {
            Some(1.0 + sums.respondents() / fit.respondents[item])
        };
        let is_estimated = [
            fit.table.is_estimated(Slot::Constant { item, m: 0 }),
            !fit.table.pattern.estimated(item).is_empty(),
        ];
        let inflations =
            is_estimated.map(|is_estimated| if is_estimated { inflation } else { Some(1.0) });
        let (statistic, df) = score_test(sums, inflations)
            .filter(|_| sums.respondents().round() >= FEWEST_ANSWERS)?;
        Some(ItemFit {
            statistic,
            df,
            p_value: upper_tail(statistic, df),
            rmsd: rmsd(sums, parameters, item, scales[item]),
            drift: sums.scores[0] / sums.information,
        })
    };
    Ok(sums(diagnostics, &scales)?
        .iter()
        .enumerate()
        .map(judge)
        .collect())
}

fn sums(diagnostics: &Diagnostics, scales: &[(f64, f64)]) -> Result<Vec<Sums>> {
    let (parameters, responses) = (diagnostics.fit.parameters(), &*diagnostics.responses);
    let integrator = Integrator::new(
        parameters,
        &choice::for_variances(parameters.n_traits(), responses.n_answers())?,
    );
    let finished = diagnostics
        .monitor
        .counter("item fit", responses.n_persons());
    let block = |persons: Range<usize>, _: &mut [()]| {
        let mut posterior = integrator.workspace();
        let mut items = vec![Sums::ZERO; parameters.n_items()];
        let mut answer = Answer::default();
        for person in persons {
            let weights = (
                responses.effective_weights()[person],
                responses.variance_weight(person),
            );
            posterior.integrate(responses, person, mix(0, person as u64), &mut []);
            posterior.weights(&mut answer.masses);
            for &cell in responses.row(person) {
                let (item, category) = parameters.catalogue.locate(cell);
                answer.set(&*posterior, parameters, cell, scales[item]);
                answer.add_to_bins(&mut items[item], category, weights.0);
                answer.add_scores(
                    &mut items[item],
                    parameters.n_categories(item),
                    category,
                    weights,
                );
            }
            diagnostics.monitor.pulse()?;
            if (person + 1) % PERSONS_PER_REPORT == 0 {
                finished(PERSONS_PER_REPORT)?;
            }
        }
        Ok(items)
    };
    let merge = |first: Result<Vec<Sums>>, second: Result<Vec<Sums>>| {
        let mut first = first?;
        for (sums, more) in first.iter_mut().zip(&second?) {
            sums.merge(more);
        }
        Ok(first)
    };
    fold_blocks(
        responses.n_persons(),
        SMALLEST_BLOCK,
        &mut [],
        &block,
        &merge,
    )
}

/// The statistic and its degrees of freedom. The place and slope count only with an inflation of
/// their variance.
fn score_test(sums: &Sums, inflations: [Option<f64>; PLACE_AND_SLOPE]) -> Option<(f64, usize)> {
    let mut factor = Factor::new(DEPARTURES);
    factor.set(&sums.covariance).ok()?;
    let mut independent = sums.scores;
    factor.forward(&mut independent);
    let counted = independent.iter().zip(
        inflations
            .into_iter()
            .chain([Some(1.0); DEPARTURES - PLACE_AND_SLOPE]),
    );
    let squares: Vec<f64> = counted
        .filter_map(|(score, inflation)| Some(score * score / inflation?))
        .collect();
    Some((squares.iter().sum(), squares.len()))
}

fn rmsd(sums: &Sums, parameters: &Parameters, item: usize, (mean, sd): (f64, f64)) -> f64 {
    let total = sums.respondents();
    let mut groups = [[0.0; 2]; GROUPS];
    let mut before = 0.0;
    for (bin, &[mass, scores]) in sums.bins.iter().enumerate() {
        let z = (bin as f64 + 0.5) * 2.0 * REACH / BINS as f64 - REACH;
        let expected: f64 = parameters
            .probabilities_at(item, mean + sd * z)
            .zip(0..)
            .map(|(p, m)| p * f64::from(m))
            .sum();
        let group = (((before + mass / 2.0) / total * GROUPS as f64) as usize).min(GROUPS - 1);
        add_scaled(&mut groups[group], 1.0, &[mass, scores - mass * expected]);
        before += mass;
    }
    let squares: f64 = groups
        .iter()
        .filter(|[mass, _]| *mass > 0.0)
        .map(|[mass, gap]| gap * gap / mass)
        .sum();
    (squares / total).sqrt() / parameters.intercepts[item].len() as f64
}
