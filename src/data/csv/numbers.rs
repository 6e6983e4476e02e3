//! Tables of plain numbers: trait values, and loading patterns.

use std::collections::BTreeMap;
use std::path::Path;

use nalgebra::DMatrix;

use super::cell::{Cell, clean, plain};
use super::decimals::Decimals;
use super::layout::filled;
use super::names::{is_id, is_unnamed, simplified};
use super::table::Table;
use super::{CsvReader, read_file};
use crate::data::scale::number;
use crate::error::{check_count, check_limit, check_shape};
use crate::{Error, Responses, Result, limits};

/// A table of numbers with a column for each trait, such as persons' trait values or a 0/1 pattern.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NumberTable {
    /// The names of the columns of `values`.
    pub columns: Vec<String>,
    /// The names of the rows, if a column holds ids or item names.
    pub row_names: Option<Vec<String>>,
    /// The numbers.
    pub values: DMatrix<f64>,
}

impl NumberTable {
    /// A row for each person of `responses`: matched by id if both have ids, and else as they
    /// stand.
    ///
    /// A person with no answers needs no row, and gets zeros.
    ///
    /// # Errors
    ///
    /// If the table's rows cannot be matched to the persons.
    pub fn rows_for(&self, responses: &Responses) -> Result<DMatrix<f64>> {
        let Some((names, ids)) = self
            .row_names
            .as_ref()
            .zip(responses.ids())
            .filter(|(names, ids)| names != ids)
        else {
            check_shape(
                "rows of numbers, one for each person",
                responses.n_persons(),
                self.values.nrows(),
            )?;
            return Ok(self.values.clone());
        };
        let mut row_of = BTreeMap::new();
        let invalid = |id: &String, expected| Error::InvalidCell {
            column: "id".to_owned(),
            place: "the files".to_owned(),
            value: id.clone(),
            expected,
        };
        for (row, name) in names.iter().enumerate() {
            row_of
                .insert(name, row)
                .map_or(Ok(()), |_| Err(invalid(name, "unique")))?;
        }
        let mut rows = DMatrix::zeros(ids.len(), self.values.ncols());
        for (person, id) in ids.iter().enumerate() {
            match row_of.get(id) {
                Some(&row) => rows.set_row(person, &self.values.row(row)),
                None if responses.row(person).is_empty() => {}
                None => return Err(invalid(id, "in the table of numbers")),
            }
        }
        Ok(rows)
    }
}

impl CsvReader {
    /// Reads a table of numbers with no gaps. Of the options, only the encoding applies.
    ///
    /// Of a file that `report::scores_csv` wrote, it takes the traits' columns
    /// and the persons who have a score.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a cell is no number.
    pub fn read_numbers(&self, path: impl AsRef<Path>) -> Result<NumberTable> {
        let bytes = read_file(path.as_ref())?;
        let text = self.decode(&bytes)?;
        let table = Table::new(&text, &self.monitor)?;
        let names = &table.names;
        let scores = score_columns(names);
        let is_scores = scores.is_some();
        let (label, columns) = match scores {
            Some(columns) => (Some(0), columns),
            None => label_and_columns(&table)?,
        };
        check_count("columns of numbers", columns.len(), limits::TRAITS)?;
        let decimals = |&column: &usize| Ok(Decimals::new(&table, column, &table.column(column)?));
        let decimals = columns.iter().map(decimals).collect::<Result<Vec<_>>>()?;

        let (mut values, mut row_names) = (Vec::new(), Vec::new());
        table.for_each(|record| {
            if filled(record) == 0 || (is_scores && clean(&record[columns[0]]).is_empty()) {
                return Ok(());
            }
            row_names.extend(label.map(|column| clean(&record[column]).to_owned()));
            for column in &decimals {
                values.push(column.read(&table, record)?);
            }
            Ok(())
        })?;
        // R and pandas number the rows of a table that has no row names.
        let numbered = label.is_some_and(|column| is_unnamed(&names[column]))
            && row_names.iter().all(|name| number(name).is_some());
        Ok(NumberTable {
            values: DMatrix::from_row_slice(values.len() / columns.len(), columns.len(), &values),
            columns: columns
                .into_iter()
                .map(|column| names[column].clone())
                .collect(),
            row_names: (label.is_some() && !numbered).then_some(row_names),
        })
    }
}

/// The traits' columns of a table that has an id, the traits, their standard errors, and perhaps a
/// status.
fn score_columns(names: &[String]) -> Option<Vec<usize>> {
    let is_error_of = |name: &String, k: usize| {
        *name == format!("SE{k}") || name.strip_prefix("SE_") == names.get(k).map(String::as_str)
    };
    let first_error = (2..names.len()).find(|&at| is_error_of(&names[at], 1))?;
    let has_error = |k: usize| {
        names
            .get(first_error + k - 1)
            .is_some_and(|name| is_error_of(name, k))
    };
    (is_id(&names[0]) && (1..first_error).all(has_error)).then(|| (1..first_error).collect())
}

/// The column that names the rows, if there is one, and the columns of numbers.
fn label_and_columns(table: &Table) -> Result<(Option<usize>, Vec<usize>)> {
    let names = &table.names;
    let worded = table
        .column(0)?
        .iter()
        .all(|cell| cell.is_empty() || plain(cell) == Cell::Text);
    let is_label = |column: &usize| {
        let name = &names[*column];
        is_id(name) || simplified(name) == "item" || (*column == 0 && (worded || is_unnamed(name)))
    };
    let mut columns = Vec::new();
    for column in (0..names.len()).filter(|column| !is_label(column)) {
        if !(names[column].is_empty() && table.column(column)?.iter().all(String::is_empty)) {
            columns.push(column);
        }
        check_limit("traits", columns.len(), limits::TRAITS)?;
    }
    Ok(((0..names.len()).rfind(is_label), columns))
}
