//! Blueprints and exposure control of adaptive tests.

use std::path::Path;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use sparse_mirt::adaptive::{
    AdaptiveTest, Composite, FixedLength, Passage, Person, Precision, Quota, Session, Simulator,
    Step, StopReason,
};
use sparse_mirt::models::M2pl;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Error, Parameters};

use crate::adaptive::{finish, items};
use crate::common::*;
use crate::specification::{Specification, timss};

/// Few enough items to try every test.
const SMALL: usize = 12;

fn bank(items: usize) -> Parameters {
    let design = Design::block(1, 1).items_per_trait(items, 0);
    let design = design.intercepts(-2.5..2.5);
    design.simulate(3).unwrap().parameters
}

/// Items that differ only in their slopes, so that at any estimate near 0 the first are the best.
fn graded_bank(items: usize) -> Parameters {
    let slopes = DMatrix::from_fn(items, 1, |item, _| 0.6 - 0.4 * item as f64 / items as f64);
    Parameters::new(M2pl, slopes, vec![vec![0.0]; items]).unwrap()
}

fn take(test: &AdaptiveTest, seed: u64) -> Session {
    finish(test.start(seed), |item| (item as u64 + seed) as i32 % 2)
}

fn random_specification(rng: &mut impl Rng) -> Specification {
    let mut all: Vec<usize> = (0..SMALL).collect();
    let mut specification = Specification {
        length: rng.random_range(2..8),
        ..Specification::default()
    };
    for quota in 0..rng.random_range(1..6) {
        let size = rng.random_range(2..9);
        let least = rng.random_range(0..=size / 2);
        specification.quotas.push((
            format!("area{quota}"),
            all.sample(rng, size).copied().collect(),
            least..=least + rng.random_range(0..3),
        ));
    }
    all.shuffle(rng);
    for items in all.chunks(3).take(rng.random_range(0..3)) {
        let least = rng.random_range(1..=3);
        let size = least..=rng.random_range(least..=3);
        specification.passages.push((items.to_vec(), size));
    }
    for _ in 0..rng.random_range(0..5) {
        let size = rng.random_range(2..4);
        // From different thirds, and so never from one passage.
        let thirds: Vec<&[usize]> = all.chunks(3).collect();
        let thirds: Vec<_> = thirds.sample(rng, size).collect();
        let enemies = thirds.iter().map(|third| third[rng.random_range(0..3)]);
        specification.enemies.push(enemies.collect());
    }
    specification
}

fn subsets() -> impl Iterator<Item = Vec<usize>> {
    (0..1 << SMALL).map(|bits: u32| (0..SMALL).filter(|item| bits >> item & 1 == 1).collect())
}

fn all_tests(specification: &Specification) -> Vec<Vec<usize>> {
    let allowed = |set: &Vec<usize>| specification.allows_set(set);
    subsets().filter(allowed).collect()
}

#[test]
fn a_blueprint_is_refused_only_if_no_test_meets_it_and_otherwise_every_test_does() {
    let (bank, mut refused) = (bank(SMALL), 0);
    for seed in 0..400 {
        let specification = random_specification(&mut rng(seed));
        let builder = specification.builder(&bank);
        let built = builder.random_among(1 + seed as usize % 3).build();
        if all_tests(&specification).is_empty() {
            assert_refused!(built, ClashingRules);
            refused += 1;
            continue;
        }
        let test = built.unwrap();
        for session in (0..6).map(|person| take(&test, person)) {
            let given = items(&session);
            assert!(specification.allows(&given), "{given:?} {specification:?}");
            assert_eq!(session.unmet_rules(), []);
        }
    }
    assert!((80..320).contains(&refused), "{refused}");
}

