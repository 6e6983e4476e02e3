//! Adaptive tests under a real blueprint: rules kept, exposure, and mirtCAT's shadow tests.
//!
//! `cargo bench --bench adaptive -- FOLDER [PARTS..]` prints a table for each part, and fails if a
//! target is missed. The folder has the TIMSS files.

#[path = "../tests/suite/specification.rs"]
mod specification;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use rayon::prelude::*;
use serde_json::{Value, json};
use sparse_mirt::adaptive::{AdaptiveTest, Session, Simulator, SkipScoring, Step, TestBuilder};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::{Parameters, Responses, report, simulate};
use specification::Specification;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TESTS: usize = 10_000;
const EXPOSURE_LIMITS: [f64; 2] = [0.25, 0.1];
const EXPOSURE_TOLERANCE: f64 = 0.03;
const TARGET_SPEEDUP: f64 = 500.0;

#[derive(Parser)]
struct Options {
    folder: PathBuf,
    /// The default is all but `shadow`, which needs R with mirtCAT, lpSolve and jsonlite.
    #[arg(value_enum)]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 1000)]
    seed: u64,
    #[arg(long, default_value = "Rscript")]
    rscript: PathBuf,
    /// The persons that both programs test in `shadow`.
    #[arg(long, default_value_t = 500)]
    persons: usize,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Exposure,
    Skips,
    Speed,
    Shadow,
}

struct Programme {
    bank: Parameters,
    blueprint: Specification,
    seed: u64,
}

/// Persons, with an answer to every item.
struct Cohort {
    traits: DMatrix<f64>,
    answers: Responses,
    seed: u64,
}

impl Cohort {
    fn persons(&self) -> std::ops::Range<usize> {
        0..self.traits.nrows()
    }

    /// The person skips items that they would get wrong, up to this many.
    fn take(&self, test: &AdaptiveTest, person: usize, skips: usize) -> Session {
        let mut session = test.start(self.seed << 32 | person as u64);
        let mut skips = 0..skips;
        while let Step::Ask(item) = session.step() {
            let code = self.answers.code(person, item).expect("there are no gaps");
            let done = if code == 0 && skips.next().is_some() {
                session.skip(item)
            } else {
                session.answer(item, code)
            };
            done.expect("the item is being asked");
        }
        session
    }

    fn all_take(&self, test: &AdaptiveTest, skips: usize) -> Vec<Session> {
        let take = |person| self.take(test, person, skips);
        self.persons().into_par_iter().map(take).collect()
    }

    /// Each person's mean of `f(error)` over the traits.
    fn errors(&self, estimates: &[Vec<f64>], f: fn(f64) -> f64) -> Vec<f64> {
        let of_person = |person: usize| {
            let pairs = estimates[person].iter().enumerate();
            mean(pairs.map(|(k, estimate)| f(estimate - self.traits[(person, k)])))
        };
        self.persons().map(of_person).collect()
    }
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn square(value: f64) -> f64 {
    value * value
}

fn items(session: &Session) -> Vec<usize> {
    session.history().iter().map(|&(item, _)| item).collect()
}

fn estimates(sessions: &[Session]) -> Vec<Vec<f64>> {
    let estimate = |session: &Session| session.score().estimate.clone();
    sessions.iter().map(estimate).collect()
}

impl Programme {
    fn builder(&self) -> TestBuilder {
        self.blueprint.builder(&self.bank)
    }

    /// With its mean moved by `shift`, and its spread about that multiplied by `spread`.
    fn cohort(&self, persons: usize, shift: f64, spread: f64) -> Result<Cohort> {
        let traits = (simulate::traits(&self.bank, persons, self.seed)? * spread).add_scalar(shift);
        Ok(Cohort {
            answers: simulate::responses(&self.bank, &traits, self.seed)?,
            traits,
            seed: self.seed,
        })
    }

