//! Responses from known parameters, and the designs on which the crate is measured.
//!
//! ```
//! use sparse_mirt::simulate::{self, Design};
//!
//! let data = Design::block(500, 3).categories(5).simulate(1)?;
//! assert_eq!((data.responses.n_persons(), data.responses.n_items()), (500, 30));
//!
//! // More persons for the same items.
//! let traits = simulate::traits(&data.parameters, 100, 2)?;
//! let more = simulate::responses(&data.parameters, &traits, 3)?;
//! # Ok::<(), sparse_mirt::Error>(())
//! ```

mod design;

pub use design::{Design, Gaps, ItemOrder, Simulated};
use std::collections::BTreeMap;

use nalgebra::DMatrix;
use rand::RngExt;

use crate::data::{Builder, Fact, Item};
use crate::error::{check_count, check_limit, check_shape};
use crate::kernel::{Stream, mix, stream};
use crate::models::{Prepared, check_trait_values, sparse_eta};
use crate::{Parameters, Responses, Result, limits};

/// A row of trait values for each person, from the parameters' normal distribution.
///
/// # Errors
///
/// If there are no persons, or too many.
pub fn traits(parameters: &Parameters, persons: usize, seed: u64) -> Result<DMatrix<f64>> {
    parameters.check_one_population("a simulation")?;
    check_count("persons", persons, limits::PERSONS)?;
    check_limit(
        "trait values",
        persons.saturating_mul(parameters.n_traits()),
        limits::VALUES,
    )?;
    Ok(parameters.draw_traits(persons, &mut stream(seed, 1)))
}

/// Every item's answer from each person with these trait values.
///
/// As with any responses, an item keeps only the codes that someone gave.
///
/// # Errors
///
/// If the trait values do not suit the items, or there would be too many answers.
pub fn responses(parameters: &Parameters, traits: &DMatrix<f64>, seed: u64) -> Result<Responses> {
    parameters.check_one_population("a simulation")?;
    check_limit(
        "simulated answers",
        traits.nrows().saturating_mul(parameters.n_items()),
        limits::VALUES,
    )?;
    answers(parameters, traits, seed, |_, _, items| {
        items.extend(0..parameters.n_items())
    })
}

/// The answers of several groups, one after another, with their names as a fact.
///
/// Each group is a name, its own items and distribution, and its number of persons. Items are
/// matched by name, so groups may have different forms.
///
/// ```
/// use sparse_mirt::simulate::{self, Design};
///
/// let young = Design::block(1, 1).simulate(1)?.parameters;
/// let old = young.clone().with_mean(&[0.5])?;
/// let responses = simulate::groups("age", &[("young", &young, 300), ("old", &old, 200)], 1)?;
/// assert_eq!(responses.fact("age")?.value(300), Some("old"));
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
///
/// # Errors
///
/// If there is no group, one has no persons, or there would be too many answers.
pub fn groups(fact: &str, groups: &[(&str, &Parameters, usize)], seed: u64) -> Result<Responses> {
    let mut items: Vec<Item> = Vec::new();
    let mut places: BTreeMap<&str, usize> = BTreeMap::new();
    let mut n_answers = 0usize;
    for &(_, parameters, persons) in groups {
        n_answers = n_answers.saturating_add(persons.saturating_mul(parameters.n_items()));
        for item in parameters.items() {
            if *places.entry(item.name()).or_insert(items.len()) == items.len() {
                items.push(item.clone());
            }
        }
    }
    check_limit("simulated answers", n_answers, limits::VALUES)?;
    let mut builder = Builder::new(items.len());
    for (&(_, parameters, persons), index) in groups.iter().zip(0..) {
        let seed = mix(seed, index);
        let own = responses(parameters, &traits(parameters, persons, seed)?, seed)?;
        let places: Vec<usize> = own.items().iter().map(|item| places[item.name()]).collect();
        for person in 0..persons {
            for (item, code) in own.answers(person) {
                builder.push(places[item], code);
            }
            builder.end_person()?;
        }
    }
    let names = groups
        .iter()
        .flat_map(|&(name, _, persons)| std::iter::repeat_n(name, persons));
    builder
        .finish_as(&items)?
        .trust_codes()
        .with_fact(Fact::new(fact, names))
}

/// The answers to the items that `assign` lists for each person.
fn answers(
    parameters: &Parameters,
    traits: &DMatrix<f64>,
    seed: u64,
    assign: impl Fn(usize, &mut Stream, &mut Vec<usize>),
) -> Result<Responses> {
    check_shape(
        "columns of trait values",
        parameters.n_traits(),
        traits.ncols(),
    )?;
    check_trait_values(traits.as_slice())?;
    let (model, mut builder, mut rng) = (
        Prepared::new(parameters),
        Builder::new(parameters.n_items()),
        stream(seed, 2),
    );
    let (mut items, mut theta) = (Vec::new(), Vec::new());
    for (person, row) in traits.row_iter().enumerate() {
        theta.clear();
        theta.extend(&row);
        items.clear();
        assign(person, &mut rng, &mut items);
        items.iter().for_each(|&item| {
            builder.push(
                item,
                parameters.draw_code(item, sparse_eta(model.loadings(item), &theta), rng.random()),
            )
        });
        builder.end_person()?;
    }
    // A rare category can leave a gap among the codes, which is no sign of a code for "missing".
    Ok(builder.finish_as(parameters.items())?.trust_codes())
}
