//! The quadratic models at one point, and a step on them.

use nalgebra::DVector;

use super::form::Form;

#[derive(Debug)]
pub(super) struct Models {
    /// Of the priors on the shared variables.
    pub prior: Form,
    /// Each group's, in the shared variables, its own, and its candidates.
    pub groups: Vec<Form>,
    /// The number of each group's own variables.
    pub own: Vec<usize>,
}

/// The optimum of the joint model.
#[derive(Debug)]
pub(super) struct Step {
    pub shared: DVector<f64>,
    pub own: Vec<DVector<f64>>,
    /// Values, where the others are steps.
    pub differences: Vec<DVector<f64>>,
}

impl Step {
    /// In the variables of a group's model.
    pub fn of_group(&self, group: usize) -> DVector<f64> {
        let parts = [&self.shared, &self.own[group], &self.differences[group]];
        DVector::from_vec(parts.into_iter().flatten().copied().collect())
    }

    /// What the models say that it is worth in log-likelihood, `from` these differences.
    pub fn gain(&self, models: &Models, from: &[DVector<f64>]) -> f64 {
        let of_group = |(group, form): (usize, &Form)| {
            let after = self.of_group(group);
            let before = &from[group];
            let before = before
                .clone()
                .insert_rows(0, form.size() - before.len(), 0.0);
            form.value(&before) - form.value(&after)
        };
        let groups: f64 = models.groups.iter().enumerate().map(of_group).sum();
        (groups - models.prior.value(&self.shared)) / 2.0
    }
}
