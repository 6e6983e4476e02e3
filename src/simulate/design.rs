//! Recipes for random items.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::seq::{SliceRandom, index};
use rand_distr::StandardNormal;

use crate::error::{check_count, check_limit, check_option};
use crate::kernel::{Stream, stream};
use crate::models::{ItemModel, Mgrm};
use crate::{Parameters, Responses, Result, limits};

/// Which items each person answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gaps {
    /// All of them.
    None,
    /// This many, at random.
    Answers(usize),
    /// Any two of this many blocks of consecutive items.
    AnyTwoBlocks(usize),
    /// Two neighbours on a ring of this many blocks of consecutive items.
    RingOfBlocks(usize),
}

/// The order of a design's items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemOrder {
    /// At random.
    Shuffled,
    /// All of the first trait's items, then the second's, and so on. Those with cross-loadings
    /// lead.
    ByTrait,
    /// One item of each trait in turn.
    Interleaved,
}

/// A recipe for a data set whose truth is known. Options are checked by
/// [`simulate`](Self::simulate).
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Design {
    persons: usize,
    traits: usize,
    items_per_trait: usize,
    crossing: usize,
    categories: usize,
    correlation: f64,
    /// Without a range, the prenet paper's ladder.
    main: Option<Range<f64>>,
    cross: Range<f64>,
    intercepts: Range<f64>,
    reversed: f64,
    minor_traits: usize,
    order: ItemOrder,
    gaps: Gaps,
    model: Model,
}

/// A design's item model, which is compared by name.
#[derive(Clone, Debug)]
struct Model(Arc<dyn ItemModel>);

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

/// A simulated data set, and its truth.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulated {
    /// The answers.
    pub responses: Responses,
    /// The parameters that they came from.
    pub parameters: Parameters,
    /// Each person's true traits.
    pub traits: DMatrix<f64>,
}

impl Design {
    /// Ten binary items for each trait, in shuffled order, with main loadings from U(1, 2) and
    /// intercepts from U(-1, 1). Three of each ten also load U(0.6, 1.2) on another trait. The
    /// traits correlate 0.3.
    pub fn block(persons: usize, traits: usize) -> Self {
        let (main, intercepts) = (Some(1.0..2.0), -1.0..1.0);
        Self {
            persons,
            traits,
            items_per_trait: 10,
            crossing: 3,
            categories: 2,
            correlation: 0.3,
            main,
            cross: 0.6..1.2,
            intercepts,
            reversed: 0.0,
            minor_traits: 0,
            order: ItemOrder::Shuffled,
            gaps: Gaps::None,
            model: Model(Arc::new(Mgrm)),
        }
    }

    /// The prenet paper's design: three independent traits, each with five binary items whose
    /// loadings are 0.4, 0.7, 1.0, 1.3 and 1.6, and whose intercepts are 0.
    pub fn prenet(persons: usize) -> Self {
        Self {
            main: None,
            ..Self::block(persons, 3)
                .items_per_trait(5, 0)
                .correlation(0.0)
                .intercepts(0.0..0.0)
                .order(ItemOrder::ByTrait)
        }
    }

    /// Items that follow no factor model exactly, as real ones do not.
    ///
    /// It is [`block`](Self::block) with eight items a trait, two of which also load U(0.8, 1.3) on
    /// another, and 30% of the items reversed. Besides, each item has a random row of length 1.2 on
    /// 50 minor independent traits. [`Simulated`] holds the main traits only.
    pub fn rough(persons: usize, traits: usize) -> Self {
        Self {
            cross: 0.8..1.3,
            reversed: 0.3,
            minor_traits: 50,
            ..Self::block(persons, traits).items_per_trait(8, 2)
        }
    }

    /// The items' model, by default [`Mgrm`].
    ///
    /// Own parameters are at their starts, and a model's fixed slope replaces the drawn ones.
    /// Partial credit and nominal items get the category shares that a graded item has where eta
    /// is 0.
    pub fn model(self, model: impl ItemModel + 'static) -> Self {
        Self {
            model: Model(Arc::new(model)),
            ..self
        }
    }

