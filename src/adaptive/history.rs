//! A test that was stored as its seed and its history.

use super::person::Profile;
use super::{AdaptiveTest, Session, Step};
use crate::{Error, Result};

/// Under a maximum exposure, the share of an area's items that are better than the one asked is
/// below this on average. Items of another bank, which are as good as random, give one half.
const MOST_PASSED_OVER: f64 = 1.0 / 3.0;

/// How the items of a history compare with the others that were left in the same quotas.
#[derive(Default)]
struct Standing {
    /// The most that were better than an item that was asked, and the sum of their shares.
    most_better: usize,
    shares: f64,
}

impl Standing {
    fn add(&mut self, session: &Session, item: usize) {
        let Some(constraints) = &session.test.0.constraints else {
            return;
        };
        let (roles, mut merits) = (&constraints.roles, session.merits());
        for (offered, _) in session.offered() {
            merits[offered] = f64::NEG_INFINITY;
        }
        let peers = (0..merits.len()).filter(|&other| roles[other].areas == roles[item].areas);
        let better = peers.clone().filter(|&other| merits[other] > merits[item]);
        let better = better.count();
        self.most_better = self.most_better.max(better);
        self.shares += better as f64 / peers.count() as f64;
    }

    /// Whether a release with other pacing and other pools could have asked these items.
    fn is_plausible(&self, session: &Session) -> bool {
        let options = &session.test.0.options;
        let blueprint = &options.blueprint;
        if !blueprint.enemies.is_empty() || !blueprint.passages.is_empty() {
            false
        } else if options.exposure_limit().is_some() {
            self.shares <= MOST_PASSED_OVER * session.offered().count() as f64
        } else {
            !blueprint.quotas.is_empty() && self.most_better < options.random_among
        }
    }
}

impl AdaptiveTest {
    /// Rebuilds a test from its seed and its [history](Session::history), by giving it again.
    ///
    /// A history knows its items by index, so it is refused unless these rules on this bank ask
    /// those items. Releases differ in when they turn to a quota and which items they hold back.
    /// Under those rules it is enough that the items were among the best of their areas, so a
    /// changed bank can go unnoticed in a short history.
    ///
    /// A [`Record`](super::Record) survives changes to the bank, keeps a
    /// [`Person`](super::Person), and is quicker to restore.
    ///
    /// # Errors
    ///
    /// If this test would not have asked these items, or a code is off its item's scale.
    pub fn resume(
        &self,
        seed: u64,
        history: impl IntoIterator<Item = (usize, Option<i32>)>,
    ) -> Result<Session> {
        let mut session = Session::new(self.clone(), seed, Profile::default());
        let mut standing = Standing::default();
        let mut first_surprise = None;
        for (place, (item, code)) in history.into_iter().enumerate() {
            // New items change neither the score nor the other items, so their places do not
            // matter.
            if item < self.bank().n_items() && session.choose() != Step::Ask(item) {
                standing.add(&session, item);
                first_surprise.get_or_insert((item, place + 1));
            }
            session.add(item, code)?;
        }
        match first_surprise {
            Some((item, place)) if !standing.is_plausible(&session) => Err(Error::ChangedTest {
                reason: format!(
                    "they would not have asked item {item} in place {place}; store a `Record`"
                ),
            }),
            _ => Ok(session.planned()),
        }
    }
}
