//! What is left of the moments' residuals once the parameters have taken all they can.

use nalgebra::DMatrix;

use super::curves::{Curves, WithSlopes};
use super::strata::Stratum;
use super::test::Moment;
use super::{design_effect, moment_covariance};
use crate::engine::{Free, Slot};
use crate::kernel::linalg::LargeFactor;
use crate::kernel::small::add_scaled;
use crate::progress::Monitor;
use crate::{Error, Parameters, Result};

/// The products of residuals R and of their Jacobian J, once their covariance is the identity.
///
/// After the observed residuals, R has under sampling weights some that chance alone would give.
pub(super) struct Whitened {
    /// The diagonal of R'R, J'R and J'J.
    squares: Vec<f64>,
    mixed: DMatrix<f64>,
    products: DMatrix<f64>,
}

fn singular(_row: usize) -> Error {
    Error::parameters("the items are too close to deterministic for the fit test")
}

impl Whitened {
    pub fn new(
        stratum: &Stratum,
        moments: &[Moment],
        curves: &Curves,
        residuals: Vec<f64>,
        free: &Free,
    ) -> Result<Self> {
        let mut residuals = DMatrix::from_vec(moments.len(), 1, residuals);
        if stratum.responses.has_sampling_weights() {
            residuals
                .extend(design_effect::null_residuals(stratum, moments, curves)?.column_iter());
        }
        let factor = LargeFactor::watched(
            moment_covariance::of(stratum, moments, curves)?,
            stratum.monitor,
        )?
        .map_err(singular)?;
        factor.forward_watched(&mut residuals, stratum.monitor)?;
        let own = |(place, &slot): (usize, &Slot)| Some((place, stratum.own_slot(slot)?));
        let (places, slots): (Vec<usize>, Vec<Slot>) =
            free.slots.iter().enumerate().filter_map(own).unzip();
        let mut jacobian = jacobian(&stratum.parameters, &slots, moments, curves);
        if !slots.is_empty() {
            factor.forward_watched(&mut jacobian, stratum.monitor)?;
        }
        let transposed = jacobian.transpose();
        let (own_mixed, own_products) = (&transposed * &residuals, transposed * jacobian);
        let mut mixed = DMatrix::zeros(free.count(), residuals.ncols());
        let mut products = DMatrix::zeros(free.count(), free.count());
        for (row, &place) in places.iter().enumerate() {
            let parameter = free.parameter_of(place);
            let mut sums = mixed.row_mut(parameter);
            sums += own_mixed.row(row);
            for (column, &other) in places.iter().enumerate() {
                products[(free.parameter_of(other), parameter)] += own_products[(column, row)];
            }
        }
        Ok(Self {
            squares: residuals
                .column_iter()
                .map(|column| column.norm_squared())
                .collect(),
            mixed,
            products,
        })
    }

    pub fn plus(mut self, other: Option<Self>) -> Self {
        if let Some(other) = other {
            add_scaled(&mut self.squares, 1.0, &other.squares);
            self.mixed += other.mixed;
            self.products += other.products;
        }
        self
    }

    /// For each column of residuals, its square after the parameters have taken all they can.
    pub fn unexplained(self, monitor: &Monitor) -> Result<Vec<f64>> {
        /// Lets a parameter that no moment determines take nothing.
        const RIDGE: f64 = 1e-9;
        let Self {
            squares,
            mixed: mut taken,
            mut products,
        } = self;
        if !products.is_empty() {
            products.set_diagonal(&products.map_diagonal(|value| value * (1.0 + RIDGE) + RIDGE));
            LargeFactor::watched(products, monitor)?
                .map_err(singular)?
                .forward_watched(&mut taken, monitor)?;
        }
        let left = |(column, square): (usize, &f64)| {
            (square - taken.column(column).norm_squared()).max(0.0)
        };
        Ok(squares.iter().enumerate().map(left).collect())
    }
}

/// Each moment's derivative in each of these slots.
fn jacobian(
    parameters: &Parameters,
    slots: &[Slot],
    moments: &[Moment],
    curves: &Curves,
) -> DMatrix<f64> {
    let with_traits = &parameters.loadings * &parameters.covariance;
    let mut jacobian = DMatrix::zeros(moments.len(), slots.len());
    for (row, &moment) in moments.iter().enumerate() {
        let slopes = Slopes::new(moment, curves);
        for (column, &slot) in slots.iter().enumerate() {
            jacobian[(row, column)] = slopes.derivative(slot, parameters, &with_traits);
        }
    }
    jacobian
}

/// A moment's derivatives in the distribution of its one or two etas, and in their intercepts.
struct Slopes {
    items: Vec<(usize, WithSlopes<f64>)>,
    in_covariance: f64,
}

impl Slopes {
    fn new(moment: Moment, curves: &Curves) -> Self {
        match moment {
            Moment::Share { item, category } => Self {
                items: vec![(item, curves.items[item].shares[category].clone())],
                in_covariance: 0.0,
            },
            Moment::Product(high, low) => {
                let (expected, score) = (curves.expectation(high, low), |item: usize| {
                    &curves.items[item].score
                });
                let of = |own: usize, other: usize| {
                    (
                        own,
                        score(own).map(|series| expected(series, &score(other).value)),
                    )
                };
                Self {
                    items: vec![of(high, low), of(low, high)],
                    in_covariance: expected(&score(high).in_mean, &score(low).in_mean),
                }
            }
        }
    }

    fn derivative(&self, parameter: Slot, of: &Parameters, with_traits: &DMatrix<f64>) -> f64 {
        let a = &of.loadings;
        let part = |(at, (own, slopes)): (usize, &(usize, WithSlopes<f64>))| {
            let (own, other) = (*own, self.items[self.items.len() - 1 - at].0);
            match parameter {
                Slot::Loading { item, k } if item == own => {
                    slopes.in_mean * of.mean[k]
                        + 2.0 * slopes.in_variance * with_traits[(own, k)]
                        + self.in_covariance * with_traits[(other, k)]
                }
                Slot::Constant { item, m } if item == own => slopes.in_constants[m],
                Slot::Mean { k, .. } => slopes.in_mean * a[(own, k)],
                Slot::Covariance { k, l, .. } => {
                    (2.0 * slopes.in_variance * a[(own, l)] + self.in_covariance * a[(other, l)])
                        * a[(own, k)]
                        * if k == l { 0.5 } else { 1.0 }
                }
                _ => 0.0,
            }
        };
        self.items.iter().enumerate().map(part).sum()
    }
}
