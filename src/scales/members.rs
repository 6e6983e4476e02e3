//! Which scales a fit has, which items are in each, and which of those are reversed.

use std::collections::BTreeSet;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::scale::{Scale, ScaleItem};
use crate::data::{Catalogue, Sign};
use crate::estimation::Keying;
use crate::kernel::small::arg_max;
use crate::models::Tiers;
use crate::{Fit, Parameters};

/// Items by their index, each with its sign if the key gives one.
type Members = Vec<(usize, Option<Sign>)>;

struct Maker<'a> {
    model: &'a Arc<Parameters>,
    general: Vec<usize>,
    /// The standardised loadings, and each item's correlation with each trait.
    loadings: DMatrix<f64>,
    structure: DMatrix<f64>,
}

/// The scales to list, and each trait's scale.
pub(super) fn scales(fit: &Fit, model: &Arc<Parameters>) -> (Vec<Scale>, Vec<Option<Scale>>) {
    let loadings = model.standardised_loadings();
    let maker = Maker {
        model,
        general: Tiers::general_traits(fit.parameters()),
        structure: &loadings * model.correlation(),
        loadings,
    };
    let keying = fit.keying.as_deref();
    let mut scales = Vec::new();
    let mut of_traits = vec![None; model.n_traits()];
    for (scale, is_whole_trait) in keying.map(|keying| maker.keyed(keying)).unwrap_or_default() {
        if is_whole_trait {
            of_traits[scale.main_trait] = Some(scale.clone());
        }
        scales.push(scale);
    }

    let clusters = fit.parameters().narrow_clusters();
    for (k, name) in model.trait_names().into_iter().enumerate() {
        let is_member = |&item: &usize| {
            clusters[item] == Some(k)
                || (maker.general.contains(&k) && model.loadings[(item, k)] != 0.0)
        };
        let sign = |item: usize| {
            let memberships = keying?.key.memberships(model.items()[item].name());
            memberships
                .first()
                .filter(|_| maker.general.contains(&k))?
                .1
        };
        let members = (0..model.n_items())
            .filter(is_member)
            .map(|item| (item, sign(item)));
        if of_traits[k].is_none() {
            of_traits[k] = maker.scale(name, members.collect(), k, 1.0);
            let is_listed = keying.is_none() || maker.general.contains(&k);
            scales.extend(of_traits[k].clone().filter(|_| is_listed));
        }
    }
    (scales, of_traits)
}

impl Maker<'_> {
    /// The key's scales, each with whether its trait stands for it alone.
    fn keyed(&self, keying: &Keying) -> Vec<(Scale, bool)> {
        let scale = |(index, name): (usize, &String)| {
            let members = keying.key.members(index, self.model.items());
            let k = keying.homes[index].unwrap_or_else(|| self.closest_trait(&members));
            let sets_direction = keying.scales[k].first() == Some(&index);
            let direction = if sets_direction {
                1.0
            } else {
                self.direction(&members, k)
            };
            let scale = self.scale(name.clone(), members, k, direction)?;
            Some((scale, keying.scales[k] == [index]))
        };
        keying
            .key
            .scales()
            .iter()
            .enumerate()
            .filter_map(scale)
            .collect()
    }

    fn closest_trait(&self, members: &Members) -> usize {
        let strength = |k: usize| {
            members
                .iter()
                .map(|&(item, _)| self.loadings[(item, k)].powi(2))
                .sum()
        };
        arg_max((0..self.model.n_traits()).map(strength))
    }

    /// Positive if an item rises with a trait.
    fn lean(&self, item: usize, k: usize) -> f64 {
        let own = self.loadings[(item, k)];
        if own != 0.0 {
            own
        } else {
            self.structure[(item, k)]
        }
    }

    /// 1 if a scale rises with trait k, and else -1: by its signs, or else by most of its items.
    fn direction(&self, members: &Members, k: usize) -> f64 {
        let is_signed = members.iter().any(|(_, sign)| sign.is_some());
        let vote = |&(item, sign): &(usize, Option<Sign>)| {
            sign.map_or(f64::from(!is_signed), Sign::factor) * self.lean(item, k).signum()
        };
        members.iter().map(vote).sum::<f64>().signum()
    }

    /// A scale that runs with trait k, or with a `direction` of -1 against it.
    fn scale(&self, name: String, mut members: Members, k: usize, direction: f64) -> Option<Scale> {
        members.retain(|&(item, _)| self.model.models[item].is_ordered());
        let items = members
            .iter()
            .map(|&(item, _)| self.model.items()[item].clone());
        let ends = ends(&Catalogue::new(items.collect()).ok()?);
        let leans = self.leans(&members, k);
        let item = |(place, (index, sign)): (usize, (usize, Option<Sign>))| ScaleItem {
            index,
            is_reversed: sign.map_or(direction * leans[place] < 0.0, |sign| {
                sign == Sign::Reversed
            }),
            ends: ends[place],
        };
        Some(Scale {
            name,
            items: members.into_iter().enumerate().map(item).collect(),
            main_trait: k,
            model: self.model.clone(),
            general: self.general.clone(),
        })
    }

    /// Each item's lean. Beside a general trait, a specific one may have small loadings of either
    /// sign, so there it is the item's correlation with the sum of the two.
    fn leans(&self, members: &Members, k: usize) -> Vec<f64> {
        let mut leans: Vec<f64> = members
            .iter()
            .map(|&(item, _)| self.lean(item, k))
            .collect();
        for &general in self.general.iter().filter(|_| !self.general.contains(&k)) {
            let on_general = members
                .iter()
                .map(|&(item, _)| self.loadings[(item, general)]);
            let agreement: f64 = on_general.clone().zip(&leans).map(|(a, b)| a * b).sum();
            for (lean, loading) in leans.iter_mut().zip(on_general) {
                *lean += loading * agreement.signum();
            }
        }
        leans
    }
}

/// For each of a scale's items, the sum of its lowest and highest code. A code that nobody gave it
/// counts if its stated scale, or else the other items, show that it was offered.
fn ends(items: &Catalogue) -> Vec<i64> {
    let known: BTreeSet<i32> = items
        .items
        .iter()
        .flat_map(|item| item.codes())
        .copied()
        .collect();
    let of_item = |(index, item): (usize, &crate::data::Item)| {
        let mut offered = known
            .iter()
            .filter(|&&code| items.cell(index, code).is_ok());
        let (low, high) = match item.scale.codes() {
            Some(codes) => codes.into_inner(),
            None => {
                let low = *offered.next().unwrap_or(&0);
                (low, *offered.next_back().unwrap_or(&low))
            }
        };
        i64::from(low) + i64::from(high)
    };
    items.items.iter().enumerate().map(of_item).collect()
}
