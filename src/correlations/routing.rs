//! Logs of adaptive tests, in which earlier answers chose the later items.
//!
//! There two items are seen together only by persons of about one ability, so their correlation
//! is near zero or has the wrong sign. What tells a person's place is which items they were given.

use nalgebra::{DMatrix, DVector};

use crate::Responses;
use crate::data::standard_scores;
use crate::kernel::linalg::{eigen, leading_eigen};

/// Routing shows most on the items that everyone starts with, so only the most answered are
/// examined.
const ITEMS_EXAMINED: usize = 30;
/// Answers are routed if being given another item shifts their mean by this many standard
/// deviations. Booklets and skipped questions shift it by under half of this, and adaptive tests by
/// twice or more.
const LEAST_SHIFT: f64 = 0.1;
/// The squared shifts must also be this many times what chance gives.
const TIMES_CHANCE: f64 = 2.0;
/// Axes that are computed beyond one for each trait and one for its square.
const SPARE_AXES: usize = 2;

/// Whether the answer to one item foretells which other items a person was given.
pub fn is_routed(responses: &Responses, counts: &[f64]) -> bool {
    let (catalogue, items) = (&*responses.catalogue, responses.n_items());
    let respondents = |item: usize| counts[catalogue.cells(item)].iter().sum::<f64>();
    let mut examined: Vec<usize> = (0..items).collect();
    examined.sort_by(|&a, &b| respondents(b).total_cmp(&respondents(a)));
    examined.truncate(ITEMS_EXAMINED);
    // For each cell of an examined item: its row of the sums, and its score.
    let mut rows = vec![None; catalogue.n_cells()];
    for (row, &item) in examined.iter().enumerate() {
        for (cell, score) in catalogue
            .cells(item)
            .zip(standard_scores(&counts[catalogue.cells(item)]))
        {
            rows[cell] = Some((row, score));
        }
    }

    let mut sums = vec![(0.0, 0.0); examined.len() * items];
    for (cells, weight) in responses.rows() {
        for (row, score) in cells.iter().filter_map(|&cell| rows[cell as usize]) {
            for &other in cells {
                let (sum, count) = &mut sums[row * items + catalogue.item_of(other)];
                *sum += weight * score;
                *count += weight;
            }
        }
    }
    let (mut squares, mut by_chance, mut total) = (0.0, 0.0, 0.0);
    for (&item, sums) in examined.iter().zip(sums.chunks_exact(items)) {
        let respondents = respondents(item);
        for &(sum, count) in sums.iter().filter(|(_, count)| *count > 0.0) {
            squares += sum * sum / count;
            by_chance += 1.0 - count / respondents;
            total += count;
        }
    }
    squares > TIMES_CHANCE * by_chance && squares - by_chance > LEAST_SHIFT.powi(2) * total
}

/// The mean place of the persons in each cell, on this many axes along which they were routed.
///
/// The leading axes of a correspondence analysis hold the traits, but also their squares: the
/// horseshoe, which would fold a trait in two. So each axis in turn is what is largest once the
/// earlier ones, their squares and their products are taken out.
pub fn positions(responses: &Responses, counts: &[f64], axes: usize) -> DMatrix<f64> {
    let total: f64 = counts.iter().sum();
    let roots = DVector::from_iterator(
        counts.len(),
        counts.iter().map(|count| (count / total).sqrt()),
    );
    // With its rows times the roots of their shares, plain inner products are weighted ones.
    let mut left = correspondence_axes(responses, counts, 2 * axes + SPARE_AXES);
    for mut column in left.column_iter_mut() {
        column.component_mul_assign(&roots);
    }
    let mut removed = vec![roots.clone()];
    let mut places = DMatrix::zeros(counts.len(), axes);
    for k in 0..axes {
        let largest = &left * eigen(&left.tr_mul(&left)).1.column(0);
        places.set_column(
            k,
            &largest.zip_map(&roots, |value, root| value / root.max(f64::MIN_POSITIVE)),
        );
        let products = (0..=k).map(|l| largest.component_mul(&places.column(l)));
        for mut direction in std::iter::once(largest.clone()).chain(products) {
            for earlier in &removed {
                direction -= earlier * earlier.dot(&direction);
            }
            if let Some(direction) = direction.try_normalize(1e-9) {
                left -= &direction * direction.tr_mul(&left);
                removed.push(direction);
            }
        }
    }
    places
}

/// The mean place of the persons in each cell, on the leading axes of a correspondence analysis.
///
/// A person lies at the mean of their cells, and a cell at the mean of its persons. That uses both
/// what they were asked and what they answered, and needs no item's direction. The persons' places
/// are standardised.
fn correspondence_axes(responses: &Responses, counts: &[f64], axes: usize) -> DMatrix<f64> {
    let roots: Vec<f64> = counts
        .iter()
        .map(|count| count.sqrt().max(f64::MIN_POSITIVE))
        .collect();
    let total: f64 = counts.iter().sum();
    let (values, vectors) =
        leading_eigen(counts.len(), axes.min(counts.len()), |vector, product| {
            let places: Vec<f64> = vector
                .iter()
                .zip(&roots)
                .map(|(value, root)| value / root)
                .collect();
            let centre = places
                .iter()
                .zip(counts)
                .map(|(place, count)| place * count)
                .sum::<f64>()
                / total;
            product.fill(0.0);
            for (cells, weight) in responses.rows() {
                let person = cells.iter().map(|&cell| places[cell as usize]).sum::<f64>()
                    / cells.len() as f64;
                for &cell in cells {
                    product[cell as usize] += weight * (person - centre) / roots[cell as usize];
                }
            }
        });
    let place = |cell: usize, k: usize| {
        values.get(k).map_or(0.0, |value| {
            (value.max(0.0) * total).sqrt() * vectors[(cell, k)] / roots[cell]
        })
    };
    DMatrix::from_fn(counts.len(), axes, place)
}
