//! Files from survey tools and spreadsheets, which hold more than the answers.

use sparse_mirt::data::{Columns, CsvReader};
use sparse_mirt::{Note, Responses, Result, explore, report};

use crate::common::*;

const PERSONS: usize = 400;
const AGREEMENT: [&str; 5] = [
    "Strongly disagree",
    "Disagree",
    "Neutral",
    "Agree",
    "Strongly agree",
];
const FREQUENCY: [&str; 5] = ["Never", "Rarely", "Sometimes", "Often", "Always"];

/// Ten items with the codes 1 to 5.
fn answers() -> Vec<Vec<i32>> {
    rows(&base(5).responses)
        .into_iter()
        .map(|row| row.into_iter().map(|code| code.unwrap() + 1).collect())
        .collect()
}

fn join(cells: impl IntoIterator<Item = impl ToString>) -> String {
    cells
        .into_iter()
        .map(|cell| cell.to_string())
        .collect::<Vec<_>>()
        .join(",")
}

fn names() -> String {
    join((1..=10).map(|number| format!("Q{number}")))
}

/// The header, and a line for each person in which `{}` stands for their answers. It does so in the
/// header too.
fn file(header: &str, line: impl Fn(usize, &[i32]) -> String) -> String {
    let answers = answers();
    let lines = answers
        .iter()
        .enumerate()
        .map(|(person, codes)| line(person, codes).replace("{}", &join(codes)) + "\n");
    header.replace("{}", &names()) + "\n" + &lines.collect::<String>()
}

fn read(text: &str) -> Result<Responses> {
    CsvReader::new().read_bytes(text.as_bytes())
}

#[track_caller]
fn assert_base(found: Result<Responses>) -> Responses {
    let found = found.unwrap();
    let expected: Rows = answers()
        .into_iter()
        .map(|row| row.into_iter().map(Some).collect())
        .collect();
    assert!(rows(&found) == expected, "{found:?}");
    found
}

fn fact_names(responses: &Responses) -> Vec<&str> {
    responses.facts().iter().map(|fact| fact.name()).collect()
}

#[test]
fn a_stray_quote_never_costs_persons() {
    for (opens, closes) in [(10, 200), (10, 11), (100, 399)] {
        let note = |person| {
            if person == opens {
                "\"too long"
            } else if person == closes {
                "my 5\" phone"
            } else {
                "ok"
            }
        };
        let text = file("{},note", |person, _| format!("{{}},{}", note(person)));
        assert_refused!(read(&text), StrayQuote, &format!("line {}", opens + 2));
    }
    let prose = "\"Well, yes, no,\nmaybe, or, rather, not, at all, I think, so, there, it is\"";
    assert_base(read(&file("{},note", |person, _| {
        format!("{{}},{}", if person % 50 == 3 { prose } else { "" })
    })));
}

#[test]
fn a_last_row_of_averages_or_totals_is_no_person() {
    let text = file("name,{}", |person, _| format!("p{person},{{}}"));
    let totals: Vec<i32> = (0..10)
        .map(|item| answers().iter().map(|row| row[item]).sum())
        .collect();
    let means = join(
        totals
            .iter()
            .map(|&total| f64::from(total) / PERSONS as f64),
    );
    for last in [
        format!("Overall average,{}", join([3; 10])),
        format!(",{means}"),
        format!("\nAlle,{}", join(totals)),
    ] {
        let notes = assert_base(read(&format!("{text}{last}\n")))
            .notes()
            .to_vec();
        assert_eq!(
            notes[0],
            Note::SummaryRows {
                lines: vec![401 + last.lines().count()]
            }
        );
    }
    assert_eq!(
        read(&format!("{text}late,{}\n", join([99; 10])))
            .unwrap()
            .n_persons(),
        PERSONS + 1
    );
}

#[test]
fn a_moodle_export_is_read() {
    let header = format!(
        "Last name,State,Time taken,Grade/10.00,{}",
        join((1..=10).map(|number| format!("Q. {number} /1.00")))
    );
    let line = |person, codes: &[i32]| {
        let marks = codes
            .iter()
            .map(|&code| ["-", "0.00", "0.00", "1.00", "1.00"][code as usize - 1]);
        format!(
            "Sur{person},Finished,{person} secs,{}.00,{}",
            codes.iter().filter(|&&code| code > 3).count(),
            join(marks)
        )
    };
    let responses =
        read(&(file(&header, line) + "Overall average,,,4.85," + &join([0.43; 10]))).unwrap();
    assert_eq!(
        (
            responses.n_persons(),
            responses.n_items(),
            responses.items()[0].codes()
        ),
        (PERSONS, 10, &[0, 1][..])
    );
}

