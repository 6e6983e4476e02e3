//! Kernels that rate a whole bank of items, with one item in each lane.

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::level;
use super::math::exp;
use super::real::{Lanes, Real};

/// A table with a row for each item, stored sixteen rows at a time. Ranking items needs no more
/// than `f32`.
#[derive(Clone, Debug)]
pub struct Columns {
    rows: usize,
    width: usize,
    lanes: Vec<Lanes<f32>>,
}

impl Columns {
    pub fn new(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut lanes = vec![Lanes::<f32>::default(); rows.div_ceil(f32::LANES) * width];
        for row in 0..rows {
            (0..width).for_each(|k| {
                lanes[row / f32::LANES * width + k].0[row % f32::LANES] = value(row, k) as f32
            });
        }
        Self { rows, width, lanes }
    }

    /// Sets `out` to weight times x'Mx for each row x, given a symmetric M.
    pub fn quadratic_forms(&self, matrix: &[f64], weights: &[f64], out: &mut [f64]) {
        // Each row of the lower triangle, with the entries off the diagonal counted twice.
        let entry = |(at, value): (usize, &f64)| {
            *value as f32 * if at % (self.width + 1) == 0 { 1.0 } else { 2.0 }
        };
        let matrix: Vec<f32> = matrix.iter().enumerate().map(entry).collect();
        let mut forms = Vec::with_capacity(self.rows.div_ceil(f32::LANES));
        dispatch!(level(), simd => {
            for x in self.lanes.chunks_exact(self.width) {
                let mut sum = f32x16::splat(simd, 0.0);
                for ((k, own), entries) in x.iter().enumerate().zip(matrix.chunks_exact(self.width)) {
                    let mut row = f32x16::splat(simd, 0.0);
                    for (other, &entry) in x[..=k].iter().zip(entries) {
                        row = other.load(simd).mul_add(entry, row);
                    }
                    sum = row.mul_add(own.load(simd), sum);
                }
                forms.push(sum.to_array());
            }
            out.iter_mut().zip(weights).zip(forms.as_flattened()).for_each(|((out, weight), &form)| *out = weight * f64::from(form));
        })
    }

    /// With the rows as loadings, the Fisher information about eta of graded items.
    ///
    /// `odds` holds exp(-intercept) from each item's hardest threshold to its easiest, and then
    /// zeros.
    pub fn graded_information(&self, odds: &Self, theta: &[f64]) -> Vec<f64> {
        let mut information = Vec::with_capacity(self.rows.div_ceil(f32::LANES));
        dispatch!(level(), simd => {
            for (loadings, odds) in self.lanes.chunks_exact(self.width).zip(odds.lanes.chunks_exact(odds.width)) {
                let zero = f32x16::splat(simd, 0.0);
                let (mut eta, mut sum, mut v) = (zero, zero, zero);
                for (loading, &value) in loadings.iter().zip(theta) {
                    eta = loading.load(simd).mul_add(value as f32, eta);
                }
                let scale = exp::<f32, _>(simd, -eta);
                for odds in odds {
                    let u = odds.load(simd).mul_add(scale, 1.0).recip();
                    let score = u + v - 1.0;
                    sum = ((u - v) * score).mul_add(score, sum);
                    v = u;
                }
                information.push(((-v + 1.0) * v).mul_add(v, sum).to_array());
            }
            information.as_flattened()[..self.rows].iter().map(|&value| f64::from(value)).collect()
        })
    }
}
