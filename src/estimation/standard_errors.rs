//! Standard errors from the observed information, by Louis' identity, or as a sandwich under sampling weights.

use std::fmt;
use std::ops::{ControlFlow, Range};

use nalgebra::{DMatrix, DVector};

use super::Fit;
use crate::data::Fingerprint;
use crate::engine::{Parameter, scatter};
use crate::error::check_limit;
use crate::kernel::linalg::{LargeFactor, add_outer};
use crate::kernel::small::add_scaled;
use crate::kernel::{dot, fold_blocks, in_pool, mix};
use crate::models::{Order, Prepared};
use crate::progress::Monitor;
use crate::samplers::{Integrator, Posterior, fine_points};
use crate::{Error, Progress, Responses, Result, limits, text};

/// The standard error of each estimate, and 0 for each fixed parameter.
///
/// They take the pattern as given. For a pattern that was selected on the same data they ignore
/// the selection, so they are too small for loadings that were only just kept.
#[derive(Clone, Debug, PartialEq)]
pub struct StandardErrors {
    /// Of the loadings.
    pub loadings: DMatrix<f64>,
    /// Of the intercepts.
    pub intercepts: Vec<Vec<f64>>,
    /// Of the traits' means.
    pub mean: DVector<f64>,
    /// Of the traits' correlations, or of their covariances where variances are estimated too.
    pub covariance: DMatrix<f64>,
    names: Vec<String>,
}

/// A table of the items in their own order, and then the correlations.
impl fmt::Display for StandardErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (width, traits) = (text::name_width(self.names.iter().map(String::as_str)), self.mean.len());
        let cells = |values: &mut dyn Iterator<Item = &f64>| {
            values
                .map(|&error| if error == 0.0 { text::loading(0.0) } else { format!("{error:7.3}") })
                .collect::<String>()
        };
        writeln!(f, "Standard errors\n{:width$}{}  intercepts", "item", text::trait_headings(traits))?;
        for (item, name) in self.names.iter().enumerate() {
            writeln!(
                f,
                "{:width$}{}",
                text::one_line(name),
                cells(&mut self.loadings.row(item).iter().chain(&self.intercepts[item]))
            )?;
        }
        let mut estimated =
            (0..traits).filter(|&k| self.covariance.row(k).iter().take(k + 1).any(|&error| error > 0.0));
        if estimated.clone().next().is_some() {
            writeln!(f, "\nOf the trait correlations")?;
        }
        estimated.try_for_each(|k| {
            writeln!(
                f,
                "{:width$}{}",
                format!("T{}", k + 1),
                cells(&mut self.covariance.row(k).iter().take(k + 1))
            )
        })
    }
}

impl Fit {
    /// Standard errors from the observed information of the responses that were fitted.
    ///
    /// Their rows and columns may be in another order. Any other responses are refused. Under
    /// sampling weights these are sandwich estimates.
    pub fn standard_errors(&self, responses: &Responses) -> Result<StandardErrors> {
        in_pool(|| standard_errors(self, responses, &Monitor::default()))
    }

    /// The same, with a callback that sees the [`Progress`] and can cancel.
    pub fn standard_errors_with(
        &self,
        responses: &Responses,
        progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Result<StandardErrors> {
        let monitor = Monitor::new(progress);
        in_pool(|| standard_errors(self, responses, &monitor))
    }
}

fn standard_errors(fit: &Fit, responses: &Responses, monitor: &Monitor) -> Result<StandardErrors> {
    let parameters = &fit.parameters;
    let list = fit.layout.parameters(parameters);
    check_limit("parameters for standard errors", list.len(), limits::MATRIX_ROWS)?;
    let responses = responses.counted()?;
    let mut responses = responses.translated(&parameters.catalogue)?;
    if !fit.fitted.matches(Fingerprint::of(&responses)) {
        return Err(Error::OtherResponses);
    }
    let points = fine_points(parameters.n_traits())?;
    if points.is_rule() {
        responses = std::borrow::Cow::Owned(responses.merged());
    }
    let integrator = Integrator::new(parameters, &points);
    let finished = monitor.counter("standard errors", responses.n_persons());
    let block = |persons: Range<usize>, _: &mut [()]| {
        let (mut posterior, mut information) =
            (integrator.workspace(), Information::new(&integrator.model, &list));
        let mut spread = responses.has_sampling_weights().then(|| Spread::new(list.len()));
        for person in persons {
            posterior.integrate(responses.row(person), mix(0, person as u64), &mut []);
            information.add(&mut *posterior, responses.row(person), responses.effective_weights()[person]);
            if let Some(spread) = &mut spread {
                spread.add(
                    &information.places,
                    &information.person_scores,
                    responses.effective_weights()[person],
                );
            }
            if person % 256 == 255 {
                finished(256)?;
            }
        }
        Ok((information.finish(), spread.map(Spread::finish)))
    };
    // Each block has its own matrix, so many parameters get few blocks.
    let smallest = (responses.n_persons() * list.len().pow(2) / 30_000_000).max(100);
    let merge = |first: Result<(DMatrix<f64>, Option<DMatrix<f64>>)>,
                 second: Result<(_, Option<DMatrix<f64>>)>| {
        let (first, second) = (first?, second?);
        Ok((first.0 + second.0, first.1.zip(second.1).map(|(a, b)| a + b)))
    };
    let (mut information, spread) = fold_blocks(responses.n_persons(), smallest, &mut [], &block, &merge)?;
    for (at, _) in
        list.iter().enumerate().filter(|(_, parameter)| matches!(parameter, Parameter::Loading { .. }))
    {
        information[(at, at)] += fit.ridge;
    }

    let flat = |at: usize| {
        Error::unidentified(format!(
            "these data do not determine {}, so there are no standard errors",
            list[at].describe(parameters)
        ))
    };
    let mut root = DMatrix::identity(list.len(), list.len());
    if !list.is_empty() {
        LargeFactor::new(information).map_err(flat)?.forward(&mut root);
    }
    let variances = match spread {
        Some(spread) => {
            let inverse = root.transpose() * &root;
            (spread * &inverse).component_mul(&inverse).row_sum()
        }
        None => root.component_mul(&root).row_sum(),
    };
    let errors = scatter(parameters, &list, variances.iter().map(|variance| variance.max(0.0).sqrt()));
    let names = parameters.catalogue.names(0..parameters.n_items());
    Ok(StandardErrors {
        names,
        loadings: errors.loadings,
        intercepts: errors.intercepts,
        mean: errors.mean,
        covariance: errors.covariance,
    })
}

/// The summed outer products of the persons' weighted scores: the filling of the sandwich.
struct Spread {
    /// Its lower triangle.
    sum: DMatrix<f64>,
    /// Scores that wait for one matrix product, a column for each person.
    waiting: Vec<f64>,
}

impl Spread {
    const BATCH: usize = 128;

