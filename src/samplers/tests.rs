//! The pass and the Gibbs chain, against a plain grid.

use approx::assert_abs_diff_eq;
use nalgebra::DMatrix;

use super::abreast::Abreast;
use super::singly::Singly;
use super::*;
use crate::kernel::at_every_level;
use crate::models::{Gpcm, M3pl, Mgrm, Nominal, Prepared};
use crate::progress::Monitor;
use crate::simulate::{Design, Gaps, Simulated};
use crate::{Parameters, Responses};

/// Binary and graded items, with a cross-loading, a negative loading and correlated traits.
fn problem() -> (Parameters, Responses) {
    let loadings =
        DMatrix::from_row_slice(5, 2, &[1.4, 0.0, 0.0, -1.1, 0.8, 0.9, 2.0, 0.0, 0.0, 1.3]);
    let intercepts = vec![
        vec![0.4],
        vec![-0.7],
        vec![1.5, 0.2, -1.0],
        vec![0.9, -0.3],
        vec![2.0, 1.9, -2.0],
    ];
    let parameters = Parameters::new(Mgrm, loadings, intercepts)
        .unwrap()
        .with_mean(&[0.2, -0.1])
        .unwrap();
    let parameters = parameters
        .with_covariance(DMatrix::from_row_slice(2, 2, &[1.2, 0.5, 0.5, 0.9]))
        .unwrap();
    let rows = [
        [1, 0, 3, 2, 3],
        [0, 1, 0, 0, 0],
        [1, 1, 1, 1, 1],
        [0, -1, 2, -1, 2],
    ];
    (
        parameters,
        Responses::from_rows(rows.map(|row| row.map(|code| (code >= 0).then_some(code)))).unwrap(),
    )
}

fn pass<'a>(parameters: &'a Parameters, points: &'a Points, responses: &'a Responses) -> Pass<'a> {
    Pass {
        parameters,
        points,
        recentre: true,
        responses,
        seed: 1,
        monitor: Monitor::NONE,
    }
}

/// A person's log-likelihood, and their posterior's moments in the order of `Sums::moments`.
fn on_grid(parameters: &Parameters, responses: &Responses, person: usize) -> (f64, [f64; 6]) {
    let (precision, mut sums) = (
        parameters.covariance().clone().try_inverse().unwrap(),
        [0.0; 6],
    );
    for (x, y) in
        (0..81 * 81).map(|at| (f64::from(at % 81 - 40) / 5.0, f64::from(at / 81 - 40) / 5.0))
    {
        let centred = nalgebra::DVector::from_vec(vec![x, y]) - parameters.mean();
        let mut density = (-centred.dot(&(&precision * &centred)) / 2.0).exp()
            * precision.determinant().sqrt()
            / std::f64::consts::TAU
            / 25.0;
        for (item, code) in responses.answers(person) {
            let curves = parameters.intercepts()[item]
                .iter()
                .map(|b| 1.0 / (1.0 + (-parameters.eta(item, &[x, y]) - b).exp()));
            let at_least: Vec<f64> = [1.0].into_iter().chain(curves).chain([0.0]).collect();
            density *= at_least[code as usize] - at_least[code as usize + 1];
        }
        crate::kernel::small::add_scaled(&mut sums, density, &[1.0, x, x * x, y, x * y, y * y]);
    }
    (sums[0].ln(), sums.map(|sum| sum / sums[0]))
}