#[test]
fn names_may_be_split_over_two_rows_and_cells_parted_by_spaces() {
    let parts =
        join((0..10).map(|item| format!("Statement {}", item.min(5) + item % 5 * (item / 6) * 7)));
    let header = format!(
        "Respondent ID,Collector ID,Email Address,Custom Data 1,Do you agree?,,,,,And now?,,,,\n,,,,{parts}"
    );
    let responses = assert_base(read(&file(&header, |person, _| {
        format!("{},405,,,{{}}", 114_000_000_000 + person)
    })));
    assert_eq!(
        (
            responses.items()[6].name(),
            responses.ids().unwrap()[1].as_str()
        ),
        ("Statement 12", "114000000001")
    );
    let repeated = format!(
        "id,Mother,,,,,Father,,,,\n,{}",
        join((0..10).map(|item| ["kind", "fair", "calm", "warm", "open"][item % 5]))
    );
    assert_eq!(
        assert_base(read(&file(&repeated, |person, _| format!("{person},{{}}")))).items()[6].name(),
        "Father - fair"
    );
    for spaces in [" ", "   "] {
        assert_base(read(
            &file(" {}", |_, _| "  {} ".to_owned()).replace(',', spaces),
        ));
    }
}

#[test]
fn a_survey_tools_own_columns_are_not_items() {
    let names = "StartDate,Status,Progress,Duration (in seconds),Finished,ResponseId,{},Q10_5_TEXT,Q1_DO_1,Q1_DO_2";
    let header = format!(
        "{names}\n  \n{}",
        join((0..19).map(|column| format!("Text {column}")))
    );
    let line = |person: usize, _: &[i32]| {
        let text = if person.is_multiple_of(9) {
            format!("words {person}")
        } else {
            String::new()
        };
        format!(
            "2024-03-01,0,100,{person},1,R_{person},{{}},{text},{},{}",
            1 + person % 2,
            2 - person % 2
        )
    };
    let text = file(&header, line);
    let new = CsvReader::new;
    for reader in [
        new(),
        new().prefix("Q"),
        new().range("Q1", "Q10"),
        new().exclude([Columns::prefix("Q1_")]),
    ] {
        assert_eq!(
            assert_base(reader.read_bytes(text.as_bytes()))
                .ids()
                .unwrap()[2],
            "R_2"
        );
    }
    let some = new()
        .suffix("1")
        .exclude(["Q1"])
        .items(["Q1_DO_2"])
        .range("Q3", "Q2")
        .read_bytes(text.as_bytes())
        .unwrap();
    assert_eq!(
        some.items()
            .iter()
            .map(|item| item.name())
            .collect::<Vec<_>>(),
        ["Q1_DO_2", "Q2", "Q3"]
    );
    assert_refused!(
        new().exclude(["Q11"]).read_bytes(text.as_bytes()),
        UnknownItem,
        "Q11"
    );
}

#[test]
fn sex_age_and_totals_are_facts_under_any_name() {
    for header in [
        "sex,{},age,total,anxiety_mean",
        "geschlecht,{},alter,summe,mittel",
        "Gender,{},Q11,S1,M1",
    ] {
        let line = |person: usize, codes: &[i32]| {
            let mean = f64::from(codes.iter().sum::<i32>()) / 10.0;
            format!(
                "{},{{}},{},{},{mean}",
                1 + person % 2,
                18 + person % 7,
                codes[0] + 6 - codes[3]
            )
        };
        let responses = assert_base(read(&file(header, line)));
        assert_eq!(join(fact_names(&responses)), header.replace("{},", ""));
        assert_eq!(
            responses.select_persons([3, 8]).unwrap().facts()[1].value(1),
            Some("19")
        );
        assert!(
            explore(&responses, 2)
                .unwrap()
                .to_string()
                .contains(responses.facts()[1].name())
        );
    }
}

#[test]
fn items_that_only_look_like_facts_stay_or_are_asked_about() {
    let worded = "sad,guilt,weight,sleep,anger,status,numb,future,upset,";
    assert_base(read(&file(&format!("{worded}tired"), |_, _| {
        "{}".to_owned()
    })));
    let with_sex = file(&format!("{worded}sex"), |_, _| "{}".to_owned());
    assert_refused!(read(&with_sex), AmbiguousColumn, "\"sex\"", "exclude");
    assert_base(
        CsvReader::new()
            .range("sad", "upset")
            .items(["sex"])
            .read_bytes(with_sex.as_bytes())
            .and_then(|read| read.select_items(format!("{worded}sex").split(','))),
    );
    let other_scales = file("{},R1,R2", |person, _| {
        format!("{{}},{},{}", person % 2, person % 11)
    });
    assert_eq!(read(&other_scales).unwrap().n_items(), 12);
}

