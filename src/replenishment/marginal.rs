//! A new item's likelihood with each person's traits integrated out, given their answers to the
//! bank.

use nalgebra::{DMatrix, DVector};

use super::RegressionFit;
use crate::kernel::small::{Factor, add_scaled, inner};
use crate::kernel::{dot, exponentiate, gram, mix, project};
use crate::models::{ItemModel, Order, Terms};
use crate::optimizers::Restraints;
use crate::progress::Monitor;
use crate::samplers::{Centres, Integrator};
use crate::{Responses, Result};

/// A step that is worth less log-likelihood than this is the last, and leaves a far smaller error.
const TOLERANCE: f64 = 0.01;
const MOST_PASSES: usize = 40;
/// Slopes that grow past this have no finite estimate.
const RUNAWAY: f64 = 30.0;

/// What is known about the persons' traits.
#[derive(Clone, Copy)]
pub(super) enum Persons<'a> {
    /// Their posteriors, from these answers to the integrator's items.
    Uncertain(&'a Integrator, &'a Responses),
    /// Their values, a column for each person.
    Known(&'a DMatrix<f64>),
}

/// The log-likelihood at one point, with its derivatives in the estimated parameters.
#[derive(Clone, Debug)]
struct Sums {
    by_category: Vec<f64>,
    gradient: DVector<f64>,
    /// The observed information, and the covariance of the gradient.
    information: DMatrix<f64>,
    spread: DMatrix<f64>,
}

impl Sums {
    fn new(trial: &Trial) -> Self {
        let size = trial.at.len();
        Self {
            by_category: vec![0.0; trial.codes.len()],
            gradient: DVector::zeros(size),
            information: DMatrix::zeros(size, size),
            spread: DMatrix::zeros(size, size),
        }
    }

    fn merge(&mut self, other: &Self) {
        add_scaled(&mut self.by_category, 1.0, &other.by_category);
        self.gradient += &other.gradient;
        self.information += &other.information;
        self.spread += &other.spread;
    }

    fn log_likelihood(&self) -> f64 {
        self.by_category.iter().sum()
    }
}

/// One pattern of one item, on its way to the maximum.
#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub item: usize,
    codes: Vec<i32>,
    n_traits: usize,
    /// The traits of the pattern.
    used: Vec<usize>,
    /// The point to evaluate next: those loadings, and then the item's constants.
    at: Vec<f64>,
    /// Any fixed slopes, and the priors of the model's own parameters.
    restraints: Restraints,
    /// The best point so far.
    best: Option<(Vec<f64>, Sums)>,
    /// Whether it has converged, once it has ended.
    outcome: Option<bool>,
}

impl Trial {
    /// For the item with this index and these codes.
    pub fn new(model: &dyn ItemModel, item: usize, codes: &[i32], start: &RegressionFit) -> Self {
        let n_traits = start.loadings.len();
        let used: Vec<usize> = (0..n_traits)
            .filter(|&k| start.loadings[k] != 0.0)
            .collect();
        let at = used
            .iter()
            .map(|&k| start.loadings[k])
            .chain(start.constants())
            .collect();
        let mut restraints =
            Restraints::of_model(model, codes.len(), used.len() + start.intercepts.len());
        if let Some(slope) = model.fixed_slope() {
            restraints.held = (0..used.len()).map(|place| (place, slope)).collect();
        }
        Self {
            item,
            codes: codes.to_vec(),
            n_traits,
            used,
            at,
            restraints,
            best: None,
            outcome: None,
        }
    }

    /// Adds the priors, and takes out what is held or plays no part.
    fn restrain(&self, sums: &mut Sums) {
        for &(place, prior) in &self.restraints.priors {
            sums.gradient[place] += prior.pull(self.at[place]);
            sums.information[(place, place)] += prior.precision;
        }
        for place in 0..self.at.len() {
            let is_idle = place >= self.used.len() + self.codes.len() - 1
                && sums.information[(place, place)] == 0.0;
            if is_idle || self.is_held(place) {
                sums.gradient[place] = 0.0;
                sums.information.fill_row(place, 0.0);
                sums.information.fill_column(place, 0.0);
                sums.information[(place, place)] = 1.0;
            }
        }
    }

    fn is_held(&self, place: usize) -> bool {
        self.restraints.held.iter().any(|&(held, _)| held == place)
    }

