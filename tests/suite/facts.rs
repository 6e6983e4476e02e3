//! Facts about the persons, from files and through subsets.

use sparse_mirt::data::{CsvReader, Fact};
use sparse_mirt::models::M2pl;
use sparse_mirt::simulate::Design;
use sparse_mirt::{Estimator, Responses};

use crate::common::*;

fn values<'a>(responses: &'a Responses, name: &str) -> Vec<Option<&'a str>> {
    let fact = responses.fact(name).unwrap();
    (0..responses.n_persons())
        .map(|person| fact.value(person))
        .collect()
}

#[test]
fn a_named_column_is_a_fact_even_if_it_looks_like_an_item() {
    let file = b"q1,q2,arm,sex\n0,1,1,f\n1,1,0,m\n1,0,NA,f\n";
    let responses = CsvReader::new().facts(["arm"]).read_bytes(file).unwrap();
    assert_eq!(
        (responses.n_items(), values(&responses, "arm")),
        (2, vec![Some("1"), Some("0"), None])
    );
    let chosen = CsvReader::new().prefix("q").read_bytes(file).unwrap();
    assert_eq!(values(&chosen, "sex")[1], Some("m"));
    assert_refused!(chosen.fact("arm"), UnknownFact, "sex");
    assert_refused!(
        CsvReader::new().facts(["leg"]).read_bytes(file),
        UnknownItem,
        "leg"
    );
}

#[test]
fn a_long_file_gives_each_person_the_fact_on_their_rows() {
    let file = b"id,item,resp,arm,age\nann,q1,1,x,30\nbob,q1,0,,41\nann,q2,0,x,31\nbob,q2,1,y,41\n";
    let responses = CsvReader::new().facts(["arm"]).read_bytes(file).unwrap();
    assert_eq!(values(&responses, "arm"), [Some("x"), Some("y")]);
    assert_refused!(responses.fact("age"), UnknownFact);
    assert_refused!(
        CsvReader::new().facts(["age"]).read_bytes(file),
        InvalidFact,
        "ann"
    );
}

#[test]
fn a_declared_code_is_a_gap_in_a_fact_only_if_it_stands_apart() {
    let file = b"q1,q2,age,arm\n0,1,8,1\n1,9,9,2\n1,0,10,9\n0,0,refused,1\n";
    let responses = CsvReader::new()
        .facts(["age", "arm"])
        .missing(["9", "Refused"])
        .read_bytes(file)
        .unwrap();
    assert_eq!(
        values(&responses, "age"),
        [Some("8"), Some("9"), Some("10"), None]
    );
    assert_eq!(
        values(&responses, "arm"),
        [Some("1"), Some("2"), None, Some("1")]
    );
}

#[test]
fn a_covariate_gives_one_fit_however_its_numbers_were_written() {
    let data = Design::block(300, 1).simulate(1).unwrap();
    let effect = |separator: &str, written: &dyn Fn(usize) -> String| {
        let names = data
            .responses
            .items()
            .iter()
            .map(|item| item.name().to_owned());
        let mut lines = vec![
            names
                .chain(["pay".into()])
                .collect::<Vec<_>>()
                .join(separator),
        ];
        for person in 0..300 {
            let codes = data
                .responses
                .answers(person)
                .map(|(_, code)| code.to_string());
            lines.push(
                codes
                    .chain([written(900 + person)])
                    .collect::<Vec<_>>()
                    .join(separator),
            );
        }
        let responses = CsvReader::new()
            .facts(["pay"])
            .read_bytes(lines.join("\n").as_bytes())
            .unwrap();
        Estimator::new(M2pl, 1)
            .covariates(["pay"])
            .fit(&responses)
            .unwrap()
            .parameters()
            .regression()
    };
    let plain = effect(",", &|pay| format!("{pay}.5"));
    assert_eq!(effect(";", &|pay| format!("{pay},5")), plain);
    let grouped = |pay: usize| {
        if pay < 1000 {
            format!("{pay}.5")
        } else {
            format!("\"1,{:03}.5\"", pay - 1000)
        }
    };
    assert_eq!(effect(",", &grouped), plain);
}

#[test]
fn a_table_of_persons_joins_by_id_or_else_by_row() {
    let path = std::env::temp_dir().join(format!("sparse-mirt-persons-{}.csv", std::process::id()));
    std::fs::write(&path, "id,school\nbob,south\nann,north\n").unwrap();
    let join = |file: &[u8]| {
        CsvReader::new().join_facts(CsvReader::new().read_bytes(file).unwrap(), &path)
    };
    let by_id = join(b"id,q1,q2\nann,0,1\ncy,1,1\nbob,1,0\n").unwrap();
    assert_eq!(
        values(&by_id, "school"),
        [Some("north"), None, Some("south")]
    );
    assert_eq!(
        values(&join(b"q1,q2\n0,1\n1,0\n").unwrap(), "school"),
        [Some("south"), Some("north")]
    );
    assert_refused!(join(b"q1,q2\n0,1\n1,0\n1,1\n"), Shape);
    std::fs::remove_file(path).unwrap();
}

#[test]
fn facts_follow_their_persons_through_subsets() {
    let numbered = Fact::new("row", 0..40);
    let ids = (0..40).map(|row| row.to_string());
    let responses = Design::block(40, 1)
        .simulate(1)
        .unwrap()
        .responses
        .with_ids(ids)
        .unwrap()
        .with_fact(numbered)
        .unwrap();
    let part = responses
        .split(0.3, 1)
        .unwrap()
        .1
        .select_items(["item2", "item1"])
        .unwrap()
        .with_missing(&[0])
        .unwrap();
    let ids: Vec<_> = part.ids().unwrap().iter().map(|id| Some(&id[..])).collect();
    assert_eq!(values(&part, "row"), ids);
    assert_refused!(
        responses.clone().with_fact(Fact::new("short", 0..39)),
        Shape
    );
    assert_refused!(responses.with_fact(Fact::new("item1", 0..40)), RepeatedName);
}
