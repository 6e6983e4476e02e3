//! Reruns the three studies of the LPRM-GR paper (doi 10.3389/fpsyg.2022.881853): 48 conditions.
//!
//! In each replication 4,000 persons take an adaptive test, and each new item is answered by 800.
//! The default is one replication; the paper has 50.

mod common;

use clap::Parser;
use sparse_mirt::adaptive::{AOptimal, AdaptiveTest, DOptimal, FixedLength, Precision, Simulator};
use sparse_mirt::models::Mgrm;
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use sparse_mirt::replenishment::{Replenisher, Replenishment, Search};
use sparse_mirt::selection::WeightedBic;
use sparse_mirt::{Parameters, Responses, Result, metrics, simulate};

const PERSONS: usize = 4000;
const GROUPS: usize = 5;

#[derive(Parser)]
#[command(
    name = "replenishment_study",
    about = "Reruns the three studies of the LPRM-GR paper"
)]
struct Options {
    /// Replications of each condition.
    #[arg(long, default_value_t = 1)]
    replications: u64,
    /// The number of boundaries of the two kinds of item. The paper's "3 and 4 categories" list
    /// three and four ranges for boundaries; 2,3 is the other reading.
    #[arg(long, value_delimiter = ',', default_values_t = [3, 4])]
    boundaries: Vec<usize>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy)]
struct Condition {
    traits: usize,
    correlated: bool,
    boundaries: usize,
    fixed_length: bool,
    d_optimal: bool,
}

impl Condition {
    /// `each` items of every pattern.
    fn items(self, each: usize, rng: &mut Xoshiro256PlusPlus) -> Result<Parameters> {
        let patterns = (1 << self.traits) - 1;
        let measures = |item: usize, k: usize| (item % patterns + 1) >> k & 1 == 1;
        let loadings = DMatrix::from_fn(each * patterns, self.traits, |item, k| {
            if measures(item, k) {
                rng.random_range(0.7..1.5)
            } else {
                0.0
            }
        });
        let mut boundary =
            |m: usize| -2.0 + 4.0 * (m as f64 + rng.random::<f64>()) / self.boundaries as f64;
        let boundaries = (0..each * patterns)
            .map(|_| (0..self.boundaries).map(&mut boundary).collect())
            .collect();
        let lower: &[f64] = match self.traits {
            2 => &[0.3],
            3 => &[0.2, 0.3, 0.5],
            _ => &[0.2, 0.4, 0.3, 0.5, 0.5, 0.7],
        };
        let correlation = |k: usize, l: usize| {
            if k == l {
                1.0
            } else {
                f64::from(self.correlated) * lower[k.max(l) * (k.max(l) - 1) / 2 + k.min(l)]
            }
        };
        Parameters::from_boundaries(loadings, boundaries)?.with_covariance(DMatrix::from_fn(
            self.traits,
            self.traits,
            correlation,
        ))
    }

    /// The test's length, AME and RMSE; each method's CSR after the tests and on true traits; and
    /// the AME of the slopes and intercepts for each method after the tests.
    fn replicate(self, seed: u64) -> Result<Vec<f64>> {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (operational, replenished) = [(300, 10), (130, 5), (60, 2)][self.traits - 2];
        let (bank, new) = (self.items(operational, rng)?, self.items(replenished, rng)?);
        let test = AdaptiveTest::builder(&bank);
        let test = if self.d_optimal {
            test.selection(DOptimal)
        } else {
            test.selection(AOptimal)
        };
        let test = if self.fixed_length {
            test.stopping(FixedLength(50))
        } else {
            test.stopping(Precision::new(0.3, 100))
        };
        let traits = simulate::traits(&bank, PERSONS, seed)?;
        let tests = Simulator::new(&test.build()?).run(&traits, seed)?;

        let all = simulate::responses(&new, &traits, seed)?;
        let assigned =
            |person: usize, item: usize| item * GROUPS / new.n_items() == person % GROUPS;
        let row = |person| {
            all.answers(person)
                .map(move |(item, code)| assigned(person, item).then_some(code))
        };
        let responses = Responses::from_rows((0..PERSONS).map(row))?;
        let with_test = |person: usize| {
            let mut codes = vec![None; bank.n_items()];
            for (item, code) in tests.responses.answers(person) {
                codes[item] = Some(code);
            }
            codes.into_iter().chain(row(person))
        };
        let log = Responses::from_rows((0..PERSONS).map(with_test))?.trust_codes();

        let paper = Replenisher::new(Mgrm).search(Search::Path);
        let methods = [
            paper.clone(),
            paper.criterion(WeightedBic),
            Replenisher::new(Mgrm),
        ];
        let (mut row, mut errors) = (
            vec![tests.mean_length(), tests.ame(), tests.rmse()],
            Vec::new(),
        );
        for method in &methods {
            let scored = recover(&method.run_on_bank(&bank, &log)?, &new)?;
            let known = recover(&method.run(&traits, &responses)?, &new)?;
            row.extend([100.0 * scored[0], 100.0 * known[0]]);
            errors.extend([scored[1], scored[2]]);
        }
        Ok([row, errors].concat())
    }
}

