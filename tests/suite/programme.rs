//! Adaptive tests as a programme runs them: skips, persons, decisions, saved rules and drift.

use sparse_mirt::adaptive::{
    AOptimal, AdaptiveTest, Composite, CompositePrecision, Decision, FixedLength, Passage, Person,
    Precision, Quota, Record, Selection, Session, Simulator, Situation, SkipScoring, Step,
    StopReason, TestBuilder,
};
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::{Gpcm, M3pl, Mgrm};
use sparse_mirt::nalgebra::{DMatrix, DVector};
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Parameters, Responses};

use crate::adaptive::{finish, items};
use crate::common::*;

fn bank() -> Parameters {
    let design = Design::block(1, 2).items_per_trait(60, 15);
    design.categories(3).simulate(1).unwrap().parameters
}

fn of_length(length: usize) -> TestBuilder {
    AdaptiveTest::builder(&bank()).stopping(FixedLength(length))
}

fn names(bank: &Parameters, items: impl IntoIterator<Item = usize>) -> Vec<&str> {
    let name = |item: usize| bank.items()[item].name();
    items.into_iter().map(name).collect()
}

fn skip_all(mut session: Session) -> Session {
    while let Step::Ask(item) = session.step() {
        session.skip(item).unwrap();
    }
    session
}

fn through_json(record: &Record) -> Record {
    serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap()
}

#[test]
fn skips_are_limited_by_default_and_new_items_do_not_count() {
    let builder = of_length(24).quota(Quota::new(0..20, 2..=4));
    let builder = builder.new_items((0..48).map(|new| format!("new{new}")), 48);
    for (builder, shown) in [(builder.clone(), 6), (builder.max_skips(0), 1)] {
        let test = builder.build().unwrap();
        let session = skip_all(test.start(1));
        let (old, new): (Vec<usize>, Vec<usize>) = items(&session).iter().partition(|&&i| i < 120);
        assert_eq!((old.len(), new.len()), (shown, 2));
        assert_eq!(session.step(), Step::Stop(StopReason::SkipLimit));
        assert_eq!(session.unmet_rules()[0].allowed, 2..=4);
        let restored = test.restore(&session.record()).unwrap();
        assert_eq!(restored.step(), session.step());
    }
}

#[test]
fn a_scored_skip_is_an_answer_in_the_lowest_category() {
    let bank = bank().with_codes(vec![[1, 2, 3]; 120]).unwrap();
    let builder = AdaptiveTest::builder(&bank).stopping(FixedLength(12));
    let builder = builder.quota(Quota::new(0..20, 5..=5));
    let scored = builder.clone().skip_scoring(SkipScoring::Lowest);
    let test = scored.clone().build().unwrap();
    let (skipped, wrong) = (skip_all(test.start(1)), finish(test.start(1), |_| 1));
    assert_eq!(items(&skipped), items(&wrong));
    assert_eq!((skipped.score(), skipped.length()), (wrong.score(), 12));
    assert!(skipped.history().iter().all(|(_, code)| code.is_none()));

    let record = skipped.record();
    assert_eq!(test.restore(&record).unwrap().score(), wrong.score());
    assert_refused!(builder.build().unwrap().restore(&record), ChangedTest);
    let limited = skip_all(scored.max_skips(2).build().unwrap().start(1));
    assert_eq!(limited.step(), Step::Stop(StopReason::SkipLimit));
}