#[test]
fn every_item_that_some_test_allows_can_be_asked() {
    let bank = bank(SMALL);
    for seed in 0..150 {
        let specification = random_specification(&mut rng(seed));
        let tests = all_tests(&specification);
        for item in 0..SMALL {
            let built = specification.builder(&bank).first_item(item).build();
            let is_possible = tests.iter().any(|test| test.contains(&item));
            assert_eq!(built.is_ok(), is_possible, "{item} {specification:?}");
            if let Ok(test) = built {
                let given = items(&take(&test, seed));
                assert!(given[0] == item && specification.allows_set(&given));
            }
        }
    }
}

#[test]
fn the_quotas_that_are_named_clash_and_none_can_be_spared() {
    let (bank, mut clashes) = (bank(SMALL), 0);
    for seed in 0..300 {
        let mut specification = random_specification(&mut rng(seed));
        specification.enemies.clear();
        specification.passages.clear();
        let Err(Error::ClashingRules { rules }) = specification.builder(&bank).build() else {
            continue;
        };
        let is_possible = |rules: &[String]| {
            let is_named = |word: &str| rules.iter().any(|rule| rule.contains(word));
            let mut named = specification.clone();
            named.quotas.retain(|(name, ..)| is_named(name));
            subsets().any(|set| {
                if !is_named("length") {
                    named.length = set.len();
                }
                named.allows_set(&set)
            })
        };
        assert!(!is_possible(&rules), "{rules:?}");
        for spared in 0..rules.len() {
            let others = [&rules[..spared], &rules[spared + 1..]].concat();
            assert!(is_possible(&others), "{rules:?}");
        }
        clashes += 1;
    }
    assert!(clashes > 30);
}

#[test]
fn a_clash_names_its_enemies_and_passages() {
    let bank = bank(200);
    let mut builder = AdaptiveTest::builder(&bank)
        .stopping(FixedLength(20))
        .quota(Quota::new(100..200, 5..=9).named("Spare"))
        .quota(Quota::new(0..4, 3..=3).named("Proofs"))
        .passage(Passage::new([3, 50, 51]).named("Figure"))
        .quota(Quota::new(50..60, 0..=1).named("Graphs"));
    for item in (100..200).step_by(2) {
        builder = builder.enemies([item, item + 1]);
    }
    assert_eq!(
        builder.enemies([0, 1]).build().unwrap_err().to_string(),
        "no test can meet these rules together: the quota \"Proofs\", with 3 of its 4 items; \
         the quota \"Graphs\", with at most 1 of its 10 items; \
         the set of enemies item1, item2; the passage \"Figure\""
    );
}

/// Counting within one area does not show these, and a search has too many ways to try.
#[cfg(feature = "solver")]
#[test]
fn the_solver_settles_what_a_search_cannot() {
    let mut specification = Specification {
        enemies: (0..40)
            .map(|set| (3 * set..3 * set + 3).collect())
            .collect(),
        length: 41,
        ..Specification::default()
    };
    let bank = bank(120);
    assert_refused!(specification.builder(&bank).build(), ClashingRules, "41");

    // Each of these two items is the enemy of two whole sets, so no test can afford it.
    specification.enemies[0].push(120);
    specification.enemies[39].push(120);
    specification.enemies[7].push(121);
    specification.enemies[20].push(121);
    specification.length = 40;
    let bank = self::bank(122);
    let best = graded_bank(122);
    let best_first = bank.items().iter().rev().map(|item| item.name());
    let best = best.with_names(best_first).unwrap();
    let best = best.select_items(bank.items().iter().map(|item| item.name()));
    let test = specification.builder(&best.unwrap()).build().unwrap();
    assert!(specification.allows(&items(&take(&test, 1))));
}

