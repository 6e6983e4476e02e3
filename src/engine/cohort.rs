//! The traits' distribution among persons who answered calibrated items.

use super::em::free_covariance;
use crate::progress::Monitor;
use crate::samplers::{Centres, Pass, Points};
use crate::{Parameters, Responses, Result};

/// EM ends when a step is this share of a mean's standard error.
const SETTLED: f64 = 0.02;
const MOST_PASSES: usize = 200;

/// `bank` with the mean and covariance that make these responses likeliest. They are cells of its
/// items.
pub fn cohort(
    bank: &Parameters,
    responses: &Responses,
    points: &Points,
    monitor: &Monitor,
) -> Result<Parameters> {
    let mut cohort = bank.clone();
    let mut centres = Centres::new(responses.n_persons(), bank.n_traits());
    let counts = responses.counts();
    let settled = SETTLED * (bank.covariance.diagonal().max() / responses.sample_size()).sqrt();
    for done in 0..MOST_PASSES {
        monitor.report("estimating the cohort", done, None)?;
        let pass = Pass {
            parameters: &cohort,
            points,
            recentre: true,
            responses,
            seed: 0,
            monitor,
        };
        let moments = pass.moments(&mut centres, &counts)?;
        let (mean, covariance) = moments.mean_and_covariance(0);
        let covariance = free_covariance(&covariance);
        let step = (&mean - &cohort.mean)
            .amax()
            .max((&covariance - &cohort.covariance).amax());
        cohort.mean = mean;
        cohort.covariance = covariance;
        if step < settled {
            break;
        }
    }
    Ok(cohort)
}
