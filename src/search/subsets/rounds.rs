//! Changes a pattern for as long as that lowers the criterion.

use super::choice::Choice;
use super::visit::{Crossing, Visit};
use crate::Result;
use crate::engine::Run;
use crate::search::judge::Judge;

/// A search nearly always ends within a few rounds.
const MOST_ROUNDS: usize = 25;

/// A change that promises less than this is within the error of the rough fits, and is not tried.
const LEAST_GAIN: f64 = 0.5;
/// Among thousands of items some are always on the edge, and their promises add up.
const LEAST_GAIN_AN_ITEM: f64 = 0.005;
/// The misfit is known only to about a tenth, and so are the prices. Under model error a change has
/// to promise this much, and a little more for each cross-loading: about half a percent of its
/// price.
const LEAST_GAIN_UNDER_MISFIT: f64 = 2.0;
const LEAST_GAIN_A_LOADING: f64 = 0.05;

/// The rules of one search.
#[derive(Clone, Copy)]
pub(super) struct Rounds<'j, 'a> {
    pub judge: &'j Judge<'a>,
    pub crossing: Crossing,
}

impl Rounds<'_, '_> {
    /// The deviance below which a difference decides nothing. With no cross-loadings to price,
    /// the likelihood alone decides, and all of it counts.
    pub fn unit(self) -> f64 {
        if self.crossing == Crossing::Allowed {
            self.judge.allowance()
        } else {
            1.0
        }
    }

    /// Whether the prices of loadings allow for model error.
    pub fn has_model_error(self) -> bool {
        self.unit() > 1.0
    }

    /// The best pattern that the rounds reach from `best`, with the run left at its fit.
    pub fn improve(self, run: &mut Run, mut best: Visit) -> Result<Visit> {
        for _ in 0..MOST_ROUNDS {
            match self.better_than(run, &best)? {
                Some(better) => best = better,
                None => break,
            }
        }
        run.parameters = best.parameters.clone();
        Ok(best)
    }

    /// What a change has to promise on the criterion, to be tried.
    fn least_gain(self, visit: &Visit) -> f64 {
        if !self.has_model_error() {
            let items = visit.pattern.n_items() as f64;
            return LEAST_GAIN.max(LEAST_GAIN_AN_ITEM * items) / self.judge.allowance();
        }
        let selected = self
            .judge
            .evidence(visit.log_likelihood, &visit.pattern)
            .n_selected;
        LEAST_GAIN_UNDER_MISFIT + LEAST_GAIN_A_LOADING * selected as f64
    }

    /// The models see each item alone, so changes that each look good can clash. Then fewer are
    /// made.
    fn better_than(self, run: &mut Run, visit: &Visit) -> Result<Option<Visit>> {
        let choice = Choice::new(self.judge, visit, self.crossing);
        let present = visit.score(self.judge)?;
        let least_gain = self.least_gain(visit);
        let (mut pattern, mut expected) = choice.best()?;
        while pattern != visit.pattern && expected < present - least_gain {
            run.parameters = choice.start_for(&pattern);
            let tried = Visit::fitted(run, pattern, self.unit())?;
            if tried.score(self.judge)? < present {
                return Ok(Some(tried));
            }
            (pattern, expected) = choice.half_of(&tried.pattern)?;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Problem, Purpose, Settings};
    use crate::models::{Entry, M2pl, Pattern};
    use crate::simulate::Design;

    /// Runs `check` at a fit in which four items have wrong rows, with the true pattern.
    fn from_four_wrong_rows(check: impl FnOnce(&Judge, &mut Run, Visit, Pattern)) {
        let data = Design::block(1500, 2).simulate(1).unwrap();
        let settings = Settings::new(M2pl, 2);
        let problem = Problem::new(&settings, &data.responses, Purpose::Search).unwrap();
        let truth = problem.pattern_of(&data.parameters);
        let is_crossing = |item: &usize| !truth.row(*item).contains(&Entry::ZERO);
        let mut wrong = truth.clone();
        // More missing loadings would tilt an axis, which is beyond the rounds.
        let missing = (0..20).rfind(is_crossing).unwrap();
        let main = data.parameters.clusters()[missing].unwrap();
        wrong.row_mut(missing)[1 - main] = Entry::ZERO;
        for item in (0..20).filter(|item| !is_crossing(item)).take(3) {
            wrong.row_mut(item).fill(Entry::Free);
        }
        let mut run = Run::new(&problem, data.parameters.clone());
        let visit = Visit::fitted(&mut run, wrong, 1.0).unwrap();
        check(&Judge::new(&problem, 1.0), &mut run, visit, truth);
    }

    fn wrong_rows(pattern: &Pattern, truth: &Pattern) -> usize {
        (0..20)
            .filter(|&item| pattern.row(item) != truth.row(item))
            .count()
    }

    #[test]
    fn the_models_mend_most_rows_at_once_and_half_of_the_changes_gains_less() {
        from_four_wrong_rows(|judge, _, visit, truth| {
            let choice = Choice::new(judge, &visit, Crossing::Allowed);
            let (proposed, expected) = choice.best().unwrap();
            let changes = wrong_rows(&proposed, &visit.pattern);
            assert!(changes >= 3 && wrong_rows(&proposed, &truth) <= 1);
            let (half, between) = choice.half_of(&proposed).unwrap();
            assert!((wrong_rows(&half, &visit.pattern) * 2).abs_diff(changes) <= 1);
            assert!(expected < between && between < visit.score(judge).unwrap());
        });
    }

    #[test]
    fn rounds_reach_the_truth_and_then_find_nothing_better() {
        from_four_wrong_rows(|judge, run, visit, truth| {
            let rounds = Rounds {
                judge,
                crossing: Crossing::Allowed,
            };
            let best = rounds.improve(run, visit).unwrap();
            assert_eq!(wrong_rows(&best.pattern, &truth), 0);
            assert!(rounds.better_than(run, &best).unwrap().is_none());
        });
    }

    #[test]
    fn without_crossing_each_item_is_offered_one_trait() {
        from_four_wrong_rows(|judge, _, visit, _| {
            let pattern = Choice::new(judge, &visit, Crossing::Forbidden)
                .best()
                .unwrap()
                .0;
            assert!((0..20).all(|item| pattern.estimated(item).len() == 1));
        });
    }
}