#[test]
fn malformed_rules_are_refused() {
    let builder = || AdaptiveTest::builder(&bank(30));
    let passage = |passage: Passage| builder().passage(passage);
    let backwards = std::ops::RangeInclusive::new(3, 2);
    let quota = |quota: Quota| builder().quota(quota).build();
    assert_refused!(quota(Quota::new([30], 0..=1)), Index);
    assert_refused!(quota(Quota::new(0..9, backwards)), InvalidOption, "quota");
    let endless = Quota::new(0..9, usize::MAX..=usize::MAX);
    assert_refused!(quota(endless), ClashingRules, "9 items");
    assert_refused!(builder().enemies([4, 4]).build(), InvalidOption, "item5");
    assert_refused!(builder().enemies([4, 99]).build(), Index);
    assert_refused!(passage(Passage::new([])).build(), InvalidOption, "passage");
    let too_long = Passage::new(0..3).giving(4..=5);
    assert_refused!(passage(too_long).build(), InvalidOption, "4..=5");
    let twice = passage(Passage::new(0..3)).passage(Passage::new(2..5));
    assert_refused!(twice.build(), InvalidOption, "item3");
    let divided = passage(Passage::new(0..3)).enemies([0, 2]);
    assert_refused!(divided.build(), ClashingRules, "passage", "enemies");
    let unknown = builder().add_to_quota("Algebra", [1]);
    assert_refused!(unknown.build(), InvalidOption, "Algebra");
    let many = (0..1001).fold(builder(), |all, _| all.quota(Quota::new([0], 0..=1)));
    assert_refused!(many.build(), TooLarge, "quotas");
}

#[test]
fn with_skips_no_maximum_is_broken_and_a_restored_test_goes_on_alike() {
    let (bank, mut shortfalls) = (bank(SMALL), 0);
    for seed in 0..400 {
        let mut rng = rng(seed);
        let specification = random_specification(&mut rng);
        let builder = specification.builder(&bank).random_among(2);
        let rate = if seed % 2 == 0 { 1.0 } else { 0.9 };
        let Ok(test) = builder.max_exposure(rate).build() else {
            continue;
        };
        let mut session = test.start(seed);
        while let Step::Ask(item) = session.step() {
            let mut restored = test.restore(&session.record()).unwrap();
            let code = rng.random_bool(0.75).then(|| rng.random_range(0..2));
            for session in [&mut session, &mut restored] {
                match code {
                    Some(code) => session.answer(item, code).unwrap(),
                    None => session.skip(item).unwrap(),
                }
            }
            assert_eq!(restored.step(), session.step(), "{specification:?}");
        }
        let (shown, history) = (items(&session), session.history().iter());
        let answered: Vec<usize> = history.filter_map(|&(i, code)| code.map(|_| i)).collect();
        let count = |of: &[usize], test: &[usize]| of.iter().filter(|i| test.contains(i)).count();
        assert!(specification.keeps_passages_together(&shown));
        assert!((specification.enemies.iter()).all(|enemies| count(enemies, &shown) < 2));
        let unmet = session.unmet_rules();
        for (name, items, answers) in &specification.quotas {
            let found = count(items, &answered);
            let report = unmet.iter().find(|unmet| unmet.rule.contains(name));
            let expected = (found < *answers.start()).then_some(found);
            assert!(found <= *answers.end());
            assert_eq!(report.map(|unmet| unmet.count), expected);
            shortfalls += usize::from(report.is_some());
        }
    }
    assert!(shortfalls > 5, "{shortfalls}");
}

#[test]
fn an_area_that_skips_use_up_is_reported_and_the_rest_is_still_met() {
    let test = AdaptiveTest::builder(&bank(40))
        .stopping(FixedLength(10))
        .quota(Quota::new(0..3, 2..=2).named("Proofs"))
        .quota(Quota::new(3..9, 4..=4))
        .build()
        .unwrap();
    let (mut session, mut skips) = (test.start(1), 0..2);
    while let Step::Ask(item) = session.step() {
        if item < 3 && skips.next().is_some() {
            session.skip(item).unwrap();
        } else {
            session.answer(item, 1).unwrap();
        }
    }
    let unmet: Vec<String> = session
        .unmet_rules()
        .iter()
        .map(|r| r.to_string())
        .collect();
    assert_eq!(unmet, ["the quota \"Proofs\" has 1, not 2"]);
    assert_eq!(session.length(), 10);
}

