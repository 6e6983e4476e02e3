//! One person's test in progress.

use nalgebra::DMatrix;

use super::{AdaptiveTest, Situation, StopReason, exposure, quotas};
use crate::kernel::small::Factor;
use crate::kernel::{first_largest, mix};
use crate::models::add_response;
use crate::samplers::Centring;
use crate::scoring::{Score, ScoreStatus, posterior_mode};
use crate::{Error, Result};

/// What a test wants next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// An answer to the item with this index.
    Ask(usize),
    /// Nothing: it has ended.
    Stop(StopReason),
}

/// One person's test in progress. Its [record](Self::record) is all that a service needs to store.
#[derive(Clone, Debug)]
pub struct Session {
    pub(super) test: AdaptiveTest,
    pub(super) seed: u64,
    history: Vec<(usize, Option<i32>)>,
    /// The bank items that were answered, and the cells of those answers.
    answered: Vec<usize>,
    cells: Vec<u32>,
    centring: Centring<f64>,
    score: Score,
    step: Step,
    ineligible: Vec<usize>,
    /// The new items still to come, each with the number of answers that it waits for, the next
    /// last.
    seeded: Vec<(usize, usize)>,
}

/// The new items of one test, each with the number of answers that it waits for, the next last.
///
/// An item's luck comes from the seed and its name alone, so it is the same in any later release.
fn seeded_items(test: &AdaptiveTest, seed: u64) -> Vec<(usize, usize)> {
    let (rules, items) = (&test.0, test.bank().n_items());
    if rules.new_per_test == 0 {
        return Vec::new();
    }
    let luck = |name: &String| {
        name.bytes()
            .fold(mix(seed, 0), |luck, byte| mix(luck, u64::from(byte)))
    };
    let mut drawn: Vec<(u64, usize)> = rules.new_items.iter().map(luck).zip(items..).collect();
    drawn.select_nth_unstable(rules.new_per_test - 1);
    let places = rules.stopping.max_length().clamp(1, items) as u64;
    let placed = drawn[..rules.new_per_test]
        .iter()
        .map(|&(luck, item)| ((mix(luck, 0) % places) as usize, item));
    let mut seeded: Vec<_> = placed.collect();
    seeded.sort_unstable_by(|a, b| b.cmp(a));
    seeded
}

impl Session {
    pub(super) fn new(test: AdaptiveTest, seed: u64) -> Self {
        let (rules, bank) = (&test.0, test.bank());
        let mut centring = Centring::new(bank.n_traits());
        centring.start_at_prior(&rules.bank.model);
        let seeded = seeded_items(&test, seed);
        Self {
            score: Score::new(&centring.mean, &centring.covariance, ScoreStatus::NoAnswers),
            ineligible: exposure::ineligible(&rules.eligibility, mix(seed, 1)),
            step: Step::Stop(StopReason::Length),
            history: Vec::new(),
            answered: Vec::new(),
            cells: Vec::new(),
            test,
            seed,
            centring,
            seeded,
        }
    }

    pub(super) fn planned(mut self) -> Self {
        self.step = self.plan();
        self
    }

    /// With this item being asked, unless it was offered before.
    pub(super) fn asking(mut self, item: usize) -> Self {
        self.step = if self.was_offered(item) {
            self.plan()
        } else {
            Step::Ask(item)
        };
        self
    }

    fn was_offered(&self, item: usize) -> bool {
        self.history.iter().any(|&(offered, _)| offered == item)
    }

    /// The item to ask, or why the test has ended. It changes only with an answer or a skip.
    pub fn step(&self) -> Step {
        self.step
    }

    /// Gives the answer to the item that is being asked, as one of its codes.
    ///
    /// A code of its scale that its calibration lacked counts as the nearest category, which the
    /// score's status then says. A refused answer changes nothing, so one that is sent twice does
    /// no harm.
    ///
    /// # Errors
    ///
    /// If this is not the item being asked, or the code is off its scale.
    pub fn answer(&mut self, item: usize, code: i32) -> Result<()> {
        self.respond(item, Some(code))
    }

    /// Passes over the item that is being asked. It is not offered again.
    ///
    /// # Errors
    ///
    /// If this is not the item being asked.
    pub fn skip(&mut self, item: usize) -> Result<()> {
        self.respond(item, None)
    }

    /// The MAP estimate so far, with its covariance from the observed information.
    pub fn score(&self) -> &Score {
        &self.score
    }

    /// Every item that was offered, with its code or `None` if it was skipped.
    pub fn history(&self) -> &[(usize, Option<i32>)] {
        &self.history
    }

    /// The number of bank items that have been answered.
    pub fn length(&self) -> usize {
        self.answered.len()
    }

    fn refusal(&self, item: usize, reason: &'static str) -> Error {
        Error::UnexpectedAnswer {
            item: self
                .test
                .item_name(item)
                .map_or_else(|| format!("index {item}"), str::to_owned),
            reason,
        }
    }

