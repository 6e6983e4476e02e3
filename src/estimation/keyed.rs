//! A fit on the axes of a scoring key.

use std::sync::Arc;

use super::Fit;
use super::keying::Keying;
use crate::data::Key;
use crate::kernel::linalg::on_axes;
use crate::models::Tiers;
use crate::{Note, Parameters, Result};

impl Fit {
    /// The same model with the key's names, order and directions for its traits.
    ///
    /// A trait takes the name of the scale whose items it measures. One that holds several scales
    /// is named like `A + B`, a second part of a scale like `A (2)`, and any other keeps a number.
    /// It points the way of its scale's signs, or without signs the way that most of its items do.
    ///
    /// The fit keeps the key for [`key_comparison`](Self::key_comparison), its
    /// [scales](crate::scales) and its report.
    ///
    /// ```
    /// use sparse_mirt::{data::Key, explore, simulate::Design};
    ///
    /// let responses = Design::prenet(1000).simulate(1)?.responses;
    /// let fit = explore(&responses, 3)?;
    /// let scale = |k: Option<usize>| ["Calm", "Bold", "Neat"][k.unwrap()];
    /// let items = responses.items().iter().map(|item| item.name());
    /// let key = Key::new(items.zip(fit.clusters().into_iter().map(scale)))?;
    ///
    /// let fit = fit.with_key(&key)?;
    /// assert_eq!(fit.parameters().trait_names(), key.scales());
    /// println!("{}", fit.key_comparison().unwrap());
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the key has none of the fit's items.
    pub fn with_key(mut self, key: &Key) -> Result<Self> {
        self.take_key(key)?;
        Ok(self)
    }

    /// The key that it was given, as far as the fit has its items.
    pub fn key(&self) -> Option<&Key> {
        Some(&self.keying.as_ref()?.key)
    }

    /// Moves to the key's axes, and returns each trait's old place and whether it was reversed.
    pub(super) fn take_key(&mut self, key: &Key) -> Result<Vec<(usize, bool)>> {
        let keying = Keying::new(key.of_items(self.parameters.items())?, &self.parameters);
        let general = Tiers::general_traits(&self.parameters);
        let order = keying.order(&general);
        let mut axes = Vec::new();
        let mut unsigned = Vec::new();
        for (k, &old) in order.iter().enumerate() {
            let agreement = keying.agreement(old, &self.parameters, general.contains(&old));
            let is_against = agreement.is_some_and(|agreement| agreement < 0.0);
            axes.push((old, is_against && self.table.ties_allow_reversing(old)));
            if agreement.is_none() && !keying.scales[old].is_empty() && self.has_both_signs(old) {
                unsigned.push(k);
            }
        }

        let given = self.parameters.given_trait_names();
        let given: Vec<String> = order
            .iter()
            .filter_map(|&old| given.get(old).cloned())
            .collect();
        let keying = keying.reordered(&order);
        self.reorder(&axes);
        let names = keying.names(&given, &Tiers::general_traits(&self.parameters));
        self.parameters.trait_names = Some(names.into());
        self.table = self.table.reordered(&axes, &self.parameters);
        self.keying = Some(Arc::new(keying));
        self.replace_key_notes(key, unsigned);
        Ok(axes)
    }

    /// Whether some of a trait's main items are reversed, so that its direction is a choice.
    fn has_both_signs(&self, k: usize) -> bool {
        let mut items = self.parameters.narrow_clusters().into_iter().enumerate();
        items.any(|(item, main)| main == Some(k) && self.loadings()[(item, k)] < 0.0)
    }

    /// Moves all but the table of parameters to these axes.
    fn reorder(&mut self, axes: &[(usize, bool)]) {
        let turned = |parameters: &Parameters| {
            let mut turned = parameters.clone();
            turned.reorder(axes);
            turned
        };
        self.parameters.reorder(axes);
        if let Some(trace) = self.trace.take() {
            let slots = self
                .table
                .reordered(axes, &self.parameters)
                .slots(&self.parameters);
            self.trace = Some(Arc::new(Arc::unwrap_or_clone(trace).turned(slots, turned)));
        }
        for step in &mut self.path {
            step.loadings = on_axes(&step.loadings, axes);
        }
        for k in self.notes.iter_mut().flat_map(Note::traits_mut) {
            *k = axes.iter().take_while(|axis| axis.0 != *k).count();
        }
    }

    fn replace_key_notes(&mut self, key: &Key, unsigned: Vec<usize>) {
        let is_about_a_key = |note: &Note| {
            matches!(
                note,
                Note::AbsentKeyedItems { .. } | Note::UnsignedTraits { .. }
            )
        };
        self.notes.retain(|note| !is_about_a_key(note));
        let is_absent = |item: &&str| self.parameters.item_index(item).is_err();
        let items: Vec<String> = key.items().filter(is_absent).map(str::to_owned).collect();
        if !items.is_empty() {
            self.notes.push(Note::AbsentKeyedItems { items });
        }
        if !unsigned.is_empty() {
            self.notes.push(Note::UnsignedTraits { traits: unsigned });
        }
    }
}
