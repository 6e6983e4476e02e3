//! The usual alternative to a sparse fit: a dense one, rotated and then cut.

use sparse_mirt::metrics::{self, Recovery};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::rotation::Rotation;
use sparse_mirt::{Parameters, Result};

/// Standardised loadings up to these sizes are set to zero.
const CUTS: [f64; 5] = [0.1, 0.15, 0.2, 0.25, 0.3];
/// Geomin needs a few starts to be at its best.
const STARTS: usize = 8;

/// How well each rotation and cut recovers the truth, with its name.
pub fn rotated_and_cut(
    dense: &Parameters,
    truth: &DMatrix<f64>,
) -> Result<Vec<(String, Recovery)>> {
    let mut results = Vec::new();
    for (name, rotation) in [
        ("geomin", Rotation::geomin()),
        ("oblimin", Rotation::oblimin()),
    ] {
        let rotated = rotation.starts(STARTS).apply(dense)?.parameters;
        let sizes = rotated.standardised_loadings().abs();
        for cut in CUTS {
            let loadings = rotated
                .loadings()
                .zip_map(&sizes, |a, size| if size > cut { a } else { 0.0 });
            results.push((
                format!("{name} {cut}"),
                metrics::recovery(&loadings, truth)?,
            ));
        }
    }
    Ok(results)
}
