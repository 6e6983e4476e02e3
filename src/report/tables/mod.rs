//! The tables of a report.

mod fit;
mod scales;
mod structure;

pub(super) use fit::{UNUSUAL_LZ, misfitting_items};
pub(super) use scales::conversion;

use super::Report;
use super::findings::Findings;
use crate::Table;
use crate::estimation::Stability;

/// The main tables of a [`Report`]. One that would be empty, or that needs something that the
/// report was not given, is `None`.
///
/// ```
/// use sparse_mirt::{explore, report::Report, simulate::Design};
///
/// let responses = Design::block(500, 2).categories(4).simulate(1)?.responses;
/// let tables = Report::new(&explore(&responses, 2)?).responses(&responses).tables()?;
/// assert!(tables.reliability.as_ref().unwrap().to_markdown().contains("Omega"));
/// for (name, table) in tables.iter() {
///     println!("% {name}\n{}", table.to_latex());
/// }
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tables {
    /// Standardised loadings with standard errors, communalities and variance explained.
    pub loadings: Table,
    /// The intervals that allow for the selection of the pattern.
    pub intervals: Option<Table>,
    /// The items that are not as keyed.
    pub key: Option<Table>,
    /// Each trait's items, variance explained, and the reliability of its scores.
    pub traits: Table,
    /// The traits' correlations.
    pub correlations: Option<Table>,
    /// Each scale's alpha and omega, and any bifactor indices.
    pub reliability: Option<Table>,
    /// Each item's correlation with the rest of its scale.
    pub item_totals: Option<Table>,
    /// The trait score that each sum score stands for.
    pub sum_scores: Option<Table>,
    /// The overall test and its indices.
    pub fit: Option<Table>,
    /// Each item's S-X2, and its distance from its curve.
    pub item_fit: Option<Table>,
    /// The pairs of items that are locally dependent.
    pub dependent_pairs: Option<Table>,
    /// The persons with a careless run, or with answers that do not hang together.
    pub persons: Option<Table>,
    /// Slopes and intercepts on the logit scale.
    pub parameters: Table,
}

impl Tables {
    pub(super) fn new(report: &Report, findings: &Findings) -> Self {
        let (fit, observed) = (report.fit, findings.observed.as_ref());
        let filled = |table: Table| (!table.rows.is_empty()).then_some(table);
        let errors = observed.and_then(|observed| observed.errors.as_ref().ok());
        let q3 = observed.and_then(|observed| observed.q3.as_ref().ok());
        let with_persons = observed.zip(report.responses);
        Self {
            loadings: fit.standardised_table(errors),
            intervals: report.stability.map(Stability::table),
            key: findings
                .comparison
                .as_ref()
                .and_then(|comparison| filled(comparison.table().clone())),
            traits: structure::traits(fit, observed),
            correlations: structure::correlations(fit),
            reliability: filled(scales::reliability(findings)),
            item_totals: observed.and_then(|observed| scales::item_totals(fit, findings, observed)),
            sum_scores: filled(scales::sum_scores(findings)),
            fit: observed
                .and_then(|observed| observed.test.as_ref().ok())
                .map(fit::overall),
            item_fit: observed.map(|observed| fit::items(fit, observed)),
            dependent_pairs: q3.and_then(|q3| filled(fit::dependent_pairs(fit, q3))),
            persons: with_persons
                .and_then(|(observed, responses)| filled(fit::persons(responses, observed))),
            parameters: structure::parameters(fit),
        }
    }

    /// Each table that there is, with the name of its field.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Table)> {
        let tables = [
            ("loadings", Some(&self.loadings)),
            ("intervals", self.intervals.as_ref()),
            ("key", self.key.as_ref()),
            ("traits", Some(&self.traits)),
            ("correlations", self.correlations.as_ref()),
            ("reliability", self.reliability.as_ref()),
            ("item_totals", self.item_totals.as_ref()),
            ("sum_scores", self.sum_scores.as_ref()),
            ("fit", self.fit.as_ref()),
            ("item_fit", self.item_fit.as_ref()),
            ("dependent_pairs", self.dependent_pairs.as_ref()),
            ("persons", self.persons.as_ref()),
            ("parameters", Some(&self.parameters)),
        ];
        tables
            .into_iter()
            .filter_map(|(name, table)| Some((name, table?)))
    }
}