#[test]
fn a_person_s_prior_and_left_out_items_hold_through_a_restart() {
    let (mean, covariance) = ([1.5, -0.5], DMatrix::from_diagonal_element(2, 2, 0.3));
    let rules = |bank: &Parameters| {
        let builder = AdaptiveTest::builder(bank).stopping(FixedLength(10));
        let first = bank.item_index("item1").ok();
        let builder = first.into_iter().fold(builder, TestBuilder::first_item);
        builder.new_items(["x", "y"], 1).build().unwrap()
    };
    let (bank, code) = (bank(), |name: &str| name.len() as i32 % 3);
    let person = Person::new().prior(&mean, &covariance);
    let person = person.leave_out(names(&bank, 0..40)).leave_out(["x"]);
    // The same test, by other means.
    let own_bank = bank.select_items(names(&bank, 40..120)).unwrap();
    let own_bank = own_bank.with_mean(&mean).unwrap();
    let own_bank = own_bank.with_covariance(covariance.clone()).unwrap();
    let own = rules(&own_bank).with_bank(&own_bank).new_items(["y"], 1);
    let (test, own) = (rules(&bank), own.build().unwrap());
    for seed in 0..5 {
        let mut session = test.start_for(&person, seed).unwrap();
        while let Step::Ask(item) = session.step() {
            let code = code(test.item_name(item).unwrap());
            session.answer(item, code).unwrap();
            session = test.restore(&through_json(&session.record())).unwrap();
        }
        let expected = finish(own.start(seed), |item| code(own.item_name(item).unwrap()));
        assert_eq!(session.record().answers, expected.record().answers);
        assert_eq!(session.score(), expected.score());
    }
}

#[test]
fn a_person_who_does_not_suit_the_test_is_refused() {
    let test = of_length(5).build().unwrap();
    let start =
        |mean: &[f64], covariance| test.start_for(&Person::new().prior(mean, &covariance), 1);
    assert_refused!(start(&[0.0], DMatrix::identity(2, 2)), Shape);
    assert_refused!(start(&[0.0; 2], DMatrix::identity(3, 3)), Shape);
    assert_refused!(start(&[0.0; 2], DMatrix::zeros(2, 2)), InvalidParameters);
    let not_a_number = start(&[f64::NAN, 0.0], DMatrix::identity(2, 2));
    assert_refused!(not_a_number, InvalidParameters);
    let misspelt = Person::new().leave_out(["itme1"]);
    assert_refused!(test.start_for(&misspelt, 1), UnknownItem, "itme1");
}

#[test]
fn a_decision_is_as_often_right_as_it_claims_and_is_quick_far_from_the_cut() {
    let (bank, total) = (bank(), Composite::new([0.5, 0.5]));
    let decision = Decision::new(total.clone(), 0.4, 40).at_least(3);
    let builder = AdaptiveTest::builder(&bank).selection(total.clone());
    let test = builder.stopping(decision).build().unwrap();
    let traits = simulate::traits(&bank, 4000, 1).unwrap();
    let simulation = Simulator::new(&test).run(&traits, 1).unwrap();
    let (mut decided, mut wrong) = (0.0, 0.0);
    for (person, &reason) in simulation.stop_reasons.iter().enumerate() {
        if reason == StopReason::Length {
            assert_eq!(simulation.lengths[person], 40);
            continue;
        }
        let is_above = traits.row(person).mean() > 0.4;
        decided += 1.0;
        wrong += f64::from(is_above != (reason == StopReason::Passed));
    }
    assert!(decided > 3000.0 && (0.01..0.05).contains(&(wrong / decided)));
    let groups = simulation.by_ability(&total, &[-0.8, 0.2, 0.6]).unwrap();
    assert!(groups[0].mean_length < 4.0 && groups[2].mean_length > 20.0);
    assert_eq!(simulation.lengths.iter().min(), Some(&3));
}

