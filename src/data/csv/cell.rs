//! What one cell's text means.

use crate::error::check_option;
use crate::{Note, Result};

const GAPS: [&str; 10] = ["", "na", "n/a", "nan", ".", "#null!", "#n/a", "null", "<na>", "n.a."];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Gap,
    Code(i32),
    /// A number that is no code: a fraction, a huge number, or one outside the given levels.
    Number,
    Text,
}

/// A cell without the spaces around it, or the quotes that a space before them hid from the parser.
pub fn clean(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    text.strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'))
        .filter(|inside| !inside.contains('"'))
        .unwrap_or(text)
}

/// A finite number, with a decimal point or comma.
pub fn number(text: &str) -> Option<f64> {
    let respelled = || text.replace(',', ".").replace('\u{2212}', "-").parse();
    text.parse().or_else(|_| respelled()).ok().filter(|value: &f64| value.is_finite())
}

/// The meaning of a cleaned cell, before any option applies.
pub fn plain(text: &str) -> Cell {
    if GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text)) {
        return Cell::Gap;
    }
    match number(text) {
        Some(value) if f64::from(value as i32) == value => Cell::Code(value as i32),
        Some(_) => Cell::Number,
        None => Cell::Text,
    }
}

/// A value in the form in which it is compared: `3.0` equals `3`, and `Agree` equals `agree`.
fn key(text: &str) -> String {
    number(text).map_or_else(|| text.to_lowercase(), |value| value.to_string())
}

/// Applies the declared missing values and levels.
#[derive(Debug)]
pub struct Coder {
    /// Declared values, each with its code, or `None` for "missing".
    declared: Vec<(String, Option<i32>)>,
    has_levels: bool,
    /// The meaning of each single digit, which is nearly every cell of a large file.
    digits: [Option<Cell>; 10],
    declared_gaps: usize,
}

impl Coder {
    pub fn new(missing: &[String], levels: &[Vec<String>]) -> Result<Self> {
        let gaps = missing.iter().map(|value| (key(clean(value)), None));
        let labels = levels
            .iter()
            .zip(1..)
            .flat_map(|(level, code)| level.iter().map(move |label| (key(clean(label)), Some(code))));
        let declared: Vec<_> = gaps.chain(labels).collect();
        for (value, code) in &declared {
            let agreed = declared.iter().all(|other| other.0 != *value || other.1 == *code);
            check_option(agreed, "a level's label", "listed for one level only, and not as missing", value)?;
        }
        let mut coder =
            Self { declared, has_levels: !levels.is_empty(), digits: [None; 10], declared_gaps: 0 };
        coder.digits = std::array::from_fn(|digit| {
            Some(coder.meaning(&digit.to_string()).0).filter(|&cell| cell != Cell::Gap)
        });
        Ok(coder)
    }

    /// Reads a cell, and counts it if it is declared missing.
    #[inline]
    pub fn read(&mut self, text: &str) -> Cell {
        if let &[digit @ b'0'..=b'9'] = text.as_bytes()
            && let Some(cell) = self.digits[usize::from(digit - b'0')]
        {
            return cell;
        }
        let (cell, declared) = self.meaning(text);
        self.declared_gaps += usize::from(declared && cell == Cell::Gap);
        cell
    }

    /// A cell's meaning, and whether an option gave it.
    pub fn meaning(&self, text: &str) -> (Cell, bool) {
        let text = clean(text);
        if !self.declared.is_empty() && !text.is_empty() {
            let key = key(text);
            if let Some((_, code)) = self.declared.iter().find(|(value, _)| *value == key) {
                return (code.map_or(Cell::Gap, Cell::Code), true);
            }
        }
        match plain(text) {
            Cell::Code(_) if self.has_levels => (Cell::Number, false),
            cell => (cell, false),
        }
    }

    /// What a cell of an item has to be.
    pub fn expected(&self) -> &'static str {
        if self.has_levels {
            "one of the given levels; add it to them, or declare it missing"
        } else {
            "a whole number; correct it, declare it missing, or choose the items by name"
        }
    }

    pub fn has_levels(&self) -> bool {
        self.has_levels
    }

    pub fn notes(&self, levels: &[Vec<String>]) -> impl Iterator<Item = Note> {
        let gaps = (self.declared_gaps > 0).then_some(Note::DeclaredMissing { cells: self.declared_gaps });
        let recoded = self
            .has_levels
            .then(|| Note::Recoded { levels: levels.iter().map(|level| level.join(" = ")).collect() });
        gaps.into_iter().chain(recoded)
    }
}
