//! The persons who go abreast: their answers, their centres and their points.

use super::Abreast;
use crate::kernel::abreast::{
    Anchors, Answers, Centring, Each, PERSONS, PersonMoments, Scores, Tile, Total,
};
use crate::kernel::mix;
use crate::samplers::centres::{is_remembered, remembered_root};

pub(super) struct Bundle<'a> {
    abreast: &'a Abreast<'a>,
    /// If they are too few, the last one fills the other lanes, with no weight.
    persons: Vec<usize>,
    pub weights: Each,
    pub answers: Vec<Answers>,
    centring: Centring,
    anchors: Anchors,
    tile: Tile,
    shifts: Vec<[u32; PERSONS]>,
}

impl<'a> Bundle<'a> {
    pub fn new(abreast: &'a Abreast) -> Self {
        let traits = abreast.n_traits();
        Self {
            abreast,
            persons: Vec::new(),
            weights: Each::default(),
            answers: vec![Answers::NONE; abreast.pass.responses.n_items()],
            centring: Centring::new(traits),
            anchors: Anchors::new(&abreast.items, traits),
            tile: Tile::new(traits),
            shifts: vec![[0; PERSONS]; traits],
        }
    }

    /// Takes the next persons and centres on them. Says if there were any.
    pub fn take(&mut self, persons: &mut dyn Iterator<Item = (usize, &mut [f32])>) -> bool {
        let mut memories = Vec::with_capacity(PERSONS);
        self.persons.clear();
        for (person, memory) in persons.take(PERSONS) {
            self.persons.push(person);
            memories.push(memory);
        }
        if self.persons.is_empty() {
            return false;
        }
        self.read_answers();
        self.centre(&mut memories);
        let Abreast { items, prior, .. } = self.abreast;
        self.anchors
            .set(items, &self.answers, prior, &self.centring);
        true
    }

    /// The place among the persons of the one who is in a lane.
    fn place_in(&self, lane: usize) -> usize {
        lane.min(self.persons.len() - 1)
    }

    fn read_answers(&mut self) {
        let (responses, cells) = (self.abreast.pass.responses, &self.abreast.cells[..]);
        self.answers.fill(Answers::NONE);
        self.weights = Each::default();
        for lane in 0..PERSONS {
            let row = responses.row(self.persons[self.place_in(lane)]);
            let answers = &mut self.answers[..];
            for &cell in row {
                let (item, category) = cells[cell as usize];
                answers[item as usize].0[lane] = category;
            }
        }
        for (weight, &person) in self.weights.0.iter_mut().zip(&self.persons) {
            *weight = responses.effective_weights()[person] as f32;
        }
    }

    fn centre(&mut self, memories: &mut [&mut [f32]]) {
        let Abreast { items, prior, .. } = self.abreast;
        if memories.iter().all(|memory| is_remembered(memory)) {
            let kept: [&[f32]; PERSONS] =
                std::array::from_fn(|lane| &*memories[self.place_in(lane)]);
            self.visit_centre(|at, value| value.0 = kept.map(|kept| kept[at]));
            if !self.abreast.pass.recentre {
                return;
            }
            self.centring.renew(items, &self.answers, prior);
        } else {
            self.centring.find(items, &self.answers, prior);
        }
        if !memories[0].is_empty() {
            self.visit_centre(|at, value| {
                for (memory, &value) in memories.iter_mut().zip(&value.0) {
                    memory[at] = value;
                }
            });
        }
    }

    /// Visits the values that are remembered, with their places in a memory.
    fn visit_centre(&mut self, mut visit: impl FnMut(usize, &mut Each)) {
        let Centring { mean, root, .. } = &mut self.centring;
        let traits = mean.len();
        for (k, value) in mean.iter_mut().enumerate() {
            visit(k, value);
        }
        for (at, place) in (traits..).zip(remembered_root(traits)) {
            visit(at, &mut root[place]);
        }
    }

    pub fn exact_weights(&self) -> impl Iterator<Item = f64> {
        let weights = self.abreast.pass.responses.effective_weights();
        self.persons.iter().map(|&person| weights[person])
    }

    /// Weights the points that each person's `key` picks, and shows each tile to `visit`.
    fn integrate<const SCORES: bool>(
        &mut self,
        key: impl Fn(usize) -> u64,
        mut visit: impl FnMut(&Tile, &Total),
    ) -> Total {
        let Abreast {
            items,
            prior,
            sequence,
            ..
        } = self.abreast;
        for (lane, &person) in self.persons.iter().enumerate() {
            let key = key(person);
            for (shifts, k) in self.shifts.iter_mut().zip(0..) {
                shifts[lane] = mix(key, k) as u32;
            }
        }
        let mut total = Total::NONE;
        for tile in 0..sequence.n_tiles() {
            let centre = (&self.centring, &self.anchors);
            self.tile
                .place((sequence, tile), &self.shifts, prior, centre);
            self.tile.weigh::<SCORES>(items, &self.anchors);
            total.add(&mut self.tile);
            visit(&self.tile, &total);
        }
        total
    }

    fn log_likelihoods_of(&self, total: &Total) -> [f64; PERSONS] {
        let (shared, own) = (self.anchors.log_shared, total.ln());
        std::array::from_fn(|lane| self.abreast.log_volume + shared[lane] + f64::from(own[lane]))
    }

    /// Each person's, on the points that their `key` picks.
    pub fn log_likelihoods(&mut self, key: impl Fn(usize) -> u64) -> [f64; PERSONS] {
        let total = self.integrate::<false>(key, |_, _| ());
        self.log_likelihoods_of(&total)
    }

    /// Sets the `scores`, and any `moments`. Returns the persons' summed log-likelihood.
    pub fn score(&mut self, scores: &mut Scores, mut moments: Option<&mut PersonMoments>) -> f64 {
        let pass = self.abreast.pass;
        scores.clear();
        if let Some(moments) = &mut moments {
            moments.clear();
        }
        let add = |tile: &Tile, total: &Total| {
            scores.add(tile, total);
            if let Some(moments) = &mut moments {
                moments.add(tile, total);
            }
        };
        let total = self.integrate::<true>(|person| pass.key(person), add);
        scores.finish(&total, &self.centring);
        if let Some(moments) = moments {
            moments.finish(&total, &self.centring);
        }
        let weighted = self.exact_weights().zip(self.log_likelihoods_of(&total));
        weighted.map(|(weight, value)| weight * value).sum()
    }
}
