//! The crate's one error type.

use std::path::PathBuf;

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused. Each message names what is at fault, and what to do.
///
/// Rows, lines and traits in messages count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant's fields")]
pub enum Error {
    /// An option is out of range or not finite.
    #[error("{option} must be {expected}, but is {found}")]
    InvalidOption {
        option: &'static str,
        expected: &'static str,
        found: String,
    },

    /// Two inputs disagree about a size.
    #[error("{what}: expected {expected}, found {found}")]
    Shape {
        what: &'static str,
        expected: usize,
        found: usize,
    },

    /// The input is past one of the stated [`limits`](crate::limits).
    #[error("too many {what}: {found}, and the limit is {limit}")]
    TooLarge {
        what: &'static str,
        found: usize,
        limit: usize,
    },

    /// An index, which counts from 0, is past the end.
    #[error("there is no {what} with the index {index}; there are {count}")]
    Index {
        what: &'static str,
        index: usize,
        count: usize,
    },

    /// A call was given an option that it has no use for.
    #[error("`{call}` has no use for {option}; {advice}")]
    UnusedOption {
        call: &'static str,
        option: &'static str,
        advice: &'static str,
    },

    /// There is nothing to work on.
    #[error("there are no {what}")]
    Empty { what: &'static str },

    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        path: PathBuf,
        source: std::io::Error,
    },

