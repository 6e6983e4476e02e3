//! Adaptive tests.

use sparse_mirt::Parameters;
use sparse_mirt::adaptive::{
    AOptimal, AdaptiveTest, FixedLength, Precision, Quota, Session, Simulator, Step, StopReason,
    TestBuilder,
};
use sparse_mirt::models::M2pl;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::simulate::{Design, ItemOrder, Simulated};

use crate::common::*;

fn data(persons: usize) -> Simulated {
    Design::block(persons, 2)
        .items_per_trait(60, 15)
        .categories(3)
        .simulate(1)
        .unwrap()
}

pub fn finish(mut session: Session, answer: impl Fn(usize) -> i32) -> Session {
    while let Step::Ask(item) = session.step() {
        session.answer(item, answer(item)).unwrap();
    }
    session
}

pub fn items(session: &Session) -> Vec<usize> {
    session.history().iter().map(|&(item, _)| item).collect()
}

#[test]
fn sequences_match_mirtcat() {
    let case = reference("adaptive");
    for run in case["runs"].as_array().unwrap() {
        let builder = AdaptiveTest::builder(&stored_parameters(&case))
            .stopping(FixedLength(10))
            .first_item(30);
        let test = if run["criterion"] == "A" {
            builder.selection(AOptimal)
        } else {
            builder
        }
        .build()
        .unwrap();
        let answers = &lists(&case["responses"])[numbers(&run["respondent"])[0] as usize - 1];
        let session = finish(test.start(0), |item| answers[item] as i32);
        assert_eq!(
            items(&session)
                .iter()
                .map(|&item| item as f64 + 1.0)
                .collect::<Vec<_>>(),
            numbers(&run["sequence"])
        );
        assert_close(&session.score().estimate, &numbers(&run["map"]), 1e-4);
        assert_close(
            &session.score().standard_errors(),
            &numbers(&run["map_se"]),
            1e-3,
        );
        assert_eq!(session.step(), Step::Stop(StopReason::Length));
    }
}

#[test]
fn a_session_is_rebuilt_exactly_at_every_point_and_on_any_thread() {
    let test = AdaptiveTest::builder(&data(1).parameters)
        .stopping(FixedLength(15))
        .random_among(4)
        .new_items(["x", "y", "z"], 2)
        .max_skips(usize::MAX)
        .build()
        .unwrap();
    let mut session = test.start(9);
    while let Step::Ask(item) = session.step() {
        if item % 5 == 0 {
            session.skip(item)
        } else {
            session.answer(item, item as i32 % 3)
        }
        .unwrap();
        let rebuilt = std::thread::scope(|scope| {
            scope
                .spawn(|| test.resume(9, session.history().to_vec()).unwrap())
                .join()
                .unwrap()
        });
        assert_eq!(
            (rebuilt.step(), rebuilt.score()),
            (session.step(), session.score())
        );
    }
    assert_eq!(session.length(), 15);
}

#[test]
fn wrong_answers_are_refused_and_change_nothing() {
    let test = AdaptiveTest::builder(&data(1).parameters)
        .stopping(FixedLength(2))
        .first_item(4)
        .build()
        .unwrap();
    let mut session = test.start(0);
    assert_refused!(session.answer(4, 9), UnknownCode, "item5");
    assert_refused!(session.answer(5, 1), UnexpectedAnswer, "item6");
    session.answer(4, 1).unwrap();
    assert_refused!(session.answer(4, 1), UnexpectedAnswer);
    assert_eq!(session.history(), [(4, Some(1))]);
    assert_refused!(finish(session, |_| 0).skip(0), UnexpectedAnswer, "ended");
    assert_refused!(
        test.resume(0, [(4, Some(0)), (4, None)]),
        UnexpectedAnswer,
        "before"
    );
    assert_refused!(test.resume(0, [(500, Some(0))]), UnexpectedAnswer, "500");
}

#[test]
fn untouched_traits_keep_their_prior_and_the_test_goes_on() {
    let bank = Design::block(1, 7)
        .items_per_trait(4, 0)
        .correlation(0.0)
        .order(ItemOrder::ByTrait)
        .simulate(1)
        .unwrap()
        .parameters;
    let test = AdaptiveTest::builder(&bank)
        .stopping(Precision::new(0.95, 20))
        .first_item(0)
        .build()
        .unwrap();
    let session = test.resume(0, [(0, Some(1))]).unwrap();
    assert!(
        session.score().standard_errors()[0] < 0.95
            && matches!(session.step(), Step::Ask(item) if item >= 4)
    );
    assert_eq!(session.score().standard_errors()[1..], [1.0; 6]);
}

#[test]
fn the_pool_runs_out_skips_are_not_repeated_and_ties_go_to_the_first() {
    let bank =
        Parameters::new(M2pl, DMatrix::from_element(19, 1, 1.0), vec![vec![0.0]; 19]).unwrap();
    let mut session = AdaptiveTest::builder(&bank).build().unwrap().start(0);
    session.skip(0).unwrap();
    let session = finish(session, |_| 1);
    assert_eq!(
        (items(&session), session.length(), session.step()),
        ((0..19).collect(), 18, Step::Stop(StopReason::PoolExhausted))
    );
    assert!(session.score().estimate[0] > 1.0);
}

