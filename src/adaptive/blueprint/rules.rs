//! The rules of a blueprint, as they are given.

use std::fmt;
use std::ops::RangeInclusive;

use crate::error::{check_limit, check_option};
use crate::{Error, Parameters, Result, limits};

/// Every two quotas are compared when a test is built, and each is counted at every step.
const MOST_QUOTAS: usize = 1000;
/// Ten sets of enemies for each item of the largest bank.
const MOST_ENEMY_SETS: usize = 10 * limits::ITEMS;
/// A message names this many of a rule's items.
const NAMED_ITEMS: usize = 3;

/// How many of a test's answers are to come from one area. An item may be in many quotas.
///
/// ```
/// use sparse_mirt::adaptive::Quota;
///
/// let content = ["Algebra", "Number", "Algebra", "Geometry"];
/// let algebra = (0..4).filter(|&item| content[item] == "Algebra");
/// assert_eq!(Quota::new(algebra, 1..=2).named("Algebra").items(), [0, 2]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    pub(in crate::adaptive) name: Option<String>,
    pub(in crate::adaptive) items: Vec<usize>,
    pub(in crate::adaptive) answers: RangeInclusive<usize>,
}

impl Quota {
    /// The area's items by index, and the least and the most answers from it.
    pub fn new(items: impl IntoIterator<Item = usize>, answers: RangeInclusive<usize>) -> Self {
        let mut quota = Self {
            name: None,
            items: Vec::new(),
            answers,
        };
        quota.extend(items);
        quota
    }

    /// Names it for messages. Otherwise they call it by its number, from 1.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Its items, in rising order.
    pub fn items(&self) -> &[usize] {
        &self.items
    }

    pub(in crate::adaptive) fn extend(&mut self, items: impl IntoIterator<Item = usize>) {
        self.items.extend(items);
        self.items.sort_unstable();
        self.items.dedup();
    }

    pub(in crate::adaptive) fn contains(&self, item: usize) -> bool {
        self.items.binary_search(&item).is_ok()
    }
}

/// Items on one text or picture. A test that uses the passage gives them one after another.
///
/// ```
/// use sparse_mirt::adaptive::Passage;
///
/// let parts = Passage::new([7, 8, 9]); // all three in this order, or none
/// let story = Passage::new(20..30).giving(4..=6).named("The lighthouse");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    pub(in crate::adaptive) name: Option<String>,
    pub(in crate::adaptive) items: Vec<usize>,
    pub(in crate::adaptive) giving: Option<RangeInclusive<usize>>,
}

impl Passage {
    /// Its items by index. A test gives all of them in this order, or none.
    pub fn new(items: impl IntoIterator<Item = usize>) -> Self {
        Self {
            name: None,
            items: items.into_iter().collect(),
            giving: None,
        }
    }

    /// A test that uses the passage gives only this many of its items, and chooses them
    /// adaptively. A skipped item counts as given.
    #[must_use]
    pub fn giving(mut self, items: RangeInclusive<usize>) -> Self {
        self.giving = Some(items);
        self
    }

    /// Names it for messages. Otherwise they call it by its first items.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    pub(in crate::adaptive) fn size(&self) -> RangeInclusive<usize> {
        let all = self.items.len();
        self.giving.clone().unwrap_or(all..=all)
    }

    pub(in crate::adaptive) fn is_whole(&self) -> bool {
        *self.size().start() == self.items.len()
    }

    pub(super) fn label(&self, bank: &Parameters) -> String {
        match &self.name {
            Some(name) => format!("the passage {name:?}"),
            None => format!("the passage of {}", listed(bank, &self.items)),
        }
    }
}

/// A rule of the blueprint that a test has not met. It prints as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnmetRule {
    /// Which rule it is.
    pub rule: String,
    /// How many of its items the test has.
    pub count: usize,
    /// How many it should have.
    pub allowed: RangeInclusive<usize>,
}

impl fmt::Display for UnmetRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rule, count) = (&self.rule, self.count);
        write!(f, "{rule} has {count}, not {}", in_words(&self.allowed))
    }
}

pub(super) fn in_words(range: &RangeInclusive<usize>) -> String {
    match (*range.start(), *range.end()) {
        (least, most) if least == most => format!("{least}"),
        (0, most) => format!("at most {most}"),
        (least, usize::MAX) => format!("at least {least}"),
        (least, most) => format!("{least} to {most}"),
    }
}

fn listed(bank: &Parameters, items: &[usize]) -> String {
    let names = bank
        .catalogue
        .names(items.iter().copied().take(NAMED_ITEMS))
        .join(", ");
    match items.len().saturating_sub(NAMED_ITEMS) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

pub(super) fn enemies_label(bank: &Parameters, enemies: &[usize]) -> String {
    format!("the set of enemies {}", listed(bank, enemies))
}

/// All the rules on what a test holds.
#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    pub quotas: Vec<Quota>,
    pub enemies: Vec<Vec<usize>>,
    pub passages: Vec<Passage>,
}

