//! Diagnostics where earlier answers chose the later items.

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::diagnostics::{Diagnostics, ItemFit};
use sparse_mirt::report::Report;
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Fit, Note, Parameters, Responses, confirm, models::Mgrm};

use crate::common::*;

fn bank_and_log(traits: usize, categories: usize, seed: u64) -> (Parameters, Responses) {
    let design = Design::block(3000, traits)
        .items_per_trait(60 / traits, 4)
        .intercepts(-2.5..2.5);
    let data = design.categories(categories).simulate(seed).unwrap();
    let test = AdaptiveTest::builder(&data.parameters)
        .stopping(FixedLength(15))
        .build()
        .unwrap();
    let log = Simulator::new(&test)
        .run(&data.traits, seed)
        .unwrap()
        .responses;
    // As it would come from a file, with nothing to vouch for its codes.
    (data.parameters, changed(&log, |_, _, code| code))
}

fn held(bank: &Parameters, log: &Responses) -> Fit {
    Estimator::new(Mgrm, bank.n_traits())
        .fixed_items(bank.clone())
        .fit(log)
        .unwrap()
}

#[test]
fn item_fit_holds_its_size_on_a_true_bank() {
    let mut items: Vec<ItemFit> = Vec::new();
    for (seed, traits, categories) in
        (0..4).flat_map(|seed| [(seed, 1, 2), (seed, 1, 4), (seed, 2, 2)])
    {
        let (bank, log) = bank_and_log(traits, categories, seed);
        items.extend(
            Diagnostics::new(&held(&bank, &log), &log)
                .unwrap()
                .item_fit()
                .unwrap()
                .into_iter()
                .flatten(),
        );
    }
    let rejected =
        items.iter().filter(|item| item.p_value < 0.05).count() as f64 / items.len() as f64;
    assert!(
        items.len() > 400 && (0.025..0.08).contains(&rejected),
        "{rejected}"
    );
    assert!(items.iter().all(|item| item.df == 4));
}

#[test]
fn item_fit_finds_and_measures_drift() {
    let (bank, log) = bank_and_log(1, 2, 1);
    let counts = log.summary().counts;
    let drifted = (0..60)
        .find(|&item| (1500.0..2500.0).contains(&counts[item].iter().sum::<f64>()))
        .unwrap();
    let mut intercepts = bank.intercepts().to_vec();
    intercepts[drifted][0] -= 0.5;
    let outdated = Parameters::new(Mgrm, bank.loadings().clone(), intercepts).unwrap();
    let items = Diagnostics::new(&held(&outdated, &log), &log)
        .unwrap()
        .item_fit()
        .unwrap();
    let found = items[drifted].unwrap();
    assert!(found.p_value < 1e-6 && found.rmsd > 0.06, "{found:?}");
    assert_close(&[found.drift], &[0.5], 0.15);
}

#[test]
fn the_overall_test_and_the_residuals_are_withheld_with_a_reason() {
    let (bank, log) = bank_and_log(1, 2, 1);
    let fit = held(&bank, &log);
    let diagnostics = Diagnostics::new(&fit, &log).unwrap();
    assert!(
        diagnostics.test().unwrap().is_none() && diagnostics.selective_gaps().unwrap().is_some()
    );
    assert!(
        diagnostics
            .residual_correlations()
            .unwrap()
            .largest()
            .iter()
            .all(|pair| pair.2.abs() < 0.06)
    );
    assert!(
        Report::new(&fit)
            .responses(&log)
            .to_html()
            .unwrap()
            .contains("The overall test is not available")
    );
}

#[test]
fn one_filter_question_is_enough_to_withhold_the_test() {
    let data = Design::block(2000, 4).simulate(1).unwrap();
    let filtered = changed(&data.responses, |person, item, code| {
        code.filter(|_| item != 39 || data.responses.code(person, 35) == Some(1))
    });
    let fit = confirm(&filtered, &true_pattern(&data)).unwrap();
    let diagnostics = Diagnostics::new(&fit, &filtered).unwrap();
    assert_eq!(
        diagnostics.selective_gaps().unwrap(),
        Some(Note::SelectiveGaps {
            given: "item40".into(),
            earlier: "item36".into()
        })
    );
    assert!(diagnostics.test().unwrap().is_none());
    assert_eq!(
        diagnostics.residual_correlations().unwrap().largest().len(),
        39 * 38 / 2
    );
}

#[test]
fn held_out_persons_test_the_place_and_slope_too_without_rejecting_true_items() {
    let p_values = |seed| {
        let data = Design::block(2000, 1)
            .items_per_trait(20, 0)
            .simulate(seed)
            .unwrap();
        let (train, test) = data.responses.split(0.7, seed).unwrap();
        let fit = confirm(&train, &true_pattern(&data)).unwrap();
        Diagnostics::new(&fit, &test).unwrap().item_fit().unwrap()
    };
    let items: Vec<ItemFit> = (0..20).flat_map(p_values).flatten().collect();
    assert!(items.iter().all(|item| item.df == 4));
    assert!((8..36).contains(&items.iter().filter(|item| item.p_value < 0.05).count()));
}
