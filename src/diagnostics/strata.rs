//! The persons who share one normal distribution: everyone, or each group.

use std::borrow::Cow;

use super::Diagnostics;
use super::curves::Curves;
use super::pair_sums::PairSums;
use super::pairs::Observed;
use crate::engine::Slot;
use crate::progress::Monitor;
use crate::{Parameters, Responses, Result};

pub(super) struct Stratum<'a> {
    pub group: usize,
    /// The fit's item that stands for each of these.
    pub items: Vec<usize>,
    pub parameters: Cow<'a, Parameters>,
    /// As cells of those items.
    pub responses: Cow<'a, Responses>,
    pub monitor: &'a Monitor,
}

impl Diagnostics<'_> {
    /// A group in which nobody answered has none.
    pub(super) fn strata(&self) -> Vec<Stratum<'_>> {
        let (parameters, monitor) = (self.fit.parameters(), &self.monitor);
        if parameters.is_one_population() {
            return vec![Stratum {
                group: 0,
                items: (0..parameters.n_items()).collect(),
                parameters: Cow::Borrowed(parameters),
                responses: Cow::Borrowed(&self.responses),
                monitor,
            }];
        }
        let census = self.responses.census(parameters.n_groups());
        let versions = parameters.versions();
        let stratum = |(group, responses): (usize, Responses)| {
            let own = parameters.marginal_model(group, &census[group]);
            let items = versions.of_group(group);
            Stratum {
                group,
                responses: Cow::Owned(responses.renumbered(&items, &own.catalogue)),
                items,
                parameters: Cow::Owned(own),
                monitor,
            }
        };
        let groups = self
            .responses
            .by_group(parameters.n_groups())
            .into_iter()
            .enumerate();
        groups
            .filter(|(group, _)| census[*group].size > 0.0)
            .map(stratum)
            .collect()
    }
}

impl Stratum<'_> {
    pub fn pairs(&self) -> Result<(Curves, Observed)> {
        PairSums::check(self.items.len())?;
        let curves = Curves::new(&self.parameters);
        let observed = Observed::new(self, &curves)?;
        Ok((curves, observed))
    }

    /// Its part of a sample of this many persons in all, of whom the model is true.
    pub fn replica(&self, persons: usize, of_all: f64) -> Responses {
        let share = self.responses.sample_size() / of_all;
        let persons = (share * persons as f64).ceil().max(1.0);
        self.parameters.replica(&self.responses, persons as usize)
    }

    /// What one of the fit's slots is in this stratum's parameters, if it is any of them.
    pub fn own_slot(&self, slot: Slot) -> Option<Slot> {
        match slot.item() {
            Some(item) => Some(slot.of_item(self.items.iter().position(|&own| own == item)?)),
            None => (slot.group() == Some(self.group)).then(|| slot.in_group(0)),
        }
    }
}
