//! Whether a new item runs against the others, as one with a wrong key does.

use crate::Parameters;
use crate::kernel::small::arg_max;

/// A test is keyed both ways, as many questionnaires are, if this many and this share of its items
/// are reversed.
const FEWEST_REVERSED: usize = 3;
const REVERSED_SHARE: f64 = 0.2;

/// The way in which the items of each trait run, unless they run both ways.
pub(super) struct Keying(Option<Vec<f64>>);

/// The trait with the largest loading, and that loading's sign.
fn main_sign(loadings: &[f64]) -> Option<(usize, f64)> {
    let main = arg_max(loadings.iter().map(|loading| loading.abs()));
    (loadings[main] != 0.0).then(|| (main, loadings[main].signum()))
}

impl Keying {
    /// Each trait runs as most of its items in the bank do.
    pub fn of_bank(bank: &Parameters) -> Self {
        let by_item = bank.loadings.transpose();
        let signs: Vec<_> = by_item
            .as_slice()
            .chunks_exact(bank.n_traits())
            .filter_map(main_sign)
            .collect();
        let mut votes = vec![0.0; bank.n_traits()];
        for &(k, sign) in &signs {
            votes[k] += sign;
        }
        Self::new(votes.into_iter().map(f64::signum).collect(), &signs)
    }

    /// With no bank to go by, each trait runs upwards.
    pub fn of_batch<'a>(loadings: impl Iterator<Item = &'a [f64]>, traits: usize) -> Self {
        Self::new(
            vec![1.0; traits],
            &loadings.filter_map(main_sign).collect::<Vec<_>>(),
        )
    }

    fn new(directions: Vec<f64>, signs: &[(usize, f64)]) -> Self {
        let reversed = signs
            .iter()
            .filter(|&&(k, sign)| sign != directions[k])
            .count();
        let is_mixed =
            reversed >= FEWEST_REVERSED && reversed as f64 >= REVERSED_SHARE * signs.len() as f64;
        Self((!is_mixed).then_some(directions))
    }

    pub fn opposes(&self, loadings: &[f64]) -> bool {
        self.0
            .as_ref()
            .zip(main_sign(loadings))
            .is_some_and(|(directions, (k, sign))| sign != directions[k])
    }
}
