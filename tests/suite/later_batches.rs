//! A fit or a saved model that meets other data: nothing is matched by position.

use sparse_mirt::adaptive::{AdaptiveTest, FixedLength, Step};
use sparse_mirt::data::CsvReader;
use sparse_mirt::estimation::Traits;
use sparse_mirt::models::{ItemModel, M2pl, Mgrm};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::scoring::{ScoreStatus, Scorer};
use sparse_mirt::{Estimator, Note, Parameters, Responses, confirm, explore};

use crate::common::*;

fn reversed_columns(responses: &Responses) -> Responses {
    responses
        .select_items(responses.items().iter().rev().map(|item| item.name()))
        .unwrap()
}

#[test]
fn a_fits_pattern_follows_its_items() {
    let responses = base(3).responses;
    let fit = explore(&responses, 2).unwrap();
    let [same, reordered] = [&responses, &reversed_columns(&responses)]
        .map(|data| confirm(data, fit.pattern()).unwrap());
    assert_close(
        &[reordered.log_likelihood()],
        &[same.log_likelihood()],
        1e-3,
    );
    let renamed = responses
        .with_names((0..10).map(|item| format!("q{item}")))
        .unwrap();
    assert_refused!(confirm(&renamed, fit.pattern()), InvalidParameters, "q0");
}

#[test]
fn standard_errors_are_only_for_the_fitted_responses() {
    let data = base(3);
    let fit = confirm(&data.responses, &true_pattern(&data)).unwrap();
    let shuffled = reversed_columns(&data.responses)
        .select_persons((0..400).rev())
        .unwrap();
    let [own, same] =
        [&data.responses, &shuffled].map(|responses| fit.standard_errors(responses).unwrap());
    assert_close(own.loadings.as_slice(), same.loadings.as_slice(), 1e-9);
    let one_changed = changed(&data.responses, |person, item, code| {
        code.filter(|_| (person, item) != (5, 5))
    });
    let weighted = data
        .responses
        .clone()
        .with_sampling_weights(vec![1.0; 400])
        .unwrap();
    for other in [
        one_changed,
        weighted,
        data.responses.select_persons(0..399).unwrap(),
    ] {
        assert_refused!(fit.standard_errors(&other), OtherResponses);
    }
}

#[test]
fn fixed_items_that_nobody_answered_set_no_scale() {
    let data = base(2);
    let on_first: Vec<usize> = (0..10)
        .filter(|&item| data.parameters.loadings()[(item, 0)] != 0.0)
        .take(3)
        .collect();
    let on_second = (0..10)
        .filter(|&item| data.parameters.loadings()[(item, 0)] == 0.0)
        .take(2);
    let anchors = on_first
        .iter()
        .copied()
        .chain(on_second)
        .map(|item| data.parameters.items()[item].name());
    let estimator =
        Estimator::new(Mgrm, 2).fixed_items(data.parameters.select_items(anchors).unwrap());
    assert!(estimator.explore(&data.responses).is_ok());
    let unanswered = changed(&data.responses, |_, item, code| {
        code.filter(|_| !on_first.contains(&item))
    });
    for estimator in [estimator.clone(), estimator.traits(Traits::Known)] {
        assert_refused!(
            estimator.explore(&unanswered),
            Unidentified,
            "nobody answered",
            "trait 1"
        );
    }
}

