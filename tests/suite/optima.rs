//! Data on which a fit can end at a poor optimum, or on a wrong scale, and the notes on a doubtful
//! one.

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::models::{Entry, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::samplers::Importance;
use sparse_mirt::simulate::{self, Design, Gaps, ItemOrder};
use sparse_mirt::{
    Estimator, Fit, Note, Parameters, Responses, cluster, compare_traits, confirm, explore, metrics,
};

use crate::common::*;

/// The log of 20-item adaptive tests, without its rarely given items, and the true parameters of
/// the rest.
fn adaptive_log(traits: usize, reversed: f64, seed: u64) -> (Responses, Parameters) {
    let design = Design::block(1500, traits)
        .items_per_trait(80 / traits, 8)
        .intercepts(-3.0..3.0);
    let data = design.reversed(reversed).simulate(seed).unwrap();
    let test = AdaptiveTest::builder(&data.parameters)
        .stopping(FixedLength(20))
        .build()
        .unwrap();
    let run = Simulator::new(&test).run(&data.traits, seed).unwrap();
    let often_given = data
        .parameters
        .items()
        .iter()
        .zip(&run.exposure)
        .filter(|(_, share)| **share > 0.04);
    let names: Vec<&str> = often_given.map(|(item, _)| item.name()).collect();
    (
        run.responses.select_items(&names).unwrap(),
        data.parameters.select_items(&names).unwrap(),
    )
}

#[test]
fn adaptive_logs_reach_the_optimum_of_the_true_start_also_with_reversed_items() {
    for (traits, reversed, seed) in [
        (1, 0.0, 0),
        (1, 0.2, 1),
        (1, 0.5, 2),
        (2, 0.0, 3),
        (2, 0.2, 4),
        (2, 0.5, 5),
    ] {
        let (log, truth) = adaptive_log(traits, reversed, seed);
        let dense = Estimator::new(Mgrm, traits).sampler(Importance::new(32));
        let confirmatory = dense
            .clone()
            .pattern(Pattern::from_loadings(truth.loadings()).unwrap());
        for estimator in [dense.clone(), confirmatory] {
            let best = estimator
                .clone()
                .start(truth.clone())
                .fit(&log)
                .unwrap()
                .log_likelihood();
            assert!(
                estimator.fit(&log).unwrap().log_likelihood() > best - 10.0,
                "seed {seed}"
            );
        }
        let found = dense.explore(&log).unwrap();
        assert!(
            found.bic() < dense.start(truth.clone()).explore(&log).unwrap().bic() + 20.0,
            "seed {seed}"
        );
        // An item that few were given can have either sign by chance.
        let aligned = metrics::align(found.loadings(), truth.loadings()).unwrap();
        let is_often_given = |&item: &usize| {
            (0..1500)
                .filter_map(|person| log.code(person, item))
                .count()
                > 300
        };
        let is_reversed = |item: usize| aligned.row(item).dot(&truth.loadings().row(item)) < 0.0;
        assert!(
            !(0..log.n_items()).filter(is_often_given).any(is_reversed),
            "seed {seed}\n{found}"
        );
        assert!(found.misfit() == 1.0 && found.notes().contains(&Note::RoutedAnswers));
    }
}

#[test]
fn an_adaptive_log_has_its_number_of_traits_and_booklets_are_not_taken_for_one() {
    for traits in [1, 2] {
        let counts = compare_traits(&adaptive_log(traits, 0.2, 7).0).unwrap();
        assert_eq!(
            (counts.best(), counts.rows[1].eigenvalue),
            (traits, None),
            "{counts}"
        );
    }
    let booklets = Design::block(3000, 2)
        .gaps(Gaps::AnyTwoBlocks(4))
        .simulate(1)
        .unwrap()
        .responses;
    assert_eq!(explore(&booklets, 2).unwrap().notes(), []);
}

#[test]
fn with_far_more_items_than_persons_the_persons_set_the_scale() {
    let data = Design::block(300, 3)
        .items_per_trait(300, 90)
        .correlation(0.7)
        .simulate(1)
        .unwrap();
    let fit = explore(&data.responses, 3).unwrap();
    let slopes = metrics::align(fit.loadings(), data.parameters.loadings()).unwrap();
    let ratio = slopes.sum() / data.parameters.loadings().sum() / data.traits.variance().sqrt();
    assert_close(&[ratio], &[1.0], 0.04);
    assert_close(&[(fit.correlation().sum() - 3.0) / 6.0], &[0.7], 0.06);
    assert_close(
        &[fit
            .score(&data.responses)
            .unwrap()
            .estimates()
            .variance()
            .sqrt()],
        &[1.0],
        0.03,
    );

    // A prior that the user gives is taken at its word.
    let shrunk = Estimator::new(Mgrm, 3)
        .slope_prior(1.5)
        .explore(&data.responses)
        .unwrap();
    assert!(shrunk.loadings().sum() < 0.92 * slopes.sum());
}

#[test]
fn clusters_are_no_worse_than_the_key_and_a_restart_changes_nothing() {
    for seed in 0..3 {
        let data = Design::rough(3000, 4)
            .categories(5)
            .correlation(0.5)
            .simulate(seed)
            .unwrap();
        let main = data.parameters.clusters();
        let key = Pattern::from_fn(32, 4, |item, k| {
            if main[item] == Some(k) {
                Entry::Free
            } else {
                Entry::ZERO
            }
        });
        let keyed = confirm(&data.responses, &key.unwrap()).unwrap();
        assert!(
            cluster(&data.responses, 4).unwrap().log_likelihood() > keyed.log_likelihood() - 3.0
        );

        let fit = explore(&data.responses, 4).unwrap();
        let again = Estimator::new(Mgrm, 4)
            .start(fit.parameters().clone())
            .explore(&data.responses)
            .unwrap();
        assert_eq!(again.pattern(), fit.pattern());
    }
}

fn answers_to(loadings: DMatrix<f64>, persons: usize) -> Responses {
    let intercepts = |row: f64| vec![row.max(1.0), 0.0, -row.max(1.0)];
    let intercepts = loadings
        .row_iter()
        .map(|row| intercepts(row.norm()))
        .collect();
    let truth = Parameters::new(Mgrm, loadings, intercepts).unwrap();
    simulate::responses(&truth, &simulate::traits(&truth, persons, 1).unwrap(), 1).unwrap()
}

fn has_note(fit: &Fit, is_it: impl Fn(&Note) -> bool) -> bool {
    fit.notes().iter().any(is_it)
}

#[test]
fn a_steep_slope_that_the_data_bound_is_no_runaway() {
    let responses = answers_to(
        DMatrix::from_fn(8, 1, |item, _| if item == 0 { 7.0 } else { 4.0 }),
        3000,
    );
    let fit = Estimator::new(Mgrm, 1).fit(&responses).unwrap();
    assert!(fit.loadings()[0] > 6.0 && fit.notes().is_empty(), "{fit}");
}

#[test]
fn a_trait_with_no_main_item_is_noted_as_that() {
    let loading = |item: usize, k: usize| match k {
        2 => [1.0, -1.0, 0.0][item % 3],
        _ => 2.0 * f64::from(item / 9 == k),
    };
    let fit = explore(&answers_to(DMatrix::from_fn(18, 3, loading), 3000), 3).unwrap();
    assert_eq!(fit.notes(), [Note::NoMainItem { index: 2 }], "{fit}");
}

#[test]
fn booklets_that_never_join_two_traits_are_noted() {
    let ring = Design::block(3000, 4)
        .items_per_trait(6, 0)
        .gaps(Gaps::RingOfBlocks(4));
    let is_unlinked = |note: &Note| matches!(note, Note::UnlinkedTraits { .. });
    let fit =
        |order| explore(&ring.clone().order(order).simulate(1).unwrap().responses, 4).unwrap();
    assert!(has_note(&fit(ItemOrder::ByTrait), is_unlinked));
    assert!(!has_note(&fit(ItemOrder::Interleaved), is_unlinked));
}

#[test]
fn two_equally_good_clusterings_are_named_as_a_near_tie() {
    // Three alike and independent traits can be put into two clusters in three ways.
    let thirds = answers_to(
        DMatrix::from_fn(12, 3, |item, k| 1.5 * f64::from(item / 4 == k)),
        200,
    );
    let in_turn = |turn: usize| {
        rows(&thirds)
            .into_iter()
            .map(move |row| [&row[4 * turn..], &row[..4 * turn]].concat())
    };
    let symmetric = Responses::from_rows((0..3).flat_map(in_turn)).unwrap();
    let is_tie = |note: &Note| matches!(note, Note::NearTie { items, .. } if items.len() >= 3);
    assert!(has_note(&cluster(&symmetric, 2).unwrap(), is_tie));
    assert!(!has_note(&cluster(&symmetric, 3).unwrap(), is_tie));
}

/// The optimum is above the truth by half a chi-squared variable, so by about 376 here.
#[test]
#[ignore = "a long simulation"]
fn slow_hundreds_of_correlations_do_not_follow_the_noise_of_the_points() {
    let design = Design::block(800, 32)
        .items_per_trait(4, 0)
        .correlation(0.5);
    for seed in 1..3 {
        let data = design.simulate(seed).unwrap();
        let truth = data.parameters.log_likelihood(&data.responses).unwrap();
        for fit in [
            confirm(&data.responses, &true_pattern(&data)),
            explore(&data.responses, 32),
        ] {
            let gain = fit.unwrap().log_likelihood() - truth.value;
            assert!(gain > 360.0, "{seed}: {gain}");
        }
    }
}

#[test]
#[ignore = "a long simulation"]
fn slow_many_traits_reach_the_optimum_of_fine_points_in_a_large_sample_too() {
    let design = Design::block(5000, 32)
        .items_per_trait(4, 0)
        .correlation(0.5);
    for seed in [2, 71] {
        let data = design.simulate(seed).unwrap();
        let estimator = Estimator::confirming(Mgrm, true_pattern(&data));
        let usual = estimator.fit(&data.responses).unwrap();
        let fine = estimator
            .sampler(Importance::new(256))
            .fit(&data.responses)
            .unwrap();
        let shortfall = fine.log_likelihood() - usual.log_likelihood();
        assert!(shortfall < 5.0, "{seed}: {shortfall}");
    }
}
