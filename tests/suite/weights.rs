//! Counts and sampling weights.

use rand::RngExt;
use rayon::prelude::*;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::report::Report;
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Note, Responses, compare_traits, confirm, explore, models::Mgrm};

use crate::common::*;

#[test]
fn weights_that_could_be_either_kind_are_refused() {
    let responses = base(2).responses;
    let with = |weight: fn(usize) -> f64| {
        responses
            .clone()
            .with_weights((0..400).map(weight).collect::<Vec<_>>())
    };
    assert_refused!(
        with(|person| (1 + person % 3) as f64),
        AmbiguousWeights,
        "with_counts"
    );
    assert!(
        with(|person| 0.5 + (person % 2) as f64)
            .unwrap()
            .has_sampling_weights()
    );
    assert!(
        !with(|person| (person % 2) as f64)
            .unwrap()
            .has_sampling_weights()
    );
    let patterns =
        Responses::from_rows((0..32).map(|bits| (0..5).map(move |item| bits >> item & 1))).unwrap();
    assert_eq!(
        patterns
            .with_weights(vec![3.0; 32])
            .unwrap()
            .summary()
            .notes,
        [Note::Weighted {
            rows: 32,
            persons: 96.0
        }]
    );
}

#[test]
fn the_scale_of_sampling_weights_changes_nothing() {
    let data = Design::block(1500, 3).simulate(1).unwrap();
    let fit = |scale: f64| {
        let weights: Vec<f64> = (0..1500)
            .map(|person| scale * if person % 5 == 0 { 8.0 } else { 1.0 })
            .collect();
        let responses = data
            .responses
            .clone()
            .with_sampling_weights(weights)
            .unwrap();
        assert_eq!(compare_traits(&responses).unwrap().best(), 3);
        explore(&responses, 3).unwrap()
    };
    let (small, large) = (fit(1.0 / 1024.0), fit(4096.0));
    assert_eq!(small, large);
    assert_close(
        &[small.n_persons(), small.misfit()],
        &[1500.0 * 2.4 * 2.4 / 13.6, 1.0],
        1e-6,
    );
    assert!(
        cer(&small, &data.parameters) > 0.96
            && matches!(small.notes()[0], Note::SamplingWeights { rows: 1500, .. })
    );
}

#[test]
fn intervals_cover_and_the_test_holds_its_size_when_weights_follow_the_answers() {
    let run = |seed| {
        let data = Design::block(2500, 1)
            .items_per_trait(7, 0)
            .simulate(seed)
            .unwrap();
        // Those with a rare pair of answers are all sampled, and one in six of the rest.
        let weight = |person| {
            if data.responses.code(person, 0) > data.responses.code(person, 1) {
                1.0
            } else {
                6.0
            }
        };
        let mut rng = rng(seed);
        let persons: Vec<usize> = (0..2500)
            .filter(|&person| rng.random_bool(1.0 / weight(person)))
            .collect();
        let weights: Vec<f64> = persons.iter().map(|&person| weight(person)).collect();
        let responses = data
            .responses
            .select_persons(persons)
            .unwrap()
            .with_sampling_weights(weights)
            .unwrap();
        let fit = Estimator::new(Mgrm, 1)
            .tolerance(1e-3)
            .fit(&responses)
            .unwrap();
        let errors = fit.standard_errors(&responses).unwrap();
        let test = Diagnostics::new(&fit, &responses)
            .unwrap()
            .test()
            .unwrap()
            .unwrap();
        let error =
            (fit.intercepts()[0][0] - data.parameters.intercepts()[0][0]) / errors.intercepts[0][0];
        (
            error * error,
            test.statistic / test.df as f64,
            test.p_value < 0.05,
        )
    };
    let runs: Vec<_> = (0..400).into_par_iter().map(run).collect();
    assert_close(
        &[runs.iter().map(|run| run.0).sum::<f64>() / 400.0],
        &[1.0],
        0.15,
    );
    assert_close(
        &[runs.iter().map(|run| run.1).sum::<f64>() / 400.0],
        &[1.0],
        0.05,
    );
    assert!((10..34).contains(&runs.iter().filter(|run| run.2).count()));
}

#[test]
fn equal_sampling_weights_give_about_the_usual_errors() {
    let data = Design::block(4000, 2)
        .items_per_trait(5, 1)
        .categories(3)
        .simulate(1)
        .unwrap();
    let errors = |responses: &Responses| {
        confirm(responses, &true_pattern(&data))
            .unwrap()
            .standard_errors(responses)
            .unwrap()
    };
    let (usual, sandwich) = (
        errors(&data.responses),
        errors(
            &data
                .responses
                .clone()
                .with_sampling_weights(vec![250.0; 4000])
                .unwrap(),
        ),
    );
    assert_relative(
        sandwich.loadings.as_slice(),
        usual.loadings.as_slice(),
        0.07,
    );
    assert_relative(
        sandwich.covariance.as_slice(),
        usual.covariance.as_slice(),
        0.07,
    );
}

#[test]
fn extreme_weights_and_a_code_of_no_weight_give_scores_and_a_report() {
    let responses = changed(&base(4).responses, |person, _, code| {
        if person == 0 { Some(-1) } else { code }
    });
    let weights: Vec<f64> = (0..400)
        .map(|person| {
            if person == 0 {
                0.0
            } else {
                10f64.powi(person % 19 - 9)
            }
        })
        .collect();
    for weighted in [Responses::with_counts, Responses::with_sampling_weights] {
        let responses = weighted(responses.clone(), weights.clone()).unwrap();
        let fit = explore(&responses, 2).unwrap();
        assert!(is_finite(&fit) && fit.parameters().items()[0].codes()[0] == 0);
        assert!(
            fit.score(&responses)
                .unwrap()
                .estimates()
                .iter()
                .all(|score| score.is_finite())
        );
        assert!(
            !Report::new(&fit)
                .responses(&responses)
                .to_html()
                .unwrap()
                .contains("NaN")
        );
    }
}
