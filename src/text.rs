//! Shared pieces of the printed tables.

use std::fmt;

use crate::Note;

/// A name on one line, with nothing in it that a terminal would act on.
pub fn one_line(name: &str) -> String {
    name.replace(char::is_control, " ")
}

/// The width of a column of names. A very long name overflows, so that it does not widen every row.
pub fn name_width<'a>(names: impl IntoIterator<Item = &'a str>) -> usize {
    names
        .into_iter()
        .map(|name| name.chars().count())
        .fold(4, usize::max)
        .min(40)
}

/// The names of traits that have none of their own.
pub fn numbered_traits(traits: usize) -> Vec<String> {
    (1..=traits).map(|k| format!("T{k}")).collect()
}

/// A column for each trait, as wide as its name needs.
#[derive(Debug)]
pub struct TraitColumns(Vec<String>);

impl TraitColumns {
    const NARROWEST: usize = 7;

    pub fn new(names: &[String]) -> Self {
        Self(
            names
                .iter()
                .map(|name| format!(" {:>1$}", one_line(name), Self::NARROWEST - 1))
                .collect(),
        )
    }

    pub fn headings(&self) -> String {
        self.0.concat()
    }

    /// Values with two decimals, and a dot for an exact zero.
    pub fn row(&self, values: impl Iterator<Item = f64>) -> String {
        self.row_with(values, 2)
    }

    /// Any values past the last trait get narrow columns.
    pub fn row_with(&self, values: impl Iterator<Item = f64>, decimals: usize) -> String {
        let widths = self
            .0
            .iter()
            .map(|heading| heading.chars().count())
            .chain(std::iter::repeat(Self::NARROWEST));
        let cell = |(value, width): (f64, usize)| {
            if value == 0.0 {
                format!("{:>width$}", ".")
            } else {
                format!("{value:width$.decimals$}")
            }
        };
        values.zip(widths).map(cell).collect()
    }

    /// A blank line, and then a table with a row for each name. With no names it is left out.
    pub fn write_table(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        names: &[String],
        rows: impl Iterator<Item = Vec<f64>>,
        decimals: usize,
    ) -> fmt::Result {
        if names.is_empty() {
            return Ok(());
        }
        let width = name_width(names.iter().map(String::as_str).chain([title]));
        writeln!(f, "\n{:width$}{}", one_line(title), self.headings())?;
        for (name, row) in names.iter().zip(rows) {
            writeln!(
                f,
                "{:width$}{}",
                one_line(name),
                self.row_with(row.into_iter(), decimals)
            )?;
        }
        Ok(())
    }
}

/// Cells of text under their headings, for a terminal or a page.
#[derive(Clone, Debug)]
pub struct TextTable {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The first columns hold names, and the rest numbers.
    pub name_columns: usize,
}

impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = || [&self.headings].into_iter().chain(&self.rows);
        let width = |column: usize| name_width(lines().map(|cells| &cells[column][..]));
        let widths: Vec<usize> = (0..self.headings.len()).map(width).collect();
        for cells in lines() {
            let padded = |(column, cell): (usize, &String)| {
                let (cell, width) = (one_line(cell), widths[column]);
                if column < self.name_columns {
                    format!("{cell:width$}")
                } else {
                    format!("{cell:>width$}")
                }
            };
            let cells: Vec<String> = cells.iter().enumerate().map(padded).collect();
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// A row for each term of a regression. Its units may be any, so each value gets three digits.
pub fn regression_table(
    title: &str,
    traits: &[String],
    terms: &[String],
    rows: impl Iterator<Item = Vec<f64>>,
) -> TextTable {
    let digits = |value: f64| match value.abs() {
        size if (1e-4..1e4).contains(&size) => {
            format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize)
        }
        _ => format!("{value:.2e}"),
    };
    let row = |(term, values): (&String, Vec<f64>)| {
        [term.clone()]
            .into_iter()
            .chain(values.into_iter().map(digits))
            .collect()
    };
    TextTable {
        headings: [&[title.to_owned()], traits].concat(),
        rows: terms.iter().zip(rows).map(row).collect(),
        name_columns: 1,
    }
}

pub fn write_notes(
    f: &mut fmt::Formatter<'_>,
    notes: &[Note],
    trait_names: &[String],
) -> fmt::Result {
    notes
        .iter()
        .try_for_each(|note| writeln!(f, "Note: {}", one_line(&note.with_names(trait_names))))
}
