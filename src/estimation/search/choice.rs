//! The best pattern according to the items' quadratic models.

use super::Visit;
use crate::estimation::Traits;
use crate::estimation::flags::Doubts;
use crate::estimation::problem::Problem;
use crate::kernel::small::{arg_max, difference, inner, largest};
use crate::models::{Entry, Pattern};
use crate::optimizers::{Profile, Rules, Subset, best_subsets};
use crate::selection::Evidence;
use crate::{Parameters, Result};

/// The criterion, plus a price for each cross-loading that only tells in huge samples. There the
/// integral's own error would pass for loadings of about 0.02.
pub(super) fn score(problem: &Problem, evidence: &Evidence) -> Result<f64> {
    let score = problem.criterion().score(evidence)?;
    crate::error::check_option(!score.is_nan(), "the criterion's score", "a number", score)?;
    Ok(score + 5e-5 * problem.sample_size * evidence.n_selected as f64)
}

/// Each item's best sets of loadings, of every size that might be worth its price.
pub(super) struct Choice<'a> {
    problem: &'a Problem<'a>,
    visit: &'a Visit,
    profiles: Vec<Profile>,
    subsets: Vec<Vec<Subset>>,
    /// The sum of the items' deviances under the visited pattern.
    present: f64,
}

impl<'a> Choice<'a> {
    pub fn new(problem: &'a Problem, visit: &'a Visit, crossing: bool) -> Self {
        let profile = |(item, local): (usize, &crate::optimizers::Local)| local.profile(problem.layout.pattern.row(item), problem.ridge);
        let profiles: Vec<Profile> = visit.models.iter().enumerate().map(profile).collect();
        let subsets = |(item, profile): (usize, &Profile)| {
            let mut subsets = best_subsets(profile.sweep.clone(), if crossing { 1.0 } else { f64::INFINITY });
            subsets.truncate(if crossing { usize::MAX } else { problem.required(item) + 1 });
            subsets
        };
        let mut choice = Self { problem, visit, subsets: profiles.iter().enumerate().map(subsets).collect(), profiles, present: 0.0 };
        choice.present = choice.deviance(&visit.pattern);
        choice
    }

    fn deviance(&self, pattern: &Pattern) -> f64 {
        let of_item = |(item, profile): (usize, &Profile)| profile.deviance_with(|k| !pattern.row(item)[k].is_fixed());
        self.profiles.iter().enumerate().map(of_item).sum()
    }

    /// The score that the models expect of a pattern, once it is fitted.
    pub fn predicted_score(&self, pattern: &Pattern) -> Result<f64> {
        let objective = self.visit.objective - (self.deviance(pattern) - self.present) / 2.0;
        score(self.problem, &self.problem.evidence(objective, pattern))
    }

    /// A criterion may price a loading by how many there are, so a range of prices is tried.
    pub fn best_pattern(&self) -> Result<Pattern> {
        let (problem, visit) = (self.problem, self.visit);
        let present = problem.evidence(visit.objective, &visit.pattern);
        let (mut best, mut last) = ((f64::INFINITY, Vec::new()), Vec::new());
        for price in crate::optimizers::geometric(4096.0, 1.0 / 4096.0, 97) {
            let size = |(item, subsets): (usize, &Vec<Subset>)| {
                let least = problem.required(item);
                least + arg_max(subsets[least..].iter().map(|subset| -subset.deviance - price * subset.members.len() as f64))
            };
            let sizes: Vec<usize> = self.subsets.iter().enumerate().map(size).collect();
            if sizes == last {
                continue;
            }
            let deviance: f64 = self.subsets.iter().zip(&sizes).map(|(subsets, &size)| subsets[size].deviance).sum();
            let mut evidence = present.clone();
            evidence.n_selected = sizes.iter().enumerate().map(|(item, size)| size - problem.required(item)).sum();
            evidence.n_parameters = (present.n_parameters + evidence.n_selected).saturating_sub(present.n_selected);
            evidence.log_likelihood -= (deviance - self.present) / 2.0;
            let score = score(problem, &evidence)?;
            if score < best.0 || last.is_empty() {
                best = (score, sizes.clone());
            }
            last = sizes;
        }
        let mut sizes = best.1;
        self.keep_pure_items(&mut sizes);
        Ok(problem.layout.pattern.decided(|item, k| self.traits(item, sizes[item]).any(|member| member == k)))
    }

    fn traits(&self, item: usize, size: usize) -> impl Iterator<Item = usize> {
        self.subsets[item][size].members.iter().map(move |&v| self.profiles[item].places[v])
    }

    /// Gives each correlated trait an item that measures it alone, without which its axis could turn freely.
    fn keep_pure_items(&self, sizes: &mut [usize]) {
        let layout = &self.problem.layout;
        if layout.traits != Traits::Correlated || !layout.floats() {
            return;
        }
        for k in 0..self.problem.n_traits() {
            // The size at which an item would measure this trait alone.
            let pure_size = |item: usize| {
                let row = layout.pattern.row(item);
                let size = self.problem.required(item);
                let mut used = self.traits(item, size).chain((0..row.len()).filter(|&l| row[l] == Entry::Free));
                (used.next() == Some(k) && used.next().is_none()).then_some(size)
            };
            let loss = |item: usize| pure_size(item).map(|size| (self.subsets[item][size].deviance - self.subsets[item][sizes[item]].deviance, item, size));
            if let Some((_, item, size)) = (0..sizes.len()).filter_map(loss).min_by(|a, b| a.0.total_cmp(&b.0)) {
                sizes[item] = size;
            }
        }
    }

    /// Moves each item whose pattern changes to its model's optimum under the new one.
    pub fn step_to(&self, pattern: &Pattern, parameters: &mut Parameters) {
        for (item, local) in self.visit.models.iter().enumerate().filter(|(item, _)| pattern.row(*item) != self.visit.pattern.row(*item)) {
            let to = local.optimum(Rules { entries: pattern.row(item), ridge: self.problem.ridge, shrinkage: None });
            let step = difference(&to, &local.at);
            // Far from the present point the model is poor, so a long step is left for EM to finish.
            let share = (1.5 / largest(step.iter().copied())).min(1.0);
            (0..pattern.n_traits()).for_each(|k| parameters.loadings[(item, k)] += share * step[k]);
            parameters.model.shift(&mut parameters.intercepts[item], share * step[pattern.n_traits()]);
        }
    }

    pub fn doubts(&self) -> Doubts {
        let (problem, mut doubts) = (self.problem, Doubts::default());
        let variances = self.visit.parameters.eta_variances();
        for (item, local) in self.visit.models.iter().enumerate() {
            let gain = self.subsets[item][0].deviance - self.profiles[item].deviance_with(|k| !self.visit.pattern.row(item)[k].is_fixed());
            // How many standard errors the prior has moved the item's slopes.
            let along: Vec<f64> = local.at.iter().map(|a| 2.0 * a).collect();
            let pull = problem.ridge * inner(&local.at, &local.at) / (2.0 * local.distance(&along)).sqrt();
            if variances[item] > 6.0 && pull > 0.7 {
                doubts.held.push(item);
            } else if problem.required(item) == 1 && gain < problem.sample_size.ln() {
                doubts.weak.push(item);
            }
        }
        doubts
    }
}
