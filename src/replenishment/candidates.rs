//! The patterns that are tried for one item, and the choice among them.

use std::collections::BTreeMap;

use super::{Regression, RegressionFit, Replenisher, Search};
use crate::Result;
use crate::penalties::Penalty;

const PATH_POINTS: usize = 50;
/// With more traits, the default no longer tries every pattern.
const MOST_TRAITS_FOR_ALL: usize = 6;

/// A penalty that also keeps every loading at zero or above.
#[derive(Debug)]
struct NonNegative<P>(P);

impl<P: std::ops::Deref<Target = dyn Penalty> + std::fmt::Debug + Send + Sync> Penalty
    for NonNegative<P>
{
    fn value(&self, row: &[f64]) -> f64 {
        self.0.value(row)
    }

    fn coordinate(&self, row: &[f64], k: usize, target: f64, step: f64) -> f64 {
        self.0.coordinate(row, k, target.max(0.0), step)
    }

    fn adapted(&self, pilot: &[f64]) -> Option<Box<dyn Penalty>> {
        Some(Box::new(NonNegative(self.0.adapted(pilot)?)))
    }
}

/// Each pattern that has been tried, with its refit and score unless it is not allowed.
struct Tried<'a> {
    options: &'a Replenisher,
    regression: &'a Regression,
    fits: BTreeMap<Vec<bool>, Option<(f64, RegressionFit)>>,
}

impl Tried<'_> {
    fn add(&mut self, pattern: Vec<bool>) -> Result<()> {
        if !self.fits.contains_key(&pattern) {
            let fit = self.regression.fit(&pattern)?;
            let allowed = fit.pattern() == pattern && self.options.allows(&fit);
            let score = self
                .regression
                .evidence(&fit)
                .filter(|_| allowed)
                .map(|evidence| self.options.criterion.score(&evidence))
                .transpose()?;
            self.fits.insert(pattern, score.map(|score| (score, fit)));
        }
        Ok(())
    }

    /// From the best down.
    fn ranked(&self) -> Vec<&(f64, RegressionFit)> {
        let mut ranked: Vec<_> = self.fits.values().flatten().collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }

    fn add_path(&mut self) -> Result<()> {
        let positive = NonNegative(self.options.penalty.clone());
        let penalty: &dyn Penalty = if self.options.non_negative {
            &positive
        } else {
            &*self.options.penalty
        };
        let top = self.regression.max_strength(penalty);
        let strengths: Vec<f64> = (0..PATH_POINTS)
            .rev()
            .map(|at| top * (at as f64 + 1e-6) / (PATH_POINTS - 1) as f64)
            .collect();
        self.regression
            .path(penalty, &*self.options.optimizer, &strengths)?
            .iter()
            .try_for_each(|fit| self.add(fit.pattern()))
    }

    /// Adds, drops or swaps one trait of the best pattern, for as long as that finds a better one.
    fn add_moves(&mut self) -> Result<()> {
        let mut centre = Vec::new();
        while let Some(best) = self
            .ranked()
            .first()
            .map(|(_, fit)| fit.pattern())
            .filter(|best| *best != centre)
        {
            centre = best;
            for k in 0..centre.len() {
                for l in (0..=k).filter(|&l| l == k || centre[l] != centre[k]) {
                    self.add(
                        (0..centre.len())
                            .map(|at| centre[at] != (at == k || at == l))
                            .collect(),
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// The patterns that were tried, each with its criterion, from the best down.
pub(super) fn ranked(
    options: &Replenisher,
    regression: &Regression,
) -> Result<Vec<(f64, RegressionFit)>> {
    let (size, mut tried) = (
        regression.n_traits(),
        Tried {
            options,
            regression,
            fits: BTreeMap::new(),
        },
    );
    tried.add(vec![false; size])?;
    match options.search {
        Search::Path => tried.add_path()?,
        Search::Auto if size > MOST_TRAITS_FOR_ALL => {
            tried.add_path().and_then(|()| tried.add_moves())?
        }
        _ => (1..1u32 << size)
            .try_for_each(|bits| tried.add((0..size).map(|k| bits >> k & 1 == 1).collect()))?,
    }
    Ok(tried.ranked().into_iter().cloned().collect())
}
