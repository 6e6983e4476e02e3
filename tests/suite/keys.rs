//! Scoring keys: their files, and what they do to a fit.

use sparse_mirt::data::{Key, Sign};
use sparse_mirt::estimation::{Parameter, Placement};
use sparse_mirt::models::{Mgrm, Rasch};
use sparse_mirt::simulate::{Design, Simulated};
use sparse_mirt::{Estimator, Note, Responses, confirm, explore};

use crate::common::*;

/// Most items of each trait are reversed, so that a fit alone points the wrong way.
fn mostly_reversed() -> Simulated {
    let design = Design::block(1500, 3).items_per_trait(6, 0).categories(4);
    design.reversed(0.7).simulate(3).unwrap()
}

#[test]
fn a_key_names_orders_and_turns_the_traits_and_changes_nothing_else() {
    let data = mostly_reversed();
    let plain = explore(&data.responses, 3).unwrap();
    assert!((plain.loadings() - data.parameters.loadings()).amax() > 2.0);
    let keyed = plain.clone().with_key(&true_key(&data)).unwrap();

    assert_eq!(keyed.parameters().trait_names(), ["S0", "S1", "S2"]);
    assert_close(
        &flat(keyed.loadings()),
        &flat(data.parameters.loadings()),
        0.4,
    );
    assert_close(
        &flat(&keyed.correlation()),
        &flat(data.parameters.covariance()),
        0.1,
    );
    assert_eq!(
        (keyed.bic(), keyed.n_loadings()),
        (plain.bic(), plain.n_loadings())
    );
    let last = &keyed.path().last().unwrap().loadings;
    assert_close(&flat(last), &flat(keyed.loadings()), 0.5);
    let refit = confirm(&data.responses, keyed.pattern()).unwrap();
    assert_close(&[refit.log_likelihood()], &[keyed.log_likelihood()], 2.0);
    assert_eq!(
        keyed
            .key_comparison()
            .unwrap()
            .named(Placement::AsKeyed)
            .len(),
        18
    );
    assert_eq!(keyed.clone().with_key(&true_key(&data)).unwrap(), keyed);
}

#[test]
fn constraints_follow_their_traits() {
    let data = mostly_reversed();
    let triples = true_key(&data);
    let backwards = triples.items().map(|item| {
        let scale = triples
            .scales()
            .iter()
            .find(|scale| triples.sign(item, scale).is_some())
            .unwrap();
        (scale.clone(), item, triples.sign(item, scale))
    });
    let mut backwards: Vec<_> = backwards.collect();
    backwards.sort_by(|a, b| b.0.cmp(&a.0));
    let key = Key::with_signs(
        backwards
            .into_iter()
            .map(|(scale, item, sign)| (item, scale, sign)),
    )
    .unwrap();

    let estimator =
        Estimator::confirming(Mgrm, true_pattern(&data)).fix(Parameter::covariance(0, 1), 0.0);
    let fit = estimator
        .fit(&data.responses)
        .unwrap()
        .with_key(&key)
        .unwrap();
    assert_eq!(fit.parameters().trait_names(), ["S2", "S1", "S0"]);
    let errors = fit.standard_errors(&data.responses).unwrap();
    assert!(errors.covariance[(1, 2)] == 0.0 && errors.covariance[(0, 1)] > 0.0);
}

