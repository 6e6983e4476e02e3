//! What is observed about each pair of items, from the persons who answered both.

use super::curves::Curves;
use super::selection::Selection;
use super::strata::Stratum;
use crate::error::check_limit;
use crate::kernel::small::{add_scaled, packed};
use crate::{Result, limits};

/// A pair that fewer persons answered counts as unseen.
const FEWEST: f64 = 10.0;

/// Observed less implied Pearson correlations of the items' scores.
#[derive(Clone, Debug, PartialEq)]
pub struct ResidualCorrelations {
    /// The lower triangle, without the diagonal.
    residuals: Vec<Option<f64>>,
}

impl ResidualCorrelations {
    /// The mean over the strata, weighted by the persons who answered each pair.
    pub(super) fn pooled(strata: &[(Curves, Observed)]) -> Self {
        let mut sums = vec![
            [0.0; 2];
            strata
                .first()
                .map_or(0, |(_, observed)| observed.sums.len())
        ];
        for (curves, observed) in strata {
            for (sums, residual) in sums.iter_mut().zip(observed.residuals(curves)) {
                if let Some((residual, weight)) = residual {
                    add_scaled(sums, weight, &[1.0, residual]);
                }
            }
        }
        let mean = |&[weight, sum]: &[f64; 2]| (weight > 0.0).then(|| sum / weight);
        Self {
            residuals: sums.iter().map(mean).collect(),
        }
    }

    /// The residual of two different items. It is `None` if fewer than ten persons answered both,
    /// if either is constant among them, or if either has selective gaps.
    pub fn get(&self, first: usize, second: usize) -> Option<f64> {
        let (low, high) = (first.min(second), first.max(second));
        (low < high && high <= self.residuals.len())
            .then(|| *self.residuals.get(packed(high - 1, low))?)
            .flatten()
    }

    /// Every pair that has a residual, from the largest in size down.
    pub fn largest(&self) -> Vec<(usize, usize, f64)> {
        let mut found: Vec<_> = pairs()
            .zip(&self.residuals)
            .filter_map(|((high, low), residual)| Some((low, high, (*residual)?)))
            .collect();
        found.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
        found
    }

    /// The root mean square of the residuals (SRMSR), if there are any.
    pub fn srmsr(&self) -> Option<f64> {
        let (count, squares) = self
            .residuals
            .iter()
            .flatten()
            .fold((0.0, 0.0), |sums, residual| {
                (sums.0 + 1.0, sums.1 + residual * residual)
            });
        (count > 0.0).then(|| (squares / count).sqrt())
    }
}

/// Pairs of items in the order in which they are stored.
fn pairs() -> impl Iterator<Item = (usize, usize)> {
    (1..).flat_map(|high| (0..high).map(move |low| (high, low)))
}

/// Sums of 1, x, y, xx, yy and xy, for scores that are centred on the model's means.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums([f64; 6]);

impl Sums {
    pub fn count(self) -> f64 {
        self.0[0]
    }

    /// The mean score of the item with the higher index, and of the other.
    pub fn means(self) -> (f64, f64) {
        (self.0[1] / self.0[0], self.0[2] / self.0[0])
    }

    pub fn mean_product(self) -> f64 {
        self.0[5] / self.0[0]
    }

    pub fn correlation(self) -> Option<f64> {
        let [_, x, y, xx, yy, xy] = self.0.map(|sum| sum / self.count());
        let (first, second) = (xx - x * x, yy - y * y);
        (self.count() >= FEWEST && first.min(second) > 1e-9)
            .then(|| (xy - x * y) / (first * second).sqrt())
    }
}

#[derive(Debug)]
pub(super) struct Observed {
    sums: Vec<Sums>,
    pub selection: Selection,
}

/// The pairs that enough persons answered.
fn seen(sums: &[Sums]) -> impl Iterator<Item = ((usize, usize), Sums)> {
    pairs()
        .zip(sums.iter().copied())
        .filter(|(_, sums)| sums.count() >= FEWEST)
}

impl Observed {
    pub fn new(stratum: &Stratum, curves: &Curves) -> Result<Self> {
        let responses = &*stratum.responses;
        check_limit(
            "items for statistics on pairs",
            responses.n_items(),
            limits::MATRIX_ROWS / 2,
        )?;
        let (mut sums, mut scores) = (
            vec![Sums::default(); packed(responses.n_items() - 1, 0)],
            Vec::new(),
        );
        for (person, (cells, weight)) in responses.rows().enumerate() {
            if person % 4096 == 0 {
                stratum
                    .monitor
                    .report("tabulating pairs", person, Some(responses.n_persons()))?;
            }
            scores.clear();
            scores.extend(
                cells
                    .iter()
                    .map(|&cell| responses.catalogue.locate(cell))
                    .map(|(item, score)| (item, score as f64 - curves.items[item].mean)),
            );
            for (at, &(high, x)) in scores.iter().enumerate().skip(1) {
                let row = &mut sums[packed(high - 1, 0)..];
                scores[..at].iter().for_each(|&(low, y)| {
                    add_scaled(&mut row[low].0, weight, &[1.0, x, y, x * x, y * y, x * y])
                });
            }
        }
        Ok(Self {
            selection: Selection::new(responses, curves, seen(&sums)),
            sums,
        })
    }

    /// The sum of the squared residuals, and their number.
    pub fn squared_residuals(&self, curves: &Curves) -> (f64, usize) {
        let squares: Vec<f64> = self
            .residuals(curves)
            .flatten()
            .map(|(residual, _)| residual * residual)
            .collect();
        (squares.iter().sum(), squares.len())
    }

    /// The pairs that enough persons answered.
    pub fn seen(&self) -> impl Iterator<Item = ((usize, usize), Sums)> {
        seen(&self.sums)
    }

    /// Each pair's residual, with the weight of the persons behind it.
    fn residuals<'a>(&'a self, curves: &'a Curves) -> impl Iterator<Item = Option<(f64, f64)>> {
        let implied = |high: usize, low: usize| {
            curves.covariance(high, low)
                / curves.items[high].variance.sqrt()
                / curves.items[low].variance.sqrt()
        };
        let residual = move |(sums, (high, low)): (&Sums, _)| {
            let is_selective = |item: usize| self.selection.is_selective[item];
            let observed = sums
                .correlation()
                .filter(|_| !is_selective(high) && !is_selective(low));
            Some((
                observed? - implied(high, low).clamp(-1.0, 1.0),
                sums.count(),
            ))
        };
        self.sums.iter().zip(pairs()).map(residual)
    }
}
