//! The uncertainty of standardised loadings.

use sparse_mirt::models::{Entry, M2pl, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, confirm};

use crate::common::*;

#[test]
#[ignore = "slow"]
fn slow_standardised_errors_are_the_spread_over_samples() {
    const SAMPLES: u64 = 150;
    let data = Design::block(1000, 2)
        .items_per_trait(5, 2)
        .categories(3)
        .correlation(0.6)
        .simulate(1)
        .unwrap();
    let pattern = true_pattern(&data);
    let estimate = |seed: u64| {
        let traits = simulate::traits(&data.parameters, 1000, seed).unwrap();
        let responses = simulate::responses(&data.parameters, &traits, SAMPLES + seed).unwrap();
        confirm(&responses, &pattern)
            .unwrap()
            .parameters()
            .standardised_loadings()
    };
    let truth = data.parameters.standardised_loadings();
    let squares: DMatrix<f64> = (0..SAMPLES)
        .map(|seed| (estimate(seed) - &truth).map(|gap| gap * gap))
        .sum();
    let spread = squares.map(|sum| (sum / SAMPLES as f64).sqrt());
    let errors = confirm(&data.responses, &pattern)
        .unwrap()
        .standard_errors(&data.responses)
        .unwrap();
    assert_relative(&flat(&errors.standardised_loadings), &flat(&spread), 0.3);
    assert_relative(&[errors.standardised_loadings.sum()], &[spread.sum()], 0.08);
}

#[test]
fn standardised_errors_do_not_depend_on_what_sets_the_unit() {
    let responses = Design::block(800, 1).simulate(1).unwrap().responses;
    let marker = Pattern::from_fn(10, 1, |item, _| {
        if item == 0 {
            Entry::Fixed(1.0)
        } else {
            Entry::Free
        }
    })
    .unwrap();
    let errors = |estimator: Estimator<M2pl>| {
        let errors = estimator
            .fit(&responses)
            .unwrap()
            .standard_errors(&responses)
            .unwrap();
        flat(&errors.standardised_loadings)
    };
    assert_relative(
        &errors(Estimator::new(M2pl, 1).pattern(marker)),
        &errors(Estimator::new(M2pl, 1)),
        0.002,
    );
}

#[test]
fn intervals_from_resamples_cover_the_truth_on_the_keys_axes() {
    let data = Design::block(600, 3)
        .correlation(0.6)
        .reversed(0.7)
        .simulate(1)
        .unwrap();
    let stability = Estimator::new(Mgrm, 3)
        .stability(&data.responses, 40)
        .unwrap();
    let stability = stability.with_key(&true_key(&data)).unwrap();
    let truths = [
        data.parameters.standardised_loadings(),
        data.parameters.loadings().clone(),
    ];
    for (intervals, truth) in [stability.intervals(0.95), stability.slope_intervals(0.95)]
        .into_iter()
        .zip(truths)
    {
        let intervals = intervals.unwrap();
        let places: Vec<usize> = (0..truth.len()).filter(|&at| truth[at] != 0.0).collect();
        let covered = places
            .iter()
            .filter(|&&at| (intervals.lower[at]..=intervals.upper[at]).contains(&truth[at]));
        assert!(
            covered.count() as f64 >= 0.85 * places.len() as f64,
            "{stability}"
        );
        let signed = places
            .iter()
            .filter(|&&at| intervals.lower[at] * intervals.upper[at] > 0.0);
        assert!(signed.count() >= 20, "{stability}");
    }
    assert_refused!(stability.intervals(95.0), InvalidOption, "level");
}
