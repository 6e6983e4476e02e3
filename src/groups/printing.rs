//! The results on groups as tables of text.

use std::fmt;

use super::{Bias, Departure, Difference, Invariance, InvarianceRow, InvarianceTable, NestedTest};
use crate::{Table, text};

fn headings<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(str::to_owned).into()
}

/// With three decimals, or a dash where there is no value.
fn optional(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.3}"))
}

fn selected(difference: Difference) -> Option<String> {
    let Difference {
        estimate,
        standard_error,
        is_selected,
    } = difference;
    is_selected.then(|| format!("{estimate:+.2} ({standard_error:.2})"))
}

impl Bias {
    pub(crate) fn headline(&self) -> String {
        let fact = self.parameters.facts()[0];
        let (flagged, items) = (self.flagged().len(), self.items.len());
        format!(
            "Items that work differently by {fact}: {flagged} of {items} ({})",
            self.status
        )
    }

    /// A row for each item and group that is flagged.
    pub(crate) fn item_table(&self) -> Table {
        let traits = self.parameters.trait_names();
        let row = |name: &String, departure: &Departure| {
            let slope = |(slope, name): (&Option<Difference>, &String)| {
                let slope = selected((*slope)?)?;
                Some(if traits.len() > 1 {
                    format!("{name} {slope}")
                } else {
                    slope
                })
            };
            let slopes: Vec<String> = departure
                .slopes
                .iter()
                .zip(&traits)
                .filter_map(slope)
                .collect();
            vec![
                name.clone(),
                self.groups[departure.group].name.clone(),
                selected(departure.shift).unwrap_or_else(|| ".".to_owned()),
                if slopes.is_empty() {
                    ".".to_owned()
                } else {
                    slopes.join(", ")
                },
                format!("{:+.3}", departure.effect),
                format!("{:.3}", departure.unsigned_effect),
            ]
        };
        let mut rows = Vec::new();
        for item in &self.items {
            let flagged = item
                .departures
                .iter()
                .filter(|departure| departure.is_flagged());
            rows.extend(flagged.map(|departure| row(&item.name, departure)));
        }
        Table::of_figures(
            headings([
                "Item",
                "Group",
                "Shift (SE)",
                "Slope (SE)",
                "Points",
                "Unsigned",
            ]),
            rows,
            2,
        )
    }

    /// A row for each trait and group.
    pub(crate) fn group_table(&self) -> Table {
        let mut rows = Vec::new();
        for (k, name) in self.parameters.trait_names().into_iter().enumerate() {
            for group in &self.groups {
                let error = group.mean_errors[k];
                let error = if error > 0.0 {
                    format!(" ({error:.3})")
                } else {
                    String::new()
                };
                rows.push(vec![
                    name.clone(),
                    group.name.clone(),
                    format!("{:.0}", group.persons),
                    format!("{:.3}{error}", group.mean[k]),
                    format!("{:.3}", group.mean_with_bias[k]),
                    format!("{:+.2}", group.total_score_effects[k]),
                ]);
            }
        }
        Table::of_figures(
            headings([
                "Trait",
                "Group",
                "Persons",
                "Mean (SE)",
                "With the bias",
                "Points in the total",
            ]),
            rows,
            2,
        )
    }
}

impl fmt::Display for Bias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", text::one_line(&self.headline()))?;
        let items = self.item_table();
        if !items.rows.is_empty() {
            writeln!(f, "{items}")?;
        }
        write!(f, "{}", self.group_table())?;
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        text::write_notes(f, &self.notes, self.parameters.given_trait_names())
    }
}

impl fmt::Display for Invariance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Configural => "configural",
            Self::Metric => "metric",
            Self::Scalar => "scalar",
            Self::Partial(_) => "partial",
        })
    }
}

impl InvarianceTable {
    fn fit_table(&self) -> Table {
        let row = |InvarianceRow {
                       invariance,
                       fit,
                       test,
                   }: &InvarianceRow| {
            vec![
                invariance.to_string(),
                format!("{:.2}", fit.log_likelihood()),
                fit.n_parameters().to_string(),
                format!("{:.1}", fit.bic()),
                optional(test.map(|test| test.cfi)),
                optional(test.map(|test| test.rmsea)),
                optional(test.map(|test| test.srmsr)),
                fit.status().to_string(),
            ]
        };
        Table::of_figures(
            headings([
                "Invariance",
                "Log-likelihood",
                "Parameters",
                "BIC",
                "CFI",
                "RMSEA",
                "SRMSR",
                "Status",
            ]),
            self.rows.iter().map(row).collect(),
            1,
        )
    }

    fn test_table(&self) -> Table {
        let change =
            |change: Option<f64>| change.map_or("-".to_owned(), |change| format!("{change:+.3}"));
        let row = |test: &NestedTest| {
            vec![
                format!(
                    "{} against {}",
                    self.rows[test.narrow].invariance, self.rows[test.wide].invariance
                ),
                format!("{:.2}", test.statistic),
                test.df.to_string(),
                optional(test.p_value),
                change(test.cfi_change),
                change(test.rmsea_change),
                change(test.srmsr_change),
            ]
        };
        Table::of_figures(
            headings(["Test", "Chi-square", "df", "p", "CFI", "RMSEA", "SRMSR"]),
            self.tests.iter().map(row).collect(),
            1,
        )
    }
}

impl fmt::Display for InvarianceTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.fit_table(), self.test_table())
    }
}
