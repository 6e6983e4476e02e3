//! The best pattern according to the items' quadratic models.

use super::Visit;
use crate::estimation::flags::Doubts;
use crate::estimation::problem::Problem;
use crate::kernel::small::{arg_max, difference, inner, largest};
use crate::models::Pattern;
use crate::optimizers::{Local, Profile, Rules, Subset, best_subsets};
use crate::selection::Evidence;
use crate::{Parameters, Result};

/// The criterion, plus a price for each cross-loading that only tells in huge samples. There the
/// integral's own error would pass for loadings of about 0.02.
pub(super) fn score(problem: &Problem, evidence: &Evidence) -> Result<f64> {
    let score = problem.criterion().score(evidence)?;
    crate::error::check_option(!score.is_nan(), "the criterion's score", "a number", score)?;
    Ok(score
        + (5e-5 * problem.sample_size - problem.rebate.get().unwrap_or(&0.0)) * evidence.n_selected as f64)
}

/// BIC's price of ln N stands for the log of the information about a loading. Highly correlated
/// traits, or many gaps, leave each person with less than usual, and the price should fall with it.
pub(super) fn rebate(problem: &Problem, pattern: &Pattern, models: &[Local]) -> f64 {
    /// What a person usually tells about a binary item's cross-loading.
    const USUAL: f64 = 0.09;
    let mut information = Vec::new();
    for (item, local) in models.iter().enumerate() {
        let mut profile = local.profile(problem.layout.pattern.row(item), problem.ridge);
        let (kept, zero): (Vec<usize>, _) =
            profile.outside().into_iter().partition(|&v| !pattern.row(item)[profile.places[v]].is_fixed());
        kept.into_iter().for_each(|v| profile.sweep.toggle(v));
        information.extend(zero.into_iter().map(|v| profile.sweep.entry(v, v) / problem.sample_size));
    }
    information.sort_by(f64::total_cmp);
    let typical = information.get(information.len() / 2).filter(|_| problem.settings.criterion.is_none());
    typical.map_or(0.0, |typical| (USUAL / typical.max(f64::MIN_POSITIVE)).ln().clamp(0.0, 2.5))
}

/// Each item's best sets of loadings, of every size that might be worth its price.
pub(super) struct Choice<'a> {
    problem: &'a Problem<'a>,
    visit: &'a Visit,
    profiles: Vec<Profile>,
    subsets: Vec<Vec<Subset>>,
    /// Each item's deviance under the visited pattern.
    present: Vec<f64>,
}

impl<'a> Choice<'a> {
    pub fn new(problem: &'a Problem, visit: &'a Visit, may_cross: &[bool]) -> Self {
        let profile =
            |(item, local): (usize, &Local)| local.profile(problem.layout.pattern.row(item), problem.ridge);
        let profiles: Vec<Profile> = visit.models.iter().enumerate().map(profile).collect();
        let subsets = |(item, profile): (usize, &Profile)| {
            let crossing = may_cross[item];
            let mut subsets = best_subsets(profile.sweep.clone(), if crossing { 1.0 } else { f64::INFINITY });
            subsets.truncate(if crossing { usize::MAX } else { problem.required(item) + 1 });
            subsets
        };
        let mut choice = Self {
            problem,
            visit,
            subsets: profiles.iter().enumerate().map(subsets).collect(),
            profiles,
            present: Vec::new(),
        };
        choice.present = choice.deviances(&visit.pattern);
        choice
    }

    fn deviances(&self, pattern: &Pattern) -> Vec<f64> {
        let of_item = |(item, profile): (usize, &Profile)| match self.present.get(item) {
            Some(&present) if pattern.row(item) == self.visit.pattern.row(item) => present,
            _ => profile.deviance_with(|k| !pattern.row(item)[k].is_fixed()),
        };
        self.profiles.iter().enumerate().map(of_item).collect()
    }

    /// The score that the models expect of a pattern, once it is fitted.
    pub fn predicted_score(&self, pattern: &Pattern) -> Result<f64> {
        let objective = self.visit.objective
            - difference(&self.deviances(pattern), &self.present).iter().sum::<f64>() / 2.0;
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
                least
                    + arg_max(
                        subsets[least..]
                            .iter()
                            .map(|subset| -subset.deviance - price * subset.members.len() as f64),
                    )
            };
            let sizes: Vec<usize> = self.subsets.iter().enumerate().map(size).collect();
            if sizes == last {
                continue;
            }
            let deviance: f64 =
                self.subsets.iter().zip(&sizes).map(|(subsets, &size)| subsets[size].deviance).sum();
            let mut evidence = present.clone();
            evidence.n_selected =
                sizes.iter().enumerate().map(|(item, size)| size - problem.required(item)).sum();
            evidence.n_parameters =
                (present.n_parameters + evidence.n_selected).saturating_sub(present.n_selected);
            evidence.log_likelihood -= (deviance - self.present.iter().sum::<f64>()) / 2.0;
            let score = score(problem, &evidence)?;
            if score < best.0 || last.is_empty() {
                best = (score, sizes.clone());
            }
            last = sizes;
        }
        let sizes = best.1;
        Ok(problem.layout.pattern.decided(|item, k| self.traits(item, sizes[item]).any(|member| member == k)))
    }

    fn traits(&self, item: usize, size: usize) -> impl Iterator<Item = usize> {
        self.subsets[item][size].members.iter().map(move |&v| self.profiles[item].places[v])
    }

    /// The half of the changes towards `pattern` that the models favour most, if there are several.
    pub fn half_of(&self, pattern: &Pattern) -> Option<Pattern> {
        let mut changed: Vec<(f64, usize)> = Vec::new();
        for item in (0..pattern.n_items()).filter(|&item| pattern.row(item) != self.visit.pattern.row(item)) {
            let mut single = self.visit.pattern.clone();
            single.row_mut(item).copy_from_slice(pattern.row(item));
            changed.push((self.predicted_score(&single).ok()?, item));
        }
        changed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut half = self.visit.pattern.clone();
        changed[..changed.len() / 2]
            .iter()
            .for_each(|&(_, item)| half.row_mut(item).copy_from_slice(pattern.row(item)));
        (changed.len() > 1).then_some(half)
    }

    /// Moves each item whose pattern changes to its model's optimum under the new one.
    pub fn step_to(&self, pattern: &Pattern, parameters: &mut Parameters) {
        for (item, local) in self
            .visit
            .models
            .iter()
            .enumerate()
            .filter(|(item, _)| pattern.row(*item) != self.visit.pattern.row(*item))
        {
            let to = local.optimum(Rules {
                entries: pattern.row(item),
                ridge: self.problem.ridge,
                shrinkage: None,
            });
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
            let gain = self.subsets[item][0].deviance - self.present[item];
            // How many standard errors the prior has moved the item's slopes.
            let along: Vec<f64> = local.at.iter().map(|a| 2.0 * a).collect();
            let pull = problem.ridge * inner(&local.at, &local.at) / (2.0 * local.distance(&along)).sqrt();
            if variances[item] > 9.0 && pull > 1.0 {
                doubts.held.push(item);
            } else if problem.required(item) == 1 && gain < problem.sample_size.ln() {
                doubts.weak.push(item);
            }
        }
        doubts
    }
}
