//! What a reader should know about a data set or a fit.

use std::fmt;

/// Something that was dropped or recoded, or a reason to doubt a fit.
///
/// Traits are held as indices from 0, and printed from 1, or by name where a fit with names is printed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Note {
    /// Lines of a file that are not part of the table: a title, or further header rows.
    SkippedLines { lines: Vec<usize> },
    /// Columns that were not taken for items, and why.
    SkippedColumns {
        columns: Vec<String>,
        reason: &'static str,
    },
    /// Last rows of a file that hold averages or totals, and no person.
    SummaryRows { lines: Vec<usize> },
    /// Ids that stand on several rows. Each row is taken for a person.
    RepeatedIds { count: usize, example: String },
    /// The column that names the persons.
    IdColumn { column: String },
    /// Cells that held a code declared as missing.
    DeclaredMissing { cells: usize },
    /// Labels were turned into the codes 1, 2, .. in this order.
    Recoded { levels: Vec<String> },
    /// Constant or unanswered items that were dropped on request.
    DroppedItems { items: Vec<String> },
    /// Persons who were dropped on request, because these facts were not known of them.
    DroppedPersons { count: usize, facts: Vec<String> },
    /// Persons with no answers, who do not count in the sample size.
    EmptyPersons { count: usize },
    /// Items with a code inside their range that nobody chose. Its two thresholds are one.
    UnusedCodes { items: Vec<String> },
    /// Two items with the same answers, in so little data that it may be chance.
    IdenticalItems { first: String, second: String },
    /// Two items whose answers are the same or mirrored in all but a few cells.
    NearCopies { first: String, second: String },
    /// The items fall into forms that share no person, so nothing links their traits.
    DisconnectedForms { forms: usize },
    /// The persons who had one of these forms are at least `gap` standard deviations from those who
    /// had another, but were fitted as one population.
    UnequalBooklets { forms: usize, gap: f64 },
    /// On this trait most items differ between the groups, so the others may be the biased ones.
    MostItemsBiased { index: usize },
    /// Some of these items may be biased, or else the groups' means differ by another amount.
    DoubtfulBias { items: Vec<String> },
    /// Items whose categories some group uses in a way that no shift or slope describes.
    UnevenBias { items: Vec<String> },
    /// Some traits' loadings are nearly a mixture of the others', so differences between persons can
    /// be moved from one trait to another.
    InseparableMeans,
    /// Items whose slopes the data do not bound.
    RunawayItems { items: Vec<String> },
    /// Items with no loading, or with only weak evidence for the one that they keep.
    WeakItems { items: Vec<String> },
    /// The pattern is two-tier, so these specific traits are independent of all the others.
    SpecificTraits { traits: Vec<usize> },
    /// A trait that fewer than two items clearly measure.
    EmptyTrait { index: usize },
    /// A trait that is no item's main trait.
    NoMainItem { index: usize },
    /// A trait that explains little that the others do not.
    FaintTrait { index: usize },
    /// Two traits whose items fall into sets that no person links, as in some booklets. The data
    /// hardly say which is which from one set to the next, or how the two correlate.
    UnlinkedTraits { first: usize, second: usize },
    /// Another structure is within `gap` of this one on the criterion. In it these items have
    /// another main trait.
    NearTie { items: Vec<String>, gap: f64 },
    /// Items that load about equally on two traits, so that their main trait is a near tie.
    DividedItems { items: Vec<String> },
    /// Earlier answers chose the later items, as in an adaptive test. The items' correlations
    /// mislead there, so no model error could be measured or allowed for.
    RoutedAnswers,
    /// Two traits that correlate so highly that they are probably one.
    MergedTraits { first: usize, second: usize },
    /// The log-likelihood could not be integrated to its usual accuracy, so criteria that rest on
    /// it are unsure.
    InexactLikelihood { error: f64 },
    /// The rows are counted, and stand for this many persons.
    Weighted { rows: usize, persons: f64 },
    /// The rows have sampling weights, and are worth this many unweighted persons.
    SamplingWeights { rows: usize, effective: f64 },
    /// Items with answers in a category that their calibration lacked. The nearest one stands in.
    NearestCategories { items: Vec<String> },
    /// Being given the item `given` depends on the answer to `earlier`, so the persons who answered
    /// it are not like the rest.
    SelectiveGaps { given: String, earlier: String },
    /// Items of the key that the fit does not have.
    AbsentKeyedItems { items: Vec<String> },
    /// Traits that took the names of scales whose items have no signs in the key.
    UnsignedTraits { traits: Vec<usize> },
    /// Independent items explain the data as well as this fit does.
    NoStructure,
    /// The best point is the first or last of its grid, so a better one may lie beyond.
    GridEdge,
}

