//! What one cell's text means.

use crate::Result;
use crate::data::Scale;
use crate::data::scale::{label_key, number};
use crate::error::check_option;

const GAPS: [&str; 12] = [
    "", "na", "n/a", "nan", ".", "-", "\u{2013}", "#null!", "#n/a", "null", "<na>", "n.a.",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Gap,
    Code(i32),
    /// A number that is no code: a fraction, a huge number, or one off the stated scale.
    Number,
    Text,
}

/// A cell without the spaces around it, or the quotes that a space before them hid from the parser.
#[inline]
pub fn clean(text: &str) -> &str {
    let ends = [text.bytes().next(), text.bytes().next_back()];
    if ends.iter().flatten().all(u8::is_ascii_alphanumeric) {
        return text;
    }
    let text =
        text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    text.strip_circumfix('"', '"')
        .filter(|inside| !inside.contains('"'))
        .unwrap_or(text)
}

/// The meaning of a cell, before any option applies.
pub fn plain(text: &str) -> Cell {
    let text = clean(text);
    if GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text)) {
        return Cell::Gap;
    }
    match number(text) {
        Some(value) if f64::from(value as i32) == value => Cell::Code(value as i32),
        Some(_) => Cell::Number,
        None => Cell::Text,
    }
}

/// Applies the declared missing values, and one scale.
#[derive(Debug)]
pub struct Coder {
    pub scale: Scale,
    /// The cells read so far that were declared missing.
    pub declared_gaps: usize,
    /// Declared values, each with its code, or `None` for "missing".
    declared: Vec<(String, Option<i32>)>,
    /// The meaning of each single digit, which is nearly every cell of a large file.
    digits: [Option<Cell>; 10],
}

impl Coder {
    pub fn new(missing: &[String], scale: Scale) -> Result<Self> {
        let codes = scale.codes();
        check_option(
            codes.as_ref().is_none_or(|codes| !codes.is_empty()),
            "a scale",
            "a rising range",
            codes,
        )?;
        let mut declared: Vec<_> = missing
            .iter()
            .map(|value| (label_key(clean(value)), None))
            .collect();
        for (level, code) in scale.levels().unwrap_or_default().iter().zip(1..) {
            declared.extend(
                level
                    .iter()
                    .map(|label| (label_key(clean(label)), Some(code))),
            );
        }
        for (value, code) in &declared {
            let agreed = declared
                .iter()
                .all(|other| other.0 != *value || other.1 == *code);
            check_option(
                agreed,
                "a level's label",
                "listed for one level only, and not as missing",
                value,
            )?;
        }
        let mut coder = Self {
            scale,
            declared_gaps: 0,
            declared,
            digits: [None; 10],
        };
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
            let key = label_key(text);
            if let Some((_, code)) = self.declared.iter().find(|(value, _)| *value == key) {
                return (code.map_or(Cell::Gap, Cell::Code), true);
            }
        }
        let cell = match (plain(text), &self.scale) {
            (Cell::Code(_), Scale::Levels(_)) => Cell::Number,
            (Cell::Code(code), Scale::Codes(codes)) if !codes.contains(&code) => Cell::Number,
            (cell, _) => cell,
        };
        (cell, false)
    }

    /// What a cell of an item has to be.
    pub fn expected(&self) -> &'static str {
        match self.scale {
            Scale::Unstated => {
                "a whole number; declare it missing, give the item levels, or exclude the column"
            }
            Scale::Codes(_) => {
                "on the declared scale; declare it missing, give the item its own scale, or exclude it"
            }
            Scale::Levels(_) => {
                "one of the given levels; add it, declare it missing, or give the item its own levels"
            }
        }
    }
}