    /// The share of the items whose loadings are negative, chosen at random.
    pub fn reversed(self, share: f64) -> Self {
        Self {
            reversed: share,
            ..self
        }
    }

    /// The number of items for each trait, and how many of them have a cross-loading.
    pub fn items_per_trait(self, items_per_trait: usize, crossing: usize) -> Self {
        Self {
            items_per_trait,
            crossing,
            ..self
        }
    }

    /// The number of categories. With three or more, the intercepts are spread evenly from 2 to -2
    /// around the item's own.
    pub fn categories(self, categories: usize) -> Self {
        Self { categories, ..self }
    }

    /// The correlation of every pair of traits.
    pub fn correlation(self, correlation: f64) -> Self {
        Self {
            correlation,
            ..self
        }
    }

    /// The range of the main loadings.
    pub fn main_loadings(self, range: Range<f64>) -> Self {
        Self {
            main: Some(range),
            ..self
        }
    }

    /// The range of the items' intercepts.
    pub fn intercepts(self, intercepts: Range<f64>) -> Self {
        Self { intercepts, ..self }
    }

    /// The order of the items, which also decides what is in each block of a booklet design.
    pub fn order(self, order: ItemOrder) -> Self {
        Self { order, ..self }
    }

    /// Which items each person answers.
    pub fn gaps(self, gaps: Gaps) -> Self {
        Self { gaps, ..self }
    }

    /// Draws items, persons and answers.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or a size is past its [limit](crate::limits).
    pub fn simulate(&self, seed: u64) -> Result<Simulated> {
        let items = self.traits.saturating_mul(self.items_per_trait);
        check_count("traits", self.traits, limits::TRAITS)?;
        check_count("items", items, limits::ITEMS)?;
        check_limit("categories", self.categories, limits::CATEGORIES)?;
        check_option(
            self.categories >= 2,
            "the number of categories",
            "at least 2",
            self.categories,
        )?;
        check_option(
            (0.0..=1.0).contains(&self.reversed),
            "the share reversed",
            "from 0 to 1",
            self.reversed,
        )?;
        let fits = match self.gaps {
            Gaps::None => true,
            Gaps::Answers(answers) => (1..=items).contains(&answers),
            Gaps::AnyTwoBlocks(blocks) | Gaps::RingOfBlocks(blocks) => {
                (2..=items).contains(&blocks)
            }
        };
        check_option(fits, "the gaps", "possible with this many items", self.gaps)?;
        let answers = match self.gaps {
            Gaps::None => items,
            Gaps::Answers(answers) => answers,
            Gaps::AnyTwoBlocks(blocks) | Gaps::RingOfBlocks(blocks) => 2 * items.div_ceil(blocks),
        };
        // The main traits are held twice: alone, and with the minor ones.
        let each = answers.max(2 * self.traits + self.minor_traits);
        check_count("persons", self.persons, limits::PERSONS)?;
        check_limit(
            "simulated answers or trait values",
            self.persons.saturating_mul(each),
            limits::VALUES,
        )?;

        let parameters = self.parameters(&mut stream(seed, 0))?;
        let traits = super::traits(&parameters, self.persons, seed)?;
        let block = |block: usize, of: usize| block * items / of..(block + 1) * items / of;
        let (whole, all_traits) =
            self.with_minor_traits(&parameters, &traits, &mut stream(seed, 3));
        let responses = super::answers(
            &whole,
            &all_traits,
            seed,
            |person, rng, chosen| match self.gaps {
                Gaps::None => chosen.extend(0..items),
                Gaps::Answers(answers) => chosen.extend(index::sample(rng, items, answers)),
                Gaps::AnyTwoBlocks(blocks) => chosen.extend(
                    index::sample(rng, blocks, 2)
                        .into_iter()
                        .flat_map(|at| block(at, blocks)),
                ),
                Gaps::RingOfBlocks(blocks) => chosen.extend(
                    [person, person + 1]
                        .into_iter()
                        .flat_map(|at| block(at % blocks, blocks)),
                ),
            },
        )?;
        Ok(Simulated {
            responses,
            parameters,
            traits,
        })
    }

