//! Penalties and optimizers, against brute force and against glmnet and ordinal.

use rand::RngExt;
use sparse_mirt::data::CsvReader;
use sparse_mirt::models::Mgrm;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::optimizers::{CoordinateDescent, Optimizer, ProximalGradient, Quadratic};
use sparse_mirt::penalties::{AdaptiveL1, ElasticNet, L1, Mcp, Penalty, Prenet};
use sparse_mirt::replenishment::Regression;
use sparse_mirt::selection::{Aic, Bic, Criterion, Evidence, ExtendedBic, WeightedBic};

use crate::common::*;

/// Each penalty, and whether it is convex.
fn penalties() -> Vec<(Box<dyn Penalty>, bool)> {
    vec![
        (Box::new(L1), true),
        (Box::new(ElasticNet::new(0.4).unwrap()), true),
        (
            AdaptiveL1::default()
                .adapted(&[2.0, 0.3, -1.0, 0.7])
                .unwrap(),
            true,
        ),
        (Box::new(Mcp::default()), false),
        (Box::new(Prenet::new(0.1).unwrap()), false),
        (Box::new(Prenet::new(1.0).unwrap()), false),
    ]
}

fn optimizers() -> [Box<dyn Optimizer>; 2] {
    [
        Box::new(CoordinateDescent::default()),
        Box::new(ProximalGradient::default()),
    ]
}

fn regression(name: &str) -> Regression {
    let (reader, file) = (
        CsvReader::new().items(["y"]),
        fixture(&format!("{name}.csv")),
    );
    Regression::new(
        Mgrm,
        &reader
            .read_numbers(&file)
            .unwrap()
            .values
            .columns(0, 3)
            .into(),
        &reader.read(&file).unwrap(),
        0,
    )
    .unwrap()
}

#[test]
fn penalties_have_their_stated_values() {
    let values: Vec<f64> = penalties()
        .iter()
        .map(|(penalty, _)| penalty.value(&[2.0, -0.6, 0.0, 0.7]))
        .collect();
    let (products, squares) = (1.2 + 1.4 + 0.42, 1.44 + 1.96 + 0.1764);
    assert_close(
        &values,
        &[
            3.3,
            0.4 * 3.3 + 0.3 * 4.85,
            4.0,
            0.5 + 0.42 + 0.455,
            0.1 * products + 0.45 * squares,
            products,
        ],
        1e-12,
    );
}

#[test]
fn every_prox_is_as_low_as_brute_force() {
    let mut rng = rng(1);
    for (penalty, _) in penalties() {
        for _ in 0..150 {
            let target: [f64; 3] = std::array::from_fn(|_| {
                rng.random_range(1.0..3.0) * [1.0, -1.0, 0.3][rng.random_range(0..3)]
            });
            let step = 10f64.powf(rng.random_range(-1.5..1.3));
            let objective = |row: &[f64]| {
                row.iter()
                    .zip(target)
                    .map(|(a, z)| (a - z).powi(2) / 2.0)
                    .sum::<f64>()
                    + step * penalty.value(row)
            };
            let on_grid = |at: usize| {
                objective(
                    &[0, 1, 2].map(|k| target[k] * (at / 41usize.pow(k as u32) % 41) as f64 / 40.0),
                )
            };
            let mut row = [0.0; 3];
            penalty.prox(&target, step, &mut row);
            let lowest = (0..41usize.pow(3))
                .map(on_grid)
                .fold(f64::INFINITY, f64::min);
            assert!(
                objective(&row) <= lowest + 1e-9,
                "{penalty:?} at {target:?}, step {step}"
            );
        }
    }
}

