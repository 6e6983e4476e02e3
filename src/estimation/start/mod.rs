//! Starting values, from the items' correlations. None rests on a sum score, so reversed items do no harm.

mod associations;
mod clusters;
mod sketch;

use nalgebra::DMatrix;
use rand::RngExt;
use rayon::prelude::*;

pub(super) use self::associations::Associations;
use self::sketch::{Sketch, Terms};
use super::Traits;
use super::problem::Problem;
use crate::kernel::small::arg_max;
use crate::kernel::{Stream, stream};
use crate::models::{Entry, Pattern};
use crate::rotation::{Simplicity, assign, best_axes, best_of_starts, descend, entry_cost};
use crate::{Parameters, Result};

/// Sparse parameters to search from.
#[derive(Clone, Debug)]
pub(super) struct Start {
    pub parameters: Parameters,
    /// Items that are to get no cross-loading.
    pub anchors: Vec<usize>,
}

/// Makes starts for one problem.
pub(super) struct Starter<'a> {
    problem: &'a Problem<'a>,
    /// The problem's pattern, with its fixed loadings standardised.
    pattern: Pattern,
    correlated: bool,
}

impl<'a> Starter<'a> {
    pub fn new(problem: &'a Problem, pattern: &Pattern) -> Self {
        let standardised = problem.base.standardised_loadings();
        let entry = |item: usize, k: usize| match pattern.row(item)[k] {
            Entry::Fixed(_) => Entry::Fixed(standardised[(item, k)]),
            entry => entry,
        };
        let pattern = Pattern::build(pattern.n_items(), pattern.n_traits(), entry);
        Self { problem, pattern, correlated: problem.layout.traits != Traits::Independent }
    }

    /// The user's start, if there is one, with the fixed parameters put in place.
    pub fn given(&self) -> Result<Option<Parameters>> {
        let (problem, layout) = (self.problem, &self.problem.layout);
        let Some(given) = &problem.settings.start else { return Ok(None) };
        given.check_same_formula(problem.base.model())?;
        let mut given = given.select_items(problem.base.items().iter().map(|item| item.name()))?;
        match layout.traits {
            Traits::Independent if layout.pattern.count(Entry::is_fixed) == 0 => given = given.whitened(),
            Traits::Independent | Traits::Correlated => given.standardise(),
            Traits::Free | Traits::Known => {}
        }
        let mut start = problem.base.clone();
        for (own, given) in start.intercepts.iter().zip(&given.intercepts) {
            crate::error::check_shape("intercepts of an item of the start", own.len(), given.len())?;
        }
        layout
            .parameters(&problem.base)
            .into_iter()
            .for_each(|parameter| parameter.set(&mut start, parameter.get(&given)));
        Ok(Some(start))
    }

    /// A start in which every loading that may be estimated is in use, turned towards simple structure.
    pub fn full(&self) -> Parameters {
        let dense = Sketch::dense(&self.problem.associations, self.pattern.n_traits());
        if self.pattern.count(|entry| entry != Entry::Free) == 0 && !self.correlated {
            return self.parameters(&dense);
        }
        let rotated = self.rotated(&dense);
        if self.pattern.count(Entry::is_fixed) == 0 {
            return self.parameters(&rotated);
        }
        let pattern = self.pattern.decided(|_, _| true);
        let terms = Terms { pattern: &pattern, correlated: self.correlated, price: 0.0 };
        let [rotated, direct] =
            [rotated, self.direct()].map(|sketch| sketch.refined(&self.problem.associations, terms));
        self.parameters(if direct.cost < rotated.cost { &direct } else { &rotated })
    }

