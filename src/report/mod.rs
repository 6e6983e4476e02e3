//! A self-contained HTML report, its tables as CSV, Markdown and LaTeX, and pictures as SVG.
//!
//! Names, wording and ids always stay text: they are escaped in every format, and in CSV they cannot
//! become a spreadsheet's formula.
//!
//! ```
//! use sparse_mirt::{explore, report, simulate::Design};
//!
//! let responses = Design::block(500, 2).simulate(1)?.responses;
//! let fit = explore(&responses, 2)?;
//! assert!(report::heat_map(fit.parameters()).starts_with("<svg"));
//! let html = report::Report::new(&fit).responses(&responses).title("Pilot study").to_html()?;
//! assert!(html.contains("RMSEA"));
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod builder;
mod chart;
#[cfg(feature = "csv")]
mod export;
mod findings;
mod formats;
mod groups;
mod heat_map;
mod levels;
mod markup;
#[cfg(feature = "csv")]
mod mirt;
mod page;
mod plots;
mod summary;
mod tables;

pub use builder::Report;
#[cfg(feature = "csv")]
pub use export::{parameters_csv, persons_csv, persons_csv_with, scores_csv};
pub use groups::group_curves;
pub use heat_map::heat_map;
#[cfg(feature = "csv")]
pub use mirt::mirt_csv;
pub use plots::{
    criterion_curve, information_curves, item_curves, item_information_curve, penalty_path,
};
pub use tables::Tables;
