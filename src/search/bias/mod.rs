//! The search for items that work differently between groups.
//!
//! In each group an item is the common one plus some differences: a shift of its intercepts, and a
//! change in each slope. Few of those are not zero, and the rest link the groups.
//!
//! 1. One pass gives each group a quadratic model of its marginal likelihood.
//! 2. On those models, with the common items and the groups' distributions solved for, the criterion
//!    chooses among subsets of the differences.
//! 3. A Newton step moves to the optimum under that choice, and all is repeated until it is short.

mod averaging;
mod choice;
mod directions;
mod form;
mod joint;
mod layout;
mod models;
mod offers;
mod prices;
mod state;
mod uneven;

use self::choice::Chooser;
use self::joint::Joint;
pub use self::joint::{Estimate, GroupEstimates};
use self::layout::{Layout, Selection};
use self::models::Models;
use self::state::State;
use crate::engine::{Problem, Table};
use crate::{Parameters, Result};

/// A Newton step that is worth less log-likelihood than this leaves next to nothing.
const LAST_STEP: f64 = 0.25;
/// In a large model it may be worth this much for each common parameter, which is a tenth of that
/// one's standard error. Less would be lost in the noise of the integrals.
const LAST_STEP_EACH: f64 = 0.005;
/// A step that lost more than this is halved, and one that gained less ends the fit.
const NOISE: f64 = 0.02;
/// The models can be trusted to choose once the step to their optimum is worth less than this.
const NEAR: f64 = 10.0;
/// After this many passes the choice stands in any case.
const MOST_SEARCHES: usize = 8;
const MOST_PASSES: usize = 40;

/// What the search found.
#[derive(Debug)]
pub struct Differences {
    /// The common items, and every group's distribution.
    pub common: Parameters,
    pub groups: Vec<GroupEstimates>,
    /// Items whose shifts the data can hardly tell from a difference in the means.
    pub doubtful: Vec<usize>,
    /// Items that differ in a way that no shift or slope describes.
    pub uneven: Vec<usize>,
    pub converged: bool,
}

/// From `equal`, the estimates under `table` with no differences.
pub fn search_differences(
    problem: &Problem,
    table: &Table,
    equal: &Parameters,
) -> Result<Differences> {
    let layout = Layout::new(problem, table, equal)?;
    let chooser = Chooser::new(&layout, equal);
    let mut state = State::new(&layout, equal);
    let mut selection = chooser.first_selection();
    let mut passes = 0;
    loop {
        passes += 1;
        let (objective, models) = state.differentiate(&layout)?;
        selection = chooser.choose(&models, &selection)?;
        let step = Joint::new(&models, &selection, |_| 1.0).solve();
        if step.gain(&models, &state.differences).abs() < NEAR || passes == MOST_SEARCHES {
            let (selection, doubtful) = chooser.settle(&models, selection)?;
            let found = converge(&layout, state, (objective, models), &selection)?;
            return Ok(Differences { doubtful, ..found });
        }
        state = state.moved(&step, &layout);
    }
}

/// Newton's method under a final selection, from a state with its objective and its models.
fn converge(
    layout: &Layout,
    mut state: State,
    (mut objective, mut models): (f64, Models),
    selection: &Selection,
) -> Result<Differences> {
    let last_step = LAST_STEP.max(LAST_STEP_EACH * layout.shared.count() as f64);
    let mut has_stalled = false;
    let mut passes = 0;
    loop {
        let joint = Joint::new(&models, selection, |_| 1.0);
        let step = joint.solve();
        let is_comparable = state.is_within(selection);
        let converged =
            has_stalled || (is_comparable && step.gain(&models, &state.differences) < last_step);
        let mut next = state.moved(&step, layout);
        if converged || passes >= MOST_PASSES {
            return Ok(Differences {
                groups: joint.estimates(layout, &next),
                doubtful: Vec::new(),
                uneven: uneven::items(layout, &models, &step, &next.common),
                common: next.common,
                converged,
            });
        }
        let before = objective;
        loop {
            passes += 1;
            (objective, models) = next.differentiate(layout)?;
            if !is_comparable || objective > before - NOISE || passes >= MOST_PASSES {
                break;
            }
            next = state.halfway_to(&next, layout);
        }
        has_stalled = is_comparable && (objective - before).abs() < NOISE;
        state = next;
    }
}
