//! Saving and loading parameters as versioned JSON.

use std::path::Path;
use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::data::{Catalogue, Item};
use crate::error::{check_count, check_shape};
use crate::models::{ItemModel, M2pl, Mgrm};
use crate::{Error, Parameters, Result, limits};

const FORMAT: &str = "sparse-mirt model";
const VERSION: u64 = 1;

/// What every version of the format begins with.
#[derive(Deserialize)]
struct Heading {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u64,
    model: String,
    mean: Vec<f64>,
    covariance: Vec<Vec<f64>>,
    items: Vec<SavedItem>,
}

#[derive(Serialize, Deserialize)]
struct SavedItem {
    name: String,
    codes: Vec<i32>,
    loadings: Vec<f64>,
    intercepts: Vec<f64>,
}

fn invalid(reason: impl ToString) -> Error {
    Error::InvalidModelFile { reason: reason.to_string() }
}

/// A saved model holds the items' names, codes and parameters, and the traits' distribution. It
/// holds no responses. Once loaded it gives the same scores, bit for bit.
///
/// ```
/// use sparse_mirt::{Parameters, explore, simulate::Design};
///
/// let fit = explore(&Design::block(500, 2).simulate(1)?.responses, 2)?;
/// let json = fit.parameters().to_json();
/// assert_eq!(&Parameters::from_json(&json)?, fit.parameters());
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
impl Parameters {
    /// The model as JSON.
    pub fn to_json(&self) -> String {
        let row = |matrix: &DMatrix<f64>, row: usize| matrix.row(row).iter().copied().collect();
        let item = |(at, Item { name, codes }): (usize, Item)| SavedItem {
            name,
            codes,
            loadings: row(&self.loadings, at),
            intercepts: self.intercepts[at].clone(),
        };
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            model: self.model.name().to_owned(),
            mean: self.mean.as_slice().to_vec(),
            covariance: (0..self.n_traits()).map(|k| row(&self.covariance, k)).collect(),
            items: self.items().iter().cloned().enumerate().map(item).collect(),
        };
        serde_json::to_string_pretty(&file).expect("strings and numbers always serialise") + "\n"
    }

    /// Reads and validates a saved M2PL or MGRM model.
    pub fn from_json(json: &str) -> Result<Self> {
        let file = parse(json)?;
        if file.model == M2pl.name() {
            assemble(file, Arc::new(M2pl))
        } else {
            assemble(file, Arc::new(Mgrm))
        }
    }

    /// Reads and validates a saved model of your own kind, whose name must match.
    pub fn from_json_with(model: impl ItemModel + 'static, json: &str) -> Result<Self> {
        assemble(parse(json)?, Arc::new(model))
    }

    /// Writes [`to_json`](Self::to_json) to a file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        std::fs::write(&path, self.to_json()).map_err(Error::io(path.as_ref()))
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&std::fs::read_to_string(&path).map_err(Error::io(path.as_ref()))?)
    }
}

fn parse(json: &str) -> Result<File> {
    // Some editors put a byte order mark first.
    let json = json.trim_start_matches('\u{feff}');
    match serde_json::from_str(json).map_err(invalid)? {
        Heading { format, version } if format != FORMAT || version == 0 => {
            Err(invalid("it is not a saved sparse-mirt model"))
        }
        Heading { version, .. } if version > VERSION => {
            Err(Error::NewerFormat { found: version, supported: VERSION })
        }
        _ => serde_json::from_str(json).map_err(invalid),
    }
}

fn assemble(file: File, model: Arc<dyn ItemModel>) -> Result<Parameters> {
    if file.model != model.name() {
        return Err(invalid(format!(
            "its items follow the model {:?}; pass that model to `from_json_with`",
            file.model
        )));
    }
    let traits = file.mean.len();
    check_count("traits", traits, limits::TRAITS)?;
    let matrix = |what, rows: Vec<&Vec<f64>>| {
        rows.iter().try_for_each(|row| check_shape(what, traits, row.len()))?;
        Ok::<_, Error>(DMatrix::from_fn(rows.len(), traits, |row, k| rows[row][k]))
    };
    let loadings =
        matrix("loadings of a saved item", file.items.iter().map(|item| &item.loadings).collect())?;
    let covariance = matrix("entries in a row of the saved covariance", file.covariance.iter().collect())?;
    let (items, intercepts) = file
        .items
        .into_iter()
        .map(|item| (Item { name: item.name, codes: item.codes }, item.intercepts))
        .unzip();
    Parameters::assemble(model, Arc::new(Catalogue::new(items)?), loadings, intercepts)?
        .with_mean(&file.mean)?
        .with_covariance(covariance)
}
