//! Slow, obvious integrals, which share no code with the crate.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use sparse_mirt::nalgebra::{DMatrix, DVector};
use sparse_mirt::{Parameters, Responses};

/// ln P(answers, theta), for items in the same order as the parameters'.
pub fn log_joint(
    parameters: &Parameters,
    answers: &[(usize, i32)],
) -> impl Fn(&DVector<f64>) -> f64 {
    let (precision, size) = (
        parameters.covariance().clone().try_inverse().unwrap(),
        parameters.n_traits() as f64,
    );
    let constant = (precision.determinant().ln() - size * std::f64::consts::TAU.ln()) / 2.0;
    move |theta| {
        let (eta, centred) = (parameters.loadings() * theta, theta - parameters.mean());
        let log_p = |&(item, code): &(usize, i32)| {
            let category = parameters.items()[item]
                .codes()
                .iter()
                .position(|&known| known == code)
                .unwrap();
            let at_least = |m: usize| {
                if m == 0 {
                    1.0
                } else {
                    parameters.intercepts()[item]
                        .get(m - 1)
                        .map_or(0.0, |b| 1.0 / (1.0 + (-eta[item] - b).exp()))
                }
            };
            (at_least(category) - at_least(category + 1))
                .max(1e-300)
                .ln()
        };
        answers.iter().map(log_p).sum::<f64>() + constant
            - centred.dot(&(&precision * &centred)) / 2.0
    }
}

/// One person's log-likelihood, posterior mean and posterior covariance, on an even grid.
pub fn on_grid(
    parameters: &Parameters,
    answers: &[(usize, i32)],
    points: usize,
) -> (f64, DVector<f64>, DMatrix<f64>) {
    let (size, step, joint) = (
        parameters.n_traits(),
        14.0 / (points - 1) as f64,
        log_joint(parameters, answers),
    );
    let (mut total, mut mean, mut second) = (0.0, DVector::zeros(size), DMatrix::zeros(size, size));
    for index in 0..points.pow(size as u32) {
        let theta = DVector::from_fn(size, |k, _| {
            (index / points.pow(k as u32) % points) as f64 * step - 7.0
        });
        let density = joint(&theta).exp();
        total += density;
        second.ger(density, &theta, &theta, 1.0);
        mean.axpy(density, &theta, 1.0);
    }
    mean /= total;
    (
        (total * step.powi(size as i32)).ln(),
        mean.clone(),
        second / total - &mean * mean.transpose(),
    )
}

fn sum_over_persons(
    responses: &Responses,
    term: impl Fn(usize, &[(usize, i32)]) -> f64 + Sync,
) -> f64 {
    let weighted = |person: usize| {
        responses.weights()[person] * term(person, &responses.answers(person).collect::<Vec<_>>())
    };
    (0..responses.n_persons())
        .into_par_iter()
        .map(weighted)
        .collect::<Vec<f64>>()
        .iter()
        .sum()
}

pub fn grid_log_likelihood(parameters: &Parameters, responses: &Responses, points: usize) -> f64 {
    sum_over_persons(responses, |_, answers| {
        on_grid(parameters, answers, points).0
    })
}

/// Plain importance sampling, from a normal that earlier rounds of draws have fitted to the
/// posterior.
pub fn sampled_log_likelihood(parameters: &Parameters, responses: &Responses, draws: usize) -> f64 {
    sum_over_persons(responses, |person, answers| {
        let (size, joint, mut rng) = (
            parameters.n_traits(),
            log_joint(parameters, answers),
            crate::common::rng(person as u64),
        );
        let (mut mean, mut covariance, mut estimate) = (
            parameters.mean().clone(),
            parameters.covariance().clone(),
            0.0,
        );
        for (round, count) in [draws / 16, draws / 16, draws / 8, draws / 4, draws]
            .into_iter()
            .enumerate()
        {
            let root = (&covariance * 1.2).cholesky().unwrap().l();
            let volume = root.determinant() * std::f64::consts::TAU.powf(size as f64 / 2.0);
            let (mut total, mut first, mut second) =
                (0.0, DVector::zeros(size), DMatrix::zeros(size, size));
            for _ in 0..count / 2 {
                let z = DVector::from_fn(size, |_, _| rng.sample::<f64, _>(StandardNormal));
                for theta in [&mean + &root * &z, &mean - &root * &z] {
                    let weight = (joint(&theta) + z.norm_squared() / 2.0).exp() * volume;
                    total += weight;
                    first.axpy(weight, &theta, 1.0);
                    second.ger(weight, &theta, &theta, 1.0);
                }
            }
            // Early rounds rest on few effective draws, so they keep part of the old spread.
            let kept = [0.3, 0.3, 0.2, 0.05, 0.0][round];
            mean = first / total;
            covariance =
                covariance * kept + (second / total - &mean * mean.transpose()) * (1.0 - kept);
            estimate = (total / (count / 2 * 2) as f64).ln();
        }
        estimate
    })
}

/// How far a reported log-likelihood may be from a brute-force one.
pub fn allowed(log_likelihood: f64) -> f64 {
    1.0 + 3e-5 * log_likelihood.abs()
}
