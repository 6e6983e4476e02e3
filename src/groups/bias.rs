//! The items that work differently between groups, and what that does to the groups' results.

use nalgebra::{DMatrix, DVector};

use super::effects::effects;
use crate::data::Catalogue;
use crate::engine::{Problem, Purpose, Settings};
use crate::estimation::Status;
use crate::estimation::calls::unpenalised;
use crate::estimation::options::{self, Options};
use crate::search::{Differences, Estimate, search_differences};
use crate::{Fit, Note, Parameters, Responses, Result};

/// The result of [`biased_items`](crate::biased_items). It prints the flagged items and the groups'
/// means.
///
/// Each item has common parameters, from which a group may depart. Of two groups the reference has
/// the common ones. Among more, any group may be the odd one out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bias {
    /// Every item, in the responses' order.
    pub items: Vec<ItemBias>,
    /// Every group, with the reference first.
    pub groups: Vec<GroupBias>,
    /// The model in which each flagged group has its own version of the item. Scores from it are
    /// free of the bias that was found.
    pub parameters: Parameters,
    /// The fit that ignores the bias, and takes all items for equal.
    pub equal_items: Fit,
    /// Why the search stopped.
    pub status: Status,
    /// Those of the fit with equal items, and any reason to doubt the search.
    pub notes: Vec<Note>,
}

/// How one item differs between the groups.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ItemBias {
    /// The item's name.
    pub name: String,
    /// Those of the groups in which it could differ. An anchor has none.
    pub departures: Vec<Departure>,
}

/// How one group's item differs from the common one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Departure {
    /// The group's place in [`Bias::groups`].
    pub group: usize,
    /// What is added to the item's eta, which for graded items is what is added to each intercept.
    pub shift: Difference,
    /// For each trait on which the slope is estimated, what is added to that.
    pub slopes: Vec<Option<Difference>>,
    /// The score points that the group's average person gains from it, in the item's own codes.
    ///
    /// It is that of the selected differences, or else that of the shift's estimate.
    pub effect: f64,
    /// The same with each person's gain or loss counted by its size, so that crossing curves do not
    /// cancel.
    pub unsigned_effect: f64,
}

/// A difference in one parameter, on the logit scale.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// Its estimate. One that is not selected has the estimate that it would get if it alone were.
    pub estimate: f64,
    /// Its standard error, which takes the selection as given.
    pub standard_error: f64,
    /// Whether the search found it not to be zero.
    pub is_selected: bool,
}

/// One group's results with and without the bias, on the reference group's scale.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GroupBias {
    /// The value that its persons have.
    pub name: String,
    /// Their number, counted as by [`Fit::n_persons`].
    pub persons: f64,
    /// The traits' mean once the bias is taken out.
    pub mean: DVector<f64>,
    /// The standard errors of that.
    pub mean_errors: DVector<f64>,
    /// The traits' mean if all items are taken for equal.
    pub mean_with_bias: DVector<f64>,
    /// For each trait, the points that its average person gains from the bias, in the total score of
    /// the items whose main trait that is. Reversed items are turned.
    pub total_score_effects: DVector<f64>,
}

impl Bias {
    /// The names of the items that differ in some group.
    pub fn flagged(&self) -> Vec<&str> {
        let flagged = self.items.iter().filter(|item| item.is_flagged());
        flagged.map(|item| &item.name[..]).collect()
    }
}

impl ItemBias {
    /// Whether it differs in some group.
    pub fn is_flagged(&self) -> bool {
        self.departures.iter().any(Departure::is_flagged)
    }
}

impl Departure {
    /// Whether the search selected any of its differences.
    pub fn is_flagged(&self) -> bool {
        self.shift.is_selected || self.slopes.iter().flatten().any(|slope| slope.is_selected)
    }
}

pub(super) fn find(settings: &Settings, responses: &Responses) -> Result<Bias> {
    let reads = [
        Options::Criterion,
        Options::Starts,
        Options::Structure,
        Options::Population,
        Options::Bias,
        if settings.penalty.is_some() {
            Options::Penalty
        } else {
            Options::Bias
        },
    ];
    options::check(settings, "biased_items", &reads)?;
    let problem = Problem::new(settings, responses, Purpose::Unpenalised)?;
    let equal = unpenalised(&problem)?;
    let found = search_differences(&problem, &equal.table, equal.parameters())?;
    let items = items(&found, &equal);
    let mut notes = equal.notes().to_vec();
    if settings.anchors.is_empty() && settings.fixed_items.is_none() {
        notes.extend(crowded_traits(&items, &found.common));
    }
    let [doubtful, uneven] = [&found.doubtful, &found.uneven]
        .map(|items| found.common.catalogue.names(items.iter().copied()));
    notes.extend((!doubtful.is_empty()).then_some(Note::DoubtfulBias { items: doubtful }));
    notes.extend((!uneven.is_empty()).then_some(Note::UnevenBias { items: uneven }));
    Ok(Bias {
        groups: (0..found.groups.len())
            .map(|group| group_bias(&found, &equal, &items, group))
            .collect(),
        parameters: with_versions(&found)?,
        status: if found.converged {
            equal.status()
        } else {
            Status::IterationLimit
        },
        equal_items: equal,
        items,
        notes,
    })
}

