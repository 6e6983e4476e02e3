//! How much of a found structure survives resampling the persons.

use std::fmt;

use nalgebra::DMatrix;
use rand::distr::{Distribution, weighted::WeightedIndex};
use rayon::prelude::*;

use super::{Fit, Intervals, calls};
use crate::data::Key;
use crate::engine::Settings;
use crate::error::{check_count, check_limit, check_option};
use crate::kernel::linalg::on_axes;
use crate::kernel::{mix, stream};
use crate::rotation::best_axes;
use crate::table::Cell;
use crate::{Error, Responses, Result, Table, limits};

/// How often each loading is selected in bootstrap resamples, and intervals that allow for that
/// selection. It prints as a table.
///
/// A resample adds its own noise to the data's, so a true zero is selected now and then.
///
/// ```
/// use sparse_mirt::{Estimator, models::M2pl, simulate::Design};
///
/// let data = Design::block(1000, 2).simulate(1)?;
/// let stability = Estimator::new(M2pl, 2).stability(&data.responses, 20)?;
/// let main = stability.fit.clusters()[0].unwrap();
/// assert!(stability.frequencies[(0, main)] > 0.9);
/// assert!(stability.intervals(0.95)?.lower[(0, main)] > 0.3);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stability {
    /// The fit to all the data, whose traits the resamples' are matched to.
    pub fit: Fit,
    /// The share of the resamples in which each loading is not zero.
    pub frequencies: DMatrix<f64>,
    /// The number of resamples that could be fitted. One in which an item is constant cannot.
    pub resamples: usize,
    /// The loadings of each resample, on the fit's axes.
    slopes: Vec<DMatrix<f64>>,
    standardised: Vec<DMatrix<f64>>,
}

impl Stability {
    /// Intervals for the standardised loadings, at a level such as 0.95.
    ///
    /// Each resample chooses its pattern anew, so they allow for the selection: one reaches zero if
    /// its loading is often dropped, and a zero that is often kept gets one too. Use 50 resamples
    /// or more.
    ///
    /// # Errors
    ///
    /// Unless the level is between 0 and 1, and there are at least ten resamples.
    pub fn intervals(&self, level: f64) -> Result<Intervals> {
        self.check_intervals(level)?;
        let estimates = self.fit.parameters().standardised_loadings();
        let mut intervals = Intervals::new(&estimates, &self.standardised, level);
        // Only an item with several loadings can have one past 1.
        for (at, estimate) in estimates.iter().enumerate() {
            let bound = estimate.abs().max(1.0);
            intervals.lower[at] = intervals.lower[at].max(-bound);
            intervals.upper[at] = intervals.upper[at].min(bound);
        }
        Ok(intervals)
    }

    /// The same for the slopes on the logit scale.
    ///
    /// # Errors
    ///
    /// As [`intervals`](Self::intervals).
    pub fn slope_intervals(&self, level: f64) -> Result<Intervals> {
        self.check_intervals(level)?;
        Ok(Intervals::new(self.fit.loadings(), &self.slopes, level))
    }

    fn check_intervals(&self, level: f64) -> Result<()> {
        const FEWEST_RESAMPLES: usize = 10;
        check_option(
            level > 0.0 && level < 1.0,
            "the level",
            "between 0 and 1",
            level,
        )?;
        let are_enough = self.slopes.len() >= FEWEST_RESAMPLES;
        check_option(
            are_enough,
            "the number of resamples",
            "at least 10",
            self.slopes.len(),
        )
    }

    /// Everything on the key's axes: see [`Fit::with_key`].
    ///
    /// # Errors
    ///
    /// If the key has none of the fit's items.
    pub fn with_key(mut self, key: &Key) -> Result<Self> {
        let axes = self.fit.take_key(key)?;
        self.frequencies = on_axes(&self.frequencies, &axes).abs();
        for loadings in self.slopes.iter_mut().chain(&mut self.standardised) {
            *loadings = on_axes(loadings, &axes);
        }
        Ok(self)
    }

