//! Parallel work whose result is the same on any number of threads.

use std::ops::Range;

use rand::SeedableRng;

use super::abreast::PERSONS;

/// The random generator, whose output is fixed across platforms and releases of `rand`.
pub type Stream = rand::rngs::Xoshiro256PlusPlus;

/// A well-mixed function of a seed and an index, for deriving further seeds.
pub fn mix(seed: u64, index: u64) -> u64 {
    let scramble = |x: u64| {
        let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    scramble(scramble(seed).wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// The random stream number `index` of a seed.
pub fn stream(seed: u64, index: u64) -> Stream {
    Stream::seed_from_u64(mix(seed, index))
}

/// Runs `work` on blocks of the rows `0..rows` in parallel, and merges the results in a fixed
/// order.
///
/// `state` has the same number of values for each row, and each block gets its own part. Blocks
/// hold about `smallest` rows or more, and there are at most 64 of them.
pub fn fold_blocks<S: Send, T: Send>(
    rows: usize,
    smallest: usize,
    state: &mut [S],
    work: &(impl Fn(Range<usize>, &mut [S]) -> T + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> T {
    let depth = (rows / smallest.max(1)).clamp(1, 64).ilog2();
    halve(0..rows, depth, state, work, merge)
}

fn halve<S: Send, T: Send>(
    rows: Range<usize>,
    depth: u32,
    state: &mut [S],
    work: &(impl Fn(Range<usize>, &mut [S]) -> T + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if depth == 0 {
        return work(rows, state);
    }
    // Persons who go abreast should fill their lanes.
    let half = rows.len() / 2;
    let middle = rows.start
        + if half < 2 * PERSONS {
            half
        } else {
            (half + PERSONS / 2) / PERSONS * PERSONS
        };
    let (left, right) = state.split_at_mut(state.len() / rows.len() * (middle - rows.start));
    let (left, right) = rayon::join(
        || halve(rows.start..middle, depth - 1, left, work, merge),
        || halve(middle..rows.end, depth - 1, right, work, merge),
    );
    merge(left, right)
}

/// Runs `work` on a thread of the pool, where its many small parallel steps need not wake a thread
/// each.
pub fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}
