//! Every public feature, at a small and a large size. `cargo bench --bench features -- FILTER`
//! picks some.

mod study;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use sparse_mirt::adaptive::{AOptimal, AdaptiveTest, FixedLength, Quota, Simulator};
use sparse_mirt::data::CsvReader;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::optimizers::{CoordinateDescent, Optimizer, ProximalGradient};
use sparse_mirt::penalties::{L1, Prenet};
use sparse_mirt::rand::{RngExt, SeedableRng, rngs::SmallRng};
use sparse_mirt::replenishment::{Regression, Replenisher, Search};
use sparse_mirt::report::{self, Report};
use sparse_mirt::rotation::Rotation;
use sparse_mirt::samplers::{GaussHermite, Gibbs, Grid, Importance, PolyaGamma};
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::simulate::{Design, Gaps, Simulated};
use sparse_mirt::{Estimator, Parameters, Result, cluster, compare_traits, confirm, explore};

/// Times a call that has to succeed.
fn time<T>(criterion: &mut Criterion, name: &str, size: &str, mut call: impl FnMut() -> Result<T>) {
    criterion.bench_function(&format!("{name}/{size}"), |bencher| {
        bencher.iter(|| call().unwrap())
    });
}

fn sizes() -> [(&'static str, Simulated); 2] {
    [
        ("small", Design::block(500, 2)),
        ("large", Design::block(5000, 6).categories(4)),
    ]
    .map(|(size, design)| (size, design.simulate(1).unwrap()))
}

fn true_pattern(data: &Simulated) -> Pattern {
    Pattern::from_loadings(data.parameters.loadings()).unwrap()
}

fn fitting(c: &mut Criterion) {
    for (size, data) in sizes() {
        let (responses, traits) = (&data.responses, data.parameters.n_traits());
        let line = |person| {
            responses
                .answers(person)
                .map(|(_, code)| code.to_string())
                .collect::<Vec<_>>()
                .join(",")
                + "\n"
        };
        let header = responses
            .items()
            .iter()
            .map(|item| item.name())
            .collect::<Vec<_>>()
            .join(",");
        let file = header + "\n" + &(0..responses.n_persons()).map(line).collect::<String>();
        time(c, "read", size, || {
            CsvReader::new().read_bytes(file.as_bytes())
        });

        let (dense, known) = (
            Estimator::new(Mgrm, traits),
            Estimator::new(Mgrm, traits).pattern(true_pattern(&data)),
        );
        time(c, "start_and_one_pass", size, || {
            known.clone().max_iterations(1).fit(responses)
        });
        time(c, "confirm", size, || known.fit(responses));
        time(c, "dense", size, || dense.fit(responses));
        time(c, "sampler_importance", size, || {
            known.clone().sampler(Importance::new(64)).fit(responses)
        });
        time(c, "sampler_gibbs", size, || {
            known.clone().sampler(Gibbs::default()).fit(responses)
        });
        time(c, "path_prenet", size, || dense.fit_path(responses));
        time(c, "path_l1", size, || {
            dense.clone().penalty(L1).fit_path(responses)
        });
        time(c, "explore", size, || explore(responses, traits));
        time(c, "cluster", size, || cluster(responses, traits));
        time(c, "compare_traits", size, || compare_traits(responses));
        time(c, "stability_of_10", size, || {
            dense.stability(responses, 10)
        });
        for (name, rotation) in [
            ("varimax", Rotation::varimax()),
            ("oblimin", Rotation::oblimin()),
            ("geomin", Rotation::geomin()),
        ] {
            time(c, &format!("rotate_{name}"), size, || {
                rotation.apply(&data.parameters)
            });
        }
    }
    for (size, persons) in [("small", 500), ("large", 10_000)] {
        let data = Design::block(persons, 2).simulate(1).unwrap();
        let known = Estimator::new(Mgrm, 2).pattern(true_pattern(&data));
        time(c, "sampler_grid", size, || {
            known.clone().sampler(Grid::new(31)).fit(&data.responses)
        });
        time(c, "sampler_gauss_hermite", size, || {
            known
                .clone()
                .sampler(GaussHermite::new(11))
                .fit(&data.responses)
        });
    }
    let mut rng = SmallRng::seed_from_u64(1);
    for (size, shape) in [("small", 1), ("large", 100)] {
        time(c, "polya_gamma", size, || {
            PolyaGamma::new(shape, rng.random_range(-4.0..4.0))
                .map(|distribution| rng.sample(distribution))
        });
    }
}

/// Shapes that stress one dimension each.
fn shapes(c: &mut Criterion) {
    let shapes = [
        ("200_persons", Design::block(200, 3)),
        ("1_trait", Design::block(5000, 1).items_per_trait(30, 0)),
        (
            "1000_items",
            Design::block(2000, 5).items_per_trait(200, 60),
        ),
        ("11_categories", Design::block(2000, 5).categories(11)),
        (
            "95%_missing",
            Design::block(20_000, 3)
                .items_per_trait(100, 30)
                .gaps(Gaps::Answers(15)),
        ),
    ];
    for (shape, design) in shapes {
        let data = design.simulate(1).unwrap();
        time(c, "explore", shape, || {
            explore(&data.responses, data.parameters.n_traits())
        });
    }
}

fn after_fitting(c: &mut Criterion) {
    for (size, data) in sizes() {
        let responses = &data.responses;
        let fit = confirm(responses, &true_pattern(&data)).unwrap();
        let (parameters, diagnostics) =
            (fit.parameters(), Diagnostics::new(&fit, responses).unwrap());
        time(c, "log_likelihood", size, || {
            parameters.log_likelihood(responses)
        });
        time(c, "standard_errors", size, || {
            fit.standard_errors(responses)
        });
        time(c, "fit_test", size, || diagnostics.test());
        time(c, "residual_correlations", size, || {
            diagnostics.residual_correlations()
        });
        time(c, "item_fit", size, || diagnostics.item_fit());
        time(c, "person_fit", size, || diagnostics.person_fit());
        for (name, method) in [
            ("eap", Method::Eap),
            ("map", Method::Map),
            ("ml", Method::Ml),
            ("wle", Method::Wle),
        ] {
            time(c, &format!("score_{name}"), size, || {
                Scorer::new(parameters).method(method).score(responses)
            });
        }
        time(c, "plausible_values", size, || {
            Scorer::new(parameters).plausible_values(responses, 5, 1)
        });
        time(c, "save_and_load", size, || {
            Parameters::from_json(&parameters.to_json())
        });
        let scores = fit.score(responses).unwrap();
        time(c, "export", size, || {
            Ok((
                report::parameters_csv(parameters),
                report::scores_csv(&scores),
            ))
        });
        time(c, "report_without_diagnostics", size, || {
            Report::new(&fit).to_html()
        });

        time(c, "new_items", size, || {
            Replenisher::new(Mgrm).run(&data.traits, responses)
        });
        let names = data.parameters.items().iter().map(|item| item.name());
        let bank = data
            .parameters
            .select_items(names.skip(responses.n_items() / 5))
            .unwrap();
        time(c, "new_items_on_bank", size, || {
            Replenisher::new(Mgrm).run_on_bank(&bank, responses)
        });
        time(c, "new_items_by_path", size, || {
            Replenisher::new(Mgrm)
                .search(Search::Path)
                .run(&data.traits, responses)
        });
        let (regression, prenet) = (
            Regression::new(Mgrm, &data.traits, responses, 0).unwrap(),
            Prenet::new(0.1).unwrap(),
        );
        let strengths: Vec<f64> = (0..21).map(|step| 0.8f64.powi(step)).collect();
        let optimizers: [(_, &dyn Optimizer); 2] = [
            ("coordinate_descent", &CoordinateDescent::default()),
            ("proximal_gradient", &ProximalGradient::default()),
        ];
        for (name, optimizer) in optimizers {
            time(c, &format!("optimizer_{name}"), size, || {
                regression.path(&prenet, optimizer, &strengths)
            });
        }
    }
}

fn adaptive_tests(c: &mut Criterion) {
    for (size, design, length) in [
        ("small", Design::block(100, 2).items_per_trait(50, 15), 20),
        (
            "large",
            Design::block(100, 5)
                .items_per_trait(600, 200)
                .categories(4),
            60,
        ),
    ] {
        let data = design.simulate(1).unwrap();
        let builder = AdaptiveTest::builder(&data.parameters).stopping(FixedLength(length));
        let bank_size = data.parameters.n_items();
        let with_quotas = (0..4).fold(builder.clone(), |builder, area| {
            builder.quota(Quota::new(
                (area..bank_size).step_by(4),
                length / 5..=length / 3,
            ))
        });
        for (name, test) in [
            ("d_optimal", builder.clone()),
            ("blueprint", with_quotas),
            ("exposure", builder.clone().max_exposure(0.3)),
            ("a_optimal", builder.selection(AOptimal)),
        ] {
            let simulator = Simulator::new(&test.build().unwrap());
            time(c, &format!("100_tests_{name}"), size, || {
                simulator.run(&data.traits, 1)
            });
        }
    }
}

#[allow(missing_docs, reason = "the macros write these")]
mod group {
    use super::*;
    criterion_group! {
        name = benches;
        config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(500));
        targets = fitting, shapes, after_fitting, adaptive_tests, study::studies, study::item_models
    }
}
criterion_main!(group::benches);
