//! Saving and loading parameters as versioned JSON.

use std::path::Path;
use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::data::{Catalogue, Item, Scale};
use crate::error::{check_count, check_shape};
use crate::models::{ItemModel, M2pl, Mgrm, Signature};
use crate::{Error, Parameters, Result, limits};

const FORMAT: &str = "sparse-mirt model";
const VERSION: u64 = 2;

/// What every version of the format begins with.
#[derive(Deserialize)]
struct Heading {
    format: String,
    version: u64,
}

/// Version 1 is version 2 with no signature, scales or levels.
#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u64,
    model: String,
    /// Of a model that is not built in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signature: Option<Vec<f64>>,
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
    /// The lowest and highest code of a declared scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scale: Option<[i32; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    levels: Option<Vec<Vec<String>>>,
}

impl SavedItem {
    fn item(&self) -> Item {
        let scale = match (&self.levels, self.scale) {
            (Some(levels), _) => Scale::Levels(levels.as_slice().into()),
            (None, Some([lowest, highest])) => Scale::Codes(lowest..=highest),
            (None, None) => Scale::Unstated,
        };
        Item { name: self.name.clone(), codes: self.codes.clone(), scale }
    }
}

fn invalid(reason: impl ToString) -> Error {
    Error::InvalidModelFile { reason: reason.to_string() }
}

/// A saved model holds the items' names, codes, labels and parameters, and the traits' distribution. It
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
        let item = |(at, Item { name, codes, scale }): (usize, Item)| SavedItem {
            name,
            codes,
            loadings: row(&self.loadings, at),
            intercepts: self.intercepts[at].clone(),
            levels: scale.levels().map(<[_]>::to_vec),
            scale: if let Scale::Codes(codes) = scale { Some(codes.into_inner().into()) } else { None },
        };
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            model: self.model.name().to_owned(),
            signature: (!self.model.is_cumulative_logit())
                .then(|| Signature::of(self.model(), self.most_categories()).0),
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

    /// Reads and validates a saved model of your own kind, whose name and probabilities must match.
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
    let items = file.items.iter().map(SavedItem::item).collect();
    let intercepts = file.items.into_iter().map(|item| item.intercepts).collect();
    let parameters = Parameters::assemble(model, Arc::new(Catalogue::new(items)?), loadings, intercepts)?;
    let own = Signature::of(parameters.model(), parameters.most_categories());
    if file.signature.is_some_and(|saved| !own.matches(&Signature(saved))) {
        return Err(invalid(format!(
            "it was saved with a {} model that gives other probabilities; pass that model, with the same constants",
            file.model
        )));
    }
    parameters.with_mean(&file.mean)?.with_covariance(covariance)
}
