//! A model with parameters of its own, an optimizer and a chain, through the public API alone.

use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use sparse_mirt::models::{Gpcm, ItemModel, M2pl, M3pl, OwnParameter, Pattern, Prior};
use sparse_mirt::optimizers::{Optimizer, Quadratic};
use sparse_mirt::penalties::{L1, Penalty};
use sparse_mirt::samplers::{Auto, Chain, Person, Points, Sampler, Schedule};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Result};

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// The four-parameter model, whose curve runs from a floor to a ceiling.
#[derive(Debug)]
struct M4pl;

impl ItemModel for M4pl {
    fn name(&self) -> &'static str {
        "M4PL"
    }

    fn own_parameters(&self, _categories: usize) -> Vec<OwnParameter> {
        let bound =
            |name, logit| OwnParameter::new(name, logit).prior(Prior::normal(logit, 1.0).unwrap());
        vec![bound("logit_floor", -2.0), bound("logit_ceiling", 2.0)]
    }

    fn log_probability(&self, eta: f64, constants: &[f64], category: usize) -> f64 {
        let (floor, ceiling) = (logistic(constants[1]), logistic(constants[2]));
        let right = floor + (ceiling - floor) * logistic(eta + constants[0]);
        if category == 1 {
            right.ln()
        } else {
            (1.0 - right).ln()
        }
    }

    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
        vec![(shares[1] / shares[0]).ln()]
    }
}

#[test]
fn a_model_gets_its_own_parameters_estimated() -> Result<()> {
    // Half of the items lie well to each side of the starts.
    let bounds = (0..20).map(|item| if item < 10 { [-1.0, 3.5] } else { [-3.5, 1.0] });
    let design = Design::block(1, 1)
        .items_per_trait(20, 0)
        .main_loadings(2.5..3.5)
        .model(M4pl);
    let truth = design.simulate(1)?.parameters.with_own_parameters(bounds)?;
    let responses = simulate::responses(&truth, &simulate::traits(&truth, 6000, 1)?, 1)?;

    let fit = Estimator::new(M4pl, 1).fit(&responses)?;
    let errors = fit.standard_errors(&responses)?;
    assert_eq!(fit.n_parameters(), 80);
    for item in 0..20 {
        let (place, truth) = if item < 10 { (0, -1.0) } else { (1, 1.0) };
        let (found, error) = (
            fit.parameters().own_parameters(item)[place].1,
            errors.own[item][place],
        );
        assert!(
            (found - truth).abs() < 3.5 * error && error < 0.2,
            "{fit}{errors}"
        );
    }
    assert!(fit.bic() < Estimator::new(M3pl, 1).fit(&responses)?.bic());
    #[cfg(feature = "serde")]
    assert_eq!(
        &sparse_mirt::Parameters::from_json_with(M4pl, &fit.parameters().to_json())?,
        fit.parameters()
    );
    Ok(())
}

/// Coordinate descent from the last loading to the first, which goes no higher than a cap.
#[derive(Debug)]
struct Capped(f64);

impl Optimizer for Capped {
    fn minimise(
        &self,
        quadratic: &Quadratic,
        penalty: &dyn Penalty,
        strength: f64,
        row: &mut [f64],
    ) -> bool {
        for k in (0..row.len()).rev().cycle().take(200) {
            let curvature = quadratic.hessian_row(k)[k];
            let target = row[k] - quadratic.slope(row, k) / curvature;
            row[k] = penalty
                .coordinate(row, k, target, strength / curvature)
                .clamp(-self.0, self.0);
        }
        true
    }
}

#[test]
fn an_optimizer_solves_every_penalised_step() -> Result<()> {
    let responses = Design::block(600, 2)
        .items_per_trait(6, 1)
        .simulate(1)?
        .responses;
    let estimator = Estimator::new(M2pl, 2).penalty(L1).strength(0.005);
    let usual = estimator.fit(&responses)?;
    let free = estimator
        .clone()
        .optimizer(Capped(f64::INFINITY))
        .fit(&responses)?;
    let capped = estimator.optimizer(Capped(0.7)).fit(&responses)?;
    assert!((free.loadings() - usual.loadings()).amax() < 1e-3);
    assert!(
        usual.loadings().amax() > 1.2 && capped.loadings().amax() < 0.8,
        "{capped}"
    );
    Ok(())
}

/// Random-walk Metropolis-Hastings on the posterior raised to a power, which is right only at 1.
#[derive(Clone, Copy, Debug)]
struct Metropolis {
    power: f64,
}

impl Chain for Metropolis {
    fn advance(&self, persons: &mut dyn Iterator<Item = (Person<'_>, &mut [f64])>, seed: u64) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        for (person, traits) in persons {
            let mut present = person.log_posterior(traits);
            for _ in 0..3 {
                let proposal: Vec<f64> = traits
                    .iter()
                    .map(|value| value + rng.random_range(-1.2..1.2))
                    .collect();
                let proposed = person.log_posterior(&proposal);
                if rng.random::<f64>().ln() < self.power * (proposed - present) {
                    traits.copy_from_slice(&proposal);
                    present = proposed;
                }
            }
        }
    }

    fn schedule(&self) -> Schedule {
        Schedule::default().burn_in(60).window(121)
    }
}

impl<M> Sampler<M> for Metropolis {
    fn points(&self, traits: usize, level: usize) -> Result<Option<Points>> {
        Sampler::<M>::points(&Auto, traits, level)
    }

    fn chain(&self) -> Option<Arc<dyn Chain>> {
        Some(Arc::new(*self))
    }
}

#[test]
fn a_chain_draws_the_traits_of_a_model_that_gibbs_cannot_sample() -> Result<()> {
    let data = Design::block(1000, 2)
        .items_per_trait(8, 0)
        .categories(3)
        .model(Gpcm)
        .simulate(1)?;
    let estimator =
        Estimator::confirming(Gpcm, Pattern::from_loadings(data.parameters.loadings())?);
    let exact = estimator.fit(&data.responses)?.log_likelihood();
    let gap = |power| {
        Ok::<_, sparse_mirt::Error>(
            exact
                - estimator
                    .clone()
                    .sampler(Metropolis { power })
                    .fit(&data.responses)?
                    .log_likelihood(),
        )
    };
    let (right, wrong) = (gap(1.0)?, gap(3.0)?);
    assert!(right.abs() < 2.0 && wrong > 20.0, "{right} and {wrong}");
    Ok(())
}
