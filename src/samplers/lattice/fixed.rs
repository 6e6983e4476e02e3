//! A pass on the user's fixed grid, which is the same for everyone and so can be tabulated too.
//!
//! Such a grid has thousands of nodes. They are taken a tile at a time for many persons, so that
//! the tile's part of the table stays in the cache.

use std::ops::Range;

use rayon::prelude::*;

use super::LEAST_LIKELIHOOD;
use super::joined::Joined;
use super::sums::{gradient, set_moments};
use crate::kernel::lattice::{ONES, RUN, add_rows, multiply_rows, total};
use crate::kernel::small::{Factor, add_scaled, packed};
use crate::kernel::{Lanes, Real, exponentiate, fold_blocks};
use crate::models::{Order, Spread, Terms};
use crate::progress::Monitor;
use crate::samplers::{Kind, Moments, Points, Sums};
use crate::{Parameters, Responses, Result};

/// The vectors in a tile, and its nodes.
const TILE: usize = 4 * RUN;
const TILE_NODES: usize = TILE * f64::LANES;
const PERSONS_AT_ONCE: usize = 256;
/// Each block has counts as large as the table, which is at most this many numbers.
const SMALLEST_BLOCK: usize = 400;
const MOST_ENTRIES: usize = 8_000_000;
/// A tile with a smaller share of a person's posterior adds nothing to the counts.
const NEGLIGIBLE: f64 = 1e-12;

/// The log-likelihood, and the expected counts in the table's layout.
type Totals = (f64, Vec<Lanes<f64>>);

#[derive(Debug)]
pub(crate) struct FixedGrid<'a> {
    parameters: &'a Parameters,
    responses: &'a Responses,
    /// Each trait's value at every node, up to a whole number of tiles.
    axes: Vec<(usize, Vec<f64>)>,
    joined: Joined,
    /// For each tile, the probabilities of each pattern, and then the nodes' weights.
    table: Vec<Lanes<f64>>,
}

impl<'a> FixedGrid<'a> {
    /// There is none unless the points are such a grid, for one population and a table of some size.
    pub fn new(
        points: &Points,
        parameters: &'a Parameters,
        responses: &'a Responses,
    ) -> Option<Self> {
        let Kind::Rule {
            nodes,
            log_weights,
            adaptive: false,
        } = &points.kind
        else {
            return None;
        };
        let count = points.count.next_multiple_of(TILE_NODES);
        if !parameters.is_one_population() || count * parameters.catalogue.n_cells() > MOST_ENTRIES
        {
            return None;
        }
        let mut grid = Self {
            parameters,
            responses,
            axes: place(nodes, parameters, count),
            joined: Joined::new(responses, MOST_ENTRIES / count),
            table: Vec::new(),
        };
        let mut weights: Vec<f64> = log_weights.iter().flat_map(|lanes| lanes.0).collect();
        weights.iter_mut().for_each(|weight| *weight = weight.exp());
        weights.resize(count, 0.0);
        grid.table = grid.tabulate(&weights);
        Some(grid)
    }

    fn tabulate(&self, weights: &[f64]) -> Vec<Lanes<f64>> {
        let items = (0..self.parameters.n_items()).into_par_iter();
        let chances: Vec<Vec<f64>> = items.flat_map_iter(|item| self.chances(item)).collect();
        let mut table = vec![ONES; weights.len() / TILE_NODES * self.tile_size()];
        let fill = |(tile, rows): (usize, &mut [Lanes<f64>])| {
            let multiply = |row: &mut [Lanes<f64>], factors: &[f64]| {
                let values = row.iter_mut().flat_map(|lanes| &mut lanes.0);
                values
                    .zip(&factors[tile * TILE_NODES..])
                    .for_each(|(value, factor)| *value *= factor);
            };
            let (rows, _) = rows.as_chunks_mut::<TILE>();
            for (row, cells) in rows.iter_mut().zip(&self.joined.patterns) {
                cells
                    .iter()
                    .for_each(|&cell| multiply(row, &chances[cell as usize]));
            }
            multiply(&mut rows[self.joined.patterns.len()], weights);
        };
        table
            .par_chunks_exact_mut(self.tile_size())
            .enumerate()
            .for_each(fill);
        table
    }

    fn eta(&self, item: usize) -> Vec<f64> {
        let mut eta = vec![0.0; self.axes[0].1.len()];
        for (k, values) in &self.axes {
            add_scaled(&mut eta, self.parameters.loadings[(item, *k)], values);
        }
        eta
    }

    /// The probability of each of an item's categories at every node.
    fn chances(&self, item: usize) -> Vec<Vec<f64>> {
        let (eta, constants) = (self.eta(item), self.parameters.constants(item));
        let mut terms = Terms::default();
        let of_category = |category: usize| {
            self.parameters.models[item].terms(
                &eta,
                &constants,
                category,
                Order::Value,
                &mut terms,
            );
            let mut chances = terms.log_probability().to_vec();
            exponentiate(&mut chances);
            chances
        };
        (0..self.parameters.n_categories(item))
            .map(of_category)
            .collect()
    }

    /// The vectors that one tile has in the table.
    fn tile_size(&self) -> usize {
        (self.joined.patterns.len() + 1) * TILE
    }

    /// As [`Pass::gradients`](crate::samplers::Pass::gradients), with the cells' moments. It is
    /// `None` if somebody's likelihood is too small for a product.
    pub fn gradients(&self, wanted: &[Vec<usize>], monitor: &Monitor) -> Result<Option<Sums>> {
        let block = |persons: Range<usize>, _: &mut [()]| self.block(persons, monitor);
        let merge = |first: Result<Option<Totals>>, second: Result<Option<Totals>>| {
            Ok(first?.zip(second?).map(|(mut first, second)| {
                add_rows(&mut first.1, &[0], 1.0, &second.1);
                (first.0 + second.0, first.1)
            }))
        };
        let totals = fold_blocks(
            self.responses.n_persons(),
            SMALLEST_BLOCK,
            &mut [],
            &block,
            &merge,
        )?;
        Ok(totals.map(|totals| self.sums(totals, wanted)))
    }

