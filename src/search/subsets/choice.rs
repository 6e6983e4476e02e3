//! The best pattern according to the items' quadratic models.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::visit::{Crossing, Visit};
use crate::engine::Problem;
use crate::kernel::small::{arg_max, difference, largest};
use crate::models::Pattern;
use crate::optimizers::{Profile, Rules, Subset, best_subsets, geometric};
use crate::search::judge::Judge;
use crate::{Parameters, Result};

/// A criterion may price a loading by how many there are, so these prices are all tried: from
/// `HIGHEST_PRICE` units of the criterion down to one, in steps of 9%.
const HIGHEST_PRICE: f64 = 4096.0;
const PRICES: usize = 97;
/// Far from its point a model is poor, so a longer step than this is left for EM to finish.
const LONGEST_STEP: f64 = 1.5;

/// What one item's model says.
struct Options {
    profile: Profile,
    /// Its best sets of loadings, of every size that might be worth its price.
    subsets: Vec<Subset>,
    /// Its deviance under the visited pattern.
    present: f64,
}

/// The best pattern at one price for a cross-loading.
pub(super) struct Offer {
    /// In units of deviance.
    pub price: f64,
    /// How many penalised loadings each item keeps.
    pub sizes: Vec<usize>,
    /// The score that the models expect of it, once it is fitted.
    pub score: f64,
}

pub(super) struct Choice<'a> {
    judge: &'a Judge<'a>,
    problem: &'a Problem<'a>,
    visit: &'a Visit,
    items: Vec<Options>,
}

impl<'a> Choice<'a> {
    pub fn new(judge: &'a Judge, visit: &'a Visit, crossing: Crossing) -> Self {
        let problem = judge.problem;
        let least_gain = if crossing == Crossing::Allowed {
            judge.allowance()
        } else {
            f64::INFINITY
        };
        let options = |item: usize| {
            let profile =
                visit.models[item].profile(problem.table.pattern.row(item), problem.table.ridge);
            let mut subsets = best_subsets(profile.sweep.clone(), least_gain);
            if crossing == Crossing::Forbidden {
                subsets.truncate(problem.required(item) + 1);
            }
            let present = profile.deviance_with(|k| !visit.pattern.row(item)[k].is_fixed());
            Options {
                profile,
                subsets,
                present,
            }
        };
        let items = (0..visit.models.len())
            .into_par_iter()
            .with_min_len(32)
            .map(options)
            .collect();
        Self {
            judge,
            problem,
            visit,
            items,
        }
    }

    /// Each different pattern that some price leads to, from the sparsest.
    pub fn offers(&self) -> Result<Vec<Offer>> {
        let present = self
            .judge
            .evidence(self.visit.log_likelihood, &self.visit.pattern);
        let mut offers: Vec<Offer> = Vec::new();
        for price in geometric(
            HIGHEST_PRICE * self.judge.allowance(),
            HIGHEST_PRICE.recip(),
            PRICES,
        ) {
            let sizes: Vec<usize> = (0..self.items.len())
                .map(|item| self.size_at(item, price))
                .collect();
            if let Some(last) = offers.last_mut().filter(|last| last.sizes == sizes) {
                last.price = price;
                continue;
            }
            let mut evidence = present.clone();
            evidence.n_selected = 0;
            for (item, (options, &size)) in self.items.iter().zip(&sizes).enumerate() {
                evidence.n_selected += size - self.problem.required(item);
                evidence.log_likelihood -= (options.subsets[size].deviance - options.present) / 2.0;
            }
            evidence.n_parameters =
                (present.n_parameters + evidence.n_selected).saturating_sub(present.n_selected);
            offers.push(Offer {
                price,
                sizes,
                score: self.judge.score_of(&evidence)?,
            });
        }
        Ok(offers)
    }

    fn size_at(&self, item: usize, price: f64) -> usize {
        let least = self.problem.required(item);
        let subsets = &self.items[item].subsets[least..];
        least
            + arg_max(
                subsets
                    .iter()
                    .map(|subset| -subset.deviance - price * subset.members.len() as f64),
            )
    }

