//! The patterns of new items.

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::models::{M2pl, Mgrm};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::replenishment::{Calibration, ItemStatus, Replenisher, Replenishment, Search};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Parameters, Responses, metrics, selection::WeightedBic};

use crate::common::*;

fn loadings(found: &Replenishment) -> DMatrix<f64> {
    let rows: Vec<Vec<f64>> = found
        .items
        .iter()
        .map(|item| item.best.clone().unwrap().fit.loadings)
        .collect();
    DMatrix::from_row_slice(rows.len(), rows[0].len(), &rows.concat())
}

#[test]
fn a_trait_that_no_answered_bank_item_measures_is_refused() {
    let data = Design::block(500, 2)
        .items_per_trait(6, 0)
        .order(sparse_mirt::simulate::ItemOrder::ByTrait)
        .simulate(1)
        .unwrap();
    let names = |numbers: &[usize]| {
        numbers
            .iter()
            .map(|number| format!("item{number}"))
            .collect::<Vec<_>>()
    };
    let bank = data
        .parameters
        .select_items(names(&[1, 2, 3, 4, 5, 7, 8, 9]))
        .unwrap();
    let log = data
        .responses
        .select_items(names(&[1, 2, 3, 4, 5, 6, 12]))
        .unwrap();
    assert_refused!(
        Replenisher::new(Mgrm).run_on_bank(&bank, &log),
        Unidentified,
        "T2"
    );
}

#[test]
fn items_seeded_into_tests_are_recognised_and_join_the_bank() {
    let data = Design::block(2400, 3)
        .items_per_trait(70, 25)
        .categories(4)
        .correlation(0.5)
        .simulate(1)
        .unwrap();
    let names: Vec<&str> = data
        .parameters
        .items()
        .iter()
        .map(|item| item.name())
        .collect();
    let bank = data.parameters.select_items(&names[..180]).unwrap();
    let test = AdaptiveTest::builder(&bank)
        .stopping(FixedLength(40))
        .new_items(names[180..].to_vec(), 10)
        .build()
        .unwrap();
    let log = Simulator::new(&test)
        .new_items(&data.parameters)
        .run(&data.traits, 1)
        .unwrap()
        .responses;
    let paper = Replenisher::new(Mgrm).search(Search::Path);
    for replenisher in [
        Replenisher::new(Mgrm),
        paper.clone(),
        paper.criterion(WeightedBic),
    ] {
        let found = replenisher.run_on_bank(&bank, &log).unwrap();
        assert!(
            found
                .items
                .iter()
                .all(|item| item.runner_up.as_ref().unwrap().criterion
                    >= item.best.as_ref().unwrap().criterion)
        );
        let larger = found.add_to(&bank).unwrap();
        let recovery = metrics::compare(
            &larger.loadings().rows(180, 30).into(),
            &data.parameters.loadings().rows(180, 30).into(),
        )
        .unwrap();
        assert!(
            recovery.cer > 0.96 && recovery.ame < 0.07 && larger.items() == data.parameters.items(),
            "{recovery:?}"
        );
    }
}

#[test]
fn the_default_keeps_small_loadings_that_weighted_bic_drops() {
    let truth = Parameters::new(
        Mgrm,
        DMatrix::from_fn(300, 3, |_, k| [1.1, 0.3, 0.0][k]),
        vec![vec![1.5, 0.0, -1.5]; 300],
    )
    .unwrap();
    let traits = simulate::traits(&truth, 800, 1).unwrap();
    let responses = simulate::responses(&truth, &traits, 1).unwrap();
    let kept = |replenisher: Replenisher| {
        loadings(&replenisher.run(&traits, &responses).unwrap())
            .map(|a| f64::from(a != 0.0))
            .row_mean()
    };
    let (default, weighted) = (
        kept(Replenisher::new(Mgrm)),
        kept(Replenisher::new(Mgrm).criterion(WeightedBic)),
    );
    assert!(
        default[1] >= 0.85 && default[2] < 0.04 && weighted[1] < 0.4,
        "{default} {weighted}"
    );
}

