//! Groups and covariates, against slow integrals, finite differences and known truth.

use rand::RngExt;
use serde_json::Value;
use sparse_mirt::data::{Covariate, Fact};
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::estimation::{Parameter, Status, Traits};
use sparse_mirt::groups::Invariance;
use sparse_mirt::models::{Gpcm, M2pl, Mgrm, Pattern, Rasch};
use sparse_mirt::nalgebra::{DMatrix, DVector};
use sparse_mirt::report::Report;
use sparse_mirt::rotation::Rotation;
use sparse_mirt::scoring::{Method, Scorer, pool};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Fit, Note, Parameters, Responses};

use crate::common::*;
use crate::oracle;

const MEAN: [f64; 2] = [0.6, -0.4];
const COVARIANCE: [[f64; 2]; 2] = [[1.5, -0.2], [-0.2, 0.7]];
/// Of `hours`, and of the regions north and south against east.
const EFFECTS: [[f64; 2]; 3] = [[0.1, 0.0], [0.5, -0.3], [0.0, 0.4]];

/// Two traits in the groups `a` and `b`, with two covariates whose effects are multiplied by `share`.
fn study(persons: usize, share: f64, seed: u64) -> (Parameters, Responses) {
    let first = Design::block(1, 2)
        .items_per_trait(5, 1)
        .categories(3)
        .simulate(7)
        .unwrap()
        .parameters;
    let second = first
        .clone()
        .with_mean(&MEAN)
        .unwrap()
        .with_covariance_rows(&COVARIANCE)
        .unwrap();
    let own = [(&first, seed), (&second, !seed)]
        .map(|(model, seed)| simulate::traits(model, persons, seed).unwrap());
    let mut rng = rng(seed);
    let hours: Vec<f64> = (0..persons)
        .map(|person| rng.random_range(-3.0..5.0) + (person % 2) as f64)
        .collect();
    let traits = DMatrix::from_fn(persons, 2, |person, k| {
        let of_region = [0.0, EFFECTS[1][k], EFFECTS[2][k]][person % 3];
        own[person % 2][(person, k)] + share * (EFFECTS[0][k] * hours[person] + of_region)
    });
    let facts = [
        Fact::new("group", (0..persons).map(|person| ["a", "b"][person % 2])),
        Fact::new(
            "region",
            (0..persons).map(|person| ["east", "north", "south"][person % 3]),
        ),
        Fact::new("hours", hours),
    ];
    let responses = simulate::responses(&first, &traits, seed).unwrap();
    (
        first,
        facts
            .into_iter()
            .try_fold(responses, Responses::with_fact)
            .unwrap(),
    )
}

fn grouped(truth: &Parameters) -> Estimator<Mgrm> {
    Estimator::confirming(Mgrm, Pattern::from_loadings(truth.loadings()).unwrap()).groups("group")
}

/// The model of one person's population.
fn population_of(parameters: &Parameters, responses: &Responses, person: usize) -> Parameters {
    let value = |name| (name, responses.fact(name).unwrap().value(person).unwrap());
    let facts: Vec<_> = parameters.facts().into_iter().map(value).collect();
    parameters.population(&facts).unwrap()
}

#[test]
fn groups_and_covariates_together_recover_the_truth() {
    let (truth, responses) = study(8000, 1.0, 1);
    let fit = grouped(&truth)
        .covariates(["hours", "region"])
        .fit(&responses)
        .unwrap();
    let errors = fit.standard_errors(&responses).unwrap();
    let (second, regression) = (
        fit.parameters().groups()[1],
        fit.parameters().regression().unwrap(),
    );
    assert_eq!(
        regression.terms,
        ["hours", "region = north", "region = south"]
    );
    let found = [
        second.mean.as_slice(),
        &flat(second.covariance),
        &flat(&regression.coefficients),
    ]
    .concat();
    let errors = [
        errors.group_means[1].as_slice(),
        &flat(&errors.group_covariances[1]),
        &flat(&errors.coefficients),
    ]
    .concat();
    let expected = [&MEAN, COVARIANCE.as_flattened(), EFFECTS.as_flattened()].concat();
    for ((&found, expected), error) in found.iter().zip(expected).zip(errors) {
        assert!(error < 0.1);
        assert_close(&[found], &[expected], 3.5 * error);
    }
    assert_eq!(fit.group_sizes(), [4000.0, 4000.0]);
}

