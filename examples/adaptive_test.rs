//! A live adaptive test with a blueprint, run as a service would run it: nothing is kept between
//! requests but a record in JSON.
//!
//! A simulated person answers, or with `--interactive` you do.

mod common;

use clap::Parser;
use sparse_mirt::adaptive::{AdaptiveTest, Passage, Precision, Quota, Session, Step};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::{Result, simulate};

#[derive(Parser)]
#[command(name = "adaptive_test", about = "Gives one adaptive test")]
struct Options {
    /// Type the answers yourself: 0 to 3, or anything else to skip.
    #[arg(long)]
    interactive: bool,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn run(Options { interactive, seed }: Options) -> Result<()> {
    let bank = simulate::Design::block(1, 2)
        .items_per_trait(100, 30)
        .categories(4)
        .simulate(1)?
        .parameters;
    let test = AdaptiveTest::builder(&bank)
        .stopping(Precision::new(0.33, 30))
        .quota(Quota::new(0..40, 3..=6).named("Algebra"))
        .quota(Quota::new((0..200).step_by(5), 4..=8).named("Reasoning"))
        .enemies([10, 110])
        .passage(Passage::new(150..153))
        .max_exposure(0.3)
        .build()?;
    let truth = [0.8, -0.5];
    let simulated = simulate::responses(&bank, &DMatrix::from_row_slice(1, 2, &truth), seed)?;

    let store = |session: &Session| {
        serde_json::to_string(&session.record()).expect("a record is plain data")
    };
    let mut stored = store(&test.start(seed));
    loop {
        let mut session =
            test.restore(&serde_json::from_str(&stored).expect("it was just written"))?;
        let item = match session.step() {
            Step::Ask(item) => item,
            Step::Stop(reason) => {
                common::print(format!(
                    "Stopped after {} answers: {reason:?}.",
                    session.length()
                ));
                for rule in session.unmet_rules() {
                    common::print(format!("The blueprint is not met: {rule}."));
                }
                break;
            }
        };
        let name = test.item_name(item).unwrap_or_default();
        let code = if interactive {
            ask(name)
        } else {
            simulated.code(0, item)
        };
        match code {
            Some(code) => session.answer(item, code)?,
            None => session.skip(item)?,
        }
        let (score, code) = (
            session.score(),
            code.map_or("-".to_owned(), |code| code.to_string()),
        );
        common::print(format!(
            "{name:8} answer {code}  estimate {:5.2?}  SE {:.2?}",
            score.estimate,
            score.standard_errors()
        ));
        stored = store(&session);
    }
    if !interactive {
        common::print(format!("The true traits were {truth:?}."));
    }
    Ok(())
}

fn ask(name: &str) -> Option<i32> {
    common::print(format!("{name}: your answer, 0 to 3?"));
    std::io::stdin()
        .lines()
        .next()?
        .ok()?
        .trim()
        .parse()
        .ok()
        .filter(|code| (0..=3).contains(code))
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