#[test]
fn with_many_traits_path_and_moves_find_the_best_pattern() {
    let data = Design::block(600, 8)
        .items_per_trait(2, 2)
        .correlation(0.6)
        .simulate(1)
        .unwrap();
    let [moves, all] = [Search::Auto, Search::Exhaustive].map(|search| {
        loadings(
            &Replenisher::new(M2pl)
                .search(search)
                .run(&data.traits, &data.responses)
                .unwrap(),
        )
    });
    assert_eq!(moves, all);
}

#[test]
fn negative_loadings_count_unless_they_are_ruled_out() {
    let truth = Parameters::new(
        M2pl,
        DMatrix::from_row_slice(1, 2, &[1.0, -1.0]),
        vec![vec![0.0]],
    )
    .unwrap();
    let traits = simulate::traits(&truth, 800, 1).unwrap();
    let responses = simulate::responses(&truth, &traits, 1).unwrap();
    for search in [Search::Auto, Search::Path] {
        let second = |positive| {
            loadings(
                &Replenisher::new(M2pl)
                    .search(search)
                    .non_negative(positive)
                    .run(&traits, &responses)
                    .unwrap(),
            )[1]
        };
        assert!(second(false) < -0.7 && second(true) == 0.0);
    }
}

#[test]
fn each_bad_item_gets_a_status_and_sinks_no_other() {
    let data = Design::block(400, 2).simulate(1).unwrap();
    let row = |person: usize| {
        let (good, theta) = (data.responses.code(person, 0), data.traits[(person, 0)]);
        let bit = |set: bool| Some(i32::from(set));
        [
            good,
            Some(0),
            None,
            bit(person < 2),
            bit(theta > 0.2),
            bit(person.is_multiple_of(2)),
            if person == 5 { Some(99) } else { good },
            Some(person as i32 % 3),
        ]
    };
    let found = Replenisher::new(M2pl)
        .run(
            &data.traits,
            &Responses::from_rows((0..400).map(row)).unwrap(),
        )
        .unwrap();
    use ItemStatus::*;
    let statuses: Vec<ItemStatus> = found.items.iter().map(|item| item.status).collect();
    assert_eq!(
        statuses,
        [
            Calibrated,
            Constant,
            Constant,
            TooFewAnswers,
            Separated,
            NoTrait,
            StrayCode(99),
            TooManyCategories
        ]
    );
    assert_eq!(
        found
            .add_to(&data.parameters.select_items(["item9"]).unwrap())
            .unwrap()
            .n_items(),
        2
    );
    assert!(!found.to_string().contains("NaN"));
    assert_refused!(
        Replenisher::new(M2pl).run(&data.traits.rows(0, 9).into(), &data.responses),
        Shape
    );
    assert_refused!(
        Replenisher::new(M2pl).run(&(&data.traits * f64::NAN), &data.responses),
        InvalidOption,
        "finite"
    );
}

/// A short fixed test as the bank, its last two items as new ones, and persons who are abler than
/// the prior.
fn abler_cohort(persons: usize, categories: usize) -> (Parameters, Parameters, Responses) {
    let truth = Design::block(1, 1)
        .items_per_trait(8, 0)
        .categories(categories)
        .simulate(3)
        .unwrap()
        .parameters;
    let bank = truth
        .select_items(truth.items()[..6].iter().map(|item| item.name()))
        .unwrap();
    let traits = simulate::traits(&truth, persons, 1)
        .unwrap()
        .add_scalar(0.5);
    let responses = simulate::responses(&truth, &traits, 1).unwrap();
    (truth, bank, responses)
}