    fn new(parameters: usize) -> Self {
        Self { sum: DMatrix::zeros(parameters, parameters), waiting: Vec::new() }
    }

    fn add(&mut self, places: &[usize], scores: &[f64], weight: f64) {
        let first = self.waiting.len();
        self.waiting.resize(first + self.sum.nrows(), 0.0);
        for (place, score) in places.iter().zip(scores) {
            self.waiting[first + place] = weight * score;
        }
        if self.waiting.len() == Self::BATCH * self.sum.nrows() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let (size, scores) = (self.sum.nrows(), std::mem::take(&mut self.waiting));
        if !scores.is_empty() {
            add_outer(&mut self.sum, 0, 1.0, &DMatrix::from_vec(size, scores.len() / size, scores));
        }
    }

    fn finish(mut self) -> DMatrix<f64> {
        self.flush();
        self.sum.fill_upper_triangle_with_lower_triangle();
        self.sum
    }
}

/// The expected curvature were the traits known, less the posterior variance of the scores.
struct Information<'a> {
    model: &'a Prepared,
    list: &'a [Parameter],
    /// Where each item's parameters begin in the list, and then the traits'.
    starts: Vec<usize>,
    /// Its lower triangle.
    sum: DMatrix<f64>,
    /// The weighted sums of 1, x and x x', for x = precision (theta - mean).
    totals: (f64, DVector<f64>, DMatrix<f64>),
    /// One person's parameters, and for each its centred score at the nodes times their root weights.
    places: Vec<usize>,
    scores: Vec<f32>,
    /// That person's marginal score in each of those parameters.
    person_scores: Vec<f64>,
    weights: Vec<f64>,
    nodes: Vec<f64>,
}

impl<'a> Information<'a> {
    fn new(model: &'a Prepared, list: &'a [Parameter]) -> Self {
        let (items, size) = model.parameters.loadings.shape();
        let before = |parameter: &Parameter, end| matches!(*parameter, Parameter::Loading { item, .. } | Parameter::Intercept { item, .. } if item < end);
        Self {
            model,
            list,
            starts: (0..=items)
                .map(|item| list.partition_point(|parameter| before(parameter, item)))
                .collect(),
            sum: DMatrix::zeros(list.len(), list.len()),
            totals: (0.0, DVector::zeros(size), DMatrix::zeros(size, size)),
            places: Vec::new(),
            scores: Vec::new(),
            person_scores: Vec::new(),
            weights: Vec::new(),
            nodes: Vec::new(),
        }
    }

