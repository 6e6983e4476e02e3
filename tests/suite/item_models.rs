//! Guessing, Rasch, partial credit and nominal items, alone and mixed, in every part of the crate.

use proptest::prelude::*;
use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::estimation::Status;
use sparse_mirt::models::{
    Gpcm, ItemModel, M3pl, Mgrm, Nominal, Order, Pattern, Pcm, Rasch, Terms,
};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::penalties::L1;
use sparse_mirt::replenishment::{ItemStatus, Replenisher};
use sparse_mirt::samplers::Gibbs;
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::selection::Bic;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Parameters, Responses, metrics, report};

use crate::common::*;

fn names(prefix: &str, count: usize) -> Vec<String> {
    (1..=count)
        .map(|number| format!("{prefix}{number}"))
        .collect()
}

/// Six items of each of four models, on two traits.
fn mixed_bank() -> Parameters {
    let design = Design::block(1, 2).items_per_trait(3, 0);
    let part = |design: Design, prefix, seed| {
        design
            .simulate(seed)
            .unwrap()
            .parameters
            .with_names(names(prefix, 6))
            .unwrap()
    };
    let parts = [
        part(design.clone().model(M3pl), "choice", 1),
        part(design.clone().categories(3).model(Gpcm), "steps", 2),
        part(design.clone().categories(4).model(Nominal), "kind", 3)
            .with_own_parameters([[1.8, 0.7]; 6])
            .unwrap(),
        part(design.categories(4), "graded", 4),
    ];
    parts
        .into_iter()
        .reduce(|bank, part| bank.with_items_of(&part).unwrap())
        .unwrap()
}

fn with_mixed_models(estimator: Estimator<Mgrm>) -> Estimator<Mgrm> {
    estimator
        .item_model(names("choice", 6), M3pl)
        .item_model(names("steps", 6), Gpcm)
        .item_model(names("kind", 6), Nominal)
}

fn sample(bank: &Parameters, persons: usize) -> (DMatrix<f64>, Responses) {
    let traits = simulate::traits(bank, persons, 5).unwrap();
    let responses = simulate::responses(bank, &traits, 5).unwrap();
    (traits, responses)
}

/// Each answer's probability at each point of a plain grid over two traits, with the grid's
/// weights.
fn slow_posterior(bank: &Parameters, row: &[Option<i32>]) -> (f64, [f64; 2]) {
    const STEP: f64 = 0.25;
    let (inverse, determinant) = (
        bank.covariance().clone().try_inverse().unwrap(),
        bank.covariance().determinant(),
    );
    let (mut total, mut mean) = (0.0, [0.0; 2]);
    for (first, second) in
        (-24..=24).flat_map(|first| (-24..=24).map(move |second| (first, second)))
    {
        let at = [f64::from(first) * STEP, f64::from(second) * STEP];
        let squares = inverse[0] * at[0] * at[0]
            + 2.0 * inverse[1] * at[0] * at[1]
            + inverse[3] * at[1] * at[1];
        let mut mass =
            STEP * STEP * (-squares / 2.0).exp() / (std::f64::consts::TAU * determinant.sqrt());
        for (item, code) in row.iter().enumerate() {
            mass *= bank.probabilities(item, &at).unwrap()[code.unwrap() as usize];
        }
        total += mass;
        mean = [mean[0] + mass * at[0], mean[1] + mass * at[1]];
    }
    (total.ln(), mean.map(|sum| sum / total))
}

#[test]
fn the_formulas_are_the_published_ones() {
    let probability = |model: &dyn ItemModel, constants: &[f64], category| {
        model.log_probability(0.5, constants, category).exp()
    };
    let share = |logits: &[f64], m: usize| {
        logits[m].exp() / logits.iter().map(|logit| logit.exp()).sum::<f64>()
    };
    assert_close(
        &[probability(&M3pl, &[-0.5, (0.25_f64).ln()], 1)],
        &[0.2 + 0.8 * 0.5],
        1e-12,
    );
    assert_close(
        &[probability(&Gpcm, &[0.3, -0.2], 2)],
        &[share(&[0.0, 0.8, 0.8], 2)],
        1e-12,
    );
    assert_close(
        &[probability(&Nominal, &[0.3, -0.2, 3.0], 1)],
        &[share(&[0.0, 1.8, 0.8], 1)],
        1e-12,
    );
}

