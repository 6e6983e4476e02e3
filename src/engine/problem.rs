//! Options and responses, checked against each other once.

use std::borrow::Cow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::settings::Settings;
use super::table::{Slot, Table, Traits, pattern_and_outline};
use super::{duplicates, groups, identification, items};
use crate::correlations::{Correlations, Panel, Sketch, Terms, is_routed, possible_floors};
use crate::data::{Census, Fingerprint, Predictors};
use crate::error::{check_count, check_limit, check_option};
use crate::kernel::small::packed;
use crate::models::{Entry, Pattern, Population, Tiers, required_loadings};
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
/// With fewer random points than this for each trait, over the root of the persons, their errors push
/// the traits' covariance towards a singular one. Finer points come back from there only slowly.
const POINTS_PER_TRAIT: f64 = 30.0;
/// Beyond this many persons, what is left of those errors is a bias that more persons do not cure.
const MOST_AVERAGED_PERSONS: f64 = 2000.0;
/// The prior that keeps correlations away from 1 is worth this many persons.
const CORRELATION_PRIOR: f64 = 4.0;
/// Tolerances double at this many persons.
const LARGE_SAMPLE: f64 = 20_000.0;
/// The errors of random points average out over rows, so a row needs this many for each person that
/// it stands for.
const POINTS_PER_PERSON: f64 = 6.0;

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
    /// Of each group.
    pub census: Vec<Census>,
    /// The weight of the answers in each cell.
    pub counts: Vec<f64>,
    pub table: Table,
    /// Independent items at the observed shares, but with everything fixed in place.
    pub base: Parameters,
    /// The log-likelihood of independent items.
    pub independence: f64,
    /// Of the panel's items if there is one, and else of all.
    pub correlations: Arc<Correlations>,
    pub panel: Option<Arc<Panel>>,
    /// Whether earlier answers chose the later items.
    pub is_routed: bool,
    /// Whether the average person saw only a small part of the items, as in booklets and adaptive
    /// tests.
    pub is_sampled: bool,
    /// By which the traits can be integrated.
    pub tiers: Option<Tiers>,
    /// The sampler's first level that suits the data, and its points.
    pub first_level: usize,
    pub coarsest: Points,
    pub notes: Vec<Note>,
}

impl<'a> Problem<'a> {
    pub fn new(settings: &'a Settings, given: &'a Responses, purpose: Purpose) -> Result<Self> {
        settings.check()?;
        check_count("answers", given.n_answers(), usize::MAX)?;
        check_option(
            given.sample_size() >= 2.0,
            "the number of persons with answers, as their weights count them,",
            "at least 2",
            given.sample_size(),
        )?;
        let Model {
            mut responses,
            counts,
            mut table,
            base,
            specific,
        } = Model::new(settings, given, purpose)?;
        let moments = base.catalogue.n_cells() * packed(base.n_traits() + 1, 0);
        check_limit(
            "categories of all the items, times pairs of traits",
            moments,
            limits::CELL_MOMENTS,
        )?;
        let census = responses.census(base.n_groups());
        groups::check(&table, &base, &responses, &census)?;
        let sample_size = census.iter().map(|group| group.size).sum();
        let tiers = Some(table.tiers(&base))
            .filter(|tiers| tiers.is_useful() && purpose == Purpose::Unpenalised);
        let (first_level, coarsest) = coarsest(settings, tiers.as_ref(), given)?;

        settings.monitor.report("correlating the items", 0, None)?;
        let traits = if purpose == Purpose::Counting {
            limits::TRAITS
        } else {
            base.n_traits()
        };
        let panel = Panel::choose(&responses, &counts, &table.pattern, traits)?.map(Arc::new);
        let correlations = Arc::new(correlate(&responses, panel.as_deref(), &base));
        let is_routed = !correlations.is_complete && is_routed(&responses, &counts);
        let is_sampled =
            counts.iter().sum::<f64>() < SAMPLED_SHARE * sample_size * base.n_items() as f64;
        let mut notes = given.all_notes();
        notes.extend(responses.notes()[given.notes().len()..].iter().cloned());
        // Among so many items that they need a panel, two that are alike take no trait.
        if panel.is_none() {
            notes.extend(duplicates::check(&responses, &correlations)?);
        }
        notes.extend((!specific.is_empty()).then_some(Note::SpecificTraits { traits: specific }));
        let may_merge = coarsest.is_rule() && settings.chain.is_none() && panel.is_none();
        if may_merge && purpose != Purpose::Counting {
            responses = Cow::Owned(responses.merged());
        }
        let typical_slope = || {
            if is_routed && is_sampled {
                ADAPTIVE_PRIOR
            } else {
                correlations
                    .typical_slope()
                    .clamp(NARROWEST_PRIOR, WIDEST_PRIOR)
            }
        };
        // In a small sample a chain's slopes can wander off to a step function, and never come
        // back.
        let is_guarded = purpose != Purpose::Unpenalised
            && (purpose != Purpose::Penalised || settings.chain.is_some());
        table.ridge = settings
            .slope_prior
            .or_else(|| is_guarded.then(typical_slope))
            .map_or(0.0, |sd| sd.powi(-2));
        let by_item = (0..base.n_items()).map(|item| &counts[base.catalogue.cells(item)]);
        let independence = by_item
            .flat_map(|counts| {
                counts
                    .iter()
                    .zip(items::shares(counts))
                    .map(|(n, share)| n * share.ln())
            })
            .sum();
        Ok(Self {
            settings: Cow::Borrowed(settings),
            fingerprint: Fingerprint::of(&responses),
            responses,
            sample_size,
            census,
            counts,
            table,
            base,
            independence,
            correlations,
            panel,
            is_routed,
            is_sampled,
            tiers,
            first_level,
            coarsest,
            notes,
        })
    }

