//! Files as people save them.

use sparse_mirt::data::CsvReader;
use sparse_mirt::{Note, Responses, Result, explore, report};

use crate::common::*;

const CLEAN: &str = "café,b,c\n1,2,3\n3,,1\n2,1,\n3,3,2\n";

fn read(text: &str) -> Result<Responses> {
    CsvReader::new().read_bytes(text.as_bytes())
}

/// The same items and the same answers, leaving aside persons with none.
#[track_caller]
fn assert_clean(found: Result<Responses>) -> Responses {
    let (found, clean) = (found.unwrap(), read(CLEAN).unwrap());
    assert_eq!(found.items(), clean.items());
    assert_eq!(
        rows(&found)
            .into_iter()
            .filter(|row| row.iter().any(Option::is_some))
            .collect::<Rows>(),
        rows(&clean)
    );
    found
}

/// The clean file with a column in front.
fn with_column(cells: [&str; 5]) -> String {
    CLEAN
        .lines()
        .zip(cells)
        .map(|(line, cell)| format!("{cell},{line}\n"))
        .collect()
}

#[test]
fn the_clean_file_is_read_as_written() {
    let responses = read(CLEAN).unwrap();
    assert_eq!(rows(&responses)[1], [Some(3), None, Some(1)]);
    let summary = responses.summary();
    assert_eq!(
        (summary.persons, &summary.counts[0], summary.notes.len()),
        (4, &vec![1.0, 1.0, 2.0], 0)
    );
    assert!(summary.to_string().contains("16.7% missing"));
}

#[test]
fn separators_line_ends_spaces_blank_rows_and_titles_change_nothing() {
    for separator in [",", ";", "\t", "|", " , ", "; "] {
        for end in ["\n", "\r\n", "\r"] {
            for (before, between, after) in [
                ("", "", ""),
                ("\u{feff}", "", ""),
                ("Survey 2024\n\n", "\n", "\n\n"),
                ("Wave 2,,\n,,\n", ",,\n", ",,\n  \n"),
            ] {
                let text = format!(
                    "{before}{}{after}",
                    CLEAN.replacen("3\n", &format!("3\n{between}"), 1)
                );
                assert_clean(read(&text.replace(',', separator).replace('\n', end)));
            }
        }
    }
    assert_clean(read(&CLEAN.replace('\n', ",\n")));
    assert_clean(read(CLEAN.trim_end()));
    assert_eq!(
        assert_clean(read(&format!("Survey, wave 2\n{CLEAN}"))).notes(),
        [Note::SkippedLines { lines: vec![1] }]
    );
    assert_eq!(
        read("\"How often,\r\nif ever?\",\"say \"\"b\"\"\"\r\n1,2\r\n")
            .unwrap()
            .items()[0]
            .name(),
        "How often,\nif ever?"
    );
    assert_eq!(read("1,2,3\n0,1,0\n1,1,0\n").unwrap().n_persons(), 2);
}

#[test]
fn encodings_are_decoded_or_refused() {
    let utf16 = |text: String, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_clean(CsvReader::new().read_bytes(&utf16(
            format!("\u{feff}{}", CLEAN.replace(',', "\t")),
            bytes,
        )));
    }
    let windows: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    assert_refused!(
        CsvReader::new().read_bytes(&windows),
        Encoding,
        "line 1",
        "windows-1252"
    );
    assert_clean(
        CsvReader::new()
            .encoding("windows-1252")
            .read_bytes(&windows),
    );
    assert_refused!(
        CsvReader::new().read_bytes(&utf16("a,b\n1,2\n".into(), u16::to_le_bytes)),
        Encoding
    );
    assert_refused!(
        CsvReader::new().encoding("klingon").read_bytes(&windows),
        InvalidOption,
        "klingon"
    );
}

#[test]
fn every_spelling_of_a_gap_is_missing() {
    let with = |gap: &str| {
        CLEAN
            .replace(",,", &format!(",{gap},"))
            .replace(",\n", &format!(",{gap}\n"))
    };
    for gap in [
        " ", "NA", "na", "n/a", "N/A", "NaN", "nan", ".", "#NULL!", "#null!",
    ] {
        assert_clean(read(&with(gap)));
    }
    for gap in ["99", "99.0", "-9", "refused"] {
        let read = assert_clean(
            CsvReader::new()
                .missing(["99", "-9", "Refused"])
                .read_bytes(with(gap).as_bytes()),
        );
        assert_eq!(read.notes(), [Note::DeclaredMissing { cells: 2 }]);
    }
}

