//! The number of traits, its second opinions, and broad and narrow levels.

use sparse_mirt::models::{M2pl, Mgrm};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::selection::Bic;
use sparse_mirt::simulate::{self, Design, Gaps};
use sparse_mirt::{
    Estimator, Note, Parameters, Responses, compare_traits, explore, metrics, report::Report,
};

use crate::common::*;

#[test]
fn the_number_of_traits_is_found_and_noise_has_none() {
    let noise = Design::block(800, 2)
        .items_per_trait(8, 0)
        .main_loadings(0.0..0.0);
    for (design, traits) in [
        (Design::prenet(1000), 3),
        (Design::block(2000, 5), 5),
        (Design::block(1000, 1).categories(4), 1),
        (noise.clone(), 0),
    ] {
        for seed in 0..3 {
            let table = compare_traits(&design.simulate(seed).unwrap().responses).unwrap();
            assert_eq!(
                (
                    table.best(),
                    table.rows.len(),
                    table.notes.contains(&Note::NoStructure)
                ),
                (traits, traits + 3, traits == 0),
                "{table}"
            );
        }
    }
    assert!(
        explore(&noise.simulate(1).unwrap().responses, 2)
            .unwrap()
            .notes()
            .contains(&Note::NoStructure)
    );
    let short = Estimator::new(M2pl, 1)
        .compare_traits(
            &Design::block(1000, 3).simulate(1).unwrap().responses,
            1..=2,
        )
        .unwrap();
    assert_eq!((short.best(), short.notes), (2, vec![Note::GridEdge]));
}

#[test]
fn a_short_scale_with_many_repeated_rows_has_the_right_number_of_traits() {
    let responses = Design::block(20_000, 3)
        .items_per_trait(3, 0)
        .simulate(1)
        .unwrap()
        .responses;
    for seed in 0..4 {
        assert_eq!(
            Estimator::new(M2pl, 1)
                .seed(seed)
                .compare_traits(&responses, ..)
                .unwrap()
                .best(),
            3
        );
    }
}

#[test]
fn thin_data_and_many_items_get_neither_too_few_traits_nor_too_many() {
    for (design, traits) in [
        (Design::block(500, 5).correlation(0.65), 5),
        (Design::block(5000, 5).gaps(Gaps::AnyTwoBlocks(10)), 5),
        (
            Design::block(2000, 6).items_per_trait(2, 0).categories(5),
            6,
        ),
        (Design::block(150, 3).items_per_trait(150, 0), 3),
    ] {
        let table = compare_traits(&design.simulate(1).unwrap().responses).unwrap();
        assert_eq!(table.best(), traits, "{table}");
    }
}

#[test]
fn under_model_error_the_number_does_not_grow_with_the_persons_but_bic_s_does() {
    let all = Design::rough(20_000, 3)
        .categories(5)
        .simulate(1)
        .unwrap()
        .responses;
    for persons in [1000, 5000, 20_000] {
        assert_eq!(
            compare_traits(&all.select_persons(0..persons).unwrap())
                .unwrap()
                .best(),
            3
        );
    }
    let by_bic = Estimator::new(Mgrm, 1)
        .criterion(Bic)
        .compare_traits(&all, 3..=5)
        .unwrap();
    assert_eq!((by_bic.best(), by_bic.levels.len()), (5, 0), "{by_bic}");
}

/// Six traits of four items, in two groups of three that correlate 0.6 within and not between.
fn two_levels() -> Responses {
    let loadings = DMatrix::from_fn(24, 6, |item, k| 2.0 * f64::from(item / 4 == k));
    let correlation = |k: usize, l: usize| {
        if k == l {
            1.0
        } else {
            0.6 * f64::from(k / 3 == l / 3)
        }
    };
    let truth = Parameters::new(Mgrm, loadings, vec![vec![1.5, 0.0, -1.5]; 24])
        .and_then(|truth| truth.with_covariance(DMatrix::from_fn(6, 6, correlation)))
        .and_then(|truth| truth.with_names((0..24).map(|item| format!("<{item}>"))))
        .unwrap();
    simulate::responses(&truth, &simulate::traits(&truth, 600, 1).unwrap(), 1).unwrap()
}

