//! A factor model of the items' correlations, fitted by weighted least squares.
//!
//! It needs no pass over the persons, so many starts can be tried on it.

use nalgebra::DMatrix;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::Associations;
use crate::estimation::problem::required;
use crate::kernel::linalg::{eigen, keep_definite};
use crate::kernel::small::inner;
use crate::kernel::{Stream, gram, project, stream};
use crate::models::{Entry, Pattern};
use crate::optimizers::{Local, best_subsets};

/// The precision of a prior on standardised loadings, which keeps thin data from running away.
const RIDGE: f64 = 4.0;

/// Standardised loadings and trait correlations.
#[derive(Clone, Debug)]
pub(in crate::estimation) struct Sketch {
    pub loadings: DMatrix<f64>,
    pub correlation: DMatrix<f64>,
    /// The weighted squared error, up to a constant, plus the prices paid for loadings.
    pub cost: f64,
}

/// What a sketch has to obey.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms<'a> {
    /// Its fixed values are standardised loadings.
    pub pattern: &'a Pattern,
    pub correlated: bool,
    /// The price of each penalised loading beyond an item's first loading.
    pub price: f64,
}

impl Sketch {
    pub fn new(loadings: DMatrix<f64>, correlation: DMatrix<f64>) -> Self {
        Self { loadings, correlation, cost: f64::INFINITY }
    }

    /// The leading eigenvectors of the correlations, by subspace iteration, and then least squares.
    pub fn dense(associations: &Associations, traits: usize) -> Self {
        let (items, stride) = (associations.items, associations.stride);
        let width = items.min(traits + 4);
        // Scaling by each item's largest weight leaves correlations, shrunk where few saw the pair.
        let scales: Vec<f64> = (0..items)
            .map(|item| {
                f64::from(associations.row(item).0.iter().fold(1e-6f32, |a, &b| a.max(b))).sqrt().recip()
            })
            .collect();
        let diagonal: Vec<f64> = (0..items).map(|item| associations.strength(item).powi(2)).collect();
        let multiply = |basis: &DMatrix<f64>| {
            let scaled = DMatrix::from_fn(stride, width, |item, k| {
                if item < items { (basis[(item, k)] * scales[item]) as f32 } else { 0.0 }
            });
            let mut rows = DMatrix::zeros(width, items);
            for (item, row) in rows.as_mut_slice().chunks_exact_mut(width).enumerate() {
                project(scaled.as_slice(), associations.row(item).1, row);
            }
            DMatrix::from_fn(items, width, |item, k| {
                rows[(k, item)] * scales[item] + diagonal[item] * basis[(item, k)]
            })
        };
        let mut rng = stream(0, 0);
        let mut basis = DMatrix::from_fn(items, width, |_, _| rng.random_range(-1.0..1.0));
        for _ in 0..6 {
            // The shift keeps negative eigenvalues, which noise and gaps bring, from competing.
            basis = (multiply(&basis) + &basis * 0.3).qr().q();
        }
        let (values, vectors) = eigen(&basis.tr_mul(&multiply(&basis)).symmetric_part());
        let vectors = basis * vectors;
        let loadings = DMatrix::from_fn(items, traits, |item, k| {
            if k < width { vectors[(item, k)] * values[k].max(0.05).sqrt() } else { 0.0 }
        });
        let pattern = Pattern::build(items, traits, |_, _| Entry::Free);
        Self::new(loadings, DMatrix::identity(traits, traits))
            .refined(associations, Terms { pattern: &pattern, correlated: false, price: 0.0 })
    }

    /// This sketch with two traits swapped among the items that were seen with a random few.
    ///
    /// Booklets that barely overlap can each be right, and yet disagree about which trait is which.
    /// No change of one item mends that. It is `None` where every pair of items was seen.
    pub(super) fn relabelled(&self, associations: &Associations, rng: &mut Stream) -> Option<Self> {
        let (items, size) = self.loadings.shape();
        let seen = |item: usize, other: usize| item == other || associations.row(item).0[other] > 0.0;
        let mut centre = rng.random_range(0..items);
        let mut inside: Vec<bool> = (0..items).map(|other| seen(centre, other)).collect();
        if size < 2 || !inside.contains(&false) {
            return None;
        }
        for _ in 0..rng.random_range(0..6) {
            let narrow = rng.random_bool(0.3);
            centre = (0..items).filter(|&item| inside[item]).choose(rng)?;
            inside.iter_mut().enumerate().for_each(|(other, inside)| {
                *inside = if narrow { *inside && seen(centre, other) } else { *inside || seen(centre, other) }
            });
        }
        let (mut swapped, traits) = (self.clone(), rand::seq::index::sample(rng, size, 2));
        (0..items)
            .filter(|&item| inside[item])
            .for_each(|item| swapped.loadings.swap((item, traits.index(0)), (item, traits.index(1))));
        Some(swapped)
    }

