//! Wide form: a row for each person.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use csv::StringRecord;

use super::cell::{Cell, clean};
use super::contents::scan;
use super::decimals::Decimals;
use super::layout::{NO_PART, filled};
use super::like::Mismatch;
use super::plan::{Choice, Plan};
use super::roles::{Role, Survey};
use super::summaries::is_summary_row;
use super::table::{Table, position};
use super::{CsvReader, facts, names};
use crate::data::scale::number;
use crate::data::{Item, Responses};
use crate::{Error, Note, Result};

/// Why columns were not taken for items, as the notes say it.
const REASONS: [(Role, &str); 5] = [
    (Role::Id, "ids"),
    (Role::Text, "text or dates"),
    (
        Role::Fact,
        "facts about the persons; to keep one as an item, declare its scale or levels",
    ),
    (
        Role::Total,
        "totals; to keep one as an item, declare its scale by its name",
    ),
    (Role::Bookkeeping, "the survey tool's own"),
];

pub fn read(options: &CsvReader, table: &mut Table) -> Result<Responses> {
    let mut plan = Plan::new(options, &table.names)?;
    let given_id = options
        .id_column
        .as_ref()
        .map(|name| position(&table.names, name))
        .transpose()?;
    let weight = options
        .weights
        .as_ref()
        .map(|(name, _)| position(&table.names, name))
        .transpose()?;
    let named_facts = facts::named(options, table)?;
    let mut named_ids = named_ids(&table.names, &plan, given_id);
    named_ids.retain(|column| given_id == Some(*column) || !named_facts.contains(column));
    let is_taken = |column: &usize| {
        named_ids.contains(column) || named_facts.contains(column) || weight == Some(*column)
    };
    plan.candidates.retain(|column| !is_taken(column));
    table.skip_extra_headers(|record| is_extra_header(&plan, record));
    let summaries = table.cut_summaries(is_summary_row)?;
    let left: Vec<usize> = (0..table.names.len())
        .filter(|column| plan.choices[*column] == Choice::Left && !is_taken(column))
        .collect();
    let mismatch = Mismatch::new(options, &table.names, &left)?;
    mismatch.check_columns(table)?;

    let (builder, contents) = scan(table, &mut plan)?;
    let mut roles = Survey {
        table,
        plan: &plan,
        builder: &builder,
        contents: &contents,
        has_weights: weight.is_some(),
    }
    .roles()?;
    roles.splice(0..0, named_ids.iter().map(|&column| (column, Role::Id)));
    let item = |column: usize| {
        (
            column,
            Item {
                scale: plan.coder(column).scale.clone(),
                ..Item::new(table.names[column].clone(), Vec::new())
            },
        )
    };
    let mut responses = builder.finish(with_role(&roles, Role::Item).map(item))?;
    if let Some((column, (_, kind))) = weight.zip(options.weights.as_ref()) {
        responses = kind.apply(responses, weights(table, column)?)?;
    }
    responses
        .notes
        .extend((!summaries.is_empty()).then_some(Note::SummaryRows { lines: summaries }));

    let is_free_text =
        |column: usize| contents[column].labels().is_empty() && contents[column].texts > FEW_ROWS;
    let text = with_role(&roles, Role::Text).filter(|&column| !is_free_text(column));
    let kept = text
        .chain(with_role(&roles, Role::Fact))
        .chain(with_role(&roles, Role::Total))
        .chain(
            left.iter()
                .copied()
                .filter(|&column| options.is_unasked_fact(&table.names[column])),
        )
        .chain(named_facts);
    responses.facts = facts::read(options, table, kept.collect())?;
    if let Some((column, ids)) = best_ids(table, given_id, with_role(&roles, Role::Id))? {
        if given_id.is_none() && plan.choices[column] == Choice::Open {
            check_not_codes(&table.names[column], &ids)?;
        }
        roles.retain(|(other, _)| *other != column);
        responses.notes.push(Note::IdColumn {
            column: table.names[column].clone(),
        });
        responses.notes.extend(repeated_ids(&ids));
        responses = responses.with_ids(ids)?;
    }

    let by_role =
        REASONS.map(|(role, reason)| (with_role(&roles, role).collect::<Vec<_>>(), reason));
    for (columns, reason) in by_role.into_iter().chain([(left, "not chosen")]) {
        let columns: Vec<String> = columns
            .into_iter()
            .map(|column| table.names[column].clone())
            .collect();
        responses
            .notes
            .extend((!columns.is_empty()).then_some(Note::SkippedColumns { columns, reason }));
    }
    responses.notes.extend(mismatch.note());
    responses.notes.extend(plan.notes());
    Ok(responses)
}

