//! Long form: a row for each answer.

use super::CsvReader;
use super::cell::{Cell, Coder, clean};
use super::table::{Table, is_id_name, is_unnamed, position, simplified};
use crate::data::Responses;
use crate::data::builder::Triples;
use crate::error::check_option;
use crate::{Error, Note, Result};

const ITEM_NAMES: [&str; 6] = ["item", "itemid", "itemname", "question", "questionid", "variable"];
const RESPONSE_NAMES: [&str; 6] = ["resp", "response", "answer", "score", "value", "correct"];

/// The person, item and response columns, if the table is in long form.
pub fn columns(options: &CsvReader, table: &Table) -> Result<Option<[usize; 3]>> {
    let names = &table.names;
    if let Some([person, item, response]) = &options.long {
        return Ok(Some([position(names, person)?, position(names, item)?, position(names, response)?]));
    }
    let named = |known: &[&str]| {
        known.iter().find_map(|known| names.iter().position(|name| simplified(name) == *known))
    };
    // tidyr calls the item column `name`, which among more columns is more likely a person's.
    let item = named(&ITEM_NAMES)
        .or(named(&["name", "key"]).filter(|_| names.len() == 3 && named(&["value"]).is_some()));
    let (Some(item), Some(response)) = (item, named(&RESPONSE_NAMES)) else {
        return Ok(None);
    };
    let mut others = (0..names.len()).filter(|&column| column != item && column != response);
    let person = match &options.id_column {
        Some(name) => Some(position(names, name)?),
        None if names.len() == 3 => others.next(),
        None => named(&["id"]).or_else(|| others.find(|&column| is_id_name(&names[column]))),
    };
    let rival = (0..names.len())
        .find(|&column| column != response && RESPONSE_NAMES.contains(&simplified(&names[column]).as_str()));
    if let Some(column) = rival.filter(|_| person.is_some() && simplified(&names[response]) != "resp") {
        let reason = "two columns could hold the responses; name the three columns of the long form";
        return Err(Error::AmbiguousColumn { column: names[column].clone(), reason });
    }
    let columns = person.map(|person| [person, item, response]);
    columns.iter().flatten().try_for_each(|&column| position(names, &names[column]).map(drop))?;
    Ok(columns)
}

pub fn read(options: &CsvReader, table: &Table, columns: [usize; 3], coder: &mut Coder) -> Result<Responses> {
    check_option(
        options.weight_column.is_none(),
        "the weight column",
        "unset for a file in long form",
        &options.weight_column,
    )?;
    let [person, item, response] = columns;
    let choosing = !options.items.is_empty() || !options.prefixes.is_empty();
    let (mut triples, mut has_codes) = (Triples::default(), false);
    table.for_each(|record| {
        if columns.iter().all(|&column| clean(&record[column]).is_empty()) {
            return Ok(());
        }
        if let Some(column) = [person, item].into_iter().find(|&column| clean(&record[column]).is_empty()) {
            return Err(table.invalid(record, column, &table.names[column], "a name"));
        }
        let name = clean(&record[item]);
        let chosen = options.items.iter().any(|item| item == name)
            || options.prefixes.iter().any(|prefix| name.starts_with(prefix));
        let code = match if chosen || !choosing { coder.read(&record[response]) } else { Cell::Gap } {
            Cell::Gap => None,
            Cell::Code(code) => Some(code),
            Cell::Text if !coder.has_levels() && !has_codes => {
                return Err(Error::UnorderedLabels {
                    item: name.to_owned(),
                    label: clean(&record[response]).to_owned(),
                });
            }
            _ => return Err(table.invalid(record, response, name, coder.expected())),
        };
        has_codes |= code.is_some();
        triples.push(clean(&record[person]), name, code)
    })?;

    let mut responses = triples.finish()?;
    let names = responses.catalogue.names(0..responses.n_items());
    let mut skipped: Vec<String> = (table.names.iter().enumerate())
        .filter(|(column, name)| !columns.contains(column) && !is_unnamed(name))
        .map(|(_, name)| name.clone())
        .collect();
    if let Some(chosen) = options.chosen(&names)? {
        responses = responses.select_items(chosen.iter().map(|&at| &names[at]))?;
        skipped.extend((0..names.len()).filter(|at| !chosen.contains(at)).map(|at| names[at].clone()));
    }
    responses.notes.push(Note::IdColumn { column: table.names[person].clone() });
    responses.notes.extend(
        (!skipped.is_empty()).then_some(Note::SkippedColumns { columns: skipped, reason: "not chosen" }),
    );
    Ok(responses)
}
