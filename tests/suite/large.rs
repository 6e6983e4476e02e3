//! Tests with thousands of items, and the refusal of what would not fit in memory.

use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::estimation::Status;
use sparse_mirt::models::{M2pl, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::samplers::Gibbs;
use sparse_mirt::simulate::{Design, Simulated};
use sparse_mirt::{Estimator, Responses, compare_traits, confirm, explore, limits};

use crate::common::*;

fn long_test(persons: usize, traits: usize, items: usize) -> Simulated {
    let each = items / traits;
    Design::block(persons, traits)
        .items_per_trait(each, each / 4)
        .simulate(1)
        .unwrap()
}

#[test]
fn a_panel_of_items_shows_the_traits_of_a_long_test() {
    let data = long_test(600, 3, 1500);
    assert_eq!(compare_traits(&data.responses).unwrap().best(), 3);
    let fit = explore(&data.responses, 3).unwrap();
    assert_eq!(fit.status(), Status::Converged);
    assert!(cer(&fit, &data.parameters) > 0.99);
}

#[test]
fn the_items_outside_the_panel_start_on_their_own_traits() {
    let data = long_test(600, 3, 1500);
    let start = Estimator::new(M2pl, 3)
        .pattern(true_pattern(&data))
        .max_iterations(1)
        .fit(&data.responses)
        .unwrap();
    let error = (start.loadings() - data.parameters.loadings()).abs().mean();
    assert!(error < 0.1, "{error}");
}

#[test]
fn statistics_of_all_pairs_are_refused_past_their_limit() {
    let data = Design::block(60, 1)
        .items_per_trait(limits::PAIRED_ITEMS + 500, 0)
        .simulate(1)
        .unwrap();
    let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
    let diagnostics = Diagnostics::new(&fit, &data.responses).unwrap();
    assert_refused!(diagnostics.q3(), TooLarge);
    assert_refused!(diagnostics.residual_correlations(), TooLarge);
    assert_refused!(diagnostics.approximate_test(), TooLarge);
    assert_refused!(fit.standard_errors(&data.responses), TooLarge);
    assert_eq!(diagnostics.person_fit().unwrap().len(), 60);
}

#[test]
fn many_items_on_many_traits_are_refused() {
    let (items, traits) = (5000, limits::TRAITS);
    let row = |person: usize| {
        (0..items)
            .map(|item| Some(((person + item) % 2) as i32))
            .collect()
    };
    let responses = Responses::from_rows((0..100).map(row).collect::<Rows>()).unwrap();
    let loadings = DMatrix::from_fn(items, traits, |item, k| f64::from(item % traits == k));
    assert_refused!(
        confirm(&responses, &Pattern::from_loadings(&loadings).unwrap()),
        TooLarge
    );
}

#[test]
fn a_chain_whose_iterates_would_not_fit_is_refused() {
    let data = long_test(100, 1, 400);
    let estimator = Estimator::new(M2pl, 1).sampler(Gibbs::default());
    assert_refused!(
        estimator
            .max_iterations(limits::REPEATS)
            .fit(&data.responses),
        TooLarge,
        "chain"
    );
}
