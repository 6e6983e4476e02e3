//! How much guessing the answers leave room for.

use crate::Responses;

/// This share of the persons count as the weakest.
const WEAKEST: f64 = 0.1;
/// With fewer answers from them, an item keeps its floor.
const FEWEST_ANSWERS: f64 = 20.0;

/// Lowers each item's floor to the share of the weakest persons who pass it.
///
/// A model's floors are only where its guessing starts. One that is too high inflates every
/// correlation of a hard item, which hides the test's narrower traits.
pub fn possible_floors(responses: &Responses, mut floors: Vec<f64>) -> Vec<f64> {
    if floors.iter().all(|&floor| floor == 0.0) {
        return floors;
    }
    let catalogue = &responses.catalogue;
    let credit = |&cell: &u32| {
        let (item, category) = catalogue.locate(cell);
        (
            item,
            category as f64 / (catalogue.cells(item).len() - 1).max(1) as f64,
        )
    };
    let total = |person: usize| {
        responses
            .row(person)
            .iter()
            .map(|cell| credit(cell).1)
            .sum::<f64>()
    };
    let length = |person: usize| responses.row(person).len() as f64;
    let weights = responses.effective_weights();
    let persons = || (0..responses.n_persons()).filter(|&person| length(person) > 1.0);
    let bar = lowest_part(
        persons()
            .map(|person| (total(person) / length(person), weights[person]))
            .collect(),
    );

    let mut answers = vec![0.0; floors.len()];
    let mut passes = vec![0.0; floors.len()];
    for person in persons() {
        let total = total(person);
        for (item, credit) in responses.row(person).iter().map(credit) {
            // An item must not help to choose the persons who judge it.
            if (total - credit) / (length(person) - 1.0) <= bar {
                answers[item] += weights[person];
                passes[item] += weights[person] * credit;
            }
        }
    }
    for item in (0..floors.len()).filter(|&item| answers[item] >= FEWEST_ANSWERS) {
        floors[item] = floors[item].min(passes[item] / answers[item]);
    }
    floors
}

/// The value up to which the weakest persons lie, from each person's value and weight.
fn lowest_part(mut persons: Vec<(f64, f64)>) -> f64 {
    persons.sort_by(|first, second| first.0.total_cmp(&second.0));
    let mut left = WEAKEST * persons.iter().map(|(_, weight)| weight).sum::<f64>();
    let last = persons.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    last.map_or(0.0, |(value, _)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::{M2pl, M3pl};
    use crate::simulate::Design;

    #[test]
    fn only_floors_that_the_weakest_persons_fall_below_are_lowered() {
        let hard = Design::block(4000, 1)
            .items_per_trait(30, 0)
            .intercepts(-2.0..-1.0);
        let floors = |design: Design| {
            possible_floors(&design.simulate(1).unwrap().responses, vec![0.12; 30])
        };
        assert_eq!(floors(hard.clone().model(M3pl)), [0.12; 30]);
        assert!(floors(hard.model(M2pl)).iter().all(|&floor| floor < 0.1));
    }
}