    /// The bytes are not text in the encoding that was assumed.
    #[error(
        "the file is not valid {encoding} (line {line}); name its encoding, \
         such as windows-1252 for Excel's plain CSV"
    )]
    Encoding { encoding: &'static str, line: usize },

    /// The first row of a table holds data.
    #[error("line {line} looks like data; the table needs a header row that names its columns")]
    NoHeader { line: usize },

    /// A column of codes has no name.
    #[error("column {position} holds codes but has no name; name it, or choose the items by name")]
    UnnamedColumn { position: usize },

    /// A column could be read in two ways.
    #[error("cannot tell what the column {column:?} is: {reason}")]
    AmbiguousColumn {
        column: String,
        reason: &'static str,
    },

    /// A quoted cell runs to the end of the file.
    #[error("line {line} opens a quote that is never closed")]
    OpenQuote { line: usize },

    /// A stray quote, which a later one closes, would turn rows into the text of one cell.
    #[error(
        "line {line} opens a quote that swallows the rows after it; remove the quote, or close it"
    )]
    StrayQuote { line: usize },

    /// A row is longer or shorter than the header.
    #[error("line {line} has {found} cells, but the header has {expected}")]
    RaggedRow {
        line: usize,
        expected: usize,
        found: usize,
    },

    /// Two items or columns share a name.
    #[error("the name {name:?} is used twice; rename or remove one of the columns")]
    RepeatedName { name: String },

    /// A name matches no item or column.
    #[error("there is no item or column named {name:?}")]
    UnknownItem { name: String },

    /// A cell is neither a valid value nor a gap.
    #[error("{column:?} has the value {value:?} in {place}, which is not {expected}")]
    InvalidCell {
        column: String,
        place: String,
        value: String,
        expected: &'static str,
    },

    /// Answers are words, and their order was not given.
    #[error(
        "{item:?} holds labels such as {label:?}; give its levels in scale order, \
         or exclude it if it is not an item"
    )]
    UnorderedLabels { item: String, label: String },

    /// Long-form data hold the same person and item more than once.
    #[error(
        "{count} (person, item) pairs are repeated, such as person {person:?} and item {item:?}; \
         keep one response for each"
    )]
    RepeatedPairs {
        count: usize,
        person: String,
        item: String,
    },

    /// An item has more categories than the model or the crate allows.
    #[error("{item:?} has more than {limit} different codes; {advice}")]
    TooManyCategories {
        item: String,
        limit: usize,
        advice: &'static str,
    },

    /// A code lies far off its item's scale, as codes for "missing" do.
    #[error(
        "{item:?} has the code {code}, far from its other codes; declare it missing, \
         or call `trust_codes` if it is a real category"
    )]
    StrayCode { item: String, code: i32 },

    /// Codes at the end of a scale whose choosers are not at that end by their other answers.
    #[error(
        "the codes {codes:?} seem to mean \"missing\" in {}: by their other answers, the persons who have them \
         are not at that end of the scale; declare them missing, or declare the scale if they are real",
        crate::notes::some(items)
    )]
    GapCodes { codes: Vec<i32>, items: Vec<String> },

    /// Whole-number weights may count persons, or say how many of a population each stands for.
    #[error(
        "the weights are whole numbers, which could be counts of persons or sampling weights; \
         say which, with `with_counts` or `with_sampling_weights`, or `count_column` or `sampling_weight_column`"
    )]
    AmbiguousWeights,

    /// Items that everyone answered alike, or that nobody answered.
    #[error(
        "these items are constant or unanswered and cannot be fitted: {}; \
         leave them out, or call `drop_constant_items`", items.join(", ")
    )]
    ConstantItems { items: Vec<String> },

    /// One column repeats another, and the two would make a trait of their own.
    #[error("{second:?} is a {} of {first:?}; leave one of them out",
        if *mirrored { "mirror image" } else { "copy" })]
    DuplicateItems {
        first: String,
        second: String,
        mirrored: bool,
    },

    /// A response code is off its item's scale.
    #[error(
        "{item:?} has the code {code}, which is off its scale (it was calibrated with {known:?})"
    )]
    UnknownCode {
        item: String,
        code: i32,
        known: Vec<i32>,
    },

    /// A level of the responses is none of the model's levels, or is several of them.
    #[error(
        "{item:?} has the answer {label:?}, which cannot be matched to one of the model's levels {known:?}; \
         read the file with levels that each list the file's label and the model's, or with `like`"
    )]
    UnknownLabel {
        item: String,
        label: String,
        known: Vec<String>,
    },

    /// A name matches no fact about the persons.
    #[error(
        "the responses have no fact named {name:?} (they have {known:?}); \
         name the column in the reader's `facts`, or add it with `with_fact`"
    )]
    UnknownFact { name: String, known: Vec<String> },

    /// Some persons have no group, or no value of a covariate.
    #[error(
        "{fact:?} is missing for {count} persons, first in row {row}; \
         fill it in, or leave them out with `drop_persons_without`"
    )]
    MissingFact {
        fact: String,
        count: usize,
        row: usize,
    },

    /// A fact cannot serve as the groups or as a covariate.
    #[error("{fact:?} {reason}")]
    InvalidFact { fact: String, reason: String },

    /// A group has too few persons for a mean and a covariance of its own.
    #[error(
        "the group {group:?} has {persons:.0} persons, and needs {least}; \
         join it to another group, or leave it out"
    )]
    SmallGroup {
        group: String,
        persons: f64,
        least: usize,
    },

    /// A term of the regression adds nothing to the groups and the terms before it.
    #[error(
        "the covariate {term:?} follows from the groups and the covariates before it; leave one out"
    )]
    CollinearCovariates { term: String },

    /// Nothing puts two groups on one scale.
    #[error(
        "no item that is equal across groups links {group:?} to {reference:?} on trait {}, \
         so they cannot be put on one scale", index + 1
    )]
    UnlinkedGroups {
        group: String,
        reference: String,
        index: usize,
    },

    /// A group's own version of an item cannot be fitted without a code that it never gave.
    #[error(
        "nobody in the group {group:?} gave {item:?} the code {code}; \
         join that code to its neighbour, leave the item out, or keep it equal across groups"
    )]
    UnusedCategory {
        item: String,
        group: String,
        code: i32,
    },

    /// A call that serves one population got a model with groups or covariates.
    #[error("{call} needs a model of one population; take one with `Parameters::population`")]
    SeveralPopulations { call: &'static str },

    /// A result that belongs to the fitted responses was asked of others.
    #[error(
        "these are not the responses that were fitted, or not with the same weights; fit them first"
    )]
    OtherResponses,

    /// The items cannot determine that many traits.
    #[error("{items} items can determine at most {most} traits, not {traits}")]
    TooManyTraits {
        traits: usize,
        items: usize,
        most: usize,
    },

    /// Different parameters give the same likelihood.
    #[error("the model is not identified: {reason}")]
    Unidentified { reason: String },

    /// Item or trait parameters that describe no model.
    #[error("invalid parameters: {reason}")]
    InvalidParameters { reason: String },

    /// A scoring key is faulty, or is of another test.
    #[error("the key cannot be used: {reason}")]
    InvalidKey { reason: String },

    /// A quadrature grid misses the likelihood by too much.
    #[error(
        "the grid is too coarse for these items: it misses the log-likelihood by {error:.1}; \
         use more points, or an adaptive sampler"
    )]
    GridTooCoarse { error: f64 },

    /// A criterion needs a quantity that this kind of fit does not have.
    #[error("{criterion} needs {needs}")]
    CriterionUnavailable {
        criterion: &'static str,
        needs: &'static str,
    },

    /// An adaptive test got an answer to an item that it was not asking.
    #[error("{item:?} cannot be answered now: {reason}")]
    UnexpectedAnswer { item: String, reason: &'static str },

    /// No test from this bank can meet all of these rules at once.
    #[error("no test can meet these rules together: {}", rules.join("; "))]
    ClashingRules { rules: Vec<String> },

    /// The rules of an adaptive test cannot be used, saved or loaded.
    #[error("invalid rules for an adaptive test: {reason}")]
    InvalidRules { reason: String },

    /// A stored adaptive test would not go on as it was.
    #[error("the stored test does not belong to this bank and these rules: {reason}")]
    ChangedTest { reason: String },

    /// A saved model is damaged, or is not a saved model.
    #[error("cannot load the model: {reason}")]
    InvalidModelFile { reason: String },

    /// A saved model was written by a later release.
    #[error(
        "the model file has format version {found}, and this release reads up to {supported}; upgrade sparse-mirt"
    )]
    NewerFormat { found: u64, supported: u64 },

    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn parameters(reason: impl Into<String>) -> Self {
        Self::InvalidParameters {
            reason: reason.into(),
        }
    }

    pub(crate) fn key(reason: impl Into<String>) -> Self {
        Self::InvalidKey {
            reason: reason.into(),
        }
    }

    pub(crate) fn unidentified(reason: impl Into<String>) -> Self {
        Self::Unidentified {
            reason: reason.into(),
        }
    }

    #[cfg(any(feature = "csv", feature = "serde"))]
    pub(crate) fn io(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

/// Refuses `found` unless `valid`.
pub(crate) fn check_option(
    valid: bool,
    option: &'static str,
    expected: &'static str,
    found: impl std::fmt::Debug,
) -> Result<()> {
    if valid {
        return Ok(());
    }
    Err(Error::InvalidOption {
        option,
        expected,
        found: format!("{found:?}"),
    })
}

pub(crate) fn check_positive(option: &'static str, found: f64) -> Result<()> {
    check_option(
        found > 0.0 && found.is_finite(),
        option,
        "positive and finite",
        found,
    )
}

pub(crate) fn check_strength(found: f64) -> Result<()> {
    check_option(
        found >= 0.0 && found.is_finite(),
        "a penalty's strength",
        "finite and not negative",
        found,
    )
}

pub(crate) fn check_share(option: &'static str, found: f64) -> Result<()> {
    check_option(
        found > 0.0 && found <= 1.0,
        option,
        "above 0 and at most 1",
        found,
    )
}

pub(crate) fn check_shape(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::Shape {
            what,
            expected,
            found,
        })
    }
}

pub(crate) fn check_index(what: &'static str, index: usize, count: usize) -> Result<()> {
    if index < count {
        Ok(())
    } else {
        Err(Error::Index { what, index, count })
    }
}

pub(crate) fn check_limit(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found <= limit {
        Ok(())
    } else {
        Err(Error::TooLarge { what, found, limit })
    }
}

/// Refuses a count of zero, or one past `limit`.
pub(crate) fn check_count(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found == 0 {
        Err(Error::Empty { what })
    } else {
        check_limit(what, found, limit)
    }
}
