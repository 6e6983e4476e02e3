//! Sums of products of the items' scores, over the persons who answered both.

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView};

use crate::Responses;
use crate::kernel::fold_blocks;

/// Persons in one matrix product, few enough that their scores stay in the cache.
const BATCH: usize = 256;
/// With a smaller share of the items answered, scattered sums are quicker than a matrix product.
const DENSE_SHARE: f64 = 1.0 / 6.0;

/// Sums for each pair of items. Only the lower triangles are sure to be filled.
pub(super) struct Products {
    /// Of the products of their scores.
    pub sums: DMatrix<f32>,
    /// Of the weights of the persons who answered both.
    pub counts: DMatrix<f32>,
}

/// Answers, with a score for each cell and a weight for each person.
#[derive(Clone, Copy)]
pub(super) struct Scored<'a> {
    pub responses: &'a Responses,
    pub scores: &'a [f32],
    pub weights: &'a [f64],
}

impl Scored<'_> {
    pub fn products(self) -> Products {
        let (persons, items) = (self.responses.n_persons(), self.responses.n_items());
        let is_dense = self.responses.n_answers() as f64 > DENSE_SHARE * (persons * items) as f64;
        let block = |persons: Range<usize>, _: &mut [()]| {
            let mut products = Products {
                sums: DMatrix::zeros(items, items),
                counts: DMatrix::zeros(items, items),
            };
            let counted: Vec<usize> = persons
                .filter(|&person| self.weights[person] > 0.0)
                .collect();
            if is_dense {
                self.add_by_matrices(&counted, &mut products);
            } else {
                self.add_by_pairs(&counted, &mut products);
            }
            products
        };
        let merge = |a: Products, b: Products| Products {
            sums: a.sums + b.sums,
            counts: a.counts + b.counts,
        };
        // Each block has its own sums, so wide tables get few blocks.
        let smallest_block = (items * items / 100).max(2 * BATCH);
        fold_blocks(persons, smallest_block, &mut [], &block, &merge)
    }

    fn add_by_matrices(self, persons: &[usize], products: &mut Products) {
        let catalogue = &*self.responses.catalogue;
        let items = self.responses.n_items();
        let (mut scores, mut seen) = (Vec::new(), Vec::new());
        // Most persons answer everything, and so add alike to every count.
        let mut complete = 0.0;
        for batch in persons.chunks(BATCH) {
            scores.clear();
            seen.clear();
            for &person in batch {
                let cells = self.responses.row(person);
                let root = self.weights[person].sqrt() as f32;
                if cells.len() == items {
                    scores.extend(cells.iter().map(|&cell| root * self.scores[cell as usize]));
                    complete += self.weights[person];
                    continue;
                }
                let (first_score, first_seen) = (scores.len(), seen.len());
                scores.resize(first_score + items, 0.0);
                seen.resize(first_seen + items, 0.0);
                for &cell in cells {
                    let item = catalogue.item_of(cell);
                    scores[first_score + item] = root * self.scores[cell as usize];
                    seen[first_seen + item] = root;
                }
            }
            add_outer_products(&mut products.sums, &scores);
            add_outer_products(&mut products.counts, &seen);
        }
        products.counts.add_scalar_mut(complete as f32);
    }

    fn add_by_pairs(self, persons: &[usize], products: &mut Products) {
        let catalogue = &*self.responses.catalogue;
        let mut answers = Vec::new();
        for &person in persons {
            let weight = self.weights[person] as f32;
            let cells = self.responses.row(person);
            answers.clear();
            answers.extend(
                cells
                    .iter()
                    .map(|&cell| (catalogue.item_of(cell), self.scores[cell as usize])),
            );
            for (at, &(item, score)) in answers.iter().enumerate() {
                for &(other, other_score) in &answers[at..] {
                    products.sums[(other, item)] += weight * score * other_score;
                    products.counts[(other, item)] += weight;
                }
            }
        }
    }
}

/// Adds x x' to `sums` for each of the vectors x that lie end to end in `vectors`.
fn add_outer_products(sums: &mut DMatrix<f32>, vectors: &[f32]) {
    let (size, count) = (sums.nrows(), vectors.len() / sums.nrows());
    if count > 0 {
        let columns = DMatrixView::from_slice(vectors, size, count);
        sums.gemm(1.0, &columns, &columns.transpose(), 1.0);
    }
}
