//! From a problem whose items are equal in all groups, one in which groups have their own versions.

use std::borrow::Cow;

use super::groups::{check_links, respondents};
use super::problem::Problem;
use super::table::{Invariance, Slot, Table};
use crate::data::{Catalogue, Fingerprint, Item, Scale};
use crate::models::{Pattern, Tiers};
use crate::{Error, Parameters, Result};

/// A fit with equal items, and what each group chose.
struct Splitter<'a> {
    problem: &'a Problem<'a>,
    equal: &'a Parameters,
    counts: Vec<Vec<f64>>,
    respondents: Vec<Vec<f64>>,
}

impl Problem<'_> {
    /// The problem under this invariance, and a start for it from the `equal` items' estimates and
    /// their pattern.
    pub fn split(
        &self,
        equal: &Parameters,
        pattern: &Pattern,
        invariance: &Invariance,
    ) -> Result<(Problem<'_>, Parameters)> {
        let splitter = Splitter {
            problem: self,
            equal,
            counts: self.responses.counts_by_group(equal.n_groups()),
            respondents: respondents(&self.responses, equal.n_groups()),
        };
        let mut start = splitter.versions(&splitter.split_items(invariance)?)?;
        let versions = start.versions();
        let by_group: Vec<_> = (0..equal.n_groups())
            .map(|group| versions.of_group(group))
            .collect();
        let table = self
            .table
            .with_pattern(pattern.clone())
            .split(&start, &by_group, invariance);
        for (group, items) in by_group.iter().enumerate().skip(1) {
            splitter.take_in_distribution(&mut start, group, items, &table);
        }
        table.impose(&mut start);
        let start = start.validated()?;
        let responses = self.responses.answers_only().in_versions(&versions)?;
        let problem = Problem {
            settings: Cow::Borrowed(&self.settings),
            fingerprint: Fingerprint::of(&responses),
            census: self.census.clone(),
            counts: responses.counts(),
            responses: Cow::Owned(responses),
            tiers: self.tiers.as_ref().map(|_| table.tiers(&start)),
            table,
            base: start.clone(),
            correlations: self.correlations.clone(),
            panel: self.panel.clone(),
            coarsest: self.coarsest.clone(),
            notes: self.notes.clone(),
            ..*self
        };
        Ok((problem.with_own_points()?, start))
    }

    /// Tiered points know each item's cluster, so other items need them afresh.
    fn with_own_points(mut self) -> Result<Self> {
        self.tiers = self.tiers.filter(Tiers::is_useful);
        if let Some(points) = self.points(self.first_level)? {
            self.coarsest = points;
        }
        Ok(self)
    }
}

impl Splitter<'_> {
    /// The items of which each group gets its own version.
    fn split_items(&self, invariance: &Invariance) -> Result<Vec<usize>> {
        let table = &self.problem.table;
        let Invariance::Partial(names) = invariance else {
            return Ok((0..self.equal.n_items())
                .filter(|&item| !table.calibrated[item])
                .collect());
        };
        let mut items = Vec::new();
        for name in names {
            let item = self.equal.item_index(name)?;
            if table.calibrated[item] {
                return Err(Error::parameters(format!(
                    "{name:?} is a fixed item, and so is equal in all groups"
                )));
            }
            items.push(item);
        }
        items.sort_unstable();
        items.dedup();
        check_links(table, self.equal, &self.respondents, |item| {
            !items.contains(&item)
        })?;
        Ok(items)
    }

    /// The first group that answered an item keeps it, and each later one gets a version.
    fn versions(&self, split: &[usize]) -> Result<Parameters> {
        let names = self.equal.population.predictors.groups();
        let mut items = self.equal.items().to_vec();
        let mut originals: Vec<usize> = (0..items.len()).collect();
        for &item in split {
            let mut groups = (0..names.len()).filter(|&group| self.respondents[group][item] > 0.0);
            if let Some(first) = groups.next() {
                items[item] = self.as_answered(item, first)?;
            }
            for group in groups {
                items.push(self.as_answered(item, group)?.version_for(&names[group]));
                originals.push(item);
            }
        }
        let mut parameters = self.equal.with_rows(&originals, Catalogue::new(items)?);
        for (item, &original) in originals.iter().enumerate() {
            let all = self.equal.items()[original].codes();
            let kept = parameters.items()[item].codes()[1..].iter();
            let intercepts = kept.map(|code| {
                self.equal.intercepts[original][all.partition_point(|other| other < code) - 1]
            });
            parameters.intercepts[item] = intercepts.collect();
        }
        Ok(parameters)
    }

    /// An item with the codes that one group gave it.
    ///
    /// The graded model's best fit to a code that nobody chose is the model without that code.
    fn as_answered(&self, item: usize, group: usize) -> Result<Item> {
        let whole = &self.equal.items()[item];
        let counts = &self.counts[group][self.equal.catalogue.cells(item)];
        let Some(unused) = counts.iter().position(|&count| count == 0.0) else {
            return Ok(whole.clone());
        };
        let used = whole
            .codes
            .iter()
            .zip(counts)
            .filter(|(_, count)| **count > 0.0);
        let codes: Vec<i32> = used.map(|(&code, _)| code).collect();
        let can_do_without = codes.len() > 1
            && self.equal.models[item].is_cumulative_logit()
            && !self.problem.table.constrains_constants(item);
        if !can_do_without {
            return Err(Error::UnusedCategory {
                item: whole.name.clone(),
                group: self.equal.population.predictors.groups()[group].clone(),
                code: whole.codes[unused],
            });
        }
        let scale = match &whole.scale {
            Scale::Unstated => Scale::Codes(whole.codes[0]..=whole.codes[counts.len() - 1]),
            stated => stated.clone(),
        };
        Ok(Item {
            codes,
            scale,
            ..whole.clone()
        })
    }

    /// Where a group's distribution is no longer estimated, its own items take its place.
    fn take_in_distribution(
        &self,
        start: &mut Parameters,
        group: usize,
        items: &[usize],
        table: &Table,
    ) {
        let (old_mean, old_covariance) =
            (self.equal.mean_of(group), self.equal.covariance_of(group));
        let estimated = table.group_slots(group);
        let lost = self
            .problem
            .table
            .group_slots(group)
            .into_iter()
            .filter(|slot| !estimated.contains(slot));
        let lost: Vec<Slot> = lost.collect();
        let loses_scale = lost
            .iter()
            .any(|slot| matches!(slot, Slot::Covariance { .. }));
        if loses_scale {
            start
                .covariance_of_mut(group)
                .clone_from(&self.equal.covariance);
        }
        for slot in lost {
            slot.set(start, slot.in_group(0).get(self.equal));
        }
        let moved = old_mean - start.mean_of(group);
        let stretch = old_covariance
            .diagonal()
            .component_div(&start.covariance_of(group).diagonal());
        for &item in items.iter().filter(|&&item| item >= self.equal.n_items()) {
            start.shift(item, start.eta(item, moved.as_slice()));
            for (loading, stretch) in start.loadings.row_mut(item).iter_mut().zip(&stretch) {
                *loading *= stretch.sqrt();
            }
        }
    }
}
