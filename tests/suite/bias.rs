//! The search for biased items, against known truth and the fit that is told it.

use std::ops::ControlFlow;

use rand::RngExt;
use sparse_mirt::data::Fact;
use sparse_mirt::estimation::Status;
use sparse_mirt::groups::{Bias, Invariance};
use sparse_mirt::models::{Gpcm, ItemModel, M2pl, M3pl, Mgrm, Nominal, Pattern, Rasch};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::penalties::{L1, Mcp};
use sparse_mirt::report::Report;
use sparse_mirt::selection::Aic;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Note, Parameters, Responses, biased_items};

use crate::common::*;

fn twenty_items() -> Parameters {
    Design::block(1, 1)
        .items_per_trait(20, 0)
        .simulate(1)
        .unwrap()
        .parameters
}

/// The items of `fair` with these (item, shift, factor on its slopes) changes, and this mean.
fn departing(
    model: impl ItemModel + 'static,
    fair: &Parameters,
    changes: &[(usize, f64, f64)],
    mean: f64,
) -> Parameters {
    let mut loadings = fair.loadings().clone();
    let own = |item| {
        fair.own_parameters(item)
            .into_iter()
            .map(|(_, value)| value)
    };
    let all = |item: usize| {
        fair.intercepts()[item]
            .iter()
            .copied()
            .chain(own(item))
            .collect::<Vec<_>>()
    };
    let mut constants: Vec<Vec<f64>> = (0..fair.n_items()).map(all).collect();
    for &(item, shift, factor) in changes {
        model.shift(&mut constants[item], shift);
        loadings.row_mut(item).scale_mut(factor);
    }
    let own: Vec<Vec<f64>> = constants
        .iter_mut()
        .zip(fair.intercepts())
        .map(|(all, intercepts)| all.split_off(intercepts.len()))
        .collect();
    let items = Parameters::new(model, loadings, constants)
        .unwrap()
        .with_own_parameters(own)
        .unwrap();
    items
        .with_covariance(fair.covariance().clone())
        .unwrap()
        .with_mean(&vec![mean; fair.n_traits()])
        .unwrap()
}

fn two_groups(first: &Parameters, second: &Parameters, persons: usize, seed: u64) -> Responses {
    simulate::groups("g", &[("a", first, persons), ("b", second, persons)], seed).unwrap()
}

fn shifted(items: usize, shift: f64, persons: usize, seed: u64) -> Responses {
    let changes: Vec<_> = (0..items).map(|item| (item, shift, 1.0)).collect();
    two_groups(
        &twenty_items(),
        &departing(M2pl, &twenty_items(), &changes, -0.5),
        persons,
        seed,
    )
}

fn flagged(bias: &Bias) -> Vec<usize> {
    (0..bias.items.len())
        .filter(|&item| bias.items[item].is_flagged())
        .collect()
}

#[test]
fn eight_items_of_twenty_are_found_and_the_mean_is_freed_of_them() {
    const SEEDS: u64 = 10;
    let (mut wrong, mut mean, mut naive) = (0, 0.0, 0.0);
    for seed in 0..SEEDS {
        let bias = biased_items(&shifted(8, -0.8, 1000, seed), "g").unwrap();
        assert_eq!(flagged(&bias)[..8], [0, 1, 2, 3, 4, 5, 6, 7]);
        wrong += flagged(&bias).len() - 8;
        wrong += flagged(&biased_items(&shifted(0, 0.0, 1000, seed), "g").unwrap()).len();
        mean += bias.groups[1].mean[0] / SEEDS as f64;
        naive += bias.groups[1].mean_with_bias[0] / SEEDS as f64;
    }
    assert!(wrong <= 5, "{wrong} of 320 fair items were flagged");
    assert_close(&[mean, naive], &[-0.5, -0.71], 0.06);
}