    /// The best few sparse starts, with `price` to pay for each cross-loading.
    ///
    /// One comes from a rotation, and the others from clusters, until the best has been found
    /// repeatedly. On clear data that is at once.
    pub fn sparse(&self, price: f64) -> Result<Vec<Start>> {
        const REPEATS: usize = 3;
        const KEPT: usize = 3;
        let (associations, seed) = (&self.problem.associations, self.problem.settings.seed);
        let terms = Terms { pattern: &self.pattern, correlated: self.correlated, price };
        let fresh =
            |index: usize| self.clustered(&mut stream(seed, index as u64)).refined(associations, terms);
        // An attempt costs about the square of items times traits.
        let affordable = (3e7 / ((associations.items * self.pattern.n_traits()) as f64).powi(2))
            .clamp(2.0, 400.0) as usize;
        let ((rotated, anchors), mut batch) = rayon::join(
            || self.anchored(terms),
            || (1..affordable.min(REPEATS)).map(|index| (fresh(index), 1)).collect::<Vec<_>>(),
        );
        batch.push((rotated.clone(), 1));

        // Each kind of clustering, with its best sketch and how often a fresh start led to it.
        let mut found: Vec<(Sketch, usize)> = Vec::new();
        for first in (4..).step_by(4) {
            for (sketch, count) in batch {
                match found.iter_mut().find(|(known, _)| same_clusters(known, &sketch)) {
                    Some((known, total)) => {
                        (*known, *total) =
                            (if sketch.cost < known.cost { sketch } else { known.clone() }, *total + count)
                    }
                    None => found.push((sketch, count)),
                }
            }
            found.sort_by(|a, b| a.0.cost.total_cmp(&b.0.cost));
            if first >= affordable || found[0].1 >= REPEATS + first / 16 {
                break;
            }
            self.problem.settings.monitor.report("trying starts", first, None)?;
            let attempt = |index: usize| {
                let mut rng = stream(!seed, index as u64);
                let known = found
                    .get(rng.random_range(0..=KEPT) * rng.random_range(0..2))
                    .filter(|_| index >= 8 && !index.is_multiple_of(4));
                let relabelled = known.and_then(|(known, _)| known.relabelled(associations, &mut rng));
                relabelled.map_or_else(|| (fresh(index), 1), |start| (start.refined(associations, terms), 0))
            };
            batch = (first..first + 4).into_par_iter().map(attempt).collect();
        }

        let margin = found[0].0.cost + 2.0 * self.problem.sample_size.ln();
        let start = |(sketch, _): &(Sketch, usize)| {
            let (sketch, anchors) = if same_clusters(&rotated, sketch) {
                (&rotated, anchors.clone())
            } else {
                (sketch, Vec::new())
            };
            Start { parameters: self.parameters(sketch), anchors }
        };
        Ok(found.iter().take(KEPT).take_while(|(sketch, _)| sketch.cost <= margin).map(start).collect())
    }

    /// A sparse sketch from the rotation, in which each trait's purest item has no cross-loading.
    ///
    /// Real items have many small cross-loadings. Without these anchors the axes would drift to
    /// wherever a few of them happen to cancel.
    fn anchored(&self, terms: Terms) -> (Sketch, Vec<usize>) {
        let (associations, (items, size)) = (&self.problem.associations, self.problem.base.loadings.shape());
        let rotated = self.rotated(&Sketch::dense(associations, size));
        let (mut pattern, mut anchors) = (self.pattern.clone(), Vec::new());
        for k in (0..size).filter(|_| self.correlated && self.problem.layout.floats()) {
            let purity = |item: usize| {
                rotated.loadings[(item, k)].powi(2) / (rotated.loadings.row(item).norm_squared() + 0.01)
            };
            let open = |item: &usize| {
                pattern.row(*item).iter().all(|&entry| entry == Entry::Penalised) && purity(*item) > 0.5
            };
            if let Some(item) = (0..items).filter(open).max_by(|&a, &b| purity(a).total_cmp(&purity(b))) {
                pattern
                    .row_mut(item)
                    .iter_mut()
                    .enumerate()
                    .for_each(|(l, entry)| *entry = Entry::free_if(l == k));
                anchors.push(item);
            }
        }
        (rotated.refined(associations, Terms { pattern: &pattern, ..terms }), anchors)
    }

    /// `start` with random noise in its estimated loadings.
    pub fn shaken(&self, start: &Parameters, index: usize) -> Parameters {
        let (mut shaken, mut rng) = (start.clone(), stream(self.problem.settings.seed, !(index as u64)));
        for item in 0..start.n_items() {
            self.pattern
                .estimated(item)
                .into_iter()
                .for_each(|k| shaken.loadings[(item, k)] += rng.random_range(-1.0..1.0));
        }
        shaken
    }

