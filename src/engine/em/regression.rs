//! The update of the covariates' effects on the traits.

use nalgebra::DMatrix;

use super::structured::Sample;
use crate::Parameters;
use crate::data::Census;
use crate::kernel::linalg::definite_inverse;
use crate::kernel::small::Factor;
use crate::samplers::Moments;

/// One group's part in the regression.
struct Part {
    /// The summed products of the covariates with each other, and with the traits.
    squares: DMatrix<f64>,
    products: DMatrix<f64>,
    precision: DMatrix<f64>,
}

/// Updates the effects, and returns what they leave of each group's traits.
///
/// A group that `is_centred` is about to get a new mean, so only the differences within it count.
pub(super) fn update(
    parameters: &mut Parameters,
    census: &[Census],
    moments: &Moments,
    is_centred: impl Fn(usize) -> bool,
) -> Vec<Sample> {
    let sample = |(group, census): (usize, &Census)| {
        let (mean, covariance) = moments.mean_and_covariance(group);
        Sample {
            size: census.size,
            mean,
            covariance,
        }
    };
    let mut samples: Vec<Sample> = census.iter().enumerate().map(sample).collect();
    if parameters.n_terms() == 0 {
        return samples;
    }
    let with_traits = |group: usize| {
        moments.products(group) - &census[group].mean * samples[group].mean.transpose()
    };
    let with_traits: Vec<DMatrix<f64>> = (0..census.len()).map(with_traits).collect();
    let part = |(group, census): (usize, &Census)| {
        let mut squares = census.covariance.clone();
        let mut products = with_traits[group].clone();
        if !is_centred(group) {
            let away = &samples[group].mean - parameters.mean_of(group);
            squares += &census.mean * census.mean.transpose();
            products += &census.mean * away.transpose();
        }
        Part {
            squares: squares * census.size,
            products: products * census.size,
            precision: definite_inverse(parameters.covariance_of(group)).0,
        }
    };
    let parts: Vec<Part> = census.iter().enumerate().map(part).collect();
    let effects = &mut parameters.population.effects;
    *effects += step(&parts, effects);
    for ((sample, census), with_traits) in samples.iter_mut().zip(census).zip(&with_traits) {
        let shared = effects.tr_mul(with_traits);
        sample.mean -= effects.tr_mul(&census.mean);
        sample.covariance += effects
            .tr_mul(&(&census.covariance * &*effects))
            .symmetric_part();
        sample.covariance -= &shared + shared.transpose();
    }
    samples
}

/// The Newton step if all groups had one covariance, at its best length for those that they have.
/// With one group that is least squares.
fn step(parts: &[Part], effects: &DMatrix<f64>) -> DMatrix<f64> {
    let gradient: DMatrix<f64> = parts
        .iter()
        .map(|part| (&part.products - &part.squares * effects) * &part.precision)
        .sum();
    let squares: DMatrix<f64> = parts.iter().map(|part| &part.squares).sum();
    let precision: DMatrix<f64> = parts.iter().map(|part| &part.precision).sum();
    let mut direction = &gradient * definite_inverse(&precision).0;
    let mut factor = Factor::new(squares.nrows());
    factor.set_damped(squares.as_slice());
    for column in direction.as_mut_slice().chunks_exact_mut(squares.nrows()) {
        factor.solve(column);
    }
    let curvature = |part: &Part| (&part.squares * &direction * &part.precision).dot(&direction);
    let curvature: f64 = parts.iter().map(curvature).sum();
    &direction * (gradient.dot(&direction) / curvature.max(f64::MIN_POSITIVE))
}