    pub fn pattern_of(&self, offer: &Offer) -> Pattern {
        self.problem.table.pattern.decided(|item, k| {
            let Options {
                profile, subsets, ..
            } = &self.items[item];
            subsets[offer.sizes[item]]
                .members
                .iter()
                .any(|&member| profile.places[member] == k)
        })
    }

    /// The pattern with the lowest expected score, and that score.
    pub fn best(&self) -> Result<(Pattern, f64)> {
        let offers = self.offers()?;
        let best = &offers[arg_max(offers.iter().map(|offer| -offer.score))];
        Ok((self.pattern_of(best), best.score))
    }

    fn changed_items(&self, pattern: &Pattern) -> Vec<usize> {
        (0..pattern.n_items())
            .filter(|&item| pattern.row(item) != self.visit.pattern.row(item))
            .collect()
    }

    /// The log-likelihood that an item's model expects its row of `pattern` to gain.
    fn gain(&self, item: usize, pattern: &Pattern) -> f64 {
        let Options {
            profile, present, ..
        } = &self.items[item];
        (present - profile.deviance_with(|k| !pattern.row(item)[k].is_fixed())) / 2.0
    }

    /// The score that the models expect if these items take their rows of `pattern`, and that mixed
    /// pattern.
    fn with_rows_of(&self, pattern: &Pattern, items: &[usize]) -> Result<(Pattern, f64)> {
        let mut mixed = self.visit.pattern.clone();
        let mut log_likelihood = self.visit.log_likelihood;
        for &item in items {
            mixed.row_mut(item).copy_from_slice(pattern.row(item));
            log_likelihood += self.gain(item, pattern);
        }
        let score = self.judge.score(log_likelihood, &mixed)?;
        Ok((mixed, score))
    }

    /// The half of the changes towards `pattern` that the models favour most, and its expected
    /// score.
    pub fn half_of(&self, pattern: &Pattern) -> Result<(Pattern, f64)> {
        let present = self
            .judge
            .evidence(self.visit.log_likelihood, &self.visit.pattern);
        let mut scored = Vec::new();
        for item in self.changed_items(pattern) {
            let [before, after] =
                [&self.visit.pattern, pattern].map(|pattern| pattern.estimated(item).len());
            let mut alone = present.clone();
            alone.log_likelihood += self.gain(item, pattern);
            alone.n_parameters = (alone.n_parameters + after).saturating_sub(before);
            alone.n_selected = (alone.n_selected + after).saturating_sub(before);
            scored.push((self.judge.score_of(&alone)?, item));
        }
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let half: Vec<usize> = scored[..scored.len() / 2]
            .iter()
            .map(|&(_, item)| item)
            .collect();
        self.with_rows_of(pattern, &half)
    }

    /// An item's loadings and the shift of its intercepts, at its model's optimum under `pattern`.
    fn optimum(&self, item: usize, pattern: &Pattern) -> Vec<f64> {
        let rules = Rules {
            ridge: self.problem.table.ridge,
            ..Rules::new(pattern.row(item))
        };
        self.visit.models[item].optimum(rules)
    }

    /// The loadings that the models expect under `pattern`.
    pub fn loadings_under(&self, pattern: &Pattern) -> DMatrix<f64> {
        let mut loadings = self.visit.parameters.loadings.clone();
        for item in self.changed_items(pattern) {
            loadings
                .row_mut(item)
                .copy_from_slice(&self.optimum(item, pattern)[..pattern.n_traits()]);
        }
        loadings
    }

    /// The visited parameters, with each item whose row changes moved towards its optimum under
    /// `pattern`.
    pub fn start_for(&self, pattern: &Pattern) -> Parameters {
        let traits = pattern.n_traits();
        let mut start = self.visit.parameters.clone();
        for item in self.changed_items(pattern) {
            let step = difference(&self.optimum(item, pattern), &self.visit.models[item].at);
            let share = (LONGEST_STEP / largest(step.iter().copied())).min(1.0);
            for (loading, step) in start.loadings.row_mut(item).iter_mut().zip(&step) {
                *loading += share * step;
            }
            start.shift(item, share * step[traits]);
        }
        start
    }
}
