//! A Pólya-Gamma Gibbs sweep of a few persons abreast.
//!
//! Only the answers that were given get variables, so gaps cost next to nothing.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Person;
use super::polya_gamma::Batch;
use crate::kernel::Stream;
use crate::kernel::abreast::{Conditional, Each, PERSONS, Parabola};
use crate::models::Prepared;

/// One of a cell's logits: a success on its upper intercept, or a failure on its lower.
#[derive(Clone, Copy)]
struct Logit {
    item: usize,
    intercept: f32,
    /// The outcome, less a half.
    excess: f32,
}

/// All the logits, cell by cell, and where each cell's begin and the last one's end.
fn logits(model: &Prepared) -> (Vec<Logit>, Vec<u32>) {
    let (mut logits, mut starts) = (Vec::with_capacity(2 * model.cells.len()), vec![0]);
    for (cell, at) in model.cells.iter().zip(0..) {
        for (intercept, excess) in [(cell.upper, 0.5), (cell.lower, -0.5)] {
            if intercept.is_finite() {
                logits.push(Logit {
                    item: model.parameters.catalogue.item_of(at),
                    intercept: intercept as f32,
                    excess,
                });
            }
        }
        starts.push(logits.len() as u32);
    }
    (logits, starts)
}

/// One logit of one person's answer, as its place times the lanes, plus the person's lane.
#[derive(Clone, Copy)]
struct Term(u32);

impl Term {
    fn new(logit: u32, lane: u32) -> Self {
        Self(logit * PERSONS as u32 + lane)
    }

    fn logit(self) -> usize {
        self.0 as usize / PERSONS
    }

    fn lane(self) -> usize {
        self.0 as usize % PERSONS
    }
}

#[derive(Clone, Copy, Default)]
struct ItemState {
    /// Whether one of the present persons answered it. Only then is the rest up to date.
    is_met: bool,
    eta: Each,
    parabola: Parabola,
}

pub(super) struct Augmentation<'a> {
    model: &'a Prepared,
    rng: Stream,
    logits: Vec<Logit>,
    starts: Vec<u32>,
    items: Vec<ItemState>,
    met: Vec<usize>,
    traits: Vec<Each>,
    terms: Vec<Term>,
    tilts: Vec<f32>,
    batch: Batch,
    conditional: Conditional,
}

impl<'a> Augmentation<'a> {
    pub fn new(model: &'a Prepared, seed: u64) -> Self {
        let (parameters, size) = (&model.parameters, model.parameters.n_traits());
        let (mut linear, mut precision) = (vec![0.0; size], vec![0.0; size * size]);
        let (mean, origin) = (parameters.mean.as_slice(), vec![0.0; size]);
        model.spreads[0].differentiate(mean, &origin, &mut linear, &mut precision);
        let (logits, starts) = logits(model);
        Self {
            model,
            rng: Stream::seed_from_u64(seed),
            logits,
            starts,
            items: vec![ItemState::default(); parameters.n_items()],
            met: Vec::new(),
            traits: vec![Each::default(); size],
            terms: Vec::new(),
            tilts: Vec::new(),
            batch: Batch::default(),
            conditional: Conditional::new(&linear, &precision),
        }
    }

    /// Moves the traits of as many persons as there are lanes, or fewer.
    pub fn advance(&mut self, persons: &mut [(Person, &mut [f64])]) {
        for (lane, (_, traits)) in persons.iter().enumerate() {
            for (each, &value) in self.traits.iter_mut().zip(&**traits) {
                each.0[lane] = value as f32;
            }
        }
        self.list_terms(persons);
        self.find_tilts();
        self.draw_variables();
        self.draw_traits(persons.len());
        for (lane, (_, traits)) in persons.iter_mut().enumerate() {
            for (value, each) in traits.iter_mut().zip(&self.traits) {
                *value = f64::from(each.0[lane]);
            }
        }
    }

    fn list_terms(&mut self, persons: &[(Person, &mut [f64])]) {
        let answers: usize = persons.iter().map(|(person, _)| person.cells.len()).sum();
        self.terms.resize(2 * answers, Term(0));
        let (terms, starts, mut count) = (&mut self.terms[..], &self.starts[..], 0);
        for ((person, _), lane) in persons.iter().zip(0..) {
            for &cell in person.cells {
                let (end, first) = (starts[cell as usize + 1], starts[cell as usize]);
                // Writing two and keeping as many as there are spares a branch on the answer.
                terms[count + 1] = Term::new(first + 1, lane);
                terms[count] = Term::new(first, lane);
                count += (end - first) as usize;
            }
        }
        self.terms.truncate(count);
    }

    fn find_tilts(&mut self) {
        let (logits, items) = (&self.logits[..], &mut self.items[..]);
        self.tilts.resize(self.terms.len(), 0.0);
        for (tilt, term) in self.tilts.iter_mut().zip(&self.terms) {
            let logit = logits[term.logit()];
            let item = &mut items[logit.item];
            if !item.is_met {
                item.meet(self.model.loadings(logit.item), &self.traits);
                self.met.push(logit.item);
            }
            *tilt = item.eta.0[term.lane()] + logit.intercept;
        }
    }

    fn draw_variables(&mut self) {
        let (logits, items) = (&self.logits[..], &mut self.items[..]);
        let variables = self.batch.draw(&self.tilts, &mut self.rng);
        for (term, &variable) in self.terms.iter().zip(variables) {
            let (logit, variable) = (logits[term.logit()], variable as f32);
            let parabola = &mut items[logit.item].parabola;
            parabola.curvature.0[term.lane()] += variable;
            parabola.slope.0[term.lane()] += logit.excess - variable * logit.intercept;
        }
    }

    fn draw_traits(&mut self, persons: usize) {
        for each in &mut self.traits {
            each.0 = [0.0; PERSONS];
            each.0[..persons].fill_with(|| self.rng.sample(StandardNormal));
        }
        let of_item = |&item: &usize| (self.model.loadings(item), &self.items[item].parabola);
        self.conditional
            .draw(self.met.iter().map(of_item), &mut self.traits);
        for item in self.met.drain(..) {
            self.items[item].is_met = false;
        }
    }
}

impl ItemState {
    fn meet(&mut self, loadings: &[(usize, f64)], traits: &[Each]) {
        let mut eta = Each::default();
        for &(k, loading) in loadings {
            for (eta, value) in eta.0.iter_mut().zip(&traits[k].0) {
                *eta += loading as f32 * value;
            }
        }
        *self = Self {
            is_met: true,
            eta,
            parabola: Parabola::default(),
        };
    }
}
