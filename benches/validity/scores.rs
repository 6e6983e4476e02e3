//! EAP scores and plausible values on steep items that most persons fail.

use std::ops::Range;

use rayon::prelude::*;
use sparse_mirt::Result;
use sparse_mirt::nalgebra::DVector;
use sparse_mirt::scoring::Scorer;
use sparse_mirt::simulate::Design;

use crate::chain;

/// They leave the chain an error of about 0.005.
const SWEEPS: usize = 60_000;

fn floor(persons: usize, traits: usize) -> Design {
    Design::block(persons, traits)
        .main_loadings(3.0..4.0)
        .intercepts(-5.0..-4.0)
}

pub fn run(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Traits | RMS error | Largest | RMS error of the standard errors | Variance of plausible values over the traits' |"
    );
    println!("|---|---|---|---|---|");
    for traits in [1, 2, 3, 4, 5, 10, 20] {
        let errors = |seed| {
            let data = floor(1, traits).simulate(seed)?;
            let answers: Vec<_> = data.responses.answers(0).collect();
            let score = Scorer::new(&data.parameters).score_one(answers.clone())?;
            let (means, deviations) = chain::posterior(&data.parameters, &answers, SWEEPS);
            let spreads = score.standard_errors();
            Ok((0..traits)
                .map(|k| (score.estimate[k] - means[k], spreads[k] - deviations[k]))
                .collect::<Vec<_>>())
        };
        let errors = seeds
            .clone()
            .into_par_iter()
            .map(errors)
            .collect::<Result<Vec<_>>>()?;
        let (means, spreads): (Vec<f64>, Vec<f64>) = errors.into_iter().flatten().unzip();
        let [means, spreads] = [means, spreads].map(DVector::from_vec);
        let rms = |errors: &DVector<f64>| errors.norm() / (errors.len() as f64).sqrt();

        let data = floor(20_000, traits).simulate(seeds.start)?;
        let values = Scorer::new(&data.parameters).plausible_values(&data.responses, 1, 0)?;
        let variance = values[0].variance() / data.traits.variance();
        println!(
            "| {traits} | {:.3} | {:.3} | {:.3} | {variance:.3} |",
            rms(&means),
            means.amax(),
            rms(&spreads)
        );
    }
    Ok(())
}