    /// Solves for one item at a time, choosing its penalised loadings, and then for the correlations.
    pub(super) fn refined(mut self, associations: &Associations, terms: Terms) -> Self {
        let (items, size) = self.loadings.shape();
        for _ in 0..30 {
            // An item's correlation with each trait, which is what another item's loadings multiply.
            let mut structure = (&self.loadings * &self.correlation)
                .cast::<f32>()
                .resize_vertically(associations.stride, 0.0);
            let (mut moved, mut paid) = (0f64, 0.0);
            for item in 0..items {
                let (weights, weighted) = associations.row(item);
                let mut local = Local::zeros(vec![0.0; size]);
                project(structure.as_slice(), weighted, &mut local.gradient);
                gram(structure.as_slice(), weights, &mut local.curvature, size);
                let (mut row, price) = best_row(&local, terms.pattern.row(item), terms.price);
                let mut with_traits: Vec<f64> = self
                    .correlation
                    .as_slice()
                    .chunks_exact(size)
                    .map(|column| inner(column, &row))
                    .collect();
                let shrink = (0.95 / inner(&row, &with_traits).max(0.95)).sqrt();
                row.iter_mut().chain(&mut with_traits).for_each(|value| *value *= shrink);
                for k in 0..size {
                    moved = moved.max((row[k] - self.loadings[(item, k)]).abs());
                    (self.loadings[(item, k)], structure[(item, k)]) = (row[k], with_traits[k] as f32);
                }
                paid += price + RIDGE * inner(&row, &row);
            }
            let (error, turned) = self.update_correlations(associations, terms.correlated);
            self.cost = error + paid;
            if moved.max(turned) < 0.005 {
                break;
            }
        }
        self
    }

    /// One safe step on the correlations. Returns the squared error before it, and its size.
    fn update_correlations(&mut self, associations: &Associations, correlated: bool) -> (f64, f64) {
        let (items, size) = self.loadings.shape();
        let padded = |matrix: DMatrix<f64>| matrix.cast::<f32>().resize_vertically(associations.stride, 0.0);
        let totals = self.loadings.abs().column_sum();
        let reach = self.loadings.map_with_location(|item, _, a| a.abs() * totals[item]);
        let (loadings, structure, padded_reach) = (
            padded(self.loadings.clone()),
            padded(&self.loadings * &self.correlation),
            padded(reach.clone()),
        );
        let (mut gradient, mut bound) = (DMatrix::zeros(size, items), DMatrix::zeros(size, items));
        let (mut fitted, mut residual, mut error) =
            (vec![0f32; associations.stride], vec![0f32; associations.stride], 0.0);
        for item in 0..items {
            let (weights, weighted) = associations.row(item);
            fitted.fill(0.0);
            for (k, column) in structure
                .as_slice()
                .chunks_exact(associations.stride)
                .enumerate()
                .filter(|&(k, _)| loadings[(item, k)] != 0.0)
            {
                let a = loadings[(item, k)];
                fitted.iter_mut().zip(column).for_each(|(fitted, with_trait)| *fitted += a * with_trait);
            }
            residual
                .iter_mut()
                .zip(weighted)
                .zip(weights.iter().zip(&fitted))
                .for_each(|((e, wr), (w, fitted))| *e = wr - w * fitted);
            error -= (crate::kernel::dot(&fitted, &residual) + crate::kernel::dot(&fitted, weighted)) / 2.0;
            if correlated {
                project(loadings.as_slice(), &residual, &mut gradient.as_mut_slice()[item * size..][..size]);
                project(padded_reach.as_slice(), weights, &mut bound.as_mut_slice()[item * size..][..size]);
            }
        }
        if !correlated {
            return (error, 0.0);
        }
        // The bound is above the curvature, also where cross-loadings tie correlations together.
        let mut step = (gradient * &self.loadings - &self.correlation * RIDGE)
            .component_div(&(bound * reach).add_scalar(RIDGE))
            .symmetric_part();
        step.fill_diagonal(0.0);
        let next = keep_definite(&self.correlation + step, 0.05);
        let turned = (&next - &self.correlation).amax();
        self.correlation = next;
        (error, turned)
    }
}

/// An item's best loadings given all the others, and the price that it pays for them.
fn best_row(local: &Local, entries: &[Entry], price: f64) -> (Vec<f64>, f64) {
    let mut profile = local.profile(entries, RIDGE);
    let mut paid = 0.0;
    if entries.contains(&Entry::Penalised) {
        let required = required(entries);
        let bill = |size: usize| if size > required { price * (size - required) as f64 } else { 0.0 };
        let subsets = best_subsets(profile.sweep.clone(), price / 2.0).into_iter().skip(required);
        if let Some(best) = subsets.min_by(|a, b| {
            (a.deviance + bill(a.members.len())).total_cmp(&(b.deviance + bill(b.members.len())))
        }) {
            best.members.iter().for_each(|&v| profile.sweep.toggle(v));
            paid = bill(best.members.len());
        }
    }
    (profile.complete(&local.at), paid)
}
