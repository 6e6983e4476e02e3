//! The patterns of new items.

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Simulator};
use sparse_mirt::models::{M2pl, Mgrm};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::replenishment::{ItemStatus, Replenisher, Replenishment, Search};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Parameters, Responses, metrics, selection::WeightedBic};

use crate::common::*;

fn loadings(found: &Replenishment) -> DMatrix<f64> {
    let rows: Vec<Vec<f64>> =
        found.items.iter().map(|item| item.best.clone().unwrap().fit.loadings).collect();
    DMatrix::from_row_slice(rows.len(), rows[0].len(), &rows.concat())
}

#[test]
fn items_seeded_into_tests_are_recognised_and_join_the_bank() {
    let data =
        Design::block(2400, 3).items_per_trait(70, 25).categories(4).correlation(0.5).simulate(1).unwrap();
    let names: Vec<&str> = data.parameters.items().iter().map(|item| item.name()).collect();
    let bank = data.parameters.select_items(&names[..180]).unwrap();
    let test = AdaptiveTest::builder(&bank)
        .stopping(FixedLength(40))
        .new_items(names[180..].to_vec(), 10)
        .build()
        .unwrap();
    let log = Simulator::new(&test).new_items(&data.parameters).run(&data.traits, 1).unwrap().responses;
    let paper = Replenisher::new(Mgrm).search(Search::Path);
    for replenisher in [Replenisher::new(Mgrm), paper.clone(), paper.criterion(WeightedBic)] {
        let found = replenisher.run_on_bank(&bank, &log).unwrap();
        assert!(
            found
                .items
                .iter()
                .all(|item| item.runner_up.as_ref().unwrap().criterion
                    >= item.best.as_ref().unwrap().criterion)
        );
        let larger = found.add_to(&bank).unwrap();
        let recovery = metrics::compare(
            &larger.loadings().rows(180, 30).into(),
            &data.parameters.loadings().rows(180, 30).into(),
        )
        .unwrap();
        assert!(
            recovery.cer > 0.96 && recovery.ame < 0.07 && larger.items() == data.parameters.items(),
            "{recovery:?}"
        );
    }
}

#[test]
fn the_default_keeps_small_loadings_that_weighted_bic_drops() {
    let truth = Parameters::new(
        Mgrm,
        DMatrix::from_fn(300, 3, |_, k| [1.1, 0.3, 0.0][k]),
        vec![vec![1.5, 0.0, -1.5]; 300],
    )
    .unwrap();
    let traits = simulate::traits(&truth, 800, 1).unwrap();
    let responses = simulate::responses(&truth, &traits, 1).unwrap();
    let kept = |replenisher: Replenisher| {
        loadings(&replenisher.run(&traits, &responses).unwrap()).map(|a| f64::from(a != 0.0)).row_mean()
    };
    let (default, weighted) =
        (kept(Replenisher::new(Mgrm)), kept(Replenisher::new(Mgrm).criterion(WeightedBic)));
    assert!(default[1] >= 0.85 && default[2] < 0.04 && weighted[1] < 0.4, "{default} {weighted}");
}

#[test]
fn with_many_traits_path_and_moves_find_the_best_pattern() {
    let data = Design::block(600, 8).items_per_trait(2, 2).correlation(0.6).simulate(1).unwrap();
    let [moves, all] = [Search::Auto, Search::Exhaustive].map(|search| {
        loadings(&Replenisher::new(M2pl).search(search).run(&data.traits, &data.responses).unwrap())
    });
    assert_eq!(moves, all);
}

#[test]
fn negative_loadings_count_unless_they_are_ruled_out() {
    let truth = Parameters::new(M2pl, DMatrix::from_row_slice(1, 2, &[1.0, -1.0]), vec![vec![0.0]]).unwrap();
    let traits = simulate::traits(&truth, 800, 1).unwrap();
    let responses = simulate::responses(&truth, &traits, 1).unwrap();
    for search in [Search::Auto, Search::Path] {
        let second = |positive| {
            loadings(
                &Replenisher::new(M2pl)
                    .search(search)
                    .non_negative(positive)
                    .run(&traits, &responses)
                    .unwrap(),
            )[1]
        };
        assert!(second(false) < -0.7 && second(true) == 0.0);
    }
}

#[test]
fn each_bad_item_gets_a_status_and_sinks_no_other() {
    let data = Design::block(400, 2).simulate(1).unwrap();
    let row = |person: usize| {
        let (good, theta) = (data.responses.code(person, 0), data.traits[(person, 0)]);
        let bit = |set: bool| Some(i32::from(set));
        [
            good,
            Some(0),
            None,
            bit(person < 2),
            bit(theta > 0.2),
            bit(person.is_multiple_of(2)),
            if person == 5 { Some(99) } else { good },
            Some(person as i32 % 3),
        ]
    };
    let found =
        Replenisher::new(M2pl).run(&data.traits, &Responses::from_rows((0..400).map(row)).unwrap()).unwrap();
    use ItemStatus::*;
    let statuses: Vec<ItemStatus> = found.items.iter().map(|item| item.status).collect();
    assert_eq!(
        statuses,
        [Calibrated, Constant, Constant, TooFewAnswers, Separated, NoTrait, StrayCode(99), TooManyCategories]
    );
    assert_eq!(found.add_to(&data.parameters.select_items(["item9"]).unwrap()).unwrap().n_items(), 2);
    assert!(!found.to_string().contains("NaN"));
    assert_refused!(Replenisher::new(M2pl).run(&data.traits.rows(0, 9).into(), &data.responses), Shape);
    assert_refused!(
        Replenisher::new(M2pl).run(&(&data.traits * f64::NAN), &data.responses),
        InvalidOption,
        "finite"
    );
}
