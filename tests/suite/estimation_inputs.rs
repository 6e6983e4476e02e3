//! Awkward problems and bad options.

use sparse_mirt::estimation::{Status, Traits};
use sparse_mirt::models::{M2pl, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::penalties::{L1, Prenet};
use sparse_mirt::samplers::{Gibbs, Importance};
use sparse_mirt::simulate::Design;
use sparse_mirt::{
    Estimator, Fit, Note, Parameters, Responses, confirm, explore, limits, selection::Bic,
};

use crate::common::*;
use crate::oracle;

fn runaways(fit: &Fit) -> usize {
    fit.notes()
        .iter()
        .map(|note| {
            if let Note::RunawayItems { items } = note {
                items.len()
            } else {
                0
            }
        })
        .sum()
}

#[test]
fn a_perfect_staircase_has_finite_estimates_and_named_runaways() {
    let responses = Responses::from_rows(
        (0..180).map(|person| (0..8).map(move |item| i32::from(person % 9 > item))),
    )
    .unwrap();
    let estimator = Estimator::new(M2pl, 1);
    for fit in [
        estimator.explore(&responses),
        estimator.fit(&responses),
        estimator.sampler(Gibbs::default()).fit(&responses),
        explore(&responses, 2),
    ] {
        let fit = fit.unwrap();
        assert!(is_finite(&fit) && runaways(&fit) >= 4, "{fit}");
    }
}

#[test]
fn thirty_persons_and_more_items_than_persons_give_finite_estimates() {
    for seed in 0..5 {
        for design in [
            Design::block(30, 2).items_per_trait(5, 1),
            Design::block(30, 3).items_per_trait(20, 3).categories(3),
        ] {
            let data = design.simulate(seed).unwrap();
            let searched = explore(&data.responses, data.parameters.n_traits()).unwrap();
            assert!(
                is_finite(&searched) && searched.loadings().amax() < 5.0,
                "{searched}"
            );
            let plain = confirm(&data.responses, &true_pattern(&data)).unwrap();
            assert!(
                is_finite(&plain) && (plain.loadings().amax() < 12.0 || runaways(&plain) > 0),
                "{plain}"
            );
        }
    }
}

#[test]
fn what_cannot_be_fitted_is_refused_with_its_cause() {
    let (responses, plain) = (base(3).responses, Estimator::new(Mgrm, 2));
    assert_refused!(
        explore(&responses, 7),
        TooManyTraits,
        "10 items",
        "at most 6"
    );
    assert_refused!(explore(&responses, 0), InvalidOption, "traits");
    assert_refused!(explore(&responses, usize::MAX), TooLarge, "traits");
    assert_refused!(
        Estimator::new(M2pl, 2).explore(&responses),
        TooManyCategories,
        "item1",
        "Mgrm"
    );
    assert_refused!(
        confirm(&responses, &Pattern::from_rows([[1]; 9]).unwrap()),
        Shape,
        "pattern"
    );
    assert_refused!(
        plain
            .clone()
            .pattern(Pattern::from_rows([[1]; 10]).unwrap())
            .fit(&responses),
        Shape,
        "traits"
    );
    assert_refused!(
        plain.clone().penalty(L1).fit(&responses),
        InvalidOption,
        "strength"
    );
    assert_refused!(
        plain.clone().traits(Traits::Free).fit(&responses),
        InvalidOption,
        "fixed"
    );
    assert_refused!(
        plain.clone().max_iterations(0).fit(&responses),
        Empty,
        "iterations"
    );
    assert_refused!(plain.clone().grid([]).fit_path(&responses), Empty, "grid");
    for bad in [f64::NAN, -1.0] {
        assert_refused!(
            plain.clone().tolerance(bad).fit(&responses),
            InvalidOption,
            "tolerance"
        );
        assert_refused!(
            plain.clone().slope_prior(bad).explore(&responses),
            InvalidOption,
            "prior"
        );
        assert_refused!(
            plain.clone().grid([0.1, bad]).fit_path(&responses),
            InvalidOption,
            "strength"
        );
        assert_refused!(
            plain
                .clone()
                .sampler(Gibbs::default().precision(bad))
                .fit(&responses),
            InvalidOption,
            "precision"
        );
        assert_refused!(
            responses.clone().with_weights(vec![bad; 400]),
            InvalidOption,
            "weight"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let responses = base(2).responses;
    assert_refused!(
        Responses::from_rows([vec![0; limits::ITEMS + 1]]),
        TooLarge,
        "items"
    );
    assert_refused!(
        Responses::from_triples((0..).map(|item| (0, item, 1))),
        TooLarge,
        "items"
    );
    assert_refused!(
        Responses::from_rows((0..40).map(|code| [code])),
        TooManyCategories
    );
    assert_refused!(
        Design::block(usize::MAX, 2).simulate(1),
        TooLarge,
        "persons"
    );
    assert_refused!(
        Estimator::new(Mgrm, 2)
            .sampler(Importance::new(usize::MAX))
            .fit(&responses),
        TooLarge,
        "points"
    );
    assert_refused!(
        Estimator::new(Mgrm, 2)
            .grid(std::iter::repeat(1.0))
            .fit_path(&responses),
        TooLarge
    );
    assert_refused!(
        Estimator::new(Mgrm, 2).stability(&responses, usize::MAX),
        TooLarge
    );
}

#[test]
fn superfluous_traits_are_flagged_and_correlations_stay_definite() {
    for (seed, traits) in (0..6).flat_map(|seed| [(seed, 2), (seed, 3)]) {
        let data = Design::block(1000, 1)
            .items_per_trait(15, 0)
            .simulate(seed)
            .unwrap();
        let halves = Pattern::from_loadings(&DMatrix::from_fn(15, traits, |item, k| {
            f64::from(item % traits == k)
        }))
        .unwrap();
        for fit in [
            explore(&data.responses, traits).unwrap(),
            confirm(&data.responses, &halves).unwrap(),
        ] {
            assert!(fit.correlation().cholesky().is_some() && is_finite(&fit));
            assert!(
                fit.notes().iter().any(|note| matches!(
                    note,
                    Note::EmptyTrait { .. }
                        | Note::MergedTraits { .. }
                        | Note::FaintTrait { .. }
                        | Note::NoMainItem { .. }
                )),
                "{fit}"
            );
        }
    }
    assert_eq!(
        explore(
            &Design::block(1000, 3)
                .correlation(0.65)
                .simulate(1)
                .unwrap()
                .responses,
            3
        )
        .unwrap()
        .notes(),
        []
    );
}

#[test]
fn thresholds_that_start_a_hair_apart_stay_in_order() {
    let data = base(4);
    let start = Parameters::new(
        Mgrm,
        data.parameters.loadings().clone(),
        vec![vec![1e-6, 0.0, -1e-6]; 10],
    )
    .unwrap();
    let estimator = Estimator::new(Mgrm, 2)
        .pattern(true_pattern(&data))
        .start(start);
    let ordered = |parameters: &Parameters| {
        parameters
            .intercepts()
            .iter()
            .all(|own| own.is_sorted_by(|a, b| a > b))
    };
    assert!((1..30).all(|steps| {
        ordered(
            estimator
                .clone()
                .max_iterations(steps)
                .fit(&data.responses)
                .unwrap()
                .parameters(),
        )
    }));
    assert_close(
        &[estimator.fit(&data.responses).unwrap().log_likelihood()],
        &[confirm(&data.responses, &true_pattern(&data))
            .unwrap()
            .log_likelihood()],
        0.01,
    );
    assert!(
        estimator
            .sampler(Gibbs::default())
            .fit(&data.responses)
            .unwrap()
            .trace()
            .unwrap()
            .iterates()
            .iter()
            .all(ordered)
    );
}

#[test]
fn twenty_seeds_give_the_same_signs_and_order() {
    let data = Design::block(1000, 3)
        .items_per_trait(6, 0)
        .simulate(1)
        .unwrap();
    let responses = changed(&data.responses, |_, item, code| {
        code.map(|code| if item % 2 == 0 { 1 - code } else { code })
    });
    let summary = |seed| {
        let fit = Estimator::new(M2pl, 3)
            .seed(seed)
            .explore(&responses)
            .unwrap();
        let clusters: Vec<usize> = fit.clusters().into_iter().flatten().collect();
        for k in 0..3 {
            let signs: Vec<f64> = (0..18)
                .filter(|&item| clusters[item] == k)
                .map(|item| fit.loadings()[(item, k)].signum())
                .collect();
            assert!(signs.iter().sum::<f64>() + signs[0] / 2.0 > 0.0);
        }
        assert!(
            (0..3)
                .map(|k| clusters.iter().position(|&own| own == k))
                .is_sorted()
        );
        [
            fit.loadings().as_slice(),
            fit.correlation().as_slice(),
            fit.score(&responses).unwrap().estimate(0),
        ]
        .concat()
    };
    let first = summary(0);
    (1..20).for_each(|seed| assert_close(&summary(seed), &first, 0.1));
}

#[test]
fn at_the_iteration_limit_the_likelihood_belongs_to_the_estimates() {
    let data = base(3);
    let poor = Parameters::new(
        Mgrm,
        data.parameters.loadings() * 0.3,
        vec![vec![0.5, -0.5]; 10],
    )
    .unwrap();
    let estimator = Estimator::new(Mgrm, 2).start(poor).max_iterations(1);
    let confirmatory = estimator.clone().pattern(true_pattern(&data));
    for fit in [
        confirmatory.fit(&data.responses),
        confirmatory.sampler(Gibbs::default()).fit(&data.responses),
        estimator.explore(&data.responses),
    ] {
        let fit = fit.unwrap();
        let slow = oracle::grid_log_likelihood(fit.parameters(), &data.responses, 41);
        assert_eq!(fit.status(), Status::IterationLimit);
        assert_close(
            &[fit.log_likelihood(), fit.bic()],
            &[slow, -2.0 * slow + fit.n_parameters() as f64 * 400f64.ln()],
            0.01,
        );
    }
}

#[test]
fn penalties_of_zero_and_huge_strength_and_a_winner_at_the_edge() {
    let responses = base(3).responses;
    let (plain, prenet) = (
        Estimator::new(Mgrm, 2),
        Estimator::new(Mgrm, 2).penalty(Prenet::new(0.1).unwrap()),
    );
    let dense = plain.fit(&responses).unwrap();
    assert_eq!(prenet.clone().strength(0.0).fit(&responses).unwrap(), dense);
    let path = prenet
        .clone()
        .grid([1.0, 0.0])
        .fit_path(&responses)
        .unwrap();
    assert_close(&[path.points()[1].penalised.bic()], &[dense.bic()], 0.02);
    for strength in [1e6, f64::MAX] {
        let [one_each, none] = [prenet.clone(), plain.clone().penalty(L1)]
            .map(|estimator| estimator.strength(strength).fit(&responses).unwrap());
        assert!(is_finite(&one_each) && is_finite(&none));
        assert_eq!((one_each.n_loadings(), none.n_loadings()), (10, 0));
    }
    let at_edge = |estimator: Estimator<Mgrm>| {
        estimator
            .fit_path(&responses)
            .unwrap()
            .select(&Bic)
            .unwrap()
            .notes()
            .contains(&Note::GridEdge)
    };
    assert_eq!(
        [
            prenet.clone().grid([1e-3, 1e-4]),
            prenet.clone().grid([90.0, 80.0]),
            prenet
        ]
        .map(at_edge),
        [true, true, false]
    );
}

#[test]
fn step_like_items_still_get_an_accurate_likelihood() {
    let staircase = Responses::from_rows(
        (0..490).map(|person| (0..6).map(move |item| i32::from(person % 7 > item))),
    )
    .unwrap();
    let data = Design::block(1000, 2)
        .items_per_trait(5, 0)
        .simulate(1)
        .unwrap();
    let near_copy = changed(&data.responses, |person, item, code| {
        if item == 9 && person % 60 > 0 {
            data.responses.code(person, 0)
        } else {
            code
        }
    });
    let fits = [
        (Estimator::new(M2pl, 1).fit(&staircase), &staircase, 1401),
        (explore(&staircase, 1), &staircase, 1401),
        (explore(&near_copy, 2), &near_copy, 141),
    ];
    for (fit, responses, points) in fits {
        let fit = fit.unwrap();
        let slow = oracle::grid_log_likelihood(fit.parameters(), responses, points);
        assert_close(&[fit.log_likelihood()], &[slow], oracle::allowed(slow));
        assert!(
            points < 1000 || fit.intercepts().concat().is_sorted_by(|a, b| a > b),
            "{fit}"
        );
    }
}
