//! A model in the layout of R mirt.

use super::export::{Columns, numbered, text, write};
use crate::Parameters;
use crate::models::{Formula, logistic};

/// The model as R mirt lays it out, with a row for each item. `docs/from-mirt.md` loads it in R.
///
/// | Columns | When |
/// |---|---|
/// | `item`, `a1`, `a2`, .. | Always |
/// | `d1`, `d2`, .. | For items with more than two categories |
/// | `d` | For binary items |
/// | `g` | For items with guessing |
/// | `ak0`, `ak1`, .. and `d0` | For partial credit and nominal items |
/// | `itemtype` | Unless all items are graded or M2PL ones. A model that mirt lacks has its own name. |
/// | `codes` | Unless every item's codes count from 0 |
/// | `MEAN_1`, .. and `COV_1_1`, `COV_2_1`, .., the same in every row | Unless the traits are independent and standard |
/// | `trait_1`, .., the same in every row | If the traits have names |
///
/// ```
/// use sparse_mirt::{Parameters, models::Mgrm, nalgebra::DMatrix, report};
///
/// let item = Parameters::new(Mgrm, DMatrix::from_element(1, 1, 1.5), vec![vec![1.0, -0.5]])?;
/// assert_eq!(report::mirt_csv(&item), "\"item\",\"a1\",\"d1\",\"d2\"\n\"item1\",1.5,1,-0.5\n");
/// # Ok::<(), sparse_mirt::Error>(())
/// ```
pub fn mirt_csv(parameters: &Parameters) -> String {
    let items = parameters.items();
    let mut values = Columns::new(
        (0..items.len())
            .map(|item| values(parameters, item))
            .collect(),
    );
    // Binary items' intercepts come last.
    values.names.sort_by_key(|name| name == "d");
    let has_types = !parameters.is_cumulative_logit();
    let has_codes = items.iter().any(|item| {
        !item
            .codes()
            .iter()
            .copied()
            .eq(0..item.codes().len() as i32)
    });
    let distribution = distribution(parameters);
    let trait_names = parameters.given_trait_names();

    let mut header = vec!["item".to_owned()];
    header.extend(values.names.iter().map(|name| text(name)));
    header.extend(has_types.then(|| "itemtype".to_owned()));
    header.extend(has_codes.then(|| "codes".to_owned()));
    header.extend(distribution.iter().map(|(name, _)| name.clone()));
    header.extend(numbered("trait_", trait_names.len()));
    let row = |item: usize| {
        let codes: Vec<String> = items[item].codes().iter().map(i32::to_string).collect();
        let mut cells = vec![text(items[item].name())];
        cells.extend(values.cells(item, "NA"));
        cells.extend(has_types.then(|| text(item_type(parameters, item))));
        cells.extend(has_codes.then(|| text(&codes.join(" "))));
        cells.extend(distribution.iter().map(|(_, value)| value.to_string()));
        cells.extend(trait_names.iter().map(|name| text(name)));
        cells
    };
    write(header, (0..items.len()).map(row))
}

fn item_type(parameters: &Parameters, item: usize) -> &'static str {
    let model = &parameters.models[item];
    match model.formula() {
        Formula::Guessing => "3PL",
        Formula::Other => model.name(),
        _ if parameters.n_categories(item) == 2 => "2PL",
        Formula::CumulativeLogit => "graded",
        Formula::Softmax {
            has_free_scores: false,
        } => "gpcm",
        Formula::Softmax {
            has_free_scores: true,
        } => "nominal",
    }
}

/// An item's parameters under mirt's names.
fn values(parameters: &Parameters, item: usize) -> Vec<(String, f64)> {
    let (intercepts, own) = (&parameters.intercepts()[item], &parameters.own[item]);
    let mut values: Vec<_> = numbered("a", parameters.n_traits())
        .zip(parameters.item_loadings(item))
        .collect();
    if let [intercept] = intercepts[..] {
        values.push(("d".to_owned(), intercept));
    } else {
        values.extend(numbered("d", intercepts.len()).zip(intercepts.iter().copied()));
    }
    match parameters.models[item].formula() {
        Formula::Guessing => values.push(("g".to_owned(), logistic(own[0]))),
        Formula::Softmax { .. } if intercepts.len() > 1 => {
            let score = |m: usize| {
                m.checked_sub(1)
                    .and_then(|at| own.get(at))
                    .copied()
                    .unwrap_or(m as f64)
            };
            values.extend((0..=intercepts.len()).map(|m| (format!("ak{m}"), score(m))));
            values.push(("d0".to_owned(), 0.0));
        }
        _ => values.extend(parameters.own_parameters(item)),
    }
    values
}

/// The traits' means and the lower triangle of their covariance by columns, unless they are mirt's
/// defaults.
fn distribution(parameters: &Parameters) -> Vec<(String, f64)> {
    let (mean, covariance) = (parameters.mean(), parameters.covariance());
    if mean.amax() == 0.0 && covariance.is_identity(0.0) {
        return Vec::new();
    }
    let mut entries: Vec<(String, f64)> = numbered("MEAN_", mean.len())
        .zip(mean.iter().copied())
        .collect();
    for l in 0..mean.len() {
        entries.extend(
            (l..mean.len()).map(|k| (format!("COV_{}_{}", k + 1, l + 1), covariance[(k, l)])),
        );
    }
    entries
}
