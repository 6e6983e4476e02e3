//! Columns that describe the persons: beside their answers, or in a file of their own.

use std::collections::BTreeMap;
use std::path::Path;

use super::cell::{Cell, clean, plain};
use super::decimals::Decimals;
use super::names::{is_id, is_unnamed};
use super::table::{Table, position};
use super::{CsvReader, read_file};
use crate::Result;
use crate::data::builder::Names;
use crate::data::scale::{label_key, number};
use crate::data::{Fact, Responses};

/// The columns that the user has named as facts.
pub fn named(options: &CsvReader, table: &Table) -> Result<Vec<usize>> {
    let column = |name: &String| position(&table.names, name);
    options.facts.iter().map(column).collect()
}

/// These columns in the file's order, with a value for each row.
pub fn read(options: &CsvReader, table: &Table, mut columns: Vec<usize>) -> Result<Vec<Fact>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    columns.sort_unstable();
    columns.dedup();
    let mut found: Vec<(Names, Vec<Option<u32>>)> =
        columns.iter().map(|_| Default::default()).collect();
    table.for_each(|record| {
        for (&column, (values, places)) in columns.iter().zip(&mut found) {
            let cell = &record[column];
            places.push((plain(cell) != Cell::Gap).then(|| values.number(clean(cell))));
        }
        Ok(())
    })?;
    let fact = |(column, (values, places)): (usize, (Names, _))| {
        let decimals = Decimals::new(table, column, &values.names);
        let mut fact = Fact::from_places(table.names[column].clone(), values.names, places);
        fact.numbers = fact
            .values
            .iter()
            .map(|value| decimals.parse(value).ok())
            .collect();
        without_declared(fact, &options.missing)
    };
    Ok(columns.into_iter().zip(found).map(fact).collect())
}

/// Makes gaps of the words that were declared missing. A number has to stand apart too, since the
/// items' code 9 may be somebody's age.
fn without_declared(mut fact: Fact, missing: &[String]) -> Fact {
    if missing.is_empty() {
        return fact;
    }
    let keys: Vec<String> = missing.iter().map(|value| label_key(value)).collect();
    let codes: Vec<f64> = keys.iter().filter_map(|key| number(key)).collect();
    let is_gap = |value: &String| {
        keys.contains(&label_key(value))
            && number(value).is_none_or(|code| fact.is_apart(code, &codes))
    };
    let are_gaps: Vec<bool> = fact.values.iter().map(is_gap).collect();
    for place in &mut fact.places {
        place.take_if(|place| are_gaps[*place as usize]);
    }
    fact
}

/// Adds to responses from a long file the facts that it repeats on each person's rows.
///
/// A column that changes within a person is no fact, and is refused if it was named as one.
pub fn add_repeated(
    options: &CsvReader,
    table: &Table,
    person: usize,
    unasked: Vec<usize>,
    mut responses: Responses,
) -> Result<Responses> {
    let columns = [named(options, table)?, unasked].concat();
    if columns.is_empty() {
        return Ok(responses);
    }
    let ids = responses.ids().unwrap_or_default().to_vec();
    let place_of: BTreeMap<&String, usize> = ids.iter().zip(0..).collect();
    let row_ids = table.column(person)?;
    let persons: Vec<_> = row_ids.iter().map(|id| place_of.get(id).copied()).collect();
    for fact in read(options, table, columns)? {
        match telling_rows(&fact, &persons, ids.len()) {
            Ok(rows) => responses = responses.with_fact(fact.select(rows))?,
            Err(person) if options.facts.iter().any(|name| name == fact.name()) => {
                let id = &ids[person];
                return Err(fact.invalid(format!("has two values for the person {id:?}")));
            }
            Err(_) => {}
        }
    }
    Ok(responses)
}

/// A row with each person's value. Fails with the first person whose rows disagree.
fn telling_rows(
    fact: &Fact,
    persons: &[Option<usize>],
    n_persons: usize,
) -> std::result::Result<Vec<Option<usize>>, usize> {
    let mut rows = vec![None; n_persons];
    for (row, person) in persons.iter().enumerate() {
        if let Some((person, place)) = person.zip(fact.places[row]) {
            let first = *rows[person].get_or_insert(row);
            if fact.places[first] != Some(place) {
                return Err(person);
            }
        }
    }
    Ok(rows)
}

impl CsvReader {
    /// Adds every column of a table about the persons to their responses, as
    /// [facts](Responses::facts).
    ///
    /// Its rows are matched by id if both have ids, and else as they stand. Of the options, the
    /// encoding, the id column and the missing values apply.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or its rows cannot be matched to the persons.
    pub fn join_facts(
        &self,
        mut responses: Responses,
        path: impl AsRef<Path>,
    ) -> Result<Responses> {
        let bytes = read_file(path.as_ref())?;
        let text = self.decode(&bytes)?;
        let table = Table::new(&text, &self.monitor)?;
        let names = &table.names;
        let columns = (0..names.len()).filter(|&column| !is_unnamed(&names[column]));
        let mut facts = read(self, &table, columns.collect())?;
        let holds_ids = |fact: &Fact| match &self.id_column {
            Some(name) => fact.name() == name,
            None => is_id(fact.name()),
        };
        if let Some(at) = facts
            .iter()
            .position(holds_ids)
            .filter(|_| responses.ids().is_some())
        {
            let ids = facts.remove(at);
            return responses.with_facts_by_id(&facts, &ids);
        }
        for fact in facts {
            responses = responses.with_fact(fact)?;
        }
        Ok(responses)
    }
}
