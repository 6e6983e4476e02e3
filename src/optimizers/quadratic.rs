use nalgebra::DMatrix;

use crate::error::{check_count, check_shape};
use crate::kernel::small::{Factor, inner};
use crate::{Error, Result, limits};

/// The function x'Hx / 2 - c'x, with H positive definite.
#[derive(Clone, Debug, PartialEq)]
pub struct Quadratic {
    pub(super) hessian: Vec<f64>,
    pub(super) linear: Vec<f64>,
}

impl Quadratic {
    /// From H and c.
    ///
    /// # Errors
    ///
    /// If the sizes disagree, or the Hessian is not positive definite.
    pub fn new(hessian: &DMatrix<f64>, linear: &[f64]) -> Result<Self> {
        check_count("loadings", linear.len(), limits::TRAITS)?;
        check_shape("rows of the Hessian", linear.len(), hessian.nrows())?;
        check_shape("columns of the Hessian", linear.len(), hessian.ncols())?;
        let hessian = hessian.symmetric_part().as_slice().to_vec();
        if Factor::new(linear.len()).set(&hessian).is_err()
            || !linear.iter().all(|value| value.is_finite())
        {
            return Err(Error::parameters(
                "a quadratic needs finite terms and a positive definite Hessian",
            ));
        }
        Ok(Self {
            hessian,
            linear: linear.to_vec(),
        })
    }

    /// Of any size, from a Hessian that is known to be positive definite.
    pub(crate) fn unchecked(hessian: &DMatrix<f64>, linear: &[f64]) -> Self {
        Self {
            hessian: hessian.as_slice().to_vec(),
            linear: linear.to_vec(),
        }
    }

    /// The number of variables.
    pub fn size(&self) -> usize {
        self.linear.len()
    }

    /// Row `k` of H.
    pub fn hessian_row(&self, k: usize) -> &[f64] {
        &self.hessian[k * self.size()..][..self.size()]
    }

    /// The derivative in variable `k` at `x`.
    pub fn slope(&self, x: &[f64], k: usize) -> f64 {
        inner(self.hessian_row(k), x) - self.linear[k]
    }

    /// The value at `x`.
    pub fn value(&self, x: &[f64]) -> f64 {
        (0..self.size())
            .map(|k| x[k] * (self.slope(x, k) - self.linear[k]) / 2.0)
            .sum()
    }
}
