//! The steps from a batch of answers to each new item's result.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::keying::Keying;
use super::marginal::{Likelihood, Persons, Trial};
use super::{
    Candidate, ItemStatus, NewItem, Regression, RegressionFit, Replenisher, Search, candidates,
    regression,
};
use crate::error::{check_limit, check_shape};
use crate::kernel::small::largest;
use crate::{Error, Responses, Result};

/// With fewer answers than this outside its commonest category, an item's slopes are noise.
const FEWEST_ANSWERS: f64 = 5.0;
const MOST_EXHAUSTIVE_TRAITS: usize = 16;
/// The regression on scores ranks patterns nearly as the marginal likelihood does. So only the best
/// two are fitted again, and up to this many in all if they are this close to the best.
const MOST_REFITS: usize = 5;
const CLOSE: f64 = 6.0;

/// An item, with its regression and its best patterns if it could be fitted.
pub(super) struct Examined {
    found: NewItem,
    regression: Option<Regression>,
    /// From the best down.
    candidates: Vec<Candidate>,
}

impl Replenisher {
    /// Regresses each item on the persons' trait values.
    pub(super) fn regress(
        &self,
        traits: &DMatrix<f64>,
        responses: &Responses,
    ) -> Result<Vec<Examined>> {
        check_shape(
            "rows of trait values, one for each person",
            responses.n_persons(),
            traits.nrows(),
        )?;
        let rows = regression::checked_rows(traits)?;
        if self.search == Search::Exhaustive {
            check_limit(
                "traits for an exhaustive search",
                traits.ncols(),
                MOST_EXHAUSTIVE_TRAITS,
            )?;
        }
        let persons = responses.persons_by_cell();
        let suspects = responses.suspect_codes(self.model.is_ordered());
        let finished = self.monitor.counter("new items", responses.n_items());
        let examine = |item: usize| {
            let persons = &persons[responses.catalogue.cells(item)];
            let (status, regression) = match (
                suspects[item],
                Regression::assemble(self.model.clone(), &rows, responses, item, persons),
            ) {
                (Some(code), _) => (ItemStatus::StrayCode(code), None),
                (_, Err(Error::TooManyCategories { .. })) => (ItemStatus::TooManyCategories, None),
                (_, Err(Error::ConstantItems { .. })) => (ItemStatus::Constant, None),
                (_, regression) => (ItemStatus::Calibrated, Some(regression?)),
            };
            let candidates = regression
                .as_ref()
                .map(|regression| self.shortlist(regression))
                .transpose()?;
            let weights = persons
                .iter()
                .flatten()
                .map(|&person| responses.effective_weights()[person as usize]);
            let name = responses.items()[item].name().to_owned();
            let found = NewItem {
                name,
                respondents: weights.sum(),
                status,
                best: None,
                runner_up: None,
            };
            finished(1).map(|()| Examined {
                found,
                regression,
                candidates: candidates.unwrap_or_default(),
            })
        };
        (0..responses.n_items())
            .into_par_iter()
            .map(examine)
            .collect()
    }

    fn shortlist(&self, regression: &Regression) -> Result<Vec<Candidate>> {
        let ranked = candidates::ranked(self, regression)?;
        let close = ranked
            .iter()
            .take(MOST_REFITS)
            .filter(|(criterion, _)| *criterion < ranked[0].0 + CLOSE)
            .count();
        let candidate = |(criterion, fit): (f64, RegressionFit)| {
            let errors = regression.standard_errors(&fit).filter(|_| fit.converged);
            Candidate::new(regression, fit, criterion, errors)
        };
        Ok(ranked
            .into_iter()
            .take(close.max(2))
            .map(candidate)
            .collect())
    }

    /// Fits each item's best patterns again, by their likelihood given what is known of the
    /// `persons`.
    pub(super) fn refit(
        &self,
        items: &mut [Examined],
        responses: &Responses,
        persons: Persons,
    ) -> Result<()> {
        let mut trials = Vec::new();
        for (index, item) in items.iter_mut().enumerate() {
            // Where the scores separate the answers, the traits do too.
            let refitted = item
                .candidates
                .extract_if(.., |candidate| candidate.fit.converged);
            trials.extend(
                refitted
                    .map(|start| Trial::new(&*self.model, index, start.item.codes(), &start.fit)),
            );
        }
        Likelihood {
            model: &*self.model,
            responses,
            persons,
        }
        .maximise(&mut trials, &self.monitor)?;
        for trial in &trials {
            let item = &mut items[trial.item];
            let Some((regression, (fit, parts))) = item.regression.as_ref().zip(trial.fit()) else {
                continue;
            };
            if self.allows(&fit) {
                let criterion = self
                    .criterion
                    .score(&regression.evidence_with(&fit, parts))?;
                let errors = trial.standard_errors(responses.has_sampling_weights());
                item.candidates
                    .push(Candidate::new(regression, fit, criterion, errors));
            }
        }
        for item in items {
            item.candidates
                .sort_by(|a, b| a.criterion.total_cmp(&b.criterion));
        }
        Ok(())
    }

    pub(super) fn allows(&self, fit: &RegressionFit) -> bool {
        !self.non_negative || fit.loadings.iter().all(|&loading| loading >= 0.0)
    }

    pub(super) fn conclude(&self, item: Examined, keying: &Keying) -> NewItem {
        let Some(regression) = item.regression else {
            return item.found;
        };
        let mut candidates = item.candidates.into_iter();
        let best = candidates.next();
        let uncommon = regression.n_persons() - largest(regression.counts.iter().copied());
        let status = match &best {
            _ if uncommon < FEWEST_ANSWERS => ItemStatus::TooFewAnswers,
            Some(best) if best.loading_errors.is_none() => ItemStatus::Separated,
            Some(best) if !self.allow_reversed && keying.opposes(&best.fit.loadings) => {
                ItemStatus::Reversed
            }
            Some(best) if best.fit.pattern().contains(&true) => ItemStatus::Calibrated,
            _ => ItemStatus::NoTrait,
        };
        NewItem {
            status,
            best,
            runner_up: candidates.next(),
            ..item.found
        }
    }
}

impl Examined {
    pub fn best_loadings(&self) -> Option<&[f64]> {
        Some(&self.candidates.first()?.fit.loadings)
    }
}

impl Candidate {
    fn new(
        regression: &Regression,
        fit: RegressionFit,
        criterion: f64,
        errors: Option<(Vec<f64>, Vec<f64>)>,
    ) -> Self {
        let (loading_errors, mut intercept_errors) = errors.unzip();
        let own_errors = intercept_errors
            .as_mut()
            .map(|errors| errors.split_off(fit.intercepts.len()));
        Self {
            item: regression.item.clone(),
            fit,
            criterion,
            loading_errors,
            intercept_errors,
            own_errors,
        }
    }
}
