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
mod scores;

use std::ops::{ControlFlow, Range};

pub(crate) use information::eta_information;
pub(crate) use point::posterior_mode;
pub use scores::{Score, ScoreStatus, Scores};

use crate::error::check_option;
use crate::kernel::fold_blocks;
use crate::kernel::small::packed;
use crate::progress::Monitor;
use crate::samplers::{Centring, GaussHermite, Integrator, Points, Posterior};
use crate::{Parameters, Progress, Responses, Result};

/// How a person's traits are estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// The posterior mean and covariance: by adaptive quadrature for up to four traits, and for more
    /// from 1,024 fixed quasi-random points, which leave an error of about 0.01.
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
#[derive(Debug)]
#[must_use]
pub struct Scorer {
    integrator: Integrator,
    method: Method,
    pub(crate) monitor: Monitor,
}

/// Buffers for one thread.
struct Workspace<'a> {
    scorer: &'a Scorer,
    centring: Centring<f64>,
    posterior: Option<Box<dyn Posterior + 'a>>,
    moments: Vec<f64>,
}

impl Scorer {
    /// Scores by [`Method::Eap`], with the parameters' trait distribution as the prior.
    pub fn new(parameters: &Parameters) -> Self {
        let points = match parameters.n_traits() {
            1 => GaussHermite::new(40).rule(1),
            2 => GaussHermite::new(15).rule(2),
            3 => GaussHermite::new(7).rule(3),
            4 => GaussHermite::new(5).rule(4),
            traits => Points::quasi_random(traits, 1024),
        };
        let points = points.expect("parameters have a valid number of traits");
        Self {
            integrator: Integrator::new(parameters, &points),
            method: Method::default(),
            monitor: Monitor::default(),
        }
    }

    /// Uses another method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Reports the persons scored, and lets the callback cancel. See [`Progress`].
    pub fn progress(self, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { monitor: Monitor::new(callback), ..self }
    }

    /// Scores every row, in order. Items are matched by name, and codes by the stored code map.
    ///
    /// Items may be absent or in any order. An item or a code that the parameters lack is refused.
    pub fn score(&self, responses: &Responses) -> Result<Scores> {
        let size = self.parameters().n_traits();
        let mut values = vec![0.0; responses.n_persons() * (size + size * size)];
        let statuses = self.for_each_person(responses, &mut values, |workspace, _, cells, out| {
            let status = workspace.score(cells);
            out[..size].copy_from_slice(&workspace.centring.mean);
            out[size..].copy_from_slice(&workspace.centring.covariance);
            status
        })?;
        Ok(Scores::new(size, self.method, values, statuses, responses))
    }

    /// Scores one person, from (item index, code) pairs in any order.
    pub fn score_one(&self, answers: impl IntoIterator<Item = (usize, i32)>) -> Result<Score> {
        let catalogue = &self.parameters().catalogue;
        let mut cells = answers
            .into_iter()
            .map(|(item, code)| catalogue.cell(item, code))
            .collect::<Result<Vec<u32>>>()?;
        cells.sort_unstable();
        for pair in cells.windows(2) {
            let item = catalogue.item_of(pair[0]);
            check_option(
                item != catalogue.item_of(pair[1]),
                "an item",
                "answered once only",
                catalogue.items[item].name(),
            )?;
        }
        let mut workspace = self.workspace();
        let status = workspace.score(&cells);
        Ok(Score::new(&workspace.centring.mean, &workspace.centring.covariance, status))
    }

    fn parameters(&self) -> &Parameters {
        &self.integrator.model.parameters
    }

    fn workspace(&self) -> Workspace<'_> {
        let size = self.parameters().n_traits();
        Workspace {
            scorer: self,
            centring: Centring::new(size),
            posterior: None,
            moments: vec![0.0; packed(size + 1, 0)],
        }
    }

    /// Runs `work` in parallel with each person's index, their cells here, and their part of `out`.
    fn for_each_person<T: Send>(
        &self,
        responses: &Responses,
        out: &mut [f64],
        work: impl Fn(&mut Workspace, usize, &[u32], &mut [f64]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let cell_of = self.parameters().catalogue.translate(&responses.catalogue)?;
        let (width, finished) =
            (out.len() / responses.n_persons(), self.monitor.counter("scoring", responses.n_persons()));
        let block = |persons: Range<usize>, out: &mut [f64]| {
            let (mut workspace, mut cells, mut results) =
                (self.workspace(), Vec::new(), Vec::with_capacity(persons.len()));
            let mut reported = persons.start;
            for (person, out) in persons.clone().zip(out.chunks_exact_mut(width)) {
                cells.clear();
                cells.extend(responses.row(person).iter().map(|&cell| cell_of[cell as usize]));
                cells.sort_unstable();
                results.push(work(&mut workspace, person, &cells, out));
                if person + 1 == persons.end.min(reported + 2048) {
                    finished(person + 1 - std::mem::replace(&mut reported, person + 1))?;
                }
            }
            Ok(results)
        };
        let join = |first: Result<Vec<T>>, second: Result<Vec<T>>| {
            first.and_then(|first| Ok(first.into_iter().chain(second?).collect()))
        };
        fold_blocks(responses.n_persons(), 64, out, &block, &join)
    }
}

impl<'a> Workspace<'a> {
    fn posterior(&mut self) -> &mut (dyn Posterior + 'a) {
        &mut **self.posterior.get_or_insert_with(|| self.scorer.integrator.workspace())
    }

    /// Leaves the estimate and its covariance in the centring.
    fn score(&mut self, cells: &[u32]) -> ScoreStatus {
        let model = &self.scorer.integrator.model;
        self.centring.start_at_prior(model);
        if cells.is_empty() {
            return ScoreStatus::NoAnswers;
        }
        if self.scorer.method != Method::Eap {
            return point::estimate(self.scorer.method, model, cells, &mut self.centring);
        }
        let mut moments = std::mem::take(&mut self.moments);
        self.posterior().integrate(cells, 0, &mut []);
        self.posterior().moments(&mut moments);
        let (size, mean) = (self.centring.mean.len(), |k: usize| moments[packed(k + 1, 0)]);
        for k in 0..size {
            self.centring.mean[k] = mean(k);
            (0..size).for_each(|l| {
                self.centring.covariance[k * size + l] =
                    moments[packed(k.max(l) + 1, k.min(l) + 1)] - mean(k) * mean(l)
            });
        }
        self.moments = moments;
        ScoreStatus::Estimated
    }
}
