//! Traits keep their names in every table, file and picture.

use sparse_mirt::replenishment::Replenisher;
use sparse_mirt::rotation::Rotation;
use sparse_mirt::{Parameters, confirm, models::Mgrm, report};

use crate::common::*;

#[test]
fn names_reach_every_output_as_text() {
    let data = base(3);
    let pattern = true_pattern(&data)
        .with_trait_names(["<calm>", "=drive"])
        .unwrap();
    let fit = confirm(&data.responses, &pattern).unwrap();
    let bank = fit
        .parameters()
        .select_items((1..9).map(|number| format!("item{number}")))
        .unwrap();
    let new_items = Replenisher::new(Mgrm)
        .run_on_bank(&bank, &data.responses)
        .unwrap();
    let errors = fit.standard_errors(&data.responses).unwrap();
    for table in [fit.to_string(), errors.to_string(), new_items.to_string()] {
        assert!(
            table.contains("<calm>") && table.contains("=drive") && !table.contains("T1"),
            "{table}"
        );
    }
    let page = report::Report::new(&fit)
        .responses(&data.responses)
        .to_html()
        .unwrap();
    assert!(page.contains("&lt;calm&gt;") && !page.contains("<calm>") && !page.contains(">T1<"));
    let scores = report::scores_csv(&fit.score(&data.responses).unwrap());
    assert!(
        scores.starts_with("\"id\",\"<calm>\",\"'=drive\",\"SE_<calm>\""),
        "{scores}"
    );
    assert!(report::parameters_csv(fit.parameters()).contains("\"slope_=drive\""));
    assert!(report::mirt_csv(fit.parameters()).contains("\"'=drive\""));
    assert_eq!(
        Parameters::from_json(&fit.parameters().to_json())
            .unwrap()
            .trait_names(),
        ["<calm>", "=drive"]
    );
}

#[test]
fn names_follow_their_columns_and_go_when_traits_are_mixed() {
    let named = base(2)
        .parameters
        .with_trait_names(["calm", "drive"])
        .unwrap();
    let swapped = named.select_traits(["drive", "calm"]).unwrap();
    assert_eq!(swapped.loadings().column(0), named.loadings().column(1));
    let others = swapped
        .with_names((0..10).map(|number| format!("other{number}")))
        .unwrap();
    assert_refused!(
        named.with_items_of(&others),
        InvalidParameters,
        "select_traits"
    );
    assert_eq!(
        Rotation::geomin()
            .apply(&named)
            .unwrap()
            .parameters
            .trait_names(),
        ["T1", "T2"]
    );
    assert_refused!(named.with_trait_names(["calm", "calm"]), RepeatedName);
}

#[test]
fn notes_call_traits_by_their_names() {
    let responses = sparse_mirt::simulate::Design::block(1000, 2)
        .correlation(0.97)
        .simulate(1)
        .unwrap();
    let fit = sparse_mirt::confirm(
        &responses.responses,
        &crate::common::true_pattern(&responses),
    )
    .unwrap();
    let text = fit.with_trait_names(["calm", "bold"]).unwrap().to_string();
    assert!(
        text.contains("Traits \"calm\" and \"bold\" are hard to tell apart"),
        "{text}"
    );
}