    fn respond(&mut self, item: usize, code: Option<i32>) -> Result<()> {
        match self.step {
            Step::Stop(_) => return Err(self.refusal(item, "the test has ended")),
            Step::Ask(asked) if asked != item => {
                return Err(self.refusal(item, "another item is being asked"));
            }
            Step::Ask(_) => self.add(item, code)?,
        }
        self.step = self.plan();
        Ok(())
    }

    pub(super) fn add(&mut self, item: usize, code: Option<i32>) -> Result<()> {
        if self.test.item_name(item).is_none() {
            return Err(self.refusal(item, "the test has no such item"));
        }
        if self.was_offered(item) {
            return Err(self.refusal(item, "it was offered before"));
        }
        let (model, bank) = (&self.test.0.bank.model, self.test.bank());
        if let Some(code) = code.filter(|_| item < bank.n_items()) {
            let answer = bank.catalogue.cell(item, code)?;
            self.cells.push(answer.cell);
            self.answered.push(item);
            posterior_mode(model, &self.cells, &mut self.centring);
            self.score.estimate.copy_from_slice(&self.centring.mean);
            self.score
                .covariance
                .copy_from_slice(&self.centring.covariance);
            let has_nearest =
                answer.is_nearest || self.score.status == ScoreStatus::NearestCategory;
            self.score.status = if has_nearest {
                ScoreStatus::NearestCategory
            } else {
                ScoreStatus::Estimated
            };
        }
        if item >= bank.n_items() && !self.seeded.is_empty() {
            // One that a stored test gave under another plan takes the place of the next.
            let planned = self.seeded.iter().position(|&(_, new)| new == item);
            self.seeded.remove(planned.unwrap_or(self.seeded.len() - 1));
        }
        self.history.push((item, code));
        Ok(())
    }

    fn plan(&self) -> Step {
        let step = match self.seeded.last() {
            Some(&(after, new)) if after <= self.length() => return Step::Ask(new),
            _ => self.choose(),
        };
        // A test that ends early still gives its new items.
        self.seeded
            .last()
            .filter(|_| matches!(step, Step::Stop(_)))
            .map_or(step, |&(_, new)| Step::Ask(new))
    }

    /// The next bank item, or why there is none.
    pub(super) fn choose(&self) -> Step {
        let (rules, items) = (&self.test.0, self.test.bank().n_items());
        let offered = self
            .history
            .iter()
            .map(|&(item, _)| item)
            .filter(|&item| item < items);
        let early = rules.stopping.stop_early(self.length(), &self.score);
        let left = rules.stopping.max_length().saturating_sub(self.length());
        let owed: usize = rules
            .quotas
            .iter()
            .map(|quota| quota.owed(&self.answered))
            .sum();
        if left == 0 || (early.is_some() && owed == 0) {
            return Step::Stop(early.unwrap_or(StopReason::Length));
        }
        if let Some(first) = rules
            .first_item
            .filter(|_| offered.clone().next().is_none())
        {
            return Step::Ask(first);
        }

        let mut merits = self.merits();
        offered
            .clone()
            .for_each(|item| merits[item] = f64::NEG_INFINITY);
        let can_pay = quotas::restrict(
            &rules.quotas,
            &self.answered,
            early.is_some() || owed >= left,
            &mut merits,
        );
        if let Some(reason) = early.filter(|_| !can_pay) {
            return Step::Stop(reason);
        }
        let held_back: Vec<f64> = self
            .ineligible
            .iter()
            .map(|&item| std::mem::replace(&mut merits[item], f64::NEG_INFINITY))
            .collect();
        let take_best = || first_largest(&merits).inspect(|&item| merits[item] = f64::NEG_INFINITY);
        let best: Vec<usize> = std::iter::from_fn(take_best)
            .take(rules.random_among)
            .collect();
        match best.len() {
            0 => first_largest(&held_back).map_or(Step::Stop(StopReason::PoolExhausted), |at| {
                Step::Ask(self.ineligible[at])
            }),
            count => Step::Ask(
                best[(mix(self.seed, 2 + offered.count() as u64) % count as u64) as usize],
            ),
        }
    }

    fn merits(&self) -> Vec<f64> {
        let (rules, estimate) = (&self.test.0, &self.score.estimate);
        let (model, size, information) = (
            &rules.bank.model,
            estimate.len(),
            rules.bank.information(estimate),
        );
        let (mut precision, mut unused, mut factor) = (
            model.spreads[0].precision.clone(),
            vec![0.0; size],
            Factor::new(size),
        );
        self.answered.iter().for_each(|&item| {
            add_response(
                model.loadings(item),
                0.0,
                information[item],
                &mut unused,
                &mut precision,
            )
        });
        factor.set_damped(&precision);
        let covariance = &DMatrix::from_vec(size, size, factor.inverse());
        let mut merits = vec![0.0; information.len()];
        rules.selection.rate(
            &Situation {
                bank: &model.parameters,
                estimate,
                covariance,
                information: &information,
                loadings: &rules.bank.loadings,
            },
            &mut merits,
        );
        merits
    }
}
