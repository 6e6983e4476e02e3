//! Starting values, from the items' correlations. None rests on a sum score, so reversed items do
//! no harm.

mod routed;
mod sparse;
mod starter;

pub use sparse::{SAME_STRUCTURE, Stakes, Start};
pub use starter::Starter;
