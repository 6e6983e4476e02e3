//! The groups and the regression of a saved model.

use std::collections::BTreeSet;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::invalid;
use crate::data::{Coding, Predictor, Predictors};
use crate::error::{check_limit, check_shape};
use crate::kernel::linalg::{matrix_of_rows, rows_of};
use crate::{Parameters, Result, limits};

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPopulation {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    groups: Option<SavedGroups>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    covariates: Vec<SavedCovariate>,
}

/// The reference group has the file's own mean and covariance.
#[derive(Serialize, Deserialize)]
struct SavedGroups {
    fact: String,
    reference: String,
    others: Vec<SavedGroup>,
}

#[derive(Serialize, Deserialize)]
struct SavedGroup {
    name: String,
    mean: Vec<f64>,
    covariance: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
struct SavedCovariate {
    fact: String,
    /// A number has an origin, and a category has levels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<String>,
    /// A row for each of its terms.
    coefficients: Vec<Vec<f64>>,
}

impl SavedGroups {
    fn of(parameters: &Parameters) -> Option<Self> {
        let grouping = parameters.population.predictors.grouping.as_ref()?;
        let groups = parameters.groups();
        let others = groups[1..].iter().map(|group| SavedGroup {
            name: group.name.to_owned(),
            mean: group.mean.as_slice().to_vec(),
            covariance: rows_of(group.covariance).collect(),
        });
        Some(Self {
            fact: grouping.fact.clone(),
            reference: groups[0].name.to_owned(),
            others: others.collect(),
        })
    }

    fn predictor(&self) -> Result<Predictor> {
        check_limit("groups", 1 + self.others.len(), limits::GROUPS)?;
        let others = self.others.iter().map(|group| group.name.clone());
        with_levels(
            &self.fact,
            [self.reference.clone()].into_iter().chain(others).collect(),
        )
    }
}

impl SavedCovariate {
    fn predictor(&self) -> Result<Predictor> {
        let predictor = match self.origin {
            Some(origin) if self.levels.is_empty() => Predictor {
                fact: self.fact.clone(),
                coding: Coding::Number { origin },
            },
            _ => with_levels(&self.fact, self.levels.clone())?,
        };
        let terms = predictor.terms().len();
        check_shape(
            "rows of a saved covariate's coefficients",
            terms,
            self.coefficients.len(),
        )?;
        Ok(predictor)
    }
}

fn with_levels(fact: &str, levels: Vec<String>) -> Result<Predictor> {
    if levels.len() < 2 || BTreeSet::from_iter(&levels).len() < levels.len() {
        return Err(invalid(format!(
            "{fact:?} needs two or more levels that all differ"
        )));
    }
    Ok(Predictor {
        fact: fact.to_owned(),
        coding: Coding::Levels(levels),
    })
}

impl SavedPopulation {
    pub fn of(parameters: &Parameters) -> Self {
        let mut rows = rows_of(&parameters.population.effects);
        let covariate = |predictor: &Predictor| SavedCovariate {
            fact: predictor.fact.clone(),
            origin: match predictor.coding {
                Coding::Number { origin } => Some(origin),
                Coding::Levels(_) => None,
            },
            levels: predictor.levels().to_vec(),
            coefficients: rows.by_ref().take(predictor.terms().len()).collect(),
        };
        Self {
            groups: SavedGroups::of(parameters),
            covariates: parameters
                .population
                .predictors
                .covariates
                .iter()
                .map(covariate)
                .collect(),
        }
    }

    /// `parameters` with these groups and this regression.
    pub fn restore(self, mut parameters: Parameters) -> Result<Parameters> {
        let predictors = Predictors {
            grouping: self
                .groups
                .as_ref()
                .map(SavedGroups::predictor)
                .transpose()?,
            covariates: self
                .covariates
                .iter()
                .map(SavedCovariate::predictor)
                .collect::<Result<_>>()?,
        };
        check_limit(
            "terms of the regression",
            predictors.terms().len(),
            limits::COVARIATES,
        )?;
        check_versions(&parameters, &predictors)?;
        parameters.set_predictors(Arc::new(predictors));
        for (saved, group) in self
            .groups
            .into_iter()
            .flat_map(|groups| groups.others)
            .zip(1..)
        {
            *parameters.mean_of_mut(group) = DVector::from_vec(saved.mean);
            *parameters.covariance_of_mut(group) = matrix_of_rows(
                "entries in a row of a group's covariance",
                &saved.covariance,
            )?;
        }
        let rows: Vec<_> = self
            .covariates
            .iter()
            .flat_map(|covariate| &covariate.coefficients)
            .collect();
        let effects: DMatrix<f64> = matrix_of_rows("coefficients of a term", &rows)?;
        check_shape(
            "coefficients of a term",
            parameters.population.effects.ncols(),
            effects.ncols(),
        )?;
        parameters.population.effects = effects;
        parameters.validated()
    }
}

/// Each version has to be the only one that a known group has of an item that is no version itself.
fn check_versions(parameters: &Parameters, predictors: &Predictors) -> Result<()> {
    let mut seen = BTreeSet::new();
    for item in parameters.items() {
        let Some((of, group)) = item.version_of() else {
            continue;
        };
        let is_original = parameters.items()[parameters.item_index(of)?]
            .version_of()
            .is_none();
        let is_known = predictors.groups().iter().any(|name| name == group);
        if !is_original || !is_known || !seen.insert((of, group)) {
            return Err(invalid(format!(
                "{:?} is no valid version of an item for a group",
                item.name()
            )));
        }
    }
    Ok(())
}
