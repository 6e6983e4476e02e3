//! The coverage of intervals for loadings whose pattern was chosen on the same data.

use std::ops::Range;

use sparse_mirt::models::Mgrm;
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Result, metrics};

use crate::Tally;

/// Whether an interval holds the truth, and its width.
type Outcome = (bool, f64);

fn outcome(lower: f64, upper: f64, truth: f64) -> Outcome {
    ((lower..=upper).contains(&truth), upper - lower)
}

fn summary(outcomes: &[Outcome]) -> String {
    let covered: Tally = outcomes.iter().map(|outcome| outcome.0).collect();
    let width = outcomes.iter().map(|outcome| outcome.1).sum::<f64>() / covered.cases;
    format!("{:.1}%, {width:.2}", covered.percent())
}

pub fn run(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Design | Resamples | Standardised | Cross-loadings alone | Slopes | By standard errors |"
    );
    println!("|---|---|---|---|---|---|");
    let thin = Design::block(500, 5).correlation(0.65);
    for (name, design, resamples) in [
        ("thin", &thin, 20),
        ("thin", &thin, 100),
        ("binary5", &Design::block(2000, 5), 50),
    ] {
        let mut columns: [Vec<Outcome>; 4] = Default::default();
        for seed in seeds.clone() {
            let data = design.simulate(seed)?;
            let stability = Estimator::new(Mgrm, 5).stability(&data.responses, resamples)?;
            let estimates = stability.fit.parameters().standardised_loadings();
            let truth = metrics::align(&data.parameters.standardised_loadings(), &estimates)?;
            let slopes = metrics::align(data.parameters.loadings(), stability.fit.loadings())?;
            let (intervals, of_slopes) =
                (stability.intervals(0.95)?, stability.slope_intervals(0.95)?);
            let errors = stability
                .fit
                .standard_errors(&data.responses)?
                .standardised_loadings;
            for at in (0..truth.len()).filter(|&at| truth[at] != 0.0) {
                let own = outcome(intervals.lower[at], intervals.upper[at], truth[at]);
                let is_cross = truth[at].abs() < truth.row(at % truth.nrows()).amax();
                let margin = 1.96 * errors[at];
                columns[0].push(own);
                columns[1].extend(is_cross.then_some(own));
                columns[2].push(outcome(
                    of_slopes.lower[at],
                    of_slopes.upper[at],
                    slopes[at],
                ));
                columns[3].push(outcome(
                    estimates[at] - margin,
                    estimates[at] + margin,
                    truth[at],
                ));
            }
        }
        println!(
            "| `{name}` | {resamples} | {} |",
            columns.map(|column| summary(&column)).join(" | ")
        );
    }
    Ok(())
}
