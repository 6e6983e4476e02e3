//! Sends each answer to the kernel for its item's formula, and reads the gradients back from the
//! kernels' sums.

use std::ops::Range;

use crate::kernel::{Curve, Lanes, Logit, Nodes, Real, SoftmaxCells, Tally};
use crate::models::{Formula, Prepared, Softmax, logistic};

/// The kernels, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    Logit,
    /// A right answer that may be a guess. A wrong one is a plain logit.
    Guessed,
    Softmax,
    Spline,
}

const ROUTES: usize = 4;

/// Every cell, as its kernel reads it.
#[derive(Debug)]
pub(super) struct Kernels<F: Real> {
    /// It is empty if all cells are plain logits.
    routes: Vec<Route>,
    logits: Vec<Logit<F>>,
    softmax: SoftmaxCells<F>,
    curves: Vec<Curve<F>>,
    slopes: Vec<(u32, F)>,
}

impl<F: Real> Kernels<F> {
    /// `axes` has each trait's place among the nodes' coordinates.
    pub fn new(model: &Prepared, axes: &[usize]) -> Self {
        let (parameters, cells) = (&model.parameters, model.cells.len());
        let softmax = SoftmaxCells::new(if model.is_logit { 0 } else { cells });
        let mut kernels = Self {
            routes: Vec::new(),
            logits: Vec::new(),
            softmax,
            curves: Vec::new(),
            slopes: Vec::new(),
        };
        let mut loadings = Vec::new();
        for item in 0..parameters.n_items() {
            loadings.clear();
            loadings.extend(
                model
                    .loadings(item)
                    .iter()
                    .map(|&(k, loading)| (axes[k], loading)),
            );
            for (category, cell) in parameters.catalogue.cells(item).enumerate() {
                let logit = Logit::new(
                    model.cells[cell].upper,
                    model.cells[cell].lower,
                    &loadings,
                    &mut kernels.slopes,
                );
                kernels.logits.push(logit);
                if let Some(curves) = &model.curves {
                    let span = &curves.spans[cell];
                    kernels.curves.push(Curve::new(
                        span.pieces.clone(),
                        span.lowest,
                        span.step,
                        &loadings,
                        &mut kernels.slopes,
                    ));
                    let route = kernels.specialise(model, (item, category), &loadings);
                    kernels.routes.push(route);
                }
            }
        }
        kernels
    }

    /// Prepares the last cell for its own kernel, and says which that is.
    fn specialise(
        &mut self,
        model: &Prepared,
        (item, category): (usize, usize),
        loadings: &[(usize, f64)],
    ) -> Route {
        let (cell, constants) = (self.logits.len() - 1, model.parameters.constants(item));
        match model.parameters.models[item].formula() {
            Formula::CumulativeLogit => Route::Logit,
            Formula::Guessing => {
                self.logits[cell] = self.logits[cell].clone().guessed(logistic(constants[1]));
                if category == 0 {
                    Route::Logit
                } else {
                    Route::Guessed
                }
            }
            Formula::Softmax { has_free_scores } => {
                let item = Softmax::new(&constants, has_free_scores);
                let excess = |m: usize| {
                    (
                        item.score(m) - item.score(category),
                        item.intercept(m) - item.intercept(category),
                    )
                };
                self.softmax.add(
                    cell,
                    loadings,
                    rivals(item.categories(), category).map(excess),
                    has_free_scores,
                );
                Route::Softmax
            }
            Formula::Other => Route::Spline,
        }
    }

