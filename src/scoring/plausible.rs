//! Random draws from each person's posterior.

use nalgebra::DMatrix;
use rand::RngExt;

use super::Scorer;
use crate::error::{check_count, check_limit};
use crate::kernel::stream;
use crate::samplers::{Integrator, Points};
use crate::{Responses, Result, limits};

impl Scorer {
    /// Plausible values: `draws` matrices, each with one draw from every person's posterior.
    ///
    /// Unlike point scores they keep the population's variance and correlations. Each is resampled
    /// from 512 importance points, which are placed afresh for every eight draws.
    ///
    /// ```
    /// use sparse_mirt::{scoring::Scorer, simulate::Design};
    ///
    /// let data = Design::block(2000, 1).simulate(1)?;
    /// let values = Scorer::new(&data.parameters).plausible_values(&data.responses, 5, 42)?;
    /// assert!((values[0].variance() - 1.0).abs() < 0.1);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn plausible_values(
        &self,
        responses: &Responses,
        draws: usize,
        seed: u64,
    ) -> Result<Vec<DMatrix<f64>>> {
        let (persons, size) = (responses.n_persons(), self.parameters().n_traits());
        check_count("draws", draws, limits::REPEATS)?;
        check_limit("plausible values", persons.saturating_mul(draws * size), 10 * limits::PERSONS)?;
        let integrator = Integrator::new(self.parameters(), &Points::quasi_random(size, 512)?);
        let sampler = Self { integrator, method: self.method, monitor: self.monitor.clone() };
        let mut values = vec![0.0; persons * draws * size];
        sampler.for_each_person(responses, &mut values, |workspace, person, cells, out| {
            let (posterior, mut rng) = (workspace.posterior(), stream(seed, person as u64));
            let (mut weights, mut nodes) = (Vec::new(), Vec::new());
            posterior.centre(cells, &mut []);
            for batch in out.chunks_mut(8 * size) {
                posterior.weigh(cells, rng.random());
                posterior.weights(&mut weights);
                posterior.nodes(&mut nodes);
                (1..weights.len()).for_each(|node| weights[node] += weights[node - 1]);
                for draw in batch.chunks_exact_mut(size) {
                    let chance = rng.random::<f64>() * weights[weights.len() - 1];
                    let node = weights.partition_point(|&below| below < chance);
                    draw.iter_mut()
                        .enumerate()
                        .for_each(|(k, value)| *value = nodes[k * weights.len() + node]);
                }
            }
        })?;
        Ok((0..draws)
            .map(|draw| {
                DMatrix::from_fn(persons, size, |person, k| values[(person * draws + draw) * size + k])
            })
            .collect())
    }
}
