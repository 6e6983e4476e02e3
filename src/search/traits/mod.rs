//! Choosing the number of traits.

mod ladder;
mod levels;
mod table;

pub use levels::Level;
pub use table::{Comparison, TraitCount, compare_traits};
