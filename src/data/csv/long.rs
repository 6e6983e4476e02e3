//! Long form: a row for each answer.

use std::collections::BTreeMap;

use super::cell::{Cell, clean};
use super::like::Mismatch;
use super::names::{is_id, is_unnamed, simplified};
use super::plan::{Choice, Plan};
use super::table::{Table, position};
use super::{CsvReader, facts};
use crate::data::Responses;
use crate::data::builder::{Names, Triples};
use crate::error::{check_limit, check_option};
use crate::{Error, Note, Result, limits};

const ITEM_NAMES: [&str; 6] = [
    "item",
    "itemid",
    "itemname",
    "question",
    "questionid",
    "variable",
];
const RESPONSE_NAMES: [&str; 6] = ["resp", "response", "answer", "score", "value", "correct"];

/// The person, item and response columns, if the table is in long form.
pub fn columns(options: &CsvReader, table: &Table) -> Result<Option<[usize; 3]>> {
    let names = &table.names;
    if let Some([person, item, response]) = &options.long {
        return Ok(Some([
            position(names, person)?,
            position(names, item)?,
            position(names, response)?,
        ]));
    }
    let named = |known: &[&str]| {
        known
            .iter()
            .find_map(|known| names.iter().position(|name| simplified(name) == *known))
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
        None => named(&["id"]).or_else(|| others.find(|&column| is_id(&names[column]))),
    };
    let rival = (0..names.len()).find(|&column| {
        column != response && RESPONSE_NAMES.contains(&simplified(&names[column]).as_str())
    });
    if let Some(column) =
        rival.filter(|_| person.is_some() && simplified(&names[response]) != "resp")
    {
        let reason =
            "two columns could hold the responses; name the three columns of the long form";
        return Err(Error::AmbiguousColumn {
            column: names[column].clone(),
            reason,
        });
    }
    let columns = person.map(|person| [person, item, response]);
    columns
        .iter()
        .flatten()
        .try_for_each(|&column| position(names, &names[column]).map(drop))?;
    Ok(columns)
}

pub fn read(options: &CsvReader, table: &Table, columns: [usize; 3]) -> Result<Responses> {
    let weights = options.weights.as_ref().map(|(name, _)| name);
    check_option(
        weights.is_none(),
        "the weight column",
        "unset for a file in long form",
        weights,
    )?;
    let [person, item, response] = columns;
    let items = item_names(table, item)?;
    let names = items.names.clone();
    let place_of: BTreeMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let mut plan = Plan::new(options, &names)?;
    let left: Vec<usize> = (0..names.len())
        .filter(|&place| plan.choices[place] == Choice::Left)
        .collect();
    let mismatch = Mismatch::new(options, &names, &left)?;
    mismatch.check(|_| true)?;
    let mut triples = Triples::of_items(items);
    let mut has_codes = vec![false; names.len()];
    table.for_each(|record| {
        let (id, name) = (clean(&record[person]), clean(&record[item]));
        if id.is_empty() || name.is_empty() {
            let column = if id.is_empty() { person } else { item };
            return match columns.map(|column| clean(&record[column])) {
                ["", "", ""] => Ok(()),
                _ => Err(table.invalid(record, column, &table.names[column], "a name")),
            };
        }
        let place = triples.item_number(name) as usize;
        let is_left = plan.choices[place] == Choice::Left;
        let code = match if is_left {
            Cell::Gap
        } else {
            plan.read(place, &record[response])
        } {
            Cell::Gap => None,
            Cell::Code(code) => Some(code),
            Cell::Text if plan.coder(place).scale.levels().is_none() && !has_codes[place] => {
                let label = clean(&record[response]).to_owned();
                return Err(Error::UnorderedLabels {
                    item: name.to_owned(),
                    label,
                });
            }
            _ => return Err(table.invalid(record, response, name, plan.coder(place).expected())),
        };
        has_codes[place] |= code.is_some();
        triples.push(id, place as u32, code)
    })?;

    let mut responses = triples.finish(|name| plan.coder(place_of[name]).scale.clone())?;
    if !plan.candidates.iter().copied().eq(0..names.len()) {
        responses = responses.select_items(plan.candidates.iter().map(|&place| &names[place]))?;
    }
    let is_unasked_fact = |column: &usize| {
        let name = &table.names[*column];
        !columns.contains(column)
            && !place_of.contains_key(&name[..])
            && options.is_unasked_fact(name)
    };
    let unasked = (0..table.names.len()).filter(is_unasked_fact).collect();
    responses = facts::add_repeated(options, table, person, unasked, responses)?;
    let is_unused = |(column, name): &(usize, &String)| {
        !columns.contains(column) && !is_unnamed(name) && !options.facts.contains(name)
    };
    let unused = table
        .names
        .iter()
        .enumerate()
        .filter(is_unused)
        .map(|(_, name)| name);
    let skipped: Vec<String> = unused
        .chain(left.iter().map(|&place| &names[place]))
        .cloned()
        .collect();
    responses.notes.push(Note::IdColumn {
        column: table.names[person].clone(),
    });
    responses
        .notes
        .extend((!skipped.is_empty()).then_some(Note::SkippedColumns {
            columns: skipped,
            reason: "not chosen",
        }));
    responses.notes.extend(mismatch.note());
    responses.notes.extend(plan.notes());
    Ok(responses)
}

/// The items, in order of first appearance.
fn item_names(table: &Table, column: usize) -> Result<Names> {
    let mut items = Names::default();
    table.for_each(|record| {
        let name = clean(&record[column]);
        if !name.is_empty() {
            items.number(name);
        }
        check_limit("items", items.names.len(), limits::ITEMS)
    })?;
    Ok(items)
}
