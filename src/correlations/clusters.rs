//! Clusters of items, by merging. Unseen pairs count as no evidence, so this works for booklets.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::RngExt;

use super::Correlations;
use crate::kernel::Stream;

/// Each attempt supposes that different traits correlate at most some value from this range,
/// and multiplies each item's strength by some value from the next.
const DIFFERENT_TRAITS: Range<f32> = 0.45..0.85;
const JITTER: Range<f32> = 0.85..1.1;

/// Standardised loadings with one trait for each item. Each random stream gives its own clusters.
///
/// Two clusters merge when their factors correlate significantly more than different traits would.
pub fn clusters(correlations: &Correlations, traits: usize, rng: &mut Stream) -> DMatrix<f64> {
    let items = correlations.items;
    let threshold: f32 = rng.random_range(DIFFERENT_TRAITS);
    let mut loadings = vec![0f32; items];
    for &item in &correlations.order {
        loadings[item] = correlations.strength(item) as f32 * rng.random_range(JITTER);
    }
    // Between clusters: the information about their factors' correlation, and that times its
    // estimate.
    let mut links: Vec<(f32, f32)> = Vec::with_capacity(items * items);
    for (item, own) in loadings.iter().enumerate() {
        let (weights, weighted) = correlations.row(item);
        links.extend(
            loadings
                .iter()
                .zip(weights)
                .zip(weighted)
                .map(|((other, w), wr)| (w * (own * other).powi(2), wr * own * other)),
        );
    }
    let affinity = |(information, sum): (f32, f32)| {
        (sum.abs() - threshold * information) / (information + 1.0).sqrt()
    };
    let nearest = |links: &[(f32, f32)], alive: &[usize], own: usize| {
        let others = alive
            .iter()
            .filter(|&&other| other != own)
            .map(|&other| (affinity(links[own * items + other]), other));
        others.fold((f32::NEG_INFINITY, own), |best, next| {
            if next.0 > best.0 { next } else { best }
        })
    };

    let (mut alive, mut cluster): (Vec<usize>, Vec<usize>) =
        ((0..items).collect(), (0..items).collect());
    let mut best: Vec<(f32, usize)> = (0..items)
        .map(|item| nearest(&links, &alive, item))
        .collect();
    while alive.len() > traits {
        let kept =
            alive[crate::kernel::small::arg_max(alive.iter().map(|&own| f64::from(best[own].0)))];
        // A noted partner may have merged since. It is looked for again only when it is needed.
        let (noted, joined) = best[kept];
        if cluster[joined] != joined || affinity(links[kept * items + joined]) < noted {
            best[kept] = nearest(&links, &alive, kept);
            continue;
        }
        let sign = 1f32.copysign(links[kept * items + joined].1);
        alive.retain(|&own| own != joined);
        for item in 0..items {
            if cluster[item] == joined {
                (cluster[item], loadings[item]) = (kept, sign * loadings[item]);
            }
        }
        for &other in alive.iter().filter(|&&other| other != kept) {
            let (own, added) = (links[kept * items + other], links[joined * items + other]);
            let merged = (own.0 + added.0, own.1 + sign * added.1);
            (links[kept * items + other], links[other * items + kept]) = (merged, merged);
        }
        best[kept] = nearest(&links, &alive, kept);
    }
    DMatrix::from_fn(items, traits, |item, k| {
        if alive.get(k) == Some(&cluster[item]) {
            f64::from(loadings[item])
        } else {
            0.0
        }
    })
}
