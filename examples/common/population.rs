//! The flags and the JSON for groups and covariates.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sparse_mirt::data::Covariate;
use sparse_mirt::models::Mgrm;
use sparse_mirt::{Estimator, Fit, Responses, Result};

use super::{Input, rows};

/// The fact that `--booklets` makes.
const BOOKLET: &str = "booklet";

#[derive(clap::Args)]
#[command(next_help_heading = "Groups and covariates")]
pub struct Population {
    /// The column whose values are the groups.
    #[arg(long, value_name = "COLUMN", requires = "responses")]
    pub group: Option<String>,
    /// Take the forms of the test for the groups. They are found from the items that were answered.
    #[arg(long, conflicts_with = "group")]
    booklets: bool,
    /// The group that sets the scale. By default it is the first by number or by alphabet.
    #[arg(long, value_name = "VALUE", requires = "group")]
    reference: Option<String>,
    /// Columns to regress the traits on. Numbers get a slope, and words a term for each level.
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "A,B,..",
        requires = "responses"
    )]
    covariates: Vec<String>,
    /// Further covariates, or some of those, whose numbers are only labels.
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "A,B,..",
        requires = "responses"
    )]
    categorical: Vec<String>,
    /// A table about the persons that has those columns, if the responses' file does not.
    #[arg(long, value_name = "PERSONS.csv", requires = "responses")]
    facts: Option<PathBuf>,
    /// Drop the persons whose group or covariate is missing, instead of refusing them.
    #[arg(long)]
    drop_unknown: bool,
}

impl Population {
    /// The responses, with the columns that these flags name as their facts.
    pub fn read(&self, input: &Input, path: &Path) -> Result<Responses> {
        let names: Vec<&String> = self
            .group
            .iter()
            .chain(&self.covariates)
            .chain(&self.categorical)
            .collect();
        let mut responses = match &self.facts {
            Some(facts) => {
                let reader = input
                    .id
                    .iter()
                    .fold(input.reader(), |reader, id| reader.id_column(id));
                reader
                    .missing(&input.missing)
                    .join_facts(input.read(path)?, facts)?
            }
            None => input.read_with_facts(path, &names)?,
        };
        if self.booklets {
            let forms = responses.booklets(BOOKLET)?;
            responses = responses.with_fact(forms)?;
        }
        if self.drop_unknown {
            responses.drop_persons_without(names)
        } else {
            Ok(responses)
        }
    }

    pub fn apply(&self, mut estimator: Estimator<Mgrm>) -> Estimator<Mgrm> {
        if self.booklets {
            estimator = estimator.groups(BOOKLET);
        }
        estimator = self.group.iter().fold(estimator, Estimator::groups);
        estimator = self
            .reference
            .iter()
            .fold(estimator, Estimator::reference_group);
        let others = self
            .covariates
            .iter()
            .filter(|name| !self.categorical.contains(name));
        estimator
            .covariates(others)
            .covariates(self.categorical.iter().map(Covariate::categorical))
    }
}

/// Adds the keys `groups` and `regression`, as far as the fit has them.
pub fn add_json(json: &mut Value, fit: &Fit) {
    let parameters = fit.parameters();
    let groups = parameters
        .groups()
        .into_iter()
        .zip(fit.group_sizes())
        .map(|(group, persons)| {
            json!({
                "name": group.name,
                "n_persons": persons,
                "mean": group.mean.as_slice(),
                "covariance": rows(group.covariance),
            })
        });
    if groups.len() > 0 {
        json["groups"] = groups.collect();
    }
    if let Some(regression) = parameters.regression() {
        json["regression"] = json!({
            "terms": regression.terms,
            "coefficients": rows(&regression.coefficients),
        });
    }
    if !parameters.facts().is_empty() {
        json["total_covariance"] = json!(rows(&fit.total_covariance()));
    }
}
