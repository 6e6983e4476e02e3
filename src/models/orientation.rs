//! The same model on other axes: the signs and order of traits, and the two identification schemes.

use nalgebra::{DMatrix, DVector};

use super::checks::checked_trait_names;
use super::{Parameters, Tiers};
use crate::error::check_shape;
use crate::kernel::linalg::{on_axes, signed, spectral};
use crate::kernel::small::arg_max;
use crate::{Error, Result};

/// What is left of an intercept that should have come to zero.
const ROUNDING: f64 = 1e-6;
/// Anchors whose loadings need a larger inverse than this hardly span the traits.
const LARGEST_INVERSE: f64 = 1e5;

impl Parameters {
    /// The same model with its traits in the order of these names, which are all of theirs.
    ///
    /// # Errors
    ///
    /// If a name is unknown, repeated or left out.
    pub fn select_traits(
        &self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let (known, names) = (
            self.trait_names(),
            checked_trait_names(names, self.n_traits())?,
        );
        let axis = |name: &String| {
            let place = known.iter().position(|known| known == name);
            place
                .map(|k| (k, false))
                .ok_or_else(|| Error::parameters(format!("there is no trait named {name:?}")))
        };
        let mut reordered = self.clone();
        reordered.reorder(&names.iter().map(axis).collect::<Result<Vec<_>>>()?);
        Ok(Self {
            trait_names: Some(names),
            ..reordered
        })
    }

    /// The trait on which each item has its largest standardised loading, or `None` if it has none.
    pub fn clusters(&self) -> Vec<Option<usize>> {
        self.main_traits_but(&[])
    }

    /// The same, but in a bifactor model an item's specific trait comes before the general one.
    pub(crate) fn narrow_clusters(&self) -> Vec<Option<usize>> {
        let narrow = self.main_traits_but(&Tiers::general_traits(self));
        let pairs = narrow.into_iter().zip(self.clusters());
        pairs.map(|(narrow, main)| narrow.or(main)).collect()
    }

    fn main_traits_but(&self, left_out: &[usize]) -> Vec<Option<usize>> {
        let main = |item| {
            let size = |k: usize| {
                let size = self.loadings[(item, k)].abs() * self.covariance[(k, k)].sqrt();
                if left_out.contains(&k) { 0.0 } else { size }
            };
            Some(arg_max((0..self.n_traits()).map(size))).filter(|&k| size(k) > 0.0)
        };
        (0..self.n_items()).map(main).collect()
    }

    /// The items, cluster by cluster.
    pub(crate) fn grouped_items(&self) -> Vec<usize> {
        let clusters = self.narrow_clusters();
        let mut items: Vec<usize> = (0..self.n_items()).collect();
        items.sort_by_key(|&item| clusters[item].unwrap_or(usize::MAX));
        items
    }

