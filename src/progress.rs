//! Progress reports and cancellation.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Result};

/// How far a long call has come.
///
/// Every long call takes a callback that receives these, possibly from several threads. Returning
/// [`ControlFlow::Break`] makes the call end with [`Error::Cancelled`].
///
/// ```
/// use sparse_mirt::{Error, Estimator, models::M2pl, simulate::Design};
/// use std::ops::ControlFlow;
///
/// let data = Design::prenet(500).simulate(1)?;
/// let impatient = Estimator::new(M2pl, 3).progress(|_| ControlFlow::Break(()));
/// assert!(matches!(impatient.explore(&data.responses), Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in a few words.
    pub stage: &'static str,
    /// Steps of this stage that are finished.
    pub done: usize,
    /// Steps in this stage, where that is known beforehand.
    pub total: Option<usize>,
}

type Callback = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

/// The user's callback, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Monitor(Option<Arc<Callback>>);

impl Monitor {
    pub fn new(callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub fn report(&self, stage: &'static str, done: usize, total: Option<usize>) -> Result<()> {
        match &self.0 {
            Some(callback) if callback(Progress { stage, done, total }).is_break() => {
                Err(Error::Cancelled)
            }
            _ => Ok(()),
        }
    }

    /// A function that any thread calls with the number of steps it has just finished.
    pub fn counter(
        &self,
        stage: &'static str,
        total: usize,
    ) -> impl Fn(usize) -> Result<()> + Sync {
        let done = AtomicUsize::new(0);
        move |steps| {
            self.report(
                stage,
                done.fetch_add(steps, Ordering::Relaxed) + steps,
                Some(total),
            )
        }
    }

    /// A monitor for the work inside one step: it can still cancel, but it reports that step.
    pub fn within(&self, stage: &'static str, done: usize, total: Option<usize>) -> Self {
        match self.0.clone() {
            Some(callback) => Self::new(move |_| callback(Progress { stage, done, total })),
            None => Self(None),
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() {
            "Monitor(callback)"
        } else {
            "Monitor(none)"
        })
    }
}
