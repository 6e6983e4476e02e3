//! Items that were given to some persons and not to others because of their answers.

use super::curves::Curves;
use super::pair_sums::Sums;
use crate::correlations::is_routed;
use crate::{Note, Responses};

/// An item is selective if its respondents' mean on another item is off by this many standard
/// deviations, and by this many standard errors, which no pair among thousands reaches by chance.
const LEAST_SHIFT: f64 = 0.05;
const SIGNIFICANT: f64 = 5.0;

#[derive(Debug)]
pub(super) struct Selection {
    /// For each item, whether its respondents are unlike the other persons.
    pub is_selective: Vec<bool>,
    /// The clearest case.
    pub note: Option<Note>,
}

/// The weight of an item's answers, and the mean and variance of their scores less the model's
/// mean.
struct Overall {
    count: f64,
    mean: f64,
    variance: f64,
}

impl Overall {
    fn new(counts: &[f64], centre: f64) -> Self {
        let count: f64 = counts.iter().sum();
        let moment = |power| {
            counts
                .iter()
                .zip(0..)
                .map(|(n, m)| n * (f64::from(m) - centre).powi(power))
                .sum::<f64>()
                / count
        };
        Self {
            count,
            mean: moment(1),
            variance: moment(2) - moment(1).powi(2),
        }
    }

    /// How many standard errors a part of its respondents is off, if that shows selection.
    fn selection(&self, count: f64, mean: f64) -> Option<f64> {
        let shift = (mean - self.mean).abs() / self.variance.max(f64::EPSILON).sqrt();
        let errors = shift * (count / (1.0 - count / self.count).max(f64::EPSILON)).sqrt();
        (shift > LEAST_SHIFT && errors > SIGNIFICANT).then_some(errors)
    }
}

impl Selection {
    /// From the sums of each pair of items, as (higher index, lower index).
    pub fn new(
        responses: &Responses,
        curves: &Curves,
        pairs: impl Iterator<Item = ((usize, usize), Sums)>,
    ) -> Self {
        let (catalogue, counts) = (&*responses.catalogue, responses.counts());
        let overall =
            |item: usize| Overall::new(&counts[catalogue.cells(item)], curves.items[item].mean);
        let overall: Vec<Overall> = (0..responses.n_items()).map(overall).collect();
        let mut is_selective = vec![false; responses.n_items()];
        let mut clearest = (0.0, None);
        for ((high, low), sums) in pairs {
            for (earlier, given, mean) in [(high, low, sums.means().0), (low, high, sums.means().1)]
            {
                let Some(errors) = overall[earlier].selection(sums.count(), mean) else {
                    continue;
                };
                is_selective[given] = true;
                if errors > clearest.0 {
                    let name = |item: usize| catalogue.items[item].name().to_owned();
                    clearest = (
                        errors,
                        Some(Note::SelectiveGaps {
                            given: name(given),
                            earlier: name(earlier),
                        }),
                    );
                }
            }
        }
        // In an adaptive test even a rarely used item is selective, though too few persons show it.
        let is_complete = responses.n_answers() == responses.n_persons() * responses.n_items();
        if !is_complete && is_routed(responses, &counts) {
            let everyone = responses.sample_size();
            for (is_selective, item) in is_selective.iter_mut().zip(&overall) {
                *is_selective |= 2.0 * item.count < everyone;
            }
            clearest.1.get_or_insert(Note::RoutedAnswers);
        }
        Self {
            is_selective,
            note: clearest.1,
        }
    }
}
