//! The best set of loadings of each size, on a quadratic model.

use super::Sweep;

/// A set of an item's penalised loadings.
#[derive(Clone, Debug)]
pub(crate) struct Subset {
    /// Variables of the sweep that it came from.
    pub members: Vec<usize>,
    /// Minus twice the modelled log-likelihood, up to a constant for the item.
    pub deviance: f64,
}

/// The best subsets of the outside variables, with 0, 1, 2, .. members, by adding and swapping.
///
/// The list ends once a member after the first gains less than `least`.
pub(crate) fn best_subsets(mut sweep: Sweep, least: f64) -> Vec<Subset> {
    let candidates: Vec<usize> = (0..sweep.size()).filter(|&k| !sweep.is_inside(k)).collect();
    let mut subsets = vec![Subset {
        members: Vec::new(),
        deviance: sweep.minimum(),
    }];
    let side = |sweep: &Sweep, inside: bool| -> Vec<usize> {
        candidates
            .iter()
            .copied()
            .filter(|&k| sweep.is_inside(k) == inside)
            .collect()
    };
    while let Some(added) = side(&sweep, false)
        .into_iter()
        .min_by(|&k, &l| sweep.change(k).total_cmp(&sweep.change(l)))
    {
        if subsets.len() > 1 && -sweep.change(added) < least {
            break;
        }
        sweep.toggle(added);
        // The best single member needs no swap. The bound only guards against rounding.
        for _ in 0..if subsets.len() > 1 {
            candidates.len()
        } else {
            0
        } {
            let outside = side(&sweep, false);
            let swaps = side(&sweep, true)
                .into_iter()
                .flat_map(|k| outside.iter().map(move |&l| (k, l)));
            match swaps
                .map(|(k, l)| (sweep.joint_change(k, l), k, l))
                .min_by(|a, b| a.0.total_cmp(&b.0))
            {
                Some((change, k, l)) if change < -1e-9 => {
                    [k, l].into_iter().for_each(|k| sweep.toggle(k))
                }
                _ => break,
            }
        }
        subsets.push(Subset {
            members: side(&sweep, true),
            deviance: sweep.minimum(),
        });
    }
    subsets
}
