//! A blueprint as plain data, with a judge of finished tests that shares no code with the crate.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Passage, Quota, TestBuilder};
use sparse_mirt::models::{Gpcm, M2pl, M3pl, Pattern};
use sparse_mirt::{Estimator, Parameters, Responses};

#[derive(Clone, Debug, Default)]
pub struct Specification {
    pub length: usize,
    pub quotas: Vec<(String, Vec<usize>, RangeInclusive<usize>)>,
    pub enemies: Vec<Vec<usize>>,
    pub passages: Vec<(Vec<usize>, RangeInclusive<usize>)>,
}

impl Specification {
    pub fn builder(&self, bank: &Parameters) -> TestBuilder {
        let mut builder = AdaptiveTest::builder(bank).stopping(FixedLength(self.length));
        for (name, items, answers) in &self.quotas {
            builder = builder.quota(Quota::new(items.clone(), answers.clone()).named(name));
        }
        for enemies in &self.enemies {
            builder = builder.enemies(enemies.clone());
        }
        for (items, size) in &self.passages {
            builder = builder.passage(Passage::new(items.clone()).giving(size.clone()));
        }
        builder
    }

    /// Whether a test may have these items, in some order.
    pub fn allows_set(&self, test: &[usize]) -> bool {
        let count = |items: &[usize]| items.iter().filter(|item| test.contains(item)).count();
        let (mut quotas, mut passages) = (self.quotas.iter(), self.passages.iter());
        test.len() == self.length
            && quotas.all(|(_, items, answers)| answers.contains(&count(items)))
            && self.enemies.iter().all(|enemies| count(enemies) < 2)
            && passages.all(|(items, size)| count(items) == 0 || size.contains(&count(items)))
    }

    /// Whether it may have them in this order.
    pub fn allows(&self, test: &[usize]) -> bool {
        let is_new = |at: usize| !test[..at].contains(&test[at]);
        self.allows_set(test) && (0..test.len()).all(is_new) && self.keeps_passages_together(test)
    }

    pub fn keeps_passages_together(&self, test: &[usize]) -> bool {
        self.passages.iter().all(|(items, size)| {
            let mut runs = test.chunk_by(|a, b| items.contains(a) == items.contains(b));
            let mut next_run = || runs.find(|run| items.contains(&run[0]));
            let is_whole = *size.start() == items.len();
            next_run().is_none_or(|run| !is_whole || items.starts_with(run)) && next_run().is_none()
        })
    }
}

/// The TIMSS items, calibrated, and a blueprint for tests of 30.
///
/// Each content and cognitive domain has its share of the bank, rounded up or down. Items with
/// several parts are passages. Fifty pairs of enemies are drawn from the steeper half of the items.
pub fn timss(folder: &Path, seed: u64) -> (Parameters, Specification) {
    const LENGTH: usize = 30;
    const ENEMY_PAIRS: usize = 50;
    let table = std::fs::read_to_string(folder.join("timss_items.csv")).unwrap();
    let lines = table.lines().skip(1);
    let facts: Vec<Vec<&str>> = lines.map(|line| line.split(',').collect()).collect();
    let responses = Responses::from_csv(folder.join("timss.csv")).unwrap();
    let bank = calibrate_timss(&responses, &facts);

    let mut domains: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    let mut stems: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for row in &facts {
        let item = bank.item_index(row[0]).unwrap();
        domains.entry(row[1]).or_default().push(item);
        domains.entry(row[2]).or_default().push(item);
        let stem = row[0].trim_end_matches(char::is_alphabetic);
        stems.entry(stem).or_default().push(item);
    }
    let quota = |(name, items): (&str, Vec<usize>)| {
        let least = items.len() * LENGTH / bank.n_items();
        (name.to_owned(), items, least..=least + 1)
    };
    let passage = |items: Vec<usize>| (items.clone(), items.len()..=items.len());
    let parted = stems.values().filter(|items| items.len() > 1).cloned();
    let mut specification = Specification {
        length: LENGTH,
        quotas: domains.into_iter().map(quota).collect(),
        enemies: Vec::new(),
        passages: parted.map(passage).collect(),
    };

    let mut steep: Vec<usize> = (0..bank.n_items()).collect();
    let slope = |&item: &usize| bank.loadings().row(item).sum();
    steep.sort_by(|a, b| slope(b).total_cmp(&slope(a)));
    steep.truncate(bank.n_items() / 2);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    while specification.enemies.len() < ENEMY_PAIRS {
        let pair: Vec<usize> = steep.sample(&mut rng, 2).copied().collect();
        let has_both = |items: &Vec<usize>| pair.iter().all(|item| items.contains(item));
        if !stems.values().chain(&specification.enemies).any(has_both) {
            specification.enemies.push(pair);
        }
    }
    (bank, specification)
}

/// Multiple-choice items get guessing, and constructed responses the 2PL or partial credit.
fn calibrate_timss(responses: &Responses, facts: &[Vec<&str>]) -> Parameters {
    let items = responses.items().iter();
    let is_mathematics = items.clone().map(|item| item.name().starts_with('M'));
    let pattern = Pattern::from_rows(is_mathematics.map(|is| [u8::from(is), u8::from(!is)]));
    let pattern = pattern
        .unwrap()
        .with_trait_names(["mathematics", "science"]);
    let chosen = facts.iter().filter(|row| row[3] == "MC").map(|row| row[0]);
    let longer = items.filter(|item| item.codes().len() > 2);
    let estimator = Estimator::confirming(M2pl, pattern.unwrap())
        .item_model(chosen, M3pl)
        .item_model(longer.map(|item| item.name()), Gpcm);
    estimator.fit(responses).unwrap().parameters().clone()
}
