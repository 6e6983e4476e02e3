//! The step of items that share parameters.
//!
//! With each item's other free values solved for, its model is a quadratic in the shared ones
//! alone. Those are summed and solved, and each item then takes its own step with them held.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};

use super::Goal;
use super::item_models::REACH;
use crate::Parameters;
use crate::kernel::small::Factor;
use crate::models::{Entry, Prior};
use crate::optimizers::{Local, MOST_HALVINGS, Restraints, Rules};

/// Items that ties link, each with the places of its tied values and the numbers of their ties.
#[derive(Debug, Default, PartialEq)]
struct Unit {
    items: BTreeMap<usize, Vec<(usize, usize)>>,
    ties: usize,
}

/// `ties` has the (item, place) of each tie's members.
fn units(ties: impl Iterator<Item = Vec<(usize, usize)>>) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    for members in ties.filter(|members| !members.is_empty()) {
        let mut joined = Unit::default();
        for unit in units.extract_if(.., |unit| {
            members
                .iter()
                .any(|(item, _)| unit.items.contains_key(item))
        }) {
            for (item, places) in unit.items {
                joined.items.insert(
                    item,
                    places
                        .into_iter()
                        .map(|(place, tie)| (place, joined.ties + tie))
                        .collect(),
                );
            }
            joined.ties += unit.ties;
        }
        for (item, place) in members {
            joined
                .items
                .entry(item)
                .or_default()
                .push((place, joined.ties));
        }
        joined.ties += 1;
        units.push(joined);
    }
    units
}

/// Replaces the step of every item that has a tie. `steps` has each item's model, and where its
/// step ends.
pub(super) fn step_together(goal: &Goal, parameters: &Parameters, steps: &mut [(Local, Vec<f64>)]) {
    let traits = parameters.n_traits();
    let ties = goal
        .table
        .ties()
        .iter()
        .map(|tie| tie.iter().filter_map(|slot| slot.in_item(traits)).collect());
    for unit in units(ties) {
        let shared = shared_step(goal, &unit, steps);
        for (&item, places) in &unit.items {
            let (local, to) = &mut steps[item];
            let mut restraints = goal.table.restraints(item).clone();
            restraints.held.extend(
                places
                    .iter()
                    .map(|&(place, tie)| (place, local.at[place] + shared[tie])),
            );
            *to = local.optimum(Rules {
                restraints: &restraints,
                ..goal.rules(item)
            });
        }
        // The steps are shortened together, so that what is equal stays so.
        for _ in 0..MOST_HALVINGS {
            if unit.items.keys().all(|&item| {
                steps[item]
                    .0
                    .allows(&steps[item].1, REACH, &*parameters.models[item], traits)
            }) {
                break;
            }
            for &item in unit.items.keys() {
                let (local, to) = &mut steps[item];
                local.halve(to);
            }
        }
    }
}

/// The Newton step in each of a unit's ties.
fn shared_step(goal: &Goal, unit: &Unit, steps: &[(Local, Vec<f64>)]) -> Vec<f64> {
    let mut curvature = DMatrix::zeros(unit.ties, unit.ties);
    let mut gradient = vec![0.0; unit.ties];
    for (&item, places) in &unit.items {
        let tied: Vec<usize> = places.iter().map(|&(place, _)| place).collect();
        let (own_gradient, own_curvature) = profiled(&steps[item].0, goal.rules(item), &tied);
        for (row, &(_, tie)) in places.iter().enumerate() {
            gradient[tie] += own_gradient[row];
            for (column, &(_, other)) in places.iter().enumerate() {
                curvature[(tie, other)] += own_curvature[(row, column)];
            }
        }
    }
    let mut factor = Factor::new(unit.ties);
    factor.set_damped(curvature.as_slice());
    factor.solve(&mut gradient);
    gradient
}

/// The gradient and curvature in the `tied` places, with the other free ones at their best.
/// Penalised loadings stay put.
fn profiled(local: &Local, rules: Rules, tied: &[usize]) -> (DVector<f64>, DMatrix<f64>) {
    let ridge = (0..rules.entries.len()).map(|k| {
        (
            k,
            Prior {
                mean: 0.0,
                precision: rules.ridge,
            },
        )
    });
    let priors = rules
        .restraints
        .priors
        .iter()
        .copied()
        .chain(ridge)
        .collect();
    let local = local.restrained(&Restraints {
        priors,
        held: rules.restraints.held.clone(),
    });
    let size = local.at.len();
    let is_own = |place: &usize| {
        !tied.contains(place)
            && rules
                .entries
                .get(*place)
                .is_none_or(|&entry| entry == Entry::Free)
    };
    let own: Vec<usize> = (0..size).filter(is_own).collect();
    let curvature = DMatrix::from_vec(size, size, local.curvature);
    let gradient = DVector::from_vec(local.gradient);

    let mut factor = Factor::new(own.len());
    let mut mixed = curvature.select_rows(&own).select_columns(tied);
    let mut pull = gradient.select_rows(&own);
    if !own.is_empty() {
        factor.set_damped(curvature.select_rows(&own).select_columns(&own).as_slice());
        factor.forward(pull.as_mut_slice());
        for column in mixed.as_mut_slice().chunks_exact_mut(own.len()) {
            factor.forward(column);
        }
    }
    (
        gradient.select_rows(tied) - mixed.tr_mul(&pull),
        curvature.select_rows(tied).select_columns(tied) - mixed.tr_mul(&mixed),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_that_share_an_item_make_one_unit() {
        let found = units(
            [
                vec![(0, 0), (1, 0)],
                vec![(5, 1), (6, 1)],
                vec![(1, 2), (2, 2)],
            ]
            .into_iter(),
        );
        let items = BTreeMap::from([
            (0, vec![(0, 0)]),
            (1, vec![(0, 0), (2, 1)]),
            (2, vec![(2, 1)]),
        ]);
        assert_eq!((found.len(), &found[1]), (2, &Unit { items, ties: 2 }));
    }
}
