//! The normal distribution of each person's traits, given their Pólya-Gamma variables.

use fearless_simd::dispatch;

use super::factors::Factors;
use super::{Each, PERSONS, add_product, all};
use crate::kernel::level;
use crate::kernel::real::Lanes;

/// What one item adds to each person's log-density: a parabola in eta, by its slope at zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parabola {
    pub slope: Each,
    pub curvature: Each,
}

#[derive(Debug)]
pub struct Conditional {
    /// The prior's precision times its mean, and its precision.
    prior: [Vec<Each>; 2],
    /// The same with the items.
    linear: Vec<Each>,
    precision: Vec<Each>,
    factors: Factors,
}

impl Conditional {
    pub fn new(linear: &[f64], precision: &[f64]) -> Self {
        let shared = |values: &[f64]| -> Vec<Each> {
            values
                .iter()
                .map(|&value| Lanes([value as f32; PERSONS]))
                .collect()
        };
        Self {
            prior: [shared(linear), shared(precision)],
            linear: shared(linear),
            precision: shared(precision),
            factors: Factors::new(linear.len()),
        }
    }

    /// Turns standard normal `values` into draws of the traits, given these items' loadings and
    /// parabolas.
    pub fn draw<'a>(
        &mut self,
        items: impl Iterator<Item = (&'a [(usize, f64)], &'a Parabola)>,
        values: &mut [Each],
    ) {
        let (size, linear, precision) =
            (values.len(), &mut self.linear[..], &mut self.precision[..]);
        dispatch!(level(), simd => {
            linear.copy_from_slice(&self.prior[0]);
            precision.copy_from_slice(&self.prior[1]);
            for (loadings, parabola) in items {
                for (at, &(k, a)) in loadings.iter().enumerate() {
                    add_product(simd, &mut linear[k], parabola.slope.load(simd), all(simd, a as f32));
                    let curvature = parabola.curvature.load(simd) * a as f32;
                    for &(l, b) in &loadings[..=at] {
                        add_product(simd, &mut precision[k * size + l], curvature, all(simd, b as f32));
                    }
                }
            }
            self.factors.set(simd, precision);
            self.factors.forward(simd, linear);
            for (value, mean) in values.iter_mut().zip(&*linear) {
                value.store(value.load(simd) + mean.load(simd));
            }
            self.factors.backward(simd, values);
        })
    }
}
