//! A quadratic model of one item's log-likelihood, and the proximal Newton step on it.

use super::{Quadratic, Shrinkage, Sweep};
use crate::kernel::small::{difference, inner};
use crate::models::{Entry, ItemModel, Prior};

/// The standard deviation of eta past which an item counts as a step function and is held back.
pub(crate) const STEEPEST: f64 = 15.0;
/// After this many, nothing is left of a step.
pub(crate) const MOST_HALVINGS: usize = 60;
/// A slight pull to the present point keeps a flat direction solvable, and moves no optimum.
const DAMPING: f64 = 1e-9;

/// The values that are held in one item's vector and the priors on others, each with its place.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Restraints {
    pub held: Vec<(usize, f64)>,
    pub priors: Vec<(usize, Prior)>,
}

static UNRESTRAINED: Restraints = Restraints {
    held: Vec::new(),
    priors: Vec::new(),
};

impl Restraints {
    /// The default priors of a model's own parameters, which begin at place `first`.
    pub fn of_model(model: &dyn ItemModel, categories: usize, first: usize) -> Self {
        let priors = (first..).zip(
            model
                .own_parameters(categories)
                .into_iter()
                .map(|own| own.prior),
        );
        Self {
            held: Vec::new(),
            priors: priors.filter(|(_, prior)| *prior != Prior::FLAT).collect(),
        }
    }

    pub fn cost(&self, values: &[f64]) -> f64 {
        self.priors
            .iter()
            .map(|&(place, prior)| prior.cost(values[place]))
            .sum()
    }
}

/// What an item's estimate has to obey, and what it pays for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules<'a> {
    pub entries: &'a [Entry],
    /// The precision of the normal prior on each estimated loading.
    pub ridge: f64,
    /// Without it, penalised entries are free.
    pub shrinkage: Option<Shrinkage<'a>>,
    pub restraints: &'a Restraints,
}

impl<'a> Rules<'a> {
    /// With no prior, penalty or restraint.
    pub fn new(entries: &'a [Entry]) -> Self {
        Self {
            entries,
            ridge: 0.0,
            shrinkage: None,
            restraints: &UNRESTRAINED,
        }
    }

    /// The row as the penalty sees it.
    pub fn penalised_part(&self, values: &[f64]) -> Vec<f64> {
        self.entries
            .iter()
            .zip(values)
            .map(|(&entry, &a)| if entry == Entry::Penalised { a } else { 0.0 })
            .collect()
    }

    /// What the prior and the penalty take from the log-likelihood.
    pub fn cost(&self, values: &[f64]) -> f64 {
        let squares: f64 = self
            .entries
            .iter()
            .zip(values)
            .filter(|(entry, _)| !entry.is_fixed())
            .map(|(_, a)| a * a)
            .sum();
        let penalty = self.shrinkage.map_or(0.0, |shrinkage| {
            shrinkage.strength * shrinkage.penalty.value(&self.penalised_part(values))
        });
        self.ridge * squares / 2.0 + penalty + self.restraints.cost(values)
    }
}

/// The gradient and curvature of a log-likelihood at a point: an item's loadings, then its
/// constants.
#[derive(Clone, Debug, Default)]
pub(crate) struct Local {
    pub at: Vec<f64>,
    pub gradient: Vec<f64>,
    /// Minus the Hessian, row by row.
    pub curvature: Vec<f64>,
}

/// An item's model with the fixed loadings set and everything unpenalised solved for.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub sweep: Sweep,
    /// The place in the item's vector of each variable of the sweep.
    pub places: Vec<usize>,
    /// The item's vector with its fixed loadings, and zero elsewhere.
    fixed: Vec<f64>,
    traits: usize,
}

impl Local {
    pub fn zeros(at: Vec<f64>) -> Self {
        Self {
            gradient: vec![0.0; at.len()],
            curvature: vec![0.0; at.len() * at.len()],
            at,
        }
    }

