//! Scores one person at a time.

use super::propagation::Propagation;
use super::{Method, Score, ScoreStatus, Scorer, point};
use crate::data::{Background, Match};
use crate::kernel::small::packed;
use crate::samplers::{Centring, Integral, Integrator, Posterior};

/// Buffers for one thread, with one person's answers.
pub(super) struct Workspace<'a> {
    scorer: &'a Scorer,
    /// The answers as the model's cells, in rising order.
    pub cells: Vec<u32>,
    background: Background<'a>,
    /// Whether a nearest category stands in for one of them.
    has_nearest: bool,
    /// The last estimate and its covariance.
    pub centring: Centring<f64>,
    integral: Option<Box<dyn Integral + 'a>>,
    posterior: Option<Box<dyn Posterior + 'a>>,
    propagation: Propagation,
    moments: Vec<f64>,
}

impl<'a> Workspace<'a> {
    pub fn new(scorer: &'a Scorer) -> Self {
        let size = scorer.parameters().n_traits();
        Self {
            scorer,
            cells: Vec::new(),
            background: Background::default(),
            has_nearest: false,
            centring: Centring::new(size),
            integral: scorer
                .integrator
                .as_ref()
                .map(|integrator| integrator.integral()),
            posterior: None,
            propagation: Propagation::default(),
            moments: vec![0.0; packed(size + 1, 0)],
        }
    }

    pub fn set_person(&mut self, answers: impl Iterator<Item = Match>, background: Background<'a>) {
        self.background = background;
        self.centring.prior.assume(&self.scorer.model, background);
        self.cells.clear();
        self.has_nearest = false;
        for answer in answers {
            self.cells.push(answer.cell);
            self.has_nearest |= answer.is_nearest;
        }
        self.cells.sort_unstable();
    }

    /// The nodes of `integrator` centred on the person, and the answers to weigh them by.
    pub fn posterior(&mut self, integrator: &'a Integrator) -> (&mut (dyn Posterior + 'a), &[u32]) {
        let posterior = self.posterior.get_or_insert_with(|| integrator.workspace());
        posterior.centre(&self.cells, self.background, &mut []);
        (&mut **posterior, &self.cells)
    }

    pub fn whole_score(&mut self) -> Score {
        let status = self.score();
        Score::new(&self.centring.mean, &self.centring.covariance, status)
    }

    /// Leaves the estimate and its covariance in the centring.
    pub fn score(&mut self) -> ScoreStatus {
        let model = &*self.scorer.model;
        self.centring.start_at_prior(model);
        if self.cells.is_empty() {
            return ScoreStatus::NoAnswers;
        }
        match self.scorer.method {
            Method::Eap => match &mut self.integral {
                Some(integral) => {
                    integral.centre(&self.cells, self.background, &mut []);
                    integral.weigh(&self.cells, 0);
                    integral.moments(&mut self.moments);
                    centre_moments(&self.moments, &mut self.centring);
                }
                None => self.propagation.run(model, &self.cells, &mut self.centring),
            },
            method => match point::estimate(method, model, &self.cells, &mut self.centring) {
                ScoreStatus::Estimated => {}
                failure => return failure,
            },
        }
        if self.has_nearest {
            ScoreStatus::NearestCategory
        } else {
            ScoreStatus::Estimated
        }
    }
}

/// Sets the mean and the covariance from the lower triangle of E[x x'], for x = (1, theta).
fn centre_moments(moments: &[f64], centring: &mut Centring<f64>) {
    let size = centring.mean.len();
    let mean = |k: usize| moments[packed(k + 1, 0)];
    for k in 0..size {
        centring.mean[k] = mean(k);
        for l in 0..size {
            centring.covariance[k * size + l] =
                moments[packed(k.max(l) + 1, k.min(l) + 1)] - mean(k) * mean(l);
        }
    }
}
