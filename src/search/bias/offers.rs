//! Sets of differences that are worth a look: from the subset search, or from a penalty's path.

use nalgebra::DVector;

use super::form::Form;
use super::layout::Candidate;
use super::prices::Member;
use crate::engine::Settings;
use crate::optimizers::{Quadratic, Sweep, best_subsets, geometric};
use crate::penalties::Penalty;

/// Subsets grow while a member gains this much deviance. That is far below any price, since many
/// shifts one way hide each other until most of them are in.
const LEAST_GAIN: f64 = 2.0;
/// A path has this many strengths, down to this share of the first.
const PATH_POINTS: usize = 60;
const PATH_SPAN: f64 = 0.002;

/// A set of differences, with its deviance at their best values.
#[derive(Clone, Debug)]
pub(super) struct Offer {
    pub members: Vec<Member>,
    pub deviance: f64,
}

impl Offer {
    pub fn of(form: &Form, places: &[usize]) -> Self {
        let solved = form.select(places).solve_first(places.len()).1;
        let values = solved.values(&DVector::zeros(0));
        let member = |(&place, &value): (&usize, &f64)| Member {
            place,
            is_positive: value > 0.0,
        };
        Self {
            members: places.iter().zip(&values).map(member).collect(),
            deviance: solved.deviance(),
        }
    }
}

/// Sets of the `open` candidates.
pub(super) fn offers(
    form: &Form,
    open: &[usize],
    candidates: &[Candidate],
    settings: &Settings,
) -> Vec<Offer> {
    let offer = |among: &[usize], members: &[usize]| {
        let places: Vec<usize> = members.iter().map(|&member| among[member]).collect();
        Offer::of(form, &places)
    };
    if let Some(penalty) = &settings.penalty {
        let sets = along_path(&form.select(open), &**penalty, settings);
        return sets.iter().map(|members| offer(open, members)).collect();
    }
    // Slopes cost more, so the best subsets by deviance alone can all have too many of them.
    let shifts: Vec<usize> = open
        .iter()
        .copied()
        .filter(|&place| candidates[place].slope.is_none())
        .collect();
    let mut offers = Vec::new();
    for among in [&shifts[..], open] {
        let subsets = best_subsets(form.select(among).swept(&[]), LEAST_GAIN);
        offers.extend(subsets.iter().map(|subset| offer(among, &subset.members)));
    }
    offers
}

/// The sets that have one of the `open` candidates more or fewer. The sweep is moved to `members`.
pub(super) fn neighbours(sweep: &mut Sweep, members: &[Member], open: &[usize]) -> Vec<Offer> {
    for &place in open {
        if sweep.is_inside(place) != members.iter().any(|member| member.place == place) {
            sweep.toggle(place);
        }
    }
    let toggled = |&changed: &usize| {
        let mut members = members.to_vec();
        if sweep.is_inside(changed) {
            members.retain(|member| member.place != changed);
        } else {
            members.push(Member {
                place: changed,
                is_positive: sweep.linear(changed) > 0.0,
            });
        }
        Offer {
            members,
            deviance: sweep.minimum() + sweep.change(changed),
        }
    };
    open.iter().map(toggled).collect()
}

/// The different sets of variables that are not zero, from the strongest penalty to the weakest.
fn along_path(form: &Form, penalty: &dyn Penalty, settings: &Settings) -> Vec<Vec<usize>> {
    let mut sets = vec![Vec::new()];
    if form.size() == 0 {
        return sets;
    }
    // On the scale of the mean curvature, a strength is about a difference in logits.
    let form = form.clone().scaled(form.hessian.diagonal().mean().recip());
    let quadratic = Quadratic::unchecked(&form.hessian, form.linear.as_slice());
    let pilot = form.linear.component_div(&form.hessian.diagonal());
    let adapted = penalty.adapted(pilot.as_slice());
    let penalty = adapted.as_deref().unwrap_or(penalty);
    let (mut row, strongest) = quadratic.sparse_end(penalty);
    for strength in geometric(strongest, PATH_SPAN, PATH_POINTS) {
        settings
            .optimizer()
            .minimise(&quadratic, penalty, strength, &mut row);
        sets.push((0..row.len()).filter(|&k| row[k] != 0.0).collect());
    }
    sets.dedup();
    sets
}