#[test]
fn likelihoods_and_scores_are_those_of_each_persons_own_population() {
    let (truth, responses) = study(400, 1.0, 2);
    for invariance in [
        Invariance::Scalar,
        Invariance::Metric,
        Invariance::partial(["item2"]),
    ] {
        let fit = grouped(&truth)
            .covariates(["hours", "region"])
            .invariance(invariance)
            .fit(&responses)
            .unwrap();
        let scores = fit.score(&responses).unwrap();
        let modes = Scorer::new(fit.parameters())
            .method(Method::Map)
            .score(&responses)
            .unwrap();
        let mut log_likelihood = 0.0;
        for person in 0..400 {
            let own = population_of(fit.parameters(), &responses, person);
            let (part, mean, _) =
                oracle::on_grid(&own, &responses.answers(person).collect::<Vec<_>>(), 41);
            log_likelihood += part;
            assert_close(scores.estimate(person), mean.as_slice(), 0.002);
            let mode = Scorer::new(&own)
                .method(Method::Map)
                .score_one(responses.answers(person))
                .unwrap();
            assert_close(modes.estimate(person), &mode.estimate, 1e-6);
        }
        assert_close(&[fit.log_likelihood()], &[log_likelihood], 0.05);
    }
}

/// The gradient and the curvature of the log-likelihood in some numbers of the saved model.
fn by_differences(
    fit: &Fit,
    responses: &Responses,
    paths: &[&str],
) -> (DVector<f64>, DMatrix<f64>) {
    const STEP: f64 = 2e-3;
    let saved: Value = serde_json::from_str(&fit.parameters().to_json()).unwrap();
    let at = |steps: [(usize, f64); 2]| {
        let mut moved = saved.clone();
        for (variable, sign) in steps {
            let value = moved.pointer_mut(paths[variable]).unwrap();
            *value = (value.as_f64().unwrap() + sign * STEP).into();
        }
        Parameters::from_json(&moved.to_string())
            .unwrap()
            .log_likelihood(responses)
            .unwrap()
            .value
    };
    let gradient =
        |v: usize, _| (at([(v, 1.0), (v, 0.0)]) - at([(v, -1.0), (v, 0.0)])) / (2.0 * STEP);
    let curvature = |v: usize, w: usize| {
        let corner = |a: f64, b: f64| -a * b * at([(v, a), (w, b)]);
        (corner(1.0, 1.0) + corner(1.0, -1.0) + corner(-1.0, 1.0) + corner(-1.0, -1.0))
            / (4.0 * STEP * STEP)
    };
    (
        DVector::from_fn(paths.len(), gradient),
        DMatrix::from_fn(paths.len(), paths.len(), curvature),
    )
}

#[test]
fn the_population_is_at_its_optimum_and_its_errors_invert_the_curvature() {
    let (truth, responses) = study(600, 1.0, 3);
    let slopes = truth.loadings().column(0).map(|slope| [slope]);
    let items =
        Parameters::from_rows(Mgrm, slopes.as_slice(), truth.intercepts().to_vec()).unwrap();
    let fit = Estimator::new(Mgrm, 1)
        .fixed_items(items)
        .groups("group")
        .covariates(["hours"])
        .fit(&responses)
        .unwrap();
    let paths = [
        "/mean/0",
        "/covariance/0/0",
        "/groups/others/0/mean/0",
        "/groups/others/0/covariance/0/0",
        "/covariates/0/coefficients/0/0",
    ];
    let (gradient, curvature) = by_differences(&fit, &responses, &paths);
    let expected = curvature.try_inverse().unwrap().diagonal().map(f64::sqrt);
    assert!(
        gradient.component_mul(&expected).amax() < 0.01,
        "{gradient}"
    );
    let errors = fit.standard_errors(&responses).unwrap();
    let found = [
        errors.mean[0],
        errors.covariance[0],
        errors.group_means[1][0],
        errors.group_covariances[1][0],
        errors.coefficients[0],
    ];
    assert_relative(&found, expected.as_slice(), 0.005);
}

