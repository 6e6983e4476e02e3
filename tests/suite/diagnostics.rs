//! Fit statistics: their size under a true model, and their power against a false one.

use rand::RngExt;
use rayon::prelude::*;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::simulate::{Design, Gaps};
use sparse_mirt::{Estimator, confirm, models::Mgrm};

use crate::common::*;

#[test]
#[ignore = "slow"]
fn slow_a_true_model_is_rejected_about_one_time_in_twenty() {
    let design = Design::block(600, 2).items_per_trait(4, 1);
    for design in [
        design.clone(),
        design.clone().categories(3).gaps(Gaps::Answers(6)),
        design.items_per_trait(6, 1).gaps(Gaps::AnyTwoBlocks(3)),
    ] {
        let rejects = |&seed: &u64| {
            let data = design.simulate(seed).unwrap();
            let estimator = Estimator::new(Mgrm, 2)
                .pattern(true_pattern(&data))
                .sampler(sparse_mirt::samplers::GaussHermite::new(6))
                .tolerance(1e-3);
            Diagnostics::new(&estimator.fit(&data.responses).unwrap(), &data.responses)
                .unwrap()
                .test()
                .unwrap()
                .unwrap()
                .p_value
                < 0.05
        };
        let rejected = (0..1000).into_par_iter().filter(rejects).count();
        assert!(
            (30..=80).contains(&rejected),
            "{design:?}: {rejected} of 1,000"
        );
    }
}

#[test]
fn the_test_has_its_mean_with_many_traits_and_no_degrees_of_freedom_with_three_items() {
    let ratio = |seed| {
        let data = Design::block(1500, 5)
            .items_per_trait(5, 1)
            .categories(3)
            .simulate(seed)
            .unwrap();
        let test = Diagnostics::new(
            &confirm(&data.responses, &true_pattern(&data)).unwrap(),
            &data.responses,
        )
        .unwrap()
        .test()
        .unwrap()
        .unwrap();
        assert!(test.name == "C2" && test.df == 300 - 40 && test.cfi > 0.99 && test.srmsr < 0.03);
        test.statistic / test.df as f64
    };
    assert_close(&[(0..10).map(ratio).sum::<f64>() / 10.0], &[1.0], 0.08);
    let three = Design::block(300, 1)
        .items_per_trait(3, 0)
        .simulate(1)
        .unwrap();
    assert_eq!(
        Diagnostics::new(
            &confirm(&three.responses, &true_pattern(&three)).unwrap(),
            &three.responses
        )
        .unwrap()
        .test()
        .unwrap(),
        None
    );
}

#[test]
fn a_dependent_pair_has_the_largest_residual() {
    let data = Design::block(1500, 2)
        .categories(4)
        .gaps(Gaps::Answers(16))
        .simulate(1)
        .unwrap();
    let responses = changed(&data.responses, |person, item, code| {
        if item == 7 && person % 3 == 0 {
            data.responses.code(person, 2)
        } else {
            code
        }
    });
    let fit = confirm(&responses, &true_pattern(&data)).unwrap();
    let residuals = Diagnostics::new(&fit, &responses)
        .unwrap()
        .residual_correlations()
        .unwrap();
    let (first, second, size) = residuals.largest()[0];
    assert_eq!(
        (
            first,
            second,
            residuals.get(7, 2),
            residuals.get(3, 3),
            residuals.get(3, 99)
        ),
        (2, 7, Some(size), None, None)
    );
    assert!(size > 0.1);
}

#[test]
fn item_fit_holds_its_size_and_finds_an_item_of_the_wrong_shape() {
    let mut p_values = Vec::new();
    for (seed, traits, categories) in
        (0..6).flat_map(|seed| [(seed, 1, 2), (seed, 2, 4), (seed, 3, 2)])
    {
        let data = Design::block(1500, traits)
            .categories(categories)
            .gaps(Gaps::Answers(8 * traits))
            .simulate(seed)
            .unwrap();
        let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
        p_values.extend(
            Diagnostics::new(&fit, &data.responses)
                .unwrap()
                .item_fit()
                .unwrap()
                .iter()
                .map(|item| item.unwrap().p_value),
        );
    }
    let rejected = p_values.iter().filter(|&&p| p < 0.05).count() as f64 / p_values.len() as f64;
    assert!((0.02..0.09).contains(&rejected), "{rejected}");

    let data = Design::block(2000, 1)
        .items_per_trait(20, 0)
        .simulate(1)
        .unwrap();
    let responses = changed(&data.responses, |person, item, code| {
        if item == 4 && data.traits[person] < -1.2 {
            Some(1)
        } else {
            code
        }
    });
    let fit = confirm(&responses, &true_pattern(&data)).unwrap();
    let items = Diagnostics::new(&fit, &responses)
        .unwrap()
        .item_fit()
        .unwrap();
    assert!(
        items[4].unwrap().p_value < 1e-6
            && items
                .iter()
                .all(|item| item.unwrap().rmsd <= items[4].unwrap().rmsd)
    );
}

#[test]
fn person_fit_is_standard_normal_and_low_for_random_answers() {
    let data = Design::block(3000, 2)
        .items_per_trait(20, 4)
        .categories(4)
        .gaps(Gaps::Answers(32))
        .simulate(1)
        .unwrap();
    let (fit, mut rng) = (
        confirm(&data.responses, &true_pattern(&data)).unwrap(),
        rng(1),
    );
    let responses = changed(&data.responses, |person, _, code| {
        code.filter(|_| person > 0).map(|code| {
            if person < 100 {
                rng.random_range(0..4)
            } else {
                code
            }
        })
    });
    let values = Diagnostics::new(&fit, &responses)
        .unwrap()
        .person_fit()
        .unwrap();
    let moment = |values: &[Option<f64>], power| {
        values
            .iter()
            .map(|value| value.unwrap().powi(power))
            .sum::<f64>()
            / values.len() as f64
    };
    let mean = moment(&values[100..], 1);
    assert!((0.0..0.25).contains(&mean));
    assert_close(&[moment(&values[100..], 2) - mean * mean], &[1.0], 0.12);
    assert!(values[0].is_none() && moment(&values[1..100], 1) < -1.5);
}