#[test]
fn narrow_traits_group_into_broad_ones() {
    let responses = two_levels();
    let counts = compare_traits(&responses).unwrap();
    let [broad, narrow] = &counts.levels[..] else {
        panic!("{counts}")
    };
    assert_eq!(
        broad.clusters,
        (0..24).map(|item| item / 12).collect::<Vec<_>>()
    );
    assert_eq!(
        narrow.clusters,
        (0..24).map(|item| item / 4).collect::<Vec<_>>()
    );
    assert_eq!(
        (&broad.parents[..], &narrow.parents[..]),
        (&[][..], &[0, 0, 0, 1, 1, 1][..])
    );
    assert!(
        counts
            .to_string()
            .contains("\n    4 of 6: <12>, <13>, <14>, <15>\n"),
        "{counts}"
    );

    let html = Report::new(&explore(&responses, 2).unwrap())
        .trait_counts(&counts)
        .to_html()
        .unwrap();
    assert!(html.contains("4 of 6: &lt;12&gt;") && !html.contains("<12>"));
}

#[test]
fn the_second_opinions_match_slow_ones() {
    let data = Design::block(3000, 3).categories(7).simulate(2).unwrap();
    let counts = compare_traits(&data.responses).unwrap();

    let standardised = data.parameters.standardised_loadings();
    let mut latent = &standardised * data.parameters.correlation() * standardised.transpose();
    latent.fill_diagonal(1.0);
    let mut expected: Vec<f64> = latent.symmetric_eigenvalues().iter().copied().collect();
    expected.sort_by(|a, b| b.total_cmp(a));
    let found: Vec<f64> = counts.rows[1..4]
        .iter()
        .filter_map(|row| row.eigenvalue)
        .collect();
    assert_relative(&found, &expected[..3], 0.08);

    assert!(
        counts.rows[2].rmsea.unwrap() > 0.05 && counts.rows[3].rmsea.unwrap() < 0.01,
        "{counts}"
    );
    let dense = Estimator::new(Mgrm, 3).fit(&data.responses).unwrap();
    let gains = [counts.rows[3].log_likelihood, dense.log_likelihood()]
        .map(|fit| fit - counts.rows[0].log_likelihood);
    assert_relative(&gains[..1], &gains[1..], 0.1);
    assert_eq!(counts.rows[3].n_parameters, dense.n_parameters());
}

#[test]
fn the_eigenvalues_of_chance_are_those_of_independent_items() {
    let noise = Design::block(300, 4)
        .main_loadings(0.0..0.0)
        .items_per_trait(10, 0)
        .categories(5);
    let (mut observed, mut by_chance) = (vec![0.0; 4], vec![0.0; 4]);
    for seed in 0..10 {
        let responses = noise.simulate(seed).unwrap().responses;
        let counts = Estimator::new(Mgrm, 1)
            .compare_traits(&responses, 1..=4)
            .unwrap();
        for (rank, row) in counts.rows.iter().enumerate() {
            observed[rank] += row.eigenvalue.unwrap() / 10.0;
            by_chance[rank] += row.chance_eigenvalue.unwrap() / 10.0;
        }
    }
    assert_close(&by_chance, &observed, 0.05);
    assert!(by_chance[0] > 1.6);
}

#[test]
fn the_adjusted_rand_index_matches_a_count_of_pairs() {
    use rand::RngExt;
    let mut rng = rng(1);
    for _ in 0..50 {
        let [first, second] = [3, 4].map(|groups| {
            (0..20)
                .map(|_| rng.random_range(0..groups))
                .collect::<Vec<u8>>()
        });
        // Pairs that are together in neither, in the second only, in the first only, and in both.
        let mut pairs = [0.0; 4];
        for (a, b) in (0..20).flat_map(|a| (0..a).map(move |b| (a, b))) {
            pairs[2 * usize::from(first[a] == first[b]) + usize::from(second[a] == second[b])] +=
                1.0;
        }
        let [d, c, b, a] = pairs;
        let slow = 2.0 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d));
        assert_close(
            &[metrics::adjusted_rand_index(&first, &second).unwrap()],
            &[slow],
            1e-12,
        );
    }
}

#[test]
fn long_booklets_make_up_no_traits() {
    for seed in 0..2 {
        let design = Design::block(2500, 1)
            .items_per_trait(160, 0)
            .gaps(Gaps::RingOfBlocks(8));
        let table = compare_traits(&design.simulate(seed).unwrap().responses).unwrap();
        assert_eq!(table.best(), 1, "{table}");
    }
}

#[test]
fn a_skipped_section_does_not_make_a_questionnaire_an_adaptive_test() {
    let data = Design::rough(10_000, 3).categories(5).simulate(1).unwrap();
    let skips = |person| data.responses.code(person, 0) < Some(2);
    let gated = changed(&data.responses, |person, item, code| {
        code.filter(|_| item < 12 || !skips(person))
    });
    let table = compare_traits(&gated).unwrap();
    assert_eq!((table.best(), &table.notes[..]), (3, &[][..]), "{table}");
    assert!(cer(&explore(&gated, 3).unwrap(), &data.parameters) > 0.97);
}
