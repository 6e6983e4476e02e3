//! The other forms in which people publish item parameters.

use nalgebra::{DMatrix, DVector};

use super::{ItemModel, Mgrm, Parameters};
use crate::error::check_shape;
use crate::{Error, Result};

/// The factor that brings the logistic curve closest to the normal one.
pub(crate) const LOGIT_SCALE: f64 = 1.702;

/// What turns each item's difficulties into minus its intercepts.
fn difficulty_scales(loadings: &DMatrix<f64>) -> DVector<f64> {
    let scale = |item| {
        if loadings.ncols() == 1 {
            loadings[item]
        } else {
            loadings.row(item).norm()
        }
    };
    DVector::from_fn(loadings.nrows(), |item, _| scale(item))
}

/// Constructors from each form make graded items, binary ones included.
///
/// ```
/// use sparse_mirt::{Parameters, nalgebra::DMatrix};
///
/// let item = Parameters::from_difficulties(DMatrix::from_element(1, 1, 2.0), vec![vec![-1.0, 0.0, 1.0]])?;
/// assert_eq!(item.intercepts()[0], [2.0, 0.0, -2.0]);
/// assert!((item.communalities()[0] - 0.58).abs() < 0.005);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
impl Parameters {
    /// From slopes and [`difficulties`](Self::difficulties).
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), or if an item's slopes are all zero.
    pub fn from_difficulties(loadings: DMatrix<f64>, difficulties: Vec<Vec<f64>>) -> Result<Self> {
        Self::from_locations(difficulty_scales(&loadings), loadings, difficulties)
    }

    /// From slopes and [`boundaries`](Self::boundaries).
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), or if an item's slopes sum to zero.
    pub fn from_boundaries(loadings: DMatrix<f64>, boundaries: Vec<Vec<f64>>) -> Result<Self> {
        Self::from_locations(loadings.column_sum(), loadings, boundaries)
    }

    /// From a factor analysis: [`standardised_loadings`](Self::standardised_loadings),
    /// [`standardised_thresholds`](Self::standardised_thresholds) and the traits' correlations.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), or if a communality reaches 1 or the correlations are not positive
    /// definite.
    pub fn from_standardised(
        mut loadings: DMatrix<f64>,
        thresholds: Vec<Vec<f64>>,
        correlation: DMatrix<f64>,
    ) -> Result<Self> {
        check_shape(
            "rows of the correlation matrix",
            loadings.ncols(),
            correlation.nrows(),
        )?;
        check_shape(
            "columns of the correlation matrix",
            loadings.ncols(),
            correlation.ncols(),
        )?;
        let communalities = (&loadings * &correlation)
            .component_mul(&loadings)
            .column_sum();
        if let Some(item) = communalities
            .iter()
            .position(|&communality| communality >= 1.0)
        {
            return Err(Error::parameters(format!(
                "item {} has a communality of 1 or more",
                item + 1
            )));
        }
        let scales = communalities.map(|communality| LOGIT_SCALE / (1.0 - communality).sqrt());
        loadings
            .column_iter_mut()
            .for_each(|mut column| column.component_mul_assign(&scales));
        Self::from_locations(scales, loadings, thresholds)?.with_covariance(correlation)
    }

    fn from_locations(
        scales: DVector<f64>,
        loadings: DMatrix<f64>,
        mut locations: Vec<Vec<f64>>,
    ) -> Result<Self> {
        check_shape("lists of item locations", scales.len(), locations.len())?;
        if let Some(item) = scales.iter().position(|&scale| scale == 0.0) {
            return Err(Error::parameters(format!(
                "the slopes of item {} come to zero, so it has no location",
                item + 1
            )));
        }
        for (locations, scale) in locations.iter_mut().zip(&scales) {
            locations
                .iter_mut()
                .for_each(|location| *location = 0.0 - scale * *location);
        }
        Self::new(Mgrm, loadings, locations)
    }

    fn locations(&self, scales: DVector<f64>) -> Vec<Option<Vec<f64>>> {
        let of_item = |(item, &scale): (usize, &f64)| {
            let locations: Vec<f64> = self
                .thresholds(item)
                .iter()
                .map(|b| 0.0 - b / scale)
                .collect();
            (scale.abs() > f64::EPSILON && locations.iter().all(|location| location.is_finite()))
                .then_some(locations)
        };
        scales.iter().enumerate().map(of_item).collect()
    }

    fn thresholds(&self, item: usize) -> Vec<f64> {
        self.models[item].thresholds(&self.constants(item), self.n_categories(item))
    }

    /// Multidimensional discrimination (MDISC): the length of each item's row of slopes.
    pub fn discriminations(&self) -> Vec<f64> {
        self.loadings.row_iter().map(|row| row.norm()).collect()
    }

    /// Multidimensional difficulty (MDIFF): -b / MDISC, or with one trait the usual -b / a. For
    /// partial credit and nominal items these are the steps, where neighbouring categories are
    /// equally likely. It is `None` for an item whose slopes are zero.
    pub fn difficulties(&self) -> Vec<Option<Vec<f64>>> {
        self.locations(difficulty_scales(&self.loadings))
    }

    /// The d of P(Y >= m) = logistic(sum of a_k (theta_k - d_m)). It is `None` where the slopes sum
    /// to zero.
    pub fn boundaries(&self) -> Vec<Option<Vec<f64>>> {
        self.locations(self.loadings.column_sum())
    }

    /// The standard deviation of each item's latent response.
    pub(crate) fn latent_scales(&self) -> DVector<f64> {
        self.eta_variances()
            .map(|variance| (LOGIT_SCALE * LOGIT_SCALE + variance).sqrt())
    }

    /// Factor loadings: a sd(theta) / sqrt(1.702^2 + a' Sigma a).
    pub fn standardised_loadings(&self) -> DMatrix<f64> {
        let scales = self.latent_scales();
        self.loadings
            .map_with_location(|item, k, a| a * self.covariance[(k, k)].sqrt() / scales[item])
    }

    /// The thresholds of a standard normal latent response: -(b + a' mean) / sqrt(1.702^2 + a'
    /// Sigma a).
    pub fn standardised_thresholds(&self) -> Vec<Vec<f64>> {
        let (scales, shifts) = (self.latent_scales(), &self.loadings * &self.mean);
        let of_item = |item: usize| {
            self.thresholds(item)
                .iter()
                .map(|b| -(b + shifts[item]) / scales[item])
                .collect()
        };
        (0..self.n_items()).map(of_item).collect()
    }

    /// The share of each item's latent variance that the traits explain.
    pub fn communalities(&self) -> Vec<f64> {
        self.latent_scales()
            .iter()
            .map(|scale| 1.0 - (LOGIT_SCALE / scale).powi(2))
            .collect()
    }

    /// The share of the items' latent variance that each trait explains.
    ///
    /// What correlated traits explain together is divided between them, so the shares add up to the
    /// mean communality.
    pub fn variance_explained(&self) -> Vec<f64> {
        let loadings = self.standardised_loadings();
        let parts = (&loadings * self.correlation()).component_mul(&loadings);
        parts.row_mean().iter().copied().collect()
    }

    /// For each binary item the chance of its higher code at the lowest eta, as from guessing. It
    /// is 0 for the others.
    pub(crate) fn floors(&self) -> Vec<f64> {
        const LOWEST: f64 = -30.0;
        let has_floor =
            |item: usize| self.n_categories(item) == 2 && !self.models[item].is_cumulative_logit();
        let floor = |item: usize| {
            if has_floor(item) {
                self.log_probability(item, LOWEST, 1).exp()
            } else {
                0.0
            }
        };
        (0..self.n_items()).map(floor).collect()
    }

    /// The slope at which an item tells about as much as a graded one with a slope of 1.
    fn slope_unit(&self, item: usize) -> f64 {
        /// Past these the comparison at one value of eta means little.
        const BOUNDS: (f64, f64) = (0.1, 1.3);
        if self.models[item].is_cumulative_logit() {
            return 1.0;
        }
        let shares: Vec<f64> = self
            .probabilities_at(item, 0.0)
            .map(|share| share.max(f64::EPSILON))
            .collect();
        let graded = Mgrm.information(0.0, &Mgrm.intercepts_for(&shares), shares.len());
        let own = self.models[item].information(0.0, &self.constants(item), shares.len());
        (graded / own.max(f64::EPSILON))
            .sqrt()
            .clamp(BOUNDS.0, BOUNDS.1)
    }

    /// Gives the items these standardised loadings on standard traits with the present covariance,
    /// and intercepts that roughly keep the category shares of items with no loadings.
    pub(crate) fn load_with(&mut self, standardised: &DMatrix<f64>) {
        // A start close to a communality of 1 would have huge slopes.
        const MOST: f64 = 0.8;
        // A logistic curve that is averaged over eta flattens a little less than a normal one.
        const INTERCEPT_STRETCH: f64 = 0.85;
        let communalities = (standardised * &self.covariance)
            .component_mul(standardised)
            .column_sum();
        for (item, &communality) in communalities.iter().enumerate() {
            let stretch = (1.0 - communality.min(MOST)).sqrt().recip();
            let shrink = (MOST / communality.max(MOST)).sqrt();
            let slope = LOGIT_SCALE * stretch * shrink * self.slope_unit(item);
            self.loadings
                .set_row(item, &(standardised.row(item) * slope));
            if !self.models[item].is_cumulative_logit() {
                self.keep_shares(item, slope * communality.max(0.0).sqrt());
                continue;
            }
            for intercept in &mut self.intercepts[item] {
                *intercept *= 1.0 + INTERCEPT_STRETCH * (stretch - 1.0);
            }
        }
    }

    /// Moves an item's intercepts until its categories have about the shares over an eta with this
    /// SD that they now have at zero.
    fn keep_shares(&mut self, item: usize, sd: f64) {
        const ROUNDS: usize = 4;
        /// Keeps a category that nobody chose from dividing by zero.
        const LEAST_SHARE: f64 = 1e-12;
        /// The five Gauss-Hermite points, with their weights.
        const RULE: [(f64, f64); 5] = [
            (-2.857, 0.0113),
            (-1.356, 0.2221),
            (0.0, 0.5332),
            (1.356, 0.2221),
            (2.857, 0.0113),
        ];
        let wanted: Vec<f64> = self.probabilities_at(item, 0.0).collect();
        let mut at_zero = wanted.clone();
        for _ in 0..ROUNDS {
            let mut reached = vec![LEAST_SHARE; wanted.len()];
            for (z, weight) in RULE {
                for (share, chance) in reached.iter_mut().zip(self.probabilities_at(item, sd * z)) {
                    *share += weight * chance;
                }
            }
            for ((share, wanted), reached) in at_zero.iter_mut().zip(&wanted).zip(reached) {
                *share *= wanted / reached;
            }
            let total: f64 = at_zero.iter().sum();
            let shares: Vec<f64> = at_zero
                .iter()
                .map(|share| (share / total).max(LEAST_SHARE))
                .collect();
            let intercepts = self.models[item].intercepts_for(&shares);
            if intercepts.iter().all(|intercept| intercept.is_finite()) {
                self.intercepts[item] = intercepts;
            }
        }
    }
}
