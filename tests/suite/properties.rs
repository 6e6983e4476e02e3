//! Random small tables, options and bytes give a finite result or a typed error, and nothing else.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::data::CsvReader;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::estimation::Traits;
use sparse_mirt::models::{Entry, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::penalties::{L1, Mcp, Prenet};
use sparse_mirt::replenishment::Replenisher;
use sparse_mirt::samplers::{GaussHermite, Gibbs, Grid, Importance};
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::{
    Estimator, Fit, Parameters, Responses, report::Report, rotation::Rotation, selection::Bic,
};

use crate::common::*;

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.
pub fn config(cases: u32) -> ProptestConfig {
    let given = ProptestConfig::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() {
        given.cases
    } else {
        cases
    };
    let rng_seed = if given.rng_seed == RngSeed::Random {
        RngSeed::Fixed(1)
    } else {
        given.rng_seed
    };
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..given
    }
}

fn tables() -> impl Strategy<Value = Rows> {
    (1..11usize, 2..5i32).prop_flat_map(|(items, codes)| {
        vec(
            vec(proptest::option::weighted(0.85, 0..codes), items),
            1..40,
        )
    })
}

fn awkward() -> impl Strategy<Value = f64> {
    prop_oneof![6 => 0.01..3.0, 1 => select(vec![0.0, -1.0, 1e-300, 1e300, f64::INFINITY, f64::NAN])]
}

fn banks() -> impl Strategy<Value = Parameters> {
    let value = || prop_oneof![5 => -3.0..3.0, 2 => Just(0.0), 1 => select(vec![1e-200, 40.0, -800.0, 1e6])];
    (1..6usize, 1..8usize)
        .prop_flat_map(move |(traits, items)| {
            (
                vec(value(), traits * items),
                vec(vec(value(), 1..4), items),
                -0.2..0.9999,
            )
        })
        .prop_map(|(loadings, mut intercepts, correlation)| {
            for own in &mut intercepts {
                own.sort_by(|a: &f64, b| b.total_cmp(a));
                own.dedup();
            }
            let (items, traits) = (intercepts.len(), loadings.len() / intercepts.len());
            let covariance =
                DMatrix::from_fn(
                    traits,
                    traits,
                    |k, l| if k == l { 1.0 } else { correlation },
                );
            Parameters::new(Mgrm, DMatrix::from_vec(items, traits, loadings), intercepts)
                .unwrap()
                .with_covariance(covariance)
                .unwrap()
        })
}

#[track_caller]
fn assert_numbers(value: impl std::fmt::Debug) {
    let text = format!("{value:?}");
    assert!(
        !text.contains("NaN")
            && !text.contains("inf,")
            && !text.contains("inf]")
            && !text.contains("inf)")
            && !text.contains("inf }"),
        "{text}"
    );
}