    /// Adds to a pair of mirrored entries of the curvature.
    pub fn add_curvature(&mut self, k: usize, l: usize, value: f64) {
        let size = self.at.len();
        self.curvature[k * size + l] += value;
        if k != l {
            self.curvature[l * size + k] += value;
        }
    }

    /// Half the squared distance to `to`, measured by the curvature.
    pub fn distance(&self, to: &[f64]) -> f64 {
        let step = difference(to, &self.at);
        let rows = self
            .curvature
            .chunks_exact(step.len())
            .zip(&step)
            .filter(|(_, step)| **step != 0.0);
        rows.map(|(row, own)| own * inner(row, &step) / 2.0).sum()
    }

    /// How far the model's log-likelihood rises on the way to `to`.
    pub fn rise(&self, to: &[f64]) -> f64 {
        self.gradient
            .iter()
            .zip(to)
            .zip(&self.at)
            .map(|((g, to), at)| g * (to - at))
            .sum::<f64>()
            - self.distance(to)
    }

    /// Solves for the intercepts and the free loadings, leaving the penalised ones outside.
    pub fn profile(&self, entries: &[Entry], ridge: f64) -> Profile {
        let (size, traits) = (self.at.len(), entries.len());
        let places: Vec<usize> = (0..size)
            .filter(|&k| k >= traits || !entries[k].is_fixed())
            .collect();
        let fixed: Vec<f64> = (0..size)
            .map(|k| {
                if let Some(Entry::Fixed(value)) = entries.get(k) {
                    *value
                } else {
                    0.0
                }
            })
            .collect();
        let away = difference(&self.at, &fixed);
        let damping = |k: usize| DAMPING * self.curvature[k * size + k].abs() + DAMPING;
        let diagonal = |k: usize| damping(k) + if k < traits { ridge } else { 0.0 };
        let mut sweep = Sweep::new(
            places.len(),
            |v, w| {
                self.curvature[places[v] * size + places[w]]
                    + if v == w { diagonal(places[v]) } else { 0.0 }
            },
            |v| {
                self.gradient[places[v]]
                    + inner(&self.curvature[places[v] * size..][..size], &away)
                    + damping(places[v]) * away[places[v]]
            },
        );
        (0..places.len())
            .filter(|&v| entries.get(places[v]) != Some(&Entry::Penalised))
            .for_each(|v| sweep.toggle(v));
        Profile {
            sweep,
            places,
            fixed,
            traits,
        }
    }

    pub fn add_prior(&mut self, place: usize, prior: Prior) {
        self.gradient[place] += prior.pull(self.at[place]);
        self.add_curvature(place, place, prior.precision);
    }

    /// Makes this the model of the other places, given that one has this value.
    fn hold(&mut self, place: usize, value: f64) {
        let size = self.at.len();
        let step = value - std::mem::replace(&mut self.at[place], value);
        for other in 0..size {
            self.gradient[other] -=
                step * std::mem::take(&mut self.curvature[other * size + place]);
            self.curvature[place * size + other] = 0.0;
        }
        self.gradient[place] = 0.0;
        self.curvature[place * size + place] = 1.0;
    }

    /// The model with the priors added and the held values in place.
    pub fn restrained(&self, restraints: &Restraints) -> Self {
        let mut local = self.clone();
        for &(place, prior) in &restraints.priors {
            local.add_prior(place, prior);
        }
        for &(place, value) in &restraints.held {
            local.hold(place, value);
        }
        local
    }

    /// The best point of the model under the rules.
    pub fn optimum(&self, rules: Rules) -> Vec<f64> {
        if *rules.restraints == UNRESTRAINED {
            return self.unrestrained_optimum(rules);
        }
        let mut optimum = self
            .restrained(rules.restraints)
            .unrestrained_optimum(rules);
        for &(place, value) in &rules.restraints.held {
            optimum[place] = value;
        }
        optimum
    }

