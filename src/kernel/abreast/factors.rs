//! Cholesky factors, one for each person. Matrices are square and row-major.

use fearless_simd::prelude::*;

use super::{Each, add_product, all, inner};

/// A pivot below this share of its diagonal entry is lost in rounding.
const LEAST_PIVOT: f32 = 1e-6;

/// L below the diagonal, and the reciprocals of its diagonal.
#[derive(Debug)]
pub struct Factors {
    size: usize,
    lower: Vec<Each>,
}

impl Factors {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            lower: vec![Each::default(); size * size],
        }
    }

    /// Factors the lower triangle of `matrix`, and says if it is positive definite for everyone.
    /// Where it is not, the pivots are raised.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, simd: S, matrix: &[Each]) -> bool {
        let size = self.size;
        let mut is_definite = true;
        for k in 0..size {
            let (above, row) = self.lower.split_at_mut(k * size);
            let source = &matrix[k * size..][..=k];
            for (l, earlier) in above.chunks_exact(size).enumerate() {
                let rest = source[l].load(simd) - inner(simd, &row[..l], earlier);
                row[l].store(rest * earlier[l].load(simd));
            }
            let diagonal = source[k].load(simd);
            let pivot = diagonal - inner(simd, &row[..k], &row[..k]);
            let least = diagonal.abs().mul_add(LEAST_PIVOT, f32::MIN_POSITIVE);
            is_definite &= pivot.simd_gt(least).all_true();
            row[k].store(all(simd, 1.0) / pivot.max(least).sqrt());
        }
        is_definite
    }

    /// Replaces x by L^-1 x.
    #[inline(always)]
    pub fn forward<S: Simd>(&self, simd: S, x: &mut [Each]) {
        for (k, row) in self.lower.chunks_exact(self.size).enumerate() {
            let rest = x[k].load(simd) - inner(simd, &x[..k], row);
            x[k].store(rest * row[k].load(simd));
        }
    }

    /// Replaces x by L'^-1 x.
    #[inline(always)]
    pub fn backward<S: Simd>(&self, simd: S, x: &mut [Each]) {
        for (k, row) in self.lower.chunks_exact(self.size).enumerate().rev() {
            let solved = x[k].load(simd) * row[k].load(simd);
            x[k].store(solved);
            for (earlier, entry) in x[..k].iter_mut().zip(row) {
                add_product(simd, earlier, -solved, entry.load(simd));
            }
        }
    }

    /// Sets the upper triangle of `root` to L'^-1.
    #[inline(always)]
    pub fn invert_root<S: Simd>(&self, simd: S, root: &mut [Each]) {
        let size = self.size;
        for (l, row) in self.lower.chunks_exact(size).enumerate() {
            root[l * size + l] = row[l];
            for (k, root) in root.chunks_exact_mut(size).enumerate().take(l) {
                let sum = inner(simd, &root[k..l], &row[k..]);
                root[l].store(-sum * row[l].load(simd));
            }
        }
    }
}

/// Sets the lower triangle of `product` to U U', for an upper triangular U.
#[inline(always)]
pub fn square<S: Simd>(simd: S, upper: &[Each], size: usize, product: &mut [Each]) {
    for (k, row) in upper.chunks_exact(size).enumerate() {
        for l in 0..=k {
            product[k * size + l].store(inner(simd, &row[k..], &upper[l * size + k..]));
        }
    }
}
