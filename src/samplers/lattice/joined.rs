//! Items taken a few at a time, so that a person needs one row of a table for each few.

use std::ops::Range;

use crate::Responses;

/// More patterns for each few would make a table too large for the cache.
const MOST_PATTERNS: usize = 16;

#[derive(Debug)]
pub(super) struct Joined {
    /// The cells of each pattern that somebody has.
    pub patterns: Vec<Vec<u32>>,
    /// Each person's patterns.
    pub of_persons: Vec<Vec<usize>>,
}

impl Joined {
    /// If joining would take more than `most` patterns in all, each item stands alone.
    pub fn new(responses: &Responses, most: usize) -> Self {
        Some(Self::with_patterns_each(responses, MOST_PATTERNS))
            .filter(|joined| joined.patterns.len() <= most)
            .unwrap_or_else(|| Self::with_patterns_each(responses, 1))
    }

    fn with_patterns_each(responses: &Responses, most: usize) -> Self {
        let mut joined = Self {
            patterns: Vec::new(),
            of_persons: vec![Vec::new(); responses.n_persons()],
        };
        let catalogue = &*responses.catalogue;
        let (mut first, mut count) = (0, 1);
        for cells in (0..responses.n_items()).map(|item| catalogue.cells(item)) {
            count *= cells.len();
            if count > most {
                joined.add(responses, first..cells.start as u32);
                (first, count) = (cells.start as u32, cells.len());
            }
        }
        joined.add(responses, first..catalogue.n_cells() as u32);
        joined
    }

    /// Adds the patterns of the answers in these cells. Gaps make a few more of them.
    fn add(&mut self, responses: &Responses, cells: Range<u32>) {
        let first = self.patterns.len();
        for (person, own) in self.of_persons.iter_mut().enumerate() {
            let row = responses.row(person);
            let place = |bound: u32| row.partition_point(|&cell| cell < bound);
            let pattern = &row[place(cells.start)..place(cells.end)];
            if pattern.is_empty() {
                continue;
            }
            let mut known = self.patterns[first..].iter();
            match known.position(|known| known.iter().eq(pattern)) {
                Some(at) => own.push(first + at),
                None => {
                    own.push(self.patterns.len());
                    self.patterns.push(pattern.to_vec());
                }
            }
        }
    }
}