    /// The equivalent model with mean 0, identity covariance, and a_jk = 0 for k > j in the first
    /// K - 1 items. The diagonal is positive.
    ///
    /// ```
    /// use sparse_mirt::simulate::Design;
    ///
    /// let truth = Design::block(100, 2).simulate(1)?.parameters;
    /// let pure = |k: usize| (0..20).find(|&j| truth.loadings()[(j, 1 - k)] == 0.0).unwrap();
    /// let anchored = truth.to_anchored(&[pure(0), pure(1)])?;
    /// assert_eq!(anchored.intercepts()[pure(0)], [0.0]);
    /// let (here, there) = (truth.to_triangular(), anchored.to_triangular());
    /// assert_eq!(here.loadings()[(0, 1)], 0.0);
    /// assert!((here.loadings().abs() - there.loadings().abs()).amax() < 1e-9);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn to_triangular(&self) -> Self {
        let zeros: Vec<Vec<usize>> = (0..self.n_traits())
            .map(|k| (0..k.min(self.n_items())).collect())
            .collect();
        let mut triangular = self.rotated_to_zeros(&zeros);
        let flipped = |k| k < self.n_items() && triangular.loadings[(k, k)] < 0.0;
        let axes: Vec<_> = (0..self.n_traits()).map(|k| (k, flipped(k))).collect();
        triangular.reorder(&axes);
        triangular.trait_names = None;
        triangular
    }

    /// The equivalent model in which these K items have the identity for loadings and 0 for their
    /// first intercepts, and the traits' mean and covariance are free.
    ///
    /// # Errors
    ///
    /// Unless there is one anchor for each trait, and their loadings span the traits.
    pub fn to_anchored(&self, anchors: &[usize]) -> Result<Self> {
        check_shape("anchor items", self.n_traits(), anchors.len())?;
        anchors
            .iter()
            .try_for_each(|&item| self.catalogue.get(item).map(drop))?;
        let rows = self.loadings.select_rows(anchors);
        let inverse = rows.clone().try_inverse().filter(|inverse| {
            inverse.amax() * rows.amax() < LARGEST_INVERSE && inverse.amax() < LARGEST_INVERSE
        });
        let inverse = inverse.ok_or_else(|| {
            Error::unidentified("the anchor items' loadings do not span the traits")
        })?;
        let offsets = DVector::from_iterator(
            anchors.len(),
            anchors.iter().map(|&item| self.intercepts[item][0]),
        );
        let mut anchored = self.clone();
        anchored.substitute(&-(&inverse * &offsets), &inverse);
        anchored
            .population
            .transform(&-(&inverse * &offsets), &rows);
        anchored.mean = &rows * &self.mean + offsets;
        anchored.covariance = (&rows * &self.covariance * rows.transpose()).symmetric_part();
        anchored.trait_names = None;
        for (k, &item) in anchors.iter().enumerate() {
            if anchored.intercepts[item][0].abs() > ROUNDING * (1.0 + anchored.mean.amax()) {
                let name = self.items()[item].name();
                return Err(Error::parameters(format!(
                    "{name:?} cannot be an anchor, since its first intercept does not move with eta"
                )));
            }
            anchored.loadings.row_mut(item).fill(0.0);
            (anchored.loadings[(item, k)], anchored.intercepts[item][0]) = (1.0, 0.0);
        }
        anchored.validated()
    }

    /// Changes an item's constants so that they have the effect of adding `amount` to its eta.
    pub(crate) fn shift(&mut self, item: usize, amount: f64) {
        if self.own[item].is_empty() {
            return self.models[item].shift(&mut self.intercepts[item], amount);
        }
        let mut constants = self.constants(item).into_owned();
        self.models[item].shift(&mut constants, amount);
        self.set_constants(item, &constants);
    }

    /// Rewrites the items for new traits, where old = `offset` + `matrix` new. The distribution is
    /// left.
    pub(crate) fn substitute(&mut self, offset: &DVector<f64>, matrix: &DMatrix<f64>) {
        for (item, &amount) in (&self.loadings * offset).iter().enumerate() {
            self.shift(item, amount);
        }
        self.loadings = &self.loadings * matrix;
    }

    /// Gives each trait mean 0 and variance 1, which keeps the model and its zeros.
    pub(crate) fn standardise(&mut self) {
        let (sd, correlation) = crate::kernel::linalg::standardise(&self.covariance);
        let mean = std::mem::replace(&mut self.mean, DVector::zeros(sd.len()));
        self.substitute(&mean, &DMatrix::from_diagonal(&sd));
        self.population
            .transform(&mean, &DMatrix::from_diagonal(&sd.map(f64::recip)));
        self.covariance = correlation;
    }

    /// The equivalent model with independent standard traits, on the nearest axes.
    pub(crate) fn whitened(&self) -> Self {
        let mut white = self.clone();
        white.substitute(&self.mean, &spectral(&self.covariance, f64::sqrt));
        if !self.is_one_population() {
            let whitener = spectral(&self.covariance, |value| value.sqrt().recip());
            white.population.transform(&self.mean, &whitener);
        }
        white.mean.fill(0.0);
        white.covariance.fill_with_identity();
        white
    }

    /// Turns independent standard traits, so that the loadings are multiplied by `transform`. The
    /// reference group's covariance is left.
    pub(crate) fn rotate(&mut self, transform: &DMatrix<f64>) {
        self.loadings *= transform;
        if !self.is_one_population()
            && let Some(inverse) = transform.clone().try_inverse()
        {
            self.population.transform(&self.mean, &inverse);
        }
    }

    /// The equivalent model with independent standard traits, in which these items have a zero on
    /// each trait. The lists must have 0, 1, .., K - 1 items, in any order.
    pub(crate) fn rotated_to_zeros(&self, zeros: &[Vec<usize>]) -> Self {
        let (mut rotated, size) = (self.whitened(), self.n_traits());
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by_key(|&k| std::cmp::Reverse(zeros[k].len()));
        let mut axes = DMatrix::zeros(size, size);
        for k in order {
            // The axis is the direction at right angles to those items and to the earlier axes.
            let rows = rotated.loadings.select_rows(&zeros[k]);
            let rest = DMatrix::identity(size, size) - &axes * axes.transpose();
            let blocked = &rest * rows.tr_mul(&rows) * &rest
                + &axes * axes.transpose() * (1.0 + rows.norm_squared());
            axes.set_column(
                k,
                &crate::kernel::linalg::eigen(&blocked).1.column(size - 1),
            );
        }
        rotated.rotate(&axes);
        for (k, items) in zeros.iter().enumerate() {
            items
                .iter()
                .for_each(|&item| rotated.loadings[(item, k)] = 0.0);
        }
        rotated
    }

    /// Makes trait k the old trait `axes[k].0`, reversed if `axes[k].1`. Any names stay in their
    /// places.
    pub(crate) fn reorder(&mut self, axes: &[(usize, bool)]) {
        let size = self.n_traits();
        self.loadings = on_axes(&self.loadings, axes);
        if !self.is_one_population() {
            let entry = |k: usize, old: usize| signed(f64::from(axes[k].0 == old), axes[k].1);
            self.population
                .transform(&DVector::zeros(size), &DMatrix::from_fn(size, size, entry));
        }
        self.mean = DVector::from_fn(size, |k, _| signed(self.mean[axes[k].0], axes[k].1));
        self.covariance = DMatrix::from_fn(size, size, |k, l| {
            signed(
                self.covariance[(axes[k].0, axes[l].0)],
                axes[k].1 != axes[l].1,
            )
        });
    }

    /// The crate's one rule for signs and order, as input for `reorder`.
    ///
    /// Most items of a trait's cluster load positively, and in a tie its first item does. Traits
    /// that are `interchangeable` come in the order of their clusters' first items. Both parts
    /// rest on counts, not on sizes, so that noise rarely changes them.
    pub(crate) fn standard_axes(
        &self,
        interchangeable: impl Fn(usize, usize) -> bool,
    ) -> Vec<(usize, bool)> {
        let (clusters, size) = (self.clusters(), self.n_traits());
        let members = |k: usize| -> Vec<usize> {
            (0..self.n_items())
                .filter(|&item| clusters[item] == Some(k))
                .collect()
        };
        let flipped = |k: usize| {
            let mut voters = members(k);
            if voters.is_empty() {
                voters.push(arg_max(self.loadings.column(k).iter().map(|a| a.abs())));
            }
            let negative = |&item: &usize| self.loadings[(item, k)] < 0.0;
            2 * voters.iter().filter(|item| negative(item)).count()
                + usize::from(negative(&voters[0]))
                > voters.len()
        };
        let mut unplaced: Vec<usize> = (0..size).collect();
        unplaced.sort_by_cached_key(|&k| members(k).first().copied().unwrap_or(usize::MAX));
        let take = |slot| {
            unplaced.remove(
                unplaced
                    .iter()
                    .position(|&k| k == slot || interchangeable(k, slot))
                    .unwrap_or(0),
            )
        };
        (0..size).map(take).map(|k| (k, flipped(k))).collect()
    }
}
