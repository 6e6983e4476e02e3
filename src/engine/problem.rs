//! Options and responses, checked against each other once.

use std::borrow::Cow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::layout::Layout;
use super::settings::{Settings, Traits};
use super::{duplicates, identification};
use crate::correlations::{Correlations, is_routed};
use crate::data::{Catalogue, Fingerprint};
use crate::error::{check_count, check_limit, check_option, check_positive, check_shape, check_strength};
use crate::models::{Entry, Pattern, check_categories, required_loadings};
use crate::samplers::Points;
use crate::selection::Evidence;
use crate::{Error, Note, Parameters, Responses, Result, limits};

/// The default prior's SD is the typical slope, within these bounds. The log of an adaptive test
/// hides its slopes, which are steep because the test chose them so.
const NARROWEST_PRIOR: f64 = 1.25;
const WIDEST_PRIOR: f64 = 3.0;
const ADAPTIVE_PRIOR: f64 = 2.5;
/// A questionnaire with skipped sections has more than this share of its cells answered.
const SAMPLED_SHARE: f64 = 0.6;

/// What the penalised entries are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Nothing: they are free.
    Unpenalised,
    Penalised,
    /// A search decides them, under the default prior.
    Search,
    /// They are free under the default prior, and the number of traits will change.
    Counting,
}

#[derive(Debug)]
pub struct Problem<'a> {
    pub settings: Cow<'a, Settings>,
    /// The persons who count. Under a quadrature rule, those who answered alike are one row.
    pub responses: Cow<'a, Responses>,
    pub fingerprint: Fingerprint,
    pub sample_size: f64,
    /// The weight of the answers in each cell.
    pub counts: Vec<f64>,
    pub layout: Layout,
    /// Independent items at the observed shares, but with everything fixed in place.
    pub base: Parameters,
    /// The log-likelihood of independent items.
    pub independence: f64,
    pub correlations: Arc<Correlations>,
    /// Whether earlier answers chose the later items.
    pub is_routed: bool,
    /// Whether the average person saw only a small part of the items, as in booklets and adaptive tests.
    pub is_sampled: bool,
    /// The precision of the prior on each loading.
    pub ridge: f64,
    /// The sampler's first level that suits the data, and its points.
    pub first_level: usize,
    pub coarsest: Points,
    pub notes: Vec<Note>,
}

impl<'a> Problem<'a> {
    pub fn new(settings: &'a Settings, given: &'a Responses, purpose: Purpose) -> Result<Self> {
        check_options(settings)?;
        check_count("answers", given.n_answers(), usize::MAX)?;
        let (first_level, coarsest) = coarsest(settings, given)?;
        let sample_size = given.sample_size();
        check_option(
            sample_size >= 2.0,
            "the number of persons with answers, as their weights count them,",
            "at least 2",
            sample_size,
        )?;
        let layout = layout(settings, given, purpose)?;

        let mut responses = given.counted()?;
        let catalogue = checked_items(settings, &responses, &layout)?;
        if let Cow::Owned(translated) = responses.translated(&catalogue)? {
            responses = Cow::Owned(translated);
        }
        let counts = responses.counts();
        let base = base(settings, catalogue, &counts, &layout)?;
        identification::check(&layout, &base, &counts)?;

        settings.monitor.report("correlating the items", 0, None)?;
        let correlations = Arc::new(Correlations::new(&responses, responses.effective_weights()));
        let is_routed = !correlations.is_complete && is_routed(&responses, &counts);
        let is_sampled = counts.iter().sum::<f64>() < SAMPLED_SHARE * sample_size * base.n_items() as f64;
        let mut notes = given.all_notes();
        notes.extend(responses.notes()[given.notes().len()..].iter().cloned());
        notes.extend(duplicates::check(&responses, &correlations)?);
        if coarsest.is_rule() && coarsest.chain.is_none() && purpose != Purpose::Counting {
            responses = Cow::Owned(responses.merged());
        }
        // In a small sample a chain's slopes can wander off to a step function, and never come back.
        let guarded =
            purpose != Purpose::Unpenalised && (purpose != Purpose::Penalised || coarsest.chain.is_some());
        let prior = settings.slope_prior.unwrap_or(match (guarded, is_routed && is_sampled) {
            (false, _) => f64::INFINITY,
            (true, true) => ADAPTIVE_PRIOR,
            (true, false) => correlations.typical_slope().clamp(NARROWEST_PRIOR, WIDEST_PRIOR),
        });
        let items = (0..base.n_items()).map(|item| &counts[base.catalogue.cells(item)]);
        let independence =
            items.flat_map(|counts| counts.iter().zip(shares(counts)).map(|(n, share)| n * share.ln())).sum();
        let settings = Cow::Borrowed(settings);
        Ok(Self {
            settings,
            fingerprint: Fingerprint::of(&responses),
            responses,
            sample_size,
            counts,
            layout,
            base,
            independence,
            correlations,
            is_routed,
            is_sampled,
            ridge: prior.powi(-2),
            first_level,
            coarsest,
            notes,
        })
    }

