//! Sums for each pair of items, over the persons who answered both.

use rayon::prelude::*;

use crate::error::check_limit;
use crate::kernel::small::{add_scaled, packed};
use crate::progress::Monitor;
use crate::{Result, limits};

/// A pair that fewer persons answered counts as unseen.
const FEWEST: f64 = 10.0;
/// Values that are gathered at a time. They then stay in the cache while the rows use them.
const BATCH: usize = 1 << 15;
/// The rows are dealt out to this many tasks.
const STRIPES: usize = 4;

/// Pairs of items as (higher, lower), in the order in which they are stored.
pub(crate) fn pairs() -> impl Iterator<Item = (usize, usize)> {
    (1..).flat_map(|high| (0..high).map(move |low| (high, low)))
}

/// Sums of 1, x, y, xx, yy and xy, where x is the value of the item with the higher index.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums([f64; 6]);

impl Sums {
    pub fn count(self) -> f64 {
        self.0[0]
    }

    pub fn means(self) -> (f64, f64) {
        (self.0[1] / self.0[0], self.0[2] / self.0[0])
    }

    pub fn mean_product(self) -> f64 {
        self.0[5] / self.0[0]
    }

    /// The unbiased estimate.
    pub fn covariance(self) -> Option<f64> {
        let [count, x, y, _, _, xy] = self.0;
        (count > 1.0).then(|| (xy - x * y / count) / (count - 1.0))
    }

    pub fn correlation(self) -> Option<f64> {
        /// A variance below this is the rounding of a constant.
        const LEAST_VARIANCE: f64 = 1e-9;
        let [_, x, y, xx, yy, xy] = self.0.map(|sum| sum / self.count());
        let (first, second) = (xx - x * x, yy - y * y);
        (self.count() >= FEWEST && first.min(second) > LEAST_VARIANCE)
            .then(|| (xy - x * y) / (first * second).sqrt())
    }
}

/// The lower triangle, without the diagonal.
#[derive(Debug)]
pub(crate) struct PairSums(Vec<Sums>);

impl PairSums {
    pub fn check(items: usize) -> Result<()> {
        check_limit("items for statistics on pairs", items, limits::PAIRED_ITEMS)
    }

    /// `values(person, list)` adds that person's (item, value) pairs to the list, by rising item.
    pub fn new(
        items: usize,
        weights: &[f64],
        mut values: impl FnMut(usize, &mut Vec<(usize, f64)>),
        monitor: &Monitor,
    ) -> Result<Self> {
        Self::check(items)?;
        let mut sums = Self(vec![Sums::default(); packed(items.saturating_sub(1), 0)]);
        let mut batch = Vec::new();
        let mut ends = Vec::new();
        for (person, &weight) in weights.iter().enumerate() {
            values(person, &mut batch);
            ends.push((batch.len(), weight));
            if batch.len() >= BATCH || person + 1 == weights.len() {
                monitor.report("tabulating pairs", person, Some(weights.len()))?;
                sums.add(&batch, &ends);
                batch.clear();
                ends.clear();
            }
        }
        Ok(sums)
    }

    /// Adds persons whose values lie end to end, each with their end and their weight.
    fn add(&mut self, batch: &[(usize, f64)], ends: &[(usize, f64)]) {
        let mut stripes: [Vec<&mut [Sums]>; STRIPES] = Default::default();
        let mut rest = &mut self.0[..];
        let mut high = 0;
        while let Some(row) = rest.split_off_mut(..high) {
            stripes[high % STRIPES].push(row);
            high += 1;
        }
        stripes
            .par_iter_mut()
            .enumerate()
            .for_each(|(stripe, rows)| {
                let mut start = 0;
                for &(end, weight) in ends {
                    let values = &batch[start..end];
                    for (at, &(high, x)) in values.iter().enumerate() {
                        if high % STRIPES != stripe {
                            continue;
                        }
                        let row = &mut *rows[high / STRIPES];
                        for &(low, y) in &values[..at] {
                            add_scaled(&mut row[low].0, weight, &[1.0, x, y, x * x, y * y, x * y]);
                        }
                    }
                    start = end;
                }
            });
    }

    pub fn iter(&self) -> impl Iterator<Item = ((usize, usize), Sums)> {
        pairs().zip(self.0.iter().copied())
    }

    /// The pairs that enough persons answered.
    pub fn seen(&self) -> impl Iterator<Item = ((usize, usize), Sums)> {
        self.iter().filter(|(_, sums)| sums.count() >= FEWEST)
    }
}
