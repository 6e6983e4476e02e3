//! The kernel for items of any model, whose log-probabilities are tabulated as cubic splines.

use std::ops::Range;

use fearless_simd::dispatch;

use super::fused::Nodes;
use super::level;
use super::logit::Line;
use super::real::Real;

/// A cubic's coefficients, in the share of the way from one knot to the next.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Piece(pub [f64; 4]);

impl Piece {
    /// For a position among `count` pieces: its piece, its share of that, and how far it is past
    /// the ends.
    #[inline(always)]
    pub fn locate(position: f64, count: usize) -> (usize, f64, f64) {
        let at = (position as i32).max(0).min(count as i32 - 1);
        let offset = position - f64::from(at);
        let share = if offset > 1.0 {
            1.0
        } else if offset > 0.0 {
            offset
        } else {
            0.0
        };
        (at as usize, share, offset - share)
    }

    #[inline(always)]
    pub fn value(self, share: f64) -> f64 {
        let [a, b, c, d] = self.0;
        a + share * (b + share * (c + share * d))
    }

    #[inline(always)]
    pub fn slope(self, share: f64) -> f64 {
        let [_, b, c, d] = self.0;
        b + share * (2.0 * c + 3.0 * share * d)
    }
}

/// One category's spline.
#[derive(Clone, Debug)]
pub struct Curve<F> {
    /// The position among its pieces.
    position: Line<F>,
    pieces: Range<usize>,
    per_eta: f64,
}

impl<F: Real> Curve<F> {
    /// With these pieces, each `step` long from `lowest` up.
    pub fn new(
        pieces: Range<usize>,
        lowest: f64,
        step: f64,
        loadings: &[(usize, f64)],
        slopes: &mut Vec<(u32, F)>,
    ) -> Self {
        Self {
            position: Line::new(step.recip(), -lowest / step, loadings, slopes),
            pieces,
            per_eta: step.recip(),
        }
    }
}

impl<F: Real> Nodes<F> {
    /// What [`weigh`](Self::weigh) does, for responses with splines. Past its ends a spline is
    /// straight.
    pub fn weigh_splines(
        &mut self,
        first: usize,
        responses: &[u32],
        curves: &[Curve<F>],
        slopes: &[(u32, F)],
        pieces: &[Piece],
    ) {
        let (rows, chunks) = (self.rows(first, responses.len()), self.weight.len());
        let rows = self.residual[rows.clone()]
            .chunks_exact_mut(chunks)
            .zip(self.above[rows].chunks_exact_mut(chunks));
        dispatch!(level(), simd => {
            for (&cell, (residuals, positions)) in responses.iter().zip(rows) {
                let curve = &curves[cell as usize];
                let pieces = &pieces[curve.pieces.clone()];
                curve.position.evaluate(simd, slopes, &self.theta, positions);
                for ((position, residual), weight) in positions.iter().zip(residuals).zip(&mut self.weight) {
                    for lane in 0..F::LANES {
                        let (at, share, beyond) = Piece::locate(position.0.as_ref()[lane].get(), pieces.len());
                        let slope = pieces[at].slope(share);
                        let weight = &mut weight.0.as_mut()[lane];
                        *weight = F::of(weight.get() + pieces[at].value(share) + slope * beyond);
                        residual.0.as_mut()[lane] = F::of(slope * curve.per_eta);
                    }
                }
            }
        })
    }

    /// Adds `weight` times the posterior's mass in each piece to its `moments`, with the first
    /// three powers of the share.
    pub fn add_spline_moments(
        &self,
        first: usize,
        responses: &[u32],
        curves: &[Curve<F>],
        weight: f64,
        moments: &mut [[f64; 4]],
    ) {
        let rows = self.above[self.rows(first, responses.len())].chunks_exact(self.weight.len());
        dispatch!(level(), _simd => {
            for (&cell, positions) in responses.iter().zip(rows) {
                let moments = &mut moments[curves[cell as usize].pieces.clone()];
                for (position, masses) in positions.iter().zip(&self.weight) {
                    for lane in 0..F::LANES {
                        let (at, share, _) = Piece::locate(position.0.as_ref()[lane].get(), moments.len());
                        let mass = weight * masses.0.as_ref()[lane].get();
                        let powers = [1.0, share, share * share, share * share * share];
                        moments[at] = std::array::from_fn(|power| moments[at][power] + mass * powers[power]);
                    }
                }
            }
        })
    }
}
