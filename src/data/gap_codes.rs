//! Codes for "missing" that lie right next to the scale, such as 0 beside 1 to 5.
//!
//! Whoever chooses a real end of a scale is, by their other answers, further out than those who
//! choose the code next to it. Whoever skipped the item is about average.

use std::collections::BTreeMap;
use std::ops::Range;

use nalgebra::DMatrix;

use super::{Responses, standard_scores};
use crate::kernel::small::inner;

/// Several codes in a row are suspects only if they are this few, and all lie outside
/// `USUAL_CODES`.
const LONGEST_RUN: usize = 4;
const USUAL_CODES: Range<i32> = 1..6;
/// Codes that hold more of their items' answers than this are taken to be real, unless they come in
/// blocks.
const LARGEST_SHARE: f64 = 0.35;
/// Reading more of the answers than this as gaps hides too much: real ends with a fifth of them
/// fall short.
const LARGEST_GAP_SHARE: f64 = 0.12;
/// The test takes this many items and at most this many persons.
const MOST_ITEMS: usize = 40;
const MOST_PERSONS: f64 = 20_000.0;
/// A first look takes enough persons for this many suspect answers, and clears most real codes.
const FIRST_LOOK: f64 = 200.0;
const FEWEST_PERSONS: f64 = 200.0;
/// In standard errors: how far the suspects' choosers have to be short of the next code's, how far
/// short of the least that a real code reaches, and how far beyond that clears them at a first
/// look.
const SIGNIFICANT: f64 = 3.25;
const CLEARLY_SHORT: f64 = 2.0;
const CLEARED: f64 = 1.0;
/// Blocks are sought among about this many persons.
const BLOCK_PERSONS: usize = 4000;
/// A block is this many suspect answers in a row, and this many persons have to have one.
const SHORTEST_BLOCK: usize = 3;
const FEWEST_WITH_BLOCKS: usize = 5;
/// A real code also occurs outside blocks: more than this share as often as in them, or as the next
/// code does.
const LOOSE_SHARE: f64 = 0.05;
/// A code that holds more of its items' answers than this forms blocks by chance, as with rare
/// symptoms.
const LARGEST_BLOCK_SHARE: f64 = 0.75;

/// What the suspect codes count as among a person's other answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reading {
    /// The code next to them. This is the sharper test, unless a few persons skip most of the
    /// items.
    Neighbour,
    /// Gaps. That hides the best evidence on persons who favour the ends of a scale.
    Gap,
}

impl Reading {
    /// The choosers of a real code are at least this share as far out as those of the next. On real
    /// questionnaires and their single scales the lowest shares seen are 0.77, 0.73 and 0.27. Read
    /// as gaps, the cells that were really skipped reach 0.2 at most.
    fn least_reach(self, ends: &[End]) -> f64 {
        let leaves_two_codes = ends.iter().all(|end| end.rest.len() == 2);
        match self {
            Self::Neighbour => 0.6,
            Self::Gap if leaves_two_codes => 0.7,
            Self::Gap => 0.25,
        }
    }
}

/// Codes that seem to mean "missing", and the items that have them.
pub(super) struct GapCodes {
    pub codes: Vec<i32>,
    pub items: Vec<usize>,
}

/// The end of one item's scale, as cells.
struct End {
    item: usize,
    suspects: Range<usize>,
    /// The rest of the item's cells, and the one among them that is next to the suspects.
    rest: Range<usize>,
    neighbour: usize,
}

impl End {
    /// 1 at the top of the scale, and -1 at the bottom.
    fn direction(&self) -> f64 {
        if self.suspects.start > self.neighbour {
            1.0
        } else {
            -1.0
        }
    }
}

