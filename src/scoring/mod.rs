//! Trait estimates from given item parameters.
//!
//! ```
//! use sparse_mirt::scoring::{Method, Scorer};
//! use sparse_mirt::simulate::Design;
//!
//! let data = Design::block(200, 2).simulate(1)?;
//! let scorer = Scorer::new(&data.parameters).method(Method::Map);
//! let scores = scorer.score(&data.responses)?;
//! assert!(scores.reliability()[0].unwrap() > 0.6);
//!
//! // One person, from (item index, code) pairs.
//! let one = scorer.score_one(data.responses.answers(0))?;
//! assert_eq!(one.estimate, scores.estimate(0));
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod information;
mod plausible;
mod point;
mod pooling;
mod propagation;
mod scores;
mod span;
mod sums;
mod workspace;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

pub(crate) use information::eta_information;
pub(crate) use point::posterior_mode;
pub use pooling::{Pooled, pool};
pub use scores::{Score, ScoreStatus, Scores};
pub(crate) use span::Span;
pub(crate) use sums::{SumChances, Summand};

use self::scores::Covariances;
use self::workspace::Workspace;
use crate::data::{Background, Match, Versions};
use crate::error::{check_limit, check_option};
use crate::kernel::fold_blocks;
use crate::models::{Prepared, Spacing};
use crate::progress::Monitor;
use crate::samplers::{Integrator, choice};
use crate::{Parameters, Progress, Responses, Result, limits};

/// Whole covariances are kept while they take no more numbers than this.
const MOST_COVARIANCES: usize = 1 << 24;
const SMALLEST_BLOCK: usize = 64;
const PERSONS_PER_REPORT: usize = 2048;

/// How a person's traits are estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// The posterior mean and covariance: by adaptive quadrature for up to four traits or for
    /// a bifactor or two-tier model, and else by expectation propagation.
    #[default]
    Eap,
    /// The posterior mode, with the inverse of the observed information plus the prior's precision.
    Map,
    /// Maximum likelihood, with the inverse of the observed information. It can be infinite.
    Ml,
    /// Warm's weighted likelihood, in its form for several traits: the maximum of the likelihood
    /// times the root of the information's determinant. It is finite for perfect scores too.
    Wle,
}

/// Scores any number of persons with one set of parameters. A score never depends on its batch.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scorer {
    model: Arc<Prepared>,
    /// The points of the posterior, unless there are too many traits for a rule.
    integrator: Option<Arc<Integrator>>,
    method: Method,
    pub(crate) monitor: Monitor,
}

/// Responses, with the model's cell for each of theirs.
#[derive(Clone, Debug)]
struct Batch {
    responses: Responses,
    matches: Vec<Match>,
    versions: Versions,
}

impl Batch {
    fn answers(&self, person: usize) -> impl Iterator<Item = Match> {
        let group = self.responses.background(person).group;
        let cells = self.responses.row(person).iter();
        cells.map(move |&cell| self.versions.cell(group, self.matches[cell as usize]))
    }
}

impl Scorer {
    /// Scores by [`Method::Eap`], with the parameters' trait distribution as the prior.
    ///
    /// # Panics
    ///
    /// Never: parameters are validated when they are made.
    pub fn new(parameters: &Parameters) -> Self {
        let points = choice::for_scores(parameters).expect("valid parameters have points");
        let model = Prepared::new(parameters);
        Self {
            model: Arc::new(if points.is_some() {
                model
            } else {
                model.tabulated(Spacing::ROUGH)
            }),
            integrator: points.map(|points| Arc::new(Integrator::new(parameters, &points))),
            method: Method::default(),
            monitor: Monitor::default(),
        }
    }

