//! A test in progress, in a form that can be stored.

use super::person::Profile;
use super::{AdaptiveTest, Person, Session, Step};
use crate::{Error, Result};

/// The same answers give a score this close on any machine, unless the bank has changed.
const SAME_SCORE: f64 = 1e-5;

/// All that a service has to store of a test in progress. It knows its items by name.
///
/// With the `serde` feature it is `Serialize` and `Deserialize`.
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, Step};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 1).items_per_trait(30, 0).simulate(1)?.parameters;
/// let test = AdaptiveTest::builder(&bank).build()?;
/// let mut session = test.start(7);
/// if let Step::Ask(item) = session.step() {
///     session.answer(item, 1)?;
/// }
/// let record = session.record();
///
/// // Later, and with the bank in another order.
/// let bank = bank.select_items(bank.items().iter().rev().map(|item| item.name()))?;
/// let restored = AdaptiveTest::builder(&bank).build()?.restore(&record)?;
/// assert_eq!(restored.score(), session.score());
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Record {
    /// The seed that the test was started with.
    #[cfg_attr(feature = "serde", serde(with = "as_text"))]
    pub seed: u64,
    /// Every item that was offered, with its code or `None` if it was skipped.
    pub answers: Vec<(String, Option<i32>)>,
    /// The item that is being asked, unless the test has ended.
    pub asking: Option<String>,
    /// The estimate from those answers, by which a change of their items shows.
    pub estimate: Vec<f64>,
    /// The prior and the items to leave out, if the test was started with any.
    #[cfg_attr(feature = "serde", serde(default))]
    pub person: Person,
}

/// Many readers of JSON round whole numbers past 2^53.
#[cfg(feature = "serde")]
mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(seed: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(seed)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

impl Session {
    /// What [`AdaptiveTest::restore`] needs to go on with this test.
    pub fn record(&self) -> Record {
        let name = |item: usize| self.test.item_name(item).unwrap_or_default().to_owned();
        Record {
            seed: self.seed,
            answers: self
                .history()
                .iter()
                .map(|&(item, code)| (name(item), code))
                .collect(),
            asking: if let Step::Ask(item) = self.step() {
                Some(name(item))
            } else {
                None
            },
            estimate: self.score().estimate.clone(),
            person: self.profile.person.clone(),
        }
    }
}

impl AdaptiveTest {
    /// Goes on with a stored test, at the same score and with the same item being asked.
    ///
    /// Items may have been added, retired or reordered since. It is refused if the answers now give
    /// another score, as when a scored item is gone. A new item that is gone just leaves the
    /// history. If the item being asked is gone, another is chosen.
    ///
    /// A test that had ended stays so. If the present rules would go on, its reason is
    /// [`Length`](super::StopReason::Length).
    ///
    /// # Errors
    ///
    /// If a scored item is gone, or the answers now give another score.
    pub fn restore(&self, record: &Record) -> Result<Session> {
        let profile = Profile::new(self, &record.person)?;
        let mut session = Session::new(self.clone(), record.seed, profile);
        let mut gone = Vec::new();
        for (name, code) in &record.answers {
            match self.item_index(name) {
                Some(item) => session.add(item, *code)?,
                None => gone.extend(self.0.options.is_scored(*code).then_some(name)),
            }
        }
        let estimate = &session.score().estimate;
        let agrees = |(now, then): (&f64, &f64)| (now - then).abs() <= SAME_SCORE;
        if estimate.len() != record.estimate.len()
            || !estimate.iter().zip(&record.estimate).all(agrees)
        {
            let reason = if gone.is_empty() {
                format!(
                    "its answers gave the score {:.3?}, and now give {estimate:.3?}",
                    record.estimate
                )
            } else {
                format!("{gone:?} had answers and are gone, and the rest give another score")
            };
            return Err(Error::ChangedTest { reason });
        }
        let Some(asking) = &record.asking else {
            // A session is stopped until it is planned.
            let planned = session.clone().planned();
            return Ok(if matches!(planned.step(), Step::Stop(_)) {
                planned
            } else {
                session
            });
        };
        Ok(match self.item_index(asking) {
            Some(item) => session.asking(item),
            None => session.planned(),
        })
    }
}