#[test]
fn whole_numbers_may_have_decimals_but_fractions_and_typos_are_refused() {
    assert_clean(read(&CLEAN.replace('3', "3.0")));
    assert_clean(read(&CLEAN.replace(',', ";").replace('3', "3,0")));
    assert_clean(read(&CLEAN.replace('3', "\"3,00\"")));
    for bad in ["2.5", "2x", "1e99"] {
        assert_refused!(
            read(
                &CLEAN
                    .replace("3,3,2", &format!("3,3,{bad}"))
                    .replace('\n', "\r\n")
            ),
            InvalidCell,
            "\"c\"",
            "line 5",
            bad
        );
    }
}

#[test]
fn ids_text_and_dates_are_never_items() {
    for name in ["", "\"\"", "id", "ID", "Subject", "person_id", "Unnamed: 0"] {
        assert_eq!(
            assert_clean(read(&with_column([name, "1", "2", "3", "4"])))
                .ids()
                .unwrap(),
            ["1", "2", "3", "4"]
        );
    }
    assert_eq!(
        assert_clean(read(&with_column(["who", "ann", "bob", "cy", "di"])))
            .ids()
            .unwrap()[1],
        "bob"
    );
    assert_clean(read(&with_column(["", "r1", "r2", "r3", "r4"])[1..]));
    for cells in [
        ["when", "2024-01-02", "2024-01-02", "03/04/2024", "5.6.2024"],
        ["sex", "f", "m", "f", "f"],
    ] {
        let notes = [Note::SkippedColumns {
            columns: vec![cells[0].into()],
            reason: "text or dates",
        }];
        assert_eq!(assert_clean(read(&with_column(cells))).notes(), notes);
    }
}

#[test]
fn ids_follow_through_to_the_scores() {
    let line = |(person, row): (usize, &Vec<Option<i32>>)| {
        format!(
            "{},{}\n",
            9000 - 7 * person,
            row.iter()
                .flatten()
                .map(i32::to_string)
                .collect::<Vec<_>>()
                .join(",")
        )
    };
    let text: String = rows(&base(3).responses)
        .iter()
        .enumerate()
        .map(line)
        .collect();
    let responses = read(&format!("nr,a,b,c,d,e,f,g,h,i,j\n{text}")).unwrap();
    let scores = explore(&responses, 2).unwrap().score(&responses).unwrap();
    assert_eq!(
        (responses.n_items(), scores.ids().unwrap()[1].as_str()),
        (10, "8993")
    );
    assert!(
        report::scores_csv(&scores)
            .lines()
            .nth(2)
            .unwrap()
            .starts_with("8993,")
    );
}

#[test]
fn a_qualtrics_export_is_read_by_name_or_prefix() {
    let headers = [
        "StartDate,Progress,ResponseId,Q1,Q2\n",
        "Start Date,Progress,Response ID,\"I like\nparties\",I worry\n",
        "\"{\"\"ImportId\"\":\"\"a\"\"}\",{b},{c},{QID1},{QID2}\n",
    ];
    for count in [2, 3] {
        let text = format!(
            "{}2024-01-02 10:00,100,R_1,4,5\n2024-01-02 11:00,50,R_2,1,\n",
            headers[..count].concat()
        );
        for reader in [
            CsvReader::new().prefix("Q"),
            CsvReader::new().items(["Q1", "Q2"]),
        ] {
            let responses = reader.read_bytes(text.as_bytes()).unwrap();
            assert_eq!(
                (rows(&responses), responses.ids().unwrap()[1].as_str()),
                (vec![vec![Some(4), Some(5)], vec![Some(1), None]], "R_2")
            );
        }
        assert_refused!(
            CsvReader::new().items(["Q9"]).read_bytes(text.as_bytes()),
            UnknownItem,
            "Q9"
        );
    }
}

#[test]
fn labels_need_an_order() {
    let labelled = CLEAN
        .replace('1', "Disagree")
        .replace('2', "Neutral")
        .replacen('3', "Strongly agree", 1)
        .replace('3', "agree");
    assert_refused!(read(&labelled), UnorderedLabels, "levels");
    assert_refused!(
        read("age,a,b\n31,No,Yes\n31,Yes,No\n25,No,No\n"),
        UnorderedLabels,
        "\"a\""
    );
    let reader = CsvReader::new().levels([
        vec!["Disagree"],
        vec!["Neutral"],
        vec!["Agree", "Strongly agree"],
    ]);
    std::assert_matches!(
        assert_clean(reader.read_bytes(labelled.as_bytes())).notes(),
        [Note::Recoded { .. }]
    );
    assert_refused!(
        reader.read_bytes(labelled.replacen("Neutral", "Nuetral", 1).as_bytes()),
        InvalidCell,
        "Nuetral",
        "levels"
    );
    assert_clean(
        CsvReader::new()
            .levels([[1], [8], [3]])
            .read_bytes(CLEAN.replace('2', "8").as_bytes()),
    );
}

