//! This crate's side of the comparison with its peers. `benches/peers/compare.py` drives it.

mod common;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Parser, Subcommand};
use serde_json::{Value, json};
use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Step};
use sparse_mirt::data::CsvReader;
use sparse_mirt::estimation::Traits;
use sparse_mirt::models::{M2pl, Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::optimizers::{CoordinateDescent, ProximalGradient};
use sparse_mirt::rand::{RngExt, SeedableRng, rngs::SmallRng};
use sparse_mirt::samplers::{Gibbs, Importance, PolyaGamma};
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::simulate::{Design, Gaps};
use sparse_mirt::{
    Estimator, Parameters, Responses, metrics, penalties::L1, replenishment::Regression,
    selection::Bic,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Writes a design's responses, traits, pattern and true parameters into a folder.
    Write {
        design: String,
        seed: u64,
        folder: PathBuf,
    },
    /// Times one job on such a folder, and prints the result as JSON.
    Time { job: String, folder: PathBuf },
    /// Prints the CER and MSE of a result's loadings. Dense ones get the rotation and cut that suit
    /// them best.
    Judge { folder: PathBuf, result: PathBuf },
}

fn design(name: &str) -> Option<Design> {
    let others = [
        (
            "bank",
            Design::block(20, 3).items_per_trait(304, 150).categories(4),
        ),
        ("one-item", Design::block(800, 3).items_per_trait(1, 1)),
        ("100k", Design::block(100_000, 5)),
        ("million", Design::block(1_000_000, 5)),
        (
            "log",
            Design::block(100_000, 5)
                .items_per_trait(400, 120)
                .gaps(Gaps::Answers(30)),
        ),
        ("full", Design::block(60_000, 5)),
        (
            "million-thirty",
            Design::block(1_000_000, 30).items_per_trait(3, 0),
        ),
        ("sixty-four", Design::block(2000, 64).items_per_trait(4, 1)),
        (
            "models",
            Design::block(500, 3).items_per_trait(10_000, 3000),
        ),
        ("long-test", Design::block(2000, 15).categories(5)),
        (
            "thirty",
            Design::block(4000, 30).items_per_trait(5, 1).categories(6),
        ),
    ];
    common::designs()
        .into_iter()
        .chain(others)
        .find(|(known, _)| *known == name)
        .map(|(_, design)| design)
}

fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

fn write(name: &str, seed: u64, folder: &Path) -> Result<()> {
    let data = design(name).ok_or("no such design")?.simulate(seed)?;
    let (responses, items) = (&data.responses, data.parameters.items());
    // A sparse log is written in long form, as a service would keep it.
    let long = responses.n_answers() < responses.n_persons() * items.len() / 20;
    let mut text = if long {
        "id,item,resp".to_owned()
    } else {
        items
            .iter()
            .map(|item| item.name())
            .collect::<Vec<_>>()
            .join(",")
    };
    for person in 0..responses.n_persons() {
        for (item, code) in responses.answers(person) {
            if long {
                write!(text, "\n{person},{},{code}", items[item].name())
            } else {
                write!(text, "{}{code}", if item == 0 { '\n' } else { ',' })
            }?;
        }
    }
    let table = |matrix: &DMatrix<f64>| {
        let header = (1..=matrix.ncols())
            .map(|k| format!("T{k}"))
            .collect::<Vec<_>>();
        let lines = rows(matrix)
            .into_iter()
            .take(10_000)
            .map(|row| row.iter().map(f64::to_string).collect());
        std::iter::once(header)
            .chain(lines)
            .map(|cells: Vec<String>| cells.join(",") + "\n")
            .collect::<String>()
    };
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("responses.csv"), text + "\n")?;
    std::fs::write(folder.join("traits.csv"), table(&data.traits))?;
    std::fs::write(
        folder.join("pattern.csv"),
        table(&data.parameters.loadings().map(|a| f64::from(a != 0.0))),
    )?;
    Ok(data.parameters.save(folder.join("truth.json"))?)
}

/// The median time of some runs over the units of work in one, with the last run's result.
fn timed(runs: usize, units: usize, mut job: impl FnMut(u64) -> Result<Value>) -> Result<Value> {
    let (mut times, mut result) = (Vec::new(), Value::Null);
    for run in 0..runs as u64 {
        let started = Instant::now();
        result = job(run)?;
        times.push(started.elapsed().as_secs_f64() / units as f64);
    }
    times.sort_by(f64::total_cmp);
    result["seconds"] = json!(times[runs / 2]);
    Ok(result)
}

