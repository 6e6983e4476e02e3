//! One item's regression on known traits.

use std::sync::Arc;

use nalgebra::DMatrix;

use crate::data::Item;
use crate::error::{check_count, check_shape, check_strength};
use crate::kernel::small::Factor;
use crate::models::{Entry, ItemModel, check_categories, check_trait_values, start_constants};
use crate::optimizers::{Design, Evaluation, Optimizer, Restraints, Rules, Shrinkage};
use crate::penalties::Penalty;
use crate::selection::Evidence;
use crate::{Error, Responses, Result, limits};

/// A step worth less log-likelihood than this leaves the estimates within about 1e-6.
const TOLERANCE: f64 = 3e-5;

/// One item's answers, with the trait values of those who gave them.
///
/// Each fit takes Newton steps, halved until the intercepts stay ordered and the loss falls. For a
/// binary item that is Fisher scoring, and for a graded one it has the same optimum.
///
/// ```
/// use sparse_mirt::{models::M2pl, optimizers::CoordinateDescent, penalties::L1};
/// use sparse_mirt::{replenishment::Regression, simulate::Design};
///
/// let data = Design::prenet(800).simulate(1)?;
/// let regression = Regression::new(M2pl, &data.traits, &data.responses, 4)?;
/// let top = regression.max_strength(&L1);
/// let path = regression.path(&L1, &CoordinateDescent::default(), &[top, top / 2.0])?;
/// assert_eq!(path[0].pattern(), [false, false, false]);
/// assert_eq!(path[1].pattern(), [true, false, false]);
/// assert!(regression.fit(&path[1].pattern())?.loadings[0] > path[1].loadings[0]);
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Regression {
    model: Arc<dyn ItemModel>,
    design: Design,
    traits: usize,
    /// The priors of the model's own parameters.
    restraints: Restraints,
    /// The item, with only the codes that its respondents chose.
    pub(super) item: Item,
    /// The weight of the answers in each category.
    pub(super) counts: Vec<f64>,
    /// At the fit with no loadings.
    null: Evaluation,
}

/// The estimates for one item.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegressionFit {
    /// The slope on each trait.
    pub loadings: Vec<f64>,
    /// The intercepts.
    pub intercepts: Vec<f64>,
    /// The values of the model's [own parameters](ItemModel::own_parameters).
    pub own_parameters: Vec<f64>,
    /// The log-likelihood given the traits, or in a marginal calibration given the answers to the
    /// bank.
    pub log_likelihood: f64,
    /// `false` if the traits separate the answers, so that the slopes have no finite estimate.
    pub converged: bool,
}

impl RegressionFit {
    /// Which loadings are not zero.
    pub fn pattern(&self) -> Vec<bool> {
        self.loadings.iter().map(|&a| a != 0.0).collect()
    }

    /// The intercepts, and then the own parameters.
    pub(super) fn constants(&self) -> Vec<f64> {
        [&self.intercepts[..], &self.own_parameters].concat()
    }
}

/// The trait values row by row.
pub(super) fn checked_rows(traits: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    check_count("traits", traits.ncols(), limits::TRAITS)?;
    check_trait_values(traits.as_slice())?;
    Ok(traits.transpose())
}

impl Regression {
    /// For the item with this index. `traits` has a row for each row of `responses`.
    ///
    /// # Errors
    ///
    /// If the trait values do not suit the persons, or the item is absent, constant or unfit for
    /// the model.
    pub fn new(
        model: impl ItemModel + 'static,
        traits: &DMatrix<f64>,
        responses: &Responses,
        item: usize,
    ) -> Result<Self> {
        check_shape(
            "rows of trait values, one for each person",
            responses.n_persons(),
            traits.nrows(),
        )?;
        let name = responses.catalogue.get(item)?.name();
        if let Some(code) = responses.suspect_codes(model.is_ordered())[item] {
            return Err(Error::StrayCode {
                item: name.to_owned(),
                code,
            });
        }
        Self::assemble(
            Arc::new(model),
            &checked_rows(traits)?,
            responses,
            item,
            &responses.persons_by_cell()[responses.catalogue.cells(item)],
        )
    }

