//! Columns that repeat another. Such a pair would take a trait for itself.

use crate::correlations::Correlations;
use crate::{Error, Note, Responses, Result};

/// Refuses a copied or mirrored item. Where chance could explain the match, it is only noted.
pub fn check(responses: &Responses, correlations: &Correlations) -> Result<Vec<Note>> {
    // The correlations use each item's overall mean and variance, so gaps can keep a copy's below 1.
    let suspects: Vec<(usize, usize)> = correlations.close_pairs().take(100).collect();
    let mut notes = Vec::new();
    for &(first, second) in &suspects {
        let Some((mirrored, surprise)) = compare(responses, first, second) else { continue };
        // In a small perfect staircase, neighbouring items match by chance, and others come close.
        let stands_out = !suspects.iter().any(|&(a, b)| {
            (a, b) != (first, second) && (a == first || b == first) && compare(responses, a, b).is_none()
        });
        let [first, second] = [first, second].map(|item| responses.items()[item].name().to_owned());
        if surprise > if stands_out { 30.0 } else { 150.0 } {
            return Err(Error::DuplicateItems { first, second, mirrored });
        }
        if surprise > 10.0 && notes.len() < 10 {
            notes.push(Note::IdenticalItems { first, second });
        }
    }
    Ok(notes)
}

/// If one item's answer settles the other's: whether they run opposite ways, and minus the log of
/// the chance that independent items would match so.
fn compare(responses: &Responses, first: usize, second: usize) -> Option<(bool, f64)> {
    let (own, other) = (responses.catalogue.cells(first), responses.catalogue.cells(second));
    let mut partners = vec![(0, 0.0); own.len()];
    for (cells, weight) in responses.rows() {
        let find = |range: &std::ops::Range<usize>| {
            let cell = *cells.get(cells.partition_point(|&cell| (cell as usize) < range.start))? as usize;
            range.contains(&cell).then(|| cell - range.start)
        };
        if let (Some(category), Some(partner)) = (find(&own), find(&other)) {
            if partners[category].1 > 0.0 && partners[category].0 != partner {
                return None;
            }
            partners[category] = (partner, partners[category].1 + weight);
        }
    }
    partners.retain(|&(_, count)| count > 0.0);
    let total: f64 = partners.iter().map(|(_, count)| count).sum();
    let (copied, mirrored) =
        (partners.is_sorted_by(|a, b| a.0 < b.0), partners.is_sorted_by(|a, b| a.0 > b.0));
    (copied != mirrored)
        .then(|| (mirrored, partners.iter().map(|(_, count)| count * (total / count).ln()).sum()))
}
