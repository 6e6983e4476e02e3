//! Equalities, priors, fixed and freed parameters, and patterns with two tiers.

use sparse_mirt::estimation::{Parameter, Search, Status};
use sparse_mirt::models::{M2pl, M3pl, Mgrm, Pattern, Prior};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Note, Parameters, Responses, confirm};

use crate::common::*;

fn answers(truth: &Parameters, persons: usize) -> Responses {
    simulate::responses(truth, &simulate::traits(truth, persons, 2).unwrap(), 2).unwrap()
}

/// Graded items with these slopes, on traits with this covariance.
fn items(loadings: DMatrix<f64>, covariance: DMatrix<f64>) -> Parameters {
    let intercepts = (0..loadings.nrows())
        .map(|item| vec![0.6 + 0.2 * (item % 4) as f64, -0.8])
        .collect();
    Parameters::new(Mgrm, loadings, intercepts)
        .unwrap()
        .with_covariance(covariance)
        .unwrap()
}

#[test]
fn equal_parameters_lie_at_the_best_common_value() {
    let responses = Design::block(800, 1).simulate(4).unwrap().responses;
    let pair = [
        Parameter::intercept("item1", 0),
        Parameter::intercept("item2", 0),
    ];
    let tied = Estimator::new(M2pl, 1)
        .equal(pair.clone())
        .fit(&responses)
        .unwrap();
    let common = tied.intercepts()[0][0];
    assert_eq!((tied.intercepts()[1][0], tied.n_parameters()), (common, 19));

    let held_at = |value: f64| {
        let estimator = pair.iter().fold(Estimator::new(M2pl, 1), |estimator, one| {
            estimator.fix(one.clone(), value)
        });
        estimator.fit(&responses).unwrap().log_likelihood()
    };
    assert_close(&[held_at(common)], &[tied.log_likelihood()], 1e-3);
    // One standard error either way costs half a unit of log-likelihood.
    let error = tied.standard_errors(&responses).unwrap().intercepts[0][0];
    assert_close(
        &[held_at(common - error), held_at(common + error)],
        &[tied.log_likelihood() - 0.5; 2],
        0.03,
    );
}

#[test]
fn a_prior_pulls_by_its_share_of_the_precision() {
    let responses = Design::block(800, 1).simulate(4).unwrap().responses;
    let free = Estimator::new(M2pl, 1).fit(&responses).unwrap();
    let (slope, error) = (
        free.loadings()[0],
        free.standard_errors(&responses).unwrap().loadings[0],
    );
    let prior = Prior::normal(slope - error, error).unwrap();
    let pulled = Estimator::new(M2pl, 1)
        .prior(Parameter::loading("item1", 0), prior)
        .fit(&responses)
        .unwrap();
    assert_close(
        &[pulled.loadings()[0]],
        &[slope - error / 2.0],
        error / 20.0,
    );
    assert_relative(
        &[pulled.standard_errors(&responses).unwrap().loadings[0]],
        &[error / 2f64.sqrt()],
        0.05,
    );
}

#[test]
fn guessing_can_be_shared_or_fixed_in_an_exploration() {
    let data = Design::block(3000, 2).model(M3pl).simulate(1).unwrap();
    let guessing = Parameter::every("logit_guessing");
    let shared = Estimator::new(M3pl, 2)
        .equal([guessing.clone()])
        .explore(&data.responses)
        .unwrap();
    let values: Vec<f64> = (0..20)
        .filter_map(|item| shared.parameters().guessing(item))
        .collect();
    assert_close(&values, &[values[0]; 20], 0.0);
    assert_close(&values[..1], &[data.parameters.guessing(0).unwrap()], 0.03);
    let fixed = Estimator::new(M3pl, 2)
        .fix(guessing, -1.5)
        .explore(&data.responses)
        .unwrap();
    assert_eq!(fixed.parameters().guessing(7), data.parameters.guessing(7));
    assert_eq!(fixed.n_parameters(), fixed.n_loadings() + 21);
    assert!(cer(&fixed, &data.parameters) > 0.94);
}

