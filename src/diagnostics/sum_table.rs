//! One item's observed and expected answers at each sum score, and the joining of sparse cells.

use nalgebra::DMatrix;

use crate::kernel::small::{add_scaled, arg_max};

/// A cell that expects fewer persons is joined to a neighbour.
const LEAST_EXPECTED: f64 = 1.0;

/// The observed and the expected persons in each category.
#[derive(Clone, Debug)]
struct Row(Vec<[f64; 2]>);

impl Row {
    fn persons(&self) -> f64 {
        self.0.iter().map(|[observed, _]| observed).sum()
    }

    fn add(&mut self, other: &Self) {
        add_scaled(self.0.as_flattened_mut(), 1.0, other.0.as_flattened());
    }

    /// With each sparse category joined to its smaller neighbour.
    fn with_joined_cells(mut self) -> Self {
        while self.0.len() > 1 {
            let sparsest = arg_max(self.0.iter().map(|[_, expected]| -expected));
            if self.0[sparsest][1] >= LEAST_EXPECTED {
                break;
            }
            let into = smaller_neighbour(sparsest, self.0.len(), |at| self.0[at][1]);
            let cell = self.0[sparsest];
            add_scaled(&mut self.0[into], 1.0, &cell);
            self.0.remove(sparsest);
        }
        self
    }
}

/// Of the neighbours of a place among `count`, the one of less size, and in a tie the lower.
fn smaller_neighbour(at: usize, count: usize, size: impl Fn(usize) -> f64) -> usize {
    if at == 0 || (at + 1 < count && size(at + 1) < size(at - 1)) {
        at + 1
    } else {
        at - 1
    }
}

/// A row for each sum, from the lowest.
#[derive(Clone, Debug)]
pub(super) struct SumTable(Vec<Row>);

impl SumTable {
    /// From the persons, and the model's joint chances, of each sum and category.
    pub fn new(observed: &DMatrix<f64>, chances: &DMatrix<f64>) -> Self {
        let row = |sum: usize| {
            let scale = observed.row(sum).sum() / chances.row(sum).sum().max(f64::MIN_POSITIVE);
            let cell =
                |category: usize| [observed[(sum, category)], scale * chances[(sum, category)]];
            Row((0..observed.ncols()).map(cell).collect())
        };
        Self((0..observed.nrows()).map(row).collect())
    }

    pub fn persons(&self) -> f64 {
        self.0.iter().map(Row::persons).sum()
    }

    fn join(&mut self, from: usize, into: usize) {
        let row = self.0[from].clone();
        self.0[into].add(&row);
        self.0.remove(from);
    }

    /// The lowest and the highest sum leave no choice, and are dropped. Those next to them rule
    /// out some categories, and join the first sum that allows all.
    pub fn without_ends(mut self) -> Self {
        let categories = self.0[0].0.len();
        self.0.pop();
        self.0.remove(0);
        for _ in 2..categories {
            if self.0.len() > 2 {
                self.join(0, 1);
                self.join(self.0.len() - 1, self.0.len() - 2);
            }
        }
        self.0.retain(|row| row.persons() > 0.0);
        self
    }

    /// Joins rows until each has two cells that are not sparse, and then the sparse cells of each.
    pub fn pooled(mut self) -> Self {
        while let Some(at) = self.first_row(|row| row.persons() <= 1.0) {
            self.join(
                at,
                if at + 1 < self.0.len() {
                    at + 1
                } else {
                    at - 1
                },
            );
        }
        while let Some(at) = self.first_row(|row| row.clone().with_joined_cells().0.len() < 2) {
            self.join(
                at,
                smaller_neighbour(at, self.0.len(), |at| self.0[at].persons()),
            );
        }
        Self(self.0.into_iter().map(Row::with_joined_cells).collect())
    }

    /// The first row that is sparse, while there is another to join it to.
    fn first_row(&self, is_sparse: impl Fn(&Row) -> bool) -> Option<usize> {
        self.0
            .iter()
            .position(is_sparse)
            .filter(|_| self.0.len() > 1)
    }

    pub fn chi_square(&self) -> f64 {
        let cells = self
            .0
            .iter()
            .flat_map(|row| &row.0)
            .filter(|[_, expected]| *expected > 0.0);
        cells
            .map(|[observed, expected]| (observed - expected).powi(2) / expected)
            .sum()
    }

    /// The cells, less one for each row's given total.
    pub fn free_cells(&self) -> usize {
        self.0.iter().map(|row| row.0.len() - 1).sum()
    }
}