    /// The same answers as one population, with every item free on this many independent traits.
    pub fn dense(&self, traits: usize) -> Result<Problem<'_>> {
        let mut settings = self.settings.clone().into_owned();
        settings.n_traits = traits;
        let (first_level, coarsest) = coarsest(&settings, None, &self.responses)?;
        let base = Parameters {
            loadings: DMatrix::zeros(self.base.n_items(), traits),
            mean: DVector::zeros(traits),
            covariance: DMatrix::identity(traits, traits),
            trait_names: None,
            population: Population::default(),
            ..self.base.clone()
        };
        let responses = self.responses.pooled();
        Ok(Problem {
            settings: Cow::Owned(settings),
            census: responses.census(1),
            responses,
            counts: self.counts.clone(),
            table: self.table.dense(&base),
            base,
            correlations: self.correlations.clone(),
            panel: self.panel.clone(),
            tiers: None,
            first_level,
            coarsest,
            notes: Vec::new(),
            ..*self
        })
    }

    /// The answers that the correlations are of.
    pub fn correlated_responses(&self) -> &Responses {
        self.panel
            .as_ref()
            .map_or(&self.responses, |panel| &panel.responses)
    }

    /// The rows of the items that the correlations are of.
    pub fn correlated_items(&self) -> Vec<usize> {
        self.panel.as_ref().map_or_else(
            || (0..self.base.n_items()).collect(),
            |panel| panel.items.clone(),
        )
    }

    /// A sketch of all the items from one of those. The `terms` are for all.
    pub fn whole_sketch(&self, sketch: Sketch, terms: Terms) -> Sketch {
        match &self.panel {
            Some(panel) => panel.extend(
                &sketch,
                &self.correlations,
                &self.responses,
                &self.base.floors(),
                terms,
            ),
            None => sketch,
        }
    }

    /// The same for loadings on independent traits, with none left out.
    pub fn whole_loadings(&self, loadings: DMatrix<f64>) -> DMatrix<f64> {
        let pattern = Pattern::build(self.base.n_items(), loadings.ncols(), |_, _| Entry::Free);
        let terms = Terms {
            pattern: &pattern,
            correlated: false,
            price: 0.0,
        };
        self.whole_sketch(Sketch::independent(loadings), terms)
            .loadings
    }

    /// The points at this level, or `None` past the finest.
    pub fn points(&self, level: usize) -> Result<Option<Points>> {
        self.settings.points(level, self.tiers.as_ref())
    }

    /// Whether these are adaptive tests, whose correlations say nothing of model error or of the
    /// number of traits.
    pub fn is_adaptive_log(&self) -> bool {
        self.is_routed && self.is_sampled
    }

    /// The number of free parameters that the items would have with no loadings.
    pub fn n_constants(&self) -> usize {
        let slots = self
            .table
            .slots(&self.base)
            .into_iter()
            .filter(|slot| matches!(slot, Slot::Constant { .. }));
        self.table.free(slots.collect()).count()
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

    /// The weight of the group that sets the traits' scale.
    pub fn reference_size(&self) -> f64 {
        self.census[0].size
    }

    /// The weight, in persons, of the prior that keeps correlations away from 1.
    pub fn correlation_prior(&self) -> f64 {
        let in_use = self.table.ridge > 0.0
            && self.table.traits == Traits::Correlated
            && self.table.has_plain_population();
        if in_use {
            1.0 / (1.0 / CORRELATION_PRIOR + 1.0 / self.reference_size())
        } else {
            0.0
        }
    }

    /// An amount of log-likelihood, raised for huge samples so that they need no more passes than
    /// large ones.
    pub fn scaled(&self, amount: f64) -> f64 {
        amount * (1.0 + self.sample_size / LARGE_SAMPLE)
    }

    /// How many of an item's penalised loadings it has to keep, so as to measure something.
    pub fn required(&self, item: usize) -> usize {
        required_loadings(self.table.pattern.row(item))
    }

    /// The pattern in which the penalised loadings that are zero here are fixed, and the others
    /// free.
    pub fn pattern_of(&self, parameters: &Parameters) -> Pattern {
        self.table
            .pattern
            .decided(|item, k| parameters.loadings[(item, k)] != 0.0)
    }

    /// The evidence for a pattern in which the penalised entries have been decided.
    pub fn evidence(&self, log_likelihood: f64, pattern: &Pattern) -> Evidence {
        let n_parameters = self.table.with_pattern(pattern.clone()).count(&self.base);
        let mut evidence = Evidence::new(log_likelihood, n_parameters, self.sample_size);
        for item in 0..pattern.n_items() {
            let searched = self
                .table
                .pattern
                .row(item)
                .iter()
                .zip(pattern.row(item))
                .filter(|(entry, _)| **entry == Entry::Penalised);
            evidence.n_candidates += searched.clone().count() - self.required(item);
            evidence.n_selected += searched
                .filter(|(_, entry)| !entry.is_fixed())
                .count()
                .saturating_sub(self.required(item));
        }
        evidence
    }
}

