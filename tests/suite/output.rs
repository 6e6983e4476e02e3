//! Saved models, tables and pictures.

use sparse_mirt::models::M2pl;
use sparse_mirt::report::{self, Report};
use sparse_mirt::{Estimator, Parameters, compare_traits, explore, scoring::Scorer};

use crate::common::*;

#[test]
fn a_loaded_model_scores_to_the_same_bits() {
    let responses = changed(&base(2).responses, |_, _, code| code.map(|code| code + 1));
    let fit = Estimator::new(M2pl, 2).explore(&responses).unwrap();
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("model.json");
    fit.parameters().save(&path).unwrap();
    let loaded = Parameters::load(&path).unwrap();
    assert_eq!(&loaded, fit.parameters());
    assert!(Scorer::new(&loaded).score(&responses).unwrap() == fit.score(&responses).unwrap());
}

#[test]
fn a_version_1_file_loads_whole() {
    let loaded = Parameters::load(fixture("model_v1.json")).unwrap();
    assert_eq!(
        (
            loaded.items()[0].name(),
            loaded.items()[1].codes(),
            loaded.loadings()[0]
        ),
        ("café", &[1, 2, 4, 5][..], 1.2345678901234567)
    );
    let mut saved_again: serde_json::Value = serde_json::from_str(&loaded.to_json()).unwrap();
    assert_eq!(std::mem::replace(&mut saved_again["version"], 1.into()), 2);
    assert_eq!(saved_again, reference("model_v1"));
    // From the release that wrote that format.
    let score = sparse_mirt::scoring::Scorer::new(&loaded)
        .score_one([(0, 1), (1, 4), (2, 0)])
        .unwrap();
    assert_close(
        &score.estimate,
        &[0.2838111172048049, -0.11952384791694878],
        1e-9,
    );
}

#[test]
fn damaged_and_newer_files_are_refused() {
    let text = std::fs::read_to_string(fixture("model_v1.json")).unwrap();
    let load = |from: &str, to: &str| Parameters::from_json(&text.replace(from, to));
    assert_refused!(
        Parameters::from_json(r#"{"format": "sparse-mirt model", "version": 3}"#),
        NewerFormat,
        "version 3"
    );
    assert_refused!(Parameters::from_json(&text[..200]), InvalidModelFile);
    assert_refused!(load("MGRM", "GPCM"), InvalidModelFile, "from_json_with");
    assert_refused!(load("MGRM", "M2PL"), InvalidParameters, "mood");
    assert_refused!(load("2.0, 0.1", "0.1, 2.0"), InvalidParameters, "mood");
    assert_refused!(load("0.4", "4.0"), InvalidParameters, "positive definite");
    assert_refused!(
        load("[1, 2, 4, 5]", "[1, 2, 4]"),
        InvalidParameters,
        "codes"
    );
    assert_refused!(load("[0.7, 0.9]", "[0.7]"), Shape, "loadings");
    assert_refused!(load("both", "mood"), RepeatedName, "mood");
}

#[test]
fn tables_hold_the_parameters() {
    let parameters = Parameters::load(fixture("model_v1.json")).unwrap();
    assert_eq!(
        report::mirt_csv(&parameters),
        std::fs::read_to_string(fixture("model_v1_mirt.csv")).unwrap()
    );
    assert!(
        report::parameters_csv(&parameters)
            .replace('"', "")
            .contains("\nmood,0,-1.5,2,0.1,-1.7,1|2 2|4 4|5,2,0,-0.73")
    );
}

#[test]
fn an_items_main_trait_in_a_bifactor_table_is_its_specific_one() {
    let rows: Vec<[f64; 3]> = [[2.0, 0.5, 0.0], [2.0, 0.0, 0.5]].repeat(3);
    let parameters = Parameters::from_rows(M2pl, &rows, vec![vec![0.0]; 6]).unwrap();
    let table = report::parameters_csv(&parameters).replace('"', "");
    let lines: Vec<Vec<&str>> = table
        .lines()
        .map(|line| line.split(',').collect())
        .collect();
    let column = lines[0]
        .iter()
        .position(|&name| name == "main_trait")
        .unwrap();
    let traits: Vec<&str> = lines[1..].iter().map(|line| line[column]).collect();
    assert_eq!(traits, ["2", "3"].repeat(3));
}

#[test]
fn the_export_gives_our_scores_in_r_mirt() {
    use sparse_mirt::scoring::{Method, Scorer};
    let parameters = Parameters::load(fixture("model_v1.json")).unwrap();
    let case = reference("model_v1_mirt");
    let answers = sparse_mirt::Responses::from_matrix(&matrix(&case["answers"])).unwrap();
    let answers = answers
        .with_names(parameters.items().iter().map(|item| item.name()))
        .unwrap();
    for (method, name) in [(Method::Eap, "eap"), (Method::Map, "map")] {
        let scores = Scorer::new(&parameters)
            .method(method)
            .score(&answers)
            .unwrap();
        assert_close(&flat(&scores.estimates()), &numbers(&case[name]), 1e-3);
    }
}

#[test]
fn hostile_names_stay_text() {
    let hostile = [
        "<script>alert(1)</script>",
        "=1+1",
        "\"><img src=x>",
        "@SUM(A1)",
        "-2+3",
        "+cmd",
        "a&b",
        "x;=1",
        "\t=2",
        "\u{1b}[2J",
    ];
    let responses = base(3)
        .responses
        .with_names(hostile)
        .unwrap()
        .with_ids((0..400).map(|person| format!("={person}")))
        .unwrap();
    let (fit, counts) = (
        explore(&responses, 2).unwrap(),
        compare_traits(&responses).unwrap(),
    );
    let html = Report::new(&fit)
        .responses(&responses)
        .trait_counts(&counts)
        .title(hostile[0])
        .to_html()
        .unwrap();
    let pictures = [
        report::heat_map(fit.parameters()),
        report::penalty_path(&fit).unwrap(),
        report::item_curves(fit.parameters(), 0).unwrap(),
    ];
    for markup in pictures.iter().chain([&html]) {
        assert!(
            markup.contains("&lt;script&gt;")
                && ["<script", "<img", "a&b", "\u{1b}", "NaN"]
                    .iter()
                    .all(|raw| !markup.contains(raw))
        );
    }
    assert!(
        !html.contains(" src=\"") && !html.contains("href") && !fit.to_string().contains('\u{1b}')
    );
    for table in [
        report::parameters_csv(fit.parameters()),
        report::mirt_csv(fit.parameters()),
        report::scores_csv(&fit.score(&responses).unwrap()),
    ] {
        assert!(table.contains("\"'=1"));
        let first_cells = table.lines().map(|line| line.strip_prefix('"').unwrap());
        assert!(
            first_cells
                .into_iter()
                .all(|cell| !cell.starts_with(['=', '+', '-', '@', '\t']))
        );
    }
}

#[test]
fn the_heat_map_has_a_cell_for_each_loading_in_cluster_order() {
    let fit = explore(&base(3).responses, 2).unwrap();
    let picture = report::heat_map(fit.parameters());
    assert_eq!(picture.matches("fill-opacity").count(), fit.n_loadings());
    let mut items: Vec<usize> = (0..10).collect();
    items.sort_by_key(|item| {
        picture
            .find(&format!("<title>item{}</title>", item + 1))
            .unwrap()
    });
    assert!(items.iter().map(|&item| fit.clusters()[item]).is_sorted());
}