#[test]
fn the_comparison_finds_each_kind_of_departure() {
    let slopes = [
        [2.0, 0.0],
        [2.0, 0.0],
        [2.0, 0.0],
        [-2.0, 0.0],
        [2.0, 1.3],
        [0.0, 2.0],
        [0.2, 0.0],
        [0.0, 2.0],
        [0.0, 2.0],
        [0.0, 2.0],
        [0.0, 2.0],
    ];
    let truth =
        sparse_mirt::Parameters::from_rows(Mgrm, &slopes, vec![vec![1.0, -1.0]; 11]).unwrap();
    let traits = sparse_mirt::simulate::traits(&truth, 3000, 1).unwrap();
    let responses = sparse_mirt::simulate::responses(&truth, &traits, 2).unwrap();
    let pairs = (1..=10)
        .chain([12])
        .map(|number| (format!("item{number}"), if number <= 7 { "A" } else { "B" }));
    let key = Key::new(pairs).unwrap().reversed([""; 0]).unwrap();

    let fit = explore(&responses, 2).unwrap().with_key(&key).unwrap();
    let comparison = fit.key_comparison().unwrap();
    for (placement, item) in [
        (Placement::OppositeSign, "item4"),
        (Placement::CrossLoading, "item5"),
        (Placement::Elsewhere, "item6"),
        (Placement::MeasuresNothing, "item7"),
        (Placement::Unkeyed, "item11"),
    ] {
        assert_eq!(comparison.named(placement), [item], "{comparison}");
    }
    assert!(fit.notes().contains(&Note::AbsentKeyedItems {
        items: vec!["item12".into()]
    }));
}

#[test]
fn merged_split_and_unrelated_traits_are_named_as_such() {
    let data = Design::block(2000, 2)
        .items_per_trait(8, 0)
        .simulate(1)
        .unwrap();
    let fit = explore(&data.responses, 2).unwrap();
    let mut members: Vec<(usize, usize)> = fit.clusters().into_iter().flatten().zip(1..).collect();
    members.sort_unstable();
    let names = |scale: fn(usize) -> &'static str| {
        let pairs = members
            .iter()
            .enumerate()
            .map(|(place, (_, number))| (format!("item{number}"), scale(place)));
        let keyed = fit.clone().with_key(&Key::new(pairs).unwrap()).unwrap();
        let mut names = keyed.parameters().trait_names();
        names.sort();
        names
    };
    let merged = names(|place| ["A", "B", "C", "C"][place / 4]);
    assert!(
        merged == ["A + B", "C"] || merged == ["B + A", "C"],
        "{merged:?}"
    );
    assert_eq!(names(|_| "A"), ["A", "A (2)"]);
    assert_eq!(names(|place| ["A", "B"][place % 2]), ["T1", "T2"]);
}

#[test]
fn a_key_is_a_pattern_and_gives_fixed_slopes_their_signs() {
    let design = Design::block(1500, 2)
        .items_per_trait(6, 0)
        .main_loadings(0.99..1.01);
    let data = design.reversed(0.4).simulate(2).unwrap();
    let key = true_key(&data);
    let fit = Estimator::confirming(Rasch, key.pattern().unwrap())
        .fit(&data.responses)
        .unwrap();
    assert_close(
        &flat(fit.loadings()),
        &flat(data.parameters.loadings()),
        0.011,
    );

    let guide = key.guiding_pattern(data.responses.items()).unwrap();
    let guided = Estimator::new(Mgrm, 2)
        .pattern(guide)
        .explore(&data.responses)
        .unwrap();
    assert_eq!(guided.clusters(), data.parameters.clusters());
}

#[test]
fn keys_are_read_as_people_save_them() {
    let clean = Key::new([("q1", "A"), ("q2", "A"), ("q3", "B")]).unwrap();
    let signed = clean.clone().reversed(["q2"]).unwrap();
    let read = |text: &str| Key::from_csv(written("key.csv", text));
    assert_eq!(
        read("item,scale\nq1,A\nq2,A\nq3,B\nfiller,\n").unwrap(),
        clean
    );
    assert_eq!(read("item,scale,sign\nq1,A,\nq2,A,\nq3,B,").unwrap(), clean);
    for text in [
        "item,scale,sign\nq1,A,1\nq2,A,-1\nq3,B,+1\n",
        "\u{feff}Item;Scale;Sign\r\nq1;A;+\r\nq2;A;-\r\nq3;B;+\r\n;;\r\n",
        "\"\",\"item\",\"scale\",\"sign\"\n\"1\",\"q1\",\"A\",1.0\n\"2\",\"q2\",\"A\",-1.0\n\"3\",\"q3\",\"B\",1.0\n",
        "scale\titem\tsign\nA\tq1\t\nA\t q2 \tR\nB\tq3\t\n",
        "item,subscale,reversed\nq1,A,0\nq2,A,1\nq3,B,0\n",
        "item,scale,Reverse scored\nq1,A,no\nq2,A,Yes\nq3,B,FALSE\n",
        "item,scale,sign,notes\nq1,A,1,\nq2,A,\u{2212}1,\nq3,B,1,new\n",
    ] {
        assert_eq!(read(text).unwrap(), signed, "{text}");
    }
    let worded = read("item,scale,wording\nq1,A,\"Calm, mostly\"\nq2,A,\nq3,B,\n").unwrap();
    assert_eq!(worded, clean.with_wording([("q1", "Calm, mostly")]));

    assert_refused!(read("item,group\nq1,A\n"), InvalidKey, "\"scale\"", "group");
    assert_refused!(
        read("item,scale,sign\nq1,A,1\nq2,A,0\n"),
        InvalidCell,
        "line 3",
        "sign"
    );
    assert_refused!(
        read("item,scale,sign\nq1,A,1\nq1,A,-1\n"),
        InvalidKey,
        "two signs"
    );
    let fit = explore(&base(2).responses, 2).unwrap();
    assert_refused!(fit.with_key(&signed), InvalidKey, "q1", "item1");
}

