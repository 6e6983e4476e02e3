//! Simulated tests in which it is known which items are biased.

use rand_distr::{Distribution, StandardNormal};
use sparse_mirt::estimation::Status;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::rand::rngs::Xoshiro256PlusPlus;
use sparse_mirt::rand::{RngExt, SeedableRng};
use sparse_mirt::{Estimator, Parameters, Responses, Result, simulate};

use crate::{Options, median, timed};

const ITEMS: usize = 20;

#[derive(Clone)]
struct Study {
    name: &'static str,
    persons: usize,
    /// Each later group's mean, and how much lower its biased items' intercepts are.
    groups: Vec<(f64, f64)>,
    biased: usize,
    /// What the biased items' slopes are multiplied by in the later groups.
    slope_ratio: f64,
    /// Whether every other biased item goes the other way.
    is_balanced: bool,
    /// The SD of the small differences that all items have.
    noise: f64,
    categories: usize,
    /// Wang, Zhu and Xu's items: two traits correlated 0.85, and steeper slopes.
    has_two_traits: bool,
    /// Whether one fair item of each trait is named as an anchor.
    has_anchors: bool,
    /// It gets this share of the seeds, since it is slow.
    share: f64,
}

impl Study {
    fn two_groups(name: &'static str, biased: usize, shift: f64) -> Self {
        Self {
            name,
            persons: 1000,
            groups: vec![(-0.5, shift)],
            biased,
            slope_ratio: 1.0,
            is_balanced: false,
            noise: 0.0,
            categories: 2,
            has_two_traits: false,
            has_anchors: false,
            share: 1.0,
        }
    }

    fn items(&self, rng: &mut Xoshiro256PlusPlus) -> Result<Parameters> {
        let (traits, slopes) = if self.has_two_traits {
            (2, 1.5..2.5)
        } else {
            (1, 1.0..2.0)
        };
        let slope = |item: usize, k: usize| {
            f64::from(item % traits == k) * rng.random_range(slopes.clone())
        };
        let loadings = DMatrix::from_fn(ITEMS, traits, slope);
        let intercepts = |_| {
            let centre = rng.random_range(-1.0..1.0) + (self.categories - 2) as f64 * 2.0 / 3.0;
            (0..self.categories - 1)
                .map(|m| centre - m as f64 * 4.0 / 3.0)
                .collect()
        };
        let correlation = DMatrix::from_fn(traits, traits, |k, l| if k == l { 1.0 } else { 0.85 });
        Parameters::new(Mgrm, loadings, (0..ITEMS).map(intercepts).collect())?
            .with_covariance(correlation)
    }

    /// The first `biased` items are the biased ones.
    fn later_group(
        &self,
        fair: &Parameters,
        (mean, shift): (f64, f64),
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Parameters> {
        let mut loadings = fair.loadings().clone();
        let mut intercepts = fair.intercepts().to_vec();
        for (item, intercepts) in intercepts.iter_mut().enumerate() {
            let normal: f64 = StandardNormal.sample(rng);
            let mut change = self.noise * normal;
            if item < self.biased {
                change += if self.is_balanced && item % 4 < 2 {
                    shift
                } else {
                    -shift
                };
                loadings.row_mut(item).scale_mut(self.slope_ratio);
            }
            for intercept in intercepts {
                *intercept += change;
            }
        }
        Parameters::new(Mgrm, loadings, intercepts)?
            .with_covariance(fair.covariance().clone())?
            .with_mean(&vec![mean; fair.n_traits()])
    }

    fn simulate(&self, seed: u64) -> Result<(Estimator<Mgrm>, Responses)> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut models = vec![self.items(&mut rng)?];
        for &group in &self.groups {
            models.push(self.later_group(&models[0], group, &mut rng)?);
        }
        let names: Vec<String> = (1..=models.len())
            .map(|number| number.to_string())
            .collect();
        let groups: Vec<_> = names
            .iter()
            .zip(&models)
            .map(|(name, model)| (&name[..], model, self.persons))
            .collect();
        let mut estimator =
            Estimator::confirming(Mgrm, Pattern::from_loadings(models[0].loadings())?)
                .groups("group");
        if self.has_anchors {
            estimator = estimator.anchors(["item19", "item20"]);
        }
        Ok((estimator, simulate::groups("group", &groups, seed)?))
    }

