//! EM on fixed points: one proximal Newton step for each item in each pass, accelerated.

use super::anderson::Anderson;
use super::item_models::REACH;
use super::step::{Step, hold_back};
use super::{CellMoments, Goal, Outcome, Run};
use crate::data::Census;
use crate::engine::table::Slot;
use crate::kernel::small::{difference, inner, largest};
use crate::samplers::{FixedGrid, Lattice, Sums, Wanted};
use crate::{Parameters, Result};

/// The points move with the estimates, so a smaller fall of the objective may be only the
/// integral's error.
const NOISE: f64 = 0.5;
/// After a larger one the plain step is tried, and then twice this share of the last.
const MOST_RETREATS: usize = 3;
const RETREAT_SHARE: f64 = 0.3;
/// One plain step covers about half of the way, so the whole is worth this many times as much.
const PLAIN_STEP_GAIN: f64 = 4.0;
/// The items' own models count once they promise this many tolerances. A diagonal scale misses a
/// step that parts two close thresholds, and they do not.
const ITEM_GAIN: f64 = 100.0;

/// The last point whose objective was accepted.
struct Accepted {
    objective: f64,
    point: Vec<f64>,
    /// The plain EM step from it.
    image: Parameters,
    /// Steps from it that have been taken back.
    retreats: usize,
}

impl Accepted {
    /// The point to try after `failed` has lowered the objective, given the plain step's `target`.
    fn retreat(&mut self, failed: &[f64], target: &[f64]) -> Vec<f64> {
        self.retreats += if failed == target && self.retreats == 0 {
            2
        } else {
            1
        };
        let share = RETREAT_SHARE.powi(self.retreats as i32 - 1);
        self.point
            .iter()
            .zip(target)
            .map(|(from, to)| from + share * (to - from))
            .collect()
    }
}

/// Anderson's leap from `point` past `target`, kept within reach. There is none if it would lead
/// backwards.
fn leap(anderson: &mut Anderson, point: &[f64], target: &[f64]) -> Option<Vec<f64>> {
    let leap = anderson.extrapolate(point, target)?;
    if inner(&difference(&leap, point), &difference(target, point)) <= 0.0 {
        return None;
    }
    let beyond = difference(&leap, target);
    let share = (REACH / 2.0 / largest(beyond.iter().copied())).min(1.0);
    Some(
        target
            .iter()
            .zip(beyond)
            .map(|(to, beyond)| to + share * beyond)
            .collect(),
    )
}

fn values(slots: &[Slot], parameters: &Parameters) -> Vec<f64> {
    slots.iter().map(|slot| slot.get(parameters)).collect()
}

