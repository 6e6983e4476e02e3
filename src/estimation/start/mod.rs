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
use crate::kernel::{mix, stream};
use crate::models::{Entry, Pattern};
use crate::rotation::{Simplicity, assign, best_axes, best_of_starts, descend, entry_cost};
use crate::{Parameters, Result};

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
        layout.parameters(&problem.base).into_iter().for_each(|parameter| parameter.set(&mut start, parameter.get(&given)));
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
        let [rotated, direct] = [rotated, self.direct()].map(|sketch| sketch.refined(&self.problem.associations, terms));
        self.parameters(if direct.cost < rotated.cost { &direct } else { &rotated })
    }

    /// The best few sparse starts, with `price` to pay for each cross-loading.
    ///
    /// One comes from a rotation, and the others from clusters, until the best has been found
    /// repeatedly. On clear data that is at once.
    pub fn sparse(&self, price: f64) -> Result<Vec<Parameters>> {
        const REPEATS: usize = 3;
        const KEPT: usize = 4;
        let (associations, seed) = (&self.problem.associations, self.problem.settings.seed);
        let terms = Terms { pattern: &self.pattern, correlated: self.correlated, price };
        let attempt = |index: usize| {
            let start = if index == 0 { self.rotated(&Sketch::dense(associations, self.pattern.n_traits())) } else { self.clustered(mix(seed, index as u64)) };
            start.refined(associations, terms)
        };
        // An attempt costs about the square of items times traits.
        let affordable = (1e7 / ((associations.items * self.pattern.n_traits()) as f64).powi(2)).clamp(2.0, 64.0) as usize;
        let mut found: Vec<(Sketch, usize)> = Vec::new();
        for first in (0..affordable).step_by(4) {
            self.problem.settings.monitor.report("trying starts", first, None)?;
            for sketch in (first..affordable.min(first + 4)).into_par_iter().map(attempt).collect::<Vec<_>>() {
                match found.iter_mut().find(|(known, _)| same_clusters(known, &sketch)) {
                    Some((known, count)) => (*known, *count) = (if sketch.cost < known.cost { sketch } else { known.clone() }, *count + 1),
                    None => found.push((sketch, 1)),
                }
            }
            found.sort_by(|a, b| a.0.cost.total_cmp(&b.0.cost));
            if found[0].1 >= REPEATS {
                break;
            }
        }
        let margin = found[0].0.cost + 2.0 * self.problem.sample_size.ln();
        Ok(found.iter().take(KEPT).take_while(|(sketch, _)| sketch.cost <= margin).map(|(sketch, _)| self.parameters(sketch)).collect())
    }

    /// `start` with random noise in its estimated loadings.
    pub fn shaken(&self, start: &Parameters, index: usize) -> Parameters {
        let (mut shaken, mut rng) = (start.clone(), stream(self.problem.settings.seed, !(index as u64)));
        for item in 0..start.n_items() {
            self.pattern.estimated(item).into_iter().for_each(|k| shaken.loadings[(item, k)] += rng.random_range(-1.0..1.0));
        }
        shaken
    }

    fn rotated(&self, dense: &Sketch) -> Sketch {
        let seed = self.problem.settings.seed;
        let mut axes = best_of_starts(&dense.loadings, &Simplicity::Geomin(0.02), self.correlated, 4, seed, 1e-3);
        if self.pattern.count(|entry| entry != Entry::Penalised) > 0 {
            let target = Simplicity::Target(self.pattern.clone());
            let directions = axes.directions().select_columns(&self.matching(&(&dense.loadings * &axes.transform)));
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
        let misfit = |k, column| self.pattern.column(k).zip(&loadings.column(column)).map(|(entry, &a)| entry_cost(entry, a).0).sum();
        assign(&DMatrix::from_fn(loadings.ncols(), loadings.ncols(), misfit))
    }

    fn clustered(&self, seed: u64) -> Sketch {
        let (items, size) = (self.pattern.n_items(), self.pattern.n_traits());
        let general: Vec<usize> = (0..size).filter(|&k| self.pattern.column(k).all(|entry| entry == Entry::Free)).collect();
        let mut rng = stream(seed, 0);
        let mut loadings = clusters::clusters(&self.problem.associations, (size - general.len()).max(1), &mut rng).resize_horizontally(size, 0.0);
        if !general.is_empty() {
            let all = clusters::clusters(&self.problem.associations, 1, &mut rng);
            loadings = DMatrix::from_fn(items, size, |item, k| 0.7 * if k + general.len() < size { loadings[(item, k)] } else { all[item] });
        }
        Sketch::new(loadings.select_columns(&self.matching(&loadings)), DMatrix::identity(size, size))
    }

    /// Each trait from its own items alone, signed by their correlations with one of them.
    fn direct(&self) -> Sketch {
        let (associations, (items, size)) = (&self.problem.associations, self.problem.base.loadings.shape());
        let purity = |item: usize| (self.pattern.row(item).iter().filter(|&&entry| entry != Entry::ZERO).count() as f64).recip();
        let mut loadings = DMatrix::zeros(items, size);
        for k in 0..size {
            let merit = |(item, entry)| match entry {
                Entry::Fixed(value) => 100.0 * value.abs(),
                _ => purity(item) * associations.strength(item),
            };
            let pivot = arg_max(self.pattern.column(k).enumerate().map(merit));
            let direction = if let Entry::Fixed(value) = self.pattern.row(pivot)[k] { value.signum() } else { 1.0 };
            for (item, entry) in self.pattern.column(k).enumerate() {
                let guess = (0.6 * purity(item)).copysign(direction * f64::from(associations.row(pivot).1[item]));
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
        layout.parameters(base).into_iter().for_each(|parameter| parameter.set(&mut start, parameter.get(&guess)));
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
