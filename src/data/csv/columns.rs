//! Ways to name several columns at once.

use std::fmt;

use super::table::position;
use crate::{Error, Result};

/// Some columns of a wide file, or some items of a long one. A plain string is one column's name.
///
/// ```
/// use sparse_mirt::data::{Columns, CsvReader};
///
/// let file = "Q1,Q1_time,Q2,Q2_time,R1,R2\nNo,12,Yes,7,1,5\nYes,3,Yes,9,2,4\n";
/// let responses = CsvReader::new()
///     .exclude([Columns::suffix("_time")])
///     .levels_for(["Q1", "Q2"], [["No"], ["Yes"]])
///     .scale_for([Columns::range("R1", "R2")], 1..=5)
///     .read_bytes(file.as_bytes())?;
/// assert_eq!(responses.answers(0).collect::<Vec<_>>(), [(0, 1), (1, 2), (2, 1), (3, 5)]);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns(Rule);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rule {
    Name(String),
    Prefix(String),
    Suffix(String),
    Range(String, String),
}

impl Columns {
    /// Those whose names start so.
    pub fn prefix(prefix: impl Into<String>) -> Self {
        Self(Rule::Prefix(prefix.into()))
    }

    /// Those whose names end so.
    pub fn suffix(suffix: impl Into<String>) -> Self {
        Self(Rule::Suffix(suffix.into()))
    }

    /// These two, and all that stand between them in the file.
    pub fn range(first: impl Into<String>, last: impl Into<String>) -> Self {
        Self(Rule::Range(first.into(), last.into()))
    }

    /// Whether this is one column, by its name.
    pub(super) fn is_name(&self) -> bool {
        matches!(self.0, Rule::Name(_))
    }

    /// Their places among `names`. There has to be at least one.
    pub(super) fn positions(&self, names: &[String]) -> Result<Vec<usize>> {
        let matching =
            |fits: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| fits(&names[at])).collect();
        let found: Vec<usize> = match &self.0 {
            Rule::Name(name) => matching(&|known| known == name.trim()),
            Rule::Prefix(prefix) => matching(&|known| known.starts_with(prefix)),
            Rule::Suffix(suffix) => matching(&|known| known.ends_with(suffix)),
            Rule::Range(first, last) => {
                let (first, last) = (position(names, first)?, position(names, last)?);
                (first.min(last)..=first.max(last)).collect()
            }
        };
        if found.is_empty() {
            Err(Error::UnknownItem {
                name: self.to_string(),
            })
        } else {
            Ok(found)
        }
    }
}

impl From<&str> for Columns {
    fn from(name: &str) -> Self {
        Self(Rule::Name(name.to_owned()))
    }
}

impl From<&String> for Columns {
    fn from(name: &String) -> Self {
        Self(Rule::Name(name.clone()))
    }
}

impl From<String> for Columns {
    fn from(name: String) -> Self {
        Self(Rule::Name(name))
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Rule::Name(name) => write!(f, "{name}"),
            Rule::Prefix(prefix) => write!(f, "{prefix}*"),
            Rule::Suffix(suffix) => write!(f, "*{suffix}"),
            Rule::Range(first, last) => write!(f, "{first}..{last}"),
        }
    }
}