/// A model with the same probabilities, and every derivative taken by finite differences.
#[derive(Debug)]
struct ByDifferences(&'static dyn ItemModel);

impl ItemModel for ByDifferences {
    fn name(&self) -> &'static str {
        "by differences"
    }

    fn log_probability(&self, eta: f64, constants: &[f64], category: usize) -> f64 {
        self.0.log_probability(eta, constants, category)
    }

    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
        self.0.intercepts_for(shares)
    }
}

proptest! {
    #![proptest_config(crate::properties::config(64))]

    #[test]
    fn derivatives_match_finite_differences(eta in -4.0..4.0, constants in prop::collection::vec(-2.0..2.0, 5)) {
        let models: [(&'static dyn ItemModel, usize, usize); 3] = [(&M3pl, 2, 2), (&Gpcm, 4, 3), (&Nominal, 4, 5)];
        for (model, categories, size) in models {
            let (constants, slow) = (&constants[..size], ByDifferences(model));
            assert_close(&[model.information(eta, constants, categories)], &[slow.information(eta, constants, categories)], 1e-5);
            for category in 0..categories {
                let (mut found, mut expected) = (Terms::default(), Terms::default());
                model.terms(&[eta], constants, category, Order::Second, &mut found);
                slow.terms(&[eta], constants, category, Order::Second, &mut expected);
                assert_close(found.log_probability(), expected.log_probability(), 1e-9);
                for v in 0..=size {
                    assert_close(found.slope(v), expected.slope(v), 1e-5);
                    for w in 0..=v {
                        assert_close(found.curvature(v, w), expected.curvature(v, w), 1e-4);
                    }
                }
            }
        }
    }
}

#[test]
fn a_mixed_fit_has_the_slow_integrals_likelihood_and_scores() {
    let bank = mixed_bank();
    let (_, responses) = sample(&bank, 300);
    let pattern = Pattern::from_loadings(bank.loadings()).unwrap();
    let fit = with_mixed_models(Estimator::confirming(Mgrm, pattern))
        .fit(&responses)
        .unwrap();
    let slow: Vec<_> = rows(&responses)
        .iter()
        .map(|row| slow_posterior(fit.parameters(), row))
        .collect();
    assert_close(
        &[fit.log_likelihood()],
        &[slow.iter().map(|(log_p, _)| log_p).sum()],
        0.05,
    );
    let means: Vec<f64> = slow.iter().flat_map(|(_, mean)| *mean).collect();
    assert_close(
        &flat(&fit.score(&responses).unwrap().estimates()),
        &means,
        0.005,
    );
}

#[test]
#[ignore = "slow"]
fn slow_a_mixed_test_is_explored_judged_and_reported() {
    let bank = mixed_bank();
    let (_, responses) = sample(&bank, 3000);
    let estimator = with_mixed_models(Estimator::new(Mgrm, 2));
    assert_eq!(estimator.compare_traits(&responses, ..).unwrap().best(), 2);
    let path = estimator.clone().penalty(L1).fit_path(&responses).unwrap();
    assert!(cer(&path.select(&Bic).unwrap(), &bank) > 0.8);
    // Nominal scores that ran away under a strong penalty would never converge.
    for point in path.points() {
        assert_eq!(point.penalised.status(), Status::Converged);
    }
    let fit = estimator.explore(&responses).unwrap();
    assert_eq!(
        (cer(&fit, &bank), fit.status()),
        (1.0, Status::Converged),
        "{fit}"
    );
    assert_close(&[fit.parameters().own_parameters(12)[0].1], &[1.8], 0.25);

    let diagnostics = Diagnostics::new(&fit, &responses).unwrap();
    assert!(diagnostics.test().unwrap().unwrap().p_value > 0.001);
    assert!(
        diagnostics
            .item_fit()
            .unwrap()
            .iter()
            .all(|item| item.unwrap().p_value > 1e-4)
    );
    let graded = Estimator::new(Mgrm, 2).explore(&responses).unwrap();
    let item_fit = Diagnostics::new(&graded, &responses)
        .unwrap()
        .item_fit()
        .unwrap();
    assert!(
        item_fit[12..18]
            .iter()
            .all(|item| item.unwrap().p_value < 1e-4)
    );

    assert_eq!(
        &Parameters::from_json(&fit.parameters().to_json()).unwrap(),
        fit.parameters()
    );
    assert!(
        report::Report::new(&fit)
            .responses(&responses)
            .to_html()
            .unwrap()
            .contains("guessing 0.")
    );
    assert!(
        report::parameters_csv(fit.parameters())
            .contains("\"model\",\"guessing\",\"score1\",\"score2\"\n")
    );
}

#[test]
fn a_mixed_bank_scores_and_tests_people() {
    let bank = mixed_bank();
    let (traits, responses) = sample(&bank, 500);
    for method in [Method::Eap, Method::Map, Method::Wle] {
        let scores = Scorer::new(&bank).method(method).score(&responses).unwrap();
        let misses = (scores.estimates() - &traits).component_div(&scores.standard_errors());
        assert_close(&[misses.norm_squared() / 1000.0], &[1.0], 0.2);
    }
    let test = AdaptiveTest::builder(&bank)
        .stopping(FixedLength(8))
        .build()
        .unwrap();
    assert!(Simulator::new(&test).run(&traits, 1).unwrap().rmse() < 0.5);
}

#[test]
fn exploration_finds_guessing_and_partial_credit_items() {
    let data = Design::block(4000, 3).model(M3pl).simulate(1).unwrap();
    let fit = Estimator::new(M3pl, 3).explore(&data.responses).unwrap();
    assert!(cer(&fit, &data.parameters) > 0.97, "{fit}");
    assert_relative(
        &[fit.loadings().sum()],
        &[data.parameters.loadings().sum()],
        0.1,
    );

    let data = Design::block(1000, 3)
        .categories(4)
        .model(Gpcm)
        .simulate(1)
        .unwrap();
    let fit = Estimator::new(Gpcm, 3).explore(&data.responses).unwrap();
    assert!(cer(&fit, &data.parameters) > 0.98, "{fit}");
}

#[test]
fn fixed_slopes_leave_the_variances_to_be_estimated() {
    let covariance = DMatrix::from_row_slice(2, 2, &[2.25, 0.4, 0.4, 0.8]);
    let design = Design::block(1, 2)
        .items_per_trait(8, 0)
        .categories(3)
        .model(Pcm);
    let truth = design
        .simulate(1)
        .unwrap()
        .parameters
        .with_covariance(covariance)
        .unwrap();
    let fit = Estimator::new(Pcm, 2)
        .explore(&sample(&truth, 3000).1)
        .unwrap();
    assert_eq!(
        (cer(&fit, &truth), fit.loadings().sum(), fit.n_parameters()),
        (1.0, 16.0, 35)
    );
    let variances = fit.parameters().covariance().diagonal();
    assert_relative(&[variances.min(), variances.max()], &[0.8, 2.25], 0.12);
}

fn assert_new_items_are_found(model: impl ItemModel + Copy + 'static, categories: usize) {
    let data = Design::block(4000, 2)
        .items_per_trait(12, 0)
        .categories(categories)
        .model(model)
        .simulate(3)
        .unwrap();
    let bank = data.parameters.select_items(names("item", 21)).unwrap();
    let found = Replenisher::new(model)
        .run_on_bank(&bank, &data.responses)
        .unwrap();
    assert!(
        found
            .items
            .iter()
            .all(|item| item.status == ItemStatus::Calibrated),
        "{found}"
    );
    let grown = found.add_to(&bank).unwrap();
    assert_eq!(
        metrics::recovery(grown.loadings(), data.parameters.loadings())
            .unwrap()
            .cer,
        1.0,
        "{found}"
    );
    for (item, new) in (21..).zip(&found.items) {
        let best = new.best.as_ref().unwrap();
        let errors = [
            &best.loading_errors,
            &best.intercept_errors,
            &best.own_errors,
        ]
        .map(|errors| errors.clone().unwrap())
        .concat();
        let values = |of: &Parameters| {
            let own = of
                .own_parameters(item)
                .into_iter()
                .map(|(_, value)| value)
                .collect();
            [of.item_loadings(item), of.intercepts()[item].clone(), own].concat()
        };
        for ((found, truth), error) in values(&grown)
            .into_iter()
            .zip(values(&data.parameters))
            .zip(errors)
        {
            assert!(
                (found - truth).abs() <= 3.5 * error && error < 0.5,
                "{found} for {truth}, with an SE of {error}"
            );
        }
    }
}

#[test]
fn new_items_of_each_model_are_calibrated() {
    assert_new_items_are_found(M3pl, 2);
    assert_new_items_are_found(Rasch, 2);
    assert_new_items_are_found(Gpcm, 3);
    assert_new_items_are_found(Nominal, 4);
}

#[test]
fn what_cannot_work_is_refused() {
    let (_, responses) = sample(&mixed_bank(), 300);
    let estimator = || Estimator::new(Mgrm, 1);
    let gibbs = with_mixed_models(estimator())
        .sampler(Gibbs::default())
        .fit(&responses)
        .unwrap_err();
    assert!(gibbs.to_string().contains("Gibbs"), "{gibbs}");
    assert_refused!(
        estimator().item_model(["steps1"], M3pl).fit(&responses),
        TooManyCategories,
        "steps1"
    );
    assert_refused!(
        estimator().item_model(["absent"], M3pl).fit(&responses),
        UnknownItem,
        "absent"
    );
}

#[test]
fn a_first_version_file_is_never_read_as_a_newer_built_in_model() {
    let json = std::fs::read_to_string(fixture("model_v1.json"))
        .unwrap()
        .replace("MGRM", "GPCM");
    assert_refused!(
        Parameters::from_json(&json),
        InvalidModelFile,
        "from_json_with"
    );
}

/// The default sampler takes a lattice for one trait, and named points never do.
#[test]
fn one_trait_fits_agree_with_fine_adaptive_points() {
    use sparse_mirt::samplers::GaussHermite;
    let mild = Design::block(1500, 1).categories(4);
    let steep = Design::block(1500, 1)
        .items_per_trait(30, 0)
        .main_loadings(3.0..4.0);
    let guessed = Design::block(1500, 1)
        .model(M3pl)
        .simulate(1)
        .unwrap()
        .responses;
    let [mild, steep] = [mild, steep].map(|design| design.simulate(1).unwrap().responses);
    let names = || guessed.items().iter().map(|item| item.name());
    let cases = [
        (Estimator::new(Mgrm, 1).item_model(names(), Nominal), &mild),
        (Estimator::new(Mgrm, 1).item_model(names(), M3pl), &guessed),
        (Estimator::new(Mgrm, 1), &steep),
    ];
    for (estimator, responses) in cases {
        let fit = estimator.fit(responses).unwrap();
        let exact = estimator
            .sampler(GaussHermite::new(101))
            .fit(responses)
            .unwrap();
        assert_close(&flat(fit.loadings()), &flat(exact.loadings()), 0.002);
        assert_close(
            &fit.intercepts().concat(),
            &exact.intercepts().concat(),
            0.002,
        );
    }
}
