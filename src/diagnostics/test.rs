//! The M2 and C2 tests, on each item's category shares and each pair's covariance.

use std::fmt;

use super::curves::Curves;
use super::noncentral::noncentrality;
use super::pairs::Observed;
use super::strata::Stratum;
use super::whitened::Whitened;
use super::{Diagnostics, approximate, design_effect, upper_tail};
use crate::engine::Free;
use crate::error::check_limit;
use crate::{Fit, Result, limits};

/// The overall test of fit, and the indices that come from it. It prints on one line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FitTest {
    /// `"M2"` if all items are binary, and else `"C2"`, or `"approximate C2"`.
    pub name: &'static str,
    /// The statistic, which is chi-squared if the model is true. Under sampling weights it is
    /// shifted and scaled to be so.
    pub statistic: f64,
    /// Its degrees of freedom. A pair of items that fewer than ten persons answered adds none.
    pub df: usize,
    /// The chance of a statistic this large under the model.
    pub p_value: f64,
    /// sqrt(max(statistic - df, 0) / (df (n - 1))), with n the mean number of persons behind a
    /// pair in one group.
    pub rmsea: f64,
    /// The ends of its 90% confidence interval.
    pub rmsea_interval: (f64, f64),
    /// The root mean square of the residual correlations.
    pub srmsr: f64,
    /// The comparative fit index, against independent items.
    pub cfi: f64,
    /// The Tucker-Lewis index, against independent items.
    pub tli: f64,
}

const APPROXIMATE: &str = "approximate C2";

impl FitTest {
    /// Whether it comes from [`Diagnostics::approximate_test`].
    pub fn is_approximate(&self) -> bool {
        self.name == APPROXIMATE
    }
}

impl fmt::Display for FitTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            statistic,
            df,
            p_value,
            rmsea,
            rmsea_interval: (low, high),
            srmsr,
            cfi,
            tli,
        } = self;
        write!(
            f,
            "{name} {statistic:.1} on {df} df, p {p_value:.3}; RMSEA {rmsea:.3} (90% CI {low:.3} to {high:.3}), SRMSR {srmsr:.3}, CFI {cfi:.3}, TLI {tli:.3}"
        )
    }
}

/// One of the statistics that are compared with the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Share {
        item: usize,
        category: usize,
    },
    /// The product of two items' centred scores.
    Product(usize, usize),
}

impl Moment {
    /// Its value for a person who chose these categories, if they answered its items.
    pub fn observed(self, categories: &[Option<usize>], curves: &Curves) -> Option<f64> {
        let centred = |item: usize| Some(categories[item]? as f64 - curves.items[item].mean);
        match self {
            Self::Share { item, category } => Some(f64::from(categories[item]? == category)),
            Self::Product(high, low) => Some(centred(high)? * centred(low)?),
        }
    }
}

/// What the strata add up to.
#[derive(Default)]
struct Totals {
    moments: usize,
    pairs: usize,
    /// The persons behind all the pairs, and the statistic of independent items.
    persons: f64,
    baseline: f64,
    /// The sum of the squared residual correlations, and their number.
    squares: f64,
    residuals: usize,
    whitened: Option<Whitened>,
}

/// The parameters that move the moments, and the degrees of freedom that they take.
fn free_parameters(fit: &Fit, strata: &[Stratum]) -> (Free, usize) {
    // The effects of covariates reach the moments only through each group's mean and covariance.
    let mut slots = fit.table.slots(fit.parameters());
    let all = fit.table.free(slots.clone()).count();
    slots.retain(|&slot| {
        strata
            .iter()
            .any(|stratum| stratum.own_slot(slot).is_some())
    });
    let free = fit.table.free(slots);
    let count = fit.n_parameters() + free.count() - all;
    (free, count)
}

