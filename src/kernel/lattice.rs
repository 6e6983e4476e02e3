//! Posteriors on a lattice, as products of rows of a table of probabilities.

use fearless_simd::{dispatch, prelude::*};

use super::level;
use super::real::{Lanes, splat};

/// No product falls below this, which keeps it clear of subnormal numbers.
const FLOOR: f64 = 1e-270;
/// Vectors that are worked on together, so that their multiplications overlap. A row has a whole
/// number of such runs.
pub const RUN: usize = 4;

/// Where a product starts.
pub const ONES: Lanes<f64> = Lanes([1.0; 8]);

/// Multiplies `product` by the rows of `table` that begin at these `starts`.
pub fn multiply_rows(table: &[Lanes<f64>], starts: &[usize], product: &mut [Lanes<f64>]) {
    dispatch!(level(), simd => {
        for (at, run) in product.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
            let mut values = [splat::<f64, _>(simd, 0.0); RUN];
            for (value, present) in values.iter_mut().zip(&*run) {
                *value = present.load(simd);
            }
            for &start in starts {
                for (value, factor) in values.iter_mut().zip(&table[start + at * RUN..][..RUN]) {
                    *value = (*value * factor.load(simd)).max(FLOOR);
                }
            }
            // An iterator that owned the vectors would copy them through memory, five times slower.
            for (out, &value) in run.iter_mut().zip(&values) {
                out.store(value);
            }
        }
    })
}

/// Sets `sums` to those of the columns of a sheet.
pub fn collapse(sheet: &[Lanes<f64>], sums: &mut [Lanes<f64>]) {
    let width = sums.len();
    dispatch!(level(), simd => {
        for (column, sum) in sums.iter_mut().enumerate() {
            let mut total = splat::<f64, _>(simd, 0.0);
            for value in sheet[column..].iter().step_by(width) {
                total += value.load(simd);
            }
            sum.store(total);
        }
    })
}

/// Scales each column of a sheet from its sum to its mass.
pub fn spread(sheet: &mut [Lanes<f64>], sums: &[Lanes<f64>], masses: &[Lanes<f64>]) {
    dispatch!(level(), simd => {
        for (column, (sum, mass)) in sums.iter().zip(masses).enumerate() {
            let factor = mass.load(simd) / sum.load(simd);
            for value in sheet[column..].iter_mut().step_by(sums.len()) {
                value.store(value.load(simd) * factor);
            }
        }
    })
}

/// The sum of all lanes.
pub fn total(values: &[Lanes<f64>]) -> f64 {
    dispatch!(level(), simd => {
        let mut sum = splat::<f64, _>(simd, 0.0);
        for value in values {
            sum += value.load(simd);
        }
        sum.reduce_sum()
    })
}

/// Adds `factor` times `values` to the rows of `table` that begin at these `starts`.
pub fn add_rows(table: &mut [Lanes<f64>], starts: &[usize], factor: f64, values: &[Lanes<f64>]) {
    dispatch!(level(), simd => {
        for &start in starts {
            for (sum, value) in table[start..][..values.len()].iter_mut().zip(values) {
                sum.store(value.load(simd).mul_add(factor, sum.load(simd)));
            }
        }
    })
}
