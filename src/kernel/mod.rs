//! The numerical core: all SIMD code, small dense linear algebra, and reproducible parallelism.
//!
//! SIMD stays behind plain slice functions. Each picks the widest instruction set at run time.

pub mod abreast;
mod blocks;
mod columns;
mod fused;
pub mod lattice;
pub mod linalg;
mod logit;
mod math;
mod real;
mod slices;
pub mod small;
mod softmax;
mod splines;
#[cfg(test)]
mod tests;
mod tiers;
mod variance;

pub use blocks::{Stream, fold_blocks, in_pool, mix, stream};
pub use columns::Columns;
pub use fused::{Nodes, OuterSums, Tally};
pub use logit::Logit;
pub use real::{Lanes, Real};
pub use slices::{
    add_to_rows, dot, exponentiate, first_largest, gram, logit_terms, product_sum, project,
    regress_by_coordinates, smoothed_terms,
};
pub use softmax::SoftmaxCells;
pub use splines::{Curve, Piece};
pub use tiers::{reweigh_columns, sum_columns};
pub use variance::{centred_products, subtract_products};

/// Points serve as well if their centre is off by this many squared standard errors on each trait.
pub const CLOSE_CENTRE: f64 = 0.1;
/// A logit's curvature changes by at most e^d over a distance d. So a person's Newton step is uphill
/// if it moves no eta further than this, and ln(1 + d) / d of any step is.
pub const SAFE_STEP: f64 = 1.5;
/// Only a likelihood with no maximum uses these up.
pub const MOST_NEWTON_STEPS: usize = 100;

#[cfg(test)]
thread_local! {
    static FORCED_LEVEL: std::cell::Cell<Option<fearless_simd::Level>> = const { std::cell::Cell::new(None) };
}

#[inline]
fn level() -> fearless_simd::Level {
    #[cfg(test)]
    if let Some(level) = FORCED_LEVEL.get() {
        return level;
    }
    fearless_simd::Level::new()
}

/// Runs `check` once at each SIMD level that this machine has, the scalar fallback included.
#[cfg(test)]
pub fn at_every_level(mut check: impl FnMut()) {
    use fearless_simd::Level;
    let best = Level::new();
    let levels = [Level::fallback(), best].into_iter();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let levels = levels
        .chain(best.as_sse2().map(Level::Sse2))
        .chain(best.as_sse4_2().map(Level::Sse4_2))
        .chain(best.as_avx2().map(Level::Avx2));
    for level in levels {
        FORCED_LEVEL.set(Some(level));
        check();
    }
    FORCED_LEVEL.set(None);
}
