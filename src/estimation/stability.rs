//! How much of a found structure survives resampling the persons.

use std::fmt;

use nalgebra::DMatrix;
use rand::distr::{Distribution, weighted::WeightedIndex};
use rayon::prelude::*;

use super::{Fit, calls};
use crate::engine::Settings;
use crate::error::{check_count, check_limit};
use crate::kernel::{mix, stream};
use crate::rotation::best_axes;
use crate::{Error, Responses, Result, limits, text};

/// How often each loading is selected in bootstrap resamples. It prints as a table.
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
}

pub(super) fn assess(
    settings: &Settings,
    responses: &Responses,
    resamples: usize,
) -> Result<Stability> {
    check_count("resamples", resamples, limits::REPEATS)?;
    let fit = calls::explore(settings, responses)?;
    let responses = responses.counted()?.into_owned().trust_codes();
    // A count stands for several persons to draw from. A person with a sampling weight is one, who
    // keeps it.
    let ones = vec![1.0; responses.n_persons()];
    let weights = responses.effective_weights();
    let (chances, worth) = if responses.has_sampling_weights() {
        (&ones[..], weights)
    } else {
        (weights, &ones[..])
    };
    let draws = chances.iter().sum::<f64>().round() as usize;
    check_limit("persons", draws, limits::PERSONS)?;
    let persons = WeightedIndex::new(chances).map_err(|_| Error::Empty {
        what: "persons to resample",
    })?;

    let finished = settings.monitor.counter("resampling", resamples);
    let selected = |index: usize| {
        let mut settings = settings.clone();
        (settings.seed, settings.monitor) = (
            mix(settings.seed, index as u64),
            settings.monitor.within("resampling", 0, None),
        );
        // A resample's own noise would pass for model error.
        settings.misfit = Some(fit.evidence.misfit);
        let mut weights = vec![0.0; responses.n_persons()];
        for person in (&persons).sample_iter(stream(settings.seed, 0)).take(draws) {
            weights[person] += worth[person];
        }
        let loadings = match calls::explore(&settings, &responses.clone().counted_as(weights)) {
            Err(
                Error::ConstantItems { .. }
                | Error::DuplicateItems { .. }
                | Error::Shape { .. }
                | Error::SmallGroup { .. }
                | Error::CollinearCovariates { .. },
            ) => {
                return Ok(None);
            }
            refit => refit?.parameters.loadings,
        };
        finished(1)?;
        let axes = best_axes(&loadings, fit.loadings());
        Ok(Some(DMatrix::from_fn(
            loadings.nrows(),
            loadings.ncols(),
            |item, k| f64::from(loadings[(item, axes[k].0)] != 0.0),
        )))
    };
    // Two at a time for each thread would hold too many copies of large data.
    let patterns = (0..resamples)
        .into_par_iter()
        .with_min_len(resamples / rayon::current_num_threads())
        .map(selected);
    let patterns: Vec<DMatrix<f64>> = patterns
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    check_count(
        "resamples in which every item varies",
        patterns.len(),
        limits::REPEATS,
    )?;
    Ok(Stability {
        frequencies: patterns.iter().sum::<DMatrix<f64>>() / patterns.len() as f64,
        resamples: patterns.len(),
        fit,
    })
}

impl fmt::Display for Stability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters = self.fit.parameters();
        let width = text::name_width(parameters.items().iter().map(|item| item.name()));
        writeln!(
            f,
            "Share of {} resamples that select each loading",
            self.resamples
        )?;
        let columns = text::TraitColumns::new(&parameters.trait_names());
        writeln!(f, "{:width$}{}", "item", columns.headings())?;
        for item in parameters.grouped_items() {
            let shares = columns.row(self.frequencies.row(item).iter().copied());
            writeln!(
                f,
                "{:width$}{shares}",
                text::one_line(parameters.items()[item].name())
            )?;
        }
        Ok(())
    }
}
