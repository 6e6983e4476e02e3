//! The results of simulated tests.

use std::fmt;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::{Composite, StopReason};
use crate::error::check_option;
use crate::kernel::small::largest;
use crate::{Responses, Result};

/// The summary groups persons between these values: about -2, -1, 0, 1 and 2 on a standard trait.
const PRINTED_CUTS: [f64; 4] = [-1.5, -0.5, 0.5, 1.5];

/// The results of simulated tests, with a row for each person. It prints as a summary, with a table
/// by ability for each trait.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// The true traits.
    pub traits: DMatrix<f64>,
    /// The final MAP estimates.
    pub estimates: DMatrix<f64>,
    /// The estimates less the true traits.
    pub errors: DMatrix<f64>,
    /// The number of bank items in each test.
    pub lengths: Vec<usize>,
    /// Why each test ended.
    pub stop_reasons: Vec<StopReason>,
    /// The number of tests that ended with an [unmet rule](super::Session::unmet_rules).
    pub unmet_blueprints: usize,
    /// The share of tests in which each bank item appeared.
    pub exposure: Vec<f64>,
    /// All answers, to bank items and to new ones, as a service would log them.
    pub responses: Responses,
    pub(super) trait_names: Vec<String>,
}

/// The tests of the persons in one range of true ability.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AbilityGroup {
    /// The range. The outer ones have no end.
    pub ability: Range<f64>,
    /// The number of persons in it.
    pub persons: usize,
    /// The mean of the estimated ability less the true one.
    pub bias: f64,
    /// The root mean square of the same.
    pub rmse: f64,
    /// The mean number of bank items in a test.
    pub mean_length: f64,
    /// The share of these tests in which each bank item appeared.
    pub exposure: Vec<f64>,
}

impl AbilityGroup {
    /// The exposure of the most used item. In a small group, chance alone puts it past a limit.
    pub fn max_exposure(&self) -> f64 {
        largest(self.exposure.iter().copied())
    }

    /// As [`Simulation::overlap`], between two of these persons.
    pub fn overlap(&self) -> Option<f64> {
        overlap(&self.exposure, self.persons)
    }
}

/// An item that is in n tests is shared by n (n - 1) ordered pairs of them.
fn overlap(exposure: &[f64], persons: usize) -> Option<f64> {
    let (tests, length) = (persons as f64, exposure.iter().sum::<f64>());
    let pairs = exposure.iter().map(|rate| rate * (rate * tests - 1.0));
    (persons > 1 && length > 0.0).then(|| pairs.sum::<f64>().max(0.0) / (tests - 1.0) / length)
}

impl Simulation {
    /// The mean number of bank items in a test.
    pub fn mean_length(&self) -> f64 {
        self.lengths.iter().sum::<usize>() as f64 / self.lengths.len() as f64
    }

    /// The root mean squared error, over persons and traits.
    pub fn rmse(&self) -> f64 {
        (self.errors.norm_squared() / self.errors.len() as f64).sqrt()
    }

    /// The mean absolute error, over persons and traits.
    pub fn ame(&self) -> f64 {
        self.errors.abs().mean()
    }

    /// The exposure of the most used item.
    pub fn max_exposure(&self) -> f64 {
        largest(self.exposure.iter().copied())
    }

    /// The mean number of bank items that two persons' tests share, over the mean length. There is
    /// none with one person, or if no item was asked.
    pub fn overlap(&self) -> Option<f64> {
        overlap(&self.exposure, self.lengths.len())
    }

