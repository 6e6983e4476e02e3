//! The distribution of a sum of items' scores, by the recursion of Lord and Wingersky.

use nalgebra::DMatrix;

/// One item of a sum.
#[derive(Clone, Debug)]
pub(crate) struct Summand {
    /// The chance of each category, with a row for each point in the traits' space.
    pub chances: DMatrix<f64>,
    /// What each category adds.
    pub scores: Vec<usize>,
}

/// The joint chance of each point (a row) and each sum from 0 (a column).
#[derive(Clone, Debug)]
pub(crate) struct SumChances(pub DMatrix<f64>);

impl SumChances {
    /// For no items yet, at points with these weights.
    pub fn new(weights: &[f64]) -> Self {
        Self(DMatrix::from_column_slice(weights.len(), 1, weights))
    }

    pub fn plus(&self, items: &[Summand]) -> Self {
        items
            .iter()
            .fold(self.clone(), |sums, item| sums.plus_one(item))
    }

    fn plus_one(&self, item: &Summand) -> Self {
        let points = self.0.nrows();
        let most = item.scores.iter().max().unwrap_or(&0);
        let mut joint = DMatrix::zeros(points, self.0.ncols() + most);
        for (sum, before) in self.0.as_slice().chunks_exact(points).enumerate() {
            for (chances, score) in item
                .chances
                .as_slice()
                .chunks_exact(points)
                .zip(&item.scores)
            {
                let after = &mut joint.as_mut_slice()[(sum + score) * points..][..points];
                for ((after, before), chance) in after.iter_mut().zip(before).zip(chances) {
                    *after += before * chance;
                }
            }
        }
        Self(joint)
    }

    /// For each of these items, the joint chance of the sum of all the others (a row) and each of
    /// its categories (a column).
    ///
    /// Halving shares the work between the items, so that it grows as n log n in place of n squared.
    pub fn beside_each(&self, items: &[Summand]) -> Vec<DMatrix<f64>> {
        if items.len() < 2 {
            return items
                .iter()
                .map(|item| self.0.tr_mul(&item.chances))
                .collect();
        }
        let (first, second) = items.split_at(items.len() / 2);
        let (mut tables, more) = rayon::join(
            || self.plus(second).beside_each(first),
            || self.plus(first).beside_each(second),
        );
        tables.extend(more);
        tables
    }
}
