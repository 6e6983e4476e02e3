//! The number of traits, and the broad and narrow levels, in the report.

use super::markup::{self, escape};
use crate::data::Key;
use crate::estimation::TraitCounts;
use crate::{Fit, Table};

pub(super) fn section(fit: &Fit, counts: &TraitCounts) -> String {
    let mut content = String::new();
    let tree = counts.tree();
    if !tree.is_empty() {
        content += "<h3>How the narrow traits group into the broad ones</h3>\n";
    }
    for branch in tree {
        let scales = fit
            .key()
            .map(|key| scales_among(key, &branch.items))
            .unwrap_or_default();
        content += &format!(
            "<div class=\"branch\" style=\"margin-left: {}em\">{} <b>{}</b></div>\n",
            2 * branch.depth,
            escape(&branch.line),
            escape(&scales.join(", "))
        );
    }
    let (headings, rows) = counts.cells();
    let rows = rows.into_iter().map(Vec::from).collect();
    let mut table = Table::of_figures(headings.map(str::to_owned).into(), rows, 0);
    table.title = "Each number of traits".to_owned();
    table.note = if counts.rows.iter().any(|row| row.clarity.is_some()) {
        "The clearest level is best. The rest are second opinions: parallel analysis keeps the eigenvalues \
         above chance, and both it and BIC find more traits the more persons there are."
    } else {
        "Parallel analysis keeps the eigenvalues above chance. A lower criterion is better."
    }
    .to_owned();
    markup::section("How many traits", "", &(content + &table.to_html()))
}

/// The scales that have most of their items among these.
fn scales_among<'a>(key: &'a Key, items: &[String]) -> Vec<&'a str> {
    let mut balance = vec![0; key.scales().len()];
    for item in key.items() {
        for &(scale, _) in key.memberships(item) {
            balance[scale] += if items.iter().any(|own| own == item) {
                1
            } else {
                -1
            };
        }
    }
    let scales = key.scales().iter().zip(balance);
    scales
        .filter(|(_, balance)| *balance > 0)
        .map(|(name, _)| name.as_str())
        .collect()
}