#[test]
fn configural_invariance_is_a_fit_of_each_group_alone() {
    let (truth, responses) = study(1200, 0.0, 4);
    // The second group never gives the first item its top code.
    let answers = changed(&responses, |person, item, code| {
        if item == 0 && person % 2 == 1 {
            code.min(Some(1))
        } else {
            code
        }
    });
    let responses = answers
        .with_fact(responses.fact("group").unwrap().clone())
        .unwrap();
    let fit = grouped(&truth)
        .invariance(Invariance::Configural)
        .fit(&responses)
        .unwrap();
    let joint_test = Diagnostics::new(&fit, &responses)
        .unwrap()
        .test()
        .unwrap()
        .unwrap();
    let (mut log_likelihood, mut parameters, mut statistic, mut df) = (0.0, 0, 0.0, 0);
    for (first, name) in ["a", "b"].into_iter().enumerate() {
        let own = responses.select_persons((first..1200).step_by(2)).unwrap();
        let alone =
            sparse_mirt::confirm(&own, &Pattern::from_loadings(truth.loadings()).unwrap()).unwrap();
        let within = fit.parameters().population(&[("group", name)]).unwrap();
        assert_close(&flat(within.loadings()), &flat(alone.loadings()), 0.005);
        assert_close(
            &within.intercepts().concat(),
            &alone.intercepts().concat(),
            0.005,
        );
        let test = Diagnostics::new(&alone, &own)
            .unwrap()
            .test()
            .unwrap()
            .unwrap();
        log_likelihood += alone.log_likelihood();
        parameters += alone.n_parameters();
        statistic += test.statistic;
        df += test.df;
    }
    assert_close(
        &[fit.log_likelihood(), joint_test.statistic],
        &[log_likelihood, statistic],
        0.05,
    );
    assert_eq!((fit.n_parameters(), joint_test.df), (parameters, df));
}

#[test]
fn true_constraints_give_chi_squared_statistics() {
    const SEEDS: u64 = 8;
    let (mut ratios, mut overall) = (0.0, 0.0);
    for seed in 0..SEEDS {
        let (truth, responses) = study(1000, 0.0, 10 + seed);
        let table = grouped(&truth).compare_groups(&responses).unwrap();
        assert_eq!([table.tests[0].df, table.tests[1].df], [10, 18]);
        ratios += (table.tests[0].statistic + table.tests[1].statistic) / 28.0 / SEEDS as f64;
        let scalar = table.rows[2].test.unwrap();
        overall += scalar.statistic / scalar.df as f64 / SEEDS as f64;
    }
    assert_close(&[ratios], &[1.0], 0.25);
    assert_close(&[overall], &[1.0], 0.13);
}

#[test]
fn the_reference_group_changes_only_the_scale() {
    let (truth, responses) = study(1500, 1.0, 5);
    let estimator = grouped(&truth).covariates(["hours"]);
    let [first, second] = ["a", "B"].map(|name| {
        estimator
            .clone()
            .reference_group(name)
            .fit(&responses)
            .unwrap()
    });
    assert_close(&[first.log_likelihood()], &[second.log_likelihood()], 0.01);
    let (b, a) = (
        first.parameters().groups()[1],
        second.parameters().groups()[1],
    );
    assert_eq!([a.name, b.name], ["a", "b"]);
    assert_close(&[a.mean[0]], &[-b.mean[0] / b.covariance[0].sqrt()], 0.002);
}

