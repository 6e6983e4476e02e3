//! The completion of a draft as an integer program, for what the quick search cannot settle.

use microlp::{ComparisonOp, Error, OptimizationDirection, Problem, SolveOptions, Variable};

use super::search::Effort;
use super::{Bounds, Completion, Draft};

/// Open items that the rules cannot tell apart, and how many of them are taken.
struct Lot {
    items: Vec<usize>,
    taken: Variable,
}

struct Program<'a> {
    draft: &'a Draft<'a>,
    problem: Problem,
    lots: Vec<Lot>,
    /// The variable of each open item that is a lot by itself.
    of_item: Vec<Option<Variable>>,
}

impl Draft<'_> {
    /// As [`complete`](Self::complete). Preference decides only among items of one kind.
    pub(super) fn solve(&self, preferred: &[usize], effort: Effort) -> Completion {
        let mut program = Program::new(self, preferred);
        program.bound_areas();
        program.part_enemies();
        program.join_passages();
        let mut options = SolveOptions::default();
        options.node_limit = Some(effort.branches);
        let outcome = program.problem.solve_with(options);
        match outcome.map(|outcome| outcome.into_solution()) {
            Ok(Ok(solution)) => {
                let count = |lot: &Lot| solution.var_value(lot.taken).round() as usize;
                let lots = program.lots.iter();
                let items = lots.flat_map(|lot| lot.items.iter().take(count(lot)));
                Completion::Found(items.copied().collect())
            }
            Err(Error::Infeasible) => Completion::Impossible,
            Ok(Err(_)) | Err(_) => Completion::Unknown,
        }
    }
}

impl<'a> Program<'a> {
    /// With the variables, and no rule yet. Any solution will do, so nothing has a cost.
    fn new(draft: &'a Draft<'a>, preferred: &[usize]) -> Self {
        let constraints = draft.constraints;
        let mut program = Self {
            draft,
            problem: Problem::new(OptimizationDirection::Minimize),
            lots: Vec::new(),
            of_item: vec![None; constraints.n_items()],
        };
        let mut kinds = vec![Vec::new(); constraints.kinds.len()];
        let mut unplaced = draft.open.clone();
        for item in preferred.iter().copied().chain(draft.open.iter()) {
            if !unplaced.contains(item) {
                continue;
            }
            unplaced.remove(&[item]);
            match constraints.plain_kind(item) {
                Some(kind) => kinds[kind].push(item),
                None => program.of_item[item] = Some(program.add_lot(vec![item])),
            }
        }
        for items in kinds.into_iter().filter(|items| !items.is_empty()) {
            program.add_lot(items);
        }
        program
    }

    fn add_lot(&mut self, items: Vec<usize>) -> Variable {
        let taken = self.problem.add_integer_var(0.0, (0.0, items.len() as f64));
        self.lots.push(Lot { items, taken });
        taken
    }

    fn sum_of(&self, items: &[usize]) -> Vec<(Variable, f64)> {
        let variables = items.iter().filter_map(|&item| self.of_item[item]);
        variables.map(|variable| (variable, 1.0)).collect()
    }

    fn bound(&mut self, sum: &[(Variable, f64)], Bounds { least, most }: Bounds) {
        if least > 0 {
            self.problem
                .add_constraint(sum, ComparisonOp::Ge, least as f64);
        }
        self.problem
            .add_constraint(sum, ComparisonOp::Le, most as f64);
    }

    fn bound_areas(&mut self) {
        let draft = self.draft;
        for (area, &bounds) in draft.constraints.areas.iter().zip(&draft.areas) {
            let lots = self.lots.iter();
            let inside = lots.filter(|lot| area.items.contains(lot.items[0]));
            let sum: Vec<_> = inside.map(|lot| (lot.taken, 1.0)).collect();
            self.bound(&sum, bounds);
        }
    }

    fn part_enemies(&mut self) {
        for enemies in &self.draft.constraints.enemy_sets {
            let sum = self.sum_of(enemies);
            if sum.len() > 1 {
                self.bound(&sum, Bounds { least: 0, most: 1 });
            }
        }
    }

    fn join_passages(&mut self) {
        let draft = self.draft;
        for (at, passage) in draft.constraints.passages.iter().enumerate() {
            let sum = self.sum_of(&passage.items);
            if let Some(&(_, bounds)) = draft.passages.iter().find(|each| each.0 == at) {
                self.bound(&sum, bounds);
            } else if !sum.is_empty() {
                // The sum is within the passage's size if it is used, and otherwise 0.
                let size = Bounds::of(&passage.size(), passage.items.len());
                let is_used = self.problem.add_binary_var(0.0);
                for (side, limit) in [
                    (ComparisonOp::Ge, size.least),
                    (ComparisonOp::Le, size.most),
                ] {
                    let gap = sum.iter().copied().chain([(is_used, -(limit as f64))]);
                    self.problem.add_constraint(gap, side, 0.0);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::super::{Blueprint, Constraints, Draft, ItemSet, Passage, Quota};
    use super::Effort;
    use crate::kernel::stream;

    const ITEMS: usize = 14;

    /// The search settles all of these, and is itself tested against trying every set of items.
    #[test]
    fn it_agrees_with_the_search_and_its_completions_hold() {
        let mut completed = 0;
        for seed in 0..300 {
            let mut rng = stream(seed, 0);
            let mut blueprint = Blueprint::default();
            for _ in 0..3 {
                let least = rng.random_range(0..4);
                let items = (0..ITEMS).filter(|_| rng.random_bool(0.4));
                blueprint.quotas.push(Quota::new(items, least..=least + 1));
                blueprint.add_enemies([rng.random_range(1..6), rng.random_range(6..ITEMS)]);
            }
            blueprint.passages = vec![Passage::new(0..4).giving(2..=3), Passage::new(4..7)];
            let constraints = Constraints::new(&blueprint, ITEMS, &(6..=6));
            let mut draft = Draft::new(&constraints, ItemSet::all(ITEMS));
            if seed % 2 == 0 {
                draft.show(0);
            }
            let solved = draft.solve(&[], Effort::LONG).found();
            assert_eq!(
                solved.is_some(),
                draft.search(&[], Effort::LONG).found().is_some()
            );
            if let Some(items) = solved {
                draft.open = ItemSet::of(ITEMS, items.iter().copied());
                assert_eq!(
                    draft.search(&[], Effort::LONG).found().unwrap().len(),
                    items.len()
                );
                completed += 1;
            }
        }
        assert!((50..280).contains(&completed), "{completed}");
    }
}
