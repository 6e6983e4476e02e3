//! The largest inputs accepted. Anything past them is refused before any large allocation, and
//! they are set so that a call fits in 4 GiB.

/// Persons in one data set.
pub const PERSONS: usize = 10_000_000;
/// Observed answers in one data set.
pub const ANSWERS: usize = 200_000_000;
/// Bytes in a file.
pub const FILE_BYTES: usize = 1 << 30;
/// Items in one data set or bank.
pub const ITEMS: usize = 100_000;
/// Response categories of one item.
pub const CATEGORIES: usize = 32;
/// Traits in one model.
pub const TRAITS: usize = 64;
/// In a fit, the categories of all the items times (K + 1) (K + 2) / 2 for K traits. It allows
/// 100,000 binary items on 12 traits, or 1,800 five-category items on 64.
pub const CELL_MOMENTS: usize = 20_000_000;
/// Groups in one model.
pub const GROUPS: usize = 250;
/// Terms of a latent regression, with one for each level of a categorical covariate but its first.
pub const COVARIATES: usize = 500;
/// Integration points for one person: the size of a quadrature grid.
pub const GRID_POINTS: usize = 65_536;
/// Rows of the dense matrices behind standard errors (free parameters) and the M2 test (moments).
pub const MATRIX_ROWS: usize = 12_500;
/// Items for statistics on each pair of them: residual correlations, Q3 and alpha.
pub const PAIRED_ITEMS: usize = 6_250;
/// Items for the approximate fit test.
pub const CORRELATED_ITEMS: usize = 1_500;
/// From the lowest sum score to the highest, in a table that converts them.
pub const SUMS: usize = 1_000;
/// Starts, path points, resamples, iterations or draws that one call may ask for.
pub const REPEATS: usize = 100_000;
/// Numbers in one result: scores with their standard errors, plausible values, or simulated traits
/// or answers.
pub const VALUES: usize = 200_000_000;
/// Absolute value of a given loading, intercept or trait value.
pub const MAGNITUDE: f64 = 1e6;
