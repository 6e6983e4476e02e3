//! How many careless persons a long run gives away, and how many others it accuses.

use std::ops::Range;
use std::path::Path;

use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::simulate::Design;
use sparse_mirt::{Responses, Result, explore};

use crate::Tally;

/// One person in this many answers one code throughout. They take the codes in turn.
const ONE_IN: usize = 20;

/// For each person, whether they were made careless and whether they are flagged.
fn trial(responses: &Responses, traits: usize) -> Result<Vec<(bool, bool)>> {
    let codes = responses.items()[0].codes();
    let is_careless = |person: usize| person.is_multiple_of(ONE_IN);
    let row = |person: usize| {
        let mut row = vec![None; responses.n_items()];
        for (item, code) in responses.answers(person) {
            row[item] = Some(code);
        }
        if is_careless(person) {
            row.fill(Some(codes[person / ONE_IN % codes.len()]));
        }
        row
    };
    let spoilt = Responses::from_rows((0..responses.n_persons()).map(row))?;
    let runs = Diagnostics::new(&explore(&spoilt, traits)?, &spoilt)?.longest_runs()?;
    let flags = runs
        .into_iter()
        .map(|run| run.is_some_and(|run| run.is_careless));
    Ok((0..).map(is_careless).zip(flags).collect())
}

fn print(name: &str, persons: &[(bool, bool)]) {
    let flagged = |careless: bool| {
        let own = persons.iter().filter(|person| person.0 == careless);
        own.map(|person| person.1).collect::<Tally>().percent()
    };
    println!(
        "| {name} | {:.0}% | {:.2}% |",
        flagged(true),
        flagged(false)
    );
}

pub fn run(seeds: Range<u64>, data: Option<&Path>) -> Result<()> {
    println!("| Test | Careless persons flagged | Others flagged |\n|---|---|---|");
    let designs = [
        ("`graded3`", Design::block(1000, 3).categories(5), 3),
        (
            "Ten such items on one trait",
            Design::block(1000, 1).categories(5),
            1,
        ),
        ("`binary3`", Design::block(2000, 3), 3),
        ("`binary5`", Design::block(2000, 5), 5),
    ];
    for (name, design, traits) in designs {
        let mut persons = Vec::new();
        for seed in seeds.clone() {
            persons.extend(trial(&design.simulate(seed)?.responses, traits)?);
        }
        print(name, &persons);
    }
    let real = [
        ("bfi", 5),
        ("keyed/hsq", 4),
        ("keyed/ipip50", 5),
        ("keyed/dospert", 5),
        ("keyed/npi", 7),
        ("keyed/dass42", 3),
        ("keyed/gcbs", 5),
        ("keyed/pcl", 3),
        ("ability", 4),
    ];
    for (folder, (name, traits)) in data.into_iter().cycle().zip(real) {
        let responses = Responses::from_csv(folder.join(format!("{name}.csv")))?;
        print(
            name.trim_start_matches("keyed/"),
            &trial(&responses, traits)?,
        );
    }
    Ok(())
}
