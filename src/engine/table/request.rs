//! Constraints as the user states them: by the items' names.

use super::Slot;
use crate::error::check_index;
use crate::models::Prior;
use crate::{Error, Parameters, Result};

/// One parameter of a model, for [`equal`](crate::Estimator::equal),
/// [`prior`](crate::Estimator::prior), [`fix`](crate::Estimator::fix) and
/// [`free`](crate::Estimator::free). Traits and intercepts count from 0.
///
/// With groups, a mean or a covariance is the reference group's, and an item's parameter is that of
/// each of its versions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter(Which);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Which {
    Loading(String, usize),
    Intercept(String, usize),
    /// Of one item, or of all that have it.
    Own(Option<String>, String),
    Mean(usize),
    Covariance(usize, usize),
}

impl Parameter {
    /// An item's slope on trait `k`.
    pub fn loading(item: impl Into<String>, k: usize) -> Self {
        Self(Which::Loading(item.into(), k))
    }

    /// An item's intercept `m`.
    pub fn intercept(item: impl Into<String>, m: usize) -> Self {
        Self(Which::Intercept(item.into(), m))
    }

    /// An item's [own parameter](crate::models::OwnParameter) of this name, such as
    /// `"logit_guessing"`.
    pub fn own(item: impl Into<String>, name: impl Into<String>) -> Self {
        Self(Which::Own(Some(item.into()), name.into()))
    }

    /// The own parameter of this name in every item that has one, and is not a fixed item.
    pub fn every(name: impl Into<String>) -> Self {
        Self(Which::Own(None, name.into()))
    }

    /// The mean of trait `k`.
    pub fn mean(k: usize) -> Self {
        Self(Which::Mean(k))
    }

    /// The variance of trait `k`.
    pub fn variance(k: usize) -> Self {
        Self(Which::Covariance(k, k))
    }

    /// The covariance of two traits, which is their correlation unless a variance is free.
    pub fn covariance(k: usize, l: usize) -> Self {
        Self(Which::Covariance(k.max(l), k.min(l)))
    }

    /// Its slots among these items, of which some are `calibrated`.
    pub(super) fn slots(&self, of: &Parameters, calibrated: &[bool]) -> Result<Vec<Slot>> {
        let known = |k: usize| check_index("trait", k, of.n_traits()).map(|()| k);
        Ok(vec![match &self.0 {
            Which::Loading(item, k) => Slot::Loading {
                item: of.item_index(item)?,
                k: known(*k)?,
            },
            Which::Intercept(item, m) => {
                let item = of.item_index(item)?;
                check_index("intercept", *m, of.intercepts[item].len())?;
                Slot::Constant { item, m: *m }
            }
            Which::Own(Some(item), name) => {
                return own_slots(of, [of.item_index(item)?].into_iter(), name);
            }
            Which::Own(None, name) => {
                return own_slots(
                    of,
                    (0..of.n_items()).filter(|&item| !calibrated[item]),
                    name,
                );
            }
            Which::Mean(k) => Slot::mean(known(*k)?),
            Which::Covariance(k, l) => Slot::covariance(known(*k)?, *l),
        }])
    }
}

fn own_slots(of: &Parameters, items: impl Iterator<Item = usize>, name: &str) -> Result<Vec<Slot>> {
    let slot = |item: usize| {
        let at = of
            .own_parameters(item)
            .iter()
            .position(|(known, _)| known == name)?;
        Some(Slot::Constant {
            item,
            m: of.intercepts[item].len() + at,
        })
    };
    let slots: Vec<Slot> = items.filter_map(slot).collect();
    if slots.is_empty() {
        return Err(Error::parameters(format!(
            "no such item's model has a parameter named {name:?}"
        )));
    }
    Ok(slots)
}

#[derive(Clone, Debug)]
pub enum Request {
    Equal(Vec<Parameter>),
    Prior(Parameter, Prior),
    Fix(Parameter, f64),
    Free(Parameter),
    /// A trait is to be uncorrelated with all the others.
    Independent(usize),
}

impl Request {
    /// Whether it holds whatever the traits are.
    pub fn is_about_own_parameters(&self) -> bool {
        let is_own = |parameter: &Parameter| matches!(parameter.0, Which::Own(..));
        match self {
            Self::Equal(parameters) => parameters.iter().all(is_own),
            Self::Prior(parameter, _) | Self::Fix(parameter, _) | Self::Free(parameter) => {
                is_own(parameter)
            }
            Self::Independent(_) => false,
        }
    }
}
