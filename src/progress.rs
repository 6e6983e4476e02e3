//! Progress reports and cancellation.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How far a long call has come.
///
/// Every long call takes a callback that receives these, at least about once a second and possibly
/// from several threads. A long step repeats its last report. Returning [`ControlFlow::Break`] makes
/// the call end with [`Error::Cancelled`].
///
/// ```
/// use sparse_mirt::{Error, Estimator, models::M2pl, simulate::Design};
/// use std::ops::ControlFlow;
///
/// let data = Design::prenet(500).simulate(1)?;
/// let impatient = Estimator::new(M2pl, 3).progress(|_| ControlFlow::Break(()));
/// std::assert_matches!(impatient.explore(&data.responses), Err(Error::Cancelled));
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

/// A step that has been silent for this long repeats its last report.
const PULSE: Duration = Duration::from_millis(200);

struct Listener {
    callback: Box<Callback>,
    last: Mutex<(Progress, Instant)>,
}

/// The user's callback, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Monitor(Option<Arc<Listener>>);

impl Monitor {
    /// For work that nobody watches.
    pub const NONE: &Self = &Self(None);

    pub fn new(callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        let first = Progress {
            stage: "starting",
            done: 0,
            total: None,
        };
        Self(Some(Arc::new(Listener {
            callback: Box::new(callback),
            last: Mutex::new((first, Instant::now())),
        })))
    }

    pub fn report(&self, stage: &'static str, done: usize, total: Option<usize>) -> Result<()> {
        let Some(listener) = &self.0 else {
            return Ok(());
        };
        let progress = Progress { stage, done, total };
        // A refusal leaves the time as it was, so that the next pulse of every other task asks too.
        if (listener.callback)(progress).is_break() {
            return Err(Error::Cancelled);
        }
        if let Ok(mut last) = listener.last.try_lock() {
            *last = (progress, Instant::now());
        }
        Ok(())
    }

    /// Lets the callback cancel in the middle of a step. It is cheap enough for an inner loop.
    pub fn pulse(&self) -> Result<()> {
        let last = self
            .0
            .as_ref()
            .and_then(|listener| Some(*listener.last.try_lock().ok()?));
        match last {
            Some((progress, time)) if time.elapsed() > PULSE => {
                self.report(progress.stage, progress.done, progress.total)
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
            Some(listener) => {
                Self::new(move |_| (listener.callback)(Progress { stage, done, total }))
            }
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
