//! Fixtures and small helpers.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::Value;
use sparse_mirt::data::{Key, Sign};
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::simulate::{Design, Simulated};
use sparse_mirt::{Fit, Parameters, Responses};

pub type Rows = Vec<Vec<Option<i32>>>;

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The path of a real data set.
pub fn data_path(file: &str) -> String {
    format!(
        "{}/{file}",
        std::env::var("SPARSE_MIRT_DATA").expect("SPARSE_MIRT_DATA names the data folder")
    )
}

pub fn reference(name: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(fixture(&format!("{name}.json"))).unwrap())
        .unwrap()
}

/// All the numbers in a JSON value, in order.
pub fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(
        || vec![value.as_f64().unwrap()],
        |values| values.iter().flat_map(numbers).collect(),
    )
}

pub fn lists(value: &Value) -> Vec<Vec<f64>> {
    value.as_array().unwrap().iter().map(numbers).collect()
}

pub fn matrix(value: &Value) -> DMatrix<f64> {
    let rows = lists(value);
    DMatrix::from_row_slice(rows.len(), rows[0].len(), &rows.concat())
}

/// A matrix's entries row by row, as JSON has them.
pub fn flat(matrix: &DMatrix<f64>) -> Vec<f64> {
    matrix.transpose().as_slice().to_vec()
}

pub fn stored_parameters(case: &Value) -> Parameters {
    Parameters::new(Mgrm, matrix(&case["loadings"]), lists(&case["intercepts"]))
        .unwrap()
        .with_covariance(matrix(&case["correlation"]))
        .unwrap()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance,
            "entry {at}: {found} is not within {tolerance} of {expected}"
        );
    }
}

#[track_caller]
pub fn assert_relative(found: &[f64], expected: &[f64], share: f64) {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&found, &expected)| {
        assert_close(&[found], &[expected], share * expected.abs())
    });
}

/// Asserts that a call is refused with this variant, in a message that has these words.
macro_rules! assert_refused {
    ($result:expr, $variant:ident $(, $word:expr)*) => {
        match $result {
            Err(error @ sparse_mirt::Error::$variant { .. }) => {
                let _message = error.to_string();
                $(assert!(_message.contains($word), "{_message:?} lacks {:?}", $word);)*
            }
            Err(error) => panic!("refused for another reason: {error}"),
            Ok(_) => panic!("not refused"),
        }
    };
}
pub(crate) use assert_refused;

/// Two traits and ten items.
pub fn base(categories: usize) -> Simulated {
    Design::block(400, 2)
        .items_per_trait(5, 1)
        .categories(categories)
        .simulate(11)
        .unwrap()
}

pub fn rows(responses: &Responses) -> Rows {
    (0..responses.n_persons())
        .map(|person| {
            (0..responses.n_items())
                .map(|item| responses.code(person, item))
                .collect()
        })
        .collect()
}

/// The responses with each cell replaced by `change(person, item, code)`.
pub fn changed(
    responses: &Responses,
    mut change: impl FnMut(usize, usize, Option<i32>) -> Option<i32>,
) -> Responses {
    let mut rows = rows(responses);
    for (person, row) in rows.iter_mut().enumerate() {
        row.iter_mut()
            .enumerate()
            .for_each(|(item, code)| *code = change(person, item, *code));
    }
    Responses::from_rows(rows).unwrap()
}

pub fn true_pattern(data: &Simulated) -> Pattern {
    Pattern::from_loadings(data.parameters.loadings()).unwrap()
}

pub fn is_finite(fit: &Fit) -> bool {
    let correlation = fit.correlation();
    let mut values = fit
        .loadings()
        .iter()
        .chain(fit.intercepts().iter().flatten())
        .chain(&correlation);
    values.all(|value| value.is_finite())
        && fit.bic().is_finite()
        && fit.log_likelihood_error().is_finite()
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
        .install(work)
}

pub fn cer(fit: &Fit, truth: &Parameters) -> f64 {
    sparse_mirt::metrics::recovery(fit.loadings(), truth.loadings())
        .unwrap()
        .cer
}

pub fn texts(value: &Value) -> Vec<&str> {
    value
        .as_array()
        .unwrap()
        .iter()
        .map(|text| text.as_str().unwrap())
        .collect()
}

/// The key that puts each item in the scale of its true main trait, with its true sign.
pub fn true_key(data: &Simulated) -> Key {
    let (items, truth) = (data.responses.items(), &data.parameters);
    let triple = |(item, main): (usize, Option<usize>)| {
        let k = main.unwrap();
        let is_reversed = truth.loadings()[(item, k)] < 0.0;
        let sign = if is_reversed {
            Sign::Reversed
        } else {
            Sign::Positive
        };
        (items[item].name(), format!("S{k}"), sign)
    };
    let mut triples: Vec<_> = truth
        .clusters()
        .into_iter()
        .enumerate()
        .map(triple)
        .collect();
    triples.sort_by_key(|triple| triple.1.clone());
    Key::with_signs(triples).unwrap()
}

/// Writes a file under the folder for tests' files, and returns its path.
pub fn written(name: &str, contents: impl AsRef<[u8]>) -> std::path::PathBuf {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, contents).unwrap();
    path
}