#[test]
fn the_estimates_and_errors_are_those_of_the_fit_that_frees_the_same_parameters() {
    let fair = Design::block(1, 2)
        .items_per_trait(8, 0)
        .simulate(2)
        .unwrap()
        .parameters;
    let responses = two_groups(
        &fair,
        &departing(M2pl, &fair, &[(2, 1.0, 0.4)], 0.4),
        1500,
        3,
    );
    let responses = responses
        .with_fact(Fact::new("x", (0..3000).map(|person| person % 5)))
        .unwrap();
    let estimator = Estimator::confirming(M2pl, Pattern::from_loadings(fair.loadings()).unwrap())
        .groups("g")
        .covariates(["x"]);
    let bias = estimator.biased_items(&responses).unwrap();
    assert_eq!(flagged(&bias), [2], "{bias}");
    let told = estimator
        .invariance(Invariance::partial(["item3"]))
        .fit(&responses)
        .unwrap();
    assert_close(
        &flat(bias.parameters.loadings()),
        &flat(told.loadings()),
        0.02,
    );
    assert_close(
        &bias.parameters.intercepts().concat(),
        &told.intercepts().concat(),
        0.02,
    );
    assert_close(
        &[bias.parameters.log_likelihood(&responses).unwrap().value],
        &[told.log_likelihood()],
        0.05,
    );
    let errors = told.standard_errors(&responses).unwrap();
    assert_relative(
        bias.groups[1].mean_errors.as_slice(),
        errors.group_means[1].as_slice(),
        0.03,
    );
}

#[test]
fn standard_errors_are_the_spread_of_the_estimates() {
    let mut squares = Vec::new();
    for seed in 0..15 {
        let bias = biased_items(&shifted(4, -1.0, 1000, 100 + seed), "g").unwrap();
        for (item, own) in bias.items.iter().enumerate() {
            let shift = own.departures[0].shift;
            squares.push(((shift.estimate + f64::from(item < 4)) / shift.standard_error).powi(2));
        }
    }
    assert_close(&[squares.iter().sum::<f64>() / 300.0], &[1.0], 0.25);
}

#[test]
fn effects_are_differences_in_the_expected_score() {
    let reversed = twenty_items()
        .loadings()
        .map_with_location(|item, _, slope| if item == 1 { -slope } else { slope });
    let fair = Parameters::new(M2pl, reversed, twenty_items().intercepts().to_vec()).unwrap();
    let changes = [(0, 0.8, 1.0), (1, -0.8, 1.0), (2, 0.0, 0.3)];
    let bias = biased_items(
        &two_groups(&fair, &departing(M2pl, &fair, &changes, 0.0), 1500, 1),
        "g",
    )
    .unwrap();
    let [first, second] =
        ["a", "b"].map(|name| bias.parameters.population(&[("g", name)]).unwrap());
    let traits = simulate::traits(&second, 100_000, 1).unwrap();
    let mut effects = [0.0; 3];
    for (item, effect) in effects.iter_mut().enumerate() {
        let chance =
            |model: &Parameters, theta: f64| model.probabilities(item, &[theta]).unwrap()[1];
        let gaps: DMatrix<f64> = traits.map(|theta| chance(&second, theta) - chance(&first, theta));
        let own = &bias.items[item].departures[0];
        assert_close(
            &[own.effect, own.unsigned_effect],
            &[gaps.mean(), gaps.abs().mean()],
            0.005,
        );
        *effect = own.effect;
    }
    assert_eq!(flagged(&bias), [0, 1, 2]);
    assert!(bias.items[2].departures[0].slopes[0].unwrap().is_selected);
    assert_close(
        bias.groups[1].total_score_effects.as_slice(),
        &[effects[0] - effects[1] + effects[2]],
        1e-12,
    );
}

fn assert_finds(model: impl ItemModel + Copy + 'static, categories: usize) {
    let design = Design::block(1, 1)
        .items_per_trait(12, 0)
        .categories(categories)
        .model(model);
    let fair = design.simulate(4).unwrap().parameters;
    let responses = two_groups(
        &fair,
        &departing(model, &fair, &[(1, 1.0, 1.0), (7, -1.0, 1.0)], 0.3),
        3000,
        1,
    );
    let bias = Estimator::new(model, 1)
        .groups("g")
        .biased_items(&responses)
        .unwrap();
    assert_eq!(
        (flagged(&bias), bias.status),
        (vec![1, 7], Status::Converged),
        "{}: {bias}",
        model.name()
    );
    let shift = bias.items[1].departures[0].shift;
    assert_close(&[shift.estimate], &[1.0], 3.5 * shift.standard_error);
}

