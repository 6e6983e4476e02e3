//! The Pólya-Gamma distribution.

use std::convert::Infallible;
use std::f64::consts::PI;

use rand::distr::Distribution;
use sparse_mirt::samplers::PolyaGamma;

use crate::common::*;

fn draws(shape: u32, tilt: f64, count: usize) -> Vec<f64> {
    PolyaGamma::new(shape, tilt)
        .unwrap()
        .sample_iter(rng(tilt.to_bits()))
        .take(count)
        .collect()
}

#[test]
fn moments_match_the_defining_series() {
    for (shape, tilt) in [
        (1, 0.0),
        (1, 0.24),
        (1, -1.3),
        (1, 3.99),
        (1, 11.9),
        (1, 12.0),
        (1, 40.0),
        (2, 1.0),
        (7, -2.6),
    ] {
        let weight =
            |k: i32| 1.0 / (2.0 * PI * PI * (f64::from(k) - 0.5).powi(2) + tilt * tilt / 2.0);
        let cumulant = |power: i32, factor: f64| {
            f64::from(shape) * factor * (1..1_000_000).map(|k| weight(k).powi(power)).sum::<f64>()
        };
        let (mean, variance, fourth) = (cumulant(1, 1.0), cumulant(2, 1.0), cumulant(4, 6.0));
        let (count, sample) = (1e6, draws(shape, tilt, 1_000_000));
        assert_relative(
            &[PolyaGamma::new(shape, tilt).unwrap().mean()],
            &[mean],
            1e-4,
        );
        assert_close(
            &[sample.iter().sum::<f64>() / count],
            &[mean],
            4.0 * (variance / count).sqrt(),
        );
        let spread = sample.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count;
        assert_close(
            &[spread],
            &[variance],
            4.0 * ((fourth + 2.0 * variance * variance) / count).sqrt(),
        );
    }
}

#[test]
fn draws_pass_a_kolmogorov_smirnov_test() {
    for tilt in [0.0, 0.2, 1.49, 4.1, 8.74, 11.99, 12.5, 30.0] {
        // The survival function, from the density's series for large x, integrated term by term.
        let survival = |x: f64| {
            let term = |n: i32| {
                let half = f64::from(n) + 0.5;
                let rate = 2.0 * (PI * half).powi(2) + tilt * tilt / 2.0;
                (-1f64).powi(n) * 4.0 * PI * half * (-rate * x).exp() / rate
            };
            f64::cosh(tilt / 2.0) * (0..60).map(term).sum::<f64>()
        };
        let mut sample = draws(1, tilt, 200_000);
        sample.sort_by(f64::total_cmp);
        let gaps = sample
            .iter()
            .enumerate()
            .step_by(7)
            .map(|(rank, &x)| ((rank as f64 + 0.5) / 2e5 - 1.0 + survival(x)).abs());
        let statistic = gaps.fold(0.0, f64::max) * 2e5f64.sqrt();
        assert!(
            statistic < 1.95,
            "tilt {tilt}: {statistic} is past the 0.1% point"
        );
    }
}

/// A generator that repeats two words.
struct Stuck([u64; 2]);

impl rand::TryRng for Stuck {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| word as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.reverse();
        Ok(self.0[0])
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.fill(self.0[0] as u8);
        Ok(())
    }
}

#[test]
fn extreme_tilts_and_generators_give_finite_positive_draws() {
    for tilt in [0.0, 1e-12, 5.0, 700.0, 1e14, 1e300, f64::MAX]
        .into_iter()
        .flat_map(|tilt| [tilt, -tilt])
    {
        let distribution = PolyaGamma::new(1, tilt).unwrap();
        let stuck = [[0, 0], [u64::MAX; 2], [0, u64::MAX], [u64::MAX, 0]]
            .map(|words| distribution.sample(&mut Stuck(words)));
        let sample = draws(1, tilt, 2000);
        assert!(
            sample
                .iter()
                .chain(&stuck)
                .all(|x| x.is_finite() && *x > 0.0),
            "tilt {tilt}"
        );
        assert_relative(
            &[sample.iter().sum::<f64>() / 2000.0],
            &[distribution.mean()],
            0.08,
        );
    }
    for (shape, tilt) in [(1, f64::NAN), (1, f64::INFINITY), (0, 1.0)] {
        assert_refused!(PolyaGamma::new(shape, tilt), InvalidOption);
    }
}
