//! The observed information by Louis' identity, and the spread of weighted scores.

use nalgebra::{DMatrix, DVector};

use crate::engine::Slot;
use crate::kernel::dot;
use crate::kernel::linalg::add_outer;
use crate::kernel::small::add_scaled;
use crate::models::{Order, Prepared};
use crate::samplers::Posterior;

/// The summed outer products of the persons' weighted scores: the filling of the sandwich.
pub(super) struct Spread {
    /// Its lower triangle.
    sum: DMatrix<f64>,
    /// Scores that wait for one matrix product, a column for each person.
    waiting: Vec<f64>,
}

impl Spread {
    const BATCH: usize = 128;

    pub fn new(parameters: usize) -> Self {
        Self {
            sum: DMatrix::zeros(parameters, parameters),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, places: &[usize], scores: &[f64], weight: f64) {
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
            add_outer(
                &mut self.sum,
                0,
                1.0,
                &DMatrix::from_vec(size, scores.len() / size, scores),
            );
        }
    }

    pub fn finish(mut self) -> DMatrix<f64> {
        self.flush();
        self.sum.fill_upper_triangle_with_lower_triangle();
        self.sum
    }
}

/// The expected curvature were the traits known, less the posterior variance of the scores.
pub(super) struct Information<'a> {
    model: &'a Prepared,
    list: &'a [Slot],
    /// Where each item's parameters begin in the list, and then the traits'.
    starts: Vec<usize>,
    /// Its lower triangle.
    sum: DMatrix<f64>,
    /// The weighted sums of 1, x and x x', for x = precision (theta - mean).
    totals: (f64, DVector<f64>, DMatrix<f64>),
    /// One person's parameters, and for each its centred score at the nodes times their root
    /// weights.
    pub places: Vec<usize>,
    scores: Vec<f32>,
    /// That person's marginal score in each of those parameters.
    pub person_scores: Vec<f64>,
    weights: Vec<f64>,
    nodes: Vec<f64>,
}

impl<'a> Information<'a> {
    pub fn new(model: &'a Prepared, list: &'a [Slot]) -> Self {
        let (items, size) = model.parameters.loadings.shape();
        let before = |parameter: &Slot, end| matches!(*parameter, Slot::Loading { item, .. } | Slot::Constant { item, .. } if item < end);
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

    pub fn add(&mut self, posterior: &mut dyn Posterior, cells: &[u32], weight: f64) {
        posterior.weights(&mut self.weights);
        posterior.nodes(&mut self.nodes);
        let (count, size) = (self.weights.len(), self.model.parameters.n_traits());
        let (ones, roots): (Vec<f64>, Vec<f64>) = self
            .weights
            .iter()
            .map(|weight| (1.0, weight.sqrt()))
            .unzip();
        let (mut product, mut used) = (vec![0.0; count], Vec::new());
        self.places.clear();
        self.scores.clear();
        self.person_scores.clear();
        let mut push_score =
            |place: usize, first: &[f64], second: &[f64], factor: f64, constant: f64| {
                product
                    .iter_mut()
                    .zip(first)
                    .zip(second)
                    .for_each(|((product, a), b)| *product = factor * a * b);
                let mean = dot(&product, &self.weights);
                self.scores.extend(
                    product
                        .iter()
                        .zip(&roots)
                        .map(|(score, root)| ((score - mean) * root) as f32),
                );
                self.places.push(place);
                self.person_scores.push(mean + factor * constant);
            };

        let mut weighted = vec![0.0; count];
        for &cell in cells {
            let (item, terms) = (
                self.model.parameters.catalogue.item_of(cell),
                posterior.terms(cell, Order::Second),
            );
            // Each parameter's place, its variable in the terms, and what that variable changes by
            // with it.
            used.clear();
            used.extend(
                (self.starts[item]..self.starts[item + 1]).filter_map(|place| {
                    match self.list[place] {
                        Slot::Loading { k, .. } => {
                            Some((place, 0, &self.nodes[k * count..][..count]))
                        }
                        Slot::Constant { m, .. } if terms.span().contains(&m) => {
                            Some((place, 1 + m - terms.span().start, &ones[..]))
                        }
                        _ => None,
                    }
                }),
            );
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
        for (place, parameter) in self
            .list
            .iter()
            .enumerate()
            .skip(self.starts[self.starts.len() - 1])
        {
            match *parameter {
                Slot::Covariance { k, l } => {
                    let factor = if k == l { 0.5 } else { 1.0 };
                    push_score(
                        place,
                        column(k),
                        column(l),
                        factor,
                        -self.model.precision[k * size + l],
                    );
                }
                Slot::Mean { k } => push_score(place, column(k), &ones, 1.0, 0.0),
                _ => {}
            }
        }
        self.totals.0 += weight;
        for k in 0..size {
            weighted.fill(0.0);
            add_scaled(&mut weighted, weight, column(k));
            weighted
                .iter_mut()
                .zip(&self.weights)
                .for_each(|(out, w)| *out *= w);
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
            let variance =
                by_parameter.rows_range(first..) * by_node.columns(first, PANEL.min(used - first));
            for (offset, values) in variance.as_slice().chunks_exact(used - first).enumerate() {
                let column =
                    &mut self.sum.as_mut_slice()[self.places[first + offset] * self.list.len()..];
                self.places[first + offset..]
                    .iter()
                    .zip(&values[offset..])
                    .for_each(|(&row, &value)| column[row] -= weight * f64::from(value));
            }
        }
    }

    /// Adds the curvature of the traits' own log density, which needs only the totals.
    pub fn finish(mut self) -> DMatrix<f64> {
        let (size, (count, x, xx)) = (self.model.parameters.n_traits(), &self.totals);
        let p = |k: usize, l: usize| self.model.precision[k * size + l];
        let half = |k: usize, l: usize| if k == l { 0.5 } else { 1.0 };
        let first = self.starts[self.starts.len() - 1];
        for row in first..self.list.len() {
            for column in first..=row {
                self.sum[(row, column)] += match (self.list[row], self.list[column]) {
                    (Slot::Mean { k }, Slot::Mean { k: l }) => count * p(k, l),
                    (Slot::Mean { k: m }, Slot::Covariance { k, l })
                    | (Slot::Covariance { k, l }, Slot::Mean { k: m }) => {
                        half(k, l) * (p(m, k) * x[l] + p(m, l) * x[k])
                    }
                    (Slot::Covariance { k, l }, Slot::Covariance { k: m, l: n }) => {
                        let observed = xx[(k, m)] * p(l, n)
                            + xx[(k, n)] * p(l, m)
                            + xx[(l, m)] * p(k, n)
                            + xx[(l, n)] * p(k, m);
                        half(k, l)
                            * half(m, n)
                            * (observed - count * (p(k, m) * p(l, n) + p(k, n) * p(l, m)))
                    }
                    _ => 0.0,
                };
            }
        }
        self.sum
    }
}
