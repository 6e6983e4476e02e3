//! Saving and loading parameters as versioned JSON.

mod population;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use self::population::SavedPopulation;
use crate::data::{Catalogue, Item, Scale, Version};
use crate::error::{check_count, check_shape};
use crate::models::{
    Formula, Gpcm, ItemModel, M2pl, M3pl, Mgrm, Models, Nominal, Pcm, Rasch, Signature,
};
use crate::{Error, Parameters, Result, limits};

const FORMAT: &str = "sparse-mirt model";
const VERSION: u64 = 2;

/// What every version of the format begins with.
#[derive(Deserialize)]
struct Heading {
    format: String,
    version: u64,
}

/// Version 1 is version 2 with none of the optional fields, and only two built-in models.
#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u64,
    /// That of the items that name no other.
    model: String,
    /// Of each model that is not built in, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    signatures: BTreeMap<String, SavedSignature>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trait_names: Option<Vec<String>>,
    mean: Vec<f64>,
    covariance: Vec<Vec<f64>>,
    #[serde(flatten)]
    population: SavedPopulation,
    items: Vec<SavedItem>,
}

#[derive(Serialize, Deserialize)]
struct SavedSignature {
    categories: usize,
    probabilities: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct SavedItem {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    codes: Vec<i32>,
    loadings: Vec<f64>,
    intercepts: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    own_parameters: Vec<f64>,
    /// The lowest and highest code of a declared scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scale: Option<[i32; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    levels: Option<Vec<Vec<String>>>,
    /// The item and the group, if this is that group's own version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version_of: Option<(String, String)>,
}

impl SavedItem {
    fn item(&self) -> Item {
        let scale = match (&self.levels, self.scale) {
            (Some(levels), _) => Scale::Levels(levels.as_slice().into()),
            (None, Some([lowest, highest])) => Scale::Codes(lowest..=highest),
            (None, None) => Scale::Unstated,
        };
        Item {
            name: self.name.clone(),
            codes: self.codes.clone(),
            scale,
            version: self
                .version_of
                .clone()
                .map(|(of, group)| Version { of, group }),
        }
    }
}

fn invalid(reason: impl ToString) -> Error {
    Error::InvalidModelFile {
        reason: reason.to_string(),
    }
}

/// A saved model holds the items' names, codes, labels and parameters, and the traits'
/// distribution, with any groups and regression. It holds no responses. Once loaded it gives the same scores, bit for bit.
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
    ///
    /// # Panics
    ///
    /// Never: strings and finite numbers always serialise.
    pub fn to_json(&self) -> String {
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            model: self.model().name().to_owned(),
            signatures: self.signatures(),
            trait_names: self.trait_names.as_deref().map(<[_]>::to_vec),
            mean: self.mean.as_slice().to_vec(),
            covariance: self
                .covariance
                .row_iter()
                .map(|row| row.iter().copied().collect())
                .collect(),
            population: SavedPopulation::of(self),
            items: (0..self.n_items())
                .map(|item| self.saved_item(item))
                .collect(),
        };
        serde_json::to_string_pretty(&file).expect("strings and numbers always serialise") + "\n"
    }

    fn signatures(&self) -> BTreeMap<String, SavedSignature> {
        let is_built_in = |model: &dyn ItemModel| {
            model.formula() != Formula::Other
                && built_in(VERSION)
                    .iter()
                    .any(|known| known.name() == model.name() && known.formula() == model.formula())
        };
        let signature = |(model, categories): (&dyn ItemModel, usize)| {
            (
                model.name().to_owned(),
                SavedSignature {
                    categories,
                    probabilities: Signature::of(model, categories).0,
                },
            )
        };
        self.kinds()
            .into_iter()
            .filter(|(model, _)| !is_built_in(*model))
            .map(signature)
            .collect()
    }

    fn saved_item(&self, item: usize) -> SavedItem {
        let Item {
            name,
            codes,
            scale,
            version,
        } = self.items()[item].clone();
        let model = self.models[item].name();
        SavedItem {
            name,
            model: (model != self.model().name()).then(|| model.to_owned()),
            codes,
            loadings: self.item_loadings(item),
            intercepts: self.intercepts[item].clone(),
            own_parameters: self.own[item].clone(),
            version_of: version.map(|version| (version.of, version.group)),
            levels: scale.levels().map(<[_]>::to_vec),
            scale: if let Scale::Codes(codes) = scale {
                Some(codes.into_inner().into())
            } else {
                None
            },
        }
    }

    /// Reads and validates a saved model whose items follow built-in models.
    ///
    /// # Errors
    ///
    /// If the text is no valid saved model, is of a newer format, or needs another model.
    pub fn from_json(json: &str) -> Result<Self> {
        Self::from_json_among(&[], json)
    }

    /// Reads and validates a saved model of your own kind, whose name and probabilities must match.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json), or if no item follows this model.
    pub fn from_json_with(model: impl ItemModel + 'static, json: &str) -> Result<Self> {
        let name = model.name();
        let parameters = Self::from_json_among(&[Arc::new(model)], json)?;
        if !parameters.model_names().contains(&name) {
            return Err(invalid(format!(
                "its items follow the model {:?}, not {name:?}",
                parameters.model().name()
            )));
        }
        Ok(parameters)
    }

    /// Reads a saved model whose items follow any of these models or the built-in ones.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json), or if one of these gives other probabilities than were
    /// saved.
    pub fn from_json_among(models: &[Arc<dyn ItemModel>], json: &str) -> Result<Self> {
        let file = parse(json)?;
        let models = file.item_models(models)?;
        assemble(file, models)
    }

    /// Writes [`to_json`](Self::to_json) to a file.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        std::fs::write(&path, self.to_json()).map_err(Error::io(path.as_ref()))
    }

    /// Reads a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or as [`from_json`](Self::from_json).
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
        Heading { version, .. } if version > VERSION => Err(Error::NewerFormat {
            found: version,
            supported: VERSION,
        }),
        _ => serde_json::from_str(json).map_err(invalid),
    }
}