#[test]
fn the_best_item_gives_way_if_a_better_test_needs_its_places() {
    // The first item fills both quotas, and leaves only poor ones to go with it.
    let slopes = DMatrix::from_column_slice(6, 1, &[1.0, 0.95, 0.95, 0.3, 0.3, 0.3]);
    let bank = Parameters::new(M2pl, slopes, vec![vec![0.0]; 6]).unwrap();
    let builder = AdaptiveTest::builder(&bank).stopping(FixedLength(3));
    let builder = builder.quota(Quota::new([0, 1], 0..=1));
    let test = builder.quota(Quota::new([0, 2], 0..=1)).build().unwrap();
    let mut given = items(&take(&test, 1));
    given.sort_unstable();
    assert_eq!(given, [1, 2, 3]);
}

/// The mean place of these items in tests, from 0 at the start to 1 at the end.
fn mean_place(test: &AdaptiveTest, is_counted: impl Fn(usize) -> bool) -> f64 {
    let mut places = Vec::new();
    for seed in 0..100 {
        let given = items(&take(test, seed));
        let counted = (0..given.len()).filter(|&at| is_counted(given[at]));
        places.extend(counted.map(|at| at as f64 / (given.len() - 1) as f64));
    }
    places.iter().sum::<f64>() / places.len() as f64
}

#[test]
fn a_weak_area_and_new_items_are_spread_through_the_test() {
    let builder = AdaptiveTest::builder(&graded_bank(200)).new_items(["x", "y", "z"], 3);
    let fixed = builder.clone().stopping(FixedLength(20));
    for builder in [
        fixed.clone().quota(Quota::new(150..200, 5..=5)),
        fixed.quota(Quota::new(0..150, 0..=15)),
        (builder.stopping(Precision::new(0.6, 100))).quota(Quota::new(150..200, 5..=9)),
    ] {
        let test = builder.build().unwrap();
        let weak = mean_place(&test, |item| (150..200).contains(&item));
        let new = mean_place(&test, |item| item >= 200);
        assert_close(&[weak, new], &[0.5, 0.5], 0.17);
    }
}

#[test]
fn a_passage_is_neither_cut_short_by_precision_nor_parted_by_a_new_item() {
    let passage = |first| ((first..first + 5).collect(), 3 + first % 2 * 2..=5);
    let specification = Specification {
        passages: (0..100).step_by(5).map(passage).collect(),
        ..Specification::default()
    };
    let builder = specification.builder(&bank(100)).new_items(["x", "y"], 2);
    let test = builder.stopping(Precision::new(0.45, 60)).build().unwrap();
    for session in (0..40).map(|seed| take(&test, seed)) {
        let given = items(&session);
        let of_its_length = Specification {
            length: session.length() + 2,
            ..specification.clone()
        };
        assert!(of_its_length.allows(&given), "{given:?}");
        assert_eq!(session.step(), Step::Stop(StopReason::Precision));
    }
}

/// Four content areas by three levels, with enemies and passages.
fn crossed(items: usize) -> Specification {
    let area = |name: &str, of: usize, at: usize, answers| {
        let items = (0..items).filter(|item| item / 2 % of == at).collect();
        (format!("{name}{at}"), items, answers)
    };
    let content = (0..4).map(|at| area("content", 4, at, 3..=3));
    let levels = (0..3).map(|at| area("level", 3, at, 3..=5));
    Specification {
        length: 12,
        quotas: content.chain(levels).collect(),
        enemies: (30..50).map(|item| vec![item, item + 48]).collect(),
        passages: (0..12)
            .map(|at| (vec![2 * at, 2 * at + 1], 2..=2))
            .collect(),
    }
}