#[test]
fn labelled_items_are_never_dropped_and_may_have_their_own_levels() {
    for first_other in [5, 9] {
        let label = |(item, code): (usize, &i32)| if item < first_other { AGREEMENT } else { FREQUENCY }[*code as usize - 1];
        let text = file("sex,{}", |person, codes| {
            format!(
                "{},{}",
                ["f", "m"][person % 2],
                join(codes.iter().enumerate().map(label))
            )
        });
        let reader = CsvReader::new().levels(AGREEMENT.map(|label| [label]));
        let first = format!("Q{}", first_other + 1);
        assert_refused!(reader.read_bytes(text.as_bytes()), UnorderedLabels, &first);
        let reader = reader.levels_for(
            [Columns::range(first, "Q10")],
            FREQUENCY.map(|label| [label]),
        );
        assert_eq!(
            fact_names(&assert_base(reader.read_bytes(text.as_bytes()))),
            ["sex"]
        );
    }
    let out_of_order = file("{}", |_, codes| {
        format!(
            "{},{}",
            [3, 1, 2, 5, 4][codes[0] as usize - 1],
            join(&codes[1..])
        )
    });
    assert_base(
        CsvReader::new()
            .levels_for(["Q1"], [[3], [1], [2], [5], [4]])
            .read_bytes(out_of_order.as_bytes()),
    );
}

#[test]
fn a_declared_scale_refuses_other_codes() {
    let text = file("{}", |person, codes| {
        if person == 7 {
            format!("0,{}", join(&codes[1..]))
        } else {
            "{}".to_owned()
        }
    });
    let reader = CsvReader::new().scale(1..=5);
    assert_refused!(
        reader.read_bytes(text.as_bytes()),
        InvalidCell,
        "\"Q1\"",
        "line 9",
        "scale"
    );
    assert_eq!(
        reader
            .scale_for(["Q1"], 0..=5)
            .read_bytes(text.as_bytes())
            .unwrap()
            .code(7, 0),
        Some(0)
    );
}

#[test]
fn an_id_on_several_rows_is_noted() {
    let text = file("record_id,{},mood_complete", |person, _| {
        format!("{},{{}},2", person % 250)
    });
    assert!(
        assert_base(read(&text))
            .notes()
            .contains(&Note::RepeatedIds {
                count: 150,
                example: "0".into()
            })
    );
}

#[test]
fn a_mark_in_a_weight_is_read_by_its_column_or_refused() {
    let weights = |cells: [&str; 2], separator: &str| {
        let text =
            file("{},w", |person, _| format!("{{}},<{}>", person % 2)).replace(',', separator);
        let text = text
            .replace("<0>", &format!("\"{}\"", cells[0]))
            .replace("<1>", &format!("\"{}\"", cells[1]));
        CsvReader::new()
            .sampling_weight_column("w")
            .read_bytes(text.as_bytes())
            .map(|read| read.weights()[1])
    };
    for cells in [
        ["737", "1,182"],
        ["0.5", "1,182"],
        ["2,5", "1.182"],
        ["737", "1 182"],
        ["1,000,000", "1,182.0"],
    ] {
        assert_eq!(weights(cells, ",").unwrap(), 1182.0, "{cells:?}");
    }
    for (cells, separator) in [
        (["0,737", "1,182"], ","),
        (["1", "1.182"], ","),
        (["2", "1,182"], ";"),
    ] {
        assert_eq!(weights(cells, separator).unwrap(), 1.182, "{cells:?}");
    }
    for (cells, separator) in [(["2,345", "1,182"], ","), (["737", "1.182"], ";")] {
        assert_refused!(weights(cells, separator), InvalidCell, "thousands");
    }
}

#[test]
fn our_own_scores_file_gives_its_traits_only() {
    let responses = read(&file("id,{}", |person, _| {
        format!("p{person},{}", if person == 1 { ",,,,,,,,," } else { "{}" })
    }))
    .unwrap();
    let scores = explore(&responses, 2).unwrap().score(&responses).unwrap();
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("own_scores.csv");
    std::fs::write(&path, report::scores_csv(&scores)).unwrap();
    let table = CsvReader::new().read_numbers(path).unwrap();
    assert_eq!(table.columns, ["T1", "T2"]);
    assert_eq!(table.rows_for(&responses).unwrap(), scores.estimates());
}

#[test]
fn a_person_with_a_summarys_label_stays() {
    let group = |person: usize| ["above", "below", "average"][3 * person / PERSONS];
    assert_base(read(&file("group,{}", |person, _| {
        format!("{},{{}}", group(person))
    })));
    assert_base(read(&file("{},group", |person, _| {
        format!("{{}},{}", group(person))
    })));
    assert_base(read(&file("{},state", |person, _| {
        format!("{{}},{}", if person < 399 { "NY" } else { "SD" })
    })));
    let name = |person: usize| {
        ["Max", "Min", "SD"]
            .get(399 - person)
            .map_or(format!("p{person}"), |&name| name.into())
    };
    let text = file("name,{}", |person, _| format!("{},{{}}", name(person)));
    assert_base(read(&text));

    let text = file("name,{}", |person, _| format!("p{person},{{}}"));
    let last = [
        ("Mean", 3.0),
        ("SD", 1.2),
        ("Min", 1.0),
        ("Max", 5.0),
        ("Sum", 1200.0),
    ];
    let last = last
        .map(|(label, value)| format!("{label},{}\n", join([value; 10])))
        .concat();
    assert_eq!(
        assert_base(read(&(text + &last))).notes()[0],
        Note::SummaryRows {
            lines: (402..407).collect()
        }
    );
}

