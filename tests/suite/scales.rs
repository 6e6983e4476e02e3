//! Sum scores and their reliability, against large simulated samples and R psych.

use sparse_mirt::data::{CsvReader, Key, Sign};
use sparse_mirt::models::{Gpcm, Mgrm};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::scales::Scales;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Fit, Responses, confirm, explore};

use crate::common::*;

const LARGE: usize = 60_000;

/// Each scale's sums, for persons with these traits.
fn sums(fit: &Fit, traits: &DMatrix<f64>, seed: u64) -> Vec<Vec<f64>> {
    let responses = simulate::responses(fit.parameters(), traits, seed).unwrap();
    let all = Scales::of(fit).sum_scores(&responses).unwrap();
    all.into_iter()
        .map(|sums| sums.into_iter().map(|sum| sum.unwrap() as f64).collect())
        .collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn covariance(x: &[f64], y: &[f64]) -> f64 {
    let products: Vec<f64> = x.iter().zip(y).map(|(x, y)| x * y).collect();
    mean(&products) - mean(x) * mean(y)
}

fn correlation(x: &[f64], y: &[f64]) -> f64 {
    covariance(x, y) / (covariance(x, x) * covariance(y, y)).sqrt()
}

/// Omega is the correlation of two sittings by the same persons.
fn assert_omega_is_the_retest_correlation(fit: &Fit) {
    let traits = simulate::traits(fit.parameters(), LARGE, 1).unwrap();
    let (first, second) = (sums(fit, &traits, 2), sums(fit, &traits, 3));
    for (at, scale) in Scales::of(fit).iter().enumerate() {
        assert_close(
            &[scale.omega().unwrap()],
            &[correlation(&first[at], &second[at])],
            0.01,
        );
    }
}

#[test]
fn omega_is_the_reliability_of_the_sum() {
    let design = Design::block(800, 3).items_per_trait(5, 2).reversed(0.3);
    let binary = design.clone().intercepts(-3.0..0.0).simulate(1).unwrap();
    assert_omega_is_the_retest_correlation(&explore(&binary.responses, 3).unwrap());
    let graded = design.categories(5).simulate(2).unwrap();
    let credit = Estimator::confirming(Gpcm, true_pattern(&graded))
        .fit(&graded.responses)
        .unwrap();
    assert_omega_is_the_retest_correlation(&credit);
}

#[test]
fn omega_hierarchical_is_what_survives_new_specific_traits() {
    let design = Design::block(1500, 3)
        .items_per_trait(5, 0)
        .correlation(0.6)
        .categories(3);
    let data = design.reversed(0.3).simulate(1).unwrap();
    let key = true_key(&data);
    let fit = confirm(&data.responses, &key.bifactor_pattern().unwrap())
        .unwrap()
        .with_key(&key)
        .unwrap();
    assert_eq!(
        fit.parameters().trait_names(),
        ["General", "S0", "S1", "S2"]
    );

    let traits = simulate::traits(fit.parameters(), LARGE, 1).unwrap();
    let mut others = simulate::traits(fit.parameters(), LARGE, 2).unwrap();
    others.set_column(0, &traits.column(0));
    let (first, second) = (sums(&fit, &traits, 3), sums(&fit, &others, 4));
    let scales = Scales::of(&fit);
    assert_eq!(scales.iter().len(), 4);
    for (at, scale) in scales.iter().enumerate() {
        let found = scale.bifactor().unwrap().omega_hierarchical;
        assert_close(&[found], &[correlation(&first[at], &second[at])], 0.01);
    }
    let squares = fit
        .parameters()
        .standardised_loadings()
        .map(|loading| loading * loading);
    let whole = scales.of_trait(0).unwrap().bifactor().unwrap();
    assert_close(
        &[whole.explained_common_variance],
        &[squares.column(0).sum() / squares.sum()],
        1e-9,
    );
}

#[test]
fn a_sum_converts_to_the_mean_trait_of_those_who_have_it() {
    let design = Design::block(800, 3)
        .items_per_trait(5, 2)
        .categories(3)
        .reversed(0.3);
    let responses = changed(&design.simulate(1).unwrap().responses, |_, _, code| {
        code.map(|code| code + 1)
    });
    let fit = explore(&responses, 3).unwrap();
    let traits = simulate::traits(fit.parameters(), LARGE, 1).unwrap();
    for (scale, sums) in Scales::of(&fit).iter().zip(sums(&fit, &traits, 2)) {
        let rows = scale.conversion().unwrap();
        assert_eq!(
            (rows[0].sum, rows.len()),
            (scale.items().len() as i64, 2 * scale.items().len() + 1)
        );
        for row in rows {
            let persons = (0..LARGE).filter(|&person| sums[person] == row.sum as f64);
            let own: Vec<f64> = persons
                .map(|person| traits[(person, scale.main_trait())])
                .collect();
            assert_close(&[row.share], &[own.len() as f64 / LARGE as f64], 0.005);
            assert_close(
                &[row.estimate, row.standard_error],
                &[mean(&own), covariance(&own, &own).sqrt()],
                0.04,
            );
        }
    }
}

#[test]
fn alpha_and_sums_are_those_of_the_turned_codes() {
    let data = Design::block(300, 1)
        .items_per_trait(6, 0)
        .categories(5)
        .reversed(0.5)
        .simulate(4)
        .unwrap();
    // Nobody gives the top code to any reversed item, which is still turned on the whole scale.
    let is_reversed = |item: usize| data.parameters.loadings()[item] < 0.0;
    let responses = changed(&data.responses, |_, item, code| {
        code.map(|code| 1 + code.min(4 - i32::from(is_reversed(item))))
    });
    let scales = Scales::of(
        &explore(&responses, 1)
            .unwrap()
            .with_key(&true_key(&data))
            .unwrap(),
    );

    let score = |person: usize, item: usize| {
        let code = f64::from(responses.code(person, item).unwrap());
        if is_reversed(item) { 6.0 - code } else { code }
    };
    let columns: Vec<Vec<f64>> = (0..6)
        .map(|item| (0..300).map(|person| score(person, item)).collect())
        .collect();
    let totals: Vec<f64> = (0..300)
        .map(|person| columns.iter().map(|column| column[person]).sum())
        .collect();
    let found: Vec<f64> = scales.sum_scores(&responses).unwrap()[0]
        .iter()
        .map(|sum| sum.unwrap() as f64)
        .collect();
    assert_eq!(found, totals);

    let variances: f64 = columns
        .iter()
        .map(|column| covariance(column, column))
        .sum();
    let rest: Vec<f64> = totals
        .iter()
        .zip(&columns[2])
        .map(|(total, own)| total - own)
        .collect();
    let consistency = &scales.consistency(&responses).unwrap()[0];
    assert_close(
        &[
            consistency.alpha.unwrap(),
            consistency.item_total[2].unwrap(),
        ],
        &[
            1.2 * (1.0 - variances / covariance(&totals, &totals)),
            correlation(&columns[2], &rest),
        ],
        1e-12,
    );

    let booklets = changed(&responses, |person, item, code| {
        code.filter(|_| item != person % 2)
    });
    assert_eq!(scales.consistency(&booklets).unwrap()[0].alpha, None);
    assert!(
        scales.sum_scores(&booklets).unwrap()[0]
            .iter()
            .all(Option::is_none)
    );
}

fn keyed_responses(test: &str) -> Responses {
    let path =
        |name: String| Some(data_path(&name)).filter(|path| std::path::Path::new(path).exists());
    let path = path(format!("keyed/{test}.csv"))
        .or(path(format!("{test}.csv")))
        .unwrap();
    CsvReader::new().read(path).unwrap()
}

#[test]
#[ignore = "needs the real data"]
fn alpha_is_that_of_r_psych_on_thirteen_tests() {
    for (test, scales) in reference("psych_alpha")["tests"].as_object().unwrap() {
        let responses = keyed_responses(test);
        for (name, case) in scales.as_object().unwrap() {
            let sign = |sign: f64| {
                if sign < 0.0 {
                    Sign::Reversed
                } else {
                    Sign::Positive
                }
            };
            let items = texts(&case["items"]);
            let signed = items.iter().zip(numbers(&case["signs"]));
            let key =
                Key::with_signs(signed.map(|(&item, value)| (item, name, sign(value)))).unwrap();
            let own = responses.select_items(&items).unwrap().trust_codes();
            let fit = Estimator::new(Mgrm, 1).fit(&own).unwrap();

            // Without the key, the fit turns the items.
            for fit in [fit.clone(), fit.with_key(&key).unwrap()] {
                let found = Scales::of(&fit).consistency(&own).unwrap().remove(0);
                let all = [vec![found.alpha], found.item_total, found.alpha_if_dropped].concat();
                let expected =
                    ["alpha", "item_total", "alpha_if_dropped"].map(|key| numbers(&case[key]));
                assert_close(
                    &all.into_iter().flatten().collect::<Vec<_>>(),
                    &expected.concat(),
                    1e-6,
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn omega_holds_for_fits_to_real_tests() {
    for (test, traits) in [("bfi", 5), ("hsq", 4), ("gcbs", 3), ("ability", 2)] {
        assert_omega_is_the_retest_correlation(&explore(&keyed_responses(test), traits).unwrap());
    }
}