#[test]
fn the_maximum_exposure_holds_at_every_ability() {
    let (bank, specification) = (bank(144), crossed(144));
    let test = specification.builder(&bank).max_exposure(0.2);
    let simulator = Simulator::new(&test.build().unwrap());
    let traits = DMatrix::from_fn(6000, 1, |person, _| [-2.0, 0.0, 2.0][person % 3]);
    let simulation = simulator.run(&traits, 1).unwrap();
    let groups = simulation.by_ability(&Composite::new([1.0]), &[-1.0, 1.0]);
    let greatest: Vec<f64> = groups.unwrap().iter().map(|g| g.max_exposure()).collect();
    assert_close(&greatest, &[0.2; 3], 0.03);
    for person in 0..6000 {
        let answers = simulation.responses.answers(person);
        assert!(specification.allows_set(&answers.map(|(item, _)| item).collect::<Vec<_>>()));
    }
    let again = on_threads(3, || simulator.run(&traits, 1).unwrap());
    assert!(again == simulation);
}

#[test]
fn the_lowest_rate_that_the_bank_allows_is_reached_and_a_lower_one_refused() {
    let free = AdaptiveTest::builder(&bank(600)).stopping(FixedLength(24));
    let scarce = (free.clone()).quota(Quota::new(0..40, 4..=6).named("Proofs"));
    let crossed = crossed(144).builder(&bank(144));
    for (builder, lowest, cause) in [
        (free, 24.0 / 600.0, "length"),
        (scarce, 4.0 / 40.0, "Proofs"),
        (crossed, 12.0 / 144.0, "exposure"),
    ] {
        let test = builder.clone().max_exposure(lowest).build().unwrap();
        let traits = simulate::traits(test.bank(), 3000, 1).unwrap();
        let simulation = Simulator::new(&test).run(&traits, 1).unwrap();
        let noise = (lowest / 3000.0).sqrt();
        assert_close(&[simulation.max_exposure()], &[lowest], 4.5 * noise);
        assert_eq!(simulation.unmet_blueprints, 0);
        assert!(simulation.stop_reasons == [StopReason::Length; 3000]);
        let lower = builder.max_exposure(0.95 * lowest);
        assert_refused!(lower.build(), InvalidOption, cause);
    }
}

#[test]
fn a_second_test_meets_the_blueprint_without_the_first_one_s_items_or_is_refused() {
    let (bank, specification) = (bank(144), crossed(144));
    let builder = specification.builder(&bank).max_exposure(0.1);
    let test = builder.build().unwrap();
    for seed in 0..50 {
        let first = take(&test, seed);
        let seen = first.record().answers.into_iter().map(|(name, _)| name);
        // The same seed has the same pool, which is now nearly used up.
        let second = test.start_for(&Person::new().leave_out(seen), seed);
        let second = items(&finish(second.unwrap(), |_| 1));
        assert!(specification.allows(&second));
        assert!(items(&first).iter().all(|item| !second.contains(item)));
    }
    let area = specification.quotas[0].1[2..].iter();
    let person = Person::new().leave_out(area.map(|&item| bank.items()[item].name()));
    let refused = test.start_for(&person, 1);
    assert_refused!(refused, ClashingRules, "content0", "left out");
}

#[test]
#[ignore = "needs the real data"]
fn timss_tests_break_no_rule_and_keep_their_exposure() {
    let (bank, specification) = timss(Path::new(&data_path("")), 1);
    let builder = specification.builder(&bank).max_exposure(0.2);
    let test = builder.build().unwrap();
    let traits = simulate::traits(&bank, 2000, 1).unwrap().add_scalar(1.0);
    let simulation = Simulator::new(&test).run(&traits, 1).unwrap();
    println!("{simulation}");
    assert_close(&[simulation.max_exposure()], &[0.2], 0.03);
    for seed in 0..300 {
        assert!(specification.allows(&items(&take(&test, seed))));
    }
}
