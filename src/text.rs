//! Shared pieces of the printed tables.

use std::fmt;

use crate::{Note, Table};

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

/// A row for each term of a regression. Its units may be any, so each value gets three digits.
pub fn regression_table(
    title: &str,
    traits: &[String],
    terms: &[String],
    rows: impl Iterator<Item = Vec<f64>>,
) -> Table {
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
    Table::of_figures(
        [&[title.to_owned()], traits].concat(),
        terms.iter().zip(rows).map(row).collect(),
        1,
    )
}

/// A count with its noun, such as "1 item" or "3 items".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A value's `Debug` form as words: `ElasticNet { alpha: 0.5 }` is "elastic net (alpha 0.5)".
pub fn in_words(debug: &str) -> String {
    let (name, fields) = debug.split_once(['{', '(']).unwrap_or((debug, ""));
    let mut words = String::new();
    for letter in name.trim().chars() {
        if letter.is_uppercase() && !words.is_empty() {
            words.push(' ');
        }
        words.extend(letter.to_lowercase());
    }
    let words = words.replace("l1", "lasso").replace("mcp", "MCP");
    let numbers: Vec<String> = fields
        .trim_end_matches(['}', ')'])
        .split(',')
        .filter_map(|field| {
            let (name, value) = field.split_once(':')?;
            let value: f64 = value.trim().parse().ok()?;
            Some(format!("{} {value}", name.trim().replace('_', " ")))
        })
        .collect();
    if numbers.is_empty() {
        words
    } else {
        format!("{words} ({})", numbers.join(", "))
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
