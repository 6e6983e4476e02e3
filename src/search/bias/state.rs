//! The present estimates, and the quadratic models of the likelihood around them.

use nalgebra::{DMatrix, DVector};

use super::directions::{Directions, along};
use super::form::Form;
use super::layout::{Candidate, Layout, Selection};
use super::models::{Models, Step};
use crate::engine::{Derivatives, Differentiator, Free, Slot, Table, Weighting};
use crate::kernel::linalg::{LargeFactor, spectral};
use crate::kernel::small::largest;
use crate::optimizers::MOST_HALVINGS;
use crate::samplers::Integrator;
use crate::{Parameters, Result};

/// The precision of a normal prior on each difference. Its SD of 3 hardly moves an estimate, but
/// keeps it finite where a small group all gave one answer.
const DIFFERENCE_PRIOR: f64 = 1.0 / 9.0;
/// In a small group, or with guessing, the observed information can be nearly flat where the
/// gradient is not, and promise a gain that is not there. It is kept above this share of the
/// scores' spread, which bounds any such promise.
const LEAST_SHARE_OF_SPREAD: f64 = 1.0 / 3.0;
/// The furthest that one step moves a parameter of an item or of a group's distribution.
const REACH: f64 = 1.5;
/// One step leaves at least this share of a group's variance in any direction.
const LEAST_VARIANCE_SHARE: f64 = 0.25;

#[derive(Clone, Debug)]
pub(super) struct State {
    pub common: Parameters,
    /// For each group, the value of each of its candidates.
    pub differences: Vec<DVector<f64>>,
}

impl Candidate {
    /// Gives its item this difference.
    pub fn apply(self, parameters: &mut Parameters, row: usize, value: f64) {
        match self.slope {
            Some(k) => parameters.loadings[(row, k)] += value,
            None => parameters.shift(row, value),
        }
    }
}

impl State {
    pub fn new(layout: &Layout, equal: &Parameters) -> Self {
        let zeros = layout
            .groups
            .iter()
            .map(|group| DVector::zeros(group.candidates.len()));
        Self {
            common: equal.clone(),
            differences: zeros.collect(),
        }
    }

    /// Whether all differences outside the selection are zero.
    pub fn is_within(&self, selection: &Selection) -> bool {
        self.differences
            .iter()
            .zip(selection)
            .all(|(values, selected)| {
                (0..values.len()).all(|at| values[at] == 0.0 || selected.contains(&at))
            })
    }

    /// The log-likelihood less the priors, and the models of both.
    pub fn differentiate(&self, layout: &Layout) -> Result<(f64, Models)> {
        let (mut cost, prior) = priors(layout.table, &layout.shared, &self.common);
        let mut models = Models {
            prior,
            groups: Vec::new(),
            own: Vec::new(),
        };
        let mut log_likelihood = 0.0;
        for (group, own) in layout.groups.iter().enumerate() {
            let parameters = self.of_group(layout, group);
            let derivatives = derivatives(&parameters, layout, group)?;
            log_likelihood += derivatives.log_likelihood;
            let (own_cost, form) = self.form(layout, group, &parameters, derivatives);
            cost += own_cost;
            models.groups.push(form);
            models.own.push(own.own.count());
        }
        Ok((log_likelihood - cost, models))
    }

    /// A group's own model.
    fn of_group(&self, layout: &Layout, group: usize) -> Parameters {
        let mut parameters = self.common.of_group(group);
        for (candidate, &value) in layout.groups[group]
            .candidates
            .iter()
            .zip(&self.differences[group])
        {
            candidate.apply(&mut parameters, candidate.item, value);
        }
        parameters
    }

    /// The cost of a group's priors, and its model: in the steps of the shared variables and of its
    /// own, and in the values of its differences.
    fn form(
        &self,
        layout: &Layout,
        group: usize,
        parameters: &Parameters,
        derivatives: Derivatives,
    ) -> (f64, Form) {
        let directions = Directions::new(
            &layout.groups[group],
            &self.common,
            parameters,
            &self.differences[group],
        )
        .all(&layout.shared);
        let half = along(&derivatives.information, &directions).transpose();
        let gradient = DMatrix::from_row_slice(1, half.ncols(), derivatives.gradient.as_slice());
        let mut form = Form {
            hessian: along(&half, &directions),
            linear: DVector::from_column_slice(along(&gradient, &directions).as_slice()),
        };
        let (own, differences) = (&layout.groups[group].own, &self.differences[group]);
        let (cost, prior) = priors(layout.table, own, &self.common);
        let first_own = layout.shared.count();
        let mut corner = form
            .hessian
            .view_mut((first_own, first_own), prior.hessian.shape());
        corner += prior.hessian;
        form.linear
            .rows_mut(first_own, own.count())
            .axpy(1.0, &prior.linear, 1.0);

        let first = first_own + own.count();
        form.linear += form.hessian.columns_range(first..) * differences;
        for variable in first..form.size() {
            form.hessian[(variable, variable)] += DIFFERENCE_PRIOR;
        }
        (
            cost + DIFFERENCE_PRIOR * differences.norm_squared() / 2.0,
            form,
        )
    }

