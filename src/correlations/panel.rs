//! A sample of the items, whose correlations stand in for those of a very long test.
//!
//! The pairs of items grow with their square. A few hundred items show the traits as well as all
//! do, and each of the others then follows from the persons' places on those traits.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::latent::fidelity;
use super::sketch::{MOST_COMMUNALITY, best_row, shrinkage};
use super::{Correlations, Sketch, Terms};
use crate::data::standard_scores;
use crate::kernel::linalg::{definite_inverse, keep_definite};
use crate::kernel::small::{Factor, add_scaled, inner, packed};
use crate::kernel::{add_to_rows, mix};
use crate::models::{Entry, Pattern};
use crate::optimizers::Local;
use crate::{Responses, Result};

/// A panel has at least this many items, and this many for each trait.
const FEWEST_ITEMS: usize = 500;
const ITEMS_PER_TRAIT: usize = 20;
/// It grows until the average person has this many answers in it, up to a size whose correlations
/// take 200 MB.
const ANSWERS_EACH: f64 = 8.0;
const MOST_ITEMS: usize = 3500;
/// A test must be this many times as long as its panel, or the correlations of all its items are used.
const LEAST_SAVING: f64 = 1.5;
/// Keeps the traits' correlations invertible.
const LEAST_EIGENVALUE: f64 = 0.01;

#[derive(Debug)]
pub struct Panel {
    /// In rising order.
    pub items: Vec<usize>,
    /// Every person's answers to them.
    pub responses: Responses,
}

/// A number from 0 to 1 that follows from a name alone, so that the order of the items plays no part.
fn lot(name: &str) -> f64 {
    let hash = name.bytes().fold(0, |hash, byte| mix(hash, byte.into()));
    (hash as f64 + 1.0) / u64::MAX as f64
}

impl Panel {
    /// For a model of up to `traits` traits, unless the test is short enough to need none.
    pub fn choose(
        responses: &Responses,
        counts: &[f64],
        pattern: &Pattern,
        traits: usize,
    ) -> Result<Option<Self>> {
        let all = responses.n_items();
        let answers_each = responses.n_answers() as f64 / responses.n_persons() as f64;
        let for_answers = (all as f64 * ANSWERS_EACH / answers_each) as usize;
        let size = for_answers
            .max(ITEMS_PER_TRAIT * traits)
            .clamp(FEWEST_ITEMS, MOST_ITEMS);
        if (all as f64) < LEAST_SAVING * size as f64 {
            return Ok(None);
        }

        // A draw without replacement that favours the items with many answers.
        let wait = |item: usize| {
            let answers: f64 = counts[responses.catalogue.cells(item)].iter().sum();
            -lot(responses.items()[item].name()).ln() / (answers * answers)
        };
        let mut drawn: Vec<(f64, usize)> = (0..all).map(wait).zip(0..).collect();
        drawn.sort_by(|a, b| a.0.total_cmp(&b.0));
        let drawn = drawn.iter().map(|&(_, item)| item);
        let mut items: Vec<usize> = drawn.clone().take(size).collect();
        for k in 0..pattern.n_traits() {
            let measures = |&item: &usize| pattern.row(item)[k] != Entry::ZERO;
            items.extend(drawn.clone().filter(measures).take(ITEMS_PER_TRAIT));
        }
        items.sort_unstable();
        items.dedup();
        Ok(Some(Self {
            responses: responses.of_items(&items)?,
            items,
        }))
    }

