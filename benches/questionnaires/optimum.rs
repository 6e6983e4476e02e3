//! Whether the search reaches its best optimum, given the keyed number of traits.

use sparse_mirt::models::Mgrm;
use sparse_mirt::rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use sparse_mirt::selection::{Criterion, QuasiBic};
use sparse_mirt::{Estimator, Fit, Note, cluster, confirm, metrics};

use crate::keyed::Keyed;
use crate::{Result, Verdicts};

const SEEDS: u64 = 10;
/// How far `cluster` may fall below the key's log-likelihood.
const KEY_SLACK: f64 = 3.0;
const SAME_STRUCTURE: f64 = 0.9;
/// A restart has gained something if it changes the pattern and lowers the criterion by this much.
const GAIN: f64 = 1.0;

/// The fit with this seed and, but for seed 0, with the columns shuffled.
fn explored(test: &Keyed, seed: u64) -> Result<Fit> {
    let mut names: Vec<&str> = test
        .responses
        .items()
        .iter()
        .map(|item| item.name())
        .collect();
    if seed > 0 {
        names.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    }
    Ok(Estimator::new(Mgrm, test.n_scales())
        .seed(seed)
        .explore(&test.responses.select_items(names)?)?)
}

/// The least agreement between two runs, and the least between two of which neither notes a near
/// tie.
fn least_agreement(test: &Keyed, fits: &[Fit]) -> Result<(f64, f64)> {
    let names = || test.responses.items().iter().map(|item| item.name());
    let is_noted = |fit: &Fit| {
        fit.notes()
            .iter()
            .any(|note| matches!(note, Note::NearTie { .. } | Note::DividedItems { .. }))
    };
    let (mut least, mut least_unnoted) = (1f64, 1f64);
    for (at, first) in fits.iter().enumerate() {
        for second in &fits[..at] {
            let own = first.parameters().select_items(names())?.clusters();
            let other = second.parameters().select_items(names())?.clusters();
            let agreement = metrics::adjusted_rand_index(&own, &other)?;
            least = least.min(agreement);
            if !is_noted(first) || !is_noted(second) {
                least_unnoted = least_unnoted.min(agreement);
            }
        }
    }
    Ok((least, least_unnoted))
}

/// How far the criterion falls if a search starts from this answer.
fn restart_gain(test: &Keyed, fit: &Fit) -> Result<f64> {
    let again = Estimator::new(Mgrm, test.n_scales())
        .start(fit.parameters().clone())
        .explore(&test.responses)?;
    if metrics::recovery(again.loadings(), fit.loadings())?.cer == 1.0 {
        return Ok(0.0);
    }
    let mut evidence = again.evidence().clone();
    evidence.information = fit.evidence().information;
    Ok(QuasiBic.score(fit.evidence())? - QuasiBic.score(&evidence)?)
}

pub fn report(tests: &[Keyed], verdicts: &mut Verdicts) -> Result<()> {
    println!(
        "\n| Test | ARI, told K | `cluster` less the key | Least ARI of two runs | The same, with no note | A restart gains |"
    );
    println!("|{}", "---|".repeat(6));
    let (mut below_key, mut unsteady, mut unfinished) = (0, 0, 0);
    for test in tests {
        let mut over_key = None;
        if let Some(pattern) = test.simple_pattern() {
            let found = cluster(&test.responses, test.n_scales())?;
            over_key =
                Some(found.log_likelihood() - confirm(&test.responses, &pattern)?.log_likelihood());
        }
        let fits = (0..SEEDS)
            .map(|seed| explored(test, seed))
            .collect::<Result<Vec<_>>>()?;
        let (least, least_unnoted) = least_agreement(test, &fits)?;
        let gain = restart_gain(test, &fits[0])?;
        below_key += usize::from(over_key.is_some_and(|over| over < -KEY_SLACK));
        unsteady += usize::from(least_unnoted < SAME_STRUCTURE);
        unfinished += usize::from(gain > GAIN);
        println!(
            "| {} | {:.2} | {} | {least:.2} | {least_unnoted:.2} | {gain:.1} |",
            test.name,
            test.agreement(&fits[0].clusters())?,
            over_key.map_or("its scales overlap".to_owned(), |over| format!(
                "{over:+.1}"
            )),
        );
    }
    verdicts.add(
        "Tests on which `cluster` is over 3 below the key",
        below_key,
        "0",
        below_key == 0,
    );
    verdicts.add(
        "Tests on which two runs disagree without a note",
        unsteady,
        "0",
        unsteady == 0,
    );
    verdicts.add(
        "Tests on which a restart gains",
        unfinished,
        "0",
        unfinished == 0,
    );
    Ok(())
}
