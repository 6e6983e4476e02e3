//! The table by which the number of traits is chosen.

use std::fmt;
use std::ops::Bound;

use super::options::{self, Options};
use crate::engine::{Problem, Purpose, Settings, most_traits};
use crate::error::{check_limit, check_option};
use crate::search::{Comparison, Level, TraitCount, compare_traits};
use crate::{Error, Note, Responses, Result, limits, notes, text};

/// A comparison of numbers of traits. It prints as a table, followed by the levels.
///
/// For each number a dense factor model is fitted to the items' correlations, and rotated. A
/// trait's prominence is what it explains over what is left after it. A number is a level if its
/// last trait stands out, and every trait is the main one of at least two items. The
/// [`best`](Self::best) is the clearest level: its clarity is its prominence over that of any finer
/// level, times its effective number of scales. This does not grow with the number of persons, as
/// BIC and parallel analysis do.
///
/// With a [criterion](crate::Estimator::criterion) such as `Bic`, that decides instead, on short
/// dense fits. So does BIC on the log of an adaptive test, whose correlations mislead.
///
/// ```
/// use sparse_mirt::{compare_traits, simulate::Design};
///
/// let counts = compare_traits(&Design::block(500, 5).correlation(0.65).simulate(1)?.responses)?;
/// assert_eq!(counts.best(), 5);
/// let row = &counts.rows[5];
/// assert!(row.rmsea.unwrap() < 0.02);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TraitCounts {
    /// A row for each number that was tried, in rising order.
    pub rows: Vec<TraitCount>,
    /// Up to three ways to divide the test, from the broadest. One of them is the best. There are
    /// none if the data show no structure, or a criterion decided.
    pub levels: Vec<Level>,
    /// What was dropped or recoded; whether there is no structure; whether the range was too short.
    pub notes: Vec<Note>,
    best: usize,
    heading: &'static str,
    item_names: Vec<String>,
}

/// One trait of one level.
pub(crate) struct Branch {
    /// The number of broader levels.
    pub depth: usize,
    pub line: String,
    /// The items whose main trait it is.
    #[cfg(feature = "report")]
    pub items: Vec<String>,
}

impl TraitCounts {
    /// The number of traits to use. Zero means that the data show no structure.
    pub fn best(&self) -> usize {
        self.best
    }

