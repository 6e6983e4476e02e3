//! The sweep operator, which moves variables in and out of a least-squares problem.

/// x'Hx - 2c'x, minimised over the variables that are inside while the rest are zero.
#[derive(Clone, Debug)]
pub(crate) struct Sweep {
    /// H bordered by c, with the minimum in the corner.
    table: Vec<f64>,
    inside: Vec<bool>,
}

impl Sweep {
    /// Starts with every variable outside. H must be positive definite.
    pub fn new(
        size: usize,
        hessian: impl Fn(usize, usize) -> f64,
        linear: impl Fn(usize) -> f64,
    ) -> Self {
        let mut table = vec![0.0; (size + 1) * (size + 1)];
        for k in 0..size {
            (0..size).for_each(|l| table[k * (size + 1) + l] = hessian(k, l));
            let value = linear(k);
            (table[k * (size + 1) + size], table[size * (size + 1) + k]) = (value, value);
        }
        Self {
            table,
            inside: vec![false; size],
        }
    }

    pub fn size(&self) -> usize {
        self.inside.len()
    }

    pub fn is_inside(&self, k: usize) -> bool {
        self.inside[k]
    }

    /// Between outside variables the profiled H. From an inside one to an outside one, how far the
    /// first falls for each unit of the second. Between inside ones, minus the inverse of H.
    pub fn entry(&self, k: usize, l: usize) -> f64 {
        self.table[k * (self.size() + 1) + l]
    }

    /// The solution for an inside variable, and the profiled c for an outside one.
    pub fn linear(&self, k: usize) -> f64 {
        self.entry(k, self.size())
    }

    pub fn minimum(&self) -> f64 {
        self.entry(self.size(), self.size())
    }

    /// How the minimum would change if `k` changed sides.
    pub fn change(&self, k: usize) -> f64 {
        -self.linear(k).powi(2) / self.entry(k, k)
    }

    /// How the minimum would change if both `k` and `l` changed sides.
    pub fn joint_change(&self, k: usize, l: usize) -> f64 {
        let ratio = self.entry(k, l) / self.entry(k, k);
        self.change(k)
            - (self.linear(l) - ratio * self.linear(k)).powi(2)
                / (self.entry(l, l) - ratio * self.entry(k, l))
    }

    /// Moves `k` to the other side.
    pub fn toggle(&mut self, k: usize) {
        let width = self.size() + 1;
        let inverse = self.entry(k, k).recip();
        let sign = if self.inside[k] { -1.0 } else { 1.0 };
        let (before, rest) = self.table.split_at_mut(k * width);
        let (pivot, after) = rest.split_at_mut(width);
        for row in before
            .chunks_exact_mut(width)
            .chain(after.chunks_exact_mut(width))
        {
            let factor = row[k] * inverse;
            crate::kernel::small::add_scaled(row, -factor, pivot);
            row[k] = sign * factor;
        }
        pivot.iter_mut().for_each(|value| *value *= sign * inverse);
        pivot[k] = -inverse;
        self.inside[k] = !self.inside[k];
    }
}
