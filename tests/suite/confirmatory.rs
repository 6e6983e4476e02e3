//! Maximum likelihood, identification and standard errors.

use rayon::prelude::*;
use sparse_mirt::estimation::{Status, Traits};
use sparse_mirt::models::{Entry, M2pl, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::samplers::{GaussHermite, Gibbs, Grid, Importance};
use sparse_mirt::simulate::{self, Design, Gaps, ItemOrder};
use sparse_mirt::{Estimator, Parameters, Responses, confirm};

use crate::common::*;
use crate::oracle;

/// The loadings in use, the intercepts and the correlation of a two-trait model.
fn vector(parameters: &Parameters) -> Vec<f64> {
    let loadings = parameters.loadings().iter().copied().filter(|&a| a != 0.0);
    loadings
        .chain(parameters.intercepts().concat())
        .chain([parameters.covariance()[(0, 1)]])
        .collect()
}

fn from_vector(like: &Parameters, values: &[f64]) -> Parameters {
    let mut values = values.iter().copied();
    let mut next = || values.next().unwrap();
    let loadings = like.loadings().map(|a| if a == 0.0 { 0.0 } else { next() });
    let intercepts = like
        .intercepts()
        .iter()
        .map(|own| own.iter().map(|_| next()).collect())
        .collect();
    let correlation = next();
    Parameters::new(Mgrm, loadings, intercepts)
        .unwrap()
        .with_covariance(DMatrix::from_row_slice(
            2,
            2,
            &[1.0, correlation, correlation, 1.0],
        ))
        .unwrap()
}

#[test]
#[ignore = "slow"]
fn slow_the_fit_and_its_standard_errors_match_finite_differences_of_the_oracle() {
    let data = Design::block(300, 2)
        .items_per_trait(3, 0)
        .categories(3)
        .gaps(Gaps::Answers(5))
        .simulate(3)
        .unwrap();
    let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
    let (at, step) = (vector(fit.parameters()), 1e-3);
    let moved = |moves: &[(usize, f64)]| {
        let mut values = at.clone();
        moves
            .iter()
            .for_each(|&(index, sign)| values[index] += sign * step);
        oracle::grid_log_likelihood(&from_vector(fit.parameters(), &values), &data.responses, 25)
    };
    let centre = moved(&[]);
    assert_close(&[fit.log_likelihood()], &[centre], 0.01);
    let sides: Vec<[f64; 2]> = (0..at.len())
        .map(|k| [1.0, -1.0].map(|sign| moved(&[(k, sign)])))
        .collect();
    assert!(
        sides
            .iter()
            .all(|[up, down]| ((up - down) / (2.0 * step)).abs() < 0.03)
    );

    let mut information = DMatrix::zeros(at.len(), at.len());
    for k in 0..at.len() {
        for l in 0..=k {
            let value =
                (sides[k][0] + sides[l][0] - centre - moved(&[(k, 1.0), (l, 1.0)])) / (step * step);
            (information[(k, l)], information[(l, k)]) = (value, value);
        }
    }
    let errors = fit.standard_errors(&data.responses).unwrap();
    let found: Vec<f64> = errors
        .loadings
        .iter()
        .copied()
        .filter(|&error| error > 0.0)
        .chain(errors.intercepts.concat())
        .chain([errors.covariance[(0, 1)]])
        .collect();
    assert_relative(
        &found,
        information
            .try_inverse()
            .unwrap()
            .diagonal()
            .map(f64::sqrt)
            .as_slice(),
        0.02,
    );
}

#[test]
#[ignore = "slow"]
fn slow_every_sampler_finds_the_same_fit() {
    for categories in [2, 4] {
        let data = Design::block(1000, 2)
            .items_per_trait(6, 1)
            .categories(categories)
            .simulate(5)
            .unwrap();
        let estimator = Estimator::new(Mgrm, 2).pattern(true_pattern(&data));
        let exact = estimator
            .clone()
            .sampler(GaussHermite::new(21))
            .fit(&data.responses)
            .unwrap();
        let fits = [
            (estimator.clone(), 1e-3),
            (estimator.clone().sampler(Grid::new(31)), 1e-3),
            (
                estimator.clone().sampler(Grid::new(31)).accelerate(false),
                2e-3,
            ),
            (
                estimator
                    .clone()
                    .sampler(Importance::new(256))
                    .tolerance(1e-4),
                0.01,
            ),
        ];
        for (estimator, tolerance) in fits {
            let fit = estimator.fit(&data.responses).unwrap();
            assert_eq!(fit.status(), Status::Converged);
            assert_close(
                &vector(fit.parameters()),
                &vector(exact.parameters()),
                tolerance,
            );
        }

        // Stochastic EM is off by about its own stated error.
        let fit = estimator
            .sampler(Gibbs::default().precision(0.08))
            .fit(&data.responses)
            .unwrap();
        let trace = fit.trace().unwrap();
        let errors = trace
            .loading_errors()
            .iter()
            .copied()
            .filter(|&error| error > 0.0)
            .chain(trace.intercept_errors().concat())
            .chain([trace.covariance_errors()[(0, 1)]]);
        let z: Vec<f64> = vector(fit.parameters())
            .iter()
            .zip(vector(exact.parameters()))
            .zip(errors)
            .map(|((a, b), error)| (a - b) / error)
            .collect();
        let spread = (z.iter().map(|z| z * z).sum::<f64>() / z.len() as f64).sqrt();
        assert!(
            (0.4..1.8).contains(&spread) && z.iter().all(|z| z.abs() < 4.5),
            "{z:.1?}"
        );
    }
}

#[test]
fn plain_bock_aitkin_em_never_lowers_the_likelihood() {
    let data = base(3);
    let estimator = Estimator::new(Mgrm, 2)
        .pattern(true_pattern(&data))
        .sampler(Grid::new(31))
        .accelerate(false);
    let values: Vec<f64> = (1..10)
        .map(|steps| {
            estimator
                .clone()
                .max_iterations(steps)
                .fit(&data.responses)
                .unwrap()
                .log_likelihood()
        })
        .collect();
    assert!(values.is_sorted_by(|a, b| a < b), "{values:?}");
}

#[test]
fn grids_that_are_too_large_or_too_coarse_are_refused() {
    let data = Design::block(300, 1)
        .items_per_trait(80, 0)
        .categories(5)
        .simulate(1)
        .unwrap();
    assert_refused!(
        Estimator::new(Mgrm, 1)
            .sampler(Grid::new(11))
            .fit(&data.responses),
        GridTooCoarse
    );
    assert_refused!(
        Estimator::new(Mgrm, 1)
            .sampler(Grid::new(4))
            .fit(&data.responses),
        InvalidOption,
        "coarse"
    );
    assert_refused!(
        Estimator::new(Mgrm, 6)
            .sampler(Grid::new(21))
            .fit(&data.responses),
        TooLarge,
        "grid"
    );
    assert_refused!(
        Estimator::new(Mgrm, 40)
            .sampler(GaussHermite::new(5))
            .fit(&data.responses),
        TooLarge,
        "grid"
    );
}

#[test]
#[ignore = "slow"]
fn slow_intervals_cover_95_percent_over_a_thousand_data_sets() {
    let covered = |design: &Design, seed: u64| {
        let data = design.simulate(seed).unwrap();
        let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
        let (errors, truth) = (
            fit.standard_errors(&data.responses).unwrap(),
            &data.parameters,
        );
        let share = |found: &[f64], truth: &[f64], errors: &[f64]| {
            let hits: Vec<bool> = (0..found.len())
                .filter(|&at| errors[at] > 0.0)
                .map(|at| (found[at] - truth[at]).abs() < 1.96 * errors[at])
                .collect();
            hits.iter().filter(|&&hit| hit).count() as f64 / hits.len() as f64
        };
        [
            share(
                fit.loadings().as_slice(),
                truth.loadings().as_slice(),
                errors.loadings.as_slice(),
            ),
            share(
                &fit.intercepts().concat(),
                &truth.intercepts().concat(),
                &errors.intercepts.concat(),
            ),
            share(
                fit.correlation().as_slice(),
                truth.covariance().as_slice(),
                errors.covariance.as_slice(),
            ),
        ]
    };
    let design = Design::block(500, 3).items_per_trait(5, 0).categories(3);
    let shares: Vec<[f64; 3]> = (0..1000)
        .into_par_iter()
        .map(|seed| covered(&design, seed))
        .collect();
    assert_close(
        &[0, 1, 2].map(|kind| shares.iter().map(|shares| shares[kind]).sum::<f64>() / 1000.0),
        &[0.95; 3],
        0.02,
    );
}

#[test]
fn standard_errors_hold_with_ten_traits() {
    let data = Design::block(2000, 10).simulate(1).unwrap();
    let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
    let errors = fit.standard_errors(&data.responses).unwrap();
    let z =
        (fit.loadings() - data.parameters.loadings()).zip_map(&errors.loadings, |miss, error| {
            if error > 0.0 { miss / error } else { 0.0 }
        });
    assert_close(&[(z.norm_squared() / 130.0).sqrt()], &[1.0], 0.2);
}

#[test]
fn fixed_items_put_a_new_sample_on_their_scale() {
    let truth = Design::block(1, 2)
        .categories(3)
        .simulate(4)
        .unwrap()
        .parameters;
    let group = truth
        .clone()
        .with_mean(&[0.8, -0.5])
        .unwrap()
        .with_covariance(DMatrix::from_row_slice(2, 2, &[1.5, 0.2, 0.2, 0.7]))
        .unwrap();
    let responses =
        simulate::responses(&group, &simulate::traits(&group, 4000, 1).unwrap(), 1).unwrap();
    let old = truth
        .select_items((1..=14).map(|number| format!("item{number}")))
        .unwrap();
    let estimator = Estimator::new(Mgrm, 2).fixed_items(old.clone());
    for fit in [
        estimator
            .clone()
            .pattern(Pattern::from_loadings(truth.loadings()).unwrap())
            .fit(&responses),
        estimator.explore(&responses),
    ] {
        let fit = fit.unwrap();
        assert_eq!(fit.loadings().rows(0, 14), *old.loadings());
        assert_eq!(&fit.intercepts()[..14], old.intercepts());
        assert_close(fit.loadings().as_slice(), truth.loadings().as_slice(), 0.2);
        assert_close(fit.parameters().mean().as_slice(), &[0.8, -0.5], 0.07);
        assert_close(
            fit.parameters().covariance().as_slice(),
            group.covariance().as_slice(),
            0.15,
        );
        let errors = fit.standard_errors(&responses).unwrap();
        assert!(errors.loadings.row(0).amax() == 0.0 && (0.015..0.03).contains(&errors.mean[0]));
    }
    let known = estimator.traits(Traits::Known).fit(&responses).unwrap();
    assert_eq!(known.parameters().covariance(), old.covariance());
}

#[test]
fn the_two_identification_schemes_are_one_model() {
    let data = Design::block(1500, 2)
        .items_per_trait(5, 0)
        .order(ItemOrder::ByTrait)
        .simulate(2)
        .unwrap();
    let triangular = Estimator::new(M2pl, 2).fit(&data.responses).unwrap();
    assert_eq!(
        (triangular.loadings()[(0, 1)], triangular.n_parameters()),
        (0.0, 29)
    );
    let converted = triangular.anchored(&[0, 5]).unwrap();
    let anchors = Parameters::new(M2pl, DMatrix::identity(2, 2), vec![vec![0.0]; 2])
        .unwrap()
        .with_names(["item1", "item6"])
        .unwrap();
    let direct = Estimator::new(M2pl, 2)
        .fixed_items(anchors)
        .fit(&data.responses)
        .unwrap();
    assert_eq!(direct.n_parameters(), 29);
    assert_close(
        &[
            direct.log_likelihood(),
            converted
                .parameters()
                .log_likelihood(&data.responses)
                .unwrap()
                .value,
        ],
        &[triangular.log_likelihood(); 2],
        0.005,
    );
    assert_close(
        direct.loadings().as_slice(),
        converted.loadings().as_slice(),
        0.005,
    );
    assert_close(
        direct.parameters().mean().as_slice(),
        converted.parameters().mean().as_slice(),
        0.005,
    );
    assert_close(
        direct
            .parameters()
            .to_triangular()
            .loadings()
            .abs()
            .as_slice(),
        triangular.loadings().abs().as_slice(),
        0.005,
    );
    // An anchor's intercept is the trait's mean, so the two forms share that standard error.
    let [before, after] =
        [triangular, converted].map(|fit| fit.standard_errors(&data.responses).unwrap());
    assert_relative(
        after.mean.as_slice(),
        &[before.intercepts[0][0], before.intercepts[5][0]],
        0.01,
    );
}

#[test]
fn unidentified_patterns_are_refused_with_the_reason() {
    let responses = base(2).responses;
    let refusal = |traits, free: &dyn Fn(usize, usize) -> bool| {
        confirm(
            &responses,
            &Pattern::from_fn(10, traits, |item, k| {
                if free(item, k) {
                    Entry::Free
                } else {
                    Entry::ZERO
                }
            })
            .unwrap(),
        )
    };
    assert_refused!(
        refusal(3, &|item, k| item != k),
        Unidentified,
        "2 zero loadings each"
    );
    assert_refused!(refusal(2, &|_, _| true), Unidentified, "zero loadings");
    assert_refused!(
        refusal(2, &|item, k| (item == 0) == (k == 1)),
        Unidentified,
        "trait 2 has 1 items"
    );
    assert_refused!(
        refusal(3, &|item, k| (item < 4) == (k == 0)),
        Unidentified,
        "traded"
    );
    assert!(refusal(2, &|item, k| (item < 2) == (k == 1)).is_ok());
}

#[test]
fn a_weight_of_two_is_two_rows() {
    let data = base(3);
    let doubled = data
        .responses
        .select_persons((0..400).chain(0..100))
        .unwrap();
    let weighted = data
        .responses
        .clone()
        .with_counts(
            (0..400)
                .map(|person| 1.0 + f64::from(person < 100))
                .collect::<Vec<_>>(),
        )
        .unwrap();
    let [first, second] = [doubled, weighted]
        .map(|responses: Responses| confirm(&responses, &true_pattern(&data)).unwrap());
    assert_close(
        &vector(first.parameters()),
        &vector(second.parameters()),
        1e-4,
    );
    assert_close(&[first.bic()], &[second.bic()], 1e-3);
}
