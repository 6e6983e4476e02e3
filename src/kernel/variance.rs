//! The posterior covariance of one person's scores, which is most of the work of standard errors.

use fearless_simd::{dispatch, f32x16, f64x8, prelude::*};

use super::level;
use super::real::Real;

const LANES: usize = f32::LANES;
/// Columns that share each load of the rows, and whose sums stay in registers.
const COLUMNS: usize = 8;

/// Returns the mean of the product of two factors, under the squares of `roots` as weights. Sets
/// `centred` to the product less that mean, times the roots.
///
/// All have the same whole number of vectors.
pub fn centred_products(factors: [&[f64]; 2], roots: &[f64], centred: &mut [f32]) -> f64 {
    let [first, second, roots] =
        [factors[0], factors[1], roots].map(|values| values.as_chunks::<8>().0);
    dispatch!(level(), simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for ((first, second), root) in first.iter().zip(second).zip(roots) {
            let root = f64x8::load_array_ref(simd, root);
            let product = f64x8::load_array_ref(simd, first) * f64x8::load_array_ref(simd, second);
            sum = product.mul_add(root * root, sum);
        }
        let mean = sum.reduce_sum();
        let outputs = centred.as_chunks_mut::<8>().0;
        for (((first, second), root), out) in first.iter().zip(second).zip(roots).zip(outputs) {
            for lane in 0..8 {
                out[lane] = ((first[lane] * second[lane] - mean) * root[lane]) as f32;
            }
        }
        mean
    })
}

/// Takes `weight` times the inner product of each pair of `vectors` from a lower triangle.
///
/// The vectors lie end to end, and each has its rising place in the triangle. That is part of a
/// matrix with columns of the given length.
pub fn subtract_products(
    vectors: &[f32],
    places: &[usize],
    weight: f64,
    (sum, stride): (&mut [f64], usize),
    scratch: &mut Vec<f32>,
) {
    let Some(length) = vectors.len().checked_div(places.len()) else {
        return;
    };
    // Each panel has the entries of a vector's worth of vectors, position by position.
    let panel = length * LANES;
    scratch.clear();
    scratch.resize(places.len().div_ceil(LANES) * panel, 0.0);
    for (at, vector) in vectors.chunks_exact(length).enumerate() {
        let positions = scratch[at / LANES * panel..].as_chunks_mut::<LANES>().0;
        for (position, &value) in positions.iter_mut().zip(vector) {
            position[at % LANES] = value;
        }
    }
    let panel = |at: usize| &scratch.as_chunks::<LANES>().0[at / LANES * length..][..length];
    dispatch!(level(), simd => {
        for (first, columns) in (0..).step_by(COLUMNS).zip(places.chunks(COLUMNS)) {
            for top in (first / LANES * LANES..places.len()).step_by(LANES) {
                let products = block(simd, panel(top), panel(first), first % LANES);
                let rows = &places[top..places.len().min(top + LANES)];
                for ((at, &column), products) in (first..).zip(columns).zip(&products) {
                    let skipped = at.saturating_sub(top);
                    let column = &mut sum[column * stride..][..stride];
                    subtract(column, &rows[skipped..], weight, &products[skipped..]);
                }
            }
        }
    })
}

/// The inner products of one panel's vectors with some of another's, from lane `first` on.
#[inline(always)]
fn block<S: Simd>(
    simd: S,
    rows: &[[f32; LANES]],
    columns: &[[f32; LANES]],
    first: usize,
) -> [[f32; LANES]; COLUMNS] {
    let mut products = [[0.0; LANES]; COLUMNS];
    // Narrower machines have registers for half of the sums.
    if S::f32s::LEN == LANES {
        sweep::<S, COLUMNS>(simd, rows, columns, first, &mut products);
    } else {
        const HALF: usize = COLUMNS / 2;
        sweep::<S, HALF>(simd, rows, columns, first, &mut products[..HALF]);
        sweep::<S, HALF>(simd, rows, columns, first + HALF, &mut products[HALF..]);
    }
    products
}

#[inline(always)]
fn sweep<S: Simd, const N: usize>(
    simd: S,
    rows: &[[f32; LANES]],
    columns: &[[f32; LANES]],
    first: usize,
    products: &mut [[f32; LANES]],
) {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for (rows, columns) in rows.iter().zip(columns) {
        let rows = f32x16::load_array_ref(simd, rows);
        for (sum, &value) in sums.iter_mut().zip(&columns[first..][..N]) {
            *sum = rows.mul_add(value, *sum);
        }
    }
    for (product, sum) in products.iter_mut().zip(&sums) {
        sum.store_slice(product);
    }
}

/// Rows that follow each other, as those of complete binary answers do, need no scatter.
#[inline(always)]
fn subtract(column: &mut [f64], rows: &[usize], weight: f64, products: &[f32]) {
    if rows.len() == LANES && rows[LANES - 1] - rows[0] == LANES - 1 {
        for (entry, &product) in column[rows[0]..][..LANES]
            .iter_mut()
            .zip(&products[..LANES])
        {
            *entry -= weight * f64::from(product);
        }
        return;
    }
    for (&row, &product) in rows.iter().zip(products) {
        column[row] -= weight * f64::from(product);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::at_every_level;

    #[test]
    fn products_land_at_their_places_in_the_lower_triangle() {
        const LENGTH: usize = 24;
        const SIZE: usize = 60;
        let places: Vec<usize> = (0..SIZE)
            .filter(|&place| place < 35 || place % 3 == 0)
            .collect();
        let vectors: Vec<f32> = (0..places.len() * LENGTH)
            .map(|at| (at * 7 % 11) as f32 - 5.0)
            .collect();
        let mut expected = vec![0.0; SIZE * SIZE];
        for (at, (row, first)) in places.iter().zip(vectors.chunks(LENGTH)).enumerate() {
            for (column, second) in places[..=at].iter().zip(vectors.chunks(LENGTH)) {
                let product: f32 = first.iter().zip(second).map(|(a, b)| a * b).sum();
                expected[column * SIZE + row] = -2.0 * f64::from(product);
            }
        }
        at_every_level(|| {
            let mut sum = vec![0.0; SIZE * SIZE];
            subtract_products(&vectors, &places, 2.0, (&mut sum, SIZE), &mut Vec::new());
            assert_eq!(sum, expected);
        });
    }
}
