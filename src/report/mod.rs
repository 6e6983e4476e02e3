//! Pictures as SVG, a self-contained HTML report, and tables as CSV.
//!
//! Item names and ids always stay text: they are escaped in SVG and HTML, and in CSV they cannot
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

mod chart;
#[cfg(feature = "csv")]
mod export;
mod groups;
mod heat_map;
mod html;
mod markup;
#[cfg(feature = "csv")]
mod mirt;
mod plots;

#[cfg(feature = "csv")]
pub use export::{parameters_csv, scores_csv};
pub use groups::group_curves;
pub use heat_map::heat_map;
pub use html::Report;
#[cfg(feature = "csv")]
pub use mirt::mirt_csv;
pub use plots::{
    criterion_curve, information_curves, item_curves, item_information_curve, penalty_path,
};
