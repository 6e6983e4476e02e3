//! Linear algebra on small row-major matrices, without allocation: it runs once for each person.

/// The inner product of two short slices.
#[inline]
pub fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Adds `factor` times `values` to `sums`.
#[inline]
pub fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += factor * value);
}

/// `a` minus `b`.
pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// The largest absolute value, or 0 if there is none.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values
        .into_iter()
        .fold(0.0, |most, value| most.max(value.abs()))
}

/// The index of the first of the largest values, or 0 if there is none.
pub fn arg_max(values: impl IntoIterator<Item = f64>) -> usize {
    let first_best =
        |best: (usize, f64), (index, value)| if value > best.1 { (index, value) } else { best };
    values
        .into_iter()
        .enumerate()
        .fold((0, f64::NEG_INFINITY), first_best)
        .0
}

/// Where entry (row, column), with column <= row, lies in a lower triangle stored row by row.
#[inline]
pub const fn packed(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// Sets `product` to U U', for an upper triangular U.
pub fn square(upper: &[f64], size: usize, product: &mut [f64]) {
    for k in 0..size {
        for l in 0..=k {
            let value = inner(&upper[k * size + k..(k + 1) * size], &upper[l * size + k..]);
            (product[k * size + l], product[l * size + k]) = (value, value);
        }
    }
}

/// The Cholesky factor L of a positive definite matrix.
#[derive(Clone, Debug)]
pub struct Factor {
    size: usize,
    /// L below the diagonal, and the reciprocals of its diagonal.
    lower: Vec<f64>,
}

impl Factor {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            lower: vec![0.0; size * size],
        }
    }

    /// Factors the lower triangle of `matrix`. Fails with the first row that depends on earlier
    /// ones.
    pub fn set(&mut self, matrix: &[f64]) -> Result<(), usize> {
        let size = self.size;
        for k in 0..size {
            let (above, row) = self.lower.split_at_mut(k * size);
            let source = &matrix[k * size..][..=k];
            let mut pivot = source[k];
            for (l, earlier) in above.chunks_exact(size).enumerate() {
                row[l] = (source[l] - inner(&row[..l], earlier)) * earlier[l];
                pivot -= row[l] * row[l];
            }
            if !(pivot > 1e-11 * source[k] && pivot > 1e-300) {
                return Err(k);
            }
            row[k] = pivot.sqrt().recip();
        }
        Ok(())
    }

    /// Factors `matrix`, with as large a ridge added as that takes.
    pub fn set_damped(&mut self, matrix: &[f64]) {
        if self.set(matrix).is_ok() {
            return;
        }
        let mut damped: Vec<f64> = matrix
            .iter()
            .map(|&x| if x.is_finite() { x } else { 0.0 })
            .collect();
        let mut ridge = 1e-9 * largest(damped.iter().copied()).max(1e-6);
        while self.set(&damped).is_err() && ridge.is_finite() {
            damped
                .iter_mut()
                .step_by(self.size + 1)
                .for_each(|diagonal| *diagonal += ridge);
            ridge *= 10.0;
        }
    }

    /// Replaces x by L^-1 x.
    pub fn forward(&self, x: &mut [f64]) {
        for k in 0..self.size {
            let row = &self.lower[k * self.size..][..=k];
            x[k] = (x[k] - inner(&x[..k], row)) * row[k];
        }
    }

    /// Replaces x by L'^-1 x.
    pub fn backward(&self, x: &mut [f64]) {
        for k in (0..self.size).rev() {
            let row = &self.lower[k * self.size..][..=k];
            x[k] *= row[k];
            let solved = x[k];
            add_scaled(&mut x[..k], -solved, row);
        }
    }

    /// Replaces x by (L L')^-1 x.
    pub fn solve(&self, x: &mut [f64]) {
        self.forward(x);
        self.backward(x);
    }

    /// Sets the upper triangle of `root` to L'^-1, and all of `inverse` to (L L')^-1.
    pub fn invert(&self, root: &mut [f64], inverse: &mut [f64]) {
        self.invert_root(root);
        square(root, self.size, inverse);
    }

    /// Sets the upper triangle of `root` to L'^-1.
    pub fn invert_root(&self, root: &mut [f64]) {
        let size = self.size;
        for (k, root) in root.chunks_exact_mut(size).enumerate() {
            root[k] = self.lower[k * size + k];
            for l in k + 1..size {
                let row = &self.lower[l * size..][..=l];
                root[l] = -inner(&root[k..l], &row[k..]) * row[l];
            }
        }
    }

    /// (L L')^-1, newly allocated.
    pub fn inverse(&self) -> Vec<f64> {
        let (mut root, mut inverse) = (vec![0.0; self.lower.len()], vec![0.0; self.lower.len()]);
        self.invert(&mut root, &mut inverse);
        inverse
    }

    /// ln det L.
    pub fn log_determinant(&self) -> f64 {
        -self
            .lower
            .iter()
            .step_by(self.size + 1)
            .product::<f64>()
            .ln()
    }
}
