//! Shared pieces of the printed tables.

use std::fmt;

use crate::Note;

/// A name on one line, with nothing in it that a terminal would act on.
pub fn one_line(name: &str) -> String {
    name.replace(char::is_control, " ")
}

/// The width of a column of names. A very long name overflows, so that it does not widen every row.
pub fn name_width<'a>(names: impl IntoIterator<Item = &'a str>) -> usize {
    names.into_iter().map(|name| name.chars().count()).fold(4, usize::max).min(40)
}

/// A loading in a column seven wide, with a dot for an exact zero.
pub fn loading(value: f64) -> String {
    if value == 0.0 { format!("{:>7}", ".") } else { format!("{value:7.2}") }
}

/// The heading of each trait's column, seven wide.
pub fn trait_headings(traits: usize) -> String {
    (1..=traits).map(|k| format!("{:>7}", format!("T{k}"))).collect()
}

pub fn write_notes(f: &mut fmt::Formatter<'_>, notes: &[Note]) -> fmt::Result {
    notes.iter().try_for_each(|note| writeln!(f, "Note: {}", one_line(&note.to_string())))
}
