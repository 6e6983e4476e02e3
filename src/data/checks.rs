//! What makes a table unfit for estimation, and what only deserves a note.

use std::collections::BTreeSet;

use super::{Item, Responses, Scale};
use crate::{Error, Note, Result};

/// Codes that survey tools use for "missing".
const SENTINELS: [i32; 19] = [
    -1, -7, -8, -9, -77, -88, -99, -999, 7, 8, 9, 77, 88, 97, 98, 99, 998, 999, 9999,
];

impl Responses {
    pub(crate) fn constant_items(&self) -> Vec<usize> {
        let counts = self.counts();
        let used = |item| {
            counts[self.catalogue.cells(item)]
                .iter()
                .filter(|&&count| count > 0.0)
                .count()
        };
        (0..self.n_items()).filter(|&item| used(item) < 2).collect()
    }

    /// Refuses a code that looks like one for "missing". One next to the scale shows only if the
    /// codes `are_ordered`.
    pub(crate) fn check_codes(&self, are_ordered: bool) -> Result<()> {
        let first = self
            .stray_codes()
            .into_iter()
            .zip(self.items())
            .find_map(|(code, item)| Some((code?, item.name.clone())));
        if let Some((code, item)) = first {
            return Err(Error::StrayCode { item, code });
        }
        match are_ordered.then(|| self.gap_codes()).flatten() {
            Some(found) => Err(Error::GapCodes {
                codes: found.codes,
                items: self.catalogue.names(found.items),
            }),
            None => Ok(()),
        }
    }

    /// For each item, a code that looks like one for "missing", whether far from its scale or next
    /// to it.
    pub(crate) fn suspect_codes(&self, are_ordered: bool) -> Vec<Option<i32>> {
        let mut suspects = self.stray_codes();
        if let Some(found) = are_ordered.then(|| self.gap_codes()).flatten() {
            for item in found.items {
                let own = self.items()[item]
                    .codes
                    .iter()
                    .copied()
                    .find(|code| found.codes.contains(code));
                suspects[item] = suspects[item].or(own);
            }
        }
        suspects
    }

    /// Whether an item's codes need no check, because the user has vouched for them.
    pub(super) fn is_trusted(&self, item: usize) -> bool {
        self.trusted || self.items()[item].scale != Scale::Unstated
    }

    /// For each item, a code that stands apart from the rest of its scale.
    ///
    /// A small sample leaves gaps by chance, so the codes of all items together mark out the scale.
    fn stray_codes(&self) -> Vec<Option<i32>> {
        let all_codes: BTreeSet<i32> = self
            .items()
            .iter()
            .flat_map(|item| item.codes.iter().copied())
            .collect();
        let smallest_step = |codes: &[i32]| {
            codes
                .array_windows()
                .map(|&[code, next]| u64::from(next.abs_diff(code)))
                .min()
                .unwrap_or(1)
        };
        let (counts, common_step) = (
            self.counts(),
            smallest_step(&Vec::from_iter(all_codes.iter().copied())),
        );
        let stray_at = |codes: &[i32], counts: &[f64], split: usize| {
            let (low, high) = (codes[split - 1], codes[split]);
            let (below, above) = (
                counts[..split].iter().sum::<f64>(),
                counts[split..].iter().sum::<f64>(),
            );
            let steps = u64::from(high.abs_diff(low))
                / if codes.len() > 2 {
                    smallest_step(codes)
                } else {
                    common_step
                };
            let unused_by_all = all_codes.range(low + 1..high).next().is_none();
            // One item's 7 or 8 may well be the top of its own longer scale.
            let shared = |code: &i32| {
                self.items()
                    .iter()
                    .filter(|item| item.codes.contains(code))
                    .nth(1)
                    .is_some()
            };
            let is_sentinel = |code: &i32| {
                SENTINELS.contains(code)
                    && (!matches!(code, 7 | 8) || (unused_by_all && steps >= 2 && shared(code)))
            };
            let sentinels = |codes: &[i32]| codes.iter().all(is_sentinel);
            let (low_sentinel, high_sentinel) =
                (sentinels(&codes[..split]), sentinels(&codes[split..]));
            let stray = if low_sentinel || high_sentinel {
                (steps >= 2 && unused_by_all && codes.len() > 2)
                    || (steps >= 4 && (unused_by_all || below + above >= 100.0))
            } else {
                steps >= 4
                    && unused_by_all
                    && (codes.len() > 2 || below.min(above) < 0.05 * below.max(above))
            };
            stray.then_some(if low_sentinel || (!high_sentinel && below < above) {
                low
            } else {
                high
            })
        };
        let of_item = |(index, item): (usize, &Item)| {
            (1..item.codes.len()).find_map(|split| {
                stray_at(&item.codes, &counts[self.catalogue.cells(index)], split)
            })
        };
        self.items()
            .iter()
            .enumerate()
            .map(|item| of_item(item).filter(|_| !self.is_trusted(item.0)))
            .collect()
    }

    /// The reader's notes, and those that the table itself gives rise to.
    pub(crate) fn all_notes(&self) -> Vec<Note> {
        let mut notes = self.notes.clone();
        let count = self.rows().filter(|(cells, _)| cells.is_empty()).count();
        notes.extend((count > 0).then_some(Note::EmptyPersons { count }));
        notes.extend(self.weight_note());
        let uneven = |&item: &usize| {
            let mut steps = self.items()[item]
                .codes
                .array_windows()
                .map(|&[code, next]| next.abs_diff(code));
            steps
                .next()
                .is_some_and(|first| steps.any(|step| step != first))
        };
        let items = self.catalogue.names((0..self.n_items()).filter(uneven));
        notes.extend((!items.is_empty()).then_some(Note::UnusedCodes { items }));
        let forms = self.forms();
        notes.extend((forms > 1).then_some(Note::DisconnectedForms { forms }));
        notes
    }

    /// The number of groups of answered items that no person links.
    fn forms(&self) -> usize {
        let mut links = Links((0..self.n_items()).collect());
        let mut forms = self
            .items()
            .iter()
            .filter(|item| !item.codes.is_empty())
            .count();
        for (cells, _) in self.rows() {
            if forms <= 1 {
                break;
            }
            for pair in cells.array_windows() {
                let [first, second] = pair.map(|cell| links.root(self.catalogue.item_of(cell)));
                if first != second {
                    links.0[second] = first;
                    forms -= 1;
                }
            }
        }
        forms
    }
}

/// For each item, another of its form. Following them ends at the one that stands for the form.
struct Links(Vec<usize>);

impl Links {
    fn root(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }
}
