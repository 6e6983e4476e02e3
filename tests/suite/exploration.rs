//! The default search and stability. The accuracy benchmark has the full table.

use sparse_mirt::models::{Entry, M2pl, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::samplers::Gibbs;
use sparse_mirt::simulate::{self, Design, Gaps, ItemOrder};
use sparse_mirt::{Estimator, Parameters, cluster, confirm, explore, metrics};

use crate::common::*;
use crate::oracle;

#[test]
#[ignore = "slow"]
fn slow_structures_are_recovered_across_designs() {
    let designs = [
        (Design::prenet(100), 20, 0.85),
        (Design::prenet(1000), 10, 0.99),
        (Design::block(1000, 3).categories(5), 5, 0.99),
        (Design::block(2000, 5).correlation(0.65), 3, 0.99),
        (
            Design::block(2000, 5)
                .main_loadings(3.0..4.0)
                .intercepts(-5.0..-4.0),
            2,
            0.985,
        ),
        (Design::block(2000, 12).items_per_trait(5, 1), 1, 0.99),
        (Design::block(5000, 5).gaps(Gaps::AnyTwoBlocks(10)), 2, 0.97),
        (
            Design::block(5000, 5)
                .order(ItemOrder::Interleaved)
                .gaps(Gaps::RingOfBlocks(10)),
            3,
            0.95,
        ),
    ];
    for (design, runs, least) in designs {
        let run = |seed| {
            let data = design.simulate(seed).unwrap();
            cer(
                &explore(&data.responses, data.parameters.n_traits()).unwrap(),
                &data.parameters,
            )
        };
        let mean = (0..runs).map(run).sum::<f64>() / runs as f64;
        assert!(mean >= least, "{design:?}: {mean}");
    }
}

#[test]
#[ignore = "slow"]
fn slow_the_log_likelihood_matches_brute_force_within_its_error() {
    let floor = Design::block(500, 3)
        .main_loadings(3.0..4.0)
        .intercepts(-5.0..-4.0);
    for design in [
        Design::block(500, 3).categories(4),
        floor,
        Design::block(500, 6).gaps(Gaps::Answers(15)),
    ] {
        let data = design.simulate(1).unwrap();
        let fit = explore(&data.responses, data.parameters.n_traits()).unwrap();
        let slow = oracle::sampled_log_likelihood(fit.parameters(), &data.responses, 8000);
        assert_close(&[fit.log_likelihood()], &[slow], oracle::allowed(slow));
        assert!(
            fit.log_likelihood_error() > 0.0
                && fit.log_likelihood_error() < oracle::allowed(slow) / 3.0
        );
    }
}

#[test]
fn one_seed_gives_the_same_bits_on_one_and_three_threads() {
    let data = Design::block(1300, 3)
        .categories(3)
        .gaps(Gaps::Answers(20))
        .simulate(1)
        .unwrap();
    let work = |seed| {
        let estimator = Estimator::new(Mgrm, 3).seed(seed);
        let fit = estimator.explore(&data.responses).unwrap();
        let chain = estimator
            .pattern(true_pattern(&data))
            .sampler(Gibbs::default().burn_in(5).window(9))
            .fit(&data.responses)
            .unwrap();
        (
            fit.standard_errors(&data.responses).unwrap(),
            fit.score(&data.responses).unwrap(),
            fit,
            chain,
        )
    };
    let (one, three, other) = (
        on_threads(1, || work(7)),
        on_threads(3, || work(7)),
        work(8),
    );
    assert!(one == three);
    assert!(one.2.loadings() != other.2.loadings() && one.3.loadings() != other.3.loadings());
}

#[test]
fn the_path_holds_sparser_and_denser_solutions() {
    let data = Design::block(1500, 3).simulate(3).unwrap();
    let fit = explore(&data.responses, 3).unwrap();
    let (sparsest, densest) = (&fit.path()[0], fit.path().last().unwrap());
    assert!(sparsest.n_loadings() == 30 && densest.n_loadings() > fit.n_loadings());
    assert!(confirm(&data.responses, &sparsest.pattern()).unwrap().bic() > fit.bic() + 100.0);
    let best = fit
        .path()
        .iter()
        .min_by(|a, b| a.criterion.total_cmp(&b.criterion))
        .unwrap();
    assert_eq!(&best.pattern(), fit.pattern());
}

#[test]
fn clustering_gives_each_item_one_trait() {
    let data = Design::block(1500, 3).simulate(4).unwrap();
    let loadings = metrics::align(
        cluster(&data.responses, 3).unwrap().loadings(),
        data.parameters.loadings(),
    )
    .unwrap();
    assert!(
        loadings
            .row_iter()
            .all(|row| row.iter().filter(|&&a| a != 0.0).count() == 1)
    );
    assert!(
        loadings
            .iter()
            .zip(data.parameters.loadings())
            .all(|(&found, &truth)| found == 0.0 || truth != 0.0)
    );
}

#[test]
fn a_general_trait_with_sparse_group_traits_is_found() {
    let loading = |item: usize, k: usize| {
        if k == 0 {
            1.0 + 0.2 * (item % 5) as f64
        } else {
            f64::from(item % 4 == k) * (1.0 + 0.1 * (item % 3) as f64)
        }
    };
    let truth = Parameters::new(
        Mgrm,
        DMatrix::from_fn(24, 4, loading),
        vec![vec![1.0, -1.0]; 24],
    )
    .unwrap();
    let pattern = Pattern::from_fn(24, 4, |_, k| {
        if k == 0 {
            Entry::Free
        } else {
            Entry::Penalised
        }
    })
    .unwrap();
    for seed in 0..3 {
        let responses =
            simulate::responses(&truth, &simulate::traits(&truth, 2000, seed).unwrap(), seed)
                .unwrap();
        let fit = Estimator::new(Mgrm, 4)
            .pattern(pattern.clone())
            .explore(&responses)
            .unwrap();
        assert!(
            cer(&fit, &truth) > 0.98
                && fit.loadings().column(0).min() > 0.7
                && fit.correlation() == DMatrix::identity(4, 4),
            "{fit}"
        );
    }
}

#[test]
fn known_entries_are_kept_and_fix_the_order_of_traits() {
    let data = Design::block(1500, 3)
        .order(ItemOrder::ByTrait)
        .simulate(5)
        .unwrap();
    let known = |item: usize, k: usize| match (item, k) {
        (9, 2) | (19, 0) | (29, 1) => Entry::Free,
        (8, 1) => Entry::ZERO,
        _ => Entry::Penalised,
    };
    let fit = Estimator::new(M2pl, 3)
        .pattern(Pattern::from_fn(30, 3, known).unwrap())
        .explore(&data.responses)
        .unwrap();
    assert!(
        metrics::compare(
            fit.loadings(),
            &data.parameters.loadings().select_columns(&[1, 2, 0])
        )
        .unwrap()
        .cer > 0.98,
        "{fit}"
    );
}

#[test]
fn true_loadings_are_stable_and_zeros_are_not() {
    let data = Design::block(1500, 2).simulate(1).unwrap();
    let stability = Estimator::new(M2pl, 2)
        .stability(&data.responses, 30)
        .unwrap();
    let truth = metrics::align(data.parameters.loadings(), stability.fit.loadings()).unwrap();
    assert!(
        truth
            .iter()
            .zip(&stability.frequencies)
            .all(|(&a, &share)| if a == 0.0 { share < 0.6 } else { share > 0.9 }),
        "{stability}"
    );
    assert!(
        stability.resamples == 30
            && stability
                .frequencies
                .iter()
                .any(|&share| share > 0.0 && share < 1.0)
    );
}

#[test]
fn alignment_is_the_best_of_all_signed_permutations() {
    use rand::RngExt;
    let mut rng = rng(1);
    for _ in 0..200 {
        let [estimate, truth] =
            [(); 2].map(|()| DMatrix::from_fn(6, 4, |_, _| rng.random_range(-1.0..1.0)));
        let error = |k: usize, from: usize| {
            f64::min(
                (estimate.column(from) - truth.column(k)).norm_squared(),
                (estimate.column(from) + truth.column(k)).norm_squared(),
            )
        };
        let orders = (0..256)
            .map(|at| [0, 2, 4, 6].map(|shift| at >> shift & 3))
            .filter(|order| (0..4).all(|k| order.contains(&k)));
        let least = orders
            .map(|order| (0..4).map(|k| error(k, order[k])).sum::<f64>())
            .fold(f64::INFINITY, f64::min);
        assert_close(
            &[metrics::recovery(&estimate, &truth).unwrap().mse],
            &[least / 24.0],
            1e-12,
        );
    }
}