#[test]
fn a_composite_picks_the_item_that_leaves_it_the_least_variance() {
    let (bank, weights) = (bank(), DVector::from_column_slice(&[0.9, -0.3]));
    let composite = Composite::new(weights.as_slice());
    let builder = AdaptiveTest::builder(&bank).selection(composite.clone());
    let stopping = CompositePrecision::new(composite.clone(), 0.3, 60);
    let mut session = builder.stopping(stopping).build().unwrap().start(1);
    while let Step::Ask(asked) = session.step() {
        assert!(composite.standard_error(session.score()).unwrap() >= 0.3);
        let (given, estimate) = (items(&session), &session.score().estimate);
        let variance_with = |item: usize| {
            let mut precision = bank.covariance().clone().try_inverse().unwrap();
            for &item in given.iter().chain([&item]) {
                precision += bank.item_information(item, estimate).unwrap();
            }
            weights.dot(&(precision.try_inverse().unwrap() * &weights))
        };
        let others = (0..120).filter(|item| !given.contains(item));
        let least = others.map(variance_with).fold(f64::INFINITY, f64::min);
        assert_relative(&[variance_with(asked)], &[least], 1e-6);
        session.answer(asked, asked as i32 % 3).unwrap();
    }
    let variance = weights.dot(&(&session.score().covariance * &weights));
    assert_eq!(session.step(), Step::Stop(StopReason::Precision));
    assert!(variance < 0.09 && session.score().standard_errors()[1] > 0.3);
}

#[test]
fn malformed_composites_and_decisions_are_refused() {
    let aimed = |weights: &[f64]| of_length(5).selection(Composite::new(weights)).build();
    assert_refused!(aimed(&[1.0]), Shape, "weights");
    assert_refused!(aimed(&[0.0, 0.0]), InvalidOption, "weights");
    assert_refused!(aimed(&[1.0, f64::NAN]), InvalidOption, "weights");
    let decided = |decision: Decision| of_length(5).stopping(decision).build();
    let at = |cut| Decision::new(Composite::new([1.0, 0.0]), cut, 20);
    assert_refused!(decided(at(f64::NAN)), InvalidOption, "cut");
    assert_refused!(decided(at(0.0).confidence(95.0)), InvalidOption, "confid");
    assert_refused!(decided(at(0.0).at_least(21)), InvalidOption, "least");
    assert_refused!(decided(Decision::new(Composite::new([1.0]), 0.0, 9)), Shape);
}

#[test]
fn the_codes_of_new_items_are_checked() {
    let builder = of_length(1).new_items(["x"], 1);
    let declared = builder.clone().new_item_codes(["x"], 1..=5);
    for (builder, wrong, right) in [(builder.clone(), 3, 2), (declared, 0, 5)] {
        let mut session = builder.build().unwrap().start(1);
        assert_refused!(session.answer(120, wrong), UnknownCode, "\"x\"");
        assert!(session.history().is_empty());
        session.answer(120, right).unwrap();
    }
    let unknown = builder.clone().new_item_codes(["y"], 0..=1);
    assert_refused!(unknown.build(), InvalidOption, "\"y\"");
    let endless = builder.new_item_codes(["x"], i32::MIN..=i32::MAX);
    assert_refused!(endless.build(), InvalidOption, "codes");
}

/// Never follows an item by one with a lower index, and checks the information that it is given.
#[derive(Debug)]
struct Onwards;

impl Selection for Onwards {
    fn rate(&self, situation: &Situation, merits: &mut [f64]) {
        let last = situation.history.last().map_or(0, |&(item, _)| item);
        for (item, merit) in merits.iter_mut().enumerate() {
            *merit = -(item.abs_diff(last + 2) as f64);
            let bank = situation.bank;
            let exact = bank.item_information(item, situation.estimate).unwrap();
            let exact = exact.trace() / bank.loadings().row(item).norm_squared();
            assert_close(&[situation.information[item]], &[exact], 1e-5);
        }
    }
}

