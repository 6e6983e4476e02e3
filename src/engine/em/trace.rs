//! The iterates of stochastic EM: where to start and stop averaging them, and the error of the
//! average.

use nalgebra::DMatrix;

use crate::Parameters;
use crate::engine::table::{Slot, scatter};
use crate::kernel::dot;
use crate::kernel::small::arg_max;
use crate::samplers::Schedule;

/// The run of a stochastic EM, and the Monte Carlo error of its estimate.
///
/// That error says how far another seed would move the estimate. It is not a standard error.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    iterates: Vec<Parameters>,
    burn_in: usize,
    /// Errors in the shape of parameters.
    errors: Parameters,
}

impl Trace {
    /// The parameters after each iteration, with the traits' order and signs held still.
    pub fn iterates(&self) -> &[Parameters] {
        &self.iterates
    }

    /// The number of iterates that were discarded.
    pub fn burn_in(&self) -> usize {
        self.burn_in
    }

    /// The number of iterates, after the burn-in, that make the estimate. It is odd.
    pub fn window(&self) -> usize {
        self.iterates.len() - self.burn_in
    }

    /// The Monte Carlo error of each loading.
    pub fn loading_errors(&self) -> &DMatrix<f64> {
        &self.errors.loadings
    }

    /// The Monte Carlo error of each intercept.
    pub fn intercept_errors(&self) -> &[Vec<f64>] {
        &self.errors.intercepts
    }

    /// The Monte Carlo error of each correlation or covariance.
    pub fn covariance_errors(&self) -> &DMatrix<f64> {
        &self.errors.covariance
    }

    /// Puts every iterate on the axes that the estimate is reported on, and finds the errors there.
    pub(crate) fn turned(self, list: Vec<Slot>, turn: impl Fn(&Parameters) -> Parameters) -> Self {
        let mut series = Series::new(
            list,
            Schedule::default()
                .burn_in(self.burn_in)
                .window(self.window()),
        );
        self.iterates
            .iter()
            .for_each(|iterate| series.record(turn(iterate)));
        series.finish().1
    }
}

/// A chain that is still running.
#[derive(Debug)]
pub(super) struct Series {
    schedule: Schedule,
    list: Vec<Slot>,
    iterates: Vec<Parameters>,
    /// Each parameter's values so far.
    values: Vec<Vec<f64>>,
    next_check: usize,
}

impl Series {
    /// Fewer iterates than this show neither a trend nor an autocorrelation.
    const SHORTEST: usize = 60;
    const LEAST_BURN_IN: usize = 10;
    /// The chain is judged again whenever it has grown by one part in this many.
    const CHECKS: usize = 5;
    /// No parameter's squared error counts as more than this many times the aim.
    const MOST_EXCESS: f64 = 4.0;
    /// The median of normal iterates is this much noisier than their mean.
    const MEDIAN_NOISE: f64 = 1.15;

    pub fn new(list: Vec<Slot>, schedule: Schedule) -> Self {
        let next_check = schedule.burn_in.unwrap_or(Self::LEAST_BURN_IN)
            + schedule.window.unwrap_or(Self::SHORTEST);
        Self {
            schedule,
            values: vec![Vec::new(); list.len()],
            list,
            iterates: Vec::new(),
            next_check,
        }
    }

    pub fn len(&self) -> usize {
        self.iterates.len()
    }

    fn record(&mut self, iterate: Parameters) {
        self.values
            .iter_mut()
            .zip(&self.list)
            .for_each(|(values, parameter)| values.push(parameter.get(&iterate)));
        self.iterates.push(iterate);
    }

    /// Adds an iterate, and says whether that is enough.
    pub fn push(&mut self, iterate: Parameters) -> bool {
        self.record(iterate);
        if self.len() < self.next_check {
            return false;
        }
        self.next_check += self.len() / Self::CHECKS + 1;
        let burn_in = self.settled_from();
        if self.schedule.burn_in.is_none() && burn_in >= self.len() / 2 {
            return false;
        }
        if let Some(window) = self.schedule.window {
            return self.len() >= burn_in + window;
        }
        // The iterates of a runaway item never settle, and should not hold up all the others.
        let window = (self.len() - burn_in) as f64;
        let shares: Vec<f64> = self
            .values
            .iter()
            .filter_map(|values| spread(&values[burn_in..]))
            .map(|(_, time)| {
                (time / window).min(Self::MOST_EXCESS * self.schedule.precision.powi(2))
            })
            .collect();
        shares.iter().sum::<f64>() <= shares.len() as f64 * self.schedule.precision.powi(2)
    }

