//! Each item model and constraint, against the fits of R mirt and TAM.

use serde_json::Value;
use sparse_mirt::data::CsvReader;
use sparse_mirt::diagnostics::{Diagnostics, SumScoreFit};
use sparse_mirt::estimation::{Parameter, Status};
use sparse_mirt::models::{Gpcm, M2pl, M3pl, Mgrm, Nominal, Pattern, Pcm, Prior, Rasch};
use sparse_mirt::scales::{Scales, SumScore};
use sparse_mirt::{Estimator, Fit, Note, Responses};

use crate::common::*;

/// The case's pattern, with each item's model.
fn estimator(case: &Value) -> Estimator<Mgrm> {
    let mut estimator = Estimator::confirming(
        Mgrm,
        Pattern::from_loadings(&matrix(&case["loadings"])).unwrap(),
    );
    for (item, model) in texts(&case["items"])
        .into_iter()
        .zip(texts(&case["item_types"]))
    {
        estimator = match model {
            "2pl" => estimator.item_model([item], M2pl),
            "3pl" => estimator.item_model([item], M3pl),
            "rasch" => estimator.item_model([item], Rasch),
            "gpcm" => estimator.item_model([item], Gpcm),
            "pcm" => estimator.item_model([item], Pcm),
            "nominal" => estimator.item_model([item], Nominal),
            _ => estimator,
        };
    }
    estimator
}

/// The case's own parameters item by item, or with the suffix `_se` their standard errors.
fn own_values(case: &Value, suffix: &str) -> Vec<f64> {
    let of_item = |(item, model): (usize, &str)| match model {
        "3pl" => numbers(&case[format!("logit_guessing{suffix}")][item]),
        "nominal" => {
            let scores = numbers(&case[format!("scoring{suffix}")][item]);
            scores[1..scores.len() - 1].to_vec()
        }
        _ => Vec::new(),
    };
    texts(&case["item_types"])
        .into_iter()
        .enumerate()
        .flat_map(of_item)
        .collect()
}

fn assert_sum_scores_match(case: &Value, fit: &Fit, responses: &Responses) {
    let tests = Diagnostics::new(fit, responses).unwrap().s_x2().unwrap();
    let of_items = |value: fn(SumScoreFit) -> f64| -> Vec<f64> {
        tests.iter().map(|test| value(test.unwrap())).collect()
    };
    assert_relative(
        &of_items(|test| test.unpooled),
        &numbers(&case["s_x2_unpooled"]),
        0.005,
    );
    // R mirt has its own rule for joining the cells of longer items.
    if fit.intercepts()[0].len() == 1 {
        assert_relative(
            &of_items(|test| test.statistic),
            &numbers(&case["s_x2"]["statistic"]),
            0.005,
        );
        assert_eq!(
            of_items(|test| test.df as f64),
            numbers(&case["s_x2"]["df"])
        );
    }

    let rows = Scales::of(fit).of_trait(0).unwrap().conversion().unwrap();
    let of_rows =
        |value: &dyn Fn(&SumScore) -> f64| -> Vec<f64> { rows.iter().map(value).collect() };
    let expected = |key: &str| numbers(&case["sum_scores"][key]);
    assert_relative(&of_rows(&|row| row.estimate), &expected("eap"), 0.005);
    assert_relative(
        &of_rows(&|row| row.standard_error),
        &expected("eap_se"),
        0.005,
    );
    assert_relative(
        &of_rows(&|row| row.share * fit.n_persons()),
        &expected("expected"),
        0.005,
    );
}

