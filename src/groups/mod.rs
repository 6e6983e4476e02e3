//! Comparing groups of persons: their traits, the invariance of the items, and biased items.
//!
//! | To | Use |
//! |---|---|
//! | Find the items that work differently, with no anchors | [`biased_items`], [`Estimator::biased_items`] |
//! | Test configural, metric and scalar invariance | [`Estimator::compare_groups`] |
//! | Fit or explore with a distribution for each group | [`Estimator::groups`], [`Estimator::invariance`] |
//! | Regress the traits on facts about the persons | [`Estimator::covariates`] |
//!
//! ```
//! use sparse_mirt::{Estimator, data::Fact, models::M2pl, simulate};
//!
//! let items = simulate::Design::block(1, 1).simulate(1)?.parameters;
//! let mut traits = simulate::traits(&items, 2000, 1)?;
//! traits.rows_mut(1000, 1000).add_scalar_mut(0.5);
//! let years = Fact::new("year", (0..2000).map(|person| if person < 1000 { 2020 } else { 2025 }));
//! let responses = simulate::responses(&items, &traits, 1)?.with_fact(years)?;
//!
//! let fit = Estimator::new(M2pl, 1).groups("year").fit(&responses)?;
//! let later = fit.parameters().groups()[1];
//! assert!(later.name == "2025" && (later.mean[0] - 0.5).abs() < 0.15);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod bias;
mod effects;
mod invariance;
mod options;
mod printing;

pub use bias::{Bias, Departure, Difference, GroupBias, ItemBias};
#[cfg(feature = "report")]
pub(crate) use effects::expected_score;
pub use invariance::{InvarianceRow, InvarianceTable, NestedTest};

pub use crate::engine::Invariance;
use crate::models::Mgrm;
use crate::{Estimator, Responses, Result};

/// Finds the items of a one-trait test that work differently between the groups in this
/// [fact](Responses::facts). It needs no anchors.
///
/// It is [`Estimator::biased_items`] with the graded model, which covers binary items too.
///
/// ```
/// use sparse_mirt::{Responses, biased_items, data::Fact, simulate::Design};
///
/// let fair = Design::block(2000, 1).simulate(3)?.responses;
/// // In the second group, half of the right answers to the first item are marked wrong.
/// let is_marked_down = |person: usize, item: usize| item == 0 && person % 4 == 1;
/// let row = |person: usize| {
///     let answers = fair.answers(person);
///     answers.map(move |(item, code)| if is_marked_down(person, item) { 0 } else { code })
/// };
/// let responses = Responses::from_rows((0..2000).map(row))?
///     .with_fact(Fact::new("school", (0..2000).map(|person| person % 2)))?;
///
/// let bias = biased_items(&responses, "school")?;
/// println!("{bias}");
/// assert_eq!(bias.flagged(), ["item1"]);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// As [`Estimator::biased_items`].
pub fn biased_items(responses: &Responses, groups: &str) -> Result<Bias> {
    Estimator::new(Mgrm, 1)
        .groups(groups)
        .biased_items(responses)
}
