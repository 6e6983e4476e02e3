//! The steps of a scale developer's study, on simulated data and on real files.

use criterion::Criterion;
use sparse_mirt::data::{Fact, Key};
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::{Gpcm, M3pl, Mgrm, Nominal, Pcm};
use sparse_mirt::report::{self, Report};
use sparse_mirt::scales::{Scale, Scales};
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Fit, Responses, confirm, explore};

use crate::{sizes, time, true_pattern};

/// Files of the folder that `SPARSE_MIRT_DATA` names, with their numbers of traits.
const REAL_FILES: [(&str, &str, usize); 2] =
    [("bfi", "bfi.csv", 5), ("ipip50", "keyed/ipip50.csv", 5)];

pub fn studies(c: &mut Criterion) {
    for (size, data) in sizes() {
        study(c, size, &data.responses, data.parameters.n_traits());
    }
    let Ok(folder) = std::env::var("SPARSE_MIRT_DATA") else {
        return;
    };
    for (name, file, traits) in REAL_FILES {
        let responses = Responses::from_csv(format!("{folder}/{file}")).unwrap();
        study(c, name, &responses, traits);
    }
}

fn study(c: &mut Criterion, size: &str, responses: &Responses, traits: usize) {
    time(c, "study_explore", size, || explore(responses, traits));
    let fit = explore(responses, traits).unwrap();
    let key = key_of(&fit);
    time(c, "study_key", size, || {
        Ok(fit.clone().with_key(&key)?.key_comparison())
    });
    time(c, "study_bifactor", size, || {
        confirm(responses, &key.bifactor_pattern()?)
    });
    scales(c, size, &fit, responses);
    diagnostics(c, size, &fit, responses);
    groups(c, size, &key, responses);
    time(c, "study_persons_csv", size, || {
        report::persons_csv(&fit, responses)
    });
    time(c, "study_report", size, || {
        Report::new(&fit).responses(responses).to_html()
    });
}

/// Each item on its main trait.
fn key_of(fit: &Fit) -> Key {
    let names = fit.parameters().items().iter().map(|item| item.name());
    let scales = fit
        .clusters()
        .into_iter()
        .map(|k| format!("S{}", k.unwrap_or(0)));
    Key::new(names.zip(scales)).unwrap()
}

fn scales(c: &mut Criterion, size: &str, fit: &Fit, responses: &Responses) {
    let scales = Scales::of(fit);
    time(c, "study_alpha", size, || scales.consistency(responses));
    time(c, "study_omega", size, || {
        Ok(scales.iter().map(Scale::omega).collect::<Vec<_>>())
    });
    time(c, "study_conversion", size, || {
        scales
            .iter()
            .map(Scale::conversion)
            .collect::<Result<Vec<_>, _>>()
    });
}

fn diagnostics(c: &mut Criterion, size: &str, fit: &Fit, responses: &Responses) {
    let diagnostics = Diagnostics::new(fit, responses).unwrap();
    time(c, "study_standard_errors", size, || {
        fit.standard_errors(responses)
    });
    time(c, "study_approximate_test", size, || {
        diagnostics.approximate_test()
    });
    time(c, "study_s_x2", size, || diagnostics.s_x2());
    time(c, "study_q3", size, || diagnostics.q3());
    time(c, "study_runs", size, || diagnostics.longest_runs());
}

/// Odd and even rows as two groups.
fn groups(c: &mut Criterion, size: &str, key: &Key, responses: &Responses) {
    let half = Fact::new("half", (0..responses.n_persons()).map(|person| person % 2));
    let responses = &responses.clone().with_fact(half).unwrap();
    let keyed = Estimator::confirming(Mgrm, key.pattern().unwrap());
    let (grouped, regressed) = (keyed.clone().groups("half"), keyed.covariates(["half"]));
    time(c, "study_groups", size, || grouped.fit(responses));
    time(c, "study_invariance", size, || {
        grouped.compare_groups(responses)
    });
    time(c, "study_biased_items", size, || {
        grouped.biased_items(responses)
    });
    time(c, "study_regression", size, || regressed.fit(responses));
}

pub fn item_models(c: &mut Criterion) {
    for (size, persons, traits) in [("small", 500, 2), ("large", 5000, 6)] {
        let design = Design::block(persons, traits);
        let guessed = design.clone().model(M3pl).simulate(1).unwrap();
        let ordered = design.categories(4).model(Gpcm).simulate(1).unwrap();
        let (pattern, responses) = (true_pattern(&ordered), &ordered.responses);
        time(c, "model_3pl", size, || {
            Estimator::confirming(M3pl, true_pattern(&guessed)).fit(&guessed.responses)
        });
        time(c, "model_gpcm", size, || {
            Estimator::confirming(Gpcm, pattern.clone()).fit(responses)
        });
        time(c, "model_pcm", size, || {
            Estimator::confirming(Pcm, pattern.clone()).fit(responses)
        });
        time(c, "model_nominal", size, || {
            Estimator::confirming(Nominal, pattern.clone()).fit(responses)
        });
    }
}
