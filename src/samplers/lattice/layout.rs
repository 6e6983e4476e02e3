//! Where a lattice's nodes lie, and the table of probabilities at them.

use super::Recipe;
use crate::kernel::lattice::RUN;
use crate::kernel::small::largest;
use crate::kernel::{Lanes, Real, exponentiate};
use crate::models::{Order, Terms};
use crate::{Parameters, Responses};

/// The nodes reach this many SDs to each side of every group's mean. A specific trait moves its
/// posteriors less, and needs less room.
const GENERAL_REACH: f64 = 6.0;
const SPECIFIC_REACH: f64 = 5.0;
/// A logit of slope a is as hard to integrate as a normal curve whose SD is this over a.
const WIDTH_OF_A_LOGIT: f64 = 1.3;
/// With more nodes on a sheet than this, adaptive points are faster.
const MOST_ON_A_LINE: usize = 160;
const MOST_ON_A_SHEET: usize = 2000;
/// No log-probability is tabulated below this, so that one product cannot become subnormal.
const LEAST_LOG: f64 = -80.0;

/// The general trait's nodes, or a row of those for each node of one specific trait.
#[derive(Debug)]
pub(super) struct Sheet {
    /// Each of its traits, with its value at every node. The last is the sheet's own.
    pub axes: Vec<(usize, Vec<f64>)>,
    /// The length of a row of the table, and where the first group's prior begins.
    pub vectors: usize,
    first_prior: usize,
    /// The distance between the nodes of its own trait.
    step: f64,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub sheets: Vec<Sheet>,
    /// Each cell's sheet, and where its row begins.
    pub cells: Vec<(usize, usize)>,
    size: usize,
}

impl Sheet {
    pub fn prior_start(&self, group: usize) -> usize {
        self.first_prior + group * self.vectors
    }

    pub fn eta(&self, parameters: &Parameters, item: usize) -> Vec<f64> {
        let part = |node: usize, (k, values): &(usize, Vec<f64>)| {
            parameters.loadings[(item, *k)] * values[node]
        };
        let at = |node: usize| self.axes.iter().map(|axis| part(node, axis)).sum();
        (0..self.vectors * f64::LANES).map(at).collect()
    }

    fn log_prior(&self, parameters: &Parameters, group: usize) -> impl Iterator<Item = f64> {
        let (k, values) = &self.axes[self.axes.len() - 1];
        let mean = parameters.mean_of(group)[*k];
        let variance = parameters.covariance_of(group)[(*k, *k)];
        let constant = (self.step / (std::f64::consts::TAU * variance).sqrt()).ln();
        values
            .iter()
            .map(move |value| constant - (value - mean).powi(2) / (2.0 * variance))
    }
}

/// A stretch of one trait, and the steps that it has to be cut into.
struct Line {
    lowest: f64,
    length: f64,
    steps: f64,
}

impl Line {
    fn new(
        parameters: &Parameters,
        k: usize,
        reach: f64,
        spacing: f64,
        longest_row: usize,
    ) -> Self {
        let mut lowest = f64::INFINITY;
        let mut highest = f64::NEG_INFINITY;
        let mut precision = 0f64;
        for group in 0..parameters.n_groups() {
            let variance = parameters.covariance_of(group)[(k, k)];
            lowest = lowest.min(parameters.mean_of(group)[k] - reach * variance.sqrt());
            highest = highest.max(parameters.mean_of(group)[k] + reach * variance.sqrt());
            precision = precision.max(variance.recip());
        }
        let narrowest = (precision + most_information(parameters, k, longest_row))
            .sqrt()
            .recip();
        let steepest = largest(parameters.loadings.column(k).iter().copied());
        Self {
            lowest,
            length: highest - lowest,
            steps: (highest - lowest) / (spacing * narrowest.min(WIDTH_OF_A_LOGIT / steepest)),
        }
    }

    /// The nodes, of which there is a multiple of `unit`, and their distance.
    fn nodes(&self, unit: usize) -> Option<(Vec<f64>, f64)> {
        let count = Some(self.steps).filter(|&steps| steps < MOST_ON_A_LINE as f64)?;
        let count = (count.ceil() as usize + 1).next_multiple_of(unit);
        let step = self.length / (count - 1) as f64;
        Some((
            (0..count)
                .map(|node| self.lowest + step * node as f64)
                .collect(),
            step,
        ))
    }
}