#[test]
fn an_outside_selection_sees_the_history_and_each_model_s_information() {
    let design = Design::block(1, 2).items_per_trait(15, 4);
    let named = |design: Design, model: &str| {
        let names = (0..30).map(|item| format!("{model}{item}"));
        let parameters = design.simulate(1).unwrap().parameters;
        parameters.with_names(names).unwrap()
    };
    let guessing = named(design.clone().model(M3pl), "guessing");
    let credit = named(design.clone().model(Gpcm).categories(4), "credit");
    let graded = named(design.categories(3), "graded");
    let bank = guessing.with_items_of(&credit).unwrap();
    let bank = bank.with_items_of(&graded).unwrap();
    let builder = AdaptiveTest::builder(&bank).stopping(FixedLength(40));
    let test = builder.selection(Onwards).build().unwrap();
    for code in [0, 1] {
        let given = items(&finish(test.start(1), |_| code));
        assert_eq!(given, (2..=80).step_by(2).collect::<Vec<_>>());
    }
    assert_refused!(test.to_json(), InvalidRules, "Onwards");
}

/// The bank with these items easier by this much.
fn eased(bank: &Parameters, items: &[usize], by: f64) -> Parameters {
    let mut intercepts = bank.intercepts().to_vec();
    for &item in items {
        intercepts[item].iter_mut().for_each(|value| *value += by);
    }
    let eased = Parameters::new(Mgrm, bank.loadings().clone(), intercepts).unwrap();
    eased.with_covariance(bank.covariance().clone()).unwrap()
}

#[test]
fn the_simulator_answers_by_the_truth_and_scores_by_the_bank() {
    let (bank, test) = (bank(), of_length(15).build().unwrap());
    let traits = simulate::traits(&bank, 1000, 1).unwrap();
    let simulator = Simulator::new(&test);
    let run = |truth: &Parameters| simulator.clone().truth(truth).run(&traits, 1);
    let reversed = bank.select_items(names(&bank, (0..120).rev())).unwrap();
    assert!(run(&reversed).unwrap() == simulator.run(&traits, 1).unwrap());

    let simulation = run(&eased(&bank, &Vec::from_iter(0..120), 1.0)).unwrap();
    let scorer = Scorer::new(&bank).method(Method::Map);
    let scores = scorer.score(&simulation.responses).unwrap().estimates();
    assert_close(simulation.estimates.as_slice(), scores.as_slice(), 1e-5);
    assert!(simulation.errors.mean() > 0.25);
    let fewer = bank.select_items(names(&bank, 1..120)).unwrap();
    assert_refused!(run(&fewer), UnknownItem, "item1");
}

#[test]
fn figures_by_ability_and_overlap_match_plain_counting() {
    let builder = of_length(1).stopping(Precision::new(0.45, 30));
    let test = builder.random_among(4).build().unwrap();
    let traits = simulate::traits(test.bank(), 80, 1).unwrap();
    let simulation = Simulator::new(&test).run(&traits, 1).unwrap();
    let log = rows(&simulation.responses);
    let has = |person: usize, item: usize| log[person][item].is_some();
    let overlap = |persons: &[usize]| {
        let (mut shared, mut length) = (0, 0);
        for (&a, &b) in persons
            .iter()
            .flat_map(|a| persons.iter().map(move |b| (a, b)))
        {
            shared += (0..120)
                .filter(|&i| a != b && has(a, i) && has(b, i))
                .count();
            length += (0..120).filter(|&i| a != b && has(a, i)).count();
        }
        shared as f64 / length as f64
    };
    let all = overlap(&Vec::from_iter(0..80));
    assert_close(&[simulation.overlap().unwrap()], &[all], 1e-12);

    let second = Composite::new([0.0, 1.0]);
    let groups = simulation.by_ability(&second, &[-9.0, 0.0]).unwrap();
    let able: Vec<usize> = (0..80).filter(|&row| traits[(row, 1)] >= 0.0).collect();
    let mean =
        |of: &dyn Fn(usize) -> f64| able.iter().map(|&p| of(p)).sum::<f64>() / able.len() as f64;
    let error = |person| simulation.estimates[(person, 1)] - traits[(person, 1)];
    let exposure: Vec<f64> = (0..120).map(|i| mean(&|p| f64::from(has(p, i)))).collect();
    let [_, group] = &groups[..] else { panic!() };
    assert_eq!(group.persons, able.len());
    assert_close(&group.exposure, &exposure, 1e-12);
    assert_close(
        &[group.bias, group.rmse.powi(2), group.overlap().unwrap()],
        &[mean(&error), mean(&|p| error(p).powi(2)), overlap(&able)],
        1e-12,
    );
    assert!(simulation.to_string().contains("\n-0.5 to 0.5 "));
    let falling = simulation.by_ability(&second, &[1.0, 0.0]);
    assert_refused!(falling, InvalidOption, "cuts");
}

