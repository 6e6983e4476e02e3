//! Sparse multidimensional item response theory: which item measures which trait?
//!
//! [`explore`] takes a table of answers and a number of traits, and returns loadings with exact
//! zeros. It needs no anchor items, start values or cut-off.
//!
//! ```
//! use sparse_mirt::{explore, simulate::Design};
//!
//! // With your own data: `Responses::from_csv("answers.csv")?`
//! let responses = Design::block(1000, 3).simulate(1)?.responses;
//! let fit = explore(&responses, 3)?;
//! println!("{fit}");
//! let scores = fit.score(&responses)?;
//! assert_eq!(scores.estimates().shape(), (1000, 3));
//! # Ok::<(), sparse_mirt::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read answers | [`Responses`], [`data`] |
//! | Find a structure, or the number of traits | [`explore`], [`cluster`], [`compare_traits`] |
//! | Fit a known structure | [`confirm`], [`Fit::standard_errors`], [`rotation`] |
//! | Choose every part of a fit | [`Estimator`], with [`models`], [`penalties`], [`samplers`], [`optimizers`] and [`selection`] |
//! | Hold a fit against a scoring key, and get reliabilities | [`data::Key`], [`Fit::with_key`], [`scales`] |
//! | Judge a fit | [`diagnostics`], [`Estimator::stability`], [`Parameters::log_likelihood`] |
//! | Compare groups, find biased items, regress on covariates | [`biased_items`], [`groups`] |
//! | Score people | [`scoring`] |
//! | Run adaptive tests, and calibrate new items | [`adaptive`], [`replenishment`] |
//! | Publish and keep results | [`report`], [`Parameters`] |
//! | Run simulation studies | [`simulate`], [`metrics`] |
//!
//! # Indices
//!
//! Items, persons and traits count from 0. An index past the end never panics: an accessor gives
//! `None` or nothing, and a call that can fail gives [`Error::Index`].
//!
//! # Features
//!
//! All are on by default. `csv` reads files, `report` writes pictures, reports and tables, `serde`
//! saves and loads models and adaptive tests as JSON, and `solver` settles the tightest blueprints
//! of adaptive tests. Writing CSV takes both `csv` and `report`.
//!
//! # Speed
//!
//! Build with `--release`, or optimise the dependencies as the README shows. The widest SIMD instructions are chosen at run time, and work is spread
//! over rayon's threads. A seed gives the same bits on any number of threads.

#![forbid(unsafe_code)]

pub mod adaptive;
mod correlations;
pub mod data;
pub mod diagnostics;
mod engine;
mod error;
pub mod estimation;
pub mod groups;
mod kernel;
pub mod limits;
pub mod metrics;
pub mod models;
mod notes;
pub mod optimizers;
pub mod penalties;
mod progress;
pub mod replenishment;
#[cfg(feature = "report")]
pub mod report;
pub mod rotation;
pub mod samplers;
#[cfg(feature = "serde")]
mod saved;
pub mod scales;
pub mod scoring;
mod search;
pub mod selection;
pub mod simulate;
mod table;
mod text;

pub use data::Responses;
pub use error::{Error, Result};
pub use estimation::{Estimator, Fit, cluster, compare_traits, confirm, explore};
pub use groups::biased_items;
pub use models::Parameters;
pub use notes::Note;
pub use progress::Progress;
pub use table::Table;
pub use {nalgebra, rand};

/// Runs the code in the README and the manual as doc tests.
#[cfg(all(doctest, feature = "csv", feature = "report", feature = "serde"))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/tutorial.md")]
    struct Tutorial;
    #[doc = include_str!("../docs/extending.md")]
    struct Extending;
    #[doc = include_str!("../docs/groups.md")]
    struct Groups;
    #[doc = include_str!("../docs/adaptive.md")]
    struct Adaptive;
}
