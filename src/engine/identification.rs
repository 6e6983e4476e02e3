//! Whether the data could ever tell one set of parameters from another.

use nalgebra::DMatrix;
use rand::RngExt;

use super::table::{Slot, Table, Traits};
use crate::kernel::linalg::LargeFactor;
use crate::kernel::stream;
use crate::models::{Entry, Prior};
use crate::{Error, Parameters, Result};

/// The most traits whose dense loadings the correlations of this many items determine.
///
/// This is Ledermann's bound: no more parameters than pairs of items.
pub fn most_traits(items: usize) -> usize {
    (1..items)
        .take_while(|&traits| (items - traits).pow(2) >= items + traits)
        .count()
}

/// `counts` has the weight of the answers in each cell.
pub fn check(table: &Table, base: &Parameters, counts: &[f64]) -> Result<()> {
    let is_answered = |item: &usize| {
        counts[base.catalogue.cells(*item)]
            .iter()
            .any(|&count| count > 0.0)
    };
    let answered: Vec<usize> = (0..base.n_items()).filter(is_answered).collect();
    check_anchors(table, base, &answered)?;
    let (pattern, items, traits) = (&table.pattern, base.n_items(), base.n_traits());
    let open = pattern.count(|entry| entry == Entry::Penalised) > 0;
    if table.has_standard_scale()
        && (table.floats() || open)
        && (pattern.count(Entry::is_fixed) == 0 || items < 3)
        && traits > most_traits(items)
    {
        return Err(Error::TooManyTraits {
            traits,
            items,
            most: most_traits(items),
        });
    }
    if table.is_dense() {
        return Ok(());
    }
    for k in 0..traits {
        let measuring = pattern
            .column(k)
            .filter(|&entry| entry != Entry::ZERO)
            .count();
        let needed = if table.has_standard_scale() && table.ties().is_empty() {
            2 + usize::from(table.traits == Traits::Independent)
        } else {
            1
        };
        if measuring < needed {
            return Err(Error::unidentified(format!(
                "trait {} has {measuring} items, and needs at least {needed}",
                k + 1
            )));
        }
        let zeros = pattern
            .column(k)
            .filter(|entry| *entry != Entry::Free)
            .count();
        if table.traits == Traits::Correlated && table.floats() && zeros < traits - 1 {
            return Err(Error::unidentified(format!(
                "correlated traits need {} zero loadings each, and trait {} has {zeros}; add zeros, or make the traits independent",
                traits - 1,
                k + 1
            )));
        }
    }
    check_freed(table, base)?;
    // A penalty or a search supplies zeros of its own.
    if open {
        Ok(())
    } else {
        check_rank(table, base, &answered)
    }
}

/// A trait's mean or variance can be estimated only if something else sets its origin or its unit.
fn check_freed(table: &Table, base: &Parameters) -> Result<()> {
    let is_tied = |slot: Slot| table.ties().iter().any(|tie| tie.contains(&slot));
    let is_held =
        |slot: Slot| !table.is_estimated(slot) || table.prior(slot) != Prior::FLAT || is_tied(slot);
    for k in 0..base.n_traits() {
        let items =
            || (0..base.n_items()).filter(|&item| table.pattern.row(item)[k] != Entry::ZERO);
        let intercepts = items().flat_map(|item| {
            (0..base.intercepts[item].len()).map(move |m| Slot::Constant { item, m })
        });
        let has_origin = intercepts.chain([Slot::mean(k)]).any(is_held);
        let has_unit = items()
            .map(|item| Slot::Loading { item, k })
            .chain([Slot::covariance(k, k)])
            .any(is_held);
        if !has_origin || !has_unit {
            let (what, remedy) = if has_origin {
                ("variance", "slopes")
            } else {
                ("mean", "intercepts")
            };
            return Err(Error::unidentified(format!(
                "the {what} of trait {} is free, so fix one of its {remedy}",
                k + 1
            )));
        }
    }
    Ok(())
}

/// Fixed items set the scale only if somebody answered them, and only in the directions that they
/// measure.
fn check_anchors(table: &Table, base: &Parameters, answered: &[usize]) -> Result<()> {
    let is_fixed = |item: &usize| table.calibrated[*item];
    let fixed: Vec<usize> = (0..base.n_items()).filter(is_fixed).collect();
    let anchors: Vec<usize> = answered.iter().copied().filter(is_fixed).collect();
    let measure =
        |items: &[usize], k: usize| items.iter().any(|&item| base.loadings[(item, k)] != 0.0);
    for k in (0..base.n_traits()).filter(|&k| !measure(&anchors, k)) {
        if measure(&fixed, k) {
            let reason = format!(
                "nobody answered the fixed items that measure trait {}, so it has no scale",
                k + 1
            );
            return Err(Error::unidentified(reason));
        }
        if table.traits == Traits::Free {
            return Err(Error::unidentified(format!(
                "no fixed item measures trait {}, so it has no scale",
                k + 1
            )));
        }
    }
    if table.traits != Traits::Free {
        return Ok(());
    }
    let loadings = base.loadings.select_rows(&anchors);
    LargeFactor::new(loadings.tr_mul(&loadings))
        .map(drop)
        .map_err(|k| {
            Error::unidentified(format!(
                "the fixed items that were answered cannot tell trait {} from the others",
                k + 1
            ))
        })
}

