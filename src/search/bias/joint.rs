//! The groups' models, joined through the variables that they share.
//!
//! No matrix over all the groups is formed. Each group's own variables are solved for, which leaves
//! a form in the shared ones, and those forms add up.

use nalgebra::DVector;
use rayon::prelude::*;

use super::form::{Form, Solved};
use super::layout::{Candidate, Layout, Selection};
use super::models::{Models, Step};
use super::state::State;
use crate::engine::Slot;

/// A difference. One that is not selected has the estimate that it would get if it alone were added.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub candidate: Candidate,
    pub value: f64,
    pub standard_error: f64,
    pub is_selected: bool,
}

#[derive(Clone, Debug)]
pub struct GroupEstimates {
    pub differences: Vec<Estimate>,
    /// The standard errors of the group's means.
    pub mean_errors: DVector<f64>,
}

/// What a group says of the shared variables, under its selection.
#[derive(Debug)]
struct Part {
    selected: Vec<usize>,
    /// The share for which the group's persons count.
    weight: f64,
    shared: Form,
    solved: Solved,
}

#[derive(Debug)]
pub(super) struct Joint<'a> {
    models: &'a Models,
    parts: Vec<Part>,
    /// The sum of the parts and the prior.
    total: Form,
}

impl Part {
    fn new(models: &Models, group: usize, selected: Vec<usize>, weight: f64) -> Self {
        let (shared, own) = (models.prior.size(), models.own[group]);
        let candidates = selected.iter().map(|at| shared + own + at);
        let order: Vec<usize> = (shared..shared + own)
            .chain(candidates)
            .chain(0..shared)
            .collect();
        let (form, solved) = models.groups[group]
            .select(&order)
            .solve_first(own + selected.len());
        Self {
            selected,
            weight,
            shared: form,
            solved,
        }
    }
}

impl<'a> Joint<'a> {
    pub fn new(
        models: &'a Models,
        selection: &Selection,
        weight: impl Fn(usize) -> f64 + Sync,
    ) -> Self {
        let part = |(group, selected): (usize, &Vec<usize>)| {
            Part::new(models, group, selected.clone(), weight(group))
        };
        let parts: Vec<Part> = selection.par_iter().enumerate().map(part).collect();
        let mut total = models.prior.clone();
        for part in &parts {
            total.add(part.weight, &part.shared);
        }
        Self {
            models,
            parts,
            total,
        }
    }

    pub fn select(&mut self, group: usize, selected: Vec<usize>) {
        let weight = self.parts[group].weight;
        self.total.add(-weight, &self.parts[group].shared);
        self.parts[group] = Part::new(self.models, group, selected, weight);
        self.total.add(weight, &self.parts[group].shared);
    }

    /// The form in a group's own variables and its candidates, with all else solved for.
    fn focus(&self, group: usize) -> Form {
        let part = &self.parts[group];
        let mut form = self.models.groups[group].clone().scaled(part.weight);
        form.add(1.0, &self.total);
        form.add(-part.weight, &part.shared);
        form.solve_first(self.total.size()).0
    }

    /// The form in a group's candidates alone.
    pub fn candidates(&self, group: usize) -> Form {
        self.focus(group).solve_first(self.models.own[group]).0
    }

    /// The lowest deviance under the selection, up to a constant.
    pub fn deviance(&self) -> f64 {
        let own: f64 = self
            .parts
            .iter()
            .map(|part| part.weight * part.solved.deviance())
            .sum();
        own + self.total.solve_first(self.total.size()).1.deviance()
    }

    pub fn solve(&self) -> Step {
        let solved = self.total.solve_first(self.total.size()).1;
        let mut step = Step {
            shared: solved.values(&DVector::zeros(0)),
            own: Vec::new(),
            differences: Vec::new(),
        };
        for ((part, form), &own) in self
            .parts
            .iter()
            .zip(&self.models.groups)
            .zip(&self.models.own)
        {
            let values = part.solved.values(&step.shared);
            let mut differences = DVector::zeros(form.size() - step.shared.len() - own);
            for (&at, &value) in part.selected.iter().zip(&values.as_slice()[own..]) {
                differences[at] = value;
            }
            step.own.push(values.rows(0, own).into());
            step.differences.push(differences);
        }
        step
    }

    pub fn estimates(&self, layout: &Layout, state: &State) -> Vec<GroupEstimates> {
        let of_group = |group| GroupEstimates {
            differences: self.differences(
                group,
                &layout.groups[group].candidates,
                &state.differences[group],
            ),
            mean_errors: self.mean_errors(group, layout, state),
        };
        (0..self.parts.len())
            .into_par_iter()
            .map(of_group)
            .collect()
    }

    fn differences(
        &self,
        group: usize,
        candidates: &[Candidate],
        values: &DVector<f64>,
    ) -> Vec<Estimate> {
        let sweep = self.candidates(group).swept(&self.parts[group].selected);
        let estimate = |(at, &candidate): (usize, &Candidate)| {
            let is_selected = sweep.is_inside(at);
            let (value, variance) = if is_selected {
                (values[at], -sweep.entry(at, at))
            } else {
                (
                    sweep.linear(at) / sweep.entry(at, at),
                    sweep.entry(at, at).recip(),
                )
            };
            Estimate {
                candidate,
                value,
                standard_error: variance.sqrt(),
                is_selected,
            }
        };
        candidates.iter().enumerate().map(estimate).collect()
    }

    fn mean_errors(&self, group: usize, layout: &Layout, state: &State) -> DVector<f64> {
        let own = &layout.groups[group].own;
        let selected = self.parts[group].selected.iter().map(|at| own.count() + at);
        let kept: Vec<usize> = (0..own.count()).chain(selected).collect();
        let solved = self.focus(group).select(&kept).solve_first(kept.len()).1;
        let mut errors = DVector::zeros(state.common.n_traits());
        for (place, slot) in own.slots.iter().enumerate() {
            if let Slot::Mean { k, .. } = *slot {
                errors[k] = solved.variance(own.parameter_of(place)).sqrt();
            }
        }
        errors
    }
}
