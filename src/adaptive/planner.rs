//! The choice of the next item under a blueprint or a maximum exposure.
//!
//! It is the best item, allowing for [pace](super::pacing) and [prices](super::pricing), with which
//! the test can still be completed. So it depends on the seed and the answers alone, and a restored
//! test goes on as it would have.

use super::blueprint::{Bounds, Completion, Constraints, Draft, ItemSet};
use super::pacing::Pace;
use super::session::Lot;
use super::{Session, Step, StopReason, pricing};

/// Items that would complete a test. They spare most searches, and guide the others.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    items: Vec<usize>,
    /// Whether they are known to meet every rule, from the test's own pool.
    is_sound: bool,
}

impl Plan {
    pub fn guess(items: &[usize]) -> Self {
        Self {
            items: items.to_vec(),
            is_sound: false,
        }
    }

    /// After this item was offered.
    pub fn advance(&mut self, item: usize, is_answered: bool) {
        let planned = self.items.len();
        self.items.retain(|&other| other != item);
        self.is_sound &= is_answered && self.items.len() < planned;
    }
}

pub(super) struct Planner<'a> {
    session: &'a Session,
    constraints: &'a Constraints,
    plan: &'a mut Plan,
    /// Whether a search has taken too long. Then only the plan's items are asked at this step.
    is_stuck: bool,
}

impl<'a> Planner<'a> {
    pub fn new(session: &'a Session, constraints: &'a Constraints, plan: &'a mut Plan) -> Self {
        Self {
            session,
            constraints,
            plan,
            is_stuck: false,
        }
    }

    /// The next item, or why there is none. The stopping rule would end the test for `early`.
    pub fn choose(mut self, early: Option<StopReason>) -> Step {
        let mut draft = self.workable_draft();
        if let Some(reason) = early.filter(|_| draft.is_complete()) {
            return Step::Stop(reason);
        }
        // It has a completion, so this only narrows it.
        draft.tighten();
        let first = self
            .session
            .first_item()
            .filter(|&i| draft.open.contains(i));
        let first = first.and_then(|item| Some((item, self.plan_with(&draft, item)?)));
        match first.or_else(|| self.best(&draft, early.is_some())) {
            Some((item, plan)) => {
                self.plan.items = plan;
                Step::Ask(item)
            }
            None => Step::Stop(early.unwrap_or(StopReason::PoolExhausted)),
        }
    }