#[test]
fn a_first_row_of_full_marks_is_skipped_and_an_absent_person_is_not() {
    let under_header = |row: String| {
        file(&format!("name,{{}}\n{row}"), |person, _| {
            format!("p{person},{{}}")
        })
    };
    assert_base(read(&under_header(format!(
        "  Points Possible,{}",
        join([5; 10])
    ))));
    let absent = under_header(format!("Ann,{}", join(["absent"; 10])));
    assert_refused!(read(&absent), InvalidCell, "absent", "line 2");
    assert_eq!(
        CsvReader::new()
            .missing(["absent"])
            .read_bytes(absent.as_bytes())
            .unwrap()
            .n_persons(),
        PERSONS + 1
    );
}

#[test]
fn a_declared_scale_or_a_choice_keeps_an_item_that_is_unlike_the_rest() {
    let new = CsvReader::new;
    let items = |reader: CsvReader, text: &str| {
        reader
            .read_bytes(text.as_bytes())
            .map(|read| read.n_items())
    };
    let essay = file("{},essay", |person, _| format!("{{}},{}", person % 21));
    assert!(
        assert_base(read(&essay))
            .summary()
            .to_string()
            .contains("declare its scale")
    );
    for reader in [
        new().scale(0..=20),
        new().scale_for(["essay"], 0..=20),
        new().scale_for([Columns::prefix("ess")], 0..=20),
        new().range("Q1", "essay"),
        new().prefix("Q").suffix("say"),
    ] {
        assert_eq!(items(reader, &essay).unwrap(), 11);
    }
    let others = file("{},geschlecht,Q1_time", |person, _| {
        format!("{{}},{},{}", 1 + person % 2, person % 50)
    });
    assert_eq!(
        items(new().scale(1..=5).exclude(["Q1_time"]), &others).unwrap(),
        10
    );
    assert_eq!(items(new().prefix("Q"), &others).unwrap(), 10);

    let age = file("{},Q11", |person, _| format!("{{}},{}", 18 + person % 7));
    assert_refused!(items(new().prefix("Q"), &age), AmbiguousColumn, "Q11");
    let quarters = file("{},Q11", |person, _| {
        format!("{{}},{}", (person % 21) as f64 / 4.0)
    });
    assert_refused!(
        items(new().prefix("Q"), &quarters),
        InvalidCell,
        "Q11",
        "levels"
    );
    let marks = (0..21).map(|mark| [f64::from(mark) / 4.0]);
    assert_eq!(
        items(new().levels_for(["Q11"], marks), &quarters).unwrap(),
        11
    );
    let labelled = file("{},startle", |person, _| {
        format!("{{}},{}", FREQUENCY[person % 5])
    });
    assert_refused!(read(&labelled), UnorderedLabels, "startle");
}

#[test]
fn pass_marks_subtotals_timers_and_counts_are_not_items() {
    let sum = |codes: &[i32]| codes.iter().sum::<i32>();
    let passed = file("{},passed", |_, codes| {
        format!("{{}},{}", 1 + 4 * i32::from(sum(codes) > 30))
    });
    assert_eq!(fact_names(&assert_base(read(&passed))), ["passed"]);

    let parts = file("{},part1,part2", |_, codes| {
        format!("{{}},{},{}", sum(&codes[..2]), sum(&codes[2..4]))
    });
    let few = parts.lines().take(32).collect::<Vec<_>>().join("\n");
    assert_eq!(fact_names(&read(&few).unwrap()), ["part1", "part2"]);

    let header = format!(
        "{{}},D1_gender,{}",
        join((1..=12).map(|item| format!("E{item}")))
    );
    let timers = |person: usize| join((0..12).map(|item| 900 + (person + item) % 70 * 31));
    assert_base(read(&file(&header, |person, _| {
        format!("{{}},{},{}", 1 + person % 2, timers(person))
    })));

    let counted = file("{},freq", |person, _| format!("{{}},{}", 1 + person % 5));
    assert_refused!(read(&counted), AmbiguousColumn, "freq", "count column");
    assert_base(
        CsvReader::new()
            .count_column("freq")
            .read_bytes(counted.as_bytes()),
    );
}
