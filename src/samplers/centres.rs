//! What a pass remembers of each person, and the loop over the persons.

use std::ops::Range;

use crate::kernel::fold_blocks;
use crate::kernel::small::packed;
use crate::progress::Monitor;
use crate::{Responses, Result};

const SMALLEST_BLOCK: usize = 100;
/// Each block has its own sums for every cell. It gets at least this many answers for each, so that
/// clearing and merging them costs little.
const ANSWERS_PER_CELL: usize = 40;
const PERSONS_PER_PULSE: usize = 16;
/// Past this many numbers nothing is remembered, and each pass finds the centres anew.
const MOST_REMEMBERED: usize = 150_000_000;

/// Each person's last centre and spread, from which the next pass starts.
#[derive(Clone, Debug)]
pub(crate) struct Centres(Vec<f32>);

impl Centres {
    pub fn new(persons: usize, traits: usize) -> Self {
        let size = persons * (traits + packed(traits, 0));
        Self(vec![0.0; if size <= MOST_REMEMBERED { size } else { 0 }])
    }

    /// Forgets the centres, which is needed once the traits have moved to other axes.
    pub fn forget(&mut self) {
        self.0.fill(0.0);
    }

    /// Runs `work` in parallel on blocks of (person, that person's memory), and merges in a fixed
    /// order.
    pub fn fold<T: Send>(
        &mut self,
        responses: &Responses,
        monitor: &Monitor,
        work: impl Fn(&mut dyn Iterator<Item = (usize, &mut [f32])>) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T> {
        let persons = responses.n_persons();
        let width = self.0.len() / persons;
        let block = |rows: Range<usize>, mut memory: &mut [f32]| {
            let mut status = Ok(());
            let next = |person: usize| {
                if person.is_multiple_of(PERSONS_PER_PULSE) {
                    status = monitor.pulse();
                }
                status.as_ref().ok()?;
                Some((person, memory.split_off_mut(..width)?))
            };
            let sums = work(&mut rows.map_while(next));
            status.map(|()| sums)
        };
        let merge = |first: Result<T>, second: Result<T>| Ok(merge(first?, second?));
        let filled = ANSWERS_PER_CELL * responses.catalogue.n_cells() * persons
            / responses.n_answers().max(1);
        let smallest = filled.min(persons / 4).max(SMALLEST_BLOCK);
        fold_blocks(persons, smallest, &mut self.0, &block, &merge)
    }
}

/// Whether a person's memory holds a centre: it is zero at first, or empty.
pub(super) fn is_remembered(memory: &[f32]) -> bool {
    memory.last().is_some_and(|&spread| spread > 0.0)
}

/// The places in a spread's square root that a memory holds, after the centre itself.
pub(super) fn remembered_root(traits: usize) -> impl Iterator<Item = usize> {
    (0..traits).flat_map(move |k| k * traits + k..(k + 1) * traits)
}
