//! The variables of the search: what all groups share, what each has to itself, and the differences
//! that each could have.

use crate::engine::{Free, Problem, Slot, Table, check_links, respondents};
use crate::error::{check_count, check_limit};
use crate::samplers::{Points, choice};
use crate::{Parameters, Responses, Result, limits};

/// Every real item differs a little between groups. So that those differences do not count, the
/// search takes neither of two groups for more than this many persons. It then flags shifts from
/// about 0.3.
const SAMPLE_CAP: f64 = 1500.0;

/// A difference that a group's item could have from the common one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub item: usize,
    /// The trait whose slope changes, or `None` for a shift of the intercepts.
    pub slope: Option<usize>,
}

/// For each group, the places of the candidates that are not zero.
pub(super) type Selection = Vec<Vec<usize>>;

#[derive(Debug)]
pub(super) struct Layout<'a> {
    pub problem: &'a Problem<'a>,
    pub table: &'a Table,
    pub points: Points,
    /// The common items' parameters, and the regression's.
    pub shared: Free,
    pub groups: Vec<GroupLayout>,
    /// Whether the items that the user trusts link all the groups on every trait.
    pub is_anchored: bool,
}

#[derive(Debug)]
pub(super) struct GroupLayout {
    pub responses: Responses,
    /// How many of its persons answered the typical item that it was given.
    pub respondents: f64,
    /// The share for which they count in the search.
    pub weight: f64,
    /// Its distribution's parameters.
    pub own: Free,
    pub candidates: Vec<Candidate>,
    /// All that those variables move, in the group's own model. They are in the table's order.
    pub slots: Vec<Slot>,
}

impl<'a> Layout<'a> {
    pub fn new(problem: &'a Problem<'a>, table: &'a Table, equal: &Parameters) -> Result<Self> {
        let mut shared = table.slots(equal);
        shared.retain(|slot| slot.group().is_none());
        let respondents = respondents(&problem.responses, equal.n_groups());
        let anchors = problem
            .settings
            .anchors
            .iter()
            .map(|name| equal.item_index(name));
        let anchors = anchors.collect::<Result<Vec<_>>>()?;
        let is_trusted = |item: usize| table.calibrated[item] || anchors.contains(&item);
        // The more groups there are to compare one with, the fewer persons show the same difference.
        let n_groups = equal.n_groups() as f64;
        let cap =
            problem.settings.sample_cap.unwrap_or(SAMPLE_CAP) * n_groups / (2.0 * (n_groups - 1.0));
        let mut groups = Vec::new();
        let mut entries = 0;
        for (group, responses) in problem
            .responses
            .by_group(equal.n_groups())
            .into_iter()
            .enumerate()
        {
            let is_open =
                |item: &usize| !is_trusted(*item) && can_differ(&respondents, group, *item);
            let mut candidates = Vec::new();
            for item in (0..equal.n_items()).filter(is_open) {
                let slopes = table.pattern.estimated(item).into_iter().map(Some);
                candidates.extend(
                    [None]
                        .into_iter()
                        .chain(slopes)
                        .map(|slope| Candidate { item, slope }),
                );
            }
            let own = table.free(table.group_slots(group));
            let variables = shared.len() + own.count() + candidates.len();
            check_limit("parameters of a group", variables, limits::MATRIX_ROWS)?;
            entries += variables * variables;
            check_limit(
                "entries in the groups' information",
                entries,
                limits::VALUES,
            )?;
            let size = mean_of_positive(&respondents[group]);
            groups.push(GroupLayout {
                responses,
                respondents: size,
                weight: (cap / size).min(1.0),
                slots: slots(table, equal, group),
                own,
                candidates,
            });
        }
        let candidates = groups.iter().map(|group| group.candidates.len()).sum();
        check_count("items that could be biased", candidates, usize::MAX)?;
        let answers_each = problem.counts.iter().sum::<f64>() / problem.sample_size;
        Ok(Self {
            problem,
            table,
            points: choice::for_differences(equal.n_traits(), answers_each)?,
            shared: table.free(shared),
            is_anchored: check_links(table, equal, &respondents, is_trusted).is_ok(),
            groups,
        })
    }
}

/// Of just two groups that answered an item, the later one has the difference. Among more, any of
/// them may be the odd one out.
fn can_differ(respondents: &[Vec<f64>], group: usize, item: usize) -> bool {
    let groups: Vec<usize> = (0..respondents.len())
        .filter(|&group| respondents[group][item] > 0.0)
        .collect();
    match groups[..] {
        [] | [_] => false,
        [_, later] => group == later,
        _ => groups.contains(&group),
    }
}

fn mean_of_positive(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.iter().filter(|&&value| value > 0.0).count() as f64
}

/// Also those that are fixed in the common model, since a shift or a new scale moves them too.
fn slots(table: &Table, equal: &Parameters, group: usize) -> Vec<Slot> {
    let traits = 0..equal.n_traits();
    let mut slots = Vec::new();
    for item in 0..equal.n_items() {
        slots.extend(traits.clone().map(|k| Slot::Loading { item, k }));
        slots.extend((0..equal.n_constants(item)).map(|m| Slot::Constant { item, m }));
    }
    for k in traits.clone() {
        slots.extend((0..k).map(|l| Slot::Covariance { group, k, l }));
    }
    for term in 0..equal.n_terms() {
        slots.extend(traits.clone().map(|k| Slot::Effect { term, k }));
    }
    slots.retain(|&slot| {
        table.is_estimated(slot) || slot.get(equal) != 0.0 || matches!(slot, Slot::Constant { .. })
    });
    slots.into_iter().map(|slot| slot.in_group(0)).collect()
}

fn order(slot: &Slot) -> (usize, Slot) {
    (slot.item().unwrap_or(usize::MAX), *slot)
}

impl GroupLayout {
    /// Where a slot is in the list, if it is.
    pub fn place(&self, slot: Slot) -> Option<usize> {
        self.slots
            .binary_search_by_key(&order(&slot.in_group(0)), order)
            .ok()
    }
}
