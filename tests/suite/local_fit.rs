//! S-X2, Q3, careless runs, and the approximate overall test.

use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::simulate::Design;
use sparse_mirt::{confirm, explore};

use crate::common::*;

#[test]
fn s_x2_has_its_degrees_of_freedom_under_the_model_and_finds_a_bent_item() {
    let design = Design::block(3000, 3)
        .items_per_trait(8, 2)
        .categories(4)
        .reversed(0.3);
    let data = design.simulate(1).unwrap();
    let responses = changed(&data.responses, |person, item, code| {
        code.filter(|_| (person + item) % 97 != 0)
    });
    let fit = confirm(&responses, &true_pattern(&data)).unwrap();
    let tests = Diagnostics::new(&fit, &responses).unwrap().s_x2().unwrap();
    let statistic: f64 = tests.iter().map(|test| test.unwrap().statistic).sum();
    let df: usize = tests.iter().map(|test| test.unwrap().df).sum();
    assert_relative(&[statistic], &[df as f64], 0.12);

    let k = data.parameters.clusters()[0].unwrap();
    let bent = changed(&responses, |person, item, code| {
        if item == 0 && data.traits[(person, k)].abs() > 1.3 {
            Some(1)
        } else {
            code
        }
    });
    let fit = confirm(&bent, &true_pattern(&data)).unwrap();
    let first = Diagnostics::new(&fit, &bent).unwrap().s_x2().unwrap()[0].unwrap();
    assert!(first.p_value < 1e-9 && first.rmsea > 0.04, "{first:?}");
}

#[test]
fn q3_is_the_correlation_of_residuals_and_flags_only_the_dependent_pair() {
    let design = Design::block(1500, 3)
        .items_per_trait(4, 0)
        .categories(5)
        .main_loadings(2.0..3.0);
    let data = design.reversed(0.4).simulate(1).unwrap();
    let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
    let q3 = Diagnostics::new(&fit, &data.responses)
        .unwrap()
        .q3()
        .unwrap();
    assert!(q3.dependent_pairs().is_empty());
    assert!(
        q3.pairs().iter().any(|pair| pair.q3 > 0.2),
        "a plain bound of 0.2 would flag a pair"
    );

    let scores = fit.score(&data.responses).unwrap();
    let residuals = |item: usize| {
        let residual = |person: usize, _| {
            let chances = fit
                .parameters()
                .probabilities(item, scores.estimate(person))
                .unwrap();
            let expected: f64 = chances
                .iter()
                .zip(0..)
                .map(|(chance, code)| chance * f64::from(code))
                .sum();
            f64::from(data.responses.code(person, item).unwrap()) - expected
        };
        let residuals = sparse_mirt::nalgebra::DMatrix::from_fn(1500, 1, residual);
        residuals.add_scalar(-residuals.mean()).normalize()
    };
    for other in 1..12 {
        assert_close(
            &[q3.get(other, 0).unwrap().q3],
            &[residuals(0).dot(&residuals(other))],
            0.002,
        );
    }

    let clusters = data.parameters.clusters();
    let other = (1..12).find(|&item| clusters[item] != clusters[0]).unwrap();
    let copied = changed(&data.responses, |person, item, code| {
        if item == other && person % 2 == 0 {
            data.responses.code(person, 0)
        } else {
            code
        }
    });
    let fit = confirm(&copied, &true_pattern(&data)).unwrap();
    let pairs = Diagnostics::new(&fit, &copied)
        .unwrap()
        .q3()
        .unwrap()
        .dependent_pairs();
    assert_eq!((pairs[0].first, pairs[0].second), (0, other));
}

#[test]
fn one_code_throughout_is_careless_unless_the_model_expects_it() {
    let data = Design::block(2000, 3).categories(5).simulate(1).unwrap();
    let is_bored = |person: usize| person.is_multiple_of(20);
    let responses = changed(&data.responses, |person, _, code| {
        if is_bored(person) {
            Some((person / 20 % 5) as i32)
        } else {
            code
        }
    });
    let fit = explore(&responses, 3).unwrap();
    let runs = Diagnostics::new(&fit, &responses)
        .unwrap()
        .longest_runs()
        .unwrap();
    let flagged = |bored: bool| {
        (0..2000)
            .filter(|&person| is_bored(person) == bored && runs[person].unwrap().is_careless)
            .count()
    };
    assert!(
        flagged(true) == 100 && flagged(false) < 38,
        "{} and {}",
        flagged(true),
        flagged(false)
    );

    let symptoms = Design::block(2000, 1)
        .intercepts(-3.0..-2.0)
        .simulate(1)
        .unwrap()
        .responses;
    let fit = explore(&symptoms, 1).unwrap();
    let runs = Diagnostics::new(&fit, &symptoms)
        .unwrap()
        .longest_runs()
        .unwrap();
    let healthy: Vec<_> = runs
        .iter()
        .flatten()
        .filter(|run| (run.code, run.length) == (0, 10))
        .collect();
    assert!(healthy.len() > 500 && healthy.iter().all(|run| !run.is_careless));
}

#[test]
fn the_approximate_test_is_close_to_the_exact_one() {
    let rough = Design::rough(2000, 3).categories(4).simulate(1).unwrap();
    let exact = Design::block(2000, 3).simulate(1).unwrap();
    for data in [rough, exact] {
        let in_booklets = changed(&data.responses, |person, item, code| {
            code.filter(|_| item % 4 != person % 4)
        });
        for responses in [&data.responses, &in_booklets] {
            let fit = confirm(responses, &true_pattern(&data)).unwrap();
            let diagnostics = Diagnostics::new(&fit, responses).unwrap();
            let exact = diagnostics.test().unwrap().unwrap();
            let rough = diagnostics.approximate_test().unwrap().unwrap();
            println!("{exact}\n{rough}");
            assert_eq!((rough.df, rough.is_approximate()), (exact.df, true));
            assert_relative(&[rough.statistic], &[exact.statistic], 0.15);
            assert!((exact.rmsea_interval.0..exact.rmsea_interval.1).contains(&exact.rmsea));
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn careless_persons_do_not_make_the_top_code_look_like_a_gap() {
    let responses = sparse_mirt::Responses::from_csv(data_path("keyed/dospert.csv")).unwrap();
    let spoilt = changed(&responses, |person, _, code| {
        if person % 20 == 0 {
            Some(1 + (person / 20 % 7) as i32)
        } else {
            code
        }
    });
    let fit = explore(&spoilt, 5).unwrap();
    let runs = Diagnostics::new(&fit, &spoilt)
        .unwrap()
        .longest_runs()
        .unwrap();
    assert!(runs.iter().step_by(20).all(|run| run.unwrap().is_careless));
}

#[test]
fn q3_finds_a_dependent_pair_that_few_of_the_persons_saw() {
    let design = Design::block(40_000, 1)
        .items_per_trait(60, 0)
        .categories(4);
    let data = design
        .gaps(sparse_mirt::simulate::Gaps::Answers(6))
        .simulate(1)
        .unwrap();
    let spoilt = changed(&data.responses, |person, item, code| {
        let copies = item == 1 && code.is_some() && person % 2 == 0;
        data.responses.code(person, 0).filter(|_| copies).or(code)
    });
    let fit = confirm(&spoilt, &true_pattern(&data)).unwrap();
    let pairs = Diagnostics::new(&fit, &spoilt)
        .unwrap()
        .q3()
        .unwrap()
        .dependent_pairs();
    let pairs: Vec<_> = pairs.iter().map(|pair| (pair.first, pair.second)).collect();
    assert_eq!(pairs, [(0, 1)]);
}
