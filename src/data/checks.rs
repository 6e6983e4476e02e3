//! What makes a table unfit for estimation, and what only deserves a note.

use std::collections::BTreeMap;

use super::Responses;
use crate::{Error, Note, Result};

/// Codes that survey tools use for "missing".
const SENTINELS: [i32; 16] = [-1, -7, -8, -9, -77, -88, -99, -999, 9, 77, 88, 97, 98, 99, 999, 9999];

impl Responses {
    pub(crate) fn constant_items(&self) -> Vec<usize> {
        let counts = self.counts();
        let used = |item| counts[self.catalogue.cells(item)].iter().filter(|&&count| count > 0.0).count();
        (0..self.n_items()).filter(|&item| used(item) < 2).collect()
    }

    /// Refuses a code at either end of an item's scale that stands apart from the others.
    ///
    /// A small sample leaves gaps by chance, so the codes of all items together mark out the scale.
    pub(crate) fn check_codes(&self) -> Result<()> {
        if self.trusted {
            return Ok(());
        }
        let counts = self.counts();
        let mut pooled = BTreeMap::new();
        for (cell, count) in counts.iter().enumerate() {
            *pooled.entry(i64::from(self.catalogue.answer(cell as u32).1)).or_insert(0.0) += count;
        }
        let all_codes: Vec<i64> = pooled.keys().copied().collect();
        let smallest_step = |codes: &[i64]| codes.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
        for (index, item) in self.items().iter().enumerate() {
            let counts = &counts[self.catalogue.cells(index)];
            let codes: Vec<i64> = item.codes.iter().map(|&code| i64::from(code)).collect();
            let step = smallest_step(if codes.len() > 2 { &codes } else { &all_codes });
            for split in 1..codes.len() {
                let (low, high) = (codes[split - 1], codes[split]);
                let (below, above) = (counts[..split].iter().sum::<f64>(), counts[split..].iter().sum::<f64>());
                // Of the two sides of a gap, the suspect is a lone sentinel, or else the rarer side.
                let sentinel = |codes: &[i32]| codes.iter().all(|code| SENTINELS.contains(code));
                let (low_sentinel, high_sentinel) = (sentinel(&item.codes[..split]), sentinel(&item.codes[split..]));
                let suspect = if low_sentinel || (!high_sentinel && below < above) { low } else { high };
                let unused_by_all = pooled.range(low + 1..high).next().is_none();
                let wide = high - low >= 4 * step;
                let stray = if low_sentinel || high_sentinel {
                    (unused_by_all && high - low >= 2 * step && codes.len() > 2) || (wide && (unused_by_all || below + above >= 100.0))
                } else {
                    wide && unused_by_all && (codes.len() > 2 || below.min(above) < 0.05 * below.max(above))
                };
                if stray {
                    return Err(Error::StrayCode { item: item.name.clone(), code: suspect as i32 });
                }
            }
        }
        Ok(())
    }

    /// The reader's notes, and those that the table itself gives rise to.
    pub(crate) fn all_notes(&self) -> Vec<Note> {
        let mut notes = self.notes.clone();
        let count = self.rows().filter(|(cells, _)| cells.is_empty()).count();
        notes.extend((count > 0).then_some(Note::EmptyPersons { count }));
        let uneven = |&item: &usize| {
            let mut steps = self.items()[item].codes.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
            steps.next().is_some_and(|first| steps.any(|step| step != first))
        };
        let items = self.catalogue.names((0..self.n_items()).filter(uneven));
        notes.extend((!items.is_empty()).then_some(Note::UnusedCodes { items }));
        let forms = self.forms();
        notes.extend((forms > 1).then_some(Note::DisconnectedForms { forms }));
        notes
    }

    /// The number of groups of answered items that no person links.
    fn forms(&self) -> usize {
        let mut form: Vec<usize> = (0..self.n_items()).collect();
        let mut forms = self.items().iter().filter(|item| !item.codes.is_empty()).count();
        for (cells, _) in self.rows() {
            if forms <= 1 {
                break;
            }
            for pair in cells.windows(2) {
                let (kept, joined) = (form[self.catalogue.item_of(pair[0])], form[self.catalogue.item_of(pair[1])]);
                if kept != joined {
                    form.iter_mut().filter(|form| **form == joined).for_each(|form| *form = kept);
                    forms -= 1;
                }
            }
        }
        forms
    }
}
