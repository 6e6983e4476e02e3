//! A table of results, for a terminal, a page or a paper.

use std::fmt;

use crate::text::one_line;

/// Of a printed column. A longer cell overflows, so that it does not widen every row.
const NARROWEST: usize = 5;
const WIDEST: usize = 80;

/// A table of results, rounded for reading. It prints as plain text.
///
/// With the feature `report` it also has `to_markdown`, `to_latex` and `to_html`, and with `csv`
/// besides, `to_csv`. Names and wording stay text in all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub(crate) title: String,
    /// What a reader needs to know about the columns.
    pub(crate) note: String,
    pub(crate) headings: Vec<String>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Empty,
    Text(String),
    /// A number that is already rounded.
    Figure(String),
    /// A standardised loading with any standard error. An exact zero is not shown.
    Loading(f64, Option<f64>),
}

/// A rounded number. What rounds to zero has no sign.
pub(crate) fn rounded(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    match text.strip_prefix('-') {
        Some(size) if size.parse() == Ok(0.0) => size.to_owned(),
        _ => text,
    }
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        match text.into() {
            text if text.is_empty() => Self::Empty,
            text => Self::Text(text),
        }
    }

    pub fn number(value: impl Into<Option<f64>>, decimals: usize) -> Self {
        let finite = value.into().filter(|value| value.is_finite());
        finite.map_or(Self::Empty, |value| Self::Figure(rounded(value, decimals)))
    }

    #[cfg(feature = "report")]
    pub fn whole(value: impl ToString) -> Self {
        Self::Figure(value.to_string())
    }

    pub fn shown(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Loading(value, _) if *value == 0.0 => String::new(),
            Self::Text(text) | Self::Figure(text) => one_line(text),
            Self::Loading(value, None) => rounded(*value, 2),
            Self::Loading(value, Some(error)) => {
                let decimals = if (f64::MIN_POSITIVE..0.005).contains(error) {
                    3
                } else {
                    2
                };
                format!("{} ({error:.decimals$})", rounded(*value, 2))
            }
        }
    }
}

impl Table {
    pub(crate) fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            note: note.into(),
            ..Self::default()
        }
    }

    /// From rows that start with `names` cells of text, and go on with rounded numbers.
    pub(crate) fn of_figures(headings: Vec<String>, rows: Vec<Vec<String>>, names: usize) -> Self {
        let cell = |(column, text)| {
            if column < names {
                Cell::Text(text)
            } else {
                Cell::Figure(text)
            }
        };
        let row = |cells: Vec<String>| cells.into_iter().enumerate().map(cell).collect();
        Self {
            headings,
            rows: rows.into_iter().map(row).collect(),
            ..Self::default()
        }
    }

    /// Adds a column, unless all of its cells are empty. A short one ends in empty cells.
    pub(crate) fn add_column(
        &mut self,
        heading: impl Into<String>,
        cells: impl IntoIterator<Item = Cell>,
    ) {
        let cells: Vec<Cell> = cells.into_iter().collect();
        if cells.iter().all(|cell| *cell == Cell::Empty) {
            return;
        }
        let height = self.rows.len().max(cells.len());
        self.rows
            .resize(height, vec![Cell::Empty; self.headings.len()]);
        self.headings.push(heading.into());
        let mut cells = cells.into_iter();
        for row in &mut self.rows {
            row.push(cells.next().unwrap_or(Cell::Empty));
        }
    }

    pub(crate) fn add_numbers(
        &mut self,
        heading: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<Option<f64>>>,
        decimals: usize,
    ) {
        self.add_column(
            heading,
            values
                .into_iter()
                .map(|value| Cell::number(value, decimals)),
        );
    }

    /// What the table shows, as for a caption.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// For each column, whether it holds text and so is aligned on the left.
    pub(crate) fn text_columns(&self) -> Vec<bool> {
        let is_text = |column: usize| {
            let mut cells = self.rows.iter().map(|row| &row[column]);
            cells.any(|cell| matches!(cell, Cell::Text(_)))
        };
        (0..self.headings.len()).map(is_text).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |cell: &Cell| match cell {
            Cell::Loading(value, _) if *value == 0.0 => ".".to_owned(),
            cell => cell.shown(),
        };
        let mut lines: Vec<Vec<String>> =
            vec![self.headings.iter().map(|text| one_line(text)).collect()];
        lines.extend(self.rows.iter().map(|row| row.iter().map(shown).collect()));
        let width = |column: usize| {
            let lengths = lines.iter().map(|cells| cells[column].chars().count());
            lengths.fold(NARROWEST, usize::max).min(WIDEST)
        };
        let widths: Vec<usize> = (0..self.headings.len()).map(width).collect();
        let is_text = self.text_columns();

        if !self.title.is_empty() {
            writeln!(f, "{}", one_line(&self.title))?;
        }
        for cells in &lines {
            let padded = |(column, cell): (usize, &String)| match widths[column] {
                width if is_text[column] => format!("{cell:width$}"),
                width => format!("{cell:>width$}"),
            };
            let cells: Vec<String> = cells.iter().enumerate().map(padded).collect();
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}