impl Responses {
    /// The codes at an end of the scale that most clearly mean "missing", if any do.
    pub(super) fn gap_codes(&self) -> Option<GapCodes> {
        let groups = self.ends();
        if groups.is_empty() {
            return None;
        }
        let counts = self.counts();
        let tested = groups.iter().filter_map(|ends| {
            let found = shortfall(self, &counts, ends)?;
            // Whoever gives an end of the scale throughout is not at that end either, but only careless.
            let attentive = self.without_rows_of_one(&self.codes_at(ends));
            shortfall(&attentive, &attentive.counts(), ends)?;
            Some((found, ends))
        });
        let clearest = tested
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, ends)| ends);
        let ends = clearest.or_else(|| groups.iter().find(|ends| come_in_blocks(self, ends)))?;
        Some(GapCodes {
            codes: self.codes_at(ends),
            items: ends.iter().map(|end| end.item).collect(),
        })
    }

    fn codes_at(&self, ends: &[End]) -> Vec<i32> {
        let cells = ends.iter().flat_map(|end| end.suspects.clone());
        let mut codes: Vec<i32> = cells
            .map(|cell| self.catalogue.answer(cell as u32).1)
            .collect();
        codes.sort_unstable();
        codes.dedup();
        codes
    }

    /// With no weight for the persons who gave one of these codes to every item of a long test.
    fn without_rows_of_one(&self, codes: &[i32]) -> Self {
        /// On fewer items honest persons often do.
        const FEWEST_ANSWERS: usize = 10;
        let weight = |(cells, weight): (&[u32], f64)| {
            let code = |cell: &u32| self.catalogue.answer(*cell).1;
            let is_uniform = cells.len() >= FEWEST_ANSWERS
                && codes.contains(&code(&cells[0]))
                && cells.iter().all(|cell| code(cell) == code(&cells[0]));
            if is_uniform { 0.0 } else { weight }
        };
        self.answers_only()
            .counted_as(self.rows().map(weight).collect())
    }

    /// Every end that could hold such codes, grouped with those that lie beyond the same code.
    fn ends(&self) -> Vec<Vec<End>> {
        let mut groups: BTreeMap<_, Vec<End>> = BTreeMap::new();
        let code = |cell: usize| self.catalogue.answer(cell as u32).1;
        for item in (0..self.n_items()).filter(|&item| !self.is_trusted(item)) {
            let Range { start, end } = self.catalogue.cells(item);
            for length in 1..=LONGEST_RUN.min((end - start).saturating_sub(2)) {
                let (low, high) = (start + length, end - length);
                let bottom = End {
                    item,
                    suspects: start..low,
                    rest: low..end,
                    neighbour: low,
                };
                let top = End {
                    item,
                    suspects: high..end,
                    rest: start..high,
                    neighbour: high - 1,
                };
                let bottom_is_unusual = code(low - 1) < USUAL_CODES.start;
                let top_is_unusual = code(high) >= USUAL_CODES.end;
                for (side, (end, is_unusual)) in
                    [(bottom, bottom_is_unusual), (top, top_is_unusual)]
                        .into_iter()
                        .enumerate()
                {
                    if length == 1 || is_unusual {
                        groups
                            .entry((side, code(end.neighbour), length == 1))
                            .or_default()
                            .push(end);
                    }
                }
            }
        }
        groups.into_values().collect()
    }
}

fn are_unusual(responses: &Responses, ends: &[End]) -> bool {
    !USUAL_CODES.contains(&responses.catalogue.answer(ends[0].suspects.start as u32).1)
}

/// Whether the suspects fill whole rows or blocks of items and hardly occur elsewhere.
///
/// Those who skipped everything have no other answers to be judged by.
fn come_in_blocks(responses: &Responses, ends: &[End]) -> bool {
    if !are_unusual(responses, ends) {
        return false;
    }
    let mut end_of = vec![None; responses.n_items()];
    ends.iter().for_each(|end| end_of[end.item] = Some(end));
    let end_of = |cell: u32| end_of[responses.catalogue.item_of(cell)];
    let is_suspect =
        |cell: u32| end_of(cell).is_some_and(|end| end.suspects.contains(&(cell as usize)));
    let (mut persons, mut in_blocks, mut loose, mut next, mut all) = (0, 0, 0, 0, 0);
    let chosen = responses
        .rows()
        .step_by((responses.n_persons() / BLOCK_PERSONS).max(1));
    for (cells, _) in chosen.filter(|(_, weight)| *weight > 0.0) {
        let before = in_blocks;
        for run in cells.split(|&cell| !is_suspect(cell)) {
            *(if run.len() >= SHORTEST_BLOCK {
                &mut in_blocks
            } else {
                &mut loose
            }) += run.len();
        }
        persons += usize::from(in_blocks > before);
        next += cells
            .iter()
            .filter(|&&cell| end_of(cell).is_some_and(|end| end.neighbour == cell as usize))
            .count();
        all += cells.iter().filter(|&&cell| end_of(cell).is_some()).count();
    }
    persons >= FEWEST_WITH_BLOCKS
        && loose as f64 <= LOOSE_SHARE * in_blocks.min(next) as f64
        && in_blocks as f64 <= LARGEST_BLOCK_SHARE * all as f64
}