#[test]
fn every_item_model_is_searched() {
    assert_finds(Mgrm, 5);
    assert_finds(Gpcm, 3);
    assert_finds(Nominal, 3);
    assert_finds(M3pl, 2);
    assert_finds(Rasch, 2);
}

#[test]
fn among_many_groups_the_odd_one_is_named_even_if_it_is_the_reference() {
    let fair = twenty_items();
    let changes = |group: usize| match group {
        0 => vec![(3, 1.2, 1.0)],
        5 | 6 => vec![(9, -1.2, 1.0)],
        _ => Vec::new(),
    };
    let models: Vec<_> = (0..12)
        .map(|group| departing(M2pl, &fair, &changes(group), group as f64 / 12.0))
        .collect();
    let names: Vec<String> = (0..12).map(|group| group.to_string()).collect();
    let groups: Vec<_> = names
        .iter()
        .zip(&models)
        .map(|(name, model)| (&name[..], model, 500))
        .collect();
    let bias = biased_items(&simulate::groups("g", &groups, 1).unwrap(), "g").unwrap();
    let names = bias.parameters.items()[20..].iter().map(|item| item.name());
    assert_eq!(
        names.collect::<Vec<_>>(),
        ["item4 [0]", "item10 [5]", "item10 [6]"]
    );
}

#[test]
fn anchors_let_a_majority_be_biased() {
    let responses = shifted(13, -1.0, 1500, 1);
    let estimator = Estimator::new(M2pl, 1).groups("g");
    let anchored = estimator
        .clone()
        .anchors(["item20"])
        .biased_items(&responses)
        .unwrap();
    assert_eq!(flagged(&anchored), (0..13).collect::<Vec<_>>());
    assert!(anchored.items[19].departures.is_empty());
    let all = responses.items().iter().map(|item| item.name());
    assert_refused!(
        estimator.anchors(all).biased_items(&responses),
        Empty,
        "could be biased"
    );

    let changes: Vec<_> = (0..12)
        .map(|item| (item, [1.0, -1.0][item % 2], 1.0))
        .collect();
    let crowded = two_groups(
        &twenty_items(),
        &departing(M2pl, &twenty_items(), &changes, 0.0),
        1500,
        1,
    );
    assert!(
        biased_items(&crowded, "g")
            .unwrap()
            .notes
            .contains(&Note::MostItemsBiased { index: 0 })
    );
}

#[test]
fn a_large_sample_flags_only_the_differences_that_matter() {
    let mut rng = rng(1);
    let change = |item| {
        (
            item,
            if item < 2 {
                0.6
            } else {
                rng.random_range(-0.17..0.17)
            },
            1.0,
        )
    };
    let changes: Vec<_> = (0..20).map(change).collect();
    let responses = two_groups(
        &twenty_items(),
        &departing(M2pl, &twenty_items(), &changes, 0.0),
        20_000,
        1,
    );
    let estimator = Estimator::new(M2pl, 1).groups("g");
    assert_eq!(
        flagged(&estimator.biased_items(&responses).unwrap()),
        [0, 1]
    );
    assert!(
        flagged(
            &estimator
                .sample_cap(f64::INFINITY)
                .biased_items(&responses)
                .unwrap()
        )
        .len()
            > 6
    );
}

