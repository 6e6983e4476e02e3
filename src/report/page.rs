//! The HTML page of a report, section by section.

use super::findings::{Available, Findings};
use super::markup::{escape, folded, list, paragraph, plots, section};
use super::tables::conversion;
use super::{
    Report, Tables, criterion_curve, groups, heat_map, information_curves, item_curves,
    item_information_curve, levels, penalty_path, summary,
};
use crate::table::Cell;
use crate::{Fit, Parameters, Result, Table};

/// Items past this many get no curves and no heat map, which would make the file too large to open.
const MOST_DRAWN: usize = 300;
/// The rows that are shown of a list of pairs or persons, and of any other table.
const MOST_LISTED: usize = 20;
const MOST_ROWS: usize = 2000;

pub(super) fn write(report: &Report, findings: &Findings) -> Result<String> {
    let tables = Tables::new(report, findings);
    let title = escape(&report.title);
    let body = [
        opening(report, findings),
        report.bias.map(groups::bias_section).unwrap_or_default(),
        structure(report.fit, findings, &tables),
        report
            .trait_counts
            .map(|counts| levels::section(report.fit, counts))
            .unwrap_or_default(),
        groups::population_sections(report.fit),
        scales(findings, &tables),
        fit(findings, &tables),
        model(report.fit, &tables),
        curves(report.fit.parameters())?,
    ];
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>{title}</h1>\n{}</body>\n</html>\n",
        include_str!("style.css"),
        body.concat()
    ))
}

/// A table's first rows, if there is a table.
fn shown<'a>(table: impl Into<Option<&'a Table>>, most: usize) -> String {
    let Some(mut table) = table.into().cloned() else {
        return String::new();
    };
    if table.rows.len() > most {
        let mut last = vec![Cell::Empty; table.headings.len()];
        last[0] = Cell::text(format!("and {} more", table.rows.len() - most));
        table.rows.truncate(most);
        table.rows.push(last);
    }
    table.to_html()
}

fn why_not<T>(what: &str, statistic: &Available<T>) -> String {
    let reason = statistic.as_ref().err();
    reason.map_or_default(|reason| paragraph(&format!("{what} not available: {reason}.")))
}

fn opening(report: &Report, findings: &Findings) -> String {
    let found = escape(&summary::found(report, findings).join(" "));
    let mut html = format!("<p class=\"lead\">{found}</p>\n");
    let concerns = summary::concerns(report, findings);
    if !concerns.is_empty() {
        html += &format!("<h3>What needs a look</h3>\n{}", list("notes", &concerns));
    }
    html
}

fn structure(fit: &Fit, findings: &Findings, tables: &Tables) -> String {
    let mut content = shown(&tables.loadings, MOST_ROWS);
    if let Some(observed) = &findings.observed {
        content += &why_not("Standard errors are", &observed.errors);
    }
    if fit.parameters().n_items() <= MOST_DRAWN {
        let picture = format!("<div class=\"wide\">{}</div>\n", heat_map(fit.parameters()));
        content += &folded("The same as a heat map", &picture);
    }
    for table in [
        tables.key.as_ref(),
        tables.intervals.as_ref(),
        Some(&tables.traits),
        tables.correlations.as_ref(),
    ] {
        content += &shown(table, MOST_ROWS);
    }
    section("Which item measures which trait", "", &content)
}

fn scales(findings: &Findings, tables: &Tables) -> String {
    let Some(reliability) = &tables.reliability else {
        return String::new();
    };
    let mut content = reliability.to_html() + &shown(&tables.item_totals, MOST_ROWS);
    if let Some(all) = &tables.sum_scores {
        let mut cards = String::new();
        for (scale, rows) in findings.scales.iter().zip(&findings.conversions) {
            if !rows.is_empty() {
                cards += &format!("<div>{}</div>\n", conversion(scale, rows).to_html());
            }
        }
        content += &format!(
            "<h3>{}</h3>\n{}<div class=\"cards\">\n{cards}</div>\n",
            all.title,
            paragraph(&all.note)
        );
    }
    section("Scales", "", &content)
}

fn fit(findings: &Findings, tables: &Tables) -> String {
    let Some(observed) = &findings.observed else {
        return String::new();
    };
    let none =
        |table: &Option<Table>, text: &str| paragraph(if table.is_none() { text } else { "" });
    let content = [
        shown(&tables.fit, 1),
        why_not("The overall test is", &observed.test),
        shown(&tables.dependent_pairs, MOST_LISTED),
        match observed.q3 {
            Ok(_) => none(
                &tables.dependent_pairs,
                "Q3 finds no pair of items that is locally dependent.",
            ),
            Err(_) => why_not("Q3 is", &observed.q3),
        },
        shown(&tables.persons, MOST_LISTED),
        none(
            &tables.persons,
            "Nobody has a careless run of one code, or a very low lz*.",
        ),
        shown(&tables.item_fit, MOST_ROWS),
    ];
    section("Fit", "", &content.concat())
}

fn model(fit: &Fit, tables: &Tables) -> String {
    let mut content = list("plain", &fit.headline()) + &shown(&tables.parameters, MOST_ROWS);
    if fit.parameters().n_items() <= MOST_DRAWN
        && let Some(pictures) = penalty_path(fit).zip(criterion_curve(fit))
    {
        let strength = fit
            .penalty_in_words()
            .map_or("the price of a cross-loading".to_owned(), |penalty| {
                format!("that of the {penalty}")
            });
        content += "<h3>Sparser and denser solutions</h3>\n";
        content += &paragraph(&format!(
            "Denser solutions lie to the left, and sparser ones to the right. \
             The dashed line marks the best on the path. The strength is {strength}."
        ));
        content += &plots(<[String; 2]>::from(pictures));
    }
    section("The model", "", &content)
}

fn curves(parameters: &Parameters) -> Result<String> {
    let mut items = parameters.grouped_items();
    let which = if items.len() > MOST_DRAWN {
        format!("the first {MOST_DRAWN} items")
    } else {
        "each item".to_owned()
    };
    items.truncate(MOST_DRAWN);
    let mut content = plots([information_curves(parameters)]);
    let kinds: [(_, fn(&_, _) -> _); 2] = [
        ("Characteristic curves", item_curves),
        ("Information curves", item_information_curve),
    ];
    for (title, draw) in kinds {
        let pictures = items
            .iter()
            .map(|&item| draw(parameters, item))
            .collect::<Result<Vec<_>>>()?;
        content += &folded(&format!("{title} of {which}"), &plots(pictures));
    }
    Ok(section(
        "Curves",
        "Where on each trait the test is informative.",
        &content,
    ))
}
