//! Every long call reports its progress, and ends when the callback says so.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::data::CsvReader;
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::M2pl;
use sparse_mirt::replenishment::Replenisher;
use sparse_mirt::report::{self, Report};
use sparse_mirt::samplers::{Gibbs, Grid};
use sparse_mirt::scales::Scales;
use sparse_mirt::scoring::Scorer;
use sparse_mirt::simulate::{self, Design, Simulated};
use sparse_mirt::{Error, Estimator, Fit, Progress, Result, confirm};

use crate::common::*;

/// Counts the reports, and cancels from one of them on.
#[derive(Clone)]
struct Watcher {
    reports: Arc<AtomicUsize>,
    allowed: usize,
}

impl Watcher {
    fn allowing(allowed: usize) -> Self {
        Self {
            reports: Arc::default(),
            allowed,
        }
    }

    fn callback(&self) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let Self { reports, allowed } = self.clone();
        move |_| {
            if reports.fetch_add(1, Ordering::Relaxed) < allowed {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        }
    }

    fn reports(&self) -> usize {
        self.reports.load(Ordering::Relaxed)
    }
}

/// The call runs to its end under a callback, and is cancelled at its first report and at a later one.
#[track_caller]
fn assert_cancels<T>(call: impl Fn(&Watcher) -> Result<T>) {
    let patient = Watcher::allowing(usize::MAX);
    call(&patient).unwrap();
    // The number of repeated reports depends on the machine's load, so the later one is early.
    for allowed in [0, patient.reports() / 8] {
        let outcome = call(&Watcher::allowing(allowed));
        assert!(
            matches!(outcome, Err(Error::Cancelled)),
            "after {allowed} reports"
        );
    }
}

fn fitted() -> (Simulated, Fit) {
    let data = Design::block(1100, 2).simulate(1).unwrap();
    let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
    (data, fit)
}

#[test]
fn fits_and_searches_can_be_cancelled() {
    let data = Design::block(400, 2)
        .items_per_trait(5, 1)
        .simulate(1)
        .unwrap();
    let responses = &data.responses;
    let estimator = |watcher: &Watcher| Estimator::new(M2pl, 2).progress(watcher.callback());
    assert_cancels(|watcher| estimator(watcher).fit(responses));
    assert_cancels(|watcher| estimator(watcher).sampler(Grid::new(15)).fit(responses));
    assert_cancels(|watcher| estimator(watcher).explore(responses));
    assert_cancels(|watcher| estimator(watcher).cluster(responses));
    assert_cancels(|watcher| estimator(watcher).fit_path(responses));
    assert_cancels(|watcher| estimator(watcher).compare_traits(responses, ..));
    assert_cancels(|watcher| estimator(watcher).stability(responses, 5));
    assert_cancels(|watcher| {
        data.parameters
            .log_likelihood_with(responses, watcher.callback())
    });
    assert_cancels(|watcher| {
        CsvReader::new()
            .progress(watcher.callback())
            .read_bytes(b"a,b\n0,1\n1,0\n")
    });
}

#[test]
fn a_cancelled_chain_reports_no_more() {
    let watcher = Watcher::allowing(5);
    let estimator = Estimator::new(M2pl, 2)
        .sampler(Gibbs::default())
        .progress(watcher.callback());
    assert_refused!(
        on_threads(1, || estimator.fit(&base(2).responses)),
        Cancelled
    );
    assert_eq!(watcher.reports(), 6);
}

#[test]
fn comparisons_of_groups_can_be_cancelled() {
    let items = Design::block(1, 1).simulate(1).unwrap().parameters;
    let responses = simulate::groups("g", &[("a", &items, 400), ("b", &items, 400)], 1).unwrap();
    let estimator = |watcher: &Watcher| {
        Estimator::new(M2pl, 1)
            .groups("g")
            .progress(watcher.callback())
    };
    assert_cancels(|watcher| estimator(watcher).fit(&responses));
    assert_cancels(|watcher| estimator(watcher).compare_groups(&responses));
    assert_cancels(|watcher| estimator(watcher).biased_items(&responses));
}

#[test]
fn diagnostics_can_be_cancelled() {
    let (data, fit) = fitted();
    let responses = &data.responses;
    let diagnostics = |watcher: &Watcher| {
        Diagnostics::new(&fit, responses)
            .unwrap()
            .progress(watcher.callback())
    };
    assert_cancels(|watcher| fit.standard_errors_with(responses, watcher.callback()));
    assert_cancels(|watcher| diagnostics(watcher).test());
    assert_cancels(|watcher| diagnostics(watcher).approximate_test());
    assert_cancels(|watcher| diagnostics(watcher).residual_correlations());
    assert_cancels(|watcher| diagnostics(watcher).selective_gaps());
    assert_cancels(|watcher| diagnostics(watcher).q3());
    assert_cancels(|watcher| diagnostics(watcher).item_fit());
    assert_cancels(|watcher| diagnostics(watcher).s_x2());
    assert_cancels(|watcher| diagnostics(watcher).person_fit());
    assert_cancels(|watcher| diagnostics(watcher).longest_runs());
    assert_cancels(|watcher| {
        Diagnostics::of_bank_with(fit.parameters(), responses, watcher.callback())
    });
}

#[test]
fn scores_and_reports_can_be_cancelled() {
    let (data, fit) = fitted();
    let responses = &data.responses;
    let scorer = |watcher: &Watcher| Scorer::new(fit.parameters()).progress(watcher.callback());
    let scales = |watcher: &Watcher| Scales::of(&fit).progress(watcher.callback());
    let report = |watcher: &Watcher| {
        Report::new(&fit)
            .responses(responses)
            .progress(watcher.callback())
    };
    assert_cancels(|watcher| scorer(watcher).score(responses));
    assert_cancels(|watcher| scorer(watcher).plausible_values(responses, 1, 1));
    assert_cancels(|watcher| scales(watcher).consistency(responses));
    assert_cancels(|watcher| scales(watcher).sum_scores(responses));
    assert_cancels(|watcher| report(watcher).to_html());
    assert_cancels(|watcher| report(watcher).tables());
    assert_cancels(|watcher| report::persons_csv_with(&fit, responses, watcher.callback()));
}

#[test]
fn the_calls_of_a_testing_programme_can_be_cancelled() {
    let data = Design::block(300, 2).simulate(1).unwrap();
    let (bank, responses) = (&data.parameters, &data.responses);
    let old_items = bank
        .select_items(bank.items()[2..].iter().map(|item| item.name()))
        .unwrap();
    let test = AdaptiveTest::builder(bank).build().unwrap();
    let replenisher = |watcher: &Watcher| Replenisher::new(M2pl).progress(watcher.callback());
    assert_cancels(|watcher| replenisher(watcher).run(&data.traits, responses));
    assert_cancels(|watcher| replenisher(watcher).run_on_bank(&old_items, responses));
    assert_cancels(|watcher| {
        Simulator::new(&test)
            .progress(watcher.callback())
            .run(&data.traits, 1)
    });
    assert_cancels(|watcher| {
        AdaptiveTest::builder(bank)
            .stopping(FixedLength(5))
            .max_exposure(0.9)
            .progress(watcher.callback())
            .build()
    });
}
