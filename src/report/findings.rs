//! The statistics behind a report, each computed once.

use super::Report;
use crate::diagnostics::{Diagnostics, FitTest, ItemFit, Q3, Run, SumScoreFit};
use crate::estimation::{KeyComparison, StandardErrors};
use crate::scales::{Consistency, Scales, SumScore};
use crate::scoring::Scorer;
use crate::{Error, Responses, Result};

/// The exact fit test takes seconds past this many category shares and pairs of items, and its time
/// grows with their cube.
const MOST_EXACT_MOMENTS: usize = 1500;
/// Past this many items, their pairs are too many to read about.
const MOST_PAIRED_ITEMS: usize = 1000;
/// Past this many parameters, standard errors take far longer than all the rest.
const MOST_PARAMETERS: usize = 2500;

/// A statistic, or why there is none.
pub(super) type Available<T> = std::result::Result<T, String>;

/// Turns a refusal of something too large or too degenerate into its explanation.
fn available<T>(result: Result<T>) -> Result<Available<T>> {
    match result {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        result => Ok(result.map_err(|error| error.to_string())),
    }
}

#[derive(Debug)]
pub(super) struct Findings {
    pub comparison: Option<KeyComparison>,
    pub scales: Scales,
    /// Of each scale.
    pub omegas: Vec<Option<f64>>,
    /// It is empty for a scale that is too long, or that nobody answered in full.
    pub conversions: Vec<Vec<SumScore>>,
    /// The scales that nobody answered in full, as in booklets.
    pub unanswered: Vec<String>,
    pub observed: Option<Observed>,
}

/// All that needs the responses.
#[derive(Debug)]
pub(super) struct Observed {
    pub errors: Available<StandardErrors>,
    /// Of each scale.
    pub consistency: Vec<Consistency>,
    /// Of each trait's EAP scores.
    pub reliability: Vec<Option<f64>>,
    pub test: Available<FitTest>,
    pub q3: Available<Q3>,
    pub item_fit: Vec<Option<ItemFit>>,
    pub s_x2: Vec<Option<SumScoreFit>>,
    pub person_fit: Vec<Option<f64>>,
    pub runs: Vec<Option<Run>>,
}

impl Findings {
    pub fn new(report: &Report) -> Result<Self> {
        let mut scales = Scales::of(report.fit);
        scales.monitor = report.monitor.clone();
        let mut omegas = Vec::new();
        let mut conversions = Vec::new();
        let mut unanswered = Vec::new();
        let sums = report
            .responses
            .map(|responses| scales.sum_scores(responses))
            .transpose()?;
        for (done, scale) in scales.iter().enumerate() {
            report
                .monitor
                .report("sum scores", done, Some(scales.iter().len()))?;
            omegas.push(scale.omega());
            if sums
                .as_ref()
                .is_some_and(|sums| sums[done].iter().all(Option::is_none))
            {
                unanswered.push(scale.name().to_owned());
                conversions.push(Vec::new());
            } else {
                conversions.push(scale.conversion().unwrap_or_default());
            }
        }
        let observed = report
            .responses
            .map(|responses| Observed::new(report, responses, &scales));
        Ok(Self {
            comparison: report.fit.key_comparison(),
            observed: observed.transpose()?,
            scales,
            omegas,
            conversions,
            unanswered,
        })
    }
}

impl Observed {
    fn new(report: &Report, responses: &Responses, scales: &Scales) -> Result<Self> {
        let fit = report.fit;
        let mut diagnostics = Diagnostics::new(fit, responses)?;
        diagnostics.monitor = report.monitor.clone();
        let mut scorer = Scorer::new(fit.parameters());
        scorer.monitor = report.monitor.clone();
        let has_few_pairs = fit.n_original_items() <= MOST_PAIRED_ITEMS;
        let too_many =
            |most: usize, what: &str| format!("a report goes up to {most} {what} for this");
        Ok(Self {
            errors: match fit.n_parameters() {
                ..=MOST_PARAMETERS => {
                    available(StandardErrors::new(fit, responses, &report.monitor))?
                }
                _ => Err(too_many(MOST_PARAMETERS, "parameters")),
            },
            consistency: scales.consistency(responses)?,
            reliability: scorer.score(responses)?.reliability(),
            test: if has_few_pairs {
                test(report, &diagnostics)?
            } else {
                Err(too_many(MOST_PAIRED_ITEMS, "items"))
            },
            q3: if has_few_pairs {
                available(diagnostics.q3())?
            } else {
                Err(too_many(MOST_PAIRED_ITEMS, "items"))
            },
            item_fit: diagnostics.item_fit()?,
            s_x2: diagnostics.s_x2()?,
            person_fit: diagnostics.person_fit()?,
            runs: diagnostics.longest_runs()?,
        })
    }
}

fn test(report: &Report, diagnostics: &Diagnostics) -> Result<Available<FitTest>> {
    let items = report.fit.n_original_items();
    let shares: usize = report.fit.intercepts()[..items].iter().map(Vec::len).sum();
    let test = if shares + items * (items - 1) / 2 <= MOST_EXACT_MOMENTS {
        diagnostics.test()
    } else {
        diagnostics.approximate_test()
    };
    let reason = match available(test)? {
        Ok(Some(test)) => return Ok(Ok(test)),
        Ok(None) => match diagnostics.selective_gaps()? {
            Some(note) => format!(
                "the gaps are selective. {}",
                note.to_string().trim_end_matches('.')
            ),
            None => "the model leaves no degrees of freedom to test".to_owned(),
        },
        Err(reason) => reason,
    };
    Ok(Err(reason))
}
