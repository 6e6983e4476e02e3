//! The picture of a structure.

use super::markup::{escape, label, line, shortened, svg};
use crate::Parameters;

const ROW: f64 = 17.0;
/// The height of level headings, and the most letters that one may have.
const LEVEL_TOP: f64 = 26.0;
const MOST_LEVEL_LETTERS: usize = 4;
/// Names are cut to this many letters, each of about this width.
const MOST_LETTERS: usize = 26;
const LETTER: f64 = 6.6;
/// The width that panels may fill side by side.
const PAGE: f64 = 1000.0;

/// The standardised loadings, with the items grouped by their main trait.
///
/// Positive loadings are blue, negative ones orange, and exact zeros blank. A long list is folded
/// into panels side by side.
pub fn heat_map(parameters: &Parameters) -> String {
    let (loadings, clusters, order) = (
        parameters.standardised_loadings(),
        parameters.narrow_clusters(),
        parameters.grouped_items(),
    );
    let (items, traits) = loadings.shape();
    let longest = parameters
        .items()
        .iter()
        .map(|item| item.name().chars().count())
        .max()
        .unwrap_or(0)
        .min(MOST_LETTERS);
    let trait_names = parameters.trait_names();
    let longest_trait = trait_names
        .iter()
        .map(|name| name.chars().count())
        .max()
        .unwrap_or(0)
        .min(MOST_LETTERS);
    let is_upright = longest_trait > MOST_LEVEL_LETTERS;
    let top = LEVEL_TOP
        + if is_upright {
            LETTER * longest_trait as f64
        } else {
            0.0
        };
    let (names, cell) = (
        14.0 + LETTER * longest as f64,
        if traits > 12 { 27.0 } else { 36.0 },
    );
    let panel = names + cell * traits as f64 + 10.0;
    let panels = ((PAGE / panel) as usize).min(items.div_ceil(40)).max(1);
    let rows = items.div_ceil(panels);

    let mut body = String::new();
    for (index, members) in order.chunks(rows).enumerate() {
        let (left, right) = (
            index as f64 * panel + names,
            (index + 1) as f64 * panel - 10.0,
        );
        for (k, name) in trait_names.iter().enumerate() {
            let x = left + cell * k as f64;
            body += &heading(x + cell / 2.0, top - 7.0, name, is_upright);
            body += &line(
                (x, top),
                (x, top + ROW * members.len() as f64),
                "stroke=\"#eee\"",
            );
        }
        for (row, &item) in members.iter().enumerate() {
            let (y, name) = (top + ROW * row as f64, parameters.items()[item].name());
            body += &label(
                left - 6.0,
                y + 12.5,
                "end",
                "",
                &format!(
                    "{}<title>{}</title>",
                    shortened(name, MOST_LETTERS),
                    escape(name)
                ),
            );
            for (k, &value) in loadings
                .row(item)
                .iter()
                .enumerate()
                .filter(|(_, value)| **value != 0.0)
            {
                let (x, depth) = (left + cell * k as f64, (0.08 + 1.1 * value.abs()).min(1.0));
                let fill = if value > 0.0 { "#005a9c" } else { "#b34700" };
                body += &format!(
                    "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{cell}\" height=\"{ROW}\" fill=\"{fill}\" fill-opacity=\"{depth:.2}\"/>\n"
                );
                let ink = if depth > 0.65 {
                    " font-size=\"10\" fill=\"#fff\""
                } else {
                    " font-size=\"10\""
                };
                body += &label(
                    x + cell / 2.0,
                    y + 12.5,
                    "middle",
                    ink,
                    &format!("{value:.2}").replacen("0.", ".", 1),
                );
            }
            if row == 0 || clusters[item] != clusters[members[row - 1]] {
                body += &line((left - names + 6.0, y), (right, y), "stroke=\"#777\"");
            }
        }
    }
    svg(
        panel * panels as f64,
        top + ROW * rows as f64 + 8.0,
        "Standardised loadings, grouped by main trait",
        &body,
    )
}

/// A trait's name above its column.
fn heading(x: f64, y: f64, name: &str, is_upright: bool) -> String {
    let name = shortened(name, MOST_LETTERS);
    if !is_upright {
        return label(x, y, "middle", " font-weight=\"600\"", &name);
    }
    let x = x + LETTER / 2.0;
    label(
        x,
        y,
        "start",
        &format!(" font-weight=\"600\" transform=\"rotate(-90 {x:.1} {y:.1})\""),
        &name,
    )
}
