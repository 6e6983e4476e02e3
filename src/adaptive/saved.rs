//! Saving and loading a test, its rules with its bank, as versioned JSON.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blueprint::Blueprint;
use super::options::{Options, Typed};
use super::seeding::NewItems;
use super::{
    AOptimal, AdaptiveTest, Composite, CompositePrecision, DOptimal, Decision, FixedLength,
    Passage, Precision, Quota, Selection, SkipScoring, Stopping, TestBuilder,
};
use crate::models::ItemModel;
use crate::{Error, Parameters, Result, limits};

const FORMAT: &str = "sparse-mirt adaptive test";
const VERSION: u64 = 1;

/// What every version of the format begins with.
#[derive(Deserialize)]
struct Heading {
    format: String,
    version: u64,
}

/// Unknown keys are refused throughout, since a misspelt rule would otherwise go unenforced.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: String,
    version: u64,
    selection: SavedSelection,
    stopping: SavedStopping,
    first_item: Option<String>,
    random_among: usize,
    max_exposure: Option<f64>,
    max_skips: Option<usize>,
    skip_scoring: SavedSkipScoring,
    quotas: Vec<SavedQuota>,
    enemies: Vec<Vec<String>>,
    passages: Vec<SavedPassage>,
    new_items: Vec<String>,
    new_items_per_test: usize,
    new_item_codes: BTreeMap<String, (i32, i32)>,
    /// A saved model.
    bank: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedSelection {
    DOptimal,
    AOptimal,
    Composite { weights: Vec<f64> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedStopping {
    FixedLength(usize),
    Precision {
        /// Those of a composite. With none it is of every trait.
        weights: Option<Vec<f64>>,
        standard_error: f64,
        max_length: usize,
    },
    Decision {
        weights: Vec<f64>,
        cut: f64,
        confidence: f64,
        min_length: usize,
        max_length: usize,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedSkipScoring {
    Unscored,
    Lowest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedQuota {
    name: Option<String>,
    answers: (usize, usize),
    items: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedPassage {
    name: Option<String>,
    giving: Option<(usize, usize)>,
    items: Vec<String>,
}

fn invalid(reason: impl ToString) -> Error {
    Error::InvalidRules {
        reason: reason.to_string(),
    }
}

/// No bank has more items, and many readers of JSON round whole numbers past 2^53.
fn capped(count: usize) -> usize {
    count.min(limits::ITEMS)
}

/// A saved test holds its bank and all its rules, with items by name. Once loaded it asks the same
/// items, and gives the same scores.
///
/// ```
/// use sparse_mirt::adaptive::{AdaptiveTest, FixedLength};
/// use sparse_mirt::simulate::Design;
///
/// let bank = Design::block(1, 1).items_per_trait(50, 0).simulate(1)?.parameters;
/// let test = AdaptiveTest::builder(&bank).stopping(FixedLength(10)).max_exposure(0.3).build()?;
/// let loaded = AdaptiveTest::from_json(&test.to_json()?)?;
/// assert_eq!(loaded.start(7).step(), test.start(7).step());
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
impl AdaptiveTest {
    /// The test as JSON.
    ///
    /// # Errors
    ///
    /// If it has a [`Selection`] or a [`Stopping`] of your own. Save it with a built-in one, and
    /// set yours after loading, through [`with_bank`](Self::with_bank).
    pub fn to_json(&self) -> Result<String> {
        let file = File::of(&self.0.options, self.bank())?;
        Ok(serde_json::to_string_pretty(&file).map_err(invalid)? + "\n")
    }

    /// Reads a saved test whose items follow built-in models, and builds it.
    ///
    /// # Errors
    ///
    /// If the text is no valid saved test or is of a newer format, and as
    /// [`TestBuilder::build`].
    pub fn from_json(json: &str) -> Result<Self> {
        Self::from_json_among(&[], json)
    }

    /// Reads a saved test whose items follow any of these models or the built-in ones.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json) and [`Parameters::from_json_among`].
    pub fn from_json_among(models: &[Arc<dyn ItemModel>], json: &str) -> Result<Self> {
        let file = File::parse(json)?;
        let bank = Parameters::from_json_among(models, &file.bank.to_string())?;
        TestBuilder::new(&bank, file.options(&bank)?).build()
    }

    /// Writes [`to_json`](Self::to_json) to a file.
    ///
    /// # Errors
    ///
    /// As `to_json`, or if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        std::fs::write(&path, self.to_json()?).map_err(Error::io(path.as_ref()))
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

impl File {
    fn of(options: &Options, bank: &Parameters) -> Result<Self> {
        let names = |items: &[usize]| bank.catalogue.names(items.iter().copied());
        let quota = |quota: &Quota| SavedQuota {
            name: quota.name.clone(),
            answers: (*quota.answers.start(), capped(*quota.answers.end())),
            items: names(&quota.items),
        };
        let passage = |passage: &Passage| SavedPassage {
            name: passage.name.clone(),
            giving: (passage.giving.as_ref()).map(|size| (*size.start(), capped(*size.end()))),
            items: names(&passage.items),
        };
        let (blueprint, new_items) = (&options.blueprint, &options.new_items);
        let codes = new_items.codes.clone().into_iter();
        Ok(Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            selection: SavedSelection::of(&options.selection)?,
            stopping: SavedStopping::of(&options.stopping)?,
            first_item: names(options.first_item.as_slice()).pop(),
            random_among: capped(options.random_among),
            max_exposure: options.max_exposure,
            max_skips: options.max_skips.map(capped),
            skip_scoring: match options.skip_scoring {
                SkipScoring::Unscored => SavedSkipScoring::Unscored,
                SkipScoring::Lowest => SavedSkipScoring::Lowest,
            },
            quotas: blueprint.quotas.iter().map(quota).collect(),
            enemies: blueprint.enemies.iter().map(|set| names(set)).collect(),
            passages: blueprint.passages.iter().map(passage).collect(),
            new_items: new_items.names.clone(),
            new_items_per_test: new_items.per_test,
            new_item_codes: codes.map(|(name, to)| (name, to.into_inner())).collect(),
            bank: serde_json::from_str(&bank.to_json()).map_err(invalid)?,
        })
    }

    fn parse(json: &str) -> Result<Self> {
        // Some editors put a byte order mark first.
        let json = json.trim_start_matches('\u{feff}');
        match serde_json::from_str(json).map_err(invalid)? {
            Heading { format, version } if format != FORMAT || version == 0 => Err(invalid(
                format!("the file is a {format:?}, not a {FORMAT:?} of a known version"),
            )),
            Heading { version, .. } if version > VERSION => Err(Error::NewerFormat {
                found: version,
                supported: VERSION,
            }),
            _ => serde_json::from_str(json).map_err(invalid),
        }
    }

    fn options(self, bank: &Parameters) -> Result<Options> {
        let codes = self.new_item_codes.iter();
        let codes = codes.map(|(name, &(lowest, highest))| (name.clone(), lowest..=highest));
        Ok(Options {
            blueprint: self.blueprint(bank)?,
            selection: self.selection.rule(),
            stopping: self.stopping.rule(),
            first_item: (self.first_item.map(|name| bank.item_index(&name))).transpose()?,
            random_among: self.random_among,
            max_exposure: self.max_exposure,
            max_skips: self.max_skips,
            skip_scoring: match self.skip_scoring {
                SavedSkipScoring::Unscored => SkipScoring::Unscored,
                SavedSkipScoring::Lowest => SkipScoring::Lowest,
            },
            new_items: NewItems {
                codes: codes.collect(),
                names: self.new_items,
                per_test: self.new_items_per_test,
            },
        })
    }

    fn blueprint(&self, bank: &Parameters) -> Result<Blueprint> {
        let indices = |names: &[String]| -> Result<Vec<usize>> {
            names.iter().map(|name| bank.item_index(name)).collect()
        };
        let mut blueprint = Blueprint::default();
        for saved in &self.quotas {
            blueprint.quotas.push(Quota {
                name: saved.name.clone(),
                ..Quota::new(indices(&saved.items)?, saved.answers.0..=saved.answers.1)
            });
        }
        for names in &self.enemies {
            blueprint.add_enemies(indices(names)?);
        }
        for saved in &self.passages {
            blueprint.passages.push(Passage {
                name: saved.name.clone(),
                items: indices(&saved.items)?,
                giving: saved.giving.map(|(least, most)| least..=most),
            });
        }
        Ok(blueprint)
    }
}

fn not_built_in(rule: &dyn std::fmt::Debug) -> Error {
    invalid(format!("{rule:?} is not built in, so it cannot be saved"))
}

impl SavedSelection {
    fn of(selection: &Typed<dyn Selection>) -> Result<Self> {
        let value: &dyn Any = &*selection.value;
        if value.is::<DOptimal>() {
            Ok(Self::DOptimal)
        } else if value.is::<AOptimal>() {
            Ok(Self::AOptimal)
        } else if let Some(Composite { weights }) = value.downcast_ref().cloned() {
            Ok(Self::Composite { weights })
        } else {
            Err(not_built_in(&selection.rule))
        }
    }

    fn rule(self) -> Typed<dyn Selection> {
        match self {
            Self::DOptimal => Typed::selection(DOptimal),
            Self::AOptimal => Typed::selection(AOptimal),
            Self::Composite { weights } => Typed::selection(Composite::new(weights)),
        }
    }
}

impl SavedStopping {
    fn of(stopping: &Typed<dyn Stopping>) -> Result<Self> {
        let value: &dyn Any = &*stopping.value;
        let of_precision = |precision: Precision, weights| Self::Precision {
            weights,
            standard_error: precision.standard_error,
            max_length: precision.max_length,
        };
        if let Some(&FixedLength(length)) = value.downcast_ref() {
            Ok(Self::FixedLength(length))
        } else if let Some(&precision) = value.downcast_ref() {
            Ok(of_precision(precision, None))
        } else if let Some(rule) = value.downcast_ref::<CompositePrecision>().cloned() {
            Ok(of_precision(rule.precision, Some(rule.composite.weights)))
        } else if let Some(rule) = value.downcast_ref::<Decision>().cloned() {
            Ok(Self::Decision {
                weights: rule.composite.weights,
                cut: rule.cut,
                confidence: rule.confidence,
                min_length: rule.min_length,
                max_length: rule.max_length,
            })
        } else {
            Err(not_built_in(&stopping.rule))
        }
    }

    fn rule(self) -> Typed<dyn Stopping> {
        match self {
            Self::FixedLength(length) => Typed::stopping(FixedLength(length)),
            Self::Precision {
                weights,
                standard_error,
                max_length,
            } => match weights.map(Composite::new) {
                None => Typed::stopping(Precision::new(standard_error, max_length)),
                Some(sum) => {
                    Typed::stopping(CompositePrecision::new(sum, standard_error, max_length))
                }
            },
            Self::Decision {
                weights,
                cut,
                confidence,
                min_length,
                max_length,
            } => Typed::stopping(Decision {
                composite: Composite::new(weights),
                cut,
                confidence,
                min_length,
                max_length,
            }),
        }
    }
}
