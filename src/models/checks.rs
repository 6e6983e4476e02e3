//! What makes parameters describe no model.

use std::sync::Arc;

use super::Parameters;
use crate::data::Item;
use crate::error::{check_option, check_shape};
use crate::{Error, Result, limits};

impl Parameters {
    pub(super) fn check_own(&self) -> Result<()> {
        for ((item, model), own) in self.items().iter().zip(&*self.models).zip(&self.own) {
            let expected = model.own_parameters(item.codes.len()).len();
            if own.len() != expected {
                let (name, categories) = (&item.name, item.codes.len());
                return Err(Error::parameters(format!(
                    "{name:?} has {categories} codes, and so needs one intercept fewer and {expected} own parameters"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn validated(self) -> Result<Self> {
        check_shape("rows of loadings", self.n_items(), self.loadings.nrows())?;
        check_shape("lists of intercepts", self.n_items(), self.intercepts.len())?;
        if let Some((item, fault)) =
            (0..self.n_items()).find_map(|item| Some((item, self.fault(item)?)))
        {
            return Err(Error::parameters(format!(
                "{:?} {fault}",
                self.items()[item].name
            )));
        }
        self.check_distribution()?;
        Ok(self)
    }

    /// What is wrong with an item, if anything.
    fn fault(&self, item: usize) -> Option<&'static str> {
        let (Item { codes, scale, .. }, model, constants) = (
            &self.items()[item],
            &self.models[item],
            self.constants(item),
        );
        Some(
            if codes.len() < 2 || codes.len() != self.intercepts[item].len() + 1 {
                "needs two or more codes, and one intercept fewer than codes"
            } else if codes.len() > model.max_categories() {
                "has more categories than the model allows"
            } else if !codes.is_sorted_by(|low, high| low < high) {
                "has codes that do not rise"
            } else if scale
                .codes()
                .is_some_and(|scale| !codes.iter().all(|code| scale.contains(code)))
            {
                "has a code that is not on its scale"
            } else if !constants
                .iter()
                .chain(&self.loadings.row(item))
                .all(is_sane)
            {
                "has a parameter that is huge or not finite"
            } else if !model.admits(&constants) {
                "has intercepts that the model does not admit; graded ones must fall"
            } else {
                return None;
            },
        )
    }
}

pub(super) fn is_sane(value: &f64) -> bool {
    value.abs() <= limits::MAGNITUDE
}

pub(crate) fn check_trait_values(values: &[f64]) -> Result<()> {
    values.iter().try_for_each(|value| {
        check_option(
            is_sane(value),
            "a trait value",
            "finite and within 1e6",
            value,
        )
    })
}

pub(super) fn checked_trait_names(
    names: impl IntoIterator<Item = impl Into<String>>,
    traits: usize,
) -> Result<Arc<[String]>> {
    let names: Vec<String> = names.into_iter().map(Into::into).collect();
    check_shape("trait names", traits, names.len())?;
    match (1..traits).find(|&k| names[..k].contains(&names[k])) {
        Some(k) => Err(Error::RepeatedName {
            name: names[k].clone(),
        }),
        None => Ok(names.into()),
    }
}