/// CSR, and the AME of slopes and of intercepts.
fn recover(found: &Replenishment, truth: &Parameters) -> Result<[f64; 3]> {
    let (mut loadings, mut errors) = (
        DMatrix::zeros(truth.n_items(), truth.n_traits()),
        Vec::new(),
    );
    for (item, best) in found
        .items
        .iter()
        .enumerate()
        .filter_map(|(at, item)| Some((at, item.best.as_ref()?)))
    {
        loadings.row_mut(item).copy_from_slice(&best.fit.loadings);
        // A category that nobody chose has no intercept, so each is matched by the code above it.
        errors.extend(
            best.item.codes()[1..]
                .iter()
                .zip(&best.fit.intercepts)
                .map(|(&code, b)| (b - truth.intercepts()[item][code as usize - 1]).abs()),
        );
    }
    let recovery = metrics::compare(&loadings, truth.loadings())?;
    Ok([
        recovery.cer,
        recovery.ame,
        errors.iter().sum::<f64>() / errors.len() as f64,
    ])
}

fn run(options: Options) -> Result<()> {
    let mut conditions = Vec::new();
    for traits in 2..=4 {
        for correlated in [false, true] {
            for &boundaries in &options.boundaries {
                conditions.extend((0..4).map(|at| Condition {
                    traits,
                    correlated,
                    boundaries,
                    fixed_length: at < 2,
                    d_optimal: at % 2 == 0,
                }));
            }
        }
    }
    let runs = options.replications.max(1);
    let bar = common::counter(conditions.len() as u64 * runs);
    common::print(
        "CSR is in percent, after the tests / on true traits. AME is of slopes / of intercepts, after the tests.\n",
    );
    common::print(
        "| K | Correlated | Boundaries | Stop | Rule | Length | AME, RMSE of traits | CSR, BIC | CSR, weighted | CSR, default | AME, BIC | AME, weighted | AME, default |",
    );
    common::print("|---|---|---|---|---|---|---|---|---|---|---|---|---|");
    for (condition, index) in conditions.into_iter().zip(0u64..) {
        let mut means = [0.0; 15];
        for replication in 0..runs {
            let row = condition.replicate(
                options.seed.wrapping_mul(1 << 32).wrapping_add(index << 16) + replication,
            )?;
            means
                .iter_mut()
                .zip(row)
                .for_each(|(mean, value)| *mean += value / runs as f64);
            bar.inc(1);
        }
        let pairs = |range: std::ops::Range<usize>, digits: usize| -> String {
            means[range]
                .chunks(2)
                .map(|pair| format!(" {:.digits$} / {:.digits$} |", pair[0], pair[1]))
                .collect()
        };
        let Condition {
            traits, boundaries, ..
        } = condition;
        let words = [
            (condition.correlated, "yes", "no"),
            (condition.fixed_length, "50", "SE"),
            (condition.d_optimal, "D", "A"),
        ];
        let [correlated, stop, rule] = words.map(|(flag, yes, no)| if flag { yes } else { no });
        let line = format!(
            "| {traits} | {correlated} | {boundaries} | {stop} | {rule} | {:.0} |{}{}{}",
            means[0],
            pairs(1..3, 3),
            pairs(3..9, 2),
            pairs(9..15, 3)
        );
        common::print(line);
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::run(run)
}
