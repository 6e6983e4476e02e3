//! A real questionnaire with its scoring key.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sparse_mirt::models::Pattern;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::{Responses, metrics};

use crate::Result;

pub struct Keyed {
    pub name: String,
    pub file: PathBuf,
    pub responses: Responses,
    /// 1 where an item is on a scale.
    key: DMatrix<f64>,
}

impl Keyed {
    /// The tests that `keyed/keys.json` lists. Each one's file is in `keyed`, or else in the folder
    /// itself.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let keys: Value =
            serde_json::from_str(&std::fs::read_to_string(folder.join("keyed/keys.json"))?)?;
        let mut tests = Vec::new();
        for (name, scales) in keys.as_object().ok_or("the keys are not an object")? {
            let beside_keys = folder.join(format!("keyed/{name}.csv"));
            let file = if beside_keys.exists() {
                beside_keys
            } else {
                folder.join(format!("{name}.csv"))
            };
            let responses = Responses::from_csv(&file)?;
            let scales = scales
                .as_object()
                .ok_or("a test's scales are not an object")?;
            let mut key = DMatrix::zeros(responses.n_items(), scales.len());
            for (k, members) in scales.values().enumerate() {
                for (item, own) in responses.items().iter().enumerate() {
                    let members = members.as_array().ok_or("a scale is not a list")?;
                    key[(item, k)] = f64::from(members.iter().any(|member| member == own.name()));
                }
            }
            tests.push(Self {
                name: name.clone(),
                file,
                responses,
                key,
            });
        }
        Ok(tests)
    }

    pub fn n_scales(&self) -> usize {
        self.key.ncols()
    }

    /// The key as a pattern, if it gives each item exactly one scale.
    pub fn simple_pattern(&self) -> Option<Pattern> {
        let is_simple = self.key.row_iter().all(|row| row.sum() == 1.0);
        Pattern::from_matrix(&self.key).ok().filter(|_| is_simple)
    }

    /// The adjusted Rand index with the key, over the items that are on exactly one scale.
    pub fn agreement<T: Ord>(&self, clusters: &[T]) -> Result<f64> {
        let rows = self
            .key
            .row_iter()
            .zip(clusters)
            .filter(|(row, _)| row.sum() == 1.0);
        let (keyed, found): (Vec<usize>, Vec<&T>) = rows
            .map(|(row, found)| (row.transpose().imax(), found))
            .unzip();
        Ok(metrics::adjusted_rand_index(&keyed, &found)?)
    }
}