impl Run<'_> {
    /// Iterates until a step is worth less than `tolerance`, or for `iterations` passes.
    pub fn converge_within(
        &mut self,
        goal: &Goal,
        tolerance: f64,
        iterations: usize,
    ) -> Result<Outcome> {
        let slots = goal.table.slots(&self.parameters);
        let estimated: Vec<Vec<usize>> = (0..self.parameters.n_items())
            .map(|item| goal.table.pattern.estimated(item))
            .collect();
        goal.table.impose(&mut self.parameters);
        let mut outcome = Outcome::default();
        let mut anderson: Option<Anderson> = None;
        let mut accepted: Option<Accepted> = None;
        for _ in 0..iterations {
            let sums = self.pass(&estimated)?;
            let point = values(&slots, &self.parameters);
            let objective = sums.log_likelihood - goal.cost(&self.parameters);
            if let Some((last, anderson)) = accepted.as_mut().zip(anderson.as_mut())
                && last.retreats < MOST_RETREATS
                && objective < last.objective - self.noise()
            {
                anderson.forget();
                self.parameters = last.image.clone();
                self.try_point(&slots, &last.retreat(&point, &values(&slots, &last.image)));
                continue;
            }
            let step = self.step(goal, &estimated, &sums);
            let anderson =
                anderson.get_or_insert_with(|| Anderson::new(self.scales(&slots, &step)));
            let (plain_gain, gain) = self.advance(goal, &slots, &step, anderson, tolerance);
            if accepted.is_none() {
                outcome.first_gain = plain_gain;
            }
            outcome.log_likelihood = sums.log_likelihood;
            outcome.objective = objective;
            outcome.converged = gain < tolerance;
            accepted = Some(Accepted {
                objective,
                point,
                image: step.image,
                retreats: 0,
            });
            if outcome.converged {
                break;
            }
        }
        // A plain step ends the fit, because only it has exact zeros.
        if let Some(last) = accepted {
            self.parameters = last.image;
        }
        Ok(outcome)
    }

    /// How far the objective may fall for no fault of the last step.
    fn noise(&self) -> f64 {
        // Moving random points takes back what each correlation had gained by following them.
        let followed = if self.points_moved && !self.points.is_rule() {
            self.parameters.n_traits().pow(2) as f64 / self.points.count as f64
        } else {
            0.0
        };
        self.problem.scaled(NOISE) + followed
    }

    /// One pass over the persons, which also brings the cells' moments up to date when they are
    /// stale.
    fn pass(&mut self, estimated: &[Vec<usize>]) -> Result<Sums> {
        let problem = self.problem;
        problem
            .settings
            .monitor
            .report("fitting", self.iterations, None)?;
        self.iterations += 1;
        let mut sums = match self.tabulated_pass(estimated)? {
            Some(sums) => sums,
            None => {
                let wanted = Wanted {
                    loadings: estimated,
                    counts: &problem.counts,
                    cell_moments: self.needs_cell_moments(estimated),
                };
                let (pass, centres) = self.next_pass();
                pass.gradients(centres, wanted)?
            }
        };
        if !sums.cell_moments.is_empty() {
            self.cell_moments = Some(CellMoments {
                at: self.parameters.clone(),
                loadings: (!sums.covers_all_traits).then(|| estimated.to_vec()),
                sums: std::mem::take(&mut sums.cell_moments),
            });
        }
        Ok(sums)
    }

    /// A pass on nodes that everyone shares, if the points have some that will do.
    fn tabulated_pass(&self, estimated: &[Vec<usize>]) -> Result<Option<Sums>> {
        let (responses, monitor) = (&*self.problem.responses, &self.problem.settings.monitor);
        if let Some(grid) = FixedGrid::new(&self.points, &self.parameters, responses) {
            return grid.gradients(estimated, monitor);
        }
        let lattice = Lattice::new(&self.points, &self.parameters, responses);
        Ok(lattice.and_then(|lattice| lattice.gradients(estimated)))
    }

    /// Takes the step, and leaps beyond it if it can. Returns what the step is worth, and about
    /// what is left in all.
    fn advance(
        &mut self,
        goal: &Goal,
        slots: &[Slot],
        step: &Step,
        anderson: &mut Anderson,
        tolerance: f64,
    ) -> (f64, f64) {
        let (point, target) = (values(slots, &self.parameters), values(slots, &step.image));
        let item_gain =
            Some(step.item_gain()).filter(|&gain| gain > ITEM_GAIN * tolerance.max(1.0));
        let plain_gain = anderson
            .distance(&point, &target)
            .max(item_gain.unwrap_or(0.0));
        self.parameters = step.image.clone();
        let Some(leap) =
            leap(anderson, &point, &target).filter(|_| self.problem.settings.accelerate)
        else {
            return (plain_gain, PLAIN_STEP_GAIN * plain_gain);
        };
        self.try_point(slots, &leap);
        hold_back(&mut self.parameters, goal);
        (
            plain_gain,
            plain_gain.max(anderson.distance(&point, &values(slots, &self.parameters))),
        )
    }

    /// The square root of each slot's curvature.
    fn scales(&self, slots: &[Slot], step: &Step) -> Vec<f64> {
        /// No slot counts as flatter than this, for each person.
        const FLATTEST: f64 = 1e-4;
        let (persons, census) = (self.problem.sample_size, &self.problem.census);
        let variance = |group, k| self.parameters.covariance_of(group)[(k, k)];
        let spread = |term| {
            let of_group = |group: &Census| group.size * group.covariance[(term, term)];
            census.iter().map(of_group).sum::<f64>()
        };
        let curvature = |slot: Slot| match slot {
            Slot::Loading { item, k } => step.curvature(item, k),
            Slot::Constant { item, m } => step
                .curvature(item, self.parameters.n_traits() + m)
                .min(persons),
            Slot::Mean { group, k } => census[group].size / variance(group, k),
            Slot::Covariance { group, k, l } => {
                census[group].size / (variance(group, k) * variance(group, l))
            }
            Slot::Effect { term, k } => spread(term) / variance(0, k),
        };
        // An effect has the units of its covariate, so no floor suits it.
        let floor = |slot: Slot| match slot {
            Slot::Effect { .. } => f64::MIN_POSITIVE,
            _ => FLATTEST * persons,
        };
        slots
            .iter()
            .map(|&slot| curvature(slot).max(floor(slot)).sqrt())
            .collect()
    }

    /// Moves to these values, unless they describe no model.
    fn try_point(&mut self, slots: &[Slot], values: &[f64]) {
        let mut tried = self.parameters.clone();
        for (slot, &value) in slots.iter().zip(values) {
            slot.set(&mut tried, value);
        }
        if let Ok(tried) = tried.validated() {
            self.parameters = tried;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::M2pl;

    fn accepted() -> Accepted {
        let image = Parameters::from_rows(M2pl, &[[1.0]], vec![vec![0.0]]).unwrap();
        Accepted {
            objective: 0.0,
            point: vec![1.0],
            image,
            retreats: 0,
        }
    }

    #[test]
    fn a_failed_leap_falls_back_to_the_plain_step_and_a_failed_plain_step_to_less() {
        let mut last = accepted();
        assert_eq!(
            [last.retreat(&[5.0], &[2.0]), last.retreat(&[2.0], &[2.0])],
            [[2.0], [1.3]]
        );
        assert_eq!(accepted().retreat(&[2.0], &[2.0]), [1.3]);
    }

    #[test]
    fn a_leap_goes_to_the_limit_of_a_linear_map_but_stays_within_reach() {
        let second_leap = |rate: f64| {
            let (mut anderson, map) = (Anderson::new(vec![1.0]), |x: f64| 0.1 + rate * x);
            assert_eq!(leap(&mut anderson, &[0.0], &[map(0.0)]), None);
            leap(&mut anderson, &[0.1], &[map(0.1)]).map(|leap| leap[0])
        };
        assert!((second_leap(0.8).unwrap() - 0.5).abs() < 1e-5);
        assert!((second_leap(0.99).unwrap() - (0.199 + REACH / 2.0)).abs() < 1e-9);
        assert_eq!(second_leap(1.5), None);
    }
}