#[test]
fn a_pass_matches_the_grid_and_its_finite_differences_at_every_simd_level() {
    let (parameters, responses) = problem();
    let total = |item: usize, at: usize, nudge: f64| {
        let (mut moved, mut values) = (parameters.clone(), parameters.item_vector(item));
        values[at] += nudge;
        moved.set_item_vector(item, &values);
        (0..4)
            .map(|person| on_grid(&moved, &responses, person).0)
            .sum::<f64>()
    };
    let gradient = |item: usize| {
        (0..parameters.item_vector(item).len())
            .map(|at| (total(item, at, 1e-6) - total(item, at, -1e-6)) / 2e-6)
            .collect()
    };
    let gradients: Vec<Vec<f64>> = (0..5).map(gradient).collect();
    let moments: Vec<f64> = (0..6)
        .map(|at| {
            (0..4)
                .map(|person| on_grid(&parameters, &responses, person).1[at])
                .sum()
        })
        .collect();
    let grid = Sampler::<Mgrm>::points(&Grid::new(61).range(8.0), 2, 0)
        .unwrap()
        .unwrap();
    for (points, epsilon) in [
        (GaussHermite::new(30).rule(2).unwrap(), 1e-6),
        (grid, 1e-6),
        (Points::quasi_random(2, 1 << 16).unwrap(), 3e-3),
    ] {
        at_every_level(|| {
            let pass = pass(&parameters, &points, &responses);
            let wanted = Wanted {
                loadings: &vec![vec![0, 1]; 5],
                counts: &responses.counts(),
                cell_moments: false,
            };
            let sums = pass.gradients(&mut Centres::new(4, 2), wanted).unwrap();
            let outer = pass.outer_scores(&mut Centres::new(4, 2)).unwrap().1;
            assert_abs_diff_eq!(sums.log_likelihood, total(0, 0, 0.0), epsilon = epsilon);
            assert_abs_diff_eq!(
                &sums.moments.sums[..],
                &moments[..],
                epsilon = 3.0 * epsilon
            );
            for (item, expected) in gradients.iter().enumerate() {
                assert_abs_diff_eq!(&sums.gradients[item][..], &expected[..], epsilon = epsilon);
                assert_abs_diff_eq!(
                    &outer[9 * item + 1..][..2],
                    &expected[..2],
                    epsilon = epsilon
                );
            }
        });
    }
}

/// With one person, the products must be those of the scores themselves. Twenty traits fill several
/// vectors.
#[test]
fn outer_scores_are_the_products_of_the_scores_at_every_simd_level() {
    for traits in [3, 20] {
        let data = Design::block(50, traits)
            .items_per_trait(2, 1)
            .simulate(1)
            .unwrap();
        let one = data
            .responses
            .select_persons([0])
            .unwrap()
            .with_counts([2.0])
            .unwrap();
        let one = one.translated(&data.parameters.catalogue).unwrap();
        let points = Points::quasi_random(traits, 64).unwrap();
        at_every_level(|| {
            let singly = Singly::new(pass(&data.parameters, &points, &one));
            let sums = singly.outer_scores(&mut Centres::new(1, traits)).unwrap().1;
            for item in sums.chunks_exact(sums.len() / one.n_items()) {
                let (scores, products) = item.split_at(traits + 1);
                let expected: Vec<f64> = (0..=traits)
                    .flat_map(|k| (0..=k).map(move |l| scores[k] * scores[l] / 2.0))
                    .collect();
                assert_abs_diff_eq!(products, &expected[..], epsilon = 1e-5);
                assert!(scores.iter().all(|&score| score != 0.0));
            }
        });
    }
}

/// Each formula, with gaps and weights, and persons who do not fill their last lanes.
fn tests_of_each_formula() -> Vec<Simulated> {
    let design = Design::block(37, 3)
        .items_per_trait(4, 2)
        .reversed(0.3)
        .gaps(Gaps::Answers(9));
    let longer = design.clone().categories(4);
    let designs = [
        design.clone(),
        design.model(M3pl),
        longer.clone(),
        longer.clone().model(Gpcm),
        longer.model(Nominal),
    ];
    let simulate = |design: Design| {
        let mut data = design.simulate(1).unwrap();
        let counts: Vec<f64> = (0..37).map(|person| f64::from(1 + person % 3)).collect();
        let weighted = data.responses.with_counts(counts).unwrap();
        data.responses = weighted
            .translated(&data.parameters.catalogue)
            .unwrap()
            .into_owned();
        data.parameters = data.parameters.with_mean(&[0.3, 0.0, -0.2]).unwrap();
        data
    };
    designs.map(simulate).into()
}

