//! The estimation loop: place points for each person, then update each item and the traits.
//!
//! With fixed points the updates converge, and are accelerated. With a chain they wander
//! about the answer, and are averaged.

mod anderson;
mod deterministic;
mod goal;
mod item_models;
mod population;
mod regression;
mod scale;
mod step;
mod stochastic;
mod structured;
mod ties;
mod trace;

pub use goal::{Goal, ItemPenalties};
pub use population::free_covariance;
pub use trace::Trace;

use nalgebra::{DMatrix, DVector};

use super::problem::Problem;
use super::table::Traits;
use crate::data::Census;
use crate::kernel::small::{difference, largest};
use crate::models::Spread;
use crate::samplers::{Centres, Draws, Pass, Points};
use crate::{Parameters, Result};

/// Persons are centred again once the items have drifted this far. The cells' moments only set
/// the steps' lengths, and can be a little older.
const STALE_CENTRES: f64 = 0.15;
const STALE_MOMENTS: f64 = 0.2;
/// They are also centred again once the traits' covariance has changed by this share, summed over
/// all directions. On points that stayed, hundreds of correlations would learn where those lie.
const STALE_SPREAD: f64 = 0.25;
/// Finer points cut the integral's error by at least this factor.
const FINER_POINTS_GAIN: f64 = 16.0;
/// In log-likelihood: the tolerance on the first points, which only bring a fit close.
const ROUGH: f64 = 0.1;
/// The final tolerance under a rule. Under random points it is below their own error, with a part
/// for each item.
const RULE_TOLERANCE: f64 = 1e-7;
/// Specific traits are weakly determined, so the last digits would take half of the passes.
const TIERED_TOLERANCE: f64 = 1e-5;
const RANDOM_TOLERANCE: f64 = 0.02;
const RANDOM_TOLERANCE_EACH: f64 = 1e-3;
/// Points are fine enough if the next finer ones move a fit by less than this, with a part for each
/// parameter.
const RULE_MOVE: f64 = 1e-3;
const RANDOM_MOVE: f64 = 0.5;
const RANDOM_MOVE_EACH: f64 = 0.01;
/// With this sum of squared standardised loadings in each direction, a posterior's SD is about 0.2.
/// It is then so nearly normal that the first random points are as good as any.
const NARROW: f64 = 30.0;
/// At this many traits the noise that the correlations can follow is worth about 1 a pass. It grows
/// with the square of their number.
const MANY_TRAITS: f64 = 40.0;
const MOST_ITERATIONS: usize = 500;

/// Estimates on their way to an optimum, with what is worth keeping from one fit to the next.
#[derive(Clone, Debug)]
pub struct Run<'a> {
    pub problem: &'a Problem<'a>,
    pub parameters: Parameters,
    pub centres: Centres,
    pub points: Points,
    level: usize,
    /// The parameters at which the centres were last brought up to date.
    centred_at: Option<Parameters>,
    /// Whether the last pass did so.
    points_moved: bool,
    cell_moments: Option<CellMoments>,
    draws: Option<Draws>,
    /// A step that is worth less log-likelihood than this ends a fit, unless the user gave a
    /// tolerance.
    pub slack: f64,
    /// Passes over the data so far.
    pub iterations: usize,
}

/// The moments of the persons in each cell, from which the items' curvatures come.
#[derive(Clone, Debug)]
struct CellMoments {
    sums: Vec<f64>,
    /// Where they were taken.
    at: Parameters,
    /// The estimated loadings that they serve, unless they serve any.
    loadings: Option<Vec<Vec<usize>>>,
}

/// How a fit ended.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub converged: bool,
    /// What the first step was worth, in log-likelihood.
    pub first_gain: f64,
    /// The log-likelihood on the fit's own points, with what the last step was worth.
    pub log_likelihood: f64,
    /// The same, less priors and penalties.
    pub objective: f64,
    pub trace: Option<Trace>,
}