fn built_in(version: u64) -> Vec<Arc<dyn ItemModel>> {
    let mut models: Vec<Arc<dyn ItemModel>> = vec![Arc::new(M2pl), Arc::new(Mgrm)];
    // In version 1 any other name is a user's model, which may read its intercepts in its own way.
    if version > 1 {
        models.extend([
            Arc::new(M3pl) as _,
            Arc::new(Rasch) as _,
            Arc::new(Gpcm) as _,
            Arc::new(Pcm) as _,
            Arc::new(Nominal) as _,
        ]);
    }
    models
}

impl File {
    /// Each item's model, from those that were `given` or else the built-in ones.
    fn item_models(&self, given: &[Arc<dyn ItemModel>]) -> Result<Models> {
        let mut known = built_in(self.version);
        known.retain(|model| !self.signatures.contains_key(model.name()));
        for model in given {
            self.check_signature(&**model, &known)?;
        }
        let model_of = |item: &SavedItem| {
            let name = item.model.as_ref().unwrap_or(&self.model);
            let model = given
                .iter()
                .chain(&known)
                .find(|model| model.name() == name)
                .cloned();
            model.ok_or_else(|| {
                invalid(format!(
                    "its items follow the model {name:?}; pass that model to `from_json_with`"
                ))
            })
        };
        self.items.iter().map(model_of).collect()
    }

    /// Refuses a model that has the name of a saved one, but not its probabilities.
    fn check_signature(
        &self,
        model: &dyn ItemModel,
        built_in: &[Arc<dyn ItemModel>],
    ) -> Result<()> {
        let name = model.name();
        let is_same = match self.signatures.get(name) {
            Some(saved) => {
                let categories = saved.categories.clamp(2, limits::CATEGORIES);
                Signature::of(model, categories).matches(&Signature(saved.probabilities.clone()))
            }
            None => {
                self.version == 1
                    || built_in
                        .iter()
                        .all(|known| known.name() != name || known.formula() == model.formula())
            }
        };
        if !is_same {
            return Err(invalid(format!(
                "it was saved with a {name} model that gives other probabilities; pass that model, with the same constants"
            )));
        }
        Ok(())
    }
}

fn assemble(file: File, models: Models) -> Result<Parameters> {
    let traits = file.mean.len();
    check_count("traits", traits, limits::TRAITS)?;
    let matrix = |what, rows: Vec<&Vec<f64>>| {
        rows.iter()
            .try_for_each(|row| check_shape(what, traits, row.len()))?;
        Ok::<_, Error>(DMatrix::from_fn(rows.len(), traits, |row, k| rows[row][k]))
    };
    let loadings = matrix(
        "loadings of a saved item",
        file.items.iter().map(|item| &item.loadings).collect(),
    )?;
    let covariance = matrix(
        "entries in a row of the saved covariance",
        file.covariance.iter().collect(),
    )?;
    let items = file.items.iter().map(SavedItem::item).collect();
    if let Some(item) = file
        .items
        .iter()
        .find(|item| item.codes.len() != item.intercepts.len() + 1)
    {
        return Err(Error::parameters(format!(
            "{:?} needs one intercept fewer than codes",
            item.name
        )));
    }
    let constants = file
        .items
        .into_iter()
        .map(|item| [item.intercepts, item.own_parameters].concat())
        .collect();
    let parameters = Parameters::assemble(
        models,
        Arc::new(Catalogue::new(items)?),
        loadings,
        constants,
    )?;
    let parameters = parameters
        .with_mean(&file.mean)?
        .with_covariance(covariance)?;
    let parameters = file.population.restore(parameters)?;
    match file.trait_names {
        Some(names) => parameters.with_trait_names(names),
        None => Ok(parameters),
    }
}
