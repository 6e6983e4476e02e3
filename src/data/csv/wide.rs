//! Wide form: a row for each person. The work is telling the items from the other columns.

use std::collections::BTreeSet;

use csv::StringRecord;

use super::CsvReader;
use super::cell::{Cell, Coder, clean, number};
use super::table::{Table, is_id_name, is_unnamed, position};
use crate::data::{Builder, Responses};
use crate::{Error, Note, Result, limits};

/// What a column holds besides gaps.
#[derive(Clone, Debug, Default)]
struct Contents {
    codes: usize,
    numbers: usize,
    texts: usize,
    /// Its first few different words.
    words: Vec<String>,
    /// The first record in which it is neither a code nor a gap.
    first_fault: Option<StringRecord>,
}

impl Contents {
    /// More different words than this are free text, not the labels of a scale.
    const LABELS: usize = 12;

    /// Whether it is mostly words. Many codes beside a word or two are an item with a word for "missing".
    fn is_text(&self) -> bool {
        self.texts > self.codes + self.numbers && (self.words.len() > 2 || 10 * self.codes < self.texts)
    }

    fn labels(&self) -> &[String] {
        if self.is_text() && self.words.len() <= Self::LABELS && self.texts > self.words.len() {
            &self.words
        } else {
            &[]
        }
    }

    fn add_fault(&mut self, cell: Cell, record: &StringRecord, column: usize) {
        self.first_fault.get_or_insert_with(|| record.clone());
        if cell == Cell::Number {
            self.numbers += 1;
            return;
        }
        self.texts += 1;
        let word = clean(&record[column]);
        if self.words.len() <= Self::LABELS && !self.words.iter().any(|known| known == word) {
            self.words.push(word.to_owned());
        }
    }
}

