//! The plain sentences that open a report.

use super::Report;
use super::findings::{Findings, Observed};
use super::tables::{UNUSUAL_LZ, misfitting_items};
use crate::diagnostics::FitTest;
use crate::estimation::{KeyComparison, Placement, Status};
use crate::notes::some;
use crate::text::counted;

/// The usual bounds of RMSEA for a close and for a fair fit.
const CLOSE: f64 = 0.05;
const FAIR: f64 = 0.08;
/// The usual bound of reliability for research.
const RELIABLE: f64 = 0.7;
/// A loading that fewer of the resamples keep is in doubt.
const STABLE: f64 = 0.8;

/// What was found.
pub(super) fn found(report: &Report, findings: &Findings) -> Vec<String> {
    let mut sentences = vec![structure(report), loadings(report)];
    sentences.extend(levels(report));
    if let Some(comparison) = &findings.comparison {
        let as_keyed = comparison.named(Placement::AsKeyed).len();
        sentences.push(format!(
            "Of the {}, the key and the fit agree on {as_keyed}.",
            counted(comparison.items().len(), "item")
        ));
    }
    sentences.extend(omega(findings));
    let test = findings
        .observed
        .as_ref()
        .and_then(|observed| observed.test.as_ref().ok());
    sentences.extend(test.map(closeness));
    sentences
}

fn structure(report: &Report) -> String {
    let (fit, parameters) = (report.fit, report.fit.parameters());
    let names = match parameters.given_trait_names() {
        [] => String::new(),
        names => format!(": {}", some(names)),
    };
    format!(
        "The answers of {:.0} persons to {} were fitted with {}{names}.",
        fit.n_persons(),
        counted(fit.n_original_items(), "item"),
        counted(parameters.n_traits(), "trait"),
    )
}

fn loadings(report: &Report) -> String {
    let (fit, parameters) = (report.fit, report.fit.parameters());
    let share = 100.0 * parameters.variance_explained().iter().sum::<f64>();
    if parameters.n_traits() == 1 {
        return format!("It explains {share:.0}% of the items' variance.");
    }
    let is_pure = |&item: &usize| {
        fit.loadings()
            .row(item)
            .iter()
            .filter(|&&a| a != 0.0)
            .count()
            == 1
    };
    let pure = (0..fit.n_original_items()).filter(is_pure).count();
    format!(
        "They explain {share:.0}% of the items' variance, and {pure} of the items load on a single trait."
    )
}

fn levels(report: &Report) -> Option<String> {
    let counts = report.trait_counts?;
    let others = counts
        .levels
        .iter()
        .map(|level| level.traits)
        .filter(|&traits| traits != counts.best());
    let others: Vec<String> = others.map(|traits| traits.to_string()).collect();
    let is_by_clarity = counts.rows.iter().any(|row| row.clarity.is_some());
    let mut sentence = match counts.best() {
        0 => return Some("The data show no trait beyond what chance would give.".to_owned()),
        best if is_by_clarity => format!("The clearest number of traits in the data is {best}"),
        best => format!("The best number of traits for the data is {best}"),
    };
    if !others.is_empty() {
        sentence += &format!(", and they can also be read with {}", others.join(" or "));
    }
    Some(sentence + ".")
}

fn omega(findings: &Findings) -> Option<String> {
    let omegas = || findings.omegas.iter().flatten().copied();
    let (lowest, highest) = (omegas().reduce(f64::min)?, omegas().reduce(f64::max)?);
    let (lowest, highest) = (format!("{lowest:.2}"), format!("{highest:.2}"));
    let range = if lowest == highest {
        lowest
    } else {
        format!("{lowest} to {highest}")
    };
    Some(format!("Sum scores have a reliability (omega) of {range}."))
}

fn closeness(test: &FitTest) -> String {
    let verdict = match test.rmsea {
        ..=CLOSE => "close",
        ..=FAIR => "fair",
        _ => "poor",
    };
    format!("The fit is {verdict}, with an RMSEA of {:.3}.", test.rmsea)
}

