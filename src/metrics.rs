//! How close an estimate is to a known truth.
//!
//! ```
//! use sparse_mirt::{metrics, nalgebra::DMatrix};
//!
//! let truth = DMatrix::from_row_slice(2, 2, &[1.0, 0.0, 0.0, 1.0]);
//! let swapped = DMatrix::from_row_slice(2, 2, &[0.0, -1.0, 1.0, 0.2]);
//! let recovery = metrics::recovery(&swapped, &truth)?;
//! assert_eq!(recovery.cer, 0.75);
//! assert!((recovery.mse - 0.01).abs() < 1e-12);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

use nalgebra::DMatrix;

use crate::error::{check_count, check_limit, check_shape};
use crate::kernel::linalg::nearest_orthogonal;
use crate::models::check_trait_values;
use crate::rotation::{adjusted_rand, best_axes};
use crate::{Error, Result, limits};

/// Entry-by-entry agreement of two matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recovery {
    /// The share of entries that are zero in both or in neither: the correct estimate rate (CER),
    /// which for new items is called the correct specification rate (CSR).
    pub cer: f64,
    /// The mean squared error. Its root is the RMSE.
    pub mse: f64,
    /// The mean absolute error (AME).
    pub ame: f64,
}

fn check(estimate: &DMatrix<f64>, truth: &DMatrix<f64>) -> Result<()> {
    check_shape("rows of the estimate", truth.nrows(), estimate.nrows())?;
    check_shape("columns of the estimate", truth.ncols(), estimate.ncols())?;
    check_count("entries to compare", truth.len(), usize::MAX)?;
    check_limit("traits", truth.ncols(), limits::TRAITS)?;
    check_trait_values(estimate.as_slice()).and(check_trait_values(truth.as_slice()))
}

/// Compares two matrices as they stand.
///
/// # Errors
///
/// If the matrices differ in shape, are empty, or hold a value that is not finite.
pub fn compare(estimate: &DMatrix<f64>, truth: &DMatrix<f64>) -> Result<Recovery> {
    check(estimate, truth)?;
    let (errors, agreed) = (
        estimate - truth,
        estimate.zip_map(truth, |a, b| f64::from((a == 0.0) == (b == 0.0))),
    );
    Ok(Recovery {
        cer: agreed.mean(),
        mse: errors.norm_squared() / truth.len() as f64,
        ame: errors.abs().mean(),
    })
}

/// Compares estimated loadings with true ones, after [`align`].
///
/// # Errors
///
/// As [`compare`].
pub fn recovery(estimate: &DMatrix<f64>, truth: &DMatrix<f64>) -> Result<Recovery> {
    compare(&align(estimate, truth)?, truth)
}

/// The estimate with its columns in the order and signs that give the least squared error.
///
/// # Errors
///
/// As [`compare`].
pub fn align(estimate: &DMatrix<f64>, truth: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    check(estimate, truth)?;
    let axes = best_axes(estimate, truth);
    Ok(DMatrix::from_fn(truth.nrows(), truth.ncols(), |row, k| {
        estimate[(row, axes[k].0)] * if axes[k].1 { -1.0 } else { 1.0 }
    }))
}

/// The estimate under the orthogonal rotation that gives the least squared error, for dense fits.
///
/// # Errors
///
/// As [`compare`].
pub fn procrustes(estimate: &DMatrix<f64>, truth: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    check(estimate, truth)?;
    let turn = nearest_orthogonal(&estimate.tr_mul(truth));
    Ok(estimate
        * turn.ok_or_else(|| {
            Error::parameters("the two matrices do not span the same number of traits")
        })?)
}

/// The adjusted Rand index of two groupings of the same items, such as a key and
/// [`Fit::clusters`](crate::Fit::clusters).
///
/// It is 1 if they are the same but for their labels, and about 0 if they are unrelated.
///
/// ```
/// use sparse_mirt::metrics::adjusted_rand_index;
///
/// assert_eq!(adjusted_rand_index(&["A", "A", "C", "C"], &[1, 1, 0, 0])?, 1.0);
/// assert!((adjusted_rand_index(&["A", "A", "C", "C"], &[0, 0, 1, 2])? - 4.0 / 7.0).abs() < 1e-12);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// If the two differ in length.
///
/// # Errors
///
/// If the groupings differ in length.
pub fn adjusted_rand_index<A: Ord, B: Ord>(first: &[A], second: &[B]) -> Result<f64> {
    check_shape("items of the second grouping", first.len(), second.len())?;
    Ok(adjusted_rand(first, second))
}
