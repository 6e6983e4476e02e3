//! Fisher information about the traits.

use nalgebra::DMatrix;

use crate::{Parameters, Result};

/// An item's expected information about its own eta.
pub(crate) fn eta_information(parameters: &Parameters, item: usize, eta: f64) -> f64 {
    parameters.models[item].information(
        eta,
        &parameters.constants(item),
        parameters.n_categories(item),
    )
}

impl Parameters {
    /// One item's expected Fisher information at these trait values.
    ///
    /// ```
    /// use sparse_mirt::{Parameters, models::M2pl, nalgebra::DMatrix};
    ///
    /// let item = Parameters::new(M2pl, DMatrix::from_element(1, 1, 2.0), vec![vec![0.0]])?;
    /// assert_eq!(item.item_information(0, &[0.0])?[(0, 0)], 1.0); // a^2 p (1 - p)
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the index is past the last item, or a trait lacks a finite value.
    pub fn item_information(&self, item: usize, traits: &[f64]) -> Result<DMatrix<f64>> {
        self.catalogue.get(item)?;
        self.check_traits(traits)?;
        let row = self.loadings.rows(item, 1);
        Ok(row.tr_mul(&row) * eta_information(self, item, self.eta(item, traits)))
    }

    /// The sum of all the items' information, without the prior's.
    ///
    /// # Errors
    ///
    /// Unless each trait has one finite value.
    pub fn test_information(&self, traits: &[f64]) -> Result<DMatrix<f64>> {
        let zeros = DMatrix::zeros(self.n_traits(), self.n_traits());
        (0..self.n_items()).try_fold(zeros, |sum, item| {
            Ok(sum + self.item_information(item, traits)?)
        })
    }
}