/// What needs a look.
pub(super) fn concerns(report: &Report, findings: &Findings) -> Vec<String> {
    let fit = report.fit;
    let mut concerns = Vec::new();
    if fit.status() != Status::Converged {
        concerns.push("The fit stopped before it had converged.".to_owned());
    }
    concerns.extend(findings.comparison.iter().flat_map(departures));
    concerns.extend(unstable_loadings(report));
    let scales = findings.scales.iter().zip(&findings.omegas);
    let weak = scales.filter(|(_, omega)| omega.is_some_and(|omega| omega < RELIABLE));
    let weak: Vec<String> = weak.map(|(scale, _)| scale.name().to_owned()).collect();
    concerns.extend(listed(
        &format!("Sum scores with an omega below {RELIABLE}"),
        &weak,
    ));
    let what =
        "Scales that nobody answered in full, whose omega is that of a form with all their items";
    concerns.extend(listed(what, &findings.unanswered));
    if let Some(observed) = &findings.observed {
        concerns.extend(misfit(report, observed));
        concerns.extend(persons(observed));
    }
    let notes = report.bias.map_or(fit.notes(), |bias| &bias.notes);
    concerns.extend(
        notes
            .iter()
            .map(|note| note.with_names(fit.parameters().given_trait_names())),
    );
    concerns
}

fn listed(what: &str, names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{what}: {}.", some(names)))
}

fn departures(comparison: &KeyComparison) -> Vec<String> {
    let kinds = [
        (
            Placement::MeasuresNothing,
            "Items that measure next to nothing",
        ),
        (
            Placement::Elsewhere,
            "Items that sit elsewhere than the key says",
        ),
        (
            Placement::OppositeSign,
            "Items that run against their sign in the key",
        ),
        (
            Placement::CrossLoading,
            "Items that also measure another scale",
        ),
        (Placement::Unkeyed, "Items that are not in the key"),
    ];
    kinds
        .into_iter()
        .filter_map(|(placement, what)| listed(what, &comparison.named(placement)))
        .collect()
}

fn unstable_loadings(report: &Report) -> Option<String> {
    let (frequencies, parameters) = (&report.stability?.frequencies, report.fit.parameters());
    let mut names = Vec::new();
    for (k, name) in parameters.trait_names().iter().enumerate() {
        let is_unstable = |&item: &usize| {
            parameters.loadings[(item, k)] != 0.0 && frequencies[(item, k)] < STABLE
        };
        let items = (0..parameters.n_items()).filter(is_unstable);
        names.extend(items.map(|item| format!("{} on {name}", parameters.items()[item].name())));
    }
    listed(
        &format!(
            "Loadings that under {:.0}% of the resamples keep",
            100.0 * STABLE
        ),
        &names,
    )
}

fn misfit(report: &Report, observed: &Observed) -> Vec<String> {
    let catalogue = &report.fit.parameters().catalogue;
    let pairs = observed.q3.iter().flat_map(|q3| q3.dependent_pairs());
    let pairs: Vec<String> = pairs
        .map(|pair| catalogue.names([pair.first, pair.second]).join(" with "))
        .collect();
    let items = catalogue.names(misfitting_items(observed));
    let pairs = listed(
        "Pairs of items that share something beyond the traits",
        &pairs,
    );
    pairs
        .into_iter()
        .chain(listed(
            "Items whose answers do not follow the model",
            &items,
        ))
        .collect()
}

fn persons(observed: &Observed) -> Vec<String> {
    let everyone = observed.runs.iter().flatten().count();
    let careless = observed
        .runs
        .iter()
        .flatten()
        .filter(|run| run.is_careless)
        .count();
    let unusual = observed
        .person_fit
        .iter()
        .flatten()
        .filter(|&&lz| lz < UNUSUAL_LZ)
        .count();
    let kinds = [
        (
            careless,
            "gave one code over and over, which may be careless",
        ),
        (unusual, "gave answers that do not hang together"),
    ];
    let sentence = |(count, what): (usize, &str)| {
        let share = 100.0 * count as f64 / everyone as f64;
        (count > 0).then(|| format!("{} ({share:.1}%) {what}.", counted(count, "person")))
    };
    kinds.into_iter().filter_map(sentence).collect()
}
