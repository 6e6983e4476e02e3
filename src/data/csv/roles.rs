//! Tells the items of a wide file from its other columns.

use std::collections::BTreeMap;

use super::contents::Contents;
use super::names;
use super::plan::{Choice, Plan};
use super::table::{SHOWN, Table};
use super::totals::{band_columns, total_columns};
use crate::data::{Builder, Scale};
use crate::{Error, Result, limits};

/// With fewer persons, a column's codes say little about its scale.
const ENOUGH_PERSONS: usize = 30;
/// Items are numbered if this share of the columns of codes have a number in their names.
const NUMBERED_SHARE: f64 = 0.7;
/// A column of whole numbers holds ids if at least this many all differ.
const FEWEST_IDS: usize = 10;
/// No item has more codes than this and also more than twice the usual number. It allows a slider
/// from 0 to 10.
const MOST_CODES: usize = 12;
/// No slider goes higher than this, but timers do.
const HIGHEST_CODE: i32 = 100;

/// What a column is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Item,
    Id,
    /// Words or dates.
    Text,
    /// A number about the person, such as their age.
    Fact,
    Total,
    /// What a survey tool adds.
    Bookkeeping,
    /// No name and no values.
    Blank,
}

/// The columns of one file, with what they hold.
pub struct Survey<'a> {
    pub table: &'a Table<'a>,
    pub plan: &'a Plan,
    pub builder: &'a Builder,
    pub contents: &'a [Contents],
    pub has_weights: bool,
}

