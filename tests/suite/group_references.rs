//! Groups and covariates on real data, against the fits of R mirt and TAM.

use serde_json::Value;
use sparse_mirt::data::{CsvReader, Fact};
use sparse_mirt::estimation::{StandardErrors, Status};
use sparse_mirt::groups::Invariance;
use sparse_mirt::models::{Gpcm, Mgrm, Pcm};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::scoring::{Scorer, pool};
use sparse_mirt::{Estimator, Fit, Responses, biased_items};

use crate::common::*;

const ITEMS: [&str; 5] = ["N1", "N2", "N3", "N4", "N5"];

fn neuroticism() -> Responses {
    let reader = CsvReader::new().items(ITEMS);
    let answers = reader.read(data_path("bfi.csv")).unwrap();
    let responses = reader
        .join_facts(answers, data_path("bfi_persons.csv"))
        .unwrap();
    let age = |person| {
        responses
            .fact("age")
            .unwrap()
            .value(person)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let decades = Fact::new("age10", (0..2800).map(|person| (age(person) - 30.0) / 10.0));
    responses.with_fact(decades).unwrap()
}

/// Estimates have to be within a twentieth of their standard errors, and those within 2%.
fn assert_agree(found: &[f64], errors: &[f64], expected: &Value, expected_errors: &Value) {
    let expected_errors = numbers(expected_errors);
    assert_relative(errors, &expected_errors, 0.02);
    assert_eq!(found.len(), errors.len());
    for ((&found, expected), error) in found.iter().zip(numbers(expected)).zip(expected_errors) {
        assert_close(&[found], &[expected], error / 20.0);
    }
}

fn assert_group_matches(fit: &Fit, errors: &StandardErrors, group: usize, case: &Value) {
    let parameters = fit.parameters();
    let own = parameters.groups().get(group).copied();
    let version = |name: &str| {
        parameters
            .item_index(&format!("{name} [{}]", own?.name))
            .ok()
    };
    let rows = ITEMS.map(|name| version(name).unwrap_or(parameters.item_index(name).unwrap()));
    let intercepts = |all: &[Vec<f64>]| rows.map(|row| all[row].clone()).concat();
    assert_agree(
        &rows.map(|row| fit.loadings()[row]),
        &rows.map(|row| errors.loadings[row]),
        &case["loadings"],
        &case["loading_se"],
    );
    assert_agree(
        &intercepts(fit.intercepts()),
        &intercepts(&errors.intercepts),
        &case["intercepts"],
        &case["intercept_se"],
    );
    let mean = own.map_or(parameters.mean(), |own| own.mean);
    let mean_errors = errors.group_means.get(group).unwrap_or(&errors.mean);
    assert_agree(
        mean.as_slice(),
        mean_errors.as_slice(),
        &case["mean"],
        &case["mean_se"],
    );
    assert_agree(
        own.map_or(parameters.covariance(), |own| own.covariance)
            .as_slice(),
        errors
            .group_covariances
            .get(group)
            .unwrap_or(&errors.covariance)
            .as_slice(),
        &case["covariance"],
        &case["covariance_se"],
    );
}

fn assert_matches(name: &str, estimator: Estimator<Mgrm>) {
    let (case, responses) = (reference(name), neuroticism());
    let fit = estimator.fit(&responses).unwrap();
    assert_eq!(fit.status(), Status::Converged);
    assert_close(
        &[fit.log_likelihood()],
        &numbers(&case["log_likelihood"]),
        0.05,
    );
    assert_eq!(fit.n_parameters() as f64, numbers(&case["n_parameters"])[0]);
    let errors = fit.standard_errors(&responses).unwrap();
    for (group, case) in case["groups"].as_array().unwrap().iter().enumerate() {
        assert_group_matches(&fit, &errors, group, case);
    }
    let scores = fit.score(&responses).unwrap();
    assert_close(
        &flat(&scores.estimates())[..5],
        &numbers(&case["eap"]),
        0.001,
    );
    assert_close(
        &flat(&scores.standard_errors())[..5],
        &numbers(&case["eap_se"]),
        0.001,
    );
    if let Some(regression) = fit.parameters().regression() {
        assert_agree(
            regression.coefficients.as_slice(),
            errors.coefficients.as_slice(),
            &case["coefficients"],
            &case["coefficient_se"],
        );
        let draws = Scorer::new(fit.parameters())
            .plausible_values(&responses, 40, 1)
            .unwrap();
        let means =
            ["1", "2"].map(|sex| pooled_mean(&draws, responses.fact("gender").unwrap(), sex));
        assert_close(&means, &numbers(&case["posterior_mean_by_sex"]), 0.008);
    }
}

fn pooled_mean(draws: &[DMatrix<f64>], fact: &Fact, value: &str) -> f64 {
    let persons: Vec<usize> = (0..draws[0].nrows())
        .filter(|&person| fact.value(person) == Some(value))
        .collect();
    let own = draws.iter().map(|draw| draw.select_rows(&persons));
    let means = own.map(|own| (own.mean(), (own.variance() / own.len() as f64).sqrt()));
    pool(means).unwrap().estimate
}

#[test]
#[ignore = "needs the real data"]
fn each_invariance_matches_r_mirt() {
    for invariance in [
        Invariance::Configural,
        Invariance::Metric,
        Invariance::Scalar,
        Invariance::partial(["N5"]),
    ] {
        let name = format!("bfi_groups_{invariance}");
        assert_matches(
            &name,
            Estimator::new(Mgrm, 1)
                .groups("gender")
                .invariance(invariance),
        );
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_likelihood_ratios_match_r_mirt() {
    let estimator = Estimator::new(Mgrm, 1)
        .groups("gender")
        .invariance(Invariance::partial(["N5"]));
    let tests = estimator.compare_groups(&neuroticism()).unwrap().tests;
    assert_eq!([tests[0].df, tests[1].df, tests[3].df], [4, 24, 6]);
    assert_close(
        &[tests[0].statistic, tests[3].statistic],
        &[1.92577, 101.49298],
        0.01,
    );
    assert_close(&[tests[0].p_value.unwrap()], &[0.74941], 0.002);
}

#[test]
#[ignore = "needs the real data"]
fn regressions_match_r_mirt_and_tam() {
    let estimator = || Estimator::new(Mgrm, 1).covariates(["gender", "age10"]);
    assert_matches("bfi_regression_graded", estimator());
    assert_matches(
        "bfi_regression_gpcm_mirt",
        estimator().item_model(ITEMS, Gpcm),
    );
    assert_matches("bfi_regression_pcm_tam", estimator().item_model(ITEMS, Pcm));
}

#[test]
#[ignore = "needs the real data"]
fn panic_works_differently_by_gender() {
    let bias = biased_items(&neuroticism(), "gender").unwrap();
    assert!(bias.flagged().contains(&"N5"), "{bias}");
    assert!(bias.items[4].departures[0].effect > 0.3);
}

#[test]
#[ignore = "needs the real data"]
fn the_countries_of_fims_are_as_far_apart_as_r_mirt_finds() {
    let responses = Responses::from_csv(data_path("fims.csv")).unwrap();
    let fit = Estimator::new(Mgrm, 1)
        .groups("country")
        .fit(&responses)
        .unwrap();
    let by_model = fit.parameters().groups()[1].mean[0] / fit.total_covariance()[0].sqrt();
    let draws = Scorer::new(fit.parameters())
        .plausible_values(&responses, 20, 1)
        .unwrap();
    let [first, second] =
        ["1", "2"].map(|name| pooled_mean(&draws, responses.fact("country").unwrap(), name));
    let variance = draws.iter().map(|draw| draw.variance()).sum::<f64>() / 20.0;
    let by_draws = (second - first) / variance.sqrt();
    println!("fims: {by_model:.4} by the model, {by_draws:.4} by plausible values");
    assert_close(&[by_model, by_draws], &[0.97, 0.97], 0.01);
}