#[test]
fn a_wording_trait_stands_beside_correlated_ones() {
    let sign = |item: usize| if item.is_multiple_of(2) { 1.0 } else { -1.0 };
    let loading = |item: usize, k: usize| {
        if k == 2 {
            1.0
        } else {
            f64::from(item / 8 == k) * 1.5 * sign(item)
        }
    };
    let covariance = DMatrix::from_row_slice(3, 3, &[1.0, 0.4, 0.0, 0.4, 1.0, 0.0, 0.0, 0.0, 0.3]);
    let responses = answers(&items(DMatrix::from_fn(16, 3, loading), covariance), 3000);

    let pattern =
        Pattern::from_rows((0..16).map(|item| [u8::from(item < 8), u8::from(item >= 8), 0]))
            .unwrap();
    let mut estimator = Estimator::confirming(Mgrm, pattern).independent_trait(2);
    for item in responses.items() {
        estimator = estimator.fix(Parameter::loading(item.name(), 2), 1.0);
    }
    let fit = estimator.fit(&responses).unwrap();
    let found = fit.parameters().covariance();
    assert_eq!(
        (
            fit.status(),
            found[(2, 0)],
            found[(2, 1)],
            fit.n_parameters()
        ),
        (Status::Converged, 0.0, 0.0, 50)
    );
    assert_close(&[found[(1, 0)].abs(), found[(2, 2)]], &[0.4, 0.3], 0.06);
}

#[test]
fn a_testlet_has_a_variance_of_its_own() {
    let loading = |item: usize, k: usize| {
        f64::from(k == 0 || item / 4 + 1 == k) * (1.0 + 0.2 * (item % 4) as f64)
    };
    let variances = [1.0, 0.3, 0.6, 1.0];
    let truth = items(
        DMatrix::from_fn(16, 4, loading),
        DMatrix::from_partial_diagonal(4, 4, &variances),
    );
    let responses = answers(&truth, 4000);
    let mut estimator =
        Estimator::confirming(Mgrm, Pattern::from_loadings(truth.loadings()).unwrap());
    for (item, name) in responses
        .items()
        .iter()
        .map(|item| item.name())
        .enumerate()
        .take(12)
    {
        estimator = estimator.equal([
            Parameter::loading(name, 0),
            Parameter::loading(name, item / 4 + 1),
        ]);
    }
    let fit = (1..4)
        .fold(estimator, |estimator, k| {
            estimator.free(Parameter::variance(k))
        })
        .fit(&responses)
        .unwrap();
    assert_eq!((fit.status(), fit.n_parameters()), (Status::Converged, 51));
    assert_close(
        fit.parameters().covariance().diagonal().as_slice(),
        &variances,
        0.15,
    );
}

#[test]
fn confirm_knows_two_tiers_and_integrates_them_exactly() {
    let loading = |item: usize, k: usize| {
        if k < 2 {
            1.5 * f64::from(item / 12 == k)
        } else {
            f64::from(item / 4 + 2 == k)
        }
    };
    let mut covariance = DMatrix::identity(8, 8);
    covariance[(0, 1)] = 0.5;
    covariance[(1, 0)] = 0.5;
    let truth = items(DMatrix::from_fn(24, 8, loading), covariance.clone());
    let responses = answers(&truth, 1500);
    let pattern = Pattern::from_loadings(truth.loadings()).unwrap();
    let fit = confirm(&responses, &pattern).unwrap();
    assert!(
        fit.notes()
            .iter()
            .any(|note| matches!(note, Note::SpecificTraits { traits } if traits.len() == 6))
    );
    assert_eq!((fit.status(), fit.n_parameters()), (Status::Converged, 97));
    assert_close(
        fit.parameters().covariance().as_slice(),
        covariance.as_slice(),
        0.07,
    );
    // No random points take part, as they would for eight traits in any other pattern.
    let reseeded = Estimator::confirming(Mgrm, pattern)
        .seed(9)
        .fit(&responses)
        .unwrap();
    assert_close(&[reseeded.log_likelihood()], &[fit.log_likelihood()], 1e-4);
}

#[test]
fn bad_constraints_and_unused_options_are_refused() {
    let responses = base(2).responses;
    let estimator = || Estimator::new(M2pl, 1);
    let slope = |k| Parameter::loading("item1", k);
    assert_refused!(
        estimator().fix(slope(1), 1.0).fit(&responses),
        Index,
        "trait"
    );
    assert_refused!(
        estimator().fix(slope(0), f64::NAN).fit(&responses),
        InvalidOption,
        "fixed value"
    );
    assert_refused!(
        estimator().equal([slope(0)]).fit(&responses),
        InvalidOption,
        "at least 2"
    );
    assert_refused!(
        estimator()
            .equal([slope(0), Parameter::variance(0)])
            .fit(&responses),
        InvalidParameters,
        "fixed"
    );
    assert_refused!(
        estimator()
            .fix(Parameter::every("logit_guessing"), 0.0)
            .fit(&responses),
        InvalidParameters,
        "logit_guessing"
    );
    assert_refused!(
        estimator().free(Parameter::variance(0)).fit(&responses),
        Unidentified
    );
    assert_refused!(
        estimator().search(Search::Path).fit(&responses),
        UnusedOption,
        "`fit`",
        "search"
    );
    assert_refused!(
        estimator().strength(0.1).explore(&responses),
        UnusedOption,
        "strength"
    );
}
