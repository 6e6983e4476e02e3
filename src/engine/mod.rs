//! The engine of every fit: the checked problem, the estimation loop and penalty paths.
//!
//! It is given its starts and its patterns, and knows of no search.

mod cohort;
mod draft;
mod duplicates;
mod em;
mod groups;
mod identification;
mod information;
mod items;
mod multistart;
mod path;
mod problem;
mod settings;
mod split;
mod steepness;
mod table;

pub use cohort::cohort;
pub use draft::{Axes, Draft};
pub use em::{Goal, Outcome, Run, Trace};
pub use groups::{check_links, respondents};
pub use identification::most_traits;
pub use information::{Derivatives, Differentiator, Weighting};
pub use multistart::best_start;
pub use path::{Course, PointDraft};
pub use problem::{Problem, Purpose};
pub use settings::{Direction, Search, Settings};
pub use steepness::unbounded_items;
pub use table::{Free, Invariance, Parameter, Request, Slot, Table, Traits, scatter};
