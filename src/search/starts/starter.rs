//! The starts that follow from a dense model of the correlations.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};

use super::routed;
use crate::correlations::{Correlations, Dense, Noise, PrincipalAxes, Sketch, Terms, clusters};
use crate::engine::{Problem, Slot, Traits};
use crate::error::check_shape;
use crate::kernel::Stream;
use crate::kernel::small::arg_max;
use crate::models::{Entry, Pattern, is_same_formula};
use crate::rotation::{
    Axes, ROUGH_ROTATION, Simplicity, assign, best_of_starts, descend, entry_cost, numbered_start,
};
use crate::{Error, Parameters, Result};

/// Geomin finds the axes among many cross-loadings, but has local optima, and so gets several
/// starts.
pub(super) const GEOMIN: Simplicity = Simplicity::Geomin(0.02);
const GEOMIN_STARTS: usize = 4;
/// A rotation that a sparse start comes from has to settle, or rounding decides where that start
/// leads.
const SETTLED_ROTATION: f64 = 1e-5;
/// Starts do not depend on the user's seed, so that it cannot decide between structures.
pub(super) const START_SEED: u64 = 0;
/// With zeros alone to go by a target has few optima, but with sparsity too it has many.
const SPARSE_TARGET_STARTS: usize = 8;
/// Both of an item's loadings shrink by this, so that a general trait and its own share the
/// variance.
const SHARED_WITH_GENERAL: f64 = 0.7;
/// A fixed loading sets its trait's direction, so it outranks any free one as the pivot.
const FIXED_MERIT: f64 = 100.0;
/// The standardised loading that is guessed for an item on one trait.
const TYPICAL_LOADING: f64 = 0.6;

/// Whether a trait's fixed slopes only set its unit, so that a start may find them like the others
/// and then rescale.
fn sets_unit(problem: &Problem, k: usize) -> bool {
    problem.table.estimates_variance(k) && problem.settings.fixed_items.is_none()
}

/// Makes starts for one problem.
pub struct Starter<'a> {
    pub(super) problem: &'a Problem<'a>,
    /// The problem's pattern with its fixed loadings standardised, and the rows of that for the
    /// items that the correlations are of.
    whole_pattern: Pattern,
    pub(super) pattern: Pattern,
    pub(super) correlated: bool,
    /// The items' own, or those of the pilot if there is one.
    pub(super) correlations: Cow<'a, Correlations>,
    dense: Dense,
    /// A dense fit of the answers themselves, where their correlations mislead.
    pilot: Option<Parameters>,
}

impl<'a> Starter<'a> {
    pub fn new(problem: &'a Problem, pattern: &Pattern) -> Result<Self> {
        let standardised = problem.base.standardised_loadings();
        let entry = |item: usize, k: usize| match pattern.row(item)[k] {
            Entry::Fixed(value) if value != 0.0 && sets_unit(problem, k) => Entry::Free,
            Entry::Fixed(_) => Entry::Fixed(standardised[(item, k)]),
            entry => entry,
        };
        let (traits, rows) = (pattern.n_traits(), problem.correlated_items());
        let mut correlations = Cow::Borrowed(&*problem.correlations);
        let mut dense = PrincipalAxes::new(&correlations, traits).fit(traits);
        // A start or fixed items give the traits their directions.
        let is_unguided =
            problem.settings.start.is_none() && problem.settings.fixed_items.is_none();
        let pilot = (problem.is_routed && is_unguided)
            .then(|| routed::pilot(problem, &dense))
            .transpose()?;
        if let Some(pilot) = &pilot {
            dense.loadings = pilot.standardised_loadings().select_rows(&rows);
            correlations = Cow::Owned(correlations.implied_by(&dense.loadings));
        }
        Ok(Self {
            problem,
            whole_pattern: Pattern::build(pattern.n_items(), traits, entry),
            pattern: Pattern::build(rows.len(), traits, |row, k| entry(rows[row], k)),
            correlated: problem.table.traits != Traits::Independent,
            correlations,
            dense,
            pilot,
        })
    }

    /// The model error of the dense model: its chi-square over its degrees of freedom, or else 1.
    pub fn misfit(&self) -> f64 {
        let problem = self.problem;
        let measure = || {
            let misfit = Noise::new(&problem.correlations, problem.correlated_responses())
                .misfit(&self.dense);
            misfit.map_or(1.0, |misfit| misfit.beyond_chance())
        };
        if problem.is_adaptive_log() {
            1.0
        } else {
            problem.settings.misfit.unwrap_or_else(measure)
        }
    }