/// A group's differences, item by item.
fn by_item(differences: &[Estimate]) -> impl Iterator<Item = (usize, &[Estimate])> {
    let chunks = differences.chunk_by(|a, b| a.candidate.item == b.candidate.item);
    chunks.map(|estimates| (estimates[0].candidate.item, estimates))
}

fn items(found: &Differences, equal: &Fit) -> Vec<ItemBias> {
    let common = &found.common;
    let named = common.items().iter().map(|item| ItemBias {
        name: item.name().to_owned(),
        departures: Vec::new(),
    });
    let mut items: Vec<ItemBias> = named.collect();
    for (group, estimates) in found.groups.iter().enumerate() {
        let distribution = common.marginal(group, &equal.census[group]);
        let mut own = common.clone();
        for (item, estimates) in by_item(&estimates.differences) {
            items[item].departures.push(departure(
                group,
                estimates,
                &mut own,
                common,
                &distribution,
            ));
        }
    }
    items
}

/// From one item's estimates, of which the shift is the first. They are applied to `own`.
fn departure(
    group: usize,
    estimates: &[Estimate],
    own: &mut Parameters,
    common: &Parameters,
    distribution: &(DVector<f64>, DMatrix<f64>),
) -> Departure {
    let item = estimates[0].candidate.item;
    let difference = |estimate: &Estimate| Difference {
        estimate: estimate.value,
        standard_error: estimate.standard_error,
        is_selected: estimate.is_selected,
    };
    let slope = |k| {
        estimates
            .iter()
            .find(|estimate| estimate.candidate.slope == Some(k))
    };
    let mut counted: Vec<&Estimate> = estimates
        .iter()
        .filter(|estimate| estimate.is_selected)
        .collect();
    if counted.is_empty() {
        counted.push(&estimates[0]);
    }
    for estimate in counted {
        estimate.candidate.apply(own, item, estimate.value);
    }
    let (effect, unsigned_effect) = effects(own, common, item, distribution);
    Departure {
        group,
        shift: difference(&estimates[0]),
        slopes: (0..common.n_traits())
            .map(|k| slope(k).map(difference))
            .collect(),
        effect,
        unsigned_effect,
    }
}

fn group_bias(found: &Differences, equal: &Fit, items: &[ItemBias], group: usize) -> GroupBias {
    let common = &found.common;
    let mut total_score_effects = DVector::zeros(common.n_traits());
    for (item, main) in common.clusters().into_iter().enumerate() {
        let own = items[item]
            .departures
            .iter()
            .find(|own| own.group == group && own.is_flagged());
        if let Some((own, k)) = own.zip(main) {
            total_score_effects[k] += own.effect * common.loadings[(item, k)].signum();
        }
    }
    GroupBias {
        name: common.population.predictors.groups()[group].clone(),
        persons: equal.census[group].size,
        mean: common.mean_of(group).clone(),
        mean_errors: found.groups[group].mean_errors.clone(),
        mean_with_bias: equal.parameters().mean_of(group).clone(),
        total_score_effects,
    }
}

/// The common items, and after them a version for each group in which one is flagged.
fn with_versions(found: &Differences) -> Result<Parameters> {
    let common = &found.common;
    let mut items = common.items().to_vec();
    let mut originals: Vec<usize> = (0..items.len()).collect();
    let mut changes = Vec::new();
    for (estimates, name) in found
        .groups
        .iter()
        .zip(common.population.predictors.groups())
    {
        for (item, estimates) in by_item(&estimates.differences) {
            let before = changes.len();
            changes.extend(
                estimates
                    .iter()
                    .filter(|own| own.is_selected)
                    .map(|own| (items.len(), own)),
            );
            if changes.len() > before {
                items.push(common.items()[item].version_for(name));
                originals.push(item);
            }
        }
    }
    let mut parameters = common.with_rows(&originals, Catalogue::new(items)?);
    for (row, estimate) in changes {
        estimate
            .candidate
            .apply(&mut parameters, row, estimate.value);
    }
    parameters.validated()
}

/// The search rests on most items being fair in each group.
fn crowded_traits(items: &[ItemBias], common: &Parameters) -> Vec<Note> {
    let clusters = common.clusters();
    let is_crowded = |k: &usize| {
        let members = || {
            items
                .iter()
                .zip(&clusters)
                .filter(|(_, main)| **main == Some(*k))
        };
        let mut open = vec![0; common.n_groups()];
        let mut flagged = vec![0; common.n_groups()];
        for departure in members().flat_map(|(item, _)| &item.departures) {
            open[departure.group] += 1;
            flagged[departure.group] += usize::from(departure.is_flagged());
        }
        flagged
            .iter()
            .zip(open)
            .any(|(&flagged, open)| flagged > 0 && 2 * flagged >= open)
    };
    let crowded = (0..common.n_traits()).filter(is_crowded);
    crowded
        .map(|index| Note::MostItemsBiased { index })
        .collect()
}