#[test]
fn penalties_and_criteria_take_part() {
    let responses = shifted(3, -1.0, 1000, 2);
    let estimator = || Estimator::new(M2pl, 1).groups("g");
    assert_eq!(
        flagged(&estimator().penalty(L1).biased_items(&responses).unwrap()),
        [0, 1, 2]
    );
    assert_eq!(
        flagged(
            &estimator()
                .penalty(Mcp::default())
                .biased_items(&responses)
                .unwrap()
        ),
        [0, 1, 2]
    );
    assert!(flagged(&estimator().criterion(Aic).biased_items(&responses).unwrap()).len() > 4);
    let cancel = |progress: sparse_mirt::Progress| match progress.stage {
        "searching for bias" => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    assert_refused!(
        estimator().progress(cancel).biased_items(&responses),
        Cancelled
    );
}

#[test]
fn small_groups_with_one_sided_answers_give_finite_results() {
    for seed in 0..20 {
        let fair = twenty_items();
        let few = departing(M2pl, &fair, &[(0, 20.0, 1.0)], 1.0);
        let responses = simulate::groups(
            "g",
            &[("a", &fair, 200), ("b", &few, 12), ("c", &few, 30)],
            seed,
        )
        .unwrap();
        let bias = biased_items(&responses, "g").unwrap();
        let text = format!("{bias:?}");
        assert!(
            !text.contains("NaN") && !text.contains("inf,"),
            "seed {seed}"
        );
        assert!(flagged(&bias).len() <= 3, "seed {seed}: {bias}");
    }
}

#[test]
fn the_report_draws_each_flagged_item_and_keeps_names_as_text() {
    let names = Fact::new(
        "g",
        (0..2000).map(|person| if person < 1000 { "<b>" } else { "<i>" }),
    );
    let responses = shifted(2, -1.2, 1000, 1).with_fact(names).unwrap();
    let bias = biased_items(&responses, "g").unwrap();
    let html = Report::of_bias(&bias)
        .responses(&responses)
        .to_html()
        .unwrap();
    assert_eq!(
        html.matches("aria-label=\"Expected score").count(),
        bias.flagged().len()
    );
    assert!(html.contains("&lt;i&gt;") && !html.contains("<i>") && !html.contains("<b>"));
}

#[test]
fn two_sets_of_anchors_that_compete_are_not_taken_for_no_bias() {
    let fair = Design::block(1, 1)
        .items_per_trait(4, 0)
        .categories(5)
        .simulate(1)
        .unwrap()
        .parameters;
    let biased = departing(Mgrm, &fair, &[(0, -0.8, 1.0), (1, -0.8, 1.0)], 0.0);
    for seed in 0..10 {
        let bias = biased_items(&two_groups(&fair, &biased, 1000, seed), "g").unwrap();
        assert!(
            !bias.flagged().is_empty() && !bias.notes.is_empty(),
            "seed {seed}: {bias}"
        );
    }
}

#[test]
fn many_large_groups_may_all_differ_a_little() {
    let fair = Design::block(1, 1)
        .categories(5)
        .simulate(1)
        .unwrap()
        .parameters;
    let mut rng = rng(1);
    let mut model = |_| {
        let changes: Vec<_> = (0..10)
            .map(|item| (item, rng.random_range(-0.15..0.15), 1.0))
            .collect();
        departing(Mgrm, &fair, &changes, 0.0)
    };
    let models: Vec<_> = (0..15)
        .map(|group| (group.to_string(), model(group)))
        .collect();
    let groups: Vec<_> = models
        .iter()
        .map(|(name, model)| (&name[..], model, 2000))
        .collect();
    let bias = biased_items(&simulate::groups("g", &groups, 1).unwrap(), "g").unwrap();
    let flagged = bias
        .items
        .iter()
        .flat_map(|item| &item.departures)
        .filter(|own| own.is_flagged());
    assert!(
        flagged.clone().all(|own| own.shift.estimate.abs() > 0.25),
        "{bias}"
    );
    assert!(flagged.count() <= 3, "{bias}");
}

#[test]
fn categories_that_one_group_spaces_differently_are_noted() {
    let fair = Design::block(1, 1)
        .categories(5)
        .simulate(1)
        .unwrap()
        .parameters;
    let responses = two_groups(&fair, &fair, 1000, 1);
    assert_eq!(biased_items(&responses, "g").unwrap().notes, []);
    let to_middle = |person: usize, item: usize, code: Option<i32>| match code {
        Some(1 | 3) if item == 2 && person >= 1000 => Some(2),
        _ => code,
    };
    let squeezed = changed(&responses, to_middle)
        .with_fact(responses.facts()[0].clone())
        .unwrap();
    let items = vec!["item3".to_owned()];
    assert_eq!(
        biased_items(&squeezed, "g").unwrap().notes,
        [Note::UnevenBias { items }]
    );
}