impl<'a> Run<'a> {
    pub fn new(problem: &'a Problem, parameters: Parameters) -> Self {
        let centres = Centres::new(problem.responses.n_persons(), problem.n_traits());
        Self {
            problem,
            parameters,
            centres,
            points: problem.coarsest.clone(),
            level: problem.first_level,
            centred_at: None,
            points_moved: false,
            cell_moments: None,
            draws: None,
            slack: 0.0,
            iterations: 0,
        }
    }

    /// Goes on from other parameters, whose traits may lie on other axes.
    pub fn restart(&mut self, parameters: Parameters) {
        self.parameters = parameters;
        self.centres.forget();
        self.centred_at = None;
        self.cell_moments = None;
    }

    /// How far the items have moved since `then`: the root mean square of each one's largest
    /// change.
    fn drift_since(&self, then: &Parameters) -> f64 {
        let of_item = |item| {
            largest(difference(
                &self.parameters.item_vector(item),
                &then.item_vector(item),
            ))
        };
        ((0..then.n_items())
            .map(|item| of_item(item).powi(2))
            .sum::<f64>()
            / then.n_items() as f64)
            .sqrt()
    }

    /// The furthest that the distribution of a group's traits has moved since `then`.
    fn prior_drift_since(&self, then: &Parameters) -> f64 {
        let now = &self.parameters;
        let of_group = |(group, census): (usize, &Census)| {
            let (mean, covariance) = now.marginal(group, census);
            let (old_mean, old_covariance) = then.marginal(group, census);
            (mean - old_mean)
                .amax()
                .max((covariance - old_covariance).amax())
        };
        if now.is_one_population() {
            return 0.0;
        }
        largest(self.problem.census.iter().enumerate().map(of_group))
    }

    /// How much the traits' covariance has changed since `then`, in units of what it was.
    fn spread_drift_since(&self, then: &Parameters) -> f64 {
        let size = then.n_traits();
        let whitener = DMatrix::from_row_slice(size, size, &Spread::new(&then.covariance).whitener);
        (&whitener * (&self.parameters.covariance - &then.covariance) * whitener.transpose()).norm()
    }

    fn needs_cell_moments(&self, estimated: &[Vec<usize>]) -> bool {
        self.cell_moments.as_ref().is_none_or(|moments| {
            let serves_others = moments
                .loadings
                .as_ref()
                .is_some_and(|own| own != estimated);
            serves_others || self.drift_since(&moments.at) > STALE_MOMENTS
        })
    }

    /// Points that are slightly off centre integrate as well, and cost far less.
    fn next_pass(&mut self) -> (Pass<'_>, &mut Centres) {
        let table = &self.problem.table;
        let scale_moves = table.traits == Traits::Free
            || (0..table.pattern.n_traits()).any(|k| table.estimates_variance(k));
        let is_stale = |then: &Parameters| {
            self.drift_since(then).max(self.prior_drift_since(then)) > STALE_CENTRES
                || self.spread_drift_since(then) > STALE_SPREAD
        };
        let recentre = scale_moves || self.centred_at.as_ref().is_none_or(is_stale);
        self.points_moved = recentre;
        if recentre {
            self.centred_at = Some(self.parameters.clone());
        }
        let pass = Pass {
            parameters: &self.parameters,
            points: &self.points,
            recentre,
            responses: &self.problem.responses,
            seed: self.problem.settings.seed,
            monitor: &self.problem.settings.monitor,
        };
        (pass, &mut self.centres)
    }

    /// The sampler's next level, if it has one that could make a difference.
    fn finer_points(&self) -> Result<Option<Points>> {
        if !self.points.is_rule() && self.has_narrow_posteriors() {
            return Ok(None);
        }
        self.problem.points(self.level + 1)
    }

