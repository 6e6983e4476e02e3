//! The report, and its tables for a paper.

use sparse_mirt::data::{CsvReader, Key};
use sparse_mirt::estimation::Search;
use sparse_mirt::models::Mgrm;
use sparse_mirt::report::{self, Report};
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, explore};

use crate::common::*;

#[test]
fn a_report_opens_in_plain_words_and_names_no_type() {
    let data = base(5);
    let responses = changed(
        &data.responses,
        |person, _, code| if person < 3 { Some(2) } else { code },
    );
    let estimator = Estimator::new(Mgrm, 2).search(Search::Path);
    let stability = estimator
        .stability(&responses, 10)
        .unwrap()
        .with_key(&true_key(&data))
        .unwrap();
    let html = Report::of_stability(&stability)
        .responses(&responses)
        .to_html()
        .unwrap();
    let (opening, rest) = html.split_once("<h2>").unwrap();
    for words in [
        "2 traits: S0, S1",
        "omega",
        "RMSEA",
        "gave one code over and over",
    ] {
        assert!(opening.contains(words), "{opening} lacks {words}");
    }
    for words in [
        "penalty prenet (gamma ",
        "97.5%",
        "Item-total",
        "Percentile",
        "S-X2",
        "90% interval",
        "Q3",
    ] {
        assert!(rest.contains(words), "the page lacks {words}");
    }
    assert!(!rest.contains(['{', '`']) && !rest.contains("::"));
}

#[test]
fn wording_and_scales_stay_text_in_every_format() {
    const HOSTILE: &str = "=1|<b>*x*</b> [a](http://b) \\input{c} 5% $d_e$ & ^^5c\nf";
    let data = base(3);
    let scale = |k: Option<usize>| [HOSTILE, "-B"][k.unwrap()];
    let names = || data.responses.items().iter().map(|item| item.name());
    let key = Key::new(names().zip(data.parameters.clusters().into_iter().map(scale))).unwrap();
    let key = key.with_wording(names().map(|name| (name, HOSTILE)));
    let fit = explore(&data.responses, 2).unwrap().with_key(&key).unwrap();
    let report = Report::new(&fit).responses(&data.responses);
    assert!(!report.to_html().unwrap().contains("<b>*"));

    let tables = report.tables().unwrap();
    assert!(tables.iter().count() >= 8);
    for (name, table) in tables.iter() {
        let markdown = table.to_markdown();
        let bars = |line: &str| line.matches('|').count() - line.matches("\\|").count();
        let rows: Vec<usize> = markdown
            .lines()
            .filter(|line| line.starts_with('|'))
            .map(bars)
            .collect();
        assert!(rows.iter().all(|&bars| bars == rows[0]), "{name}");
        assert!(
            ["<b>", "[a]", "*x*", "http:"]
                .iter()
                .all(|raw| !markdown.contains(raw)),
            "{name}"
        );
        assert!(
            ["\\input", "5% ", " $d", "^^", "<b>"]
                .iter()
                .all(|raw| !table.to_latex().contains(raw)),
            "{name}"
        );
        assert!(
            !table.to_csv().contains("\"=1") && !table.to_csv().contains("\"-B"),
            "{name}"
        );
    }
    let latex = tables.loadings.to_latex();
    assert!(
        latex.contains(r"\textbackslash{}input\{c\} 5\% \$d\_e\$ \& "),
        "{latex}"
    );
}

#[test]
fn the_loadings_table_holds_the_fits_numbers() {
    let responses = base(4).responses;
    let fit = explore(&responses, 2).unwrap();
    let errors = fit.standard_errors(&responses).unwrap();
    let csv = fit
        .loadings_table(Some(&errors))
        .unwrap()
        .to_csv()
        .replace('"', "");
    let (loadings, errors) = (
        fit.parameters().standardised_loadings(),
        errors.standardised_loadings,
    );
    assert!(csv.starts_with(&format!(
        "Item,T1,SE T1,T2,SE T2,h²\nitem1,{:.3},{:.3},",
        loadings[0], errors[0]
    )));
    let explained: f64 = fit.parameters().variance_explained().iter().sum();
    assert_close(
        &[10.0 * explained],
        &[fit.parameters().communalities().iter().sum()],
        1e-9,
    );
    assert!(
        csv.ends_with(&format!(",{explained:.2}\n"))
            && fit.to_string().contains("Variance explained")
    );

    let other = explore(&responses, 1)
        .unwrap()
        .standard_errors(&responses)
        .unwrap();
    assert_refused!(
        fit.loadings_table(Some(&other)),
        InvalidParameters,
        "other items or traits"
    );
}

#[test]
fn the_file_of_persons_reads_back_as_their_traits() {
    let data = base(5);
    let fit = explore(&data.responses, 2)
        .unwrap()
        .with_key(&true_key(&data))
        .unwrap();
    let path = written(
        "persons.csv",
        report::persons_csv(&fit, &data.responses).unwrap(),
    );
    let table = CsvReader::new().read_numbers(path).unwrap();
    assert_eq!(table.columns, ["S0", "S1"]);
    assert_eq!(
        table.values,
        fit.score(&data.responses).unwrap().estimates()
    );
}

#[test]
fn wording_takes_the_room_of_two_traits_columns() {
    for traits in [6, 7, 8, 9] {
        let data = Design::block(400, traits)
            .items_per_trait(3, 0)
            .simulate(1)
            .unwrap();
        let fit = sparse_mirt::confirm(&data.responses, &true_pattern(&data)).unwrap();
        let key = true_key(&data);
        let has_columns = |key: &sparse_mirt::data::Key| {
            let table = fit
                .clone()
                .with_key(key)
                .unwrap()
                .loadings_table(None)
                .unwrap();
            table.to_markdown().contains("| S0 | S1 |")
        };
        assert_eq!(has_columns(&key), traits <= 8);
        assert_eq!(
            has_columns(&key.with_wording([("item1", "I am calm")])),
            traits <= 6
        );
    }
}
