//! The ladder of invariance: fits in which the groups share more and more.

use crate::diagnostics::{Diagnostics, FitTest, upper_tail};
use crate::engine::{Invariance, Problem, Purpose, Settings};
use crate::estimation::calls::{under_invariance, unpenalised};
use crate::estimation::options::{self, Options};
use crate::{Error, Fit, Responses, Result};

/// Fits under each invariance, and the tests between them. It prints as two tables.
///
/// With a thousand persons the likelihood ratio rejects almost any constraint. The usual second
/// opinion accepts one while CFI falls by at most 0.01 and RMSEA rises by at most 0.015.
///
/// ```
/// use sparse_mirt::{Estimator, data::Fact, models::Mgrm, simulate::Design};
///
/// let halves = Fact::new("half", (0..1000).map(|person| person % 2));
/// let responses = Design::block(1000, 1).simulate(1)?.responses.with_fact(halves)?;
/// let table = Estimator::new(Mgrm, 1).groups("half").compare_groups(&responses)?;
/// println!("{table}");
/// assert!(table.tests.iter().all(|test| test.p_value.unwrap() > 0.01));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InvarianceTable {
    /// Configural, metric and scalar, and then the partial invariance if one was asked for.
    pub rows: Vec<InvarianceRow>,
    /// Metric against configural, and scalar against metric. With a partial invariance, also that
    /// against configural, and scalar against it.
    pub tests: Vec<NestedTest>,
}

/// One fit of an [`InvarianceTable`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InvarianceRow {
    /// What the groups share.
    pub invariance: Invariance,
    /// The estimates.
    pub fit: Fit,
    /// Its overall test and fit indices, where [those can be had](Diagnostics::test).
    pub test: Option<FitTest>,
}

/// One row of an [`InvarianceTable`] against a wider one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NestedTest {
    /// The row with more constraints.
    pub narrow: usize,
    /// The row with fewer.
    pub wide: usize,
    /// Twice the loss in log-likelihood. Sampling weights count through the groups' effective sizes.
    pub statistic: f64,
    /// The number of further constraints.
    pub df: usize,
    /// The chance of such a loss if they hold. There is none if the two models are the same.
    pub p_value: Option<f64>,
    /// The narrow row's CFI less the wide one's.
    pub cfi_change: Option<f64>,
    /// The same for RMSEA.
    pub rmsea_change: Option<f64>,
    /// The same for SRMSR.
    pub srmsr_change: Option<f64>,
}

impl NestedTest {
    fn new(rows: &[InvarianceRow], narrow: usize, wide: usize) -> Self {
        let (own, other) = (&rows[narrow], &rows[wide]);
        let statistic = 2.0 * (other.fit.log_likelihood() - own.fit.log_likelihood()).max(0.0);
        let df = other
            .fit
            .n_parameters()
            .saturating_sub(own.fit.n_parameters());
        let change = |index: fn(FitTest) -> f64| Some(index(own.test?) - index(other.test?));
        Self {
            narrow,
            wide,
            statistic,
            df,
            p_value: (df > 0).then(|| upper_tail(statistic, df)),
            cfi_change: change(|test| test.cfi),
            rmsea_change: change(|test| test.rmsea),
            srmsr_change: change(|test| test.srmsr),
        }
    }
}

pub(super) fn compare(settings: &Settings, responses: &Responses) -> Result<InvarianceTable> {
    const CONFIGURAL: usize = 0;
    const METRIC: usize = 1;
    const SCALAR: usize = 2;
    const PARTIAL: usize = 3;
    let mut reads = vec![Options::Starts, Options::Structure, Options::Population];
    let mut ladder = vec![
        Invariance::Configural,
        Invariance::Metric,
        Invariance::Scalar,
    ];
    let mut pairs = vec![(METRIC, CONFIGURAL), (SCALAR, METRIC)];
    if let Some(partial @ Invariance::Partial(_)) = &settings.invariance {
        reads.push(Options::Invariance);
        ladder.push(partial.clone());
        pairs.extend([(PARTIAL, CONFIGURAL), (SCALAR, PARTIAL)]);
    }
    options::check(settings, "compare_groups", &reads)?;
    let problem = Problem::new(settings, responses, Purpose::Unpenalised)?;
    let equal = unpenalised(&problem)?;
    let row = |invariance: Invariance| {
        let fit = under_invariance(&problem, equal.clone(), &invariance)?;
        let test = overall_test(&fit, responses, settings)?;
        Ok(InvarianceRow {
            invariance,
            fit,
            test,
        })
    };
    let rows = ladder.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    let tests = pairs
        .into_iter()
        .map(|(narrow, wide)| NestedTest::new(&rows, narrow, wide));
    Ok(InvarianceTable {
        tests: tests.collect(),
        rows,
    })
}

/// Too many items, or too extreme ones, leave only the likelihood ratios.
fn overall_test(fit: &Fit, responses: &Responses, settings: &Settings) -> Result<Option<FitTest>> {
    let mut diagnostics = Diagnostics::new(fit, responses)?;
    diagnostics.monitor = settings.monitor.clone();
    match diagnostics.test() {
        Err(Error::TooLarge { .. } | Error::InvalidParameters { .. }) => Ok(None),
        test => test,
    }
}
