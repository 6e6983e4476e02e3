//! The sparser and denser solutions around the one that was found. They cost no pass over the data.

use super::choice::Choice;
use super::visit::{Crossing, Visit};
use crate::engine::{Axes, Draft};
use crate::kernel::small::arg_max;
use crate::search::judge::Judge;
use crate::search::step::PathStep;
use crate::{Parameters, Result};

/// About as many are kept as a penalty's default grid has.
const STEPS: usize = 20;

/// The best patterns at other prices for a cross-loading, with `found` in the place of the best of
/// all.
///
/// `found` is the final fit of `visit`, and has been turned to `axes`.
pub(super) fn neighbours(
    judge: &Judge,
    visit: &Visit,
    found: &Draft,
    axes: &Axes,
) -> Result<Vec<PathStep>> {
    let choice = Choice::new(judge, visit, Crossing::Allowed);
    let offers = choice.offers()?;
    let best = arg_max(offers.iter().map(|offer| -offer.score));
    let criterion = judge.score(found.log_likelihood.value, &found.pattern)?;
    // The visit's score has its own points' error in it.
    let offset = criterion - visit.score(judge)?;
    let mut steps = Vec::new();
    for (at, offer) in offers.iter().enumerate() {
        let strength = offer.price / (2.0 * judge.problem.sample_size);
        if at == best {
            steps.push(PathStep {
                strength,
                loadings: found.parameters.loadings.clone(),
                criterion,
            });
        } else if at % offers.len().div_ceil(STEPS) == 0 {
            let loadings = choice.loadings_under(&choice.pattern_of(offer));
            let turned = axes.apply(&Parameters {
                loadings,
                ..visit.parameters.clone()
            });
            steps.push(PathStep {
                strength,
                loadings: turned.loadings,
                criterion: offer.score + offset,
            });
        }
    }
    Ok(steps)
}
