//! Sets of items made from others.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{ItemModel, Parameters, is_same_formula};
use crate::data::Catalogue;
use crate::error::check_shape;
use crate::{Error, Result};

impl Parameters {
    /// Only the named items, in the order given, and then any groups' versions of them.
    ///
    /// # Errors
    ///
    /// If a name is unknown or repeated, or there is none.
    pub fn select_items(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut items = names
            .into_iter()
            .map(|name| self.catalogue.find(name.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let chosen = BTreeSet::from_iter(items.iter().copied());
        let original = |item: usize| self.catalogue.find(self.items()[item].version_of()?.0).ok();
        let is_left = |item: &usize| !chosen.contains(item);
        if let Some(item) = items
            .iter()
            .filter_map(|&item| original(item))
            .find(is_left)
        {
            let name = self.items()[item].name();
            return Err(Error::parameters(format!(
                "a group's version of {name:?} needs that item too"
            )));
        }
        let follows = |item: &usize| original(*item).is_some_and(|item| chosen.contains(&item));
        items.extend((0..self.n_items()).filter(is_left).filter(follows));
        let catalogue = Catalogue::new(
            items
                .iter()
                .map(|&item| self.items()[item].clone())
                .collect(),
        )?;
        Ok(self.with_rows(&items, catalogue))
    }

    /// The items of `catalogue`, with the models and parameters that these items have here.
    pub(crate) fn with_rows(&self, items: &[usize], catalogue: Catalogue) -> Self {
        let rows = |values: &[Vec<f64>]| items.iter().map(|&item| values[item].clone()).collect();
        Self {
            catalogue: Arc::new(catalogue),
            models: items
                .iter()
                .map(|&item| self.models[item].clone())
                .collect(),
            loadings: self.loadings.select_rows(items),
            intercepts: rows(&self.intercepts),
            own: rows(&self.own),
            trait_names: self.trait_names.clone(),
            mean: self.mean.clone(),
            covariance: self.covariance.clone(),
            population: self.population.clone(),
        }
    }

    /// These items followed by `other`'s. Each keeps its model, and the traits' distribution stays
    /// that of `self`.
    ///
    /// # Errors
    ///
    /// If the traits differ in number or names, an item's name is used twice, or two models of one
    /// name give different probabilities.
    pub fn with_items_of(&self, other: &Self) -> Result<Self> {
        self.check_same_traits(other)?;
        if other.items().iter().any(|item| item.version.is_some()) {
            other.check_one_population("`with_items_of`")?;
        }
        let mut joined = self.clone();
        joined.catalogue = Arc::new(Catalogue::new([self.items(), other.items()].concat())?);
        joined.models = [&self.models[..], &other.models[..]].concat().into();
        joined
            .loadings
            .resize_vertically_mut(self.n_items() + other.n_items(), 0.0);
        joined
            .loadings
            .rows_range_mut(self.n_items()..)
            .copy_from(&other.loadings);
        joined.intercepts.extend_from_slice(&other.intercepts);
        joined.own.extend_from_slice(&other.own);
        joined.trait_names = self
            .trait_names
            .clone()
            .or_else(|| other.trait_names.clone());
        joined.check_model_names()?;
        joined.validated()
    }

    /// Refuses parameters on other traits, as far as their number and any names tell.
    pub(crate) fn check_same_traits(&self, other: &Self) -> Result<()> {
        check_shape(
            "traits of the other items",
            self.n_traits(),
            other.n_traits(),
        )?;
        match self.trait_names.as_ref().zip(other.trait_names.as_ref()) {
            Some((own, other)) if own != other => Err(Error::parameters(format!(
                "the traits {other:?} are not {own:?}; put them in one order with `select_traits`"
            ))),
            _ => Ok(()),
        }
    }

    /// Refuses two formulas under one name, which no table or saved file could tell apart.
    pub(crate) fn check_model_names(&self) -> Result<()> {
        let kinds = self.kinds();
        for (at, &(model, categories)) in kinds.iter().enumerate() {
            let clashes = |&(other, most): &(&dyn ItemModel, usize)| {
                other.name() == model.name() && !is_same_formula(model, other, categories.min(most))
            };
            if kinds[..at].iter().any(clashes) {
                let name = model.name();
                return Err(Error::parameters(format!(
                    "two {name} models give different probabilities, so their items cannot join"
                )));
            }
        }
        Ok(())
    }

    /// Each model that is in use, with the most categories that one of its items has.
    pub(crate) fn kinds(&self) -> Vec<(&dyn ItemModel, usize)> {
        let mut kinds: Vec<(&Arc<dyn ItemModel>, usize)> = Vec::new();
        for (model, item) in self.models.iter().zip(self.items()) {
            match kinds
                .iter_mut()
                .find(|(known, _)| Arc::ptr_eq(known, model))
            {
                Some((_, most)) => *most = item.codes.len().max(*most),
                None => kinds.push((model, item.codes.len())),
            }
        }
        kinds
            .into_iter()
            .map(|(model, most)| (&**model, most))
            .collect()
    }

    /// The names of the models that are in use, each once.
    pub(crate) fn model_names(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for name in self.kinds().into_iter().map(|(model, _)| model.name()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}
