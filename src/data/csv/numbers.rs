//! Tables of plain numbers: trait values, and loading patterns.

use std::collections::BTreeMap;
use std::path::Path;

use nalgebra::DMatrix;

use super::cell::{Cell, clean, number, plain};
use super::table::{Table, is_id_name, is_unnamed, simplified};
use super::{CsvReader, read_file};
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
    /// A row for each person of `responses`: matched by id if both have ids, and else as they stand.
    pub fn rows_for(&self, responses: &Responses) -> Result<DMatrix<f64>> {
        let Some((names, ids)) =
            self.row_names.as_ref().zip(responses.ids()).filter(|(names, ids)| names != ids)
        else {
            check_shape("rows of numbers, one for each person", responses.n_persons(), self.values.nrows())?;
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
            row_of.insert(name, row).map_or(Ok(()), |_| Err(invalid(name, "unique")))?;
        }
        let rows = ids
            .iter()
            .map(|id| row_of.get(id).copied().ok_or_else(|| invalid(id, "in the table of numbers")));
        Ok(self.values.select_rows(&rows.collect::<Result<Vec<_>>>()?))
    }
}

impl CsvReader {
    /// Reads a table of numbers with no gaps. Of the options, only the encoding applies.
    pub fn read_numbers(&self, path: impl AsRef<Path>) -> Result<NumberTable> {
        let bytes = read_file(path.as_ref())?;
        let text = self.decode(&bytes)?;
        let table = Table::new(&text, &self.monitor)?;
        let names = &table.names;
        let blank = |column| Ok::<_, Error>(table.column(column)?.iter().all(String::is_empty));
        let worded = table.column(0)?.iter().all(|cell| cell.is_empty() || plain(cell) == Cell::Text);
        let is_label = |column: &usize| {
            let name = &names[*column];
            is_id_name(name) || simplified(name) == "item" || (*column == 0 && (worded || is_unnamed(name)))
        };
        let label = (0..names.len()).rfind(is_label);
        let mut columns = Vec::new();
        for column in (0..names.len()).filter(|column| !is_label(column)) {
            if !(names[column].is_empty() && blank(column)?) {
                columns.push(column);
            }
            check_limit("traits", columns.len(), limits::TRAITS)?;
        }
        check_count("columns of numbers", columns.len(), limits::TRAITS)?;

        let (mut values, mut row_names) = (Vec::new(), Vec::new());
        table.for_each(|record| {
            if record.iter().all(|cell| clean(cell).is_empty()) {
                return Ok(());
            }
            row_names.extend(label.map(|column| clean(&record[column]).to_owned()));
            for &column in &columns {
                let invalid = || table.invalid(record, column, &names[column], "a number");
                values.push(number(clean(&record[column])).ok_or_else(invalid)?);
            }
            Ok(())
        })?;
        // R and pandas number the rows of a table that has no row names.
        let numbered = label.is_some_and(|column| is_unnamed(&names[column]))
            && row_names.iter().all(|name| number(name).is_some());
        Ok(NumberTable {
            values: DMatrix::from_row_slice(values.len() / columns.len(), columns.len(), &values),
            columns: columns.into_iter().map(|column| names[column].clone()).collect(),
            row_names: (label.is_some() && !numbered).then_some(row_names),
        })
    }
}
