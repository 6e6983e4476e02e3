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
            return LEAST_GAIN / self.judge.allowance();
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