impl Survey<'_> {
    /// The role of each of the plan's candidates. A column that could be read in two ways is
    /// refused.
    pub fn roles(&self) -> Result<Vec<(usize, Role)>> {
        let mut roles = Vec::new();
        for &column in &self.plan.candidates {
            roles.push((column, self.own_role(column)?));
        }
        let usual = Usual::new(self, &items(&roles));
        for (column, role) in roles.iter_mut().filter(|(_, role)| *role == Role::Item) {
            *role = self.role_among_items(*column, &usual)?;
        }
        let totals = total_columns(self.builder, &items(&roles));
        self.mark_totals(&mut roles, &totals);
        let bands = band_columns(self.builder, &items(&roles), |column| {
            usual.is_odd_name(self.name(column))
        });
        self.mark_totals(&mut roles, &bands);
        self.check_text(&roles, &usual)?;
        for column in items(&roles) {
            self.check_item(column)?;
        }
        Ok(roles)
    }

    fn mark_totals(&self, roles: &mut [(usize, Role)], totals: &[usize]) {
        for (column, role) in roles {
            if totals.contains(column) && self.plan.choices[*column] != Choice::Named {
                *role = Role::Total;
            }
        }
    }

    fn name(&self, column: usize) -> &str {
        &self.table.names[column]
    }

    /// What a column is by its own name and contents.
    fn own_role(&self, column: usize) -> Result<Role> {
        let (name, held, choice) = (
            self.name(column),
            &self.contents[column],
            self.plan.choices[column],
        );
        let has_some_levels = self.plan.coder(column).scale.levels().is_some() && held.codes > 0;
        Ok(if choice == Choice::Named {
            Role::Item
        } else if names::is_bookkeeping(name) {
            Role::Bookkeeping
        } else if choice == Choice::Open && names::may_be_id(name) && self.holds_ids(column)? {
            Role::Id
        } else if held.is_text() && !has_some_levels {
            Role::Text
        } else if name.is_empty() && held.filled() == 0 {
            Role::Blank
        } else if name.is_empty() {
            return Err(Error::UnnamedColumn {
                position: column + 1,
            });
        } else if held.is_measurement() && names::is_total(name) {
            Role::Total
        } else if held.is_measurement() && (choice == Choice::Open || is_named_as_fact(name)) {
            Role::Fact
        } else {
            Role::Item
        })
    }

    /// Row numbers or names, under whatever heading.
    fn holds_ids(&self, column: usize) -> Result<bool> {
        let (held, filled) = (&self.contents[column], self.contents[column].filled());
        let many_codes =
            self.builder.codes(column).len() >= filled.clamp(FEWEST_IDS, limits::CATEGORIES + 1);
        let could = if held.codes == filled {
            many_codes
        } else {
            column == 0 && (many_codes || held.codes == 0)
        };
        if !could || filled <= 2 {
            return Ok(false);
        }
        let mut cells = self.table.column(column)?;
        cells.retain(|cell| !cell.is_empty());
        cells.sort_unstable();
        Ok(cells.array_windows().all(|[cell, next]| cell != next))
    }

    /// What a column of numbers is, beside the others.
    fn role_among_items(&self, column: usize, usual: &Usual) -> Result<Role> {
        let (name, codes, choice) = (
            self.name(column),
            self.builder.codes(column),
            self.plan.choices[column],
        );
        if choice == Choice::Named {
            return Ok(Role::Item);
        }
        let is_odd_name = usual.is_odd_name(name);
        let is_on_scale = self.contents[column].numbers == 0 && usual.has_scale(codes);
        let is_plainly_other = !is_on_scale && usual.is_informed;
        if names::is_total(name) && (is_odd_name || !is_on_scale) {
            return Ok(Role::Total);
        }
        let fits = self.contents[column].numbers == 0;
        if self.plan.has_own_scale[column] && fits && !names::is_fact(name) {
            return Ok(Role::Item);
        }
        if names::is_count(name) && choice == Choice::Open && (is_odd_name || is_plainly_other) {
            let reason = "it may count the persons of each row; make it the count column, exclude it, \
                          or declare its scale if it is an item";
            return if self.has_weights {
                Ok(Role::Fact)
            } else {
                Err(self.ambiguous(column, reason))
            };
        }
        if names::is_fact(name) && is_on_scale && !is_odd_name && usual.is_informed {
            let reason = "it is named like a fact about the persons, but has the items' codes; \
                          exclude it, or choose it by name if it is an item";
            return Err(self.ambiguous(column, reason));
        }
        let is_fact = names::is_fact(name)
            || (names::is_perhaps_fact(name) && (is_odd_name || is_plainly_other))
            || (is_plainly_other && self.has_numbered_fact(column));
        if is_fact {
            return Ok(Role::Fact);
        }
        self.role_by_codes(column, usual, is_odd_name && is_plainly_other)
    }

    /// What a column is whose name is no fact's. One that `stands_out` has neither the items' name
    /// nor their codes.
    fn role_by_codes(&self, column: usize, usual: &Usual, stands_out: bool) -> Result<Role> {
        let (codes, scale) = (self.builder.codes(column), &self.plan.coder(column).scale);
        let is_far = *scale == Scale::Unstated && usual.is_far(codes);
        if self.plan.choices[column] == Choice::Open {
            let is_fact = is_far || (stands_out && !self.fills_scale(column, usual));
            Ok(if is_fact { Role::Fact } else { Role::Item })
        } else if is_far && names::is_timer(self.name(column)) {
            Ok(Role::Fact)
        } else if is_far && usual.are_all_above(codes) {
            let reason = "it was chosen, but its codes all lie above the items'; \
                          exclude it, or declare its scale if it is an item";
            Err(self.ambiguous(column, reason))
        } else {
            Ok(Role::Item)
        }
    }

    /// Whether a column uses the scale that was declared for all. Sex as 1 or 2 only happens to lie
    /// on it.
    fn fills_scale(&self, column: usize, usual: &Usual) -> bool {
        let (scale, codes) = (
            &self.plan.coder(column).scale,
            self.builder.codes(column).len(),
        );
        let has_words = scale.levels().is_some() && !scale.has_numeric_labels();
        let fits = *scale != Scale::Unstated && self.contents[column].numbers == 0;
        fits && codes > 0 && (has_words || codes >= usual.codes)
    }

    /// Whether it is named like `Q16_sex`. Several names with the same word are a scale about that.
    fn has_numbered_fact(&self, column: usize) -> bool {
        names::numbered_fact(self.name(column)).is_some_and(|fact| {
            self.table
                .names
                .iter()
                .filter(|name| names::words(name).contains(&fact))
                .count()
                == 1
        })
    }

    fn ambiguous(&self, column: usize, reason: &'static str) -> Error {
        Error::AmbiguousColumn {
            column: self.name(column).to_owned(),
            reason,
        }
    }

    /// Refuses labelled items that have no levels, so that none is dropped as text.
    fn check_text(&self, roles: &[(usize, Role)], usual: &Usual) -> Result<()> {
        let items = items(roles);
        let text: Vec<usize> = roles
            .iter()
            .filter(|(_, role)| *role == Role::Text)
            .map(|(column, _)| *column)
            .collect();
        let labels = |column: usize| self.contents[column].labels();
        let is_item = |&&column: &&usize| {
            let name = self.name(column);
            let common = |other: usize| {
                labels(column)
                    .iter()
                    .filter(|word| labels(other).contains(word))
                    .count()
            };
            let shares_labels = text
                .iter()
                .any(|&other| other != column && common(other) >= 2);
            let is_amid_items =
                items.iter().any(|&item| item < column) && items.iter().any(|&item| item > column);
            let is_like_items = if usual.are_numbered {
                names::is_numbered(name)
            } else {
                is_amid_items
            };
            let is_chosen = self.plan.choices[column] == Choice::Matched;
            let has_labels = labels(column).len() > 1 && !names::is_fact(name);
            let has_ratings = labels(column)
                .iter()
                .filter(|word| names::is_rating(word))
                .count()
                > 1;
            has_labels && (shares_labels || has_ratings || is_like_items || is_chosen)
        };
        match text
            .iter()
            .find(is_item)
            .or(text.last().filter(|_| items.is_empty()))
        {
            Some(&column) => Err(self.unordered(column)),
            None => Ok(()),
        }
    }

    fn check_item(&self, column: usize) -> Result<()> {
        let (held, coder) = (&self.contents[column], self.plan.coder(column));
        match &held.first_fault {
            Some(_) if held.is_text() && coder.scale.levels().is_none() => {
                Err(self.unordered(column))
            }
            Some(record) => {
                Err(self
                    .table
                    .invalid(record, column, self.name(column), coder.expected()))
            }
            None => Ok(()),
        }
    }

    fn unordered(&self, column: usize) -> Error {
        let label = self.contents[column].others[0]
            .chars()
            .take(SHOWN)
            .collect();
        Error::UnorderedLabels {
            item: self.name(column).to_owned(),
            label,
        }
    }
}

