//! What the user has said about an item's possible answers.

use std::ops::RangeInclusive;
use std::sync::Arc;

/// An item's scale, which may hold codes that nobody chose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    not(any(feature = "csv", feature = "serde")),
    allow(dead_code, reason = "only files state scales")
)]
pub(crate) enum Scale {
    /// Only the answers themselves tell.
    #[default]
    Unstated,
    Codes(RangeInclusive<i32>),
    /// The labels of each level. The levels have the codes 1, 2 and so on.
    Levels(Arc<[Vec<String>]>),
}

impl Scale {
    /// Every code of a stated scale.
    pub fn codes(&self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::Unstated => None,
            Self::Codes(codes) => Some(codes.clone()),
            Self::Levels(levels) => Some(1..=levels.len() as i32),
        }
    }

    pub fn levels(&self) -> Option<&[Vec<String>]> {
        match self {
            Self::Levels(levels) => Some(levels),
            _ => None,
        }
    }

    /// The code of the level with this label.
    pub fn code_of(&self, label: &str) -> Option<i32> {
        let wanted = label_key(label);
        let has_label = |level: &Vec<String>| level.iter().any(|known| label_key(known) == wanted);
        Some(self.levels()?.iter().position(has_label)? as i32 + 1)
    }

    /// Whether some labels are numbers.
    #[cfg(feature = "csv")]
    pub fn has_numeric_labels(&self) -> bool {
        self.levels()
            .unwrap_or_default()
            .iter()
            .flatten()
            .any(|label| number(label.trim()).is_some())
    }
}

/// A finite number, with a decimal point or comma.
pub(super) fn number(text: &str) -> Option<f64> {
    let respelled = || text.replace(',', ".").replace('\u{2212}', "-").parse();
    text.parse()
        .or_else(|_| respelled())
        .ok()
        .filter(|value: &f64| value.is_finite())
}

/// A label in the form in which it is compared: `3.0` equals `3`, and `Agree` equals `agree`.
pub(super) fn label_key(label: &str) -> String {
    let label = label.trim();
    number(label).map_or_else(|| label.to_lowercase(), |value| value.to_string())
}
