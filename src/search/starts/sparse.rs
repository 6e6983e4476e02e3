//! Sparse starts: many cheap attempts on the correlations, of which the best few are kept.

use rand::RngExt;
use rayon::prelude::*;

use super::starter::{GEOMIN, START_SEED, Starter};
use crate::correlations::{Sketch, Terms};
use crate::kernel::small::arg_max;
use crate::kernel::{Stream, stream};
use crate::models::{Entry, required_loadings};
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
/// Some attempts first pay these multiples of the price. That sheds loadings which only prop each
/// other up.
const DEARER: [f64; 3] = [2.0, 4.0, 1.4];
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
        let terms = Terms {
            pattern: &self.pattern,
            correlated: self.correlated,
            price: stakes.price,
        };
        let size = (self.pattern.n_items() * self.pattern.n_traits()) as f64;
        let most = if self.correlations.is_complete {
            MOST_IF_COMPLETE
        } else {
            MOST_WITH_GAPS
        };
        let affordable = most.min((BUDGET / (size * size)) as usize);
        let mut found: Vec<Grouping> = Vec::new();
        for made in (BATCH..).step_by(BATCH) {
            self.problem
                .settings
                .monitor
                .report("trying starts", made - BATCH, None)?;
            let attempt = |index| self.attempt(index, &found, terms);
            let batch: Vec<Grouping> = (made - BATCH..made).into_par_iter().map(attempt).collect();
            for grouping in batch {
                record(&mut found, grouping);
            }
            // Attempts with no cross-loadings are cheap, and have the most optima.
            let is_enough = stakes.price < f64::MAX || made >= MOST_IF_COMPLETE;
            if made + BATCH > affordable
                || (is_enough && found[0].repeats >= REPEATS + made / PATIENCE)
            {
                break;
            }
        }
        let excess = |grouping: &Grouping| grouping.sketch.cost - found[0].sketch.cost;
        let close = 1 + found[1..]
            .iter()
            .take_while(|other| excess(other) <= stakes.margin)
            .count();
        let start = |grouping: &Grouping| Start {
            parameters: self.parameters(grouping.sketch.clone(), stakes.price),
            excess: excess(grouping),
        };
        Ok(found[..close.min(KEPT)].iter().map(start).collect())
    }

    /// The attempt with this number. Odd ones begin from rotations, and even ones mostly from
    /// clusters.
    fn attempt(&self, index: usize, found: &[Grouping], terms: Terms) -> Grouping {
        let independent = |start: Sketch| Grouping {
            sketch: start.refined(&self.correlations, terms),
            repeats: 1,
        };
        let mut rng = stream(START_SEED, index as u64);
        match index {
            0 => independent(self.rotated(&GEOMIN, 0)),
            1 if terms.price == f64::MAX => Grouping {
                sketch: self.as_rotated(terms),
                repeats: 0,
            },
            2 => independent(self.rotated(&Simplicity::Equamax, 0)),
            3..MOST_IF_COMPLETE if index % 2 == 1 => {
                let dearer = Terms {
                    price: terms.price * DEARER[index / 2 % DEARER.len()],
                    ..terms
                };
                independent(
                    self.rotated(&GEOMIN, index)
                        .refined(&self.correlations, dearer),
                )
            }
            _ => match self.relabelling(index, found, &mut rng) {
                Some(start) => Grouping {
                    repeats: 0,
                    ..independent(start)
                },
                None => independent(self.clustered(&mut rng)),
            },
        }
    }

    /// After two batches, three attempts in four relabel a known sketch, if gaps leave room for
    /// that.
    fn relabelling(&self, index: usize, found: &[Grouping], rng: &mut Stream) -> Option<Sketch> {
        if index < 2 * BATCH || index.is_multiple_of(BATCH) {
            return None;
        }
        let rank = if rng.random() {
            0
        } else {
            rng.random_range(0..=KEPT)
        };
        found.get(rank)?.sketch.relabelled(&self.correlations, rng)
    }

    /// Each item on its main trait under equamax, and nowhere else.
    ///
    /// Where traits correlate highly, the correlations would move a few items that the answers
    /// would not.
    fn as_rotated(&self, terms: Terms) -> Sketch {
        let rotated = self.rotated(&Simplicity::Equamax, 0);
        let size_if_open = |item: usize, k: usize| {
            if self.pattern.row(item)[k] == Entry::Penalised {
                rotated.loadings[(item, k)].abs()
            } else {
                -1.0
            }
        };
        let main_trait =
            |item: usize| arg_max((0..self.pattern.n_traits()).map(|k| size_if_open(item, k)));
        let pattern = self.pattern.decided(|item, k| {
            required_loadings(self.pattern.row(item)) == 1 && k == main_trait(item)
        });
        rotated.refined(
            &self.correlations,
            Terms {
                pattern: &pattern,
                ..terms
            },
        )
    }
}

/// Adds an attempt to the groupings, which stay in order of cost.
fn record(found: &mut Vec<Grouping>, new: Grouping) {
    match found
        .iter_mut()
        .find(|known| group_alike(&known.sketch, &new.sketch))
    {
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
    adjusted_rand(&main_traits, &second.main_traits()) >= SAME_STRUCTURE
        && main_traits.into_iter().enumerate().all(agrees)
}
