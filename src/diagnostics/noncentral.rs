//! The noncentral chi-squared distribution, for the interval of RMSEA.

use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::gamma::{gamma_lr, ln_gamma};

/// Past this mean it is as good as normal, and its series is long.
const NEARLY_NORMAL: f64 = 1e6;
/// The series is summed over this many SDs of its Poisson weights, on each side.
const REACH: f64 = 8.0;
const HALVINGS: usize = 40;

/// The chance of at most `x`, as a Poisson mixture of central distributions.
fn cdf(x: f64, df: f64, noncentrality: f64) -> f64 {
    if df + noncentrality > NEARLY_NORMAL {
        let sd = (2.0 * df + 4.0 * noncentrality).sqrt();
        return Normal::standard().cdf((x - df - noncentrality) / sd);
    }
    let (half, mean) = (
        x.max(f64::MIN_POSITIVE) / 2.0,
        (noncentrality / 2.0).max(f64::MIN_POSITIVE),
    );
    let reach = REACH * (mean.sqrt() + 1.0);
    let first = (mean - reach).max(0.0).floor();
    let mut shape = df / 2.0 + first;
    let mut log_weight = first * mean.ln() - mean - ln_gamma(first + 1.0);
    let mut central = gamma_lr(shape, half);
    // What the central chance loses when its shape rises by one.
    let mut log_loss = shape * half.ln() - half - ln_gamma(shape + 1.0);
    let mut total = 0.0;
    for count in first as usize + 1..=(mean + reach) as usize {
        total += log_weight.exp() * central;
        central -= log_loss.exp();
        shape += 1.0;
        log_loss += (half / shape).ln();
        log_weight += (mean / count as f64).ln();
    }
    total
}

/// The noncentrality under which a statistic of at most this size has this chance, or else 0.
pub(super) fn noncentrality(statistic: f64, df: usize, chance: f64) -> f64 {
    let mut low = 0.0;
    let mut high = statistic + REACH * (REACH + statistic.sqrt());
    for _ in 0..HALVINGS {
        let middle = (low + high) / 2.0;
        if cdf(statistic, df as f64, middle) > chance {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_noncentralities_are_those_of_r() {
        // uniroot on pchisq(statistic, df, ncp), at the chances 0.95 and 0.05.
        for (statistic, df, ends) in [
            (11.938412, 5, [0.40094, 21.10383]),
            (3.0, 5, [0.0, 5.52556]),
            (2500.0, 260, [2083.56859, 2403.90463]),
            (90000.0, 4700, [84329.77578, 86277.66578]),
        ] {
            for (chance, expected) in [0.95, 0.05].into_iter().zip(ends) {
                let found = noncentrality(statistic, df, chance);
                assert!(
                    (found - expected).abs() <= 1e-4 * expected,
                    "{found} is not {expected}"
                );
            }
        }
    }
}