    fn add(&mut self, posterior: &mut dyn Posterior, cells: &[u32], weight: f64) {
        posterior.weights(&mut self.weights);
        posterior.nodes(&mut self.nodes);
        let (count, size) = (self.weights.len(), self.model.parameters.n_traits());
        let (ones, roots): (Vec<f64>, Vec<f64>) =
            self.weights.iter().map(|weight| (1.0, weight.sqrt())).unzip();
        let (mut product, mut used) = (vec![0.0; count], Vec::new());
        self.places.clear();
        self.scores.clear();
        self.person_scores.clear();
        let mut push_score = |place: usize, first: &[f64], second: &[f64], factor: f64, constant: f64| {
            product.iter_mut().zip(first).zip(second).for_each(|((product, a), b)| *product = factor * a * b);
            let mean = dot(&product, &self.weights);
            self.scores
                .extend(product.iter().zip(&roots).map(|(score, root)| ((score - mean) * root) as f32));
            self.places.push(place);
            self.person_scores.push(mean + factor * constant);
        };

        let mut weighted = vec![0.0; count];
        for &cell in cells {
            let (item, terms) =
                (self.model.parameters.catalogue.item_of(cell), posterior.terms(cell, Order::Second));
            // Each parameter's place, its variable in the terms, and what that variable changes by with it.
            used.clear();
            used.extend((self.starts[item]..self.starts[item + 1]).filter_map(|place| {
                match self.list[place] {
                    Parameter::Loading { k, .. } => Some((place, 0, &self.nodes[k * count..][..count])),
                    Parameter::Intercept { m, .. } if terms.span().contains(&m) => {
                        Some((place, 1 + m - terms.span().start, &ones[..]))
                    }
                    _ => None,
                }
            }));
            for (at, &(place, v, factor)) in used.iter().enumerate() {
                push_score(place, terms.slope(v), factor, 1.0, 0.0);
                for &(other, w, other_factor) in &used[..=at] {
                    weighted
                        .iter_mut()
                        .zip(&self.weights)
                        .zip(factor.iter().zip(other_factor))
                        .for_each(|((out, w), (a, b))| *out = w * a * b);
                    self.sum[(place, other)] += weight * dot(&weighted, terms.curvature(v, w));
                }
            }
        }

        let centred = DMatrix::from_fn(count, size, |node, k| {
            self.nodes[k * count + node] - self.model.parameters.mean[k]
        });
        let x = centred * DMatrix::from_column_slice(size, size, &self.model.precision);
        let column = |k: usize| &x.as_slice()[k * count..][..count];
        for (place, parameter) in self.list.iter().enumerate().skip(self.starts[self.starts.len() - 1]) {
            match *parameter {
                Parameter::Covariance { k, l } => {
                    let factor = if k == l { 0.5 } else { 1.0 };
                    push_score(place, column(k), column(l), factor, -self.model.precision[k * size + l]);
                }
                Parameter::Mean { k } => push_score(place, column(k), &ones, 1.0, 0.0),
                _ => {}
            }
        }
        self.totals.0 += weight;
        for k in 0..size {
            weighted.fill(0.0);
            add_scaled(&mut weighted, weight, column(k));
            weighted.iter_mut().zip(&self.weights).for_each(|(out, w)| *out *= w);
            self.totals.1[k] += dot(&weighted, &ones);
            (0..size).for_each(|l| self.totals.2[(k, l)] += dot(&weighted, column(l)));
        }
        self.subtract_variance(weight);
    }

    fn subtract_variance(&mut self, weight: f64) {
        const PANEL: usize = 64;
        let (count, used) = (self.weights.len(), self.places.len());
        let by_node = nalgebra::DMatrixView::from_slice(&self.scores, count, used);
        // A copy, since nalgebra's product of small matrices mishandles a view with a row stride.
        let by_parameter = by_node.transpose();
        for first in (0..used).step_by(PANEL) {
            let variance = by_parameter.rows_range(first..) * by_node.columns(first, PANEL.min(used - first));
            for (offset, values) in variance.as_slice().chunks_exact(used - first).enumerate() {
                let column = &mut self.sum.as_mut_slice()[self.places[first + offset] * self.list.len()..];
                self.places[first + offset..]
                    .iter()
                    .zip(&values[offset..])
                    .for_each(|(&row, &value)| column[row] -= weight * f64::from(value));
            }
        }
    }

    /// Adds the curvature of the traits' own log density, which needs only the totals.
    fn finish(mut self) -> DMatrix<f64> {
        let (size, (count, x, xx)) = (self.model.parameters.n_traits(), &self.totals);
        let p = |k: usize, l: usize| self.model.precision[k * size + l];
        let half = |k: usize, l: usize| if k == l { 0.5 } else { 1.0 };
        let first = self.starts[self.starts.len() - 1];
        for row in first..self.list.len() {
            for column in first..=row {
                self.sum[(row, column)] += match (self.list[row], self.list[column]) {
                    (Parameter::Mean { k }, Parameter::Mean { k: l }) => count * p(k, l),
                    (Parameter::Mean { k: m }, Parameter::Covariance { k, l })
                    | (Parameter::Covariance { k, l }, Parameter::Mean { k: m }) => {
                        half(k, l) * (p(m, k) * x[l] + p(m, l) * x[k])
                    }
                    (Parameter::Covariance { k, l }, Parameter::Covariance { k: m, l: n }) => {
                        let observed = xx[(k, m)] * p(l, n)
                            + xx[(k, n)] * p(l, m)
                            + xx[(l, m)] * p(k, n)
                            + xx[(l, n)] * p(k, m);
                        half(k, l) * half(m, n) * (observed - count * (p(k, m) * p(l, n) + p(k, n) * p(l, m)))
                    }
                    _ => 0.0,
                };
            }
        }
        self.sum
    }
}
