//! One pass over the data, reduced to sums for each item. Nothing of size persons x nodes is stored.

use super::Integrator;
use crate::Responses;
use crate::kernel::small::{add_scaled, packed};
use crate::kernel::{add_to_rows, fold_blocks, mix};

/// Each person's last centre and covariance, from which the next pass starts.
#[derive(Clone, Debug)]
pub(crate) struct Centres(Vec<f32>);

impl Centres {
    pub fn new(persons: usize, traits: usize) -> Self {
        Self(vec![0.0; persons * (traits + packed(traits, 0))])
    }

    /// Forgets the centres, which is needed once the traits have moved to other axes.
    pub fn forget(&mut self) {
        self.0.fill(0.0);
    }

    /// Runs `work` in parallel on blocks of (person, that person's memory), and merges in a fixed order.
    pub fn fold<T: Send>(
        &mut self,
        persons: usize,
        work: impl Fn(&mut dyn Iterator<Item = (usize, &mut [f32])>) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let width = self.0.len() / persons;
        fold_blocks(persons, 100, &mut self.0, &|rows, memory: &mut [f32]| work(&mut rows.zip(memory.chunks_exact_mut(width))), &merge)
    }
}

/// What a pass computes besides the log-likelihood and the traits' moments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted<'a> {
    /// For each item, the loadings whose gradient is needed.
    pub loadings: &'a [Vec<usize>],
    pub cell_moments: bool,
    /// Whether to sum the outer products of each item's scores. All loadings must then be wanted.
    pub outer_products: bool,
}

/// Weighted sums over persons. Moments are lower triangles of x x', for x = (1, theta).
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub log_likelihood: f64,
    pub moments: Vec<f64>,
    /// For each item, the gradient in eta and then in each loading.
    pub gradient: Vec<f64>,
    /// For each cell but an item's last, the gradient in the intercept above it.
    pub intercept_gradient: Vec<f64>,
    /// For each cell, the moments of the persons in it.
    pub cell_moments: Vec<f64>,
    /// For each item, the outer products of the scores that `gradient` sums.
    pub outer_products: Vec<f64>,
}

impl Sums {
    fn merge(mut self, other: Self) -> Self {
        self.log_likelihood += other.log_likelihood;
        add_scaled(&mut self.moments, 1.0, &other.moments);
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        add_scaled(&mut self.intercept_gradient, 1.0, &other.intercept_gradient);
        add_scaled(&mut self.cell_moments, 1.0, &other.cell_moments);
        add_scaled(&mut self.outer_products, 1.0, &other.outer_products);
        self
    }
}

pub(crate) fn pass(integrator: &Integrator, responses: &Responses, centres: &mut Centres, seed: u64, wanted: Wanted) -> Sums {
    let (parameters, catalogue) = (&integrator.model.parameters, &*responses.catalogue);
    let (width, items) = (parameters.n_traits() + 1, parameters.n_items());
    let triangle = packed(width, 0);
    let is_logit = parameters.model.is_cumulative_logit();
    let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
        let mut sums = Sums {
            log_likelihood: 0.0,
            moments: vec![0.0; triangle],
            gradient: vec![0.0; items * width],
            intercept_gradient: vec![0.0; catalogue.n_cells()],
            cell_moments: vec![0.0; if wanted.cell_moments { catalogue.n_cells() * triangle } else { 0 }],
            outer_products: vec![0.0; if wanted.outer_products { items * triangle } else { 0 }],
        };
        let (mut posterior, mut moments, mut scores) = (integrator.workspace(), vec![0.0; triangle], Vec::new());
        for (person, memory) in persons {
            let (cells, weight) = (responses.row(person), responses.weights()[person]);
            sums.log_likelihood += weight * posterior.integrate(cells, mix(seed, person as u64), memory);
            posterior.moments(&mut moments);
            add_scaled(&mut sums.moments, weight, &moments);
            if wanted.cell_moments {
                add_to_rows(&mut sums.cell_moments, cells, weight, &moments);
            }
            posterior.scores(cells, wanted.loadings, &mut scores);
            if !is_logit || catalogue.n_cells() > 2 * items {
                posterior.add_intercept_scores(cells, weight, &mut sums.intercept_gradient);
            }
            let mut rest = scores.as_slice();
            for &cell in cells {
                let (item, category) = catalogue.locate(cell);
                let loadings = &wanted.loadings[item];
                let (own, gradient);
                (own, rest) = rest.split_at(1 + loadings.len());
                gradient = &mut sums.gradient[item * width..][..width];
                gradient[0] += weight * own[0];
                loadings.iter().zip(&own[1..]).for_each(|(&k, score)| gradient[1 + k] += weight * score);
                if is_logit {
                    sums.intercept_gradient[cell as usize - category.min(1)] += weight * own[0];
                }
                if wanted.outer_products {
                    let outer = &mut sums.outer_products[item * triangle..][..triangle];
                    (0..width).for_each(|k| add_scaled(&mut outer[packed(k, 0)..], weight * own[k], &own[..=k]));
                }
            }
        }
        sums
    };
    centres.fold(responses.n_persons(), block, Sums::merge)
}