#[test]
fn the_precision_rule_stops_at_its_threshold_or_its_cap() {
    let data = data(1000);
    let test = AdaptiveTest::builder(&data.parameters)
        .stopping(Precision::new(0.35, 30))
        .build()
        .unwrap();
    let simulation = Simulator::new(&test).run(&data.traits, 1).unwrap();
    let capped: Vec<usize> = (0..1000)
        .filter(|&person| simulation.stop_reasons[person] == StopReason::Length)
        .collect();
    assert!(
        !capped.is_empty()
            && capped.len() < 500
            && capped
                .iter()
                .all(|&person| simulation.lengths[person] == 30)
    );
    assert_close(&[simulation.rmse()], &[0.35], 0.025);
    assert_close(
        &[simulation.exposure.iter().sum()],
        &[simulation.mean_length()],
        1e-9,
    );
    assert!(on_threads(3, || Simulator::new(&test).run(&data.traits, 1).unwrap()) == simulation);
}

#[test]
fn exposure_is_controlled() {
    let data = data(4000);
    let most = |configure: fn(TestBuilder) -> TestBuilder| {
        let test = configure(AdaptiveTest::builder(&data.parameters).stopping(FixedLength(12)))
            .build()
            .unwrap();
        Simulator::new(&test)
            .run(&data.traits, 77)
            .unwrap()
            .max_exposure()
    };
    assert_eq!(most(|test| test), 1.0);
    assert!(most(|test| test.random_among(15)) < 0.6);
    // The chance is the rate itself, and 4,000 tests show it with a standard error of 0.007.
    assert_close(&[most(|test| test.max_exposure(0.25))], &[0.25], 0.02);
    assert_refused!(
        AdaptiveTest::builder(&data.parameters)
            .stopping(FixedLength(60))
            .max_exposure(0.2)
            .build(),
        InvalidOption,
        "exposure"
    );
}

#[test]
fn quotas_are_met_under_either_stopping_rule() {
    let data = data(50);
    let builder = AdaptiveTest::builder(&data.parameters)
        .quota(Quota::new(0..10, 6..=8))
        .quota(Quota::new(10..100, 0..=3));
    for test in [
        builder.clone().stopping(FixedLength(12)),
        builder.clone().stopping(Precision::new(0.7, 40)),
    ] {
        let log = Simulator::new(&test.build().unwrap())
            .run(&data.traits, 1)
            .unwrap()
            .responses;
        let count = |person, area: std::ops::Range<usize>| {
            log.answers(person)
                .filter(|(item, _)| area.contains(item))
                .count()
        };
        assert!(
            (0..50).all(
                |person| (6..=8).contains(&count(person, 0..10)) && count(person, 10..100) <= 3
            )
        );
    }
    assert_refused!(
        builder.stopping(FixedLength(5)).build(),
        ClashingRules,
        "a length of 5; quota 1, with 6 to 8 of its 10 items"
    );
}

#[test]
fn seeded_items_change_neither_the_score_nor_the_other_items() {
    let plain = AdaptiveTest::builder(&data(1).parameters)
        .stopping(Precision::new(0.45, 50))
        .random_among(3);
    let seeded = plain.clone().new_items(["x", "y", "z"], 2).build().unwrap();
    for seed in 0..20 {
        let [without, with] = [&plain.clone().build().unwrap(), &seeded]
            .map(|test| finish(test.start(seed), |item| item as i32 % 3));
        let (old, new): (Vec<usize>, Vec<usize>) =
            items(&with).into_iter().partition(|&item| item < 120);
        assert_eq!(
            (with.score(), old, new.len()),
            (without.score(), items(&without), 2)
        );
    }
}

#[test]
fn a_record_survives_changes_to_the_bank_or_is_refused() {
    let bank = data(1).parameters;
    let test_on = |bank: &Parameters| {
        AdaptiveTest::builder(bank)
            .random_among(3)
            .new_items(["x", "y"], 1)
            .build()
            .unwrap()
    };
    let mut session = test_on(&bank).start(u64::MAX - 1);
    while let (Step::Ask(item), 0..8) = (session.step(), session.length()) {
        session.answer(item, item as i32 % 3).unwrap();
    }
    let record = serde_json::from_str(&serde_json::to_string(&session.record()).unwrap()).unwrap();
    let without = |retired: usize| {
        let kept = bank
            .items()
            .iter()
            .enumerate()
            .filter(|(item, _)| *item != retired);
        test_on(
            &bank
                .select_items(kept.map(|(_, item)| item.name()))
                .unwrap(),
        )
    };
    let unused = without(
        (0..)
            .find(|item| !items(&session).contains(item) && session.step() != Step::Ask(*item))
            .unwrap(),
    );
    let restored = unused.restore(&record).unwrap();
    assert_eq!(
        (restored.score(), restored.record()),
        (session.score(), session.record())
    );
    assert_refused!(
        unused.resume(u64::MAX - 1, session.history().to_vec()),
        ChangedTest,
        "Record"
    );

    let answered = items(&session)[0];
    assert_refused!(
        without(answered).restore(&record),
        ChangedTest,
        bank.items()[answered].name()
    );
    let recalibrated = Parameters::new(
        sparse_mirt::models::Mgrm,
        bank.loadings() * 1.01,
        bank.intercepts().to_vec(),
    );
    let recalibrated = recalibrated
        .unwrap()
        .with_covariance(bank.covariance().clone())
        .unwrap();
    assert_refused!(
        test_on(&recalibrated).restore(&record),
        ChangedTest,
        "score"
    );
}

#[test]
fn a_seed_picks_the_same_new_items_in_every_release() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let test = AdaptiveTest::builder(&data(1).parameters)
        .stopping(FixedLength(6))
        .new_items(names, 2)
        .build()
        .unwrap();
    let record = finish(test.start(5), |_| 0).record();
    let given = record.answers.iter().map(|(name, _)| name.as_str());
    let mut seeded: Vec<&str> = given.filter(|name| names.contains(name)).collect();
    seeded.sort_unstable();
    assert_eq!(seeded, ["a", "d"]);
}