#[test]
fn a_saved_bank_is_judged_directly_on_a_log_with_new_and_unused_items() {
    let all = bank();
    let bank = all.select_items(names(&all, 0..115)).unwrap();
    let bank = Parameters::from_json(&bank.to_json()).unwrap();
    let builder = AdaptiveTest::builder(&bank).stopping(FixedLength(15));
    let test = builder.new_items(names(&all, 115..120), 2).build().unwrap();
    let drifted = items(&finish(test.start(1), |_| 2))[2];
    let truth = eased(&all, &[drifted], 0.6);
    let abler = simulate::traits(&bank, 3000, 1).unwrap().add_scalar(0.7);
    let simulator = Simulator::new(&test).truth(&truth).new_items(&truth);
    let log = simulator.run(&abler, 1).unwrap().responses;
    // As a service logs it: only the items that were asked, in the order of their first use.
    let answers = (0..3000).flat_map(|row| log.answers(row).map(move |answer| (row, answer)));
    let triples = answers.map(|(row, (item, code))| (row, all.items()[item].name(), code));
    let log = Responses::from_triples(triples).unwrap();
    assert!(log.n_items() < 115);

    let fits = Diagnostics::of_bank(&bank, &log)
        .unwrap()
        .item_fit()
        .unwrap();
    let is_flagged = |&item: &usize| fits[item].is_some_and(|fit| fit.p_value < 1e-4);
    let flagged: Vec<usize> = (0..115).filter(is_flagged).collect();
    assert_eq!((fits.len(), flagged), (115, vec![drifted]));
    assert_close(&[fits[drifted].unwrap().drift], &[0.6], 0.15);
    let only_new = log.select_items(names(&all, 115..120)).unwrap();
    assert_refused!(Diagnostics::of_bank(&bank, &only_new), Empty);
}

fn with_every_rule() -> TestBuilder {
    of_length(12)
        .quota(Quota::new(0..40, 4..=usize::MAX).named("Algebra"))
        .quota(Quota::new((0..120).step_by(3), 1..=3))
        .enemies(50..80)
        .passage(Passage::new([9, 8, 7]))
        .passage(Passage::new(90..99).giving(2..=3).named("Story"))
        .random_among(2)
        .max_skips(3)
        .skip_scoring(SkipScoring::Lowest)
        .new_items(["x", "y"], 1)
        .new_item_codes(["x"], 0..=4)
}

#[test]
fn a_saved_test_asks_and_scores_as_it_did() {
    let total = Composite::new([0.7, 0.3]);
    let decision = Decision::new(total.clone(), 0.2, 20).confidence(0.9);
    let precision = CompositePrecision::new(total.clone(), 0.35, 20);
    let rules = with_every_rule();
    let limited = rules.clone().max_exposure(0.4);
    for builder in [
        limited.clone(),
        limited.selection(total).stopping(decision.at_least(8)),
        rules.clone().first_item(100).stopping(precision),
        rules.selection(AOptimal).stopping(Precision::new(0.45, 25)),
    ] {
        let test = builder.build().unwrap();
        let json = test.to_json().unwrap();
        let loaded = AdaptiveTest::from_json(&json).unwrap();
        assert_eq!(loaded.to_json().unwrap(), json);
        for seed in 0..30 {
            let answer = |item| (item as i32 + seed as i32) % 3;
            let record = |test: &AdaptiveTest| finish(test.start(seed), answer).record();
            assert_eq!(record(&loaded), record(&test));
        }
        let skipped = |test: &AdaptiveTest| skip_all(test.start(1)).record();
        assert_eq!(skipped(&loaded), skipped(&test));
    }
}