    /// Takes a Newton step if the last was uphill, and else halves that one.
    fn advance(&mut self, model: &dyn ItemModel, mut sums: Sums) {
        let objective = |at: &[f64], sums: &Sums| sums.log_likelihood() - self.restraints.cost(at);
        if self
            .best
            .as_ref()
            .is_some_and(|(at, best)| objective(&self.at, &sums) < objective(at, best))
        {
            return self.halve();
        }
        self.restrain(&mut sums);
        let mut factor = Factor::new(self.at.len());
        factor.set_damped(sums.information.as_slice());
        let mut step = sums.gradient.as_slice().to_vec();
        factor.solve(&mut step);
        let gain = inner(&step, sums.gradient.as_slice()) / 2.0;
        let is_bounded = self.at[..self.used.len()]
            .iter()
            .all(|loading| loading.abs() < RUNAWAY);
        self.best = Some((self.at.clone(), sums));
        if !is_bounded || !gain.is_finite() {
            self.outcome = Some(false);
            return;
        }
        add_scaled(&mut self.at, 1.0, &step);
        for _ in 0..MOST_PASSES {
            if model.admits(&self.at[self.used.len()..]) {
                break;
            }
            self.halve();
        }
        // Where the likelihood only creeps up to a limit, the steps gain nothing but stay long.
        if gain < TOLERANCE && inner(&step[..self.used.len()], &step[..self.used.len()]) < TOLERANCE
        {
            self.outcome = Some(true);
        }
    }

    fn halve(&mut self) {
        if let Some((best, _)) = &self.best {
            for (value, best) in self.at.iter_mut().zip(best) {
                *value = (*value + best) / 2.0;
            }
        }
    }

    /// A value for each loading, zero outside the pattern, and one for each constant.
    fn expand(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut loadings = vec![0.0; self.n_traits];
        for (&k, &value) in self.used.iter().zip(values) {
            loadings[k] = value;
        }
        (loadings, values[self.used.len()..].to_vec())
    }

    /// The estimates, and each category's part of their log-likelihood.
    pub fn fit(&self) -> Option<(RegressionFit, &[f64])> {
        let (best, sums) = self.best.as_ref()?;
        let converged = self.outcome == Some(true);
        let (loadings, mut intercepts) = self.expand(if converged { &self.at } else { best });
        let own_parameters = intercepts.split_off(self.codes.len() - 1);
        let fit = RegressionFit {
            loadings,
            intercepts,
            own_parameters,
            log_likelihood: sums.log_likelihood(),
            converged,
        };
        Some((fit, &sums.by_category))
    }

    /// Those of the loadings and of the constants: from the observed information, or as a sandwich.
    pub fn standard_errors(&self, sandwich: bool) -> Option<(Vec<f64>, Vec<f64>)> {
        let (_, sums) = self.best.as_ref().filter(|_| self.outcome == Some(true))?;
        let inverse = sums.information.clone().cholesky()?.inverse();
        let covariance = if sandwich {
            &inverse * &sums.spread * &inverse
        } else {
            inverse
        };
        let mut errors = covariance.map_diagonal(f64::sqrt);
        for &(place, _) in &self.restraints.held {
            errors[place] = 0.0;
        }
        errors
            .iter()
            .all(|error| error.is_finite())
            .then(|| self.expand(errors.as_slice()))
    }
}

/// The answers to the new items, and who gave them.
pub(super) struct Likelihood<'a> {
    pub model: &'a dyn ItemModel,
    pub responses: &'a Responses,
    pub persons: Persons<'a>,
}

impl Likelihood<'_> {
    /// Brings each trial to its maximum. They share their passes over the persons, and are in order
    /// of their items.
    pub fn maximise(&self, trials: &mut [Trial], monitor: &Monitor) -> Result<()> {
        let Some(first) = trials.first() else {
            return Ok(());
        };
        let mut centres = Centres::new(self.responses.n_persons(), first.n_traits);
        for done in 0..MOST_PASSES {
            let mut open: Vec<&mut Trial> = trials
                .iter_mut()
                .filter(|trial| trial.outcome.is_none())
                .collect();
            if open.is_empty() {
                break;
            }
            monitor.report("calibrating new items", done, None)?;
            let sums = self.pass(&open, &mut centres, monitor)?;
            for (trial, sums) in open.iter_mut().zip(sums) {
                trial.advance(self.model, sums);
            }
        }
        Ok(())
    }

    fn pass(
        &self,
        trials: &[&mut Trial],
        centres: &mut Centres,
        monitor: &Monitor,
    ) -> Result<Vec<Sums>> {
        let responses = self.responses;
        let first_trials: Vec<usize> = (0..=responses.n_items())
            .map(|item| trials.partition_point(|trial| trial.item < item))
            .collect();
        let places = |item: usize| first_trials[item]..first_trials[item + 1];
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let mut sums: Vec<Sums> = trials.iter().map(|trial| Sums::new(trial)).collect();
            let mut points = Points::default();
            let mut posterior = None;
            for (person, memory) in persons {
                let weights = (
                    responses.effective_weights()[person],
                    responses.variance_weight(person),
                );
                if weights.0 == 0.0
                    || responses
                        .answers(person)
                        .all(|(item, _)| places(item).is_empty())
                {
                    continue;
                }
                match self.persons {
                    Persons::Uncertain(integrator, answers) => {
                        let posterior = posterior.get_or_insert_with(|| integrator.workspace());
                        posterior.integrate(answers, person, mix(0, person as u64), memory);
                        posterior.weights(&mut points.masses);
                        posterior.nodes(&mut points.nodes);
                    }
                    Persons::Known(traits) => {
                        points.masses = vec![1.0];
                        points.nodes = traits.column(person).as_slice().to_vec();
                    }
                }
                for (item, code) in responses.answers(person) {
                    for place in places(item) {
                        points.add_answer(
                            self.model,
                            trials[place],
                            code,
                            weights,
                            &mut sums[place],
                        );
                    }
                }
            }
            sums
        };
        let merge = |mut first: Vec<Sums>, second: Vec<Sums>| {
            for (sums, more) in first.iter_mut().zip(&second) {
                sums.merge(more);
            }
            first
        };
        centres.fold(responses, monitor, block, merge)
    }
}