#[test]
fn long_form_in_any_column_order_is_the_wide_table() {
    let clean = read(CLEAN).unwrap();
    let record = |(person, (item, code)): (usize, (usize, i32))| {
        [
            format!("p{person}"),
            clean.items()[item].name().to_owned(),
            code.to_string(),
        ]
    };
    let mut records = vec![["id", "item", "resp"].map(str::to_owned)];
    records.extend(
        (0..4)
            .flat_map(|person| clean.answers(person).map(move |answer| (person, answer)))
            .map(record),
    );
    for order in [[0, 1, 2], [2, 0, 1], [1, 2, 0]] {
        let lines: Vec<String> = records
            .iter()
            .map(|record| order.map(|at| record[at].as_str()).join(",") + "\n")
            .collect();
        assert_eq!(assert_clean(read(&lines.concat())).ids().unwrap()[3], "p3");
        assert_refused!(
            read(&[lines.concat(), lines[2].clone(), lines[4].clone()].concat()),
            RepeatedPairs,
            "2 (person",
            "\"p0\"",
            "\"b\""
        );
    }
    let named = CsvReader::new()
        .long("who", "what", "how")
        .read_bytes(b"what,who,how,ms\nq,ann,1,0.5\n")
        .unwrap();
    assert_eq!((named.items()[0].name(), named.code(0, 0)), ("q", Some(1)));
}

#[test]
fn broken_files_are_refused_with_the_line_or_name() {
    assert_refused!(
        read(&CLEAN.replace("2,1,\n", "2,1\n")),
        RaggedRow,
        "line 4",
        "2 cells"
    );
    assert_refused!(
        read(&CLEAN.replace("1,2,3", "1,2,3,1")),
        RaggedRow,
        "line 2"
    );
    assert_refused!(read(&CLEAN.replace(",c\n", "\n")), RaggedRow, "line 2");
    assert_refused!(read(&CLEAN.replace(",c\n", ",b\n")), RepeatedName, "\"b\"");
    assert_refused!(read(&CLEAN.replace(",b,", ",,")), UnnamedColumn, "column 2");
    assert_refused!(read(""), Empty);
    assert_refused!(read("a,b,c\n"), Empty, "header");
    assert_refused!(read("1,0,1\n0,1,1\n"), NoHeader, "line 1");
    assert_refused!(
        read("a,b,note\n1,0,fine\n0,1,\"oops\n1,1,good\n"),
        OpenQuote,
        "line 3"
    );
    assert_refused!(
        Responses::from_csv("no such file.csv"),
        Io,
        "no such file.csv"
    );
}

#[test]
fn a_weight_column_weights_the_persons() {
    let responses = assert_clean(
        CsvReader::new()
            .weight_column("w")
            .read_bytes(with_column(["w", "1", "2.5", "1", "3"]).as_bytes()),
    );
    assert_eq!(responses.weights(), [1.0, 2.5, 1.0, 3.0]);
}

#[test]
fn what_could_be_read_two_ways_is_refused() {
    let body = "1,2,3\n3,1,1\n2,2,2\n".repeat(5);
    assert_refused!(
        read(&format!("IC,ID,IE\n{body}")),
        AmbiguousColumn,
        "\"ID\""
    );
    assert_refused!(
        read(&format!("a,b,c\nabsent,absent,absent\n{body}")),
        InvalidCell,
        "line 2"
    );
    assert_refused!(
        read(&format!(
            "a,b,c\n{}",
            body.replace(",1\n", ",skip\n").replace(",2\n", ",skip\n")
        )),
        InvalidCell,
        "skip"
    );
    assert_refused!(
        read("id,item,response,score\n1,a,3,1\n"),
        AmbiguousColumn,
        "score"
    );
    assert_eq!(
        read("subject,student,a\nart,s1,1\nart,s2,0\n")
            .unwrap()
            .ids()
            .unwrap(),
        ["s1", "s2"]
    );
    assert_eq!(read("id,name,value\n1,a,3\n1,b,2\n").unwrap().n_items(), 2);
}