    /// The user's start, if there is one, with the fixed parameters put in place.
    pub fn given(&self) -> Result<Option<Parameters>> {
        let (problem, table) = (self.problem, &self.problem.table);
        let Some(given) = &problem.settings.start else {
            return Ok(None);
        };
        let mut given = given.select_items(problem.base.items().iter().map(|item| item.name()))?;
        match table.traits {
            _ if !table.has_standard_scale() && problem.settings.fixed_items.is_none() => {}
            Traits::Independent if table.pattern.count(Entry::is_fixed) == 0 => {
                given = given.whitened()
            }
            Traits::Independent | Traits::Correlated => given.standardise(),
            Traits::Free | Traits::Known => {}
        }
        for (item, model) in problem.base.models.iter().enumerate() {
            let categories = problem.base.n_categories(item);
            check_shape(
                "intercepts of an item of the start",
                categories - 1,
                given.intercepts[item].len(),
            )?;
            if !is_same_formula(&**model, &*given.models[item], categories) {
                let (name, own, other) = (
                    given.items()[item].name(),
                    model.name(),
                    given.models[item].name(),
                );
                return Err(Error::parameters(format!(
                    "{name:?} is to be fitted as {own}, but the start has it as {other}"
                )));
            }
        }
        Ok(Some(self.constrained(&given)))
    }

    /// The estimated values of `guess`, with the others as the table has them.
    fn constrained(&self, guess: &Parameters) -> Parameters {
        let (base, table) = (&self.problem.base, &self.problem.table);
        let with = |slots: Vec<Slot>| {
            let mut start = base.clone();
            for slot in slots {
                slot.set(&mut start, slot.get(guess));
            }
            table.impose(&mut start);
            start.set_predictors(base.population.predictors.clone());
            start
        };
        let mut slots = table.slots(base);
        // Every group starts like the first, and every effect at zero.
        slots.retain(|slot| slot.item().is_some() || slot.group() == Some(0));
        let start = with(slots.clone());
        if table.floats() || start.clone().validated().is_ok() {
            return start;
        }
        // Fixed covariances or intercepts may not go with the guessed ones.
        slots.retain(|slot| matches!(slot, Slot::Loading { .. }));
        with(slots)
    }

    /// A start in which every loading that may be estimated is in use, turned towards simple
    /// structure.
    pub fn full(&self) -> Parameters {
        if self.pattern.count(|entry| entry != Entry::Free) == 0 && !self.correlated {
            return self.parameters(Sketch::independent(self.dense.loadings.clone()), 0.0);
        }
        let simplest = best_of_starts(
            &self.dense.loadings,
            &GEOMIN,
            self.correlated,
            GEOMIN_STARTS,
            START_SEED,
            ROUGH_ROTATION,
        );
        let rotated = self.suited(simplest);
        if self.pattern.count(Entry::is_fixed) == 0 {
            return self.parameters(rotated, 0.0);
        }
        let pattern = self.pattern.decided(|_, _| true);
        let terms = Terms {
            pattern: &pattern,
            correlated: self.correlated,
            price: 0.0,
        };
        let [rotated, direct] =
            [rotated, self.direct()].map(|sketch| sketch.refined(&self.correlations, terms));
        self.parameters(
            if direct.cost < rotated.cost {
                direct
            } else {
                rotated
            },
            0.0,
        )
    }

    /// The dense model rotated to be simple, from the start with this number.
    pub(super) fn rotated(&self, simplicity: &Simplicity, start: usize) -> Sketch {
        let directions = numbered_start(self.pattern.n_traits(), START_SEED, start);
        self.suited(descend(
            &self.dense.loadings,
            simplicity,
            self.correlated,
            directions,
            SETTLED_ROTATION,
        ))
    }

    /// The dense model on these axes, or on the nearest that suit what is known of the pattern.
    fn suited(&self, mut axes: Axes) -> Sketch {
        let dense = &self.dense.loadings;
        if self.pattern.count(|entry| entry != Entry::Penalised) > 0 {
            let target = Simplicity::Target(self.pattern.clone());
            let directions = axes
                .directions()
                .select_columns(&self.matching(&(dense * &axes.transform)));
            let matched = descend(dense, &target, self.correlated, directions, ROUGH_ROTATION);
            let is_sparse = self.pattern.count(|entry| entry == Entry::Penalised) > 0;
            let starts = if is_sparse { SPARSE_TARGET_STARTS } else { 1 };
            let other = best_of_starts(
                dense,
                &target,
                self.correlated,
                starts,
                START_SEED,
                ROUGH_ROTATION,
            );
            axes = if other.value < matched.value {
                other
            } else {
                matched
            };
        }
        Sketch::new(dense * &axes.transform, axes.correlation())
    }