/// In this few rows, words that never recur may still be labels.
const FEW_ROWS: usize = 12;

fn with_role(roles: &[(usize, Role)], wanted: Role) -> impl Iterator<Item = usize> {
    roles
        .iter()
        .filter(move |(_, role)| *role == wanted)
        .map(|(column, _)| *column)
}

/// The columns that hold ids by their names, with the one that was given first.
fn named_ids(names: &[String], plan: &Plan, given: Option<usize>) -> Vec<usize> {
    let is_id = |&column: &usize| {
        let is_chosen = matches!(plan.choices[column], Choice::Named | Choice::Matched);
        names::is_id(&names[column]) && !is_chosen && given != Some(column)
    };
    let mut columns: Vec<usize> = given
        .into_iter()
        .chain((0..names.len()).filter(is_id))
        .collect();
    columns.extend((names::is_unnamed(&names[0]) && !columns.contains(&0)).then_some(0));
    columns
}

fn is_extra_header(plan: &Plan, record: &StringRecord) -> bool {
    if record
        .iter()
        .find(|cell| !clean(cell).is_empty())
        .is_some_and(names::is_key_label)
    {
        return true;
    }
    let candidates = &plan.candidates;
    let cells: Vec<Cell> = candidates
        .iter()
        .map(|&column| plan.coder(column).meaning(&record[column]).0)
        .collect();
    let texts = candidates
        .iter()
        .zip(&cells)
        .filter(|(_, cell)| **cell == Cell::Text);
    let words: Vec<&str> = texts.map(|(&column, _)| clean(&record[column])).collect();
    // A person who was "absent" throughout has a number for an id, or the same word nearly
    // everywhere.
    let is_person =
        record.iter().any(|cell| number(clean(cell)).is_some()) || is_mostly_one_word(&words);
    2 * words.len() > cells.len()
        && !is_person
        && cells
            .iter()
            .all(|cell| matches!(cell, Cell::Text | Cell::Gap))
}

/// Whether one word recurs as half of these or more, other than a survey tool's filler.
fn is_mostly_one_word(words: &[&str]) -> bool {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for word in words.iter().filter(|word| !NO_PART.contains(word)) {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    counts
        .values()
        .any(|&count| count > 1 && 2 * count >= words.len())
}

fn weights(table: &Table, column: usize) -> Result<Vec<f64>> {
    let decimals = Decimals::new(table, column, &table.column(column)?);
    let mut weights = Vec::new();
    table.for_each(|record| {
        weights.push(if filled(record) == 0 {
            0.0
        } else {
            decimals.read(table, record)?
        });
        Ok(())
    })?;
    Ok(weights)
}

/// The given column of ids, or else the one that tells most persons apart.
fn best_ids(
    table: &Table,
    given: Option<usize>,
    columns: impl Iterator<Item = usize>,
) -> Result<Option<(usize, Vec<String>)>> {
    let columns = columns.filter(|&column| given.is_none_or(|given| given == column));
    let mut found = columns
        .map(|column| Ok((column, table.column(column)?)))
        .collect::<Result<Vec<_>>>()?;
    found.sort_by_cached_key(|(_, ids)| Reverse(BTreeSet::from_iter(ids).len()));
    Ok(found.into_iter().next())
}

/// Refuses a column that is named like an id, but whose few numbers recur as codes do.
fn check_not_codes(name: &str, ids: &[String]) -> Result<()> {
    const MOST_CODES: usize = 11;
    const LEAST_REPEATS: usize = 3;
    let are_numbers = ids.iter().all(|id| id.is_empty() || number(id).is_some());
    let mut different = BTreeSet::new();
    let are_few = ids.iter().all(|id| {
        different.insert(id);
        different.len() <= MOST_CODES
    });
    if are_numbers && are_few && different.len() > 1 && different.len() < ids.len() / LEAST_REPEATS
    {
        let reason = "it is named like an id but holds codes; name it as the id column, or choose the items by name";
        return Err(Error::AmbiguousColumn {
            column: name.to_owned(),
            reason,
        });
    }
    Ok(())
}

fn repeated_ids(ids: &[String]) -> Option<Note> {
    let mut rows: BTreeMap<&String, usize> = BTreeMap::new();
    for id in ids.iter().filter(|id| !id.is_empty()) {
        *rows.entry(id).or_default() += 1;
    }
    rows.retain(|_, rows| *rows > 1);
    Some(Note::RepeatedIds {
        count: rows.len(),
        example: (*rows.keys().next()?).clone(),
    })
}
