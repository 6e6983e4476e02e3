//! How a model reads facts: one as its groups, and others as the terms of a regression.

use std::collections::BTreeMap;

use super::scale::{label_key, number};
use super::{Fact, Responses};
use crate::error::check_limit;
use crate::{Error, Result, limits};

/// Codes that survey tools use for a number that is missing.
const SENTINELS: [f64; 12] = [
    -9999.0, -999.0, -99.0, -88.0, -77.0, -9.0, -8.0, 99.0, 998.0, 999.0, 9999.0, 99999.0,
];
/// The largest size of a covariate, whose squares then stay far from overflow.
const LARGEST: f64 = 1e30;

/// A value in the form in which it is compared. `1.0` is `1`, but the class `1.10` is not `1.1`.
pub(super) fn level_key(value: &str) -> String {
    match number(value.trim()) {
        Some(size) if size.fract() != 0.0 => value.trim().replace(',', "."),
        _ => label_key(value),
    }
}

/// A fact on which the traits are regressed. A name converts to one.
///
/// A fact that holds numbers gets one slope. One that holds words gets a term for each of its
/// levels but the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Covariate {
    name: String,
    is_categorical: bool,
}

impl Covariate {
    /// A fact whose numbers are only labels, such as codes for regions.
    pub fn categorical(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            is_categorical: true,
        }
    }
}

impl From<String> for Covariate {
    fn from(name: String) -> Self {
        Self {
            name,
            is_categorical: false,
        }
    }
}

