//! Stochastic EM, and penalty paths.

use sparse_mirt::estimation::{Direction, Search, Status, Traits};
use sparse_mirt::models::{M2pl, Mgrm};
use sparse_mirt::optimizers::ProximalGradient;
use sparse_mirt::penalties::{AdaptiveL1, ElasticNet, L1, Mcp, Penalty, Prenet};
use sparse_mirt::samplers::Gibbs;
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Parameters, metrics, selection::Bic};

use crate::common::*;
use crate::oracle;

#[test]
#[ignore = "slow"]
fn slow_either_penalty_finds_the_structure_of_binary_and_graded_items() {
    for categories in [2, 4] {
        let data = Design::block(800, 2)
            .items_per_trait(6, 1)
            .categories(categories)
            .simulate(2)
            .unwrap();
        let chain = Estimator::new(Mgrm, 2).sampler(Gibbs::default().precision(0.35));
        for estimator in [
            chain.clone().penalty(L1),
            chain
                .penalty(Prenet::new(1.0).unwrap())
                .optimizer(ProximalGradient::default()),
        ] {
            let fit = estimator.explore(&data.responses).unwrap();
            assert_eq!(fit.search(), Some(Search::Path));
            let recovery = metrics::recovery(fit.loadings(), data.parameters.loadings()).unwrap();
            assert!(
                recovery.cer > 0.95 && recovery.mse < 0.03,
                "{recovery:?} {fit}"
            );
        }
    }
}

#[test]
fn the_estimate_is_the_median_and_the_mean_of_the_window() {
    let estimator = Estimator::new(M2pl, 3)
        .penalty(Prenet::new(0.1).unwrap())
        .strength(0.3)
        .sampler(Gibbs::default().burn_in(20).window(40));
    let fit = estimator
        .fit(&Design::prenet(500).simulate(1).unwrap().responses)
        .unwrap();
    let trace = fit.trace().unwrap();
    assert_eq!(
        (trace.burn_in(), trace.window(), fit.status()),
        (20, 41, Status::Converged)
    );
    let window = &trace.iterates()[20..];
    let median = |item, k| {
        let mut values: Vec<f64> = window
            .iter()
            .map(|iterate| iterate.loadings()[(item, k)])
            .collect();
        values.sort_by(f64::total_cmp);
        values[20]
    };
    for item in (0..15).filter(|&item| (0..3).any(|k| median(item, k) != 0.0)) {
        assert_eq!(
            fit.loadings().row(item).iter().copied().collect::<Vec<_>>(),
            [0, 1, 2].map(|k| median(item, k))
        );
        assert_close(
            &fit.intercepts()[item],
            &[window
                .iter()
                .map(|iterate| iterate.intercepts()[item][0])
                .sum::<f64>()
                / 41.0],
            1e-12,
        );
    }
    assert!((15..25).contains(&fit.n_loadings()) && fit.clusters().iter().all(Option::is_some));
}

#[test]
fn the_burn_in_covers_a_bad_start() {
    let data = Design::block(2000, 1).simulate(1).unwrap();
    let start =
        Parameters::new(M2pl, data.parameters.loadings() * 0.02, vec![vec![0.0]; 10]).unwrap();
    let fit = Estimator::new(M2pl, 1)
        .start(start)
        .sampler(Gibbs::default())
        .fit(&data.responses)
        .unwrap();
    let (trace, exact) = (
        fit.trace().unwrap(),
        Estimator::new(M2pl, 1).fit(&data.responses).unwrap(),
    );
    assert!(
        trace.iterates()[0].loadings().amax() < 0.3
            && trace.iterates()[trace.burn_in()].loadings().mean() > 0.9 * exact.loadings().mean()
    );
    assert_close(fit.loadings().as_slice(), exact.loadings().as_slice(), 0.08);
}