fn assert_matches(name: &str, adjust: impl Fn(Estimator<Mgrm>) -> Estimator<Mgrm>) {
    let case = reference(name);
    let file = case["data"].as_str().unwrap();
    let path = if name == "mixed" {
        fixture(file)
    } else {
        data_path(file)
    };
    let responses = CsvReader::new()
        .items(texts(&case["items"]))
        .read(path)
        .unwrap();
    let fit = adjust(estimator(&case)).fit(&responses).unwrap();
    println!("{name}\n{fit}");
    assert_eq!(fit.status(), Status::Converged);
    assert_close(
        &[fit.log_likelihood()],
        &numbers(&case["log_likelihood"]),
        0.05,
    );
    assert_eq!(fit.n_parameters() as f64, numbers(&case["n_parameters"])[0]);

    let parameters = fit.parameters();
    let own = (0..parameters.n_items())
        .flat_map(|item| parameters.own_parameters(item))
        .map(|(_, value)| value)
        .collect();
    let found = [
        flat(fit.loadings()),
        fit.intercepts().concat(),
        flat(parameters.covariance()),
        own,
    ]
    .concat();
    let all = |keys: [&str; 3], suffix| {
        [
            keys.map(|key| numbers(&case[key])).concat(),
            own_values(&case, suffix),
        ]
        .concat()
    };
    let expected = all(["loadings", "intercepts", "covariance"], "");
    let expected_errors = all(["loading_se", "intercept_se", "covariance_se"], "_se");
    assert_eq!(found.len(), expected.len());
    for ((&found, &expected), error) in found.iter().zip(&expected).zip(&expected_errors) {
        assert_close(&[found], &[expected], error / 20.0);
    }

    if case.get("s_x2").is_some() {
        assert_sum_scores_match(&case, &fit, &responses);
    }

    let errors = fit.standard_errors(&responses).unwrap();
    let errors = [
        flat(&errors.loadings),
        errors.intercepts.concat(),
        flat(&errors.covariance),
        errors.own.concat(),
    ];
    assert_relative(&errors.concat(), &expected_errors, 0.02);

    let scores = fit.score(&responses).unwrap();
    let expected = numbers(&case["eap"]);
    assert_close(
        &flat(&scores.estimates())[..expected.len()],
        &expected,
        0.001,
    );
    assert_close(
        &flat(&scores.standard_errors())[..expected.len()],
        &numbers(&case["eap_se"]),
        0.001,
    );
}

#[test]
fn four_models_in_one_test() {
    assert_matches("mixed", |estimator| {
        estimator.prior(Parameter::every("logit_guessing"), Prior::FLAT)
    });
}

#[test]
#[ignore = "needs the real data"]
fn rasch_and_partial_credit() {
    for name in [
        "lsat7_rasch",
        "lsat7_rasch_tam",
        "science_pcm",
        "science_pcm_tam",
    ] {
        assert_matches(name, |estimator| estimator);
    }
}

#[test]
#[ignore = "needs the real data"]
fn guessing_under_its_default_prior() {
    assert_matches("sat12_3pl_prior", |estimator| estimator);
}

#[test]
#[ignore = "needs the real data"]
fn generalised_partial_credit_and_nominal() {
    assert_matches("science_gpcm", |estimator| estimator);
    assert_matches("science_nominal", |estimator| estimator);
}

#[test]
#[ignore = "needs the real data"]
fn equal_slopes() {
    let slopes = ["Comfort", "Work", "Benefit"].map(|item| Parameter::loading(item, 0));
    assert_matches("science_graded_equal_slopes", |estimator| {
        estimator.equal(slopes.clone())
    });
}

#[test]
#[ignore = "needs the real data"]
fn bifactor() {
    assert_matches("ability_bifactor", |estimator| estimator);
}

/// Multiple-choice items get guessing, and constructed responses the 2PL or partial credit.
fn timss_estimator(responses: &Responses) -> Estimator<M2pl> {
    let facts = std::fs::read_to_string(data_path("timss_items.csv")).unwrap();
    let chosen = facts
        .lines()
        .filter(|line| line.contains(",MC,"))
        .filter_map(|line| line.split(',').next());
    let items = responses.items();
    let longer = items
        .iter()
        .filter(|item| item.codes().len() > 2)
        .map(|item| item.name());
    let subjects = items.iter().map(|item| {
        if item.name().starts_with('M') {
            [1, 0]
        } else {
            [0, 1]
        }
    });
    let pattern = Pattern::from_rows(subjects)
        .unwrap()
        .with_trait_names(["mathematics", "science"])
        .unwrap();
    Estimator::confirming(M2pl, pattern)
        .item_model(chosen, M3pl)
        .item_model(longer, Gpcm)
}

#[test]
#[ignore = "needs the real data"]
fn timss_converges_as_it_was_designed() {
    let responses = CsvReader::new().read(data_path("timss.csv")).unwrap();
    let fit = timss_estimator(&responses).fit(&responses).unwrap();
    println!("{fit}");
    assert_eq!(fit.status(), Status::Converged);
    assert!((0.8..0.95).contains(&fit.correlation()[(0, 1)]));
    assert_eq!(
        (0..424)
            .filter(|&item| fit.parameters().guessing(item).is_some())
            .count(),
        220
    );
    assert!(
        !fit.notes()
            .iter()
            .any(|note| matches!(note, Note::RunawayItems { .. }))
    );
}