#[test]
#[ignore = "needs the real data"]
fn the_humour_scales_point_the_way_of_their_key() {
    const SCALES: [&str; 4] = ["Affiliative", "Enhancing", "Aggressive", "Defeating"];
    let reversed = [1, 7, 9, 15, 16, 17, 22, 23, 25, 29, 31];
    let unsigned =
        Key::new((0..32).map(|item| (format!("Q{}", item + 1), SCALES[item % 4]))).unwrap();
    let key = unsigned
        .clone()
        .reversed(reversed.map(|number| format!("Q{number}")))
        .unwrap();
    let responses = Responses::from_csv(data_path("keyed/hsq.csv")).unwrap();
    let plain = explore(&responses, 4).unwrap();

    let fit = plain.clone().with_key(&key).unwrap();
    assert_eq!(fit.parameters().trait_names(), SCALES);
    for (index, item) in responses.items().iter().enumerate() {
        let is_reversed = key.sign(item.name(), SCALES[index % 4]) == Some(Sign::Reversed);
        assert_eq!(fit.loadings()[(index, index % 4)] < 0.0, is_reversed);
    }
    assert!(
        plain
            .with_key(&unsigned)
            .unwrap()
            .to_string()
            .contains("gives no signs")
    );
}

#[test]
fn a_confirmed_key_sets_the_direction_of_a_mostly_reversed_scale() {
    let data = Design::block(500, 1)
        .items_per_trait(6, 0)
        .simulate(1)
        .unwrap();
    let names = || data.responses.items().iter().map(|item| item.name());
    let responses = changed(&data.responses, |_, item, code| {
        if item < 4 {
            code.map(|code| 1 - code)
        } else {
            code
        }
    });
    let key = Key::new(names().map(|name| (name, "Calm")))
        .unwrap()
        .reversed(names().take(4))
        .unwrap();
    let fit = confirm(&responses, &key.pattern().unwrap()).unwrap();
    let is_reversed: Vec<bool> = fit.loadings().iter().map(|&a| a < 0.0).collect();
    assert_eq!(is_reversed, [true, true, true, true, false, false]);
    assert_eq!(
        fit.loadings_table(None).unwrap().title(),
        "Standardised loadings"
    );
}

#[test]
fn na_in_a_key_is_a_gap_or_negative_affect_or_else_refused() {
    let read = |text: &str| Key::from_csv(written("key_with_na.csv", text));
    let from_r = read("item,scale,sign,text\na,Calm,1,NA\nb,Calm,-1,NA\nc,NA,NA,NA\n").unwrap();
    assert_eq!(
        from_r,
        read("item,scale,sign\na,Calm,1\nb,Calm,-1\n").unwrap()
    );
    assert_eq!(
        read("item,scale\na,PA\nb,NA\n").unwrap().scales(),
        ["PA", "NA"]
    );
    assert!(
        read("item,scale\na,Calm\nb,NA\n")
            .unwrap_err()
            .to_string()
            .contains("NA may be")
    );
}
