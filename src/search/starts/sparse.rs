//! Sparse starts: many cheap attempts on the correlations, of which the best few are kept.

use rand::RngExt;
use rayon::prelude::*;

use super::starter::{GEOMIN, START_SEED, Starter};
use crate::correlations::{Sketch, Terms};
use crate::kernel::stream;
use crate::rotation::{Simplicity, adjusted_rand, best_axes};
use crate::{Parameters, Result};

/// Attempts are made this many at a time, whatever the number of threads.
const BATCH: usize = 4;
/// They end once this many have led to the best sketch, and one more for each `PATIENCE` made.
const REPEATS: usize = 3;
const PATIENCE: usize = 16;
/// An attempt costs about the square of items times traits. They end when that adds up to this.
const BUDGET: f64 = 3e7;
/// Gaps leave far more optima than a complete table has.
const MOST_WITH_GAPS: usize = 400;
const MOST_IF_COMPLETE: usize = 16;
/// The most starts that are handed on.
const KEPT: usize = 3;

/// Two groupings with this adjusted Rand index are the same structure.
pub const SAME_STRUCTURE: f64 = 0.9;

/// What sparse starts are judged by, in units of deviance.
#[derive(Clone, Copy, Debug)]
pub struct Stakes {
    /// The price of each cross-loading.
    pub price: f64,
    /// A start is kept only if it is within this of the best.
    pub margin: f64,
}

/// Sparse parameters to search from.
#[derive(Clone, Debug)]
pub struct Start {
    pub parameters: Parameters,
    /// How far its cost on the correlations is above the best start's.
    pub excess: f64,
}

/// One way to group the items, with its best sketch.
struct Grouping {
    sketch: Sketch,
    /// How many independent attempts led to it.
    repeats: usize,
}

impl Starter<'_> {
    /// The best few sparse starts that group the items differently, from the best.
    pub fn sparse(&self, stakes: Stakes) -> Result<Vec<Start>> {
        let terms = Terms { pattern: &self.pattern, correlated: self.correlated, price: stakes.price };
        let size = (self.pattern.n_items() * self.pattern.n_traits()) as f64;
        let most = if self.correlations.is_complete { MOST_IF_COMPLETE } else { MOST_WITH_GAPS };
        let affordable = most.min((BUDGET / (size * size)) as usize);
        let mut found: Vec<Grouping> = Vec::new();
        for made in (BATCH..).step_by(BATCH) {
            self.problem.settings.monitor.report("trying starts", made - BATCH, None)?;
            let attempt = |index| self.attempt(index, &found, terms);
            let batch: Vec<Grouping> = (made - BATCH..made).into_par_iter().map(attempt).collect();
            if std::env::var("DBG").is_ok() { eprintln!("  att {:.1?}", batch.iter().map(|g| g.sketch.cost / stakes.margin * 12.0).collect::<Vec<_>>()); }
            for grouping in batch {
                record(&mut found, grouping);
            }
            if made >= affordable || found[0].repeats >= REPEATS + made / PATIENCE {
                break;
            }
        }
        let excess = |grouping: &Grouping| grouping.sketch.cost - found[0].sketch.cost;
        let close = 1 + found[1..].iter().take_while(|other| excess(other) <= stakes.margin).count();
        let start = |grouping: &Grouping| Start { parameters: self.parameters(&grouping.sketch), excess: excess(grouping) };
        Ok(found[..close.min(KEPT)].iter().map(start).collect())
    }

    /// An attempt rotates the dense model, clusters the items afresh, or relabels a known sketch.
    fn attempt(&self, index: usize, found: &[Grouping], terms: Terms) -> Grouping {
        let mut rng = stream(START_SEED, index as u64);
        let (start, repeats) = match index {
            0 => (self.rotated(&GEOMIN, 0), 1),
            2 => (self.rotated(&Simplicity::Equamax, 0), 1),
            _ if index % 2 == 1 && index < MOST_IF_COMPLETE && index > 1 => (self.rotated(&GEOMIN, index), 1),
            _ => {
                // Half of the relabellings are of the best sketch.
                let known = found.get(rng.random_range(0..=KEPT) * rng.random_range(0..2));
                let known = known.filter(|_| index >= 2 * BATCH && !index.is_multiple_of(BATCH));
                match known.and_then(|known| known.sketch.relabelled(&self.correlations, &mut rng)) {
                    Some(relabelled) => (relabelled, 0),
                    None => (self.clustered(&mut rng), 1),
                }
            }
        };
        Grouping { sketch: start.refined(&self.correlations, terms), repeats }
    }
}

/// Adds an attempt to the groupings, which stay in order of cost.
fn record(found: &mut Vec<Grouping>, new: Grouping) {
    match found.iter_mut().find(|known| group_alike(&known.sketch, &new.sketch)) {
        Some(known) => {
            known.repeats += new.repeats;
            if new.sketch.cost < known.sketch.cost {
                known.sketch = new.sketch;
            }
        }
        None => found.push(new),
    }
    found.sort_by(|a, b| a.sketch.cost.total_cmp(&b.sketch.cost));
}

/// Whether two sketches give each item the same main trait, but for a few items that load on both.
fn group_alike(first: &Sketch, second: &Sketch) -> bool {
    let axes = best_axes(&second.loadings, &first.loadings);
    let agrees = |(item, main): (usize, usize)| {
        second.loadings[(item, axes[main].0)] != 0.0 || first.loadings[(item, main)] == 0.0
    };
    let main_traits = first.main_traits();
    adjusted_rand(&main_traits, &second.main_traits()) >= SAME_STRUCTURE && main_traits.into_iter().enumerate().all(agrees)
}