#[test]
fn an_abler_cohort_and_a_short_test_bias_only_the_calibration_on_scores() {
    let (truth, bank, responses) = abler_cohort(20_000, 2);
    let worst = |replenisher: Replenisher| {
        let found = replenisher.run_on_bank(&bank, &responses).unwrap();
        let errors = found.items.iter().zip(6..).flat_map(|(item, index)| {
            let best = item.best.clone().unwrap();
            [
                (best.fit.loadings[0] - truth.loadings()[index]) / best.loading_errors.unwrap()[0],
                (best.fit.intercepts[0] - truth.intercepts()[index][0])
                    / best.intercept_errors.unwrap()[0],
            ]
        });
        (errors.map(f64::abs).fold(0.0, f64::max), found.cohort)
    };
    let (marginal, cohort) = worst(Replenisher::new(M2pl));
    assert!(marginal < 3.0, "{marginal}");
    assert_close(&cohort.unwrap().mean, &[0.5], 0.03);
    let on_scores = worst(Replenisher::new(M2pl).calibration(Calibration::MapScores));
    assert!(on_scores.0 > 6.0 && on_scores == worst(Replenisher::new(M2pl).search(Search::Path)));
}

#[test]
fn a_marginal_calibration_is_the_fit_with_the_bank_fixed() {
    let (truth, bank, responses) = abler_cohort(1500, 3);
    let responses = responses
        .select_items(truth.items()[..7].iter().map(|item| item.name()))
        .unwrap();
    let weights: Vec<f64> = (0..1500)
        .map(|person| 0.5 + f64::from(responses.code(person, 6).unwrap()))
        .collect();
    for responses in [
        responses.clone(),
        responses.with_sampling_weights(weights).unwrap(),
    ] {
        let found = Replenisher::new(Mgrm)
            .run_on_bank(&bank, &responses)
            .unwrap();
        let (best, cohort) = (found.items[0].best.clone().unwrap(), found.cohort.unwrap());
        let held = bank
            .clone()
            .with_mean(&cohort.mean)
            .unwrap()
            .with_covariance(cohort.covariance)
            .unwrap();
        let estimator = sparse_mirt::Estimator::new(Mgrm, 1)
            .fixed_items(held)
            .traits(sparse_mirt::estimation::Traits::Known);
        let fit = estimator.fit(&responses).unwrap();
        let errors = fit.standard_errors(&responses).unwrap();
        assert_close(&best.fit.loadings, &[fit.loadings()[6]], 1e-3);
        assert_close(&best.fit.intercepts, &fit.intercepts()[6], 1e-3);
        assert_relative(&best.loading_errors.unwrap(), &[errors.loadings[6]], 0.01);
        assert_relative(&best.intercept_errors.unwrap(), &errors.intercepts[6], 0.01);
    }
}

#[test]
fn a_miskeyed_item_is_held_back_unless_the_test_is_keyed_both_ways() {
    let (truth, bank, responses) = abler_cohort(1000, 2);
    let miskeyed = changed(&responses, |_, item, code| {
        code.map(|code| if item == 7 { 1 - code } else { code })
    });
    let found = Replenisher::new(M2pl)
        .run_on_bank(&bank, &miskeyed)
        .unwrap();
    assert_eq!(
        [found.items[0].status, found.items[1].status],
        [ItemStatus::Calibrated, ItemStatus::Reversed]
    );
    assert_eq!(found.add_to(&bank).unwrap().n_items(), 7);
    let allowed = Replenisher::new(M2pl)
        .allow_reversed(true)
        .run_on_bank(&bank, &miskeyed)
        .unwrap();
    assert_eq!(allowed.add_to(&bank).unwrap().n_items(), 8);
    let traits = simulate::traits(&truth, 1000, 1).unwrap();
    assert_eq!(
        Replenisher::new(M2pl)
            .run(&traits, &miskeyed)
            .unwrap()
            .items[7]
            .status,
        ItemStatus::Reversed
    );

    let mixed = Design::block(1000, 1)
        .items_per_trait(20, 0)
        .reversed(0.4)
        .simulate(1)
        .unwrap();
    let bank = mixed
        .parameters
        .select_items(
            mixed.parameters.items()[..12]
                .iter()
                .map(|item| item.name()),
        )
        .unwrap();
    let larger = Replenisher::new(M2pl)
        .run_on_bank(&bank, &mixed.responses)
        .unwrap()
        .add_to(&bank)
        .unwrap();
    assert!(larger.n_items() == 20 && larger.loadings().rows(12, 8).min() < 0.0);
}
