//! Yen's Q3: the correlation of two items' answers, less what the persons' scores predict.

use super::Diagnostics;
use super::pair_sums::{PairSums, pairs};
use super::strata::Stratum;
use crate::kernel::small::{add_scaled, packed};
use crate::models::Prepared;
use crate::models::{ScoreCurve, sparse_eta};
use crate::scoring::Scorer;
use crate::{Responses, Result};

/// The usual bound for local dependence, counted from what the model itself would give.
const DEPENDENT: f64 = 0.2;
/// The excess must also be this many standard errors, which few of thousands of pairs reach by
/// chance.
const SIGNIFICANT: f64 = 4.0;
/// This many persons behind a pair give its expected Q3 to about 0.02.
const REPLICA_PERSONS: usize = 2500;

/// Q3 of one pair of items.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairQ3 {
    /// The index of the earlier item.
    pub first: usize,
    /// The index of the later one.
    pub second: usize,
    /// The correlation of their residuals from the persons' EAP scores.
    pub q3: f64,
    /// Its value in a sample simulated from the model. The items of a short scale have a clearly
    /// negative one, or a positive one if one of them is reversed, since they make up the score.
    pub expected: f64,
    /// Whether it is 0.2 or more from that, and clearly so for the number of persons.
    pub is_dependent: bool,
}

impl PairQ3 {
    fn excess(&self) -> f64 {
        (self.q3 - self.expected).abs()
    }
}

/// Q3 for each pair of items that ten persons or more answered.
#[derive(Clone, Debug, PartialEq)]
pub struct Q3 {
    /// By rising second and then first item.
    pairs: Vec<PairQ3>,
}

impl Q3 {
    /// That of two different items, in either order.
    pub fn get(&self, first: usize, second: usize) -> Option<PairQ3> {
        let wanted = (first.max(second), first.min(second));
        let place = self
            .pairs
            .binary_search_by_key(&wanted, |pair| (pair.second, pair.first));
        place.ok().map(|place| self.pairs[place])
    }

    /// Every pair that has one.
    pub fn pairs(&self) -> &[PairQ3] {
        &self.pairs
    }

    /// The pairs that are locally dependent, from the strongest down.
    pub fn dependent_pairs(&self) -> Vec<PairQ3> {
        let mut pairs = self.pairs.clone();
        pairs.retain(|pair| pair.is_dependent);
        pairs.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
        pairs
    }
}

/// For each pair, the persons behind it, and their number times its correlation.
struct Pooled(Vec<[f64; 2]>);

impl Pooled {
    fn add(&mut self, stratum: &Stratum, responses: &Responses) -> Result<()> {
        let sums = residual_sums(stratum, responses)?;
        self.0.resize(packed(responses.n_items() - 1, 0), [0.0; 2]);
        for (pooled, (_, sums)) in self.0.iter_mut().zip(sums.iter()) {
            if let Some(correlation) = sums.correlation() {
                add_scaled(pooled, sums.count(), &[1.0, correlation]);
            }
        }
        Ok(())
    }

    /// In booklets few of the persons are behind each pair, so the replica needs more. Past twice
    /// the sample, its error no longer matters.
    fn replica_persons(&self, persons: f64) -> usize {
        let seen = || {
            self.0
                .iter()
                .map(|pair| pair[0])
                .filter(|&count| count > 0.0)
        };
        let share = seen().sum::<f64>() / seen().count().max(1) as f64 / persons;
        let enough = (REPLICA_PERSONS as f64 / share).min(2.0 * persons);
        REPLICA_PERSONS.max(enough as usize)
    }
}

fn residual_sums(stratum: &Stratum, responses: &Responses) -> Result<PairSums> {
    let parameters = &*stratum.parameters;
    PairSums::check(parameters.n_items())?;
    let mut scorer = Scorer::new(parameters);
    scorer.monitor = stratum.monitor.clone();
    let scores = scorer.score(responses)?;
    let model = Prepared::new(parameters);
    let curves = ScoreCurve::of_categories(parameters);
    let residuals = |person: usize, residuals: &mut Vec<(usize, f64)>| {
        let traits = scores.estimate(person);
        for &cell in responses.row(person) {
            let (item, category) = parameters.catalogue.locate(cell);
            let expected = curves[item].at(sparse_eta(model.cell(cell).1, traits));
            residuals.push((item, category as f64 - expected));
        }
    };
    PairSums::new(
        parameters.n_items(),
        responses.effective_weights(),
        residuals,
        stratum.monitor,
    )
}

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Q3> {
    let mut observed = Pooled(Vec::new());
    let mut simulated = Pooled(Vec::new());
    let (strata, persons) = (diagnostics.strata(), diagnostics.responses.sample_size());
    for stratum in &strata {
        observed.add(stratum, &stratum.responses)?;
    }
    let replica_persons = observed.replica_persons(persons);
    for stratum in &strata {
        simulated.add(stratum, &stratum.replica(replica_persons, persons))?;
    }
    let mut found = Vec::new();
    for (((second, first), [persons, sum]), [others, other_sum]) in
        pairs().zip(observed.0).zip(simulated.0)
    {
        if persons == 0.0 {
            continue;
        }
        let (q3, expected) = (sum / persons, other_sum / others.max(1.0));
        let error = (persons.recip() + others.max(1.0).recip()).sqrt();
        found.push(PairQ3 {
            first,
            second,
            q3,
            expected,
            is_dependent: (q3 - expected).abs() >= DEPENDENT.max(SIGNIFICANT * error),
        });
    }
    Ok(Q3 { pairs: found })
}
