//! Measures of how far loadings are from simple structure.

use nalgebra::DMatrix;

use crate::models::{Entry, Pattern};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Simplicity {
    Varimax,
    Oblimin(f64),
    Geomin(f64),
    /// Oblique equamax, of Crawford and Ferguson's family. It shares the items out evenly among the
    /// traits.
    Equamax,
    /// For a partly known pattern: its zeros should be small, and its penalised entries sparse.
    Target(Pattern),
}

impl Simplicity {
    /// The criterion, and its gradient in the loadings.
    pub fn evaluate(&self, loadings: &DMatrix<f64>) -> (f64, DMatrix<f64>) {
        let (items, traits) = loadings.shape();
        let mut work = loadings.component_mul(loadings);
        match self {
            Self::Varimax => {
                work.column_iter_mut()
                    .for_each(|mut column| column.add_scalar_mut(-column.mean()));
                (-work.norm_squared() / 4.0, -work.component_mul(loadings))
            }
            Self::Oblimin(gamma) => {
                let sums = work.column_sum();
                let mut others = work.map_with_location(|item, _, square| sums[item] - square);
                others
                    .column_iter_mut()
                    .for_each(|mut column| column.add_scalar_mut(-gamma * column.mean()));
                (work.dot(&others) / 4.0, others.component_mul(loadings))
            }
            Self::Equamax => {
                let kappa = traits as f64 / (2 * items) as f64;
                let (of_items, of_traits) = (work.column_sum(), work.row_sum());
                let others = work.map_with_location(|item, k, square| {
                    (1.0 - kappa) * of_items[item] + kappa * of_traits[k] - square
                });
                (work.dot(&others) / 4.0, others.component_mul(loadings))
            }
            Self::Geomin(delta) => {
                work.add_scalar_mut(*delta);
                // Logs of a few factors at a time: all at once could underflow, and one at a time
                // is slow.
                let log_product = |item| {
                    (0..traits)
                        .step_by(16)
                        .map(|k| work.view_range(item, k..traits.min(k + 16)).product().ln())
                        .sum::<f64>()
                };
                let means: Vec<f64> = (0..items)
                    .map(|item| (log_product(item) / traits as f64).exp())
                    .collect();
                for (work, loadings) in work
                    .as_mut_slice()
                    .chunks_exact_mut(items)
                    .zip(loadings.as_slice().chunks_exact(items))
                {
                    work.iter_mut()
                        .zip(loadings)
                        .zip(&means)
                        .for_each(|((work, a), mean)| {
                            *work = 2.0 / traits as f64 * a * mean / *work
                        });
                }
                (means.iter().sum(), work)
            }
            Self::Target(pattern) => {
                let mut value = 0.0;
                for item in 0..items {
                    for (k, entry) in pattern.row(item).iter().enumerate() {
                        let (cost, slope) = entry_cost(*entry, loadings[(item, k)]);
                        (value, work[(item, k)]) = (value + cost, slope);
                    }
                }
                (value, work)
            }
        }
    }
}

/// What a standardised loading costs in an entry of a pattern, and the derivative of that.
pub(crate) fn entry_cost(entry: Entry, loading: f64) -> (f64, f64) {
    const DELTA: f64 = 0.01;
    match entry {
        Entry::Fixed(0.0) => (loading * loading / DELTA, 2.0 * loading / DELTA),
        Entry::Penalised => (
            (loading * loading / DELTA).ln_1p(),
            2.0 * loading / (DELTA + loading * loading),
        ),
        _ => (0.0, 0.0),
    }
}