    pub(super) fn assemble(
        model: Arc<dyn ItemModel>,
        rows: &DMatrix<f64>,
        responses: &Responses,
        item: usize,
        persons: &[Vec<u32>],
    ) -> Result<Self> {
        let Item {
            name, codes, scale, ..
        } = &responses.items()[item];
        let (codes, persons): (Vec<i32>, Vec<Vec<u32>>) = codes
            .iter()
            .copied()
            .zip(persons.iter().cloned())
            .filter(|(_, persons)| !persons.is_empty())
            .unzip();
        let item = Item {
            scale: scale.clone(),
            ..Item::new(name.clone(), codes)
        };
        if persons.len() < 2 {
            return Err(Error::ConstantItems {
                items: vec![item.name],
            });
        }
        check_categories(&*model, &item)?;
        let counts: Vec<f64> = persons
            .iter()
            .map(|persons| {
                persons
                    .iter()
                    .map(|&person| responses.effective_weights()[person as usize])
                    .sum()
            })
            .collect();
        let mut design = Design::new(
            rows.nrows(),
            (0..rows.nrows()).collect(),
            &persons,
            responses.effective_weights(),
        );
        design.gather(rows.as_slice());
        let shares: Vec<f64> = counts
            .iter()
            .map(|count| count / counts.iter().sum::<f64>())
            .collect();
        let traits = rows.nrows();
        let null = design.evaluate(
            &*model,
            [vec![0.0; traits], start_constants(&*model, &shares)].concat(),
        );
        let restraints = Restraints::of_model(&*model, counts.len(), traits + counts.len() - 1);
        Ok(Self {
            model,
            design,
            traits,
            restraints,
            item,
            counts,
            null,
        })
    }

    /// The number of traits.
    pub fn n_traits(&self) -> usize {
        self.traits
    }

