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
        group: usize,
        k: usize,
    },
    /// With l <= k.
    Covariance {
        group: usize,
        k: usize,
        l: usize,
    },
    /// The coefficient of a term of the regression.
    Effect {
        term: usize,
        k: usize,
    },
}

impl Slot {
    /// The mean of a trait in the reference group.
    pub const fn mean(k: usize) -> Self {
        Self::Mean { group: 0, k }
    }

    /// The covariance of two traits in the reference group, in either order.
    pub fn covariance(k: usize, l: usize) -> Self {
        Self::Covariance {
            group: 0,
            k: k.max(l),
            l: k.min(l),
        }
    }

    /// The group whose distribution it belongs to, if there is one.
    pub fn group(self) -> Option<usize> {
        match self {
            Self::Mean { group, .. } | Self::Covariance { group, .. } => Some(group),
            _ => None,
        }
    }

    /// The same mean or covariance in another group.
    pub fn in_group(self, group: usize) -> Self {
        match self {
            Self::Mean { k, .. } => Self::Mean { group, k },
            Self::Covariance { k, l, .. } => Self::Covariance { group, k, l },
            _ => self,
        }
    }

    pub fn item(self) -> Option<usize> {
        self.in_item(0).map(|(item, _)| item)
    }

    /// The same loading or constant of another item.
    pub fn of_item(self, item: usize) -> Self {
        match self {
            Self::Loading { k, .. } => Self::Loading { item, k },
            Self::Constant { m, .. } => Self::Constant { item, m },
            _ => self,
        }
    }

    pub fn get(self, of: &Parameters) -> f64 {
        match self {
            Self::Loading { item, k } => of.loadings[(item, k)],
            Self::Constant { item, m } => match m.checked_sub(of.intercepts[item].len()) {
                Some(own) => of.own[item][own],
                None => of.intercepts[item][m],
            },
            Self::Mean { group, k } => of.mean_of(group)[k],
            Self::Covariance { group, k, l } => of.covariance_of(group)[(k, l)],
            Self::Effect { term, k } => of.population.effects[(term, k)],
        }
    }

    pub fn set(self, of: &mut Parameters, value: f64) {
        match self {
            Self::Loading { item, k } => of.loadings[(item, k)] = value,
            Self::Constant { item, m } => match m.checked_sub(of.intercepts[item].len()) {
                Some(own) => of.own[item][own] = value,
                None => of.intercepts[item][m] = value,
            },
            Self::Mean { group, k } => of.mean_of_mut(group)[k] = value,
            Self::Covariance { group, k, l } => {
                of.covariance_of_mut(group)[(k, l)] = value;
                of.covariance_of_mut(group)[(l, k)] = value;
            }
            Self::Effect { term, k } => of.population.effects[(term, k)] = value,
        }
    }

    /// Its item and its place in that item's vector, unless it belongs to the traits.
    pub fn in_item(self, traits: usize) -> Option<(usize, usize)> {
        match self {
            Self::Loading { item, k } => Some((item, k)),
            Self::Constant { item, m } => Some((item, traits + m)),
            Self::Mean { .. } | Self::Covariance { .. } | Self::Effect { .. } => None,
        }
    }

    /// Whether its sign changes with that of a trait.
    pub fn turns_with(self, reversed: usize) -> bool {
        match self {
            Self::Loading { k, .. } | Self::Mean { k, .. } | Self::Effect { k, .. } => {
                k == reversed
            }
            Self::Covariance { k, l, .. } => (k == reversed) != (l == reversed),
            Self::Constant { .. } => false,
        }
    }

    pub fn is_own(self, of: &Parameters) -> bool {
        matches!(self, Self::Constant { item, m } if m >= of.intercepts[item].len())
    }

    /// A name for messages.
    pub fn describe(self, of: &Parameters) -> String {
        let name = |item: usize| of.items()[item].name();
        let group = self
            .group()
            .and_then(|group| of.population.predictors.groups().get(group));
        let within = group.map_or_default(|group| format!(" in the group {group:?}"));
        match self {
            Self::Loading { item, k } => {
                format!("the loading of {:?} on trait {}", name(item), k + 1)
            }
            Self::Constant { item, m } => match m.checked_sub(of.intercepts[item].len()) {
                Some(own) => format!("{} of {:?}", of.own_parameters(item)[own].0, name(item)),
                None => format!("intercept {} of {:?}", m + 1, name(item)),
            },
            Self::Mean { k, .. } => format!("the mean of trait {}{within}", k + 1),
            Self::Covariance { k, l, .. } if k == l => {
                format!("the variance of trait {}{within}", k + 1)
            }
            Self::Covariance { k, l, .. } => {
                format!("the correlation of traits {} and {}{within}", l + 1, k + 1)
            }
            Self::Effect { term, k } => {
                let term = &of.population.predictors.terms()[term];
                format!("the effect of {term:?} on trait {}", k + 1)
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
    holder.population.effects.fill(0.0);
    for group in 0..like.n_groups() {
        holder.mean_of_mut(group).fill(0.0);
        holder.covariance_of_mut(group).fill(0.0);
    }
    for constants in holder.intercepts.iter_mut().chain(&mut holder.own) {
        constants.fill(0.0);
    }
    for (slot, value) in slots.iter().zip(values) {
        slot.set(&mut holder, value);
    }
    holder
}
