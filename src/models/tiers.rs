//! Bifactor and two-tier structure: general traits, and specific ones that share no item.

use super::Parameters;

/// With more general traits than this, a product rule is no better than random points.
const MOST_GENERAL: usize = 2;

/// Given the general traits, each specific one can be integrated out alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tiers {
    pub general: Vec<usize>,
    pub specific: Vec<usize>,
    /// The place among those of each item's specific trait.
    pub cluster_of: Vec<Option<usize>>,
}

impl Tiers {
    /// Takes for specific, from the smallest up, the `eligible` traits whose items all measure a
    /// general one too.
    pub fn find(
        items: usize,
        traits: usize,
        loads: impl Fn(usize, usize) -> bool,
        eligible: impl Fn(usize) -> bool,
    ) -> Self {
        let members: Vec<Vec<usize>> = (0..traits)
            .map(|k| (0..items).filter(|&item| loads(item, k)).collect())
            .collect();
        let mut by_size: Vec<usize> = (0..traits)
            .filter(|&k| eligible(k) && !members[k].is_empty())
            .collect();
        by_size.sort_by_key(|&k| members[k].len());
        let mut specific = Vec::new();
        let mut cluster_of = vec![None; items];
        for k in by_size {
            let is_broader = |l: usize| members[l].len() > members[k].len();
            let fits = |&item: &usize| {
                cluster_of[item].is_none() && (0..traits).any(|l| is_broader(l) && loads(item, l))
            };
            if members[k].iter().all(fits) {
                for &item in &members[k] {
                    cluster_of[item] = Some(specific.len());
                }
                specific.push(k);
            }
        }
        Self {
            general: (0..traits).filter(|k| !specific.contains(k)).collect(),
            specific,
            cluster_of,
        }
    }

    /// Whether integrating by tiers is both possible and a gain.
    pub fn is_useful(&self) -> bool {
        self.specific.len() > 1 && self.general.len() <= MOST_GENERAL
    }

    /// The tiers that the zeros of these parameters make, if they are useful.
    pub fn of(parameters: &Parameters) -> Option<Self> {
        Some(Self::among(parameters)).filter(Self::is_useful)
    }

    /// The general traits of a bifactor or two-tier model. Other models have none, and neither has
    /// one with a testlet or two among ordinary traits.
    pub fn general_traits(parameters: &Parameters) -> Vec<usize> {
        let tiers = Self::among(parameters);
        let in_clusters = tiers.cluster_of.iter().flatten().count();
        if tiers.specific.len() > tiers.general.len() && 2 * in_clusters > parameters.n_items() {
            tiers.general
        } else {
            Vec::new()
        }
    }

    fn among(parameters: &Parameters) -> Self {
        let (items, traits) = parameters.loadings.shape();
        let is_zero = |k: usize, l: usize| {
            (0..parameters.n_groups()).all(|group| parameters.covariance_of(group)[(k, l)] == 0.0)
        };
        let is_independent = |k: usize| (0..traits).all(|l| l == k || is_zero(k, l));
        Self::find(
            items,
            traits,
            |item, k| parameters.loadings[(item, k)] != 0.0,
            is_independent,
        )
    }
}