    fn exposure(&self) -> Result<bool> {
        println!("| Limit | Cohort | Tests that break a rule | Greatest exposure | RMSE |");
        let mut is_met = true;
        for limit in EXPOSURE_LIMITS {
            let test = self.builder().max_exposure(limit).build()?;
            for (shift, spread) in [(-1.0, 1.0), (0.0, 1.0), (1.0, 1.0), (2.0, 0.0)] {
                let cohort = self.cohort(TESTS, shift, spread)?;
                let sessions = cohort.all_take(&test, 0);
                let tests: Vec<Vec<usize>> = sessions.iter().map(items).collect();
                let broken = tests.iter().filter(|test| !self.blueprint.allows(test));
                let broken = broken.count();
                let mut uses = vec![0; self.bank.n_items()];
                for &item in tests.iter().flatten() {
                    uses[item] += 1;
                }
                let exposure = f64::from(uses.into_iter().max().unwrap_or(0)) / TESTS as f64;
                let rmse = mean(cohort.errors(&estimates(&sessions), square)).sqrt();
                println!(
                    "| {limit} | mean {shift:+}, SD {spread} | {broken} | {exposure:.3} | {rmse:.3} |"
                );
                is_met &= broken == 0 && (exposure - limit).abs() <= EXPOSURE_TOLERANCE;
            }
        }
        Ok(is_met)
    }

    fn skips(&self) -> Result<bool> {
        println!("| Skips | Most items shown | Mean gain from skipping what one would get wrong |");
        let cohort = self.cohort(TESTS / 10, 0.0, 1.0)?;
        let free = Specification {
            length: self.blueprint.length,
            ..Specification::default()
        };
        let builder = free.builder(&self.bank);
        let bias = |sessions: &[Session]| mean(cohort.errors(&estimates(sessions), |error| error));
        let honest = bias(&cohort.all_take(&builder.clone().build()?, 0));
        let scored = builder.clone().skip_scoring(SkipScoring::Lowest);
        for (name, builder, skips) in [
            (
                "Unlimited",
                builder.clone().max_skips(usize::MAX),
                usize::MAX,
            ),
            ("The default, stopping at the limit", builder.clone(), 5),
            ("The default, going past it", builder, usize::MAX),
            ("Scored", scored, usize::MAX),
        ] {
            let sessions = cohort.all_take(&builder.build()?, skips);
            let shown = sessions.iter().map(|session| session.history().len()).max();
            let gain = bias(&sessions) - honest;
            println!("| {name} | {} | {gain:+.2} |", shown.unwrap_or(0));
        }
        Ok(true)
    }

    fn speed(&self) -> Result<bool> {
        println!("| Rules | Building | A test, on one thread | RMSE | Overlap |");
        let free = Specification {
            length: self.blueprint.length,
            ..Specification::default()
        };
        let mut designs = vec![
            ("None".to_owned(), free.builder(&self.bank)),
            ("The blueprint".to_owned(), self.builder()),
        ];
        for limit in EXPOSURE_LIMITS {
            let name = format!("The blueprint, exposure {limit}");
            designs.push((name, self.builder().max_exposure(limit)));
        }
        let cohort = self.cohort(TESTS, 0.0, 1.0)?;
        for (name, builder) in designs {
            let start = Instant::now();
            let test = builder.build()?;
            let building = start.elapsed();
            let micros = 1e6 * seconds_for_a_test(&test, &cohort);
            let simulation = Simulator::new(&test).run(&cohort.traits, self.seed)?;
            let (rmse, overlap) = (simulation.rmse(), simulation.overlap().unwrap_or(0.0));
            println!("| {name} | {building:.1?} | {micros:.0} µs | {rmse:.3} | {overlap:.2} |");
        }
        Ok(true)
    }