/// The two stop a little apart on their way to a centre, so they agree only as far as the points
/// are exact.
#[test]
fn persons_abreast_give_the_sums_of_persons_taken_singly_at_every_simd_level() {
    const EPSILON: f64 = 0.02;
    let points = Points::quasi_random(3, 1 << 13).unwrap();
    let centres = || Centres::new(37, 3);
    for data in tests_of_each_formula() {
        let pass = pass(&data.parameters, &points, &data.responses);
        let wanted = Wanted {
            loadings: &vec![vec![0, 1, 2]; 12],
            counts: &data.responses.counts(),
            cell_moments: true,
        };
        let singly = Singly::new(pass);
        let expected = singly.gradients(&mut centres(), wanted).unwrap();
        let expected_outer = singly.outer_scores(&mut centres()).unwrap().1;
        let expected_value = singly.log_likelihood(&mut centres()).unwrap().value;
        at_every_level(|| {
            let (abreast, mut remembered) = (Abreast::new(pass).unwrap(), centres());
            let sums = abreast.gradients(&mut remembered, wanted).unwrap().unwrap();
            let outer = abreast.outer_scores(&mut remembered).unwrap().1;
            let value = abreast.log_likelihood(&mut remembered).unwrap().value;
            for (found, expected) in [
                (
                    &[sums.log_likelihood, value][..],
                    &[expected.log_likelihood, expected_value][..],
                ),
                (&sums.gradients.concat(), &expected.gradients.concat()),
                (&sums.moments.sums, &expected.moments.sums),
                (&sums.cell_moments, &expected.cell_moments),
                (&outer, &expected_outer),
            ] {
                assert_abs_diff_eq!(found, expected, epsilon = EPSILON);
            }
        });
    }
}

#[test]
fn a_tabulated_grid_gives_the_sums_of_persons_taken_singly() {
    let points = Sampler::<Mgrm>::points(&Grid::new(9), 3, 0)
        .unwrap()
        .unwrap();
    for data in tests_of_each_formula() {
        let wanted = Wanted {
            loadings: &vec![vec![0, 1, 2]; 12],
            counts: &data.responses.counts(),
            cell_moments: true,
        };
        let singly = Singly::new(pass(&data.parameters, &points, &data.responses));
        let expected = singly.gradients(&mut Centres::new(37, 3), wanted).unwrap();
        let grid = FixedGrid::new(&points, &data.parameters, &data.responses).unwrap();
        let sums = grid
            .gradients(wanted.loadings, Monitor::NONE)
            .unwrap()
            .unwrap();
        for (found, expected) in [
            (&[sums.log_likelihood][..], &[expected.log_likelihood][..]),
            (&sums.gradients.concat(), &expected.gradients.concat()),
            (&sums.cell_moments, &expected.cell_moments),
        ] {
            assert_abs_diff_eq!(found, expected, epsilon = 1e-8);
        }
    }
}

/// The tilts lie on an envelope's own, just below the next one's, and past the last.
#[test]
fn a_batch_has_the_laplace_transform_of_the_polya_gamma_law() {
    const DRAWS: usize = 200_000;
    let (mut batch, mut rng) = (polya_gamma::Batch::default(), crate::kernel::stream(1, 0));
    for tilt in [0.0, -1.24, 5.49, 11.99, 30.0] {
        let draws = batch.draw(&vec![tilt; DRAWS], &mut rng);
        let half = f64::from(tilt) / 2.0;
        for rate in [2.0, 10.0, 50.0] {
            let transform = |rate: f64| half.cosh() / (half * half + rate / 2.0).sqrt().cosh();
            let error = ((transform(2.0 * rate) - transform(rate).powi(2)) / DRAWS as f64).sqrt();
            let mean = draws.iter().map(|x| (-rate * x).exp()).sum::<f64>() / DRAWS as f64;
            assert_abs_diff_eq!(mean, transform(rate), epsilon = 4.0 * error);
        }
    }
}

#[test]
fn gibbs_draws_have_the_posterior_moments_for_binary_and_graded_items() {
    let (parameters, responses) = problem();
    for names in [
        &["item1", "item2"][..],
        &["item1", "item2", "item3", "item4", "item5"],
    ] {
        let (parameters, responses) = (
            parameters.select_items(names).unwrap(),
            responses.select_items(names).unwrap(),
        );
        let (model, mut chain, mut sums) = (
            Prepared::new(&parameters),
            super::Draws::new(4, 2, 1),
            [[0.0; 6]; 4],
        );
        for _ in 0..200_000 {
            chain
                .sweep(
                    &super::Gibbs::default(),
                    &model,
                    &responses,
                    crate::progress::Monitor::NONE,
                )
                .unwrap();
            for (sums, &[x, y]) in sums.iter_mut().zip(chain.traits.as_chunks::<2>().0) {
                crate::kernel::small::add_scaled(sums, 5e-6, &[1.0, x, x * x, y, x * y, y * y]);
            }
        }
        (0..4).for_each(|person| {
            assert_abs_diff_eq!(
                &sums[person][..],
                &on_grid(&parameters, &responses, person).1[..],
                epsilon = 0.025
            )
        });
    }
}