    /// The burn-in, up to half the chain, that leaves the least variance of the mean: the MSER
    /// rule.
    fn settled_from(&self) -> usize {
        let len = self.len();
        if let Some(burn_in) = self.schedule.burn_in {
            return burn_in.min(len - 1);
        }
        let cuts: Vec<usize> = (1..=5).map(|tenths| len * tenths / 10).collect();
        let mut scores = vec![0.0; cuts.len()];
        for values in &self.values {
            let whole = variance(values);
            if whole > 0.0 {
                scores.iter_mut().zip(&cuts).for_each(|(score, &cut)| {
                    *score -= variance(&values[cut..]) / whole / (len - cut) as f64
                });
            }
        }
        cuts[arg_max(scores)]
    }

    /// The estimate, and the trace behind it.
    pub fn finish(self) -> (Parameters, Trace) {
        let len = self.len();
        let window = self
            .schedule
            .window
            .map_or(len - self.settled_from(), |window| window.min(len));
        let burn_in = len - (window - (1 - window % 2));
        let (kept, mut estimate) = (&self.iterates[burn_in..], self.iterates[len - 1].clone());
        let mut errors = Vec::new();
        for (parameter, values) in self.list.iter().zip(&self.values) {
            let (values, is_loading) = (
                &values[burn_in..],
                matches!(parameter, Slot::Loading { .. }),
            );
            parameter.set(
                &mut estimate,
                if is_loading {
                    median(values.to_vec())
                } else {
                    mean(values)
                },
            );
            let factor = if is_loading { Self::MEDIAN_NOISE } else { 1.0 };
            errors.push(spread(values).map_or(0.0, |(variance, time)| {
                factor * (variance * time / values.len() as f64).sqrt()
            }));
        }
        for item in 0..estimate.n_items() {
            // An item that hops between traits has a zero median on each. It gets its commonest.
            let is_empty = |parameters: &Parameters| parameters.loadings.row(item).amax() == 0.0;
            if is_empty(&estimate)
                && 2 * kept.iter().filter(|iterate| is_empty(iterate)).count() < kept.len()
            {
                let used = |k: usize| {
                    kept.iter()
                        .map(move |iterate| iterate.loadings[(item, k)])
                        .filter(|&a| a != 0.0)
                };
                let main = arg_max((0..estimate.n_traits()).map(|k| used(k).count() as f64));
                estimate.loadings[(item, main)] = median(used(main).collect());
            }
        }
        let errors = scatter(&estimate, &self.list, errors);
        (
            estimate,
            Trace {
                iterates: self.iterates,
                burn_in,
                errors,
            },
        )
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    values
        .iter()
        .map(|value| (value - centre).powi(2))
        .sum::<f64>()
        / values.len() as f64
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The variance of a series that varies, and how many of its values are worth one independent draw.
fn spread(values: &[f64]) -> Option<(f64, f64)> {
    let centre = mean(values);
    let centred: Vec<f64> = values.iter().map(|value| value - centre).collect();
    let product = |lag: usize| dot(&centred[lag..], &centred);
    let squares = Some(product(0)).filter(|&squares| squares > 1e-20)?;
    // Geyer's rule: sum autocorrelations in pairs for as long as the pairs are positive.
    let pairs =
        (0..values.len() / 2).map(|pair| (product(2 * pair) + product(2 * pair + 1)) / squares);
    let time = (2.0 * pairs.take_while(|&pair| pair > 0.0).sum::<f64>() - 1.0).max(1.0);
    // Taking the series' own mean out has hidden part of the autocorrelation.
    Some((
        squares / values.len() as f64,
        time * (1.0 + 4.0 * time / values.len() as f64),
    ))
}
