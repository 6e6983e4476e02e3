//! The numbers that the likelihood reads.

use crate::Parameters;

/// The place of one number in [`Parameters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Loading {
        item: usize,
        k: usize,
    },
    /// An intercept, or after those one of the model's own parameters.
    Constant {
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

impl Slot {
    pub fn get(self, of: &Parameters) -> f64 {
        match self {
            Self::Loading { item, k } => of.loadings[(item, k)],
            Self::Constant { item, m } => match m.checked_sub(of.intercepts[item].len()) {
                Some(own) => of.own[item][own],
                None => of.intercepts[item][m],
            },
            Self::Mean { k } => of.mean[k],
            Self::Covariance { k, l } => of.covariance[(k, l)],
        }
    }

    pub fn set(self, of: &mut Parameters, value: f64) {
        match self {
            Self::Loading { item, k } => of.loadings[(item, k)] = value,
            Self::Constant { item, m } => match m.checked_sub(of.intercepts[item].len()) {
                Some(own) => of.own[item][own] = value,
                None => of.intercepts[item][m] = value,
            },
            Self::Mean { k } => of.mean[k] = value,
            Self::Covariance { k, l } => {
                of.covariance[(k, l)] = value;
                of.covariance[(l, k)] = value;
            }
        }
    }

    /// Its item and its place in that item's vector, unless it belongs to the traits.
    pub fn in_item(self, traits: usize) -> Option<(usize, usize)> {
        match self {
            Self::Loading { item, k } => Some((item, k)),
            Self::Constant { item, m } => Some((item, traits + m)),
            Self::Mean { .. } | Self::Covariance { .. } => None,
        }
    }

    /// Whether its sign changes with that of a trait.
    pub fn turns_with(self, reversed: usize) -> bool {
        match self {
            Self::Loading { k, .. } | Self::Mean { k } => k == reversed,
            Self::Covariance { k, l } => (k == reversed) != (l == reversed),
            Self::Constant { .. } => false,
        }
    }

    pub fn is_own(self, of: &Parameters) -> bool {
        matches!(self, Self::Constant { item, m } if m >= of.intercepts[item].len())
    }

    /// A name for messages.
    pub fn describe(self, of: &Parameters) -> String {
        let name = |item: usize| of.items()[item].name();
        match self {
            Self::Loading { item, k } => {
                format!("the loading of {:?} on trait {}", name(item), k + 1)
            }
            Self::Constant { item, m } => match m.checked_sub(of.intercepts[item].len()) {
                Some(own) => format!("{} of {:?}", of.own_parameters(item)[own].0, name(item)),
                None => format!("intercept {} of {:?}", m + 1, name(item)),
            },
            Self::Mean { k } => format!("the mean of trait {}", k + 1),
            Self::Covariance { k, l } if k == l => format!("the variance of trait {}", k + 1),
            Self::Covariance { k, l } => {
                format!("the correlation of traits {} and {}", l + 1, k + 1)
            }
        }
    }
}

/// Parameters of the same shape as `like` that hold these values, and zero elsewhere.
pub fn scatter(
    like: &Parameters,
    slots: &[Slot],
    values: impl IntoIterator<Item = f64>,
) -> Parameters {
    let mut holder = like.clone();
    holder.loadings.fill(0.0);
    holder.mean.fill(0.0);
    holder.covariance.fill(0.0);
    for constants in holder.intercepts.iter_mut().chain(&mut holder.own) {
        constants.fill(0.0);
    }
    for (slot, value) in slots.iter().zip(values) {
        slot.set(&mut holder, value);
    }
    holder
}