/// A saved and loaded model of a file in which the categories have these labels.
fn model_with_labels(labels: [&str; 3]) -> Parameters {
    let line = |row: Vec<Option<i32>>| {
        row.iter()
            .map(|code| labels[code.unwrap() as usize])
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    let text = "a,b,c,d,e,f,g,h,i,j\n".to_owned()
        + &rows(&base(3).responses)
            .into_iter()
            .map(line)
            .collect::<String>();
    let responses = CsvReader::new()
        .levels(labels.map(|label| [label]))
        .read_bytes(text.as_bytes())
        .unwrap();
    Parameters::from_json(&explore(&responses, 2).unwrap().parameters().to_json()).unwrap()
}

#[test]
fn labels_are_matched_by_their_text_whatever_levels_are_given_later() {
    let model = model_with_labels(["No", "Maybe", "Yes"]);
    let scorer = Scorer::new(&model);
    let score = |reader: CsvReader, text: &str| {
        Ok::<_, sparse_mirt::Error>(scorer.score(&reader.read_bytes(text.as_bytes())?)?.get(0))
    };
    let expected = scorer.score_one([(0, 3), (1, 3), (2, 2)]).ok();
    let new = CsvReader::new;
    for reader in [
        new().levels([["yes"], ["maybe"], ["no"]]),
        new().levels([["Maybe"], ["Yes"]]),
        new().like(model.items()),
    ] {
        assert_eq!(score(reader, "b,a,c\nYes,Yes,Maybe\n").unwrap(), expected);
    }
    assert_refused!(score(new(), "b,a,c\nYes,Yes,Maybe\n"), UnorderedLabels);
    assert_refused!(
        score(new(), "b,a,c\n3,3,Maybe\n"),
        AmbiguousColumn,
        "\"c\"",
        "like"
    );
    assert_refused!(
        score(new().levels([["Ja"], ["Nein"]]), "a,b\nJa,Ja\n"),
        UnknownLabel,
        "Ja"
    );
    assert_refused!(
        score(new().levels([["Yes", "Maybe"]]), "a,b\nYes,Yes\n"),
        UnknownLabel,
        "Yes = Maybe"
    );

    let model = model_with_labels(["3", "1", "2"]);
    let batch = CsvReader::new().read_bytes(b"a,b\n3,2\n").unwrap();
    let scorer = Scorer::new(&model);
    assert_eq!(
        scorer.score(&batch).unwrap().get(0),
        scorer.score_one([(0, 1), (1, 3)]).ok()
    );
}

#[test]
fn an_unseen_category_of_the_scale_counts_as_the_nearest_and_flags_its_person() {
    let responses = base(5).responses;
    let lacking = changed(&responses, |_, item, code| {
        code.map(|code| if item == 0 { code.min(3) } else { code })
    });
    let fit = explore(&lacking, 2).unwrap();
    let (scores, capped) = (fit.score(&responses).unwrap(), fit.score(&lacking).unwrap());
    assert_eq!(scores.estimates(), capped.estimates());
    for (person, &status) in scores.statuses().iter().enumerate() {
        assert_eq!(
            status == ScoreStatus::NearestCategory,
            responses.code(person, 0) == Some(4)
        );
    }
    assert_refused!(
        Scorer::new(fit.parameters()).score_one([(0, 5)]),
        UnknownCode,
        "item1",
        "code 5"
    );
    let anchored = Estimator::new(Mgrm, 2)
        .fixed_items(fit.parameters().clone())
        .fit(&responses)
        .unwrap();
    assert_eq!(
        anchored.notes(),
        [Note::NearestCategories {
            items: vec!["item1".into()]
        }]
    );

    let mut session = AdaptiveTest::builder(fit.parameters())
        .first_item(0)
        .build()
        .unwrap()
        .start(0);
    session.answer(0, 4).unwrap();
    assert!(
        session.score().status == ScoreStatus::NearestCategory
            && matches!(session.step(), Step::Ask(_))
    );
}

#[test]
fn a_declared_scale_is_saved_and_a_binary_item_stays_binary() {
    let line = |row: Vec<Option<i32>>| {
        row.iter()
            .flatten()
            .map(i32::to_string)
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    let text = "a,b,c,d,e,f,g,h,i,j\n".to_owned()
        + &rows(&base(3).responses)
            .into_iter()
            .map(line)
            .collect::<String>();
    let responses = CsvReader::new()
        .scale(0..=3)
        .read_bytes(text.as_bytes())
        .unwrap();
    let scorer = Scorer::new(
        &Parameters::from_json(&explore(&responses, 2).unwrap().parameters().to_json()).unwrap(),
    );
    assert_eq!(
        scorer.score_one([(0, 3)]).unwrap().estimate,
        scorer.score_one([(0, 2)]).unwrap().estimate
    );
    assert_refused!(scorer.score_one([(0, 4)]), UnknownCode);

    let mixed = Parameters::new(
        Mgrm,
        DMatrix::from_element(3, 1, 1.0),
        vec![vec![0.0], vec![0.0], vec![1.0, -1.0]],
    )
    .unwrap();
    assert_refused!(Scorer::new(&mixed).score_one([(0, 2)]), UnknownCode);
}

#[derive(Debug)]
struct Guessing(f64);

impl ItemModel for Guessing {
    fn name(&self) -> &'static str {
        "guessing"
    }

    fn log_probability(&self, eta: f64, intercepts: &[f64], category: usize) -> f64 {
        let wrong = (1.0 - self.0) * M2pl.log_probability(eta, intercepts, 0).exp();
        if category == 0 {
            wrong.ln()
        } else {
            (-wrong).ln_1p()
        }
    }

    fn intercepts_for(&self, shares: &[f64]) -> Vec<f64> {
        M2pl.intercepts_for(shares)
    }
}

#[test]
fn an_outside_model_with_other_constants_is_another_model() {
    let item = |floor, name| {
        Parameters::new(
            Guessing(floor),
            DMatrix::from_element(1, 1, 1.0),
            vec![vec![0.0]],
        )
        .unwrap()
        .with_names([name])
        .unwrap()
    };
    let json = item(0.25, "a").to_json();
    assert_eq!(
        Parameters::from_json_with(Guessing(0.25), &json).unwrap(),
        item(0.25, "a")
    );
    assert_refused!(
        Parameters::from_json_with(Guessing(0.2), &json),
        InvalidModelFile,
        "constants"
    );
    assert!(
        item(0.25, "a").with_items_of(&item(0.25, "b")).is_ok()
            && item(0.25, "a") != item(0.2, "a")
    );
    assert_refused!(
        item(0.25, "a").with_items_of(&item(0.2, "b")),
        InvalidParameters,
        "different probabilities"
    );
}

fn estimate(model: &Parameters, reader: CsvReader, text: &str) -> sparse_mirt::Result<Vec<f64>> {
    Ok(Scorer::new(model)
        .score(&reader.read_bytes(text.as_bytes())?)?
        .estimate(0)
        .to_vec())
}

/// A model with no levels, whose items have three codes from this one.
fn model_with_codes(lowest: i32) -> Parameters {
    let responses = changed(&base(3).responses, |_, _, code| {
        code.map(|code| code + lowest)
    });
    explore(&responses, 2).unwrap().parameters().clone()
}

#[test]
fn numbers_and_levels_are_never_matched_by_a_guess() {
    let new = CsvReader::new;
    let model = model_with_labels(["No", "Maybe", "Yes"]);
    assert_refused!(
        estimate(&model, new(), "a,b\n1,2\n"),
        UnknownLabel,
        "Maybe",
        "levels"
    );
    assert_eq!(
        estimate(
            &model,
            new().levels([["0", "No"], ["1", "Maybe"], ["2", "Yes"]]),
            "a,b\n1,2\n"
        )
        .unwrap(),
        estimate(&model, new().like(model.items()), "a,b\nMaybe,Yes\n").unwrap()
    );

    let (numbers, words) = ("item1,item2\n1,2\n", "item1,item2\nNo,Maybe\n");
    let model = model_with_codes(1);
    let expected = estimate(&model, new(), numbers).unwrap();
    assert_eq!(
        estimate(&model, new().levels([["No"], ["Maybe"], ["Yes"]]), words).unwrap(),
        expected
    );
    assert_eq!(
        estimate(&model, new().levels([[0], [1], [2], [3]]), numbers).unwrap(),
        expected
    );
    assert_refused!(
        estimate(
            &model,
            new().levels([["?"], ["No"], ["Maybe"], ["Yes"]]),
            words
        ),
        UnknownLabel
    );
    assert_refused!(
        estimate(&model, new().levels([[3], [2], [1]]), numbers),
        UnknownLabel
    );

    let model = model_with_codes(0);
    let expected = estimate(&model, new(), numbers).unwrap();
    assert_eq!(
        estimate(&model, new().levels([[0], [1], [2]]), numbers).unwrap(),
        expected
    );
    assert_eq!(
        estimate(&model, new().levels([["No", "1"], ["Maybe", "2"]]), words).unwrap(),
        expected
    );
}

#[test]
fn a_misnamed_item_is_not_left_out_of_a_batch() {
    let model = model_with_codes(1);
    let like = || CsvReader::new().like(model.items());
    for text in [
        "item1,itme2\n1,2\n",
        "item1,Item 2\n1,\n",
        "id,item,resp\nann,item1,1\nann,itme2,2\n",
    ] {
        assert_refused!(
            like().read_bytes(text.as_bytes()),
            AmbiguousColumn,
            "2\"",
            "exclude"
        );
    }
    assert!(
        like()
            .exclude(["itme2"])
            .read_bytes(b"item1,itme2\n1,2\n")
            .is_ok()
    );
    let notes = like()
        .read_bytes(b"item1,sex,room\n1,2,114\n")
        .unwrap()
        .summary()
        .to_string();
    assert!(
        notes.contains("sex, room") && notes.contains("not in the file): item10, item2"),
        "{notes}"
    );
}

#[test]
fn a_stored_test_outlives_its_new_items_and_stays_ended() {
    let bank = base(2).parameters;
    let test = |length, new: &str| {
        AdaptiveTest::builder(&bank)
            .stopping(FixedLength(length))
            .new_items([new], 1)
            .build()
            .unwrap()
    };
    let mut session = test(4, "old").start(1);
    while let Step::Ask(item) = session.step() {
        session.answer(item, 1).unwrap();
    }
    for later in [test(4, "old"), test(4, "fresh"), test(8, "old")] {
        let restored = later.restore(&session.record()).unwrap();
        assert_eq!(
            (restored.score(), restored.step()),
            (session.score(), session.step())
        );
    }
}
