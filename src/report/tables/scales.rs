//! The tables of sum scores and their reliability.

use crate::report::findings::{Findings, Observed};
use crate::scales::{Bifactor, Scale, SumScore};
use crate::table::Cell;
use crate::{Fit, Table};

pub(super) fn reliability(findings: &Findings) -> Table {
    let scales = || findings.scales.iter();
    let reversed = |scale: &Scale| scale.items().iter().filter(|item| item.is_reversed).count();
    let consistency = findings
        .observed
        .iter()
        .flat_map(|observed| &observed.consistency);
    let bifactor: Vec<Option<Bifactor>> = scales().map(Scale::bifactor).collect();
    let index = |value: fn(Bifactor) -> f64| bifactor.iter().map(move |indices| indices.map(value));

    let mut table = Table::new(
        "Reliability of the sum scores",
        "Reversed items are turned. Omega is the share of a sum's variance that the traits explain under the model.",
    );
    if bifactor.iter().any(Option::is_some) {
        table.note += " Omega hierarchical is the general trait's part of that, and omega specific the others'. \
                       ECV is the general trait's share of the items' common variance.";
    }
    table.add_column("Scale", scales().map(|scale| Cell::text(scale.name())));
    table.add_column(
        "Items",
        scales().map(|scale| Cell::whole(scale.items().len())),
    );
    table.add_column("Reversed", scales().map(reversed).map(Cell::whole));
    table.add_numbers("Alpha", consistency.map(|consistency| consistency.alpha), 2);
    table.add_numbers("Omega", findings.omegas.iter().copied(), 2);
    table.add_numbers(
        "Omega hierarchical",
        index(|indices| indices.omega_hierarchical),
        2,
    );
    table.add_numbers("Omega specific", index(|indices| indices.omega_specific), 2);
    table.add_numbers("ECV", index(|indices| indices.explained_common_variance), 2);
    table
}

pub(super) fn item_totals(fit: &Fit, findings: &Findings, observed: &Observed) -> Option<Table> {
    let members = || {
        findings
            .scales
            .iter()
            .flat_map(|scale| scale.items().iter().map(move |item| (scale, item)))
    };
    let consistency = || observed.consistency.iter();
    consistency().find(|consistency| consistency.alpha.is_some())?;

    let items: Vec<usize> = members().map(|(_, item)| item.index).collect();
    let mut table = fit.item_table("Items in their scales", &items);
    table.note =
        "Item-total is the item's correlation with the sum of the other items in its scale."
            .to_owned();
    table.add_column(
        "Scale",
        members().map(|(scale, _)| Cell::text(scale.name())),
    );
    let turned = members().map(|(_, item)| Cell::text(if item.is_reversed { "yes" } else { "" }));
    table.add_column("Reversed", turned);
    table.add_numbers(
        "Item-total",
        consistency().flat_map(|all| all.item_total.clone()),
        2,
    );
    table.add_numbers(
        "Alpha without it",
        consistency().flat_map(|all| all.alpha_if_dropped.clone()),
        2,
    );
    Some(table)
}

/// The conversions of all the scales, one below the other.
pub(super) fn sum_scores(findings: &Findings) -> Table {
    let mut names = Vec::new();
    let mut rows = Vec::new();
    for (scale, conversion) in findings.scales.iter().zip(&findings.conversions) {
        for &row in conversion {
            names.push(Cell::text(scale.name()));
            rows.push(row);
        }
    }
    let mut table = Table::new(
        "From sum scores to trait scores",
        "The mean and the standard deviation (SE) of the scale's trait among the persons with each sum, \
         and the percentile of that sum under the model.",
    );
    table.add_column("Scale", names);
    add_sum_scores(&mut table, &rows);
    table
}

/// The conversion of one scale.
pub(in crate::report) fn conversion(scale: &Scale, rows: &[SumScore]) -> Table {
    let mut table = Table::new(scale.name(), "");
    add_sum_scores(&mut table, rows);
    table
}

fn add_sum_scores(table: &mut Table, rows: &[SumScore]) {
    table.add_column("Sum", rows.iter().map(|row| Cell::whole(row.sum)));
    table.add_numbers("Trait", rows.iter().map(|row| row.estimate), 2);
    table.add_numbers("SE", rows.iter().map(|row| row.standard_error), 2);
    table.add_numbers("Percentile", rows.iter().map(|row| row.percentile), 1);
}