fn exercise(fit: &Fit, responses: &Responses) {
    assert!(
        is_finite(fit) && Parameters::from_json(&fit.parameters().to_json()).is_ok(),
        "{fit}"
    );
    assert_numbers((
        fit.path(),
        fit.standard_errors(responses).ok(),
        Rotation::geomin().starts(2).apply(fit.parameters()).ok(),
    ));
    if let Ok(diagnostics) = Diagnostics::new(fit, responses) {
        assert_numbers((
            diagnostics.test().ok(),
            diagnostics.item_fit().ok(),
            diagnostics.person_fit().ok(),
            diagnostics.residual_correlations().ok(),
        ));
        assert_numbers(Report::new(fit).to_html().unwrap());
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    #[ignore = "slow"]
    fn slow_any_small_table_is_explored_or_refused(rows in tables(), traits in 1..5usize, weights in vec(select(vec![1.0, 1.0, 1.0, 0.0, 0.01, 5000.0]), 40), weighted in 0..3usize) {
        let mut responses = Responses::from_rows(rows).unwrap();
        if let Some(weigh) = [Responses::with_counts, Responses::with_sampling_weights].get(weighted) {
            responses = weigh(responses.clone(), weights[..responses.n_persons()].to_vec()).unwrap();
        }
        let estimator = Estimator::new(Mgrm, traits).max_iterations(40);
        estimator.explore(&responses).iter().for_each(|fit| exercise(fit, &responses));
        assert_numbers(estimator.compare_traits(&responses, ..).ok());
        let scores = DMatrix::from_fn(responses.n_persons(), traits, |person, k| ((person * (k + 1)) % 5) as f64 * weights[k]);
        assert_numbers(Replenisher::new(Mgrm).run(&scores, &responses).unwrap());
        let bank = Parameters::new(Mgrm, DMatrix::from_element(2, traits, 1.0), vec![vec![1.0, -1.0]; 2]).unwrap();
        assert_numbers(Replenisher::new(Mgrm).run_on_bank(&bank, &responses).ok());
    }

    #[test]
    fn any_options_are_fitted_or_refused(rows in tables(), traits in 1..4usize, choices in vec(0..5usize, 4), numbers in vec(awkward(), 3), entries in vec(0..8usize, 30)) {
        let responses = Responses::from_rows(rows).unwrap();
        let entry = |item: usize, k: usize| [Entry::Fixed(0.8), Entry::ZERO, Entry::ZERO, Entry::Free, Entry::Free].get(entries[3 * item + k]).copied().unwrap_or(Entry::Penalised);
        let plain = Estimator::new(Mgrm, traits).max_iterations(25).grid([numbers[0], 0.05]);
        let plain = match choices[0] {
            0 => plain.pattern(Pattern::from_fn(responses.n_items(), traits, entry).unwrap()),
            1 => plain.traits(Traits::Independent).starts(2),
            2 => plain.slope_prior(numbers[1]).tolerance(numbers[2]),
            3 => plain.accelerate(false),
            _ => plain,
        };
        let plain = match choices[1] {
            0 => plain.sampler(Gibbs::default()),
            1 => plain.sampler(Grid::new(11)),
            2 => plain.sampler(GaussHermite::new(3)),
            3 => plain.sampler(Importance::new(16)),
            _ => plain,
        };
        let penalised = match choices[2] {
            0 | 1 => plain.clone().penalty(L1),
            2 => plain.clone().penalty(Mcp::default()),
            _ => plain.clone().penalty(Prenet::new(0.3).unwrap()),
        };
        let fit = match choices[3] {
            0 => plain.fit(&responses),
            1 => penalised.strength(numbers[0]).fit(&responses),
            2 => penalised.fit_path(&responses).and_then(|path| path.select(&Bic)),
            3 => penalised.explore(&responses),
            _ => plain.cluster(&responses),
        };
        fit.iter().for_each(|fit| exercise(fit, &responses));
    }

    #[test]
    fn any_bank_scores_and_tests(bank in banks(), picks in vec(vec(0..5usize, 8), 4)) {
        let code = |item: usize, pick: usize| bank.items()[item].codes().get(pick).copied();
        let responses = Responses::from_rows(picks.iter().map(|picks| (0..bank.n_items()).map(|item| code(item, picks[item])))).unwrap();
        for method in [Method::Eap, Method::Map, Method::Ml, Method::Wle] {
            let scores = Scorer::new(&bank).method(method).score(&responses).unwrap();
            assert_numbers((scores.reliability(), scores));
        }
        let traits = Scorer::new(&bank).plausible_values(&responses, 1, 0).unwrap().remove(0);
        let test = AdaptiveTest::builder(&bank).stopping(FixedLength(5)).build().unwrap();
        assert_numbers((Simulator::new(&test).run(&traits, 0).ok(), traits, bank.log_likelihood(&responses).ok(), bank.to_triangular()));
        assert_numbers((bank.standardised_loadings(), bank.difficulties(), Rotation::oblimin().starts(2).apply(&bank).ok()));
    }
}

proptest! {
    #![proptest_config(config(5000))]

    #[test]
    fn any_bytes_are_read_or_refused(
        pieces in vec(select(vec![",", ",", ",", ";", "\t", "\n", "\n", "\r\n", "\"", " ", "0", "1", "2", "-9", "1.5", "NA", "id", "item", "resp", "a", "b", "é", "\u{feff}"]), 0..60),
        noise in vec(any::<u8>(), 0..3),
        option in 0..6,
    ) {
        let reader = match option {
            0 => CsvReader::new().prefix("a"),
            1 => CsvReader::new().levels([["a"], ["b"]]).missing([-9]),
            2 => CsvReader::new().encoding("windows-1252").weight_column("b"),
            _ => CsvReader::new(),
        };
        let bytes = [pieces.concat().as_bytes(), if option == 2 || option == 3 { &noise } else { &[] }].concat();
        match reader.read_bytes(&bytes) {
            Ok(responses) => assert_numbers(responses.summary()),
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }

    #[test]
    fn a_damaged_model_file_loads_valid_or_not_at_all(at in 0..440usize, cut in 0..4usize, piece in select(vec!["", "0", "9e999", "-", "]", "[]", "null", "\"", ","])) {
        let mut bytes = std::fs::read(fixture("model_v1.json")).unwrap();
        bytes.splice(at..at + cut, piece.bytes());
        if let Ok(parameters) = Parameters::from_json(&String::from_utf8_lossy(&bytes)) {
            assert_numbers(Scorer::new(&parameters).score_one([(0, parameters.items()[0].codes()[0])]).unwrap());
        }
    }
}
