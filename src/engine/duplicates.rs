//! Columns that repeat another. Such a pair would take a trait for itself.

use nalgebra::DMatrix;

use crate::correlations::Correlations;
use crate::{Error, Note, Responses, Result};

const MOST_SUSPECTS: usize = 100;
const MOST_NOTES: usize = 10;
/// Minus the log of a match's chance: enough to note it, to refuse it, and to refuse it among other
/// close pairs.
const NOTED: f64 = 10.0;
const REFUSED: f64 = 30.0;
const REFUSED_IN_A_CROWD: f64 = 150.0;
/// A near copy differs in under this share of the cells in which independent items would, over that
/// many persons.
const NEAR: f64 = 0.05;
const FEWEST_PERSONS: f64 = 50.0;

/// Refuses a copied or mirrored item. Where chance could explain the match, or a few cells differ,
/// it is only noted.
pub fn check(responses: &Responses, correlations: &Correlations) -> Result<Vec<Note>> {
    // The correlations use each item's overall mean and variance, so gaps can keep a copy's
    // below 1.
    let suspects = correlations.close_pairs().take(MOST_SUSPECTS);
    let pairs: Vec<Pair> = suspects
        .map(|(first, second)| Pair::new(responses, first, second))
        .collect();
    let mut notes = Vec::new();
    for pair in &pairs {
        let [first, second] = pair
            .items
            .map(|item| responses.items()[item].name().to_owned());
        let Some((mirrored, surprise)) = pair.exact_match() else {
            notes.extend(
                pair.is_near_copy()
                    .then_some(Note::NearCopies { first, second }),
            );
            continue;
        };
        // In a small perfect staircase, neighbouring items match by chance, and others come close.
        let is_in_crowd = pairs
            .iter()
            .any(|other| other.items.contains(&pair.items[0]) && other.exact_match().is_none());
        if surprise
            > if is_in_crowd {
                REFUSED_IN_A_CROWD
            } else {
                REFUSED
            }
        {
            return Err(Error::DuplicateItems {
                first,
                second,
                mirrored,
            });
        }
        notes.extend((surprise > NOTED).then_some(Note::IdenticalItems { first, second }));
    }
    notes.truncate(MOST_NOTES);
    Ok(notes)
}

/// Two items, with the weight of the persons in each pair of their categories.
struct Pair {
    items: [usize; 2],
    table: DMatrix<f64>,
}

impl Pair {
    fn new(responses: &Responses, first: usize, second: usize) -> Self {
        let (own, other) = (
            responses.catalogue.cells(first),
            responses.catalogue.cells(second),
        );
        let mut table = DMatrix::zeros(own.len(), other.len());
        for (cells, weight) in responses.rows() {
            let find = |range: &std::ops::Range<usize>| {
                let cell = *cells
                    .get(cells.partition_point(|&cell| (cell as usize) < range.start))?
                    as usize;
                range.contains(&cell).then(|| cell - range.start)
            };
            if let Some(categories) = find(&own).zip(find(&other)) {
                table[categories] += weight;
            }
        }
        Self {
            items: [first, second],
            table,
        }
    }

    /// If one item's answer settles the other's: whether they run opposite ways, and minus the log
    /// of the chance that independent items would match so.
    fn exact_match(&self) -> Option<(bool, f64)> {
        let mut partners = Vec::new();
        for row in self.table.row_iter() {
            let mut used = row
                .iter()
                .copied()
                .enumerate()
                .filter(|(_, count)| *count > 0.0);
            partners.extend(used.next());
            if used.next().is_some() {
                return None;
            }
        }
        let copied = partners.is_sorted_by(|a, b| a.0 < b.0);
        let mirrored = partners.is_sorted_by(|a, b| a.0 > b.0);
        let surprise = partners
            .iter()
            .map(|(_, count)| count * (self.table.sum() / count).ln())
            .sum();
        (copied != mirrored).then_some((mirrored, surprise))
    }

    fn is_near_copy(&self) -> bool {
        let (total, size) = (self.table.sum(), self.table.nrows());
        let (own, other) = (self.table.column_sum(), self.table.row_sum());
        let is_near = |partner: &dyn Fn(usize) -> usize| {
            let agreed: f64 = (0..size)
                .map(|category| self.table[(category, partner(category))])
                .sum();
            let by_chance: f64 = (0..size)
                .map(|category| own[category] * other[partner(category)] / total)
                .sum();
            total - agreed < NEAR * (total - by_chance)
        };
        self.table.is_square()
            && total >= FEWEST_PERSONS
            && (is_near(&|category| category) || is_near(&|category| size - 1 - category))
    }
}
