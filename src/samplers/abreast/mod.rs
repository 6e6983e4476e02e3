//! A pass on random points that takes sixteen persons abreast.
//!
//! It has the same points and sums as a pass that takes them singly, in a fraction of the time.
//! Everyone meets every item, so it is for tables that are mostly filled.

mod bundle;
mod gradients;

use self::bundle::Bundle;
use super::pass::{TwoSets, merge};
use super::points::widening;
use super::{Centres, Pass};
use crate::Result;
use crate::kernel::abreast::{
    Category, Items, OuterProducts, Prior, Scores, Sequence, Shape, Tile,
};
use crate::models::{Formula, Prepared, Softmax};

/// With a smaller share of the table filled, the gaps cost more than the lanes gain.
const LEAST_FILLED: f64 = 0.3;
/// The vectors that one thread may hold for one purpose, which is 64 MiB.
const MOST_VECTORS: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Abreast<'a> {
    pass: Pass<'a>,
    model: Prepared,
    items: Items,
    /// Each cell's item and category.
    cells: Vec<(u32, i8)>,
    prior: Prior,
    sequence: Sequence,
    /// What every person's log-likelihood has besides.
    log_volume: f64,
}

impl<'a> Abreast<'a> {
    /// There is none unless the points are random, and the persons are of one population and
    /// answered enough items of the crate's own models.
    pub fn new(pass: Pass<'a>) -> Option<Self> {
        let Pass {
            parameters,
            points,
            responses,
            ..
        } = pass;
        let fraction = points.fractions()?;
        let table = responses.n_persons() as f64 * responses.n_items() as f64;
        if !parameters.is_one_population() || (responses.n_answers() as f64) < LEAST_FILLED * table
        {
            return None;
        }
        let model = Prepared::new(parameters);
        let (items, traits) = (items(&model)?, parameters.n_traits());
        let by_points = Tile::POINTS * items.n_scores();
        let by_traits = OuterProducts::WAITING * parameters.n_items() * (traits + 1);
        if by_points.max(by_traits) > MOST_VECTORS {
            return None;
        }
        let locate = |cell: usize| {
            let (item, category) = parameters.catalogue.locate(cell as u32);
            (item as u32, category as i8)
        };
        let widening = widening(traits);
        let volume = traits as f64 * widening.ln() - (points.count as f64).ln();
        Some(Self {
            pass,
            items,
            cells: (0..model.cells.len()).map(locate).collect(),
            prior: prior(&model),
            sequence: Sequence::new(points.count, traits, widening, fraction),
            log_volume: volume - model.spreads[0].log_scale,
            model,
        })
    }

    fn n_traits(&self) -> usize {
        self.prior.mean.len()
    }

    /// As [`Pass::outer_scores`].
    pub fn outer_scores(&self, centres: &mut Centres) -> Result<(f64, Vec<f64>)> {
        let (items, traits) = (self.pass.responses.n_items(), self.n_traits());
        let wanted = vec![(0..traits).collect(); items];
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let mut bundle = Bundle::new(self);
            let mut scores = Scores::new(&self.items, &wanted);
            let mut products = OuterProducts::new(items, traits);
            let mut log_likelihood = 0.0;
            while bundle.take(persons) {
                log_likelihood += bundle.score(&mut scores, None);
                products.add(&bundle.weights, &scores);
            }
            [vec![log_likelihood], products.finish()]
        };
        let [log_likelihood, sums] =
            centres.fold(self.pass.responses, self.pass.monitor, block, merge)?;
        Ok((log_likelihood[0], sums))
    }

    /// As [`Pass::log_likelihood`].
    pub fn log_likelihood(&self, centres: &mut Centres) -> Result<TwoSets> {
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let mut bundle = Bundle::new(self);
            let mut sums = TwoSets::default();
            while bundle.take(persons) {
                let [first, second] = [0, 1]
                    .map(|set| bundle.log_likelihoods(|person| self.pass.key_of_set(person, set)));
                for (lane, weight) in bundle.exact_weights().enumerate() {
                    sums.add(weight, first[lane], second[lane]);
                }
            }
            sums
        };
        centres.fold(
            self.pass.responses,
            self.pass.monitor,
            block,
            TwoSets::merged,
        )
    }
}

/// There are none if a model is from outside the crate.
fn items(model: &Prepared) -> Option<Items> {
    let (parameters, mut items) = (&model.parameters, Items::default());
    for item in 0..parameters.n_items() {
        let (cells, loadings) = (
            &model.cells[parameters.catalogue.cells(item)],
            model.loadings(item),
        );
        let logits = cells
            .iter()
            .map(|cell| [cell.upper as f32, cell.second as f32]);
        match parameters.models[item].formula() {
            Formula::CumulativeLogit if cells.len() == 2 => {
                items.push(Shape::Binary, loadings, logits)
            }
            Formula::CumulativeLogit => items.push(Shape::Graded, loadings, logits),
            Formula::Guessing => {
                let chance = (parameters.guessing(item)? as f32).min(1.0 - f32::EPSILON);
                items.push(Shape::Guessing { chance }, loadings, logits)
            }
            Formula::Softmax { has_free_scores } => {
                let constants = parameters.constants(item);
                let softmax = Softmax::new(&constants, has_free_scores);
                let category = |m: usize| -> Category {
                    [softmax.score(m) as f32, softmax.intercept(m) as f32]
                };
                let shape = Shape::Softmax { has_free_scores };
                items.push(shape, loadings, (0..cells.len()).map(category))
            }
            Formula::Other => return None,
        }
    }
    Some(items)
}

fn prior(model: &Prepared) -> Prior {
    let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).collect();
    Prior {
        mean: narrow(model.parameters.mean.as_slice()),
        covariance: narrow(model.parameters.covariance.as_slice()),
        precision: narrow(&model.spreads[0].precision),
        whitener: narrow(&model.spreads[0].whitener),
    }
}