fn is_named_as_fact(name: &str) -> bool {
    names::is_fact(name) || names::is_perhaps_fact(name) || names::is_timer(name)
}

fn items(roles: &[(usize, Role)]) -> Vec<usize> {
    roles
        .iter()
        .filter(|(_, role)| *role == Role::Item)
        .map(|(column, _)| *column)
        .collect()
}

/// What most of the columns of codes are like.
struct Usual {
    are_numbered: bool,
    /// Whether there are enough persons and columns to know the items' scales.
    is_informed: bool,
    /// The median number of codes.
    codes: usize,
    /// How many columns have each code, and how many have any.
    columns_with: BTreeMap<i32, usize>,
    columns: usize,
    /// How many columns have each lowest and highest code.
    spans: BTreeMap<(i32, i32), usize>,
}

fn span(codes: &[i32]) -> Option<(i32, i32)> {
    Some((*codes.iter().min()?, *codes.iter().max()?))
}

impl Usual {
    fn new(survey: &Survey, columns: &[usize]) -> Self {
        let is_named_otherwise = |name: &str| names::is_fact(name) || names::is_total(name);
        // A timer for each item would make up half of the columns.
        let is_timer = |codes: &[i32]| {
            codes.len() > limits::CATEGORIES && codes.iter().any(|&code| code > HIGHEST_CODE)
        };
        let is_other =
            |at: usize| is_named_otherwise(survey.name(at)) || is_timer(survey.builder.codes(at));
        let columns: Vec<usize> = columns
            .iter()
            .copied()
            .filter(|&at| !is_other(at))
            .collect();
        let numbered = columns
            .iter()
            .filter(|&&column| names::is_numbered(survey.name(column)))
            .count();
        let mut sizes = Vec::new();
        let mut columns_with = BTreeMap::new();
        let mut spans = BTreeMap::new();
        for codes in columns.iter().map(|&column| survey.builder.codes(column)) {
            let Some(span) = span(codes) else { continue };
            sizes.push(codes.len());
            *spans.entry(span).or_default() += 1;
            for &code in codes {
                *columns_with.entry(code).or_default() += 1;
            }
        }
        sizes.sort_unstable();
        Self {
            are_numbered: numbered > 0 && numbered as f64 >= NUMBERED_SHARE * columns.len() as f64,
            is_informed: survey.builder.n_persons() >= ENOUGH_PERSONS && sizes.len() > 2,
            codes: sizes.get(sizes.len() / 2).copied().unwrap_or(0),
            columns_with,
            columns: sizes.len(),
            spans,
        }
    }

    /// Whether these codes run as those of several columns do. An item may lack a code or two that
    /// most have.
    fn has_scale(&self, codes: &[i32]) -> bool {
        let is_shared = span(codes)
            .and_then(|span| self.spans.get(&span))
            .is_some_and(|&columns| columns > 2);
        is_shared
            || (2 * codes.len() > self.codes
                && codes.len() > 1
                && codes.iter().all(|code| self.is_common(code)))
    }

    fn is_odd_name(&self, name: &str) -> bool {
        self.are_numbered && !names::is_numbered(name)
    }

    fn is_common(&self, code: &i32) -> bool {
        self.columns_with
            .get(code)
            .is_some_and(|&columns| 2 * columns > self.columns)
    }

    /// Whether no item could have these codes, as with ages and totals: they are far too many, or
    /// all lie above the items'.
    fn is_far(&self, codes: &[i32]) -> bool {
        let too_many = codes.len() > MOST_CODES.max(2 * self.codes);
        self.is_informed && (too_many || self.are_all_above(codes))
    }

    fn are_all_above(&self, codes: &[i32]) -> bool {
        let is_own = |code: &i32| {
            self.columns_with
                .get(code)
                .is_none_or(|&columns| columns == 1)
        };
        codes.len() > 1
            && codes
                .iter()
                .all(|code| is_own(code) && *code > MOST_CODES as i32)
    }
}