    fn unrestrained_optimum(&self, rules: Rules) -> Vec<f64> {
        let mut profile = self.profile(rules.entries, rules.ridge);
        let mut row = rules.penalised_part(&self.at);
        match rules.shrinkage {
            Some(shrinkage) if shrinkage.strength > 0.0 => {
                shrinkage.minimise(&profile.quadratic(), &mut row)
            }
            _ => profile
                .outside()
                .into_iter()
                .for_each(|v| profile.sweep.toggle(v)),
        }
        profile.complete(&row)
    }

    /// Moves `to` halfway back towards this model's point.
    pub fn halve(&self, to: &mut [f64]) {
        to.iter_mut()
            .zip(&self.at)
            .for_each(|(to, at)| *to = if *to == *at { *at } else { (*to + at) / 2.0 });
    }

    /// Whether the step to `to` moves nothing further than `reach`, and ends at constants that the
    /// model admits.
    pub fn allows(&self, to: &[f64], reach: f64, model: &dyn ItemModel, traits: usize) -> bool {
        to.iter()
            .zip(&self.at)
            .all(|(to, at)| (to - at).abs() <= reach)
            && model.admits(&to[traits..])
    }

    /// Shortens the step to `to` until that holds.
    pub fn restrain(&self, to: &mut [f64], reach: f64, model: &dyn ItemModel, traits: usize) {
        for _ in 0..MOST_HALVINGS {
            if self.allows(to, reach, model, traits) {
                return;
            }
            self.halve(to);
        }
        to.copy_from_slice(&self.at);
    }
}

impl Profile {
    /// The variables of the sweep that are not solved for.
    pub fn outside(&self) -> Vec<usize> {
        (0..self.places.len())
            .filter(|&v| !self.sweep.is_inside(v))
            .collect()
    }

    /// Minus twice the best modelled log-likelihood, up to a constant, with the `kept` traits freed
    /// too.
    pub fn deviance_with(&self, kept: impl Fn(usize) -> bool) -> f64 {
        let members: Vec<usize> = self
            .outside()
            .into_iter()
            .filter(|&v| kept(self.places[v]))
            .collect();
        let mut reduced = Sweep::new(
            members.len(),
            |v, w| self.sweep.entry(members[v], members[w]),
            |v| self.sweep.linear(members[v]),
        );
        (0..members.len()).for_each(|v| reduced.toggle(v));
        self.sweep.minimum() + reduced.minimum()
    }

    /// The problem in the whole row, in which loadings that are not penalised stay at zero by
    /// themselves.
    pub fn quadratic(&self) -> Quadratic {
        let (outside, size) = (self.outside(), self.traits);
        let mut quadratic = Quadratic {
            hessian: vec![0.0; size * size],
            linear: vec![0.0; size],
        };
        quadratic
            .hessian
            .iter_mut()
            .step_by(size + 1)
            .for_each(|h| *h = outside.first().map_or(1.0, |&v| self.sweep.entry(v, v)));
        for &v in &outside {
            quadratic.linear[self.places[v]] = self.sweep.linear(v);
            outside.iter().for_each(|&w| {
                quadratic.hessian[self.places[v] * size + self.places[w]] = self.sweep.entry(v, w)
            });
        }
        quadratic
    }

    /// The item's whole vector, given the loadings that are outside.
    pub fn complete(&self, row: &[f64]) -> Vec<f64> {
        let (mut values, outside) = (self.fixed.clone(), self.outside());
        for (v, &place) in self.places.iter().enumerate() {
            let solved = || {
                self.sweep.linear(v)
                    - outside
                        .iter()
                        .map(|&w| self.sweep.entry(v, w) * row[self.places[w]])
                        .sum::<f64>()
            };
            values[place] = if self.sweep.is_inside(v) {
                solved()
            } else {
                row[place]
            };
        }
        values
    }
}
