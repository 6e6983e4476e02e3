//! Multidimensional adaptive tests.
//!
//! An [`AdaptiveTest`] is a bank with its rules, and is shared between threads. A [`Session`] is
//! one person's test in progress: a small value that a service stores as a [`Record`].
//!
//! | To | Use |
//! |---|---|
//! | Follow a blueprint | [`Quota`], [`Passage`], [`TestBuilder::enemies`] |
//! | Protect the bank | [`TestBuilder::max_exposure`], [`TestBuilder::max_skips`] |
//! | Choose items | [`DOptimal`], [`AOptimal`], [`Composite`], or your own [`Selection`] |
//! | End a test | [`FixedLength`], [`Precision`], [`CompositePrecision`], [`Decision`], or your own [`Stopping`] |
//! | Test somebody again | [`Person`] |
//! | Try out new items | [`TestBuilder::new_items`] |
//! | Judge a design | [`Simulator`] |
//!
//! ```
//! use sparse_mirt::adaptive::{AdaptiveTest, DOptimal, Precision, Step};
//! use sparse_mirt::simulate::Design;
//!
//! let bank = Design::block(1, 2).items_per_trait(60, 20).simulate(1)?.parameters;
//! let test = AdaptiveTest::builder(&bank).selection(DOptimal).stopping(Precision::new(0.4, 40)).build()?;
//!
//! let mut session = test.start(7);
//! while let Step::Ask(item) = session.step() {
//!     session.answer(item, (item % 2) as i32)?; // the person's answer
//! }
//! assert!(session.score().standard_errors().iter().all(|&error| error < 0.4));
//!
//! let rebuilt = test.restore(&session.record())?;
//! assert_eq!(rebuilt.score(), session.score());
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod bank;
mod blueprint;
mod builder;
mod composite;
mod decision;
mod exposure;
mod history;
mod options;
mod pacing;
mod person;
mod planner;
mod pricing;
mod record;
mod rules;
#[cfg(feature = "serde")]
mod saved;
mod seeding;
mod selection;
mod session;
mod simulation;
mod simulator;
mod stopping;

use std::sync::Arc;

pub use blueprint::{Passage, Quota, UnmetRule};
pub use builder::TestBuilder;
pub use composite::{Composite, CompositePrecision};
pub use decision::Decision;
pub use options::SkipScoring;
pub use person::Person;
pub use record::Record;
pub use selection::{AOptimal, DOptimal, Selection, Situation};
pub use session::{Session, Step};
pub use simulation::{AbilityGroup, Simulation};
pub use simulator::Simulator;
pub use stopping::{FixedLength, Precision, StopReason, Stopping};

use self::rules::Rules;
use crate::{Parameters, Result};

/// A bank of items with the rules for giving them. Clones share one bank.
///
/// Items are known by index: the bank's first, and then any [new items](TestBuilder::new_items).
#[derive(Clone, Debug)]
pub struct AdaptiveTest(Arc<Rules>);

impl AdaptiveTest {
    /// Starts to configure a test on these items. Their trait distribution is the prior.
    pub fn builder(bank: &Parameters) -> TestBuilder {
        TestBuilder::new(bank, options::Options::default())
    }

    /// Starts to configure a test with these rules on another bank, such as a recalibrated one.
    ///
    /// Items are matched by name. One that the bank lacks leaves its rules, and a new item that the
    /// bank now has is no longer seeded. An item that was added is in no quota until you
    /// [put it there](TestBuilder::add_to_quota).
    ///
    /// ```
    /// use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Quota};
    /// use sparse_mirt::simulate::Design;
    ///
    /// let bank = Design::block(1, 1).items_per_trait(30, 0).simulate(1)?.parameters;
    /// let test = AdaptiveTest::builder(&bank).stopping(FixedLength(9)).quota(Quota::new(0..3, 3..=3)).build()?;
    ///
    /// // With item1 retired, the quota has only two items left.
    /// let smaller = bank.select_items(bank.items()[1..].iter().map(|item| item.name()))?;
    /// assert!(test.with_bank(&smaller).build().is_err());
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn with_bank(&self, bank: &Parameters) -> TestBuilder {
        TestBuilder::new(bank, self.0.options.moved(self.bank(), bank))
    }

    /// Begins one person's test. Give each person their own `seed`: it drives all that is random.
    pub fn start(&self, seed: u64) -> Session {
        Session::new(self.clone(), seed, person::Profile::default()).planned()
    }

    /// Begins the test of a [`Person`] with their own prior, or with items to leave out.
    ///
    /// # Errors
    ///
    /// If the prior does not suit the bank, an item to leave out is unknown, or the blueprint
    /// cannot be met without those items.
    pub fn start_for(&self, person: &Person, seed: u64) -> Result<Session> {
        let profile = person::Profile::checked(self, person)?;
        Ok(Session::new(self.clone(), seed, profile).planned())
    }

    /// The calibrated items.
    pub fn bank(&self) -> &Parameters {
        &self.0.bank.model.parameters
    }

    /// The index of the bank item or the new one with this name.
    pub fn item_index(&self, name: &str) -> Option<usize> {
        let new = || {
            let names = &self.0.options.new_items.names;
            Some(self.bank().n_items() + names.iter().position(|new| new == name)?)
        };
        self.bank().item_index(name).ok().or_else(new)
    }

    /// The name of a bank item or a new one.
    pub fn item_name(&self, item: usize) -> Option<&str> {
        match item.checked_sub(self.bank().n_items()) {
            None => Some(self.bank().items()[item].name()),
            Some(new) => Some(self.0.options.new_items.names.get(new)?),
        }
    }
}