    /// The gradient in an item's constants, from what a [`Weigher`] has summed.
    ///
    /// `counts` has the weight of the answers in each cell, and the other kernels' sums begin at
    /// `first`.
    pub fn gradient(
        &self,
        model: &Prepared,
        item: usize,
        (sums, first): (&[f64], usize),
        counts: &[f64],
        gradient: &mut [f64],
    ) {
        let (parameters, cells) = (&model.parameters, model.parameters.catalogue.cells(item));
        let (softmax_sums, moments) = sums[first..].split_at(self.softmax.n_sums());
        match parameters.models[item].formula() {
            Formula::CumulativeLogit | Formula::Guessing => {
                let of_category = |category: usize| sums.as_chunks().0[cells.start + category];
                two_logit_gradient(model, item, of_category, counts, gradient);
            }
            Formula::Softmax { .. } => self.softmax_gradient(cells, softmax_sums, gradient),
            Formula::Other => {
                for (cell, curves) in cells.zip(model.curves.iter().cycle()) {
                    curves.add_gradient(parameters, cell, moments.as_chunks().0, gradient);
                }
            }
        }
    }

    /// A rival's probability is what its own constants lose, and what the chosen category's gain.
    fn softmax_gradient(&self, cells: Range<usize>, sums: &[f64], gradient: &mut [f64]) {
        let (intercepts, scores) = gradient.split_at_mut(cells.len() - 1);
        for (chosen, cell) in cells.clone().enumerate() {
            let (sums, _) = sums[self.softmax.sums(cell)].as_chunks();
            for (rival, [in_intercept, in_score]) in rivals(cells.len(), chosen).zip(sums) {
                for (category, sign) in [(chosen, 1.0), (rival, -1.0)]
                    .into_iter()
                    .filter(|(category, _)| *category > 0)
                {
                    intercepts[category - 1] += sign * in_intercept;
                    if let Some(score) = scores.get_mut(category - 1) {
                        *score += sign * in_score;
                    }
                }
            }
        }
    }
}

fn rivals(categories: usize, chosen: usize) -> impl Iterator<Item = usize> {
    (0..categories).filter(move |&category| category != chosen)
}

/// The gradient in the constants of a graded item, or of one with guessing.
///
/// A category's first sum is of its residuals. Its second is of the chance of a higher category, or
/// of a right answer's score in the logit of guessing.
pub(super) fn two_logit_gradient(
    model: &Prepared,
    item: usize,
    sums: impl Fn(usize) -> [f64; 2],
    counts: &[f64],
    gradient: &mut [f64],
) {
    let cells = model.parameters.catalogue.cells(item);
    let (counts, cells) = (&counts[cells.clone()], &model.cells[cells]);
    if let Some(chance) = model.parameters.guessing(item) {
        gradient[0] = sums(0)[0] + sums(1)[0];
        gradient[1] = sums(1)[1] - counts[0] * chance;
        return;
    }
    // What a middle category's upper intercept gains besides the residual, and its lower one loses.
    let parting = |category: usize| {
        let width = cells[category].upper - cells[category].lower;
        sums(category)[1] + counts[category] / width.exp_m1()
    };
    for (below, gradient) in gradient.iter_mut().enumerate() {
        let from_below = if below == 0 {
            sums(0)[0]
        } else {
            -parting(below)
        };
        *gradient = from_below + sums(below + 1)[0] + parting(below + 1);
    }
}

/// One thread's nodes, with its sums of the persons' scores.
pub(super) struct Weigher<'a, F: Real> {
    model: &'a Prepared,
    kernels: &'a Kernels<F>,
    pub nodes: Nodes<F>,
    /// The last answers kernel by kernel, and where each kernel's begin. The nodes' rows are in
    /// this order.
    sorted: Vec<u32>,
    starts: [usize; ROUTES + 1],
    sums: Vec<Lanes<F>>,
    softmax_sums: Vec<Lanes<F>>,
    moments: Vec<[f64; 4]>,
}

impl<'a, F: Real> Weigher<'a, F> {
    pub fn new(model: &'a Prepared, kernels: &'a Kernels<F>, nodes: Nodes<F>) -> Self {
        let (sums, softmax_sums) = (Vec::new(), Vec::new());
        Self {
            model,
            kernels,
            nodes,
            sorted: Vec::new(),
            starts: [0; ROUTES + 1],
            sums,
            softmax_sums,
            moments: Vec::new(),
        }
    }

