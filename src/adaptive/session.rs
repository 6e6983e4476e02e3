//! One person's test in progress.

use nalgebra::DMatrix;

use super::exposure::Pool;
use super::person::Profile;
use super::planner::{Plan, Planner};
use super::seeding::Seeded;
use super::{AdaptiveTest, Situation, StopReason, UnmetRule};
use crate::kernel::small::Factor;
use crate::kernel::{first_largest, mix};
use crate::models::{Prepared, add_response};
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

/// The things that a test's seed decides, besides its new items.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lot {
    Pool,
    Pace,
    /// The pick among the best, after this many bank items.
    Pick(usize),
}

/// One person's test in progress. Its [record](Self::record) is all that a service needs to store.
#[derive(Clone, Debug)]
pub struct Session {
    pub(super) test: AdaptiveTest,
    pub(super) seed: u64,
    pub(super) profile: Profile,
    history: Vec<(usize, Option<i32>)>,
    /// The bank items that were scored, and the cells of those answers.
    pub(super) answered: Vec<usize>,
    cells: Vec<u32>,
    centring: Centring<f64>,
    score: Score,
    step: Step,
    pub(super) pool: Option<Pool>,
    plan: Plan,
    seeded: Seeded,
}

impl Session {
    /// It is stopped until it is [`planned`](Self::planned).
    pub(super) fn new(test: AdaptiveTest, seed: u64, profile: Profile) -> Self {
        let rules = &test.0;
        let mut centring = Centring::new(test.bank().n_traits());
        centring.start_at_prior(profile.model.as_deref().unwrap_or(&rules.bank.model));
        let pools = rules.pools.as_ref().zip(rules.constraints.as_ref());
        let pool = pools.map(|(pools, constraints)| pools.draw(constraints, Lot::Pool.seed(seed)));
        let form = pool.as_ref().map(|pool| &pool.form);
        let guess = form.or(profile.some_test.as_ref());
        Self {
            score: Score::new(&centring.mean, &centring.covariance, ScoreStatus::NoAnswers),
            plan: Plan::guess(guess.unwrap_or(&rules.some_test)),
            seeded: Seeded::new(rules, seed, &profile.left_out),
            step: Step::Stop(StopReason::Length),
            history: Vec::new(),
            answered: Vec::new(),
            cells: Vec::new(),
            test,
            seed,
            profile,
            centring,
            pool,
        }
    }

    pub(super) fn planned(mut self) -> Self {
        self.step = self.next_step();
        self
    }

    /// With this item being asked, unless it was offered before.
    pub(super) fn asking(mut self, item: usize) -> Self {
        if self.was_offered(item) {
            return self.planned();
        }
        self.step = Step::Ask(item);
        self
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
    /// Skips of bank items [are limited](super::TestBuilder::max_skips), and
    /// [may be scored](super::SkipScoring).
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

    /// The number of bank items that have been answered, or skipped and scored.
    pub fn length(&self) -> usize {
        self.answered.len()
    }

    /// The rules of the blueprint that the test has not met so far.
    ///
    /// Once it has ended there are none, unless skips cut it short or used up an area's items, or
    /// the rules or the bank changed on the way.
    pub fn unmet_rules(&self) -> Vec<UnmetRule> {
        let blueprint = &self.test.0.options.blueprint;
        if blueprint.is_empty() {
            return Vec::new();
        }
        let shown: Vec<usize> = self.offered().map(|(item, _)| item).collect();
        blueprint.unmet(self.test.bank(), &self.answered, &shown)
    }

    /// The history without the new items.
    pub(super) fn offered(&self) -> impl DoubleEndedIterator<Item = (usize, Option<i32>)> {
        let n_items = self.test.bank().n_items();
        let history = self.history.iter().copied();
        history.filter(move |&(item, _)| item < n_items)
    }

    fn was_offered(&self, item: usize) -> bool {
        self.history.iter().any(|&(offered, _)| offered == item)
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
            Step::Ask(_) => {}
        }
        let rules = &self.test.0;
        if let Some((new, code)) = item.checked_sub(self.test.bank().n_items()).zip(code) {
            let new_items = &rules.options.new_items;
            new_items.check_code(new, code, &rules.bank.codes)?;
        }
        self.add(item, code)?;
        self.step = self.next_step();
        Ok(())
    }

    /// Puts an answer or a skip in the history, and leaves the step as it is.
    pub(super) fn add(&mut self, item: usize, code: Option<i32>) -> Result<()> {
        if self.test.item_name(item).is_none() {
            return Err(self.refusal(item, "the test has no such item"));
        }
        if self.was_offered(item) {
            return Err(self.refusal(item, "it was offered before"));
        }
        if let Some(known) = self.test.bank().items().get(item) {
            let is_scored = self.test.0.options.is_scored(code);
            if is_scored {
                self.rescore(item, code.unwrap_or(known.codes()[0]))?;
            }
            self.plan.advance(item, is_scored);
        } else {
            self.seeded.give(item);
        }
        self.history.push((item, code));
        Ok(())
    }

    fn rescore(&mut self, item: usize, code: i32) -> Result<()> {
        let answer = self.test.bank().catalogue.cell(item, code)?;
        self.cells.push(answer.cell);
        self.answered.push(item);
        let model = self.profile.model.as_deref();
        let model = model.unwrap_or(&self.test.0.bank.model);
        posterior_mode(model, &self.cells, &mut self.centring);
        let score = &mut self.score;
        score.estimate.copy_from_slice(&self.centring.mean);
        score.covariance.copy_from_slice(&self.centring.covariance);
        if answer.is_nearest {
            score.status = ScoreStatus::NearestCategory;
        } else if score.status == ScoreStatus::NoAnswers {
            score.status = ScoreStatus::Estimated;
        }
        Ok(())
    }