    /// The total weight of the item's respondents.
    pub fn n_persons(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// Maximum likelihood with these loadings free, and the others zero.
    ///
    /// # Errors
    ///
    /// Unless the pattern has one entry for each trait.
    pub fn fit(&self, pattern: &[bool]) -> Result<RegressionFit> {
        check_shape("entries of the pattern", self.n_traits(), pattern.len())?;
        let loading = self.model.fixed_slope().map_or(Entry::Free, Entry::Fixed);
        let entries: Vec<Entry> = pattern
            .iter()
            .map(|&used| if used { loading } else { Entry::free_if(false) })
            .collect();
        if self.model.fixed_slope().is_none() {
            return Ok(self.solve(&entries, None, &mut self.null.clone()));
        }
        // Fixed slopes may fit worse than none, so the steps must begin with them in place.
        let mut start = self.null.local.at.clone();
        for (value, entry) in start.iter_mut().zip(&entries) {
            if let Entry::Fixed(slope) = entry {
                *value = *slope;
            }
        }
        Ok(self.solve(
            &entries,
            None,
            &mut self.design.evaluate(&*self.model, start),
        ))
    }

    /// The least strength at which the penalty gives its sparsest fit. For L1 that is the largest
    /// absolute gradient of the mean log-likelihood with no loadings.
    pub fn max_strength(&self, penalty: &dyn Penalty) -> f64 {
        let quadratic = self
            .null
            .local
            .restrained(&self.restraints)
            .profile(&vec![Entry::Penalised; self.n_traits()], 0.0)
            .quadratic();
        quadratic
            .sparse_end(self.adapted(penalty).as_deref().unwrap_or(penalty))
            .1
            / self.n_persons()
    }

    /// Minimises the mean negative log-likelihood plus strength times the penalty, at each strength
    /// in turn and from the last solution.
    ///
    /// # Errors
    ///
    /// If a strength is negative or not finite.
    pub fn path(
        &self,
        penalty: &dyn Penalty,
        optimizer: &dyn Optimizer,
        strengths: &[f64],
    ) -> Result<Vec<RegressionFit>> {
        let (entries, adapted, mut state) = (
            vec![Entry::Penalised; self.n_traits()],
            self.adapted(penalty),
            self.null.clone(),
        );
        let solve = |&strength: &f64| {
            check_strength(strength)?;
            let shrinkage = Shrinkage::new(
                adapted.as_deref().unwrap_or(penalty),
                optimizer,
                strength,
                self.n_persons(),
            );
            Ok(self.solve(&entries, Some(shrinkage), &mut state))
        };
        strengths.iter().map(solve).collect()
    }

    /// The standard errors of a fit's loadings, and of its intercepts followed by any own
    /// parameters.
    ///
    /// They take the pattern and the trait values as given. They are `None` if the traits in the
    /// pattern are collinear. Sampling weights count by their effective size here, and only a
    /// [`Replenisher`](super::Replenisher) gives sandwich estimates.
    pub fn standard_errors(&self, fit: &RegressionFit) -> Option<(Vec<f64>, Vec<f64>)> {
        let local = self.evaluate(fit)?.local.restrained(&self.restraints);
        let (size, traits) = (local.at.len(), self.n_traits());
        let is_estimated = |place: usize| match fit.loadings.get(place) {
            Some(&loading) => loading != 0.0 && self.model.fixed_slope().is_none(),
            // With no loading, a nominal item's scores play no part.
            None => {
                place < traits + fit.intercepts.len()
                    || local.curvature[place * size + place] != 0.0
            }
        };
        let used: Vec<usize> = (0..size).filter(|&place| is_estimated(place)).collect();
        let mut factor = Factor::new(used.len());
        factor
            .set(
                &used
                    .iter()
                    .flat_map(|k| used.iter().map(|l| local.curvature[*k * size + l]))
                    .collect::<Vec<_>>(),
            )
            .ok()?;
        let mut errors = vec![0.0; size];
        used.iter()
            .zip(factor.inverse().iter().step_by(used.len() + 1))
            .for_each(|(&k, variance)| errors[k] = variance.sqrt());
        let intercepts = errors.split_off(traits);
        Some((errors, intercepts))
    }

    /// What a criterion needs to score a fit of this item, or `None` for a fit of another shape.
    pub fn evidence(&self, fit: &RegressionFit) -> Option<Evidence> {
        Some(self.evidence_with(fit, &self.evaluate(fit)?.parts))
    }

    /// The same, given each category's part of the log-likelihood.
    pub(super) fn evidence_with(&self, fit: &RegressionFit, parts: &[f64]) -> Evidence {
        let n_selected = fit.loadings.iter().filter(|&&a| a != 0.0).count();
        let n_slopes = if self.model.fixed_slope().is_some() {
            0
        } else {
            n_selected
        };
        let mut evidence = Evidence::new(
            fit.log_likelihood,
            n_slopes + fit.constants().len(),
            self.n_persons(),
        );
        let shares = self.counts.iter().map(|count| count / self.n_persons());
        evidence.categories = shares.zip(parts.iter().copied()).collect();
        evidence.n_candidates = self.n_traits();
        evidence.n_selected = n_selected;
        evidence
    }

    fn evaluate(&self, fit: &RegressionFit) -> Option<Evaluation> {
        let at = [fit.loadings.clone(), fit.constants()].concat();
        let fits = (fit.loadings.len(), at.len()) == (self.n_traits(), self.null.local.at.len());
        fits.then(|| self.design.evaluate(&*self.model, at))
    }

    fn adapted(&self, penalty: &dyn Penalty) -> Option<Box<dyn Penalty>> {
        // Most penalties ignore the pilot, and a trial with zeros spares them its fit.
        penalty.adapted(&vec![0.0; self.n_traits()])?;
        penalty.adapted(&self.fit(&vec![true; self.n_traits()]).ok()?.loadings)
    }

    fn solve(
        &self,
        entries: &[Entry],
        shrinkage: Option<Shrinkage>,
        state: &mut Evaluation,
    ) -> RegressionFit {
        let rules = Rules {
            shrinkage,
            restraints: &self.restraints,
            ..Rules::new(entries)
        };
        let (mut loadings, converged) = self.design.solve(&*self.model, rules, state, TOLERANCE);
        let log_likelihood = state.log_likelihood(&loadings);
        let mut intercepts = loadings.split_off(self.n_traits());
        let own_parameters = intercepts.split_off(self.counts.len() - 1);
        RegressionFit {
            loadings,
            intercepts,
            own_parameters,
            log_likelihood,
            converged,
        }
    }
}
