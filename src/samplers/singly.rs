//! A pass that takes the persons one at a time, with a point in each lane. It serves any points,
//! items and gaps.

use rayon::prelude::*;

use super::pass::{TwoSets, merge};
use super::{Centres, Integrator, Moments, Pass, Sums, Wanted};
use crate::Result;
use crate::kernel::small::packed;
use crate::kernel::{Tally, add_to_rows};
use crate::models::{Formula, Prepared};

const ITEMS_PER_TASK: usize = 8;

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

pub(super) struct Singly<'a> {
    pass: Pass<'a>,
    integrator: Integrator,
}

impl<'a> Singly<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        let mut integrator = Integrator::new(pass.parameters, pass.points);
        integrator.recentre = pass.recentre;
        Self { pass, integrator }
    }

    /// As [`Pass::gradients`].
    pub fn gradients(&self, centres: &mut Centres, wanted: Wanted) -> Result<Sums> {
        let (pass, responses) = (self.pass, self.pass.responses);
        let (model, catalogue) = (&self.integrator.model, &*responses.catalogue);
        let (size, axes) = (model.parameters.n_traits(), self.integrator.axes());
        let wanted_axes: Vec<Vec<usize>> = wanted
            .loadings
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
                vec![0.0; usize::from(wanted.cell_moments) * catalogue.n_cells() * triangle],
            );
            for (person, memory) in persons {
                let (cells, weight) =
                    (responses.row(person), responses.effective_weights()[person]);
                log_likelihood +=
                    weight * posterior.integrate(responses, person, pass.key(person), memory);
                posterior.moments(&mut own);
                moments.add(responses.background(person), weight, &own);
                if wanted.cell_moments {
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
            centres.fold(responses, pass.monitor, block, merge)?;

        let gradient = |item: usize| {
            let mut gradient = vec![0.0; size + model.parameters.n_constants(item)];
            for (&k, &score) in wanted.loadings[item]
                .iter()
                .zip(&scores[tallies[catalogue.cells(item).start].first..])
            {
                gradient[k] = score;
            }
            self.integrator.gradient(
                item,
                (&scores, first_other),
                wanted.counts,
                &mut gradient[size..],
            );
            gradient
        };
        // Only a tabulated item's gradient is worth another thread.
        let smallest = if model.is_logit {
            usize::MAX
        } else {
            ITEMS_PER_TASK
        };
        let gradients = (0..wanted.loadings.len())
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
            covers_all_traits: true,
        })
    }

    /// As [`Pass::outer_scores`].
    pub fn outer_scores(&self, centres: &mut Centres) -> Result<(f64, Vec<f64>)> {
        let (pass, responses) = (self.pass, self.pass.responses);
        let width = self.integrator.model.parameters.n_traits() + 1;
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let (mut posterior, mut moments, mut log_likelihood) = (
                self.integrator.workspace(),
                vec![0.0; packed(width, 0)],
                0.0,
            );
            for (person, memory) in persons {
                let (cells, weight) =
                    (responses.row(person), responses.effective_weights()[person]);
                log_likelihood +=
                    weight * posterior.integrate(responses, person, pass.key(person), memory);
                posterior.moments(&mut moments);
                posterior.add_outer_scores(cells, weight);
            }
            [vec![log_likelihood], posterior.outer_sums()]
        };
        let [log_likelihood, sums] = centres.fold(responses, pass.monitor, block, merge)?;
        Ok((log_likelihood[0], sums))
    }

    /// As [`Pass::log_likelihood`].
    pub fn log_likelihood(&self, centres: &mut Centres) -> Result<TwoSets> {
        let (pass, responses) = (self.pass, self.pass.responses);
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let (mut posterior, mut sums) = (self.integrator.integral(), TwoSets::default());
            for (person, memory) in persons {
                let first =
                    posterior.integrate(responses, person, pass.key_of_set(person, 0), memory);
                let second = if pass.points.is_rule() {
                    first
                } else {
                    posterior.weigh(responses.row(person), pass.key_of_set(person, 1))
                };
                sums.add(responses.effective_weights()[person], first, second);
            }
            sums
        };
        centres.fold(responses, pass.monitor, block, TwoSets::merged)
    }
}
