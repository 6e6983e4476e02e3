//! Which differences are not zero, by the criterion on the quadratic models.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::averaging::{MOST_CANDIDATES, averaged};
use super::form::Form;
use super::joint::Joint;
use super::layout::{Candidate, Layout, Selection};
use super::models::Models;
use super::offers::{Offer, neighbours, offers};
use super::prices::{Member, Prices};
use crate::{Parameters, Result};

/// One odd group makes all the others look a little odd the other way. So in one round an item can
/// enter only where it gains this share of what it gains in its oddest group.
const RIVAL_SHARE: f64 = 0.5;
/// With anchors the prices rise to their full height in this many steps.
const THINNING_STEPS: usize = 6;
const MOST_ROUNDS: usize = 30;
/// A change has to lower the criterion by more than rounding could.
const ROUNDING: f64 = 1e-6;

#[derive(Debug)]
pub(super) struct Chooser<'a> {
    layout: &'a Layout<'a>,
    prices: Prices<'a>,
    /// Whether the search only descends from where the user's anchors put the groups. It would
    /// otherwise rather strain a few anchors than flag most of the items.
    follows_anchors: bool,
}

/// One search on one set of models.
struct Choice<'a> {
    chooser: &'a Chooser<'a>,
    joint: Joint<'a>,
    members: Vec<Vec<Member>>,
    /// The share of its price that a difference has to be worth.
    strictness: f64,
}

fn places(members: &[Member]) -> Vec<usize> {
    members.iter().map(|member| member.place).collect()
}

impl<'a> Chooser<'a> {
    pub fn new(layout: &'a Layout<'a>, equal: &Parameters) -> Self {
        let clusters = equal.clusters();
        let is_reversed =
            |&item: &usize| clusters[item].is_some_and(|k| equal.loadings[(item, k)] < 0.0);
        Self {
            layout,
            prices: Prices::new(layout, (0..equal.n_items()).filter(is_reversed).collect()),
            follows_anchors: layout.is_anchored && layout.problem.settings.penalty.is_none(),
        }
    }

    /// No differences, or with anchors all the shifts of the later groups.
    pub fn first_selection(&self) -> Selection {
        let of_group = |group: usize| {
            let candidates = self.candidates(group);
            let is_free = |&place: &usize| {
                self.follows_anchors && group > 0 && candidates[place].slope.is_none()
            };
            (0..candidates.len()).filter(is_free).collect()
        };
        (0..self.layout.groups.len()).map(of_group).collect()
    }

    /// Lets each group in turn choose its best differences, given the others', until none changes.
    pub fn choose(&self, models: &Models, selection: &Selection) -> Result<Selection> {
        let joint = Joint::new(models, selection, |group| self.layout.groups[group].weight);
        let signed = |(selected, values): (&Vec<usize>, &nalgebra::DVector<f64>)| {
            selected
                .iter()
                .map(|&place| Member {
                    place,
                    is_positive: values[place] > 0.0,
                })
                .collect()
        };
        let members = selection
            .iter()
            .zip(&joint.solve().differences)
            .map(signed)
            .collect();
        let mut choice = Choice {
            chooser: self,
            joint,
            members,
            strictness: 1.0,
        };
        let groups: Vec<usize> = (0..selection.len())
            .filter(|&group| !self.candidates(group).is_empty())
            .collect();
        if self.follows_anchors && *selection == self.first_selection() {
            choice.thin_out()?;
        }
        for round in 0..MOST_ROUNDS {
            self.layout.problem.settings.monitor.report(
                "choosing the biased items",
                round,
                None,
            )?;
            let has_changed = choice.round(&groups)?;
            if groups.len() == 1 || !(has_changed || choice.drop_whole_items()?) {
                break;
            }
        }
        Ok(choice
            .members
            .iter()
            .map(|members| places(members))
            .collect())
    }

    /// The final choice from the best one, and the items that leave it in doubt.
    pub fn settle(
        &self,
        models: &Models,
        mut selection: Selection,
    ) -> Result<(Selection, Vec<usize>)> {
        let is_searched = !self.follows_anchors && self.layout.problem.settings.penalty.is_none();
        if is_searched && selection.len() == 2 && self.candidates(1).len() <= MOST_CANDIDATES {
            let joint = Joint::new(models, &selection, |group| self.layout.groups[group].weight);
            let form = joint.candidates(1);
            let averaged = averaged(&form, &selection[1], &self.prices, 1, self.candidates(1))?;
            selection[1] = averaged.kept;
            return Ok((selection, averaged.doubtful));
        }
        Ok((selection, Vec::new()))
    }

    fn candidates(&self, group: usize) -> &[Candidate] {
        &self.layout.groups[group].candidates
    }
}

