//! Real data sets, against R mirt. `SPARSE_MIRT_DATA` names their folder: see `fixtures/README.md`.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use serde_json::Value;
use sparse_mirt::data::CsvReader;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::estimation::Status;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::rotation::{Rotation, Scale};
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::{
    Estimator, Fit, Note, Responses, cluster, compare_traits, confirm, explore, metrics,
};

use crate::common::*;
use crate::oracle;

const CONFIRMATORY: [&str; 5] = [
    "lsat7_1f",
    "science_1f_graded",
    "ability_1f",
    "ability_2f_correlated",
    "bfi_2f_graded",
];
const SAT12: &str = "sat12_2f_exploratory";

fn load(name: &str) -> (Value, Responses, Estimator<Mgrm>) {
    let case = reference(name);
    let items = case["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|name| name.as_str().unwrap());
    let responses = CsvReader::new()
        .items(items)
        .read(data_path(case["data"].as_str().unwrap()))
        .unwrap();
    let pattern = Pattern::from_matrix(&matrix(&case["pattern"])).unwrap();
    (
        case,
        responses,
        Estimator::new(Mgrm, pattern.n_traits()).pattern(pattern),
    )
}

#[test]
#[ignore = "needs the real data"]
fn default_fits_match_mirt() {
    for name in CONFIRMATORY {
        let (case, responses, estimator) = load(name);
        let fit = estimator.fit(&responses).unwrap();
        assert_eq!(fit.status(), Status::Converged, "{name}");
        assert_close(
            &[fit.log_likelihood(), fit.bic() / 2.0],
            &[
                numbers(&case["log_likelihood"])[0],
                numbers(&case["bic"])[0] / 2.0,
            ],
            0.05,
        );
        assert_eq!(
            [fit.n_persons(), fit.n_parameters() as f64],
            ["n_persons", "n_parameters"].map(|key| numbers(&case[key])[0])
        );
        assert_close(&flat(fit.loadings()), &numbers(&case["loadings"]), 0.005);
        assert_close(
            &fit.intercepts().concat(),
            &numbers(&case["intercepts"]),
            0.005,
        );
        assert_close(
            &flat(&fit.correlation()),
            &numbers(&case["correlation"]),
            0.005,
        );
        let errors = fit.standard_errors(&responses).unwrap();
        assert_relative(&flat(&errors.loadings), &numbers(&case["loading_se"]), 0.02);
        assert_relative(
            &errors.intercepts.concat(),
            &numbers(&case["intercept_se"]),
            0.02,
        );
        if fit.loadings().ncols() > 1 {
            assert_relative(
                &flat(&errors.covariance),
                &numbers(&case["correlation_se"]),
                0.02,
            );
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn tight_fits_match_mirt_to_a_thousandth() {
    for name in CONFIRMATORY.into_iter().chain([SAT12]) {
        let (case, responses, estimator) = load(name);
        let fit = estimator
            .sampler(sparse_mirt::samplers::GaussHermite::new(25))
            .tolerance(1e-10)
            .fit(&responses)
            .unwrap();
        assert_close(
            &[fit.log_likelihood()],
            &numbers(&case["log_likelihood"]),
            0.001,
        );
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_dense_sat12_fit_rotates_to_mirts_solutions() {
    let (case, responses, _) = load(SAT12);
    let fit = Estimator::new(Mgrm, 2).fit(&responses).unwrap();
    assert_close(
        &[fit.log_likelihood()],
        &numbers(&case["log_likelihood"]),
        0.05,
    );
    assert_eq!(fit.n_parameters(), 95);
    for (name, rotation) in [
        ("oblimin", Rotation::oblimin()),
        ("geomin_oblique", Rotation::geomin()),
        ("varimax", Rotation::varimax()),
    ] {
        for (scale, expected) in [
            (Scale::Standardised, &case["rotations"][name]),
            (
                Scale::Logit,
                &case["rotations"][name]["rotated_on_logit_scale"],
            ),
        ] {
            let (rotated, loadings) = (
                rotation
                    .clone()
                    .scale(scale)
                    .apply(fit.parameters())
                    .unwrap(),
                matrix(&expected["loadings"]),
            );
            assert_close(
                &flat(&metrics::align(rotated.parameters.loadings(), &loadings).unwrap()),
                &flat(&loadings),
                0.005,
            );
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn scores_match_mirt() {
    for name in CONFIRMATORY.into_iter().chain([SAT12]) {
        let (case, responses, _) = load(name);
        let named = stored_parameters(&case)
            .with_names(responses.items().iter().map(|item| item.name()))
            .unwrap();
        let parameters = named
            .with_codes(responses.items().iter().map(|item| item.codes()))
            .unwrap();
        for (method, key) in [
            (Method::Eap, "eap"),
            (Method::Map, "map"),
            (Method::Wle, "wle"),
        ] {
            let scores = Scorer::new(&parameters)
                .method(method)
                .score(&responses)
                .unwrap();
            for (found, expected) in [
                (scores.estimates(), &case["scores"][key]),
                (
                    scores.standard_errors(),
                    &case["scores"][format!("{key}_se")],
                ),
            ] {
                if !expected.is_null() {
                    assert_close(&flat(&found.rows(0, 10).into()), &numbers(expected), 1e-3);
                }
            }
            if method == Method::Eap {
                assert_close(
                    &scores
                        .reliability()
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>(),
                    &numbers(&case["empirical_reliability"]),
                    1e-3,
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn fit_statistics_match_mirt() {
    for name in CONFIRMATORY.into_iter().chain([SAT12]) {
        let (case, responses, estimator) = load(name);
        let expected = [
            "fit_complete_rows_full_jacobian",
            "fit_complete_rows",
            "fit",
        ]
        .map(|key| &case[key])
        .into_iter()
        .find(|fit| !fit.is_null())
        .unwrap();
        let complete = responses
            .select_persons(
                (0..responses.n_persons())
                    .filter(|&person| responses.answers(person).count() == responses.n_items()),
            )
            .unwrap();
        let test = Diagnostics::new(&estimator.fit(&responses).unwrap(), &complete)
            .unwrap()
            .test()
            .unwrap()
            .unwrap();
        assert_eq!(test.name, expected["type"]);
        let found = [
            test.statistic,
            test.df as f64,
            test.rmsea,
            test.srmsr,
            test.cfi,
            test.tli,
        ];
        assert_relative(
            &found,
            &["statistic", "df", "rmsea", "srmsr", "cfi", "tli"]
                .map(|key| numbers(&expected[key])[0]),
            0.005,
        );
    }
}

/// The number of items whose main trait is the commonest among those with their first letter.
fn on_keyed_trait(fit: &Fit) -> usize {
    let (items, clusters) = (fit.parameters().items(), fit.clusters());
    let count = |key: char, k: usize| {
        (0..25)
            .filter(|&item| items[item].name().starts_with(key) && clusters[item] == Some(k))
            .count()
    };
    let mut keyed: Vec<(usize, usize)> = "ACENO"
        .chars()
        .map(|key| (0..5).map(|k| (count(key, k), k)).max().unwrap())
        .collect();
    keyed.sort_by_key(|&(_, k)| k);
    keyed.dedup_by_key(|&mut (_, k)| k);
    keyed.iter().map(|(count, _)| count).sum()
}

#[test]
#[ignore = "needs the real data"]
fn bfi_has_one_keyed_structure_for_every_seed_and_column_order() {
    let responses = Responses::from_csv(data_path("bfi.csv")).unwrap();
    let names: Vec<&str> = responses.items().iter().map(|item| item.name()).collect();
    let mut loadings = Vec::new();
    for seed in 0..20 {
        let mut order = names.clone();
        if seed >= 10 {
            order.shuffle(&mut rng(seed));
        }
        let fit = Estimator::new(Mgrm, 5)
            .seed(seed)
            .explore(&responses.select_items(order).unwrap())
            .unwrap();
        assert!(
            on_keyed_trait(&fit) >= 24 && fit.n_loadings() <= 45,
            "seed {seed}:\n{fit}"
        );
        loadings.push(
            fit.parameters()
                .select_items(&names)
                .unwrap()
                .loadings()
                .clone(),
        );
    }
    for (seed, first) in loadings[..10].iter().enumerate() {
        for second in &loadings[..seed] {
            let differing = (125.0 * (1.0 - metrics::recovery(first, second).unwrap().cer)).round();
            assert!(
                differing <= 3.0,
                "seed {seed} differs from an earlier one in {differing} loadings"
            );
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn explored_log_likelihoods_match_brute_force() {
    for (file, traits) in [("bfi.csv", 5), ("sat12.csv", 2), ("ability.csv", 4)] {
        let responses = Responses::from_csv(data_path(file)).unwrap();
        let fit = explore(&responses, traits).unwrap();
        let slow = oracle::sampled_log_likelihood(fit.parameters(), &responses, 4000);
        assert_close(&[fit.log_likelihood()], &[slow], oracle::allowed(slow));
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_personality_tests_show_their_five_scales_from_nothing_but_the_file() {
    for file in ["bfi.csv", "keyed/ipip50.csv"] {
        let responses = Responses::from_csv(data_path(file)).unwrap();
        let key: Vec<u8> = responses
            .items()
            .iter()
            .map(|item| item.name().as_bytes()[0])
            .collect();
        let fit = explore(&responses, compare_traits(&responses).unwrap().best()).unwrap();
        assert_eq!(
            metrics::adjusted_rand_index(&key, &fit.clusters()).unwrap(),
            1.0,
            "{fit}"
        );
        assert!(
            fit.n_loadings() as f64 <= 1.7 * key.len() as f64 && fit.misfit() > 5.0,
            "{fit}"
        );

        let keyed = Pattern::from_rows(
            key.iter()
                .map(|scale| b"ACENO".map(|own| u8::from(own == *scale))),
        )
        .unwrap();
        let by_key = confirm(&responses, &keyed).unwrap().log_likelihood();
        assert!(cluster(&responses, 5).unwrap().log_likelihood() > by_key - 3.0);
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_notes_on_gcbs_are_true() {
    let fit = explore(
        &Responses::from_csv(data_path("keyed/gcbs.csv")).unwrap(),
        5,
    )
    .unwrap();
    let is_false =
        |note: &Note| matches!(note, Note::EmptyTrait { .. } | Note::RunawayItems { .. });
    assert!(
        fit.loadings().amax() > 6.0 && !fit.notes().iter().any(is_false),
        "{fit}"
    );
}

#[test]
#[ignore = "needs the real data"]
fn the_stored_adaptive_logs_reach_their_best_optima() {
    for (traits, best) in [(1, -24_329.0), (2, -25_271.0)] {
        let log =
            Responses::from_csv(data_path(&format!("../cases/adaptive_log_{traits}.csv"))).unwrap();
        assert_eq!(compare_traits(&log).unwrap().best(), traits);
        assert!(
            Estimator::new(Mgrm, traits)
                .fit(&log)
                .unwrap()
                .log_likelihood()
                > best
        );
        assert!(explore(&log, traits).unwrap().log_likelihood() > best - 1.0);
    }
}

#[test]
#[ignore = "needs the real data"]
fn real_files_are_read_whole_and_refused_once_their_gaps_are_a_code() {
    let keyed = [
        "dass42", "dospert", "ecr", "gcbs", "hsq", "ipip50", "mcmi", "msscq", "npi", "pcl", "sd3",
    ];
    let others = [
        "ability", "bfi", "fims", "lsat7", "sat12", "science", "timss",
    ]
    .map(str::to_owned);
    let quick = Estimator::new(Mgrm, 1).max_iterations(1);
    for name in keyed
        .map(|name| format!("keyed/{name}"))
        .into_iter()
        .chain(others)
    {
        let responses = Responses::from_csv(data_path(&format!("{name}.csv"))).unwrap();
        let facts: Vec<&str> = responses.facts().iter().map(|fact| fact.name()).collect();
        assert_eq!(
            facts,
            if name == "fims" {
                vec!["SEX", "country"]
            } else {
                vec![]
            },
            "{name}"
        );
        let fit = quick.fit(&responses).unwrap();
        assert_eq!(
            Diagnostics::new(&fit, &responses)
                .unwrap()
                .selective_gaps()
                .unwrap(),
            None,
            "{name}"
        );
    }
    for name in [
        "bfi",
        "keyed/ecr",
        "keyed/gcbs",
        "keyed/hsq",
        "keyed/msscq",
        "keyed/npi",
        "keyed/sd3",
    ] {
        let responses = Responses::from_csv(data_path(&format!("{name}.csv"))).unwrap();
        assert_refused!(
            quick.fit(&changed(&responses, |_, _, code| code.or(Some(0)))),
            GapCodes,
            "[0]"
        );
    }
}

/// On a short, lopsided scale the choosers of an end can be less far out than those next to it.
#[test]
#[ignore = "needs the real data"]
fn no_code_of_a_single_real_scale_is_taken_for_a_gap() {
    let keys = std::fs::read_to_string(data_path("keyed/keys.json")).unwrap();
    let keys: BTreeMap<String, BTreeMap<String, Vec<String>>> =
        serde_json::from_str(&keys).unwrap();
    let quick = Estimator::new(Mgrm, 1).max_iterations(1);
    for test in ["dospert", "gcbs", "hsq", "msscq", "pcl"] {
        let responses = Responses::from_csv(data_path(&format!("keyed/{test}.csv"))).unwrap();
        for (scale, items) in &keys[test] {
            let alone = responses.select_items(items).unwrap();
            let from_zero = changed(&alone, |_, _, code| code.map(|code| code - 1));
            for responses in [alone, from_zero] {
                assert!(quick.fit(&responses).is_ok(), "{test}, {scale}");
            }
        }
    }
}
