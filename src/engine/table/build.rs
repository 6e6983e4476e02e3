//! Makes the table from the options.

use std::sync::Arc;

use super::{Constraints, Groups, Request, Slot, Table, Traits, covariances_of};
use crate::engine::settings::Settings;
use crate::error::{check_index, check_option};
use crate::models::{Entry, Models, Pattern, Prior};
use crate::{Error, Parameters, Responses, Result, limits};

/// What is known of a table before its items' categories are.
pub struct Outline {
    pub traits: Traits,
    /// Each item's row among the fixed items, if it is one.
    pub calibration: Vec<Option<usize>>,
}

/// The pattern with the fixed items in place. With `are_free`, penalised entries are free, and
/// fixed slopes apply.
pub fn pattern_and_outline(
    settings: &Settings,
    responses: &Responses,
    models: &Models,
    are_free: bool,
) -> Result<(Pattern, Outline)> {
    let (items, size) = (responses.n_items(), settings.n_traits);
    let mut pattern = match &settings.pattern {
        Some(pattern) => pattern.matched(responses)?,
        None => Pattern::build(items, size, |_, _| Entry::Penalised),
    };
    if are_free {
        pattern = pattern.decided(|_, _| true);
    }
    let row_of =
        |item: &crate::data::Item| settings.fixed_items.as_ref()?.item_index(item.name()).ok();
    let calibration: Vec<Option<usize>> = responses.items().iter().map(row_of).collect();
    if let Some(fixed) = &settings.fixed_items {
        if fixed.items().iter().any(|item| item.version_of().is_some()) {
            fixed.check_one_population("`fixed_items`")?;
        }
        if calibration.iter().all(Option::is_none) {
            return Err(Error::Empty {
                what: "fixed items among the responses' items, by name",
            });
        }
        for (item, row) in calibration
            .iter()
            .enumerate()
            .filter_map(|(item, row)| Some((item, (*row)?)))
        {
            for (entry, &loading) in pattern
                .row_mut(item)
                .iter_mut()
                .zip(&fixed.loadings.row(row))
            {
                *entry = Entry::Fixed(loading);
            }
        }
    }
    let traits = traits(settings, &pattern)?;
    for (item, slope) in models
        .iter()
        .enumerate()
        .filter_map(|(item, model)| Some((item, model.fixed_slope()?)))
    {
        for k in pattern.estimated(item).into_iter().filter(|_| are_free) {
            let is_reversed = pattern.reversed.contains(&(item, k));
            pattern.row_mut(item)[k] = Entry::Fixed(if is_reversed { -slope } else { slope });
        }
    }
    Ok((
        pattern,
        Outline {
            traits,
            calibration,
        },
    ))
}

fn traits(settings: &Settings, pattern: &Pattern) -> Result<Traits> {
    let has_general = !pattern.general_traits().is_empty();
    let traits = settings
        .traits
        .unwrap_or(match (&settings.fixed_items, has_general) {
            (Some(_), _) => Traits::Free,
            (None, true) => Traits::Independent,
            (None, false) => Traits::Correlated,
        });
    let is_anchored = settings.fixed_items.is_some()
        || matches!(traits, Traits::Independent | Traits::Correlated);
    check_option(
        is_anchored,
        "the traits",
        "Independent or Correlated when no item is fixed",
        traits,
    )?;
    // One trait has no correlations, and saying so lets it count as dense.
    Ok(if pattern.n_traits() == 1 && traits == Traits::Correlated {
        Traits::Independent
    } else {
        traits
    })
}

impl Table {
    /// For items like `of`, with their models' default priors and then the user's requests.
    pub(in crate::engine) fn new(
        pattern: Pattern,
        outline: &Outline,
        of: &Parameters,
        requests: &[Request],
    ) -> Result<Self> {
        let calibrated = outline.calibration.iter().map(Option::is_some).collect();
        let mut table = Self {
            pattern,
            traits: outline.traits,
            calibrated,
            ridge: 0.0,
            groups: Groups::default(),
            n_terms: of.n_terms(),
            constraints: Arc::default(),
        };
        // What is fixed and free comes first, so that the order of the options does not matter.
        for request in requests {
            table.fix_or_free(request, of)?;
        }
        table.free_variances_of_fixed_slopes();
        table.add_default_priors(of);
        for request in requests {
            table.tie_or_weigh(request, of)?;
        }
        table.constraints = Arc::unwrap_or_clone(table.constraints).summed_up(of);
        table.groups = Groups::with_equal_items(&table, of);
        Ok(table)
    }

