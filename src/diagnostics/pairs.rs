//! What is observed about each pair of items, from the persons who answered both.

use super::curves::Curves;
use super::pair_sums::{PairSums, Sums, pairs};
use super::selection::Selection;
use super::strata::Stratum;
use crate::Result;
use crate::kernel::small::{add_scaled, packed};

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
                .map_or(0, |(_, observed)| observed.sums.iter().count())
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

#[derive(Debug)]
pub(super) struct Observed {
    sums: PairSums,
    pub selection: Selection,
}

impl Observed {
    /// The scores are centred on the model's means.
    pub fn new(stratum: &Stratum, curves: &Curves) -> Result<Self> {
        let responses = &*stratum.responses;
        let scores = |person: usize, scores: &mut Vec<(usize, f64)>| {
            for &cell in responses.row(person) {
                let (item, category) = responses.catalogue.locate(cell);
                scores.push((item, category as f64 - curves.items[item].mean));
            }
        };
        let weights = responses.effective_weights();
        let sums = PairSums::new(responses.n_items(), weights, scores, stratum.monitor)?;
        Ok(Self {
            selection: Selection::new(responses, curves, sums.seen()),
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
        self.sums.seen()
    }

    /// Each pair's residual, with the weight of the persons behind it.
    pub fn residuals<'a>(&'a self, curves: &'a Curves) -> impl Iterator<Item = Option<(f64, f64)>> {
        let residual = move |((high, low), sums): (_, Sums)| {
            let is_selective = |item: usize| self.selection.is_selective[item];
            let observed = sums
                .correlation()
                .filter(|_| !is_selective(high) && !is_selective(low));
            Some((observed? - curves.correlation(high, low), sums.count()))
        };
        self.sums.iter().map(residual)
    }
}