fn time(job: &str, folder: &Path) -> Result<Value> {
    let (truth, responses) = (
        Parameters::load(folder.join("truth.json"))?,
        Responses::from_csv(folder.join("responses.csv"))?,
    );
    let gibbs = Estimator::new(M2pl, truth.n_traits()).sampler(Gibbs::default());
    match job {
        "count" => timed(3, 1, |_| {
            Ok(json!({ "traits": sparse_mirt::compare_traits(&responses)?.best() }))
        }),
        "score" => timed(1, 1, |_| {
            Ok(json!({ "persons": Scorer::new(&truth).score(&responses)?.n_persons() }))
        }),
        "explore-by-chain" => timed(3, 1, |seed| {
            let estimator = Estimator::new(Mgrm, truth.n_traits()).sampler(Gibbs::default());
            Ok(json!({ "loadings": rows(estimator.seed(seed).explore(&responses)?.loadings()) }))
        }),
        "stochastic-em" => {
            let estimator = gibbs.pattern(Pattern::from_loadings(truth.loadings())?);
            // A chain's length varies twofold with its seed.
            timed(21, 1, |seed| {
                Ok(
                    json!({ "loadings": rows(estimator.clone().seed(seed).fit(&responses)?.loadings()) }),
                )
            })
        }
        "path" => {
            let paper = gibbs
                .traits(Traits::Independent)
                .optimizer(ProximalGradient::default())
                .refit(false);
            let paper = paper.grid((0..21).map(|step| 3.0 * 0.8f64.powi(step)));
            timed(3, 1, |seed| {
                Ok(
                    json!({ "loadings": rows(paper.clone().seed(seed).fit_path(&responses)?.select(&Bic)?.loadings()) }),
                )
            })
        }
        // The time for each answer and point, from the difference that eight more passes make.
        "pass" => {
            let known = Estimator::new(M2pl, truth.n_traits())
                .pattern(Pattern::from_loadings(truth.loadings())?);
            let known = known.sampler(Importance::new(64)).tolerance(1e-300);
            let [few, more] = [1, 9].map(|passes| {
                let estimator = known.clone().max_iterations(passes);
                timed(9, 8 * 64 * responses.n_answers(), |_| {
                    Ok(json!({ "passes": estimator.fit(&responses)?.iterations() }))
                })
            });
            Ok(
                json!({ "seconds": more?["seconds"].as_f64().zip(few?["seconds"].as_f64()).map(|(more, few)| more - few) }),
            )
        }
        "polya-gamma" => {
            let mut rng = SmallRng::seed_from_u64(1);
            let tilts: Vec<f64> = (0..2_000_000)
                .map(|_| rng.random_range(-4.0..4.0))
                .collect();
            timed(9, tilts.len(), |_| {
                let total = tilts
                    .iter()
                    .map(|&tilt| Ok(rng.sample(PolyaGamma::new(1, tilt)?)))
                    .sum::<Result<f64>>()?;
                Ok(json!({ "values": [total / tilts.len() as f64] }))
            })
        }
        "map" => timed(21, responses.n_persons(), |_| {
            let scores = Scorer::new(&truth).method(Method::Map).score(&responses)?;
            Ok(
                json!({ "values": (0..200).flat_map(|person| scores.estimate(person)).collect::<Vec<_>>() }),
            )
        }),
        "adaptive" => {
            let bank = truth.select_items(truth.items()[..910].iter().map(|item| item.name()))?;
            let test = AdaptiveTest::builder(&bank)
                .stopping(FixedLength(50))
                .first_item(0)
                .build()?;
            let codes: Vec<Vec<i32>> = (0..10)
                .map(|person| responses.answers(person).map(|(_, code)| code).collect())
                .collect();
            timed(51, codes.len(), |_| {
                let mut values = Vec::new();
                for codes in &codes {
                    let mut session = test.start(0);
                    while let Step::Ask(item) = session.step() {
                        session.answer(item, codes[item])?;
                    }
                    values.extend_from_slice(&session.score().estimate);
                }
                Ok(json!({ "values": values }))
            })
        }
        "lasso" => {
            let traits = CsvReader::new()
                .read_numbers(folder.join("traits.csv"))?
                .values;
            timed(501, 1, |_| {
                let regression = Regression::new(M2pl, &traits, &responses, 0)?;
                let top = regression.max_strength(&L1);
                let strengths: Vec<f64> = (0..50)
                    .map(|step| top * 1e-3f64.powf(f64::from(step) / 49.0))
                    .collect();
                let path = regression.path(&L1, &CoordinateDescent::default(), &strengths)?;
                Ok(
                    json!({ "values": path.iter().flat_map(|fit| &fit.loadings).collect::<Vec<_>>() }),
                )
            })
        }
        _ => Err("no such job".into()),
    }
}

fn judge(folder: &Path, result: &Path) -> Result<Value> {
    let result: Value = serde_json::from_str(&std::fs::read_to_string(result)?)?;
    let mut truth = Parameters::load(folder.join("truth.json"))?;
    if let Ok(names) = serde_json::from_value::<Vec<String>>(result["items"].clone()) {
        truth = truth.select_items(names)?;
    }
    let loadings: Vec<Vec<f64>> = serde_json::from_value(result["loadings"].clone())?;
    let loadings = DMatrix::from_row_slice(loadings.len(), truth.n_traits(), &loadings.concat());
    let recovery = if result["dense"] == true {
        let dense = Parameters::new(Mgrm, loadings, truth.intercepts().to_vec())?;
        let cuts = common::cuts::rotated_and_cut(&dense, truth.loadings())?
            .into_iter()
            .map(|(_, recovery)| recovery);
        cuts.max_by(|a, b| a.cer.total_cmp(&b.cer))
            .ok_or("no cuts")?
    } else {
        metrics::recovery(&loadings, truth.loadings())?
    };
    Ok(json!([recovery.cer, recovery.mse]))
}

fn main() -> Result<()> {
    match Options::parse().command {
        Some(Command::Write {
            design,
            seed,
            folder,
        }) => write(&design, seed, &folder)?,
        Some(Command::Time { job, folder }) => println!("{}", time(&job, &folder)?),
        Some(Command::Judge { folder, result }) => println!("{}", judge(&folder, &result)?),
        None => println!("Run benches/peers/compare.py to use this."),
    }
    Ok(())
}
