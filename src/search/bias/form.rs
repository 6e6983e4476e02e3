//! Quadratic forms, and solving for some of their variables.

use nalgebra::{DMatrix, DVector};

use crate::kernel::linalg::LargeFactor;
use crate::optimizers::Sweep;

/// The deviance x'Hx - 2c'x.
#[derive(Clone, Debug)]
pub(super) struct Form {
    pub hessian: DMatrix<f64>,
    pub linear: DVector<f64>,
}

/// Some variables of a form, at their best for any values of the rest.
#[derive(Debug)]
pub(super) struct Solved {
    /// The inverse of their Hessian's Cholesky factor.
    root: DMatrix<f64>,
    /// That times their part of c, and times their products with the rest.
    linear: DVector<f64>,
    mixed: DMatrix<f64>,
}

impl Form {
    pub fn zeros(size: usize) -> Self {
        Self {
            hessian: DMatrix::zeros(size, size),
            linear: DVector::zeros(size),
        }
    }

    pub fn size(&self) -> usize {
        self.linear.len()
    }

    pub fn value(&self, x: &DVector<f64>) -> f64 {
        (&self.hessian * x - 2.0 * &self.linear).dot(x)
    }

    /// Adds `factor` times a form in the first variables.
    pub fn add(&mut self, factor: f64, other: &Self) {
        let size = other.size();
        let mut corner = self.hessian.view_mut((0, 0), (size, size));
        corner += &other.hessian * factor;
        self.linear
            .rows_mut(0, size)
            .axpy(factor, &other.linear, 1.0);
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.hessian *= factor;
        self.linear *= factor;
        self
    }

    /// The form in these variables, with all the others at zero.
    pub fn select(&self, kept: &[usize]) -> Self {
        let entry = |row: usize, column: usize| self.hessian[(kept[row], kept[column])];
        Self {
            hessian: DMatrix::from_fn(kept.len(), kept.len(), entry),
            linear: self.linear.select_rows(kept),
        }
    }

    /// With these variables solved for, and the others at zero.
    pub fn swept(&self, inside: &[usize]) -> Sweep {
        let mut sweep = Sweep::new(self.size(), |k, l| self.hessian[(k, l)], |k| self.linear[k]);
        for &k in inside {
            sweep.toggle(k);
        }
        sweep
    }

    /// The form in the later variables, with the first `count` solved for.
    pub fn solve_first(&self, count: usize) -> (Self, Solved) {
        let root = inverse_root(self.hessian.view((0, 0), (count, count)).into());
        let solved = Solved {
            linear: &root * self.linear.rows(0, count),
            mixed: &root * self.hessian.view_range(..count, count..),
            root,
        };
        let transposed = solved.mixed.transpose();
        let rest = Self {
            hessian: self.hessian.view_range(count.., count..) - &transposed * &solved.mixed,
            linear: self.linear.rows_range(count..) - transposed * &solved.linear,
        };
        (rest, solved)
    }
}

impl Solved {
    pub fn values(&self, rest: &DVector<f64>) -> DVector<f64> {
        self.root.tr_mul(&(&self.linear - &self.mixed * rest))
    }

    /// How far they lower the deviance, with the rest at zero. It is negative.
    pub fn deviance(&self) -> f64 {
        -self.linear.norm_squared()
    }

    /// The variance of one of them, with the rest held.
    pub fn variance(&self, variable: usize) -> f64 {
        self.root.column(variable).norm_squared()
    }
}

/// If the data leave some direction free, the diagonal is raised until they do not.
fn inverse_root(mut hessian: DMatrix<f64>) -> DMatrix<f64> {
    const FIRST_DAMPING: f64 = 1e-4;
    const GROWTH: f64 = 4.0;
    let mut root = DMatrix::identity(hessian.nrows(), hessian.nrows());
    let mut damping = FIRST_DAMPING;
    while !root.is_empty() && damping.is_finite() {
        if let Ok(factor) = LargeFactor::new(hessian.clone()) {
            factor.forward(&mut root);
            break;
        }
        hessian.set_diagonal(&hessian.map_diagonal(|entry| entry + damping * (entry.abs() + 1.0)));
        damping *= GROWTH;
    }
    root
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solving_in_two_stages_finds_the_minimum_of_the_whole() {
        let form = Form {
            hessian: DMatrix::from_row_slice(3, 3, &[4.0, 1.0, 2.0, 1.0, 3.0, 0.5, 2.0, 0.5, 5.0]),
            linear: DVector::from_vec(vec![1.0, -2.0, 3.0]),
        };
        let inverse = form.hessian.clone().try_inverse().unwrap();
        let expected = &inverse * &form.linear;
        let (rest, first) = form.solve_first(2);
        let last = rest.solve_first(1).1;
        let value = last.values(&DVector::zeros(0));
        assert!((value[0] - expected[2]).abs() < 1e-12);
        assert!((first.values(&value) - expected.rows(0, 2)).amax() < 1e-12);
        assert!((last.variance(0) - inverse[(2, 2)]).abs() < 1e-12);
    }
}
