//! The HTML report.

use std::ops::ControlFlow;

use super::groups;
use super::markup::{escape, plots, section, table};
use super::{
    criterion_curve, heat_map, information_curves, item_curves, item_information_curve,
    penalty_path,
};
use crate::diagnostics::{Diagnostics, ItemFit};
use crate::estimation::TraitCounts;
use crate::groups::Bias;
use crate::progress::Monitor;
use crate::{Error, Fit, Progress, Responses, Result};

/// Items past this many get no curves, which would make the file too large to open.
const MOST_CURVES: usize = 300;

/// One HTML page about a fit, with no scripts and nothing to fetch.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report<'a> {
    fit: &'a Fit,
    title: String,
    responses: Option<&'a Responses>,
    trait_counts: Option<&'a TraitCounts>,
    bias: Option<&'a Bias>,
    monitor: Monitor,
}

/// Turns a refusal of something too large or too degenerate into its explanation.
fn available<T>(result: Result<T>) -> Result<std::result::Result<T, String>> {
    match result {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        result => Ok(result
            .map_err(|error| format!("<p>Not available: {}.</p>\n", escape(&error.to_string())))),
    }
}

impl<'a> Report<'a> {
    /// A report with the structure, the parameters and the curves.
    pub fn new(fit: &'a Fit) -> Self {
        Self {
            fit,
            title: "Item structure".to_owned(),
            responses: None,
            trait_counts: None,
            bias: None,
            monitor: Monitor::default(),
        }
    }

    /// A report that opens with the biased items and their curves, and goes on to the fit that takes
    /// all items for equal.
    pub fn of_bias(bias: &'a Bias) -> Self {
        Self {
            bias: Some(bias),
            ..Self::new(&bias.equal_items).title("Biased items")
        }
    }

