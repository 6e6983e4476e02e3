//! What it costs to use up a place in a quota.
//!
//! The best item now may take a place that a better test would give to another. So each area gets a
//! price at which its items that are worth their places just fit its bounds, and items compete on
//! their merit less their areas' prices. These are the Lagrange multipliers of the best completion,
//! from one sweep of coordinate descent. Further sweeps cost as much, and gain almost nothing.

use super::blueprint::{Constraints, Draft};

/// Turns the open items' merits into their worth to a test with this many items to go.
pub(super) fn adjust(draft: &Draft, to_go: usize, merits: &mut [f64]) {
    share_within_passages(draft, merits);
    let has_quotas = draft.areas.len() > Constraints::WHOLE_TEST + 1;
    if has_quotas {
        charge_for_places(draft, to_go, merits);
        // A passage's items may be in different quotas.
        share_within_passages(draft, merits);
    }
}

fn charge_for_places(draft: &Draft, to_go: usize, merits: &mut [f64]) {
    let mut values: Vec<f64> = Vec::with_capacity(merits.len());
    values.extend(draft.open.iter().map(|item| merits[item]));
    let to_go = to_go.max(draft.areas[Constraints::WHOLE_TEST].least);
    // Any place in the test costs this much.
    let Some(level) = dividing_value(&mut values, to_go) else {
        return;
    };
    let areas = draft.constraints.areas.iter().zip(&draft.areas);
    for (area, bounds) in areas.skip(Constraints::WHOLE_TEST + 1) {
        let items = || draft.open.shared(&area.items);
        let worthwhile = items().filter(|&item| merits[item] > level).count();
        let places = worthwhile.min(bounds.most).max(bounds.least);
        if places == worthwhile {
            continue;
        }
        values.clear();
        values.extend(items().map(|item| merits[item]));
        let price = dividing_value(&mut values, places).unwrap_or(level) - level;
        for item in items() {
            merits[item] -= price;
        }
    }
}

/// Halfway between the `count` greatest of the finite values and the others.
fn dividing_value(values: &mut Vec<f64>, count: usize) -> Option<f64> {
    values.retain(|value| value.is_finite());
    let count = count.min(values.len().checked_sub(1)?);
    let (above, &mut first_out, _) = values.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
    let last_in = above.iter().copied().reduce(f64::min);
    Some(first_out.midpoint(last_in.unwrap_or(first_out)))
}

/// A passage is entered on the mean merit of the items that it would have to give.
fn share_within_passages(draft: &Draft, merits: &mut [f64]) {
    let mut best = Vec::new();
    for (at, passage) in draft.constraints.passages.iter().enumerate() {
        if draft.passages.iter().any(|&(begun, _)| begun == at) {
            continue;
        }
        best.clear();
        best.extend(draft.open_in(at));
        if !passage.is_whole() {
            best.sort_by(|&a, &b| merits[b].total_cmp(&merits[a]));
            best.truncate(*passage.size().start());
        }
        let mean = best.iter().map(|&item| merits[item]).sum::<f64>() / best.len() as f64;
        for &item in &best {
            merits[item] = mean;
        }
    }
}
