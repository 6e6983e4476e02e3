//! Responses as people code them.

use sparse_mirt::diagnostics::Diagnostics;
use sparse_mirt::models::{Mgrm, Pattern};
use sparse_mirt::nalgebra::DMatrix;
use sparse_mirt::scoring::ScoreStatus;
use sparse_mirt::simulate::{Design, Gaps, ItemOrder};
use sparse_mirt::{Estimator, Fit, Note, Responses, confirm, explore, metrics};

use crate::common::*;

fn fit(responses: &Responses) -> Fit {
    explore(responses, 2).unwrap()
}

#[test]
fn rows_matrices_and_triples_agree() {
    let responses = changed(&base(3).responses, |person, item, code| {
        code.filter(|_| (person + item) % 7 > 0)
    });
    let matrix = DMatrix::from_fn(400, 10, |person, item| {
        responses.code(person, item).map_or(f64::NAN, f64::from)
    });
    assert_eq!(Responses::from_matrix(&matrix).unwrap(), responses);
    let triples = (0..4000).map(|at| {
        (
            at % 400,
            format!("item{}", at / 400 + 1),
            responses.code(at % 400, at / 400),
        )
    });
    assert_eq!(
        rows(&Responses::from_triples(triples).unwrap()),
        rows(&responses)
    );
    assert_refused!(
        Responses::from_matrix(&matrix.add_scalar(0.5)),
        InvalidCell,
        "item1",
        "row 2"
    );
    assert_refused!(
        Responses::from_rows([vec![1, 2], vec![1]]),
        RaggedRow,
        "line 2"
    );
    assert_refused!(responses.with_names(["a"; 10]), RepeatedName);
}

