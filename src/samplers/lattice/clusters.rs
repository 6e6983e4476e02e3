//! The specific traits of a bifactor model, summed out once for each different set of answers.
//!
//! A cluster has few items, so many persons answer it alike. To the general trait each such pattern
//! is one more row of probabilities.

use std::collections::HashMap;

use crate::kernel::Lanes;
use crate::kernel::lattice::{ONES, add_rows, collapse, multiply_rows, spread};

pub(super) struct Patterns<'a> {
    table: &'a [Lanes<f64>],
    /// The length of a row on the general trait.
    width: usize,
    /// Each pattern's rows of the table, with their length, and where its own row begins.
    known: Vec<(Vec<usize>, usize)>,
    starts: HashMap<Vec<usize>, usize>,
    /// For each pattern a row of probabilities, and one of expected counts.
    pub probabilities: Vec<Lanes<f64>>,
    pub counts: Vec<Lanes<f64>>,
    sheet: Vec<Lanes<f64>>,
}

impl<'a> Patterns<'a> {
    pub fn new(table: &'a [Lanes<f64>], width: usize) -> Self {
        Self {
            table,
            width,
            known: Vec::new(),
            starts: HashMap::new(),
            probabilities: Vec::new(),
            counts: Vec::new(),
            sheet: Vec::new(),
        }
    }

    /// Where the row begins of the pattern that has these rows of the table, of this length.
    pub fn find(&mut self, rows: &[usize], length: usize) -> usize {
        if let Some(&start) = self.starts.get(rows) {
            return start;
        }
        let start = self.probabilities.len();
        self.fill_sheet(rows, length);
        self.probabilities
            .resize(start + self.width, Lanes::default());
        self.counts.resize(start + self.width, Lanes::default());
        collapse(&self.sheet, &mut self.probabilities[start..]);
        self.known.push((rows.to_vec(), length));
        self.starts.insert(rows.to_vec(), start);
        start
    }

    /// Adds the patterns' counts to those of their rows in the table, unless none are `wanted`, and
    /// forgets the patterns.
    pub fn settle(&mut self, wanted: &mut [Lanes<f64>]) {
        let known = std::mem::take(&mut self.known);
        if !wanted.is_empty() {
            for ((rows, length), start) in known.iter().zip((0..).step_by(self.width)) {
                self.fill_sheet(rows, *length);
                spread(
                    &mut self.sheet,
                    &self.probabilities[start..][..self.width],
                    &self.counts[start..],
                );
                add_rows(wanted, rows, 1.0, &self.sheet);
            }
        }
        self.starts.clear();
        self.probabilities.clear();
        self.counts.clear();
    }

    fn fill_sheet(&mut self, rows: &[usize], length: usize) {
        self.sheet.clear();
        self.sheet.resize(length, ONES);
        multiply_rows(self.table, rows, &mut self.sheet);
    }
}