pub(super) fn run_approximately(diagnostics: &Diagnostics) -> Result<Option<FitTest>> {
    let strata = diagnostics.strata();
    let mut totals = Totals::default();
    let mut statistic = 0.0;
    for stratum in &strata {
        let (curves, observed) = stratum.pairs()?;
        if observed.selection.note.is_some() {
            return Ok(None);
        }
        totals.add(
            &residuals(stratum, &curves, &observed).0,
            &curves,
            &observed,
        );
        statistic += approximate::statistic(stratum, &curves, &observed)?;
    }
    let df = totals
        .moments
        .saturating_sub(free_parameters(&diagnostics.fit, &strata).1);
    Ok((df > 0 && totals.pairs > 0).then(|| totals.test(APPROXIMATE, statistic, df)))
}

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Option<FitTest>> {
    let (parameters, strata) = (diagnostics.fit.parameters(), diagnostics.strata());
    let (free, n_parameters) = free_parameters(&diagnostics.fit, &strata);

    let mut totals = Totals::default();
    for stratum in &strata {
        let (curves, observed) = stratum.pairs()?;
        if observed.selection.note.is_some() {
            return Ok(None);
        }
        let (moments, residuals) = residuals(stratum, &curves, &observed);
        let what = "category shares and pairs of items for the fit test";
        check_limit(what, moments.len(), limits::MATRIX_ROWS)?;
        totals.add(&moments, &curves, &observed);
        if strata.len() == 1 && (totals.moments <= n_parameters || totals.pairs == 0) {
            return Ok(None);
        }
        let whitened = Whitened::new(stratum, &moments, &curves, residuals, &free)?;
        totals.whitened = Some(whitened.plus(totals.whitened));
    }
    let df = totals.moments.saturating_sub(n_parameters);
    let Some(whitened) = totals
        .whitened
        .take()
        .filter(|_| df > 0 && totals.pairs > 0)
    else {
        return Ok(None);
    };
    let statistic = match whitened.unexplained(&diagnostics.monitor)?[..] {
        [statistic] => statistic,
        ref all => design_effect::adjusted(all[0], &all[1..], df),
    };
    let is_binary = parameters.catalogue.n_cells() == 2 * parameters.n_items();
    Ok(Some(totals.test(
        if is_binary { "M2" } else { "C2" },
        statistic,
        df,
    )))
}

impl Totals {
    fn add(&mut self, moments: &[Moment], curves: &Curves, observed: &Observed) {
        self.moments += moments.len();
        for (_, sums) in observed.seen() {
            self.pairs += 1;
            self.persons += sums.count();
            // Independent items leave each pair's n r^2, with one degree of freedom.
            self.baseline += sums.count() * sums.correlation().unwrap_or(0.0).powi(2);
        }
        let (squares, residuals) = observed.squared_residuals(curves);
        self.squares += squares;
        self.residuals += residuals;
    }

    fn test(&self, name: &'static str, statistic: f64, df: usize) -> FitTest {
        let pairs = self.pairs as f64;
        let excess = (statistic - df as f64).max(0.0);
        let ratio = self.baseline / pairs;
        let rmsea = |excess: f64| (excess / (df as f64 * (self.persons / pairs - 1.0))).sqrt();
        FitTest {
            name,
            statistic,
            df,
            p_value: upper_tail(statistic, df),
            rmsea: rmsea(excess),
            rmsea_interval: [0.95, 0.05]
                .map(|chance| rmsea(noncentrality(statistic, df, chance)))
                .into(),
            srmsr: (self.squares / self.residuals.max(1) as f64).sqrt(),
            cfi: 1.0 - excess / (self.baseline - pairs).max(excess).max(1e-12),
            tli: if ratio == 1.0 {
                1.0
            } else {
                (ratio - statistic / df as f64) / (ratio - 1.0)
            },
        }
    }
}

/// The moments that a stratum's persons show, and how far each is from the model's.
fn residuals(stratum: &Stratum, curves: &Curves, observed: &Observed) -> (Vec<Moment>, Vec<f64>) {
    let counts = stratum.responses.counts();
    let mut rows: Vec<(Moment, f64)> = Vec::new();
    for (item, curve) in curves.items.iter().enumerate() {
        let counts = &counts[stratum.parameters.catalogue.cells(item)];
        let total: f64 = counts.iter().sum();
        let residual = |category: usize| {
            (
                Moment::Share { item, category },
                counts[category] / total - curve.shares[category].value,
            )
        };
        rows.extend((1..counts.len()).filter(|_| total > 0.0).map(residual));
    }
    rows.extend(observed.seen().map(|((high, low), sums)| {
        (
            Moment::Product(high, low),
            sums.mean_product() - curves.covariance(high, low),
        )
    }));
    rows.into_iter().unzip()
}
