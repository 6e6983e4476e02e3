//! The sums that an EM step needs.

use super::Abreast;
use super::bundle::Bundle;
use crate::Result;
use crate::kernel::abreast::{CellSums, PersonMoments, Scores};
use crate::kernel::small::{add_scaled, packed};
use crate::models::Formula;
use crate::samplers::pass::{Wanted, merge};
use crate::samplers::weigher::two_logit_gradient;
use crate::samplers::{Centres, Moments, Sums};

impl Abreast<'_> {
    /// As [`Pass::gradients`](crate::samplers::Pass::gradients). It is `None` if the sums are too many.
    pub fn gradients(&self, centres: &mut Centres, wanted: Wanted) -> Option<Result<Sums>> {
        let items = 0..self.pass.responses.n_items();
        let picks: Vec<Vec<usize>> = items.clone().map(|item| self.picks(item, wanted)).collect();
        let triangle = packed(self.n_traits() + 1, 0);
        let of_item = |item: usize| {
            let scores = CellSums::scores_of(&self.items, item, &wanted.loadings[item]);
            self.model.parameters.n_categories(item) * (scores + picks[item].len())
        };
        let count = triangle + items.map(of_item).sum::<usize>();
        if count > super::MOST_VECTORS {
            return None;
        }
        let block = |persons: &mut dyn Iterator<Item = (usize, &mut [f32])>| {
            let mut bundle = Bundle::new(self);
            let mut scores = Scores::new(&self.items, wanted.loadings);
            let mut moments = PersonMoments::new(self.n_traits());
            let mut sums = CellSums::new(count);
            let mut log_likelihood = 0.0;
            while bundle.take(persons) {
                log_likelihood += bundle.score(&mut scores, Some(&mut moments));
                let table = (&self.items, &bundle.answers[..]);
                sums.add(table, &bundle.weights, &scores, (&moments, &picks));
            }
            [vec![log_likelihood], sums.finish()]
        };
        let totals = centres.fold(self.pass.responses, self.pass.monitor, block, merge);
        Some(
            totals.map(|[log_likelihood, sums]| {
                self.unpack(log_likelihood[0], &sums, wanted, &picks)
            }),
        )
    }

    /// The places in a triangle of moments that an item's step reads.
    fn picks(&self, item: usize, wanted: Wanted) -> Vec<usize> {
        if !wanted.cell_moments {
            return Vec::new();
        }
        let present = self.model.loadings(item).iter().map(|&(k, _)| k);
        let traits = present.chain(wanted.loadings[item].iter().copied());
        let mut variables: Vec<usize> = traits.map(|k| k + 1).chain([0]).collect();
        variables.sort_unstable();
        variables.dedup();
        let row = |(at, &k): (usize, &usize)| variables[..=at].iter().map(move |&l| packed(k, l));
        variables.iter().enumerate().flat_map(row).collect()
    }

    fn unpack(
        &self,
        log_likelihood: f64,
        sums: &[f64],
        wanted: Wanted,
        picks: &[Vec<usize>],
    ) -> Sums {
        let (traits, catalogue) = (self.n_traits(), &self.pass.responses.catalogue);
        let triangle = packed(traits + 1, 0);
        let (moments, mut rest) = sums.split_at(triangle);
        let kept_cells = usize::from(wanted.cell_moments) * catalogue.n_cells();
        let mut cell_moments = vec![0.0; kept_cells * triangle];
        let mut gradients = Vec::with_capacity(picks.len());
        for (item, picks) in picks.iter().enumerate() {
            let count = CellSums::scores_of(&self.items, item, &wanted.loadings[item]);
            let mut scores = Vec::new();
            for cell in catalogue.cells(item) {
                scores.push(&rest[..count]);
                for (pick, &sum) in picks.iter().zip(&rest[count..]) {
                    cell_moments[cell * triangle + pick] = sum;
                }
                rest = &rest[count + picks.len()..];
            }
            gradients.push(self.gradient(item, &scores, wanted));
        }
        Sums {
            log_likelihood,
            moments: Moments::of_one(moments.to_vec(), traits),
            gradients,
            cell_moments,
            covers_all_traits: false,
        }
    }

    /// An item's gradient, from the summed scores of each of its cells.
    fn gradient(&self, item: usize, cells: &[&[f64]], wanted: Wanted) -> Vec<f64> {
        let (parameters, traits) = (&self.model.parameters, &wanted.loadings[item]);
        let mut gradient = vec![0.0; self.n_traits() + parameters.n_constants(item)];
        let (in_loadings, in_constants) = gradient.split_at_mut(self.n_traits());
        for scores in cells {
            for (&k, score) in traits.iter().zip(&scores[1..]) {
                in_loadings[k] += score;
            }
        }
        let others = 1 + traits.len();
        if let Formula::Softmax { .. } = parameters.models[item].formula() {
            for scores in cells {
                add_scaled(in_constants, 1.0, &scores[others..]);
            }
        } else {
            let sums = |category: usize| {
                let scores = cells[category];
                [scores[0], scores.get(others).copied().unwrap_or(0.0)]
            };
            two_logit_gradient(&self.model, item, sums, wanted.counts, in_constants);
        }
        gradient
    }
}