    fn next_step(&mut self) -> Step {
        if self.has_skipped_too_many() {
            return Step::Stop(StopReason::SkipLimit);
        }
        let step = self.choose();
        let new_item = match step {
            // A test that ends early still gives its new items.
            Step::Stop(_) => self.seeded.due(usize::MAX),
            Step::Ask(item) => {
                let due = self.seeded.due(self.length());
                due.filter(|_| !self.continues_passage(item))
            }
        };
        new_item.map_or(step, Step::Ask)
    }

    /// Only a skip ends a test, so one that was stored under a higher limit can go on.
    fn has_skipped_too_many(&self) -> bool {
        let is_skip = |(_, code): &(usize, Option<i32>)| code.is_none();
        self.offered().next_back().as_ref().is_some_and(is_skip)
            && self.offered().filter(is_skip).count() > self.test.0.options.allowed_skips()
    }

    fn continues_passage(&self, item: usize) -> bool {
        let passage = |item: usize| self.test.0.constraints.as_ref()?.roles[item].passage;
        let last = self.offered().next_back();
        passage(item).is_some() && passage(item) == last.and_then(|(last, _)| passage(last))
    }

    /// The next bank item, or why there is none.
    pub(super) fn choose(&mut self) -> Step {
        let (stopping, length) = (&self.test.0.options.stopping.rule, self.length());
        let early = stopping.stop_early(length, &self.score);
        let early = early.filter(|_| length >= stopping.min_length());
        if length >= stopping.max_length() {
            return Step::Stop(early.unwrap_or(StopReason::Length));
        }
        let Some(constraints) = &self.test.0.constraints else {
            return early.map_or_else(|| self.choose_freely(), Step::Stop);
        };
        let mut plan = std::mem::take(&mut self.plan);
        let step = Planner::new(self, constraints, &mut plan).choose(early);
        self.plan = plan;
        step
    }

    /// With no blueprint and no maximum exposure.
    fn choose_freely(&self) -> Step {
        let left_out = self.profile.left_out_of_bank(self.test.bank().n_items());
        if let Some(first) = self.first_item().filter(|item| !left_out.contains(item)) {
            return Step::Ask(first);
        }
        let mut merits = self.merits();
        let offered = self.offered().map(|(item, _)| item);
        for item in offered.chain(left_out.iter().copied()) {
            merits[item] = f64::NEG_INFINITY;
        }
        let take_best = || first_largest(&merits).inspect(|&item| merits[item] = f64::NEG_INFINITY);
        let best: Vec<usize> = std::iter::from_fn(take_best)
            .take(self.test.0.options.random_among)
            .collect();
        match best.len() {
            0 => Step::Stop(StopReason::PoolExhausted),
            count => Step::Ask(best[self.pick_among(count)]),
        }
    }

    /// The item to begin with, if there is one and the test has not begun.
    pub(super) fn first_item(&self) -> Option<usize> {
        let first = self.test.0.options.first_item;
        first.filter(|_| self.offered().next().is_none())
    }

    /// This step's pick from `0..count`.
    pub(super) fn pick_among(&self, count: usize) -> usize {
        if count == 1 {
            return 0;
        }
        (Lot::Pick(self.offered().count()).seed(self.seed) % count as u64) as usize
    }

    /// The items outside the test's pool, in the order in which it may get them.
    pub(super) fn reserves(&self) -> Vec<usize> {
        match (&self.test.0.pools, &self.pool) {
            (Some(pools), Some(pool)) => pools.reserves(pool, Lot::Pool.seed(self.seed)),
            _ => Vec::new(),
        }
    }

    /// The selection rule's rating of every bank item.
    pub(super) fn merits(&self) -> Vec<f64> {
        let (rules, estimate) = (&self.test.0, &self.score.estimate);
        let model = self.profile.model.as_deref().unwrap_or(&rules.bank.model);
        let information = rules.bank.information(estimate);
        let situation = Situation {
            bank: &model.parameters,
            estimate,
            covariance: &self.expected_covariance(model, &information),
            information: &information,
            history: &self.history,
            loadings: &rules.bank.loadings,
        };
        let mut merits = vec![0.0; information.len()];
        rules.options.selection.rule.rate(&situation, &mut merits);
        merits
    }

    fn expected_covariance(&self, model: &Prepared, information: &[f64]) -> DMatrix<f64> {
        let size = self.score.estimate.len();
        let (mut precision, mut unused) = (model.spreads[0].precision.clone(), vec![0.0; size]);
        for &item in &self.answered {
            let loadings = model.loadings(item);
            add_response(
                loadings,
                0.0,
                information[item],
                &mut unused,
                &mut precision,
            );
        }
        let mut factor = Factor::new(size);
        factor.set_damped(&precision);
        DMatrix::from_vec(size, size, factor.inverse())
    }
}

impl Lot {
    /// Its own random number, from the test's seed.
    pub fn seed(self, seed: u64) -> u64 {
        let stream = match self {
            Self::Pool => 1,
            Self::Pick(offered) => 2 + offered as u64,
            Self::Pace => u64::MAX,
        };
        mix(seed, stream)
    }
}
