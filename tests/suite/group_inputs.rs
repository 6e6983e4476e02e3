//! Groups and covariates that cannot be fitted, and calls that have no use for them.

use sparse_mirt::data::{Covariate, Fact};
use sparse_mirt::groups::Invariance;
use sparse_mirt::models::{Gpcm, Mgrm};
use sparse_mirt::samplers::Gibbs;
use sparse_mirt::scoring::Scorer;
use sparse_mirt::simulate::{self, Design};
use sparse_mirt::{Estimator, Note, Responses};

use crate::common::*;

const PERSONS: usize = 600;

fn answers() -> Responses {
    Design::block(PERSONS, 1)
        .categories(3)
        .simulate(1)
        .unwrap()
        .responses
}

fn with<T: ToString>(responses: Responses, name: &str, value: impl Fn(usize) -> T) -> Responses {
    responses
        .with_fact(Fact::new(name, (0..PERSONS).map(value)))
        .unwrap()
}

fn halves(responses: Responses) -> Responses {
    with(responses, "g", |person| ["a", "b"][person % 2])
}

fn by_group() -> Estimator<Mgrm> {
    Estimator::new(Mgrm, 1).groups("g")
}

#[test]
fn groups_that_cannot_be_fitted_are_named() {
    let fit = |value: &dyn Fn(usize) -> String| by_group().fit(&with(answers(), "g", value));
    assert_refused!(by_group().fit(&answers()), UnknownFact, "\"g\"");
    assert_refused!(fit(&|_| "all".into()), InvalidFact, "the same for everyone");
    assert_refused!(fit(&|person| person.to_string()), TooLarge, "groups");
    assert_refused!(
        fit(&|person| if person < 4 { "few" } else { "many" }.into()),
        SmallGroup,
        "\"few\" has 4"
    );
    assert_refused!(
        fit(&|person| ["a", "b", ""][person % 3].into()),
        MissingFact,
        "200 persons",
        "row 3"
    );
    assert_refused!(
        fit(&|person| ["1", "2", "-99"][person % 3].into()),
        InvalidFact,
        "-99"
    );
    assert_eq!(
        fit(&|person| ["1.1", "1.10"][person % 2].into())
            .unwrap()
            .group_sizes()
            .len(),
        2
    );
    assert_refused!(
        by_group().reference_group("z").fit(&halves(answers())),
        InvalidFact,
        "\"z\"",
        "a, b"
    );
}

#[test]
fn spellings_of_one_value_are_one_group_and_numbers_keep_their_order() {
    let responses = with(answers(), "g", |person| {
        ["10", "9", "9.0", "Other", "other "][person % 5]
    });
    let fit = by_group().fit(&responses).unwrap();
    let names: Vec<&str> = fit
        .parameters()
        .groups()
        .iter()
        .map(|group| group.name)
        .collect();
    assert_eq!(
        (names, fit.group_sizes()),
        (vec!["9", "10", "Other"], vec![240.0, 120.0, 240.0])
    );
}

#[test]
fn persons_without_a_group_can_be_dropped_with_a_note() {
    let responses = with(answers(), "g", |person| ["a", "b", ""][person % 3]);
    let fit = by_group()
        .fit(&responses.drop_persons_without(["g"]).unwrap())
        .unwrap();
    assert_eq!(fit.n_persons(), 400.0);
    assert!(
        fit.notes()
            .iter()
            .any(|note| matches!(note, Note::DroppedPersons { count: 200, .. }))
    );
    assert_refused!(fit.score(&responses), MissingFact);
    assert_refused!(
        fit.score(&with(answers(), "g", |_| "c")),
        InvalidFact,
        "\"c\""
    );
    assert_refused!(fit.standard_errors(&halves(answers())), OtherResponses);
}

#[test]
fn groups_need_a_chain_of_shared_items() {
    let fit = |invariance: Invariance, shared: usize| {
        let is_given = |person: usize, item: usize| {
            if person.is_multiple_of(2) {
                item < 5 + shared
            } else {
                item >= 5
            }
        };
        let responses = changed(&answers(), |person, item, code| {
            code.filter(|_| is_given(person, item))
        });
        by_group().invariance(invariance).fit(&halves(responses))
    };
    assert_refused!(fit(Invariance::Scalar, 0), UnlinkedGroups, "\"b\" to \"a\"");
    assert_refused!(fit(Invariance::partial(["item6"]), 1), UnlinkedGroups);
    assert_eq!(
        fit(Invariance::Metric, 2).unwrap().parameters().n_items(),
        12
    );
}

