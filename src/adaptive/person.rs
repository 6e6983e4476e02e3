//! What is known of one person before their test.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::AdaptiveTest;
use crate::models::Prepared;
use crate::{Error, Result};

/// A prior for one person, and items that they should not get. See [`AdaptiveTest::start_for`].
///
/// Both are kept in the test's [`Record`](super::Record).
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Person, Step};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 1).items_per_trait(60, 0).simulate(1)?.parameters;
/// let test = AdaptiveTest::builder(&bank).stopping(FixedLength(10)).build()?;
/// let mut first = test.start(1);
/// while let Step::Ask(item) = first.step() {
///     first.answer(item, (item % 2) as i32)?;
/// }
///
/// // Months later: the old score, with room for growth, and none of the old items.
/// let person = Person::new()
///     .prior(&first.score().estimate, &first.score().covariance.add_scalar(0.25))
///     .leave_out(first.record().answers.into_iter().map(|(name, _)| name));
/// assert_eq!(test.start_for(&person, 2)?.score().estimate, first.score().estimate);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[must_use]
pub struct Person {
    prior: Option<Prior>,
    left_out: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Prior {
    mean: Vec<f64>,
    covariance: Vec<Vec<f64>>,
}

impl Person {
    /// With the bank's prior, and no item left out.
    pub fn new() -> Self {
        Self::default()
    }

    /// A normal prior in place of the bank's. It steers the choice of items, and is part of the
    /// score.
    pub fn prior(mut self, mean: &[f64], covariance: &DMatrix<f64>) -> Self {
        let rows = covariance.row_iter();
        self.prior = Some(Prior {
            mean: mean.to_vec(),
            covariance: rows.map(|row| row.iter().copied().collect()).collect(),
        });
        self
    }

    /// Adds bank items or new ones that are never to be asked, by name.
    ///
    /// A name that the test lacks is refused, so drop any items that have been retired. A passage
    /// that is given whole goes with any of its items.
    pub fn leave_out(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.left_out.extend(names.into_iter().map(Into::into));
        self
    }
}

/// A [`Person`] in the terms of one test.
#[derive(Clone, Debug, Default)]
pub(super) struct Profile {
    pub person: Person,
    /// The bank with the person's prior, if they have one.
    pub model: Option<Arc<Prepared>>,
    /// In rising order, and so with any new items last.
    pub left_out: Vec<usize>,
    /// Items that meet the blueprint without those, if they are known.
    pub some_test: Option<Vec<usize>>,
}

impl Profile {
    /// For a stored test, which may name items that have been retired since.
    pub fn new(test: &AdaptiveTest, person: &Person) -> Result<Self> {
        let with_prior = |prior: &Prior| {
            let bank = test.bank().clone().with_mean(&prior.mean)?;
            let bank = bank.with_covariance_rows(&prior.covariance)?;
            Ok::<_, Error>(Arc::new(Prepared::new(&bank)))
        };
        let names = person.left_out.iter();
        let mut left_out: Vec<usize> = names.filter_map(|name| test.item_index(name)).collect();
        left_out.sort_unstable();
        Ok(Self {
            person: person.clone(),
            model: person.prior.as_ref().map(with_prior).transpose()?,
            left_out,
            some_test: None,
        })
    }

    /// For a test that is to begin.
    pub fn checked(test: &AdaptiveTest, person: &Person) -> Result<Self> {
        let is_unknown = |name: &&String| test.item_index(name).is_none();
        if let Some(name) = person.left_out.iter().find(is_unknown) {
            return Err(Error::UnknownItem { name: name.clone() });
        }
        let mut profile = Self::new(test, person)?;
        let left_out = profile.left_out_of_bank(test.bank().n_items());
        profile.some_test = test.0.some_test_without(left_out)?;
        Ok(profile)
    }

    pub fn left_out_of_bank(&self, n_items: usize) -> &[usize] {
        &self.left_out[..self.left_out.partition_point(|&item| item < n_items)]
    }
}
