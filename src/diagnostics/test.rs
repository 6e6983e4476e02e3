//! The M2 and C2 tests, on each item's category shares and each pair's covariance.

use std::fmt;

use nalgebra::DMatrix;

use super::curves::{Curves, WithSlopes};
use super::pairs::Observed;
use super::{Diagnostics, design_effect, moment_covariance, upper_tail};
use crate::engine::Slot;
use crate::error::check_limit;
use crate::kernel::linalg::LargeFactor;
use crate::{Error, Fit, Parameters, Result, limits};

/// The overall test of fit, and the indices that come from it. It prints on one line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FitTest {
    /// `"M2"` if all items are binary, and else `"C2"`.
    pub name: &'static str,
    /// The statistic, which is chi-squared if the model is true. Under sampling weights it is
    /// shifted and scaled to be so.
    pub statistic: f64,
    /// Its degrees of freedom. A pair of items that fewer than ten persons answered adds none.
    pub df: usize,
    /// The chance of a statistic this large under the model.
    pub p_value: f64,
    /// sqrt(max(statistic - df, 0) / (df (n - 1))), with n the mean number of persons behind a
    /// pair.
    pub rmsea: f64,
    /// The root mean square of the residual correlations.
    pub srmsr: f64,
    /// The comparative fit index, against independent items.
    pub cfi: f64,
    /// The Tucker-Lewis index, against independent items.
    pub tli: f64,
}

