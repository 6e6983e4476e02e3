//! Keeps the default prior from setting the traits' scale.
//!
//! The likelihood hardly changes if all slopes shrink and all persons spread out. Only the N
//! persons resist that, while the prior pushes once for every item.

use nalgebra::DMatrix;

use super::population::{LEAST_EIGENVALUE, update_others};
use super::structured::Sample;
use super::{Outcome, Run};
use crate::engine::table::Traits;
use crate::kernel::linalg::{keep_definite, standardise};
use crate::{Parameters, Result};

/// A prior that pushes on a trait's variance with less than this share of the persons' hold is left
/// alone.
const NEGLIGIBLE_PUSH: f64 = 0.05;
/// The traits' distribution is estimated until it moves less than this, which with many items is at
/// once.
const SETTLED: f64 = 0.005;
const MOST_PASSES: usize = 10;

impl Run<'_> {
    /// Estimates the persons' distribution with the items held, and makes that the standard one.
    pub fn restore_scale(&mut self, outcome: &mut Outcome) -> Result<()> {
        let problem = self.problem;
        let squares = self
            .parameters
            .loadings
            .column_iter()
            .map(|column| column.norm_squared());
        let push = problem.table.ridge * squares.fold(0.0, f64::max) / problem.reference_size();
        if push < NEGLIGIBLE_PUSH
            || problem.settings.slope_prior.is_some()
            || !problem.table.floats()
        {
            return Ok(());
        }
        for _ in 0..MOST_PASSES {
            if self.update_distribution()? < SETTLED {
                break;
            }
        }
        let mean = self.parameters.mean.clone();
        let sd = DMatrix::from_diagonal(&standardise(&self.parameters.covariance).0);
        let rescaled = |iterate: &Parameters| {
            let mut iterate = iterate.clone();
            iterate.substitute(&mean, &sd);
            iterate
        };
        let list = problem.table.slots(&self.parameters);
        outcome.trace = outcome
            .trace
            .take()
            .map(|trace| trace.turned(list, rescaled));

        let mut standard = self.parameters.clone();
        standard.standardise();
        standard.covariance = keep_definite(standard.covariance, LEAST_EIGENVALUE);
        self.restart(standard);
        Ok(())
    }

    /// One step of EM on the traits' mean and covariance alone. Returns its size.
    fn update_distribution(&mut self) -> Result<f64> {
        let problem = self.problem;
        problem
            .settings
            .monitor
            .report("setting the scale", self.iterations, None)?;
        self.iterations += 1;
        let (pass, centres) = self.next_pass();
        let moments = pass.moments(centres, &problem.counts)?;
        let Sample {
            mean,
            mut covariance,
            ..
        } = update_others(&mut self.parameters, problem, &moments, true);
        if problem.table.traits == Traits::Independent {
            covariance = DMatrix::from_diagonal(&covariance.diagonal());
        }
        let size = (&covariance - &self.parameters.covariance).amax();
        self.parameters.mean = mean;
        self.parameters.covariance = covariance;
        Ok(size)
    }
}
