//! The dense linear algebra that nalgebra lacks, or does too slowly at thousands of rows.

use nalgebra::{DMatrix, DVector, SymmetricEigen};
use rand::RngExt;
use rayon::prelude::*;

use super::small::{Factor, add_scaled};
use super::{dot, stream};
use crate::progress::Monitor;

/// The matrix with these rows. `what` names their entries, should their lengths differ.
pub fn matrix_of_rows(
    what: &'static str,
    rows: &[impl AsRef<[f64]>],
) -> crate::Result<DMatrix<f64>> {
    let width = rows.first().map_or(0, |row| row.as_ref().len());
    for row in rows {
        crate::error::check_shape(what, width, row.as_ref().len())?;
    }
    Ok(DMatrix::from_fn(rows.len(), width, |row, column| {
        rows[row].as_ref()[column]
    }))
}

pub fn rows_of(matrix: &DMatrix<f64>) -> impl Iterator<Item = Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().copied().collect())
}

/// The value or its negative. Subtracting from zero keeps an exact zero positive.
pub fn signed(value: f64, is_reversed: bool) -> f64 {
    if is_reversed { 0.0 - value } else { value }
}

/// The matrix whose column k is the old column `axes[k].0`, reversed if `axes[k].1`.
pub fn on_axes(matrix: &DMatrix<f64>, axes: &[(usize, bool)]) -> DMatrix<f64> {
    DMatrix::from_fn(matrix.nrows(), axes.len(), |row, k| {
        signed(matrix[(row, axes[k].0)], axes[k].1)
    })
}

/// Eigenvalues from the largest down, and their vectors as columns.
pub fn eigen(matrix: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let size = matrix.nrows();
    let Some(eigen) = SymmetricEigen::try_new(matrix.clone(), f64::EPSILON, 200 * size) else {
        // Only a matrix with NaN in it fails to converge.
        return (
            DVector::from_element(size, 1.0),
            DMatrix::identity(size, size),
        );
    };
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    (
        eigen.eigenvalues.select_rows(&order),
        eigen.eigenvectors.select_columns(&order),
    )
}

/// The largest `count` eigenvalues of a symmetric matrix, and their vectors, by Lanczos' method.
///
/// `multiply(vector, product)` sets the matrix's product with a vector. Eigenvalues that stand
/// clear of the rest are exact. Those in a crowd, as noise gives, come out a little low.
pub fn leading_eigen(
    size: usize,
    count: usize,
    mut multiply: impl FnMut(&[f64], &mut [f64]),
) -> (DVector<f64>, DMatrix<f64>) {
    /// Steps beyond two for each eigenvalue.
    const SPARE_STEPS: usize = 20;
    /// A product this short holds only rounding, so the next direction is drawn afresh.
    const EXHAUSTED: f64 = 1e-6;
    let steps = size.min(2 * count + SPARE_STEPS);
    let mut basis: Vec<f64> = Vec::with_capacity(size * steps);
    let mut reduced = DMatrix::zeros(steps, steps);
    let mut next = vec![0.0; size];
    let mut rng = stream(0, 0);
    for step in 0..steps {
        while remove_span(&mut next, &basis) < EXHAUSTED {
            next.fill_with(|| rng.random_range(-1.0..1.0));
        }
        let length = remove_span(&mut next, &basis);
        basis.extend(next.iter().map(|value| value / length));
        multiply(&basis[step * size..], &mut next);
        for (earlier, vector) in basis
            .chunks_exact(size)
            .enumerate()
            .skip(step.saturating_sub(1))
        {
            reduced[(step, earlier)] = dot(vector, &next);
            reduced[(earlier, step)] = reduced[(step, earlier)];
        }
    }
    let (values, vectors) = eigen(&reduced);
    (
        values.rows(0, count).into(),
        DMatrix::from_vec(size, steps, basis) * vectors.columns(0, count),
    )
}

/// Takes from `vector` its part along orthonormal vectors that lie end to end. Returns the length
/// left.
fn remove_span(vector: &mut [f64], basis: &[f64]) -> f64 {
    for direction in basis.chunks_exact(vector.len()) {
        add_scaled(vector, -dot(direction, vector), direction);
    }
    dot(vector, vector).sqrt()
}

/// The inverse of a positive definite matrix, and the log of the matrix's determinant.
pub fn definite_inverse(matrix: &DMatrix<f64>) -> (DMatrix<f64>, f64) {
    let mut factor = Factor::new(matrix.nrows());
    factor.set_damped(matrix.as_slice());
    (
        DMatrix::from_vec(matrix.nrows(), matrix.nrows(), factor.inverse()),
        2.0 * factor.log_determinant(),
    )
}

/// Applies `function` to the eigenvalues of a symmetric matrix.
pub fn spectral(matrix: &DMatrix<f64>, function: impl Fn(f64) -> f64) -> DMatrix<f64> {
    let (values, vectors) = eigen(matrix);
    (&vectors * DMatrix::from_diagonal(&values.map(function)) * vectors.transpose())
        .symmetric_part()
}