#[test]
fn any_coding_gives_the_same_fit_and_is_kept() {
    for (categories, shift, scale) in [(5, 1, 1), (2, 1, 1), (5, -2, 1), (2, -1, 2), (5, 0, 25)] {
        let responses = base(categories).responses;
        let recoded = fit(&changed(&responses, |_, _, code| {
            code.map(|code| scale * code + shift)
        }));
        assert_eq!(
            (recoded.loadings(), recoded.notes()),
            (fit(&responses).loadings(), &[][..])
        );
        assert_eq!(
            recoded.parameters().items()[0].codes(),
            (0..categories as i32)
                .map(|code| scale * code + shift)
                .collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_code_for_missing_is_refused_until_it_is_declared() {
    for (categories, sentinel) in [
        (5, 99),
        (5, -9),
        (2, 9),
        (7, 9),
        (2, 99),
        (5, 555),
        (5, 8),
        (5, 7),
    ] {
        let with = |gap: Option<i32>| {
            changed(&base(categories).responses, |person, item, code| {
                if (person + 3 * item) % 50 == 0 {
                    gap
                } else {
                    code
                }
            })
        };
        let marked = with(Some(sentinel));
        assert_refused!(
            explore(&marked, 2),
            StrayCode,
            "item1",
            &sentinel.to_string(),
            "declare it missing"
        );
        let declared = fit(&marked.with_missing(&[sentinel]).unwrap());
        assert_eq!(
            (declared.loadings(), declared.notes()),
            (
                fit(&with(None)).loadings(),
                &[Note::DeclaredMissing { cells: 80 }][..]
            )
        );
        assert_eq!(fit(&marked.trust_codes()).intercepts()[0].len(), categories);
    }
}

#[test]
fn codes_for_missing_next_to_the_scale_are_refused() {
    let responses = base(5).responses;
    for codes in [&[0][..], &[6], &[-1], &[6, 7, 8, 9], &[-2, -1]] {
        let marked = changed(&responses, |person, item, code| {
            let at = 7 * person + 3 * item;
            if at % 17 == 0 {
                Some(codes[at % codes.len()])
            } else {
                code.map(|code| code + 1)
            }
        });
        // Beside an item that has a 0, no code is unused between -1 and 1.
        let marked = changed(&marked, |person, item, code| {
            if item == 9 {
                Some(person as i32 % 2)
            } else {
                code
            }
        });
        assert_refused!(
            explore(&marked, 2),
            GapCodes,
            &format!("{codes:?}"),
            "item1,"
        );
        assert!(explore(&marked.clone().trust_codes(), 2).is_ok());
    }
}

#[test]
fn gaps_that_cluster_in_a_few_persons_are_refused_and_a_real_third_code_is_not() {
    let design = Design::block(1500, 1).items_per_trait(12, 0);
    let clustered = changed(
        &design.simulate(1).unwrap().responses,
        |person, item, code| {
            if person % 8 == 0 && (person / 8 + item) % 3 > 0 {
                Some(-1)
            } else {
                code
            }
        },
    );
    assert_refused!(explore(&clustered, 1), GapCodes, "[-1]");
    for (seed, categories) in (0..20).flat_map(|seed| [(seed, 3), (seed, 5), (seed, 8)]) {
        let data = design
            .clone()
            .categories(categories)
            .main_loadings(0.0..1.5)
            .reversed(0.3)
            .simulate(seed)
            .unwrap();
        let real = changed(&data.responses, |_, _, code| code.map(|code| code - 1));
        assert!(
            sparse_mirt::compare_traits(&real).is_ok(),
            "{seed}, {categories}"
        );
    }
}

#[test]
fn a_near_copy_is_named() {
    let responses = base(5).responses;
    let near = changed(&responses, |person, item, code| {
        if item == 6 && person > 3 {
            responses.code(person, 1)
        } else {
            code
        }
    });
    assert!(fit(&near).notes().contains(&Note::NearCopies {
        first: "item2".into(),
        second: "item7".into()
    }));
}

#[test]
fn items_keep_the_thresholds_that_exist() {
    let change = |person, item, code: i32| match (item, code) {
        (0, 3) => 2,
        (1, 6) => 5,
        (2, 0) => i32::from(person != 7),
        (2, _) if person == 7 => 0,
        (3, _) => i32::from(code > 3),
        (4, _) => code / 3,
        _ => code,
    };
    let fit = fit(&changed(&base(7).responses, |person, item, code| {
        code.map(|code| change(person, item, code))
    }));
    assert!(is_finite(&fit));
    assert_eq!(
        fit.intercepts()[..6]
            .iter()
            .map(Vec::len)
            .collect::<Vec<_>>(),
        [5, 5, 6, 1, 2, 6]
    );
    assert_eq!(
        fit.parameters().items()[0].threshold_labels(),
        ["0|1", "1|2", "2|4", "4|5", "5|6"]
    );
    assert_eq!(
        fit.notes(),
        [Note::UnusedCodes {
            items: vec!["item1".into()]
        }]
    );
}

#[test]
fn constant_items_are_all_listed_and_dropping_them_shifts_no_pattern() {
    let data = Design::block(500, 2).simulate(1).unwrap();
    let responses = changed(&data.responses, |_, item, code| {
        [Some(1), code, None].get(item).copied().unwrap_or(code)
    });
    assert_refused!(
        explore(&responses, 2),
        ConstantItems,
        "item1, item3",
        "drop_constant_items"
    );
    let kept = responses.drop_constant_items().unwrap();
    let names = (1..=20).rev().map(|number| format!("item{number}"));
    let reversed = Pattern::from_loadings(
        &data
            .parameters
            .loadings()
            .select_rows(&(0..20).rev().collect::<Vec<_>>()),
    )
    .unwrap();
    for pattern in [true_pattern(&data), reversed.with_names(names).unwrap()] {
        let fit = confirm(&kept, &pattern).unwrap();
        assert_eq!(
            metrics::compare(
                fit.loadings(),
                &data.parameters.loadings().clone().remove_rows_at(&[0, 2])
            )
            .unwrap()
            .cer,
            1.0
        );
        assert_eq!(
            fit.notes(),
            [Note::DroppedItems {
                items: vec!["item1".into(), "item3".into()]
            }]
        );
    }
}

#[test]
fn persons_with_no_answers_do_not_count_but_keep_their_place() {
    let responses = Design::block(400, 3).simulate(1).unwrap().responses;
    let mut padded = rows(&responses);
    padded.insert(2, vec![None; 30]);
    let padded = Responses::from_rows(padded).unwrap();
    let (with, without) = (
        explore(&padded, 3).unwrap(),
        explore(&responses, 3).unwrap(),
    );
    assert_eq!(
        (with.n_persons(), with.bic(), with.notes()),
        (400.0, without.bic(), &[Note::EmptyPersons { count: 1 }][..])
    );
    let scores = with.score(&padded).unwrap();
    assert_eq!(
        (scores.n_persons(), scores.statuses()[2], scores.estimate(2)),
        (401, ScoreStatus::NoAnswers, &[0.0; 3][..])
    );
    assert_eq!(
        scores.estimate(3),
        without.score(&responses).unwrap().estimate(2)
    );
}

#[test]
fn reversed_items_only_change_sign() {
    let responses = Design::block(1000, 2)
        .items_per_trait(6, 1)
        .categories(4)
        .order(ItemOrder::ByTrait)
        .simulate(1)
        .unwrap()
        .responses;
    let (plain, reversed) = (
        fit(&responses),
        fit(&changed(&responses, |_, item, code| {
            code.map(|code| if item % 2 == 1 { 3 - code } else { code })
        })),
    );
    assert_close(
        &[reversed.log_likelihood()],
        &[plain.log_likelihood()],
        1e-3,
    );
    let restored = reversed
        .loadings()
        .map_with_location(|item, _, a| if item % 2 == 1 { -a } else { a });
    assert_close(
        metrics::align(&restored, plain.loadings())
            .unwrap()
            .as_slice(),
        plain.loadings().as_slice(),
        1e-3,
    );
    assert_eq!(reversed.pattern(), plain.pattern());
}

#[test]
fn a_copied_or_mirrored_column_is_named() {
    for (categories, mirrored) in [(2, false), (2, true), (5, false), (5, true)] {
        let responses = base(categories).responses;
        let copy = |person| {
            responses
                .code(person, 1)
                .filter(|_| person % 9 > 0)
                .map(|code| {
                    if mirrored {
                        categories as i32 - code
                    } else {
                        code
                    }
                })
        };
        let responses = changed(
            &responses,
            |person, item, code| if item == 6 { copy(person) } else { code },
        );
        assert_refused!(
            explore(&responses, 2),
            DuplicateItems,
            "\"item2\"",
            "\"item7\"",
            if mirrored { "mirror" } else { "copy" }
        );
    }
}

#[test]
fn booklets_and_sparse_logs_are_fitted_and_unseen_pairs_are_unavailable() {
    let data = Design::block(3000, 2)
        .items_per_trait(15, 2)
        .simulate(1)
        .unwrap();
    let booklets = changed(&data.responses, |person, item, code| {
        code.filter(|_| item / 10 != 2 * (person % 2))
    });
    let fitted = fit(&booklets);
    assert!(
        metrics::recovery(fitted.loadings(), data.parameters.loadings())
            .unwrap()
            .cer
            > 0.96
            && fitted.notes().is_empty()
    );
    let residuals = Diagnostics::new(&fitted, &booklets)
        .unwrap()
        .residual_correlations()
        .unwrap();
    assert!(
        residuals.get(0, 29).is_none()
            && residuals.get(0, 15).is_some()
            && residuals.largest().len() == 435 - 100
    );

    let apart = changed(&data.responses, |person, item, code| {
        code.filter(|_| item / 15 == person % 2)
    });
    assert!(
        fit(&apart)
            .notes()
            .contains(&Note::DisconnectedForms { forms: 2 })
    );
    let log = Design::block(5000, 2)
        .items_per_trait(50, 5)
        .gaps(Gaps::Answers(10))
        .simulate(1)
        .unwrap();
    assert!(
        metrics::recovery(
            Estimator::new(Mgrm, 2)
                .explore(&log.responses)
                .unwrap()
                .loadings(),
            log.parameters.loadings()
        )
        .unwrap()
        .cer > 0.96
    );
}

#[test]
fn a_code_that_fills_whole_rows_or_blocks_is_refused_and_a_real_floor_is_not() {
    let responses = base(5).responses;
    let skips: [fn(usize, usize) -> bool; 2] = [
        |person, _| person % 33 == 0,
        |person, item| person % 5 < 2 && item > 5,
    ];
    for skips in skips {
        let marked = changed(&responses, |person, item, code| {
            if skips(person, item) {
                Some(0)
            } else {
                code.map(|code| code + 1)
            }
        });
        assert_refused!(explore(&marked, 2), GapCodes, "[0]", "item10");
    }
    let symptoms = changed(&base(8).responses, |_, _, code| {
        code.map(|code| (code - 5).max(0))
    });
    assert!(explore(&symptoms, 2).is_ok());
}

#[test]
fn the_ends_of_a_centred_scale_are_real_though_some_persons_favour_both() {
    let responses = Design::block(3000, 1)
        .items_per_trait(10, 0)
        .categories(5)
        .simulate(1)
        .unwrap()
        .responses;
    let centred = changed(&responses, |person, _, code| {
        code.map(|code| {
            if person % 3 == 0 {
                2 * (code - 2).signum()
            } else {
                (code - 2).signum()
            }
        })
    });
    assert!(explore(&centred, 1).is_ok());
}
