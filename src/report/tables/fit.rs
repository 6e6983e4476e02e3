//! The tables of the fit of the model, its items and its persons.

use crate::diagnostics::{FitTest, ItemFit, Q3, Run, SumScoreFit};
use crate::report::findings::Observed;
use crate::table::Cell;
use crate::{Fit, Responses, Table};

/// About one person in a thousand is below this under the model.
pub(in crate::report) const UNUSUAL_LZ: f64 = -3.0;
/// In large samples every item fails a test. One is named only if it is also this far off, as an
/// RMSD or as the RMSEA of its S-X2.
const CLEAR_MISFIT: f64 = 0.05;
/// The chance that some item is named when none misfits.
const FAMILY_LEVEL: f64 = 0.05;

fn p_value(value: Option<f64>) -> Cell {
    match value {
        Some(..0.001) => Cell::Figure("<0.001".to_owned()),
        value => Cell::number(value, 3),
    }
}

pub(super) fn overall(test: &FitTest) -> Table {
    let mut table = Table::new(
        "Overall fit",
        "RMSEA and SRMSR below about 0.05, and CFI and TLI above 0.95, are usually called a close fit.",
    );
    let (low, high) = test.rmsea_interval;
    table.add_column("Test", [Cell::text(test.name)]);
    table.add_numbers("Statistic", [test.statistic], 1);
    table.add_column("df", [Cell::whole(test.df)]);
    table.add_column(
        "p",
        [p_value((!test.is_approximate()).then_some(test.p_value))],
    );
    table.add_numbers("RMSEA", [test.rmsea], 3);
    table.add_column(
        "90% interval",
        [Cell::Figure(format!("{low:.3} to {high:.3}"))],
    );
    table.add_numbers("SRMSR", [test.srmsr], 3);
    table.add_numbers("CFI", [test.cfi], 3);
    table.add_numbers("TLI", [test.tli], 3);
    table
}

pub(in crate::report) fn misfitting_items(observed: &Observed) -> Vec<usize> {
    let items = observed.item_fit.len();
    let is_clear = |p_value: f64, size: f64| {
        p_value < FAMILY_LEVEL / (2 * items) as f64 && size > CLEAR_MISFIT
    };
    let misfits = |&item: &usize| {
        observed.item_fit[item].is_some_and(|fit| is_clear(fit.p_value, fit.rmsd))
            || observed.s_x2[item].is_some_and(|fit| is_clear(fit.p_value, fit.rmsea))
    };
    (0..items).filter(misfits).collect()
}

pub(super) fn items(fit: &Fit, observed: &Observed) -> Table {
    let items = fit.parameters().grouped_items();
    let by_sum = |value: fn(SumScoreFit) -> f64| {
        items
            .iter()
            .map(move |&item| observed.s_x2[item].map(value))
    };
    let by_curve = |value: fn(ItemFit) -> f64| {
        items
            .iter()
            .map(move |&item| observed.item_fit[item].map(value))
    };
    let misfitting = misfitting_items(observed);
    let verdict = |item: &usize| {
        Cell::text(if misfitting.binary_search(item).is_ok() {
            "misfit"
        } else {
            ""
        })
    };

    let mut table = fit.item_table("Item fit", &items);
    table.note = format!(
        "RMSD is the distance of an item's answers from its curve, as a share of its range. S-X2 compares them \
         among the persons with each sum on its trait, and needs persons with no gap there. \
         A misfit is significant and past {CLEAR_MISFIT} in RMSD or RMSEA."
    );
    table.add_numbers("S-X2", by_sum(|fit| fit.statistic), 1);
    table.add_numbers("df", by_sum(|fit| fit.df as f64), 0);
    table.add_column("p of S-X2", by_sum(|fit| fit.p_value).map(p_value));
    table.add_numbers("RMSEA", by_sum(|fit| fit.rmsea), 3);
    table.add_numbers("RMSD", by_curve(|fit| fit.rmsd), 3);
    table.add_column("p of the curve", by_curve(|fit| fit.p_value).map(p_value));
    table.add_column("Verdict", items.iter().map(verdict));
    table
}

pub(super) fn dependent_pairs(fit: &Fit, q3: &Q3) -> Table {
    let pairs = q3.dependent_pairs();
    let label = |item: usize| {
        let name = fit.parameters().items()[item].name();
        let wording = fit.key().and_then(|key| key.wording.get(name));
        Cell::text(wording.map_or(name.to_owned(), |wording| format!("{name}: {wording}")))
    };
    let mut table = Table::new(
        "Locally dependent pairs",
        "Q3 is the correlation of two items' residuals. These pairs are 0.2 or more from what the model \
         itself gives, as when two items say the same thing.",
    );
    table.add_column("Item", pairs.iter().map(|pair| label(pair.first)));
    table.add_column("With", pairs.iter().map(|pair| label(pair.second)));
    table.add_numbers("Q3", pairs.iter().map(|pair| pair.q3), 2);
    table.add_numbers("Under the model", pairs.iter().map(|pair| pair.expected), 2);
    table
}

/// The careless persons by the length of their run, and then the others from the lowest lz* up.
pub(super) fn persons(responses: &Responses, observed: &Observed) -> Table {
    let careless = |person: usize| observed.runs[person].filter(|run| run.is_careless);
    let lz = |person: usize| observed.person_fit[person].unwrap_or(0.0);
    let mut persons: Vec<usize> = (0..responses.n_persons()).collect();
    persons.retain(|&person| careless(person).is_some() || lz(person) < UNUSUAL_LZ);
    persons.sort_by(|&a, &b| lz(a).total_cmp(&lz(b)));
    persons.sort_by_key(|&person| std::cmp::Reverse(careless(person).map(|run| run.length)));
    let id = |&person: &usize| {
        Cell::text(
            responses
                .ids()
                .map_or((person + 1).to_string(), |ids| ids[person].clone()),
        )
    };
    let of_run = |value: fn(Run) -> f64| {
        persons
            .iter()
            .map(move |&person| observed.runs[person].map(value))
    };
    let verdict = |&person: &usize| {
        Cell::text(if careless(person).is_some() {
            "careless run"
        } else {
            "low lz*"
        })
    };

    let mut table = Table::new(
        "Persons to look at",
        format!(
            "A careless run of one code covers most of a person's answers, and is rare under the model. \
             An lz* below {UNUSUAL_LZ} marks answers that do not hang together."
        ),
    );
    table.add_column(
        if responses.ids().is_some() {
            "Id"
        } else {
            "Row"
        },
        persons.iter().map(id),
    );
    table.add_numbers("Longest run", of_run(|run| run.length as f64), 0);
    table.add_numbers("Of the code", of_run(|run| run.code.into()), 0);
    table.add_numbers(
        "lz*",
        persons.iter().map(|&person| observed.person_fit[person]),
        2,
    );
    table.add_column("Why", persons.iter().map(verdict));
    table
}