/// The orthogonal matrix nearest to a square matrix, or `None` if that is singular.
pub fn nearest_orthogonal(matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let (values, vectors) = eigen(&matrix.tr_mul(matrix));
    let inverse_root = DMatrix::from_diagonal(&values.map(|value| value.sqrt().recip()));
    (values.min() > 1e-10 * values.max())
        .then(|| matrix * (&vectors * inverse_root * vectors.transpose()))
}

/// The standard deviations and the correlation matrix of a covariance matrix.
pub fn standardise(covariance: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let sd = covariance.diagonal().map(f64::sqrt);
    let correlation = covariance
        .map_with_location(|k, l, value| if k == l { 1.0 } else { value / (sd[k] * sd[l]) });
    (sd, correlation)
}

/// A correlation matrix close to the one given, whose eigenvalues are about `floor` or more.
pub fn keep_definite(correlation: DMatrix<f64>, floor: f64) -> DMatrix<f64> {
    let margin = DMatrix::identity(correlation.nrows(), correlation.ncols()) * floor;
    if (&correlation - margin).cholesky().is_some() {
        return correlation;
    }
    standardise(&spectral(&correlation, |value| value.max(floor))).1
}

/// Columns that are updated together, by one matrix product.
const PANEL: usize = 64;

/// Adds `factor` X X' to the lower triangle of `sum`, in the columns from `first` on.
///
/// X has a row for each of those columns. Entries just above the diagonal are overwritten too.
pub fn add_outer(sum: &mut DMatrix<f64>, first: usize, factor: f64, x: &DMatrix<f64>) {
    let size = sum.nrows();
    sum.as_mut_slice()[first * size..]
        .par_chunks_mut(PANEL * size)
        .enumerate()
        .for_each(|(panel, columns)| {
            let (start, width) = (panel * PANEL, columns.len() / size);
            let mut columns = nalgebra::DMatrixViewMut::from_slice(columns, size, width);
            let mut below = columns.rows_range_mut(first + start..);
            below.gemm(
                factor,
                &x.rows_range(start..),
                &x.rows(start, width).transpose(),
                1.0,
            );
        });
}

/// The Cholesky factor L of a large positive definite matrix.
#[derive(Debug)]
pub struct LargeFactor {
    /// L below the diagonal blocks.
    lower: DMatrix<f64>,
    /// The inverse of each diagonal block of L.
    inverses: Vec<DMatrix<f64>>,
}

impl LargeFactor {
    /// Factors the lower triangle of `lower`. Fails with the first row that depends on earlier
    /// ones.
    pub fn new(lower: DMatrix<f64>) -> Result<Self, usize> {
        Self::watched(lower, Monitor::NONE).expect("nobody can cancel")
    }

    /// The same, for a matrix so large that the user may cancel.
    pub fn watched(
        mut lower: DMatrix<f64>,
        monitor: &Monitor,
    ) -> crate::Result<Result<Self, usize>> {
        let size = lower.nrows();
        let diagonal = lower.diagonal();
        let mut inverses = Vec::new();
        for start in (0..size).step_by(PANEL) {
            let (width, end) = (PANEL.min(size - start), size.min(start + PANEL));
            monitor.pulse()?;
            let mut factor = Factor::new(width);
            if let Err(row) = factor.set(
                lower
                    .view((start, start), (width, width))
                    .transpose()
                    .as_slice(),
            ) {
                return Ok(Err(start + row));
            }
            let mut inverse = DMatrix::zeros(width, width);
            factor.invert(inverse.as_mut_slice(), &mut vec![0.0; width * width]);
            if let Some(row) =
                (0..width).find(|&k| diagonal[start + k] * inverse[(k, k)].powi(2) > 1e11)
            {
                return Ok(Err(start + row));
            }
            let panel = lower.view_range(end.., start..end) * inverse.transpose();
            add_outer(&mut lower, end, -1.0, &panel);
            lower.view_range_mut(end.., start..end).copy_from(&panel);
            inverses.push(inverse);
        }
        Ok(Ok(Self { lower, inverses }))
    }

    /// Replaces X by L^-1 X.
    pub fn forward(&self, x: &mut DMatrix<f64>) {
        self.forward_watched(x, Monitor::NONE)
            .expect("nobody can cancel");
    }

    pub fn forward_watched(&self, x: &mut DMatrix<f64>, monitor: &Monitor) -> crate::Result<()> {
        let size = x.nrows();
        x.as_mut_slice()
            .par_chunks_mut(PANEL * size)
            .try_for_each(|columns| {
                let width = columns.len() / size;
                let mut x = nalgebra::DMatrixViewMut::from_slice(columns, size, width);
                for (block, inverse) in self.inverses.iter().enumerate() {
                    monitor.pulse()?;
                    let (start, end) = (block * PANEL, block * PANEL + inverse.nrows());
                    let solved = inverse * x.rows_range(start..end);
                    x.rows_range_mut(start..end).copy_from(&solved);
                    if end < size && solved.iter().any(|&value| value != 0.0) {
                        x.rows_range_mut(end..).gemm(
                            -1.0,
                            &self.lower.view_range(end.., start..end),
                            &solved,
                            1.0,
                        );
                    }
                }
                Ok(())
            })
    }
}