/// A bound on what anybody's answers say about a trait: the sum of the highest peaks.
fn most_information(parameters: &Parameters, k: usize, longest_row: usize) -> f64 {
    let peak = |item: usize| {
        let (model, constants) = (&parameters.models[item], parameters.constants(item));
        let categories = parameters.n_categories(item);
        let thresholds = model.thresholds(&constants, categories);
        let heights = thresholds
            .iter()
            .map(|threshold| model.information(-threshold, &constants, categories));
        parameters.loadings[(item, k)].powi(2) * largest(heights)
    };
    let measuring = (0..parameters.n_items()).filter(|&item| parameters.loadings[(item, k)] != 0.0);
    let mut peaks: Vec<f64> = measuring.map(peak).collect();
    peaks.sort_by(|a, b| b.total_cmp(a));
    peaks.iter().take(longest_row).sum()
}

impl Layout {
    pub fn new(recipe: &Recipe, parameters: &Parameters, responses: &Responses) -> Option<Self> {
        if parameters.n_terms() > 0 {
            return None;
        }
        let longest_row = responses.rows().map(|(cells, _)| cells.len()).max()?;
        let line =
            |k: usize, reach: f64| Line::new(parameters, k, reach, recipe.spacing, longest_row);
        let general = recipe.tiers.as_ref().map_or(0, |tiers| tiers.general[0]);
        let (columns, step) = line(general, GENERAL_REACH).nodes(RUN * f64::LANES)?;
        let mut layout = Self {
            sheets: Vec::new(),
            cells: Vec::new(),
            size: 0,
        };
        layout.add_sheet(
            vec![(general, columns.clone())],
            step,
            parameters.n_groups(),
        );
        for &k in recipe.tiers.iter().flat_map(|tiers| &tiers.specific) {
            let (rows, step) = line(k, SPECIFIC_REACH).nodes(1)?;
            if rows.len() * columns.len() > MOST_ON_A_SHEET {
                return None;
            }
            let own = rows
                .iter()
                .flat_map(|&row| std::iter::repeat_n(row, columns.len()));
            let axes = vec![(general, columns.repeat(rows.len())), (k, own.collect())];
            layout.add_sheet(axes, step, parameters.n_groups());
        }
        for item in 0..parameters.n_items() {
            let cluster = recipe
                .tiers
                .as_ref()
                .and_then(|tiers| tiers.cluster_of[item]);
            let sheet = cluster.map_or(0, |cluster| cluster + 1);
            for _ in parameters.catalogue.cells(item) {
                layout.cells.push((sheet, layout.size));
                layout.size += layout.sheets[sheet].vectors;
            }
        }
        // An entry of the table costs about what an answer does on an adaptive line.
        (layout.cells.len() * columns.len() < responses.n_answers()).then_some(layout)
    }

    fn add_sheet(&mut self, axes: Vec<(usize, Vec<f64>)>, step: f64, n_groups: usize) {
        let vectors = axes[0].1.len() / f64::LANES;
        self.sheets.push(Sheet {
            axes,
            vectors,
            first_prior: self.size,
            step,
        });
        self.size += n_groups * vectors;
    }

    pub fn tabulate(&self, parameters: &Parameters) -> Vec<Lanes<f64>> {
        let mut logs = Vec::with_capacity(self.size * f64::LANES);
        for sheet in &self.sheets {
            for group in 0..parameters.n_groups() {
                logs.extend(sheet.log_prior(parameters, group));
            }
        }
        let mut terms = Terms::default();
        for item in 0..parameters.n_items() {
            let (eta, constants) = (
                self.sheet_of(parameters, item).eta(parameters, item),
                parameters.constants(item),
            );
            for category in 0..parameters.n_categories(item) {
                parameters.models[item].terms(&eta, &constants, category, Order::Value, &mut terms);
                logs.extend(terms.log_probability());
            }
        }
        for log in &mut logs {
            *log = log.max(LEAST_LOG);
        }
        exponentiate(&mut logs);
        logs.as_chunks().0.iter().copied().map(Lanes).collect()
    }

    pub fn sheet_of(&self, parameters: &Parameters, item: usize) -> &Sheet {
        &self.sheets[self.cells[parameters.catalogue.cells(item).start].0]
    }
}
