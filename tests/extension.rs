//! A new model, penalty, criterion and selection rule, through the public API alone.

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Selection, Simulator, Situation};
use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::{ItemModel, M2pl, Pattern};
use sparse_mirt::optimizers::ProximalGradient;
use sparse_mirt::penalties::{Penalty, soft_threshold};
use sparse_mirt::replenishment::Replenisher;
use sparse_mirt::scoring::{Method, Scorer};
use sparse_mirt::selection::{Criterion, Evidence};
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Parameters, Result, metrics};

/// The generalised partial credit model: the log-odds of category m over m - 1 are eta + b_m.
#[derive(Debug)]
struct Gpcm;

impl ItemModel for Gpcm {
    fn name(&self) -> &'static str {
        "GPCM"
    }

    fn log_probability(&self, eta: f64, intercepts: &[f64], category: usize) -> f64 {
        let logit = |m: usize| intercepts[..m].iter().map(|b| eta + b).sum::<f64>();
        -(0..=intercepts.len())
            .map(|m| (logit(m) - logit(category)).exp())
            .sum::<f64>()
            .ln()
    }

    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
        shares
            .array_windows()
            .map(|[share, next]| (next / share).ln())
            .collect()
    }
}

/// The exclusive lasso without its squares: the sum over pairs of |a_k a_l|, plus a little of the
/// lasso.
#[derive(Debug)]
struct Exclusive;

impl Penalty for Exclusive {
    fn value(&self, row: &[f64]) -> f64 {
        let total: f64 = row.iter().map(|a| a.abs()).sum();
        (total * total - row.iter().map(|a| a * a).sum::<f64>()) / 2.0 + 0.1 * total
    }

    fn coordinate(&self, row: &[f64], k: usize, target: f64, step: f64) -> f64 {
        soft_threshold(
            target,
            step * (row.iter().map(|a| a.abs()).sum::<f64>() - row[k].abs() + 0.1),
        )
    }
}

/// The consistent AIC.
#[derive(Debug)]
struct Caic;

impl Criterion for Caic {
    fn score(&self, evidence: &Evidence) -> Result<f64> {
        Ok(-2.0 * evidence.log_likelihood
            + evidence.n_parameters as f64 * (evidence.n_persons.ln() + 1.0))
    }
}

/// The item that says most about the trait that is least known.
#[derive(Debug)]
struct WeakestTrait;

impl Selection for WeakestTrait {
    fn rate(&self, situation: &Situation, merits: &mut [f64]) {
        let loadings = situation
            .bank
            .loadings()
            .column(situation.covariance.diagonal().imax());
        merits
            .iter_mut()
            .zip(situation.information)
            .zip(&loadings)
            .for_each(|((merit, w), a)| *merit = w * a * a);
    }
}

#[test]
fn outside_parts_fit_score_and_test() -> Result<()> {
    let loadings = Design::block(1, 2)
        .items_per_trait(7, 1)
        .simulate(1)?
        .parameters
        .loadings()
        * 0.8;
    // The steps of a partial credit item need not be ordered.
    let truth = Parameters::new(
        Gpcm,
        loadings,
        (0..14)
            .map(|item| vec![0.1 * f64::from(item) - 0.6, 0.2])
            .collect(),
    )?;
    let traits = simulate::traits(&truth, 800, 1)?;
    let responses = simulate::responses(&truth, &traits, 1)?;

    let estimator = Estimator::new(Gpcm, 2)
        .penalty(Exclusive)
        .optimizer(ProximalGradient::default())
        .grid([0.2, 0.1, 0.05, 0.02])
        .tolerance(0.01);
    let fit = estimator.clone().criterion(Caic).explore(&responses)?;
    let on_path = estimator
        .grid([0.05, 0.02])
        .refit(false)
        .fit_path(&responses)?
        .select(&Caic)?;
    let recovery = metrics::recovery(fit.loadings(), truth.loadings())?;
    assert_eq!(fit.penalty(), Some("Exclusive"));
    assert!(recovery.cer == 1.0 && recovery.mse < 0.02, "{fit}");
    assert!(
        metrics::recovery(on_path.loadings(), truth.loadings())?.cer > 0.9,
        "{on_path}"
    );
    assert!(fit.standard_errors(&responses)?.loadings.max() < 0.3);
    assert!(
        Diagnostics::new(&fit, &responses)?
            .test()?
            .is_some_and(|test| test.p_value > 0.001)
    );

    for method in [Method::Eap, Method::Map] {
        assert!(
            metrics::recovery(
                &Scorer::new(fit.parameters())
                    .method(method)
                    .score(&responses)?
                    .estimates(),
                &traits
            )?
            .mse < 0.25
        );
    }
    let test = AdaptiveTest::builder(fit.parameters())
        .selection(WeakestTrait)
        .stopping(FixedLength(8))
        .build()?;
    assert!(Simulator::new(&test).run(&traits, 1)?.rmse() < 0.62);
    let found = Replenisher::new(Gpcm)
        .criterion(Caic)
        .run(&traits, &responses)?;
    assert_eq!(
        found.items[0].best.as_ref().map(|best| best.fit.pattern()),
        Some(truth.loadings().row(0).iter().map(|&a| a != 0.0).collect())
    );
    #[cfg(feature = "serde")]
    assert_eq!(
        &Parameters::from_json_with(Gpcm, &fit.parameters().to_json())?,
        fit.parameters()
    );
    Ok(())
}

/// With two categories the partial credit model is the M2PL, so the general route must match the
/// kernel's.
#[test]
fn an_outside_model_agrees_with_the_built_in_one() -> Result<()> {
    let data = Design::block(500, 3).items_per_trait(4, 1).simulate(2)?;
    let pattern = Pattern::from_loadings(data.parameters.loadings())?;
    let outside = Estimator::new(Gpcm, 3)
        .pattern(pattern.clone())
        .fit(&data.responses)?;
    let built_in = Estimator::new(M2pl, 3)
        .pattern(pattern)
        .fit(&data.responses)?;
    assert!((outside.loadings() - built_in.loadings()).amax() < 0.06);
    assert!((outside.log_likelihood() - built_in.log_likelihood()).abs() < 0.5);
    Ok(())
}