    /// Uses another method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Reports the persons scored, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// Scores every row, in order. Items are matched by name, labels by their text, and then codes.
    ///
    /// Items may be absent or in any order. A code of an item's scale that its calibration lacked
    /// counts as the [nearest category](ScoreStatus::NearestCategory). An unknown item, or a code
    /// off the scale, is refused.
    ///
    /// Under a model with groups or covariates the responses need those [facts](Responses::facts).
    /// Each person gets their group's items and their own prior. [`Method::Ml`] and [`Method::Wle`]
    /// use no prior, so they suit decisions about single persons.
    ///
    /// # Errors
    ///
    /// If an item, label or code is unknown to the model, the batch is past a
    /// [limit](crate::limits), or the callback cancels.
    pub fn score(&self, responses: &Responses) -> Result<Scores> {
        let (persons, size) = (responses.n_persons(), self.parameters().n_traits());
        check_limit(
            "scores and standard errors",
            persons.saturating_mul(2 * size),
            limits::VALUES,
        )?;
        let batch = self.batch(responses)?;
        let are_kept = persons * size * size <= MOST_COVARIANCES || size == 1;
        let (width, stride) = if are_kept {
            (size * size, 1)
        } else {
            (size, size + 1)
        };
        let mut values = vec![0.0; persons * (size + width)];
        let finished = self.monitor.counter("scoring", persons);
        let statuses = self.for_each_person(
            &batch,
            0..persons,
            &finished,
            &mut values,
            |workspace, _, out| {
                let status = workspace.score();
                let (estimate, covariance) = out.split_at_mut(size);
                estimate.copy_from_slice(&workspace.centring.mean);
                for (kept, value) in covariance
                    .iter_mut()
                    .zip(workspace.centring.covariance.iter().step_by(stride))
                {
                    *kept = *value;
                }
                status
            },
        )?;
        let covariances = if are_kept {
            Covariances::Kept
        } else {
            Covariances::Recomputed(Box::new((self.clone(), batch)))
        };
        Ok(Scores::new(
            self.parameters().trait_names(),
            self.method,
            values,
            covariances,
            statuses,
            responses,
        ))
    }

    /// Scores one person, from (item index, code) pairs in any order.
    ///
    /// # Errors
    ///
    /// If an index is past the last item or repeated, a code is off its item's scale, or the model
    /// has groups or covariates.
    pub fn score_one(&self, answers: impl IntoIterator<Item = (usize, i32)>) -> Result<Score> {
        self.parameters().check_one_population("`score_one`")?;
        let catalogue = &self.parameters().catalogue;
        let answers = answers
            .into_iter()
            .map(|(item, code)| catalogue.cell(item, code))
            .collect::<Result<Vec<_>>>()?;
        let mut workspace = Workspace::new(self);
        workspace.set_person(answers.into_iter(), Background::default());
        for &[cell, next] in workspace.cells.array_windows() {
            let item = catalogue.item_of(cell);
            let is_once = item != catalogue.item_of(next);
            check_option(
                is_once,
                "an item",
                "answered once only",
                catalogue.items[item].name(),
            )?;
        }
        Ok(workspace.whole_score())
    }

    fn parameters(&self) -> &Parameters {
        &self.model.parameters
    }

    fn batch(&self, responses: &Responses) -> Result<Batch> {
        Ok(Batch {
            matches: responses.matches(&self.parameters().catalogue)?,
            responses: responses
                .with_backgrounds(&self.parameters().population.predictors)?
                .answers_only(),
            versions: self.parameters().versions(),
        })
    }

    /// Runs `work` in parallel on these persons, with their answers in the workspace and their part
    /// of `out`.
    fn for_each_person<'a, T: Send>(
        &'a self,
        batch: &'a Batch,
        persons: Range<usize>,
        finished: &(impl Fn(usize) -> Result<()> + Sync),
        out: &mut [f64],
        work: impl Fn(&mut Workspace<'a>, usize, &mut [f64]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let width = out.len() / persons.len();
        let block = |rows: Range<usize>, out: &mut [f64]| {
            let mut workspace = Workspace::new(self);
            let mut results = Vec::with_capacity(rows.len());
            for part in out.chunks_mut(PERSONS_PER_REPORT * width) {
                for out in part.chunks_exact_mut(width) {
                    self.monitor.pulse()?;
                    let person = persons.start + rows.start + results.len();
                    workspace.set_person(batch.answers(person), batch.responses.background(person));
                    results.push(work(&mut workspace, person, out));
                }
                finished(part.len() / width)?;
            }
            Ok(results)
        };
        let join = |first: Result<Vec<T>>, second: Result<Vec<T>>| {
            Ok(first?.into_iter().chain(second?).collect())
        };
        fold_blocks(persons.len(), SMALLEST_BLOCK, out, &block, &join)
    }
}
