//! The searches: for starts, for a pattern, and for the number of traits. They drive the engine.

mod bias;
mod doubts;
mod judge;
mod path;
mod prune;
mod starts;
mod step;
mod subsets;
mod traits;

pub use bias::{Differences, Estimate, search_differences};
pub use doubts::Doubts;
pub use path::{Traced, trace};
pub use prune::without_small_loadings;
pub use starts::Starter;
pub use step::PathStep;
pub use subsets::{Crossing, search_subsets};
pub use traits::{Comparison, Level, TraitCount, compare_traits};
