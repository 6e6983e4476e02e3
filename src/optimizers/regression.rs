//! One item's regression on given trait values: drawn by a Gibbs sweep, or known from a test.

use super::{Local, Rules, STEEPEST};
use crate::kernel::small::add_scaled;
use crate::kernel::{dot, gram, project};
use crate::models::{ItemModel, Order, Terms};

/// Persons who are evaluated together, few enough that their terms stay in the nearest cache.
const BATCH: usize = 256;

/// Some of the persons who chose one category.
#[derive(Clone, Debug)]
struct Batch {
    category: usize,
    persons: Vec<u32>,
    weights: Vec<f64>,
    unweighted: bool,
    /// Their trait values, column by column.
    columns: Vec<f64>,
}

/// One item's respondents and their trait values.
#[derive(Clone, Debug)]
pub(crate) struct Design {
    traits: usize,
    categories: usize,
    /// The traits that the item may load on.
    columns: Vec<usize>,
    batches: Vec<Batch>,
    /// The standard deviation of each of those traits.
    spreads: Vec<f64>,
}

/// A log-likelihood and its quadratic model.
#[derive(Clone, Debug)]
pub(crate) struct Evaluation {
    pub local: Local,
    /// Each category's part of the log-likelihood.
    pub parts: Vec<f64>,
}

impl Evaluation {
    /// The log-likelihood at a point next to the one that was evaluated.
    pub fn log_likelihood(&self, at: &[f64]) -> f64 {
        self.parts.iter().sum::<f64>() + self.local.rise(at)
    }
}

impl Design {
    /// `persons` lists who chose each category. The trait values are still to be gathered.
    pub fn new(traits: usize, columns: Vec<usize>, persons: &[Vec<u32>], weights: &[f64]) -> Self {
        let mut batches = Vec::new();
        for (category, persons) in persons.iter().enumerate() {
            for persons in persons.chunks(BATCH) {
                let weights: Vec<f64> = persons
                    .iter()
                    .map(|&person| weights[person as usize])
                    .collect();
                let unweighted = weights.iter().all(|&weight| weight == 1.0);
                batches.push(Batch {
                    category,
                    persons: persons.to_vec(),
                    weights,
                    unweighted,
                    columns: Vec::new(),
                });
            }
        }
        Self {
            traits,
            categories: persons.len(),
            spreads: vec![1.0; columns.len()],
            columns,
            batches,
        }
    }

    /// Takes each respondent's traits from a table with a row for each person.
    pub fn gather(&mut self, rows: &[f64]) {
        self.batches
            .iter_mut()
            .for_each(|batch| batch.columns.clear());
        for (&k, spread) in self.columns.iter().zip(&mut self.spreads) {
            let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
            for batch in &mut self.batches {
                batch.columns.extend(
                    batch
                        .persons
                        .iter()
                        .map(|&person| rows[person as usize * self.traits + k]),
                );
                let column = &batch.columns[batch.columns.len() - batch.persons.len()..];
                (count, sum, squares) = (
                    count + column.len() as f64,
                    sum + dot(column, &[1.0; BATCH]),
                    squares + dot(column, column),
                );
            }
            *spread = (squares / count - (sum / count).powi(2)).max(0.0).sqrt();
        }
    }

    pub fn evaluate(&self, model: &dyn ItemModel, at: Vec<f64>) -> Evaluation {
        let (traits, used) = (self.traits, self.columns.len());
        let has_own = at.len() >= traits + self.categories;
        let mut evaluation = Evaluation {
            parts: vec![0.0; self.categories],
            local: Local::zeros(at),
        };
        let local = &mut evaluation.local;
        let (mut eta, mut terms, ones) = (Vec::new(), Terms::default(), [1.0; BATCH]);
        let (mut gradient, mut curvature, mut mixed) =
            (vec![0.0; used], vec![0.0; used * used], vec![0.0; used]);
        for batch in &self.batches {
            eta.clear();
            eta.resize(batch.persons.len(), 0.0);
            for (&k, column) in self
                .columns
                .iter()
                .zip(batch.columns.chunks_exact(batch.persons.len()))
            {
                if local.at[k] != 0.0 {
                    add_scaled(&mut eta, local.at[k], column);
                }
            }
            let order = if has_own { Order::First } else { Order::Second };
            model.terms(&eta, &local.at[traits..], batch.category, order, &mut terms);
            if has_own {
                terms.use_outer_products();
            }
            if !batch.unweighted {
                terms.weigh(&batch.weights);
            }
            evaluation.parts[batch.category] += dot(terms.log_probability(), &ones);
            project(&batch.columns, terms.slope(0), &mut gradient);
            gram(&batch.columns, terms.curvature(0, 0), &mut curvature, used);
            for (m, v) in terms.span().zip(1..) {
                local.gradient[traits + m] += dot(terms.slope(v), &ones);
                mixed.fill(0.0);
                project(&batch.columns, terms.curvature(v, 0), &mut mixed);
                self.columns
                    .iter()
                    .zip(&mixed)
                    .for_each(|(&k, &value)| local.add_curvature(traits + m, k, value));
                for (other, w) in terms.span().zip(1..=v) {
                    local.add_curvature(
                        traits + m,
                        traits + other,
                        dot(terms.curvature(v, w), &ones),
                    );
                }
            }
        }
        for (row, &k) in self.columns.iter().enumerate() {
            local.gradient[k] = gradient[row];
            self.columns[..=row]
                .iter()
                .zip(&curvature[row * used..])
                .for_each(|(&l, &value)| local.add_curvature(k, l, value));
        }
        evaluation
    }

    /// Proximal Newton steps from `state`, each halved until the intercepts are admitted and the
    /// objective rises. It ends with a step worth less than `tolerance`, which is not evaluated,
    /// and says if it got there. It does not where the traits separate the categories.
    pub fn solve(
        &self,
        model: &dyn ItemModel,
        rules: Rules,
        state: &mut Evaluation,
        tolerance: f64,
    ) -> (Vec<f64>, bool) {
        let objective =
            |state: &Evaluation| state.parts.iter().sum::<f64>() - rules.cost(&state.local.at);
        'steps: for _ in 0..100 {
            let mut next = state.local.optimum(rules);
            state
                .local
                .restrain(&mut next, f64::MAX, model, self.traits);
            if state.local.distance(&next) < tolerance
                && self.steepness(&next) < 1.01 * self.steepness(&state.local.at) + 0.1
            {
                return (next, true);
            }
            for _ in 0..40 {
                if self.steepness(&next) <= STEEPEST {
                    let tried = self.evaluate(model, next.clone());
                    if objective(&tried) >= objective(state) - 1e-11 * objective(state).abs() {
                        *state = tried;
                        continue 'steps;
                    }
                } else if self.steepness(&state.local.at) > 0.8 * STEEPEST {
                    break 'steps;
                }
                state.local.halve(&mut next);
            }
            break;
        }
        (state.local.at.clone(), false)
    }

    /// Roughly the standard deviation of eta.
    fn steepness(&self, values: &[f64]) -> f64 {
        self.columns
            .iter()
            .zip(&self.spreads)
            .map(|(&k, spread)| (values[k] * spread).powi(2))
            .sum::<f64>()
            .sqrt()
    }
}