    /// Both programs use D-optimality and MAP scores on one thread, and get the same answers.
    fn shadow(&self, rscript: &Path, persons: usize) -> Result<bool> {
        let cohort = self.cohort(persons, 0.0, 1.0)?;
        let peer = self.run_peer(rscript, &cohort)?;
        let peer_tests: Vec<Vec<usize>> = serde_json::from_value(peer["items"].clone())?;
        let peer_estimates: Vec<Vec<f64>> = serde_json::from_value(peer["estimates"].clone())?;
        let peer_errors: Vec<Vec<f64>> = serde_json::from_value(peer["errors"].clone())?;
        let peer_seconds: f64 = serde_json::from_value(peer["seconds"].clone())?;
        let test = self.builder().build()?;
        let seconds = seconds_for_a_test(&test, &cohort);
        let sessions = cohort.all_take(&test, 0);
        let tests: Vec<Vec<usize>> = sessions.iter().map(items).collect();
        let errors = sessions.iter().map(|one| one.score().standard_errors());

        println!("| Program | Tests that break a count | RMSE | RMS standard error | A test |");
        let row = |name, tests: &[Vec<usize>], estimates, errors: Vec<Vec<f64>>, seconds: f64| {
            let broken = tests.iter().filter(|one| !self.blueprint.allows_set(one));
            let (broken, squares) = (broken.count(), cohort.errors(estimates, square));
            let rmse = mean(squares.iter().copied()).sqrt();
            let error = mean(errors.into_iter().flatten().map(square)).sqrt();
            let millis = 1e3 * seconds;
            println!("| {name} | {broken} | {rmse:.4} | {error:.4} | {millis:.3} ms |");
            squares
        };
        let theirs = row(
            "mirtCAT",
            &peer_tests,
            &peer_estimates,
            peer_errors,
            peer_seconds,
        );
        let own_estimates = estimates(&sessions);
        let ours = row(
            "sparse-mirt",
            &tests,
            &own_estimates,
            errors.collect(),
            seconds,
        );
        // A difference in mean squares, over twice the RMSE, is about that in the RMSE.
        let scale = 2.0 * mean(ours.iter().copied()).sqrt();
        let gaps = || ours.iter().zip(&theirs).map(|(a, b)| (a - b) / scale);
        let gap = mean(gaps());
        let noise = (mean(gaps().map(|each| square(each - gap))) / persons as f64).sqrt();
        let speedup = peer_seconds / seconds;
        println!(
            "Our RMSE less theirs: {gap:+.4} (SE {noise:.4}), at {speedup:.0} times the speed"
        );
        // Some hundred persons give the gap to about 2% of the RMSE, so only a clear one fails.
        Ok(gap <= 2.0 * noise && speedup >= TARGET_SPEEDUP)
    }

    fn run_peer(&self, rscript: &Path, cohort: &Cohort) -> Result<Value> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("shadow{}", self.seed));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("bank.csv"), report::mirt_csv(&self.bank))?;
        let blueprint = &self.blueprint;
        let quota = |(_, items, answers): &(_, Vec<usize>, std::ops::RangeInclusive<usize>)| json!({ "items": items, "least": answers.start(), "most": answers.end() });
        let codes = |person| {
            cohort
                .answers
                .answers(person)
                .map(|(_, code)| code)
                .collect()
        };
        let job = json!({
            "length": blueprint.length,
            "quotas": blueprint.quotas.iter().map(quota).collect::<Value>(),
            "enemies": blueprint.enemies,
            "passages": blueprint.passages.iter().map(|(items, _)| items).collect::<Vec<_>>(),
            "answers": cohort.persons().map(codes).collect::<Vec<Vec<i32>>>(),
        });
        std::fs::write(folder.join("job.json"), job.to_string())?;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/shadow.R");
        if !Command::new(rscript)
            .arg(script)
            .arg(&folder)
            .status()?
            .success()
        {
            return Err("the R script failed".into());
        }
        Ok(serde_json::from_slice(&std::fs::read(
            folder.join("result.json"),
        )?)?)
    }
}

/// The median of several runs on one thread.
fn seconds_for_a_test(test: &AdaptiveTest, cohort: &Cohort) -> f64 {
    const RUNS: usize = 7;
    const PERSONS: usize = 300;
    let persons = cohort.persons().len().min(PERSONS);
    let run = |_| {
        let start = Instant::now();
        for person in 0..persons {
            std::hint::black_box(cohort.take(test, person, 0));
        }
        start.elapsed().as_secs_f64() / persons as f64
    };
    let mut times: Vec<f64> = (0..RUNS).map(run).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

fn main() -> Result<ExitCode> {
    let mut options = Options::parse();
    if options.parts.is_empty() {
        options.parts = vec![Part::Exposure, Part::Skips, Part::Speed];
    }
    let (bank, blueprint) = specification::timss(&options.folder, options.seed);
    let programme = Programme {
        bank,
        blueprint,
        seed: options.seed,
    };
    let mut is_met = true;
    for part in options.parts {
        is_met &= match part {
            Part::Exposure => programme.exposure()?,
            Part::Skips => programme.skips()?,
            Part::Speed => programme.speed()?,
            Part::Shadow => programme.shadow(&options.rscript, options.persons)?,
        };
        println!();
    }
    Ok(ExitCode::from(u8::from(!is_met)))
}
