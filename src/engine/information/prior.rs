//! The part in the information of the traits' means, covariances and regression.
//!
//! It is written in u = precision (theta - mean), and in z = (1, covariates).

use nalgebra::{DMatrix, DVector};

use super::scores::Scores;
use crate::data::Background;
use crate::engine::table::Slot;
use crate::kernel::small::add_scaled;
use crate::kernel::{dot, product_sum};
use crate::models::Prepared;
use crate::samplers::PersonPrior;

/// What a slot is to a person whom it concerns.
#[derive(Clone, Copy, Debug)]
enum Role {
    /// It moves the mean of trait `k` by this entry of z.
    Shift {
        entry: usize,
        k: usize,
    },
    Covariance {
        k: usize,
        l: usize,
    },
}

/// A covariance stands in the matrix twice, and a variance once.
fn half(k: usize, l: usize) -> f64 {
    if k == l { 0.5 } else { 1.0 }
}

/// One group's slots, and its weighted sums of z z', z u' and u u'.
#[derive(Debug)]
struct Totals {
    roles: Vec<(usize, Role)>,
    zz: DMatrix<f64>,
    zu: DMatrix<f64>,
    uu: DMatrix<f64>,
}

impl Totals {
    fn new(model: &Prepared, slots: &[Slot], own: usize) -> Self {
        let role = |(place, slot): (usize, &Slot)| match *slot {
            Slot::Mean { group, k } if group == own => Some((place, Role::Shift { entry: 0, k })),
            Slot::Effect { term, k } => Some((place, Role::Shift { entry: 1 + term, k })),
            Slot::Covariance { group, k, l } if group == own => {
                Some((place, Role::Covariance { k, l }))
            }
            _ => None,
        };
        let (entries, traits) = (1 + model.parameters.n_terms(), model.parameters.n_traits());
        Self {
            roles: slots.iter().enumerate().filter_map(role).collect(),
            zz: DMatrix::zeros(entries, entries),
            zu: DMatrix::zeros(entries, traits),
            uu: DMatrix::zeros(traits, traits),
        }
    }

    /// The summed curvature of the persons' log density in two slots.
    fn curvature(&self, first: Role, second: Role, precision: &[f64]) -> f64 {
        let Self { zz, zu, uu, .. } = self;
        let p = |k: usize, l: usize| precision[k * uu.nrows() + l];
        match (first, second) {
            (Role::Shift { entry, k }, Role::Shift { entry: other, k: l }) => {
                zz[(entry, other)] * p(k, l)
            }
            (Role::Shift { entry, k: m }, Role::Covariance { k, l })
            | (Role::Covariance { k, l }, Role::Shift { entry, k: m }) => {
                half(k, l) * (p(m, k) * zu[(entry, l)] + p(m, l) * zu[(entry, k)])
            }
            (Role::Covariance { k, l }, Role::Covariance { k: m, l: n }) => {
                let observed = uu[(k, m)] * p(l, n)
                    + uu[(k, n)] * p(l, m)
                    + uu[(l, m)] * p(k, n)
                    + uu[(l, n)] * p(k, m);
                let expected = zz[(0, 0)] * (p(k, m) * p(l, n) + p(k, n) * p(l, m));
                half(k, l) * half(m, n) * (observed - expected)
            }
        }
    }
}

pub(super) struct Priors<'a> {
    model: &'a Prepared,
    groups: Vec<Totals>,
    prior: PersonPrior,
    z: DVector<f64>,
    /// At the nodes, trait by trait.
    u: Vec<f64>,
    score: Vec<f64>,
}

impl<'a> Priors<'a> {
    pub fn new(model: &'a Prepared, slots: &[Slot]) -> Self {
        let totals = |group| Totals::new(model, slots, group);
        Self {
            model,
            groups: (0..model.parameters.n_groups()).map(totals).collect(),
            prior: PersonPrior::default(),
            z: DVector::from_element(1 + model.parameters.n_terms(), 1.0),
            u: Vec::new(),
            score: Vec::new(),
        }
    }

    /// Pushes one person's scores, and adds to their group's totals.
    pub fn add(&mut self, background: Background, weight: f64, scores: &mut Scores) {
        if self.groups[background.group].roles.is_empty() {
            return;
        }
        self.prior.assume(self.model, background);
        self.z.as_mut_slice()[1..].copy_from_slice(background.covariates);
        self.find_u(scores);
        let (count, traits) = (scores.weights.len(), self.model.parameters.n_traits());
        let precision = &self.prior.spread(self.model).precision;
        let u = |k: usize| &self.u[k * count..][..count];
        let totals = &mut self.groups[background.group];
        for &(place, role) in &totals.roles {
            self.score.clear();
            match role {
                Role::Shift { entry, k } => {
                    self.score.extend(u(k).iter().map(|u| u * self.z[entry]))
                }
                Role::Covariance { k, l } => {
                    let score =
                        |(a, b): (&f64, &f64)| half(k, l) * (a * b - precision[k * traits + l]);
                    self.score.extend(u(k).iter().zip(u(l)).map(score));
                }
            }
            scores.push(place, &self.score, traits);
        }
        totals.zz.ger(weight, &self.z, &self.z, 1.0);
        for k in 0..traits {
            totals
                .zu
                .column_mut(k)
                .axpy(weight * dot(&scores.weights, u(k)), &self.z, 1.0);
            for l in 0..traits {
                totals.uu[(k, l)] += weight * product_sum([&scores.weights, u(k), u(l)]);
            }
        }
    }

    fn find_u(&mut self, scores: &Scores) {
        let (count, mean) = (scores.weights.len(), self.prior.mean(self.model));
        let precision = self
            .prior
            .spread(self.model)
            .precision
            .chunks_exact(mean.len());
        self.u.clear();
        for row in precision {
            let first = self.u.len();
            self.u.resize(first + count, -dot(row, mean));
            for (l, &entry) in row.iter().enumerate() {
                add_scaled(&mut self.u[first..], entry, scores.row(l));
            }
        }
    }

    /// Adds the curvature of the traits' own log density, which needs only the totals.
    pub fn add_curvature(&self, sum: &mut DMatrix<f64>) {
        for (totals, spread) in self.groups.iter().zip(&self.model.spreads) {
            for (at, &(row, first)) in totals.roles.iter().enumerate() {
                for &(column, second) in &totals.roles[..=at] {
                    sum[(row, column)] += totals.curvature(first, second, &spread.precision);
                }
            }
        }
    }
}