    fn rotated(&self, dense: &Sketch) -> Sketch {
        let seed = self.problem.settings.seed;
        let mut axes =
            best_of_starts(&dense.loadings, &Simplicity::Geomin(0.02), self.correlated, 4, seed, 1e-3);
        if self.pattern.count(|entry| entry != Entry::Penalised) > 0 {
            let target = Simplicity::Target(self.pattern.clone());
            let directions =
                axes.directions().select_columns(&self.matching(&(&dense.loadings * &axes.transform)));
            let matched = descend(&dense.loadings, &target, self.correlated, directions, 1e-3);
            // With zeros alone to go by the criterion has few optima, but sparsity has many.
            let starts = if self.pattern.count(|entry| entry == Entry::Penalised) > 0 { 8 } else { 1 };
            let other = best_of_starts(&dense.loadings, &target, self.correlated, starts, seed, 1e-3);
            axes = if other.value < matched.value { other } else { matched };
        }
        Sketch::new(&dense.loadings * &axes.transform, axes.correlation())
    }

    /// The column of `loadings` that best suits each column of the pattern.
    fn matching(&self, loadings: &DMatrix<f64>) -> Vec<usize> {
        let misfit = |k, column| {
            self.pattern
                .column(k)
                .zip(&loadings.column(column))
                .map(|(entry, &a)| entry_cost(entry, a).0)
                .sum()
        };
        assign(&DMatrix::from_fn(loadings.ncols(), loadings.ncols(), misfit))
    }

    fn clustered(&self, rng: &mut Stream) -> Sketch {
        let (items, size) = (self.pattern.n_items(), self.pattern.n_traits());
        let general: Vec<usize> =
            (0..size).filter(|&k| self.pattern.column(k).all(|entry| entry == Entry::Free)).collect();
        let mut loadings = clusters::clusters(&self.problem.associations, (size - general.len()).max(1), rng)
            .resize_horizontally(size, 0.0);
        if !general.is_empty() {
            let all = clusters::clusters(&self.problem.associations, 1, rng);
            loadings = DMatrix::from_fn(items, size, |item, k| {
                0.7 * if k + general.len() < size { loadings[(item, k)] } else { all[item] }
            });
        }
        Sketch::new(loadings.select_columns(&self.matching(&loadings)), DMatrix::identity(size, size))
    }

    /// Each trait from its own items alone, signed by their correlations with one of them.
    fn direct(&self) -> Sketch {
        let (associations, (items, size)) = (&self.problem.associations, self.problem.base.loadings.shape());
        let purity = |item: usize| {
            (self.pattern.row(item).iter().filter(|&&entry| entry != Entry::ZERO).count() as f64).recip()
        };
        let mut loadings = DMatrix::zeros(items, size);
        for k in 0..size {
            let merit = |(item, entry)| match entry {
                Entry::Fixed(value) => 100.0 * value.abs(),
                _ => purity(item) * associations.strength(item),
            };
            let pivot = arg_max(self.pattern.column(k).enumerate().map(merit));
            let direction =
                if let Entry::Fixed(value) = self.pattern.row(pivot)[k] { value.signum() } else { 1.0 };
            for (item, entry) in self.pattern.column(k).enumerate() {
                let guess =
                    (0.6 * purity(item)).copysign(direction * f64::from(associations.row(pivot).1[item]));
                loadings[(item, k)] = if let Entry::Fixed(value) = entry { value } else { guess };
            }
        }
        Sketch::new(loadings, DMatrix::identity(size, size))
    }

    fn parameters(&self, sketch: &Sketch) -> Parameters {
        let (base, layout) = (&self.problem.base, &self.problem.layout);
        let mut guess = base.clone();
        guess.covariance = sketch.correlation.clone();
        guess.load_with(&sketch.loadings);
        // Fixed items may have put the traits on a scale of their own.
        let sd = base.covariance.diagonal().map(f64::sqrt);
        guess.substitute(&-base.mean.component_div(&sd), &DMatrix::from_diagonal(&sd.map(f64::recip)));
        guess.covariance = sketch.correlation.component_mul(&(&sd * sd.transpose()));
        let mut start = base.clone();
        layout
            .parameters(base)
            .into_iter()
            .for_each(|parameter| parameter.set(&mut start, parameter.get(&guess)));
        start
    }
}

/// Whether two sketches give each item the same main trait, but for items that load on both.
fn same_clusters(first: &Sketch, second: &Sketch) -> bool {
    let axes = best_axes(&second.loadings, &first.loadings);
    (0..first.loadings.nrows()).all(|item| {
        let main = arg_max(first.loadings.row(item).iter().map(|a| a.abs()));
        second.loadings[(item, axes[main].0)] != 0.0 || first.loadings[(item, main)] == 0.0
    })
}