    /// A row for each loading that the fit has or that a fifth of the resamples select, with that
    /// share and its 95% interval.
    pub fn table(&self) -> Table {
        const LEAST_SHARE: f64 = 0.2;
        let parameters = self.fit.parameters();
        let (loadings, names) = (parameters.standardised_loadings(), parameters.trait_names());
        let mut places = Vec::new();
        for item in parameters.grouped_items() {
            places.extend((0..names.len()).map(|k| (item, k)));
        }
        places.retain(|&place| loadings[place] != 0.0 || self.frequencies[place] >= LEAST_SHARE);
        let numbers = |matrix: &DMatrix<f64>| -> Vec<Cell> {
            places
                .iter()
                .map(|&place| Cell::number(matrix[place], 2))
                .collect()
        };

        let items: Vec<usize> = places.iter().map(|place| place.0).collect();
        let title = format!("Standardised loadings in {} resamples", self.resamples);
        let note = "The pattern is chosen anew in each resample, so the 95% intervals allow for its selection. \
                      Selected is the share of the resamples that keep the loading.";
        let mut table = self.fit.item_table(&title, &items);
        table.note = note.to_owned();
        table.add_column(
            "Trait",
            places.iter().map(|place| Cell::text(&names[place.1])),
        );
        table.add_column("Loading", numbers(&loadings));
        if let Ok(intervals) = self.intervals(0.95) {
            table.add_column("2.5%", numbers(&intervals.lower));
            table.add_column("97.5%", numbers(&intervals.upper));
        }
        table.add_column("Selected", numbers(&self.frequencies));
        table
    }
}

impl fmt::Display for Stability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}

/// Draws bootstrap samples of the persons, as new weights for their rows.
struct Resampler {
    responses: Responses,
    persons: WeightedIndex<f64>,
    draws: usize,
}

impl Resampler {
    /// A count stands for several persons to draw from. A person with a sampling weight is one, who
    /// keeps it.
    fn new(responses: &Responses) -> Result<Self> {
        let responses = responses.counted()?.into_owned().trust_codes();
        let chances = if responses.has_sampling_weights() {
            vec![1.0; responses.n_persons()]
        } else {
            responses.effective_weights().to_vec()
        };
        let draws = chances.iter().sum::<f64>().round() as usize;
        check_limit("persons", draws, limits::PERSONS)?;
        let persons = WeightedIndex::new(chances).map_err(|_| Error::Empty {
            what: "persons to resample",
        })?;
        Ok(Self {
            responses,
            persons,
            draws,
        })
    }

    fn draw(&self, seed: u64) -> Responses {
        let mut weights = vec![0.0; self.responses.n_persons()];
        for person in (&self.persons)
            .sample_iter(stream(seed, 0))
            .take(self.draws)
        {
            weights[person] += if self.responses.has_sampling_weights() {
                self.responses.effective_weights()[person]
            } else {
                1.0
            };
        }
        self.responses.clone().counted_as(weights)
    }
}

/// A resample's slopes and standardised loadings on the axes of `fit`, unless it cannot be fitted.
fn refit(
    settings: &Settings,
    resample: &Responses,
    fit: &Fit,
) -> Result<Option<[DMatrix<f64>; 2]>> {
    let found = match calls::explore(settings, resample) {
        Err(
            Error::ConstantItems { .. }
            | Error::DuplicateItems { .. }
            | Error::Shape { .. }
            | Error::SmallGroup { .. }
            | Error::CollinearCovariates { .. },
        ) => return Ok(None),
        found => found?.parameters,
    };
    let standardised = found.standardised_loadings();
    let axes = best_axes(&standardised, &fit.parameters().standardised_loadings());
    Ok(Some([
        on_axes(found.loadings(), &axes),
        on_axes(&standardised, &axes),
    ]))
}

pub(super) fn assess(
    settings: &Settings,
    responses: &Responses,
    resamples: usize,
) -> Result<Stability> {
    check_count("resamples", resamples, limits::REPEATS)?;
    let kept = resamples.saturating_mul(2 * responses.n_items().saturating_mul(settings.n_traits));
    check_limit("loadings of all the resamples", kept, limits::VALUES)?;
    let fit = calls::explore(settings, responses)?;
    let resampler = Resampler::new(responses)?;

    let finished = settings.monitor.counter("resampling", resamples);
    let one = |index: usize| {
        let mut settings = settings.clone();
        settings.seed = mix(settings.seed, index as u64);
        settings.monitor = settings.monitor.within("resampling", 0, None);
        // A resample's own noise would pass for model error.
        settings.misfit = Some(fit.evidence.misfit);
        let found = refit(&settings, &resampler.draw(settings.seed), &fit)?;
        finished(1)?;
        Ok(found)
    };
    // Two at a time for each thread would hold too many copies of large data.
    let found = (0..resamples)
        .into_par_iter()
        .with_min_len(resamples / rayon::current_num_threads())
        .map(one)
        .collect::<Result<Vec<_>>>()?;
    let (slopes, standardised): (Vec<_>, Vec<_>) =
        found.into_iter().flatten().map(<(_, _)>::from).unzip();
    check_count(
        "resamples in which every item varies",
        slopes.len(),
        limits::REPEATS,
    )?;

    let selected = slopes
        .iter()
        .map(|slopes| slopes.map(|slope| f64::from(slope != 0.0)));
    Ok(Stability {
        frequencies: selected.sum::<DMatrix<f64>>() / slopes.len() as f64,
        resamples: slopes.len(),
        fit,
        slopes,
        standardised,
    })
}
