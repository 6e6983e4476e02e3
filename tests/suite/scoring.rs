//! Scores and information.

use sparse_mirt::models::M2pl;
use sparse_mirt::nalgebra::{DMatrix, DVector};
use sparse_mirt::scoring::{Method, ScoreStatus, Scorer};
use sparse_mirt::simulate::{Design, Gaps};
use sparse_mirt::{Parameters, Responses, limits};

use crate::common::*;
use crate::oracle;

const METHODS: [Method; 4] = [Method::Eap, Method::Map, Method::Ml, Method::Wle];

fn binary(traits: usize, loadings: &[f64]) -> Parameters {
    let items = loadings.len() / traits;
    Parameters::new(
        M2pl,
        DMatrix::from_row_slice(items, traits, loadings),
        vec![vec![0.0]; items],
    )
    .unwrap()
}

#[test]
fn eap_matches_a_fine_grid() {
    for (traits, points, tolerance) in [(1, 201, 1e-5), (2, 61, 2e-4), (3, 41, 1e-3), (4, 23, 1e-3)]
    {
        let data = Design::block(5, traits)
            .items_per_trait(5, 1)
            .categories(3)
            .gaps(Gaps::Answers(4 * traits))
            .simulate(1)
            .unwrap();
        let parameters = data.parameters.with_mean(&vec![0.3; traits]).unwrap();
        for (person, score) in Scorer::new(&parameters)
            .score(&data.responses)
            .unwrap()
            .iter()
            .enumerate()
        {
            let (_, mean, covariance) = oracle::on_grid(
                &parameters,
                &data.responses.answers(person).collect::<Vec<_>>(),
                points,
            );
            assert_close(&score.estimate, mean.as_slice(), tolerance);
            assert_close(
                score.covariance.as_slice(),
                covariance.as_slice(),
                tolerance,
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn slow_eap_is_close_to_a_long_chain_on_many_traits_and_steep_items() {
    use rayon::prelude::*;
    for (traits, persons) in [(5, 8), (12, 2)] {
        let data = Design::block(persons, traits)
            .main_loadings(3.0..4.0)
            .intercepts(-5.0..-4.0)
            .simulate(2)
            .unwrap();
        let scores = Scorer::new(&data.parameters)
            .score(&data.responses)
            .unwrap();
        (0..persons).into_par_iter().for_each(|person| {
            let answers: Vec<_> = data.responses.answers(person).collect();
            let (means, deviations) = crate::chain::posterior(&data.parameters, &answers, 30_000);
            assert_close(scores.estimate(person), &means, 0.05);
            assert_close(
                &scores.get(person).unwrap().standard_errors(),
                &deviations,
                0.08,
            );
        });
    }
}

#[test]
fn a_batch_too_large_to_keep_its_covariances_still_gives_them() {
    let data = Design::block(20_000, 30)
        .items_per_trait(2, 1)
        .gaps(Gaps::Answers(3))
        .simulate(1)
        .unwrap();
    let scorer = Scorer::new(&data.parameters).method(Method::Map);
    let scores = scorer.score(&data.responses).unwrap();
    let alone = scorer.score_one(data.responses.answers(19_999)).unwrap();
    assert_eq!(scores.get(19_999).as_ref(), Some(&alone));
    assert_eq!(
        flat(&scores.standard_errors().rows(19_999, 1).into()),
        alone.standard_errors()
    );
    assert_refused!(
        scorer.plausible_values(&data.responses, 1000, 0),
        TooLarge,
        "plausible"
    );
    assert_refused!(
        sparse_mirt::simulate::traits(&data.parameters, limits::PERSONS, 0),
        TooLarge,
        "trait values"
    );
}

#[test]
fn map_ml_and_wle_maximise_their_objectives() {
    let data = Design::block(10, 2).categories(4).simulate(2).unwrap();
    let (parameters, precision) = (
        &data.parameters,
        data.parameters.covariance().clone().try_inverse().unwrap(),
    );
    for (person, method) in
        (0..10).flat_map(|person| METHODS[1..].iter().map(move |&method| (person, method)))
    {
        let answers: Vec<_> = data.responses.answers(person).collect();
        let (joint, score) = (
            oracle::log_joint(parameters, &answers),
            Scorer::new(parameters)
                .method(method)
                .score_one(answers.clone())
                .unwrap(),
        );
        let objective = |k: usize, nudge: f64| {
            let mut theta = DVector::from_column_slice(&score.estimate);
            theta[k] += nudge;
            let prior = if method == Method::Map {
                0.0
            } else {
                theta.dot(&(&precision * &theta)) / 2.0
            };
            let weight = if method == Method::Wle {
                parameters
                    .test_information(theta.as_slice())
                    .unwrap()
                    .determinant()
                    .ln()
                    / 2.0
            } else {
                0.0
            };
            joint(&theta) + prior + weight
        };
        assert_eq!(score.status, ScoreStatus::Estimated);
        assert_close(
            &[0, 1].map(|k| (objective(k, 1e-4) - objective(k, -1e-4)) / 2e-4),
            &[0.0; 2],
            1e-4,
        );
        if method != Method::Wle {
            let curvature = [0, 1].map(|k| {
                (2.0 * objective(k, 0.0) - objective(k, 1e-3) - objective(k, -1e-3)) / 1e-6
            });
            assert_relative(
                score
                    .covariance
                    .clone()
                    .try_inverse()
                    .unwrap()
                    .diagonal()
                    .as_slice(),
                &curvature,
                1e-3,
            );
        }
    }
}

#[test]
fn information_is_the_expected_squared_score() {
    let parameters = Design::block(1, 2)
        .categories(5)
        .simulate(1)
        .unwrap()
        .parameters;
    let at = |first: f64| parameters.probabilities(3, &[first, -0.4]).unwrap();
    let expected: f64 = (0..5)
        .map(|m| ((at(0.7001)[m] - at(0.6999)[m]) / 2e-4).powi(2) / at(0.7)[m])
        .sum();
    assert_close(
        &[parameters.item_information(3, &[0.7, -0.4]).unwrap()[(0, 0)]],
        &[expected],
        1e-7,
    );
    assert_refused!(parameters.test_information(&[0.0]), Shape);
    assert_refused!(parameters.item_information(20, &[0.0; 2]), Index);
}

#[test]
fn plausible_values_follow_the_posterior() {
    let data = Design::block(2, 2)
        .items_per_trait(3, 1)
        .simulate(1)
        .unwrap();
    let draws = Scorer::new(&data.parameters)
        .plausible_values(&data.responses, 20_000, 1)
        .unwrap();
    let (_, mean, covariance) = oracle::on_grid(
        &data.parameters,
        &data.responses.answers(1).collect::<Vec<_>>(),
        61,
    );
    let centred = DMatrix::from_fn(20_000, 2, |draw, k| draws[draw][(1, k)] - mean[k]);
    assert_close(centred.row_mean().as_slice(), &[0.0; 2], 0.02);
    assert_close(
        (centred.tr_mul(&centred) / 20_000.0).as_slice(),
        covariance.as_slice(),
        0.02,
    );
}

#[test]
fn a_score_depends_on_neither_its_batch_nor_its_columns() {
    let data = Design::block(300, 4).categories(5).simulate(1).unwrap();
    let names: Vec<&str> = data
        .responses
        .items()
        .iter()
        .map(|item| item.name())
        .rev()
        .collect();
    for method in METHODS {
        let scorer = Scorer::new(&data.parameters).method(method);
        let (all, alone) = (
            scorer.score(&data.responses).unwrap(),
            data.responses.select_persons([123]).unwrap(),
        );
        assert_eq!(
            scorer
                .score(&alone.select_items(&names).unwrap())
                .unwrap()
                .get(0),
            all.get(123)
        );
        let absent = scorer
            .score(&alone.select_items(&names[..30]).unwrap())
            .unwrap();
        assert_eq!(
            absent.get(0).unwrap(),
            scorer
                .score_one(alone.answers(0).filter(|&(item, _)| item >= 10))
                .unwrap()
        );
    }
}

#[test]
fn unknown_codes_and_items_are_refused() {
    let scorer = Scorer::new(&base(3).parameters);
    let batch = Responses::from_rows([[1, 7]]).unwrap();
    assert_refused!(scorer.score(&batch), UnknownCode, "item2", "code 7");
    assert_refused!(
        scorer.score(&batch.with_names(["item1", "itme2"]).unwrap()),
        UnknownItem,
        "itme2"
    );
    assert_refused!(scorer.score_one([(0, 1), (0, 2)]), InvalidOption, "item1");
}

#[test]
fn two_thousand_items_do_not_underflow() {
    let score = Scorer::new(&binary(1, &[1.0; 2000]))
        .score_one((0..2000).map(|item| (item, item as i32 % 2)))
        .unwrap();
    assert_close(
        &[score.estimate[0], score.standard_errors()[0]],
        &[0.0, 0.0447],
        2e-4,
    );
}

#[test]
fn an_unmeasured_trait_follows_its_correlation() {
    let parameters = binary(2, &[1.0, 0.0, 1.5, 0.0, 0.0, 1.0])
        .with_covariance(DMatrix::from_row_slice(2, 2, &[1.0, 0.8, 0.8, 1.0]))
        .unwrap();
    let score = Scorer::new(&parameters)
        .score_one([(0, 1), (1, 1)])
        .unwrap();
    assert!(score.estimate[0] > 0.5);
    assert_close(&[score.estimate[1]], &[0.8 * score.estimate[0]], 1e-5);
    assert_eq!(
        Scorer::new(&parameters)
            .method(Method::Ml)
            .score_one([(0, 1), (1, 0)])
            .unwrap()
            .status,
        ScoreStatus::NotIdentified
    );
}

#[test]
fn ml_says_when_no_finite_estimate_exists() {
    let parameters = binary(2, &[1.0, 0.5, 0.5, 1.0]);
    for answers in [[(0, 1), (1, 0)], [(0, 1), (1, 1)]] {
        let statuses = METHODS.map(|method| {
            Scorer::new(&parameters)
                .method(method)
                .score_one(answers)
                .unwrap()
                .status
        });
        assert_eq!(
            statuses,
            [
                ScoreStatus::Estimated,
                ScoreStatus::Estimated,
                ScoreStatus::NoFiniteEstimate,
                ScoreStatus::Estimated
            ]
        );
    }
    // One trait is settled, and the other is perfect.
    let partly = Scorer::new(&binary(2, &[1.0, 0.0, 1.0, 0.0, 0.0, 1.0]))
        .method(Method::Ml)
        .score_one([(0, 1), (1, 0), (2, 1)]);
    assert_eq!(partly.unwrap().status, ScoreStatus::NoFiniteEstimate);
}

#[test]
fn difficulties_have_their_own_constructor_and_are_undefined_at_zero_slopes() {
    let bank =
        Parameters::from_difficulties(DMatrix::from_element(1, 1, 2.0), vec![vec![-1.0, 0.0, 1.0]])
            .unwrap();
    assert_eq!(bank.intercepts(), [[2.0, 0.0, -2.0]]);
    assert_eq!(
        binary(1, &[0.0, 1.0]).difficulties(),
        [None, Some(vec![0.0])]
    );
    assert_refused!(
        Parameters::from_difficulties(DMatrix::zeros(1, 1), vec![vec![1.0]]),
        InvalidParameters,
        "item 1"
    );
    assert_refused!(
        Parameters::new(
            sparse_mirt::models::Mgrm,
            DMatrix::zeros(1, 1),
            vec![vec![-1.0, 0.0, 1.0]]
        ),
        InvalidParameters,
        "must fall"
    );
}