    /// The items and the persons' traits, with the minor traits after the main ones.
    fn with_minor_traits(
        &self,
        main: &Parameters,
        traits: &DMatrix<f64>,
        rng: &mut Stream,
    ) -> (Parameters, DMatrix<f64>) {
        const MINOR_LENGTH: f64 = 1.2;
        let size = self.traits + self.minor_traits;
        let mut extended = |matrix: &DMatrix<f64>| {
            let entry = |row, k| {
                if k < self.traits {
                    matrix[(row, k)]
                } else {
                    rng.sample(StandardNormal)
                }
            };
            DMatrix::from_fn(matrix.nrows(), size, entry)
        };
        let mut loadings = extended(&main.loadings);
        for mut row in loadings.columns_range_mut(self.traits..).row_iter_mut() {
            row *= MINOR_LENGTH / row.norm();
        }
        // Answers are drawn at given traits, so their distribution plays no part.
        let whole = Parameters {
            loadings,
            mean: DVector::zeros(size),
            covariance: DMatrix::identity(size, size),
            ..main.clone()
        };
        (whole, extended(traits))
    }

    fn parameters(&self, rng: &mut Stream) -> Result<Parameters> {
        let (size, each) = (self.traits, self.items_per_trait);
        let uniform = |range: &Range<f64>, rng: &mut Stream| {
            range.start + (range.end - range.start) * rng.random::<f64>()
        };
        let mut rows: Vec<usize> = (0..size * each).collect();
        match self.order {
            ItemOrder::Shuffled => rows.shuffle(rng),
            ItemOrder::ByTrait => {}
            ItemOrder::Interleaved => {
                rows.chunks_mut(each).for_each(|own| own.shuffle(rng));
                rows = (0..rows.len())
                    .map(|item| rows[item % size * each + item / size])
                    .collect();
            }
        }
        let (mut loadings, mut intercepts) = (DMatrix::zeros(rows.len(), size), Vec::new());
        for (item, &row) in rows.iter().enumerate() {
            let (main, place) = (row / each, row % each);
            loadings[(item, main)] = self
                .main
                .as_ref()
                .map_or(0.4 + 0.3 * place as f64, |range| uniform(range, rng));
            if place < self.crossing && size > 1 {
                loadings[(item, (main + rng.random_range(1..size)) % size)] =
                    uniform(&self.cross, rng);
            }
            let (own, last) = (uniform(&self.intercepts, rng), self.categories - 2);
            intercepts.push(
                (0..=last)
                    .map(|m| {
                        if last == 0 {
                            own
                        } else {
                            own + 2.0 - 4.0 * m as f64 / last as f64
                        }
                    })
                    .collect(),
            );
        }
        for item in index::sample(
            rng,
            rows.len(),
            (self.reversed * rows.len() as f64).round() as usize,
        ) {
            loadings
                .row_mut(item)
                .apply(|loading| *loading = 0.0 - *loading);
        }
        self.with_model(Parameters::new(Mgrm, loadings, intercepts)?)?
            .with_covariance(DMatrix::from_fn(size, size, |k, l| {
                if k == l { 1.0 } else { self.correlation }
            }))
    }

    /// The graded items as items of the design's model.
    fn with_model(&self, graded: Parameters) -> Result<Parameters> {
        let model = &self.model.0;
        let constants_of = |item: usize| {
            let mut constants = if self.categories == 2 || model.is_cumulative_logit() {
                graded.intercepts[item].clone()
            } else {
                model.intercepts_for(&graded.probabilities_at(item, 0.0).collect::<Vec<_>>())
            };
            constants.extend(
                model
                    .own_parameters(self.categories)
                    .iter()
                    .map(|own| own.start),
            );
            constants
        };
        let constants = (0..graded.n_items()).map(constants_of).collect();
        let fixed = |drawn: f64| {
            model
                .fixed_slope()
                .filter(|_| drawn != 0.0)
                .map_or(drawn, |slope| slope * drawn.signum())
        };
        let models = vec![model.clone(); graded.n_items()].into();
        Parameters::assemble(
            models,
            graded.catalogue,
            graded.loadings.map(fixed),
            constants,
        )
    }
}
