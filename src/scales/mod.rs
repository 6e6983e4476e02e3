//! Sum scores: their reliability, and the trait scores that they stand for.
//!
//! The scales are those of the fit's [key](crate::Fit::with_key), and the whole test where there is
//! a general trait. With no key, each trait makes a scale of the items whose main trait it is.
//! Reversed items are turned by the key's signs, or else by their loadings. Items with unordered
//! categories are left out.
//!
//! ```
//! use sparse_mirt::{explore, scales::Scales, simulate::Design};
//!
//! let responses = Design::block(1000, 2).categories(5).reversed(0.3).simulate(1)?.responses;
//! let scales = Scales::of(&explore(&responses, 2)?);
//! let consistency = scales.consistency(&responses)?;
//! for (scale, consistency) in scales.iter().zip(&consistency) {
//!     assert!((scale.omega().unwrap() - consistency.alpha.unwrap()).abs() < 0.03);
//! }
//!
//! let first = scales.of_trait(0).unwrap();
//! let sum = scales.sum_scores(&responses)?[0][0].unwrap();
//! let row = first.conversion()?.into_iter().find(|row| row.sum == sum).unwrap();
//! println!("a sum of {sum} on {} is {:.2} ± {:.2}", first.name(), row.estimate, row.standard_error);
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod consistency;
mod conversion;
mod members;
mod omega;
mod scale;

use std::ops::ControlFlow;
use std::sync::Arc;

pub use consistency::Consistency;
pub use conversion::SumScore;
pub use omega::Bifactor;
pub use scale::{Scale, ScaleItem};

use crate::data::Match;
use crate::kernel::in_pool;
use crate::progress::Monitor;
use crate::{Fit, Parameters, Progress, Responses, Result};

/// The scales of a fit.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scales {
    /// All the fitted persons as one population.
    model: Arc<Parameters>,
    scales: Vec<Scale>,
    of_traits: Vec<Option<Scale>>,
    pub(crate) monitor: Monitor,
}

impl Scales {
    /// With groups or covariates, they describe all the fitted persons together, on the reference
    /// group's items.
    pub fn of(fit: &Fit) -> Self {
        let model = Arc::new(fit.pooled_model());
        let (scales, of_traits) = members::scales(fit, &model);
        Self {
            model,
            scales,
            of_traits,
            monitor: Monitor::default(),
        }
    }

    /// Reports progress, and lets the callback cancel. See [`Progress`].
    pub fn progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            monitor: Monitor::new(callback),
            ..self
        }
    }

    /// Each scale.
    pub fn iter(&self) -> std::slice::Iter<'_, Scale> {
        self.scales.iter()
    }

    /// The keyed scale that a trait alone stands for, or else the items whose main trait it is, if
    /// there are any.
    pub fn of_trait(&self, k: usize) -> Option<&Scale> {
        self.of_traits.get(k)?.as_ref()
    }

    /// For each scale, alpha and its items' correlations with the rest of it.
    ///
    /// # Errors
    ///
    /// If an item, label or code is unknown to the model, or the callback cancels.
    pub fn consistency(&self, responses: &Responses) -> Result<Vec<Consistency>> {
        let matches = self.matches(responses)?;
        let of_scale = |scale: &Scale| {
            Consistency::new(scale, responses, &scale.scores_of(&matches), &self.monitor)
        };
        in_pool(|| self.iter().map(of_scale).collect())
    }

    /// For each scale, each person's sum of codes, with reversed items turned. A person with a gap
    /// in the scale has none.
    ///
    /// # Errors
    ///
    /// If an item, label or code is unknown to the model, or the callback cancels.
    pub fn sum_scores(&self, responses: &Responses) -> Result<Vec<Vec<Option<i64>>>> {
        let matches = self.matches(responses)?;
        let of_scale = |(done, scale): (usize, &Scale)| {
            self.monitor
                .report("sum scores", done, Some(self.scales.len()))?;
            let scores = scale.scores_of(&matches);
            let sum = |(cells, _): (&[u32], f64)| {
                let own = cells.iter().filter_map(|&cell| scores[cell as usize]);
                let (count, sum) =
                    own.fold((0, 0), |(count, sum), (_, score)| (count + 1, sum + score));
                (count == scale.items().len()).then_some(sum)
            };
            Ok(responses.rows().map(sum).collect())
        };
        self.iter().enumerate().map(of_scale).collect()
    }

    fn matches(&self, responses: &Responses) -> Result<Vec<Match>> {
        responses.matches(&self.model.catalogue)
    }
}
