//! Multidimensional adaptive tests.
//!
//! An [`AdaptiveTest`] is a bank with its rules, and is shared between threads. A [`Session`] is
//! one person's test in progress: a small value that a service stores as a [`Record`].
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
mod builder;
mod exposure;
mod quotas;
mod record;
mod selection;
mod session;
mod simulator;
mod stopping;

use std::sync::Arc;

pub use builder::TestBuilder;
pub use quotas::Quota;
pub use record::Record;
pub use selection::{AOptimal, DOptimal, Selection, Situation};
pub use session::{Session, Step};
pub use simulator::{Simulation, Simulator};
pub use stopping::{FixedLength, Precision, StopReason, Stopping};

use self::bank::Bank;
use crate::Parameters;

/// A bank of items with the rules for giving them. Clones share one bank.
///
/// Items are known by index: the bank's first, and then any [new items](TestBuilder::new_items).
#[derive(Clone, Debug)]
pub struct AdaptiveTest(Arc<Rules>);

#[derive(Clone, Debug)]
struct Rules {
    bank: Arc<Bank>,
    selection: Arc<dyn Selection>,
    stopping: Arc<dyn Stopping>,
    first_item: Option<usize>,
    random_among: usize,
    /// The chance that each item may be used in a test. It is empty with no maximum exposure.
    eligibility: Vec<f64>,
    quotas: Vec<Quota>,
    new_items: Vec<String>,
    new_per_test: usize,
}

impl AdaptiveTest {
    /// Starts to configure a test on these items. Their trait distribution is the prior.
    pub fn builder(bank: &Parameters) -> TestBuilder {
        TestBuilder::new(bank)
    }

    /// Begins one person's test. Give each person their own `seed`: it drives all that is random.
    pub fn start(&self, seed: u64) -> Session {
        Session::new(self.clone(), seed).planned()
    }

    /// The calibrated items.
    pub fn bank(&self) -> &Parameters {
        &self.0.bank.model.parameters
    }

    /// The index of the bank item or the new one with this name.
    pub fn item_index(&self, name: &str) -> Option<usize> {
        let new =
            || Some(self.bank().n_items() + self.0.new_items.iter().position(|new| new == name)?);
        self.bank().item_index(name).ok().or_else(new)
    }

    /// The name of a bank item or a new one.
    pub fn item_name(&self, item: usize) -> Option<&str> {
        let new = || {
            self.0
                .new_items
                .get(item - self.bank().n_items())
                .map(String::as_str)
        };
        self.bank()
            .items()
            .get(item)
            .map(|item| item.name())
            .or_else(new)
    }
}