    fn print_row(&self, options: &Options) -> Result<()> {
        let seeds = (options.seeds as f64 * self.share).ceil();
        let fair = ITEMS - self.biased - if self.has_anchors { 2 } else { 0 };
        let true_mean = self.groups[0].0;
        let [
            mut found,
            mut wrong,
            mut error,
            mut naive_error,
            mut covered,
            mut unconverged,
        ] = [0.0; 6];
        let mut times = Vec::new();
        for seed in options.first_seed..options.first_seed + seeds as u64 {
            let (estimator, responses) = self.simulate(seed)?;
            let (bias, time) = timed(|| estimator.biased_items(&responses))?;
            let flagged = |items: &[sparse_mirt::groups::ItemBias]| {
                items.iter().filter(|item| item.is_flagged()).count() as f64
            };
            found += flagged(&bias.items[..self.biased]);
            wrong += flagged(&bias.items[self.biased..]) / fair as f64;
            let second = &bias.groups[1];
            error += second.mean[0] - true_mean;
            naive_error += second.mean_with_bias[0] - true_mean;
            covered += f64::from((second.mean[0] - true_mean).abs() < 1.96 * second.mean_errors[0]);
            unconverged += f64::from(bias.status != Status::Converged);
            times.push(time);
        }
        let found = match self.biased {
            0 => "-".to_owned(),
            biased => format!("{:.3}", found / biased as f64 / seeds),
        };
        println!(
            "| {} | {seeds} | {found} | {:.4} | {:+.3} | {:+.3} | {:.2} | {unconverged} | {:.0} ms |",
            self.name,
            wrong / seeds,
            error / seeds,
            naive_error / seeds,
            covered / seeds,
            median(times),
        );
        Ok(())
    }
}

fn studies() -> Vec<Study> {
    let three_groups = Study {
        persons: 500,
        groups: vec![(0.0, 0.5), (0.0, 1.0)],
        has_two_traits: true,
        share: 0.2,
        ..Study::two_groups("Three groups, two traits: 12 one way", 12, 0.0)
    };
    let many = |count: usize| {
        (1..count)
            .map(|group| {
                (
                    group as f64 / count as f64 - 0.5,
                    if group % 5 == 1 { 0.8 } else { 0.0 },
                )
            })
            .collect()
    };
    vec![
        Study::two_groups("Two groups: none", 0, 0.0),
        Study::two_groups("Two groups: 8 by 0.8", 8, 0.8),
        Study::two_groups("Two groups: 4 by 0.4", 4, 0.4),
        Study::two_groups("Two groups: 8 by 0.4", 8, 0.4),
        Study {
            slope_ratio: 0.5,
            share: 0.2,
            ..Study::two_groups("4 with half the slope", 4, 0.0)
        },
        Study {
            categories: 5,
            share: 0.2,
            ..Study::two_groups("Five categories: 4 by 0.4", 4, 0.4)
        },
        Study {
            persons: 100,
            share: 0.4,
            ..Study::two_groups("100 a group: none", 0, 0.0)
        },
        Study {
            persons: 20_000,
            noise: 0.1,
            share: 0.05,
            ..Study::two_groups("20,000 a group, all items off by SD 0.1: 4 by 0.6", 4, 0.6)
        },
        Study {
            name: "Three groups, two traits: 12 one way, 2 anchors",
            has_anchors: true,
            ..three_groups.clone()
        },
        Study {
            name: "Three groups, two traits: 12 both ways",
            is_balanced: true,
            ..three_groups.clone()
        },
        Study {
            name: "Three groups, two traits: 4 one way",
            biased: 4,
            ..three_groups.clone()
        },
        three_groups,
        Study {
            persons: 500,
            groups: many(100),
            share: 0.02,
            ..Study::two_groups("100 groups of 500: 4 by 0.8 in a fifth", 4, 0.0)
        },
    ]
}

pub fn table(options: &Options) -> Result<()> {
    println!(
        "| Biased items | Seeds | Found | Fair ones flagged | Bias of the mean | With equal items | Coverage | Not converged | Time |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for study in studies().iter().filter(|study| options.wants(study.name)) {
        study.print_row(options)?;
    }
    options.export(
        "bias",
        &Study::two_groups("", 8, 0.8)
            .simulate(options.first_seed)?
            .1,
    );
    Ok(())
}
