//! Step functions above the Pólya-Gamma density, for exact rejection sampling.
//!
//! PG(1, z) is PG(1, z0) tilted by exp(-(z^2 - z0^2) x / 2), so an envelope for z0 serves every z
//! just above it. The density is log-concave, being that of a sum of exponentials: it has one mode,
//! and a secant bounds its tail.

use std::f64::consts::PI;
use std::sync::OnceLock;

/// The distance between the tilts that have envelopes, and the tilt at which they end.
const SPACING: f64 = 0.25;
pub const LAST_TILT: f64 = 12.0;
/// The area of each strip.
const AREA: f64 = 1.0 / 256.0;
/// Where the series for small x gives way to the one for large x.
const SWITCH: f64 = 0.16;

/// 1 - 3q + 5q^3 - 7q^6: both series of the density, to full precision for q up to 0.002.
fn series(q: f64) -> f64 {
    let cube = q * q * q;
    1.0 - 3.0 * q + cube * (5.0 - 7.0 * cube)
}

/// The density of PG(1, 0) at x > 0, times exp(-rate x).
fn density(x: f64, rate: f64) -> f64 {
    if x < SWITCH {
        (-0.125 / x - rate * x).exp() / (2.0 * PI * x * x * x).sqrt() * series((-1.0 / x).exp())
    } else {
        2.0 * PI * (-(PI * PI / 2.0 + rate) * x).exp() * series((-4.0 * PI * PI * x).exp())
    }
}

/// The density over its first term, which is an inverse Gaussian's at every tilt. It is at most 1.
pub fn share_of_first_term(x: f64) -> f64 {
    if x < SWITCH {
        series((-1.0 / x).exp())
    } else {
        density(x, 0.0) * (2.0 * PI * x * x * x).sqrt() * (0.125 / x).exp()
    }
}

/// Strips of equal area. The last one stands for the exponential tail.
#[derive(Debug)]
pub struct Envelope {
    /// z0^2 / 2.
    rate: f64,
    /// The area of a strip under the density as it is written here, without its constant.
    area: f64,
    /// Each strip's left edge, and the least share of its height that lies under the density.
    strips: Vec<(f64, f64)>,
    tail_rate: f64,
}

impl Envelope {
    /// The envelope for a tilt from 0 up to `LAST_TILT`.
    #[inline]
    pub fn below(tilt: f64) -> &'static Self {
        const COUNT: usize = (LAST_TILT / SPACING) as usize;
        static ENVELOPES: [OnceLock<Envelope>; COUNT] = [const { OnceLock::new() }; COUNT];
        let index = (tilt / SPACING) as u32;
        ENVELOPES[index as usize].get_or_init(|| Self::new(f64::from(index) * SPACING))
    }

    fn new(tilt: f64) -> Self {
        let (rate, area) = (tilt * tilt / 2.0, AREA / (tilt / 2.0).cosh());
        let height = |x: f64| if x > 1e-4 { density(x, rate) } else { 0.0 };
        let (mut low, mut high) = (0.01, 0.2);
        for _ in 0..45 {
            let third = (high - low) / 3.0;
            if height(low + third) < height(high - third) {
                low += third
            } else {
                high -= third
            }
        }
        // Going outward from the mode, a strip is as high as its inner edge, and a hair more.
        let strip = |inner: f64, direction: f64| {
            let top = height(inner) * (1.0 + 1e-9);
            let outer = inner + direction * (area / top.max(1e-3 * area));
            (outer, height(outer) / (area / (outer - inner).abs()))
        };
        let (mut strips, mut edge) = (Vec::new(), low);
        while edge > 0.0 {
            strips.push(strip(edge, -1.0));
            edge = strips[strips.len() - 1].0;
        }
        strips.reverse();
        edge = low;
        loop {
            let (outer, share) = strip(edge, 1.0);
            strips.push((edge, share));
            let tail_rate = (height(edge) / height(outer)).ln() / (outer - edge);
            edge = outer;
            if height(edge) <= area * tail_rate {
                // The second entry only closes the tail's strip.
                strips.extend([(edge, 0.0); 2]);
                return Self {
                    rate,
                    area,
                    strips,
                    tail_rate,
                };
            }
        }
    }

    /// The point that 64 random bits propose for this tilt.
    #[inline(always)]
    pub fn propose(&self, tilt: f64, bits: u64) -> Proposal {
        let product = u128::from(bits) * (self.strips.len() - 1) as u128;
        let (strip, position) = (
            (product >> 64) as usize,
            super::polya_gamma::unit(product as u64),
        );
        let ((left, share), right) = (self.strips[strip], self.strips[strip + 1].0);
        let x = left + position * (right - left);
        let tilting = (tilt * tilt / 2.0 - self.rate) * x;
        Proposal {
            x,
            // 1 - t is below the tilting factor e^-t.
            least_chance: share * (1.0 - tilting),
            tilting,
            position,
            width: right - left,
        }
    }

    /// One try, from 64 random bits and a uniform number in [0, 1).
    #[inline(always)]
    pub fn attempt(&self, tilt: f64, bits: u64, uniform: f64) -> Option<f64> {
        let proposal = self.propose(tilt, bits);
        if uniform < proposal.least_chance {
            return Some(proposal.x);
        }
        self.settle(tilt, &proposal, uniform)
    }

    #[inline(never)]
    fn settle(&self, tilt: f64, proposal: &Proposal, uniform: f64) -> Option<f64> {
        let &Proposal {
            x,
            tilting,
            position,
            width,
            ..
        } = proposal;
        let (x, height) = if width > 0.0 {
            if x <= 1e-4 || uniform > 1.0 - tilting * (1.0 - tilting / 2.0) {
                return None;
            }
            (x, self.area / width)
        } else {
            (
                x - (1.0 - position).ln() / self.tail_rate,
                self.area * self.tail_rate * (1.0 - position),
            )
        };
        (uniform * height < density(x, tilt * tilt / 2.0)).then_some(x)
    }
}

/// A point under an envelope.
pub struct Proposal {
    pub x: f64,
    /// A bound on its chance of being accepted, which settles nine tries in ten.
    pub least_chance: f64,
    tilting: f64,
    /// Its place in its strip, as a share of the width. The tail's strip has no width.
    position: f64,
    width: f64,
}
