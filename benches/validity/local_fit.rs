//! The size of S-X2 and Q3 when the model is true, and the approximate overall test beside the exact one.

use std::ops::Range;

use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::simulate::{Design, Gaps};
use sparse_mirt::{Result, explore};

use crate::Tally;

pub fn run(seeds: Range<u64>) -> Result<()> {
    println!(
        "| Design | S-X2 rejects | Pairs flagged by Q3 | Exact test over df | Approximate | Exact RMSEA | Approximate |"
    );
    println!("|---|---|---|---|---|---|---|");
    let designs = [
        ("`binary5`", Design::block(2000, 5), 5),
        ("`graded3`", Design::block(1000, 3).categories(5), 3),
        (
            "`booklets`",
            Design::block(5000, 5).gaps(Gaps::AnyTwoBlocks(10)),
            5,
        ),
        (
            "`rough1000`, which has model error",
            Design::rough(1000, 5).categories(5),
            5,
        ),
    ];
    for (name, design, traits) in designs {
        let mut rejected = Vec::new();
        let mut flagged = Vec::new();
        let mut means = [0.0; 4];
        for seed in seeds.clone() {
            let responses = design.simulate(seed)?.responses;
            let fit = explore(&responses, traits)?;
            let diagnostics = Diagnostics::new(&fit, &responses)?;
            rejected.extend(
                diagnostics
                    .s_x2()?
                    .iter()
                    .flatten()
                    .map(|test| test.p_value < 0.05),
            );
            flagged.extend(
                diagnostics
                    .q3()?
                    .pairs()
                    .iter()
                    .map(|pair| pair.is_dependent),
            );
            let tests = [diagnostics.test()?, diagnostics.approximate_test()?];
            for (at, test) in tests.iter().flatten().enumerate() {
                means[at] += test.statistic / test.df as f64 / seeds.clone().count() as f64;
                means[2 + at] += test.rmsea / seeds.clone().count() as f64;
            }
        }
        let percent = |cases: Vec<bool>| match Tally::from_iter(cases) {
            tally if tally.cases == 0.0 => "none can be tested".to_owned(),
            tally => format!("{:.2}%", tally.percent()),
        };
        let means = means.map(|mean| format!("{mean:.3}")).join(" | ");
        println!(
            "| {name} | {} | {} | {means} |",
            percent(rejected),
            percent(flagged)
        );
    }
    Ok(())
}
