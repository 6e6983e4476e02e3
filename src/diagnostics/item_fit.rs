//! Item fit, by score tests of the marginal likelihood.
//!
//! That likelihood holds however earlier answers chose the items, so its scores have mean zero in
//! the log of an adaptive test too. Groups formed on the other answers do not.

use std::ops::Range;

use super::{Diagnostics, upper_tail};
use crate::data::Fingerprint;
use crate::kernel::small::{Factor, add_scaled, inner};
use crate::kernel::{fold_blocks, mix};
use crate::models::Order;
use crate::samplers::{Integrator, fine_points};
use crate::{Parameters, Result};

/// An item with fewer answers is not tested.
const FEWEST_ANSWERS: f64 = 60.0;
/// The ways in which a curve may depart from the model: first its place and slope, and then two bends.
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
    /// Its degrees of freedom: 2, or 4 with the place and slope.
    pub df: usize,
    /// The chance of a statistic this large under the model.
    pub p_value: f64,
    /// The root mean squared gap between the observed and the expected score in ten groups along
    /// the item's eta, as a share of its range.
    pub rmsd: f64,
    /// About what these responses would add to the item's intercepts.
    pub drift: f64,
}

/// Each departure's size at a standardised eta. The bends level off, so that no few persons decide the test.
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

    fn add_scores(&mut self, scores: [f64; DEPARTURES], weight: f64, variance_weight: f64) {
        add_scaled(&mut self.scores, weight, &scores);
        for (row, score) in self.covariance.chunks_exact_mut(DEPARTURES).zip(scores) {
            add_scaled(row, variance_weight * score, &scores);
        }
        self.information += weight * scores[0] * scores[0];
    }

    fn respondents(&self) -> f64 {
        self.bins.iter().map(|bin| bin[0]).sum()
    }
}

/// The mean and standard deviation of each item's eta.
fn eta_scales(parameters: &Parameters) -> Vec<(f64, f64)> {
    let means = &parameters.loadings * &parameters.mean;
    means.iter().zip(&parameters.eta_variances()).map(|(&mean, variance)| (mean, variance.sqrt())).collect()
}

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Vec<Option<ItemFit>>> {
    let (fit, parameters) = (diagnostics.fit, diagnostics.fit.parameters());
    let scales = eta_scales(parameters);
    let is_fitted = fit.fitted.matches(Fingerprint::of(&diagnostics.responses));
    let judge = |(item, sums): (usize, &Sums)| {
        // Estimates from other persons have errors of their own, which widen those of the place and slope.
        let inflation = match (fit.layout.fixed_intercepts[item] > 0, is_fitted) {
            (true, _) => Some(1.0),
            (false, false) => Some(1.0 + sums.respondents() / fit.respondents[item]),
            (false, true) => None,
        };
        let (statistic, df) =
            score_test(sums, inflation).filter(|_| sums.respondents().round() >= FEWEST_ANSWERS)?;
        Some(ItemFit {
            statistic,
            df,
            p_value: upper_tail(statistic, df),
            rmsd: rmsd(sums, parameters, item, scales[item]),
            drift: sums.scores[0] / sums.information,
        })
    };
    Ok(sums(diagnostics, &scales)?.iter().enumerate().map(judge).collect())
}

fn sums(diagnostics: &Diagnostics, scales: &[(f64, f64)]) -> Result<Vec<Sums>> {
    let (parameters, responses) = (diagnostics.fit.parameters(), &*diagnostics.responses);
    let integrator = Integrator::new(parameters, &fine_points(parameters.n_traits())?);
    let finished = diagnostics.monitor.counter("item fit", responses.n_persons());
    let block = |persons: Range<usize>, _: &mut [()]| {
        let mut posterior = integrator.workspace();
        let mut items = vec![Sums::ZERO; parameters.n_items()];
        let mut masses = Vec::new();
        for person in persons {
            let weight = responses.effective_weights()[person];
            posterior.integrate(responses.row(person), mix(0, person as u64), &mut []);
            posterior.weights(&mut masses);
            for &cell in responses.row(person) {
                let (item, category) = parameters.catalogue.locate(cell);
                let (mean, sd) = scales[item];
                let per_eta = if sd > 0.0 { sd.recip() } else { 0.0 };
                let (etas, terms) = posterior.terms_with_eta(cell, Order::First);
                let mut scores = [0.0; DEPARTURES];
                for ((eta, slope), mass) in etas.iter().zip(terms.slope(0)).zip(&masses) {
                    let z = (eta - mean) * per_eta;
                    add_scaled(&mut scores, mass * slope, &departures(z));
                    let bin = (((z + REACH) * (BINS as f64 / (2.0 * REACH))) as usize).min(BINS - 1);
                    add_scaled(&mut items[item].bins[bin], weight * mass, &[1.0, category as f64]);
                }
                items[item].add_scores(scores, weight, responses.variance_weight(person));
            }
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
    fold_blocks(responses.n_persons(), SMALLEST_BLOCK, &mut [], &block, &merge)
}

/// The statistic and its degrees of freedom. The place and slope count only with an `inflation` of their variance.
fn score_test(sums: &Sums, inflation: Option<f64>) -> Option<(f64, usize)> {
    let mut factor = Factor::new(DEPARTURES);
    factor.set(&sums.covariance).ok()?;
    let mut independent = sums.scores;
    factor.forward(&mut independent);
    let (own, bends) = independent.split_at(PLACE_AND_SLOPE);
    Some(match inflation {
        Some(inflation) => (inner(bends, bends) + inner(own, own) / inflation, DEPARTURES),
        None => (inner(bends, bends), bends.len()),
    })
}

fn rmsd(sums: &Sums, parameters: &Parameters, item: usize, (mean, sd): (f64, f64)) -> f64 {
    let total = sums.respondents();
    let mut groups = [[0.0; 2]; GROUPS];
    let mut before = 0.0;
    for (bin, &[mass, scores]) in sums.bins.iter().enumerate() {
        let z = (bin as f64 + 0.5) * 2.0 * REACH / BINS as f64 - REACH;
        let expected: f64 =
            parameters.probabilities_at(item, mean + sd * z).zip(0..).map(|(p, m)| p * f64::from(m)).sum();
        let group = (((before + mass / 2.0) / total * GROUPS as f64) as usize).min(GROUPS - 1);
        add_scaled(&mut groups[group], 1.0, &[mass, scores - mass * expected]);
        before += mass;
    }
    let squares: f64 =
        groups.iter().filter(|[mass, _]| *mass > 0.0).map(|[mass, gap]| gap * gap / mass).sum();
    (squares / total).sqrt() / parameters.intercepts[item].len() as f64
}