impl From<&str> for Covariate {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<&String> for Covariate {
    fn from(name: &String) -> Self {
        name.clone().into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Coding {
    /// The value less this origin.
    Number { origin: f64 },
    /// The first is the reference.
    Levels(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Predictor {
    pub fact: String,
    pub coding: Coding,
}

impl Predictor {
    pub fn levels(&self) -> &[String] {
        match &self.coding {
            Coding::Number { .. } => &[],
            Coding::Levels(levels) => levels,
        }
    }

    /// The value that has no effect.
    pub fn origin(&self) -> String {
        match &self.coding {
            Coding::Number { origin } => origin.to_string(),
            Coding::Levels(levels) => levels[0].clone(),
        }
    }

    /// The place of the level with this label.
    pub fn find(&self, label: &str) -> Result<usize> {
        let key = level_key(label);
        let found = self
            .levels()
            .iter()
            .position(|level| level_key(level) == key);
        found.ok_or_else(|| self.unknown(label))
    }

    pub(super) fn unknown(&self, label: &str) -> Error {
        let levels = crate::notes::some(self.levels());
        Error::InvalidFact {
            fact: self.fact.clone(),
            reason: format!("has no level {label:?} in the model, whose levels are {levels}"),
        }
    }

    pub fn terms(&self) -> Vec<String> {
        let fact = &self.fact;
        match &self.coding {
            Coding::Number { origin } if *origin == 0.0 => vec![fact.clone()],
            Coding::Number { origin } if *origin < 0.0 => vec![format!("{fact} + {}", -origin)],
            Coding::Number { origin } => vec![format!("{fact} - {origin}")],
            Coding::Levels(levels) => {
                let others = levels.iter().skip(1);
                others.map(|level| format!("{fact} = {level}")).collect()
            }
        }
    }
}

/// The facts that a model's persons need. By default there are none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Predictors {
    /// Its levels are the groups.
    pub grouping: Option<Predictor>,
    pub covariates: Vec<Predictor>,
}

impl Predictors {
    /// With the levels and origins that these persons give.
    pub fn new(
        responses: &Responses,
        groups: Option<&str>,
        reference: Option<&str>,
        covariates: &[Covariate],
    ) -> Result<Self> {
        let mut predictors = Self::default();
        if let Some(name) = groups {
            predictors.grouping = Some(grouping(responses, name, reference)?);
        }
        for Covariate {
            name,
            is_categorical,
        } in covariates
        {
            let column = Column::new(responses, name)?;
            let coding = if *is_categorical || !column.is_mostly_numbers() {
                Coding::Levels(column.levels("levels of a covariate", limits::COVARIATES)?)
            } else {
                Coding::Number {
                    origin: column.origin()?,
                }
            };
            predictors.covariates.push(Predictor {
                fact: name.clone(),
                coding,
            });
        }
        check_limit(
            "terms of the regression",
            predictors.terms().len(),
            limits::COVARIATES,
        )?;
        Ok(predictors)
    }

    pub fn is_empty(&self) -> bool {
        self.grouping.is_none() && self.covariates.is_empty()
    }

    /// The groups' names, or none if there is only one population.
    pub fn groups(&self) -> &[String] {
        self.grouping.as_ref().map_or(&[], Predictor::levels)
    }

    pub fn n_groups(&self) -> usize {
        self.groups().len().max(1)
    }

    /// The name of each of the regression's terms.
    pub fn terms(&self) -> Vec<String> {
        self.covariates.iter().flat_map(Predictor::terms).collect()
    }
}

fn grouping(responses: &Responses, name: &str, reference: Option<&str>) -> Result<Predictor> {
    let mut levels = Column::new(responses, name)?.levels("groups", limits::GROUPS)?;
    let with = |levels: &[String]| Predictor {
        fact: name.to_owned(),
        coding: Coding::Levels(levels.to_vec()),
    };
    if let Some(reference) = reference {
        let place = with(&levels).find(reference)?;
        levels[..=place].rotate_right(1);
    }
    Ok(with(&levels))
}

/// A fact among the persons who count in a fit.
struct Column<'a> {
    fact: &'a Fact,
    /// The places of the values that they have, each with the weight of those who have it.
    used: Vec<(usize, f64)>,
}

impl<'a> Column<'a> {
    fn new(responses: &'a Responses, name: &str) -> Result<Self> {
        let fact = responses.fact(name)?;
        let counts =
            |person: usize| !responses.row(person).is_empty() && responses.weights[person] > 0.0;
        fact.check_known(counts)?;
        let mut weights = vec![0.0; fact.values.len()];
        for (person, place) in fact.places.iter().enumerate() {
            if let Some(place) = place.filter(|_| counts(person)) {
                weights[place as usize] += responses.weights[person];
            }
        }
        let used = weights.into_iter().enumerate();
        let used: Vec<(usize, f64)> = used.filter(|(_, weight)| *weight > 0.0).collect();
        let is_stray = |value: &f64| SENTINELS.contains(value) && fact.is_apart(*value, &SENTINELS);
        if let Some(value) = used
            .iter()
            .filter_map(|&(place, _)| fact.numbers[place])
            .find(is_stray)
        {
            return Err(fact.invalid(format!(
                "has the value {value}, far from its others; declare it missing, or recode it if it is real"
            )));
        }
        Ok(Self { fact, used })
    }

    fn is_mostly_numbers(&self) -> bool {
        let is_numeral = |&&(place, _): &&(usize, f64)| {
            let digits = self.fact.values[place].replace([',', '.'], "");
            self.fact.numbers[place].is_some() || number(&digits).is_some()
        };
        2 * self.used.iter().filter(is_numeral).count() > self.used.len()
    }

    /// Numbers in rising order, and then words in that of the alphabet. `Male` and `male` are one.
    fn levels(&self, what: &'static str, limit: usize) -> Result<Vec<String>> {
        let mut by_key: BTreeMap<String, &String> = BTreeMap::new();
        for &(place, _) in &self.used {
            let value = &self.fact.values[place];
            let spelling = by_key.entry(level_key(value)).or_insert(value);
            *spelling = value.min(spelling);
        }
        check_limit(what, by_key.len(), limit)?;
        if by_key.len() < 2 {
            return Err(self.constant());
        }
        let mut levels: Vec<String> = by_key.into_values().cloned().collect();
        let size = |level: &str| number(level).unwrap_or(f64::INFINITY);
        levels.sort_by(|a, b| size(a).total_cmp(&size(b)));
        Ok(levels)
    }

    /// Zero, unless nobody is near it, as for a year of birth. Then it is about the mean, or the
    /// lower of two codes, so that the traits' origin is a person who could exist.
    fn origin(&self) -> Result<f64> {
        let mut lowest = f64::INFINITY;
        let mut highest = f64::NEG_INFINITY;
        let mut sum = 0.0;
        for &(place, weight) in &self.used {
            let value = self.fact.number(place)?;
            lowest = lowest.min(value);
            highest = highest.max(value);
            sum += weight * value;
        }
        if lowest == highest {
            return Err(self.constant());
        }
        if (lowest..=highest).contains(&0.0) {
            return Ok(0.0);
        }
        if self.used.len() == 2 {
            return Ok(lowest);
        }
        let mean = sum / self.used.iter().map(|(_, weight)| weight).sum::<f64>();
        let decimals = (1.0 - (highest - lowest).log10()).floor().max(0.0) as usize;
        Ok(format!("{mean:.decimals$}").parse().unwrap_or(mean))
    }

    fn constant(&self) -> Error {
        let reason = "is the same for everyone who answered; leave it out";
        self.fact.invalid(reason.to_owned())
    }
}

impl Fact {
    /// Refuses a gap in any person who `needs` a value.
    pub(super) fn check_known(&self, needs: impl Fn(usize) -> bool) -> Result<()> {
        let is_lacking = |person: &usize| self.places[*person].is_none() && needs(*person);
        let mut lacking = (0..self.places.len()).filter(is_lacking);
        match lacking.next() {
            Some(first) => Err(Error::MissingFact {
                fact: self.name().to_owned(),
                count: 1 + lacking.count(),
                row: first + 1,
            }),
            None => Ok(()),
        }
    }

    /// The number that the value in this place is.
    pub(super) fn number(&self, place: usize) -> Result<f64> {
        let usable = self.numbers[place].filter(|value| value.abs() <= LARGEST);
        usable.ok_or_else(|| {
            self.invalid(format!(
                "has the value {:?}, which is no clear number; correct it, declare it missing, \
                 or make the covariate categorical",
                self.values[place]
            ))
        })
    }
}