#[test]
fn a_damaged_saved_test_is_refused() {
    let json = with_every_rule().build().unwrap().to_json().unwrap();
    let load = |from, to| AdaptiveTest::from_json(&json.replacen(from, to, 1));
    assert_refused!(
        load("max_exposure", "max_exposur"),
        InvalidRules,
        "max_exposur"
    );
    assert_refused!(load("\"item51\"", "\"item0\""), UnknownItem, "item0");
    assert_refused!(load("\"version\": 1", "\"version\": 2"), NewerFormat);
    assert_refused!(
        load("length\": 12", "length\": 3"),
        ClashingRules,
        "Algebra"
    );
    assert_refused!(AdaptiveTest::from_json(&json[..900]), InvalidRules);
    let model = bank().to_json();
    assert_refused!(AdaptiveTest::from_json(&model), InvalidRules, "model");
}

#[test]
fn rules_follow_their_items_to_another_bank() {
    let all = bank();
    let old = all.select_items(names(&all, 0..100)).unwrap();
    let test = AdaptiveTest::builder(&old)
        .stopping(FixedLength(8))
        .quota(Quota::new(0..4, 4..=4).named("Proofs"))
        .new_items(names(&all, 100..102), 2)
        .build()
        .unwrap();
    // The first item is retired, one of the new ones is calibrated, and the order is reversed.
    let new = all.select_items(names(&all, (1..101).rev())).unwrap();
    assert_refused!(test.with_bank(&new).build(), ClashingRules, "Proofs");
    let test = test.with_bank(&new).add_to_quota("Proofs", [0]);
    let record = finish(test.build().unwrap().start(1), |_| 1).record();
    let given: Vec<&str> = record.answers.iter().map(|(name, _)| &name[..]).collect();
    assert_eq!(given.len(), 9);
    for name in names(&all, [1, 2, 3, 100, 101]) {
        assert!(given.contains(&name), "{name} {given:?}");
    }
}

#[test]
fn tests_that_earlier_releases_stored_still_open() {
    let stored = reference("stored_tests");
    let bank = Parameters::from_json(&stored["bank"].to_string()).unwrap();
    let shifted = bank.select_items(names(&bank, (1..60).chain([0]))).unwrap();
    for case in stored["tests"].as_array().unwrap() {
        let test_on = |bank: &Parameters| {
            let builder = AdaptiveTest::builder(bank).stopping(FixedLength(16));
            let builder = builder.random_among(2).new_items(["x", "y"], 1);
            let builder = match case["rules"].as_str().unwrap() {
                "quota" => builder.quota(Quota::new(0..12, 6..=7)),
                "exposure" => builder.max_exposure(0.5),
                _ => builder,
            };
            builder.build().unwrap()
        };
        let history: Vec<(usize, Option<i32>)> =
            serde_json::from_value(case["history"].clone()).unwrap();
        let record: Record = serde_json::from_value(case["record"].clone()).unwrap();
        let test = test_on(&bank);
        let resumed = test.resume(record.seed, history.clone()).unwrap();
        let restored = test.restore(&record).unwrap();
        assert_close(&resumed.score().estimate, &numbers(&case["estimate"]), 1e-6);
        assert_eq!(resumed.history(), history);
        assert_eq!(restored.record().answers, record.answers);
        assert_eq!(restored.record().asking, record.asking);
        for session in [resumed, restored] {
            assert_eq!(finish(session, |_| 1).length(), 16);
        }
        assert_refused!(test_on(&shifted).resume(record.seed, history), ChangedTest);
    }
}
