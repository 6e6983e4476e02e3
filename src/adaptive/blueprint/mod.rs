//! Blueprints: what a test must and must not hold, and the search for items that complete one.
//!
//! A [`Blueprint`] is compiled to [`Constraints`]. A [`Draft`] is a test in the making under those,
//! and says whether it can still be completed: by a quick search, or else by an integer program.

mod clash;
mod constraints;
mod draft;
mod item_set;
mod rules;
mod search;
#[cfg(feature = "solver")]
mod solver;

pub(super) use clash::Demands;
pub(super) use constraints::{Bounds, Constraints};
pub(super) use draft::Draft;
pub(super) use item_set::ItemSet;
pub(super) use rules::Blueprint;
pub use rules::{Passage, Quota, UnmetRule};
pub(super) use search::Completion;