#[test]
fn both_optimizers_are_stationary_under_every_penalty_and_agree_when_it_is_convex() {
    let mut rng = rng(2);
    for (penalty, convex) in penalties() {
        for _ in 0..100 {
            let design = DMatrix::from_fn(8, 4, |_, _| rng.random_range(-1.0..1.0));
            let linear: [f64; 4] = std::array::from_fn(|_| rng.random_range(-3.0..3.0));
            let quadratic = Quadratic::new(
                &(design.tr_mul(&design) + DMatrix::identity(4, 4) * 0.2),
                &linear,
            )
            .unwrap();
            let strength = rng.random_range(0.0..2.0);
            let objective = |row: &[f64]| quadratic.value(row) + strength * penalty.value(row);
            let rows = optimizers().map(|optimizer| {
                let mut row = [0.0; 4];
                assert!(optimizer.minimise(&quadratic, &*penalty, strength, &mut row));
                for (k, nudge) in (0..4).flat_map(|k| [(k, 1e-4), (k, -1e-4)]) {
                    let mut moved = row;
                    moved[k] += nudge;
                    assert!(
                        objective(&moved) >= objective(&row) - 1e-10,
                        "{optimizer:?} with {penalty:?}"
                    );
                }
                row
            });
            if convex {
                assert_close(&rows[0], &rows[1], 1e-6);
            }
        }
    }
}

#[test]
fn the_lasso_matches_glmnet() {
    let (case, regression) = (reference("lasso_binary"), regression("lasso_binary"));
    assert_close(
        &[regression.max_strength(&L1)],
        &numbers(&case["lambda_max"]),
        1e-5,
    );
    let solutions = case["solutions"].as_array().unwrap();
    let strengths: Vec<f64> = solutions
        .iter()
        .map(|solution| numbers(&solution["lambda"])[0])
        .collect();
    for optimizer in optimizers() {
        for (fit, expected) in regression
            .path(&L1, &*optimizer, &strengths)
            .unwrap()
            .iter()
            .zip(solutions)
        {
            assert_eq!(
                fit.pattern(),
                numbers(&expected["loadings"])
                    .iter()
                    .map(|&a| a != 0.0)
                    .collect::<Vec<_>>()
            );
            assert_close(&fit.loadings, &numbers(&expected["loadings"]), 2e-6);
            assert_close(&fit.intercepts, &numbers(&expected["intercepts"]), 2e-6);
            assert_close(
                &[fit.log_likelihood],
                &numbers(&expected["log_likelihood"]),
                1e-4,
            );
        }
    }
}

#[test]
fn graded_regression_matches_ordinal() {
    let (case, regression) = (
        reference("graded_known_traits"),
        regression("graded_known_traits"),
    );
    let fit = regression.fit(&[true; 3]).unwrap();
    let (loading_errors, intercept_errors) = regression.standard_errors(&fit).unwrap();
    let bic = Bic.score(&regression.evidence(&fit).unwrap()).unwrap();
    let found = [
        fit.loadings,
        fit.intercepts,
        loading_errors,
        intercept_errors,
        vec![fit.log_likelihood, bic],
    ]
    .concat();
    let expected = [
        "loadings",
        "intercepts",
        "loading_se",
        "intercept_se",
        "log_likelihood",
        "bic",
    ]
    .map(|key| numbers(&case[key]));
    assert_close(&found, &expected.concat(), 5e-6);
}

#[test]
fn criteria_follow_their_formulas() {
    let mut evidence = Evidence::new(-100.0, 5, 50.0);
    assert_refused!(
        WeightedBic.score(&evidence),
        CriterionUnavailable,
        "known traits"
    );
    (
        evidence.n_candidates,
        evidence.n_selected,
        evidence.categories,
    ) = (10, 2, vec![(0.8, -30.0), (0.2, -70.0)]);
    let criteria: [&dyn Criterion; 4] = [&Aic, &Bic, &ExtendedBic::new(1.0).unwrap(), &WeightedBic];
    let price = 5.0 * 50f64.ln();
    let expected = [
        210.0,
        200.0 + price,
        200.0 + price + 2.0 * 45f64.ln(),
        76.0 + price,
    ];
    assert_close(
        &criteria.map(|criterion| criterion.score(&evidence).unwrap()),
        &expected,
        1e-9,
    );
}

#[test]
fn bad_constants_are_refused() {
    for value in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused!(Prenet::new(value), InvalidOption, "gamma");
        assert_refused!(ElasticNet::new(value), InvalidOption, "alpha");
        assert_refused!(Mcp::new(value), InvalidOption, "knot");
        assert_refused!(AdaptiveL1::new(value), InvalidOption, "power");
    }
}
