//! Which parameters of a model are estimated.

use super::settings::Traits;
use crate::Parameters;
use crate::models::{Entry, Pattern};

/// One estimated number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    Loading {
        item: usize,
        k: usize,
    },
    Intercept {
        item: usize,
        m: usize,
    },
    Mean {
        k: usize,
    },
    /// With l <= k.
    Covariance {
        k: usize,
        l: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub pattern: Pattern,
    pub traits: Traits,
    /// How many of each item's intercepts, from the first, are fixed.
    pub fixed_intercepts: Vec<usize>,
}

impl Layout {
    pub fn with_pattern(&self, pattern: Pattern) -> Self {
        Self { pattern, traits: self.traits, fixed_intercepts: self.fixed_intercepts.clone() }
    }

    /// The estimated parameters, item by item and then the traits'.
    pub fn parameters(&self, of: &Parameters) -> Vec<Parameter> {
        let mut list = Vec::new();
        for (item, intercepts) in of.intercepts.iter().enumerate() {
            list.extend(self.pattern.estimated(item).into_iter().map(|k| Parameter::Loading { item, k }));
            list.extend(
                (self.fixed_intercepts[item]..intercepts.len()).map(|m| Parameter::Intercept { item, m }),
            );
        }
        for k in 0..of.n_traits() {
            let covariances = match self.traits {
                Traits::Free => 0..k + 1,
                Traits::Correlated => 0..k,
                Traits::Independent | Traits::Known => 0..0,
            };
            list.extend((self.traits == Traits::Free).then_some(Parameter::Mean { k }));
            list.extend(covariances.map(|l| Parameter::Covariance { k, l }));
        }
        list
    }

    /// Whether nothing ties the traits to a scale or a direction.
    pub fn floats(&self) -> bool {
        matches!(self.traits, Traits::Independent | Traits::Correlated)
            && self.fixed_intercepts.iter().all(|&fixed| fixed == 0)
            && self.pattern.count(|entry| entry.is_fixed() && entry != Entry::ZERO) == 0
    }

    /// Whether any rotation of the traits is as good as any other, a penalty aside.
    pub fn is_dense(&self) -> bool {
        self.traits == Traits::Independent && self.floats() && self.pattern.count(Entry::is_fixed) == 0
    }

    /// Whether the pattern treats two traits alike.
    pub fn interchangeable(&self, k: usize, l: usize) -> bool {
        self.pattern.column(k).eq(self.pattern.column(l))
    }

    /// Each trait's zeros, if they do no more than fix the rotation of a dense fit.
    pub fn triangular_zeros(&self) -> Option<Vec<Vec<usize>>> {
        let zeros_of = |k| {
            self.pattern
                .column(k)
                .enumerate()
                .filter(|(_, entry)| entry.is_fixed())
                .map(|(item, _)| item)
                .collect()
        };
        let mut zeros: Vec<Vec<usize>> = (0..self.pattern.n_traits()).map(zeros_of).collect();
        if self.is_dense() {
            zeros.iter_mut().enumerate().for_each(|(k, zeros)| zeros.extend(0..k));
        }
        let triangular = (0..zeros.len()).all(|count| zeros.iter().any(|zeros| zeros.len() == count));
        (triangular && self.traits == Traits::Independent && self.floats()).then_some(zeros)
    }
}

impl Parameter {
    pub fn get(self, of: &Parameters) -> f64 {
        match self {
            Self::Loading { item, k } => of.loadings[(item, k)],
            Self::Intercept { item, m } => of.intercepts[item][m],
            Self::Mean { k } => of.mean[k],
            Self::Covariance { k, l } => of.covariance[(k, l)],
        }
    }

    pub fn set(self, of: &mut Parameters, value: f64) {
        match self {
            Self::Loading { item, k } => of.loadings[(item, k)] = value,
            Self::Intercept { item, m } => of.intercepts[item][m] = value,
            Self::Mean { k } => of.mean[k] = value,
            Self::Covariance { k, l } => (of.covariance[(k, l)], of.covariance[(l, k)]) = (value, value),
        }
    }

    /// A name for messages.
    pub fn describe(self, of: &Parameters) -> String {
        match self {
            Self::Loading { item, k } => {
                format!("the loading of {:?} on trait {}", of.items()[item].name(), k + 1)
            }
            Self::Intercept { item, m } => format!("intercept {} of {:?}", m + 1, of.items()[item].name()),
            Self::Mean { k } => format!("the mean of trait {}", k + 1),
            Self::Covariance { k, l } if k == l => format!("the variance of trait {}", k + 1),
            Self::Covariance { k, l } => format!("the correlation of traits {} and {}", l + 1, k + 1),
        }
    }
}

/// Parameters of the same shape as `like` that hold these values, and zero elsewhere.
pub fn scatter(like: &Parameters, list: &[Parameter], values: impl IntoIterator<Item = f64>) -> Parameters {
    let mut holder = like.clone();
    let scalars = holder.loadings.iter_mut().chain(&mut holder.mean).chain(&mut holder.covariance);
    scalars.chain(holder.intercepts.iter_mut().flatten()).for_each(|value| *value = 0.0);
    list.iter().zip(values).for_each(|(parameter, value)| parameter.set(&mut holder, value));
    holder
}