    /// The same answers, with every item free on this many independent traits.
    pub fn dense(&self, traits: usize) -> Result<Problem<'_>> {
        let items = self.base.n_items();
        let mut settings = self.settings.clone().into_owned();
        settings.n_traits = traits;
        let (first_level, coarsest) = coarsest(&settings, &self.responses)?;
        let pattern = Pattern::build(items, traits, |_, _| Entry::Free);
        let base = Parameters {
            loadings: DMatrix::zeros(items, traits),
            mean: DVector::zeros(traits),
            covariance: DMatrix::identity(traits, traits),
            ..self.base.clone()
        };
        Ok(Problem {
            settings: Cow::Owned(settings),
            responses: Cow::Borrowed(&self.responses),
            counts: self.counts.clone(),
            layout: Layout { pattern, traits: Traits::Independent, fixed_intercepts: vec![0; items] },
            base,
            correlations: self.correlations.clone(),
            first_level,
            coarsest,
            notes: Vec::new(),
            ..*self
        })
    }

    /// Whether these are adaptive tests, whose correlations say nothing of model error or of the number of traits.
    pub fn is_adaptive_log(&self) -> bool {
        self.is_routed && self.is_sampled
    }

    /// The weight of those who answered each item.
    pub fn respondents(&self) -> Vec<f64> {
        (0..self.base.n_items())
            .map(|item| self.counts[self.base.catalogue.cells(item)].iter().sum())
            .collect()
    }

    pub fn n_traits(&self) -> usize {
        self.settings.n_traits
    }

    /// The weight, in persons, of the prior that keeps correlations away from 1.
    pub fn correlation_prior(&self) -> f64 {
        let in_use = self.ridge > 0.0 && self.layout.traits == Traits::Correlated;
        if in_use { 1.0 / (1.0 / 4.0 + 1.0 / self.sample_size) } else { 0.0 }
    }

    /// An amount of log-likelihood, raised for huge samples so that they need no more passes than large ones.
    pub fn scaled(&self, amount: f64) -> f64 {
        amount * (1.0 + self.sample_size / 20_000.0)
    }

    /// How many of an item's penalised loadings it has to keep, so as to measure something.
    pub fn required(&self, item: usize) -> usize {
        required_loadings(self.layout.pattern.row(item))
    }

    /// The pattern in which the penalised loadings that are zero here are fixed, and the others free.
    pub fn pattern_of(&self, parameters: &Parameters) -> Pattern {
        self.layout.pattern.decided(|item, k| parameters.loadings[(item, k)] != 0.0)
    }

    /// The evidence for a pattern in which the penalised entries have been decided.
    pub fn evidence(&self, log_likelihood: f64, pattern: &Pattern) -> Evidence {
        let mut n_parameters = self.layout.with_pattern(pattern.clone()).parameters(&self.base).len();
        if self.layout.floats() {
            // A nearly dense pattern leaves the axes free, and parameters that only turn them do not count.
            let size = self.n_traits();
            let turns = size * (size - 1) / if self.layout.traits == Traits::Correlated { 1 } else { 2 };
            n_parameters -= turns.saturating_sub(pattern.count(Entry::is_fixed)).min(n_parameters);
        }
        let mut evidence = Evidence::new(log_likelihood, n_parameters, self.sample_size);
        for item in 0..pattern.n_items() {
            let searched = self
                .layout
                .pattern
                .row(item)
                .iter()
                .zip(pattern.row(item))
                .filter(|(entry, _)| **entry == Entry::Penalised);
            evidence.n_candidates += searched.clone().count() - self.required(item);
            evidence.n_selected +=
                searched.filter(|(_, entry)| !entry.is_fixed()).count().saturating_sub(self.required(item));
        }
        evidence
    }
}

/// The errors of random points average out over rows, so rows that stand for many persons need more.
fn coarsest(settings: &Settings, responses: &Responses) -> Result<(usize, Points)> {
    let sum = |power| responses.effective_weights().iter().map(|weight| weight.powi(power)).sum::<f64>();
    let mut found = (0, settings.points(0)?.ok_or(Error::Empty { what: "points at the sampler's level 0" })?);
    while !found.1.is_rule() && (found.1.count() as f64) < 6.0 * sum(2) / sum(1) {
        let Some(finer) = settings.points(found.0 + 1)?.filter(|finer| finer.count() > found.1.count())
        else {
            break;
        };
        found = (found.0 + 1, finer);
    }
    Ok(found)
}

fn check_options(settings: &Settings) -> Result<()> {
    check_option(settings.n_traits > 0, "the number of traits", "at least 1", settings.n_traits)?;
    check_limit("traits", settings.n_traits, limits::TRAITS)?;
    check_count("starts", settings.starts, limits::REPEATS)?;
    check_count("iterations", settings.max_iterations.unwrap_or(1), limits::REPEATS)?;
    check_count("strengths in the grid", settings.grid.as_ref().map_or(1, Vec::len), limits::REPEATS)?;
    settings.tolerance.map_or(Ok(()), |tolerance| check_positive("the tolerance", tolerance))?;
    settings.min_loading.map_or(Ok(()), |least| {
        check_option((0.0..=1.0).contains(&least), "the smallest loading", "from 0 to 1", least)
    })?;
    settings
        .slope_prior
        .map_or(Ok(()), |sd| check_option(sd >= 0.01, "the slope prior's SD", "at least 0.01", sd))?;
    settings
        .grid
        .iter()
        .flatten()
        .chain(&settings.strength)
        .try_for_each(|&strength| check_strength(strength))?;
    let others = [&settings.fixed_items, &settings.start].into_iter().flatten().map(Parameters::n_traits);
    let mut traits = others.chain(settings.pattern.as_ref().map(Pattern::n_traits));
    traits.try_for_each(|traits| {
        check_shape("traits of the pattern, start or fixed items", settings.n_traits, traits)
    })
}