    fn constraints_mut(&mut self) -> &mut Constraints {
        Arc::make_mut(&mut self.constraints)
    }

    fn fix_or_free(&mut self, request: &Request, of: &Parameters) -> Result<()> {
        let (slots, value) = match request {
            Request::Fix(parameter, value) => {
                (parameter.slots(of, &self.calibrated)?, Some(*value))
            }
            Request::Free(parameter) => (parameter.slots(of, &self.calibrated)?, None),
            Request::Independent(k) => {
                check_index("trait", *k, of.n_traits())?;
                (covariances_of(*k, of.n_traits()).collect(), Some(0.0))
            }
            Request::Equal(_) | Request::Prior(..) => return Ok(()),
        };
        check_option(
            value.is_none_or(|value| value.abs() <= limits::MAGNITUDE),
            "a fixed value",
            "finite and within 1e6",
            value,
        )?;
        for slot in slots {
            if slot
                .in_item(of.n_traits())
                .is_some_and(|(item, _)| self.calibrated[item])
            {
                return Err(Error::parameters(format!(
                    "{} belongs to a fixed item",
                    slot.describe(of)
                )));
            }
            self.set(slot, value);
        }
        Ok(())
    }

    /// Fixes a slot at a value, or frees it.
    fn set(&mut self, slot: Slot, value: Option<f64>) {
        if let Slot::Loading { item, k } = slot {
            self.pattern.row_mut(item)[k] = value.map_or(Entry::Free, Entry::Fixed);
            return;
        }
        self.constraints_mut().freed.remove(&slot);
        self.constraints_mut().fixed.remove(&slot);
        if let Some(value) = value {
            self.constraints_mut().fixed.insert(slot, value);
        } else if !self.is_estimated(slot) {
            self.constraints_mut().freed.insert(slot);
        }
    }

    /// A slope that is fixed sets its trait's unit, as in the Rasch model.
    fn free_variances_of_fixed_slopes(&mut self) {
        for k in 0..self.pattern.n_traits() {
            let variance = Slot::covariance(k, k);
            let has_fixed_slope = self
                .pattern
                .column(k)
                .any(|entry| entry.is_fixed() && entry != Entry::ZERO);
            if has_fixed_slope
                && !self.calibrated.contains(&true)
                && !self.constraints.fixed.contains_key(&variance)
            {
                self.set(variance, None);
            }
        }
    }

    fn add_default_priors(&mut self, of: &Parameters) {
        for item in (0..of.n_items()).filter(|&item| !of.own[item].is_empty()) {
            for (m, own) in (of.intercepts[item].len()..)
                .zip(of.models[item].own_parameters(of.n_categories(item)))
            {
                let slot = Slot::Constant { item, m };
                if own.prior != Prior::FLAT && self.is_estimated(slot) {
                    self.constraints_mut().priors.insert(slot, own.prior);
                }
            }
        }
    }

    fn tie_or_weigh(&mut self, request: &Request, of: &Parameters) -> Result<()> {
        match request {
            Request::Prior(parameter, prior) => {
                for slot in self.estimated_slots(std::slice::from_ref(parameter), of)? {
                    self.constraints_mut().priors.insert(slot, *prior);
                }
                self.constraints_mut()
                    .priors
                    .retain(|_, prior| *prior != Prior::FLAT);
            }
            Request::Equal(parameters) => {
                let tie = self.estimated_slots(parameters, of)?;
                if tie
                    .iter()
                    .any(|slot| slot.item().is_some() != tie[0].item().is_some())
                {
                    return Err(Error::parameters(
                        "an item's parameter cannot equal one of the traits'",
                    ));
                }
                let size = self.constraints_mut().tie(tie);
                check_option(
                    size > 1,
                    "the number of equal parameters",
                    "at least 2",
                    size,
                )?;
            }
            Request::Fix(..) | Request::Free(_) | Request::Independent(_) => {}
        }
        Ok(())
    }

    /// Their slots, none of which may be fixed. A loading among them is no longer left to a search.
    fn estimated_slots(
        &mut self,
        parameters: &[super::Parameter],
        of: &Parameters,
    ) -> Result<Vec<Slot>> {
        let slots = parameters
            .iter()
            .map(|parameter| parameter.slots(of, &self.calibrated))
            .collect::<Result<Vec<_>>>()?
            .concat();
        for &slot in &slots {
            if !self.is_estimated(slot) {
                let name = slot.describe(of);
                return Err(Error::parameters(format!(
                    "{name} is fixed, so it can neither equal another nor have a prior"
                )));
            }
            self.set(slot, None);
        }
        Ok(slots)
    }
}