impl Choice<'_> {
    fn set(&mut self, group: usize, members: Vec<Member>) -> bool {
        let has_changed = places(&members) != places(&self.members[group]);
        if has_changed {
            self.joint.select(group, places(&members));
        }
        self.members[group] = members;
        has_changed
    }

    /// Only drops differences, and the weakest in every group before any stronger one.
    fn thin_out(&mut self) -> Result<()> {
        for step in 1..=THINNING_STEPS {
            self.strictness = step as f64 / THINNING_STEPS as f64;
            for group in 1..self.members.len() {
                let best = self.best(
                    group,
                    &self.joint.candidates(group),
                    &places(&self.members[group]),
                )?;
                self.set(group, best);
            }
            self.drop_whole_items()?;
        }
        Ok(())
    }

    /// Gives each of these groups its turn, and says whether any has changed.
    fn round(&mut self, groups: &[usize]) -> Result<bool> {
        let forms: Vec<Form> = groups
            .par_iter()
            .map(|&group| self.joint.candidates(group))
            .collect();
        let open = self.open(groups, &forms);
        let mut has_changed = false;
        for ((&group, mut form), open) in groups.iter().zip(forms).zip(open) {
            if has_changed {
                form = self.joint.candidates(group);
            }
            let best = self.best(group, &form, &open)?;
            has_changed |= self.set(group, best);
        }
        Ok(has_changed)
    }

    /// For each of these groups, the candidates that it may have in this round.
    fn open(&self, groups: &[usize], forms: &[Form]) -> Vec<Vec<usize>> {
        let gains_of = |(&group, form): (&usize, &Form)| {
            let sweep = form.swept(&places(&self.members[group]));
            let gain = |place| (!sweep.is_inside(place)).then(|| -sweep.change(place));
            (0..form.size()).map(gain).collect()
        };
        let gains: Vec<Vec<Option<f64>>> = groups.iter().zip(forms).map(gains_of).collect();
        let mut highest: BTreeMap<Candidate, f64> = BTreeMap::new();
        for (&group, gains) in groups.iter().zip(&gains) {
            for (&candidate, gain) in self.chooser.candidates(group).iter().zip(gains) {
                let highest = highest.entry(candidate).or_default();
                *highest = highest.max(gain.unwrap_or(0.0));
            }
        }
        let open_in = |(&group, gains): (&usize, &Vec<Option<f64>>)| {
            let least =
                |place: usize| RIVAL_SHARE * highest[&self.chooser.candidates(group)[place]];
            (0..gains.len())
                .filter(|&place| gains[place].is_none_or(|gain| gain >= least(place)))
                .collect()
        };
        groups.iter().zip(&gains).map(open_in).collect()
    }

    /// The best set of a group's `open` candidates, in rising order.
    fn best(&self, group: usize, form: &Form, open: &[usize]) -> Result<Vec<Member>> {
        let Chooser {
            layout,
            prices,
            follows_anchors,
            ..
        } = self.chooser;
        let settings = &layout.problem.settings;
        let ledger = prices.ledger(
            self.members
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != group),
        );
        let mut best = Offer::of(form, &places(&self.members[group]));
        let mut lowest = prices.score(
            best.deviance / self.strictness,
            &ledger,
            group,
            &best.members,
        )?;
        let mut take_best = |offers: Vec<Offer>, best: &mut Offer| -> Result<bool> {
            let before = lowest;
            for offer in offers {
                let score = prices.score(
                    offer.deviance / self.strictness,
                    &ledger,
                    group,
                    &offer.members,
                )?;
                if score < lowest - ROUNDING {
                    lowest = score;
                    *best = offer;
                }
            }
            Ok(lowest < before)
        };
        if !follows_anchors {
            take_best(
                offers(form, open, self.chooser.candidates(group), settings),
                &mut best,
            )?;
        }
        if settings.penalty.is_none() {
            let mut sweep = form.swept(&[]);
            while take_best(neighbours(&mut sweep, &best.members, open), &mut best)? {}
        }
        best.members.sort_unstable();
        Ok(best.members)
    }

    /// An item can stay in several groups only because it is in the others, so each such item is
    /// tried without all of them at once. Says whether any has gone.
    fn drop_whole_items(&mut self) -> Result<bool> {
        let mut groups_of: BTreeMap<Candidate, Vec<usize>> = BTreeMap::new();
        for (group, members) in self.members.iter().enumerate() {
            for member in members {
                groups_of
                    .entry(self.chooser.candidates(group)[member.place])
                    .or_default()
                    .push(group);
            }
        }
        let mut lowest = self.score()?;
        let mut has_changed = false;
        for (candidate, groups) in groups_of.into_iter().filter(|(_, groups)| groups.len() > 1) {
            let before: Vec<Vec<Member>> = groups
                .iter()
                .map(|&group| self.members[group].clone())
                .collect();
            for (&group, members) in groups.iter().zip(&before) {
                let is_other =
                    |member: &&Member| self.chooser.candidates(group)[member.place] != candidate;
                self.set(group, members.iter().filter(is_other).copied().collect());
            }
            let score = self.score()?;
            if score < lowest - ROUNDING {
                lowest = score;
                has_changed = true;
                continue;
            }
            for (&group, members) in groups.iter().zip(before) {
                self.set(group, members);
            }
        }
        Ok(has_changed)
    }

    fn score(&self) -> Result<f64> {
        let prices = &self.chooser.prices;
        prices.score(
            self.joint.deviance() / self.strictness,
            &prices.ledger(self.members.iter().enumerate()),
            0,
            &[],
        )
    }
}