fn layout(settings: &Settings, responses: &Responses, purpose: Purpose) -> Result<Layout> {
    let (items, size) = (responses.n_items(), settings.n_traits);
    let mut pattern = match &settings.pattern {
        Some(pattern) => pattern.matched(responses)?,
        None => Pattern::build(items, size, |_, _| Entry::Penalised),
    };
    if purpose == Purpose::Unpenalised {
        pattern = pattern.decided(|_, _| true);
    }
    let mut fixed_intercepts = vec![0; items];
    if let Some(fixed) = &settings.fixed_items {
        for (item, name) in responses.items().iter().map(|item| item.name()).enumerate() {
            if let Ok(row) = fixed.item_index(name) {
                pattern
                    .row_mut(item)
                    .iter_mut()
                    .zip(&fixed.loadings.row(row))
                    .for_each(|(entry, &a)| *entry = Entry::Fixed(a));
                fixed_intercepts[item] = fixed.intercepts[row].len();
            }
        }
        if fixed_intercepts.iter().all(|&count| count == 0) {
            return Err(Error::Empty { what: "fixed items among the responses' items, by name" });
        }
    }
    let has_general = !pattern.general_traits().is_empty();
    let traits = settings.traits.unwrap_or(match (&settings.fixed_items, has_general) {
        (Some(_), _) => Traits::Free,
        (None, true) => Traits::Independent,
        (None, false) => Traits::Correlated,
    });
    let anchored =
        settings.fixed_items.is_some() || matches!(traits, Traits::Independent | Traits::Correlated);
    check_option(anchored, "the traits", "Independent or Correlated when no item is fixed", traits)?;
    // One trait has no correlations, and saying so lets it count as dense.
    let traits = if size == 1 && traits == Traits::Correlated { Traits::Independent } else { traits };
    Ok(Layout { pattern, traits, fixed_intercepts })
}

/// The items to fit: with the codes in the data, or for a fixed item the codes that it was calibrated with.
fn checked_items(settings: &Settings, responses: &Responses, layout: &Layout) -> Result<Arc<Catalogue>> {
    responses.check_codes()?;
    let constant = responses.constant_items().into_iter().filter(|&item| layout.fixed_intercepts[item] == 0);
    let items = responses.catalogue.names(constant);
    if !items.is_empty() {
        return Err(Error::ConstantItems { items });
    }
    let mut items = responses.items().to_vec();
    for item in &mut items {
        if let Some(fixed) = &settings.fixed_items
            && let Ok(row) = fixed.item_index(item.name())
        {
            *item = fixed.items()[row].clone();
        }
        check_categories(&*settings.model, item)?;
    }
    Ok(Arc::new(Catalogue::new(items)?))
}

/// Each category's share of the answers, kept off zero.
fn shares(counts: &[f64]) -> Vec<f64> {
    let total = counts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    counts.iter().map(|count| (count / total).max(1e-12)).collect()
}

fn base(
    settings: &Settings,
    catalogue: Arc<Catalogue>,
    counts: &[f64],
    layout: &Layout,
) -> Result<Parameters> {
    let (model, items) = (&settings.model, catalogue.items.len());
    let intercepts =
        (0..items).map(|item| model.intercepts_for(&shares(&counts[catalogue.cells(item)]))).collect();
    let mut base =
        Parameters::assemble(model.clone(), catalogue, DMatrix::zeros(items, settings.n_traits), intercepts)?;
    layout.pattern.impose(&mut base.loadings);
    for intercepts in &base.intercepts {
        let mut shifted = intercepts.clone();
        model.shift(&mut shifted, 0.5);
        let gap = |category| {
            model.log_probability(0.0, &shifted, category) - model.log_probability(0.5, intercepts, category)
        };
        if !(0..=intercepts.len()).all(|category| gap(category).abs() < 1e-3) {
            return Err(Error::parameters(format!(
                "{} does not shift eta by shifting its intercepts; implement `shift`",
                model.name()
            )));
        }
    }
    if let Some(fixed) = &settings.fixed_items {
        fixed.check_same_formula(&**model)?;
        for item in (0..items).filter(|&item| layout.fixed_intercepts[item] > 0) {
            base.intercepts[item] = fixed.intercepts[fixed.item_index(base.items()[item].name())?].clone();
        }
        if matches!(layout.traits, Traits::Free | Traits::Known) {
            (base.mean, base.covariance) = (fixed.mean.clone(), fixed.covariance.clone());
        }
    }
    Ok(base)
}