impl fmt::Display for FitTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            statistic,
            df,
            p_value,
            rmsea,
            srmsr,
            cfi,
            tli,
        } = self;
        write!(
            f,
            "{name} {statistic:.1} on {df} df, p {p_value:.3}; RMSEA {rmsea:.3}, SRMSR {srmsr:.3}, CFI {cfi:.3}, TLI {tli:.3}"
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

pub(super) fn run(diagnostics: &Diagnostics) -> Result<Option<FitTest>> {
    let (fit, responses) = (&*diagnostics.fit, &*diagnostics.responses);
    let (parameters, counts) = (fit.parameters(), responses.counts());
    let curves = Curves::new(parameters);
    let observed = Observed::new(diagnostics, &curves)?;
    if observed.selection.note.is_some() {
        return Ok(None);
    }

    let mut rows: Vec<(Moment, f64)> = Vec::new();
    for (item, curve) in curves.items.iter().enumerate() {
        let counts = &counts[parameters.catalogue.cells(item)];
        let total: f64 = counts.iter().sum();
        let residual = |category: usize| {
            (
                Moment::Share { item, category },
                counts[category] / total - curve.shares[category].value,
            )
        };
        rows.extend((1..counts.len()).filter(|_| total > 0.0).map(residual));
    }
    let shares = rows.len();
    check_limit(
        "category shares and pairs of items for the fit test",
        shares + observed.seen().count(),
        limits::MATRIX_ROWS,
    )?;
    rows.extend(observed.seen().map(|((high, low), sums)| {
        (
            Moment::Product(high, low),
            sums.mean_product() - curves.covariance(high, low),
        )
    }));
    let (moments, residuals): (Vec<Moment>, Vec<f64>) = rows.into_iter().unzip();
    let (df, pairs) = (
        moments.len().saturating_sub(fit.n_parameters()),
        (moments.len() - shares) as f64,
    );
    if df == 0 || pairs == 0.0 {
        return Ok(None);
    }

    let mut residuals = DMatrix::from_vec(moments.len(), 1, residuals);
    if responses.has_sampling_weights() {
        residuals
            .extend(design_effect::null_residuals(diagnostics, &moments, &curves)?.column_iter());
    }
    let covariance = moment_covariance::of(diagnostics, &moments, &curves)?;
    let statistic = match unexplained(covariance, jacobian(fit, &moments, &curves), residuals)?[..]
    {
        [statistic] => statistic,
        ref all => design_effect::adjusted(all[0], &all[1..], df),
    };

    // Independent items leave each pair's n r^2, with one degree of freedom.
    let baseline: f64 = observed
        .seen()
        .map(|(_, sums)| sums.count() * sums.correlation().unwrap_or(0.0).powi(2))
        .sum();
    let persons = observed.seen().map(|(_, sums)| sums.count()).sum::<f64>() / pairs;
    let (excess, ratio) = ((statistic - df as f64).max(0.0), baseline / pairs);
    Ok(Some(FitTest {
        name: if parameters.catalogue.n_cells() == 2 * parameters.n_items() {
            "M2"
        } else {
            "C2"
        },
        statistic,
        df,
        p_value: upper_tail(statistic, df),
        rmsea: (excess / (df as f64 * (persons - 1.0))).sqrt(),
        srmsr: observed.residuals(&curves).srmsr().unwrap_or(0.0),
        cfi: 1.0 - excess / (baseline - pairs).max(excess).max(1e-12),
        tli: if ratio == 1.0 {
            1.0
        } else {
            (ratio - statistic / df as f64) / (ratio - 1.0)
        },
    }))
}

/// Each moment's derivative in each estimated parameter.
fn jacobian(fit: &Fit, moments: &[Moment], curves: &Curves) -> DMatrix<f64> {
    let parameters = fit.parameters();
    let free = fit.table.free(fit.table.slots(parameters));
    let with_traits = &parameters.loadings * &parameters.covariance;
    let mut jacobian = DMatrix::zeros(moments.len(), free.slots.len());
    for (row, &moment) in moments.iter().enumerate() {
        let slopes = Slopes::new(moment, curves);
        for (column, &parameter) in free.slots.iter().enumerate() {
            jacobian[(row, column)] = slopes.derivative(parameter, parameters, &with_traits);
        }
    }
    free.pull_back(jacobian)
}

/// For each column of residuals, its whitened square after the parameters have taken all they can.
fn unexplained(
    covariance: DMatrix<f64>,
    mut jacobian: DMatrix<f64>,
    mut residuals: DMatrix<f64>,
) -> Result<Vec<f64>> {
    /// Lets a parameter that no moment determines take nothing.
    const RIDGE: f64 = 1e-9;
    let singular =
        |_| Error::parameters("the items are too close to deterministic for the fit test");
    let factor = LargeFactor::new(covariance).map_err(singular)?;
    factor.forward(&mut residuals);
    let mut taken = DMatrix::zeros(0, residuals.ncols());
    if jacobian.ncols() > 0 {
        factor.forward(&mut jacobian);
        let transposed = jacobian.transpose();
        let mut products = &transposed * jacobian;
        products.set_diagonal(&products.map_diagonal(|value| value * (1.0 + RIDGE) + RIDGE));
        taken = transposed * &residuals;
        LargeFactor::new(products)
            .map_err(singular)?
            .forward(&mut taken);
    }
    let left = |column: usize| {
        (residuals.column(column).norm_squared() - taken.column(column).norm_squared()).max(0.0)
    };
    Ok((0..residuals.ncols()).map(left).collect())
}

/// A moment's derivatives in the distribution of its one or two etas, and in their intercepts.
struct Slopes {
    items: Vec<(usize, WithSlopes<f64>)>,
    in_covariance: f64,
}

impl Slopes {
    fn new(moment: Moment, curves: &Curves) -> Self {
        match moment {
            Moment::Share { item, category } => Self {
                items: vec![(item, curves.items[item].shares[category].clone())],
                in_covariance: 0.0,
            },
            Moment::Product(high, low) => {
                let (expected, score) = (curves.expectation(high, low), |item: usize| {
                    &curves.items[item].score
                });
                let of = |own: usize, other: usize| {
                    (
                        own,
                        score(own).map(|series| expected(series, &score(other).value)),
                    )
                };
                Self {
                    items: vec![of(high, low), of(low, high)],
                    in_covariance: expected(&score(high).in_mean, &score(low).in_mean),
                }
            }
        }
    }

    fn derivative(&self, parameter: Slot, of: &Parameters, with_traits: &DMatrix<f64>) -> f64 {
        let a = &of.loadings;
        let part = |(at, (own, slopes)): (usize, &(usize, WithSlopes<f64>))| {
            let (own, other) = (*own, self.items[self.items.len() - 1 - at].0);
            match parameter {
                Slot::Loading { item, k } if item == own => {
                    slopes.in_mean * of.mean[k]
                        + 2.0 * slopes.in_variance * with_traits[(own, k)]
                        + self.in_covariance * with_traits[(other, k)]
                }
                Slot::Constant { item, m } if item == own => slopes.in_constants[m],
                Slot::Mean { k } => slopes.in_mean * a[(own, k)],
                Slot::Covariance { k, l } => {
                    (2.0 * slopes.in_variance * a[(own, l)] + self.in_covariance * a[(other, l)])
                        * a[(own, k)]
                        * if k == l { 0.5 } else { 1.0 }
                }
                _ => 0.0,
            }
        };
        self.items.iter().enumerate().map(part).sum()
    }
}
