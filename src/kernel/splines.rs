//! The kernel for items of any model, whose log-probabilities are tabulated as cubic splines.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::fused::Nodes;
use super::level;
use super::logit::Line;
use super::real::{Lanes, Real};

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
                    let (places, share, beyond) = locate_all(simd, position, pieces.len());
                    let mut coefficients = [Lanes::<F>::default(); 4];
                    for (lane, place) in places.0.as_ref().iter().enumerate() {
                        for (lanes, value) in coefficients.iter_mut().zip(pieces[place.whole()].0) {
                            lanes.0.as_mut()[lane] = F::of(value);
                        }
                    }
                    let [a, b, c, d] = &coefficients;
                    let (a, b, c, d) = (a.load(simd), b.load(simd), c.load(simd), d.load(simd));
                    let value = d.mul_add(share, c).mul_add(share, b).mul_add(share, a);
                    let slope = (d * F::of(3.0)).mul_add(share, c + c).mul_add(share, b);
                    weight.store(weight.load(simd) + slope.mul_add(beyond, value));
                    residual.store(slope * F::of(curve.per_eta));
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
        dispatch!(level(), simd => {
            for (&cell, positions) in responses.iter().zip(rows) {
                let moments = &mut moments[curves[cell as usize].pieces.clone()];
                for (position, masses) in positions.iter().zip(&self.weight) {
                    let (places, share, _) = locate_all(simd, position, moments.len());
                    let mut powers = [*masses; 4];
                    for power in 1..powers.len() {
                        powers[power].store(powers[power - 1].load(simd) * share);
                    }
                    for (lane, place) in places.0.as_ref().iter().enumerate() {
                        let sums = &mut moments[place.whole()];
                        *sums = std::array::from_fn(|power| sums[power] + weight * powers[power].0.as_ref()[lane].get());
                    }
                }
            }
        })
    }
}

/// [`Piece::locate`] for each lane, with the pieces' places [rounded](Real::whole).
#[inline(always)]
fn locate_all<F: Real, S: Simd>(
    simd: S,
    positions: &Lanes<F>,
    count: usize,
) -> (Lanes<F>, F::Vector<S>, F::Vector<S>) {
    let position = positions.load(simd);
    // A NaN has to land in the table too.
    let inside = position
        .max_precise(F::of(0.0))
        .min(F::of(count as f64 - 1.0));
    let (place, mut places) = (inside.floor(), Lanes::default());
    places.store(place + F::of(F::ROUNDER));
    let share = (position - place).max(F::of(0.0)).min(F::of(1.0));
    (places, share, position - place - share)
}