    fn block(&self, persons: Range<usize>, monitor: &Monitor) -> Result<Option<Totals>> {
        let mut totals = (0.0, vec![Lanes::default(); self.table.len()]);
        for first in persons.clone().step_by(PERSONS_AT_ONCE) {
            monitor.pulse()?;
            let batch = first..persons.end.min(first + PERSONS_AT_ONCE);
            if self.add_persons(batch, &mut totals).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(totals))
    }

    fn add_persons(
        &self,
        persons: Range<usize>,
        (log_likelihood, counts): &mut Totals,
    ) -> Option<()> {
        let prior = self.tile_size() - TILE;
        let rows = |person: usize| {
            self.joined.of_persons[person]
                .iter()
                .map(|&pattern| pattern * TILE)
                .chain([prior])
                .collect()
        };
        let rows: Vec<Vec<usize>> = persons.clone().map(rows).collect();
        let mut likelihoods = vec![0.0; rows.len()];
        let mut masses = Vec::new();
        for tile in self.table.chunks_exact(self.tile_size()) {
            for (rows, likelihood) in rows.iter().zip(&mut likelihoods) {
                let mass = total(&posterior(tile, rows));
                *likelihood += mass;
                masses.push(mass);
            }
        }
        if likelihoods
            .iter()
            .any(|&likelihood| likelihood < LEAST_LIKELIHOOD)
        {
            return None;
        }

        let weights = &self.responses.effective_weights()[persons];
        for (weight, likelihood) in weights.iter().zip(&likelihoods) {
            *log_likelihood += weight * likelihood.ln();
        }
        // Multiplying again is quicker than fetching the posteriors from memory.
        let tiles = self
            .table
            .chunks_exact(self.tile_size())
            .zip(masses.chunks_exact(rows.len()));
        for (counts, (tile, masses)) in counts.chunks_exact_mut(self.tile_size()).zip(tiles) {
            for (at, rows) in rows.iter().enumerate() {
                if masses[at] > NEGLIGIBLE * likelihoods[at] {
                    add_rows(
                        counts,
                        rows,
                        weights[at] / likelihoods[at],
                        &posterior(tile, rows),
                    );
                }
            }
        }
        Some(())
    }

    fn sums(&self, (log_likelihood, counts): Totals, wanted: &[Vec<usize>]) -> Sums {
        let (parameters, catalogue) = (self.parameters, &self.parameters.catalogue);
        let sum_of = |rows: &[usize]| -> Vec<f64> {
            let mut sums = vec![Lanes::default(); counts.len() / self.tile_size() * TILE];
            for (at, tile) in counts.chunks_exact(self.tile_size()).enumerate() {
                for row in rows {
                    add_rows(&mut sums, &[at * TILE], 1.0, &tile[row * TILE..][..TILE]);
                }
            }
            sums.iter().flat_map(|lanes| lanes.0).collect()
        };
        let patterns = &self.joined.patterns;
        let row = |cell: usize| {
            let has_cell = |&at: &usize| patterns[at].contains(&(cell as u32));
            sum_of(&(0..patterns.len()).filter(has_cell).collect::<Vec<_>>())
        };
        let moments_of = |counts: &Vec<f64>| {
            let mut moments = vec![0.0; packed(parameters.n_traits() + 1, 0)];
            set_moments(&self.axes, counts, &mut moments);
            moments
        };
        let of_item = |item: usize| {
            let counts: Vec<Vec<f64>> = catalogue.cells(item).map(row).collect();
            let gradient = gradient(
                parameters,
                item,
                &wanted[item],
                &self.axes,
                &self.eta(item),
                &counts,
            );
            (
                gradient,
                counts.iter().flat_map(moments_of).collect::<Vec<f64>>(),
            )
        };
        let (gradients, cell_moments): (_, Vec<_>) =
            (0..wanted.len()).into_par_iter().map(of_item).unzip();
        Sums {
            log_likelihood,
            moments: Moments::of_one(
                moments_of(&sum_of(&[patterns.len()])),
                parameters.n_traits(),
            ),
            gradients,
            cell_moments: cell_moments.concat(),
            covers_all_traits: true,
        }
    }
}

/// The product of some rows of a tile.
fn posterior(tile: &[Lanes<f64>], rows: &[usize]) -> [Lanes<f64>; TILE] {
    let mut product = [ONES; TILE];
    multiply_rows(tile, rows, &mut product);
    product
}

/// The standard nodes laid over the traits' distribution, as a person's own points would be.
fn place(nodes: &[Lanes<f64>], parameters: &Parameters, count: usize) -> Vec<(usize, Vec<f64>)> {
    let size = parameters.n_traits();
    let mut factor = Factor::new(size);
    let mut root = vec![0.0; size * size];
    factor.set_damped(&Spread::new(&parameters.covariance).precision);
    factor.invert_root(&mut root);
    let standard = |l: usize| -> Vec<f64> {
        nodes[l..]
            .iter()
            .step_by(size)
            .flat_map(|lanes| lanes.0)
            .collect()
    };
    let axis = |k: usize| {
        let mut values = vec![parameters.mean[k]; count];
        for l in k..size {
            add_scaled(&mut values, root[k * size + l], &standard(l));
        }
        (k, values)
    };
    (0..size).map(axis).collect()
}
