//! Groups, covariates and biased items in the report.

use super::chart::Chart;
use super::markup::{plots, section};
use super::plots::curve;
use crate::Table;
use crate::groups::{Bias, expected_score};
use crate::kernel::linalg::{rows_of, standardise};
use crate::kernel::small::arg_max;
use crate::text::regression_table;
use crate::{Fit, Parameters, Result};

/// A picture has room for this many groups' own curves.
const MOST_VERSIONS: usize = 8;

/// An item's expected score along the traits that it measures, with a curve for each group that has
/// its own version. Of more than eight, those furthest from the common curve are drawn.
///
/// # Errors
///
/// If the index is past the last item.
pub fn group_curves(parameters: &Parameters, item: usize) -> Result<String> {
    let common = parameters.catalogue.get(item)?;
    let row = parameters.loadings.row(item);
    // The direction in which the reference group's traits move with one SD of the item's eta.
    let with_eta = &parameters.covariance * row.transpose();
    let main = row[arg_max(row.iter().map(|a| a.abs()))];
    let direction = &with_eta / (row * &with_eta)[0].max(f64::EPSILON).sqrt().copysign(main);
    let score = |own: usize, z: f64| {
        let traits = &parameters.mean + &direction * z;
        expected_score(parameters, own, parameters.eta(own, traits.as_slice()))
    };

    let group_of = |(own, version): (usize, _)| match crate::data::Item::version_of(version) {
        Some((of, group)) if of == common.name() => Some((own, group.to_owned())),
        _ => None,
    };
    let mut curves: Vec<(usize, String)> = parameters
        .items()
        .iter()
        .enumerate()
        .filter_map(group_of)
        .collect();
    let is_own = |name: &&String| curves.iter().any(|(_, group)| group == *name);
    let groups = parameters.population.predictors.groups();
    let common_name = match groups
        .iter()
        .filter(|name| !is_own(name))
        .collect::<Vec<_>>()[..]
    {
        [only] => only.clone(),
        _ => "common".to_owned(),
    };
    let distance = |own: usize| {
        [-1.0, 0.0, 1.0]
            .map(|z| (score(own, z) - score(item, z)).abs())
            .iter()
            .sum::<f64>()
    };
    curves.sort_by(|a, b| distance(b.0).total_cmp(&distance(a.0)));
    curves.truncate(MOST_VERSIONS);
    curves.insert(0, (item, common_name));

    let series = |(colour, (own, name)): (usize, &(usize, String))| {
        curve(name.clone(), colour, |z| score(*own, z))
    };
    let ends = [common.codes()[0], common.codes()[common.codes().len() - 1]];
    let chart = Chart {
        title: format!("Expected score: {}", common.name()),
        x_label: "the item's trait, in SDs",
        series: curves.iter().enumerate().map(series).collect(),
        legend: curves.into_iter().map(|(_, name)| name).collect(),
        y_includes: ends.map(f64::from).into(),
        small: true,
        ..Chart::default()
    };
    Ok(chart.to_svg())
}

pub(super) fn bias_section(bias: &Bias) -> String {
    let flagged = (0..bias.items.len()).filter(|&item| bias.items[item].is_flagged());
    let pictures: Vec<String> = flagged
        .filter_map(|item| group_curves(&bias.parameters, item).ok())
        .collect();
    let mut explanation = format!("{}.", bias.headline());
    let mut content = String::new();
    if !pictures.is_empty() {
        explanation += " Shifts and slopes are differences from the common item, on the logit scale. \
                        Points are what the group's average person gains on the item; unsigned, losses count as gains.";
        content = bias.item_table().to_html() + &plots(pictures);
    }
    let means = "Each mean with the bias taken out, and as it comes out if all items are taken for equal. \
                 The last column is what the bias adds to the total score. The rest of this report takes the items for equal.";
    section("Items that work differently", &explanation, &content)
        + &section(
            "What that does to the groups",
            means,
            &bias.group_table().to_html(),
        )
}

/// On the groups and on the regression, as far as the fit has them.
pub(super) fn population_sections(fit: &Fit) -> String {
    let parameters = fit.parameters();
    let mut sections = String::new();
    let mut rows = Vec::new();
    for (group, size) in parameters.groups().into_iter().zip(fit.group_sizes()) {
        let sds = standardise(group.covariance).0;
        let mut row = vec![group.name.to_owned(), format!("{size:.0}")];
        row.extend(
            group
                .mean
                .iter()
                .zip(&sds)
                .map(|(mean, sd)| format!("{mean:.2} ({sd:.2})")),
        );
        rows.push(row);
    }
    if !rows.is_empty() {
        let explanation = "Each trait's mean and, in brackets, its standard deviation. The first group sets the scale.";
        let first = ["Group", "Persons"].map(str::to_owned);
        let headings = first.into_iter().chain(parameters.trait_names()).collect();
        sections += &section(
            "Groups",
            explanation,
            &Table::of_figures(headings, rows, 1).to_html(),
        );
    }
    if let Some(regression) = parameters.regression() {
        let rows = rows_of(&regression.coefficients);
        let table = regression_table("Term", &parameters.trait_names(), &regression.terms, rows);
        let explanation = "What one unit of each term adds to each trait. The traits' scale and correlations are those of the residuals.";
        sections += &section("Regression", explanation, &table.to_html());
    }
    sections
}