/// One person's weighted points, with the buffers that one answer needs.
#[derive(Default)]
struct Points {
    masses: Vec<f64>,
    /// Trait by trait.
    nodes: Vec<f64>,
    /// The same, for the traits of the pattern.
    columns: Vec<f64>,
    eta: Vec<f64>,
    terms: Terms,
    /// The masses once the answer is known too.
    updated: Vec<f64>,
    products: Vec<f64>,
    score: Vec<f64>,
}

impl Points {
    /// Adds an answer with a weight for its likelihood and one for its variance.
    fn add_answer(
        &mut self,
        model: &dyn ItemModel,
        trial: &Trial,
        code: i32,
        weights: (f64, f64),
        sums: &mut Sums,
    ) {
        let Ok(category) = trial.codes.binary_search(&code) else {
            return;
        };
        let (weight, variance_weight) = weights;
        sums.by_category[category] += weight * self.update(model, trial, category).ln();
        self.find_score(trial);
        self.add_curvature(trial, weight, &mut sums.information);
        add_scaled(sums.gradient.as_mut_slice(), weight, &self.score);
        let size = self.score.len();
        for (at, &score) in self.score.iter().enumerate() {
            add_scaled(
                &mut sums.information.as_mut_slice()[at * size..],
                weight * score,
                &self.score,
            );
            add_scaled(
                &mut sums.spread.as_mut_slice()[at * size..],
                variance_weight * score,
                &self.score,
            );
        }
    }

    /// Weights the points by the answer, and returns its probability.
    fn update(&mut self, model: &dyn ItemModel, trial: &Trial, category: usize) -> f64 {
        let count = self.masses.len();
        self.columns.clear();
        self.eta.clear();
        self.eta.resize(count, 0.0);
        for (&k, &loading) in trial.used.iter().zip(&trial.at) {
            let column = &self.nodes[k * count..][..count];
            self.columns.extend_from_slice(column);
            add_scaled(&mut self.eta, loading, column);
        }
        model.terms(
            &self.eta,
            &trial.at[trial.used.len()..],
            category,
            Order::Second,
            &mut self.terms,
        );
        self.updated.clear();
        self.updated.extend_from_slice(self.terms.log_probability());
        exponentiate(&mut self.updated);
        let probability = dot(&self.updated, &self.masses).max(f64::MIN_POSITIVE);
        let scale = probability.recip();
        for (updated, mass) in self.updated.iter_mut().zip(&self.masses) {
            *updated *= mass * scale;
        }
        probability
    }

    fn find_score(&mut self, trial: &Trial) {
        self.score.clear();
        self.score.resize(trial.at.len(), 0.0);
        let (loadings, intercepts) = self.score.split_at_mut(trial.used.len());
        self.products.clear();
        self.products.extend(
            self.updated
                .iter()
                .zip(self.terms.slope(0))
                .map(|(mass, slope)| mass * slope),
        );
        project(&self.columns, &self.products, loadings);
        for (m, v) in self.terms.span().zip(1..) {
            intercepts[m] = dot(&self.updated, self.terms.slope(v));
        }
    }

    /// Adds minus the second derivatives of the probability over itself. With the score's square,
    /// that is the information.
    fn add_curvature(&mut self, trial: &Trial, weight: f64, information: &mut DMatrix<f64>) {
        let (terms, size, used) = (&self.terms, trial.at.len(), trial.used.len());
        let fill = |products: &mut Vec<f64>, v: usize, w: usize| {
            let parts = terms
                .curvature(v, w)
                .iter()
                .zip(terms.slope(v).iter().zip(terms.slope(w)));
            products.clear();
            products.extend(
                parts
                    .zip(&self.updated)
                    .map(|((curvature, (a, b)), mass)| weight * mass * (curvature - a * b)),
            );
        };
        fill(&mut self.products, 0, 0);
        gram(
            &self.columns,
            &self.products,
            information.as_mut_slice(),
            size,
        );
        for (m, v) in terms.span().zip(1..) {
            fill(&mut self.products, v, 0);
            for (at, column) in self.columns.chunks_exact(self.masses.len()).enumerate() {
                let mixed = dot(column, &self.products);
                information[(at, used + m)] += mixed;
                information[(used + m, at)] += mixed;
            }
            for (other, w) in terms.span().zip(1..) {
                fill(&mut self.products, v, w);
                information[(used + m, used + other)] += self.products.iter().sum::<f64>();
            }
        }
    }
}