    /// Whether the average person's answers pin down every direction of the traits.
    fn has_narrow_posteriors(&self) -> bool {
        let shares = DVector::from_vec(self.problem.respondents()) / self.problem.sample_size;
        let loadings = self.parameters.standardised_loadings();
        let weighted = loadings.map_with_location(|item, _, loading| shares[item] * loading);
        let margin = DMatrix::identity(loadings.ncols(), loadings.ncols()) * NARROW;
        (weighted.tr_mul(&loadings) - margin).cholesky().is_some()
    }

    /// Moves to the sampler's next level, and says whether it has one.
    fn refine_points(&mut self) -> Result<bool> {
        let Some(points) = self.finer_points()? else {
            return Ok(false);
        };
        self.points = points;
        self.level += 1;
        Ok(true)
    }

    /// A finished fit by the user's sampler.
    pub fn estimate(&mut self, goal: &Goal) -> Result<Outcome> {
        match &self.problem.settings.chain {
            Some(chain) => self.wander(goal, &**chain),
            None => self.maximise(goal),
        }
    }

    /// Converges on ever finer points, until they stop moving the estimates.
    ///
    /// A run that has already climbed stays on its level, so that the fits of a path share their
    /// points.
    pub fn maximise(&mut self, goal: &Goal) -> Result<Outcome> {
        let problem = self.problem;
        if self.level > problem.first_level || self.finer_points()?.is_none() {
            return self.converge(goal, self.tolerance());
        }
        let limit = self.iterations + self.max_iterations();
        self.converge_within(
            goal,
            self.tolerance().max(problem.scaled(ROUGH)),
            self.max_iterations().div_ceil(2),
        )?;
        self.climb(goal, limit)
    }

    /// The part of `maximise` that follows a rough fit. It ends by the time of `limit` iterations.
    pub fn climb(&mut self, goal: &Goal, limit: usize) -> Result<Outcome> {
        let problem = self.problem;
        // Finer points move the estimates by the error of the coarser, which is several times their
        // own.
        let parameters = goal.table.slots(&self.parameters).len() as f64;
        let negligible = if self.points.is_rule() {
            RULE_MOVE
        } else {
            problem.scaled(RANDOM_MOVE_EACH * parameters + RANDOM_MOVE)
        };
        let negligible = negligible.max(FINER_POINTS_GAIN * self.slack);
        let mut refined = self.refine_points()?;
        loop {
            let left = limit.saturating_sub(self.iterations).max(1);
            let last = !refined || self.finer_points()?.is_none();
            let outcome = self.converge_within(
                goal,
                self.tolerance(),
                if last { left } else { left.div_ceil(2) },
            )?;
            let is_settled = outcome.converged && outcome.first_gain < negligible;
            if last || self.iterations >= limit || is_settled {
                return Ok(outcome);
            }
            refined = self.refine_points()?;
        }
    }

    /// Converges on the present points.
    pub fn converge(&mut self, goal: &Goal, tolerance: f64) -> Result<Outcome> {
        self.converge_within(goal, tolerance, self.max_iterations())
    }

    /// The tolerance of a final fit on the present points.
    pub fn tolerance(&self) -> f64 {
        let problem = self.problem;
        let items = self.parameters.n_items() as f64;
        let usual = match (self.points.is_rule(), &problem.tiers) {
            (true, Some(_)) => TIERED_TOLERANCE,
            (true, None) => RULE_TOLERANCE,
            (false, _) => {
                problem.scaled(RANDOM_TOLERANCE + RANDOM_TOLERANCE_EACH * items)
                    + self.many_traits_tolerance()
            }
        };
        problem.settings.tolerance.unwrap_or(usual.max(self.slack))
    }

    /// Hundreds of correlations can follow the noise of the random points for as many passes, each
    /// worth a little. This part of a tolerance ends that.
    pub fn many_traits_tolerance(&self) -> f64 {
        (self.parameters.n_traits() as f64 / MANY_TRAITS).powi(4)
    }

    pub fn max_iterations(&self) -> usize {
        self.problem
            .settings
            .max_iterations
            .unwrap_or(MOST_ITERATIONS)
    }
}