/// By how many standard errors the suspects' choosers fall short, if that marks the codes as
/// "missing".
fn shortfall(responses: &Responses, counts: &[f64], ends: &[End]) -> Option<f64> {
    let sum = |cells: Range<usize>| counts[cells].iter().sum::<f64>();
    let suspects: f64 = ends.iter().map(|end| sum(end.suspects.clone())).sum();
    let rest: f64 = ends.iter().map(|end| sum(end.rest.clone())).sum();
    if suspects == 0.0 || suspects > LARGEST_SHARE * (suspects + rest) {
        return None;
    }
    let first_look =
        (FIRST_LOOK * responses.sample_size() / suspects).clamp(FEWEST_PERSONS, MOST_PERSONS);
    let of_reading = |reading: Reading| {
        let among =
            |persons: f64| Sample::new(responses, counts, ends, reading, persons).comparison();
        let least = reading.least_reach(ends);
        if among(first_look)?.shortfall(least) < -CLEARED {
            return None;
        }
        let comparison = among(MOST_PERSONS)?;
        let shortfall = comparison.shortfall(1.0);
        let is_short = shortfall > SIGNIFICANT && comparison.shortfall(least) > CLEARLY_SHORT;
        (comparison.next.is_clearly_out() && is_short).then_some(shortfall)
    };
    let may_be_gaps =
        are_unusual(responses, ends) && suspects <= LARGEST_GAP_SHARE * (suspects + rest);
    of_reading(Reading::Neighbour).or_else(|| may_be_gaps.then(|| of_reading(Reading::Gap))?)
}

/// Where some of a person's answers put them, as a sum and the weight behind it.
#[derive(Clone, Copy, Default)]
struct Place {
    sum: f64,
    weight: f64,
}

/// A mean place, and each person's part in its error.
struct Mean {
    value: f64,
    errors: Vec<f64>,
}

impl Mean {
    /// Whether it is above zero beyond doubt. Unless that holds for the next code, the other
    /// answers tell nothing.
    fn is_clearly_out(&self) -> bool {
        self.value > SIGNIFICANT * inner(&self.errors, &self.errors).sqrt()
    }

    fn of(persons: &[Place]) -> Option<Self> {
        /// Fewer persons cannot show the error.
        const FEWEST: usize = 10;
        if persons.iter().filter(|place| place.weight > 0.0).count() < FEWEST {
            return None;
        }
        let weight: f64 = persons.iter().map(|place| place.weight).sum();
        let value = persons.iter().map(|place| place.sum).sum::<f64>() / weight;
        Some(Self {
            value,
            errors: persons
                .iter()
                .map(|place| (place.sum - value * place.weight) / weight)
                .collect(),
        })
    }
}

/// How far out the choosers of the suspects are, and those of the next code.
struct Comparison {
    suspects: Mean,
    next: Mean,
}

impl Comparison {
    /// By how many standard errors the first is short of this share of the second.
    fn shortfall(&self, share: f64) -> f64 {
        let errors = self.next.errors.iter().zip(&self.suspects.errors);
        let variance: f64 = errors.map(|(next, own)| (share * next - own).powi(2)).sum();
        (share * self.next.value - self.suspects.value) / variance.sqrt()
    }
}

/// What one cell is to the test.
#[derive(Clone, Copy, Default)]
struct Role {
    row: usize,
    /// Its standard score, which is 0 for a gap.
    score: f32,
    is_suspect: bool,
    /// The direction of its end if it is a suspect or their neighbour, and else 0.
    direction: f64,
    /// The neighbours of each item weigh as much as its suspects, so that the two are compared on
    /// the same items.
    weight: f64,
}

/// Some persons' answers to some items.
struct Sample<'a> {
    persons: Vec<&'a [u32]>,
    /// For each cell of the items that are used.
    roles: Vec<Option<Role>>,
    items: usize,
}

