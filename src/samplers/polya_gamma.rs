//! The Pólya-Gamma distribution.

use rand::Rng;
use rand::distr::Distribution;

use super::envelope::{Envelope, LAST_TILT, share_of_first_term};
use crate::Result;
use crate::error::check_option;
use crate::kernel::Stream;

/// The Pólya-Gamma distribution PG(b, z), for a whole shape b.
///
/// It is the law of the sum over k = 1, 2, .. of g_k / (2 pi^2 (k - 1/2)^2 + z^2 / 2), with
/// independent g_k from Gamma(b, 1). Draws are exact: no series is cut short. A draw takes time in
/// proportion to b, and is finite and positive at every tilt.
///
/// ```
/// use sparse_mirt::rand::{SeedableRng, distr::Distribution, rngs::SmallRng};
/// use sparse_mirt::samplers::PolyaGamma;
///
/// let distribution = PolyaGamma::new(2, 1.5)?;
/// let total: f64 = distribution.sample_iter(SmallRng::seed_from_u64(1)).take(10_000).sum();
/// assert!((total / 10_000.0 - distribution.mean()).abs() < 0.01);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PolyaGamma {
    shape: u32,
    tilt: f64,
}

impl PolyaGamma {
    /// PG(`shape`, `tilt`). The shape is at least 1, and the tilt is finite.
    ///
    /// # Errors
    ///
    /// If the shape is 0, or the tilt is not finite.
    #[inline]
    pub fn new(shape: u32, tilt: f64) -> Result<Self> {
        check_option(shape > 0, "the Pólya-Gamma shape", "at least 1", shape)?;
        check_option(tilt.is_finite(), "the Pólya-Gamma tilt", "finite", tilt)?;
        Ok(Self {
            shape,
            tilt: tilt.abs(),
        })
    }

    /// The mean, b tanh(z/2) / (2z).
    pub fn mean(&self) -> f64 {
        f64::from(self.shape)
            * if self.tilt < 1e-8 {
                0.25
            } else {
                0.5 * (self.tilt / 2.0).tanh() / self.tilt
            }
    }
}

impl Distribution<f64> for PolyaGamma {
    #[inline]
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        (0..self.shape).map(|_| draw(self.tilt, rng)).sum()
    }
}

/// A uniform number in [0, 1).
#[inline]
pub(super) fn unit(bits: u64) -> f64 {
    (bits >> 11) as i64 as f64 * 0.5f64.powi(53)
}

/// One draw from PG(1, `tilt`).
#[inline(always)]
fn draw<R: Rng + ?Sized>(tilt: f64, rng: &mut R) -> f64 {
    let tilt = tilt.abs();
    // Each try succeeds four times in five, so only a generator that is stuck uses these up.
    for _ in 0..200 {
        let (bits, uniform) = (rng.next_u64(), unit(rng.next_u64()));
        let tried = if tilt < LAST_TILT {
            Envelope::below(tilt).attempt(tilt, bits, uniform)
        } else {
            steep_attempt(
                tilt,
                [bits, rng.next_u64(), rng.next_u64()].map(unit),
                uniform,
            )
        };
        if let Some(x) = tried {
            return x;
        }
    }
    PolyaGamma { shape: 1, tilt }.mean()
}

/// Many draws from PG(1, z), whose first tries overlap because none of them branches.
#[derive(Debug, Default)]
pub(super) struct Batch {
    /// The random word of each first try. Its high bits propose a point, and its low half decides.
    words: Vec<u64>,
    draws: Vec<f64>,
}

impl Batch {
    /// A draw for each tilt.
    pub fn draw(&mut self, tilts: &[f32], rng: &mut Stream) -> &[f64] {
        /// The tries that one mask of bits has room for.
        const RUN: usize = u64::BITS as usize;
        self.draws.resize(tilts.len(), 0.0);
        for (tilts, draws) in tilts.chunks(RUN).zip(self.draws.chunks_mut(RUN)) {
            self.words.clear();
            self.words.extend(tilts.iter().map(|_| rng.next_u64()));
            let mut unsettled = first_tries(tilts, &self.words, draws);
            while unsettled != 0 {
                let at = unsettled.trailing_zeros() as usize;
                draws[at] = settle(f64::from(tilts[at].abs()), self.words[at], rng);
                unsettled &= unsettled - 1;
            }
        }
        &self.draws
    }
}

/// A uniform number in [0, 1) from the low half of a word.
fn low_unit(word: u64) -> f64 {
    f64::from(word as u32) * 0.5f64.powi(32)
}

/// Proposes the `draws`, and returns a bit for each that is not accepted at once.
fn first_tries(tilts: &[f32], words: &[u64], draws: &mut [f64]) -> u64 {
    let mut unsettled = 0;
    for ((&tilt, &word), draw) in tilts.iter().zip(words).zip(draws).rev() {
        let (tilt, mut is_settled) = (f64::from(tilt.abs()), false);
        if tilt < LAST_TILT {
            let proposal = Envelope::below(tilt).propose(tilt, word);
            *draw = proposal.x;
            is_settled = low_unit(word) < proposal.least_chance;
        }
        unsettled = 2 * unsettled + u64::from(!is_settled);
    }
    unsettled
}

/// Finishes the first try, and draws anew if it fails.
fn settle(tilt: f64, word: u64, rng: &mut Stream) -> f64 {
    let first =
        (tilt < LAST_TILT).then(|| Envelope::below(tilt).attempt(tilt, word, low_unit(word)));
    first.flatten().unwrap_or_else(|| draw(tilt, rng))
}

/// One try from the inverse Gaussian with mean 1 / (2 `tilt`) and shape 1/4, drawn free of
/// cancellation.
#[cold]
fn steep_attempt(tilt: f64, [radius, angle, choice]: [f64; 3], uniform: f64) -> Option<f64> {
    let mean = 0.5 / tilt;
    let squared_normal = -2.0 * (1.0 - radius).ln() * (std::f64::consts::PI * angle).cos().powi(2);
    let half = 2.0 * mean * squared_normal;
    let ratio = 1.0 + half + (half * (2.0 + half)).sqrt();
    Some(if choice * (1.0 + ratio) < ratio {
        mean / ratio
    } else {
        mean * ratio
    })
    .filter(|&x| x > 0.0 && uniform < share_of_first_term(x))
}