    /// After a step, or as much of each part of it as the models can be trusted for.
    pub fn moved(&self, step: &Step, layout: &Layout) -> Self {
        let mut next = self.clone();
        advance(&mut next.common, &layout.shared, &step.shared, |tried| {
            tried.clone().validated().is_ok()
        });
        for (group, own) in layout.groups.iter().enumerate() {
            let least = self.common.covariance_of(group) * LEAST_VARIANCE_SHARE;
            let is_wide =
                |tried: &Parameters| (tried.covariance_of(group) - &least).cholesky().is_some();
            advance(&mut next.common, &own.own, &step.own[group], is_wide);
            next.differences[group].zip_apply(&step.differences[group], |value, to| {
                *value = if to == 0.0 {
                    0.0
                } else {
                    to.clamp(*value - REACH, *value + REACH)
                };
            });
        }
        next
    }

    pub fn halfway_to(&self, other: &Self, layout: &Layout) -> Self {
        let mut middle = self.clone();
        for slot in layout.table.slots(&self.common) {
            slot.set(
                &mut middle.common,
                slot.get(&self.common).midpoint(slot.get(&other.common)),
            );
        }
        for (own, other) in middle.differences.iter_mut().zip(&other.differences) {
            own.axpy(0.5, other, 0.5);
        }
        middle
    }
}

fn derivatives(parameters: &Parameters, layout: &Layout, group: usize) -> Result<Derivatives> {
    const STAGE: &str = "searching for bias";
    let differentiator = Differentiator {
        integrator: &Integrator::new(parameters, &layout.points),
        slots: &layout.groups[group].slots,
        responses: &layout.groups[group].responses,
        spread: Some(Weighting::Plain),
    };
    let monitor = layout
        .problem
        .settings
        .monitor
        .within(STAGE, group, Some(layout.groups.len()));
    monitor.report(STAGE, 0, None)?;
    let mut derivatives = differentiator.run(STAGE, &monitor)?;
    derivatives
        .information
        .fill_upper_triangle_with_lower_triangle();
    if let Some(spread) = derivatives.spread.take() {
        raise(&mut derivatives.information, spread * LEAST_SHARE_OF_SPREAD);
    }
    Ok(derivatives)
}

/// Raises the information in any direction in which it is below `floor`.
fn raise(information: &mut DMatrix<f64>, floor: DMatrix<f64>) {
    /// Lets a slot pass that no answer of this group depends on.
    const ROUNDING: f64 = 1e-6;
    let units =
        (information.diagonal().abs() + floor.diagonal()).map(|size| (size + ROUNDING).sqrt());
    let units = &units * units.transpose();
    let excess = (&*information - &floor).component_div(&units);
    let margin = DMatrix::identity(excess.nrows(), excess.ncols()) * ROUNDING;
    if LargeFactor::new(&excess + margin).is_err() {
        *information = floor + spectral(&excess, |value| value.max(0.0)).component_mul(&units);
    }
}

/// What the priors on some parameters cost, and their model in a step from here.
fn priors(table: &Table, free: &Free, at: &Parameters) -> (f64, Form) {
    let mut form = Form::zeros(free.count());
    let mut cost = 0.0;
    for (place, &slot) in free.slots.iter().enumerate() {
        let (prior, value) = (table.prior(slot), slot.get(at));
        let ridge = table.prior_precision(slot) - prior.precision;
        let variable = free.parameter_of(place);
        form.hessian[(variable, variable)] += prior.precision + ridge;
        form.linear[variable] += prior.pull(value) - ridge * value;
        cost += prior.cost(value) + ridge * value * value / 2.0;
    }
    (cost, form)
}

/// Moves these parameters by as much of `step` as is within reach, and as `is_valid`.
fn advance(
    parameters: &mut Parameters,
    free: &Free,
    step: &DVector<f64>,
    is_valid: impl Fn(&Parameters) -> bool,
) {
    let before: Vec<f64> = free.slots.iter().map(|slot| slot.get(parameters)).collect();
    let steps = || free.slots.iter().zip(free.expand(step.as_slice()));
    // An effect has the units of its covariate, so no reach suits it.
    let bounded = steps().filter(|(slot, _)| !matches!(slot, Slot::Effect { .. }));
    let first_share = (REACH / largest(bounded.map(|(_, step)| step))).min(1.0);
    let shares = (0..MOST_HALVINGS as i32).map(|halvings| first_share * 0.5f64.powi(halvings));
    for share in shares.chain([0.0]) {
        for ((slot, step), before) in steps().zip(&before) {
            slot.set(parameters, before + share * step);
        }
        if is_valid(parameters) {
            return;
        }
    }
}