pub fn read(options: &CsvReader, table: &mut Table, coder: &mut Coder) -> Result<Responses> {
    let names = table.names.clone();
    let find = |name: &Option<String>| name.as_ref().map(|name| position(&names, name)).transpose();
    let (given_id, weight) = (find(&options.id_column)?, find(&options.weight_column)?);
    let chosen = options.chosen(&names)?;
    let is_chosen = |column: &usize| chosen.as_ref().is_some_and(|chosen| chosen.contains(column));
    let mut id_like: Vec<usize> = given_id.into_iter().collect();
    id_like.extend(
        (0..names.len())
            .filter(|column| is_id_name(&names[*column]) && !is_chosen(column) && given_id != Some(*column)),
    );
    id_like.extend((is_unnamed(&names[0]) && !id_like.contains(&0)).then_some(0));
    let others: Vec<usize> =
        (0..names.len()).filter(|column| !id_like.contains(column) && weight != Some(*column)).collect();
    let candidates: Vec<usize> = chosen.clone().unwrap_or_else(|| others.clone());

    table.skip_extra_headers(|record| {
        let cells: Vec<Cell> = candidates.iter().map(|&column| coder.meaning(&record[column]).0).collect();
        let texts = cells.iter().filter(|&&cell| cell == Cell::Text).count();
        // A person who was "absent" throughout has a number for an id, or the same word everywhere.
        let is_person = record.iter().any(|cell| number(clean(cell)).is_some())
            || (cells.len() > 1 && candidates.iter().all(|&column| record[column] == record[candidates[0]]));
        2 * texts > cells.len()
            && !is_person
            && cells.iter().all(|cell| matches!(cell, Cell::Text | Cell::Gap))
    });

    let (mut builder, mut contents, mut weights) =
        (Builder::new(names.len()), vec![Contents::default(); names.len()], Vec::new());
    table.for_each(|record| {
        for &column in &candidates {
            match coder.read(&record[column]) {
                Cell::Gap => {}
                Cell::Code(code) => {
                    builder.push(column, code);
                    contents[column].codes += 1;
                }
                cell => contents[column].add_fault(cell, record, column),
            }
        }
        if let Some(column) = weight {
            let blank = record.iter().all(|cell| clean(cell).is_empty());
            let value = number(clean(&record[column])).or(blank.then_some(0.0));
            weights.push(value.ok_or_else(|| table.invalid(record, column, &names[column], "a weight"))?);
        }
        builder.end_person()
    })?;

    let (mut items, mut text) = (Vec::new(), Vec::new());
    for &column in &candidates {
        let (name, held) = (&names[column], &contents[column]);
        if chosen.is_none() {
            let filled = held.codes + held.numbers + held.texts;
            let varied = builder.n_codes(column) >= filled.clamp(10, limits::CATEGORIES + 1)
                || held.numbers + held.texts == filled;
            // Row numbers or names, under whatever heading.
            if varied && filled > 2 && (column == 0 || held.codes == filled) && all_differ(table, column)? {
                id_like.push(column);
                continue;
            }
            if held.is_text() && !(coder.has_levels() && held.codes > 0) {
                text.push(column);
                continue;
            }
            match (name.is_empty(), filled) {
                (true, 0) => continue,
                (true, _) => return Err(Error::UnnamedColumn { position: column + 1 }),
                _ => {}
            }
        }
        match &held.first_fault {
            Some(_) if held.is_text() && !coder.has_levels() => return Err(unordered(name, held)),
            Some(record) => return Err(table.invalid(record, column, name, coder.expected())),
            None => items.push((column, name.clone())),
        }
    }
    // One column of labels is a background variable. Several that share their labels are items.
    let shares_labels = |&&column: &&usize| {
        let common = |other: usize| {
            contents[column].labels().iter().filter(|word| contents[other].labels().contains(word)).count()
        };
        text.iter().any(|&other| other != column && common(other) >= 2)
    };
    if let Some(&column) =
        text.iter().find(|column| items.is_empty() || (!coder.has_levels() && shares_labels(column)))
    {
        return Err(unordered(&names[column], &contents[column]));
    }
    if chosen.is_none() {
        names.iter().filter(|name| !name.is_empty()).try_fold(BTreeSet::new(), |mut seen, name| {
            if seen.insert(name) { Ok(seen) } else { Err(Error::RepeatedName { name: name.clone() }) }
        })?;
    }

    let mut responses = builder.finish(items)?;
    if weight.is_some() {
        responses = responses.with_weights(weights)?;
    }
    let mut ids =
        id_like.iter().map(|&column| Ok((column, table.column(column)?))).collect::<Result<Vec<_>>>()?;
    // Of several candidates, the one that tells most persons apart.
    ids.sort_by_cached_key(|(column, ids)| {
        (given_id != Some(*column), std::cmp::Reverse(BTreeSet::from_iter(ids).len()))
    });
    if let Some((column, ids)) = ids.into_iter().next() {
        let few_codes = ids.iter().all(|id| id.is_empty() || number(id).is_some())
            && (2..12.min(ids.len() / 3)).contains(&BTreeSet::from_iter(&ids).len());
        if few_codes && chosen.is_none() && given_id.is_none() {
            let reason = "it is named like an id but holds codes; choose the items by name";
            return Err(Error::AmbiguousColumn { column: names[column].clone(), reason });
        }
        id_like.retain(|&other| other != column);
        responses = responses.with_ids(ids)?;
        responses.notes.push(Note::IdColumn { column: names[column].clone() });
    }
    let unchosen = if chosen.is_some() {
        others.into_iter().filter(|column| !is_chosen(column)).collect()
    } else {
        Vec::new()
    };
    for (columns, reason) in [(&id_like, "ids"), (&text, "text or dates"), (&unchosen, "not chosen")] {
        let columns: Vec<String> = columns.iter().map(|&column| names[column].clone()).collect();
        responses.notes.extend((!columns.is_empty()).then_some(Note::SkippedColumns { columns, reason }));
    }
    Ok(responses)
}

fn unordered(name: &str, held: &Contents) -> Error {
    Error::UnorderedLabels { item: name.to_owned(), label: held.words[0].chars().take(60).collect() }
}

fn all_differ(table: &Table, column: usize) -> Result<bool> {
    let mut cells = table.column(column)?;
    cells.retain(|cell| !cell.is_empty());
    cells.sort_unstable();
    Ok(cells.windows(2).all(|pair| pair[0] != pair[1]))
}
