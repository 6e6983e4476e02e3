//! Rotations, and the forms in which parameters are published.

use sparse_mirt::models::M2pl;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::rotation::{Rotation, Scale};
use sparse_mirt::{Parameters, metrics};

use crate::common::*;

#[test]
fn rotations_match_gparotation() {
    let case = reference("sat12_2f_exploratory");
    for (name, rotation) in [
        ("oblimin", Rotation::oblimin()),
        ("geomin_oblique", Rotation::geomin()),
        ("varimax", Rotation::varimax()),
    ] {
        for (scale, expected) in [
            (Scale::Standardised, &case["rotations"][name]),
            (
                Scale::Logit,
                &case["rotations"][name]["rotated_on_logit_scale"],
            ),
        ] {
            let (rotated, loadings) = (
                rotation
                    .clone()
                    .scale(scale)
                    .apply(&stored_parameters(&case))
                    .unwrap(),
                matrix(&expected["loadings"]),
            );
            assert!(rotated.converged, "{name} on {scale:?}");
            assert_close(
                &flat(&metrics::align(rotated.parameters.loadings(), &loadings).unwrap()),
                &flat(&loadings),
                1e-4,
            );
            assert_close(&[rotated.criterion], &numbers(&expected["criterion"]), 1e-4);
            assert_close(
                &[rotated.parameters.correlation()[(0, 1)].abs()],
                &[numbers(&expected["correlation"])[1].abs()],
                1e-4,
            );
        }
    }
}

#[test]
fn published_forms_match_mirt_and_convert_back() {
    let case = reference("bfi_2f_graded");
    let parameters = stored_parameters(&case);
    assert_close(
        &flat(&parameters.standardised_loadings()),
        &numbers(&case["standardized_loadings"]),
        1e-5,
    );
    let loadings = parameters.loadings();
    let all = |locations: Vec<Option<Vec<f64>>>| -> Vec<Vec<f64>> {
        locations.into_iter().flatten().collect()
    };
    for rebuilt in [
        Parameters::from_difficulties(loadings.clone(), all(parameters.difficulties())),
        Parameters::from_boundaries(loadings.clone(), all(parameters.boundaries())),
        Parameters::from_standardised(
            parameters.standardised_loadings(),
            parameters.standardised_thresholds(),
            parameters.correlation(),
        ),
    ] {
        let rebuilt = rebuilt.unwrap();
        assert_close(rebuilt.loadings().as_slice(), loadings.as_slice(), 1e-9);
        assert_close(
            &rebuilt.intercepts().concat(),
            &parameters.intercepts().concat(),
            1e-9,
        );
    }
    let item = Parameters::new(
        M2pl,
        DMatrix::from_row_slice(1, 2, &[3.0, 4.0]),
        vec![vec![-7.0]],
    )
    .unwrap();
    let found = [
        item.discriminations()[0],
        all(item.difficulties())[0][0],
        all(item.boundaries())[0][0],
        item.communalities()[0],
    ];
    assert_close(
        &found,
        &[5.0, 1.4, 1.0, 25.0 / (25.0 + 1.702 * 1.702)],
        1e-12,
    );
}