#[test]
fn the_lasso_sticks_at_zero_from_the_sparse_end_but_not_from_the_dense() {
    let data = Design::prenet(1000).simulate(3).unwrap();
    let lasso = Estimator::new(M2pl, 3)
        .penalty(L1)
        .traits(Traits::Independent)
        .grid((0..21).map(|step| 0.1 * 0.8f64.powi(step)));
    let from_dense = lasso.clone().fit_path(&data.responses).unwrap();
    let best = from_dense.select(&Bic).unwrap();
    assert!(
        metrics::recovery(best.loadings(), data.parameters.loadings())
            .unwrap()
            .cer
            > 0.95
    );

    // At the weakest penalty one direction has every true loading, and the other still has none.
    let from_sparse = lasso
        .direction(Direction::FromSparse)
        .fit_path(&data.responses)
        .unwrap();
    let [dense_end, stuck] =
        [from_dense, from_sparse].map(|path| path.points()[20].penalised.n_loadings());
    assert!(dense_end >= 15 && stuck == 0, "{dense_end} and {stuck}");
}

/// No single loading can be moved so as to lower the penalised objective, by the oracle's
/// likelihood.
fn assert_stationary(penalty: impl Penalty + Clone + 'static, strength: f64) {
    let data = base(3);
    let fit = Estimator::new(Mgrm, 2)
        .penalty(penalty.clone())
        .strength(strength)
        .fit(&data.responses)
        .unwrap();
    assert!((10..20).contains(&fit.n_loadings()), "{fit}");
    let objective = |at: usize, nudge: f64| {
        let mut loadings = fit.loadings().clone();
        loadings[at] += nudge;
        let cost: f64 = loadings
            .row_iter()
            .map(|row| penalty.value(&[row[0], row[1]]))
            .sum();
        let moved = Parameters::new(Mgrm, loadings, fit.intercepts().to_vec())
            .unwrap()
            .with_covariance(fit.correlation())
            .unwrap();
        400.0 * strength * cost - oracle::grid_log_likelihood(&moved, &data.responses, 29)
    };
    let here = objective(0, 0.0);
    for (at, nudge) in (0..20).flat_map(|at| [(at, 1e-3), (at, -1e-3)]) {
        assert!(
            objective(at, nudge) > here - 2e-5,
            "{penalty:?}: loading {at} is not stationary"
        );
    }
}

#[test]
#[ignore = "slow"]
fn slow_penalised_fits_are_stationary_despite_parameter_expansion() {
    assert_stationary(L1, 0.02);
    assert_stationary(Prenet::new(0.5).unwrap(), 0.03);
    assert_stationary(ElasticNet::new(0.7).unwrap(), 0.025);
    assert_stationary(Mcp::default(), 0.03);
}

#[test]
#[ignore = "slow"]
fn slow_every_penalty_has_a_path_through_the_truth() {
    let data = Design::block(1500, 3)
        .items_per_trait(6, 1)
        .simulate(6)
        .unwrap();
    let plain = Estimator::new(M2pl, 3).starts(2);
    let with_penalties = [
        plain.clone().penalty(Prenet::new(1.0).unwrap()),
        plain.clone().penalty(L1),
        plain.clone().penalty(AdaptiveL1::default()),
        plain.clone().penalty(ElasticNet::new(0.9).unwrap()),
        plain
            .penalty(Mcp::default())
            .optimizer(ProximalGradient::default()),
    ];
    for estimator in with_penalties {
        let path = estimator.fit_path(&data.responses).unwrap();
        let (points, best) = (path.points(), path.select(&Bic).unwrap());
        assert!(points.len() == 21 && points.is_sorted_by(|a, b| a.strength > b.strength));
        // MCP leaves large loadings alone, so its grid ends at the truth and not beyond.
        let sparsest = if best.penalty().unwrap().starts_with("Mcp") {
            21
        } else {
            18
        };
        assert!(
            points[0].penalised.n_loadings() <= sparsest && points[20].penalised.n_loadings() > 21,
            "{:?}",
            best.penalty()
        );
        assert!(
            points
                .iter()
                .all(|point| point.fit().log_likelihood() > point.penalised.log_likelihood() - 1.5)
        );
        assert!(
            metrics::recovery(best.loadings(), data.parameters.loadings())
                .unwrap()
                .cer
                > 0.96,
            "{:?}\n{best}",
            best.penalty()
        );
    }
}