#[test]
fn a_code_that_one_group_never_gave_is_fitted_or_named() {
    let is_lost =
        |person: usize, item: usize, code| item == 3 && person.is_multiple_of(2) && code == Some(1);
    let responses = halves(changed(&answers(), |person, item, code| {
        if is_lost(person, item, code) {
            Some(0)
        } else {
            code
        }
    }));
    let metric = by_group()
        .invariance(Invariance::Metric)
        .fit(&responses)
        .unwrap();
    assert_eq!(metric.parameters().items()[3].codes(), [0, 2]);
    assert!(
        metric
            .standard_errors(&responses)
            .unwrap()
            .intercepts
            .concat()
            .iter()
            .all(|&error| error < 1.0)
    );
    assert!(metric.score(&halves(answers())).is_ok());
    let credit = Estimator::new(Gpcm, 1).groups("g");
    assert!(is_finite(&credit.fit(&responses).unwrap()));
    assert_refused!(
        credit.compare_groups(&responses),
        UnusedCategory,
        "\"a\"",
        "\"item4\"",
        "code 1"
    );
}

#[test]
fn covariates_that_cannot_be_fitted_are_named() {
    let fit = |value: &dyn Fn(usize) -> String| {
        let responses = with(halves(answers()), "x", |person| person % 7);
        by_group()
            .covariates(["x", "y"])
            .fit(&with(responses, "y", value))
    };
    assert_refused!(
        fit(&|person| (0.1 * (person % 7) as f64 - 0.2).to_string()),
        CollinearCovariates,
        "\"y\""
    );
    assert_refused!(
        fit(&|person| (0.3 * (person % 2) as f64).to_string()),
        CollinearCovariates,
        "\"y\""
    );
    assert_refused!(fit(&|_| "4".into()), InvalidFact, "the same for everyone");
    let mostly = |odd: &str| {
        fit(&|person| {
            if person == 9 {
                odd.into()
            } else {
                (20 + person % 50).to_string()
            }
        })
    };
    assert_refused!(mostly("NaN"), MissingFact, "row 10");
    assert_refused!(mostly("old"), InvalidFact, "\"old\"");
    assert_refused!(mostly("1e200"), InvalidFact, "1e200");
    assert_refused!(mostly("-99"), InvalidFact, "-99", "missing");
    assert!(mostly("70").is_ok());
}

#[test]
fn numbers_can_be_labels() {
    let responses = with(answers(), "region", |person| [3, 1, 20][person % 3]);
    let terms = |covariate: Covariate| {
        let fit = Estimator::new(Mgrm, 1)
            .covariates([covariate])
            .fit(&responses)
            .unwrap();
        fit.parameters().regression().unwrap().terms
    };
    assert_eq!(terms("region".into()), ["region - 8"]);
    assert_eq!(
        terms(Covariate::categorical("region")),
        ["region = 3", "region = 20"]
    );
}

#[test]
fn options_and_calls_that_do_not_go_with_groups_are_refused() {
    let responses = halves(answers());
    let plain = || Estimator::new(Mgrm, 1);
    assert_refused!(
        plain().invariance(Invariance::Metric).fit(&responses),
        InvalidOption,
        "groups"
    );
    assert_refused!(plain().biased_items(&responses), InvalidOption, "groups");
    assert_refused!(
        by_group()
            .invariance(Invariance::Metric)
            .explore(&responses),
        UnusedOption,
        "invariance"
    );
    assert_refused!(
        by_group().anchors(["item1"]).fit(&responses),
        UnusedOption,
        "anchors"
    );
    assert_refused!(
        by_group().anchors(["nothing"]).biased_items(&responses),
        UnknownItem
    );
    assert_refused!(
        by_group().sample_cap(f64::NAN).biased_items(&responses),
        InvalidOption,
        "cap"
    );
    assert_refused!(
        by_group().sampler(Gibbs::default()).fit(&responses),
        InvalidParameters,
        "chain"
    );

    let model = by_group().fit(&responses).unwrap().parameters().clone();
    assert_refused!(Scorer::new(&model).score_one([(0, 1)]), SeveralPopulations);
    assert_refused!(
        sparse_mirt::adaptive::AdaptiveTest::builder(&model).build(),
        SeveralPopulations
    );
    assert_refused!(simulate::traits(&model, 5, 1), SeveralPopulations);
    assert_refused!(model.population(&[("h", "a")]), InvalidParameters, "\"h\"");
}
