//! Each person's group and covariates, as the numbers that a model reads.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::predictors::level_key;
use super::{Coding, Predictor, Predictors, Responses};
use crate::error::check_limit;
use crate::{Result, limits};

/// What decides one person's prior. The default is that of everyone in a single population.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Background<'a> {
    pub group: usize,
    /// The value of each of the regression's terms.
    pub covariates: &'a [f64],
}

impl Background<'_> {
    pub(super) fn order(self, other: Self) -> Ordering {
        let by_covariates = || self.covariates.partial_cmp(other.covariates);
        let by_group = self.group.cmp(&other.group);
        by_group.then_with(|| by_covariates().unwrap_or(Ordering::Equal))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Backgrounds {
    /// It is empty if there are no groups.
    groups: Vec<u32>,
    n_terms: usize,
    /// A row for each person.
    covariates: Vec<f64>,
}

impl Backgrounds {
    fn new(responses: &Responses, predictors: &Predictors) -> Result<Self> {
        let n_terms = predictors.terms().len();
        let n_values = responses.n_persons() * n_terms;
        check_limit("values of covariates", n_values, limits::VALUES)?;
        let mut covariates = vec![0.0; n_values];
        let mut first = 0;
        for predictor in &predictors.covariates {
            let rows = covariates.chunks_exact_mut(n_terms);
            for (row, value) in rows.zip(coded(responses, predictor)?) {
                match predictor.coding {
                    Coding::Number { .. } => row[first] = value,
                    Coding::Levels(_) if value > 0.0 => row[first + value as usize - 1] = 1.0,
                    Coding::Levels(_) => {}
                }
            }
            first += predictor.terms().len();
        }
        let mut groups = Vec::new();
        if let Some(grouping) = &predictors.grouping {
            groups.extend(
                coded(responses, grouping)?
                    .into_iter()
                    .map(|level| level as u32),
            );
        }
        Ok(Self {
            groups,
            n_terms,
            covariates,
        })
    }

    #[inline]
    fn of(&self, person: usize) -> Background<'_> {
        Background {
            group: self.groups.get(person).map_or(0, |&group| group as usize),
            covariates: &self.covariates[person * self.n_terms..][..self.n_terms],
        }
    }

    pub fn select(&self, persons: &[usize]) -> Self {
        let groups = persons.iter().filter_map(|&person| self.groups.get(person));
        let covariates = persons
            .iter()
            .flat_map(|&person| self.of(person).covariates);
        Self {
            groups: groups.copied().collect(),
            n_terms: self.n_terms,
            covariates: covariates.copied().collect(),
        }
    }
}

/// Each person's number less its origin, or the place of their level. Someone who has no answers
/// needs neither, and otherwise gets 0.
fn coded(responses: &Responses, predictor: &Predictor) -> Result<Vec<f64>> {
    let fact = responses.fact(&predictor.fact)?;
    let has_answers = |person: usize| !responses.row(person).is_empty();
    fact.check_known(has_answers)?;
    let keys = predictor.levels().iter().map(|level| level_key(level));
    let level_of: BTreeMap<String, u32> = keys.zip(0..).collect();
    let code = |place: usize| match predictor.coding {
        Coding::Number { origin } => Ok(fact.number(place)? - origin),
        Coding::Levels(_) => match level_of.get(&level_key(&fact.values[place])) {
            Some(&level) => Ok(f64::from(level)),
            None => Err(predictor.unknown(&fact.values[place])),
        },
    };
    let codes: Vec<Option<f64>> = (0..fact.values.len())
        .map(|place| code(place).ok())
        .collect();
    let of_person = |person: usize| {
        let place = fact.places[person].map(|place| place as usize);
        match place.map(|place| (place, codes[place])) {
            Some((_, Some(code))) => Ok(code),
            Some((place, None)) if has_answers(person) => code(place),
            _ => Ok(0.0),
        }
    };
    (0..responses.n_persons()).map(of_person).collect()
}

/// One group's weight, and its covariates' mean and covariance.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Census {
    pub size: f64,
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

impl Responses {
    #[inline]
    pub(crate) fn background(&self, person: usize) -> Background<'_> {
        self.backgrounds.of(person)
    }

    /// With each person's background under these predictors.
    pub(crate) fn with_backgrounds(&self, predictors: &Predictors) -> Result<Cow<'_, Self>> {
        if predictors.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let mut copy = self.clone();
        copy.backgrounds = Arc::new(Backgrounds::new(self, predictors)?);
        // A small country may be sampled as thoroughly as a large one.
        copy.weigh_each_group(predictors.n_groups());
        Ok(Cow::Owned(copy))
    }

    /// With nobody's background.
    pub(crate) fn pooled(&self) -> Cow<'_, Self> {
        if *self.backgrounds == Backgrounds::default() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self {
            backgrounds: Arc::default(),
            ..self.answers_only()
        })
    }

    /// The persons of each group, as a population of their own.
    pub(crate) fn by_group(&self, n_groups: usize) -> Vec<Self> {
        let mut members = vec![Vec::new(); n_groups];
        for person in 0..self.n_persons() {
            members[self.background(person).group].push(person);
        }
        let alone = |persons: &Vec<usize>| {
            let mut group = self.rows_only(persons);
            Arc::make_mut(&mut group.backgrounds).groups.clear();
            group
        };
        members.iter().map(alone).collect()
    }

    /// For each group, the weight of its answers in each cell.
    pub(crate) fn counts_by_group(&self, n_groups: usize) -> Vec<Vec<f64>> {
        let mut counts = vec![vec![0.0; self.catalogue.n_cells()]; n_groups];
        for (person, (cells, weight)) in self.rows().enumerate() {
            let counts = &mut counts[self.background(person).group];
            for &cell in cells {
                counts[cell as usize] += weight;
            }
        }
        counts
    }

    /// Of each group's persons who answered something.
    pub(crate) fn census(&self, n_groups: usize) -> Vec<Census> {
        let n_terms = self.backgrounds.n_terms;
        let empty = Census {
            size: 0.0,
            mean: DVector::zeros(n_terms),
            covariance: DMatrix::zeros(n_terms, n_terms),
        };
        let mut census = vec![empty; n_groups];
        let mut away = DVector::zeros(n_terms);
        for (person, (cells, weight)) in self.rows().enumerate() {
            if cells.is_empty() || weight == 0.0 {
                continue;
            }
            // A running mean keeps the digits that sums of squares would lose.
            let Background { group, covariates } = self.background(person);
            let group = &mut census[group];
            group.size += weight;
            if n_terms > 0 {
                let share = weight / group.size;
                away.copy_from_slice(covariates);
                away -= &group.mean;
                group.mean.axpy(share, &away, 1.0);
                group
                    .covariance
                    .ger(share * (1.0 - share), &away, &away, 1.0 - share);
            }
        }
        census
    }
}
