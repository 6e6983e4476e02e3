//! What decides a pattern: the criterion, the kind of search, the penalty and the optimizer.

use sparse_mirt::estimation::Search;
use sparse_mirt::models::{Entry, M2pl, Mgrm, Pattern};
use sparse_mirt::optimizers::{Optimizer, Quadratic};
use sparse_mirt::penalties::{AdaptiveL1, L1, Mcp, Penalty, Prenet};
use sparse_mirt::samplers::{GaussHermite, Gibbs};
use sparse_mirt::selection::{Aic, Bic, Criterion, Evidence, ExtendedBic, QuasiBic};
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, explore};

use crate::common::*;

#[derive(Debug)]
struct NoPenalty;

impl Penalty for NoPenalty {
    fn value(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn coordinate(&self, _: &[f64], _: usize, target: f64, _: f64) -> f64 {
        target
    }
}

#[derive(Debug)]
struct Idle;

impl Optimizer for Idle {
    fn minimise(&self, _: &Quadratic, _: &dyn Penalty, _: f64, _: &mut [f64]) -> bool {
        true
    }
}

#[test]
fn model_error_is_allowed_for_by_default_and_read_as_structure_by_bic() {
    let data = Design::rough(20_000, 3).categories(5).simulate(1).unwrap();
    let fit = explore(&data.responses, 3).unwrap();
    assert_eq!(cer(&fit, &data.parameters), 1.0, "{fit}");
    assert!(
        fit.to_string()
            .contains(&format!("allowing for a misfit of {:.1}", fit.misfit()))
    );

    // Less its noise, the misfit is in proportion to the persons.
    let quarter = explore(&data.responses.select_persons(0..5000).unwrap(), 3).unwrap();
    assert_relative(
        &[fit.misfit() - 1.0],
        &[4.0 * (quarter.misfit() - 1.0)],
        0.3,
    );
    assert!(fit.misfit() > 10.0);

    let by_bic = Estimator::new(Mgrm, 3)
        .criterion(Bic)
        .explore(&data.responses)
        .unwrap();
    assert!(
        by_bic.n_loadings() > fit.n_loadings() + 5 && by_bic.bic() < fit.bic() - 50.0,
        "{by_bic}"
    );
    assert_eq!(by_bic.misfit(), 1.0);
}

#[test]
fn a_true_model_has_no_misfit_and_the_criterion_is_then_extended_bic() {
    let fit = explore(
        &Design::block(1500, 3)
            .categories(5)
            .simulate(1)
            .unwrap()
            .responses,
        3,
    )
    .unwrap();
    assert_eq!(fit.misfit(), 1.0);
    assert_eq!(
        QuasiBic.score(fit.evidence()).unwrap(),
        ExtendedBic::default().score(fit.evidence()).unwrap()
    );
}

#[test]
fn quasi_bic_is_its_formula() {
    let mut evidence = Evidence::new(-1000.0, 12, 400.0);
    evidence.n_candidates = 10;
    evidence.n_selected = 2;
    evidence.misfit = 4.0;
    evidence.information = Some(0.03);
    let expected = 2000.0 / 4.0 + 12.0 * 100f64.ln() + 45f64.ln() - 2.0 * 3f64.ln();
    assert_close(&[QuasiBic.score(&evidence).unwrap()], &[expected], 1e-9);
    assert_close(
        &[Bic.score(&evidence).unwrap()],
        &[2000.0 + 12.0 * 400f64.ln()],
        1e-9,
    );
}

/// With many persons, any price beside BIC's would drop loadings that BIC keeps.
#[test]
fn under_plain_bic_no_further_loading_lowers_bic() {
    let responses = Design::rough(200_000, 2)
        .items_per_trait(4, 0)
        .simulate(3)
        .unwrap()
        .responses;
    let estimator = Estimator::new(M2pl, 2)
        .sampler(GaussHermite::new(9))
        .tolerance(1e-3);
    let fit = estimator
        .clone()
        .criterion(Bic)
        .explore(&responses)
        .unwrap();
    assert!(fit.n_loadings() > 8, "{fit}");
    for added in (0..8)
        .flat_map(|item| [(item, 0), (item, 1)])
        .filter(|&at| fit.loadings()[at] == 0.0)
    {
        let is_free =
            |item: usize, k: usize| fit.loadings()[(item, k)] != 0.0 || (item, k) == added;
        let pattern = Pattern::from_fn(8, 2, |item, k| {
            if is_free(item, k) {
                Entry::Free
            } else {
                Entry::ZERO
            }
        });
        let other = estimator
            .clone()
            .pattern(pattern.unwrap())
            .start(fit.parameters().clone())
            .fit(&responses);
        assert!(
            other.map_or(true, |other| other.bic() > fit.bic() - 1.0),
            "{added:?}\n{fit}"
        );
    }
}

#[test]
fn a_smallest_loading_drops_only_small_cross_loadings() {
    let data = Design::rough(10_000, 3).categories(5).simulate(2).unwrap();
    let lenient = Estimator::new(Mgrm, 3).criterion(Bic);
    assert!(cer(&lenient.explore(&data.responses).unwrap(), &data.parameters) < 0.95);
    let fit = lenient
        .clone()
        .min_loading(0.2)
        .explore(&data.responses)
        .unwrap();
    assert_eq!(cer(&fit, &data.parameters), 1.0, "{fit}");
    assert!(
        fit.parameters()
            .standardised_loadings()
            .iter()
            .all(|&a| a == 0.0 || a.abs() >= 0.2)
    );
    assert_eq!(
        lenient
            .clone()
            .min_loading(1.0)
            .explore(&data.responses)
            .unwrap()
            .n_loadings(),
        24
    );
    assert_refused!(
        lenient
            .clone()
            .min_loading(f64::NAN)
            .explore(&data.responses),
        InvalidOption,
        "smallest"
    );
    assert_refused!(
        lenient.min_loading(0.2).fit(&data.responses),
        UnusedOption,
        "smallest"
    );
}

#[test]
fn without_a_penalty_it_is_the_subset_search_and_says_so() {
    let data = Design::block(1500, 3).simulate(2).unwrap();
    let plain = Estimator::new(M2pl, 3);
    let fit = plain.explore(&data.responses).unwrap();
    assert_eq!((fit.search(), fit.penalty()), (Some(Search::Subsets), None));
    assert!(fit.to_string().contains("subset search") && !fit.to_string().contains("renet"));
    assert!(
        plain
            .clone()
            .criterion(Aic)
            .explore(&data.responses)
            .unwrap()
            .n_loadings()
            > fit.n_loadings() + 3
    );

    let by_chain = plain
        .clone()
        .sampler(Gibbs::default().burn_in(5).window(21))
        .explore(&data.responses)
        .unwrap();
    assert!(by_chain.pattern() == fit.pattern() && by_chain.trace().is_some());
    assert_refused!(
        plain
            .penalty(L1)
            .search(Search::Subsets)
            .explore(&data.responses),
        UnusedOption,
        "penalty"
    );
}

#[test]
fn each_penalty_s_own_path_decides_the_pattern() {
    let data = Design::block(1500, 3)
        .items_per_trait(6, 1)
        .simulate(6)
        .unwrap();
    let plain = Estimator::new(M2pl, 3);
    for (estimator, name) in [
        (plain.clone().search(Search::Path), "Prenet"),
        (plain.clone().penalty(L1), "L1"),
        (plain.clone().penalty(Mcp::default()), "Mcp"),
        (plain.clone().penalty(AdaptiveL1::default()), "Adaptive"),
    ] {
        let fit = estimator.explore(&data.responses).unwrap();
        assert!(
            cer(&fit, &data.parameters) > 0.96 && fit.penalty().unwrap().contains(name),
            "{fit}"
        );
        assert!(
            fit.path()
                .iter()
                .any(|step| step.pattern() == *fit.pattern())
        );
    }
    // A grid that is too strong throughout leaves no cross-loading, whatever the criterion would
    // like.
    assert_eq!(
        plain
            .penalty(Prenet::default())
            .grid([50.0])
            .explore(&data.responses)
            .unwrap()
            .n_loadings(),
        18
    );
}

#[test]
fn a_penalty_or_an_optimizer_that_does_nothing_finds_nothing() {
    let data = Design::block(1000, 2)
        .items_per_trait(6, 2)
        .simulate(2)
        .unwrap();
    let exact = Estimator::new(M2pl, 2).grid([0.3, 0.1, 0.05, 0.03, 0.01]);
    for estimator in [
        exact.clone(),
        exact.sampler(Gibbs::default().burn_in(10).window(201)),
    ] {
        let found =
            |estimator: Estimator<M2pl>| estimator.explore(&data.responses).unwrap().n_loadings();
        let prenet = estimator.clone().penalty(Prenet::new(1.0).unwrap());
        assert!((16..=18).contains(&found(prenet.clone())));
        assert_eq!(found(prenet.optimizer(Idle)), 12);
        assert_eq!(found(estimator.penalty(NoPenalty)), 24);
    }
}

#[test]
fn the_misfit_depends_on_neither_the_seed_nor_the_order_of_the_rows() {
    let responses = Design::rough(3000, 3)
        .categories(5)
        .simulate(4)
        .unwrap()
        .responses;
    let backwards = responses.select_persons((0..3000).rev()).unwrap();
    let other = Estimator::new(Mgrm, 3).seed(9).explore(&backwards).unwrap();
    assert_relative(
        &[other.misfit()],
        &[explore(&responses, 3).unwrap().misfit()],
        1e-3,
    );
    assert!(other.misfit() > 2.0);
}
