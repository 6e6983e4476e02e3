//! Paths and curves.

use super::chart::{Chart, Series};
use crate::estimation::PathStep;
use crate::kernel::small::arg_max;
use crate::scoring::eta_information;
use crate::{Fit, Parameters, Result};

/// A chart over the path's strengths, with a mark at its lowest criterion.
fn path_chart(
    fit: &Fit,
    title: &str,
    y_label: &'static str,
    series: impl FnOnce(&dyn Fn(&PathStep) -> f64) -> Vec<Series>,
) -> Option<Chart> {
    let path = Some(fit.path()).filter(|path| path.len() > 1)?;
    // A strength of zero has no logarithm, so it is drawn just past the smallest that has.
    let floor = path
        .iter()
        .map(|step| step.strength)
        .filter(|&strength| strength > 0.0)
        .fold(1.0, f64::min)
        / 2.0;
    let x = |step: &PathStep| step.strength.max(floor).log10();
    let mark = Some(x(&path[arg_max(path.iter().map(|step| -step.criterion))]));
    Some(Chart {
        title: title.to_owned(),
        x_label: "log10 of the strength",
        y_label,
        series: series(&x),
        mark,
        ..Chart::default()
    })
}

/// Every loading along the fit's [path](Fit::path), coloured by trait. It is `None` with no path.
pub fn penalty_path(fit: &Fit) -> Option<String> {
    let (items, traits) = fit.loadings().shape();
    let names = fit.parameters().trait_names();
    let lines = |x: &dyn Fn(&PathStep) -> f64| {
        let line = |at: usize| Series {
            name: format!(
                "{}, {}",
                fit.parameters().items()[at % items].name(),
                names[at / items]
            ),
            colour: at / items,
            points: fit
                .path()
                .iter()
                .map(|step| (x(step), step.loadings[at]))
                .collect(),
        };
        (0..items * traits)
            .filter(|&at| fit.path().iter().any(|step| step.loadings[at] != 0.0))
            .map(line)
            .collect()
    };
    let chart = path_chart(fit, "Loadings along the path", "slope", lines)?;
    Some(
        Chart {
            legend: names,
            y_includes: vec![0.0],
            ..chart
        }
        .to_svg(),
    )
}

/// The criterion along the fit's [path](Fit::path), less its lowest value. It is `None` with no
/// path.
pub fn criterion_curve(fit: &Fit) -> Option<String> {
    let lowest = fit
        .path()
        .iter()
        .map(|step| step.criterion)
        .fold(f64::INFINITY, f64::min);
    let line = |x: &dyn Fn(&PathStep) -> f64| {
        vec![Series {
            name: "criterion".to_owned(),
            colour: 0,
            points: fit
                .path()
                .iter()
                .map(|step| (x(step), step.criterion - lowest))
                .collect(),
        }]
    };
    Some(
        path_chart(
            fit,
            "The criterion along the path",
            "criterion above its lowest",
            line,
        )?
        .to_svg(),
    )
}

/// A function from -4 to 4 standard deviations.
pub(super) fn curve(name: String, colour: usize, value: impl Fn(f64) -> f64) -> Series {
    Series {
        name,
        colour,
        points: (-24..=24)
            .map(|at| f64::from(at) / 6.0)
            .map(|z| (z, value(z)))
            .collect(),
    }
}

/// A small chart for an item, and its eta along the mix of traits that it measures, as its main
/// trait rises.
fn item_chart(
    parameters: &Parameters,
    item: usize,
    prefix: &str,
) -> Result<(Chart, impl Fn(f64) -> f64)> {
    let (title, row) = (
        format!("{prefix}{}", parameters.catalogue.get(item)?.name()),
        parameters.loadings.row(item),
    );
    let main = row[arg_max(row.iter().map(|a| a.abs()))];
    let (centre, slope) = (
        (row * &parameters.mean)[0],
        (row * &parameters.covariance)
            .dot(&row)
            .max(0.0)
            .sqrt()
            .copysign(main),
    );
    let chart = Chart {
        title,
        x_label: "the item's trait, in SDs",
        y_includes: vec![0.0],
        small: true,
        ..Chart::default()
    };
    Ok((chart, move |z| centre + slope * z))
}

/// An item's characteristic curves: the probability of each code along the traits that it measures.
///
/// # Errors
///
/// If the index is past the last item.
pub fn item_curves(parameters: &Parameters, item: usize) -> Result<String> {
    let (chart, eta) = item_chart(parameters, item, "")?;
    let legend: Vec<String> = parameters.items()[item]
        .codes()
        .iter()
        .map(i32::to_string)
        .collect();
    let probability = |z: f64, category| parameters.log_probability(item, eta(z), category).exp();
    let series = legend
        .iter()
        .enumerate()
        .map(|(category, code)| {
            curve(format!("code {code}"), category, |z| {
                probability(z, category)
            })
        })
        .collect();
    Ok(Chart {
        series,
        legend,
        y_includes: vec![0.0, 1.0],
        ..chart
    }
    .to_svg())
}

/// An item's information along the traits that it measures.
///
/// # Errors
///
/// If the index is past the last item.
pub fn item_information_curve(parameters: &Parameters, item: usize) -> Result<String> {
    let (chart, eta) = item_chart(parameters, item, "Information: ")?;
    let series = vec![curve("information".to_owned(), 0, |z| {
        (eta(1.0) - eta(0.0)).powi(2) * eta_information(parameters, item, eta(z))
    })];
    Ok(Chart { series, ..chart }.to_svg())
}

/// The whole test's information about each trait, with the other traits at their means.
pub fn information_curves(parameters: &Parameters) -> String {
    let (legend, centres) = (
        parameters.trait_names(),
        &parameters.loadings * &parameters.mean,
    );
    let information = |k: usize, z: f64| {
        let slopes = parameters.loadings.column(k) * parameters.covariance[(k, k)].sqrt();
        slopes
            .iter()
            .enumerate()
            .filter(|(_, a)| **a != 0.0)
            .map(|(item, a)| a * a * eta_information(parameters, item, centres[item] + a * z))
            .sum()
    };
    let series = legend
        .iter()
        .enumerate()
        .map(|(k, name)| curve(name.clone(), k, |z| information(k, z)))
        .collect();
    let title = "Test information".to_owned();
    Chart {
        title,
        x_label: "trait, in SDs",
        y_label: "information",
        series,
        legend,
        y_includes: vec![0.0],
        ..Chart::default()
    }
    .to_svg()
}
