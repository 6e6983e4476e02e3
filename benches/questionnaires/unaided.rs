//! Each questionnaire from nothing but its file, beside EGA.

use std::path::Path;
use std::time::Instant;

use sparse_mirt::estimation::TraitCounts;
use sparse_mirt::{Fit, Responses, compare_traits, explore};

use crate::ega::Ega;
use crate::keyed::Keyed;
use crate::{Result, Verdicts};

/// Our time is the best of this many, as EGA's is.
const TIMINGS: usize = 3;

struct Row {
    keyed: usize,
    chosen: usize,
    levels: Vec<usize>,
    agreement: f64,
    loadings_per_item: f64,
    seconds: f64,
    ega: Option<(Ega, f64)>,
}

fn from_file(file: &Path) -> Result<(TraitCounts, Fit, f64)> {
    let started = Instant::now();
    let responses = Responses::from_csv(file)?;
    let counts = compare_traits(&responses)?;
    let fit = explore(&responses, counts.best().max(1))?;
    Ok((counts, fit, started.elapsed().as_secs_f64()))
}

fn measure(test: &Keyed, rscript: Option<&Path>) -> Result<Row> {
    let (counts, fit, mut seconds) = from_file(&test.file)?;
    for _ in 1..TIMINGS {
        seconds = seconds.min(from_file(&test.file)?.2);
    }
    let ega = rscript
        .map(|rscript| Ega::run(rscript, &test.file))
        .transpose()?;
    let row = Row {
        keyed: test.n_scales(),
        chosen: counts.best(),
        levels: counts.levels.iter().map(|level| level.traits).collect(),
        agreement: test.agreement(&fit.clusters())?,
        loadings_per_item: fit.n_loadings() as f64 / test.responses.n_items() as f64,
        seconds,
        ega: ega
            .map(|ega| {
                test.agreement(&ega.clusters)
                    .map(|agreement| (ega, agreement))
            })
            .transpose()?,
    };
    let [ega_traits, ega_agreement, ega_seconds, ratio] = match &row.ega {
        Some((ega, agreement)) => [
            ega.n_traits().to_string(),
            format!("{agreement:.2}"),
            format!("{:.0}", 1e3 * ega.seconds),
            format!("{:.1}", ega.seconds / seconds),
        ],
        None => ["-"; 4].map(str::to_owned),
    };
    let levels: Vec<String> = row.levels.iter().map(usize::to_string).collect();
    println!(
        "| {} | {:.0} x {} | {} | {} | {ega_traits} | {} | {:.2} | {ega_agreement} | {:.2} | {:.1} | {:.0} | {ega_seconds} | {ratio} |",
        test.name,
        fit.n_persons(),
        test.responses.n_items(),
        row.keyed,
        row.chosen,
        levels.join(", "),
        row.agreement,
        row.loadings_per_item,
        fit.misfit(),
        1e3 * seconds,
    );
    Ok(row)
}

pub fn report(tests: &[Keyed], rscript: Option<&Path>, verdicts: &mut Verdicts) -> Result<()> {
    println!(
        "| Test | Size | Scales | Our K | EGA's K | Our levels | Our ARI | EGA's ARI | Loadings an item | Misfit | Our ms | EGA's ms | Ratio |"
    );
    println!("|{}", "---|".repeat(13));
    let rows = tests
        .iter()
        .map(|test| measure(test, rscript))
        .collect::<Result<Vec<_>>>()?;
    let count = |counts: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| counts(row)).count();
    let mean =
        |value: &dyn Fn(&Row) -> f64| rows.iter().map(value).sum::<f64>() / rows.len() as f64;

    let agreement = mean(&|row| row.agreement);
    verdicts.add(
        "Mean ARI with the key",
        format!("{agreement:.3}"),
        "0.68",
        agreement >= 0.68,
    );
    let exact = count(&|row| row.chosen == row.keyed);
    verdicts.add("The keyed K", exact, "7", exact >= 7);
    let close = count(&|row| row.chosen.abs_diff(row.keyed) <= 1);
    verdicts.add("Within one of it", close, "10", close >= 10);
    let offered = count(&|row| row.levels.contains(&row.keyed));
    verdicts.add(
        "The keyed K is among the levels",
        offered,
        "10",
        offered >= 10,
    );
    let loadings = mean(&|row| row.loadings_per_item);
    verdicts.add(
        "Loadings an item",
        format!("{loadings:.2}"),
        "at most 1.7",
        loadings <= 1.7,
    );
    if rscript.is_some() {
        let theirs = mean(&|row| row.ega.as_ref().map_or(0.0, |(_, agreement)| *agreement));
        verdicts.add(
            "EGA's mean ARI",
            format!("{theirs:.3}"),
            "below ours",
            theirs < agreement,
        );
        let ratio = mean(&|row| {
            row.ega
                .as_ref()
                .map_or(0.0, |(ega, _)| (ega.seconds / row.seconds).ln())
        })
        .exp();
        verdicts.add(
            "EGA's time over ours, geometric mean",
            format!("{ratio:.1}"),
            "10",
            ratio >= 10.0,
        );
    }
    if let Some(test) = tests.iter().find(|test| test.name == "ipip50") {
        let mut chosen = Vec::new();
        for persons in [1000, 3000, test.responses.n_persons()] {
            chosen.push(compare_traits(&test.responses.select_persons(0..persons)?)?.best());
        }
        let is_steady = chosen
            .iter()
            .all(|&a| chosen.iter().all(|&b| a.abs_diff(b) <= 1));
        verdicts.add(
            "K on ipip50's first 1,000, 3,000 and all rows",
            format!("{chosen:?}"),
            "within one",
            is_steady,
        );
    }
    Ok(())
}
