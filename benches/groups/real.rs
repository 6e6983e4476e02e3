//! Groups in the real data.

use sparse_mirt::data::{CsvReader, Fact};
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::{Estimator, Responses, Result, biased_items};

use crate::{median, timed};

const HALVINGS: u64 = 10;
/// Each halving takes seconds with more traits than this, so it gets fewer.
const MANY_TRAITS: usize = 10;
const FEWER_HALVINGS: u64 = 3;
const RUNS: usize = 21;

fn print_time<T>(job: &str, call: impl Fn() -> Result<T>) -> Result<()> {
    let times = (0..RUNS)
        .map(|_| Ok(timed(&call)?.1))
        .collect::<Result<_>>()?;
    println!("| {job} | {:.1} ms |", median(times));
    Ok(())
}

pub fn times(folder: &str) -> Result<()> {
    let reader = CsvReader::new().prefix("N");
    let bfi = reader.join_facts(
        reader.read(format!("{folder}/bfi.csv"))?,
        format!("{folder}/bfi_persons.csv"),
    )?;
    let fims = Responses::from_csv(format!("{folder}/fims.csv"))?;
    let by_gender = Estimator::new(Mgrm, 1).groups("gender");
    println!("\n| Job | Time |\n|---|---|");
    print_time("bfi N1 to N5 by gender: scalar", || by_gender.fit(&bfi))?;
    print_time("The same: the table of invariance", || {
        by_gender.compare_groups(&bfi)
    })?;
    print_time("The same: biased items", || by_gender.biased_items(&bfi))?;
    print_time("fims by country: biased items", || {
        biased_items(&fims, "country")
    })
}

/// Halves that were drawn at random differ in nothing, so every flag is false.
pub fn random_halves(folder: &str) -> Result<()> {
    let keys =
        std::fs::read_to_string(format!("{folder}/keyed/keys.json")).expect("the keys can be read");
    let keys: std::collections::BTreeMap<String, std::collections::BTreeMap<String, Vec<String>>> =
        serde_json::from_str(&keys).expect("the keys list each scale's items");
    println!(
        "\n| Random halves | Flagged, one trait | Flagged, keyed traits | Time, keyed traits |\n|---|---|---|---|"
    );
    for (name, scales) in keys {
        let keyed = format!("{folder}/keyed/{name}.csv");
        let path = if std::fs::exists(&keyed).unwrap_or(false) {
            keyed
        } else {
            format!("{folder}/{name}.csv")
        };
        let responses = Responses::from_csv(path)?;
        let row = |item: &sparse_mirt::data::Item| {
            scales
                .values()
                .map(|items| u8::from(items.iter().any(|own| own == item.name())))
                .collect::<Vec<_>>()
        };
        let pattern = Pattern::from_rows(responses.items().iter().map(row))?;
        let halvings = if scales.len() > MANY_TRAITS {
            FEWER_HALVINGS
        } else {
            HALVINGS
        };
        let (one_trait, _) = flagged_share(Estimator::new(Mgrm, 1), &responses, HALVINGS)?;
        let (keyed, time) =
            flagged_share(Estimator::confirming(Mgrm, pattern), &responses, halvings)?;
        println!(
            "| {name} | {:.2}% | {:.2}% | {time:.0} ms |",
            100.0 * one_trait,
            100.0 * keyed
        );
    }
    Ok(())
}

/// With the median time.
fn flagged_share(
    estimator: Estimator<Mgrm>,
    responses: &Responses,
    halvings: u64,
) -> Result<(f64, f64)> {
    use sparse_mirt::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
    let estimator = estimator.groups("half");
    let mut flagged = 0;
    let mut times = Vec::new();
    for seed in 0..halvings {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let halves = Fact::new(
            "half",
            (0..responses.n_persons()).map(|_| rng.random::<bool>()),
        );
        let responses = responses.clone().with_fact(halves)?;
        let (bias, time) = timed(|| estimator.biased_items(&responses))?;
        flagged += bias.flagged().len();
        times.push(time);
    }
    Ok((
        flagged as f64 / (halvings as usize * responses.n_items()) as f64,
        median(times),
    ))
}