    /// The column of `loadings` that best suits each column of the pattern.
    fn matching(&self, loadings: &DMatrix<f64>) -> Vec<usize> {
        let misfit = |k, column| {
            self.pattern
                .column(k)
                .zip(&loadings.column(column))
                .map(|(entry, &a)| entry_cost(entry, a).0)
                .sum()
        };
        assign(&DMatrix::from_fn(
            loadings.ncols(),
            loadings.ncols(),
            misfit,
        ))
    }

    pub(super) fn clustered(&self, rng: &mut Stream) -> Sketch {
        let (items, size) = (self.pattern.n_items(), self.pattern.n_traits());
        let general = self.pattern.general_traits();
        let mut loadings = clusters(&self.correlations, (size - general.len()).max(1), rng)
            .resize_horizontally(size, 0.0);
        if !general.is_empty() {
            let all = clusters(&self.correlations, 1, rng);
            loadings = DMatrix::from_fn(items, size, |item, k| {
                SHARED_WITH_GENERAL
                    * if k + general.len() < size {
                        loadings[(item, k)]
                    } else {
                        all[item]
                    }
            });
        }
        Sketch::independent(loadings.select_columns(&self.matching(&loadings)))
    }

    /// Each trait from its own items alone, signed by their correlations with one of them.
    fn direct(&self) -> Sketch {
        let correlations = &*self.correlations;
        let (items, size) = (self.pattern.n_items(), self.pattern.n_traits());
        let purity = |item: usize| {
            (self
                .pattern
                .row(item)
                .iter()
                .filter(|&&entry| entry != Entry::ZERO)
                .count() as f64)
                .recip()
        };
        let mut loadings = DMatrix::zeros(items, size);
        for k in 0..size {
            let merit = |(item, entry)| match entry {
                Entry::Fixed(value) => FIXED_MERIT * value.abs(),
                _ => purity(item) * correlations.strength(item),
            };
            let pivot = arg_max(self.pattern.column(k).enumerate().map(merit));
            let direction = if let Entry::Fixed(value) = self.pattern.row(pivot)[k] {
                value.signum()
            } else {
                1.0
            };
            for (item, entry) in self.pattern.column(k).enumerate() {
                let guess = (TYPICAL_LOADING * purity(item))
                    .copysign(direction * f64::from(correlations.row(pivot).1[item]));
                loadings[(item, k)] = if let Entry::Fixed(value) = entry {
                    value
                } else {
                    guess
                };
            }
        }
        Sketch::independent(loadings)
    }

    /// Items that the sketch lacks pay this `price` for each cross-loading.
    pub(super) fn parameters(&self, sketch: Sketch, price: f64) -> Parameters {
        let terms = Terms {
            pattern: &self.whole_pattern,
            correlated: self.correlated,
            price,
        };
        let sketch = self.problem.whole_sketch(sketch, terms);
        let base = &self.problem.base;
        let mut guess = base.clone();
        guess.covariance = sketch.correlation.clone();
        guess.load_with(&sketch.loadings);
        if let Some(pilot) = &self.pilot {
            guess.intercepts.clone_from(&pilot.intercepts);
            guess.own.clone_from(&pilot.own);
        }
        // Fixed items may have put the traits on a scale of their own.
        let sd = DVector::from_fn(base.n_traits(), |k, _| self.unit(&guess, k));
        guess.substitute(
            &-base.mean.component_div(&sd),
            &DMatrix::from_diagonal(&sd.map(f64::recip)),
        );
        guess.covariance = sketch.correlation.component_mul(&(&sd * sd.transpose()));
        self.constrained(&guess)
    }

    /// A trait's standard deviation, which is negative if the standard `guess` has it reversed.
    fn unit(&self, guess: &Parameters, k: usize) -> f64 {
        /// A start much narrower than this would leave the other slopes huge.
        const NARROWEST: f64 = 0.2;
        let fixed = self.problem.base.loadings.column(k);
        if !sets_unit(self.problem, k) || fixed.amax() == 0.0 {
            return self.problem.base.covariance[(k, k)].sqrt();
        }
        let unit = guess.loadings.column(k).dot(&fixed) / fixed.norm_squared();
        unit.abs().max(NARROWEST / fixed.amax()).copysign(unit)
    }
}
