//! Validated responses, and the ways to make them.
//!
//! ```
//! use sparse_mirt::Responses;
//!
//! let rows = [[Some(1), Some(5)], [Some(2), None], [Some(4), Some(3)]];
//! let responses = Responses::from_rows(rows)?.with_names(["calm", "bold"])?;
//! assert_eq!(responses.items()[0].codes(), [1, 2, 4]);
//! assert_eq!(responses.code(1, 1), None);
//! println!("{}", responses.summary());
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod background;
mod booklets;
mod builder;
mod checks;
#[cfg(feature = "csv")]
mod csv;
mod facts;
mod fingerprint;
mod gap_codes;
mod items;
mod key;
mod matching;
mod predictors;
mod responses;
mod scale;
mod subsets;
mod summary;
mod versions;
mod weights;

#[cfg(feature = "csv")]
pub use self::csv::{Columns, CsvReader, NumberTable};
pub(crate) use background::{Background, Census};
pub(crate) use builder::Builder;
pub use facts::Fact;
pub(crate) use fingerprint::Fingerprint;
pub use items::Item;
pub(crate) use items::{Catalogue, default_names, standard_scores};
pub use key::{Key, Sign};
pub(crate) use matching::Match;
pub use predictors::Covariate;
pub(crate) use predictors::{Coding, Predictor, Predictors};
pub use responses::Responses;
pub(crate) use scale::Scale;
pub use summary::Summary;
pub(crate) use versions::{Version, Versions};
