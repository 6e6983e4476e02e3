//! A pass on one even lattice for everyone, for one trait or for a bifactor model.
//!
//! Each answer's probability is tabulated once a pass, whatever its model. A posterior is then a
//! product of rows, with no exponential and no centring, and all that a fit needs follows from the
//! expected counts at the nodes, as in Bock and Aitkin's EM. The lattice is laid afresh for each
//! pass, as finely as the items need. Where none would do, the pass is left to the adaptive points.

mod clusters;
mod fixed;
mod joined;
mod layout;
mod sums;

use std::ops::Range;

use self::clusters::Patterns;
pub(crate) use self::fixed::FixedGrid;
use self::layout::Layout;
use super::{Points, Sums};
use crate::kernel::lattice::{ONES, add_rows, multiply_rows, total};
use crate::kernel::{Lanes, fold_blocks};
use crate::models::Tiers;
use crate::{Parameters, Responses};

/// The distance between nodes at each level, in SDs of the narrowest posterior. For a normal one
/// the errors are 3e-4, 7e-7 and 5e-11.
const SPACINGS: [f64; 3] = [1.5, 1.15, 0.9];
/// A likelihood this small is too near the floor of the products.
const LEAST_LIKELIHOOD: f64 = 1e-200;
/// A posterior with more than this share on the outermost nodes does not fit on the lattice.
const MOST_AT_EDGE: f64 = 1e-4;
/// A block has enough persons to fill each of its counts this many times, and at least 500, so that
/// many answer a cluster alike.
const FILLINGS: usize = 32;
const SMALLEST_BLOCK: usize = 500;
/// The patterns of this many persons are kept at a time.
const PERSONS_AT_ONCE: usize = 1000;

/// Says that a lattice may stand in for some points.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    spacing: f64,
    /// They have one general trait. Without them there is only one trait.
    tiers: Option<Tiers>,
}

impl Points {
    /// These points, with the lattice of this level wherever there is one.
    pub(super) fn or_lattice(self, level: usize, tiers: Option<&Tiers>) -> Self {
        let general = tiers.map_or(self.traits, |tiers| tiers.general.len());
        let recipe = |&spacing: &f64| Recipe {
            spacing,
            tiers: tiers.cloned(),
        };
        Self {
            lattice: SPACINGS.get(level).filter(|_| general == 1).map(recipe),
            ..self
        }
    }
}

/// The probabilities at the nodes, for one set of parameters.
#[derive(Debug)]
pub(crate) struct Lattice<'a> {
    parameters: &'a Parameters,
    responses: &'a Responses,
    layout: Layout,
    /// A row for each cell, and for each sheet one with each group's prior.
    table: Vec<Lanes<f64>>,
}

/// The log-likelihood, and the expected counts in the table's layout if they are wanted.
type Totals = (f64, Vec<Lanes<f64>>);

impl<'a> Lattice<'a> {
    /// There is none if the points have none, or if it would be slower than they are.
    pub fn new(
        points: &Points,
        parameters: &'a Parameters,
        responses: &'a Responses,
    ) -> Option<Self> {
        let layout = Layout::new(points.lattice.as_ref()?, parameters, responses)?;
        Some(Self {
            table: layout.tabulate(parameters),
            parameters,
            responses,
            layout,
        })
    }

    /// It is `None` if somebody's posterior does not fit on the lattice.
    pub fn log_likelihood(&self) -> Option<f64> {
        Some(self.pass(0)?.0)
    }

    /// As [`Pass::gradients`](super::Pass::gradients), with the cells' moments.
    pub fn gradients(&self, wanted: &[Vec<usize>]) -> Option<Sums> {
        let (log_likelihood, counts) = self.pass(self.table.len())?;
        Some(sums::of(
            &self.layout,
            self.parameters,
            &counts,
            wanted,
            log_likelihood,
        ))
    }

    fn pass(&self, n_counts: usize) -> Option<Totals> {
        let responses = self.responses;
        let merge = |first: Option<Totals>, second: Option<Totals>| {
            let ((log_likelihood, mut counts), second) = (first?, second?);
            add_rows(&mut counts, &[0], 1.0, &second.1);
            Some((log_likelihood + second.0, counts))
        };
        let filled = FILLINGS * responses.catalogue.n_cells() * responses.n_persons()
            / responses.n_answers().max(1);
        let block = |persons: Range<usize>, _: &mut [()]| self.block(persons, n_counts);
        fold_blocks(
            responses.n_persons(),
            filled.max(SMALLEST_BLOCK),
            &mut [],
            &block,
            &merge,
        )
    }

    fn block(&self, persons: Range<usize>, n_counts: usize) -> Option<Totals> {
        let sheets = &self.layout.sheets;
        let mut rows = vec![Vec::new(); sheets.len()];
        let mut patterns = Patterns::new(&self.table, sheets[0].vectors);
        let mut own_patterns = Vec::new();
        let mut posterior = vec![ONES; sheets[0].vectors];
        let mut counts = vec![Lanes::default(); n_counts];
        let mut log_likelihood = 0.0;
        for person in persons {
            self.find_rows(person, &mut rows);
            posterior.fill(ONES);
            multiply_rows(&self.table, &rows[0], &mut posterior);
            if sheets.len() > 1 {
                let specific = rows.iter().zip(sheets).skip(1);
                own_patterns.clear();
                own_patterns
                    .extend(specific.map(|(rows, sheet)| patterns.find(rows, sheet.vectors)));
                multiply_rows(&patterns.probabilities, &own_patterns, &mut posterior);
            }
            let weight = self.responses.effective_weights()[person];
            let likelihood = likelihood(&posterior)?;
            log_likelihood += weight * likelihood.ln();
            if n_counts > 0 {
                add_rows(&mut counts, &rows[0], weight / likelihood, &posterior);
                add_rows(
                    &mut patterns.counts,
                    &own_patterns,
                    weight / likelihood,
                    &posterior,
                );
            }
            if (person + 1) % PERSONS_AT_ONCE == 0 {
                patterns.settle(&mut counts);
            }
        }
        patterns.settle(&mut counts);
        Some((log_likelihood, counts))
    }

    /// For each sheet, where the rows of a person's prior and answers begin.
    fn find_rows(&self, person: usize, rows: &mut [Vec<usize>]) {
        let group = self.responses.background(person).group;
        for (rows, sheet) in rows.iter_mut().zip(&self.layout.sheets) {
            rows.clear();
            rows.push(sheet.prior_start(group));
        }
        for &cell in self.responses.row(person) {
            let (sheet, start) = self.layout.cells[cell as usize];
            rows[sheet].push(start);
        }
    }
}

/// The sum of a posterior's parts, if it fits on the lattice.
fn likelihood(posterior: &[Lanes<f64>]) -> Option<f64> {
    let likelihood = total(posterior);
    let at_edge = posterior.first()?.0.first()? + posterior.last()?.0.last()?;
    (likelihood > LEAST_LIKELIHOOD && at_edge < MOST_AT_EDGE * likelihood).then_some(likelihood)
}
