//! The prior of the person at hand.

use crate::data::Background;
use crate::models::{Prepared, Spread};

/// By default it is that of the model's reference group.
#[derive(Clone, Debug, Default)]
pub(crate) struct PersonPrior {
    group: usize,
    /// It is empty until a background has moved it.
    mean: Vec<f64>,
}

impl PersonPrior {
    #[inline]
    pub fn assume(&mut self, model: &Prepared, background: Background) {
        let parameters = &model.parameters;
        if !parameters.is_one_population() {
            self.group = background.group;
            self.mean.resize(parameters.n_traits(), 0.0);
            parameters.prior_mean(background, &mut self.mean);
        }
    }

    pub fn group(&self) -> usize {
        self.group
    }

    #[inline]
    pub fn mean<'a>(&'a self, model: &'a Prepared) -> &'a [f64] {
        if self.mean.is_empty() {
            model.parameters.mean.as_slice()
        } else {
            &self.mean
        }
    }

    #[inline]
    pub fn spread<'a>(&self, model: &'a Prepared) -> &'a Spread {
        &model.spreads[self.group]
    }

    /// Sets `gradient` and `precision` to those of its log density at `theta`.
    #[inline]
    pub fn differentiate(
        &self,
        model: &Prepared,
        theta: &[f64],
        gradient: &mut [f64],
        precision: &mut [f64],
    ) {
        self.spread(model)
            .differentiate(self.mean(model), theta, gradient, precision);
    }
}