    /// Multiplies the nodes' weights by the answers' probability, but for the part that is returned
    /// as a log.
    pub fn weigh(&mut self, cells: &[u32]) -> f64 {
        let Kernels {
            logits,
            softmax,
            curves,
            slopes,
            ..
        } = self.kernels;
        self.nodes.expect_responses(cells.len());
        let Some(tabulated) = &self.model.curves else {
            return self.nodes.weigh::<false>(0, cells, logits, slopes);
        };
        self.sort(cells);
        let mut constant = 0.0;
        for route in [Route::Logit, Route::Guessed, Route::Softmax, Route::Spline] {
            let (first, cells) = run(&self.sorted, &self.starts, route);
            match route {
                _ if cells.is_empty() => {}
                Route::Logit => constant += self.nodes.weigh::<false>(first, cells, logits, slopes),
                Route::Guessed => {
                    constant += self.nodes.weigh::<true>(first, cells, logits, slopes)
                }
                Route::Softmax => self.nodes.weigh_softmax(first, cells, softmax),
                Route::Spline => {
                    self.nodes
                        .weigh_splines(first, cells, curves, slopes, &tabulated.pieces)
                }
            }
        }
        constant
    }

    /// A counting sort, which has no branch for random answers to mispredict.
    fn sort(&mut self, cells: &[u32]) {
        let route = |cell: u32| self.kernels.routes[cell as usize] as usize;
        self.starts = [0; ROUTES + 1];
        for &cell in cells {
            self.starts[route(cell) + 1] += 1;
        }
        for at in 0..ROUTES {
            self.starts[at + 1] += self.starts[at];
        }
        let mut next = self.starts;
        self.sorted.resize(cells.len(), 0);
        for &cell in cells {
            self.sorted[next[route(cell)]] = cell;
            next[route(cell)] += 1;
        }
    }

    /// The answers that were weighed last, in the order of the nodes' rows.
    pub fn in_order<'b>(&'b self, cells: &'b [u32]) -> &'b [u32] {
        if self.model.curves.is_some() {
            &self.sorted
        } else {
            cells
        }
    }

    /// Adds the scores of the answers that were weighed last.
    pub fn add_scores(&mut self, cells: &[u32], tallies: &[Tally], weight: f64) {
        if self.sums.is_empty() {
            self.sums.resize(
                tallies
                    .last()
                    .map_or(0, |last| last.first + last.traits.len()),
                Lanes::default(),
            );
            self.softmax_sums
                .resize(self.kernels.softmax.n_sums(), Lanes::default());
            if self.kernels.routes.contains(&Route::Spline) {
                self.moments.resize(
                    self.model
                        .curves
                        .as_ref()
                        .map_or(0, |curves| curves.pieces.len()),
                    [0.0; 4],
                );
            }
        }
        if self.model.curves.is_none() {
            return self
                .nodes
                .add_scores(cells, tallies, weight, &mut self.sums);
        }
        self.nodes
            .add_scores(&self.sorted, tallies, weight, &mut self.sums);
        let (first, cells) = run(&self.sorted, &self.starts, Route::Softmax);
        self.nodes.add_softmax_sums(
            first,
            cells,
            &self.kernels.softmax,
            weight,
            &mut self.softmax_sums,
        );
        let (first, cells) = run(&self.sorted, &self.starts, Route::Spline);
        self.nodes.add_spline_moments(
            first,
            cells,
            &self.kernels.curves,
            weight,
            &mut self.moments,
        );
    }

    /// Two sums for each cell, the loadings' gradients where the tallies put them, and then the
    /// other kernels' sums.
    pub fn score_sums(&self) -> Vec<f64> {
        let lanes = self.sums.iter().chain(&self.softmax_sums).map(Lanes::sum);
        lanes
            .chain(self.moments.as_flattened().iter().copied())
            .collect()
    }
}

/// One kernel's first row, and its answers.
fn run<'a>(sorted: &'a [u32], starts: &[usize], route: Route) -> (usize, &'a [u32]) {
    let first = starts[route as usize];
    (first, &sorted[first..starts[route as usize + 1]])
}
