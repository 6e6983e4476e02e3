//! One pass over the data, reduced to sums for each item. Nothing of size persons x nodes is
//! stored.

use rayon::prelude::*;

use super::{Centres, Integrator, Moments};
use crate::kernel::small::{add_scaled, packed};
use crate::kernel::{Tally, add_to_rows, mix};
use crate::models::{Formula, Prepared};
use crate::progress::Monitor;
use crate::{Responses, Result};

const ITEMS_PER_TASK: usize = 8;

/// The log-likelihood and its derivatives.
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub log_likelihood: f64,
    pub moments: Moments,
    /// For each item, the gradient in its loadings and then its constants. It is 0 where not
    /// wanted.
    pub gradients: Vec<Vec<f64>>,
    /// For each cell, if they were wanted, the lower triangle of its persons' summed x x', for
    /// x = (1, theta).
    pub cell_moments: Vec<f64>,
}

/// Adds up what two blocks have summed.
fn merge<const N: usize>(mut first: [Vec<f64>; N], second: [Vec<f64>; N]) -> [Vec<f64>; N] {
    first
        .iter_mut()
        .zip(second)
        .for_each(|(sums, more)| add_scaled(sums, 1.0, &more));
    first
}

/// What is summed for each cell, and where the sums that follow those begin.
fn tallies<'a>(model: &Prepared, wanted: &'a [Vec<usize>]) -> (Vec<Tally<'a>>, usize) {
    let parameters = &model.parameters;
    let (mut tallies, mut first) = (Vec::new(), 2 * model.cells.len());
    for (item, traits) in wanted.iter().enumerate() {
        for cell in &model.cells[parameters.catalogue.cells(item)] {
            let above = match parameters.models[item].formula() {
                Formula::CumulativeLogit => (cell.upper - cell.lower).is_finite(),
                Formula::Guessing => cell.upper.is_finite(),
                Formula::Softmax { .. } | Formula::Other => false,
            };
            tallies.push(Tally {
                above,
                traits,
                first,
            });
        }
        first += traits.len();
    }
    (tallies, first)
}

/// A pass over the persons with one set of points.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass<'a> {
    pub integrator: &'a Integrator,
    pub responses: &'a Responses,
    pub seed: u64,
    pub monitor: &'a Monitor,
}

impl Pass<'_> {
    /// What an EM step needs, with the gradient in the `wanted` loadings of each item.
    ///
    /// `counts` has the weight of the answers in each cell.
    pub fn gradients(
        self,
        centres: &mut Centres,
        wanted: &[Vec<usize>],
        counts: &[f64],
        with_cell_moments: bool,
    ) -> Result<Sums> {
        let (model, catalogue) = (&self.integrator.model, &*self.responses.catalogue);
        let (size, axes) = (model.parameters.n_traits(), self.integrator.axes());
        let wanted_axes: Vec<Vec<usize>> = wanted
            .iter()
            .map(|traits| traits.iter().map(|&k| axes[k]).collect())
            .collect();
        let (tallies, first_other) = tallies(model, &wanted_axes);
        let triangle = packed(size + 1, 0);
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let (mut posterior, mut own, mut log_likelihood) =
                (self.integrator.integral(), vec![0.0; triangle], 0.0);
            let (mut moments, mut cell_moments) = (
                Moments::zeros(&model.parameters),
                vec![0.0; usize::from(with_cell_moments) * catalogue.n_cells() * triangle],
            );
            for (person, memory) in persons {
                let (cells, weight) = (
                    self.responses.row(person),
                    self.responses.effective_weights()[person],
                );
                log_likelihood += weight
                    * posterior.integrate(
                        self.responses,
                        person,
                        mix(self.seed, person as u64),
                        memory,
                    );
                posterior.moments(&mut own);
                moments.add(self.responses.background(person), weight, &own);
                if with_cell_moments {
                    add_to_rows(&mut cell_moments, cells, weight, &own);
                }
                posterior.add_scores(cells, &tallies, weight);
            }
            [
                vec![log_likelihood],
                moments.sums,
                cell_moments,
                posterior.score_sums(),
            ]
        };
        let [log_likelihood, moments, cell_moments, scores] =
            centres.fold(self.responses, self.monitor, block, merge)?;

        let gradient = |item: usize| {
            let mut gradient = vec![0.0; size + model.parameters.n_constants(item)];
            for (&k, &score) in wanted[item]
                .iter()
                .zip(&scores[tallies[catalogue.cells(item).start].first..])
            {
                gradient[k] = score;
            }
            self.integrator
                .gradient(item, (&scores, first_other), counts, &mut gradient[size..]);
            gradient
        };
        // Only a tabulated item's gradient is worth another thread.
        let smallest = if model.is_logit {
            usize::MAX
        } else {
            ITEMS_PER_TASK
        };
        let gradients = (0..wanted.len())
            .into_par_iter()
            .with_min_len(smallest)
            .map(gradient)
            .collect();
        Ok(Sums {
            log_likelihood: log_likelihood[0],
            moments: Moments {
                sums: moments,
                ..Moments::zeros(&model.parameters)
            },
            gradients,
            cell_moments,
        })
    }

    /// The log-likelihood, and a row for each item: its gradient in eta and in every loading, and
    /// then the lower triangle of the summed outer products of those scores.
    pub fn outer_scores(self, centres: &mut Centres) -> Result<(f64, Vec<f64>)> {
        let width = self.integrator.model.parameters.n_traits() + 1;
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let (mut posterior, mut moments, mut log_likelihood) = (
                self.integrator.workspace(),
                vec![0.0; packed(width, 0)],
                0.0,
            );
            for (person, memory) in persons {
                let (cells, weight) = (
                    self.responses.row(person),
                    self.responses.effective_weights()[person],
                );
                log_likelihood += weight
                    * posterior.integrate(
                        self.responses,
                        person,
                        mix(self.seed, person as u64),
                        memory,
                    );
                posterior.moments(&mut moments);
                posterior.add_outer_scores(cells, weight);
            }
            [vec![log_likelihood], posterior.outer_sums()]
        };
        let [log_likelihood, sums] = centres.fold(self.responses, self.monitor, block, merge)?;
        Ok((log_likelihood[0], sums))
    }
}