#[test]
fn the_units_of_a_covariate_change_only_its_coefficient() {
    let (truth, responses) = study(1000, 1.0, 6);
    let hours = |person| {
        responses
            .fact("hours")
            .unwrap()
            .value(person)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let seconds = Fact::new(
        "clock",
        (0..1000).map(|person| 1.7e9 + 3600.0 * hours(person)),
    );
    let responses = responses.with_fact(seconds).unwrap();
    let [by_hours, by_clock] =
        ["hours", "clock"].map(|name| grouped(&truth).covariates([name]).fit(&responses).unwrap());
    assert_close(
        &[by_hours.log_likelihood()],
        &[by_clock.log_likelihood()],
        0.01,
    );
    let effect = |fit: &Fit| {
        [
            fit.parameters().regression().unwrap().coefficients[0],
            fit.standard_errors(&responses).unwrap().coefficients[0],
        ]
    };
    assert_relative(
        &effect(&by_clock).map(|value| 3600.0 * value),
        &effect(&by_hours),
        0.002,
    );
}

#[test]
fn exploration_finds_the_pattern_and_the_groups() {
    let first = Design::block(1, 3).simulate(1).unwrap().parameters;
    let second = first.clone().with_mean(&[1.5, -1.0, 0.0]).unwrap();
    let responses =
        simulate::groups("group", &[("a", &first, 1200), ("b", &second, 1200)], 1).unwrap();
    let fit = Estimator::new(M2pl, 3)
        .groups("group")
        .explore(&responses)
        .unwrap();
    assert!(cer(&fit, &first) > 0.98);
    let mut means = fit.parameters().groups()[1].mean.as_slice().to_vec();
    means.sort_by(f64::total_cmp);
    assert_close(&means, &[-1.0, 0.0, 1.5], 0.2);
}

#[test]
fn other_axes_keep_every_groups_likelihood() {
    let (_, responses) = study(800, 1.0, 7);
    let estimator = Estimator::new(Mgrm, 2)
        .traits(Traits::Independent)
        .groups("group")
        .covariates(["hours"]);
    let fit = estimator.fit(&responses).unwrap();
    let mains = [0, 1].map(|k| fit.loadings().column(k).iamax());
    let moved = [
        Rotation::oblimin()
            .apply(fit.parameters())
            .unwrap()
            .parameters,
        fit.parameters().to_anchored(&mains).unwrap(),
        fit.parameters().select_traits(["T2", "T1"]).unwrap(),
    ];
    for parameters in moved {
        assert_close(
            &[parameters.log_likelihood(&responses).unwrap().value],
            &[fit.log_likelihood()],
            0.02,
        );
    }
    let scalar = estimator.compare_groups(&responses).unwrap().tests[1];
    assert!(
        scalar.df == 18 && scalar.p_value.unwrap() > 0.001,
        "{scalar:?}"
    );
}

#[test]
fn other_models_and_tiers_work_with_groups() {
    let slopes: Vec<[f64; 3]> = (0..12)
        .map(|item| [1.5, f64::from(item < 4), f64::from(item >= 8)])
        .collect();
    let first = Parameters::from_rows(M2pl, &slopes, vec![vec![0.0]; 12]).unwrap();
    let second = first.clone().with_mean(&[0.5, -0.6, 0.0]).unwrap();
    let responses =
        simulate::groups("group", &[("a", &first, 3000), ("b", &second, 3000)], 2).unwrap();
    let bifactor = grouped(&first).fit(&responses).unwrap();
    let found = bifactor.parameters().groups()[1];
    assert_close(found.mean.as_slice(), &[0.5, -0.6, 0.0], 0.2);
    assert!(found.covariance[(0, 1)] == 0.0 && bifactor.log_likelihood_error() < 0.1);

    let rasch = Estimator::new(Rasch, 1)
        .groups("group")
        .compare_groups(&responses)
        .unwrap();
    assert_eq!(
        (rasch.tests[0].df, rasch.tests[0].p_value, rasch.tests[1].df),
        (0, None, 11)
    );
    let [credit, logit] = [
        Estimator::new(Gpcm, 1).groups("group").fit(&responses),
        Estimator::new(M2pl, 1).groups("group").fit(&responses),
    ];
    assert_close(
        &[credit.unwrap().log_likelihood()],
        &[logit.unwrap().log_likelihood()],
        0.01,
    );
}

#[test]
fn constraints_hold_in_every_version_of_an_item() {
    let (_, responses) = study(600, 0.0, 8);
    let slopes = ["item1", "item2"].map(|item| Parameter::loading(item, 0));
    let estimator = Estimator::new(Mgrm, 1)
        .groups("group")
        .equal(slopes)
        .fix(Parameter::intercept("item3", 0), 1.0);
    let fit = estimator
        .invariance(Invariance::Configural)
        .fit(&responses)
        .unwrap();
    let second = fit.parameters().population(&[("group", "b")]).unwrap();
    assert_eq!(
        (second.loadings()[0], second.intercepts()[2][0]),
        (second.loadings()[1], 1.0)
    );
    assert_ne!(second.loadings()[0], fit.loadings()[0]);
}

#[test]
fn each_group_counts_as_its_own_effective_size() {
    let (truth, responses) = study(1000, 0.0, 9);
    let weights: Vec<f64> = (0..1000).map(|person| [3.0, 5000.0][person % 2]).collect();
    let weighted = responses.clone().with_sampling_weights(weights).unwrap();
    let [plain, fit] =
        [&responses, &weighted].map(|responses| grouped(&truth).fit(responses).unwrap());
    assert_close(&fit.group_sizes(), &[500.0, 500.0], 1e-6);
    assert_close(&[fit.log_likelihood()], &[plain.log_likelihood()], 1e-3);
    let [errors, sandwich] = [(&plain, &responses), (&fit, &weighted)]
        .map(|(fit, responses)| fit.standard_errors(responses).unwrap());
    assert_relative(
        sandwich.group_means[1].as_slice(),
        errors.group_means[1].as_slice(),
        0.1,
    );
}

#[test]
fn a_saved_model_keeps_its_groups_versions_and_covariates() {
    let (truth, responses) = study(600, 1.0, 10);
    let covariates = [Covariate::from("hours"), Covariate::categorical("region")];
    let fit = grouped(&truth)
        .covariates(covariates)
        .invariance(Invariance::partial(["item3"]))
        .fit(&responses)
        .unwrap();
    let json = fit.parameters().to_json();
    let loaded = Parameters::from_json(&json).unwrap();
    assert_eq!(&loaded, fit.parameters());
    assert_eq!(loaded.items()[10].version_of(), Some(("item3", "b")));
    let one = responses.select_persons([5]).unwrap();
    assert_eq!(
        Scorer::new(&loaded).score(&one).unwrap().estimate(0),
        fit.score(&responses).unwrap().estimate(5)
    );
    assert_eq!(loaded.select_items(["item3"]).unwrap().n_items(), 2);
    assert_refused!(
        Parameters::from_json(&json.replace("\"name\": \"b\"", "\"name\": \"c\"")),
        InvalidModelFile,
        "item3 [b]"
    );
}

#[test]
fn plausible_values_keep_an_effect_only_if_the_model_has_it() {
    let (truth, responses) = study(6000, 1.0, 11);
    let north_less_east = |fit: Fit| {
        let draws = Scorer::new(fit.parameters())
            .plausible_values(&responses, 10, 1)
            .unwrap();
        let gap = |draw: &DMatrix<f64>| {
            let [east, north] = [0, 1].map(|first| {
                draw.view_with_steps((first, 0), (2000, 1), (2, 0))
                    .clone_owned()
            });
            (
                north.mean() - east.mean(),
                ((north.variance() + east.variance()) / 2000.0).sqrt(),
            )
        };
        let pooled = pool(draws.iter().map(gap)).unwrap();
        (pooled.estimate, fit.parameters().regression())
    };
    let (conditional, regression) = north_less_east(
        grouped(&truth)
            .covariates(["region"])
            .fit(&responses)
            .unwrap(),
    );
    assert_close(
        &[conditional],
        &[regression.unwrap().coefficients[0]],
        0.025,
    );
    assert!(north_less_east(grouped(&truth).fit(&responses).unwrap()).0 < 0.85 * conditional);
}

#[test]
fn pooling_follows_rubins_rules() {
    let pooled = pool([(1.0, 2.0), (2.0, 2.0), (3.0, 2.0)]).unwrap();
    let expected = [2.0, (4.0 + 4.0 / 3.0_f64).sqrt(), 0.25, 32.0];
    assert_close(
        &[
            pooled.estimate,
            pooled.standard_error,
            pooled.measurement_share,
            pooled.df,
        ],
        &expected,
        1e-12,
    );
    assert_close(&[pooled.interval.1], &[2.0 + 2.0369 * expected[1]], 1e-3);
    assert_close(&[pool([(1.0, 1.0); 2]).unwrap().interval.1], &[2.96], 1e-3);
    assert_refused!(pool([(1.0, 1.0)]), InvalidOption, "draws");
    assert_refused!(pool([(1.0, 1.0), (f64::NAN, 1.0)]), InvalidOption, "NaN");
}

/// Two forms of 20 items with 6 in common, and a few omitted answers.
fn booklets(gap: f64) -> Responses {
    let bank = Design::block(1, 1)
        .items_per_trait(34, 0)
        .simulate(3)
        .unwrap()
        .parameters;
    let form = |first: usize| {
        bank.select_items(
            bank.items()[first..first + 20]
                .iter()
                .map(|item| item.name()),
        )
        .unwrap()
    };
    let forms = [form(0), form(14).with_mean(&[gap]).unwrap()];
    let complete =
        simulate::groups("form", &[("a", &forms[0], 1600), ("b", &forms[1], 1400)], 1).unwrap();
    let mut rng = rng(1);
    changed(&complete, |_, _, code| {
        code.filter(|_| rng.random_bool(0.95))
    })
}

#[test]
fn forms_that_went_to_unequal_persons_are_noted_until_they_are_the_groups() {
    let is_noted = |fit: Fit| {
        fit.notes()
            .iter()
            .any(|note| matches!(note, Note::UnequalBooklets { forms: 2, .. }))
    };
    let estimator = Estimator::new(M2pl, 1);
    assert!(!is_noted(estimator.fit(&booklets(0.0)).unwrap()));
    assert!(is_noted(estimator.fit(&booklets(0.5)).unwrap()));
    let responses = booklets(1.0);
    assert!(is_noted(estimator.explore(&responses).unwrap()));
    let responses = responses
        .clone()
        .with_fact(responses.booklets("form").unwrap())
        .unwrap();
    let linked = estimator.groups("form").fit(&responses).unwrap();
    assert_close(
        linked.parameters().groups()[1].mean.as_slice(),
        &[1.0],
        0.15,
    );
    assert!(linked.status() == Status::Converged && !is_noted(linked));
}

#[test]
fn diagnostics_and_the_report_know_each_persons_prior() {
    let (truth, responses) = study(3000, 1.0, 12);
    let fit = grouped(&truth)
        .covariates(["hours", "region"])
        .fit(&responses)
        .unwrap();
    let diagnostics = Diagnostics::new(&fit, &responses).unwrap();
    assert!(diagnostics.test().unwrap().unwrap().p_value > 0.001);
    assert!(
        diagnostics
            .residual_correlations()
            .unwrap()
            .srmsr()
            .unwrap()
            < 0.02
    );
    assert!(
        diagnostics
            .item_fit()
            .unwrap()
            .iter()
            .all(|item| item.unwrap().p_value > 0.001)
    );
    let html = Report::new(&fit).responses(&responses).to_html().unwrap();
    assert!(html.contains("<h2>Groups") && html.contains("region = north"));
    assert!(fit.to_string().contains("Means by group"));
}

#[test]
fn threads_do_not_change_a_fit_with_groups() {
    let (truth, responses) = study(900, 1.0, 13);
    let estimator = grouped(&truth).covariates(["hours"]);
    let [one, three] =
        [1, 3].map(|threads| on_threads(threads, || estimator.biased_items(&responses).unwrap()));
    assert_eq!(one, three);
}