impl Blueprint {
    pub fn is_empty(&self) -> bool {
        self.quotas.is_empty() && self.enemies.is_empty() && self.passages.is_empty()
    }

    pub fn add_enemies(&mut self, items: impl IntoIterator<Item = usize>) {
        let mut items: Vec<usize> = items.into_iter().collect();
        items.sort_unstable();
        items.dedup();
        self.enemies.push(items);
    }

    pub fn quota_label(&self, quota: usize) -> String {
        match &self.quotas[quota].name {
            Some(name) => format!("the quota {name:?}"),
            None => format!("quota {}", quota + 1),
        }
    }

    /// Refuses a rule that is malformed in itself.
    pub fn check(&self, bank: &Parameters) -> Result<()> {
        check_limit("quotas", self.quotas.len(), MOST_QUOTAS)?;
        check_limit("sets of enemies", self.enemies.len(), MOST_ENEMY_SETS)?;
        let quotas = self.quotas.iter().map(|quota| &quota.items);
        let passages = self.passages.iter().map(|passage| &passage.items);
        for &item in quotas.chain(&self.enemies).chain(passages).flatten() {
            bank.catalogue.get(item)?;
        }
        for Quota { answers, .. } in &self.quotas {
            let expected = "a range that is not empty";
            check_option(!answers.is_empty(), "a quota", expected, answers)?;
        }
        for enemies in &self.enemies {
            let names = bank.catalogue.names(enemies.iter().copied());
            let expected = "two or more different items";
            check_option(names.len() > 1, "a set of enemies", expected, names)?;
        }
        self.check_passages(bank)
    }

    fn check_passages(&self, bank: &Parameters) -> Result<()> {
        let mut passage_of = vec![None; bank.n_items()];
        for (at, passage) in self.passages.iter().enumerate() {
            let size = passage.size();
            check_option(
                !size.is_empty() && (1..=passage.items.len()).contains(size.start()),
                "the number of items that a passage gives",
                "from 1 to the number that it has",
                size,
            )?;
            for &item in &passage.items {
                let is_first = passage_of[item].replace(at).is_none();
                let name = bank.items()[item].name();
                check_option(is_first, "an item", "in one passage, once", name)?;
            }
        }
        // Such a passage could never be given, which nobody means.
        for enemies in &self.enemies {
            let mut passages: Vec<usize> = enemies
                .iter()
                .filter_map(|&item| passage_of[item])
                .collect();
            passages.retain(|&passage| self.passages[passage].is_whole());
            passages.sort_unstable();
            if let Some(&[twice, _]) = passages.array_windows().find(|[a, b]| a == b) {
                let passage = self.passages[twice].label(bank);
                let rules = vec![passage, enemies_label(bank, enemies)];
                return Err(Error::ClashingRules { rules });
            }
        }
        Ok(())
    }

    /// The rules that a test with these items does not meet. It has `shown` the skipped ones too.
    pub fn unmet(&self, bank: &Parameters, answered: &[usize], shown: &[usize]) -> Vec<UnmetRule> {
        let mut unmet = Vec::new();
        let mut judge = |count, allowed: RangeInclusive<usize>, rule: &dyn Fn() -> String| {
            if !allowed.contains(&count) {
                unmet.push(UnmetRule {
                    rule: rule(),
                    count,
                    allowed,
                });
            }
        };
        for (at, quota) in self.quotas.iter().enumerate() {
            let count = answered.iter().filter(|&&item| quota.contains(item));
            judge(count.count(), quota.answers.clone(), &|| {
                self.quota_label(at)
            });
        }
        let shown = super::ItemSet::of(bank.n_items(), shown.iter().copied());
        let count_shown = |items: &[usize]| items.iter().filter(|&&i| shown.contains(i)).count();
        for enemies in &self.enemies {
            judge(count_shown(enemies), 0..=1, &|| {
                enemies_label(bank, enemies)
            });
        }
        for passage in &self.passages {
            let count = count_shown(&passage.items);
            if count > 0 {
                judge(count, passage.size(), &|| passage.label(bank));
            }
        }
        unmet
    }

    /// The same rules with each item at its `place` in another bank, or gone.
    pub fn moved(&self, place: impl Fn(usize) -> Option<usize>) -> Self {
        let moved = |items: &[usize]| -> Vec<usize> {
            items.iter().filter_map(|&item| place(item)).collect()
        };
        let quota = |quota: &Quota| Quota {
            name: quota.name.clone(),
            ..Quota::new(moved(&quota.items), quota.answers.clone())
        };
        let passage = |passage: &Passage| Passage {
            items: moved(&passage.items),
            ..passage.clone()
        };
        let enemies = self.enemies.iter().map(|enemies| moved(enemies));
        let passages = self.passages.iter().map(passage);
        Self {
            quotas: self.quotas.iter().map(quota).collect(),
            enemies: enemies.filter(|enemies| enemies.len() > 1).collect(),
            passages: passages.filter(|left| !left.items.is_empty()).collect(),
        }
    }
}
