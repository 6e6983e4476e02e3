//! Random draws from each person's posterior.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::RngExt;

use super::Scorer;
use crate::error::{check_count, check_limit};
use crate::kernel::{Stream, stream};
use crate::samplers::{Integrator, Posterior, choice};
use crate::{Responses, Result, limits};

/// Each set of importance points serves this many draws.
const DRAWS_PER_SET: usize = 8;
/// The draws are made this many numbers at a time, so that they are never held twice.
const CHUNK: usize = 1 << 22;

impl Scorer {
    /// Plausible values: `draws` matrices, each with one draw from every person's posterior.
    ///
    /// Unlike point scores they keep the population's variance and correlations. They keep its
    /// differences by group and by covariate only if the model has those, so fit it with every fact
    /// that the values will be compared by. [`pool`](super::pool) joins the results. Each is resampled
    /// from 512 importance points, which are placed afresh for every eight draws. More than
    /// [`limits::VALUES`] numbers in all are refused.
    ///
    /// ```
    /// use sparse_mirt::{scoring::Scorer, simulate::Design};
    ///
    /// let data = Design::block(2000, 1).simulate(1)?;
    /// let values = Scorer::new(&data.parameters).plausible_values(&data.responses, 5, 42)?;
    /// assert!((values[0].variance() - 1.0).abs() < 0.1);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`score`](Self::score), or if there are no draws or too many.
    pub fn plausible_values(
        &self,
        responses: &Responses,
        draws: usize,
        seed: u64,
    ) -> Result<Vec<DMatrix<f64>>> {
        let (persons, size) = (responses.n_persons(), self.parameters().n_traits());
        check_count("draws", draws, limits::REPEATS)?;
        check_limit(
            "plausible values",
            persons.saturating_mul(draws * size),
            limits::VALUES,
        )?;
        let integrator = Integrator::new(self.parameters(), &choice::for_draws(size)?);
        let batch = self.batch(responses)?;
        let finished = self.monitor.counter("scoring", persons);
        let mut matrices = vec![DMatrix::zeros(persons, size); draws];
        let at_once = CHUNK.div_ceil(draws * size);
        for first in (0..persons).step_by(at_once) {
            let rows: Range<usize> = first..persons.min(first + at_once);
            let mut values = vec![0.0; rows.len() * draws * size];
            self.for_each_person(
                &batch,
                rows.clone(),
                &finished,
                &mut values,
                |workspace, person, out| {
                    let (posterior, cells) = workspace.posterior(&integrator);
                    draw(
                        posterior,
                        cells,
                        &mut stream(seed, person as u64),
                        out,
                        size,
                    );
                },
            )?;
            for (person, values) in rows.zip(values.chunks_exact(draws * size)) {
                for (matrix, values) in matrices.iter_mut().zip(values.chunks_exact(size)) {
                    matrix.row_mut(person).copy_from_slice(values);
                }
            }
        }
        Ok(matrices)
    }
}

/// Fills `out` with draws of `size` traits from one person's posterior.
fn draw(
    posterior: &mut dyn Posterior,
    cells: &[u32],
    rng: &mut Stream,
    out: &mut [f64],
    size: usize,
) {
    let (mut weights, mut nodes) = (Vec::new(), Vec::new());
    for draws in out.chunks_mut(DRAWS_PER_SET * size) {
        posterior.weigh(cells, rng.random());
        posterior.weights(&mut weights);
        posterior.nodes(&mut nodes);
        for node in 1..weights.len() {
            weights[node] += weights[node - 1];
        }
        for draw in draws.chunks_exact_mut(size) {
            let chance = rng.random::<f64>() * weights[weights.len() - 1];
            let node = weights.partition_point(|&below| below < chance);
            for (k, value) in draw.iter_mut().enumerate() {
                *value = nodes[k * weights.len() + node];
            }
        }
    }
}