fn correlate(responses: &Responses, panel: Option<&Panel>, base: &Parameters) -> Correlations {
    let mut floors = base.floors();
    if let Some(panel) = panel {
        floors = panel.items.iter().map(|&item| floors[item]).collect();
    }
    let responses = panel.map_or(responses, |panel| &panel.responses);
    Correlations::with_floors(
        responses,
        responses.effective_weights(),
        possible_floors(responses, floors),
    )
}

/// The items and the table of a problem, with its responses as their cells.
struct Model<'a> {
    responses: Cow<'a, Responses>,
    counts: Vec<f64>,
    table: Table,
    base: Parameters,
    /// The traits that were made independent, because the pattern has tiers.
    specific: Vec<usize>,
}

impl<'a> Model<'a> {
    fn new(settings: &Settings, given: &'a Responses, purpose: Purpose) -> Result<Self> {
        let models = items::models(settings, given)?;
        if purpose == Purpose::Penalised
            && let Some(model) = models.iter().find(|model| model.fixed_slope().is_some())
        {
            return Err(Error::parameters(format!(
                "{} items have fixed slopes, which no penalty can shrink",
                model.name()
            )));
        }
        let (pattern, outline) =
            pattern_and_outline(settings, given, &models, purpose == Purpose::Unpenalised)?;
        let mut responses = given.counted()?;
        let catalogue = items::catalogue(settings, &responses, &models, &outline)?;
        let predictors = Predictors::new(
            given,
            settings.groups.as_deref(),
            settings.reference_group.as_deref(),
            &settings.covariates,
        )?;
        if let Cow::Owned(described) = responses.described(&catalogue, &predictors)? {
            responses = Cow::Owned(described);
        }
        let counts = responses.counts();
        let mut base = items::base(settings, catalogue, models, &counts, &outline)?;
        let predictors = Arc::new(predictors);
        base.set_predictors(predictors.clone());
        if let Some(chain) = &settings.chain {
            chain.check(&base)?;
        }
        let mut table = Table::new(pattern, &outline, &base, &settings.requests)?;
        table.impose(&mut base);
        // The other groups start like the first, with what has just been fixed in it.
        base.set_predictors(predictors);
        let base = base.validated()?;

        let mut specific = Vec::new();
        if let Err(refusal) = identification::check(&table, &base, &counts) {
            specific = table.pattern.tiers(|_| true).specific;
            let is_decided = table.pattern.count(|entry| entry == Entry::Penalised) == 0;
            let may_change = is_decided
                && settings.traits.is_none()
                && table.traits == Traits::Correlated
                && !specific.is_empty();
            table = table.with_independent(&specific, &base);
            if !may_change || identification::check(&table, &base, &counts).is_err() {
                return Err(refusal);
            }
        }
        Ok(Self {
            responses,
            counts,
            table,
            base,
            specific,
        })
    }
}

/// The first level whose points suit the weights and the traits, and those points.
fn coarsest(
    settings: &Settings,
    tiers: Option<&Tiers>,
    responses: &Responses,
) -> Result<(usize, Points)> {
    let sum = |power| {
        responses
            .effective_weights()
            .iter()
            .map(|weight| weight.powi(power))
            .sum::<f64>()
    };
    let mut points = settings.points(0, tiers)?.ok_or(Error::Empty {
        what: "points at the sampler's level 0",
    })?;
    let mut level = 0;
    let for_weights = POINTS_PER_PERSON * sum(2) / sum(1);
    let persons = (sum(1).powi(2) / sum(2)).min(MOST_AVERAGED_PERSONS);
    let for_traits = POINTS_PER_TRAIT * settings.n_traits as f64 / persons.sqrt();
    while !points.is_rule() && (points.count() as f64) < for_weights.max(for_traits) {
        let Some(finer) = settings
            .points(level + 1, tiers)?
            .filter(|finer| finer.count() > points.count())
        else {
            break;
        };
        points = finer;
        level += 1;
    }
    Ok((level, points))
}
