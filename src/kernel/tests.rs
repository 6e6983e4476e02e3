//! Every kernel against plain scalar code, at every SIMD level that this machine has.

use approx::assert_abs_diff_eq;
use fearless_simd::dispatch;
use nalgebra::DMatrix;
use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal};

use super::linalg::{LargeFactor, eigen, leading_eigen};
use super::real::splat;
use super::*;

fn random(count: usize, range: f64, seed: u64) -> Vec<f64> {
    stream(seed, 0)
        .random_iter::<f64>()
        .take(count)
        .map(|uniform| range * (2.0 * uniform - 1.0))
        .collect()
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn exp_and_ln<F: Real>(range: f64, precision: f64) {
    for x in random(5000, range, 1)
        .into_iter()
        .chain(random(500, 1.0, 2))
        .chain([0.0])
        .map(|x| F::of(x).get())
    {
        let exp =
            dispatch!(level(), simd => math::exp::<F, _>(simd, splat::<F, _>(simd, x))[0].get());
        assert!(
            (exp / x.exp() - 1.0).abs() <= precision * (2.0 + x.abs()),
            "exp({x})"
        );
        let ln = dispatch!(level(), simd => math::ln::<F, _>(simd, splat::<F, _>(simd, exp))[F::LANES - 1].get());
        assert!(
            (ln - exp.ln()).abs() <= 2.0 * precision * exp.ln().abs().max(0.1),
            "ln({exp})"
        );
    }
    for x in [f64::NEG_INFINITY, -1e30, 1e30, f64::INFINITY] {
        let exp =
            dispatch!(level(), simd => math::exp::<F, _>(simd, splat::<F, _>(simd, x))[0].get());
        assert!(exp.is_normal() && exp.ln() * x.signum() > range);
    }
}

#[test]
fn exp_and_ln_match_std() {
    at_every_level(|| {
        exp_and_ln::<f32>(80.0, f64::from(f32::EPSILON));
        exp_and_ln::<f64>(700.0, f64::EPSILON);
    });
}

#[test]
fn the_normal_quantile_matches_statrs() {
    at_every_level(|| {
        for x in random(2000, 1.0, 3)
            .into_iter()
            .chain((1..=24).map(|bits| 1.0 - 0.5f64.powi(bits)))
            .map(|x| f64::from(x as f32))
        {
            let z = dispatch!(level(), simd => math::normal_quantile::<f32, _>(simd, splat::<f32, _>(simd, x))[0]);
            assert_abs_diff_eq!(
                f64::from(z),
                Normal::standard().inverse_cdf((1.0 + x) / 2.0),
                epsilon = 1e-4
            );
        }
    });
}

#[test]
fn slice_kernels_match_scalar_code_at_every_length() {
    at_every_level(|| {
        for len in 1..40 {
            let (x, weights) = (
                DMatrix::from_vec(len, 3, random(3 * len, 30.0, 4)),
                random(len, 1.0, 5),
            );
            let (mut projected, mut products) = ([0.0; 3], [0.0; 9]);
            project(x.as_slice(), &weights, &mut projected);
            gram(x.as_slice(), &weights, &mut products, 3);
            let weighted = x.map_with_location(|row, _, value| value * weights[row]);
            assert_abs_diff_eq!(
                &projected[..],
                weighted.row_sum().as_slice(),
                epsilon = 1e-9
            );
            assert_abs_diff_eq!(
                &products[..],
                x.tr_mul(&weighted).as_slice(),
                epsilon = 1e-9
            );
            assert_eq!(
                first_largest(&[&[f64::NAN][..], &weights, &weights].concat()),
                Some(1 + small::arg_max(weights.clone()))
            );
            assert_eq!(first_largest(&vec![f64::NEG_INFINITY; len]), None);

            let (eta, [mut log_p, mut slope, mut curvature]) =
                (&x.as_slice()[..len], [(); 3].map(|()| vec![0.0; len]));
            logit_terms(eta, -1.0, 0.4, &mut log_p, &mut slope, &mut curvature);
            for (at, p) in eta.iter().map(|eta| logistic(-eta - 0.4)).enumerate() {
                assert_abs_diff_eq!(
                    &[log_p[at], slope[at], curvature[at]][..],
                    &[p.ln(), p - 1.0, p * (1.0 - p)][..],
                    epsilon = 1e-12
                );
            }
        }
    });
}

#[test]
fn bank_kernels_match_scalar_code() {
    let (loadings, theta, matrix) = (
        DMatrix::from_vec(21, 2, random(42, 2.0, 6)),
        [0.7, -1.1],
        [2.0, 0.3, 0.3, 0.5],
    );
    let intercepts = |item: usize| &[-1.0, 0.2, 1.5][..1 + item % 3];
    let odds = Columns::new(21, 3, |item, m| {
        intercepts(item).get(m).map_or(0.0, |b: &f64| (-b).exp())
    });
    let columns = Columns::new(21, 2, |item, k| loadings[(item, k)]);
    at_every_level(|| {
        let (information, mut forms) = (columns.graded_information(&odds, &theta), [0.0; 21]);
        columns.quadratic_forms(&matrix, &information, &mut forms);
        for (item, row) in loadings.row_iter().enumerate() {
            let curves = intercepts(item)
                .iter()
                .map(|b| logistic(row[0] * theta[0] + row[1] * theta[1] + b));
            let at_least: Vec<f64> = [0.0].into_iter().chain(curves).chain([1.0]).collect();
            let expected: f64 = at_least
                .array_windows()
                .map(|[p, q]| (q * (1.0 - q) - p * (1.0 - p)).powi(2) / (q - p))
                .sum();
            assert_abs_diff_eq!(information[item], expected, epsilon = 1e-6);
            assert_abs_diff_eq!(
                forms[item],
                expected * (row * DMatrix::from_row_slice(2, 2, &matrix)).dot(&row),
                epsilon = 1e-5
            );
        }
    });
}

#[test]
fn factors_match_nalgebra_and_name_a_dependent_row() {
    for size in [1, 5, 64, 150] {
        let mut x = DMatrix::from_vec(2 * size, size, random(2 * size * size, 1.0, 7));
        let matrix = x.tr_mul(&x);
        let (inverse, mut factor, mut root) = (
            matrix.clone().try_inverse().unwrap(),
            small::Factor::new(size),
            DMatrix::identity(size, size),
        );
        factor.set(matrix.as_slice()).unwrap();
        assert_abs_diff_eq!(&factor.inverse()[..], inverse.as_slice(), epsilon = 1e-9);
        LargeFactor::new(matrix.lower_triangle())
            .unwrap()
            .forward(&mut root);
        assert_abs_diff_eq!(
            root.tr_mul(&root).as_slice(),
            inverse.as_slice(),
            epsilon = 1e-9
        );
        x = x.clone().insert_column(size, 0.0);
        x.set_column(size, &(x.column(0) * 2.0));
        assert_eq!(LargeFactor::new(x.tr_mul(&x)).unwrap_err(), size);
    }
}

#[test]
fn coordinate_descent_reaches_the_weighted_ridge_regression() {
    let x = DMatrix::from_vec(32, 3, random(96, 1.0, 1));
    let (outcome, weights) = (
        DMatrix::from_vec(32, 1, random(32, 1.0, 2)),
        DMatrix::from_vec(32, 1, random(32, 2.0, 3)).abs(),
    );
    let weighted = weights.component_mul(&outcome);
    let normal = x.transpose() * DMatrix::from_diagonal(&weights.column(0)) * &x
        + DMatrix::identity(3, 3) * 0.5;
    let expected = normal.try_inverse().unwrap() * x.transpose() * &weighted;
    let [columns, weights, weighted] = [x, weights, weighted].map(|matrix| matrix.cast::<f32>());
    at_every_level(|| {
        let mut found = [0.3, -0.2, 0.0];
        for _ in 0..50 {
            let mut residuals = weighted.as_slice().to_vec();
            regress_by_coordinates(
                columns.as_slice(),
                weights.as_slice(),
                0.5,
                &mut residuals,
                &mut found,
            );
        }
        assert_abs_diff_eq!(&found[..], expected.as_slice(), epsilon = 1e-5);
    });
}

#[test]
fn lanczos_finds_the_leading_eigenvalues_also_when_they_repeat() {
    let factors = DMatrix::from_vec(200, 3, random(600, 1.0, 1));
    let noise = DMatrix::from_vec(200, 200, random(40_000, 0.1, 2)).symmetric_part();
    for matrix in [
        &factors * factors.transpose() + noise,
        DMatrix::identity(10, 10),
    ] {
        let (values, vectors) = leading_eigen(matrix.nrows(), 3, |vector, product| {
            product.copy_from_slice(
                (&matrix * DMatrix::from_column_slice(vector.len(), 1, vector)).as_slice(),
            );
        });
        assert_abs_diff_eq!(
            values.as_slice(),
            &eigen(&matrix).0.as_slice()[..3],
            epsilon = 1e-8
        );
        assert!((&matrix * &vectors - &vectors * DMatrix::from_diagonal(&values)).amax() < 1e-6);
    }
}