/// The first few names, and how many more there are.
pub(crate) fn some(names: &[String]) -> String {
    const SHOWN: usize = 12;
    match names.len() {
        0..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &[])
    }
}

impl Note {
    /// The traits that it speaks of.
    pub(crate) fn traits_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::MostItemsBiased { index }
            | Self::EmptyTrait { index }
            | Self::NoMainItem { index }
            | Self::FaintTrait { index } => vec![index],
            Self::UnlinkedTraits { first, second } | Self::MergedTraits { first, second } => {
                vec![first, second]
            }
            Self::SpecificTraits { traits } | Self::UnsignedTraits { traits } => {
                traits.iter_mut().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Its text, with these names for the traits in place of their numbers.
    pub(crate) fn with_names(&self, names: &[String]) -> String {
        let mut text = String::new();
        self.write(&mut text, names)
            .map_or_else(|_| self.to_string(), |()| text)
    }

    fn write(&self, f: &mut impl fmt::Write, names: &[String]) -> fmt::Result {
        let name = |k: &usize| {
            names
                .get(*k)
                .map_or((k + 1).to_string(), |name| format!("{name:?}"))
        };
        match self {
            Self::SkippedLines { lines } => {
                write!(f, "Lines skipped as titles or extra headers: {lines:?}.")
            }
            Self::SkippedColumns { columns, reason } => {
                write!(f, "Not taken for items ({reason}): {}.", some(columns))
            }
            Self::SummaryRows { lines } => {
                write!(f, "Lines skipped as averages or totals: {lines:?}.")
            }
            Self::RepeatedIds { count, example } => write!(
                f,
                "Ids on several rows, such as {example}: {count}. Each row is taken for a person of its own."
            ),
            Self::IdColumn { column } if column.is_empty() => {
                write!(f, "Person ids come from the unnamed first column.")
            }
            Self::IdColumn { column } => write!(f, "Person ids come from the column {column}."),
            Self::DeclaredMissing { cells } => {
                write!(f, "Cells with a code declared as missing: {cells}.")
            }
            Self::Recoded { levels } => {
                write!(
                    f,
                    "Levels were coded from 1 in this order: {}.",
                    levels.join(", ")
                )
            }
            Self::DroppedItems { items } => {
                write!(f, "Dropped as constant or unanswered: {}.", some(items))
            }
            Self::DroppedPersons { count, facts } => {
                write!(f, "Persons dropped for a gap in {}: {count}.", some(facts))
            }
            Self::UnequalBooklets { forms, gap } => write!(
                f,
                "The {forms} forms went to persons who differ by {gap:.2} SD or more, but were linked as one population. \
                 Unless earlier answers chose the forms, that link is biased: make `booklets` the groups."
            ),
            Self::MostItemsBiased { index } => write!(
                f,
                "Half or more of the items of trait {} are flagged. The data cannot say that the rest are the fair ones, so name anchors that you trust.",
                name(index)
            ),
            Self::DoubtfulBias { items } => write!(
                f,
                "The data can hardly tell bias in some of these items from a difference in the means, so name anchors that you trust: {}.",
                some(items)
            ),
            Self::UnevenBias { items } => write!(
                f,
                "The groups space the categories of these items differently, which no shift or slope describes; set them free by partial invariance: {}.",
                some(items)
            ),
            Self::InseparableMeans => write!(
                f,
                "The loadings hardly tell the traits apart, so the means of groups and the effects of covariates can be traded between traits. See their standard errors."
            ),
            Self::EmptyPersons { count } => {
                write!(f, "Persons with no answers, who are not counted: {count}.")
            }
            Self::UnusedCodes { items } => {
                write!(
                    f,
                    "These items skip a code, which nobody chose; check that the codes beyond it are real: {}.",
                    some(items)
                )
            }
            Self::IdenticalItems { first, second } => {
                write!(f, "{first} and {second} have the same or mirrored answers.")
            }
            Self::NearCopies { first, second } => write!(
                f,
                "{second} is nearly a copy of {first}. The two may take a trait for themselves, so leave one out."
            ),
            Self::DisconnectedForms { forms } => {
                write!(
                    f,
                    "The items fall into {forms} forms that share no person; nothing links their traits."
                )
            }
            Self::RunawayItems { items } => {
                write!(f, "The data do not bound the slopes of: {}.", some(items))
            }
            Self::WeakItems { items } => {
                write!(f, "Weak evidence for any loading of: {}.", some(items))
            }
            Self::SpecificTraits { traits } => {
                let numbers: Vec<String> = traits.iter().map(name).collect();
                write!(
                    f,
                    "The pattern has two tiers, so these traits are independent of all others: {}.",
                    some(&numbers)
                )
            }
            Self::EmptyTrait { index } => {
                write!(
                    f,
                    "Fewer than two items clearly measure trait {}; try fewer traits.",
                    name(index)
                )
            }
            Self::NoMainItem { index } => {
                write!(
                    f,
                    "Trait {} is the main trait of no item. It may be a way of answering, or one trait too many.",
                    name(index)
                )
            }
            Self::FaintTrait { index } => {
                write!(
                    f,
                    "Trait {} explains little that the others do not; try fewer traits.",
                    name(index)
                )
            }
            Self::UnlinkedTraits { first, second } => write!(
                f,
                "The items of traits {} and {} fall into sets that share no person, so the data can hardly tell the two apart.",
                name(first),
                name(second)
            ),
            Self::NearTie { items, gap } => write!(
                f,
                "A near tie: another structure is within {gap:.1} on the criterion. In it these items have another main trait: {}.",
                some(items)
            ),
            Self::DividedItems { items } => {
                write!(
                    f,
                    "A near tie for the main trait of these items, which load about equally on two: {}.",
                    some(items)
                )
            }
            Self::RoutedAnswers => write!(
                f,
                "Earlier answers chose the later items, as in an adaptive test, so plain BIC judges the traits, with no allowance for model error."
            ),
            Self::MergedTraits { first, second } => {
                write!(
                    f,
                    "Traits {} and {} are hard to tell apart; try fewer traits.",
                    name(first),
                    name(second)
                )
            }
            Self::InexactLikelihood { error } => write!(
                f,
                "The log-likelihood is uncertain by {error:.1}; do not rely on smaller differences."
            ),
            Self::Weighted { rows, persons } => {
                write!(
                    f,
                    "The weights are counts: {rows} rows stand for {persons:.0} persons."
                )
            }
            Self::SamplingWeights { rows, effective } => write!(
                f,
                "Sampling weights with a design effect of {:.2}: the {rows} persons count as {effective:.0}.",
                *rows as f64 / effective.max(1.0)
            ),
            Self::NearestCategories { items } => write!(
                f,
                "Answers in a category that the calibration lacked count as the nearest one in: {}.",
                some(items)
            ),
            Self::SelectiveGaps { given, earlier } => write!(
                f,
                "Who answered {given} depends on the answer to {earlier}, as in an adaptive test or after a filter question."
            ),
            Self::AbsentKeyedItems { items } => write!(
                f,
                "These items of the key are not among the fitted ones, so their scales go without them: {}.",
                some(items)
            ),
            Self::UnsignedTraits { traits } => write!(
                f,
                "The key gives no signs, so these traits point the way in which most of their items rise, which may be against their names: {}.",
                some(&traits.iter().map(name).collect::<Vec<_>>())
            ),
            Self::NoStructure => write!(
                f,
                "No structure: independent items explain these data as well."
            ),
            Self::GridEdge => {
                write!(
                    f,
                    "The best point is at the edge of the grid; a better one may lie beyond it."
                )
            }
        }
    }
}
