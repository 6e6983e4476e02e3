//! The items of a fit: their models and categories, and where they start.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::settings::Settings;
use super::table::{Outline, Traits};
use crate::data::Catalogue;
use crate::models::{ItemModel, Models, check_categories, is_same_formula, start_constants};
use crate::{Error, Parameters, Responses, Result};

/// A category that nobody chose starts with this share.
const LEAST_SHARE: f64 = 1e-12;

/// Each item's model: its own if it was given one, or that of its calibration, or else the
/// estimator's.
pub fn models(settings: &Settings, responses: &Responses) -> Result<Models> {
    let mut models = vec![settings.model.clone(); responses.n_items()];
    let mut is_given = vec![false; responses.n_items()];
    for (names, model) in &settings.item_models {
        for name in names {
            let item = responses.catalogue.find(name)?;
            models[item] = model.clone();
            is_given[item] = true;
        }
    }
    let Some(fixed) = &settings.fixed_items else {
        return Ok(models.into());
    };
    for (item, name) in responses.items().iter().map(|item| item.name()).enumerate() {
        let Ok(row) = fixed.item_index(name) else {
            continue;
        };
        let (own, asked, categories) =
            (&fixed.models[row], &*models[item], fixed.n_categories(row));
        let is_same = is_same_formula(&**own, asked, categories);
        if is_given[item] && !is_same {
            return Err(Error::parameters(format!(
                "{name:?} was calibrated as {}, not as {}",
                own.name(),
                asked.name()
            )));
        }
        if !is_same
            || categories > asked.max_categories()
            || own.fixed_slope() != asked.fixed_slope()
        {
            models[item] = own.clone();
        }
    }
    Ok(models.into())
}

/// The items to fit: with the codes in the data, or for a fixed item the codes that it was
/// calibrated with.
pub fn catalogue(
    settings: &Settings,
    responses: &Responses,
    models: &Models,
    outline: &Outline,
) -> Result<Arc<Catalogue>> {
    responses.check_codes(models.iter().all(|model| model.is_ordered()))?;
    let constant = responses
        .constant_items()
        .into_iter()
        .filter(|&item| outline.calibration[item].is_none());
    let items = responses.catalogue.names(constant);
    if !items.is_empty() {
        return Err(Error::ConstantItems { items });
    }
    let mut items = responses.items().to_vec();
    for ((item, row), model) in items.iter_mut().zip(&outline.calibration).zip(&**models) {
        if let Some((fixed, row)) = settings.fixed_items.as_ref().zip(*row) {
            *item = fixed.items()[row].clone();
        }
        check_categories(&**model, item)?;
    }
    Ok(Arc::new(Catalogue::new(items)?))
}

/// Each category's share of the answers, kept off zero.
pub fn shares(counts: &[f64]) -> Vec<f64> {
    let total = counts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    counts
        .iter()
        .map(|count| (count / total).max(LEAST_SHARE))
        .collect()
}

/// Independent items at the observed shares, but for the constants of fixed items and their traits'
/// distribution.
pub fn base(
    settings: &Settings,
    catalogue: Arc<Catalogue>,
    models: Models,
    counts: &[f64],
    outline: &Outline,
) -> Result<Parameters> {
    let mut constants = Vec::new();
    for (item, (model, row)) in models.iter().zip(&outline.calibration).enumerate() {
        let shares = shares(&counts[catalogue.cells(item)]);
        constants.push(match settings.fixed_items.as_ref().zip(*row) {
            Some((fixed, row)) => fixed.constants(row).into_owned(),
            None => start_constants(&**model, &shares),
        });
    }
    let mut base = Parameters::assemble(
        models,
        catalogue,
        DMatrix::zeros(constants.len(), settings.n_traits),
        constants,
    )?;
    base.check_model_names()?;
    for item in 0..base.n_items() {
        check_shift(
            &*base.models[item],
            &base.constants(item),
            base.n_categories(item),
        )?;
    }
    base.trait_names = settings
        .pattern
        .as_ref()
        .and_then(|pattern| pattern.trait_names.clone());
    for other in [&settings.fixed_items, &settings.start]
        .into_iter()
        .flatten()
    {
        base.check_same_traits(other)?;
        base.trait_names = base.trait_names.or_else(|| other.trait_names.clone());
    }
    if let (Some(fixed), Traits::Free | Traits::Known) = (&settings.fixed_items, outline.traits) {
        base.mean.clone_from(&fixed.mean);
        base.covariance.clone_from(&fixed.covariance);
    }
    Ok(base)
}

fn check_shift(model: &dyn ItemModel, constants: &[f64], categories: usize) -> Result<()> {
    const AMOUNT: f64 = 0.5;
    const ROUNDING: f64 = 1e-3;
    let mut shifted = constants.to_vec();
    model.shift(&mut shifted, AMOUNT);
    let gap = |category| {
        model.log_probability(0.0, &shifted, category)
            - model.log_probability(AMOUNT, constants, category)
    };
    if (0..categories).all(|category| gap(category).abs() < ROUNDING) {
        return Ok(());
    }
    Err(Error::parameters(format!(
        "{} does not shift eta by shifting its intercepts; implement `shift`",
        model.name()
    )))
}
