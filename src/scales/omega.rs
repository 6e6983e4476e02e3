//! The reliability of a sum score that the model implies.

use nalgebra::DVector;

use super::scale::Scale;
use crate::kernel::dot;
use crate::models::ScoreCurve;
use crate::scoring::Span;

/// How much of a scale is due to the general trait of a bifactor model, or to those of a two-tier one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bifactor {
    /// Omega hierarchical: the share of the sum score's variance that the general trait explains.
    pub omega_hierarchical: f64,
    /// The share that the specific traits add to that, which makes omega.
    pub omega_specific: f64,
    /// Explained common variance: the general trait's share of the items' communalities.
    pub explained_common_variance: f64,
}

impl Scale {
    /// Omega for ordered answers: the share of the sum score's variance that the traits explain.
    ///
    /// It is for the sum of the codes themselves, not of latent responses behind them. It is `None`
    /// if the sum does not vary.
    pub fn omega(&self) -> Option<f64> {
        let curves = self.curves();
        let (explained, total) = self.variances(&curves)?;
        Some(explained / total)
    }

    /// Omega hierarchical and explained common variance, if the model has general and specific
    /// traits. Those of the whole test are in the general trait's scale.
    ///
    /// ```
    /// use sparse_mirt::{confirm, data::Key, scales::Scales, simulate::Design};
    ///
    /// let data = Design::block(2000, 3).items_per_trait(5, 0).correlation(0.6).simulate(1)?;
    /// let scale = |k: Option<usize>| ["Words", "Sums", "Shapes"][k.unwrap()];
    /// let items = data.responses.items().iter().map(|item| item.name());
    /// let key = Key::new(items.zip(data.parameters.clusters().into_iter().map(scale)))?;
    ///
    /// let scales = Scales::of(&confirm(&data.responses, &key.bifactor_pattern()?)?);
    /// let whole = scales.of_trait(0).unwrap().bifactor().unwrap();
    /// assert!((whole.explained_common_variance - 0.6).abs() < 0.1);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn bifactor(&self) -> Option<Bifactor> {
        if self.general.is_empty() {
            return None;
        }
        let curves = self.curves();
        let (explained, total) = self.variances(&curves)?;
        let is_general = |k: usize| self.general.contains(&k);

        let loadings = self
            .model
            .standardised_loadings()
            .select_rows(&self.indices());
        let correlation = self.model.correlation();
        let general =
            loadings.map_with_location(|_, k, loading| loading * f64::from(is_general(k)));
        let common = (&loadings * &correlation).dot(&loadings);
        let by_general = self.explained_by(&curves, is_general);
        Some(Bifactor {
            omega_hierarchical: by_general / total,
            omega_specific: (explained - by_general).max(0.0) / total,
            explained_common_variance: (&general * correlation).dot(&general)
                / common.max(f64::MIN_POSITIVE),
        })
    }

    fn curves(&self) -> Vec<ScoreCurve> {
        let curve = |item| {
            let scores: Vec<f64> = self
                .steps(item)
                .0
                .into_iter()
                .map(|step| step as f64)
                .collect();
            ScoreCurve::new(&self.model, item.index, &scores)
        };
        self.items.iter().map(curve).collect()
    }

    /// The variance of the sum that all the traits explain, and its whole variance.
    fn variances(&self, curves: &[ScoreCurve]) -> Option<(f64, f64)> {
        let explained = self.explained_by(curves, |_| true);
        let total = explained + curves.iter().map(|curve| curve.error_variance).sum::<f64>();
        (total > 0.0).then_some((explained, total))
    }

    /// The variance of the sum's expectation given some traits, which are independent of the rest.
    fn explained_by(&self, curves: &[ScoreCurve], is_given: impl Fn(usize) -> bool) -> f64 {
        let covariance = &self.model.covariance;
        let slopes = self.model.loadings.select_rows(&self.indices());
        let given = slopes.map_with_location(|_, k, slope| slope * f64::from(is_given(k)));
        let others = slopes - &given;
        let span = Span::new(&given, covariance);

        let mut sums = DVector::zeros(span.weights.len());
        for (place, curve) in curves.iter().enumerate() {
            let unknown = (others.row(place) * covariance).dot(&others.row(place));
            let blurred = (unknown > 0.0).then(|| curve.blurred(unknown.sqrt()));
            let curve = blurred.as_ref().unwrap_or(curve);
            let etas = span.values(&given.row(place).transpose());
            sums.zip_apply(&etas, |sum, eta| *sum += curve.at(curve.centre() + eta));
        }
        let mean = dot(sums.as_slice(), &span.weights);
        dot(
            sums.map(|sum| (sum - mean).powi(2)).as_slice(),
            &span.weights,
        )
    }
}