    /// The page's title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..self
        }
    }

    /// Adds fit indices, residual correlations, item fit and reliability, from the fitted
    /// responses.
    pub fn responses(self, responses: &'a Responses) -> Self {
        Self {
            responses: Some(responses),
            ..self
        }
    }

    /// Adds the table by which the number of traits was chosen.
    pub fn trait_counts(self, trait_counts: &'a TraitCounts) -> Self {
        Self {
            trait_counts: Some(trait_counts),
            ..self
        }
    }

    /// Reports the progress of the diagnostics, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// The page.
    ///
    /// # Errors
    ///
    /// If the responses do not suit the fit, or the callback cancels.
    pub fn to_html(&self) -> Result<String> {
        let (fit, title, parameters) = (self.fit, escape(&self.title), self.fit.parameters());
        let mut diagnostics = self
            .responses
            .map(|responses| Diagnostics::new(fit, responses))
            .transpose()?;
        diagnostics
            .iter_mut()
            .for_each(|diagnostics| diagnostics.monitor = self.monitor.clone());

        let mut body = format!(
            "<h1>{title}</h1>\n<p>{}</p>\n",
            fit.headline()
                .iter()
                .map(|line| escape(line))
                .collect::<Vec<_>>()
                .join("<br>")
        );
        let notes = self.bias.map_or(fit.notes(), |bias| &bias.notes);
        if !notes.is_empty() {
            let notes: String = notes
                .iter()
                .map(|note| {
                    format!(
                        "<li>{}</li>\n",
                        escape(&note.with_names(parameters.given_trait_names()))
                    )
                })
                .collect();
            body += &format!("<ul class=\"notes\">\n{notes}</ul>\n");
        }
        body += &self.bias.map(groups::bias_section).unwrap_or_default();
        let explanation = "Standardised loadings, with the items grouped by their main trait. A blank is exactly zero.";
        body += &section(
            "Which item measures which trait",
            explanation,
            &format!("<div class=\"wide\">{}</div>\n", heat_map(parameters)),
        );
        body += &self.traits()?;
        body += &groups::population_sections(fit);
        if let Some(diagnostics) = &diagnostics {
            body += &self.overall_fit(diagnostics)?;
        }
        body += &self.parameters(
            diagnostics
                .as_ref()
                .map(Diagnostics::item_fit)
                .transpose()?,
        );
        body += &self.search();
        body += &self.curves()?;
        Ok(format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{}</style>\n</head>\n<body>\n{body}</body>\n</html>\n",
            include_str!("style.css")
        ))
    }

    fn name(&self, item: usize) -> String {
        escape(self.fit.parameters().items()[item].name())
    }

    fn trait_names(&self) -> Vec<String> {
        self.fit
            .parameters()
            .trait_names()
            .iter()
            .map(|name| escape(name))
            .collect()
    }

    fn traits(&self) -> Result<String> {
        let names = self.trait_names();
        let (correlation, clusters) = (self.fit.correlation(), self.fit.clusters());
        let reliability = self
            .responses
            .map(|responses| self.fit.score(responses))
            .transpose()?
            .map(|scores| scores.reliability());
        let row = |k: usize| {
            let members = clusters
                .iter()
                .filter(|&&cluster| cluster == Some(k))
                .count();
            let reliability = reliability
                .as_ref()
                .map(|all| all[k].map_or(String::new(), |value| format!("{value:.2}")));
            let correlations = (0..correlation.ncols()).map(|l| {
                if l <= k {
                    format!("{:.2}", correlation[(k, l)])
                } else {
                    String::new()
                }
            });
            [names[k].clone(), members.to_string()]
                .into_iter()
                .chain(reliability)
                .chain(correlations)
                .collect()
        };
        let headings = ["Trait", "Main items"]
            .into_iter()
            .chain(self.responses.map(|_| "Reliability"))
            .map(str::to_owned);
        let content = table(
            headings.chain(names.clone()),
            (0..correlation.ncols()).map(row),
        );
        Ok(section(
            "Traits",
            "Their correlations. Reliability is the empirical reliability of the EAP scores.",
            &content,
        ))
    }

    fn overall_fit(&self, diagnostics: &Diagnostics) -> Result<String> {
        let test = available(diagnostics.test())?;
        let gaps = if matches!(test, Ok(None)) {
            diagnostics.selective_gaps()?
        } else {
            None
        };
        let test = test.map(|test| match test {
            None => match gaps {
                Some(note) => {
                    format!(
                        "<p>The overall test is not available. {}</p>\n",
                        escape(&note.to_string())
                    )
                }
                None => "<p>The model leaves no degrees of freedom to test.</p>\n".to_owned(),
            },
            Some(test) => {
                let values = [test.p_value, test.rmsea, test.srmsr, test.cfi, test.tli]
                    .map(|value| format!("{value:.3}"));
                table(
                    [test.name, "df", "p", "RMSEA", "SRMSR", "CFI", "TLI"],
                    [[format!("{:.1}", test.statistic), test.df.to_string()]
                        .into_iter()
                        .chain(values)
                        .collect()],
                )
            }
        });
        let pairs = available(diagnostics.residual_correlations())?.map(|residuals| {
            let row = |(first, second, residual)| {
                vec![
                    format!("{} and {}", self.name(first), self.name(second)),
                    format!("{residual:.3}"),
                ]
            };
            let overall = residuals.srmsr().map(|srmsr| {
                vec![
                    "Root mean square of all pairs".to_owned(),
                    format!("{srmsr:.3}"),
                ]
            });
            table(
                ["Largest residual correlations", "Residual"],
                residuals
                    .largest()
                    .into_iter()
                    .take(8)
                    .map(row)
                    .chain(overall),
            )
        });
        let explanation = "RMSEA and SRMSR below about 0.05, and CFI and TLI above 0.95, are usually called a close fit.";
        Ok(section(
            "Fit",
            explanation,
            &[test, pairs]
                .map(|part| part.unwrap_or_else(|reason| reason))
                .join("<br>\n"),
        ))
    }

    fn parameters(&self, item_fit: Option<Vec<Option<ItemFit>>>) -> String {
        let parameters = self.fit.parameters();
        let (communalities, discriminations) =
            (parameters.communalities(), parameters.discriminations());
        let thresholds = parameters
            .intercepts()
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(0);
        // With many traits, a column for each would be nearly all blank and far too wide.
        let listed = parameters.n_traits() > 8;
        let names = self.trait_names();
        let remarks: Vec<String> = (0..parameters.n_items())
            .map(|item| escape(parameters.remarks(item).trim()))
            .collect();
        let has_remarks = remarks.iter().any(|remark| !remark.is_empty());
        let row = |item: usize| {
            let slopes = parameters
                .loadings()
                .row(item)
                .into_iter()
                .map(|&a| {
                    if a == 0.0 {
                        String::new()
                    } else {
                        format!("{a:.2}")
                    }
                })
                .collect::<Vec<_>>();
            let list = || {
                names
                    .iter()
                    .zip(&slopes)
                    .filter(|(_, a)| !a.is_empty())
                    .map(|(name, a)| format!("{name}: {a}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let mut cells = vec![self.name(item)];
            cells.extend(if listed { vec![list()] } else { slopes.clone() });
            let labels = parameters.items()[item].threshold_labels();
            let intercept = |m: usize| {
                parameters.intercepts()[item]
                    .get(m)
                    .map_or(String::new(), |b| {
                        format!("<span title=\"{}\">{b:.2}</span>", labels[m])
                    })
            };
            cells.extend((0..thresholds).map(intercept));
            cells.extend(has_remarks.then(|| remarks[item].clone()));
            cells.extend(
                [discriminations[item], communalities[item]].map(|value| format!("{value:.2}")),
            );
            cells.extend(item_fit.iter().flat_map(|all| {
                all[item].map_or([String::new(), String::new()], |fit| {
                    [fit.rmsd, fit.p_value].map(|value| format!("{value:.3}"))
                })
            }));
            cells
        };
        let mut headings = vec!["Item".to_owned()];
        headings.extend(if listed {
            vec!["Slopes".to_owned()]
        } else {
            names.iter().map(|name| format!("a ({name})")).collect()
        });
        headings.extend((1..=thresholds).map(|m| format!("d{m}")));
        headings.extend(has_remarks.then(|| "Model".to_owned()));
        headings.extend(
            ["MDISC", "h²"]
                .into_iter()
                .chain(item_fit.iter().flat_map(|_| ["RMSD", "p"]))
                .map(str::to_owned),
        );
        let explanation = "Slopes (a) and intercepts (d) on the logit scale, multidimensional discrimination and communality. \
                           RMSD and p compare an item's answers with its curve.";
        section(
            "Parameters",
            explanation,
            &table(headings, parameters.grouped_items().into_iter().map(row)),
        )
    }

    fn trait_counts_section(counts: &TraitCounts) -> String {
        let (headings, rows) = counts.cells();
        let mut content = table(headings, rows.into_iter().map(Vec::from));
        let tree = counts.tree();
        if !tree.is_empty() {
            content += "<h3>How the narrow traits group into the broad ones</h3>\n";
        }
        for (depth, line) in tree {
            content += &format!(
                "<div style=\"margin-left: {}em\">{}</div>\n",
                2 * depth,
                escape(&line)
            );
        }
        let explanation = if counts.rows.iter().any(|row| row.clarity.is_some()) {
            "The clearest level is best. The rest are second opinions: parallel analysis keeps the eigenvalues \
             above chance, and both it and BIC find more traits the more persons there are."
        } else {
            "Parallel analysis keeps the eigenvalues above chance. A lower criterion is better."
        };
        section("How many traits", explanation, &content)
    }

    fn search(&self) -> String {
        let mut content = self
            .trait_counts
            .map(Self::trait_counts_section)
            .unwrap_or_default();
        if let Some(pictures) = penalty_path(self.fit).zip(criterion_curve(self.fit)) {
            let strength = match self.fit.penalty() {
                Some(penalty) => format!("The penalty is {}.", escape(penalty)),
                None => "The strength is the price of a cross-loading.".to_owned(),
            };
            let explanation = format!(
                "Denser solutions lie to the left, and sparser ones to the right. The dashed line marks the best on the path. {strength}"
            );
            content += &section(
                "Sparser and denser solutions",
                &explanation,
                &plots(<[String; 2]>::from(pictures)),
            );
        }
        content
    }

    fn curves(&self) -> Result<String> {
        let parameters = self.fit.parameters();
        let shown: Vec<usize> = parameters
            .grouped_items()
            .into_iter()
            .take(MOST_CURVES)
            .collect();
        let mut content = plots([information_curves(parameters)]);
        let which = if shown.len() < parameters.n_items() {
            format!("the first {MOST_CURVES} items")
        } else {
            "each item".to_owned()
        };
        let kinds: [(_, fn(&_, _) -> _, _); 2] = [
            ("Characteristic curves", item_curves, shown.len() <= 40),
            ("Information curves", item_information_curve, false),
        ];
        for (title, draw, open) in kinds {
            let pictures = plots(
                shown
                    .iter()
                    .map(|&item| draw(parameters, item))
                    .collect::<Result<Vec<_>>>()?,
            );
            content += &format!(
                "<details{}><summary>{title} of {which}</summary>\n{pictures}</details>\n",
                if open { " open" } else { "" }
            );
        }
        Ok(section(
            "Curves",
            "Where on each trait the test is informative, and the probability of each answer.",
            &content,
        ))
    }
}
