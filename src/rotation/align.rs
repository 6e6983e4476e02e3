//! Matching the traits of one solution to those of another.

use nalgebra::DMatrix;

/// The column for each row of a square matrix that gives the least total cost: the Hungarian
/// method.
pub(crate) fn assign(cost: &DMatrix<f64>) -> Vec<usize> {
    let size = cost.nrows();
    // Column `size` is where each new row enters.
    let (mut row_price, mut column_price, mut owner) =
        (vec![0.0; size], vec![0.0; size + 1], vec![None; size + 1]);
    for row in 0..size {
        let (mut slack, mut came_from, mut visited) = (
            vec![f64::INFINITY; size],
            vec![size; size],
            vec![false; size + 1],
        );
        let mut column = size;
        owner[size] = Some(row);
        while let Some(row) = owner[column] {
            visited[column] = true;
            let open = || (0..size).filter(|&other| !visited[other]);
            for other in open() {
                let reduced = cost[(row, other)] - row_price[row] - column_price[other];
                if reduced < slack[other] {
                    (slack[other], came_from[other]) = (reduced, column);
                }
            }
            column = open()
                .min_by(|&a, &b| slack[a].total_cmp(&slack[b]))
                .expect("a column is free while a row is");
            let least = slack[column];
            for other in 0..=size {
                match owner[other].filter(|_| visited[other]) {
                    Some(row) => {
                        (row_price[row], column_price[other]) =
                            (row_price[row] + least, column_price[other] - least)
                    }
                    None => slack[other] -= least,
                }
            }
        }
        while column != size {
            owner[column] = owner[came_from[column]];
            column = came_from[column];
        }
    }
    (0..size)
        .map(|row| {
            owner
                .iter()
                .position(|&owner| owner == Some(row))
                .unwrap_or(row)
        })
        .collect()
}

/// For each column of `target`, the column of `loadings` that goes there and whether it is
/// reversed. This signed permutation has the least squared error.
pub(crate) fn best_axes(loadings: &DMatrix<f64>, target: &DMatrix<f64>) -> Vec<(usize, bool)> {
    let products = target.tr_mul(loadings);
    assign(&-products.abs())
        .into_iter()
        .enumerate()
        .map(|(k, column)| (column, products[(k, column)] < 0.0))
        .collect()
}

/// The adjusted Rand index of two groupings: 1 if they are the same, and about 0 if they are
/// unrelated.
pub(crate) fn adjusted_rand<A: Ord, B: Ord>(first: &[A], second: &[B]) -> f64 {
    fn pairs_alike<T: Ord>(labels: impl Iterator<Item = T>) -> f64 {
        let mut labels: Vec<T> = labels.collect();
        labels.sort_unstable();
        labels
            .chunk_by(|a, b| a == b)
            .map(|group| (group.len() * (group.len() - 1) / 2) as f64)
            .sum()
    }
    let (in_first, in_second) = (pairs_alike(first.iter()), pairs_alike(second.iter()));
    let in_both = pairs_alike(first.iter().zip(second));
    if in_both == in_first && in_both == in_second {
        return 1.0;
    }
    let by_chance = in_first * in_second / pairs_alike(first.iter().map(|_| ()));
    (in_both - by_chance) / ((in_first + in_second) / 2.0 - by_chance)
}