    /// The table as text: its headings, and then the cells of each row.
    pub(crate) fn cells(&self) -> ([&'static str; 7], Vec<[String; 7]>) {
        let number = |value: Option<f64>, digits: usize| {
            value.map_or("-".to_owned(), |value| format!("{value:.digits$}"))
        };
        let cells = |row: &TraitCount| {
            let is_offered = self.levels.iter().any(|level| level.traits == row.traits);
            let verdict = if row.traits == self.best {
                "best"
            } else if is_offered {
                "level"
            } else {
                ""
            };
            [
                row.traits.to_string(),
                number(row.clarity, 1),
                number(row.eigenvalue, 2),
                number(row.chance_eigenvalue, 2),
                number(row.rmsea, 3),
                format!("{:.0}", row.criterion),
                verdict.to_owned(),
            ]
        };
        (
            [
                "traits",
                "clarity",
                "eigenvalue",
                "by chance",
                "RMSEA",
                self.heading,
                "",
            ],
            self.rows.iter().map(cells).collect(),
        )
    }

    /// How the narrow traits group into the broad ones: a line for each trait.
    ///
    /// It is empty unless there are several levels.
    pub(crate) fn tree(&self) -> Vec<Branch> {
        let mut lines = Vec::new();
        if self.levels.len() > 1 {
            for k in 0..self.levels[0].traits {
                self.add_branch(0, k, &mut lines);
            }
        }
        lines
    }

    fn add_branch(&self, depth: usize, k: usize, lines: &mut Vec<Branch>) {
        let level = &self.levels[depth];
        let members = self
            .item_names
            .iter()
            .zip(&level.clusters)
            .filter(|(_, main)| **main == k);
        let names: Vec<String> = members.map(|(name, _)| text::one_line(name)).collect();
        let mut line = format!("{} of {}: {}", k + 1, level.traits, notes::some(&names));
        if let Some(&parent) = level.parents.get(k) {
            let pairs = level.clusters.iter().zip(&self.levels[depth - 1].clusters);
            let strangers = pairs
                .filter(|&(&own, &broader)| own == k && broader != parent)
                .count();
            if strangers > 0 {
                line += &format!(
                    " ({strangers} of these {} from other broad traits)",
                    names.len()
                );
            }
        }
        lines.push(Branch {
            depth,
            line,
            #[cfg(feature = "report")]
            items: names,
        });
        if let Some(narrower) = self.levels.get(depth + 1) {
            for child in (0..narrower.traits).filter(|&child| narrower.parents[child] == k) {
                self.add_branch(depth + 1, child, lines);
            }
        }
    }
}

impl fmt::Display for TraitCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (headings, rows) = self.cells();
        for [traits, numbers @ .., verdict] in
            std::iter::once(headings.map(str::to_owned)).chain(rows)
        {
            let numbers: String = numbers.iter().map(|cell| format!("{cell:>12}")).collect();
            let mark = if verdict.is_empty() { "" } else { "  <- " };
            writeln!(f, "{traits:>6}{numbers}{mark}{verdict}")?;
        }
        let tree = self.tree();
        if !tree.is_empty() {
            writeln!(f, "\nHow the narrow traits group into the broad ones")?;
        }
        for Branch { depth, line, .. } in tree {
            writeln!(f, "{}{line}", "    ".repeat(depth))?;
        }
        text::write_notes(f, &self.notes, &[])
    }
}

pub(super) fn compare(
    settings: &Settings,
    responses: &Responses,
    range: (Bound<usize>, Bound<usize>),
) -> Result<TraitCounts> {
    options::check(settings, "compare_traits", &[Options::Criterion])?;
    let (first, last) = checked_range(range, responses.n_items())?;
    let most = most_traits(responses.n_items()).min(limits::TRAITS);
    let mut settings = settings.clone();
    settings.n_traits = 1;
    let problem = Problem::new(&settings, responses, Purpose::Counting)?;
    let Comparison {
        rows,
        levels,
        best,
        heading,
    } = compare_traits(&problem, first, last.unwrap_or(most), last.is_none())?;

    let mut notes = problem.notes.clone();
    notes.extend(problem.is_adaptive_log().then_some(Note::RoutedAnswers));
    notes.extend((best == 0).then_some(Note::NoStructure));
    let at_edge = (best == first && first > 0) || (Some(best) == last && best < most);
    notes.extend(at_edge.then_some(Note::GridEdge));
    let item_names = problem.base.catalogue.names(0..responses.n_items());
    Ok(TraitCounts {
        rows,
        levels,
        notes,
        best,
        heading,
        item_names,
    })
}

/// The first number of traits, and the last unless the range is open.
fn checked_range(
    range: (Bound<usize>, Bound<usize>),
    items: usize,
) -> Result<(usize, Option<usize>)> {
    let first = match range.0 {
        Bound::Included(first) => first,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.1 {
        Bound::Included(last) => Some(last.saturating_add(1)),
        Bound::Excluded(end) => Some(end),
        Bound::Unbounded => None,
    };
    check_option(
        end.is_none_or(|end| first < end),
        "the range of traits",
        "not empty",
        range,
    )?;
    let last = end.map(|end| end - 1);
    let asked = last.unwrap_or(first);
    check_limit("traits", asked, limits::TRAITS)?;
    if asked > most_traits(items) {
        return Err(Error::TooManyTraits {
            traits: asked,
            items,
            most: most_traits(items),
        });
    }
    Ok((first, last))
}