    /// Bias, error and exposure between these cuts on a composite of the true traits. A range with
    /// nobody in it is left out.
    ///
    /// ```
    /// use sparse_mirt::adaptive::{AdaptiveTest, Composite, FixedLength, Simulator};
    /// use sparse_mirt::simulate::Design;
    ///
    /// let data = Design::block(1000, 2).items_per_trait(60, 20).simulate(1)?;
    /// let test = AdaptiveTest::builder(&data.parameters).stopping(FixedLength(20)).build()?;
    /// let simulation = Simulator::new(&test).run(&data.traits, 1)?;
    /// let groups = simulation.by_ability(&Composite::new([1.0, 0.0]), &[-1.0, 1.0])?;
    /// assert!(groups[0].bias > 0.0 && groups[2].bias < 0.0); // the prior pulls inwards
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless there is a weight for each trait, and the cuts are finite and rise.
    pub fn by_ability(&self, ability: &Composite, cuts: &[f64]) -> Result<Vec<AbilityGroup>> {
        ability.check(self.traits.ncols())?;
        let are_valid = cuts.iter().all(|cut| cut.is_finite()) && cuts.is_sorted_by(|a, b| a < b);
        check_option(are_valid, "the cuts", "finite and rising", cuts)?;
        let weights = DVector::from_column_slice(&ability.weights);
        let errors = &self.errors * &weights;
        let mut members = vec![Vec::new(); cuts.len() + 1];
        for (person, &value) in (&self.traits * &weights).iter().enumerate() {
            members[cuts.partition_point(|&cut| cut <= value)].push(person);
        }
        let edges = [&[f64::NEG_INFINITY], cuts, &[f64::INFINITY]].concat();
        let groups = edges.array_windows().zip(members);
        Ok(groups
            .filter(|(_, persons)| !persons.is_empty())
            .map(|(&[low, high], persons)| self.group(low..high, &persons, &errors))
            .collect())
    }

    fn group(&self, ability: Range<f64>, persons: &[usize], errors: &DVector<f64>) -> AbilityGroup {
        let size = persons.len() as f64;
        let mean = |value: &dyn Fn(usize) -> f64| {
            persons.iter().map(|&person| value(person)).sum::<f64>() / size
        };
        let mut counts = vec![0u32; self.responses.n_items()];
        for (item, _) in persons.iter().flat_map(|&row| self.responses.answers(row)) {
            counts[item] += 1;
        }
        counts.truncate(self.exposure.len());
        AbilityGroup {
            ability,
            persons: persons.len(),
            bias: mean(&|person| errors[person]),
            rmse: mean(&|person| errors[person].powi(2)).sqrt(),
            mean_length: mean(&|person| self.lengths[person] as f64),
            exposure: counts.into_iter().map(|n| f64::from(n) / size).collect(),
        }
    }

    fn write_by_ability(&self, f: &mut fmt::Formatter<'_>, k: usize, name: &str) -> fmt::Result {
        let mut weights = vec![0.0; self.trait_names.len()];
        weights[k] = 1.0;
        let width = name.chars().count().max("-1.5 to -0.5".len());
        writeln!(
            f,
            "\n{name:width$}  persons    bias   RMSE  length  greatest exposure  overlap"
        )?;
        let groups = self.by_ability(&Composite::new(weights), &PRINTED_CUTS);
        for group in groups.unwrap_or_default() {
            let range = match (group.ability.start, group.ability.end) {
                (f64::NEG_INFINITY, end) => format!("below {end}"),
                (start, f64::INFINITY) => format!("from {start}"),
                (start, end) => format!("{start} to {end}"),
            };
            let overlap = group.overlap();
            writeln!(
                f,
                "{range:width$}  {:7}  {:6.3}  {:5.3}  {:6.1}  {:17.3}  {:>7}",
                group.persons,
                group.bias,
                group.rmse,
                group.mean_length,
                group.max_exposure(),
                overlap.map_or("-".to_owned(), |share| format!("{share:.3}")),
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tests, length) = (self.lengths.len(), self.mean_length());
        writeln!(f, "{tests} tests of {length:.1} items on average")?;
        writeln!(
            f,
            "RMSE {:.3}, mean absolute error {:.3}, bias {:.3}",
            self.rmse(),
            self.ame(),
            self.errors.mean()
        )?;
        writeln!(
            f,
            "{} of {} items used, none in over {:.1}% of tests",
            self.exposure.iter().filter(|&&rate| rate > 0.0).count(),
            self.exposure.len(),
            100.0 * self.max_exposure()
        )?;
        if let Some(overlap) = self.overlap() {
            writeln!(f, "Two tests share {:.1}% of their items", 100.0 * overlap)?;
        }
        if self.unmet_blueprints > 0 {
            writeln!(f, "{} tests missed the blueprint", self.unmet_blueprints)?;
        }
        for (k, name) in self.trait_names.iter().enumerate() {
            self.write_by_ability(f, k, name)?;
        }
        Ok(())
    }
}