impl<'a> Sample<'a> {
    fn new(
        responses: &'a Responses,
        counts: &[f64],
        ends: &[End],
        reading: Reading,
        persons: f64,
    ) -> Self {
        let catalogue = &*responses.catalogue;
        let end_of: BTreeMap<usize, &End> = ends.iter().map(|end| (end.item, end)).collect();
        let answers: Vec<f64> = (0..responses.n_items())
            .map(|item| counts[catalogue.cells(item)].iter().sum())
            .collect();
        let mut items: Vec<usize> = (0..responses.n_items()).collect();
        items.sort_by(|a, b| {
            end_of
                .contains_key(b)
                .cmp(&end_of.contains_key(a))
                .then(answers[*b].total_cmp(&answers[*a]))
        });
        items.truncate(MOST_ITEMS);

        let mut roles = vec![None; catalogue.n_cells()];
        for (row, item) in items.iter().enumerate() {
            let end = end_of.get(item);
            let scored = end.map_or(catalogue.cells(*item), |end| end.rest.clone());
            let mut own = counts[scored.clone()].to_vec();
            if let Some(end) = end.filter(|_| reading == Reading::Neighbour) {
                own[end.neighbour - scored.start] +=
                    counts[end.suspects.clone()].iter().sum::<f64>();
            }
            for (cell, score) in scored.zip(standard_scores(&own)) {
                let role = Role {
                    row,
                    score: score as f32,
                    is_suspect: false,
                    direction: 0.0,
                    weight: 1.0,
                };
                roles[cell] = Some(role);
                if let Some(end) = end.filter(|end| end.neighbour == cell) {
                    let neighbour = Role {
                        direction: end.direction(),
                        ..role
                    };
                    let score = if reading == Reading::Gap {
                        0.0
                    } else {
                        role.score
                    };
                    let suspects: f64 = counts[end.suspects.clone()].iter().sum();
                    roles[cell] = Some(Role {
                        weight: suspects / counts[cell].max(f64::EPSILON),
                        ..neighbour
                    });
                    roles[end.suspects.clone()].fill(Some(Role {
                        score,
                        is_suspect: true,
                        ..neighbour
                    }));
                }
            }
        }
        let chosen = responses
            .rows()
            .step_by(((responses.n_persons() as f64 / persons) as usize).max(1));
        let persons = chosen
            .filter(|(_, weight)| *weight > 0.0)
            .map(|(cells, _)| cells)
            .collect();
        Self {
            persons,
            roles,
            items: items.len(),
        }
    }

    fn comparison(&self) -> Option<Comparison> {
        let [next, suspects] = self.places();
        Some(Comparison {
            suspects: Mean::of(&suspects)?,
            next: Mean::of(&next)?,
        })
    }

    fn roles_of(&self, cells: &[u32]) -> impl Iterator<Item = Role> {
        cells.iter().filter_map(|&cell| self.roles[cell as usize])
    }

    /// Where the other answers put each person, summed over the answers next to the suspects and
    /// over those.
    fn places(&self) -> [Vec<Place>; 2] {
        let mut scores = DMatrix::<f32>::zeros(self.items, self.persons.len());
        for (person, cells) in self.persons.iter().enumerate() {
            for role in self.roles_of(cells) {
                scores[(role.row, person)] = role.score;
            }
        }
        let mut products = &scores * scores.transpose();
        products.fill_diagonal(0.0);
        let predictions = &products * &scores;
        let weights = products.abs() * scores.map(|score| f32::from(score != 0.0));

        let mut places = [(); 2].map(|()| vec![Place::default(); self.persons.len()]);
        for (person, cells) in self.persons.iter().enumerate() {
            let squares = scores.column(person).norm_squared();
            for role in self.roles_of(cells).filter(|role| role.direction != 0.0) {
                // A person's own part in the products would predict their answer from itself.
                let own = role.score * (squares - role.score * role.score);
                let place = &mut places[usize::from(role.is_suspect)][person];
                place.sum +=
                    role.weight * role.direction * f64::from(predictions[(role.row, person)] - own);
                place.weight += role.weight * f64::from(weights[(role.row, person)]);
            }
        }
        places
    }
}