    /// The test so far, which may use its own pool and these further items.
    fn draft(&self, reserves: &[usize]) -> Draft<'a> {
        let (session, n_items) = (self.session, self.constraints.n_items());
        let pool = session.pool.as_ref();
        let mut open = pool.map_or_else(|| ItemSet::all(n_items), |pool| pool.open.clone());
        for &item in reserves {
            open.insert(item);
        }
        open.remove(session.profile.left_out_of_bank(n_items));
        let mut draft = Draft::new(self.constraints, open);
        for (item, code) in session.offered() {
            draft.move_to(item);
            if session.test.0.options.is_scored(code) {
                draft.take(item);
            } else {
                draft.show(item);
            }
        }
        draft
    }

    /// A draft that the plan completes: with as few further items as it takes, and failing that
    /// with lower minimums.
    fn workable_draft(&mut self) -> Draft<'a> {
        let mut draft = self.draft(&[]);
        self.plan.is_sound = self.plan.is_sound || self.replan(&draft);
        if self.plan.is_sound {
            return draft;
        }
        let reserves = self.session.reserves();
        let mut opened = 0;
        while opened < reserves.len() {
            opened = (2 * opened + 1).min(reserves.len());
            draft = self.draft(&reserves[..opened]);
            if self.replan(&draft) {
                return draft;
            }
        }
        self.lower_minimums(&mut draft);
        draft
    }

    fn replan(&mut self, draft: &Draft) -> bool {
        let found = draft.complete(&self.plan.items).found();
        found.map(|items| self.plan.items = items).is_some()
    }

    /// Keeps as much of each minimum as can be met: the passage's, the quotas' and then the length.
    fn lower_minimums(&mut self, draft: &mut Draft<'a>) {
        fn minimums<'d>(draft: &'d mut Draft) -> impl Iterator<Item = &'d mut usize> {
            let (length, quotas) = draft.areas.split_at_mut(Constraints::WHOLE_TEST + 1);
            let passages = draft.passages.iter_mut().map(|(_, bounds)| bounds);
            let all = passages.chain(quotas).chain(length);
            all.map(|Bounds { least, .. }| least)
        }
        let wanted: Vec<usize> = minimums(draft).map(std::mem::take).collect();
        self.plan.items.clear();
        for (at, wanted) in wanted.into_iter().enumerate() {
            for least in (0..=wanted).rev() {
                if let Some(minimum) = minimums(draft).nth(at) {
                    *minimum = least;
                }
                if least == 0 || self.replan(draft) {
                    break;
                }
            }
        }
    }

    /// The best item that has a plan, or one of the best few, with that plan.
    fn best(&mut self, draft: &Draft, is_overtime: bool) -> Option<(usize, Vec<usize>)> {
        let (session, rules) = (self.session, &self.session.test.0);
        let mut merits = session.merits();
        let to_go = rules.usual_length.saturating_sub(session.length());
        pricing::adjust(draft, to_go.max(1), &mut merits);
        let candidates = match draft.passages.first() {
            Some(&(passage, Bounds { least: 1.., .. })) => {
                ItemSet::of(merits.len(), draft.open_in(passage))
            }
            _ => draft.open.clone(),
        };
        let pace = Pace::new(
            self.constraints,
            &session.answered,
            rules.usual_length,
            is_overtime,
            Lot::Pace.seed(session.seed),
        );
        let mut sets = pace.preferences(candidates).into_iter().rev();
        let mut best = sets.find_map(|set| {
            Some(self.best_few(draft, set, &merits)).filter(|best| !best.is_empty())
        })?;
        let (item, plan) = best.swap_remove(session.pick_among(best.len()));
        // A passage that is given whole keeps its order.
        let in_order = self.constraints.whole_passage_of(item).and_then(|passage| {
            let mut items = passage.items.iter().copied();
            items.find(|item| plan.contains(item))
        });
        Some((in_order.unwrap_or(item), plan))
    }

    fn best_few(
        &mut self,
        draft: &Draft,
        mut candidates: ItemSet,
        merits: &[f64],
    ) -> Vec<(usize, Vec<usize>)> {
        let mut best = Vec::new();
        while best.len() < self.session.test.0.options.random_among {
            let Some(item) = candidates.first_largest(merits) else {
                break;
            };
            let plan = self.plan_with(draft, item);
            match self.constraints.whole_passage_of(item) {
                Some(passage) => candidates.remove(&passage.items),
                None if plan.is_some() || self.is_stuck => candidates.remove(&[item]),
                None => self.constraints.rule_out(item, &mut candidates),
            }
            best.extend(plan.map(|plan| (item, plan)));
        }
        best
    }

    /// Items that complete the draft, of which this one comes next.
    fn plan_with(&mut self, draft: &Draft, item: usize) -> Option<Vec<usize>> {
        if let Some(plan) = self.plan_by_exchange(draft, item) {
            return Some(plan);
        }
        if self.is_stuck {
            return None;
        }
        let mut next = draft.clone();
        next.move_to(item);
        next.take(item);
        let completion = next.complete(&self.plan.items);
        self.is_stuck = completion == Completion::Unknown;
        let mut plan = completion.found()?;
        plan.push(item);
        Some(plan)
    }

    /// The plan as it is, or with this item in place of another.
    fn plan_by_exchange(&self, draft: &Draft, item: usize) -> Option<Vec<usize>> {
        let (planned, roles) = (&self.plan.items, &self.constraints.roles);
        let is_cut_short = |&(passage, _): &(usize, Bounds)| {
            let is_inside = |&item: &usize| roles[item].passage == Some(passage);
            !is_inside(&item) && planned.iter().any(is_inside)
        };
        if draft.passages.iter().any(is_cut_short) {
            return None;
        }
        let place = planned.iter().position(|&other| other == item);
        let place = place.or_else(|| draft.place_for(item, planned))?;
        let mut plan = planned.clone();
        plan[place] = item;
        Some(plan)
    }
}