    /// A sketch of all the items of `responses`, from one of the panel's. The `terms` are for all.
    pub fn extend(
        &self,
        sketch: &Sketch,
        correlations: &Correlations,
        responses: &Responses,
        floors: &[f64],
        terms: Terms,
    ) -> Sketch {
        let traits = sketch.loadings.ncols();
        let moments = self.cell_moments(sketch, correlations, responses);
        let triangle = packed(traits + 1, 0);
        let row = |item: usize| {
            if let Ok(place) = self.items.binary_search(&item) {
                return sketch.loadings.row(place).iter().copied().collect();
            }
            let cells = responses.catalogue.cells(item);
            let own = &moments[cells.start * triangle..cells.end * triangle];
            let local = regression(own, traits, floors[item]);
            let mut row = best_row(&local, terms.pattern.row(item), terms.price).0;
            let with_traits: Vec<f64> = sketch
                .correlation
                .as_slice()
                .chunks_exact(traits)
                .map(|column| inner(column, &row))
                .collect();
            let shrink = shrinkage(inner(&row, &with_traits));
            for loading in &mut row {
                *loading *= shrink;
            }
            row
        };
        let rows: Vec<Vec<f64>> = (0..responses.n_items()).into_par_iter().map(row).collect();
        Sketch {
            loadings: DMatrix::from_fn(rows.len(), traits, |item, k| rows[item][k]),
            correlation: sketch.correlation.clone(),
            cost: sketch.cost,
        }
    }

    /// For each cell, the lower triangle of its persons' summed x x', where x is 1 and then their
    /// linear estimate of the traits from the panel.
    fn cell_moments(
        &self,
        sketch: &Sketch,
        correlations: &Correlations,
        responses: &Responses,
    ) -> Vec<f64> {
        let traits = sketch.loadings.ncols();
        let slopes = sketch
            .loadings
            .transpose()
            .map_with_location(|_, item, a| a * correlations.fidelity[item]);
        let explained = (&sketch.correlation * &slopes)
            .component_mul(&slopes)
            .row_sum();
        let prior =
            definite_inverse(&keep_definite(sketch.correlation.clone(), LEAST_EIGENVALUE)).0;
        let (catalogue, counts) = (&self.responses.catalogue, self.responses.counts());
        let scores =
            (0..self.items.len()).flat_map(|item| standard_scores(&counts[catalogue.cells(item)]));
        let scores: Vec<f64> = scores.collect();

        let mut moments = vec![0.0; responses.catalogue.n_cells() * packed(traits + 1, 0)];
        let mut factor = Factor::new(traits);
        let mut precision = prior.clone();
        let mut x = vec![1.0; traits + 1];
        let mut products = Vec::new();
        for (person, (cells, weight)) in responses.rows().enumerate() {
            precision.copy_from(&prior);
            x[1..].fill(0.0);
            for &cell in self.responses.row(person) {
                let item = catalogue.item_of(cell);
                let own = &slopes.as_slice()[item * traits..][..traits];
                let sureness = (1.0 - explained[item].min(MOST_COMMUNALITY)).recip();
                add_scaled(&mut x[1..], sureness * scores[cell as usize], own);
                for (column, &slope) in precision.as_mut_slice().chunks_exact_mut(traits).zip(own) {
                    if slope != 0.0 {
                        add_scaled(column, sureness * slope, own);
                    }
                }
            }
            factor.set_damped(precision.as_slice());
            factor.solve(&mut x[1..]);
            products.clear();
            for (k, first) in x.iter().enumerate() {
                products.extend(x[..=k].iter().map(|second| first * second));
            }
            add_to_rows(&mut moments, cells, weight, &products);
        }
        moments
    }
}

/// The deviance of an item's standard score as a quadratic in its latent loadings, from the moments
/// of its cells.
fn regression(moments: &[f64], traits: usize, floor: f64) -> Local {
    let cells = || moments.chunks_exact(packed(traits + 1, 0));
    let counts: Vec<f64> = cells().map(|cell| cell[0]).collect();
    let fidelity = fidelity(&counts, floor);
    let mut local = Local::zeros(vec![0.0; traits]);
    for (cell, score) in cells().zip(standard_scores(&counts)) {
        for k in 0..traits {
            local.gradient[k] += fidelity * score * cell[packed(k + 1, 0)];
            for l in 0..=k {
                local.add_curvature(k, l, fidelity * fidelity * cell[packed(k + 1, l + 1)]);
            }
        }
    }
    local
}
