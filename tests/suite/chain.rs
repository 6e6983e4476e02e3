//! A slow and obvious posterior for any number of traits: a Metropolis chain, one trait at a time.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use sparse_mirt::Parameters;

/// One person's posterior mean and standard deviation of each trait. `answers` has (item, code)
/// pairs.
pub fn posterior(
    parameters: &Parameters,
    answers: &[(usize, i32)],
    sweeps: usize,
) -> (Vec<f64>, Vec<f64>) {
    const STEP: f64 = 1.1;
    const BURN_IN: usize = 200;
    let (size, loadings) = (parameters.n_traits(), parameters.loadings());
    let precision = parameters.covariance().clone().try_inverse().unwrap();
    let log_p = |(item, code): (usize, i32), eta: f64| {
        let category = parameters.items()[item]
            .codes()
            .binary_search(&code)
            .unwrap();
        parameters
            .model()
            .log_probability(eta, &parameters.intercepts()[item], category)
    };
    let on_trait = |k: usize| {
        (0..answers.len())
            .filter(|&at| loadings[(answers[at].0, k)] != 0.0)
            .collect()
    };
    let on_trait: Vec<Vec<usize>> = (0..size).map(on_trait).collect();

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut theta = parameters.mean().clone();
    let mut etas: Vec<f64> = answers
        .iter()
        .map(|&(item, _)| loadings.row(item).tr_dot(&theta))
        .collect();
    let (mut sums, mut squares) = (vec![0.0; size], vec![0.0; size]);
    for sweep in 0..BURN_IN + sweeps {
        for k in 0..size {
            let step = STEP * rng.sample::<f64, _>(StandardNormal);
            let pull = precision.column(k).dot(&theta) - precision.column(k).dot(parameters.mean());
            let mut gain = -step * pull - step * step * precision[(k, k)] / 2.0;
            for &at in &on_trait[k] {
                gain += log_p(answers[at], etas[at] + step * loadings[(answers[at].0, k)])
                    - log_p(answers[at], etas[at]);
            }
            if rng.random::<f64>().ln() < gain {
                theta[k] += step;
                for &at in &on_trait[k] {
                    etas[at] += step * loadings[(answers[at].0, k)];
                }
            }
            if sweep >= BURN_IN {
                sums[k] += theta[k] / sweeps as f64;
                squares[k] += theta[k] * theta[k] / sweeps as f64;
            }
        }
    }
    let deviations = squares
        .iter()
        .zip(&sums)
        .map(|(square, mean)| (square - mean * mean).sqrt())
        .collect();
    (sums, deviations)
}