/// Many items with one row of the pattern tell no more than a few do, and cost far more.
fn representatives(table: &Table, answered: &[usize]) -> Vec<usize> {
    /// Items beyond twice a row's loadings.
    const SPARE: usize = 3;
    let mut kept: Vec<usize> = Vec::new();
    for &item in answered {
        let row = table.pattern.row(item);
        let enough = 2 * table.pattern.estimated(item).len() + SPARE;
        let is_constrained = !table.ties().is_empty()
            || table
                .restraints(item)
                .priors
                .iter()
                .any(|(place, _)| *place < row.len());
        if is_constrained
            || kept
                .iter()
                .filter(|&&other| table.pattern.row(other) == row)
                .take(enough)
                .count()
                < enough
        {
            kept.push(item);
        }
    }
    kept
}

/// At random values, no parameter may change the items' covariances in a way that others can undo.
fn check_rank(table: &Table, base: &Parameters, answered: &[usize]) -> Result<()> {
    let size = base.n_traits();
    let mut list = table.slots(base);
    list.retain(|parameter| {
        matches!(
            parameter,
            Slot::Loading { .. } | Slot::Covariance { group: 0, .. }
        )
    });
    let kept = representatives(table, answered);
    list.retain(|parameter| !matches!(parameter, Slot::Loading { item, .. } if kept.binary_search(item).is_err()));
    crate::error::check_limit(
        "different free loadings",
        list.len(),
        crate::limits::MATRIX_ROWS,
    )?;

    let (mut generic, mut rng) = (base.clone(), stream(0, 0));
    for &parameter in &list {
        match parameter {
            Slot::Loading { .. } => parameter.set(
                &mut generic,
                rng.random_range(0.3..2.0) * [1.0, -1.0][rng.random_range(0..2)],
            ),
            Slot::Covariance { k, l, .. } if k != l => parameter.set(
                &mut generic,
                rng.random_range(0.2..0.9) / (size as f64).sqrt(),
            ),
            _ => {}
        }
    }
    table.impose(&mut generic);
    // Each parameter changes the covariances by x y' + y x', for two of these columns.
    let loadings = generic.loadings.select_rows(&kept);
    let mut columns = DMatrix::zeros(kept.len(), 2 * size + kept.len());
    columns.columns_mut(0, size).copy_from(&loadings);
    columns
        .columns_mut(size, size)
        .copy_from(&(&loadings * &generic.covariance));
    columns.columns_range_mut(2 * size..).fill_with_identity();
    let pair = |parameter: &Slot| match *parameter {
        Slot::Loading { item, k } => (
            size + k,
            2 * size + kept.partition_point(|&other| other < item),
        ),
        Slot::Covariance { k, l, .. } => (k, l),
        _ => (0, 0),
    };
    let pairs: Vec<(usize, usize)> = list.iter().map(pair).collect();
    let products = columns.transpose() * &columns;
    // An item's own variance is not observed, unless the item is fixed.
    let hidden = |row: usize| f64::from(!table.calibrated[kept[row]]);
    let diagonals = DMatrix::from_fn(kept.len(), pairs.len(), |row, at| {
        hidden(row) * columns[(row, pairs[at].0)] * columns[(row, pairs[at].1)]
    });
    let mut gram = diagonals.transpose() * &diagonals * -2.0;
    for (first, &(x, y)) in pairs.iter().enumerate() {
        for (second, &(u, v)) in pairs[..=first].iter().enumerate() {
            gram[(first, second)] +=
                products[(x, u)] * products[(y, v)] + products[(x, v)] * products[(y, u)];
        }
    }
    for (at, &slot) in list.iter().enumerate() {
        gram[(at, at)] += f64::from(table.prior(slot) != Prior::FLAT);
    }
    let free = table.free(list);
    LargeFactor::new(free.pull_back_curvature(gram))
        .map(drop)
        .map_err(|at| {
            Error::unidentified(format!(
                "{} can be traded against other parameters; add zeros or items",
                free.slot_of(at).describe(base)
            ))
        })
}
