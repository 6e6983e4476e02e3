//! The tables of the traits and of the items' parameters.

use crate::report::findings::Observed;
use crate::table::{Cell, rounded};
use crate::{Fit, Table};

/// With more traits, the columns of their correlations are numbered.
const MOST_NAMED_COLUMNS: usize = 6;

pub(super) fn traits(fit: &Fit, observed: Option<&Observed>) -> Table {
    let parameters = fit.parameters();
    let (names, clusters) = (parameters.trait_names(), parameters.narrow_clusters());
    let originals = 0..fit.n_original_items();
    let main_items = |k: usize| {
        originals
            .clone()
            .filter(|&item| clusters[item] == Some(k))
            .count()
    };
    let loadings = |k: usize| {
        originals
            .clone()
            .filter(|&item| fit.loadings()[(item, k)] != 0.0)
            .count()
    };
    let reliability = observed.map_or(&[][..], |observed| &observed.reliability);

    let mut table = Table::new(
        "Traits",
        "Variance explained is a share of that of all the items.",
    );
    if observed.is_some() {
        table.note += " Reliability is that of the trait scores (EAP), which draw on every item.";
    }
    table.add_column("Trait", names.iter().map(Cell::text));
    table.add_column(
        "Main items",
        (0..names.len()).map(main_items).map(Cell::whole),
    );
    table.add_column("Loadings", (0..names.len()).map(loadings).map(Cell::whole));
    table.add_numbers("Variance explained", parameters.variance_explained(), 3);
    table.add_numbers("Reliability", reliability.iter().copied(), 2);
    table
}

pub(super) fn correlations(fit: &Fit) -> Option<Table> {
    let (names, correlation) = (fit.parameters().trait_names(), fit.correlation());
    if correlation.is_identity(0.0) {
        return None;
    }
    let is_numbered = names.len() > MOST_NAMED_COLUMNS;
    let label = |(k, name): (usize, &String)| {
        Cell::text(if is_numbered {
            format!("{} {name}", k + 1)
        } else {
            name.clone()
        })
    };
    let mut table = Table::new("Trait correlations", "");
    table.add_column("Trait", names.iter().enumerate().map(label));
    for (l, name) in names.iter().enumerate() {
        let cell = |k: usize| match rounded(correlation[(k, l)], 2) {
            _ if k <= l => Cell::Empty,
            text if is_numbered => Cell::Figure(text.replacen("0.", ".", 1)),
            text => Cell::Figure(text),
        };
        let heading = if is_numbered {
            (l + 1).to_string()
        } else {
            name.clone()
        };
        table.add_column(heading, (0..names.len()).map(cell));
    }
    Some(table)
}

pub(super) fn parameters(fit: &Fit) -> Table {
    let parameters = fit.parameters();
    let items = parameters.grouped_items();
    let mut table = fit.item_table("Slopes and intercepts", &items);
    table.note =
        "On the logit scale. The slopes are under their traits, d1 and so on are the intercepts, \
         and MDISC is the multidimensional discrimination."
            .to_owned();
    let slope = |item: usize, k: usize| {
        Cell::number(Some(fit.loadings()[(item, k)]).filter(|&a| a != 0.0), 2)
    };
    fit.add_trait_columns(&mut table, &items, slope);
    for m in 0..fit.intercepts().iter().map(Vec::len).max().unwrap_or(0) {
        let intercepts = items
            .iter()
            .map(|&item| fit.intercepts()[item].get(m).copied());
        table.add_numbers(format!("d{}", m + 1), intercepts, 2);
    }
    let discriminations = parameters.discriminations();
    table.add_numbers("MDISC", items.iter().map(|&item| discriminations[item]), 2);
    let remarks = parameters.remarks();
    table.add_column(
        "Model",
        items.iter().map(|&item| Cell::text(remarks[item].trim())),
    );
    table
}
